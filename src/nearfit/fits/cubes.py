"""A fit for each cell of an xarray array."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np

from nearfit.errors import InputError
from nearfit.fits.responses import MultiResponseFit
from nearfit.inputs.cubes import Cube
from nearfit.model import Floats
from nearfit.storage.cubes import write_labels

_IN_Y_UNITS = ("fitted", "y", "fit", "lower", "upper", "trend")  # so y's attributes describe them


@dataclass(frozen=True, eq=False, repr=False)
class CubeFit(MultiResponseFit):
    """One fit for each cell of an xarray array, each equal to fitting that series alone.

    Results are xarray arrays with the input's coordinates, and NaN in cells that held no value.
    ``fitted`` has its shape, and ``sigma`` is a map. ``fit.sel(lat=10, lon=20)`` is one cell's fit.
    """

    _cube: Cube

    def sel(self, labels: Any = None, /, **named: Any) -> Any:
        """The fit of one cell, found as by ``DataArray.sel``, which also takes ``method``."""
        place = self._cube.by_cell(np.arange(len(self._fits)), {}).sel(labels, **named)
        if place.size != 1:
            raise InputError(
                f"That is {place.size:,} cells. Give one label for each of {place.dims}."
            )
        if place.isnull():
            raise InputError("That cell holds no value, so it has no fit.")
        return self[int(place.item())]

    @property
    def y(self) -> Any:
        return self._present(self._per_row("y"), "y")

    @property
    def weights(self) -> Any:
        return self._present(self._per_row("weights"), "weights")

    def summary(self) -> str:
        return super().summary() if self._cube.cell_sizes else self._first_fit.summary()

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw the curves of some cells. For a map, plot a result: ``fit.sigma.plot()``."""
        from nearfit.plot.subjects import response_name

        plain = MultiResponseFit(self._fits, self.y_names, True, self._rows, self.n_dropped)
        drawn = (plain if len(self._fits) > 1 else self[0]).plot(ax, **options)
        if self._cube.name and drawn.get_ylabel() == response_name(plain):
            drawn.set_ylabel(self._cube.name)
        return drawn

    def _present(self, values: Floats, name: str) -> Any:
        return self._described(self._cube.by_step(values), name)

    def _labelled(self, values: Floats, index: Any, name: str) -> Floats:
        return values

    def _answer(self, x: Any, by: Any, names: Any, *question: Any, **options: Any) -> list[Any]:
        found = super()._answer(x, by, names, *question, **options)
        if x is None:
            return [self._present(*answer) for answer in zip(found, names, strict=True)]
        query = replace(self._any_layout, carried=()).read(x)
        at = replace(query.columns[0], name=self.x_names[0])
        arrays = [self._cube.by_step(one if query.ndim else one[None], at) for one in found]
        arrays = arrays if query.ndim else [array.squeeze(self._cube.along) for array in arrays]
        return list(map(self._described, arrays, names))

    def _described(self, array: Any, name: str) -> Any:
        return array.assign_attrs(self._cube.attrs) if name in _IN_Y_UNITS else array.rename(name)

    def _gathered(self, values: dict[Any, Any]) -> Any:
        """A map of whatever has one number, duration or word for each cell."""
        parts = list(values.values())
        if not self._cube.cell_sizes:
            return parts[0]
        if all(isinstance(part, timedelta | np.timedelta64) for part in parts):
            found: Any = np.full(len(self._fits), "NaT", "m8[us]")
            found[list(self._places.values())] = parts
        elif all(isinstance(part, str) for part in parts) and len(set(parts)) > 1:
            found = np.array([values.get(name) for name in self.y_names], object)
        elif not isinstance(found := super()._gathered(values), np.ndarray):
            return found
        terms = getattr(self._first_fit, "names", ())
        leading = {
            f"term{'_' * axis}": list(terms) if size == len(terms) else None
            for axis, size in enumerate(found.shape[:-1])
        }
        return self._cube.by_cell(found, leading).rename(None)

    def _title_and_heading(self) -> tuple[str, str]:
        return f"Fits of {len(self._fits):,} cells along {self.x_names[0]}", "cell"

    def _saved(self) -> dict[str, Any]:
        return super()._saved() | {"cube": write_labels(self._cube)}

    def __repr__(self) -> str:
        return f"<CubeFit of {len(self._fits):,} cells along {self.x_names[0]}>"
