"""Cleveland's (1979) robustness loop: refit with weights that fall off with the residual."""

from collections.abc import Callable

import numpy as np

from nearfit.jit import compiled
from nearfit.local.rank import median
from nearfit.model import Floats
from nearfit.progress import Progress

MEDIANS_TO_ZERO_WEIGHT = 6.0
_ROUNDING = 1e-12


def robust_passes(
    fit: Callable[[Floats], Floats],
    y: Floats,
    weights: Floats,
    refits: int,
    standardise: bool = False,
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
            if not reweight(y, fitted, weights, standardise, reweighted):
                break
            passes.append(reweighted)
            fitted = fill_gaps(fit(reweighted), fitted)
    return passes, fitted


@compiled
def reweight(y: Floats, fitted: Floats, prior: Floats, standardise: bool, out: Floats) -> bool:
    """Write prior * bisquare weights; or return False if most residuals are mere rounding.

    With ``standardise``, residuals are judged in units of their own noise, 1 / sqrt(prior).
    """
    size = 0.0
    for row in range(len(y)):
        unit = np.sqrt(prior[row]) if standardise else 1.0
        out[row] = abs(y[row] - fitted[row]) * unit
        size += abs(y[row]) * unit
    scale = MEDIANS_TO_ZERO_WEIGHT * median(out, len(y))
    if not scale > _ROUNDING * size / len(y):
        return False
    for row in range(len(y)):
        u = abs(y[row] - fitted[row]) * (np.sqrt(prior[row]) if standardise else 1.0) / scale
        bisquare = 1.0 if u <= 0.001 else (1 - u * u) * (1 - u * u)
        out[row] = prior[row] * (bisquare if u <= 0.999 else 0.0)
    return True


@compiled
def fill_gaps(fitted: Floats, previous: Floats) -> Floats:
    for row in range(len(fitted)):
        fitted[row] = previous[row] if np.isnan(fitted[row]) else fitted[row]
    return fitted
