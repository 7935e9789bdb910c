"""The fastest path, for kernels that are polynomials: running sums of powers of x.

A window has three pieces (left, middle and right), and the kernel is one polynomial over each.
For a run of queries, the sums over a piece are those of the sites that all share, plus a running
sum at each end. These run outwards, so a site that has left a window leaves no trace in it.
The powers are those of t, which goes from -1 to 1 over the piece.
"""

from typing import Any, NamedTuple

import numpy as np

from nearfit.compiler.jit import compiled, inlined
from nearfit.compiler.lanes import (
    WIDTH,
    Lanes,
    absolute,
    load,
    prefetch,
    registers,
    scratch,
    splat,
    store,
    transposed,
    where,
)
from nearfit.engine.interface import LocalFits, Request
from nearfit.engine.kernels import GAUSSIAN, HIGHEST_DEGREE, Kernel, expand
from nearfit.engine.line.edges import LONGEST_SLIDE, Slides
from nearfit.engine.line.sums import INVERSE_SIZE, QUERY, Run, begin, empty_run
from nearfit.engine.line.tree import LEAF, LOOSE, Tree, next_block
from nearfit.engine.line.windows import search
from nearfit.engine.solve import solve_tile
from nearfit.model import Floats, Ints

_HALF = WIDTH // 2  # a vector holds this many powers, for each of two channels
# By degree. A wider run is quicker but loses more digits, and higher degrees have none to spare.
_SWEEPS = {0: 0.75, 1: 0.75, 2: 0.4}
_MOST_ORDERS = 2 * max(_SWEEPS) + 1  # powers of u
_MOST_VECTORS = (HIGHEST_DEGREE + _MOST_ORDERS + _HALF - 1) // _HALF
_MOST_POWERS, _BOTH_POWERS = _MOST_VECTORS * _HALF, _MOST_VECTORS * WIDTH
_COEFFICIENTS = HIGHEST_DEGREE + 1
_FEWEST_SPLIT = 16  # sites; among fewer, a wide gap is mere chance
_LANE = np.arange(WIDTH)
_LANE_BITS = np.array([_LANE & 1, _LANE & 2, _LANE & 4, 0 * _LANE], dtype=np.float64)


class _Part(NamedTuple):
    """Some sites of one piece, with no wide gap among them."""

    low: int
    high: int
    last_start: int  # of the piece over the run, held between low and high
    first_stop: int
    side: float  # -1 on the left of the queries, and otherwise 1


class _Room(NamedTuple):
    table: Floats  # running sums, a row for each site: at the piece's start, then at its stop
    rows: Ints  # (2, queries): which rows are each query's, at either end


def widest_sweep(kernel: Kernel, request: Request, channels: int) -> float:
    """For ``plan_slides``; 0 if the sums cannot slide.

    They cannot for noise channels, nor for past windows, whose last digits later rows would move.
    """
    is_plain = kernel.code != GAUSSIAN and not kernel.past and channels == 1 + request.responses
    return _SWEEPS.get(len(request.powers) - 1, 0.0) if is_plain else 0.0


@compiled
def fit_slides(
    tree: Tree,
    queries: Floats,
    sizes: Floats,
    plan: Slides,
    start: int,
    kernel: Kernel,
    request: Request,
    fits: LocalFits,
) -> int:
    """Fit the runs planned for the queries from ``start`` on; return how many are UNSOLVED."""
    runs, has_sides, unsolved = plan.runs, kernel.seam < kernel.reach, 0
    run, tile = empty_run(len(tree.channels), kernel, request, LONGEST_SLIDE)
    table = scratch((2 * (plan.farthest + 1) * _MOST_VECTORS * WIDTH,))
    room = _Room(table, np.empty((2, LONGEST_SLIDE), dtype=np.int64))
    for index in range(len(runs)):
        first, count = start + runs[index, 0], runs[index, 1]
        begin(run, queries, sizes, first, count)
        for piece in range(3):
            if not (kernel.seam > 0 if piece == 1 else has_sides):
                continue
            is_flat = not kernel.degree or (piece == 1 and has_sides)
            low, stop = runs[index, 2 + 2 * piece], runs[index, 5 + 2 * piece]
            while low < stop:
                high = stop if is_flat else _first_gap(tree.sites, low, stop)
                last_start = min(max(runs[index, 3 + 2 * piece], low), high)
                first_stop = min(max(runs[index, 4 + 2 * piece], low), high)
                part, low = _Part(low, high, last_start, first_stop, 1.0 if piece else -1.0), high
                _find_rows(part, plan, index, piece, room.rows)
                if run.degree != 1:
                    _add_part(run, count, tree, kernel, part, room, run.degree, is_flat)
                elif is_flat:  # constants give lines, the usual fit, loops with no branches
                    _add_part(run, count, tree, kernel, part, room, 1, True)
                else:
                    _add_part(run, count, tree, kernel, part, room, 1, False)
        unsolved += solve_tile(tile, count, request, fits, first)
    return unsolved


