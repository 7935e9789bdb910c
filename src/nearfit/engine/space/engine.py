"""The engine for two or more columns."""

import math
from typing import NamedTuple

import numpy as np

from nearfit.compiler.jit import meter_for
from nearfit.compiler.lanes import WIDTH
from nearfit.compiler.threads import run_chunks, thread_count
from nearfit.engine.dense import MOST_ROWS, qr_seconds, sum_seconds
from nearfit.engine.interface import (
    UNSOLVED,
    LocalFits,
    Request,
    Window,
    empty_fits,
    positions,
    put_fits,
    take_fits,
)
from nearfit.engine.kernels import GAUSSIAN, KERNELS
from nearfit.engine.space.boxes import Boxes, dense_boxes
from nearfit.engine.space.dense import Rows, distances_to, fit_densely
from nearfit.engine.space.direct import Leaves, fit_directly, sum_groups
from nearfit.engine.space.gather import fit_from_grids
from nearfit.engine.space.grid import Grid, bin_points
from nearfit.engine.space.labels import label
from nearfit.engine.space.layout import lay_out
from nearfit.engine.space.neighbours import neighbour_distances, spaced_sample
from nearfit.engine.space.refit import refit
from nearfit.engine.space.sphere import arcs
from nearfit.engine.space.tree import LEAF, Tree, build_tree, split
from nearfit.engine.terms import term_count
from nearfit.lazy import lazy
from nearfit.model import Floats, Ints

# Costs are in vector operations, of which a core does several billion a second.
_BRIEF, _BRIEF_PER_ROW = 3e8, 1e4  # a fit at all rows that is cheap enough to make unasked
_LEAST_CHUNK, _MOST_CHUNK = 3e6, 3e8  # enough to repay a thread, and little enough to heed Ctrl-C
# What box sums cost, in rows of a direct sum: for each query by columns, and for each row of three.
_GATHER_COST = {2: 1000, 3: 8000}
_SPREAD_COST = 3000
_DISTANCE_SECONDS = 4e-9  # in NumPy, for one column of one row
_LENIENCE = 10.0  # both kinds of sum overstate their rounding errors by about this factor
_MOST_SCRATCH = 1 << 31  # bytes for all threads, which matters only at a thousand terms or so


class _Windows(NamedTuple):
    """Queries in an order that keeps near ones together."""

    queries: Floats
    sizes: Floats
    position: Ints  # where each query as given stands among these


class Places:
    """Distinct queries. Their windows are found when a direct sum first needs them."""

    def __init__(self, engine: "SpaceEngine", queries: Floats, index: Ints | None) -> None:
        self._engine, self.queries, self.index = engine, queries, index

    @lazy
    def windows(self) -> _Windows:
        return self._engine.find_windows(self.queries)


class Sums:
    """Channels summed over tied rows, and arranged for each path when it first needs them."""

    def __init__(self, engine: "SpaceEngine", channels: Floats, responses: int) -> None:
        self._engine, self.channels, self._plain = engine, channels, 1 + responses

    @lazy
    def grids(self) -> list[Grid]:
        """One for the weights and responses, and one for any noises; none if rows are sparse."""
        engine = self._engine
        parts = [(engine.boxes, self.channels[: self._plain])]
        if len(self.channels) > self._plain:
            parts.append((engine.squared_boxes, self.channels[self._plain :]))
        if not all(boxes for boxes, _ in parts):
            return []
        return [boxes.load(channels, engine.n_jobs) for boxes, channels in parts if boxes]

    @lazy
    def leaves(self) -> Leaves:
        tree = self._engine.tree
        channels = np.zeros((len(self.channels), tree.x.shape[1]))
        for channel, arranged in zip(self.channels, channels, strict=True):
            channel.take(tree.order, out=arranged[:-WIDTH], mode="clip")
        return Leaves(tree, channels, float(channels[0].max()), self._engine.sphere)


