"""The careful path: gathers the window of each query whose moments could not be trusted."""

import math

import numpy as np

from nearfit.jit import compiled, helper, inlined
from nearfit.lanes import WIDTH, exp, load, sqrt, store
from nearfit.local.careful import Rows, room_for, solve_rows
from nearfit.local.engine import LocalFits, Request
from nearfit.local.kernels import GAUSSIAN, UNIFORM, Kernel, weigh
from nearfit.local.space.direct import CLOSED_EDGE, Leaves
from nearfit.local.space.tree import (
    CHILD,
    DEEPEST,
    FARTHEST,
    LEAF,
    START,
    STOP,
    node_distances,
    push_children,
    row_distances,
)
from nearfit.model import Floats, Ints

# Squared bandwidths beyond the nearest row: the first reach tried, and where weights vanish.
_FIRST_REACH, _UNDERFLOW = 150.0, 1400.0
_NEGLIGIBLE = 1e-18  # the weight of the rows left out, beside the faintest term's squared norm


@compiled
def refit(
    leaves: Leaves,
    queries: Floats,
    sizes: Floats,
    chosen: Ints,
    kernel: Kernel,
    request: Request,
    fits: LocalFits,
) -> None:
    channels = len(leaves.channels)
    rows = room_for(16 * LEAF, channels, request)
    stack, squares = np.empty(DEEPEST, dtype=np.int64), np.empty(LEAF)
    for index in range(len(chosen)):
        query = chosen[index]
        point, size, code = queries[query], sizes[query], kernel.code
        if size == 0:
            code = UNIFORM
        reach = _FIRST_REACH if code == GAUSSIAN else kernel.reach * kernel.reach
        nearest = _nearest(leaves, point, code == GAUSSIAN, stack, squares)
        if code != GAUSSIAN and nearest > reach * size * size * CLOSED_EDGE:
            code, reach, size = UNIFORM, 1.0, math.sqrt(nearest)
        if code != GAUSSIAN:
            nearest = 0.0
        inverse = min(1 / size, FARTHEST)
        peak = math.exp(min(0.5 * nearest * inverse * inverse, 600.0))
        while True:
            limit = (nearest + reach * size * size) * CLOSED_EDGE
            count, is_all = _gather(leaves, point, limit, stack, squares, rows)
            if count > len(rows.kernel):
                rows = room_for(count + count // 4, channels, request)
                continue
            _weigh_rows(rows, count, code, inverse, nearest)
            solve_rows(rows, count, peak, request, fits, query)
            if code != GAUSSIAN or is_all or reach >= _UNDERFLOW:
                break
            # However faint they are, far rows shape any term that the near ones leave open.
            needed = _reach_needed(leaves, rows)
            if needed <= reach:
                break
            reach = min(needed + 20, 2 * reach)


@inlined
def _reach_needed(leaves: Leaves, rows: Rows) -> float:
    faintest = np.inf
    for term in range(len(rows.norms)):
        faintest = min(faintest, rows.norms[term] if rows.norms[term] > 0 else 0.0)
    return -2 * np.log(_NEGLIGIBLE * faintest / (leaves.heaviest * len(leaves.tree.order)))


@inlined
def _nearest(leaves: Leaves, point: Floats, weighty: bool, stack: Ints, squares: Floats) -> float:
    """The least squared distance of a row, or of a row with weight."""
    tree, nearest, depth, stack[0] = leaves.tree, FARTHEST, 1, 0
    while depth:
        depth -= 1
        node = stack[depth]
        if node_distances(tree, node, point)[0] >= nearest:
            continue
        if tree.nodes[node, CHILD]:
            depth = push_children(tree, node, point, stack, depth)
            continue
        start, stop = tree.nodes[node, START], tree.nodes[node, STOP]
        row_distances(tree.x, tree.metric, start, stop, point, squares)
        for row in range(stop - start):
            if squares[row] < nearest and (leaves.channels[0, start + row] > 0 or not weighty):
                nearest = squares[row]
    return nearest


@inlined
def _gather(
    leaves: Leaves, point: Floats, limit: float, stack: Ints, squares: Floats, rows: Rows
) -> tuple[int, bool]:
    """Fill ``rows``, if they have room, with squared distances in place of the kernel.

    Returns the room needed, and whether every row with weight is within the limit.
    """
    tree, count, is_all, depth, stack[0] = leaves.tree, 0, True, 1, 0
    while depth:
        depth -= 1
        node = stack[depth]
        if node_distances(tree, node, point)[0] > limit:
            is_all = False
        elif tree.nodes[node, CHILD]:
            depth = push_children(tree, node, point, stack, depth)
        else:
            start, stop = tree.nodes[node, START], tree.nodes[node, STOP]
            row_distances(tree.x, tree.metric, start, stop, point, squares)
            for row in range(start, stop):
                if squares[row - start] > limit:
                    is_all = False
                elif leaves.channels[0, row] > 0:
                    if count + WIDTH < len(rows.kernel):
                        _copy_row(leaves, row, squares[row - start], rows, count)
                    count += 1
    if count + WIDTH >= len(rows.kernel):
        return count + 2 * WIDTH, is_all
    store(rows.kernel, count, limit)
    for column in range(len(point)):
        rows.query[column] = point[column]
        store(rows.x, (column, count), point[column])
    for channel in range(len(rows.channels)):
        store(rows.channels, (channel, count), 0.0)
    return (count + WIDTH - 1) & -WIDTH, is_all


@inlined
def _copy_row(leaves: Leaves, row: int, square: float, rows: Rows, to: int) -> None:
    source, target = np.uint64(row), np.uint64(to)
    rows.kernel[target] = square
    for column in range(len(rows.x)):
        rows.x[column, target] = leaves.tree.x[column, source]
    for channel in range(len(rows.channels)):
        rows.channels[channel, target] = leaves.channels[channel, source]


@helper
def _weigh_rows(rows: Rows, count: int, code: int, inverse: float, nearest: float) -> None:
    for row in range(0, count, WIDTH):
        # A Gaussian is taken relative to the nearest row, so that nothing underflows.
        square = (load(rows.kernel, row) - nearest) * inverse * inverse
        weight = exp(-0.5 * square) if code == GAUSSIAN else weigh(code, sqrt(square))
        store(rows.kernel, row, weight)
        store(rows.rounding, row, 0.0)
