"""Fits made by stl."""

from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from nearfit.errors import InputError
from nearfit.fits.base import aligned, weights_of
from nearfit.fits.single import SingleFit
from nearfit.inputs import dates
from nearfit.inputs.codings import Time
from nearfit.inputs.rows import labelled
from nearfit.inputs.sizes import axis_of
from nearfit.model import Components, Floats
from nearfit.options import Axis

if TYPE_CHECKING:
    from nearfit.methods.stl.model import SeasonalModel

_MONTH = dates.YEAR / 12


class SeasonalFit(SingleFit[Any]):
    """A series taken apart by ``stl``: y is ``trend`` + ``seasonal`` + ``residuals``."""

    _model: "SeasonalModel"
    _SAVED_AS = "seasonal"
    _SAVES_ROWS = True
    _HAS_BANDS = False
    _PER_ROW = ("trend", "seasonal", "robustness")
    _REPORTED = ("period", "step", "windows", "trend_strength", "seasonal_strength", "sigma")

    @property
    def trend(self) -> Any:
        """The slow change at each row."""
        return self._present(self._per_row("trend"), "trend")

    @property
    def seasonal(self) -> Any:
        """The repeating part at each row; with several periods, a column each, in their order."""
        return self._present(self._per_row("seasonal"), "seasonal")

    @property
    def robustness(self) -> Any:
        """The weight that the last robust pass gave each row, from 0 for an outlier to 1."""
        return self._present(self._per_row("robustness"), "robustness")

    @property
    def step(self) -> Any:
        """The spacing that was found in x, in its units; for calendar months, their mean."""
        return self._in_x_units(self._model.grid.step)

    @property
    def period(self) -> Any:
        """The period in whole steps; a tuple if there are several."""
        return _one_or_each([season.period for season in self._model.seasons])

    @property
    def windows(self) -> dict[str, Any]:
        """The lengths of the ``seasonal``, ``trend`` and ``low_pass`` windows that were used."""
        seasons = self._model.seasons
        return {
            name: _one_or_each([getattr(season, name).window for season in seasons])
            for name in ("seasonal", "trend", "low_pass")
        }

    @property
    def trend_strength(self) -> float:
        """From 0 to 1: ``1 - var(residuals) / var(trend + residuals)``."""
        return self._model.strength(self._model.trend)

    @property
    def seasonal_strength(self) -> Any:
        """The same for the seasonal part; a tuple if there are several."""
        return _one_or_each([self._model.strength(part) for part in self._model.seasonal.T])

    @property
    def sigma(self) -> float:
        """The root mean square of the residuals, for a row of weight 1."""
        sizes = self._model.residuals * np.sqrt(weights_of(self._model.sample))
        unit = float(abs(sizes).max()) or 1.0
        return unit * float(np.sqrt(np.mean(np.square(sizes / unit))))

    @property
    def edf(self) -> float:
        """NaN: a decomposition has no smoother matrix at hand."""
        return self._model.edf

    def components(self, x: Any = None) -> Components:
        """The ``trend`` and ``seasonal`` at any times within the series, such as its gaps.

        ``predict`` gives their sum. Beyond the series they are NaN.
        """
        return Components(*self._answer(x, Components._fields, self._parts_at, self._season_names))

    def interval(self, *_: Any, **__: Any) -> NoReturn:
        """Refused: STL has no model of its noise."""
        _refuse("bands")

    def summary(self) -> str:
        """The steps, the windows and the strengths of the parts, as text."""
        model, grid = self._model, self._model.grid
        lines = {"Rows": self._rows_in_words(), "Step": self._step_in_words()}
        if empty := grid.length - self.n_used:
            lines["Gaps"] = f"{empty:,} of {grid.length:,} steps have no value"
        strengths = np.atleast_1d(self.seasonal_strength)
        for place, season in enumerate(model.seasons):
            number = f" {place + 1}" * (len(strengths) > 1)
            lines[f"Period{number}"] = self._period_in_words(place)
            lines[f"Windows{number}"] = (
                f"seasonal {season.seasonal.window:,} cycles, trend {season.trend.window:,} steps, "
                f"low-pass {season.low_pass.window:,} steps"
            )
            lines[f"Seasonal strength{number}"] = f"{strengths[place]:.3f}"
        lines["Trend strength"] = f"{self.trend_strength:.3f}"
        if model.passes.outer:
            lines["Robust"] = f"{np.count_nonzero(model.robustness == 0):,} row(s) given no weight"
        lines["Residual sd"] = f"{self.sigma:.5g}"
        title = f"Seasonal-trend decomposition of {self.y_name} over {self.x_names[0]}"
        return f"{title}\n{aligned(lines)}"

    def _step_in_words(self) -> str:
        grid, coding = self._model.grid, self._layout.codings[0]
        if not grid.wander:
            return self._axis.length(grid.step)
        if isinstance(coding, Time):
            months = round(grid.step * coding.unit / _MONTH)
            if months and grid.is_whole(months * _MONTH / coding.unit):
                return f"{months} calendar month{'s' * (months > 1)}"
        wander = self._axis.length(grid.wander * grid.step)
        return f"{self._axis.length(grid.step)}; times vary about it by {wander}"

    def _period_in_words(self, place: int) -> str:
        model = self._model
        period, steps = model.periods[place], model.seasons[place].period
        words = f"{self._axis.length(period)}, {steps:,} steps"
        if not model.grid.is_whole(period):
            words += f" (rounded from {period / model.grid.step:.6g})"
        if never := steps - model.cycle_lengths[place]:
            words += f", less {never:,} that never have a value"
        return words

    def _figures(self) -> dict[str, str]:
        seasons = ", ".join(f"{value:.3f}" for value in np.atleast_1d(self.seasonal_strength))
        strengths = {"trend strength": f"{self.trend_strength:.3f}", "seasonal strength": seasons}
        return {"rows": f"{self.n_used:,}", **strengths, "sigma": f"{self.sigma:.4g}"}

    @staticmethod
    def _of_sample(model: Any, member: str) -> Floats:
        if member in ("leverage", "cooks_distance"):
            _refuse(member)
        if member == "seasonal":
            return _squeezed(model.seasonal)
        return SingleFit._of_sample(model, member)

    def _at_weightless(self, member: str, points: Floats, y: Floats) -> Floats:
        if member in Components._fields:
            return getattr(self._parts_at(points), member)
        return np.nan * y if member == "robustness" else super()._at_weightless(member, points, y)

    def _parts_at(self, points: Floats) -> Components:
        parts = self._model.components(points)
        return Components(parts[:, 0], _squeezed(parts[:, 1:]))

    def _labelled(self, values: Floats, index: Any, name: str) -> Any:
        return labelled(values, index, name, self._columns_of(name))

    def _columns_of(self, member: str) -> list[str]:
        return self._season_names

    @property
    def _season_names(self) -> list[str]:
        words = map(self._axis.length, self._model.periods)
        return [f"seasonal_{word.replace(' ', '_')}" for word in words]

    @property
    def _axis(self) -> Axis:
        return axis_of(self._layout)

    def _in_x_units(self, length: float) -> Any:
        coding = self._layout.codings[0]
        if not isinstance(coding, Time):
            return length
        is_whole = abs(length - round(length)) < 1e-6  # as a step in the dates' own grain is
        return dates.as_duration((round(length) if is_whole else length) * coding.unit)


def _one_or_each(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else tuple(values)


def _squeezed(seasons: Floats) -> Floats:
    return seasons[:, 0] if seasons.shape[1] == 1 else seasons


def _refuse(what: str) -> NoReturn:
    raise InputError(
        f"stl has no model of its noise, and so no {what}. Use additive with a periodic term."
    )
