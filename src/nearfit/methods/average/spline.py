"""A smooth curve through values at knots, which does not swing in gaps and is straight beyond."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearfit.model import Floats, Ints

_GAP = 2.5  # an interval this many times as long as a neighbour may need taming
_BULGE = 0.15  # of the range of its sides: how far a peak in a gap may rise, as a parabola's does
_TIGHT = 0.1  # an interval's share of itself and the next
_MOST_TENSION = 1e15
_WRAPPED_KNOTS = 16  # repeated beyond each end of a period, after which the end's pull is rounding
_CHUNK = 1 << 14  # queries, whose temporaries stay in the cache
_TABLE = 4096  # even cells, in most of which a look-up replaces a search
_PROBES = np.linspace(0, 1, 9)[1:-1, None]


class Spline(NamedTuple):
    """Cubic pieces. With a period, the last knot is the first one again."""

    knots: Floats
    values: Floats
    slopes: Floats
    period: float = 0.0
    is_log: bool = False  # then a rise beyond an end is straight in the exponential

    def at(self, x: Floats, order: int = 0) -> Floats:
        """The values, or a derivative of order 1 to 3."""
        x = self.wrap(x)
        knots, slopes, widths = self.knots, self.slopes, np.diff(self.knots)
        secants = np.diff(self.values) / widths
        # A piece for each interval, in powers of the share of it passed, and one beyond each end.
        pieces = np.zeros((4, len(knots) + 1))
        pieces[2, 1:-1] = 3 * secants - 2 * slopes[:-1] - slopes[1:]
        pieces[3, 1:-1] = slopes[:-1] + slopes[1:] - 2 * secants
        starts, pieces[0], pieces[1] = (np.append(part[0], part) for part in self[:3])
        widths = np.concatenate([widths[:1], widths, widths[-1:]])
        pieces[1:] *= widths
        for _ in range(order):
            pieces = pieces[1:] * np.arange(1, len(pieces))[:, None] / widths
        edges = np.append(knots[:-1], np.nextafter(knots[-1], np.inf))
        found = np.empty(len(x))
        for start in range(0, len(x), _CHUNK):
            some = x[start : start + _CHUNK]
            piece = locate(edges, some)
            passed, total = (some - starts.take(piece)) / widths.take(piece), pieces[-1].take(piece)
            for coefficients in pieces[-2::-1]:
                total *= passed
                total += coefficients.take(piece)
            found[start : start + _CHUNK] = total
        if self.is_log:
            self._temper(x, order, found)
        return found

    def _temper(self, x: Floats, order: int, found: Floats) -> None:
        for end, is_beyond in (0, x < self.knots[0]), (-1, x > self.knots[-1]):
            slope = self.slopes[end]
            rise = slope * (x[is_beyond] - self.knots[end])
            if len(rise) and rise[0] > 0 and order:
                found[is_beyond] = -math.factorial(order - 1) * (-slope / (1 + rise)) ** order
            elif len(rise) and rise[0] > 0:
                found[is_beyond] = self.values[end] + np.log1p(rise)

    def wrap(self, x: Floats) -> Floats:
        first = self.knots[0]
        return (x % self.period - first) % self.period + first if self.period else x


def locate(edges: Floats, x: Floats) -> Ints:
    """``edges.searchsorted(x, "right")``, several times as fast on many x in no order."""
    low, high = float(edges[0]), float(edges[-1])
    if len(x) < _TABLE or not 1e-300 < high - low < math.inf:
        return edges.searchsorted(x, "right")

    def cell(values: Floats) -> Ints:
        return ((values.clip(low, high) - low) * (_TABLE / (high - low))).astype(np.int64)

    held = np.bincount(cell(edges))
    found = np.where(held, -1, held.cumsum()).take(cell(x))
    near_an_edge = np.flatnonzero(found < 0)
    found[near_an_edge] = edges.searchsorted(x.take(near_an_edge), "right")
    return found


def cardinal_slopes(knots: Floats, period: float) -> Floats:
    """The matrix that takes values at the knots to the slopes of the spline ``through`` them."""
    count, places, inside = len(knots), np.arange(len(knots)), slice(None)
    if period:
        knots, places = _wrapped(knots, period)
        inside = slice(_WRAPPED_KNOTS, -_WRAPPED_KNOTS)
    return _slopes(knots, np.eye(count)[:, places], _are_gaps(np.diff(knots)))[inside]


def _are_gaps(widths: Floats) -> NDArray[np.bool_]:
    shorter = np.minimum(np.append(widths[1:], np.inf), np.append(np.inf, widths[:-1]))
    return widths > _GAP * shorter


def _wrapped(knots: Floats, period: float) -> tuple[Floats, Ints]:
    """The knots with more beyond each end, and the original of each."""
    count = len(knots) - 1
    turns, places = np.divmod(np.arange(-_WRAPPED_KNOTS, count + _WRAPPED_KNOTS + 1), count)
    return knots[places] + turns * period, places


def through(knots: Floats, values: Floats, slack: Floats, reach: Floats, period: float) -> Spline:
    """The cubic spline, eased in gaps.

    There the slope at each edge fades within its ``reach``, and sooner if the curve would stray
    more than ``slack`` past the range of the gap's two sides.
    """
    if period:
        wrapped, at = _wrapped(knots, period)
        long = through(wrapped, values[at], slack[at], reach[at], 0.0)
        inside = (knots[0] <= long.knots) & (long.knots <= knots[0] + period)
        return Spline(long.knots[inside], long.values[inside], long.slopes[inside], period)
    widths = np.diff(knots)
    is_gap = _are_gaps(widths)
    spline = Spline(knots, values, _slopes(knots, values, is_gap))
    gaps = np.flatnonzero(is_gap)
    if not len(gaps):
        return spline
    rises, leaving, arriving = _ends(spline, gaps)
    probes, _ = _bridge(_PROBES, rises, leaving, arriving, 0.0)
    slack, least = np.maximum(slack[:-1], slack[1:]), widths / np.minimum(reach[:-1], reach[1:]) - 1
    strays = abs(probes - rises / 2).max(axis=0) > abs(rises) / 2 + slack[gaps]
    added = [
        _eased(spline, gap, slack[gap], least[gap]) for gap in gaps[strays | (least[gaps] > 0)]
    ]
    if not added:
        return spline
    merged = np.concatenate([spline[:3], *added], axis=1)
    return Spline(*merged[:, np.unique(merged[0], return_index=True)[1]])


def monotone(knots: Floats, values: Floats) -> Spline:
    """A curve that stays between each knot's value and the next (Fritsch and Butland 1984)."""
    secants = np.diff(values) / np.diff(knots)
    before, after = np.append(secants[0], secants), np.append(secants, secants[-1])
    is_steady = np.sign(before) * np.sign(after) > 0
    share = np.divide(after, before + after, out=np.zeros(len(knots)), where=is_steady)
    return Spline(knots, values, 2 * before * share)


