"""The engine for one column."""

from functools import partial
from typing import NamedTuple

import numpy as np

from nearfit.compiler.jit import meter_for, tiered, twin_of, uncompiled
from nearfit.compiler.threads import run_chunks
from nearfit.engine.dense import MOST_ROWS, qr_seconds
from nearfit.engine.interface import (
    LOST,
    UNSOLVED,
    Line,
    LocalFits,
    Request,
    Window,
    empty_fits,
    positions,
    take_fits,
)
from nearfit.engine.kernels import GAUSSIAN, KERNELS
from nearfit.engine.line.dense import Stretches
from nearfit.engine.line.moments import Moments, Plans
from nearfit.engine.line.refit import refit
from nearfit.engine.line.slides import widest_sweep
from nearfit.engine.line.sums import fit_runs
from nearfit.engine.line.tree import LEAF, Tree, build_blocks, chebyshev_nodes, node_count
from nearfit.engine.line.windows import reach_neighbours
from nearfit.engine.rank import sort
from nearfit.engine.sizes import SPAN_ROUNDING
from nearfit.model import Floats, Ints

_FEWEST_FOR_TREE = 3 * LEAF  # fewer sites are summed sooner than their blocks are built
_MOST_UNSHARED = 800  # sites in a window that slides; up to here, blocks cost more than they save
_SUBTREE = LEAF << 10  # sites whose blocks one task builds
_QR_CHUNK = 512  # queries for one task of the far slower QR fallback
_NO_BLOCKS = np.empty((0, 0, 0)), np.empty(0)


class Places(NamedTuple):
    queries: Floats  # sorted
    sizes: Floats
    plans: Plans  # made on first use
    position: Ints | None  # where each query as given stands among the sorted ones


