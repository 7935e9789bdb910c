"""Keeps a few odd rows from deciding a choice in several columns."""

import numpy as np

from nearfit.engine.sizes import column_sds, span_window
from nearfit.methods.average.outliers import LEAST_WILD_SDS, MOST_WILD, WILD_SHARE
from nearfit.model import Floats, Ints, Sample
from nearfit.smoothing.noise import rough
from nearfit.smoothing.smoother import Smoother

_TAIL, _FENCE = 0.05, 3.0  # values count up to this many times the inner range beyond its ends
_PILOT_ROWS_PER_TERM = 10


def robust_spreads(x: Floats) -> Floats:
    """Each column's standard deviation, with far values drawn in to a fence."""
    ordered, tail = np.sort(x, axis=0), int(np.ceil(_TAIL * (len(x) - 1)))
    low, high = ordered[tail], ordered[-1 - tail]
    with np.errstate(over="ignore"):
        reach = np.where(high > low, _FENCE * (high - low), np.inf)
        return column_sds(x.clip(low - reach, high + reach))


def spread_out(sample: Sample, spreads: Floats, most: int) -> Ints:
    """Evenly spaced rows along a slanted direction, whatever order they came in."""
    if len(sample.y) <= 1.5 * most:
        return np.arange(len(sample.y))
    slant = np.sqrt(np.arange(2.0, 2 + len(spreads))) / spreads
    order = (((sample.x - sample.x[0]) * slant).sum(axis=1) + 1e-6 * sample.y).argsort()
    return order[np.linspace(0, len(order) - 1, most).astype(np.int64)]


def without_wild_rows(sample: Sample, spreads: Floats, typical: Ints, n_jobs: int | None) -> Sample:
    """Put each y that errs as much as a share of all the others together level with its neighbours.

    The errors are those of a wide local plane, at the ``typical`` rows and at the extremes of y.
    """
    (x, y, weights), (rows, columns) = sample, sample.x.shape
    assert weights is not None
    neighbours = _PILOT_ROWS_PER_TERM * (columns + 1)
    if rows < neighbours or 2 * np.count_nonzero(y == np.median(y)) > rows:  # or rare events
        return sample
    window = span_window("tricube", neighbours / rows, x)._replace(scale=tuple(spreads.tolist()))
    pilot, ranked = Smoother(x, weights, window, rough(columns, 1), n_jobs), y.argsort()
    judged = np.union1d(typical, np.r_[ranked[:MOST_WILD], ranked[-MOST_WILD:]])
    queries, y = pilot.place(x[judged]), y.copy()
    for _ in range(MOST_WILD):
        fits = pilot.smooth([y.take(pilot.order)], at=queries)
        residuals = y[judged] - fits.estimate[0, 0]
        free = np.maximum(1 - weights[judged] * fits.influence[0], 1e-3)
        squares = weights[judged] * residuals**2 / free
        worst = squares.argmax()
        usual = np.quantile(squares, 0.9)  # 2.7 variances; its neighbours' errors raise the mean
        if squares[worst] <= usual / 2.7 * max(WILD_SHARE * rows, LEAST_WILD_SDS**2):
            break
        y[judged[worst]] -= residuals[worst] / free[worst]
    return Sample(x, y, weights)


def site_means(sample: Sample, site: Ints) -> tuple[Sample, float]:
    """One row for each distinct x, and the weighted sum of squares of the rows about those."""
    x, y, weights = sample
    assert weights is not None
    weight = np.asarray(np.bincount(site, weights), np.float64)
    first = np.unique(site, return_index=True)[1]
    means = y[first] + np.bincount(site, weights * (y - y[first][site])) / weight
    return Sample(x[first], means, weight), float(weights @ (y - means[site]) ** 2)
