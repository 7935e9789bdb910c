"""Which columns of x span its space, and which only name a cell or repeat the others."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearfit.model import Floats, Ints

MOST_FLAGS = 40  # that are worth splitting the rows by
_GLANCE = 64  # rows that clear an ordinary column
_MOST_FOR_COPIES = 16  # columns searched for collinear ones
_NEARLY, _ROUNDING = 1e-6, 8e-15  # of a column's spread at a glance, and of its size in every row


class Copy(NamedTuple):
    """A column that equals ``origin[column] + (x - origin) @ slopes``, as a constant one does."""

    column: int
    origin: Floats
    slopes: Floats

    def holds(self, x: Floats) -> np.ndarray:
        gaps, sizes = x[:, self.column] - self.origin[self.column], abs(x[:, self.column])
        for other in np.flatnonzero(self.slopes):
            gaps -= self.slopes[other] * (x[:, other] - self.origin[other])
            sizes += abs(self.slopes[other]) * (abs(x[:, other]) + abs(self.origin[other]))
        return abs(gaps) <= _ROUNDING * (sizes + abs(self.origin[self.column])) * self.slopes.any()


class Columns(NamedTuple):
    free: list[int]
    flags: list[int]  # of two values
    copies: list[Copy]

    @property
    def can_shrink(self) -> bool:
        return bool(self.free and (self.flags or self.copies))


def classify(x: Floats) -> Columns:
    """With few rows for its columns, any of this could be chance, and so all count as free."""
    rows, count = x.shape
    if count == 1 or rows < 4 * count:
        return Columns(list(range(count)), [], [])
    found, some = Columns([], [], []), x[:: rows // _GLANCE + 1]
    may_be_few = ((some == some.min(axis=0)) | (some == some.max(axis=0))).all(axis=0)
    for column, values in enumerate(x.T):
        low, high = (values.min(), values.max()) if may_be_few[column] else (-np.inf, np.inf)
        if low == high:
            found.copies.append(Copy(column, x[0], np.zeros(count)))
        elif may_be_few[column] and ((values == low) | (values == high)).all():
            found.flags.append(column)
        elif copy := _as_copy(x, some, column, found.free):
            found.copies.append(copy)
        else:
            found.free.append(column)
    return found


def _as_copy(x: Floats, some: Floats, column: int, earlier: list[int]) -> Copy | None:
    if not 0 < len(earlier) < _MOST_FOR_COPIES:
        return None
    offsets = some[:, [*earlier, column]] - some[0, [*earlier, column]]
    sizes = abs(offsets).max(axis=0)
    if not (np.isfinite(sizes).all() and sizes.all()):
        return None
    basis, target = offsets[:, :-1] / sizes[:-1], offsets[:, -1] / sizes[-1]
    scaled = np.linalg.lstsq(basis, target)[0]
    if abs(target - basis @ scaled).max() > _NEARLY:
        return None
    slopes = np.zeros(x.shape[1])
    slopes[earlier] = scaled * sizes[-1] / sizes[:-1]
    copy = Copy(column, some[0], slopes)
    return copy if copy.holds(x).all() else None


def cells_of(codes: Ints, counts: Ints | list[int]) -> Iterator[tuple[tuple[int, ...], Ints]]:
    """Each distinct column of ``codes`` with the rows that have it. Row k is below counts[k]."""
    cell, size = np.zeros(codes.shape[1], np.int64), 1
    for code, count in zip(codes, counts, strict=True):
        cell, size = cell * count + code, size * int(count)
        if size > 1 << 31:
            cell, size = np.unique(cell, return_inverse=True)[1], len(cell)
    order = cell.astype(np.min_scalar_type(size)).argsort(kind="stable")  # small integers by radix
    for rows in np.split(order, np.flatnonzero(np.diff(cell[order])) + 1) if len(cell) else ():
        yield tuple(codes[:, rows[0]].tolist()), rows
