"""Arithmetic on dates and durations, done in integers for as long as possible."""

import datetime as dt
import re
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearfit.errors import InputError
from nearfit.inputs.columns import as_timedelta64
from nearfit.model import Floats, Ints

SECOND = 10**9  # lengths of time are counted in nanoseconds
DAY = 86_400 * SECOND
YEAR = 365 * DAY + DAY // 4
GRAINS = {"D": DAY, "s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}

_UNITS = {
    "year": (YEAR, "y", "yr"),
    "quarter": (YEAR // 4, "q"),
    "month": (YEAR // 12, "mo"),
    "week": (7 * DAY, "w", "wk"),
    "day": (DAY, "d"),
    "hour": (3600 * SECOND, "h", "hr"),
    "minute": (60 * SECOND, "m", "min"),
    "second": (SECOND, "s", "sec"),
    "millisecond": (10**6, "ms"),
    "microsecond": (10**3, "us", "µs"),
    "nanosecond": (1, "ns"),
}
_LENGTHS: dict[Any, Any] = {
    word: length for name, (length, *short) in _UNITS.items() for word in (name, *short)
}
_PART = re.compile(r"\s*(\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})?\s*([^\W\d]+)\s*")


def is_duration(value: object) -> bool:
    return isinstance(value, str | dt.timedelta | np.timedelta64)


def nanoseconds(option: str, value: object) -> Fraction:
    """The length of a duration such as "30d", "1h30min", "year" or a timedelta."""
    length = None
    if isinstance(value, str):
        length = _parse(value)
    elif is_duration(value) and value == value:
        duration = np.atleast_1d(as_timedelta64(value))
        if np.datetime_data(duration.dtype)[0] != "generic":
            seconds, rest = _split(duration)
            length = Fraction(int(seconds[0]) * SECOND + int(rest[0]))
    if length is None or length < 0:
        raise InputError(
            f"{option} must be a positive duration, since x holds dates or durations: a timedelta, "
            f"or text such as '30d', '12h', '90min', '6mo' or '1y'; got {value!r}."
        )
    return length


def _parse(text: str) -> Fraction | None:
    total, position = Fraction(0), 0
    while part := _PART.match(text, position):
        count, word = part[1] or 1, part[2].lower()
        length = _LENGTHS.get(word) or (len(word) > 2 and _LENGTHS.get(word.removesuffix("s")))
        if not length or part[2] in ("M", "MS"):  # months to some, and far less to others
            return None
        total, position = total + Fraction(count) * length, part.end()
    return total if text and position == len(text) else None


def in_words(length: float) -> str:
    """A number of nanoseconds as a person would say it."""
    if length >= 3 * YEAR or length % YEAR == 0:
        name = "year"
    else:
        names = list(_UNITS)
        name = next((n for n in names[names.index("day") :] if length >= _LENGTHS[n]), names[-1])
    count = length / _LENGTHS[name]
    return f"{count:.5g} {name}{'' if count == 1 else 's'}"


def as_duration(length: float) -> np.timedelta64:
    """A number of nanoseconds in the coarsest unit that holds it, or the finest that can."""
    whole = round(min(length, 2.0**62 * DAY))
    grain = next(g for g, size in GRAINS.items() if not whole % size or whole > 2**45 * size)
    return np.timedelta64(whole // GRAINS[grain], grain)  # type: ignore[call-overload]


def as_date(moment: int, zone: str | None) -> str:
    """Nanoseconds since 1970 as ISO 8601 text."""
    grain = next(grain for grain, size in GRAINS.items() if not moment % size)
    text = str(np.array(moment // GRAINS[grain], f"M8[{grain}]"))
    return text if zone is None else f"{text} UTC"


def _split(times: NDArray[Any]) -> tuple[Ints, Ints]:
    """Whole seconds and the nanoseconds beyond them, which no range of dates overflows."""
    unit = np.datetime_data(times.dtype)[0]
    if unit not in ("ms", "us", "ns"):
        unit = "ns" if unit in ("ps", "fs", "as") else "s"
    ticks = times.astype(f"{times.dtype.kind}8[{unit}]", copy=False).view(np.int64)
    per_second = SECOND // GRAINS[unit]
    seconds = ticks // per_second
    return seconds, (ticks - seconds * per_second) * GRAINS[unit]


def earliest_and_grain(times: NDArray[Any]) -> tuple[int, str]:
    """The first time in nanoseconds, and the coarsest unit in which all times are whole."""
    first, beyond = _split(times.min(keepdims=True))
    seconds, rest = _split(times)
    if rest.any():
        grain = next(unit for unit in ("ms", "us", "ns") if _divides(GRAINS[unit], rest))
    else:
        grain = "D" if _divides(DAY // SECOND, seconds) else "s"
    return int(first[0]) * SECOND + int(beyond[0]), grain


def _divides(size: int, counts: Ints) -> bool:
    return bool((counts // size * size == counts).all())  # several times faster than %


def elapsed(times: NDArray[Any], origin: int, unit: int) -> Floats:
    """Units of time since an origin. Every way to write the same instant gives the same float."""
    seconds, rest = _split(times)
    origin_seconds, origin_rest = divmod(origin, SECOND)
    counts = ((seconds - origin_seconds) * float(SECOND) + (rest - origin_rest)) / unit
    counts[np.isnat(times)] = np.nan
    return counts