def _slopes(knots: Floats, values: Floats, is_gap: NDArray[np.bool_]) -> Floats:
    """Those that make the second derivative continuous. Parabolas are reproduced."""
    from scipy.linalg.lapack import dgtsv

    widths = np.diff(knots)
    secants = np.diff(values) / widths
    if len(widths) == 1:
        return secants.repeat(2, axis=-1).T
    before = widths[1:] / (widths[1:] + widths[:-1])
    inner = 3 * (before * secants[..., :-1] + (1 - before) * secants[..., 1:])
    # Each end piece is a parabola; or nearly straight at a lone far knot, which has no trend.
    first, last = (float(widths[a] < 2 * _GAP * widths[b]) for a, b in ((0, 1), (-1, -2)))
    below, above = np.append(before, last), np.append(first, 1 - before)
    diagonal = np.concatenate([[1.0], np.full(len(before), 2.0), [1.0]])
    ends = secants[..., :1] * (1 + first), secants[..., -1:] * (1 + last)
    known = np.concatenate([ends[0], inner, ends[1]], axis=-1).T
    # A slope found within a tight cluster says nothing of the knot across the gap from it.
    into, out_of = np.flatnonzero(before[:-1] > 1 - _TIGHT), np.flatnonzero(before[1:] < _TIGHT)
    known[into + 2] -= (below[into + 1] * secants[..., into + 1]).T
    known[out_of + 1] -= (above[out_of + 1] * secants[..., out_of + 1]).T
    below[into + 1] = above[out_of + 1] = 0.0
    # Between two gaps of very different widths, as on a scale of powers, a spline would ring.
    is_lopsided = np.minimum(before, 1 - before) < 1 / (1 + _GAP)
    if len(lone := np.flatnonzero(is_gap[1:] & is_gap[:-1] & is_lopsided) + 1):
        below[lone - 1] = above[lone] = 0.0
        if values.ndim == 1:
            known[lone] = 2 * monotone(knots, values).slopes[lone]
        else:  # many curves, whose slopes must be linear in their values
            rises = values[:, lone + 1] - values[:, lone - 1]
            known[lone] = 2 * (rises / (widths[lone] + widths[lone - 1])).T
    return dgtsv(below, diagonal, above, known)[3]


