"""What the residuals of a local fit say about the noise: its size, row by row, and its memory."""

import math
from typing import NamedTuple

import numpy as np

from nearfit.engine.interface import ROUGH, Request, ask
from nearfit.engine.sizes import span_window
from nearfit.model import Floats, Ints
from nearfit.smoothing.robust import MEDIANS_TO_ZERO_WEIGHT
from nearfit.smoothing.smoother import Smoother
from nearfit.smoothing.solution import Solution

_NO_FREEDOM = 1e-6
_LEAST_CORRELATION = 0.1
_CUT_PER_EDF = 1.25  # a smoother absorbs 2 tr(L) - tr(L'L) degrees of freedom
_MOST_ABSORBED = 0.6  # of dependent noise, by the curve; residuals cannot tell any more apart
_MEANS_TO_OUTLIER = 5.0  # mean absolute residuals: 4 standard deviations of normal noise


class Dependence(NamedTuple):
    """Noise with a memory along x."""

    correlation: float = 0.0  # of neighbouring residuals; 0 if they pass for independent
    noise_factor: float = 1.0  # the noise's variance over that seen in the residuals
    curve_factor: float = 1.0  # the curve's variance over that under independence


class Noise(NamedTuple):
    """Rows are in the engine's order."""

    variances: Floats  # of each y, in units of ``unit`` squared; NaN if no freedom is left
    pooled: float  # for a row of weight 1, in the same units
    unit: float
    freedom: float
    edf: float
    dependence: Dependence


def rough(columns: int, degree: int, terms: tuple[int, ...] = (0,)) -> Request:
    return ask(columns, degree, terms)._replace(worst_condition=ROUGH)


class NoiseWindows:
    """Windows for the size of the noise, which may change where the curve does not."""

    def __init__(self, smoother: Smoother) -> None:
        x, period = smoother.points, smoother.window.period
        self.neighbours = min(max(len(x) ** 0.7, 15 * x.shape[1]), len(x))
        window = span_window("epanechnikov", self.neighbours / len(x), x, period)
        self._smoother = Smoother(x, None, window, rough(x.shape[1], 0), smoother.n_jobs)

    def means(self, values: list[Floats], x: Floats | None = None) -> Floats:
        """Local means at x or at the rows, which go in the smoother's order."""
        own = self._smoother
        means = own.smooth([one.take(own.order) for one in values], at=own.place(x)).estimate[0]
        if x is None:
            means[:, own.order] = means.copy()
        return np.maximum(means, 0)


def without_outliers(solution: Solution, windows: NoiseWindows) -> tuple[Floats, float]:
    """y with its outliers put on the robust curve, and the share of rows left as they were.

    Outliers are judged by the noise near them, so a noisy stretch keeps its rows. The other
    residuals are scaled up, which makes a plain fit as uncertain as one without the outliers.
    """
    residuals = solution.y - solution.fitted
    sizes = abs(residuals) * np.sqrt(solution.smoother.prior)
    [usual] = windows.means([np.minimum(sizes, MEDIANS_TO_ZERO_WEIGHT * np.median(sizes))])
    is_kept = sizes <= _MEANS_TO_OUTLIER * usual
    total, share = windows.means([sizes * is_kept, 1.0 * is_kept])
    share = np.maximum(share, 0.25)
    is_kept = sizes <= _MEANS_TO_OUTLIER * total / share
    return solution.fitted + residuals * is_kept / share, float(share.mean())


