"""Quantiles that never cross: at each x, the curves' values are put in order."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nearfit.errors import InputError
from nearfit.lazy import lazy
from nearfit.methods.average.model import AverageModel
from nearfit.methods.outcomes.limits import CORRECTION_COSTS
from nearfit.methods.outcomes.wrapper import OverWorkingCurve, WorkingCurve, held_on_knots
from nearfit.model import Floats, Interval, Sample


@dataclass(frozen=True, eq=False)
class QuantileModel(OverWorkingCurve):
    """It answers for one of its rising levels. Sorting never adds error (Chernozhukov 2010)."""

    curves: tuple[WorkingCurve, ...]
    levels: tuple[float, ...]
    rows: Sample | None
    place: int = 0

    family = None
    sigma = float("nan")

    @property
    def curve(self) -> WorkingCurve:  # type: ignore[override]
        return self.curves[self.place]

    @property
    def quantile(self) -> float:
        return self.levels[self.place]

    @lazy
    def fitted(self) -> Floats:
        return np.sort([curve.fitted for curve in self.curves], axis=0)[self.place].copy()

    @property
    def leverage(self) -> Floats:
        return self.curve.leverage

    def at_level(self, level: float) -> Self:
        return replace(self, place=self.levels.index(level))

    def predict(self, x: Floats) -> Floats:
        return np.sort([curve.predict(x) for curve in self.curves], axis=0)[self.place].copy()

    def derivative(self, x: Floats, order: int = 1) -> Floats:
        return self._in_order(x, lambda curve, at: [curve.derivative(at, order)])[0]

    def coefficients(self, x: Floats) -> Floats:
        return self._in_order(x, lambda curve, at: [curve.coefficients(at)])[0]

    def interval(self, x: Floats, level: float, kind: str, **options: Any) -> Interval:
        if kind == "prediction":
            raise InputError(
                "A quantile is never observed, so it has no prediction band. For the range of "
                "a new y, fit two, as in quantile=[0.025, 0.975]."
            )
        return Interval(*self._in_order(x, lambda c, at: _band(c, at, level, kind, **options)))

    def describe(self) -> list[tuple[str, str]]:
        lines = [("Quantile", f"{self.quantile:g}")]
        lines += [line for line in self._settings() if line[0] != "Robust"]
        if glance := self.glance:
            (_, y, weights), rows = self.sample, glance.rows
            weights = glance.stands_for * (1.0 if weights is None else weights[rows])
            below = np.average(y[rows] < glance.fitted, weights=weights)
            lines.append(("Below", f"about {below:.0%} of the rows"))
        elif self.rows is not None:
            below = np.average(self.rows.y < self.fitted, weights=self.rows.weights)
            lines.append(("Below", f"{below:.1%} of the rows"))
        return lines

    def without_rows(self) -> Self:
        curves = tuple(held_on_knots(curve).without_rows() for curve in self.curves)
        return replace(self, curves=curves, rows=None)

    def _in_order(self, x: Floats, ask: Callable[[Any, Floats], Any]) -> list[Floats]:
        """Answers at each x from whichever curve holds this level's place there."""
        if len(self.curves) == 1:
            return list(ask(self.curve, x))
        holder = np.argsort([c.predict(x) for c in self.curves], axis=0, kind="stable")[self.place]
        answers = [np.array(part) for part in ask(self.curve, x)]
        for other in set(np.unique(holder).tolist()) - {self.place}:
            rows = holder == other
            for answer, part in zip(answers, ask(self.curves[other], x[rows]), strict=True):
                if answer.ndim == 2:  # polynomials may differ in degree
                    part = np.pad(part, [(0, 0), (0, answer.shape[1])])[:, : answer.shape[1]]
                answer[rows] = part
        return answers


def _band(curve: WorkingCurve, *question: Any, **options: Any) -> Interval:
    """The weights have evened the noise. A window seems quiet only if it lacks a rare row."""
    own = curve.interval(*question, **options)
    if isinstance(curve, AverageModel) or options.get("method") == "textbook":
        return own  # whose noise is even already
    options["method"] = "textbook"
    even = curve.interval(*question, **options)
    reach = CORRECTION_COSTS * (even.upper - even.lower) / 2
    lower, upper = np.fmin(own.lower, own.fit - reach), np.fmax(own.upper, own.fit + reach)
    return Interval(own.fit, np.fmax(own.se, CORRECTION_COSTS * even.se), lower, upper)