def _ends(spline: Spline, gaps: Ints | int) -> tuple[Floats, Floats, Floats]:
    """The rise over each gap, and those that the slopes at its two ends would give."""
    knots, values, slopes = spline[:3]
    widths = knots[gaps + 1] - knots[gaps]
    return values[gaps + 1] - values[gaps], slopes[gaps] * widths, slopes[gaps + 1] * widths


def _bridge(
    t: Floats, rise: Floats, leaving: Floats, arriving: Floats, tension: float
) -> tuple[Floats, Floats]:
    """Heights and slopes at shares t of a gap. Tension makes the slopes at its ends fade sooner."""

    def fading(t: Floats) -> tuple[Floats, Floats]:
        fade = (1 - t) / (1 + tension * t)
        return t * (1 - t) * fade, fade * (1 - 3 * t - tension * t * fade)

    # They fade to the slope nearest 0 that the three share, which keeps a line straight.
    given = np.array([rise, leaving, arriving])
    level = np.clip(0.0, given.min(axis=0), given.max(axis=0))
    (out, out_slope), (back, back_slope) = fading(t), fading(1 - t)
    heights = level * t + (rise - level) * t * t * (3 - 2 * t)
    slopes = level + (rise - level) * 6 * t * (1 - t)
    leaving, arriving = leaving - level, arriving - level
    return (
        heights + leaving * out - arriving * back,
        slopes + leaving * out_slope + arriving * back_slope,
    )


def _eased(spline: Spline, gap: int, slack: float, tension: float) -> Floats:
    """Knots inside a gap, under the least tension that keeps them in the range of its sides."""
    knots, values = spline.knots, spline.values
    left, width = knots[gap], knots[gap + 1] - knots[gap]
    first, stop = knots.searchsorted([left - width, left + 2 * width])
    sides = slice(max(first - 1, 0), stop + 1)
    low, high = values[sides].min() - values[gap], values[sides].max() - values[gap]
    filled = min((np.ptp(knots[sides]) / width - 1) / 2, 1.0)  # short sides foretell no peak
    slack += _BULGE * filled**2 * (high - low)
    tension = min(max(tension, 0.0), _MOST_TENSION)
    while True:
        half = 0.5 ** np.arange(math.log2(1 + tension) + 4, 1.2, -0.5)
        t = np.concatenate([half, [0.5], 1 - half[::-1]])
        heights, slopes = _bridge(t, *_ends(spline, gap), tension)
        if (
            tension >= _MOST_TENSION
            or low - slack <= heights.min() <= heights.max() <= high + slack
        ):
            break
        tension = 2 * tension + 1
    added = np.array([left + t * width, values[gap] + heights, slopes / width])
    return added if tension else added[:, :0]
