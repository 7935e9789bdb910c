"""The arguments of a fitting function, checked and turned into a sample."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from nearfit.errors import InputError
from nearfit.inputs.columns import Mask
from nearfit.inputs.layout import Layout, Policy, check_labels, learn_layout, plain_layout
from nearfit.inputs.rows import Rows, Weightless
from nearfit.inputs.tables import Table, all_finite, either, read_table, recognise, select
from nearfit.model import Floats, Ints, Sample

_FLOAT64 = np.dtype(np.float64)


class Dataset(NamedTuple):
    """A sample, with what is needed to word its results in the user's terms."""

    sample: Sample
    layout: Layout
    rows: Rows


class Observations(NamedTuple):
    """Checked arguments of equal length, which may still have missing values."""

    x: Table
    y: Floats  # (n, responses)
    y_names: tuple[str, ...]
    y_named: bool
    weights: Floats | None
    by: Table | None
    gaps: Mask | None  # rows that lack x, a weight or a group
    labels: Any  # the pandas index

    def rows(self, y: Floats, policy: Policy) -> Rows:
        """Which rows count for one response."""
        gaps = either(self.gaps, None if all_finite(y) else np.isnan(y))
        weightless = None
        if self.weights is not None and not policy.keeps_zero_weights:
            zero = self.weights == 0 if gaps is None else (self.weights == 0) & ~gaps
            if zero.any():
                weightless = Weightless(np.flatnonzero(zero), self.x.take(zero), y[zero])
                gaps = either(gaps, zero)
        used = ~gaps if gaps is not None and gaps.any() else None
        return Rows(len(y), used, weightless, self.labels)

    def sample(self, y: Floats, rows: Ints | Mask | None, policy: Policy) -> tuple[Sample, Layout]:
        """The given rows, or all, coded as floats."""
        x, weights = self.x, self.weights
        if rows is not None:
            x, y, weights = x.take(rows), y[rows], None if weights is None else weights[rows]
        if not len(y) or (weights is not None and not weights.any()):
            raise InputError(NO_ROWS)
        layout = learn_layout(x, policy)
        borrow = policy.linear or rows is not None
        weights = None if weights is None else _handed_over(weights, borrow)
        return Sample(layout.encode(x, borrow=borrow), _handed_over(y, borrow), weights), layout

    def dataset(self, y: Floats, policy: Policy) -> Dataset:
        rows = self.rows(y, policy)
        return Dataset(*self.sample(y, rows.used, policy), rows)


NO_ROWS = "No rows are left to fit: each has a missing value or a weight of 0."


def _handed_over(values: Floats, borrow: bool) -> Floats:
    return np.ascontiguousarray(values) if borrow else values.copy()


def clean_dataset(x: Any, y: Any, policy: Policy) -> Dataset | None:
    """A shortcut, for small fits, where x and y are arrays of finite floats and need nothing."""
    if not (
        type(x) is type(y) is np.ndarray
        and x.dtype is y.dtype is _FLOAT64
        and y.ndim == 1
        and 0 < x.ndim <= 2
        and len(x) == len(y)
        and x.size
    ):
        return None
    x, y = _handed_over(x, policy.linear), _handed_over(y, policy.linear)
    if not (all_finite(x) and all_finite(y)):
        return None
    x = x.reshape(len(y), -1)
    return Dataset(Sample(x, y, None), plain_layout(x.shape[1]), Rows(len(y)))


def read_observations(
    x: Any, y: Any, weights: Any, by: Any, data: Any, policy: Policy
) -> Observations:
    source = recognise("data", data)
    if source is not None and not isinstance(source, Mapping):
        raise InputError(
            f"data must be a dataframe or a mapping of columns; got {type(data).__name__}."
        )
    given = {"y": y, "x": x, "weights": weights, "by": by}
    tables = {
        argument: _read_argument(argument, value, source)
        for argument, value in given.items()
        if value is not None or argument in ("x", "y")
    }
    _check_lengths(tables)
    check_labels(tables["x"], policy)
    gaps = tables["x"].gaps("x")
    tables["y"].gaps("y")
    if by is not None:
        for column in tables["by"].columns:
            gaps = either(gaps, column.gaps())
    if weights is not None:
        gaps = either(gaps, tables["weights"].gaps("weights"))
        weights = _checked_weights(tables["weights"])
    responses, labels = tables["y"], _shared_index(tables)
    return Observations(
        tables["x"],
        responses.numbers("y"),
        responses.names,
        responses.named,
        weights,
        tables.get("by"),
        gaps,
        labels,
    )


def _read_argument(argument: str, value: Any, data: Mapping[Any, Any] | None) -> Table:
    if data is not None and (labels := column_labels(value, data)) is not None:
        return select(argument, data, labels)
    if isinstance(value, str):
        raise InputError(f"{argument}={value!r} names a column, so pass its dataframe as data=.")
    table = read_table(argument, value)
    if table.ndim == 0:
        raise InputError(f"{argument} must have a value for each row; got {value!r}.")
    return table


def column_labels(value: Any, data: Mapping[Any, Any]) -> list[Any] | None:
    """The columns that an argument names, or None if it holds values of its own."""
    if isinstance(value, str | int | np.integer) or (isinstance(value, tuple) and value in data):
        return [value]
    if not isinstance(value, list | tuple) and getattr(value, "ndim", None) != 1:
        return None
    if len(value) > len(data) + 1:
        return None
    labels = list(value)
    all_known = all(isinstance(label, Hashable) and label in data for label in labels)
    if all_known and (isinstance(value, list | tuple) or len(labels) != _height(data)):
        return labels
    mistyped = all(isinstance(label, str) for label in labels) and len(labels) != _height(data)
    return labels if mistyped else None


def _height(data: Mapping[Any, Any]) -> int:
    return len(next(iter(data.values()), ()))


def _check_lengths(tables: dict[str, Table]) -> None:
    rows = len(tables["x"])
    for argument, table in tables.items():
        if len(table) != rows:
            turned = len(tables["x"].columns) == len(table) > 1
            hint = " x needs a row for each observation: transpose it." if turned else ""
            raise InputError(
                f"x has {rows:,} rows and {argument} has {len(table):,}; "
                f"their lengths must be equal.{hint}"
            )
    if not rows:
        raise InputError("x and y are empty; a fit needs at least one row.")


def _checked_weights(table: Table) -> Floats:
    if len(table.columns) > 1:
        raise InputError(f"weights must be one column; got {len(table.columns)}.")
    weights = table.numbers("weights")[:, 0]
    negative = weights < 0
    if negative.any():
        row = int(negative.argmax())
        raise InputError(
            f"{table.describe('weights', table.columns[0])} is {weights[row]:g} in row {row}. "
            "Weights cannot be negative: use 0 or more."
        )
    return weights


def _shared_index(tables: dict[str, Table]) -> Any:
    """The first pandas index. Rows pair by position, so reordered labels signal a mistake."""
    indexes = [(name, table.index) for name, table in tables.items() if table.index is not None]
    if not indexes:
        return None
    (first, index), *others = indexes
    for argument, other in others:
        if not index.equals(other) and index.isin(other).all() and other.isin(index).all():
            raise InputError(
                f"{first} and {argument} have the same row labels in a different order. Align them "
                f"with {argument}.loc[{first}.index], or pass .to_numpy() to pair them by position."
            )
    return index.view()
