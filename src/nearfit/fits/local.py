"""Fits made by smooth, lowess and loess."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np

from nearfit.errors import InputError
from nearfit.fits.base import aligned
from nearfit.fits.intervals import Interval
from nearfit.fits.peaks import Peaks, find_peaks
from nearfit.fits.protocols import Curve, CurveWithRows
from nearfit.fits.windows import WindowFit
from nearfit.model import Floats
from nearfit.options import confidence_level, whole_number

if TYPE_CHECKING:
    from nearfit.methods.loess.model import LoessModel
    from nearfit.methods.stream.model import StreamModel


class LocalFit(WindowFit[Curve]):
    """A curve or surface made of local polynomials, from ``smooth`` or ``lowess``."""

    _model: Curve
    _SAVED_AS = "local"
    _SAVES_ROWS = True
    _REPORTED: ClassVar[tuple[str, ...]] = (
        "span",
        "bandwidth",
        "degree",
        "kernel",
        "edf",
        "sigma",
        "family",
        "dispersion",
        "quantile",
    )

    @property
    def edf(self) -> float:
        """The effective degrees of freedom: the trace of the smoother matrix."""
        return float(self._with_rows("edf").edf)

    @property
    def sigma(self) -> float:
        """The residual standard deviation on y's scale, for a row of weight 1. Quantiles: NaN."""
        return float(self._with_rows("sigma").sigma)

    @property
    def degree(self) -> int:
        """The degree of the local polynomials."""
        return self._model.degree

    @property
    def kernel(self) -> str:
        """The name of the weight function."""
        return self._model.kernel

    @property
    def noise(self) -> str:
        """What the choice and the band assumed: "independent", "shared" or "autocorrelated"."""
        return self._with_rows("noise").noise

    @property
    def family(self) -> str | None:
        """y's distribution: "gaussian", "binomial" or "poisson". None for a quantile."""
        return getattr(self._model, "family", "gaussian")

    @property
    def dispersion(self) -> float:
        """A row's variance over that which its family gives its mean: sigma² for a Gaussian y."""
        return float(getattr(self._model, "dispersion", None) or self.sigma**2)

    @property
    def quantile(self) -> float | None:
        """The level of the quantile that the curve follows; None for the mean."""
        return getattr(self._model, "quantile", None)

    def interval(
        self,
        x: Any = None,
        level: float = 0.95,
        kind: str = "confidence",
        *,
        derivative: int = 0,
        method: str | None = None,
        per: Any = None,
        exposure: Any = None,
    ) -> Interval:
        """A band at each row of x, or by default at the training rows.

        Parameters
        ----------
        level
            The share of repeated samples in which the band should cover its target.
        kind
            "confidence" for the curve at each point, "prediction" for a new y of weight 1, or,
            with one column, "simultaneous" for the whole curve at once.
        derivative
            The order of the derivative to put the band around; ``per`` is its unit of time.
        method
            "corrected" (the default) allows for smoothing bias and unequal noise. "textbook" is
            the equal-variance band, which is narrower and covers too little at peaks.
        exposure
            That of each row of x, for counts that were fitted with one. Left out, it is 1.

        Returns
        -------
        Interval
            ``fit``, ``se``, ``lower`` and ``upper``. Draw the band with its own ``fit``.
        """
        level, order = confidence_level(level), whole_number("derivative", derivative)
        options: dict[str, Any] = {"derivative": order} if order else {}
        if method is not None:
            options["method"] = method
        factor = self._derivative_factor(order, per)

        def band(points: Floats) -> Sequence[Floats]:
            parts = self._with_rows("A band").interval(points, level, kind, **options)
            return [part * factor for part in parts] if order else parts

        query = self._joined(x, {"exposure": exposure})
        parts = self._answer(query, Interval._fields, band, self._axis_names)
        return self._interval(parts, x, self._band_axes(order))

    def derivative(self, x: Any = None, order: int = 1, *, per: Any = None) -> Any:
        """The slope (or a higher derivative) of the local polynomial at each row of x.

        With several columns there is one partial derivative for each. On dates and durations it is
        per day, unless ``per`` gives another length of time, such as "year" or "15min".
        """
        order = whole_number("order", order)
        factor = self._derivative_factor(order, per)
        return self._answer(
            x,
            ["derivative"],
            lambda points: [self._model.derivative(points, order) * factor],
            self._axis_names,
        )[0]

    def coefficients(self, x: Any = None, *, per: Any = None) -> Any:
        """The local polynomial around each row x0 of x: a column for each power of x - x0.

        Terms go by rising degree, as in 1, a, b, a², ab, b². Time counts in days, or in ``per``.
        """
        steps = self._steps_per(per)

        def scaled(points: Floats) -> list[Floats]:
            values = self._model.coefficients(points)
            if (steps == 1).all():
                return [values]
            columns, degrees = range(len(steps)), range(self.degree + 1)
            terms = (term for k in degrees for term in combinations_with_replacement(columns, k))
            return [values * [steps[list(term)].prod() for term in terms]]

        return self._answer(x, ["coefficients"], scaled)[0]

    def peaks(self, level: float = 0.95) -> Peaks:
        """The maxima and minima that the data support, in order of x. It needs one column.

        A turn counts if the curve surely rises on one side of it and falls on the other, judged
        over the whole curve at once at this level. So the ends of the data are never peaks.

        Returns
        -------
        Peaks
            A sequence with a ``table()``. Each has its ``kind``, its ``place`` with the limits
            ``lower`` and ``upper``, and its ``height`` with ``height_lower`` and ``height_upper``.
        """
        return find_peaks(self, confidence_level(level))

    def summary(self) -> str:
        """The method, its settings and how well it fits, as text."""
        lines = {"Rows": self._rows_in_words()}
        sizes = {"Bandwidth": self._model.bandwidth} | self._model.lengths()
        flat = [self.x_names[column] for column in getattr(self._model, "flat_columns", ())]
        if len(flat) == len(self.x_names):
            del sizes["Bandwidth"]
        elif flat:
            lines["Smoothed away"] = f"{', '.join(flat)} (only a broad trend, with no local detail)"
        lines |= {name: self._size_in_words(size) for name, size in sizes.items() if np.any(size)}
        lines.update(self._model.describe())
        if glance := self._glance:
            lines["Estimates"] = f"from {len(glance.rows):,} sampled rows, as is a band's noise"
        if self._has_times:
            lines["Derivatives"] = "per day, unless per= gives another unit"
        return f"Local fit of {self.y_name} on {', '.join(self.x_names)}\n{aligned(lines)}"

    def _with_rows(self, need: str) -> CurveWithRows:
        return cast(CurveWithRows, self._model)

    def _figures(self) -> dict[str, str]:
        fixed = self._model.bandwidth is not None
        size = self._size_in_words(self._model.bandwidth) if fixed else f"span {self.span:.3g}"
        figures = super()._figures() | {"size": size, "degree": str(self.degree)}
        return {name: text for name, text in figures.items() if name != "sigma" or self.family}

    def _derivative_factor(self, order: int, per: Any) -> Floats | float:
        return self._steps_per(per) ** order if order else 1.0


