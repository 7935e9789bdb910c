"""The only classes that a file may name, and the types that their fields must have."""

import dataclasses
from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from types import UnionType
from typing import Any, NamedTuple, Union, get_args, get_origin, get_type_hints

import numpy as np

from nearfit.storage import checks


class Record(NamedTuple):
    home: str  # imported on first use, so that loading a linear fit does not load the compiler
    check: Callable[[Any], None] | None = None


# Files hold these names, so a name never changes; a class may move.
RECORDS = {
    "sample": Record("model.Sample", checks.sample),
    "selection": Record("model.Selection", checks.selection),
    "column": Record("inputs.columns.Column", checks.column),
    "table": Record("inputs.tables.Table", checks.table),
    "number": Record("inputs.codings.Number"),
    "time": Record("inputs.codings.Time", checks.time),
    "category": Record("inputs.codings.Category"),
    "layout": Record("inputs.layout.Layout"),
    "rows": Record("inputs.rows.Rows", checks.rows),
    "weightless": Record("inputs.rows.Weightless", checks.weightless),
    "grouping": Record("inputs.groups.Grouping"),
    "partition": Record("inputs.groups.Partition", checks.partition),
    "window": Record("engine.interface.Window", checks.window),
    "local": Record("smoothing.model.LocalModel", checks.local),
    "lowess": Record("methods.lowess.LowessModel", checks.lowess),
    "automatic": Record("methods.auto.model.AutomaticModel", checks.automatic),
    "loess": Record("methods.loess.model.LoessModel", checks.loess),
    "axes": Record("engine.space.axes.Axes", checks.axes),
    "grid": Record("engine.space.grid.Grid", checks.grid),
    "stream": Record("methods.stream.model.StreamModel", checks.stream),
    "basis": Record("linear.basis.Basis", checks.basis),
    "linear": Record("linear.model.LinearModel", checks.linear),
    "descent": Record("linear.model.DescentModel", checks.linear),
}
_NAMES = {f"nearfit.{record.home}": name for name, record in RECORDS.items()}


def name_of(record: Any) -> str | None:
    return _NAMES.get(f"{type(record).__module__}.{type(record).__name__}")


def take_apart(record: Any) -> tuple[str, dict[str, Any]]:
    name = name_of(record)
    if name is None:
        raise TypeError(f"A {type(record).__name__} cannot be saved: it is not a known record.")
    return name, {field: getattr(record, field) for field in _class_and_fields(name)[1]}


def put_together(name: str, values: dict[str, Any]) -> Any:
    if name not in RECORDS:
        raise ValueError(f"unknown record {name!r}")
    cls, fields = _class_and_fields(name)
    for field, value in values.items():
        if field not in fields or not conforms(value, fields[field]):
            raise ValueError(f"{name}.{field} is of the wrong type")
    record = cls(**values)
    if check := RECORDS[name].check:
        check(record)
    return record


@cache
def _class_and_fields(name: str) -> tuple[Any, dict[str, Any]]:
    module, _, title = RECORDS[name].home.rpartition(".")
    cls = getattr(import_module(f"nearfit.{module}"), title)
    names = getattr(cls, "_fields", None) or [field.name for field in dataclasses.fields(cls)]
    hints = get_type_hints(cls)
    return cls, {field: hints[field] for field in names}


def conforms(value: Any, hint: Any) -> bool:
    """Whether a value is what an annotation promises."""
    origin, arguments = get_origin(hint), get_args(hint)
    if hint is Any:
        return True
    if hint is float:
        return type(value) in (float, int)
    if origin is None:
        return isinstance(value, hint)
    if hasattr(origin, "__value__"):  # an alias made by a type statement, as NumPy 2.5's NDArray is
        return conforms(value, origin.__value__[arguments])
    if origin in (Union, UnionType):
        return any(conforms(value, option) for option in arguments)
    if not isinstance(value, origin):
        return False
    if origin is np.ndarray:
        (scalar,) = get_args(arguments[1])
        return scalar is Any or value.dtype == scalar
    if origin is Mapping:
        return all(conforms(item, arguments[1]) for item in value.values())
    hints = arguments[:1] * len(value) if arguments[-1] is ... else arguments
    return len(value) == len(hints) and all(map(conforms, value, hints))
