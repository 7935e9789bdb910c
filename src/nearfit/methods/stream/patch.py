"""The box sums of some rows: a grid on the free columns for each cell of the others.

A column is held while it has shown at most two values, and its value is then part of a cell's
name. A third value frees it, which loses nothing: within a cell it was an axis of no width.

A copy lies on a straight line in one free column, and only narrows that column's kernel. It cannot
be freed, so rows that leave the line go to another patch.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from nearfit.compiler.lanes import WIDTH
from nearfit.engine.columns import MOST_FLAGS, cells_of
from nearfit.engine.sizes import column_ranges
from nearfit.engine.space.axes import MOST_BANDWIDTHS, NARROW_NODES, Axes, axes_for, can_place
from nearfit.engine.space.grid import (
    MOST_COLUMNS,
    Grid,
    add_grids,
    bin_points,
    blocks_seen,
    regrid,
    spread,
    with_axis,
)
from nearfit.errors import InputError
from nearfit.model import Floats, Ints
from nearfit.smoothing.systems import Mask

MOST_BYTES = 1 << 31
MOST_CELLS = 64  # each within reach costs a pass over every query
_GLANCE = 64  # rows that clear an ordinary column
_FEWEST_ON_LINE = 8  # rows; fewer could lie on one by chance
_OFF_LINE = 1e-10  # of a window's width: how far a row may be moved to put it on a line

Cell: TypeAlias = tuple[float, ...]  # the value of each held column


class Copy(NamedTuple):
    """A column that runs along a diagonal of the range that it and its source cover."""

    column: int
    source: int
    rises: bool


@dataclass(frozen=True, eq=False)
class Patch:
    bandwidth: Floats  # (columns,)
    low: Floats
    high: Floats
    free: list[int]
    copies: list[Copy]
    grids: dict[Cell, Grid]

    @property
    def held(self) -> list[int]:
        others = {*self.free, *(copy.column for copy in self.copies)}
        return [column for column in range(len(self.low)) if column not in others]

    @property
    def nbytes(self) -> int:
        return sum(grid.values.nbytes for grid in self.grids.values())

    @property
    def sizes(self) -> Floats:
        """The bandwidths along the free columns, with distances in their copies counted too."""
        h, stretch = self.bandwidth, np.ones(len(self.low))
        for copy in self.copies:
            extra = self.slope(copy) * h[copy.source] / h[copy.column]
            stretch[copy.source] = np.hypot(stretch[copy.source], extra)
        return (h / stretch)[self.free]

    def slope(self, copy: Copy) -> float:
        rise, run = (self.high[column] - self.low[column] for column in copy[:2])
        return (rise if copy.rises else -rise) / run

    def above_line(self, copy: Copy, x: Floats) -> Floats:
        start = (self.low if copy.rises else self.high)[copy.column]
        along = x[:, copy.source] - self.low[copy.source]
        return x[:, copy.column] - start - self.slope(copy) * along

    def is_on_line(self, copy: Copy, x: Floats) -> Mask:
        with np.errstate(all="ignore"):
            width = abs(self.slope(copy)) * self.bandwidth[copy.source]
            whole = self.high[copy.column] - self.low[copy.column]
            width = min(width, whole, self.bandwidth[copy.column])
            return abs(self.above_line(copy, x)) < _OFF_LINE * width

    def split(self, x: Floats) -> Iterator[tuple[Cell, Ints]]:
        """The rows in each cell, where every held column is at one of its ends."""
        flags = [column for column in self.held if self.low[column] < self.high[column]]
        codes = np.empty((len(flags), len(x)), np.int64)
        for code, flag in zip(codes, flags, strict=True):
            code[:] = x[:, flag] == self.high[flag]
        for _, rows in cells_of(codes, [2] * len(flags)):
            yield tuple(x[rows[0], self.held].tolist()), rows

    def joined(self, other: Self) -> Self | None:
        """The patch of the rows of both, if they follow the same lines."""
        copies = self.copies or other.copies
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        values = np.vstack([self.low, self.high, other.low, other.high])
        freed = np.flatnonzero(~_is_at_ends(values, low, high).all(axis=0)).tolist()
        free = {*self.free, *other.free, *freed} - {copy.column for copy in copies}
        both = replace(self, low=low, high=high, free=sorted(free), copies=copies, grids={})
        if not (self._follows(both) and other._follows(both)):
            return None
        _check_shape(both, 0)
        return both.holding(itertools.chain(self.grids_for(both), other.grids_for(both)))

    def holding(self, grids: Iterable[tuple[Cell, Grid]]) -> Self:
        """With these grids, summed where they share a cell."""
        sums: dict[Cell, Grid] = {}
        for cell, grid in grids:
            if cell in sums:
                a, b = sums[cell].axes, grid.axes
                axes = _axes(a.bandwidth, np.minimum(a.low, b.low), np.maximum(a.high, b.high))
                sums[cell] = add_grids(regrid(sums[cell], axes), regrid(grid, axes))
            else:
                sums[cell] = grid
        _check_shape(self, len(sums))
        return replace(self, grids=sums)

    def grids_for(self, wider: Self) -> Iterator[tuple[Cell, Grid]]:
        """The same sums, for a patch that holds fewer columns."""
        freed = [column for column in wider.free if column not in self.free]
        check_bytes(self.nbytes * NARROW_NODES ** len(freed))
        for cell, old in self.grids.items():
            values, grid = dict(zip(self.held, cell, strict=True)), old
            for column in freed:
                grid = with_axis(grid, wider.free.index(column), values[column])
            grid = replace(grid, axes=grid.axes._replace(bandwidth=wider.sizes))
            yield tuple(values[column] for column in wider.held), grid

    def _follows(self, wider: Self) -> bool:
        """Whether these rows lie on its lines, and their nodes on its lattice."""
        if not wider.copies:
            return True
        if self.copies:
            corners = np.array([self.low, self.high])
            for copy in self.copies:
                corners[:, copy.column] = corners[:: 1 if copy.rises else -1, copy.column]
        else:
            corners = np.full((len(self.grids), len(self.low)), np.nan)
            corners[:, self.held] = [*self.grids]
        if self.copies not in ([], wider.copies):
            return False
        if not all(wider.is_on_line(copy, corners).all() for copy in wider.copies):
            return False
        sizes = wider.sizes[np.searchsorted(wider.free, self.free)]
        every = (grid.axes for grid in self.grids.values())
        return all((axes_for(sizes, a.low, a.high).step == a.step).all() for a in every)


def sum_rows(
    x: Floats, channels: Floats, bandwidth: Floats, unlinked: Sequence[int], n_jobs: int | None
) -> Patch:
    """The patch of some rows. Columns in ``unlinked`` are neither copies nor their sources."""
    patch = _with_roles(x, bandwidth, unlinked)
    grids: dict[Cell, Grid] = {}
    cells = [*patch.split(x)] if patch.held else [((), np.empty(0, np.int64))]
    _check_shape(patch, len(cells))
    inner = x if len(patch.free) == x.shape[1] else x.take(patch.free, axis=1)
    for cell, rows in cells:
        some = (inner, channels)
        if len(cells) > 1:
            some = inner.take(rows, axis=0), channels.take(rows, axis=1)
        room = MOST_BYTES - replace(patch, grids=grids).nbytes
        grids[cell] = _grid(*some, patch.sizes, room, n_jobs)
    return replace(patch, grids=grids)


def _with_roles(x: Floats, bandwidth: Floats, unlinked: Sequence[int]) -> Patch:
    if x.shape[1] == 1:
        return Patch(bandwidth, *column_ranges(x), [0], [], {})
    (low, high), some = column_ranges(x), x[:: len(x) // _GLANCE + 1]
    patch = Patch(bandwidth, low, high, [], [], {})
    for column in range(x.shape[1]):
        if all(_is_at_ends(r[:, column], low[column], high[column]).all() for r in (some, x)):
            continue
        sources = [] if column in unlinked or len(x) < _FEWEST_ON_LINE else patch.free
        for source, rises in itertools.product(sources[:MOST_COLUMNS], (True, False)):
            copy = Copy(column, source, rises)
            if source not in unlinked and all(patch.is_on_line(copy, r).all() for r in (some, x)):
                patch.copies.append(copy)
                break
        else:
            patch.free.append(column)
    return patch


def _is_at_ends(x: Floats, low: Floats, high: Floats) -> Mask:
    return (x == low) | (x == high)


def _grid(x: Floats, channels: Floats, sizes: Floats, room: int, n_jobs: int | None) -> Grid:
    if not x.shape[1]:
        return Grid(axes_for(sizes, sizes, sizes), np.empty((1, 0)), channels.sum(axis=1)[:, None])
    axes, block = _axes(sizes, *column_ranges(x)), channels[:, 0].nbytes * WIDTH ** x.shape[1]
    bins = bin_points(axes, x)
    keys = blocks_seen(axes, bins.boxes, room // block)
    check_bytes(MOST_BYTES - room + len(keys) * block)
    return spread(axes, keys, bins, channels, n_jobs)


def _axes(sizes: Floats, low: Floats, high: Floats) -> Axes:
    axes = axes_for(sizes, low, high)
    if not can_place(axes):
        raise InputError(
            f"x lies over {MOST_BANDWIDTHS:.0e} bandwidths from 0, where float64 can barely "
            "tell the rows of a window apart. Use a larger bandwidth, or subtract an origin."
        )
    return axes


def check_columns(count: int, subject: str, things: str) -> None:
    if not 1 <= count <= MOST_COLUMNS + MOST_FLAGS:
        raise InputError(
            f"A streamed smooth takes 1 to {MOST_COLUMNS} columns beside up to {MOST_FLAGS} flags, "
            f"and {subject} {count} {things}. For more, fit a sample of the rows in memory."
        )


def _check_shape(patch: Patch, cells: int) -> None:
    """Copies count, so that how the rows are cut into chunks does not decide."""
    if (count := len(patch.free) + len(patch.copies)) > MOST_COLUMNS:
        raise InputError(
            f"A streamed smooth takes 1 to {MOST_COLUMNS} columns of more than two values, and x "
            f"has {count}. For more, fit a sample of the rows in memory."
        )
    if cells > MOST_CELLS:
        raise InputError(
            f"A streamed smooth takes up to {MOST_CELLS} combinations of the values of its flags, "
            f"and x has at least {cells}. Use fewer flags, or a stream for each group of rows."
        )


def check_bytes(size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(
            f"x is scattered over so many bandwidths that its summary would pass "
            f"{MOST_BYTES / 2**30:g} GB. Use a larger bandwidth, or fit the rows in memory."
        )
