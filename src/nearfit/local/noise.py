"""What the residuals of a local fit say about the noise: its size, row by row, and its memory."""

import math
from typing import NamedTuple

import numpy as np

from nearfit.local.engine import ROUGH, Request, ask
from nearfit.local.line.engine import LineEngine
from nearfit.local.smoother import Smoother
from nearfit.model import Floats

_NO_FREEDOM = 1e-6
_LEAST_CORRELATION = 0.1


class Dependence(NamedTuple):
    """Noise that follows an AR(1) process along x."""

    correlation: float = 0.0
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


def pseudovalues(smoother: Smoother) -> Floats:
    """Values of y whose plain fit varies as the robust fit does (Cleveland 1979).

    Each refit passes on a share of the previous fit's error, set by the slope of the bisquare's
    influence. That share is averaged over each window, since it follows the local noise.
    """
    refits = len(smoother.passes) - 1
    if not refits:
        return smoother.y
    kept = smoother.passes[-1] / smoother.prior
    slope = 5 * kept - 4 * np.sqrt(kept)
    means = smoother.apply(None, _two_means(smoother), smoother.prior, [kept, slope]).estimate[0]
    mean_kept = np.maximum(means[0], 0.25)
    share = np.clip(1 - means[1] / mean_kept, 0, 1)
    gain = np.polyval(np.ones(refits + 1), share) / mean_kept
    return smoother.fitted + gain * kept * (smoother.y - smoother.fitted)


def measure_noise(smoother: Smoother, y: Floats, request: Request) -> Noise:
    """Fit y, and scale each squared residual by its expected share of the noise."""
    weights = smoother.prior
    fits = smoother.apply(None, request, weights, [y], [1 / weights])
    residuals, leverage = y - fits.estimate[0, 0], weights * fits.influence[0]
    shares = 1 - 2 * leverage + weights * fits.spread[0, 0] ** 2  # squared row norms of I - L
    unit = float(abs(residuals).max()) or 1.0
    residuals /= unit
    is_free = shares > _NO_FREEDOM
    freedom, squares = float(shares.sum(where=is_free)), residuals * residuals
    pooled = float((weights * squares).sum()) / freedom if freedom else math.nan
    variances = np.divide(squares, shares, out=pooled / weights, where=is_free)
    dependence = Dependence()
    if isinstance(smoother.engine, LineEngine) and freedom:
        in_order = _by_site(smoother.engine, residuals * np.sqrt(weights))
        dependence = _dependence(in_order, float(leverage.sum()))
    return Noise(variances, pooled, unit, freedom, float(leverage.sum()), dependence)


def _two_means(smoother: Smoother) -> Request:
    return rough(smoother.sample.x.shape[1], 0)._replace(responses=2)


def _by_site(engine: LineEngine, residuals: Floats) -> Floats:
    """One residual for each distinct x, since tied rows have no order."""
    site = engine.site_of_row
    return residuals if site is None else np.bincount(site, residuals) / np.bincount(site) ** 0.5


def _dependence(residuals: Floats, edf: float) -> Dependence:
    """Fit AR(1) noise, if neighbouring residuals agree more than chance allows.

    The smoother absorbs a share a of white noise, and a * F of noise whose long-run variance is
    F = (1 + r) / (1 - r) times larger. So the residuals' lag-1 correlation c satisfies
    1 - c = (1 - r) / (1 - a * F), which is solved here for r.
    """
    products, total = residuals[1:] * residuals[:-1], float(np.square(residuals).sum())
    absorbed = 1.25 * edf / len(residuals)
    if absorbed > 1 / 3 or not total:
        return Dependence()
    seen, chance = float(products.sum()) / total, math.sqrt(np.square(products).sum()) / total
    if seen + absorbed < max(_LEAST_CORRELATION, 3 * chance):
        return Dependence()
    middle = (1 - seen) * (1 + absorbed) / 2
    gap = middle + math.sqrt(max(middle**2 - 2 * (1 - seen) * absorbed, 0))
    gap = min(max(gap, 4 * absorbed / (1 + 2 * absorbed)), 1.0)  # at most half is absorbed
    long_run = (2 - gap) / gap
    noise_factor = (1 - absorbed) / (1 - absorbed * long_run)
    return Dependence(1 - gap, noise_factor, long_run * noise_factor)
