"""How one column becomes float64, the same way at every later prediction, and back again."""

import datetime as dt
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearfit.errors import InputError
from nearfit.inputs import dates
from nearfit.inputs.columns import (
    CATEGORY,
    DATE,
    NUMBER,
    TEXT,
    WALL_CLOCK,
    Column,
    from_objects,
)
from nearfit.inputs.groups import as_labels
from nearfit.model import Floats, Ints
from nearfit.wording import listed


@dataclass(frozen=True, eq=False)
class Number:
    """Numbers as they are, or measured from an origin if they are integers too long for floats."""

    name: str
    origin: float = 0.0
    kind: ClassVar[str] = NUMBER

    @property
    def terms(self) -> tuple[str, ...]:
        return (f"({self.name} - {self.origin:.0f})" if self.origin else self.name,)

    def encode(self, column: Column) -> Floats:
        if column.kind != NUMBER:
            return _nothing_or_refuse(self.name, "numbers", column)
        if not self.origin:
            return column.floats()
        if column.values.dtype.kind not in "iu" or column.values.itemsize < 8:
            return column.floats() - self.origin
        low_bits = column.values & 0xFFFF  # both parts are exact as floats
        return np.where(column.gaps(), np.nan, (column.values - low_bits) - self.origin + low_bits)

    def decode(self, block: Floats) -> NDArray[Any]:
        return block[:, 0] + self.origin


@dataclass(frozen=True, eq=False)
class Time:
    """Dates as the time since the earliest one, or durations as they are."""

    name: str
    kind: str
    origin: int  # nanoseconds since 1970 in UTC
    unit: int  # the nanoseconds in 1.0
    grain: str  # the coarsest NumPy unit that holds the training values
    zone: str | None

    @property
    def terms(self) -> tuple[str, ...]:
        return (self.name,)

    def encode(self, column: Column) -> Floats:
        if column.kind == TEXT and self.kind == DATE:
            column = parse_dates(column)
        if column.kind != self.kind:
            return _nothing_or_refuse(self.name, f"{self.kind}s", column)
        if column.zone == WALL_CLOCK and self.zone not in (None, "UTC"):
            raise InputError(
                f"{self.name} was fitted in the time zone {self.zone}, and these dates have none, "
                "so their instants are unknown. Give them a zone (tz_localize in pandas)."
            )
        return dates.elapsed(column.values, self.origin, self.unit)

    def decode(self, block: Floats) -> NDArray[Any]:
        size = dates.GRAINS[self.grain]
        whole, rest = divmod(self.origin, size)
        ticks = np.rint(block[:, 0] * (self.unit / size) + rest / size).astype(np.int64) + whole
        return ticks.view(f"{'M' if self.kind == DATE else 'm'}8[{self.grain}]")


@dataclass(frozen=True, eq=False)
class Category:
    """Labels as indicators, one for each level but the baseline."""

    name: str
    levels: tuple[Any, ...]
    has_baseline: bool  # whether the first level is left to the intercept
    kind: ClassVar[str] = CATEGORY

    @property
    def terms(self) -> tuple[str, ...]:
        return tuple(f"{self.name}[{level}]" for level in self.levels[self.has_baseline :])

    def places(self, column: Column) -> Ints:
        """Each row's place among the levels; -1 if it is missing or was never seen."""
        return places_among(self.levels, as_labels(column))

    def _known_places(self, column: Column) -> Ints:
        places = self.places(column)
        unseen = (places < 0) & ~column.gaps()
        if unseen.any():
            row, labels = int(unseen.argmax()), as_labels(column)
            raise InputError.in_cell(
                self.name,
                row,
                f"{self.name} has the level {labels.levels[labels.values[row]]!r}",
                f", which the fit never saw. It knows {listed(self.levels)}.",
            )
        return places

    def encode(self, column: Column) -> Floats:
        places = self._known_places(column)
        block = (places[:, None] == np.arange(self.has_baseline, len(self.levels))).astype(float)
        block[places < 0] = np.nan
        return block

    def decode(self, block: Floats) -> NDArray[Any]:
        places = block @ np.arange(self.has_baseline, len(self.levels))
        return np.fromiter(self.levels, object)[np.rint(places).astype(np.int64)]


@dataclass(frozen=True, eq=False)
class Label(Category):
    """Labels in one column, as their places among the levels."""

    has_baseline: bool = False

    @property
    def terms(self) -> tuple[str, ...]:
        return (self.name,)

    def encode(self, column: Column) -> Floats:
        places = self._known_places(column)
        return np.where(places < 0, np.nan, places)

    def decode(self, block: Floats) -> NDArray[Any]:
        return np.fromiter(self.levels, object)[block[:, 0].astype(np.int64)]


Coding: TypeAlias = Number | Time | Category


def places_among(known: tuple[Any, ...], labels: Column) -> Ints:
    places = {level: place for place, level in enumerate(known)}
    translated = np.array([*(places.get(level, -1) for level in labels.levels), -1])
    return translated[np.where(labels.gaps(), -1, labels.values)]


def _nothing_or_refuse(name: str, expected: str, column: Column) -> Floats:
    if column.gaps().all():  # a column of nulls has no kind of its own
        return np.full(len(column), np.nan)
    raise column.refusal(
        f"{name} was fitted on {expected}, so it needs {expected} here too; got", "."
    )


def parse_dates(column: Column) -> Column:
    """ISO 8601 text as dates. Any other text is left as it is, for the caller to refuse."""
    try:
        parsed = [dt.datetime.fromisoformat(level) for level in column.levels]
    except (TypeError, ValueError):
        return column
    levels = from_objects(column.name, [*parsed, None])
    return levels.take(np.where(column.gaps(), -1, column.values))
