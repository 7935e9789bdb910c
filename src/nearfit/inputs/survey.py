"""What rows have shown of x's columns, from which their codings follow.

Surveys merge, so a stream ends with the origins and levels that all its rows together would have
given, however they were cut up.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearfit.errors import InputError
from nearfit.inputs import dates
from nearfit.inputs.codings import Category, Coding, Number, Time
from nearfit.inputs.columns import (
    CATEGORY,
    DATE,
    EXACT_INTEGERS,
    NUMBER,
    WALL_CLOCK,
    Column,
    label_order,
)
from nearfit.inputs.interactions import Terms
from nearfit.inputs.tables import Table
from nearfit.wording import listed

MAX_LEVELS = 5_000  # their indicators make a factor of 200 MB
# Multiples of this are floats up to 2**69, and whole days in nanoseconds are such multiples.
_ROUND_ORIGIN = 2**16


class Seen(NamedTuple):
    """One column. Times are in nanoseconds."""

    name: str
    kind: str
    low: Any = math.inf
    high: Any = -math.inf
    has_floats: bool = False
    grain: str = "D"
    zone: str | None = None
    levels: tuple[Any, ...] = ()  # in their order, with any that no row has
    used: frozenset[Any] = frozenset()

    @classmethod
    def of(cls, column: Column, ranges: bool = False) -> "Seen":
        name, values = column.name, column.values
        if column.is_label:
            used = frozenset(column.levels[place] for place in np.flatnonzero(np.bincount(values)))
            return cls(name, CATEGORY, levels=column.levels, used=used)
        if column.kind != NUMBER:
            low, grain = dates.earliest_and_grain(values)
            high = dates.earliest_and_grain(values.max(keepdims=True))[0] if ranges else low
            return cls(name, column.kind, low, high, grain=grain, zone=column.zone)
        has_floats = values.dtype.kind == "f"
        if has_floats and not ranges:
            return cls(name, NUMBER, has_floats=True)
        return cls(name, NUMBER, values.min().item(), values.max().item(), has_floats)

    def merge(self, other: "Seen") -> "Seen":
        if self.kind != other.kind:
            raise InputError(
                f"{self.name} holds a {other.kind} here, but a {self.kind} in other rows. "
                "Give it the same type in every chunk."
            )
        zones = {self.zone, other.zone} - {None, "UTC"}
        if WALL_CLOCK in zones and len(zones) > 1:
            raise InputError(
                f"{self.name} has dates with a time zone in some chunks and without in others. "
                "Give all of them one (tz_localize in pandas)."
            )
        if len(used := self.used | other.used) > MAX_LEVELS:
            raise InputError(
                f"{self.name} has over {MAX_LEVELS:,} levels, too many to code as indicators. "
                "Convert it to numbers or dates, or leave it out."
            )
        return self._replace(
            low=min(self.low, other.low),
            high=max(self.high, other.high),
            has_floats=self.has_floats or other.has_floats,
            grain=min(self.grain, other.grain, key=dates.GRAINS.__getitem__),
            zone=self.zone or other.zone,
            levels=joined_levels(self.levels, other.levels),
            used=used,
        )

    def coding(self, in_days: bool, widest_shifted: float) -> Coding:
        """Every level keeps its indicator, since the first may yet change.

        Counting in the data's own grain keeps evenly spaced times exactly evenly spaced.
        """
        if self.kind == CATEGORY:
            return Category(self.name, self._levels_used, has_baseline=False)
        is_shifted = self.kind == DATE or (
            self._is_too_long and self.high - self.low < widest_shifted
        )
        unit = dates.DAY if in_days else dates.GRAINS[self.grain]
        return self._coding(self.low if is_shifted else 0, unit)

    def lattice_coding(self, pitch: float) -> Coding:
        """With an origin that is a multiple of ``pitch``, so that sums on that lattice can move."""
        if self.kind != DATE and not self._is_too_long:
            return self._coding(0, 1)
        step = math.lcm(Fraction(pitch).numerator, _ROUND_ORIGIN)
        return self._coding(int(Fraction(self.low, step)) * step, 1)

    def extent(self) -> NDArray[Any]:
        """The least and greatest values, or each label."""
        if self.kind == CATEGORY:
            return np.fromiter(self._levels_used, object)
        if self.kind == NUMBER:
            return np.array([self.low, self.high], float)
        ticks = [end // dates.GRAINS[self.grain] for end in (self.low, self.high)]
        return np.array(ticks, f"{'M' if self.kind == DATE else 'm'}8[{self.grain}]")

    @property
    def _is_too_long(self) -> bool:
        are_integers = self.kind == NUMBER and not self.has_floats
        return are_integers and max(-self.low, self.high) > EXACT_INTEGERS

    @property
    def _levels_used(self) -> tuple[Any, ...]:
        return tuple(level for level in self.levels if level in self.used)

    def _coding(self, origin: int, unit: int) -> Coding:
        if self.kind == NUMBER:
            return Number(self.name, float(origin))
        zone = None if self.zone == WALL_CLOCK else self.zone
        return Time(self.name, self.kind, origin, unit, self.grain, zone)


@dataclass(frozen=True)
class Survey:
    columns: tuple[Seen, ...]
    named: bool
    terms: Terms = ()

    @classmethod
    def of(cls, table: Table, ranges: bool, terms: Terms = ()) -> "Survey":
        """Of complete rows. The range of floats or times costs a pass, and no layout uses it."""
        return cls(tuple(Seen.of(column, ranges) for column in table.columns), table.named, terms)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    def arranged(self, table: Table) -> Table:
        """A chunk whose columns have these names, in this order."""
        if table.names == self.names or set(table.names) != set(self.names):
            return table
        columns = dict(zip(table.names, table.columns, strict=True))
        return Table(tuple(columns[name] for name in self.names), table.named)

    def merge(self, other: "Survey") -> "Survey":
        if other == self:
            return self
        if len(other.columns) != len(self.columns):
            raise InputError(
                f"x has {len(other.columns)} column(s), but the earlier rows had "
                f"{len(self.columns)}. Give every chunk the same columns."
            )
        if self.named and other.named and self.names != other.names:
            raise InputError(
                f"x has the columns {listed(other.names)}, but the earlier rows had "
                f"{listed(self.names)}. Give the same columns, in the same order."
            )
        if self.terms != other.terms:
            raise InputError("x's interactions differ from the earlier rows'. Give the same terms.")
        first, second = (other, self) if other.named and not self.named else (self, other)
        return Survey(
            tuple(map(Seen.merge, first.columns, second.columns)), first.named, self.terms
        )


def joined_levels(a: Sequence[Any], b: Sequence[Any]) -> tuple[Any, ...]:
    """All the levels: sorted if both lists were, and otherwise in the order declared."""
    both = tuple(dict.fromkeys((*a, *b) if len(a) >= len(b) else (*b, *a)))
    if len(both) == max(len(a), len(b)) or not (_is_sorted(a) and _is_sorted(b)):
        return both
    return tuple(both[place] for place in label_order(both))


def _is_sorted(levels: Sequence[Any]) -> bool:
    return label_order(levels) == list(range(len(levels)))
