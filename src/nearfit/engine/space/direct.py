"""Direct sums: the moments of a group of nearby queries, over the leaves that they reach.

The queries of a group share one table of monomials about its centre, which makes the sums a
matrix product. The moments are then moved to each query, and the digits lost in moving them are
counted as rounding error.
"""

from typing import NamedTuple

import numpy as np

from nearfit.compiler.jit import compiled, inlined
from nearfit.compiler.lanes import (
    WIDTH,
    any_lane,
    exp,
    load,
    maximum,
    minimum,
    registers,
    splat,
    sqrt,
    store,
    where,
)
from nearfit.engine.interface import ROUGH, LocalFits, Request
from nearfit.engine.kernels import GAUSSIAN, Kernel, weigh
from nearfit.engine.space.groups import (
    BLOCK,
    CENTRE,
    DISTANCE,
    FAINTEST,
    LEFT_OUT,
    NARROWING,
    PER_SIZE,
    PER_UNIT,
    TERM,
    Group,
    empty_group,
    form_group,
    move_to_queries,
)
from nearfit.engine.space.layout import Layout
from nearfit.engine.space.sphere import squared_arc
from nearfit.engine.space.tiles import empty_tile, solve_in_units
from nearfit.engine.space.tree import CHILD, START, STOP, Tree, push_children
from nearfit.model import Floats

CLOSED_EDGE = 1 + 1e-13  # times a squared reach: rows on it count, whichever way they round
_NEGLIGIBLE = 1e-18  # of the least squared term so far: a node that adds less is left out
_SLACK = (16.0, 6.0, 2.5, 1.3, 1.0)  # by degree: kernel sds from a group's centre to its edge
_UNDERFLOW = 1e-290  # a bound on the weights that round to 0
_TILE_ITEMS = 1 << 16  # moments solved at a time, so that they stay in cache


class Leaves(NamedTuple):
    """A tree, loaded."""

    tree: Tree
    channels: Floats  # (channels, rows + WIDTH), in the tree's order
    heaviest: float  # the largest weight of a row
    sphere: float  # its diameter in the tree's distances, or 0 if they are straight


