"""Gaussian box sums for one to three columns: channels summed onto a sparse grid of nodes.

Nodes are kept in blocks of WIDTH a side, and only near rows. Grids add, so they can be built
from parts of the data in any order.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearfit.compiler.jit import helper, inlined, tiered
from nearfit.compiler.lanes import WIDTH, aligned_zeros, load, registers, store
from nearfit.compiler.threads import run_chunks
from nearfit.engine.space.axes import (
    BLOCKS,
    CHEBYSHEV,
    FIRST_PLACE,
    NARROW_NODES,
    NODES,
    Axes,
    locate,
    row_weights,
)
from nearfit.engine.space.labels import ABSENT, Labels, label, slot_of
from nearfit.lazy import lazy
from nearfit.model import Floats, Ints
from nearfit.progress import Progress

MOST_COLUMNS = 3  # compiled code always sees three axes; any that are missing have one node
TWO_LINES = 2 * BLOCKS
_BATCH = 32  # rows spread at a time
_ROWS_PER_STEP = (0, 1 << 21, 1 << 20, 1 << 15)  # by columns: a tenth of a second or so
_FEWEST_FOR_THREADS = (0, 8192, 4096, 128)


@dataclass(frozen=True, eq=False)
class Grid:
    axes: Axes
    keys: Floats  # (blocks, columns): each block's position, counted in blocks
    values: Floats  # (channels, blocks, WIDTH, ...), with one WIDTH for each column

    @lazy
    def blocks(self) -> Labels:
        return label(self.keys)[0]

    def channel(self, index: int) -> Floats:
        """One channel's values, with three axes to a block."""
        columns = self.keys.shape[1]
        return self.values[index].reshape(-1, *(1,) * (MOST_COLUMNS - columns), *(WIDTH,) * columns)


class Bins(NamedTuple):
    """Points, sorted by their box."""

    boxes: Floats  # (boxes, columns): the key of the first block that each one sees
    box: Ints  # (points,)
    places: Floats  # (points, columns)
    order: Ints


def bin_points(axes: Axes, x: Floats) -> Bins:
    return _sort_by_box(*locate(axes, x))


def _sort_by_box(boxes: Floats, places: Floats) -> Bins:
    labels, box = label(boxes)
    # NumPy sorts small integers by radix.
    order = box.astype(np.min_scalar_type(len(labels.keys))).argsort(kind="stable")
    return Bins(labels.keys, box.take(order), places.take(order, axis=0), order)


def blocks_seen(axes: Axes, boxes: Floats, most: float = np.inf) -> Floats:
    """The keys of the blocks that some boxes see."""
    return dilate(boxes, _spans(axes), most)


