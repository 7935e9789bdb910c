"""The interpolated surface: local fits at the vertices of a k-d tree, blended between them."""

from typing import NamedTuple

import numpy as np

from nearfit.compiler.threads import run_chunks
from nearfit.engine.interface import LocalFits
from nearfit.errors import InputError
from nearfit.lazy import lazy
from nearfit.methods.loess.blend import blend, blending_matrix
from nearfit.methods.loess.cells import IS_PILE, START, STOP, build_cells, leaf_order, leaf_rows
from nearfit.methods.loess.operator import Functionals, inverse_request
from nearfit.methods.loess.passes import LoessPass
from nearfit.methods.loess.statistics import Products, Traces, blended_products, has_room
from nearfit.methods.loess.windows import Subset, Windows
from nearfit.model import Floats, Ints
from nearfit.smoothing.responses import Interpolation
from nearfit.smoothing.smoother import Queries

_CHUNK = 1 << 16  # points for one task, halved for each column
_BLOCK = 1024  # points whose covariances are taken together; near ones share few vertices
_STEPS_PER_CELL = 16  # chords that measure a tube's length; fewer would cut its corners


class _Piles(NamedTuple):
    """A pile is a place with more tied rows than a window holds.

    Next to one, a window shrinks to a few rows, and their slope would swing the surface over a
    whole cell. So vertices there take windows that reach past it.
    """

    cut_short: Ints  # the vertices whose windows end at a pile
    on_pile: Ints
    wider: Subset
    queries: Queries  # the wider windows around ``cut_short``

    def widen(self, narrow: Floats, wide: Floats) -> Floats:
        """Take the knowns of the wider windows, except the value on a pile: that is its mean."""
        merged = narrow.copy()
        merged[self.cut_short] = wide
        merged[self.on_pile, 0] = narrow[self.on_pile, 0]
        return merged


