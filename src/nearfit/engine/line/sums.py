"""The fast path: moments of runs of queries, over loose sites and stand-ins alike."""

from typing import Literal, NamedTuple

import numpy as np

from nearfit.compiler.jit import allocating, compiled, helper, inlined
from nearfit.compiler.lanes import WIDTH, Lanes, any_lane, load, registers, scratch, store, where
from nearfit.engine.interface import LocalFits, Request
from nearfit.engine.kernels import GAUSSIAN, GAUSSIAN_REACH, Kernel, weigh
from nearfit.engine.line.tree import (
    BATCH_ROOM,
    GAUSSIAN_BLOCK_WIDTH,
    LEAF,
    LOOSE,
    Batch,
    Tree,
    empty_batch,
    gather,
    next_block,
    squeeze,
)
from nearfit.engine.line.windows import LONGEST_RUN, limits
from nearfit.engine.solve import Tile, solve_tile
from nearfit.model import Floats, Ints

QUERY, INVERSE_SIZE, _LEFT, _RIGHT = range(4)
_MOST_ORDERS = 9  # powers of u, from 0 to twice the highest degree


class Run(NamedTuple):
    """Some neighbouring queries and their moments so far."""

    windows: Floats  # (4, queries): query, inverse size, lowest and highest x - query
    moments: Floats
    kernel: int
    degree: int
    responses: int


@compiled
def fit_runs(
    tree: Tree,
    queries: Floats,
    sizes: Floats,
    plan: Ints,
    start: int,
    kernel: Kernel,
    period: float,
    request: Request,
    fits: LocalFits,
    sharing: Literal[True] | None,
) -> int:
    """Fit the runs planned for the queries from ``start`` on; return how many are UNSOLVED.

    With ``sharing`` None the plan must have no shared stretches, and their code is not compiled.
    """
    channels = len(tree.channels)
    run, tile = empty_run(channels, kernel, request, LONGEST_RUN)
    if sharing is not None:
        batch, stand_ins = empty_batch(tree), scratch((channels + 2, tree.nodes.shape[1]))

    unsolved = 0
    for row in range(len(plan)):
        first, count = start + plan[row, 0], plan[row, 1]
        begin(run, queries, sizes, first, count)
        smallest = _limit(run, sizes, first, count, kernel, period)
        widest = GAUSSIAN_BLOCK_WIDTH * smallest if kernel.code == GAUSSIAN else np.inf
        for stretch in range(7):
            low, high = plan[row, 2 + stretch], plan[row, 3 + stretch]
            if low < high and stretch & 1:
                if sharing is not None:
                    _add_shared(run, count, tree, low, high, widest, batch, stand_ins)
            elif low < high:
                _add(run, count, tree.sites, 0.0, tree.channels, 0, channels, low, high)
        if kernel.code == GAUSSIAN:
            _allow_for_tails(run, count, tree)
        unsolved += solve_tile(tile, count, request, fits, first)
    return unsolved


@allocating
def empty_run(channels: int, kernel: Kernel, request: Request, longest: int) -> tuple[Run, Tile]:
    terms = len(request.powers)
    moments = scratch((channels + 1, 2 * terms - 1, longest))
    run = Run(scratch((4, longest)), moments, kernel.code, terms - 1, request.responses)
    product = np.empty((terms, terms), dtype=np.int64)
    for a in range(terms):
        for b in range(terms):
            product[a, b] = a + b
    work = scratch((terms + 3, terms, WIDTH))
    return run, Tile(moments, product, run.windows[INVERSE_SIZE], work)


@inlined
def begin(run: Run, queries: Floats, sizes: Floats, first: int, count: int) -> None:
    """Take up some queries, and clear their moments."""
    windows = run.windows
    for lane in range(0, count & -WIDTH, WIDTH):
        store(windows, (QUERY, lane), load(queries, first + lane))
        store(windows, (INVERSE_SIZE, lane), load(sizes, first + lane))
    for lane in range(count & -WIDTH, (count + WIDTH - 1) & -WIDTH):
        query = first + min(lane, count - 1)
        windows[QUERY, lane], windows[INVERSE_SIZE, lane] = queries[query], sizes[query]
    for lane in range(0, count, WIDTH):
        size = load(windows, (INVERSE_SIZE, lane))
        store(windows, (INVERSE_SIZE, lane), where(size > 0.0, 1.0 / size, 0.0))
        for channel in range(len(run.moments)):
            for order in range(run.moments.shape[1]):
                store(run.moments, (channel, order, lane), 0.0)


