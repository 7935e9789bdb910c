"""An xarray array as a table with a column for each cell, and results as such arrays again."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearfit.errors import InputError
from nearfit.inputs.codings import parse_dates
from nearfit.inputs.columns import TEXT, WALL_CLOCK, Column, gap_for
from nearfit.inputs.dataset import is_cube
from nearfit.inputs.tables import Table, from_matrix, look_up, read_table, recognise
from nearfit.model import Floats, Ints
from nearfit.wording import listed


@dataclass(frozen=True, eq=False)
class Cube:
    """An array's labels. A cell is one series: a place in all the dimensions but ``along``."""

    name: str | None
    sizes: dict[str, int]  # by dimension, in the array's order
    along: str
    coords: Mapping[str, Any]  # as xarray takes them
    attrs: dict[str, Any]
    filled: Ints  # the cells that hold any value, counted in C order

    @property
    def cell_sizes(self) -> dict[str, int]:
        return {dim: size for dim, size in self.sizes.items() if dim != self.along}

    def coordinates(self) -> Any:
        """A copy, which a result may own."""
        import xarray as xr

        return xr.Dataset(coords=self.coords).copy(deep=True).coords

    def cell_names(self) -> tuple[str, ...]:
        """Such as "lat=10.0, lon=2.5" for each filled cell."""
        parts = []
        for dim, size in self.cell_sizes.items():
            labels = list(map(str, np.asarray(self.coords[dim]))) if dim in self.coords else []
            unique = labels if len(set(labels)) == size else range(size)
            parts.append([f"{dim}={label}" for label in unique])
        names = list(map(", ".join, product(*parts))) if parts else [str(self.name or "y")]
        return tuple(names[cell] for cell in self.filled.tolist())

    def by_cell(self, values: NDArray[Any], leading: Mapping[str, Any]) -> Any:
        """Values whose last axis is the filled cells. Earlier axes have the ``leading`` labels."""
        import xarray as xr

        cells = self.cell_sizes
        values = values.astype(np.float64) if values.dtype.kind in "iub" else values
        full = np.full(
            (*values.shape[:-1], math.prod(cells.values())), gap_for(values), values.dtype
        )
        full[..., self.filled] = values
        full = full.reshape((*values.shape[:-1], *cells.values()))
        own = self.coordinates().to_dataset().drop_dims(self.along, errors="ignore").coords
        labels = {dim: found for dim, found in leading.items() if found is not None}
        array = xr.DataArray(full, dims=[*leading, *cells], name=self.name)
        return array.assign_coords(own).assign_coords(labels)

    def by_step(self, values: Floats, at: Column | None = None) -> Any:
        """Values of shape (steps, ..., filled cells), at the array's own steps or else ``at``."""
        extra = {f"term{'_' * axis}": None for axis in range(values.ndim - 2)}
        array = self.by_cell(values, {self.along: None} | extra).transpose(*self.sizes, ...)
        if at is None:
            return array.assign_coords(self.coordinates())
        steps = (parse_dates(at) if at.kind == TEXT else at).values.copy()
        if at.zone not in (None, WALL_CLOCK):
            import pandas as pd  # type: ignore[import-untyped]

            steps = pd.DatetimeIndex(steps, tz="UTC").tz_convert(at.zone)
        return array.assign_coords({at.name: (self.along, steps)})


def read_cube(x: str, array: Any) -> tuple[Cube, Table, Table]:
    """The labels, x, and a column of y for each cell that holds any value."""
    if x not in array.dims and (x not in array.coords or array[x].ndim != 1):
        lines = [name for name, coordinate in array.coords.items() if coordinate.ndim == 1]
        raise InputError(
            f"x={x!r} must name a dimension of y, or a coordinate along one: "
            f"{listed(list(dict.fromkeys([*array.dims, *lines])), 'or')}."
        )
    (along,) = array[x].dims
    if type(array.indexes.get(x)).__name__ == "CFTimeIndex":
        raise InputError(
            f"{x} holds cftime dates, which have no fixed length of year. Convert them with "
            'y.convert_calendar("standard", align_on="date", use_cftime=False).'
        )
    recognise("y", array)  # which refuses to compute a Dask array
    if array.dtype.kind not in "fiub":
        raise InputError(f"y must hold numbers, but has the type {array.dtype}. Convert it.")
    if not array.size:
        raise InputError(f"y is empty, with the sizes {dict(array.sizes)}; a fit needs values.")
    series = np.asarray(array.transpose(..., along)).reshape(-1, array.sizes[along])
    filled = np.flatnonzero(~np.isnan(series).all(axis=1))
    if not len(filled):
        raise InputError("Every value of y is missing, so there is nothing to fit.")
    coords = array.coords.to_dataset().copy(deep=True).coords
    cube = Cube(array.name, dict(array.sizes), along, coords, dict(array.attrs), filled)
    y = from_matrix(cube.cell_names(), series[filled].astype(np.float64, copy=False).T, named=True)
    return cube, per_step("x", x, array, along, None), y


def per_step(argument: str, value: Any, array: Any, along: str, data: Any) -> Any:
    """An argument with a value for each step, which may name a coordinate or a variable."""
    if isinstance(value, str):
        try:
            value = array[value]  # which knows names such as "time.month" too
        except KeyError:
            value = look_up(argument, array.coords if data is None else data, value)
    if not is_cube(value):
        return value
    if value.dims != (along,):
        raise InputError(
            f"{argument} needs one value for each step of {along!r}, shared by all cells, but has "
            f"the dimensions {value.dims}. To leave out values of some cells, use y.where()."
        )
    if along in value.indexes and not value.indexes[along].equals(array.get_index(along)):
        raise InputError(
            f"{argument} and y differ in their labels of {along!r}. Align them with "
            f"{argument}.reindex_like(y), or pass {argument}.values to pair them by position."
        )
    recognise(argument, value)
    # A pandas index keeps the time zone of dates.
    return read_table(argument, {str(value.name or argument): value.to_index()})
