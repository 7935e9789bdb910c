"""A loess fit, with R's statistics."""

import math
from dataclasses import dataclass

import numpy as np

from nearfit.engine.interface import ask
from nearfit.engine.terms import monomials
from nearfit.errors import InputError
from nearfit.lazy import lazy
from nearfit.methods.loess.direct import Direct
from nearfit.methods.loess.interpolated import Interpolated
from nearfit.methods.loess.small import fit_small_loess
from nearfit.methods.loess.solution import LoessSolution
from nearfit.methods.loess.swings import SWING_GUARD
from nearfit.methods.loess.units import Units, choose_units
from nearfit.methods.loess.windows import Settings, Windows
from nearfit.model import Floats, Glance, Interval, Ints, Sample
from nearfit.options import whole_number
from nearfit.smoothing.base import RowFits, SampleModel, prior_weights, weight_unit
from nearfit.smoothing.intervals import check_band, tube_quantile
from nearfit.wording import figures_in_words

USUAL_SPAN, USUAL_DEGREE = 0.75, 2


@dataclass(frozen=True, eq=False)
class LoessModel(SampleModel[LoessSolution]):
    sample: Sample
    span: float
    degree: int
    family: str
    surface: str
    normalize: bool
    parametric: tuple[int, ...]
    drop_square: tuple[int, ...]
    cell: float
    iterations: int
    n_jobs: int | None = None
    guard: str = SWING_GUARD

    kernel, bandwidth, selection = "tricube", None, None
    usual_span, usual_degree = USUAL_SPAN, USUAL_DEGREE

    @lazy
    def units(self) -> Units:
        return choose_units(self.sample.x, self.normalize, self._is_local)

    @lazy
    def leverage(self) -> Floats:
        """Like all the traces, that of the first, non-robust pass."""
        return self.solution.smoother.in_input_order(self.solution.surface.traces.leverage)

    @property
    def edf(self) -> float:
        return float(self.solution.surface.traces.leverage.sum())

    @property
    def enp(self) -> float:
        return self.solution.surface.traces.enp

    @property
    def one_delta(self) -> float:
        return self.solution.surface.traces.one_delta

    @property
    def two_delta(self) -> float:
        return self.solution.surface.two_delta

    @property
    def df_residual(self) -> float:
        """The degrees of freedom of sigma²; NaN if the fit passes through every row."""
        return _freedom(self.solution.surface)

    @property
    def sigma(self) -> float:
        return self.solution.residual_scale * math.sqrt(weight_unit(self.sample))

    @lazy
    def glance(self) -> Glance | None:
        if not self.solution.polled or not (poll := self.solution.smoother.poll):
            return None
        surface, scale = self.solution.polled
        spread, sigma = surface.traces.leverage, scale * math.sqrt(weight_unit(self.sample))
        fitted, leverage = self.fit_rows().fitted[poll.rows], spread[poll.rows] / poll.stands_for
        return Glance(*poll[:2], fitted, leverage, float(spread.sum()), sigma)

    def predict(self, x: Floats) -> Floats:
        return self.derivative(x, 0)

    def derivative(self, x: Floats, order: int = 1) -> Floats:
        """The derivative of the blend if interpolated, and of the local polynomial if direct."""
        return _by_point(self._evaluate(x, self._pure_orders(order))[0])

    def coefficients(self, x: Floats) -> Floats:
        orders = monomials(self._columns, self.degree)
        factorials = orders.clip(min=1).prod(axis=1)  # no order exceeds 2
        return (self._evaluate(x, orders)[0] / factorials[:, None]).T.copy()

    def interval(self, x: Floats, level: float, kind: str, *, derivative: int = 0) -> Interval:
        """``se`` is the error of the curve. A new observation is given a weight of 1."""
        from scipy.special import stdtrit

        band = check_band(level, kind, derivative, self._columns)
        orders = self._pure_orders(derivative)
        solution = self.solution
        surface, scale = solution.polled or (solution.surface, solution.residual_scale)
        if kind == "simultaneous":
            blend = surface.likeness if isinstance(surface, Direct) else surface
            quantile = tube_quantile(band.tail, blend.tube_length(orders[0]), _freedom(surface))
        else:
            quantile = -float(stdtrit(_freedom(surface), band.tail))
        fit, se = map(_by_point, self._evaluate(x, orders, with_se=True))
        se, sigma = scale * se, scale * math.sqrt(weight_unit(self.sample))
        reach = quantile * (np.hypot(se, sigma) if kind == "prediction" else se)
        return Interval(fit, se, fit - reach, fit + reach)

    def lengths(self) -> dict[str, float]:
        return {}

    def describe(self) -> list[tuple[str, str]]:
        surface, family = self.solution.surface, self.family
        if family == "symmetric":
            family += f", {self.solution.refits} robust refits"
        lines = [("Method", "loess"), ("Span", f"{self.span:.4g}"), ("Degree", str(self.degree))]
        lines += [("Family", family), ("Surface", self.surface)]
        if isinstance(surface, Direct) and self.surface != "direct":
            lines[-1] = "Surface", "direct, as the vertices have no sound slopes to interpolate"
        for label, columns in ("Parametric", self.parametric), ("No square", self.drop_square):
            if columns:
                lines.append((label, ", ".join(f"column {column}" for column in columns)))
        if glance := self.glance:
            labels = "Trace of the smoother", "Residual standard error"
            lines += zip(labels, figures_in_words(glance.edf, glance.sigma, True), strict=True)
        elif isinstance(surface, Direct) or surface.has_room:
            lines.append(("Equivalent parameters", f"{self.enp:.4g}"))
            lines.append(("Trace of the smoother", f"{self.edf:.4g}"))
            lines.append(("Residual standard error", f"{self.sigma:.5g}"))
        return lines

    def _fit_rows(self) -> RowFits:
        if self.family == "gaussian" and self.surface == "interpolate":
            fitted = fit_small_loess(self.sample, self.span, self.degree, self.cell)
            if fitted is not None:
                return RowFits(fitted)
        return super()._fit_rows()

    def _solve(self) -> LoessSolution:
        powers = ask(self._columns, self.degree).powers
        if self.drop_square:
            powers = powers[(powers[:, list(self.drop_square)] < 2).all(axis=1)]
        settings = Settings(self.span, powers, self._is_local, self.n_jobs)
        return LoessSolution(
            Windows(self.units.apply(self.sample.x), prior_weights(self.sample), settings),
            self.sample.y,
            self.cell if self.surface == "interpolate" else None,
            self.iterations - 1 if self.family == "symmetric" else 0,
            self.guard,
        )

    @property
    def _is_local(self) -> list[bool]:
        return [column not in self.parametric for column in range(self._columns)]

    def _pure_orders(self, order: int) -> Ints:
        order = whole_number("order", order)
        if order > self.degree:
            raise InputError(
                f"A derivative of order {order} needs a degree of {order} or more, and this fit "
                f"has degree {self.degree}. Loess goes up to degree 2, and smooth to degree 3."
            )
        return order * np.eye(self._columns if order else 1, self._columns, dtype=np.int64)

    def _evaluate(self, x: Floats, orders: Ints, with_se: bool = False) -> tuple[Floats, Floats]:
        values, se, reduced = self.solution.derivatives(self.units.apply(x), orders, with_se)
        self.warn_once(reduced)
        for row, order in enumerate(orders):
            for divisor in self.units.divisor.repeat(order):
                values[row] /= divisor
                se[row] /= divisor
        return values, se


def _freedom(surface: Direct | Interpolated) -> float:
    one_delta = surface.traces.one_delta
    return one_delta**2 / surface.two_delta if one_delta else math.nan


def _by_point(rows: Floats) -> Floats:
    return rows[0] if len(rows) == 1 else rows.T.copy()