class LineEngine:
    """Sorts the rows once, and merges tied rows into one site.

    With a period, half a turn of sites is repeated beyond each end.
    """

    def __init__(self, x: Floats, window: Window, n_jobs: int | None = None) -> None:
        self.window, self._kernel, self._n_jobs = window, KERNELS[window.kernel], n_jobs
        if window.past:
            self._kernel = self._kernel._replace(past=True)
        x = phases(x, window.period) if window.period else x
        self.order, self.rows = sort(x, n_jobs)
        self.sites, self.site_of_row = self.rows, None
        if _has_ties(self.rows):
            self.sites, self.site_of_row = _distinct(self.rows)
        self.line = Line(self.rows, self.sites, self.site_of_row)
        self._rows, self._sites, self._repeats = self.rows, self.sites, None
        if window.period:
            self._rows, _ = _unroll(self.rows, window.period)
            self._sites, self._repeats = _unroll(self.sites, window.period)
        self._meter = meter_for(fit_runs, is_large=len(x) > MOST_ROWS)

    def quick_share(self, request: Request) -> float:
        return 1.0

    def place(self, queries: Floats | None) -> Places:
        if queries is None:
            return self.place_sorted(self.sites, position=self.site_of_row)
        order, x = sort(self._wrap(queries[:, 0]), self._n_jobs)
        return self.place_sorted(x, position=positions(order))

    def place_sorted(
        self, queries: Floats, sizes: Floats | None = None, position: Ints | None = None
    ) -> Places:
        """Place sorted queries, with windows of the given sizes or else the engine's own."""
        if sizes is None:
            n_jobs = self._n_jobs if len(queries) > _SUBTREE else 1  # sizing is brief
            found = run_chunks(
                lambda a, b: self.sizes(queries[a:b], self.window), len(queries), _SUBTREE, n_jobs
            )
            sizes = found[0] if len(found) == 1 else np.concatenate(found)
        return Places(queries, sizes, {}, position)

    def sizes(self, queries: Floats, window: Window) -> Floats:
        """The size of any window at each sorted query."""
        sizes = np.full(len(queries), window.size)
        if window.knots:
            offsets = queries - self.rows[0]
            logs, period = np.log(window.factors), window.period or None
            sizes *= np.exp(np.interp(offsets, window.knots, logs, period=period))
        if window.past and (window.neighbours or window.share):
            np.maximum(sizes, window.stretch * _reach_back(self.rows, queries, window), out=sizes)
        elif window.neighbours:
            reach_neighbours(self._rows, queries, sizes, window.neighbours, window.stretch)
        return sizes

    def radii(self, places: Places) -> Floats:
        return places.sizes if places.position is None else places.sizes[places.position]

    def load(self, channels: Floats, request: Request) -> Tree:
        if self.site_of_row is not None:
            channels = _sum_ties(channels, self.site_of_row)
        if self._repeats is not None:
            channels = channels.take(self._repeats, axis=1)
        return self._grow_tree(channels, request)

    def _grow_tree(self, channels: Floats, request: Request) -> Tree:
        sites, squared = self._sites, len(channels) > 1 + request.responses
        nodes = chebyshev_nodes(node_count(self._kernel, len(request.powers) - 1, squared))
        weight = float(channels[0].sum()) if self._kernel.code == GAUSSIAN else 0.0
        if not (self._meter.is_compiled and self._needs_blocks(request, len(channels))):
            return Tree(sites, channels, nodes, *_NO_BLOCKS, weight)
        blocks = 2 * (len(sites) // LEAF) - 1
        weights = np.empty((blocks, len(channels), nodes.shape[1]))
        tree = Tree(sites, channels, nodes, weights, np.empty(blocks), weight)
        build = partial(build_blocks, tree)
        run_chunks(lambda a, b: build(a, b, LEAF, _SUBTREE), len(sites), _SUBTREE, self._n_jobs)
        if len(sites) > _SUBTREE:
            build(0, len(sites), 2 * _SUBTREE, len(sites))
        return tree

    def _sweep(self, request: Request, channels: int) -> float:
        is_few = len(self._sites) < _FEWEST_FOR_TREE
        return 0.0 if is_few else widest_sweep(self._kernel, request, channels)

    def _needs_blocks(self, request: Request, channels: int) -> bool:
        window = self.window
        is_narrow = 0 < window.neighbours <= _MOST_UNSHARED and not window.size
        if is_narrow and window.stretch <= 1 and self._sweep(request, channels):
            return False
        return len(self._sites) >= _FEWEST_FOR_TREE

    def fit(self, places: Places, sums: Tree, request: Request) -> LocalFits:
        fits = empty_fits(request, len(sums.channels), len(places.queries))
        if self._meter.is_compiled or not self._fit_in_numpy(places, sums, request, fits):
            self._fit_compiled(places, sums, request, fits)
        return fits if places.position is None else take_fits(fits, places.position)

    def _fit_in_numpy(self, places: Places, sums: Tree, request: Request, fits: LocalFits) -> bool:
        """Or return False, if the work proves to be worth compiled code."""
        (queries, sizes, *_), period = places, self.window.period
        stretches = Stretches(sums.sites, queries, sizes, self._kernel, period)
        if not self._meter.allows(stretches.seconds(len(sums.channels), request)):
            return False
        stretches.fit(sums.channels, request, fits)
        left = self._unsolved(queries, fits)
        if not self._meter.allows(len(left) * qr_seconds(request)):
            return False
        if len(left):
            uncompiled(refit, sums, queries, sizes, left, self._kernel, period, request, fits)
        return True

    def _fit_compiled(self, places: Places, sums: Tree, request: Request, fits: LocalFits) -> None:
        # Sums loaded before the switch to compiled code have no blocks yet.
        if not len(sums.weights) and self._needs_blocks(request, len(sums.channels)):
            sums = self._grow_tree(sums.channels, request)
        (queries, sizes, plans, _), rest = places, (self._kernel, self.window.period, request)

        def by_qr(start: int, stop: int) -> None:
            refit(sums, queries, sizes, left[start:stop], *rest, fits)

        moments = Moments(sums, *rest, self._sweep(request, len(sums.channels)))
        if moments.fit(queries, sizes, plans, fits, self._n_jobs):
            left = self._unsolved(queries, fits)
            run_chunks(by_qr, len(left), _QR_CHUNK, self._n_jobs)

    def _unsolved(self, queries: Floats, fits: LocalFits) -> Ints:
        """The queries for the QR fallback, once any with no past are marked as LOST."""
        if self.window.past:
            _lose(fits, int(queries.searchsorted(self.sites[0])))
        return np.flatnonzero(fits.degree == UNSOLVED)

    def _wrap(self, x: Floats) -> Floats:
        period = self.window.period
        return x % period % period if period else x  # once can round up to the period itself


def _reach_back(rows: Floats, queries: Floats, window: Window) -> Floats:
    """The distance to the farthest neighbour of a past window."""
    so_far = rows.searchsorted(queries, "right")
    count = np.maximum((window.share * so_far + SPAN_ROUNDING).astype(int), window.neighbours or 1)
    return queries - rows[np.maximum(so_far - count, 0)]


def _lose(fits: LocalFits, count: int) -> None:
    """Mark the first queries as having no rows."""
    for part in fits:
        part[..., :count] = np.nan
    fits.degree[:count] = LOST


def phases(x: Floats, period: float) -> Floats:
    """x on the circle. Values whole periods apart, such as 0.1 and 7.1, come out exactly tied."""
    rounding = min(1e-15 * max(float(abs(x).max()), period), 1e-9 * period)
    wrapped = x % period
    wrapped[wrapped >= period - rounding] = 0.0
    order = wrapped.argsort()
    is_new = np.diff(wrapped[order], prepend=-np.inf) > rounding
    wrapped[order] = wrapped[order][is_new][is_new.cumsum() - 1]
    return wrapped


def _unroll(x: Floats, period: float) -> tuple[Floats, Ints]:
    """Sorted x with over half a turn more at each end, and the original of each item."""
    before, after = np.flatnonzero(x > 0.49 * period), np.flatnonzero(x < 0.51 * period)
    unrolled = np.concatenate([x[before] - period, x, x[after] + period])
    return unrolled, np.concatenate([before, np.arange(len(x)), after])


def _has_ties(rows: Floats) -> bool:
    return bool(np.count_nonzero(rows[1:] == rows[:-1]))


def _distinct(rows: Floats) -> tuple[Floats, Ints]:
    is_new = np.concatenate([[True], rows[1:] != rows[:-1]])
    return rows[is_new], is_new.cumsum() - 1


@tiered(lambda channels, _: 5e-9 * channels.size)
def _sum_ties(channels: Floats, site_of_row: Ints) -> Floats:
    sums = np.empty((len(channels), site_of_row[-1] + 1))
    for channel in range(len(channels)):
        running, site = 0.0, 0
        for row in range(len(site_of_row)):
            running = channels[channel, row] + (running if site_of_row[row] == site else 0.0)
            site = site_of_row[row]
            sums[channel, site] = running
    return sums


twin_of(_sum_ties)(lambda channels, site: np.array([np.bincount(site, row) for row in channels]))
