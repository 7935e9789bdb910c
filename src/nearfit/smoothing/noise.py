"""What the residuals of a local fit say about the noise: its kind, and its size row by row."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from nearfit.engine.interface import ROUGH, Request, ask
from nearfit.engine.sizes import span_window
from nearfit.lazy import lazy
from nearfit.model import AUTOCORRELATED, INDEPENDENT, SHARED, Floats, Ints
from nearfit.smoothing.cleveland import MEDIANS_TO_ZERO_WEIGHT
from nearfit.smoothing.memory import Memory, has_memory, measure_memory
from nearfit.smoothing.polls import Poll
from nearfit.smoothing.smoother import Queries, Smoother
from nearfit.smoothing.solution import Solution

LEAST_FREEDOM = 2.0

_ALL = slice(None)
_NO_FREEDOM = 1e-6
_FALSE_SHARING = 0.01  # the chance that independent ties are taken to share their noise
_POOLED_ROWS = 0.5  # of the overall variance, added to each local one so that none is 0
_LEAST_USUAL = 0.01  # of the mean variance, which rare events may hold all of
_MEANS_TO_OUTLIER = 5.0  # mean absolute residuals: 4 standard deviations of normal noise


class Residuals(NamedTuple):
    """Those of one fit, for each of ``rows``. Variances are in units of ``unit`` squared."""

    values: Floats
    absorbed: Floats  # by the fit, of the noise of a row there, for each unit of its weight
    unit: float
    pooled: float  # the variance at weight 1; NaN if no freedom is left
    freedom: float
    edf: float
    rows: Ints | slice


class Noise(NamedTuple):
    """Variances by row, at weight 1 and in the units of the residuals."""

    kind: str
    effective: Floats  # those that, if rows were independent, would give a tie's mean its variance
    single: Floats  # of one row
    counts: Floats  # the independent observations that each row is worth
    freedom: float
    memory: Memory = Memory()


def rough(columns: int, degree: int, terms: tuple[int, ...] = (0,)) -> Request:
    return ask(columns, degree, terms)._replace(worst_condition=ROUGH)


def measure_residuals(
    smoother: Smoother, y: Floats, request: Request, poll: Poll | None = None
) -> Residuals:
    rows, times = (_ALL, 1.0) if poll is None else poll[:2]
    weights, at = smoother.prior[rows], poll and smoother.place(smoother.points[rows])
    fits = smoother.smooth([y], at=at, request=request, noises=[smoother.variances])
    values, absorbed = y[rows] - fits.estimate[0, 0], 2 * fits.influence[0] - fits.se[0, 0] ** 2
    unit = float(abs(values).max()) or 1.0
    values /= unit
    shares = 1 - weights * absorbed  # squared row norms of I - L
    freedom = float(shares.sum(where=shares > _NO_FREEDOM))
    in_all = freedom if poll is None else float((times * shares).sum(where=shares > _NO_FREEDOM))
    weights = weights if poll is None else weights * times
    pooled = float((weights * values * values).sum()) / in_all if freedom else math.nan
    edf = float((weights * fits.influence[0]).sum())
    return Residuals(values, absorbed, unit, pooled, freedom, edf, rows)


def measure_noise(smoother: Smoother, residuals: Residuals, kind: str | None) -> Noise:
    """Scale each squared residual by its expected share of the noise. None chooses the kind."""
    weights, line = smoother.prior[residuals.rows], smoother.engine.line
    by_row = _variances(weights * residuals.values**2, 1 - weights * residuals.absorbed)
    noise = Noise(INDEPENDENT, by_row, by_row, np.ones(len(weights)), residuals.freedom)
    if kind == INDEPENDENT or not residuals.freedom:
        return noise._replace(kind=kind or INDEPENDENT)
    site = line.site_of_row if line else sites_of_rows(smoother.points[residuals.rows])
    series = residuals.values * np.sqrt(weights)
    if site is not None:
        series, tied, is_shared = _by_site(site, weights, residuals)
        if tied and (kind or is_shared):
            noise = tied
    if line and (kind == AUTOCORRELATED or (not kind and has_memory(series, residuals.edf))):
        return noise._replace(kind=AUTOCORRELATED, memory=measure_memory(series, residuals.edf))
    return noise._replace(kind=kind or noise.kind)


def sites_of_rows(x: Floats) -> Ints | None:
    """A number for each distinct row of x; None if no rows are tied."""
    if not all((np.diff(np.sort(column)) == 0).any() for column in x.T):
        return None
    order, site = np.lexsort(x.T), np.zeros(len(x), dtype=np.int64)
    site[order[1:]] = np.diff(x[order], axis=0).any(axis=1).cumsum()
    return site if site[order[-1]] < len(x) - 1 else None


def ties_share_noise(between: float, between_df: float, within: float, within_df: float) -> bool:
    """The F test of sums of squares: whether ties differ by more than their rows explain."""
    ratio = within * between_df / (between * within_df) if between else math.inf
    return bool(special.fdtr(within_df, between_df, ratio) < _FALSE_SHARING)


def _by_site(
    site: Ints, weights: Floats, residuals: Residuals
) -> tuple[Floats, Noise | None, bool]:
    """Each tie as one observation: its residual, the noise if measurable, and the test of it."""
    rows, weight = np.bincount(site), np.bincount(site, weights)
    means = np.bincount(site, weights * residuals.values) / weight
    scatter = np.bincount(site, weights * (residuals.values - means[site]) ** 2)
    shares = np.ones(len(rows)) - np.bincount(site, weights * residuals.absorbed)
    squares, freedom = weight * means**2, float(shares.sum(where=shares > _NO_FREEDOM))
    series = means * np.sqrt(weight)
    if freedom < LEAST_FREEDOM:
        return series, None, False
    variances = _variances(squares, shares)
    single = (variances + scatter) / rows
    noise = Noise(SHARED, variances[site], single[site], 1 / rows[site], freedom)
    within = float(scatter.sum()), len(site) - len(rows)
    return series, noise, ties_share_noise(float(squares.sum()), freedom, *within)


def _variances(squares: Floats, shares: Floats) -> Floats:
    """Where the fit passes through the data and tells nothing, the variance of all the rest."""
    is_free = shares > _NO_FREEDOM
    pooled = squares.sum() / shares.sum(where=is_free) if is_free.any() else math.nan
    return np.divide(squares, shares, out=np.full(len(squares), pooled), where=is_free)


def usual(variances: Floats) -> float:
    """Their mean, unless a wild y and its neighbours have raised it above nine in ten of them."""
    mean, high = float(variances.mean()), float(np.quantile(variances, 0.9))
    return min(mean, max(high, _LEAST_USUAL * mean))


class NoiseWindows:
    """Windows for the size of the noise, which may change where the curve does not."""

    def __init__(self, smoother: Smoother, poll: Poll | None = None) -> None:
        self.rows = _ALL if poll is None else poll.rows
        self._all = poll and smoother.points
        x, period = smoother.points[self.rows], smoother.window.period
        self.neighbours = min(max(len(x) ** 0.7, 15 * x.shape[1]), len(x))
        window = span_window("epanechnikov", self.neighbours / len(x), x, period)
        self._smoother = Smoother(x, None, window, rough(x.shape[1], 0), smoother.n_jobs)

    def means(self, values: list[Floats], x: Floats | None = None) -> Floats:
        """Local means of a value for each of ``rows``, at x or at all the smoother's rows."""
        own, at = self._smoother, self._at_rows if x is None else self._smoother.place(x)
        means = own.smooth([one.take(own.order) for one in values], at=at).estimate[0]
        if at.points is None:
            means[:, own.order] = means.copy()
        return np.maximum(means, 0)

    @lazy
    def _at_rows(self) -> Queries:
        return self._smoother.place(self._all)

    def variance(self, variances: Floats, x: Floats | None = None) -> Floats:
        pooled = _POOLED_ROWS / (self.neighbours + _POOLED_ROWS)
        return (1 - pooled) * self.means([variances], x)[0] + pooled * usual(variances)


def without_outliers(solution: Solution, windows: NoiseWindows) -> tuple[Floats, float]:
    """y with its outliers put on the robust curve, and the share of rows left as they were.

    Outliers are judged by the noise near them, so a noisy stretch keeps its rows. The other
    residuals are scaled up, which makes a plain fit as uncertain as one without the outliers.
    """
    residuals = solution.y - solution.fitted
    sizes = abs(residuals) * np.sqrt(solution.smoother.prior)
    rows, cap = windows.rows, MEDIANS_TO_ZERO_WEIGHT * np.median(sizes)
    [level] = windows.means([np.minimum(sizes[rows], cap)])
    is_kept = (sizes <= _MEANS_TO_OUTLIER * level)[rows]
    total, share = windows.means([sizes[rows] * is_kept, 1.0 * is_kept])
    share = np.maximum(share, 0.25)
    is_kept = sizes <= _MEANS_TO_OUTLIER * total / share
    return solution.fitted + residuals * is_kept / share, float(share.mean())
