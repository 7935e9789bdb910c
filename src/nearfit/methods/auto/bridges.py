"""What stands in for a chosen window's curve where there are no data to hold it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearfit.engine.interface import Request, answers
from nearfit.engine.kernels import sizes_per_radius
from nearfit.methods.average.spline import Spline, through
from nearfit.model import Floats
from nearfit.smoothing.noise import rough
from nearfit.smoothing.solution import Solution

_WORST_SAG = 1.5  # the fit's standard error within a gap, over that at its edges
_WORST_SLOPE = 30.0  # the standard error of the slope times the radius, over that of the value
_KNOTS_PER_RADIUS = 8.0
_SLACK = 0.01  # of the curve's range: how far a bridge may stray past its sides


class Bridges(NamedTuple):
    """A spline through the curve for its gaps and, without a period, tangents past its ends."""

    sites: Floats  # with a period, the first comes again at the end
    is_open: NDArray[np.bool_]  # before each site, and after the last
    period: float
    spline: Spline | None  # None if there is only one site
    end_values: Floats
    end_slopes: Floats

    def wrap(self, x: Floats) -> Floats:
        phases = x % self.period if self.period else x
        return phases + self.period * (phases < self.sites[0])

    def holds(self, x: Floats) -> NDArray[np.bool_]:
        before, after = (self.sites.searchsorted(self.wrap(x), side) for side in ("left", "right"))
        return self.is_open[before] & (before == after)

    def coefficient(self, x: Floats, power: int) -> Floats:
        x = self.wrap(x)
        beyond = x - x.clip(self.sites[0], self.sites[-1])
        value, slope = (part[1 * (beyond > 0)] for part in (self.end_values, self.end_slopes))
        found = (value + slope * beyond, slope, 0 * slope)[min(power, 2)]
        if self.spline is not None:
            found[beyond == 0] = self.spline.at(x[beyond == 0], power) / math.factorial(power)
        return found


def build_bridges(solution: Solution) -> Bridges:
    smoother = solution.smoother
    line, period = smoother.engine.line, smoother.window.period
    assert line is not None
    sites = line.sites
    radii = smoother.rows.places.sizes * sizes_per_radius(smoother.window.kernel)
    if period:
        sites, radii = np.append(sites, sites[0] + period), np.append(radii, radii[0])
    lengths, narrower = np.diff(sites), np.minimum(radii[1:], radii[:-1])
    is_open = np.pad(_is_unheld(solution, sites, narrower), 1, constant_values=True)
    passed = (lengths / np.maximum(narrower, lengths) * _KNOTS_PER_RADIUS).cumsum() // 1
    is_knot = is_open[1:] | is_open[:-1] | np.append(True, np.diff(passed, prepend=0) > 0)
    knots = sites[is_knot]
    values = solution.evaluate(knots[:, None], smoother.request).estimate[0, 0] + solution.centre
    ends = values[[0, -1]], _end_slopes(solution, sites[[0, -1]], radii[[0, -1]])
    slack = np.full(len(knots), _SLACK * np.ptp(values))
    reach = np.maximum(radii[is_knot], lengths.min(initial=np.inf))  # a tie's radius may be 0
    spline = through(knots, values, slack, reach, period) if len(knots) > 1 else None
    return Bridges(sites, is_open, period, spline, *ends)


def _is_unheld(solution: Solution, sites: Floats, radii: Floats) -> NDArray[np.bool_]:
    """Gaps wider than the windows at their edges, or in which the fit is far less certain."""
    lengths, request = np.diff(sites), rough(1, solution.smoother.degree)
    is_unheld = lengths > radii
    doubtful = np.flatnonzero(~is_unheld & (8 * lengths > np.minimum(radii, sites[-1] - sites[0])))
    if len(doubtful):
        probes = sites[doubtful] + np.linspace(0, 1, 5)[:, None] * lengths[doubtful]
        errors = _standard_errors(solution, probes.ravel(), request).reshape(5, -1)
        is_unheld[doubtful] = errors[1:4].max(axis=0) > _WORST_SAG * errors[[0, 4]].max(axis=0)
    return is_unheld


def _end_slopes(solution: Solution, ends: Floats, radii: Floats) -> Floats:
    """The polynomial's slope at each end; the local line's if that is mere noise."""
    terms = solution.smoother.degree + 1
    if terms == 1:
        return np.zeros(2)
    request = solution.smoother.request._replace(asked=answers([(0, terms), (1, terms), (1, 2)]))
    _, slope, plain_slope = solution.evaluate(ends[:, None], request).estimate[:, 0]
    value_se, slope_se, _ = _standard_errors(solution, ends, request)
    return np.where(slope_se * radii > _WORST_SLOPE * value_se, plain_slope, slope)


def _standard_errors(solution: Solution, x: Floats, request: Request) -> Floats:
    return solution.first.fit(solution.smoother.place(x[:, None]), request, "prior").se[:, 0]