@inlined
def _first_gap(sites: Floats, low: int, high: int) -> int:
    """Where to end a part so that no gap is most of it. Such a gap would hold its midpoint."""
    while high - low >= _FEWEST_SPLIT:
        half_width = 0.5 * (sites[high - 1] - sites[low])
        middle = search(sites, sites[low] + half_width, (low + high) >> 1)
        if not (low < middle < high and sites[middle] - sites[middle - 1] > half_width):
            break
        high = middle
    return high


@inlined
def _find_rows(part: _Part, plan: Slides, index: int, piece: int, rows: Ints) -> None:
    first, count = np.uint64(plan.runs[index, 0]), plan.runs[index, 1]
    before = part.last_start - part.low + 1
    starts, least_start = plan.edges[piece], plan.runs[index, 2 + 2 * piece]
    stops, least_stop = plan.edges[piece + 1], plan.runs[index, 4 + 2 * piece]
    for lane in range(np.uint64((count + WIDTH - 1) & -WIDTH)):
        start, stop = least_start + starts[first + lane], least_stop + stops[first + lane]
        rows[0, lane] = max(part.last_start - max(start, part.low), 0)
        rows[1, lane] = max(min(stop, part.high) - part.first_stop, 0) + before


@inlined
def _add_part(
    run: Run,
    count: int,
    tree: Tree,
    kernel: Kernel,
    part: _Part,
    room: _Room,
    degree: int,
    is_flat: bool,
) -> None:
    """Add the part's moments to each query. ``is_flat`` says that the kernel is 1 there."""
    moments, channels, sites = run.moments, len(tree.channels), tree.sites
    origin, half_width = sites[part.low], 0.5 * (sites[part.high - 1] - sites[part.low])
    vectors = (2 * degree + (0 if is_flat else HIGHEST_DEGREE)) // _HALF + 1
    powers, polynomial = registers(_BOTH_POWERS), registers(_COEFFICIENTS)
    for a in range(0, channels, 2):
        b = min(a + 1, channels - 1)
        weight = abs(_fill_table(tree, part, vectors, a, b, room.table))
        for lane in range(0, count, WIDTH):
            _prefetch(tree, a, b, part.last_start + lane, part.last_start + count + lane)
            _prefetch(tree, a, b, part.high + lane, part.first_stop + lane)
            _look_up(room, vectors, lane, powers)
            inverse = load(run.windows, (INVERSE_SIZE, lane))
            middle = (origin - load(run.windows, (QUERY, lane)) + half_width) * inverse
            slope, error = half_width * inverse, splat(weight)  # u = middle + slope * t
            if not is_flat:
                error *= expand(kernel, part.side * middle, part.side * slope, polynomial)
            at = moments, lane, middle, slope, powers, polynomial, is_flat
            if b > a:
                _deposit(at, b, _MOST_POWERS, degree + 1)
            if a > 0:
                _deposit(at, a, 0, degree + 1)
                continue
            _deposit(at, 0, 0, 2 * degree + 1)
            # Rounding errors are relative to the whole weight, wherever in the part it lies.
            farthest = absolute(middle) + slope
            for term in range(degree + 1):
                _increase(moments, channels, 2 * term, lane, error)
                error *= farthest * farthest


@inlined
def _fill_table(tree: Tree, part: _Part, vectors: int, a: int, b: int, table: Floats) -> float:
    """Write the running sums of channels a and b at both ends; return the total of a."""
    sites, nodes, length = tree.sites, len(tree.nodes) - 1, vectors * WIDTH
    origin, width = sites[part.low], sites[part.high - 1] - sites[part.low]
    # Adding zeros hides that the lanes are alike, or they would be made from scalars at each step.
    zeros = load(_LANE_BITS, (3, 0))
    origins, scale = origin + zeros, (2 / width if width else 0.0) + zeros
    values_a, values_b = tree.channels[a], tree.channels[b]
    sums, at = registers(_MOST_VECTORS), 0
    _record(sums, vectors, table, 0)
    for back in range(part.last_start - part.low):
        left, at = np.uint64(part.last_start - 1 - back), at + length
        _add_site(sums, vectors, (sites[left] - origins) * scale, values_a[left], values_b[left])
        _record(sums, vectors, table, at)
    total = table[at]

    # A piece so narrow that the run sweeps past it shares less than nothing.
    overlap = max(part.last_start - part.first_stop, 0) * length
    for vector in range(_MOST_VECTORS):
        if vector < vectors:
            store(sums, (vector, 0), 0.0 - load(table, overlap + vector * WIDTH))
    first = part.last_start
    while first < part.first_stop:
        block, end = LOOSE, part.first_stop
        if len(tree.weights):
            block, end = next_block(tree, first, end, np.inf)
        if block == LOOSE:
            for site in range(np.uint64(first), np.uint64(end)):
                place = (sites[site] - origins) * scale
                _add_site(sums, vectors, place, values_a[site], values_b[site])
        else:
            start, reach = (sites[first] - origins) * scale, (sites[end - 1] - sites[first]) * scale
            places, weights = tree.nodes[nodes], tree.weights[block]
            for node in range(np.uint64(nodes)):
                place = start + places[node] * reach
                _add_site(sums, vectors, place, weights[a, node], weights[b, node])
        first = end

    at += length
    _record(sums, vectors, table, at)
    for site in range(np.uint64(part.first_stop), np.uint64(part.high)):
        at += length
        _add_site(sums, vectors, (sites[site] - origins) * scale, values_a[site], values_b[site])
        _record(sums, vectors, table, at)
    return total + table[at]


