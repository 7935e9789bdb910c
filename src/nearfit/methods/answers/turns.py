"""The maxima and minima that a curve's bands support. Any model of one column will do.

The curve surely rises where the simultaneous band of its slope is above 0 (Chaudhuri and Marron
1999), or where its own band clears an earlier part of itself. A sure rise and then a sure fall have
a maximum between them.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nearfit.model import Floats, Interval

_POINTS_PER_EDF, _FEWEST_POINTS, _MOST_POINTS = 12, 200, 200_000
_ROUNDING = 1e-12  # of the curve's greatest size
_ZOOMS, _ZOOM = 5, np.linspace(-1, 1, 17)  # each finds a place eight times more closely


class Probe(NamedTuple):
    """A curve, as far as the search needs it."""

    predict: Callable[[Floats], Floats]
    band: Callable[[Floats, str, int], Interval]  # at x, of a kind, for an order of derivative
    sites: Floats  # values of x, as dense as the data
    edf: float
    period: float | None
    has_slope: bool


class Turns(NamedTuple):
    sign: Floats  # 1 for a maximum
    place: Floats
    lower: Floats
    upper: Floats
    height: Interval


class _Move(NamedTuple):
    """A sure rise or fall, somewhere between two points of the grid."""

    sign: int
    start: int
    stop: int


def find_turns(curve: Probe) -> Turns:
    x, first, period = _grid(curve), curve.sites.min(), curve.period
    values = np.array(curve.band(x, "simultaneous", 0))
    sure_slopes, slopes = (_slope_limits(curve, x, kind) for kind in ("simultaneous", "confidence"))
    if period:  # with a cycle on each side, the middle one has no ends
        x = np.concatenate([x - period, x, x + period])
        values, sure_slopes, slopes = (np.tile(part, 3) for part in (values, sure_slopes, slopes))
    moves = list(_sure_moves(values, sure_slopes))
    signs, tops = np.array([move.sign for move in moves[:-1]], float), [0]
    for before, after in pairwise(moves):
        start = max(before.start, tops[-1])
        tops.append(start + int(np.nanargmax(before.sign * values[0, start : after.stop + 1])))
    tops.append(len(x) - 1)
    limits = np.empty((len(signs), 2))
    for turn, sign in enumerate(signs):
        near = slice(tops[turn], tops[turn + 2] + 1)
        curve_limits, slope_limits = (
            np.sort(sign * part[:, near], axis=0) for part in (values[2:], slopes)
        )
        limits[turn] = _place_limits(
            x[near], curve_limits, slope_limits, tops[turn + 1] - tops[turn]
        )
    place = _refined(curve, x, np.array(tops[1:-1], int), signs)
    kept = np.full(len(place), True)
    if period:
        index = np.array(tops[1:-1], int)
        kept = (len(x) <= 3 * index) & (3 * index < 2 * len(x))
    lower, upper = np.minimum(limits[:, 0], place), np.maximum(limits[:, 1], place)
    height = np.array(curve.band(np.append(place[kept], first), "confidence", 0))[:, :-1]
    return Turns(signs[kept], place[kept], lower[kept], upper[kept], Interval(*height))


def _grid(curve: Probe) -> Floats:
    """Even steps in x, and as many among the sites. A cycle starts at the first of them."""
    sites, first = curve.sites, curve.sites.min()
    if curve.period:
        sites = np.append(first + (sites - first) % curve.period, first + curve.period)
    sites = np.unique(sites)
    count = np.clip(_POINTS_PER_EDF * np.nan_to_num(curve.edf), _FEWEST_POINTS, _MOST_POINTS)
    even = np.linspace(first, sites[-1], int(count))
    # Staggered, so that the two sets do not all but coincide where the sites are even.
    steps = (np.arange(int(count) - 1) + 0.5) * (len(sites) - 1) / (int(count) - 1)
    x = np.union1d(even, np.interp(steps, np.arange(len(sites)), sites))
    return x[:-1] if curve.period else x


def _slope_limits(curve: Probe, x: Floats, kind: str) -> Floats:
    if curve.has_slope:
        return np.array(curve.band(x, kind, 1)[2:])
    return np.outer([-np.inf, np.inf], np.ones(len(x)))


def _sure_moves(values: Floats, slope_limits: Floats) -> Iterator[_Move]:
    """Rises and falls in turn. Exact data leave bands of no width, so rounding must not count."""
    rounding = _ROUNDING * np.nan_to_num(np.abs(values[0])).max()
    limits = values[2:]
    lower, upper = (limits[0] - rounding).tolist(), (limits[1] + rounding).tolist()
    is_moving = np.abs(np.diff(values[0], append=np.nan)) > rounding
    slope = (is_moving * (1 * (slope_limits[0] > 0) - (slope_limits[1] < 0))).tolist()
    sign = highest = lowest = 0
    for at in range(len(lower)):
        highest = highest if lower[highest] >= lower[at] else at
        lowest = lowest if upper[lowest] <= upper[at] else at
        if slope[at] and slope[at] != sign:
            move = _Move(slope[at], at, at)
        elif not slope[at] and sign <= 0 and lower[at] > upper[lowest]:
            move = _Move(1, lowest, at)
        elif not slope[at] and sign >= 0 and upper[at] < lower[highest]:
            move = _Move(-1, highest, at)
        else:
            if slope[at]:  # the next turn lies beyond here
                highest = lowest = at
            continue
        sign, highest, lowest = move.sign, at, at
        yield move


def _place_limits(x: Floats, limits: Floats, slope_limits: Floats, top: int) -> tuple[float, float]:
    """The span of the places that may be the highest, and at which the slope may be 0."""
    may_be_top = np.flatnonzero(limits[1] >= np.nanmax(limits[0]))
    first, last = max(may_be_top.min(initial=top) - 1, 0), may_be_top.max(initial=top) + 1
    rising, falling = slope_limits[0, first : top + 2], -slope_limits[1, max(top - 1, 0) : last + 1]
    return (
        _first_zero(x[first : top + 2], rising),
        _first_zero(x[max(top - 1, 0) : last + 1][::-1], falling[::-1]),
    )


def _first_zero(x: Floats, values: Floats) -> float:
    """Where the values first cease to be positive; the last x if they never do."""
    at = int(np.argmin(np.append(values > 0, False)))
    if at in (0, len(x)) or not np.isfinite(values[at]):
        return float(x[max(at - 1, 0)])
    return float(np.interp(0.0, values[[at, at - 1]], x[[at, at - 1]]))


def _refined(curve: Probe, x: Floats, tops: np.ndarray, signs: Floats) -> Floats:
    steps = np.diff(x, prepend=x[0], append=x[-1])
    place, reach = x[tops], np.maximum(steps[tops], steps[tops + 1])
    for _ in range(_ZOOMS if len(tops) else 0):
        near = np.clip(place[:, None] + reach[:, None] * _ZOOM, x[0], x[-1])
        heights = signs[:, None] * curve.predict(near.ravel()).reshape(near.shape)
        place = near[np.arange(len(near)), np.nan_to_num(heights, nan=-np.inf).argmax(axis=1)]
        reach = reach * (_ZOOM[1] - _ZOOM[0])
    return place
