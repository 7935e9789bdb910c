"""A locally weighted regression, once its window and degree are settled."""

from dataclasses import dataclass

import numpy as np

from nearfit.errors import InputError, warn
from nearfit.lazy import lazy
from nearfit.local.engine import LocalFits, Window, ask
from nearfit.local.line.small import fit_small
from nearfit.local.paths import prepare
from nearfit.local.smoother import Rules, Smoother, count_reduced
from nearfit.local.terms import pure_power
from nearfit.model import Floats, Interval, Sample, Selection
from nearfit.options import whole_number


@dataclass(frozen=True, eq=False)
class LocalModel:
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
    def bandwidth(self) -> float | Floats | None:
        if self.span is not None:
            return None
        size, scale = self.window.size, self.window.scale
        return size * np.array(scale) if scale else size

    @lazy
    def smoother(self) -> Smoother:
        engine = prepare(self.sample.x, self.window, self.n_jobs)
        return Smoother(engine, self.sample, self.degree, self._rules)

    @lazy
    def fitted(self) -> Floats:
        fitted = self._fit_small()
        if fitted is not None:
            return fitted
        smoother = self.smoother
        fitted = smoother.in_input_order(smoother.fitted)
        fitted += smoother.centre
        self._warn_once(smoother.reduced, len(fitted))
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
        raise NotImplementedError

    def predict(self, x: Floats) -> Floats:
        return self._evaluate(x, (0,)).estimate[0, 0] + self.smoother.centre

    def coefficients(self, x: Floats) -> Floats:
        terms = tuple(range(len(self.smoother.request.powers)))
        coefficients = self._evaluate(x, terms).estimate[:, 0].T.copy()
        coefficients[:, 0] += self.smoother.centre
        return coefficients

    def derivative(self, x: Floats, order: int = 1) -> Floats:
        order = self._derivative_order(order)
        if order == 0:
            return self.predict(x)
        powers = self.smoother.request.powers
        terms = [pure_power(powers, column, order) for column in range(self._columns)]
        partials = self._evaluate(x, (0, *terms)).estimate[1:, 0] * np.prod(range(1, order + 1))
        return partials[0] if self._columns == 1 else partials.T.copy()

    def interval(
        self, x: Floats, level: float, kind: str, *, derivative: int = 0, method: str = "corrected"
    ) -> Interval:
        raise NotImplementedError

    def describe(self) -> list[tuple[str, str]]:
        lines = [("Kernel", self.kernel), ("Degree", str(self.degree))]
        if self.refits:
            lines.append(("Robust refits", str(len(self.smoother.passes) - 1)))
        return lines

    @property
    def _columns(self) -> int:
        return int(self.sample.x.shape[1])

    @property
    def _rules(self) -> Rules:
        return Rules(self.refits)

    def _fit_small(self) -> Floats | None:
        return fit_small(self.sample, self.window, self.degree, self._rules)

    def _derivative_order(self, order: int) -> int:
        order = whole_number("order", order)
        if order > self.degree:
            raise InputError(
                f"A derivative of order {order} needs local polynomials of degree {order} or "
                f"more, and this fit has degree {self.degree}. Refit with a higher degree."
            )
        return order

    def _evaluate(self, x: Floats, terms: tuple[int, ...]) -> LocalFits:
        """The chosen coefficients at x. The first must be the value."""
        request = self.smoother.request._replace(asked=ask(self._columns, self.degree, terms).asked)
        fits = self.smoother.evaluate(x, request)
        self._warn_once(count_reduced(fits, request), len(x))
        return fits

    def _warn_once(self, reduced: int, windows: int) -> None:
        if reduced and not vars(self).get("_has_warned"):
            vars(self)["_has_warned"] = True
            warn_reduced(reduced, windows, self.degree, "span" if self.span else "bandwidth")


def warn_reduced(reduced: int, windows: int, degree: int, size: str) -> None:
    warn(
        f"{reduced:,} of {windows:,} windows hold too few distinct x to determine a polynomial "
        f"of degree {degree}, so they use the highest degree they can. "
        f"Use a larger {size} or a lower degree."
    )
