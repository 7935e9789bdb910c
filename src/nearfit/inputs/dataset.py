"""The arguments of a fitting function, checked and turned into a sample."""

import sys
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nearfit.errors import InputError
from nearfit.inputs.columns import Mask
from nearfit.inputs.interactions import Terms, crossed
from nearfit.inputs.layout import (
    Carried,
    Layout,
    Policy,
    check_labels,
    handed_over,
    learn_layout,
    plain_layout,
)
from nearfit.inputs.rows import RowUse, Weightless
from nearfit.inputs.tables import (
    Table,
    all_finite,
    either,
    library_of,
    read_table,
    recognise,
    select,
    side_by_side,
)
from nearfit.model import Floats, Ints, Sample

_FLOAT64 = np.dtype(np.float64)


Dataset = tuple[Sample, Layout, RowUse]  # with what it takes to word results in the user's terms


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
    policy: Policy
    carried: tuple[tuple[str, Table, float | None], ...] = ()  # options whose columns trail x's own
    terms: Terms = ()
    library: str | None = None

    def rows(self, y: Floats) -> RowUse:
        """Which rows count for one response."""
        gaps = either(self.gaps, None if all_finite(y) else np.isnan(y))
        weightless = None
        if self.weights is not None and not self.policy.keeps_zero_weights:
            zero = self.weights == 0 if gaps is None else (self.weights == 0) & ~gaps
            if zero.any():
                weightless = Weightless(np.flatnonzero(zero), self.x.take(zero), y[zero])
                gaps = either(gaps, zero)
        used = ~gaps if gaps is not None and gaps.any() else None
        return RowUse(len(y), used, weightless, self.labels, self.x if self.terms else None)

    def sample(self, y: Floats, rows: Ints | Mask | None) -> tuple[Sample, Layout]:
        """The given rows, or all, coded as floats."""
        x, weights = self.x, self.weights
        if rows is not None:
            x, y, weights = x.take(rows), y[rows], None if weights is None else weights[rows]
        if not len(y) or (weights is not None and not weights.any()):
            raise InputError(NO_ROWS)
        layout = self._layout_of(x)
        layout = replace(layout, library=self.library) if self.library else layout
        borrow = self.policy.linear
        weights = None if weights is None else handed_over(weights, borrow)
        return Sample(layout.encode(x, borrow=borrow), handed_over(y, borrow), weights), layout

    def _layout_of(self, x: Table) -> Layout:
        if not self.carried:
            return learn_layout(x, self.policy, self.terms)
        start = len(x.columns) - sum(len(table.columns) for _, table, _ in self.carried)
        own, carried = learn_layout(Table(x.columns[:start], x.named), self.policy), []
        for option, table, assumed in self.carried:
            columns = Table(x.columns[start : start + len(table.columns)], table.named)
            carried.append(Carried(option, learn_layout(columns, Policy()), assumed))
            start += len(table.columns)
        return replace(own, carried=tuple(carried))

    def dataset(self, y: Floats) -> Dataset:
        rows = self.rows(y)
        return *self.sample(y, rows.used), rows


NO_ROWS = "No rows are left to fit: each has a missing value, or its weight is zero."
NO_INTERACTIONS = (
    "A tuple of names in x is an interaction, which only least_squares and gradient_descent take. "
    "List the columns singly: a polynomial or a local fit lets them interact by itself."
)


def clean_dataset(x: Any, y: Any, weights: Any, policy: Policy) -> Dataset | None:
    """A shortcut, which small fits feel, for arrays of floats in which every row counts."""
    if not (_are_floats(x, 2) and _are_floats(y, 1) and len(x) == len(y)):
        return None
    if weights is not None:
        if not (_are_floats(weights, 1) and len(weights) == len(y) and weights.min() > 0):
            return None
        weights = handed_over(weights, policy.linear)
    x, y = handed_over(x, policy.linear), handed_over(y, policy.linear)
    x_will_do = policy.checks_x or all_finite(x)
    if not (x_will_do and all_finite(y) and (weights is None or all_finite(weights))):
        return None
    x = x[:, None] if x.ndim == 1 else x
    return Sample(x, y, weights), plain_layout(x.shape[1]), RowUse(len(y))


def clean_points(x: Any, layout: Layout, borrow: bool) -> Floats | None:
    """The same shortcut for a query."""
    if not (layout.is_plain and _are_floats(x, 2)):
        return None
    points = handed_over(x[:, None] if x.ndim == 1 else x, borrow)
    return points if points.shape[1] == len(layout.codings) and all_finite(points) else None


def _are_floats(value: Any, most_axes: int) -> bool:
    return (
        type(value) is np.ndarray
        and value.dtype is _FLOAT64
        and 0 < value.ndim <= most_axes
        and value.size > 0
    )


