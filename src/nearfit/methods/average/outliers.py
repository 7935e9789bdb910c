"""Rows that the average sets aside: a wild one always, and with ``robust`` every outlier."""

import math

import numpy as np

from nearfit.methods.average.sites import Sites, distinct_sites, squared_steps
from nearfit.model import Floats
from nearfit.smoothing.cleveland import MEDIANS_TO_ZERO_WEIGHT
from nearfit.smoothing.reweighting import Working
from nearfit.smoothing.robust import bisquare_weights

# A wild row holds this share of the noise of all the others together. Leaving it out then moves
# a mean by about its standard error, so skewed y keep their level (as in Catoni 2012).
WILD_SHARE, LEAST_WILD_SDS, MOST_WILD = 0.25, 6.0, 8
_NEARBY = 4  # steps on each side, which show the noise and the slope around a row
_VOTERS = 11  # rows in the running median that starts a robust fit
_ROBUST_REFITS = 2


def tame_wild_rows(x: Floats, y: Floats, weights: Floats) -> list[int]:
    """Put each wild y, in place, level with its neighbours, and return those rows. x is sorted."""
    tamed: list[int] = []
    while len(tamed) < MOST_WILD and len(y) > 2 * _NEARBY and _has_leap(y, weights):
        sites = distinct_sites(x, y, weights)
        counts = sites.rows.astype(np.int64)
        level, sureness = _running_median(sites.y, 3).repeat(counts), _sureness(sites, weights, 3)
        row = int((abs(y - level) * np.sqrt(sureness)).argmax())
        others = np.arange(len(y)) != row
        rest = distinct_sites(x[others], y[others], weights[others])
        is_rare_event = 2 * np.count_nonzero(y == level[row]) > len(y)
        if is_rare_event or not _is_wild(x[row], y[row], sureness[row], rest):
            break
        y[row] = np.interp(x[row], rest.x, rest.y)
        tamed.append(row)
    return tamed


def _sureness(sites: Sites, weights: Floats, voters: int) -> Floats:
    """The weight of a row's distance from its neighbours: no more than they have themselves."""
    around = _running_median(sites.weight, voters)
    return np.minimum(weights, around.repeat(sites.rows.astype(np.int64)))


def _has_leap(y: Floats, weights: Floats) -> bool:
    """A quick test that most samples fail, and that any with a wild row passes."""
    steps = np.diff(y)
    heaviest = max(steps.max(), -steps.min()) ** 2
    if np.ptp(weights):
        steps *= np.sqrt(np.minimum(weights[1:], weights[:-1]) / weights.max())
    return bool(heaviest > np.einsum("i,i", steps, steps) * WILD_SHARE / 5)


def _is_wild(x: float, y: float, weight: float, rest: Sites) -> bool:
    """Whether a row lies beyond its neighbours by far more than the rest's noise, near and far."""
    steps, place = squared_steps(rest), int(rest.x.searchsorted(x))
    near = slice(max(place - _NEARBY, 0), place + _NEARBY + 1)
    around = rest.y[max(place - 1, 0) : place + 1]
    excess = weight * max(y - around.max(), around.min() - y, 0.0) ** 2
    nearby = (steps[near][:-1].sum() + rest.scatter[near].sum()) / max(rest.rows[near].sum() - 1, 1)
    extent, alone = float(np.ptp(rest.x[near])), float(abs(rest.x[near] - x).min())
    if alone:  # far from the others, the curve itself may have gone a long way
        nearby *= max(alone * _NEARBY / extent, 1.0) ** 2 if extent else math.inf
    for side in rest.y[place : place + _NEARBY], rest.y[:place][: -_NEARBY - 1 : -1]:
        rises = -np.diff(side) * np.sign(y - around[0])
        if len(side) == _NEARBY and (np.diff(rises, append=0) < 0).all():
            return False  # the curve grows ever steeper towards it, as 1/x does
    in_all = steps.sum() + rest.scatter.sum()
    least = max(WILD_SHARE, LEAST_WILD_SDS**2 / rest.rows.sum()) * in_all
    return bool(excess > least and excess > LEAST_WILD_SDS**2 * nearby)


def without_outliers(x: Floats, y: Floats, weights: Floats) -> Floats:
    """y with each row that stands out from a running median put on that median.

    The median cuts off narrow peaks, so rows that continue the slope beside them are let back in.
    """
    sites = distinct_sites(x, y, weights)
    counts, middles = sites.rows.astype(np.int64), y
    if len(counts) < len(y):
        ordered, starts = y[np.lexsort((y, x))], counts.cumsum() - counts
        middles = (ordered[starts + counts // 2] + ordered[starts + (counts - 1) // 2]) / 2
    voters = _VOTERS * len(counts) // len(y) | 1
    level, weights = _running_median(middles, voters), _sureness(sites, weights, voters)
    sizes = abs(y - level.repeat(counts)) * np.sqrt(weights)
    # On a steep slope a row is its own median, and only the bends show the noise.
    bends = abs(np.diff(middles, 2)) * np.sqrt(sites.weight[1:-1] / counts[1:-1] / 6)
    usual = max(np.median(sizes), np.median(bends) if len(counts) > _VOTERS else 0.0)
    limit = MEDIANS_TO_ZERO_WEIGHT * usual
    allowed = limit * np.sqrt(counts / sites.weight)
    is_sound = abs(middles - level) <= allowed
    for _ in range(_VOTERS // 2):
        for side in slice(None), slice(None, None, -1):
            sound, steps = is_sound[side], abs(np.diff(middles[side]))
            sound[2:] |= (
                sound[1:-1] & sound[:-2] & (steps[1:] <= 2 * steps[:-1] + allowed[side][2:] / 2)
            )
    level = np.where(is_sound & (abs(middles - level) > allowed), middles, level).repeat(counts)
    return np.where(abs(y - level) * np.sqrt(weights) <= limit, y, level)


def _running_median(values: Floats, width: int) -> Floats:
    """Windows stop sliding at the ends, so that each has the same number of votes."""
    width = min(width, len(values) - 1 + len(values) % 2)
    windows = np.lib.stride_tricks.sliding_window_view(values, width)
    return np.pad(np.sort(windows, axis=1)[:, width // 2], width // 2, "edge")


class PseudoData:
    """The bisquare as working y in place of weights (Oh, Nychka and Lee 2007).

    A plain fit of them has the robust fit's values and errors, so it can be averaged as usual.
    """

    most_refits = _ROBUST_REFITS

    def __init__(self, x: Floats, y: Floats, weights: Floats) -> None:
        self._x, self._y, self._weights = x, y, weights
        self.robustness = np.ones(len(y))

    def working(self, fitted: Floats) -> Working | None:
        found = np.empty(len(fitted))
        if not bisquare_weights(self._y, fitted, self._weights, True, self._x, found):
            return None
        self.robustness, root = found, np.sqrt(found)
        mean_slope = max(float(np.mean(root * (5 * root - 4))), 0.25)  # of weight * residual
        return Working(fitted + (self._y - fitted) * found / mean_slope, self._weights)
