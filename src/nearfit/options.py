"""Fields of options records, and checks of single options, worded alike everywhere."""

import math
from collections.abc import Callable, Collection
from dataclasses import field
from numbers import Integral, Real
from typing import Any, NamedTuple

from nearfit.errors import InputError

# What an option says about x. A method receives it in the terms of its sample.
LENGTH = "length"  # a number or duration along x, or one for each column: in the sample's units
LENGTHS = "lengths"  # one or more lengths along a single column: as a tuple, likewise
COLUMNS = "columns"  # names or positions: as sorted positions
TERM_NAMES = "term names"  # not the user's to give: the name of each column of the sample
AXIS = "axis"  # nor is this: an Axis, with which to word errors
KINDS = "kinds"  # nor this: "number", "date", "duration" or "category", by column
LEVELS = "levels"  # nor this: how many labels each column has, or 0 if it holds numbers
TERMS = "terms"  # of an additive model: as a TermPlan for each, and for each other column
PER_ROW = "per row"  # values or column names: as the slice of the sample's x that carries them


class Axis(NamedTuple):
    """A single column of x, and how the user would say a coded place or length along it."""

    name: str = "x"
    place: Callable[[float], str] = "{:.12g}".format
    length: Callable[[float], str] = "{:.6g}".format


def about_x(role: str, default: Any = None, *, along: str | None = None) -> Any:
    """A field of an options record that refers to x, or ``along`` an option given per row."""
    return field(default=default, metadata={"role": role, "along": along})


def per_row(*, assumed: float | None = None) -> Any:
    """A field for numbers or dates that belong to each row, such as its exposure.

    They trail x's own columns, in the sample and in every point that the model is asked about.
    A query that lacks them gets the ``assumed`` value, or is refused if there is none.
    """
    return field(default=None, metadata={"role": PER_ROW, "assumed": assumed})


def one_of(name: str, value: object, allowed: Collection[str]) -> str:
    if isinstance(value, str) and value in allowed:
        return value
    raise InputError(f"{name} must be one of {', '.join(map(repr, allowed))}; got {value!r}.")


def whole_number(name: str, value: object, low: int = 0, high: float = math.inf) -> int:
    if (type(value) is int or _is_a(value, Integral)) and low <= value <= high:  # type: ignore[operator]
        return int(value)  # type: ignore[call-overload]
    limits = f"of {low} or more" if high == math.inf else f"from {low} to {high}"
    raise InputError(f"{name} must be a whole number {limits}; got {value!r}.")


def number(name: str, value: object, *, zero: bool = False, high: float = math.inf) -> float:
    """A finite number above 0 (or 0 itself, with ``zero``) and at most ``high``."""
    if type(value) is float or _is_a(value, Real):
        real = float(value)  # type: ignore[arg-type]
        if math.isfinite(real) and (real > 0 or (zero and real == 0)) and real <= high:
            return real
    limits = "of 0 or more" if zero else "above 0"
    if high < math.inf:
        limits += f" and at most {high:g}"
    raise InputError(f"{name} must be a finite number {limits}; got {value!r}.")


def confidence_level(value: object) -> float:
    if _is_a(value, Real) and 0 < value < 1:  # type: ignore[operator]
        return float(value)  # type: ignore[arg-type]
    raise InputError(f"level must lie between 0 and 1, such as 0.95; got {value!r}.")


def is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def _is_a(value: object, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)
