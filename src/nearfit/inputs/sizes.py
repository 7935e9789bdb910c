"""Options that refer to x's columns, put in terms of the coded sample."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nearfit.errors import InputError
from nearfit.inputs import dates
from nearfit.inputs.codings import Coding, Time
from nearfit.inputs.columns import WALL_CLOCK
from nearfit.inputs.layout import Layout
from nearfit.options import Axis, is_auto, whole_number
from nearfit.wording import listed


def size_in_x(option: str, value: Any, layout: Layout) -> Any:
    """A length along x, or one for each column, in the sample's units."""
    if value is None or (layout.is_plain and type(value) is float) or is_auto(value):
        return value
    if hasattr(value, "to_dict") and layout.named:  # a pandas series, such as frame.std() / 4
        value = value.to_dict()
    if 0 < len(layout.axes) < len(layout.codings):  # labels have no size
        layout = Layout(layout.axes, layout.named)
    if isinstance(value, Mapping):
        if set(map(str, value)) != set(layout.names):
            raise InputError(f"{option} needs an entry for each of {listed(layout.names)}.")
        by_name = {str(name): size for name, size in value.items()}
        value = [by_name[name] for name in layout.names]
    if _is_several(value):
        if len(value) != len(layout.codings):
            raise InputError(
                f"{option} must be one size, or one for each of x's {len(layout.codings)} "
                f"column(s); got {len(value)}."
            )
        sizes = [_size(option, v, coding) for v, coding in zip(value, layout.codings, strict=True)]
        return sizes[0] if len(sizes) == 1 else tuple(sizes)
    return [_size(option, value, coding) for coding in layout.codings][0]  # noqa: RUF015 (checks all)


def lengths_along_x(option: str, value: Any, layout: Layout) -> tuple[Any, ...]:
    """One or several lengths along the first column."""
    given = () if value is None else value if _is_several(value) else [value]
    return tuple(_size(option, length, layout.codings[0]) for length in given)


def axis_of(layout: Layout) -> Axis:
    coding = layout.codings[0]
    if not isinstance(coding, Time):
        return Axis(coding.name, lambda x: f"{coding.decode(np.array([[x]]))[0]:.12g}")
    zone = "" if coding.zone in (None, WALL_CLOCK) else " UTC"
    return Axis(
        coding.name,
        lambda x: f"{coding.decode(np.array([[x]]))[0]}{zone}",
        lambda length: _time_in_words(length * coding.unit),
    )


def _time_in_words(nanoseconds: float) -> str:
    months = nanoseconds / (dates.YEAR / 12)
    if 0.5 < months < 11.5 and abs(months - round(months)) < 1e-9:
        return f"{round(months)} month{'s' * (months > 1.5)}"
    return dates.in_words(round(min(nanoseconds, 1e300)))


def _is_several(value: Any) -> bool:
    return isinstance(value, list | tuple) or np.ndim(value) > 0


def _size(option: str, value: Any, coding: Coding) -> Any:
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    if not isinstance(coding, Time):
        if dates.is_duration(value):
            raise InputError(
                f"{option} must be a number, since {coding.name} holds numbers; got {value!r}."
            )
        return value
    if not dates.is_duration(value) and value == 0:
        return 0.0
    return float(dates.nanoseconds(option, value) / coding.unit)


def column_positions(option: str, value: Any, layout: Layout) -> tuple[int, ...]:
    """Columns given by name or position, one or several."""
    if type(value) is tuple and not value:
        return value
    chosen = () if value is None else [value] if np.ndim(value) == 0 else value
    positions = set()
    for column in chosen:
        if not isinstance(column, str):
            positions.add(whole_number(option, column, 0, len(layout.names) - 1))
        elif column in layout.names:
            positions.add(layout.names.index(column))
        else:
            raise InputError(f"{option} names {column!r}, but x has only {listed(layout.names)}.")
    return tuple(sorted(positions))
