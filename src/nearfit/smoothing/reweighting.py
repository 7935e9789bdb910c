"""Cleveland's (1979) robustness loop: refit with weights that fall off with the residual."""

from collections.abc import Callable

import numpy as np

from nearfit.compiler.jit import compiled, helper
from nearfit.engine.rank import median, select
from nearfit.model import Floats
from nearfit.progress import Progress

MEDIANS_TO_ZERO_WEIGHT = 6.0
NO_X = np.empty(0)
_ROUNDING = 1e-12
_FEWEST_IN_STRETCH, _MOST_STRETCHES = 30, 10


def robust_passes(
    fit: Callable[[Floats], Floats],
    y: Floats,
    weights: Floats,
    refits: int,
    standardise: bool = False,
    along: Floats = NO_X,
) -> tuple[list[Floats], Floats]:
    """The weights of each pass, starting with the prior ones, and the last fitted values.

    ``y`` is centred. ``fit`` maps weights to fitted values, with NaN where it has no answer:
    the previous pass is kept there.
    """
    with Progress(1 + refits) as progress:
        passes, fitted = [weights], fit(weights)
        for _ in range(refits):
            progress.advance()
            reweighted = np.empty_like(y)
            if not reweight(y, fitted, weights, standardise, along, reweighted):
                break
            passes.append(reweighted)
            fitted = fill_gaps(fit(reweighted), fitted)
    return passes, fitted


@compiled
def reweight(
    y: Floats, fitted: Floats, prior: Floats, standardise: bool, along: Floats, out: Floats
) -> bool:
    """Write prior * bisquare weights; or return False if most residuals are mere rounding.

    With ``standardise``, residuals are judged in units of their own noise, 1 / sqrt(prior).
    Given the sorted x ``along``, a stretch of much louder noise is judged by its own scatter.
    """
    count, size = len(y), 0.0
    for row in range(count):
        unit = np.sqrt(prior[row]) if standardise else 1.0
        out[row] = abs(y[row] - fitted[row]) * unit
        size += abs(y[row]) * unit
    usual = median(out, count)
    if not MEDIANS_TO_ZERO_WEIGHT * usual > _ROUNDING * size / count:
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
            bisquare = 1.0 if u <= 0.001 else (1 - u * u) * (1 - u * u)
            out[row] = prior[row] * (bisquare if u <= 0.999 else 0.0)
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


@compiled
def fill_gaps(fitted: Floats, previous: Floats) -> Floats:
    for row in range(len(fitted)):
        fitted[row] = previous[row] if np.isnan(fitted[row]) else fitted[row]
    return fitted