@inlined
def _add_site(sums: Floats, vectors: int, place: Lanes, a: float, b: float) -> None:
    """Add a and b, times the powers of t, for a site that is ``place`` half widths along."""
    t = place - 1.0
    square = t * t
    term = where(load(_LANE_BITS, (2, 0)) > 0.0, b, a)
    term = where(load(_LANE_BITS, (0, 0)) > 0.0, term * t, term)
    term = where(load(_LANE_BITS, (1, 0)) > 0.0, term * square, term)
    for vector in range(_MOST_VECTORS):
        if vector >= vectors:
            break
        store(sums, (vector, 0), load(sums, (vector, 0)) + term)
        term *= square * square


@inlined
def _record(sums: Floats, vectors: int, table: Floats, at: int) -> None:
    for vector in range(_MOST_VECTORS):
        if vector >= vectors:
            break
        store(table, at + vector * WIDTH, load(sums, (vector, 0)))


@inlined
def _prefetch(tree: Tree, a: int, b: int, site: int, block_at: int) -> None:
    """Ask early for a site and a block of the next run, which lie too far apart to be foreseen."""
    prefetch(tree.sites, site)
    prefetch(tree.channels, a * len(tree.sites) + site)
    prefetch(tree.channels, b * len(tree.sites) + site)
    _, channels, nodes = tree.weights.shape
    prefetch(tree.weights, 2 * block_at * channels * nodes // LEAF)


@inlined
def _look_up(room: _Room, vectors: int, lane: int, powers: Floats) -> None:
    """The sums of eight queries, turned so that each power of each channel is a vector."""
    for vector in range(vectors):
        own = room.table[vector * WIDTH :], room.rows, vectors * WIDTH, lane
        first = _sum(own, 0), _sum(own, 1), _sum(own, 2), _sum(own, 3)
        by_power = transposed(first + (_sum(own, 4), _sum(own, 5), _sum(own, 6), _sum(own, 7)))  # noqa: RUF005
        for power in range(_HALF):
            store(powers, (vector * _HALF + power, 0), by_power[power])
            store(powers, (_MOST_POWERS + vector * _HALF + power, 0), by_power[_HALF + power])


@inlined
def _sum(source: tuple[Floats, Ints, int, int], step: int) -> Lanes:
    table, rows, length, lane = source
    start, stop = rows[0, np.uint64(lane + step)], rows[1, np.uint64(lane + step)]
    return load(table, start * length) + load(table, stop * length)


@inlined
def _deposit(at: Any, channel: int, first: int, orders: int) -> None:
    """From a channel's sums of t^k, add those of the kernel times u^k to its moments."""
    moments, lane, middle, slope, powers, polynomial, is_flat = at
    sums = registers(_MOST_ORDERS)
    for order in range(_MOST_ORDERS):
        if order < orders:
            total = load(powers, (first + order, 0))
            if not is_flat:
                total *= load(polynomial, (0, 0))
                for power in range(1, _COEFFICIENTS):
                    total += load(polynomial, (power, 0)) * load(powers, (first + order + power, 0))
            store(sums, (order, 0), total)
    for order in range(_MOST_ORDERS):
        if order < orders:
            _increase(moments, channel, order, lane, load(sums, (0, 0)))
            for power in range(_MOST_ORDERS - 1 - order):
                times_u = middle * load(sums, (power, 0)) + slope * load(sums, (power + 1, 0))
                store(sums, (power, 0), times_u)


@inlined
def _increase(moments: Floats, channel: int, order: int, lane: int, amount: Lanes) -> None:
    store(moments, (channel, order, lane), load(moments, (channel, order, lane)) + amount)