def read_observations(
    x: Any,
    y: Any,
    weights: Any,
    by: Any,
    data: Any,
    policy: Policy,
    per_row: Sequence[tuple[str, Any, float | None]] = (),
) -> Observations:
    """``per_row`` has the name, the values and the assumed value of options given for each row."""
    source = recognise("data", data)
    if source is not None and not isinstance(source, Mapping):
        raise InputError(
            f"data must be a dataframe or a mapping of columns; got {type(data).__name__}."
        )
    x, terms = crossed(x, source)
    if terms and not policy.interactions:
        raise InputError(NO_INTERACTIONS)
    given = {"y": y, "x": x, "weights": weights, "by": by}
    given |= {option: values for option, values, _ in per_row}
    tables = {
        argument: _read_argument(argument, value, source)
        for argument, value in given.items()
        if value is not None or argument in ("x", "y")
    }
    _check_lengths(tables)
    if terms and not policy.in_chunks:  # the fit keeps these columns, so they must be its own
        own = tables["x"].take(np.arange(len(tables["x"])))
        tables["x"] = replace(own, index=tables["x"].index)
    if not len(tables["x"]) and not policy.in_chunks:
        raise InputError("x and y are empty; a fit needs at least one row.")
    check_labels(tables["x"], policy)
    simple = tables["y"].gaps("y") is weights is by is None and len(tables["y"].columns) == 1
    unchecked = policy.checks_x and simple and not terms and tables["x"].holds_floats
    gaps = None if unchecked else tables["x"].gaps("x")
    if by is not None:
        for column in tables["by"].columns:
            gaps = either(gaps, column.gaps())
    if weights is not None:
        gaps = either(gaps, tables["weights"].gaps("weights"))
        weights = _checked_weights(tables["weights"])
    carried = tuple((option, tables[option], assumed) for option, _, assumed in per_row)
    for option, table, _ in carried:
        _refuse_labels(option, table)
        gaps = either(gaps, table.gaps(option))
    responses, labels = tables["y"], _shared_index(tables)
    return Observations(
        side_by_side(tables["x"], *(table for _, table, _ in carried)),
        responses.numbers("y"),
        responses.names,
        responses.named,
        weights,
        tables.get("by"),
        gaps,
        labels,
        policy,
        carried,
        terms=terms,
        library=library_of(recognise("x", x) if source is None else source),
    )


def is_cube(value: object) -> bool:
    """Whether this is an xarray array, without importing xarray to find out."""
    return isinstance(value, getattr(sys.modules.get("xarray"), "DataArray", ()))


def named_cube(y: Any, data: Any) -> Any:
    """The xarray array that y is or names, or None. In ``data``, a single axis is a column."""
    if isinstance(y, getattr(sys.modules.get("xarray"), "Dataset", ())):
        raise InputError("y is a Dataset. Give one of its variables, or fit each with its map().")
    if data is None:
        return y if is_cube(y) else None
    found = data.get(y) if isinstance(y, str) and isinstance(data, Mapping) else None
    return found if is_cube(found) and found.ndim > 1 else None  # type: ignore[union-attr]


def over_its_index(y: Any, data: Any) -> tuple[Any, Any]:
    """x and y for a pandas series given alone, or for columns of a frame with an index."""
    if data is None and is_cube(y):
        if y.ndim != 1:
            raise InputError(f"Name the dimension to fit along, one of {y.dims}, before the array.")
        return y.dims[0], y
    source = y if data is None else data
    index = getattr(source, "index", None)
    # A frame that only numbers its rows more likely holds x as a column.
    is_numbered = type(index).__name__ == "RangeIndex" and index.name is None  # type: ignore[union-attr]
    if not hasattr(index, "nlevels") or (is_numbered and source.ndim > 1):
        raise InputError(
            "Give both x and y. Only a pandas series, or a frame with an index of its own, can be "
            "fitted alone, over that index."
        )
    return source.index.to_frame() if source.index.nlevels > 1 else source.index, y


def _refuse_labels(option: str, table: Table) -> None:
    for column in table.columns:
        if column.is_label and not column.gaps().all():
            raise column.refusal(
                f"{table.describe(option, column)} has",
                ". Convert it to numbers or dates, with NaN for missing values.",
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


def _checked_weights(table: Table) -> Floats:
    if len(table.columns) > 1:
        raise InputError(f"weights must be one column; got {len(table.columns)}.")
    weights = table.numbers("weights")[:, 0]
    negative = weights < 0
    if negative.any():
        row, (column,) = int(negative.argmax()), table.columns
        found = f"{table.describe('weights', column)} is {weights[row]:g}"
        remedy = ". Weights cannot be negative: use 0 or more."
        raise InputError.in_cell(column.name, row, found, remedy)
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