@inlined
def _limit(run: Run, sizes: Floats, first: int, count: int, kernel: Kernel, period: float) -> float:
    """Set how far the windows reach, and return the smallest size."""
    smallest = np.inf
    for lane in range((count + WIDTH - 1) & -WIDTH):
        size = sizes[first + min(lane, count - 1)]
        left, right = limits(kernel, size, period)
        run.windows[_LEFT, lane], run.windows[_RIGHT, lane] = -left, right
        smallest = min(smallest, size)
    return smallest


@helper
def _add_shared(
    run: Run,
    count: int,
    tree: Tree,
    low: int,
    high: int,
    widest: float,
    batch: Batch,
    stand_ins: Floats,
) -> None:
    """Add a stretch of sites, as one set of stand-ins for each part between wide gaps."""
    sites, channels, nodes = tree.sites, len(tree.channels), len(tree.nodes) - 1
    while low < high:
        origin, gathered, end = sites[low], 0, low
        while end < high and gathered <= BATCH_ROOM - LEAF:
            block, after = next_block(tree, end, high, widest)
            width = sites[after - 1] - origin
            if gathered and (width > widest or 2 * (sites[end] - sites[end - 1]) > width):
                break
            if block == LOOSE and (width > widest or _holds_gap(tree, end, width)):
                end = end if gathered else after
                break
            gathered, end = gather(tree, block, end, after, origin, batch, gathered), after
        if end - low <= nodes or not gathered:
            _add(run, count, sites, 0.0, tree.channels, 0, channels, low, end)
        else:
            width = sites[end - 1] - origin
            squeeze(batch, gathered, width, tree.nodes, stand_ins)
            places, weight = stand_ins[channels + 1], 0.0
            for node in range(nodes):
                places[node], weight = width * tree.nodes[nodes, node], weight + stand_ins[0, node]
            _add(run, count, places, origin, stand_ins, 0, channels, 0, nodes)
            # Their rounding errors are relative to the whole weight, wherever in the part it lies.
            for node in range(3):
                places[node], stand_ins[channels, node] = (
                    width * (0.05 + 0.45 * node),
                    abs(weight) / 3,
                )
            _add(run, count, places, origin, stand_ins, channels, channels + 1, 0, 3)
        low = end