class Interpolated:
    """Takes the first, non-robust pass, which defines the statistics."""

    def __init__(self, first: LoessPass, cell: float) -> None:
        self.first, self.windows = first, first.smoother
        points, settings = self.windows.points, self.windows.settings
        leaf = leaf_rows(len(points), settings.span, cell)
        self.cells = build_cells(points, settings.is_local, leaf, max(self.windows.neighbours, 2))
        self._width = 1 + points.shape[1]  # knowns per vertex: the value and the slopes
        self._used = self._width if self.windows.degree else 1  # else slopes are 0
        self._vertices = self.windows.place(self.cells.vertices, judged=self._used)
        self._request = self.windows.ask(range(self._used))

    def solve(self, step: LoessPass) -> tuple[Floats, LocalFits, Floats]:
        """The fitted values, the local fits at the vertices, and the knowns."""
        fits = step.fit(self._vertices, self._request)
        found = fits.estimate[:, 0].T
        if piles := self._piles:
            wide = step.over(piles.wider).fit(piles.queries, self._request)
            found = piles.widen(found, wide.estimate[:, 0].T)
        knowns = self._padded(found).ravel()
        return self._at_rows(knowns), fits, knowns

    def interpolation(self) -> Interpolation | None:
        """This surface as a map from any y, unless a pile needs windows of its own."""

        def to_rows(estimates: Floats) -> Floats:
            each = estimates.transpose(1, 2, 0)
            return np.array([self._at_rows(self._padded(found).ravel()) for found in each])

        return None if self._piles else Interpolation(self._vertices, self._request, to_rows)

    def evaluate(self, knowns: Floats, points: Floats, orders: Ints) -> Floats:
        values = np.empty(len(points))

        def work(start: int, stop: int) -> None:
            blend(self.cells, knowns, points[start:stop], orders, values[start:stop])

        run_chunks(work, len(points), _CHUNK >> len(orders), self.windows.settings.n_jobs)
        return values

    def se(self, points: Floats, orders: Ints) -> Floats:
        """The standard error of ``evaluate``, for noise of variance 1 / prior weight."""
        order, variance = leaf_order(self.cells, points), np.empty(len(points))
        variance[order] = self.covariance(points.take(order, axis=0), orders, lag=0)
        return np.sqrt(variance.clip(min=0))

    def covariance(self, points: Floats, orders: Ints, lag: int) -> Floats:
        """Between each point and the one ``lag`` further on. Near points should come together."""
        among_knowns, found = self._products.covariance, np.empty(len(points) - lag)
        for start in range(0, len(found), _BLOCK):
            some = points[start : start + _BLOCK + lag]
            knowns, b = blending_matrix(self.cells, some, orders)
            weighed = among_knowns[knowns[:, None], knowns] @ b[:, lag : len(some)]
            found[start : start + _BLOCK] = np.einsum("kp,kp->p", b[:, : weighed.shape[1]], weighed)
        return found

    def tube_length(self, orders: Ints) -> float:
        """The angle through which the estimate's weights turn, over the range of one column."""
        knots = self.cells.vertices[:, 0].clip(*self.windows.extremes)
        steps = np.arange((len(knots) - 1) * _STEPS_PER_CELL + 1) / _STEPS_PER_CELL
        grid = np.interp(steps, np.arange(len(knots)), knots)[:, None]
        se = np.sqrt(self.covariance(grid, orders, lag=0).clip(min=0))
        scale = se[:-1] * se[1:]
        cosines = self.covariance(grid, orders, lag=1)[scale > 0] / scale[scale > 0]
        return float(np.arccos(cosines.clip(-1, 1)).sum())

    @property
    def traces(self) -> Traces:
        return self._products.traces

    @property
    def two_delta(self) -> float:
        return self._products.two_delta

    @property
    def has_room(self) -> bool:
        return has_room(len(self.cells.vertices) * self._width, self.windows)

    @lazy
    def _products(self) -> Products:
        if not self.has_room:
            raise InputError(
                f"This surface has {len(self.cells.vertices):,} vertices, too many for its "
                'statistics and bands. Use surface="direct", or a larger cell or span.'
            )
        request, terms = inverse_request(self.windows, self._used), len(self.windows.powers)

        def weigh(step: LoessPass, queries: Queries) -> Floats:
            """For each vertex and known: the window's radius, then the polynomial."""
            fits = step.fit(queries, request)
            radii = np.repeat(step.smoother.radii(queries, fits)[:, None], self._used, axis=1)
            return np.dstack([radii, fits.influence.T.reshape(-1, self._used, terms)])

        found = weigh(self.first, self._vertices)
        if piles := self._piles:
            found = piles.widen(found, weigh(self.first.over(piles.wider), piles.queries))
        found = self._padded(found).reshape(-1, 1 + terms)
        centres = np.repeat(self.cells.vertices, self._width, axis=0)
        functionals = Functionals(centres, found[:, 0].copy(), found[:, 1:].copy())
        return blended_products(self.windows, self.cells, functionals)

    def _padded(self, found: Floats) -> Floats:
        knowns = np.zeros((len(found), self._width, *found.shape[2:]))
        knowns[:, : self._used] = found
        return knowns

    def _at_rows(self, knowns: Floats) -> Floats:
        return self.evaluate(knowns, self.windows.points, np.zeros(self._width - 1, dtype=np.int64))

    @lazy
    def _piles(self) -> _Piles | None:
        windows, vertices = self.windows, self.cells.vertices
        piles = self.cells.nodes[self.cells.nodes[:, IS_PILE] == 1]
        if not len(piles) or windows.neighbours == len(windows.points):
            return None
        places = windows.points[self.cells.order[piles[:, START]]]
        nearest = Windows(places, None, windows.settings._replace(span=0.0))
        distance, radius = nearest.radii(nearest.place(vertices)), windows.radii(self._vertices)
        largest = int((piles[:, STOP] - piles[:, START]).max())
        wider = windows.subset(np.arange(len(windows.points)), extra=largest)
        cut_short = np.flatnonzero(distance <= radius * (1 + 1e-12))
        queries = wider.windows.place(vertices[cut_short], self._used)
        return _Piles(cut_short, np.flatnonzero(radius == 0), wider, queries)
