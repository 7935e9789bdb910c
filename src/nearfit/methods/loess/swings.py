"""Where R's surface swings absurdly between its rows: between near-ties, and beside a far x.

Slopes that are set by rounding, or carried a thousand times further than their data reach, can
take it to 1e10. Local fits at the rows are sound, so their values are joined up.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from nearfit.engine.interface import Window, ask
from nearfit.lazy import lazy
from nearfit.model import Floats, Ints
from nearfit.smoothing.smoother import Queries, Smoother
from nearfit.smoothing.solution import Pass

# The guards, as files name them. Format 1 had the first.
PLAIN_GUARD, SWING_GUARD = "singular fits", "singular fits and swings"

_MOST_SWING = 3.0  # ranges of y, from its middle
_NARROWEST_GAP = 0.005  # of the range of x; it bounds the number of gaps that are probed
_MARGIN = 1.001  # on a distance, for rounding
_PROBES = np.array([0.02, 0.25, 0.5, 0.75, 0.98])[:, None]

Surface = Callable[[Floats], tuple[Floats, Floats]]  # unguarded values, and their standard errors


def misses_rows(fitted: Floats, y: Floats) -> bool:
    """Whether a swing has carried off some row's own value."""
    low, high = float(y.min()), float(y.max())
    middle = (low + high) / 2
    return bool(max(middle - fitted.min(), fitted.max() - middle) > _MOST_SWING * (high - low) > 0)


class Swings:
    def __init__(self, first: Pass) -> None:
        self._first, self._windows = first, first.smoother
        self._edges: Floats | None = None

    def mend(self, points: Floats, orders: Ints, values: Floats, se: Floats, at: Surface) -> None:
        """Change the answers, a row for each of ``orders``, wherever the surface swings."""
        if self._windows.engine.line is not None:
            self._join_gaps(points[:, 0], orders[:, 0], values, se, at)
            return
        is_value = ~orders.any(axis=1)
        found = values[is_value][0] if is_value.any() else at(points)[0]
        wild = np.flatnonzero(self._is_wild(found))
        if len(wild := wild[self._windows.covers(points[wild])]):
            values[:, wild] = 0.0
            near = self._nearest.place(points[wild])
            rows, at_rows = self._rows_in(near), np.zeros((2, len(self._windows.points)))
            at_rows[:, rows] = at(self._windows.points[rows])
            at_rows = at_rows.take(self._nearest.order, axis=1)
            level, error = self._nearest.smooth(at_rows, at=near).estimate[0]
            values[np.ix_(is_value, wild)], se[np.ix_(is_value, wild)] = level, error

    def _rows_in(self, near: Queries) -> Ints | slice:
        """Those that the nearest windows hold; or all, if that is no slower."""
        if not self._windows.poll:
            return slice(None)
        from scipy.spatial import KDTree

        radii = _MARGIN * self._nearest.engine.radii(near.places)
        found = KDTree(self._windows.points).query_ball_point(near.points, radii)
        return np.unique(np.concatenate(found)).astype(np.int64)

    def _join_gaps(self, x: Floats, orders: Ints, values: Floats, se: Floats, at: Surface) -> None:
        """Cross each gap that holds a swing by a straight line."""
        edges = self._edges = self._wild_gaps(at) if self._edges is None else self._edges
        if not len(edges):
            return
        after = edges.searchsorted(x, "right")
        inside = np.flatnonzero((after % 2 == 1) & (x > edges[after - 1]))
        heights, errors = at(edges[:, None])
        left = after[inside] - 1
        for row, order in enumerate(orders):
            if order == 0:
                values[row, inside] = np.interp(x[inside], edges, heights)
                se[row, inside] = np.interp(x[inside], edges, errors)
            else:
                per_width = (order == 1) / np.diff(edges)[left]
                values[row, inside] = np.diff(heights)[left] * per_width
                se[row, inside] = np.hypot(errors[left], errors[left + 1]) * per_width

    def _wild_gaps(self, at: Surface) -> Floats:
        """The start and the end of each, in rising order."""
        assert self._windows.engine.line is not None
        sites = self._windows.engine.line.sites
        widths = np.diff(sites)
        gaps = np.flatnonzero(widths > _NARROWEST_GAP * (sites[-1] - sites[0]))
        probes = sites[gaps] + _PROBES * widths[gaps]
        gaps = gaps[self._is_wild(at(probes.reshape(-1, 1))[0]).reshape(probes.shape).any(0)]
        return np.column_stack([sites[gaps], sites[gaps + 1]]).ravel()

    @lazy
    def _nearest(self) -> Smoother:
        windows = self._windows
        window = Window("uniform", neighbours=1, scale=(1.0,) * windows.points.shape[1])
        return Smoother(windows.points, None, window, ask(len(window.scale), 0), windows.n_jobs)

    def _is_wild(self, values: Floats) -> NDArray[np.bool_]:
        middle, extent = self._first.y_range
        return abs(values - middle) > _MOST_SWING * extent