def fit_directly(
    leaves: Leaves,
    queries: Floats,
    sizes: Floats,
    kernel: Kernel,
    layout: Layout,
    request: Request,
    fits: LocalFits,
    start: int,
    stop: int,
) -> None:
    """Fit a range of queries, which should follow a tree's order. Some may be left UNSOLVED."""
    slack = _SLACK[min(layout.degree, len(_SLACK) - 1)]
    slack *= (1.0 if kernel.code == GAUSSIAN else 0.35) * (1 + (request.worst_condition >= ROUGH))
    group = empty_group(queries.shape[1], len(leaves.channels), layout, request.responses)
    room = _TILE_ITEMS // ((len(leaves.channels) + 1) * len(layout.parent))
    batch = min(max(room // WIDTH, 1) * WIDTH, stop - start)
    # A group fills whole lanes even where it has fewer queries.
    tile = empty_tile(layout, len(leaves.channels), batch + WIDTH)
    per_unit = np.empty((queries.shape[1], batch + WIDTH))
    for first in range(start, stop, batch):
        chosen = slice(first, min(first + batch, stop))
        windows = queries[chosen], sizes[chosen], kernel, slack
        sum_groups(leaves, *windows, layout, group, tile.moments, per_unit)
        solve_in_units(tile, chosen.stop - first, per_unit, request, fits, first)


@compiled
def sum_groups(
    leaves: Leaves,
    queries: Floats,
    sizes: Floats,
    kernel: Kernel,
    slack: float,
    layout: Layout,
    group: Group,
    moments: Floats,
    per_unit: Floats,
) -> None:
    # Lone queries in many columns have windows of few rows, which the QR fallback finds sooner.
    start, fewest = 0, 3 if queries.shape[1] > 5 and layout.degree <= 1 else 1
    while start < len(queries):
        count = form_group(leaves.tree, queries[start:], sizes[start:], slack, group)
        packs = (count + WIDTH - 1) // WIDTH
        is_summed = sizes[start] > 0 and (count >= fewest or start + count == len(queries))
        for pack in range(packs):
            store(group.windows, (pack, FAINTEST, 0), 0.0)
            store(group.windows, (pack, LEFT_OUT, 0), _UNDERFLOW)
            for feature in range(group.sums.shape[1]):
                store(group.sums, (pack, feature, 0), 0.0)
        group.stack[0], depth = 0, int(is_summed)
        while depth:
            depth = _visit(leaves, kernel, layout, group, packs, depth - 1)
        for pack in range(packs):
            move_to_queries(group, pack, layout, moments, start + pack * WIDTH)
            for column in range(len(per_unit)):
                store(per_unit, (column, start + pack * WIDTH), group.frame[PER_UNIT, column])
        start += count


@inlined
def _visit(
    leaves: Leaves, kernel: Kernel, layout: Layout, group: Group, packs: int, depth: int
) -> int:
    """Skip, open or sum the node at this depth of the stack; return the stack's new height."""
    tree, node, reached = leaves.tree, group.stack[depth], 0
    start, stop, child = tree.nodes[node, START], tree.nodes[node, STOP], tree.nodes[node, CHILD]
    for pack in range(packs):
        if _reaches(leaves, node, kernel, layout.degree, group, pack):
            if child:
                return push_children(tree, node, group.frame[CENTRE], group.stack, depth)
            reached |= 1 << pack
    for first in range(start, stop if reached else start, len(group.kernel)):
        count = min(len(group.kernel), stop - first)
        _tabulate(leaves, first, count, layout, group)
        for pack in range(packs):
            if reached >> pack & 1:
                _weigh_strip(leaves, kernel, count, group, pack)
                _accumulate(count, group, pack)
                faintest = load(group.sums, (pack, 0, 0))
                for term in range(1, len(layout.product) if kernel.code == GAUSSIAN else 0):
                    square = load(group.sums, (pack, layout.product[term, term], 0))
                    faintest = minimum(faintest, square)
                store(group.windows, (pack, FAINTEST, 0), faintest)
    return depth


@inlined
def _reaches(
    leaves: Leaves, node: int, kernel: Kernel, degree: int, group: Group, pack: int
) -> bool:
    """Whether a node matters to a pack. If not, what it might have added is noted."""
    tree, frame, windows, square = leaves.tree, group.frame, group.windows, splat(0.0)
    for column in range(len(tree.metric)):
        centre, per_size = frame[CENTRE, column], frame[PER_SIZE, column]
        query = load(group.queries, (pack, DISTANCE, column, 0))
        below = (tree.lower[node, column] - centre) * per_size - query
        above = query - (tree.upper[node, column] - centre) * per_size
        gap = maximum(maximum(below, above), splat(0.0))
        square += gap * gap
    square *= load(windows, (pack, NARROWING, 0))
    if kernel.code != GAUSSIAN:
        return bool(any_lane(square < 1.001))
    weight = (tree.nodes[node, STOP] - tree.nodes[node, START]) * leaves.heaviest
    most = exp(-0.5 * square) * weight
    for _ in range(degree):
        most *= 1.0 + square
    if any_lane(most > _NEGLIGIBLE * load(windows, (pack, FAINTEST, 0))):
        return True
    store(windows, (pack, LEFT_OUT, 0), load(windows, (pack, LEFT_OUT, 0)) + most)
    return False


@inlined
def _tabulate(leaves: Leaves, start: int, count: int, layout: Layout, group: Group) -> None:
    frame, rows, features = group.frame, group.rows, group.features
    for column in range(frame.shape[1]):
        for row in range(0, count, WIDTH):
            offset = load(leaves.tree.x, (column, start + row)) - frame[CENTRE, column]
            store(rows, (DISTANCE, column, row), offset * frame[PER_SIZE, column])
            store(rows, (TERM, column, row), offset * frame[PER_UNIT, column])
    for channel in range(len(group.first)):
        first = group.first[channel]
        for row in range(0, count, WIDTH):
            store(features, (first, row), load(leaves.channels, (channel, start + row)))
        for moment in range(1, group.counts[channel]):
            parent, column = first + layout.parent[moment], layout.column[moment]
            for row in range(0, count, WIDTH):
                feature = load(features, (parent, row)) * load(rows, (TERM, column, row))
                store(features, (first + moment, row), feature)


@inlined
def _weigh_strip(leaves: Leaves, kernel: Kernel, count: int, group: Group, pack: int) -> None:
    rows, weights = group.rows[DISTANCE], group.kernel
    for first in range(0, count, WIDTH):
        squares = registers(WIDTH)
        for column in range(len(rows)):
            query, x = load(group.queries, (pack, DISTANCE, column, 0)), rows[column, first:]
            for row in range(WIDTH):
                offset = x[row] - query
                store(squares, (row, 0), load(squares, (row, 0)) + offset * offset)
        for row in range(WIDTH):
            store(weights, (first + row, 0), load(squares, (row, 0)))
    diameter = leaves.sphere * group.frame[PER_SIZE, 0] / leaves.tree.metric[0]
    for row in range(count if leaves.sphere else 0):
        store(weights, (row, 0), squared_arc(load(weights, (row, 0)), diameter * diameter))
    narrowing = load(group.windows, (pack, NARROWING, 0))
    edge = kernel.reach * kernel.reach * CLOSED_EDGE
    if kernel.code == GAUSSIAN:
        for row in range(count):
            store(weights, (row, 0), exp(load(weights, (row, 0)) * (-0.5 * narrowing)))
        return
    for row in range(count):
        square = load(weights, (row, 0)) * narrowing
        store(weights, (row, 0), where(square <= edge, weigh(kernel.code, sqrt(square)), 0.0))


@inlined
def _accumulate(count: int, group: Group, pack: int) -> None:
    """sums += features @ kernel, with a block of sums held in registers."""
    weights, sums = group.kernel, group.sums[pack]
    for first in range(0, len(sums), BLOCK):
        if first == group.plain:
            for row in range(count):
                store(weights, (row, 0), load(weights, (row, 0)) * load(weights, (row, 0)))
        features, block = group.features[first:], registers(BLOCK)
        for row in range(np.uint64(count)):
            for at in range(BLOCK):
                part = load(weights, (row, 0)) * features[at, row]
                store(block, (at, 0), load(block, (at, 0)) + part)
        for at in range(BLOCK):
            store(sums, (first + at, 0), load(sums, (first + at, 0)) + load(block, (at, 0)))
