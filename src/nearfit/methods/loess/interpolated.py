"""The interpolated surface: local fits at the vertices of a k-d tree, blended between them."""

import numpy as np

from nearfit.compiler.threads import run_chunks
from nearfit.engine.interface import Request
from nearfit.errors import InputError
from nearfit.lazy import lazy
from nearfit.methods.loess.blend import blend, blending_matrix
from nearfit.methods.loess.cells import IS_PILE, START, STOP, build_cells, leaf_order
from nearfit.methods.loess.operator import Functionals, inverse_request
from nearfit.methods.loess.passes import Fits, Pass
from nearfit.methods.loess.statistics import Products, Traces, blended_products, has_room
from nearfit.methods.loess.windows import Subset, Windows
from nearfit.model import Floats, Ints
from nearfit.smoothing.responses import Shared

_CHUNK = 1 << 16  # points for one task, halved for each column
_BLOCK = 1024  # points whose covariances are taken together; near ones share few vertices


class Interpolated:
    """Takes the first, non-robust pass, which defines the statistics."""

    def __init__(self, first: Pass, cell: float) -> None:
        self.first, self.windows = first, first.windows
        points, settings = self.windows.points, self.windows.settings
        leaf = int(min(len(points) * (settings.span * cell), len(points)))
        self.cells = build_cells(points, settings.is_local, leaf, max(self.windows.neighbours, 2))
        self._vertices = self.windows.place(self.cells.vertices)
        self._width = 1 + points.shape[1]  # knowns per vertex
        self._fitted_knowns = self._width if self.windows.degree else 1  # else slopes are 0

    def solve(self, step: Pass) -> tuple[Floats, Floats, Floats]:
        """The fitted values, the degree that each window determines, and the knowns."""
        fits, wide = self._fit(step, self.windows.request(range(self._fitted_knowns)))
        knowns = np.zeros((len(fits.degree), self._width))
        knowns[:, : self._fitted_knowns] = fits.estimate.T
        if wide is not None:
            self._beside_piles(knowns[:, : self._fitted_knowns], wide.estimate.T)
        knowns, orders = knowns.ravel(), np.zeros(self._width - 1, dtype=np.int64)
        return self.evaluate(knowns, self.windows.points, orders), fits.degree, knowns

    def shared(self) -> Shared | None:
        """This surface as a map from any y, unless a pile needs windows of its own."""
        if self._piles is not None:
            return None
        windows, orders = self.windows, np.zeros(self._width - 1, dtype=np.int64)

        def to_rows(estimates: Floats) -> Floats:
            knowns = np.zeros((*estimates.shape[1:], self._width))
            knowns[..., : self._fitted_knowns] = estimates.transpose(1, 2, 0)
            return np.array([self.evaluate(one.ravel(), windows.points, orders) for one in knowns])

        request = windows.request(range(self._fitted_knowns))
        return Shared(windows.engine, self._vertices.places, windows.prior, request, to_rows)

    def evaluate(self, knowns: Floats, points: Floats, orders: Ints) -> Floats:
        values = np.empty(len(points))

        def work(start: int, stop: int) -> None:
            blend(self.cells, knowns, points[start:stop], orders, values[start:stop])

        run_chunks(work, len(points), _CHUNK >> len(orders), self.windows.settings.n_jobs)
        return values

    def spread(self, points: Floats, orders: Ints) -> Floats:
        """The standard deviation of ``evaluate``, for noise of variance 1 / prior weight."""
        order, variance = leaf_order(self.cells, points), np.empty(len(points))
        variance[order] = self.covariance(points.take(order, axis=0), orders, lag=0)
        return np.sqrt(variance.clip(min=0))

    def covariance(self, points: Floats, orders: Ints, lag: int) -> Floats:
        """Between each point and the one ``lag`` further on. Near points should come together."""
        among_knowns, found = self._products.covariance, np.empty(len(points) - lag)
        for start in range(0, len(found), _BLOCK):
            some = points[start : start + _BLOCK + lag]
            knowns, b = blending_matrix(self.cells, some, orders)
            spread = among_knowns[knowns[:, None], knowns] @ b[:, lag : len(some)]
            found[start : start + _BLOCK] = np.einsum("kp,kp->p", b[:, : spread.shape[1]], spread)
        return found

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
        count, terms, used = len(self.cells.vertices), len(self.windows.powers), self._fitted_knowns
        fits, wide = self._fit(self.first, inverse_request(self.windows, used))
        radii = np.repeat(fits.radius[:, None], self._width, axis=1)
        polynomials = np.zeros((count, self._width, terms))
        polynomials[:, :used] = fits.influence.T.reshape(count, used, terms)
        if wide is not None:
            self._beside_piles(radii[:, :used], np.repeat(wide.radius[:, None], used, axis=1))
            self._beside_piles(polynomials[:, :used], wide.influence.T.reshape(-1, used, terms))
        centres = np.repeat(self.cells.vertices, self._width, axis=0)
        functionals = Functionals(centres, radii.ravel(), polynomials.reshape(-1, terms))
        return blended_products(self.windows, self.cells, functionals)

    def _fit(self, step: Pass, request: Request) -> tuple[Fits, Fits | None]:
        """The fits at all vertices, and the wider ones at those that a pile cuts short."""
        fits = step.fit(self._vertices, request, judged=self._fitted_knowns)
        if self._piles is None:
            return fits, None
        cut_short, _, subset = self._piles
        points = self.cells.vertices[cut_short]
        return fits, step.over(subset).fit_at(points, request, judged=self._fitted_knowns)

    def _beside_piles(self, narrow: Floats, wide: Floats) -> None:
        """Take the knowns of the wider windows, except the value on a pile: that is its mean."""
        assert self._piles is not None
        cut_short, on_pile, _ = self._piles
        means = narrow[on_pile, 0]
        narrow[cut_short] = wide
        narrow[on_pile, 0] = means

    @lazy
    def _piles(self) -> tuple[Ints, Ints, Subset] | None:
        """The vertices whose windows end at a pile, those on one, and windows that reach past.

        A pile is a place with more tied rows than a window holds. Next to one, a window shrinks
        to a few rows, and their slope would swing the surface over a whole cell.
        """
        windows, vertices = self.windows, self.cells.vertices
        piles = self.cells.nodes[self.cells.nodes[:, IS_PILE] == 1]
        if not len(piles) or windows.neighbours == len(windows.points):
            return None
        places = windows.points[self.cells.order[piles[:, START]]]
        nearest = Windows(places, None, windows.settings._replace(span=0.0))
        distance, radius = nearest.radii(nearest.place(vertices)), windows.radii(self._vertices)
        largest = int((piles[:, STOP] - piles[:, START]).max())
        wider = windows.subset(np.arange(len(windows.points)), extra=largest)
        return np.flatnonzero(distance <= radius * (1 + 1e-12)), np.flatnonzero(radius == 0), wider
