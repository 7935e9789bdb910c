"""Direct sums: the moments of eight nearby queries at once, over the leaves that they reach.

The queries of a group share one table of monomials about its centre, which makes the sums a
matrix product. The moments are then moved to each query, and the digits lost in moving them are
counted as rounding error.
"""

from typing import NamedTuple

import numpy as np

from nearfit.jit import compiled, helper, inlined
from nearfit.lanes import (
    WIDTH,
    Lanes,
    absolute,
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
from nearfit.local.engine import ROUGH, LocalFits, Request
from nearfit.local.kernels import GAUSSIAN, Kernel, weigh
from nearfit.local.space.layout import Layout
from nearfit.local.space.tiles import aligned_zeros, empty_tile, solve_in_units
from nearfit.local.space.tree import CHILD, DEEPEST, LEAF, START, STOP, Tree, push_children
from nearfit.model import Floats, Ints

CLOSED_EDGE = 1 + 1e-13  # times a squared reach: rows on it count, whichever way they round
_NEGLIGIBLE = 1e-18  # of the least squared term so far: a node that adds less is left out
_EPSILON = 1e-16
_SLACK = (16.0, 6.0, 2.5, 1.3, 1.0)  # by degree: kernel sds from a group's centre to its edge
_BLOCK = 8  # features summed at a time
_TILE_ITEMS = 1 << 16
_CENTRE, _PER_SIZE, _PER_UNIT, _LOW, _HIGH = range(5)
_DISTANCE, _TERM = range(2)  # offsets are held in window sizes, and in the polynomial's units


class Leaves(NamedTuple):
    """A tree, loaded."""

    tree: Tree
    channels: Floats  # (channels, rows + WIDTH), in the tree's order
    heaviest: float  # the largest weight of a row


class _Group(NamedTuple):
    """Scratch for one group. A feature is a channel times a monomial."""

    frame: Floats  # (5, columns)
    queries: Floats  # (2, columns, WIDTH): offsets from the centre
    narrowing: Floats  # (WIDTH,): (the group's largest size / the query's)²
    rows: Floats  # (2, columns, strip): offsets from the centre
    kernel: Floats  # (strip, WIDTH)
    features: Floats  # (features, strip)
    sums: Floats  # (features, WIDTH)
    first: Ints  # (channels,): each channel's first feature
    counts: Ints  # (channels + 1,): how many moments each has, and last the rounding channel
    plain: int  # how many features take the kernel; the rest take its square
    stack: Ints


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
    group = _empty_group(queries.shape[1], len(leaves.channels), layout, request.responses)
    room = _TILE_ITEMS // ((len(leaves.channels) + 1) * len(layout.parent))
    batch = min(max(room // WIDTH, 1) * WIDTH, stop - start)
    # A group fills whole lanes even where it has fewer queries.
    tile = empty_tile(layout, len(leaves.channels), batch + WIDTH)
    per_unit = np.empty((queries.shape[1], batch + WIDTH))
    for first in range(start, stop, batch):
        chosen = slice(first, min(first + batch, stop))
        windows = queries[chosen], sizes[chosen], kernel, slack
        _sum_groups(leaves, *windows, layout, group, tile.moments, per_unit)
        solve_in_units(tile, chosen.stop - first, per_unit, request, fits, first)


def _empty_group(columns: int, channels: int, layout: Layout, responses: int) -> _Group:
    moments, noises = len(layout.parent), channels - 1 - responses
    plain = -(-(moments + responses * layout.low) // _BLOCK) * _BLOCK
    features = plain + -(-noises * moments // _BLOCK) * _BLOCK
    first = [0, *range(moments, moments + responses * layout.low, layout.low)]
    first += range(plain, plain + noises * moments, moments)
    strip = LEAF if features <= 1 << 14 else WIDTH
    return _Group(
        np.empty((5, columns)),
        np.empty((2, columns, WIDTH)),
        np.empty(WIDTH),
        aligned_zeros(2, columns, strip),
        aligned_zeros(strip, WIDTH),
        aligned_zeros(features, strip),
        aligned_zeros(features, WIDTH),
        np.array(first),
        np.array([moments] + [layout.low] * responses + [moments] * (noises + 1)),
        plain,
        np.empty(DEEPEST, dtype=np.int64),
    )


@compiled
def _sum_groups(
    leaves: Leaves,
    queries: Floats,
    sizes: Floats,
    kernel: Kernel,
    slack: float,
    layout: Layout,
    group: _Group,
    moments: Floats,
    per_unit: Floats,
) -> None:
    # Lone queries in many columns have windows of few rows, which the careful path finds sooner.
    start, fewest = 0, 3 if queries.shape[1] > 5 and layout.degree <= 1 else 1
    while start < len(queries):
        count = _gather_group(leaves.tree, queries, sizes, start, slack, group)
        for feature in range(len(group.sums)):
            store(group.sums, (feature, 0), 0.0)
        left_out = splat(np.nan)
        if sizes[start] and (count >= fewest or start + count == len(queries)):
            left_out = _add_window(leaves, kernel, layout, group)
        _move_to_queries(group, layout, left_out, moments, start)
        for column in range(len(per_unit)):
            store(per_unit, (column, start), group.frame[_PER_UNIT, column])
        start += count


@inlined
def _gather_group(
    tree: Tree, queries: Floats, sizes: Floats, start: int, slack: float, group: _Group
) -> int:
    """Take as many of the next queries as can share a centre, and return how many."""
    frame, columns = group.frame, len(tree.metric)
    count, smallest, largest = 0, sizes[start], sizes[start]
    for column in range(columns):
        frame[_LOW, column] = frame[_HIGH, column] = queries[start, column]
    while count < min(WIDTH, len(queries) - start):
        size, width = sizes[start + count], 0.0
        for column in range(columns):
            x = queries[start + count, column]
            extent = max(frame[_HIGH, column] - x, x - frame[_LOW, column])
            width = max(width, extent * tree.metric[column])
        if count and not (width < 2 * slack * min(smallest, size) and size < 4 * smallest):
            break
        for column in range(columns):
            frame[_LOW, column] = min(frame[_LOW, column], queries[start + count, column])
            frame[_HIGH, column] = max(frame[_HIGH, column], queries[start + count, column])
        count, smallest, largest = count + 1, min(smallest, size), max(largest, size)

    for column in range(columns):
        centre = 0.5 * frame[_LOW, column] + 0.5 * frame[_HIGH, column]
        per_size = tree.metric[column] / largest
        per_unit = max(per_size, 1 / (tree.upper[0, column] - tree.lower[0, column]))
        frame[_CENTRE, column], frame[_PER_SIZE, column] = centre, per_size
        frame[_PER_UNIT, column] = per_unit
        for lane in range(WIDTH):
            query = start + min(lane, count - 1)
            group.queries[_DISTANCE, column, lane] = (queries[query, column] - centre) * per_size
            group.queries[_TERM, column, lane] = (queries[query, column] - centre) * per_unit
            group.narrowing[lane] = (largest / sizes[query]) * (largest / sizes[query])
    return count


@inlined
def _add_window(leaves: Leaves, kernel: Kernel, layout: Layout, group: _Group) -> Lanes:
    """Sum over the leaves in reach, nearest first; return a bound on any moment of the rest."""
    tree, frame, stack, strip = leaves.tree, group.frame, group.stack, len(group.kernel)
    left_out, faintest, depth, stack[0] = splat(1e-290), splat(0.0), 1, 0
    while depth:
        depth -= 1
        node, square = stack[depth], splat(0.0)
        start, stop = tree.nodes[node, START], tree.nodes[node, STOP]
        for column in range(len(tree.metric)):
            centre, per_size = frame[_CENTRE, column], frame[_PER_SIZE, column]
            query = load(group.queries, (_DISTANCE, column, 0))
            below = (tree.lower[node, column] - centre) * per_size - query
            above = query - (tree.upper[node, column] - centre) * per_size
            gap = maximum(maximum(below, above), splat(0.0))
            square += gap * gap
        square *= load(group.narrowing, 0)
        if kernel.code == GAUSSIAN:
            most = exp(-0.5 * square) * ((stop - start) * leaves.heaviest)
            for _ in range(layout.degree):
                most *= 1.0 + square
            if not any_lane(most > _NEGLIGIBLE * faintest):
                left_out += most
                continue
        elif not any_lane(square < 1.001):
            continue
        if tree.nodes[node, CHILD]:
            depth = push_children(tree, node, frame[_CENTRE], stack, depth)
            continue
        for first in range(start, stop, strip):
            count = min(strip, stop - first)
            _tabulate(leaves, first, count, layout, group)
            _weigh_strip(kernel, count, group)
            _accumulate(count, group)
        faintest = load(group.sums, (0, 0))
        for term in range(1, len(layout.product) if kernel.code == GAUSSIAN else 0):
            faintest = minimum(faintest, load(group.sums, (layout.product[term, term], 0)))
    return left_out


@inlined
def _tabulate(leaves: Leaves, start: int, count: int, layout: Layout, group: _Group) -> None:
    frame, rows, features = group.frame, group.rows, group.features
    for column in range(frame.shape[1]):
        for row in range(0, count, WIDTH):
            offset = load(leaves.tree.x, (column, start + row)) - frame[_CENTRE, column]
            store(rows, (_DISTANCE, column, row), offset * frame[_PER_SIZE, column])
            store(rows, (_TERM, column, row), offset * frame[_PER_UNIT, column])
    for channel in range(len(group.first)):
        first = group.first[channel]
        for row in range(0, count, WIDTH):
            store(features, (first, row), load(leaves.channels, (channel, start + row)))
        for moment in range(1, group.counts[channel]):
            parent, column = first + layout.parent[moment], layout.column[moment]
            for row in range(0, count, WIDTH):
                feature = load(features, (parent, row)) * load(rows, (_TERM, column, row))
                store(features, (first + moment, row), feature)


@inlined
def _weigh_strip(kernel: Kernel, count: int, group: _Group) -> None:
    rows, weights = group.rows[_DISTANCE], group.kernel
    for first in range(0, count, WIDTH):
        squares = registers(WIDTH)
        for column in range(len(rows)):
            query, x = load(group.queries, (_DISTANCE, column, 0)), rows[column, first:]
            for row in range(WIDTH):
                offset = x[row] - query
                store(squares, (row, 0), load(squares, (row, 0)) + offset * offset)
        for row in range(WIDTH):
            store(weights, (first + row, 0), load(squares, (row, 0)))
    narrowing, edge = load(group.narrowing, 0), kernel.reach * kernel.reach * CLOSED_EDGE
    if kernel.code == GAUSSIAN:
        for row in range(count):
            store(weights, (row, 0), exp(load(weights, (row, 0)) * (-0.5 * narrowing)))
        return
    for row in range(count):
        square = load(weights, (row, 0)) * narrowing
        store(weights, (row, 0), where(square <= edge, weigh(kernel.code, sqrt(square)), 0.0))


@inlined
def _accumulate(count: int, group: _Group) -> None:
    """sums += features @ kernel, with a block of sums held in registers."""
    weights, sums = group.kernel, group.sums
    for first in range(0, len(sums), _BLOCK):
        if first == group.plain:
            for row in range(count):
                store(weights, (row, 0), load(weights, (row, 0)) * load(weights, (row, 0)))
        features, block = group.features[first:], registers(_BLOCK)
        for row in range(np.uint64(count)):
            for at in range(_BLOCK):
                part = load(weights, (row, 0)) * features[at, row]
                store(block, (at, 0), load(block, (at, 0)) + part)
        for at in range(_BLOCK):
            store(sums, (first + at, 0), load(sums, (first + at, 0)) + load(block, (at, 0)))


@helper
def _move_to_queries(
    group: _Group, layout: Layout, left_out: Lanes, moments: Floats, lane: int
) -> None:
    """Fill a tile. Its rounding channel is the same move with no cancellation."""
    rounding = len(group.first)
    for channel in range(rounding + 1):
        is_bound, count = channel == rounding, group.counts[channel]
        for moment in range(count):
            value = load(group.sums, (moment + (0 if is_bound else group.first[channel]), 0))
            value = absolute(value) + left_out / _EPSILON if is_bound else value
            store(moments, (channel, moment, lane), value)
        for step in range(len(layout.shift)):
            moment, lower = layout.shift[step, 0], layout.shift[step, 1]
            if moment < count:
                offset = load(group.queries, (_TERM, layout.shift[step, 2], 0))
                offset = absolute(offset) if is_bound else 0.0 - offset
                moved = offset * load(moments, (channel, lower, lane))
                store(
                    moments, (channel, moment, lane), load(moments, (channel, moment, lane)) + moved
                )
