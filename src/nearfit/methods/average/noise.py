"""Which kind of noise the data have: independent, shared within ties, or autocorrelated."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearfit.methods.average.ladder import Candidates
from nearfit.methods.average.level import ROUNDING, freedom_left, noise_profile
from nearfit.methods.average.sites import Sites
from nearfit.model import AUTOCORRELATED, INDEPENDENT, SHARED, Floats

# The kinds compete on -2 log likelihood, each at its own best window, with these charges. Lower
# ones for the curve pass dependent noise off as signal; higher ones take fast wiggles for noise.
_PER_EDF, _PER_EDF_PER_SHARE_OF_ROWS = 3.2, 3.0
_FOR_SHARING = 2.0
# The winner's noise is then measured at a narrower window, since signal left in it would inflate
# it and so be smoothed away. Refunding more would let a random walk be followed step by step.
_SHARED_REFUND, _MEMORY_REFUND, _MOST_MEMORY_REFUND = 2.5, 1.3, 21.0  # per edf, and in all
_FOR_MEMORY, _FOR_MEMORY_TIMES_SITES = 3.0, 300.0  # in a short series, wiggles are likelier signal
# Near a random walk, a fit through every third row scores about as well as the true model. This
# credit, per site, settles that. More would pass a signal that sharp off as noise.
_FOR_A_WALK = 0.12
_FOR_MEMORY_AMONG_TIES = 15.0  # replicated designs are seldom series in time
# Ties vouch for a curve through their means only slowly: this many rows count as one more site.
# So copies and replicates are smoothed, while a few means, or means of hundreds, are followed.
_ROWS_PER_SITE, _SITES_GRANTED = 16.0, 9.0
# AR(1) noise has a second partial autocorrelation of 0, or down to -0.27 if averaged over bins.
# Residuals smoother than that are a cycle, or the bias of too wide a window.
_SMOOTHEST_NOISE = -0.35
_LAGS = 6  # at which an AR(1) is charged for the correlation that it leaves
_MOST_CORRELATION = 0.99
_ABSORBED_PER_EDF = 1.4  # 1.25 for a given window; a chosen one also favours the slow noise
_CUT_PER_EDF = 1.2  # the same, where the waves are taken to be cut off sharply
# Memory that passes fewer times than this in the record cannot be told from a trend. The curve
# follows it, so that a random walk gets no straight line; the band allows for longer memory.
_MEMORIES_FOR_CURVE, _MEMORIES_FOR_BAND = 70.0, 20.0
_DOUBT = 0.5  # standard errors by which that memory is understated, as its estimate is skewed
_MOST_EXCESS = 1e4  # beyond it, all sites count alike anyway
_NARROW_FIT = 0.3  # degrees of freedom per site: little bias, and most of the noise is left


class NoiseModel(NamedTuple):
    kind: str
    correlation: float  # of neighbouring sites
    pilot: tuple[int, int]  # the rung and degree of the best single window
    excess: float  # the variance that a site's rows share, over that of a row's own at weight 1
    memory: float = 0.0  # the correlation that bands allow for: more, where it may be a trend

    def whiten(self, residuals: Floats) -> Floats:
        if not self.correlation:
            return residuals
        white = residuals.copy()
        white[..., 0] *= math.sqrt(1 - self.correlation**2)
        white[..., 1:] -= self.correlation * residuals[..., :-1]
        return white


def choose_noise(
    sites: Sites,
    candidates: Candidates,
    kinds: tuple[str, ...],
    along: Floats | None,
    least: float = 0.0,
) -> NoiseModel:
    """The best of the given kinds. ``along`` is as for ``noise_profile``.

    A row's own variance is at least ``least``, so counts that agree by chance are not copies.
    """
    count, rows, edf = len(sites.x), float(sites.rows.sum()), candidates.edf
    residuals, own = _evened_residuals(sites, candidates, along)
    own = own and max(own, least)
    between = _dot(residuals, residuals) + ROUNDING * count
    is_forced = len(kinds) == 1

    def charge(observations: float) -> Floats:
        small_sample = observations / np.maximum(observations - edf - 2, 1e-3)  # as in AICc
        return 2 * (edf + 1) * small_sample + (_PER_EDF - 2) * edf

    vouched = min(rows, count + _SITES_GRANTED + (rows - count) / _ROWS_PER_SITE)
    scores = {INDEPENDENT: rows * np.log((between + own * (rows - count)) / rows) + charge(vouched)}
    apart = count * np.log(between / count) + charge(count)
    if own:
        apart += (rows - count) * math.log(own) + _FOR_SHARING
    scores[SHARED] = np.where(is_forced | ((between > count * own) & (own > 0)), apart, np.inf)
    if AUTOCORRELATED in kinds:
        lag_1, gain, is_rough = _autoregression(residuals, between)
        memory = apart - gain + _FOR_MEMORY + _FOR_MEMORY_TIMES_SITES / count
        memory += _FOR_MEMORY_AMONG_TIES * (1 - count / rows)
        scores[AUTOCORRELATED] = np.where(is_forced | is_rough, memory, np.inf)

    crowding = _PER_EDF_PER_SHARE_OF_ROWS * edf**2 / rows
    rivals = {one: scores[one] + crowding for one in kinds}
    if AUTOCORRELATED in kinds:
        rivals[AUTOCORRELATED] -= _FOR_A_WALK * count * lag_1**8
    kind = min(kinds, key=lambda one: rivals[one].min())
    best = scores[kind]
    if kind == SHARED:
        best = best - _SHARED_REFUND * edf
    elif kind == AUTOCORRELATED:
        best = best + crowding - np.minimum(_MEMORY_REFUND * edf, _MOST_MEMORY_REFUND)
    pilot = divmod(int(best.argmin()), edf.shape[1])
    correlation = memory = excess = 0.0
    if kind == AUTOCORRELATED:  # the pilot has absorbed some of the slow noise
        seen, absorbed = float(lag_1[pilot]), _ABSORBED_PER_EDF * float(edf[pilot]) / count
        memory = _long_memory(seen, float(edf[pilot]) / count, count)
        believed = min(memory, 1 - _MEMORIES_FOR_CURVE / count)
        correlation = min(max(seen + (1 + seen) * absorbed, believed), _MOST_CORRELATION)
    if kind != INDEPENDENT and own:
        per_site = float(between[pilot]) / max(count - float(edf[pilot]), 1.0)
        excess = min(max(per_site / own - 1, 0.0), _MOST_EXCESS) / float(sites.weight.mean())
    return NoiseModel(kind, correlation, pilot, excess, max(memory, correlation))


def _long_memory(seen: float, share: float, count: int) -> float:
    """The correlation of an AR(1) whose residuals show ``seen``, after a fit with that share of
    the degrees of freedom took its slowest waves. Long memory lies mostly in those."""
    rho = 1 - np.geomspace(0.99, min(_MEMORIES_FOR_BAND / count, 0.98), 64)
    cut = math.pi * min(_CUT_PER_EDF * share, 0.9)
    power = (math.pi - 2 * np.arctan((1 + rho) / (1 - rho) * math.tan(cut / 2))) / (1 - rho**2)
    shown = (1 + rho**2 - (math.pi - cut) / power) / (2 * rho)
    return float(np.interp(seen - _DOUBT * math.sqrt((1 - seen**2) / count), shown, rho))


def _evened_residuals(
    sites: Sites, candidates: Candidates, along: Floats | None
) -> tuple[Floats, float]:
    """Each candidate's residuals, and the variance within sites, with loud stretches toned down."""
    count = len(sites.x)
    residuals = (sites.y - candidates.values) * np.sqrt(sites.weight)
    narrow = int(abs(candidates.edf[:, -1] - _NARROW_FIT * count).argmin()), -1
    squares = residuals[narrow] ** 2 + sites.scatter
    level = noise_profile(squares, freedom_left(sites.rows, candidates.leverage[narrow]), along)
    level /= level.max()
    residuals /= np.sqrt(level)
    tied = float(sites.rows.sum()) - count
    return residuals, float((sites.scatter / level).sum()) / tied + ROUNDING if tied else 0.0


def _autoregression(residuals: Floats, squares: Floats) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    """An AR(1) for each candidate: its correlation, its gain, and whether it may be noise."""
    count = residuals.shape[-1]
    products = [_dot(residuals[..., lag:], residuals[..., :-lag]) for lag in range(1, _LAGS + 2)]
    seen = np.array([squares, *products]) / squares
    r = np.clip(seen[1], 0, _MOST_CORRELATION)
    innovations = np.maximum(1 + r * r - 2 * r * seen[1], 1 - _MOST_CORRELATION**2)
    left = ((1 + r * r) * seen[1:-1] - r * (seen[:-2] + seen[2:])) / innovations
    misfit = np.maximum(count * (left * left).sum(axis=0) - _LAGS, 0)  # Box and Pierce (1970)
    is_rough = seen[2] - seen[1] ** 2 > _SMOOTHEST_NOISE * (1 - seen[1] ** 2)
    return r, (1 - count) * np.log(1 - r * r) - misfit, is_rough


def _dot(a: Floats, b: Floats) -> Floats:
    return np.einsum("...i,...i", a, b)
