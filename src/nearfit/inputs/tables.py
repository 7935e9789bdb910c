"""An argument such as x, y or by as a table of columns, whatever container it came in."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearfit.errors import InputError
from nearfit.inputs.columns import EXACT_INTEGERS, NUMBER, Column, Mask, from_array
from nearfit.model import Floats, Ints
from nearfit.wording import listed

_PLAIN = (np.ndarray, list, tuple, range, Mapping, int, float, str, np.generic)
_ONE_THREAD_DOT = 10_000  # BLAS starts threads above this, and they spin on after the call
_CELLS_IN_CACHE = 2**17  # checked at a time, so that the mask is never large


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length."""

    columns: tuple[Column, ...]
    named: bool = False  # whether the names are the user's own
    index: Any = None  # pandas row labels
    matrix: Floats | None = None  # all the columns, where they came as one array of numbers
    ndim: int = 2  # of what the user gave: 0 for a single value

    def __len__(self) -> int:
        return len(self.columns[0])

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @property
    def holds_floats(self) -> bool:
        return all(column.values.dtype.kind == "f" for column in self.columns)

    def take(self, rows: Ints | Mask) -> "Table":
        """A copy of some rows, without their labels."""
        if self.matrix is not None:
            return from_matrix(self.names, self.matrix[rows], self.named)
        return Table(tuple(column.take(rows) for column in self.columns), self.named)

    def describe(self, argument: str, column: Column) -> str:
        """How a message refers to a column."""
        return argument if column.name == argument else f"{argument} (column {column.name!r})"

    def gaps(self, argument: str) -> Mask | None:
        """The rows with a missing value, if there are any. Infinity is refused."""
        if self.matrix is not None and all_finite(self.matrix):
            return None
        gaps = None
        for column in self.columns:
            if column.values.dtype.kind == "f":
                if all_finite(column.values):
                    continue
                _refuse_infinity(self.describe(argument, column), column)
            gaps = either(gaps, column.gaps())
        return gaps if gaps is not None and gaps.any() else None

    def numbers(self, argument: str) -> Floats:
        """All columns as one (n, k) array, which may be the caller's own memory."""
        if self.matrix is not None:
            return self.matrix
        for column in self.columns:
            if column.kind != NUMBER and not column.gaps().all():
                raise column.refusal(
                    f"{self.describe(argument, column)} must hold numbers, but has",
                    ". Convert it, with NaN for missing values.",
                )
        floats = [
            column.floats() if column.kind == NUMBER else np.full(len(column), np.nan)
            for column in self.columns
        ]
        return floats[0][:, None] if len(floats) == 1 else np.array(floats).T


