"""Reading the entries of a file. Compiled code checks no bounds, so that is done here for it."""

import datetime as dt
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from nearfit.model import Sample, Selection
from nearfit.options import whole_number

Entry: TypeAlias = dict[str, Any]

PROBES = 5  # points at which answers are stored: enough to show a changed rule, and quick


class Schema(NamedTuple):
    """How one kind of model is saved. A kind and its keys never change once they are released."""

    kind: str
    model: type
    fits: tuple[str, ...]  # the kinds of fit that may hold it
    write: Callable[[Any], Entry]
    read: Callable[[Entry, tuple[str, ...]], Any]  # given the names of the coded columns of x
    probes: Callable[[Any], Sample] | None = None  # if loading recomputes it: rows to check that at


def some_rows(model: Any) -> Sample:
    return probe_rows(model.sample)


def probe_rows(sample: Sample) -> Sample:
    """Evenly spaced rows, and that of the largest y, which sets the size of rounding errors."""
    rows = [*np.linspace(0, len(sample.y) - 1, PROBES).astype(int), abs(sample.y).argmax()]
    return Sample(sample.x[rows], sample.y[rows], None)


def require(condition: Any, subject: str) -> None:
    if not condition:
        raise ValueError(f"inconsistent {subject}")


def within(values: Any, stop: float) -> bool:
    return bool(((values >= 0) & (values < stop)).all())


def typed(entry: Entry, key: str, kind: Any) -> Any:
    require(isinstance(entry[key], kind), key)
    return entry[key]


def real(entry: Entry, key: str) -> float:
    return float(typed(entry, key, float | int))


def several(entry: Entry, key: str, kind: Any) -> tuple[Any, ...]:
    items = tuple(typed(entry, key, list | tuple))
    require(all(isinstance(item, kind) for item in items), key)
    return items


def array(
    entry: Entry, key: str, *shape: int | None, dtype: Any = np.float64, optional: bool = False
) -> Any:
    """An array of this shape, in which None stands for any length."""
    if optional and entry[key] is None:
        return None
    found = typed(entry, key, np.ndarray)
    require(found.dtype == dtype and found.ndim == len(shape), key)
    require(
        all(wanted in (None, size) for wanted, size in zip(shape, found.shape, strict=True)), key
    )
    return found


def label(value: Any) -> Any:
    """A level or a group's key, in which JSON has turned any tuple into a list."""
    return tuple(map(label, value)) if isinstance(value, list) else value


def untagged(item: Entry) -> Any:
    """The value that an object such as {"date": "2020-01-31"} stands for, or else the object."""
    match list(item.items()) if len(item) == 1 else None:
        case [("float", str(text))]:
            return float(text)
        case [("date", str(text))]:
            return dt.date.fromisoformat(text)
        case [("datetime", str(text))]:
            return dt.datetime.fromisoformat(text)
        case [("microseconds", int(count))]:
            return dt.timedelta(microseconds=count)
    return item


def write_sample(sample: Sample) -> Entry:
    return {"x": sample.x, "y": sample.y, "weights": sample.weights}


def read_sample(entry: Entry, columns: int, zero_weights: bool = False) -> Sample:
    x = array(entry, "x", None, columns)
    y, weights = array(entry, "y", len(x)), array(entry, "weights", len(x), optional=True)
    require(x.size and np.isfinite(x).all() and np.isfinite(y).all(), "values of x and y")
    if weights is not None:
        require(
            within(weights, np.inf) and (weights.any() if zero_weights else weights.all()),
            "weights",
        )
    return Sample(x, y, weights)


def write_selection(selection: Selection | None) -> Entry | None:
    if selection is None:
        return None
    return {
        "candidates": dict(selection.candidates),
        "training_error": selection.training_error,
        "validation_error": selection.validation_error,
        "criterion": selection.criterion,
        "chosen": selection.chosen,
        "at_bound": selection.at_bound,
    }


def read_selection(entry: Entry | None) -> Selection | None:
    if entry is None:
        return None
    training_error, candidates = array(entry, "training_error", None), entry["candidates"]
    count = len(training_error)
    require(all(values.shape[0] == count for values in candidates.values()), "candidates")
    return Selection(
        candidates,
        training_error,
        array(entry, "validation_error", count),
        typed(entry, "criterion", str),
        whole_number("chosen", entry["chosen"], high=count - 1),
        typed(entry, "at_bound", bool),
    )