class StreamedLocalFit(LocalFit):
    """A Gaussian smooth that holds sums in place of rows, and so has no ``sigma`` or bands."""

    _model: "StreamModel"
    _SAVED_AS = "streamed"
    _HAS_BANDS = False
    _SAVES_ROWS = False

    def _with_rows(self, need: str) -> CurveWithRows:
        raise InputError(
            f"{need} needs the rows, and a streamed fit keeps only their sums. Use predict(x) for "
            "fitted values and residuals, or fit a sample of the rows in memory."
        )

    @property
    def x_range(self) -> dict[str, Any]:
        """The least and greatest training value of each column, by name."""
        axes = self._model.axes
        return self._layout.decode(np.array([axes.low, axes.high]))

    @property
    def _extent(self) -> dict[str, Any]:
        return self.x_range


class LoessFit(LocalFit):
    """A fit from ``loess``, with R's statistics."""

    _model: "LoessModel"
    _SAVED_AS = "loess"
    _REPORTED = (*LocalFit._REPORTED, "enp")

    @property
    def enp(self) -> float:
        """The equivalent number of parameters."""
        return float(self._model.enp)

    @property
    def one_delta(self) -> float:
        """The trace of M = (I - L)(I - L)', where L is the smoother matrix."""
        return float(self._model.one_delta)

    @property
    def two_delta(self) -> float:
        """The trace of M². Bands use ``one_delta**2 / two_delta`` degrees of freedom."""
        return float(self._model.two_delta)

    def interval(
        self,
        x: Any = None,
        level: float = 0.95,
        kind: str = "confidence",
        *,
        derivative: int = 0,
        method: str | None = None,
        per: Any = None,
        exposure: Any = None,
    ) -> Interval:
        """R's band, which assumes equal noise and no bias; otherwise as for any local fit."""
        if method not in (None, "textbook"):
            raise InputError(
                f"loess has only R's textbook band; got method={method!r}. "
                "Use smooth for a band corrected for bias and unequal noise."
            )
        return super().interval(x, level, kind, derivative=derivative, per=per, exposure=exposure)