class SpaceEngine:
    """Leaves the rows in their order, and merges tied rows into one site if ties are common."""

    line = None

    def __init__(self, x: Floats, window: Window, n_jobs: int | None = None) -> None:
        self.window, self._kernel, self.n_jobs = window, KERNELS[window.kernel], n_jobs
        self._rows = np.require(x, np.float64, ["C", "W"])
        self.order = np.arange(len(x))
        self._sites, self._site_of_row = _merge_ties(self._rows)
        # Distances are in units near the data's extent, so that their squares stay finite.
        scale = np.array(window.scale or (1.0,) * x.shape[1], dtype=np.float64)
        spaced = self._sites[:: len(self._sites) // 256 + 1]
        extent = float((np.ptp(spaced, axis=0) / scale).max())
        unit = math.ldexp(1.0, min(max(math.frexp(extent)[1], -900), 900))
        self._metric, self._size = 1 / (scale * unit), window.size / unit
        self._unit, self.sphere = unit, window.sphere / unit
        self._bandwidth = (window.size or 1.0) * scale
        self._meter = meter_for(sum_groups, is_large=len(x) > MOST_ROWS)

    @lazy
    def tree(self) -> Tree:
        return build_tree(self._sites, self._metric)

    @lazy
    def boxes(self) -> Boxes | None:
        return dense_boxes(self._sites, self._bandwidth)

    @lazy
    def squared_boxes(self) -> Boxes | None:
        """The square of the kernel is a narrower Gaussian."""
        return dense_boxes(self._sites, self._bandwidth / math.sqrt(2))

    def quick_share(self, request: Request) -> float:
        if len(self._metric) == 2 and self._prefers_boxes(len(self._sites)):
            return 1.0
        cost = self._query_cost(request, 1 + request.responses)
        return max(_BRIEF_PER_ROW, _BRIEF / len(self._sites)) / cost

    def place(self, queries: Floats | None) -> Places:
        if queries is None:
            return Places(self, self._sites, self._site_of_row)
        return Places(self, *_merge_ties(np.require(queries, np.float64, ["C", "W"])))

    def radii(self, places: Places) -> Floats:
        radii = places.windows.sizes[places.windows.position] * self._unit
        return radii if places.index is None else radii[places.index]

    def load(self, channels: Floats, request: Request) -> Sums:
        if self._site_of_row is not None:
            channels = np.array([np.bincount(self._site_of_row, channel) for channel in channels])
        return Sums(self, channels, request.responses)

    def fit(self, places: Places, sums: Sums, request: Request) -> LocalFits:
        if not len(places.queries):
            return empty_fits(request, len(sums.channels), 0)
        fits = None if self._meter.is_compiled else self._fit_in_numpy(places, sums, request)
        fits = fits or self._fit_compiled(places, sums, request)
        return fits if places.index is None else take_fits(fits, places.index)

    def _fit_in_numpy(self, places: Places, sums: Sums, request: Request) -> LocalFits | None:
        """None if the work proves to be worth compiled code."""
        count, channels = len(places.queries), sums.channels
        pairs = count * len(self._sites) if request.worst_condition else 0
        if not self._meter.allows(sum_seconds(pairs, count, len(channels), request)):
            return None
        (queries, sizes, position), kernel = places.windows, self._kernel
        rows = Rows(self._sites, self._metric, self.sphere)
        fits = fit_densely(rows, channels, queries, sizes, kernel, request)
        left = np.flatnonzero(fits.degree == UNSOLVED)
        if not self._meter.allows(len(left) * qr_seconds(request)):
            return None
        if len(left):
            refit(sums.leaves, queries, sizes, left, kernel, request, fits, is_compiled=False)
        return take_fits(fits, position)

    def _fit_compiled(self, places: Places, sums: Sums, request: Request) -> LocalFits:
        request = request._replace(worst_condition=_LENIENCE * request.worst_condition)
        if request.worst_condition and self._prefers_boxes(len(places.queries)) and sums.grids:
            return self._fit_by_boxes(places.queries, sums, request)
        return self._fit_directly(places.windows, sums.leaves, request)

    def find_windows(self, queries: Floats) -> _Windows:
        count = self.window.neighbours
        if self._meter.allows(_DISTANCE_SECONDS * len(queries) * self._rows.size if count else 0):
            sizes = np.full(len(queries), self._size)
            if count:
                radii = distances_to(count, Rows(self._rows, self._metric, self.sphere), queries)
                sizes = np.maximum(self.window.stretch * radii, sizes)
            return _Windows(queries, sizes, np.arange(len(queries)))
        order, _ = split(queries, self._metric, WIDTH)
        queries, sizes = queries.take(order, axis=0), np.full(len(order), self._size)
        if count:
            tree, sample = self._neighbour_tree

            def widen(start: int, stop: int) -> None:
                radii = neighbour_distances(tree, sample, queries[start:stop], count)
                radii = arcs(radii, self.sphere) if self.sphere else radii
                sizes[start:stop] = np.maximum(self.window.stretch * radii, self._size)

            cost = 10 * min(self._rows.size, len(self._metric) * (count + 1000))
            run_chunks(widen, len(order), _chunk(len(order), cost), self.n_jobs)
        return _Windows(queries, sizes, positions(order))

    @lazy
    def _neighbour_tree(self) -> tuple[Tree, Floats]:
        """Every tied row counts as a neighbour, so this tree holds rows, not sites."""
        tree = self.tree if self._site_of_row is None else build_tree(self._rows, self._metric)
        return tree, spaced_sample(tree)

    def _prefers_boxes(self, queries: int) -> bool:
        """Never by what is already built, so that a result does not depend on earlier calls."""
        (sites, columns), window = self._sites.shape, self.window
        is_fixed = window.size and not window.neighbours
        if self._kernel.code != GAUSSIAN or not is_fixed or window.sphere or columns > 3:
            return False
        if columns == 2:
            return sites > _GATHER_COST[2]
        return queries * (self._rows_reached - _GATHER_COST[3]) > _SPREAD_COST * sites

    def _fit_by_boxes(self, queries: Floats, sums: Sums, request: Request) -> LocalFits:
        grids = sums.grids
        bins = self.boxes.bins if self.boxes and queries is self._sites else None
        order = (bins or bin_points(grids[0].axes, queries)).order
        fits = fit_from_grids(grids, queries.take(order, axis=0), request, False, self.n_jobs)
        fits = take_fits(fits, positions(order))
        left = np.flatnonzero(fits.degree == UNSOLVED)
        if len(left):
            direct = self._fit_directly(self.find_windows(queries[left]), sums.leaves, request)
            put_fits(fits, left, direct)
        return fits

    def _fit_directly(self, windows: _Windows, leaves: Leaves, request: Request) -> LocalFits:
        queries, sizes, position = windows
        kernel, layout = self._kernel, lay_out(request.powers)
        fits = empty_fits(request, len(leaves.channels), len(queries))
        terms = len(request.powers)
        scratch = 8 * WIDTH * (terms * terms + 4 * len(leaves.channels) * len(layout.parent))
        n_jobs = min(thread_count(self.n_jobs), max(_MOST_SCRATCH // scratch, 1))

        def by_moments(start: int, stop: int) -> None:
            fit_directly(leaves, queries, sizes, kernel, layout, request, fits, start, stop)

        def by_qr(start: int, stop: int) -> None:
            refit(leaves, queries, sizes, left[start:stop], kernel, request, fits)

        cost = self._query_cost(request, len(leaves.channels)) if len(queries) > WIDTH else 1.0
        if request.worst_condition:
            chunk = WIDTH * _chunk(len(queries) // WIDTH, WIDTH * cost)
            run_chunks(by_moments, len(queries), chunk, n_jobs)
        else:
            fits.degree.fill(UNSOLVED)
        left = np.flatnonzero(fits.degree == UNSOLVED)
        if len(left):
            cost = self._rows_reached * (terms * terms + 60)
            run_chunks(by_qr, len(left), _chunk(len(left), cost), n_jobs)
        return take_fits(fits, position)

    def _query_cost(self, request: Request, channels: int) -> float:
        terms, columns = request.powers.shape
        moments = term_count(columns, 2 * int(request.powers[-1].sum()))
        features = moments * (channels - request.responses) + terms * request.responses
        return (self._rows_reached * (features + 2 * columns + 30) + terms**3) / WIDTH

    @lazy
    def _rows_reached(self) -> float:
        """Roughly how many sites the sums of a typical window run over."""
        sites, columns = len(self._sites), len(self._metric)
        if sites <= 16 * LEAF or columns > 6:
            return sites
        reach = 10.0 if self._kernel.code == GAUSSIAN else 1.0
        spaced = self._sites[:: sites // 256 + 1]
        with np.errstate(over="ignore"):
            distances = np.linalg.norm((spaced[::16, None] - spaced) * self._metric, axis=2)
        near = max(np.mean(distances <= reach * self._size) - 1 / len(spaced), 0.0) * sites
        near = max(near, self.window.neighbours * (reach * self.window.stretch) ** columns)
        return min((near ** (1 / columns) + 2 * LEAF ** (1 / columns)) ** columns, sites)


def _chunk(items: int, cost: float) -> int:
    """Items for one task: a sixteenth of them, unless that is too brief or too long."""
    return max(int(min(max(items / 16, _LEAST_CHUNK / cost), _MOST_CHUNK / cost)), 1)


def _merge_ties(points: Floats) -> tuple[Floats, Ints | None]:
    """The distinct points and the index of each point among them, if a sample shows many ties."""
    if len(points) <= LEAF:
        return points, None
    # An irrational stride falls out of step with any repeating pattern of rows.
    count = min(len(points), 8 * math.isqrt(len(points)))
    is_picked = np.zeros(len(points), dtype=bool)
    is_picked[(np.arange(count) * 0.6180339887498949 % 1 * len(points)).astype(np.int64)] = True
    picked = points[is_picked]
    picked = picked[np.lexsort(picked.T)]
    if np.count_nonzero((picked[1:] == picked[:-1]).all(axis=1)) < count // 50 + 1:
        return points, None
    labels, index = label(points)
    return labels.keys, index
