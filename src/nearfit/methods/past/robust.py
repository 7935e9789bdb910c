"""Robust passes in which no weight, and no fallback, depends on a later row."""

from dataclasses import replace

import numpy as np

from nearfit.engine.interface import LocalFits, Request, put_fits
from nearfit.engine.sizes import just_before
from nearfit.model import Floats
from nearfit.progress import Progress
from nearfit.smoothing.cleveland import MEDIANS_TO_ZERO_WEIGHT, ROUNDING, bisquare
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


def robust_pass(first: PastPass, refits: int) -> PastPass:
    """The last of some passes that weigh each row by how well the rows before it forecast it.

    At the end of a window a row pulls the fit so hard that its own residual would hide it. And as
    rows are rejected, forecasts grow less sure, so a lasting change of level is soon accepted.
    """
    last, smoother, y = first, first.smoother, first.y
    x, ahead = smoother.points[:, 0], smoother.place(just_before(smoother.points))
    rounding = ROUNDING * np.maximum.accumulate(abs(y) * np.sqrt(smoother.prior))
    with Progress(refits) as progress:
        for _ in range(refits):
            forecasts = smoother.smooth([y], last.weights, ahead, noises=[smoother.variances])
            errors = abs(y - forecasts.estimate[0, 0])
            errors /= np.hypot(np.sqrt(smoother.variances), forecasts.se[0, 0])
            scales = MEDIANS_TO_ZERO_WEIGHT * _usual_before(x, errors, rounding)
            robustness = bisquare(np.nan_to_num(errors / scales))
            last = replace(last, weights=smoother.prior * robustness, previous=last)
            progress.advance()
    return last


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
