"""Fits made by varying."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from nearfit.errors import HeldWarnings
from nearfit.fits.base import aligned, tabulated
from nearfit.fits.intervals import Interval
from nearfit.fits.windows import WindowFit
from nearfit.inputs.codings import Coding
from nearfit.inputs.layout import Layout
from nearfit.inputs.rows import labelled, with_gaps
from nearfit.model import Floats
from nearfit.options import confidence_level

if TYPE_CHECKING:
    from nearfit.methods.varying.model import VaryingModel

_QUANTILES = {"min": 0.0, "25%": 0.25, "median": 0.5, "75%": 0.75, "max": 1.0}


class VaryingFit(WindowFit["VaryingModel"]):
    """A linear model whose coefficients change with ``over``, from ``varying``."""

    _model: "VaryingModel"
    _SAVED_AS = "varying"
    _SAVES_ROWS = True
    _VARIES = True
    _REPORTED: ClassVar[tuple[str, ...]] = (
        *("over_names", "names", "span", "bandwidth", "kernel", "edf", "sigma"),
    )

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each coefficient, with the intercept first."""
        return self._model.names

    @property
    def coef(self) -> Any:
        """The coefficients at each row's place, of shape (rows, terms); NaN if undetermined."""
        return self._present(self._per_row("coef"), "coef")

    @property
    def stderr(self) -> Any:
        """Their standard errors, for independent noise of equal variance."""
        return self._present(self._per_row("stderr"), "stderr")

    @property
    def edf(self) -> float:
        """The effective degrees of freedom: the trace of the smoother matrix."""
        return self._model.edf

    @property
    def sigma(self) -> float:
        """The residual standard deviation, for a row of weight 1."""
        return self._model.sigma

    @property
    def kernel(self) -> str:
        """The name of the weight function."""
        return self._model.window.kernel

    @property
    def lonlat(self) -> bool:
        """Whether ``over`` holds degrees, and distances are in km."""
        return bool(self._model.window.sphere)

    @property
    def over_names(self) -> tuple[str, ...]:
        """The names of the columns of ``over``."""
        return self._over.names

    @property
    def over_columns(self) -> dict[str, NDArray[Any]]:
        """The training places by column name; rows that did not count are missing."""
        places = self._over.decode(self._model.sample.x[:, self._layout.place_of("over")])
        return {name: with_gaps(values, self._kept_rows.used) for name, values in places.items()}

    def coefficients(self, over: Any = None) -> Any:
        """The coefficients at any places, a row for each; by default at the training rows."""
        return self._at_places(over, None).fit

    def coefficient_interval(self, over: Any = None, level: float = 0.95) -> Interval:
        """The coefficients at any places, with their standard errors and limits."""
        return self._at_places(over, confidence_level(level))

    def _at_places(self, over: Any, level: float | None) -> Interval:
        if over is None:
            points, complete = self._training_points()
            points, index = points[:, self._layout.place_of("over")], self._kept_rows.labels
        else:
            table = self._over.read(over, argument="over")
            gaps, points, index = table.gaps("over"), self._over.encode(table), table.index
            points, complete = (points, None) if gaps is None else (points[~gaps], ~gaps)
        parts = self._ask(lambda places: self._model.coefficients(places, level), points)
        if over is not None and table.ndim == 0:
            parts = [with_gaps(part, complete)[0] for part in parts]
        else:
            parts = [self._labelled(with_gaps(part, complete), index, "coef") for part in parts]
        return self._interval(parts, over, [self.names])

    def interval(
        self, x: Any = None, level: float = 0.95, kind: str = "confidence", *, over: Any = None
    ) -> Interval:
        """A band at each row of x and its place in ``over``, or by default at the training rows.

        ``kind`` is "confidence" for the mean, or "prediction" for a new y of weight 1. If the size
        was chosen, the limits also allow for change in the coefficients within a window.
        """
        level, at = confidence_level(level), self._joined(x, {"over": over})
        band = self._answer(at, Interval._fields, lambda p: self._model.interval(p, level, kind))
        return self._interval(band, x)

    def summary(self) -> str:
        """The settings, how well the model fits, and the range of each coefficient, as text."""
        model = self._model
        lines = {"Rows": self._rows_in_words()}
        size = f"{self.span:.4g}" if self.span else self._size_in_words(model.bandwidth)
        chosen = "" if model.selection is None else ", chosen by AICc"
        lines["Span" if self.span else "Bandwidth"] = size + chosen
        lines["Kernel"] = self.kernel + ", on the past alone" * model.window.past
        lines |= {"Equivalent df": f"{self.edf:.4g}", "Residual sd": f"{self.sigma:.5g}"}
        title = f"Varying coefficients of {self.y_name} on {', '.join(self.x_names)}"
        return f"{title}, over {', '.join(self.over_names)}\n{aligned(lines)}\n\n{self._ranges()}"

    def _ranges(self) -> str:
        lines = [["", *_QUANTILES, "median se", "undetermined"]]
        model = self._model
        for name, coef, se in zip(self.names, model.coef.T, model.stderr.T, strict=True):
            known = ~np.isnan(coef)
            figures = [*_quantiles(coef, list(_QUANTILES.values())), *_quantiles(se, [0.5])]
            lines.append([name, *(f"{f:.4g}" for f in figures), f"{len(coef) - known.sum():,}"])
        if not np.isnan(model.coef).any():
            lines = [line[:-1] for line in lines]
        return tabulated(lines)

    @property
    def _over(self) -> Layout:
        return self._layout.carried_as("over").layout

    @property
    def _axes(self) -> tuple[Coding, ...]:
        return self._over.codings

    def _size_in_words(self, size: Any) -> str:
        if np.ndim(size) or self._has_times:
            return super()._size_in_words(size)
        return f"{size:.5g}" + " km" * self.lonlat

    def _collect(self, member: str) -> Floats:
        if member not in ("coef", "stderr"):
            return super()._collect(member)
        values = with_gaps(getattr(self._model, member), self._kept_rows.used)
        if self._kept_rows.weightless is not None:
            positions, points = self._weightless_points()
            places = points[:, self._layout.place_of("over")]
            with HeldWarnings():
                found = self._ask(self._model.coefficients, places)
            values[positions] = found[member == "stderr"]
        return values

    def _labelled(self, values: Floats, index: Any, name: str) -> Any:
        return labelled(values, index, name, self.names)


def _quantiles(values: Floats, levels: list[float]) -> Floats:
    known = values[~np.isnan(values)]
    return np.quantile(known, levels) if len(known) else np.full(len(levels), np.nan)
