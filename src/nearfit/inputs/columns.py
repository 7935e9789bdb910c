"""One column of user data as numbers, dates, durations or labels, with its gaps marked."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import compress
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearfit.errors import InputError
from nearfit.model import Floats, Ints

Mask: TypeAlias = NDArray[np.bool_]

NUMBER, DATE, DURATION, TEXT, CATEGORY = "number", "date", "duration", "text", "category"
EXACT_INTEGERS = 2**53  # float64 holds every integer up to this
WALL_CLOCK = "wall clock"  # the zone of dates that could have named one, and did not

_NUMBERS = (Real, Decimal, np.bool_)
_DATES = (dt.date, np.datetime64)
_DURATIONS = (dt.timedelta, np.timedelta64)


@dataclass(frozen=True, eq=False)
class Column:
    """Values of one kind. They may be the caller's own memory, so nothing writes to them."""

    name: str
    kind: str
    values: NDArray[Any]  # floats, integers, times, or for labels the places in `levels`
    absent: Mask | None = None  # the gaps of integers and labels; others have NaN or NaT
    levels: tuple[Any, ...] = ()
    zone: str | None = None  # dates are held in UTC; None for NumPy's own, which have no zone

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_label(self) -> bool:
        return self.kind in (TEXT, CATEGORY)

    def take(self, rows: Ints | Mask) -> "Column":
        absent = None if self.absent is None else self.absent[rows]
        return replace(self, values=self.values[rows], absent=absent)

    def gaps(self) -> Mask:
        if self.values.dtype.kind in "fMm":
            return np.isnan(self.values)
        return np.zeros(len(self), bool) if self.absent is None else self.absent

    def floats(self) -> Floats:
        values = self.values.astype(np.float64, copy=False)
        return values if self.absent is None else np.where(self.absent, np.nan, values)

    def refusal(self, before: str, after: str) -> InputError:
        """An error around the value that best shows why this is not a column of numbers."""
        suspects = ~self.gaps()
        if self.is_label:
            wordy = np.array([not reads_as_number(level) for level in self.levels])
            suspects &= wordy[self.values] if wordy.any() else True
        row = int(suspects.argmax())
        value = self.values[row]
        shown = repr(self.levels[value]) if self.is_label else value
        return InputError.in_cell(self.name, row, f"{before} the {self.kind} {shown}", after)


def from_array(name: str, array: NDArray[Any]) -> Column:
    """A column from a one-dimensional array of any dtype, masked or not."""
    if type(array) is not np.ndarray:
        mask = np.ma.getmaskarray(array)
        if array.dtype.kind in "OUS":  # whatever lies under the mask must not decide the kind
            return from_objects(name, array.tolist())
        return _without(from_array(name, np.asarray(array)), mask)
    kind = array.dtype.kind
    if kind == "f":
        return Column(name, NUMBER, array.astype(np.float64, copy=False))
    if kind in "iub":
        return Column(name, NUMBER, array)
    if kind in "Mm":
        return Column(name, DATE if kind == "M" else DURATION, array)
    if kind in "OUST":
        return from_objects(name, (array.astype(str) if kind == "S" else array).tolist())
    raise InputError(f"{name} holds values of type {array.dtype}; only real numbers can be fitted.")


def _without(column: Column, mask: Mask) -> Column:
    if column.values.dtype.kind in "fMm":
        return replace(column, values=np.where(mask, gap_for(column.values), column.values))
    return replace(column, absent=mask | column.gaps())


def gap_for(values: NDArray[Any]) -> Any:
    """What stands for a missing value in an array of this dtype."""
    if values.dtype.kind in "Mm":
        return np.array("NaT", values.dtype)
    return None if values.dtype.kind == "O" else np.nan


def from_objects(name: str, items: list[Any]) -> Column:
    """A column from Python objects, whose kind is the one that they all share."""
    types = set(map(type, items))
    if types == {str}:
        return _from_present(name, items, types)
    try:
        absent = np.fromiter(map(_is_missing, items), bool, len(items))
        present = list(compress(items, ~absent))
        column = _from_present(name, present, set(map(type, present)))
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"{name} must hold one number, date or label in each row ({error})."
        ) from None
    if not absent.any():
        return column
    values = np.zeros(len(items), column.values.dtype)
    values[~absent] = column.values
    return _without(replace(column, values=values), absent)