@inlined
def _holds_gap(tree: Tree, site: int, width: float) -> bool:
    """Whether the leaf of a site has a gap that could be most of ``width``."""
    leaf = 2 * (site // LEAF)
    return leaf >= len(tree.widest_gap) or 2 * tree.widest_gap[leaf] > width


@helper
def _add(
    run: Run,
    count: int,
    places: Floats,
    origin: float,
    values: Floats,
    first_channel: int,
    channels: int,
    low: int,
    high: int,
) -> None:
    """Add kernel * value * u^k, for the points at origin + places[low:high], to every query."""
    windows, code = run.windows, run.kernel
    is_ladder = code == GAUSSIAN and run.degree == 2 and run.responses == 1
    is_ladder = is_ladder and first_channel == 0 and channels == 3
    for lane in range(0, count, WIDTH):
        query = load(windows, (QUERY, lane)) - origin
        inverse = load(windows, (INVERSE_SIZE, lane))
        left, right = load(windows, (_LEFT, lane)), load(windows, (_RIGHT, lane))
        first, stop = low, high
        while stop - first > 4 and not any_lane(places[first + 3] - query >= left):
            first += 4
        while stop - first > 4 and not any_lane(places[stop - 4] - query <= right):
            stop -= 4
        if is_ladder:
            _add_ladder(run, lane, places, query, values, first, stop)
            continue
        # Two channels at a time share the kernel, and their sums fit in registers.
        for a in range(first_channel, channels, 2):
            b = min(a + 1, channels - 1)
            sums_a, orders_a, squared_a = (
                registers(_MOST_ORDERS),
                _orders(run, a),
                _is_noise(run, a),
            )
            sums_b, orders_b, squared_b = (
                registers(_MOST_ORDERS),
                _orders(run, b),
                _is_noise(run, b),
            )
            orders_b = orders_b if b > a else 0
            values_a, values_b = values[a], values[b]
            for point in range(np.uint64(first), np.uint64(stop)):
                offset = places[point] - query
                u = offset * inverse
                weight = where(offset >= left, where(offset <= right, weigh(code, u), 0.0), 0.0)
                _add_powers(sums_a, orders_a, squared_a, weight, values_a[point], u)
                _add_powers(sums_b, orders_b, squared_b, weight, values_b[point], u)
            _deposit(sums_a, orders_a, run.moments, a, lane)
            _deposit(sums_b, orders_b, run.moments, b, lane)


@inlined
def _add_ladder(
    run: Run, lane: int, places: Floats, query: Lanes, values: Floats, first: int, stop: int
) -> None:
    """The default curve's case: Gaussian parabolas with errors, from one exponential a point."""
    inverse = load(run.windows, (INVERSE_SIZE, lane))
    left, right = load(run.windows, (_LEFT, lane)), load(run.windows, (_RIGHT, lane))
    of_weight, of_y, of_noise = registers(5), registers(3), registers(5)
    weights, y, noise = values[0], values[1], values[2]
    for point in range(np.uint64(first), np.uint64(stop)):
        offset = places[point] - query
        u = offset * inverse
        weight = where(offset >= left, where(offset <= right, weigh(GAUSSIAN, u), 0.0), 0.0)
        _add_powers(of_weight, 5, False, weight, weights[point], u)
        _add_powers(of_y, 3, False, weight, y[point], u)
        _add_powers(of_noise, 5, True, weight, noise[point], u)
    _deposit(of_weight, 5, run.moments, 0, lane)
    _deposit(of_y, 3, run.moments, 1, lane)
    _deposit(of_noise, 5, run.moments, 2, lane)


@inlined
def _orders(run: Run, channel: int) -> int:
    return run.degree + 1 if 0 < channel <= run.responses else 2 * run.degree + 1


@inlined
def _is_noise(run: Run, channel: int) -> bool:
    return run.responses < channel < len(run.moments) - 1


@inlined
def _add_powers(
    sums: Floats, orders: int, squared: bool, weight: Lanes, value: float, u: Lanes
) -> None:
    term = weight * value * weight if squared else weight * value
    for order in range(_MOST_ORDERS):
        if order >= orders:
            break
        store(sums, (order, 0), load(sums, (order, 0)) + term)
        term *= u


@inlined
def _deposit(sums: Floats, orders: int, moments: Floats, channel: int, lane: int) -> None:
    for order in range(_MOST_ORDERS):
        if order < orders:
            at = (channel, order, lane)
            store(moments, at, load(moments, at) + load(sums, (order, 0)))


@inlined
def _allow_for_tails(run: Run, count: int, tree: Tree) -> None:
    """Count as rounding error what far rows may add: they are cut off, or summed less exactly."""
    sites, rounding = tree.sites, len(run.moments) - 1
    for lane in range(0, count, WIDTH):
        query, inverse = load(run.windows, (QUERY, lane)), load(run.windows, (INVERSE_SIZE, lane))
        error = where((query - sites[0]) * inverse > 5.0, 1e-12 * tree.weight, 0.0)
        error = where((sites[len(sites) - 1] - query) * inverse > 5.0, 1e-12 * tree.weight, error)
        for order in range(0, 2 * run.degree + 1, 2):
            at = (rounding, order, lane)
            store(run.moments, at, load(run.moments, at) + error)
            error *= GAUSSIAN_REACH * GAUSSIAN_REACH
