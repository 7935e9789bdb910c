"""For the QR fallback: gathers the window of each query that the fast path could not trust."""

import math

import numpy as np

from nearfit.compiler.jit import compiled, helper, inlined
from nearfit.compiler.lanes import WIDTH, absolute, exp, load, store, strides
from nearfit.engine.interface import LocalFits, Request
from nearfit.engine.kernels import GAUSSIAN, GAUSSIAN_REACH, UNIFORM, Kernel, weigh
from nearfit.engine.line.tree import GAUSSIAN_BLOCK_WIDTH, LOOSE, Batch, Tree, gather, next_block
from nearfit.engine.line.windows import find_edge, limits, search
from nearfit.engine.qr import WindowRows, room_for, solve_rows
from nearfit.model import Floats, Ints

_UNDERFLOW = 37.0  # bandwidths beyond the nearest row, in quadrature, at which weights vanish


@compiled
def refit(
    tree: Tree,
    queries: Floats,
    sizes: Floats,
    chosen: Ints,
    kernel: Kernel,
    period: float,
    request: Request,
    fits: LocalFits,
) -> None:
    sites, channels = tree.sites, len(tree.channels)
    rows, cuts, middle = room_for(2048, channels, request), np.empty(4, dtype=np.int64), 0
    for index in range(len(chosen)):
        query = chosen[index]
        x, size, code = queries[query], sizes[query], kernel.code
        middle = search(sites, x, middle)
        left, right = limits(kernel, size, period)
        nearest, end = 0.0, len(sites)
        if kernel.past:
            end = middle + (_distance(sites, middle, x) == 0)
        if code == GAUSSIAN and size > 0:
            nearest, reach = _gaussian_reach(tree, x, middle, end, size, len(request.powers))
            left, right = limits(kernel, reach / kernel.reach, period)
        low, high = _within(sites, x, middle, left, right)
        if low == high:
            gap = min(_distance(sites, middle - 1, x), _distance(sites[:end], middle, x))
            low, high = _within(sites[:end], x, middle, gap, gap)
            code, nearest = UNIFORM, 0.0
        seam = kernel.seam * size if kernel.seam < kernel.reach else np.inf
        inner_low, inner_high = _within(sites, x, middle, seam, seam)
        cuts[0], cuts[1], cuts[2], cuts[3] = low, max(inner_low, low), min(inner_high, high), high

        # A Gaussian grows steeper with distance, so blocks there must be narrower.
        widest = np.inf if len(tree.weights) and code == kernel.code else 0.0
        if code == GAUSSIAN and widest:
            widest = GAUSSIAN_BLOCK_WIDTH * size / (1 + nearest / (6 * size + 1e-300))
        origin = min(max(x, sites[low]), sites[high - 1])
        inverse = 1 / size if size > 0 else 0.0
        peak = math.exp(min(0.5 * (nearest * inverse) * (nearest * inverse), 600.0))
        while True:
            count, stand_ins = _gather_window(tree, cuts, widest, origin, rows)
            if count > len(rows.kernel):
                rows = room_for(2 * count, channels, request)
                continue
            _weigh_rows(rows, count, x - origin, code, inverse, nearest)
            if solve_rows(rows, count, peak, request, fits, query) or not stand_ins:
                break
            widest = 0.0


@inlined
def _distance(sites: Floats, site: int, x: float) -> float:
    return abs(sites[site] - x) if 0 <= site < len(sites) else np.inf


@inlined
def _within(sites: Floats, x: float, middle: int, left: float, right: float) -> tuple[int, int]:
    """The range of sites with -left <= site - x <= right."""
    return find_edge(sites, x, -left, False, middle), find_edge(sites, x, right, True, middle)


@helper
def _gaussian_reach(
    tree: Tree, x: float, middle: int, end: int, size: float, terms: int
) -> tuple[float, float]:
    """The distance of the nearest site with weight, and the distance beyond which none matters.

    However faint they are, the nearest ``terms`` sites all shape the polynomial.
    """
    below, above, nearest, farthest = middle - 1, middle, np.inf, 0.0
    while terms and (below >= 0 or above < end):
        if _distance(tree.sites, below, x) < _distance(tree.sites[:end], above, x):
            site, below = below, below - 1
        else:
            site, above = above, above + 1
        if tree.channels[0, site] > 0:
            farthest = abs(tree.sites[site] - x)
            nearest, terms = min(nearest, farthest), terms - 1
    reach = min(math.hypot(farthest, GAUSSIAN_REACH * size), math.hypot(nearest, _UNDERFLOW * size))
    return min(nearest, farthest), reach * (1 + 1e-15)


@helper
def _gather_window(
    tree: Tree, cuts: Ints, widest: float, origin: float, rows: WindowRows
) -> tuple[int, bool]:
    """Fill ``rows`` if they have room; return the room needed and whether stand-ins were used."""
    batch, nodes = Batch(rows.x[0], rows.channels, rows.basis), len(tree.nodes) - 1
    count, stand_ins = 0, False
    for piece in range(3):
        first, stop = cuts[piece], cuts[piece + 1]
        while first < stop:
            block, end = next_block(tree, first, stop, widest) if widest else (LOOSE, stop)
            after = count + (end - first if block == LOOSE else nodes)
            if after + 2 * WIDTH > len(rows.kernel):
                return max(after + 2 * WIDTH, 2 * count), False
            gather(tree, block, first, end, origin, batch, count)
            weight = 0.0
            if block != LOOSE:
                stand_ins = True
                for row in range(count, after):
                    weight += rows.channels[0, row]
            for row in strides(after - count):
                store(rows.rounding, count + row, abs(weight) / nodes)
            first, count = end, after
    store(rows.x, (0, count), rows.x[0, 0])
    store(rows.rounding, count, 0.0)
    for channel in range(len(tree.channels)):
        store(rows.channels, (channel, count), 0.0)
    return (count + WIDTH - 1) & -WIDTH, stand_ins


@helper
def _weigh_rows(
    rows: WindowRows, count: int, query: float, code: int, inverse: float, nearest: float
) -> None:
    rows.query[0] = query
    for row in strides(count):
        distance = absolute(load(rows.x, (0, row)) - query)
        if code == GAUSSIAN:  # relative to the nearest row, so that nothing underflows
            excess = (distance - nearest) * inverse * ((distance + nearest) * inverse)
            store(rows.kernel, row, exp(-0.5 * absolute(excess)))
        else:
            store(rows.kernel, row, weigh(code, distance * inverse))
