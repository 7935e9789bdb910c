"""For the QR fallback: gathers the window of each query whose moments could not be trusted."""

import math
from functools import partial

import numpy as np

from nearfit.compiler.jit import compiled, inlined, twin_of, uncompiled
from nearfit.compiler.lanes import (
    WIDTH,
    any_lane,
    exp,
    load,
    splat,
    sqrt,
    store,
    strides,
    total,
    where,
)
from nearfit.engine.interface import LocalFits, Request
from nearfit.engine.kernels import GAUSSIAN, Kernel, weigh
from nearfit.engine.qr import WindowRows, room_for, solve_rows
from nearfit.engine.space.direct import CLOSED_EDGE, Leaves
from nearfit.engine.space.sphere import squared_arc
from nearfit.engine.space.tree import (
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

_NEAREST = -1  # in place of a kernel: the nearest rows, equally
# Squared bandwidths beyond the nearest row: the first reach tried, and where weights vanish.
_FIRST_REACH, _UNDERFLOW = 150.0, 1400.0
_NEGLIGIBLE = 1e-16  # the weight of the rows left out, beside the faintest term's squared norm
_DEPENDENT = 1e-4  # stands for that norm, as a share of its square, in a term found dependent


def refit(
    leaves: Leaves,
    queries: Floats,
    sizes: Floats,
    chosen: Ints,
    kernel: Kernel,
    request: Request,
    fits: LocalFits,
    is_compiled: bool = True,
) -> None:
    stack, squares = np.empty(DEEPEST, dtype=np.int64), np.empty(LEAF)
    run = _refit if is_compiled else partial(uncompiled, _refit)
    run(leaves, queries, sizes, chosen, kernel, request, fits, stack, squares)


@compiled
def _refit(
    leaves: Leaves,
    queries: Floats,
    sizes: Floats,
    chosen: Ints,
    kernel: Kernel,
    request: Request,
    fits: LocalFits,
    stack: Ints,
    squares: Floats,
) -> None:
    done, needed = 0, 8 * LEAF
    while done < len(chosen):
        rows = room_for(needed + needed // 2 & -WIDTH, len(leaves.channels), request)
        while done < len(chosen):
            query = chosen[done]
            point, size = queries[query], sizes[query]
            code = kernel.code if size else _NEAREST
            reach = _FIRST_REACH if code == GAUSSIAN else kernel.reach * kernel.reach
            while reach:
                width = 0.0 if code == _NEAREST else reach * size * size
                needed, nearest = _gather(leaves, point, code, width, stack, squares, rows)
                if needed > len(rows.kernel):
                    break
                if code != GAUSSIAN and code != _NEAREST and nearest > width * CLOSED_EDGE:
                    code = _NEAREST
                    continue
                peak = _weigh_rows(rows, needed, code, size, nearest)
                solve_rows(rows, needed, peak, request, fits, query)
                reach = _next_reach(leaves, rows, needed, request, reach) if code == GAUSSIAN else 0
            if reach:
                break
            done += 1


@inlined
def _gather(
    leaves: Leaves,
    point: Floats,
    code: int,
    width: float,
    stack: Ints,
    squares: Floats,
    rows: WindowRows,
) -> tuple[int, float]:
    """Fill ``rows``, if they have room, with squared distances in place of the kernel.

    The window's squared ``width`` counts from the nearest row unless the kernel is compact.
    Returns the room needed, and the least squared distance; for a Gaussian, of a row with weight.
    """
    tree, channels, is_relative = leaves.tree, leaves.channels, code in (GAUSSIAN, _NEAREST)
    nearest, limit = FARTHEST, FARTHEST if is_relative else width * CLOSED_EDGE
    count, depth, stack[0] = 0, 1, 0
    while depth:
        depth -= 1
        node = stack[depth]
        if node_distances(tree, node, point)[0] > limit:
            continue
        if tree.nodes[node, CHILD]:
            depth = push_children(tree, node, point, stack, depth)
            continue
        start, stop = tree.nodes[node, START], tree.nodes[node, STOP]
        row_distances(tree.x, tree.metric, start, stop, point, squares)
        for at in range(0, stop - start if leaves.sphere else 0, WIDTH):
            store(squares, at, squared_arc(load(squares, at), leaves.sphere * leaves.sphere))
        for first in range(start, stop, WIDTH):
            if not any_lane(load(squares, first - start) <= limit):
                continue
            for row in range(np.uint64(first), np.uint64(min(first + WIDTH, stop))):
                square, has_weight = squares[row - np.uint64(start)], channels[0, row] > 0
                if square < nearest and (has_weight or code != GAUSSIAN):
                    nearest = square
                    limit = (nearest + width) * CLOSED_EDGE if is_relative else limit
                if square <= limit and has_weight:
                    to, count = np.uint64(min(count, len(rows.kernel) - 1)), count + 1
                    rows.kernel[to] = square
                    for column in range(len(point)):
                        rows.x[column, to] = tree.x[column, row]
                    for channel in range(len(channels)):
                        rows.channels[channel, to] = channels[channel, row]
    return _pad(rows, count, point, nearest), nearest


@twin_of(_gather)
def _gather_at_once(
    leaves: Leaves,
    point: Floats,
    code: int,
    width: float,
    _stack: Ints,
    _squares: Floats,
    rows: WindowRows,
) -> tuple[int, float]:
    x, has_weight = leaves.tree.x[:, :-WIDTH], leaves.channels[0, :-WIDTH] > 0
    squares = np.square((x - point[:, None]) * leaves.tree.metric[:, None]).sum(axis=0)
    squares = np.minimum(squares, FARTHEST)
    squares = squared_arc(squares, leaves.sphere**2) if leaves.sphere else squares
    nearest = squares.min(where=has_weight if code == GAUSSIAN else True, initial=FARTHEST)
    limit = (nearest + width if code in (GAUSSIAN, _NEAREST) else width) * CLOSED_EDGE
    inside = np.flatnonzero((squares <= limit) & has_weight)
    count = len(inside)
    if count <= len(rows.kernel):
        rows.kernel[:count], rows.x[:, :count] = squares[inside], x[:, inside]
        rows.channels[:, :count] = leaves.channels[:, inside]
    return _pad(rows, count, point, nearest), nearest


@inlined
def _pad(rows: WindowRows, count: int, point: Floats, nearest: float) -> int:
    """Fill the last lanes with rows of no weight, and return the room needed."""
    if count + WIDTH > len(rows.kernel):
        return count + WIDTH
    store(rows.kernel, count, nearest)
    for column in range(len(point)):
        rows.query[column] = point[column]
        store(rows.x, (column, count), point[column])
    for channel in range(len(rows.channels)):
        store(rows.channels, (channel, count), 0.0)
    return (count + WIDTH - 1) & -WIDTH


@inlined
def _weigh_rows(rows: WindowRows, count: int, code: int, size: float, nearest: float) -> float:
    """Turn squared distances into the kernel, and return its value at the query itself."""
    inverse = min(1 / size, FARTHEST)
    for row in strides(count):
        square = load(rows.kernel, row)
        if code == GAUSSIAN:  # relative to the nearest row, so that nothing underflows
            weight = exp((nearest - square) * inverse * inverse * 0.5)
        elif code == _NEAREST:
            weight = where(square <= nearest * CLOSED_EDGE, 1.0, 0.0)
        else:
            weight = weigh(code, sqrt(square) * inverse)
        store(rows.kernel, row, weight)
        store(rows.rounding, row, 0.0)
    return math.exp(min(0.5 * nearest * inverse * inverse, 600.0)) if code == GAUSSIAN else 1.0


@inlined
def _next_reach(
    leaves: Leaves, rows: WindowRows, count: int, request: Request, reach: float
) -> float:
    """A wider reach if rows beyond this one could change the solved window, or else 0.

    However faint they are, far rows shape any term that the near ones leave open.
    """
    sites, faintest = len(leaves.tree.order), np.inf
    for term in range(len(rows.norms)):
        length = splat(0.0)
        for row in strides(0 if rows.norms[term] > 0 else count):
            square = load(rows.kernel, row) * load(rows.channels, (0, row))
            for column in range(len(rows.query)):
                for _ in range(2 * request.powers[term, column]):
                    square *= load(rows.x, (column, row))
            length += square
        is_moot = False  # no row differs in one of its columns
        for column in range(len(rows.query)):
            is_constant = leaves.tree.lower[0, column] == leaves.tree.upper[0, column]
            is_moot |= is_constant and request.powers[term, column] > 0
        if not is_moot:
            norm = rows.norms[term]
            faintest = min(faintest, norm if norm > 0 else _DEPENDENT * total(length))
    needed = -2 * np.log(_NEGLIGIBLE * faintest / (leaves.heaviest * sites))
    return min(needed + 20, 2 * reach) if reach < min(needed, _UNDERFLOW) else 0.0
