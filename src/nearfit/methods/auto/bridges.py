"""Straight lines that stand in for an automatic curve where there are no data to hold it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nearfit.engine.interface import Request, Window, answers
from nearfit.engine.kernels import sizes_per_radius
from nearfit.engine.line.engine import LineEngine
from nearfit.model import Floats, Interval, Ints
from nearfit.smoothing.noise import rough
from nearfit.smoothing.solution import Solution

_WORST_SAG = 1.5  # the fit's standard error within a gap, over that at its edges
_WORST_SLOPE = 30.0  # the standard error of the slope times the radius, over that of the value


class Bridges(NamedTuple):
    """Open stretches of x in rising order; without a period, the first and last are unbounded."""

    starts: Floats
    ends: Floats
    edges: Floats  # (2, bridges): the data at each side; the same one twice if unbounded
    values: Floats  # at the first edge
    slopes: Floats
    period: float

    def find(self, x: Floats) -> tuple[Ints, Ints, Floats]:
        """Which x lie on a bridge, on which, and how far from its first edge."""
        if not len(self.starts):
            return np.empty(0, dtype=np.int64), np.empty(0, dtype=np.int64), np.empty(0)
        if self.period:
            x = (x - self.starts[0]) % self.period + self.starts[0]
        bridge = np.searchsorted(self.starts, x, side="right") - 1
        rows = np.flatnonzero((self.starts[bridge] < x) & (x < self.ends[bridge]))
        return rows, bridge[rows], x[rows] - self.edges[0, bridge[rows]]


def build_bridges(solution: Solution, window: Window, degree: int) -> Bridges:
    engine = solution.smoother.engine
    assert isinstance(engine, LineEngine)
    sites, radii = (
        engine.sites,
        solution.smoother.rows.places.sizes * sizes_per_radius(window.kernel),
    )
    if window.period:
        sites, radii = np.append(sites, sites[0] + window.period), np.append(radii, radii[0])
    gaps = _unheld_gaps(solution, sites, radii, degree)
    edges = np.array([sites[gaps], sites[gaps + 1]])
    values = solution.evaluate(edges.reshape(-1, 1), solution.smoother.request).estimate.reshape(
        2, -1
    )
    slopes = (values[1] - values[0]) / (edges[1] - edges[0])
    inner = np.array([edges[0], edges[1], edges[0], edges[1], values[0], slopes])
    if not window.period:
        ends = sites[[0, -1]]
        value, slope = _tangents(solution, ends, radii[[0, -1]], degree)
        outer = np.array([[-np.inf, ends[1]], [ends[0], np.inf], ends, ends, value, slope])
        inner = np.column_stack([outer[:, 0], inner, outer[:, 1]])
    values = inner[4] + solution.centre
    return Bridges(inner[0], inner[1], inner[2:4], values, inner[5], window.period)


def bridge_band(
    bridges: Bridges,
    found: tuple[Ints, Ints, Floats],
    curve: Floats,
    order: int,
    band_at: Callable[[Floats, int], Interval],
    widest: float,
) -> Interval:
    """Carry the band across from a bridge's edges, widening with the doubt about the slope."""
    _, bridge, along = found
    used, bridge = np.unique(bridge, return_inverse=True)
    edges = bridges.edges[:, used]

    def at_edges(order: int) -> Floats:
        return np.array(band_at(edges.reshape(-1, 1), order)).reshape(4, 2, -1)[..., bridge]

    fit, se, lower, upper = at_edges(order)
    if order:
        lowest, highest = np.minimum(lower.min(axis=0), curve), np.maximum(upper.max(axis=0), curve)
        return Interval(curve, se.max(axis=0), lowest, highest)
    length = (edges[1] - edges[0])[bridge]
    share = np.divide(along, length, out=np.zeros_like(along), where=length > 0)
    mix, distance = np.array([1 - share, share]), abs(along) * (1 - share)
    _, slope_se, *slope_limits = at_edges(1)
    doubt = abs(np.array(slope_limits) - bridges.slopes[used][bridge]).max(axis=(0, 1))
    with np.errstate(divide="ignore", invalid="ignore"):
        capped = np.minimum(doubt, 2 * widest / length)  # within a gap, by half the range of y
    drift, drift_se = distance * capped, distance * np.minimum(slope_se.max(axis=0), capped)
    return Interval(
        curve,
        (mix * se).sum(axis=0) + drift_se,
        curve - (mix * (fit - lower)).sum(axis=0) - drift,
        curve + (mix * (upper - fit)).sum(axis=0) + drift,
    )


def _unheld_gaps(solution: Solution, sites: Floats, radii: Floats, degree: int) -> Ints:
    """Gaps wider than the windows at their edges, or in which the fit is far less certain."""
    lengths, radii = np.diff(sites), np.minimum(radii[1:], radii[:-1])
    is_unheld = lengths > radii
    doubtful = np.flatnonzero(~is_unheld & (lengths > radii / 8))
    if len(doubtful):
        probes = sites[doubtful] + np.linspace(0, 1, 5)[:, None] * lengths[doubtful]
        errors = _standard_errors(solution, probes.ravel(), rough(1, degree)).reshape(5, -1)
        is_unheld[doubtful] = errors[1:4].max(axis=0) > _WORST_SAG * errors[[0, 4]].max(axis=0)
    return np.flatnonzero(is_unheld)


def _tangents(
    solution: Solution, ends: Floats, radii: Floats, degree: int
) -> tuple[Floats, Floats]:
    """The value and slope at each end; the local line's slope if the polynomial's is mere noise."""
    if degree == 0:
        return solution.evaluate(ends[:, None], solution.smoother.request).estimate[0, 0], np.zeros(
            2
        )
    asked = answers([(0, degree + 1), (1, degree + 1), (1, 2)])
    request = solution.smoother.request._replace(asked=asked)
    value, slope, plain_slope = solution.evaluate(ends[:, None], request).estimate[:, 0]
    value_se, slope_se, _ = _standard_errors(solution, ends, request)
    return value, np.where(slope_se * radii > _WORST_SLOPE * value_se, plain_slope, slope)


def _standard_errors(solution: Solution, x: Floats, request: Request) -> Floats:
    return solution.first.fit(solution.smoother.place(x[:, None]), request, "prior").se[:, 0]