def _is_missing(item: Any) -> bool:
    return item is None or type(item).__name__ in ("NAType", "MaskedConstant") or item != item


def _from_present(name: str, items: list[Any], types: set[type]) -> Column:
    def all_are(kinds: Any) -> bool:
        return all(issubclass(found, kinds) for found in types)

    if types and all_are(_DURATIONS):  # before numbers: NumPy counts a duration as an integer
        return Column(name, DURATION, np.array([as_timedelta64(item) for item in items]))
    if all_are(_NUMBERS):
        whole = np.array(items) if types and all_are(Integral) else None
        fits = whole is not None and whole.dtype.kind in "iub"
        return Column(name, NUMBER, np.array(items, None if fits else np.float64))
    if all_are(_DATES):
        return _from_dates(name, items)
    if all_are(dt.time):  # times of day, as the time since midnight
        moments = (dt.datetime.combine(dt.date.min, item, None) for item in items)
        return from_objects(name, [moment - dt.datetime.min for moment in moments])
    if all(hasattr(found, "to_timestamp") for found in types):  # pandas periods
        return _from_dates(name, [item.to_timestamp() for item in items])
    places = {level: place for place, level in enumerate(dict.fromkeys(items))}
    codes = np.fromiter(map(places.__getitem__, items), np.int64, len(items))
    return from_codes(name, TEXT, codes, list(places))


def as_timedelta64(item: Any) -> np.timedelta64:
    # NumPy would cut a pandas duration to microseconds.
    return item.to_timedelta64() if hasattr(item, "to_timedelta64") else np.timedelta64(item)


def _from_dates(name: str, items: list[Any]) -> Column:
    zones = {getattr(item, "tzinfo", None) is not None for item in items}
    if len(zones) > 1:
        raise InputError(f"{name} mixes dates with and without a time zone; give all of them one.")
    zone: str | None = str(items[0].tzinfo) if True in zones else WALL_CLOCK
    if isinstance(items[0], np.datetime64):
        zone = None
    return Column(name, DATE, np.array([_as_datetime64(item) for item in items]), zone=zone)


def _as_datetime64(item: Any) -> np.datetime64:
    if hasattr(item, "to_datetime64"):
        return item.to_datetime64()
    if getattr(item, "tzinfo", None) is not None:
        item = item.astimezone(dt.UTC).replace(tzinfo=None)
    return np.datetime64(item)


def from_codes(
    name: str, kind: str, codes: Ints, levels: Sequence[Any], *, ordered: bool = False
) -> Column:
    """A column of labels from each row's place in ``levels``, or -1. Levels get sorted."""
    levels = [plain_label(level) for level in levels]
    absent = codes < 0
    if not levels:
        return Column(name, NUMBER, np.full(len(codes), np.nan))
    if not ordered:
        order = label_order(levels)
        codes, levels = np.argsort(order)[codes], [levels[place] for place in order]
    return Column(name, kind, codes, absent if absent.any() else None, tuple(levels))


def label_order(levels: Sequence[Any]) -> list[int]:
    """The places that sort some labels: as text, if they cannot be compared."""
    try:
        return sorted(range(len(levels)), key=levels.__getitem__)
    except TypeError:
        return sorted(range(len(levels)), key=lambda place: str(levels[place]))


def plain_label(label: Any) -> Any:
    """A label as a built-in value, so that it is equal across libraries and can be saved."""
    if type(label) in (str, int, float, bool, dt.date, dt.timedelta):
        return label
    if isinstance(label, tuple):
        return tuple(map(plain_label, label))
    if hasattr(label, "to_timestamp"):
        label = label.to_timestamp()
    if isinstance(label, _DATES):
        moment = _as_datetime64(label)
        daily = np.datetime_data(moment.dtype)[0] in "YMWD"
        plain = moment.astype("M8[D]" if daily else "M8[us]").item()
        return plain if getattr(label, "tzinfo", None) is None else plain.replace(tzinfo=dt.UTC)
    if isinstance(label, _DURATIONS):
        return as_timedelta64(label).astype("m8[us]").item()
    return label.item() if isinstance(label, np.number | np.bool_) else str(label)


def reads_as_number(label: Any) -> bool:
    try:
        float(label)
    except (TypeError, ValueError):
        return False
    return True
