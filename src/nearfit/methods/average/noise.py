"""Which kind of noise the data have, and how its size changes along x."""

import math
from typing import NamedTuple

import numpy as np

from nearfit.methods.average.ladder import Candidates
from nearfit.methods.average.pooling import Pool
from nearfit.methods.average.sites import Sites
from nearfit.model import Floats

INDEPENDENT, SHARED, AUTOCORRELATED = KINDS = ("independent", "shared", "autocorrelated")
ROUNDING = 1e-24  # variances below it, for y of size 1, are all alike

# The kinds compete on -2 log likelihood, each at its own best window, with these charges.
_PER_EDF = 3.5  # AIC's 2 would let a narrow window pass dependent noise off as curve
_FOR_SHARING = 2.0
_FOR_MEMORY, _FOR_MEMORY_TIMES_SITES = 3.0, 300.0  # in a short series, wiggles are likelier signal
# Ties vouch for a curve through their means only slowly: this many rows count as one more site.
# So copies and replicates are smoothed, while means of hundreds of rows are followed.
_ROWS_PER_SITE, _SITES_GRANTED = 20.0, 8.0
# AR(1) noise has a second partial autocorrelation of 0, or down to -0.27 if averaged over bins.
# Residuals smoother than that are a cycle, or the bias of too wide a window.
_SMOOTHEST_NOISE = -0.35
_MOST_CORRELATION = 0.98
_MOST_EXCESS = 1e4  # beyond it, all sites count alike anyway
_PROFILE_REACH = 1.1  # times rows^(-1/3), as a share of the sites
_PROFILE_DOUBT = 1.5  # changes of level are ignored up to this many times what chance gives


class NoiseModel(NamedTuple):
    kind: str
    correlation: float  # of neighbouring sites
    pilot: tuple[int, int]  # the rung and degree of the best single window
    excess: float  # the variance that a site's rows share, over that of a row's own at weight 1

    def whiten(self, residuals: Floats) -> Floats:
        if not self.correlation:
            return residuals
        white = residuals.copy()
        white[..., 0] *= math.sqrt(1 - self.correlation**2)
        white[..., 1:] -= self.correlation * residuals[..., :-1]
        return white


def choose_noise(
    sites: Sites, candidates: Candidates, kinds: tuple[str, ...], wraps: bool
) -> NoiseModel:
    """The best of the given kinds."""
    count, rows, edf = len(sites.x), float(sites.rows.sum()), candidates.edf
    residuals = (sites.y - candidates.values) * np.sqrt(sites.weight)
    # Loud stretches would drown the rest, so first even out the noise that a narrow fit leaves.
    narrow = abs(edf[:, -1] - 0.3 * count).argmin(), -1
    freedom = sites.rows - np.minimum(1.15 * candidates.leverage[narrow], 0.97)
    level = noise_profile(residuals[narrow] ** 2 + sites.scatter, freedom, wraps)
    residuals /= np.sqrt(level)
    between = _dot(residuals, residuals) + ROUNDING * float((1 / level).sum())
    within = float((sites.scatter / level).sum()) + ROUNDING * float(
        ((sites.rows - 1) / level).sum()
    )

    def charge(observations: float) -> Floats:
        small_sample = observations / np.maximum(observations - edf - 2, 1e-3)  # as in AICc
        return 2 * (edf + 1) * small_sample + (_PER_EDF - 2) * edf

    vouched = min(rows, count + _SITES_GRANTED + (rows - count) / _ROWS_PER_SITE)
    scores = {INDEPENDENT: rows * np.log((between + within) / rows) + charge(vouched)}
    own = within / (rows - count) if rows > count else 0.0
    apart = count * np.log(between / count) + charge(count)
    if own:
        apart += (rows - count) * math.log(own) + _FOR_SHARING
    is_forced = len(kinds) == 1
    scores[SHARED] = np.where(is_forced | ((between > count * own) & (own > 0)), apart, np.inf)
    lag_1 = np.clip(_dot(residuals[..., 1:], residuals[..., :-1]) / between, 0, 1 - 1e-9)
    lag_2 = _dot(residuals[..., 2:], residuals[..., :-2]) / between
    is_rough = lag_2 - lag_1**2 > _SMOOTHEST_NOISE * (1 - lag_1**2)
    memory = apart + (count - 1) * np.log(1 - np.minimum(lag_1, _MOST_CORRELATION) ** 2)
    memory += _FOR_MEMORY + _FOR_MEMORY_TIMES_SITES / count
    scores[AUTOCORRELATED] = np.where(is_forced | is_rough, memory, np.inf)

    kind = min(kinds, key=lambda one: scores[one].min())
    pilot = divmod(int(scores[kind].argmin()), edf.shape[1])
    correlation = excess = 0.0
    if kind == AUTOCORRELATED:  # the pilot has absorbed some of the slow noise
        seen = float(lag_1[pilot])
        correlation = min(seen + (1 + seen) * float(edf[pilot]) / count, _MOST_CORRELATION)
    if kind != INDEPENDENT and own:
        per_site = float(between[pilot]) / max(count - float(edf[pilot]), 1.0)
        excess = min(max(per_site / own - 1, 0.0), _MOST_EXCESS) / float(sites.weight.mean())
    return NoiseModel(kind, correlation, pilot, excess)


def noise_profile(squares: Floats, freedom: Floats, wraps: bool) -> Floats:
    """The variance at each site, drawn towards one common level as far as chance explains it."""
    total = float(freedom.sum())
    pooled = float(squares.sum()) / total
    if not pooled > ROUNDING:
        return np.full(len(squares), ROUNDING)
    relative, reach = squares / pooled, _PROFILE_REACH * len(squares) * total ** (-1 / 3)
    seen, expected = Pool(np.array([relative, freedom]), wraps).near(reach)
    logs = np.log((np.maximum(seen, 0) + 0.5) / (expected + 0.5))
    logs -= logs.sum() / len(logs)
    relative -= freedom
    kurtosis = max(float(relative @ relative) / total, 2.0)
    chance = kurtosis * (2 / 3) / float(expected.sum())  # a triangle's squares sum to 2/3 of it
    shape = np.exp(
        logs * max(1 - _PROFILE_DOUBT * chance * len(logs) ** 2 / (logs @ logs + 1e-300), 0)
    )
    return shape * (float((squares / shape).sum()) / total)


def _dot(a: Floats, b: Floats) -> Floats:
    return np.einsum("...i,...i", a, b)