def all_finite(values: Floats) -> bool:
    """One pass, with no large temporary. A False may only mean that the squares overflow."""
    if values.size <= _ONE_THREAD_DOT:
        return math.isfinite(np.vdot(values, values))
    values = values.ravel("K") if values.flags.forc else values
    rows = max(1, _CELLS_IN_CACHE * len(values) // values.size)
    return all(np.isfinite(values[i : i + rows]).all() for i in range(0, len(values), rows))


def _refuse_infinity(subject: str, column: Column) -> None:
    infinite = np.isinf(column.values)
    if infinite.any():
        row = int(infinite.argmax())
        remedy = ". Values must be finite; use NaN to leave a row out."
        raise InputError.in_cell(column.name, row, f"{subject} is {column.values[row]}", remedy)


def either(first: Mask | None, second: Mask | None) -> Mask | None:
    if first is None or second is None:
        return second if first is None else first
    return first | second


def default_names(argument: str, count: int) -> tuple[str, ...]:
    return (argument,) if count == 1 else tuple(f"{argument}{i}" for i in range(count))


def from_matrix(names: Sequence[str], matrix: Floats, named: bool = False) -> Table:
    columns = (Column(name, NUMBER, values) for name, values in zip(names, matrix.T, strict=True))
    return Table(tuple(columns), named, matrix=matrix)


def side_by_side(first: Table, *others: Table) -> Table:
    """The columns of all the tables. One with a single row has it repeated to match the rest."""
    if not others:
        return first
    tables = (first, *others)
    rows = next((len(table) for table in tables if len(table) != 1), 1)
    full = [t if len(t) == rows else t.take(np.zeros(rows, np.int64)) for t in tables]
    columns = tuple(column for table in full for column in table.columns)
    index = next((table.index for table in full if table.index is not None), None)
    return Table(columns, first.named, index, ndim=max(table.ndim for table in tables))


def recognise(argument: str, value: Any) -> Any:
    """Anything with named columns as a mapping, a series in narwhals' form, the rest unchanged."""
    if isinstance(value, np.ndarray | np.void) and value.dtype.names:
        return {name: value[name] for name in value.dtype.names}  # type: ignore[call-overload]
    if value is None or isinstance(value, (*_PLAIN, Table)):
        return value
    _refuse_lazy(argument, value)
    from nearfit.inputs import frames

    return frames.recognise(argument, value)


def library_of(recognised: Any) -> str | None:
    """The name of a dataframe's or series' library; None for anything else."""
    implementation = getattr(recognised, "implementation", None)
    return None if implementation is None else str(implementation.value)


def as_frame(columns: dict[str, NDArray[Any]], library: str | None) -> Any:
    """A result as a dataframe of the library that the data came from, or else as it is."""
    if library is None:
        return columns
    import narwhals.stable.v2 as nw

    return nw.from_dict(columns, backend=library).to_native()  # type: ignore[arg-type]


def _refuse_lazy(argument: str, value: Any) -> None:
    """NumPy would compute the whole of a Dask collection, or of what wraps one, without a word."""
    is_collection = hasattr(type(value), "__dask_graph__")
    if is_collection and (hasattr(value, "npartitions") or value.__dask_graph__() is not None):
        raise InputError(
            f"{argument} holds a Dask collection, which is never collected unasked. The fitting "
            "functions and predict take Dask arrays and dataframes directly. For anything else, "
            "use map_partitions or map_blocks, or call .compute() first."
        )


def read_table(argument: str, value: Any) -> Table:
    """The columns of an array, list, series, dataframe or mapping."""
    found = recognise(argument, value)
    if isinstance(found, Table):
        return found
    if isinstance(found, Mapping):
        return select(argument, found, list(found))
    if found is not None and not isinstance(found, _PLAIN):
        from nearfit.inputs import frames

        if frames.is_series(found):
            named = found.name not in (None, "")
            column = frames.from_series(str(found.name) if named else argument, found)
            return Table((column,), named, frames.pandas_index(value, found), ndim=1)
    return _from_array(argument, _as_array(argument, found))


def _as_array(argument: str, value: Any) -> NDArray[Any]:
    if isinstance(value, np.ma.MaskedArray):
        return value
    if hasattr(value, "toarray"):
        raise InputError(f"{argument} is a sparse matrix; pass {argument}.toarray().")
    if isinstance(value, Iterable) and not hasattr(value, "__getitem__"):
        raise InputError(f"{argument} is a {type(value).__name__}; pass a list or an array.")
    if isinstance(value, list | tuple) and value:
        _refuse_lazy(argument, value[0])
    try:
        array = np.asarray(value)
    except ValueError:
        raise InputError(f"The rows of {argument} differ in length; they must be equal.") from None
    if array.dtype.kind == "U" and not isinstance(value, np.ndarray):
        return np.asarray(value, object)  # or one word would turn the numbers beside it into text
    return array


def _from_array(argument: str, array: NDArray[Any]) -> Table:
    if array.ndim < 2:
        return Table((from_array(argument, array.reshape(-1)),), ndim=array.ndim)
    if array.ndim > 2 or not array.shape[1]:
        raise InputError(f"{argument} must have shape (n,) or (n, columns); got {array.shape}.")
    names = default_names(argument, array.shape[1])
    if type(array) is np.ndarray and _floats_can_hold(array):
        return from_matrix(names, array.astype(np.float64, copy=False))
    return Table(tuple(from_array(name, array[:, i]) for i, name in enumerate(names)))


def _floats_can_hold(array: NDArray[Any]) -> bool:
    if array.dtype.kind in "iu" and array.size:
        return bool(array.min() >= -EXACT_INTEGERS and array.max() <= EXACT_INTEGERS)
    return array.dtype.kind in "fb"


def select(argument: str, data: Mapping[Any, Any], labels: Sequence[Any]) -> Table:
    """The named columns of a dataframe or mapping."""
    if not labels:
        raise InputError(f"{argument} has no columns; it needs at least one.")
    if len(set(map(str, labels))) < len(labels):
        raise InputError(f"{argument} names a column twice: {list(labels)}.")
    parts = [read_table(str(label), look_up(argument, data, label)) for label in labels]
    for label, part in zip(labels, parts, strict=True):
        if len(part.columns) > 1 or len(part) != len(parts[0]):
            raise InputError(
                f"{argument} needs single columns of equal length, but {label!r} has shape "
                f"({len(part)}, {len(part.columns)}) and {labels[0]!r} has {len(parts[0])} rows."
            )
    columns = tuple(
        replace(part.columns[0], name=str(label)) for label, part in zip(labels, parts, strict=True)
    )
    return Table(columns, True, getattr(data, "index", parts[0].index), _as_one_block(columns))


def _as_one_block(columns: Sequence[Column]) -> Floats | None:
    """Columns of floats that lie evenly spaced in one array, as pandas keeps them, uncopied."""
    arrays = [column.values for column in columns]
    first = arrays[0]
    if len(arrays) == 1 or first.base is None:
        return None
    if any(a.dtype != np.float64 or a.base is not first.base for a in arrays):
        return None
    starts = [array.ctypes.data for array in arrays]
    steps = {after - before for before, after in pairwise(starts)}
    if len(steps) > 1 or any(array.strides != first.strides for array in arrays):
        return None
    shape, strides = (len(first), len(arrays)), (*first.strides, steps.pop())
    return np.lib.stride_tricks.as_strided(first, shape, strides, writeable=False)


def look_up(argument: str, data: Mapping[Any, Any], label: Any) -> Any:
    try:
        return data[label]
    except KeyError:
        labels = {str(found): found for found in data}
    if str(label) in labels:  # fits remember names as text
        return data[labels[str(label)]]
    folded = {name.casefold(): name for name in labels}
    close = [folded[name] for name in get_close_matches(str(label).casefold(), folded)]
    hint = f"Did you mean {listed(close, 'or')}?" if close else f"There are {listed(list(labels))}."
    raise InputError(f"{argument} needs the column {label!r}, which the data lack. {hint}")