def measure_noise(smoother: Smoother, y: Floats, request: Request) -> Noise:
    """Fit y, and scale each squared residual by its expected share of the noise."""
    weights = smoother.prior
    fits = smoother.smooth([y], request=request, noises=[smoother.variances])
    residuals, leverage = y - fits.estimate[0, 0], weights * fits.influence[0]
    shares = 1 - 2 * leverage + weights * fits.se[0, 0] ** 2  # squared row norms of I - L
    unit = float(abs(residuals).max()) or 1.0
    residuals /= unit
    is_free = shares > _NO_FREEDOM
    freedom, squares = float(shares.sum(where=is_free)), residuals * residuals
    pooled = float((weights * squares).sum()) / freedom if freedom else math.nan
    variances = np.divide(squares, shares, out=pooled / weights, where=is_free)
    dependence = Dependence()
    if smoother.engine.line and freedom:
        in_order = _by_site(smoother.engine.line.site_of_row, residuals * np.sqrt(weights))
        dependence = _dependence(in_order, float(leverage.sum()))
    return Noise(variances, pooled, unit, freedom, float(leverage.sum()), dependence)


def _by_site(site: Ints | None, residuals: Floats) -> Floats:
    """One residual for each distinct x, since tied rows have no order."""
    return residuals if site is None else np.bincount(site, residuals) / np.bincount(site) ** 0.5


def _dependence(residuals: Floats, edf: float) -> Dependence:
    """Find the AR(1) noise that leaves such residuals, if neighbours agree beyond chance.

    The smoother is taken to absorb the lowest frequencies, a share ``cut`` of them all. That is
    a larger share of dependent noise, so its residuals are smaller and less alike than it is.
    """
    products, total = residuals[1:] * residuals[:-1], float(np.square(residuals).sum())
    cut = _CUT_PER_EDF * edf / len(residuals)
    if cut > 0.4 or not total or len(residuals) < 10:
        return Dependence()
    seen, chance = float(products.sum()) / total, math.sqrt(np.square(products).sum()) / total
    if seen + cut < max(_LEAST_CORRELATION, 2.5 * chance):
        return Dependence()
    seen_long_run = _long_run_ratio(residuals)
    if _has_cycle(residuals, 0.5 / cut):
        # A cycle cancels within a window, unlike slow noise; but slow noise may hide beneath it.
        return Dependence(seen, 1.0, math.sqrt(max(seen_long_run, 1.0)))
    tangent = math.tan(math.pi * cut / 2)
    long_run = np.geomspace(1.01, math.tan(math.pi * _MOST_ABSORBED / 2) / tangent, 200)
    r, absorbed = (long_run - 1) / (long_run + 1), np.arctan(long_run * tangent) * 2 / np.pi
    left_at_lag_1 = (r - ((1 + r * r) * absorbed - (1 - r * r) * cut) / (2 * r)) / (1 - absorbed)
    share = float(np.interp(1 - 2 / (1 + seen_long_run), left_at_lag_1, absorbed))
    noise_factor = (1 - cut) / (1 - share)
    return Dependence(seen, noise_factor, noise_factor * share / cut)


def _has_cycle(series: Floats, longest_lag: float) -> bool:
    """Whether the series turns against itself at a short lag, as smoothing alone never makes it."""
    covariances = np.fft.irfft(abs(np.fft.rfft(series, 2 << len(series).bit_length())) ** 2)
    return bool(covariances[: int(longest_lag) + 1].min() < -0.6 * covariances[0])


def _long_run_ratio(series: Floats) -> float:
    """The long-run variance over the variance, from an AR(1) or, if clearly better, an AR(4).

    The AR(4) may only raise it, as it mistakes what the smoother took out for a lack of slow noise.
    """
    count, lags = len(series), np.arange(5)
    correlations = np.array([np.einsum("i,i", series[lag:], series[: count - lag]) for lag in lags])
    correlations /= correlations[0]

    def yule_walker(order: int) -> tuple[float, float]:
        matrix = correlations[abs(lags[:order, None] - lags[:order])]
        slopes = np.linalg.solve(matrix, correlations[1 : order + 1])
        innovation = 1 - slopes @ correlations[1 : order + 1]
        return innovation, innovation / (1 - slopes.sum()) ** 2

    short, long = yule_walker(1), yule_walker(4)
    least_gain = max(0.01, 3 * math.log(count) / count)
    return float(max(long[1], short[1]) if long[0] < (1 - least_gain) * short[0] else short[1])
