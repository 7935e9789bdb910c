"""Rows sorted into the groups that ``by`` names."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearfit.errors import InputError
from nearfit.inputs.columns import CATEGORY, NUMBER, WALL_CLOCK, Column, plain_label
from nearfit.inputs.tables import Table
from nearfit.model import Ints


@dataclass(frozen=True, eq=False)
class Grouping:
    """The columns that ``by`` named, and the key of each group."""

    names: tuple[str, ...]
    named: bool
    keys: tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Partition:
    """Row numbers, group after group and rising within each."""

    order: Ints
    bounds: Ints  # group g is order[bounds[g] : bounds[g + 1]]

    @classmethod
    def of(cls, codes: Ints, groups: int) -> "Partition":
        """From each row's group number; rows numbered -1 belong to none."""
        shifted = codes + 1
        ends = np.cumsum(np.bincount(shifted, minlength=groups + 1))
        if (codes[1:] >= codes[:-1]).all():
            order = np.arange(len(codes))
        else:  # NumPy sorts integers of up to 16 bits in linear time
            order = np.argsort(shifted.astype(np.min_scalar_type(groups)), kind="stable")
        return cls(order[ends[0] :], ends - ends[0])

    def __getitem__(self, group: int) -> Ints:
        return self.order[self.bounds[group] : self.bounds[group + 1]]

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def groups_holding(self, rows: Ints) -> list[int]:
        places = np.flatnonzero(np.isin(self.order, rows))
        return np.unique(np.searchsorted(self.bounds, places, side="right") - 1).tolist()

    def keeping(self, kept: NDArray[np.bool_]) -> "Partition":
        """The same groups with only the rows that a mask marks."""
        stays = kept[self.order]
        return Partition(self.order[stays], np.concatenate([[0], np.cumsum(stays)])[self.bounds])


def as_labels(column: Column) -> Column:
    """Any column as labels: one level for each distinct value."""
    if column.is_label:
        return column
    gaps = column.gaps()
    if gaps.any():
        codes = np.zeros(len(column), np.int64)
        distinct, codes[~gaps] = _distinct(column.values[~gaps])
    else:
        distinct, codes = _distinct(column.values)
    levels = list(map(plain_label, distinct)) if distinct.dtype.kind in "Mm" else distinct.tolist()
    if distinct.dtype.kind in "Mm" and len(set(levels)) < len(levels):
        raise InputError(
            f"{column.name} holds times under a microsecond apart, which labels cannot tell "
            "apart. Round them, or convert them to integers."
        )
    if column.zone not in (None, WALL_CLOCK):
        levels = [level.replace(tzinfo=UTC) for level in levels]
    return Column(column.name, CATEGORY, codes, gaps if gaps.any() else None, tuple(levels))


def _distinct(values: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """The distinct values in order, and each value's place among them."""
    if values.dtype.kind == "i" and len(values):
        low, high = int(values.min()), int(values.max())
        if high - low <= 4 * len(values):  # counting is far quicker than sorting
            offsets = values.astype(np.int64, copy=False) - low
            seen = np.bincount(offsets) > 0
            return np.flatnonzero(seen) + low, (np.cumsum(seen) - 1)[offsets]
    return np.unique(values, return_inverse=True)


def group_labels(by: Table) -> Column:
    """One label for each row, a tuple if there are several columns, with no unused level."""
    first, *others = map(as_labels, by.columns)
    codes, gaps = first.values, first.gaps()
    keys: Sequence[Any] = [(level,) for level in first.levels] if others else first.levels
    for other in others:
        gaps, size = gaps | other.gaps(), max(len(other.levels), 1)
        pairs = as_labels(Column("by", NUMBER, codes * size + other.values, gaps))
        keys = [(*keys[pair // size], other.levels[pair % size]) for pair in pairs.levels]
        codes = pairs.values
    if not others and by.columns[0].kind == CATEGORY:  # it may declare levels that it lacks
        seen = as_labels(Column("by", NUMBER, codes, gaps))
        codes, keys = seen.values, [keys[place] for place in seen.levels]
    return Column("by", CATEGORY, np.where(gaps, -1, codes), gaps, tuple(keys))
