"""Cleveland's (1979) robustness policy: weights that fall off with the residual."""

import numpy as np

from nearfit.compiler.jit import helper, tiered
from nearfit.engine.rank import median, select
from nearfit.model import Floats
from nearfit.smoothing.cleveland import FULL_WEIGHT, MEDIANS_TO_ZERO_WEIGHT, NO_WEIGHT, ROUNDING
from nearfit.smoothing.reweighting import Working
from nearfit.smoothing.solution import Pass

REJECTED_RUN = 3  # neighbouring rows with no weight, at which ``PeakKeeping`` looks again
# The rules of ``smooth``, as files name them. Format 1 had the first.
PLAIN_RULE, PEAK_RULE = "bisquare by stretches", "bisquare that keeps peaks"
_FEWEST_IN_STRETCH, _MOST_STRETCHES = 30, 10  # shorter stretches would judge their noise badly


class Robust:
    """With ``standardise``, residuals are judged by their own noise: by weight, and along x."""

    def __init__(self, first: Pass, refits: int, standardise: bool) -> None:
        self._y, self._smoother, self._standardise = first.y, first.smoother, standardise
        self.most_refits = refits
        self.robustness = np.empty(0)  # the latest bisquare weights

    def working(self, fitted: Floats) -> Working | None:
        prior, line = self._smoother.prior, self._smoother.engine.line
        along = line.rows if line and self._standardise else np.empty(0)
        found = np.empty(len(fitted))
        if not bisquare_weights(self._y, fitted, prior, self._standardise, along, found):
            return None
        self.robustness = found
        return Working(self._y, prior * found if self._smoother.is_weighted else found)


@tiered(lambda y, *_: 4e-6 * len(y))
def bisquare_weights(
    y: Floats, fitted: Floats, prior: Floats, standardise: bool, along: Floats, out: Floats
) -> bool:
    """Write the weights; or return False if most residuals are mere rounding.

    With ``standardise``, residuals are judged in units of their own noise, 1 / sqrt(prior).
    Given the sorted x ``along``, a stretch of much louder noise is judged by its own scatter.
    """
    count, size = len(y), 0.0
    for row in range(count):
        unit = np.sqrt(prior[row]) if standardise else 1.0
        out[row] = abs(y[row] - fitted[row]) * unit
        size += abs(y[row]) * unit
    usual = median(out, count)
    if not MEDIANS_TO_ZERO_WEIGHT * usual > ROUNDING * size / count:
        return False
    stretches, start = max(min(len(along) // _FEWEST_IN_STRETCH, _MOST_STRETCHES), 1), 0
    for stretch in range(1, stretches + 1):
        stop = max(start, count * stretch // stretches)
        while stop < len(along) and along[stop] == along[stop - 1]:
            stop += 1
        own = 0.0
        if stretches > 1 and stop - start >= _FEWEST_IN_STRETCH // 2:
            own = _scatter(y[start:stop], fitted[start:stop], prior[start:stop], out[start:stop])
        scale = MEDIANS_TO_ZERO_WEIGHT * max(usual, own)
        for row in range(np.uint64(start), np.uint64(stop)):
            u = abs(y[row] - fitted[row]) * (np.sqrt(prior[row]) if standardise else 1.0) / scale
            bisquare = 1.0 if u <= FULL_WEIGHT else (1 - u * u) * (1 - u * u)
            out[row] = bisquare if u <= NO_WEIGHT else 0.0
        start = stop
    return True


@helper
def _scatter(y: Floats, fitted: Floats, prior: Floats, spare: Floats) -> float:
    """A low quantile of the residuals' distances from their own middle.

    For normal noise it is about 0.8 of the median, so even noise is judged as a whole. A run of
    outliers that lie together does not raise it.
    """
    count = len(y)
    for row in range(count):
        spare[row] = y[row] - fitted[row]
    middle = select(spare, count, count // 2)
    for row in range(count):
        spare[row] = abs(y[row] - fitted[row] - middle) * np.sqrt(prior[row])
    return select(spare, count, 2 * count // 5)
