"""Windows taken row by row, for those whose sums would lose digits."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from nearfit.engine.interface import Window
from nearfit.engine.kernels import KERNELS, sizes_per_radius
from nearfit.engine.paths import prepare
from nearfit.engine.space.sphere import arcs
from nearfit.lazy import lazy
from nearfit.methods.varying.design import Design
from nearfit.model import Floats, Ints
from nearfit.smoothing.systems import Mask, Systems, from_rows

MOST_ROWS = 2_000  # in a window solved from its rows; more would make the fit's time quadratic
_CELLS = 1 << 18  # rows of windows times terms, held at a time
_TIED = 1 + 1e-13  # distances that differ by less are equal

_SHAPES: dict[str, Callable[[Floats], Floats]] = {
    "tricube": lambda u: (1 - u**3) ** 3,
    "epanechnikov": lambda u: 1 - u * u,
    "biweight": lambda u: (1 - u * u) ** 2,
    "triweight": lambda u: (1 - u * u) ** 3,
    "triangular": lambda u: 1 - u,
    "uniform": np.ones_like,
}


class Nearby:
    def __init__(self, design: Design, window: Window, n_jobs: int | None) -> None:
        self._design, self._window, self._n_jobs = design, window, n_jobs

    def nearest(self, points: Floats) -> tuple[Floats, Floats]:
        """The place of the row nearest to each point, and its distance. The past may hold none."""
        places = self._design.places
        if self._window.past:
            found = self._times[np.maximum(self._times.searchsorted(points[:, 0], "right") - 1, 0)]
            return found[:, None], points[:, 0] - found
        rows = self._tree.query(self._scaled(points))[1]
        return places[rows], self._distances(points, rows[:, None])[:, 0]

    def is_outside(self, distances: Floats, sizes: Floats) -> Mask:
        return distances * _TIED >= sizes * sizes_per_radius(self._window.kernel)

    def solve(self, points: Floats, sizes: Floats) -> Iterator[tuple[Ints, Systems]]:
        """Some of the points at a time, with their systems. The largest windows are passed over."""
        design, window = self._design, self._window
        points, first, place = np.unique(points, True, True, axis=0)
        gaps, reach = self.nearest(points)[1], KERNELS[window.kernel].reach * sizes[first]
        reach = np.hypot(gaps, reach) if window.kernel == "gaussian" else np.maximum(gaps, reach)
        counts = self._counts(points, reach * _TIED)
        order, by_place = counts.argsort(), place.ravel().argsort()
        copies = np.split(by_place, np.bincount(place.ravel()).cumsum()[:-1])
        order = order[counts[order] > 0]
        while len(order):
            step = _CELLS // (len(design.z) * counts[order[-1]]) + 1
            some, order = order[-step:], order[:-step]
            rows = self._rows(points[some], counts[some[-1]])
            prior = np.ones(rows.shape) if design.prior is None else design.prior[rows]
            shares = prior * self._kernel(points[some], rows, sizes[first[some], None])
            shares /= shares.sum(axis=1, keepdims=True)
            found = from_rows(
                design.z[:, rows], design.y[rows], shares, 1 / prior, design.intercept
            )
            each = np.arange(len(some)).repeat([len(copies[one]) for one in some])
            at = np.concatenate([copies[one] for one in some])
            yield at, Systems._make(part[..., each] for part in found)

    def _counts(self, points: Floats, reach: Floats) -> Ints:
        """The rows within reach of each point, or 0 if they are too many."""
        places, window = self._design.places, self._window
        if window.past:
            starts = self._times.searchsorted(points[:, 0] - reach - abs(points[:, 0]) * 1e-15)
            counts = self._times.searchsorted(points[:, 0], "right") - starts
            return np.where(counts <= MOST_ROWS, counts, 0)
        counts, is_few = np.zeros(len(points), np.int64), np.ones(len(points), bool)
        if len(places) > MOST_ROWS:
            widest = window._replace(size=0.0, neighbours=MOST_ROWS + 1, stretch=1.0)
            engine = prepare(places, widest, self._n_jobs)
            is_few = reach < engine.radii(engine.place(points))
        radii = (reach[is_few] / self._unit) * (1 + 1e-9) + 1e-15  # the tree rounds differences
        near = self._tree.query_ball_point(self._scaled(points[is_few]), radii, return_length=True)
        counts[is_few] = near
        return counts

    def _rows(self, points: Floats, count: int) -> Ints:
        if not self._window.past:
            return self._tree.query(self._scaled(points), count)[1].reshape(-1, count)
        starts = np.maximum(self._times.searchsorted(points[:, 0], "right") - count, 0)
        return self._order[starts[:, None] + np.arange(count)]

    def _kernel(self, points: Floats, rows: Ints, sizes: Floats) -> Floats:
        """As the engines weigh: an empty window takes its nearest rows, equally."""
        kernel, distances = self._window.kernel, self._distances(points, rows)
        if self._window.past:
            distances[self._design.places[rows, 0] > points] = np.inf
        nearest = distances.min(axis=1, keepdims=True)
        with np.errstate(all="ignore"):  # a size of 0 makes NaN, and so an empty window
            u = distances / sizes
            if kernel == "gaussian":
                weights = np.exp(-0.5 * (u - nearest / sizes) * (u + nearest / sizes))
            else:
                weights = np.where(u <= KERNELS[kernel].reach * _TIED, _SHAPES[kernel](u), 0.0)
        is_held = (weights > 0).any(axis=1, keepdims=True)
        return np.where(is_held, weights, distances <= nearest * _TIED)

    def _distances(self, points: Floats, rows: Ints) -> Floats:
        offsets = (self._design.places[rows] - points[:, None]) / (self._scale * self._unit)
        chords = self._unit * np.sqrt(np.einsum("mrc,mrc->mr", offsets, offsets))
        return arcs(chords, self._window.sphere) if self._window.sphere else chords

    @lazy
    def _scale(self) -> Floats:
        return np.array(self._window.scale or 1.0)

    @lazy
    def _unit(self) -> float:
        """About the extent of the places, so that squares stay finite."""
        return float((np.ptp(self._design.places, axis=0) / self._scale).max()) or 1.0

    def _scaled(self, points: Floats) -> Floats:
        return (points - self._design.places[0]) / (self._scale * self._unit)

    @lazy
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self._scaled(self._design.places))

    @lazy
    def _order(self) -> Ints:
        return self._design.places[:, 0].argsort()

    @lazy
    def _times(self) -> Floats:
        return self._design.places[self._order, 0]
