"""Dataframes and series of any library, read through narwhals. Plain arrays never come here."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import get_pyarrow, is_pandas_index
from narwhals.exceptions import DuplicateError

from nearfit.errors import InputError
from nearfit.inputs import columns
from nearfit.inputs.columns import CATEGORY, DATE, DURATION, TEXT, WALL_CLOCK, Column


class FrameColumns(Mapping[Hashable, Any]):
    """A dataframe as a mapping from label to series. A named pandas index counts as a column."""

    def __init__(self, frame: nw.DataFrame[Any]) -> None:
        self._frame = frame
        self._labels = dict.fromkeys(frame.columns)
        self.implementation = frame.implementation
        self.index: Any = nw.maybe_get_index(frame)

    def __getitem__(self, label: Any) -> Any:
        if label not in self:
            raise KeyError(label)
        if label not in self._labels:
            return self.index.get_level_values(label)
        if self._frame.implementation.is_pandas():
            native = self._frame.to_native()[label]
            if native.dtype == np.float64:  # half the cost of the general way, for wide frames
                return native.to_numpy()
        return self._frame.get_column(label)

    def __contains__(self, label: Any) -> bool:
        index_names = () if self.index is None or label is None else self.index.names
        return label in self._labels or label in index_names

    def __iter__(self) -> Any:
        return iter(self._labels)

    def __len__(self) -> int:
        return len(self._labels)


def recognise(argument: str, value: Any) -> Any:
    """A dataframe as FrameColumns, a series as a narwhals series, and anything else unchanged."""
    if is_series(value):
        return value
    if hasattr(type(value), "to_index") and hasattr(value.dtype, "tz") and value.ndim == 1:
        value = value.to_index()  # NumPy would turn xarray's zoned dates into integers
    if is_pandas_index(value):
        return nw.from_native(value.to_series(), series_only=True)
    if type(value).__name__ == "RecordBatch":
        value = get_pyarrow().table(value)
    try:
        found = nw.from_native(value, allow_series=True, pass_through=True)
    except DuplicateError as error:
        raise InputError(f"{argument} repeats a column name; rename one. {error}") from None
    if isinstance(found, nw.LazyFrame):
        raise InputError(f"{argument} is a lazy frame; collect it into memory first.")
    return FrameColumns(found) if isinstance(found, nw.DataFrame) else found


def is_series(value: Any) -> bool:
    return isinstance(value, nw.Series)


def pandas_index(value: Any, series: nw.Series[Any]) -> Any:
    """The row labels of a series that was recognised in ``value``, if it has any."""
    return None if is_pandas_index(value) else nw.maybe_get_index(series)


def from_series(name: str, series: nw.Series[Any]) -> Column:
    dtype = series.dtype
    if series.implementation.is_polars():
        series = series.alias("values")  # polars reads a name like ^g$ as a pattern
    if dtype == nw.Int128:  # which NumPy lacks
        fits = all(abs(end or 0) < 2**63 for end in (series.min(), series.max()))
        return from_series(name, series.cast(nw.Int64 if fits else nw.Float64))
    if dtype.is_float():
        return columns.from_array(name, series.to_numpy())
    if dtype.is_integer() or dtype == nw.Boolean:
        return _from_integers(name, series)
    if isinstance(dtype, nw.Datetime):
        if dtype.time_zone is not None:
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return Column(name, DATE, _times(series, "M"), zone=dtype.time_zone or WALL_CLOCK)
    if dtype == nw.Date:
        return Column(name, DATE, _times(series, "M").astype("M8[D]"), zone=WALL_CLOCK)
    if dtype == nw.Duration:
        return Column(name, DURATION, _times(series, "m"))
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return _from_labels(name, series)
    return columns.from_objects(name, series.to_list())


def _from_integers(name: str, series: nw.Series[Any]) -> Column:
    if not series.null_count():
        return columns.from_array(name, series.to_numpy())
    # By way of floats, nulls would cost large integers their last digits.
    filled = series.fill_null(False if series.dtype == nw.Boolean else 0)
    return replace(columns.from_array(name, filled.to_numpy()), absent=series.is_null().to_numpy())


def _times(series: nw.Series[Any], kind: str) -> Any:
    values = series.to_numpy()
    if values.dtype.kind != kind:  # pandas hands over Arrow's dates as objects
        values = columns.from_objects(series.name, values.tolist()).values
    return values if values.dtype.kind == kind else np.full(len(values), "NaT", f"{kind}8[s]")


def _from_labels(name: str, series: nw.Series[Any]) -> Column:
    kind = TEXT if series.dtype == nw.String else CATEGORY
    if (ordered_codes := _ordered_arrow_codes(series)) is not None:
        return columns.from_codes(name, kind, *ordered_codes, ordered=True)
    if series.implementation.is_pandas():
        native = series.to_native()
        if hasattr(native, "cat"):
            codes, levels = native.cat.codes.to_numpy(np.int64), native.cat.categories.tolist()
            return columns.from_codes(name, kind, codes, levels, ordered=True)
        codes, found = native.factorize()
        return columns.from_codes(name, kind, codes, found.tolist())
    ordered = isinstance(dtype := series.dtype, nw.Enum)
    text = series.cast(nw.String)
    levels = (
        dtype.categories if isinstance(dtype, nw.Enum) else text.drop_nulls().unique().to_list()
    )
    codes = np.full(len(text), -1)
    if levels:
        places = text.replace_strict(
            dict(zip(levels, range(len(levels)), strict=True)), return_dtype=nw.Int64
        )
        codes = places.fill_null(-1).to_numpy()
    return columns.from_codes(name, kind, codes, levels, ordered=ordered)


def _ordered_arrow_codes(series: nw.Series[Any]) -> tuple[Any, list[Any]] | None:
    """The codes and levels of an Arrow dictionary that declares its order, even within pandas."""
    arrow, native = get_pyarrow(), series.to_native()
    if series.implementation.is_pandas() and hasattr(native.dtype, "pyarrow_dtype"):
        native = series.to_arrow()
    elif not series.implementation.is_pyarrow():
        return None
    if not (arrow.types.is_dictionary(native.type) and native.type.ordered):
        return None
    whole = native.combine_chunks() if isinstance(native, arrow.ChunkedArray) else native
    return whole.indices.cast("int64").fill_null(-1).to_numpy(), whole.dictionary.to_pylist()
