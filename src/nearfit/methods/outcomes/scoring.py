"""Local scoring (Hastie and Tibshirani 1990): the policy of the binomial and Poisson families."""

from collections.abc import Callable

import numpy as np

from nearfit.methods.outcomes.settling import MOST_REFITS, Settling
from nearfit.model import Floats
from nearfit.smoothing.families import BINOMIAL, LONGEST_STEP, Family
from nearfit.smoothing.reweighting import Working, reweight

_DEEPEST = 25.0  # a logit, or a log below the greatest; past it, sums would lose the row's weight
# Of Firth's adjustment. Any keeps the fit finite; all of it would unbias the link, and so bias y.
_FIRTH = 0.5
_LEAST_LEVERAGE = 1e-6  # rows with less have no say in whether the curve has settled

Smooth = Callable[[Working], tuple[Floats, Floats]]  # gives values and leverage


class Scoring(Settling):
    """``values`` are on the link's scale. The prior weights count trials, or units of exposure."""

    most_refits = MOST_REFITS

    def __init__(self, family: Family, y: Floats, prior: Floats, start: Floats) -> None:
        super().__init__(start)
        self.family, self.y, self.prior = family, y, prior
        self.leverage, self.tolerance = np.zeros(len(y)), 0.0
        self.may_stop = True  # not while the smoother is still choosing
        self.last = family.working(y, start, prior)

    def settle(self, smooth: Smooth, tolerance: float, must: bool = True) -> None:
        """Refit until no value moves by ``tolerance`` standard errors. ``last`` gave that fit."""

        def refit(working: Working) -> Floats:
            values, leverage = smooth(working)
            self.last, self.leverage = working, np.clip(leverage, 0, 1)
            return values

        self.tolerance = tolerance
        reweight(lambda: refit(self._next()), refit, self)
        if must:
            self.require_settled(f"{self.family.name} fit", "a lower degree")

    def working(self, fitted: Floats) -> Working | None:
        is_first = self.unsettled == np.inf  # and so without Firth's adjustment
        top = _DEEPEST if self.family is BINOMIAL else float(self.values.max()) + LONGEST_STEP
        bottom = -_DEEPEST if self.family is BINOMIAL else top - _DEEPEST
        se = np.sqrt(np.maximum(self.leverage, _LEAST_LEVERAGE) / self.last.weights)
        self.follow(np.clip(fitted, bottom, top), se, LONGEST_STEP)
        is_settled = self.unsettled < self.tolerance and self.may_stop and not is_first
        return None if is_settled else self._next()

    def deviance(self) -> float:
        return float(self.prior @ self.family.deviance(self.y, self.family.mean(self.values)))

    def _next(self) -> Working:
        return self.family.working(self.y, self.values, self.prior, _FIRTH * self.leverage)
