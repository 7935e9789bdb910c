"""Groups of nearby queries, which take their moments about one shared centre."""

from typing import NamedTuple

import numpy as np

from nearfit.compiler.jit import helper, inlined
from nearfit.compiler.lanes import WIDTH, absolute, aligned_zeros, load, store
from nearfit.engine.space.layout import Layout
from nearfit.engine.space.tree import DEEPEST, LEAF, Tree
from nearfit.model import Floats, Ints

BLOCK = 8  # features summed at a time
CENTRE, PER_SIZE, PER_UNIT, _LOW, _HIGH = range(5)
DISTANCE, TERM = range(2)  # offsets are held in window sizes, and in the polynomial's units
NARROWING, FAINTEST, LEFT_OUT = range(3)
_PACKS = 4  # vectors of queries that share each strip of rows while it is in cache
_MANY_FEATURES = 1 << 14  # beyond it, scratch is kept to the least possible
_EPSILON = 1e-16


class Group(NamedTuple):
    """Scratch for a few packs of WIDTH queries. A feature is a channel times a monomial."""

    frame: Floats  # (5, columns)
    queries: Floats  # (packs, 2, columns, WIDTH): offsets from the centre
    # (packs, 3, WIDTH): (the group's largest size / the query's)², the least sum of a squared
    # term so far, and a bound on any moment of the rows left out
    windows: Floats
    sums: Floats  # (packs, features, WIDTH)
    rows: Floats  # (2, columns, strip): offsets from the centre
    kernel: Floats  # (strip, WIDTH)
    features: Floats  # (features, strip)
    first: Ints  # (channels,): each channel's first feature
    counts: Ints  # (channels + 1,): how many moments each has, and last the rounding channel
    plain: int  # how many features take the kernel; the rest take its square
    stack: Ints


def empty_group(columns: int, channels: int, layout: Layout, responses: int) -> Group:
    moments, noises = len(layout.parent), channels - 1 - responses
    plain = -(-(moments + responses * layout.low) // BLOCK) * BLOCK
    features = plain + -(-noises * moments // BLOCK) * BLOCK
    first = [0, *range(moments, moments + responses * layout.low, layout.low)]
    first += range(plain, plain + noises * moments, moments)
    strip, packs = (LEAF, _PACKS) if features <= _MANY_FEATURES else (WIDTH, 1)
    return Group(
        np.empty((5, columns)),
        aligned_zeros(packs, 2, columns, WIDTH),
        aligned_zeros(packs, 3, WIDTH),
        aligned_zeros(packs, features, WIDTH),
        aligned_zeros(2, columns, strip),
        aligned_zeros(strip, WIDTH),
        aligned_zeros(features, strip),
        np.array(first),
        np.array([moments] + [layout.low] * responses + [moments] * (noises + 1)),
        plain,
        np.empty(DEEPEST, dtype=np.int64),
    )


@inlined
def form_group(tree: Tree, queries: Floats, sizes: Floats, slack: float, group: Group) -> int:
    """Take as many leading queries as lie within ``slack`` sizes of a centre; return how many."""
    frame, columns = group.frame, len(tree.metric)
    count, smallest, largest = 0, sizes[0], sizes[0]
    for column in range(columns):
        frame[_LOW, column] = frame[_HIGH, column] = queries[0, column]
    while count < min(WIDTH * len(group.sums), len(queries)):
        size, width = sizes[count], 0.0
        for column in range(columns):
            x = queries[count, column]
            extent = max(frame[_HIGH, column] - x, x - frame[_LOW, column])
            width = max(width, extent * tree.metric[column])
        if count and not (width < 2 * slack * min(smallest, size) and size < 4 * smallest):
            count = count & -WIDTH or count  # whole packs waste no lanes
            break
        for column in range(columns):
            frame[_LOW, column] = min(frame[_LOW, column], queries[count, column])
            frame[_HIGH, column] = max(frame[_HIGH, column], queries[count, column])
        count, smallest, largest = count + 1, min(smallest, size), max(largest, size)

    for column in range(columns):
        centre = 0.5 * frame[_LOW, column] + 0.5 * frame[_HIGH, column]
        per_size = tree.metric[column] / largest
        per_unit = max(per_size, 1 / (tree.upper[0, column] - tree.lower[0, column]))
        frame[CENTRE, column], frame[PER_SIZE, column] = centre, per_size
        frame[PER_UNIT, column] = per_unit
        for slot in range((count + WIDTH - 1) & -WIDTH):
            query, pack, lane = min(slot, count - 1), slot // WIDTH, slot % WIDTH
            offset, ratio = queries[query, column] - centre, largest / sizes[query]
            group.queries[pack, DISTANCE, column, lane] = offset * per_size
            group.queries[pack, TERM, column, lane] = offset * per_unit
            group.windows[pack, NARROWING, lane] = ratio * ratio
    return count


@helper
def move_to_queries(group: Group, pack: int, layout: Layout, moments: Floats, lane: int) -> None:
    """Fill lanes of a tile. Its rounding channel is the same move with no cancellation."""
    rounding, left_out = len(group.first), load(group.windows, (pack, LEFT_OUT, 0)) / _EPSILON
    for channel in range(rounding + 1):
        is_bound, count, out = channel == rounding, group.counts[channel], moments[channel]
        for moment in range(count):
            value = load(group.sums, (pack, moment + (0 if is_bound else group.first[channel]), 0))
            store(out, (moment, lane), absolute(value) + left_out if is_bound else value)
        for step in range(len(layout.shift)):
            moment, lower = layout.shift[step, 0], layout.shift[step, 1]
            if moment < count:
                offset = load(group.queries, (pack, TERM, layout.shift[step, 2], 0))
                moved = (absolute(offset) if is_bound else 0.0 - offset) * load(out, (lower, lane))
                store(out, (moment, lane), load(out, (moment, lane)) + moved)
