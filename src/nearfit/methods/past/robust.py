"""Robust passes in which no weight, and no fallback, depends on a later row."""

from dataclasses import replace

import numpy as np

from nearfit.engine.interface import LocalFits, Request, put_fits
from nearfit.engine.sizes import just_before
from nearfit.model import Floats
from nearfit.smoothing.cleveland import MEDIANS_TO_ZERO_WEIGHT, ROUNDING, bisquare
from nearfit.smoothing.reweighting import Working, reweight
from nearfit.smoothing.smoother import Queries
from nearfit.smoothing.solution import Noise, Pass

_FEWEST_TO_JUDGE = 8  # earlier errors; fewer would give too rough a scale
_FEWEST_RECENT = 30
_GROWTH = 1.1  # of the record, before the scale is measured again: more often costs more


class PastPass(Pass):
    def _keep_previous(
        self, previous: Pass, fits: LocalFits, queries: Queries, request: Request, noise: Noise
    ) -> None:
        """Undo this pass where it left no weight, or at a row shoots far past the y so far."""
        smoother, rows = self.smoother, self.smoother.points[:, 0]
        x = rows if queries.points is None else queries.points[:, 0]
        latest = rows.searchsorted(x, "right") - 1
        low, high = (extreme.accumulate(self.y)[latest] for extreme in (np.minimum, np.maximum))
        distance = abs(fits.estimate[0, 0] - (low + high) / 2)
        is_undone = np.isnan(distance) | ((distance > high - low) & (x == rows[latest]))
        if len(undone := np.flatnonzero(is_undone)):
            points = smoother.points_of(queries, undone)
            put_fits(fits, undone, previous.fit(smoother.place(points), request, noise))


class _Forecasting:
    """The policy: it weighs each row by how well the rows before it forecast it.

    At the end of a window a row pulls the fit so hard that its own residual would hide it. And as
    rows are rejected, forecasts grow less sure, so a lasting change of level is soon accepted.
    """

    def __init__(self, first: PastPass, refits: int) -> None:
        self.last, self.most_refits, smoother = first, refits, first.smoother
        self._ahead = smoother.place(just_before(smoother.points))
        self._rounding = ROUNDING * np.maximum.accumulate(abs(first.y) * np.sqrt(smoother.prior))

    def working(self, last: PastPass) -> Working:
        smoother, y = last.smoother, last.y
        forecasts = smoother.smooth([y], last.weights, self._ahead, noises=[smoother.variances])
        errors = abs(y - forecasts.estimate[0, 0])
        errors /= np.hypot(np.sqrt(smoother.variances), forecasts.se[0, 0])
        usual = _usual_before(smoother.points[:, 0], errors, self._rounding)
        robustness = bisquare(np.nan_to_num(errors / (MEDIANS_TO_ZERO_WEIGHT * usual)))
        return Working(y, smoother.prior * robustness)

    def refit(self, working: Working) -> PastPass:
        self.last = replace(self.last, weights=working.weights, previous=self.last)
        return self.last


def robust_pass(first: PastPass, refits: int) -> PastPass:
    """The last of the passes. None is fitted at the rows until that is asked for."""
    policy = _Forecasting(first, refits)
    return reweight(lambda: first, policy.refit, policy).fitted


def _usual_before(x: Floats, errors: Floats, rounding: Floats) -> Floats:
    """The median of earlier errors, or of the latest third if they are larger; inf if unknown."""
    usual, stop = np.full(len(x), np.inf), 0
    while (start := stop) < len(x):
        stop = int(x.searchsorted(x[min(int(_GROWTH * start), len(x) - 1)], "right"))
        recent = x.searchsorted(x[max(min(2 * start // 3, start - _FEWEST_RECENT), 0)])
        known = [some[~np.isnan(some)] for some in (errors[:start], errors[recent:start])]
        medians = [np.median(some) for some in known if len(some) >= _FEWEST_TO_JUDGE]
        if medians and max(medians) > rounding[start - 1]:
            usual[start:stop] = max(medians)
    return usual
