"""A locally weighted regression, once its window and degree are settled."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np

from nearfit.engine.interface import LocalFits, Request, Window, ask
from nearfit.engine.sizes import bandwidth_of
from nearfit.lazy import lazy
from nearfit.model import AUTOCORRELATED, SHARED, Floats, Glance, Interval, Ints, Sample, Selection
from nearfit.options import one_of
from nearfit.smoothing.base import RowFits, SampleModel, figure_lines, prior_weights
from nearfit.smoothing.intervals import Band, check_band
from nearfit.smoothing.peaks import PeakKeeping
from nearfit.smoothing.polls import Poll
from nearfit.smoothing.polynomials import LocalPolynomials
from nearfit.smoothing.robust import PEAK_RULE, Robust
from nearfit.smoothing.small import Rules, fit_small, is_small
from nearfit.smoothing.smoother import Smoother
from nearfit.smoothing.solution import Pass, Solution

if TYPE_CHECKING:
    from nearfit.smoothing.bands import Bands


@dataclass(frozen=True, eq=False)
class LocalModel(SampleModel[Solution], LocalPolynomials):
    sample: Sample
    window: Window
    degree: int
    span: float | None = None
    refits: int = 0  # robust passes after the first fit
    selection: Selection | None = None
    n_jobs: int | None = None
    assumed_noise: str | None = field(default=None, kw_only=True)  # None leaves it to the bands
    robust_rule: str = field(default=PEAK_RULE, kw_only=True)

    @property
    def kernel(self) -> str:
        return self.window.kernel

    @property
    def period(self) -> float | None:
        return self.window.period or None

    @property
    def bandwidth(self) -> float | Floats | None:
        return None if self.span is not None else bandwidth_of(self.window)

    @property
    def rules(self) -> Rules:
        return Rules(self.refits)

    @property
    def is_small(self) -> bool:
        """Whether one compiled call can fit all the rows."""
        return is_small(self.sample, self.window)

    @lazy
    def smoother(self) -> Smoother:
        x, request, least_sd = self.sample.x, ask(self._columns, self.degree), self.rules.least_sd
        if least_sd:
            request = request._replace(least_sd=least_sd * float(x.max() - x.min()))
        return Smoother(x, prior_weights(self.sample), self.window, request, self.n_jobs)

    @lazy
    def bands(self) -> "Bands":
        return self._bands(self.smoother.poll) if self.smoother.poll else self.unpolled_bands

    @lazy
    def unpolled_bands(self) -> "Bands":
        return self._bands(None)

    @property
    def noise(self) -> str:
        return self.assumed_noise or self.bands.kind

    @property
    def quick_share(self) -> float:
        return 1.0 if self._columns == 1 else self.smoother.quick_share

    @property
    def is_fitted_unasked(self) -> bool:
        """Not if fitting the rows is slow, and predictions can do without it."""
        return bool(self.refits) or self.quick_share >= 1

    def warmed(self) -> Self:
        if self.is_fitted_unasked:
            _ = self.fitted
        return self

    @lazy
    def leverage(self) -> Floats:
        influence = self.solution.evaluate(None, self.smoother.request).influence[0]
        return self.smoother.in_input_order(influence * self.solution.last.weights)

    def leverage_at(self, rows: Ints) -> Floats:
        return self._at_rows(rows)[1]

    @lazy
    def glance(self) -> Glance | None:
        if self.quick_share >= 1 or not (poll := self.smoother.poll):
            return None
        fitted, leverage = self._at_rows(poll.rows)
        edf = float(leverage @ poll.stands_for)
        return Glance(*poll[:2], fitted, leverage, edf, self.bands.sigma)

    @property
    def edf(self) -> float:
        return float(self.leverage.sum())

    @property
    def sigma(self) -> float:
        return self.unpolled_bands.sigma

    def predict(self, x: Floats) -> Floats:
        return self.fitted.copy() if self._are_rows(x) else super().predict(x)

    def interval(
        self, x: Floats, level: float, kind: str, *, derivative: int = 0, method: str = "corrected"
    ) -> Interval:
        band = check_band(level, kind, derivative, self._columns)
        corrected = one_of("method", method, ("corrected", "textbook")) == "corrected"
        curves = self.derivative(x, derivative).reshape(len(x), -1 if len(x) else 1).T
        terms = self._terms_of(x, derivative) if derivative else [0]
        bands = [
            self._band(curve, x, band, corrected, term)
            for curve, term in zip(curves, terms, strict=False)
        ]
        return bands[0] if len(terms) == 1 else Interval(*np.moveaxis(np.array(bands), 0, -1))

    def direction(self, x: Floats, level: float) -> Interval:
        """A simultaneous band for the slope in one column, of which only the sign is to be read.

        A local line's slope is a mean of the slopes between its rows, so bias cannot turn it.
        """
        band = Band(level, "simultaneous", 1, with_bias=self.degree > 1)
        return self._band(self.derivative(x).ravel(), x, band, True, 1)

    def lengths(self) -> dict[str, float]:
        return {"Period": self.window.period}

    def describe(self) -> list[tuple[str, str]]:
        lines = [] if self.span is None else [("Span", f"{self.span:.4g}")]
        lines += [("Kernel", self.kernel), ("Degree", str(self.degree))]
        lines += self._robust_lines()
        return [*lines, *figure_lines(self), ("Noise", self._noise_in_words())]

    def _robust_lines(self) -> list[tuple[str, str]]:
        if not self.refits:
            return []
        ignored = np.count_nonzero(self.solution.last.weights == 0)
        return [("Robust", f"{ignored:,} row(s) given no weight")]

    def _noise_in_words(self) -> str:
        if self.noise != AUTOCORRELATED:
            return "shared by rows at the same x" if self.noise == SHARED else self.noise
        memory = self.bands.noise.memory
        widened = f"so bands are widened {math.sqrt(memory.curve_factor):.1f} times"
        return f"autocorrelated ({memory.correlation:.2f} at lag 1), {widened}"

    def _solve(self) -> Solution:
        first = Pass.first(self.smoother, self.sample.y)
        return Solution(first, self._policy(first))

    def _policy(self, first: Pass) -> Robust | None:
        standardise = self.rules.standardise
        policy = PeakKeeping if standardise and self.robust_rule == PEAK_RULE else Robust
        return policy(first, self.refits, standardise) if self.refits else None

    def _fit_rows(self) -> RowFits:
        if self.is_small:
            fitted = fit_small(self.sample, self.window, self.degree, self.rules)
            if fitted is not None:
                return RowFits(fitted)
        return super()._fit_rows()

    def _at_rows(self, rows: Ints) -> tuple[Floats, Floats]:
        """Their values and leverage."""
        solution = self.solution
        fits = solution.evaluate(self.sample.x[rows], self.smoother.request)
        weights = self.smoother.in_input_order(solution.last.weights)[rows]
        return fits.estimate[0, 0] + solution.centre, fits.influence[0] * weights

    def _bands(self, poll: Poll | None) -> "Bands":
        from nearfit.smoothing.bands import Bands

        return Bands(self.solution, self.sample, self.assumed_noise, self._pilot_window(), poll)

    def _pilot_window(self) -> Window | None:
        """Where the bands measure the curve's bias, if not in its own windows."""
        return None

    def _are_rows(self, x: Floats) -> bool:
        return np.array_equal(x, self.sample.x)

    def _polynomials(self, x: Floats, terms: tuple[int, ...]) -> Floats:
        request = self.smoother.request if terms == (0,) else self.smoother.ask(terms)
        coefficients = self._evaluate(x, request).estimate[:, 0]
        coefficients[0] += self.solution.centre
        return coefficients

    def _evaluate(self, x: Floats, request: Request) -> LocalFits:
        fits = self.solution.evaluate(x, request)
        self.warn_once(self.smoother.reduced(fits))
        return fits

    def _band(self, curve: Floats, x: Floats, band: Band, corrected: bool, term: int) -> Interval:
        around = self.bands.corrected if corrected else self.bands.textbook
        if not self._are_rows(x):
            return around(curve, x, band, term)
        found = around(curve.take(self.smoother.order), None, band, term)
        return Interval(curve, *map(self.smoother.in_input_order, found[1:]))
