"""A locally weighted regression, once its window and degree are settled."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from nearfit.engine.interface import LocalFits, Request, Window, ask
from nearfit.engine.paths import prepare
from nearfit.errors import InputError
from nearfit.lazy import lazy
from nearfit.model import Floats, Interval, Sample, Selection
from nearfit.options import one_of
from nearfit.smoothing.polynomials import LocalPolynomials
from nearfit.smoothing.small import fit_small, is_small
from nearfit.smoothing.smoother import Rules, Smoother, count_reduced, warn_reduced

if TYPE_CHECKING:
    from nearfit.smoothing.bands import Bands


@dataclass(frozen=True, eq=False)
class LocalModel(LocalPolynomials):
    sample: Sample
    window: Window
    degree: int
    span: float | None = None
    refits: int = 0  # robust passes after the first fit
    selection: Selection | None = None
    n_jobs: int | None = None

    @property
    def kernel(self) -> str:
        return self.window.kernel

    @property
    def period(self) -> float | None:
        return self.window.period or None

    @property
    def bandwidth(self) -> float | Floats | None:
        if self.span is not None:
            return None
        size, scale = self.window.size, self.window.scale
        return size * np.array(scale) if scale else size

    @property
    def rules(self) -> Rules:
        return Rules(self.refits)

    @property
    def is_small(self) -> bool:
        """Whether one compiled call can fit all the rows."""
        return is_small(self.sample, self.window)

    @lazy
    def smoother(self) -> Smoother:
        engine = prepare(self.sample.x, self.window, self.n_jobs)
        return Smoother(engine, self.sample, self.degree, self.rules)

    @lazy
    def bands(self) -> "Bands":
        from nearfit.smoothing.bands import Bands

        return Bands(self.smoother, self.window, self.degree, self.n_jobs)

    def warmed(self) -> Self:
        """Fit the rows now, unless that is slow and predictions can do without it."""
        if (
            self.refits
            or self._columns == 1
            or self.smoother.engine.is_quick(self.smoother.request)
        ):
            _ = self.fitted
        return self

    @lazy
    def fitted(self) -> Floats:
        fitted = None
        if self.is_small:
            fitted = fit_small(self.sample, self.window, self.degree, self.rules)
        if fitted is None:
            fitted = self.smoother.in_input_order(self.smoother.fitted)
            fitted += self.smoother.centre
            self.warn_once(self.smoother.reduced, len(fitted))
        return fitted

    @lazy
    def leverage(self) -> Floats:
        smoother = self.smoother
        influence = smoother.evaluate(None, smoother.request).influence[0]
        return smoother.in_input_order(influence * smoother.passes[-1])

    @property
    def edf(self) -> float:
        return float(self.leverage.sum())

    @property
    def sigma(self) -> float:
        return self.bands.sigma

    def predict(self, x: Floats) -> Floats:
        return self.fitted.copy() if self._are_rows(x) else super().predict(x)

    def interval(
        self, x: Floats, level: float, kind: str, *, derivative: int = 0, method: str = "corrected"
    ) -> Interval:
        one_of("kind", kind, ("confidence", "prediction", "simultaneous"))
        corrected = one_of("method", method, ("corrected", "textbook")) == "corrected"
        if kind == "simultaneous" and self._columns > 1:
            raise InputError('A simultaneous band needs one column of x. Use kind="confidence".')
        if kind == "prediction" and derivative:
            raise InputError('A derivative has no prediction band. Use kind="confidence".')
        curves = self.derivative(x, derivative).reshape(len(x), -1 if len(x) else 1).T
        terms = self._terms_of(x, derivative) if derivative else [0]
        bands = [
            self._band(curve, x, level, kind, corrected, derivative, term)
            for curve, term in zip(curves, terms, strict=False)
        ]
        return bands[0] if len(terms) == 1 else Interval(*np.moveaxis(np.array(bands), 0, -1))

    def describe(self) -> list[tuple[str, str]]:
        lines = [] if self.span is None else [("Span", f"{self.span:.4g}")]
        lines += [("Kernel", self.kernel), ("Degree", str(self.degree))]
        if self.refits:
            ignored = np.count_nonzero(self.smoother.passes[-1] == 0)
            lines.append(("Robust", f"{ignored:,} row(s) given no weight"))
        lines += [("Equivalent df", f"{self.edf:.4g}"), ("Residual sd", f"{self.sigma:.5g}")]
        if self._columns == 1:
            bands = self._bands_for(corrected=True)
            dependence = bands.noise(bands.corrected_degree()).dependence
            if dependence.correlation:
                lines.append((
                    "Dependence",
                    f"residuals are autocorrelated ({dependence.correlation:.2f} at lag 1), so "
                    f"bands are widened {math.sqrt(dependence.curve_factor):.1f} times",
                ))  # fmt: skip
        return lines

    def warn_once(self, reduced: int, windows: int) -> None:
        warn_reduced(self, reduced, windows)

    @property
    def _columns(self) -> int:
        return self.sample.x.shape[1]

    def _bands_for(self, corrected: bool) -> "Bands":
        return self.bands

    def _are_rows(self, x: Floats) -> bool:
        return np.array_equal(x, self.sample.x)

    def _polynomials(self, x: Floats, terms: tuple[int, ...]) -> Floats:
        coefficients = self._evaluate(x, ask(self._columns, self.degree, terms)).estimate[:, 0]
        coefficients[0] += self.smoother.centre
        return coefficients

    def _evaluate(self, x: Floats, request: Request) -> LocalFits:
        fits = self.smoother.evaluate(x, request)
        self.warn_once(count_reduced(fits, request), len(x))
        return fits

    def _band(
        self,
        curve: Floats,
        x: Floats,
        level: float,
        kind: str,
        corrected: bool,
        order: int,
        term: int,
    ) -> Interval:
        if not self._are_rows(x):
            return self._bands_for(corrected).around(curve, x, level, kind, corrected, order, term)
        in_order = curve.take(self.smoother.engine.order)
        band = self._bands_for(corrected).around(
            in_order, None, level, kind, corrected, order, term
        )
        return Interval(curve, *map(self.smoother.in_input_order, band[1:]))