def _spans(axes: Axes) -> list[int]:
    return [BLOCKS if step else NARROW_NODES // WIDTH for step in axes.step]


def dilate(keys: Floats, counts: list[int], most: float = np.inf) -> Floats:
    """The distinct keys made by adding 0 to count - 1 along each axis; or any over ``most``."""
    for column, count in enumerate(counts):
        if len(keys) > most:
            break
        keys = keys.repeat(count, axis=0)
        keys.reshape(-1, count, len(counts))[:, :, column] += np.arange(count)
        keys = label(keys)[0].keys
    return keys


def empty_grid(axes: Axes, keys: Floats, channels: int) -> Grid:
    return Grid(axes, keys, aligned_zeros(channels, len(keys), *(WIDTH,) * keys.shape[1]))


def spread(axes: Axes, keys: Floats, bins: Bins, channels: Floats, n_jobs: int | None) -> Grid:
    """Sum channels onto the given blocks, with a thread for each channel."""
    grid, (rows, columns) = empty_grid(axes, keys, len(channels)), bins.places.shape
    blocks, step = grid.blocks, _ROWS_PER_STEP[columns]

    def add(first: int, last: int) -> None:
        weights = aligned_zeros(_BATCH, MOST_COLUMNS, NODES)
        weights[:, : MOST_COLUMNS - columns, 0] = 1.0
        for channel in range(first, last):
            amounts = channels[channel].take(bins.order[start : start + step])
            window = empty_window(axes)
            _spread(axes, blocks, grid.channel(channel), bins, start, amounts, weights, window)

    together = 1 if rows >= _FEWEST_FOR_THREADS[columns] else len(channels)
    with Progress(-(-rows // step)) as progress:
        for start in range(0, rows, step):  # noqa: B007
            run_chunks(add, len(channels), together, n_jobs)
            progress.advance()
    return grid


def add_grids(a: Grid, b: Grid) -> Grid:
    """The sum of two grids on the same axes."""
    labels, block = label(np.concatenate([a.keys, b.keys]))
    both = empty_grid(a.axes, labels.keys, len(a.values))
    both.values[:, : len(a.keys)] = a.values
    both.values[:, block[len(a.keys) :]] += b.values
    return both


def regrid(grid: Grid, axes: Axes) -> Grid:
    """The same sums on axes of a wider range. The nodes of a narrow axis stand in for its rows."""
    keys, values, old = grid.keys, grid.values, grid.axes
    has_grown = (old.low != axes.low) | (old.high != axes.high)
    for column in np.flatnonzero(has_grown & (old.step == 0)):
        line = _spread_nodes(*(Axes(*(part[[column]] for part in each)) for each in (old, axes)))
        others = keys.copy()
        others[:, column] = 0
        labels, other = label(others)
        moved = np.zeros((len(values), len(labels.keys), len(line.keys), *values.shape[2:]))
        for block, shares in enumerate(line.values.reshape(-1, WIDTH, len(line.keys), WIDTH)):
            chosen = keys[:, column] == block
            part = np.tensordot(values[:, chosen], shares, axes=(2 + column, 0))
            moved[:, other[chosen]] += np.moveaxis(part, (-2, -1), (2, 3 + column))
        keys = labels.keys.repeat(len(line.keys), axis=0)
        keys[:, column] = np.tile(line.keys[:, 0], len(labels.keys))
        values = moved.reshape(len(values), len(keys), *values.shape[2:])
    return Grid(axes, keys, values)


def with_axis(grid: Grid, column: int, value: float) -> Grid:
    """The same sums with one more column, in which every row has this value. Its bandwidth is 1."""
    added, blocks = (1.0, 0.0, value, value), NARROW_NODES // WIDTH
    axes = Axes(*(np.insert(old, column, new) for old, new in zip(grid.axes, added, strict=True)))
    along = np.tile(np.arange(blocks), len(grid.keys))
    wider = empty_grid(
        axes, np.insert(grid.keys.repeat(blocks, axis=0), column, along, axis=1), len(grid.values)
    )
    wider.values[:] = np.expand_dims(grid.values.repeat(blocks, axis=1), 2 + column) / NARROW_NODES
    return wider


def _spread_nodes(old: Axes, new: Axes) -> Grid:
    """On one new axis, a channel for each node of the old one."""
    boxes, places = locate(new, np.tile(old.low, (NARROW_NODES, 1)))
    offsets = (old.high - old.low) / 2 * (1 + CHEBYSHEV[:, None])
    places += offsets / (new.step[0] or 1.0)
    if new.step[0]:
        further = np.floor((places - FIRST_PLACE) / WIDTH)
        boxes, places = boxes + further, places - WIDTH * further
    bins = _sort_by_box(boxes, places)
    return spread(new, blocks_seen(new, bins.boxes), bins, np.eye(NARROW_NODES), 1)


def empty_window(axes: Axes) -> Ints:
    """Room for the numbers of the blocks that one box sees."""
    spans = _spans(axes)
    return np.empty([1] * (MOST_COLUMNS - len(spans)) + spans, dtype=np.int64)


@helper
def find_window(blocks: Labels, box: Floats, window: Ints) -> int:
    """Look up the blocks that a box sees, and return how many exist."""
    key, found = registers(1)[0], 0
    for a in range(window.shape[0]):
        for b in range(window.shape[1]):
            for c in range(window.shape[2]):
                for column in range(len(box)):
                    key[column] = box[column] + (a, b, c)[MOST_COLUMNS - len(box) + column]
                window[a, b, c] = blocks.slots[slot_of(blocks, key[: len(box)])]
                found += window[a, b, c] != ABSENT
    return found


@tiered(lambda axes, *rest: (1e-4, 1e-3, 4e-2)[len(axes.step) - 1] * len(rest[4]))
def _spread(
    axes: Axes,
    blocks: Labels,
    values: Floats,
    bins: Bins,
    start: int,
    amounts: Floats,
    weights: Floats,
    window: Ints,
) -> None:
    columns, row, stop = len(axes.step), start, start + len(amounts)
    box, found = ABSENT, 0
    while row < stop:
        if bins.box[row] != box:
            box = bins.box[row]
            found = find_window(blocks, bins.boxes[box], window)
        first = row
        while row < min(stop, first + _BATCH) and bins.box[row] == box:
            for column in range(columns if found else 0):
                along = weights[row - first, MOST_COLUMNS - columns + column]
                row_weights(axes, column, bins.places[row, column], along)
            row += 1
        if found:
            _add_batch(amounts[first - start : row - start], weights, window, values)


@inlined
def _add_batch(amounts: Floats, weights: Floats, window: Ints, values: Floats) -> None:
    """Add the outer products of the rows' weights, to two lines of nodes at a time."""
    side_a, side_b = values.shape[1], values.shape[2]
    for a in range(window.shape[0] * side_a):
        for b in range(0, window.shape[1] * side_b, 2):
            sums = registers(TWO_LINES)
            for row in range(len(amounts)):
                amount = amounts[row] * weights[row, 0, np.uint64(a)]
                upper, lower = weights[row, 1, np.uint64(b)], weights[row, 1, np.uint64(b + 1)]
                add_to_lines(sums, amount * upper, amount * lower, weights[row, 2])
            for c in range(BLOCKS):
                block = window[a // WIDTH, b // WIDTH, c] if c < window.shape[2] else ABSENT
                for line in range(2):
                    if block != ABSENT and line < side_b:
                        at = (block, a % WIDTH, b % WIDTH + line, 0)
                        store(values, at, load(values, at) + load(sums, (line * BLOCKS + c, 0)))


@inlined
def add_to_lines(sums: Floats, upper: float, lower: float, line: Floats) -> None:
    """Add multiples of a line of NODES values to each of the two lines in ``sums``."""
    for c in range(BLOCKS):
        part = load(line, c * WIDTH)
        store(sums, (c, 0), load(sums, (c, 0)) + upper * part)
        store(sums, (BLOCKS + c, 0), load(sums, (BLOCKS + c, 0)) + lower * part)
