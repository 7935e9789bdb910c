"""Limits for rates and counts, whose errors are not symmetric."""

import math
from typing import Any

import numpy as np

from nearfit.methods.levels.model import LevelsModel
from nearfit.model import Floats
from nearfit.smoothing.base import weight_unit
from nearfit.smoothing.model import LocalModel

CORRECTION_COSTS = 1.25  # a band corrected for bias is about this much wider than the textbook's
_LARGEST_MEAN = 1e15  # above it, whole numbers are too sparse to search


def unit_errors(model: Any, x: Floats, order: int = 0) -> Floats:
    """A window's standard errors if a row's variance is 1 / weight. An average has them in it."""
    if isinstance(model, LevelsModel):
        return model._answer(x, lambda curve, at, _, error: np.hypot(unit_errors(curve, at), error))
    if not isinstance(model, LocalModel):
        return np.zeros(len(x))
    smoother, terms = model.smoother, model._terms_of(x, order) if order else []
    fits = model.solution.last.fit(smoother.place(x), smoother.ask((0, *terms)), "prior")
    se = fits.se[bool(order) :, 0] * (math.factorial(order) / weight_unit(model.sample) ** 0.5)
    return se[0] if len(se) == 1 else se.T


def skewed(reach: Floats, tilt: Floats) -> Floats:
    """Bend a distance on the link's scale as the likelihood does (Wilson and Hilferty 1931).

    Few events rule out a high rate sooner than a symmetric band would, and a low one later.
    """
    bend = np.maximum(reach * tilt / 3, -1 + 1e-12)
    return reach * np.divide(np.log1p(bend), bend, out=np.ones(len(bend)), where=bend != 0)


def count_limits(
    mean: Floats, se: Floats, dispersion: Floats | float, tail: float
) -> tuple[Floats, Floats]:
    """Quantiles of a new count, given the error of its log mean: negative binomial ones.

    A y that scatters less than a count can is not one, and has those of a gamma.
    """
    from scipy.special import gammaincinv, nbdtrik

    mean = np.maximum(mean, 1e-100)
    ratio = np.maximum(dispersion + mean * np.minimum(se, 3.0) ** 2, 1e-100)
    is_count = (np.asarray(dispersion) >= 1) & (mean < _LARGEST_MEAN)
    limits = [gammaincinv(mean / ratio, chance) * ratio for chance in (tail, 1 - tail)]
    mean, ratio = mean[is_count], np.maximum(ratio[is_count], 1 + 1e-6)
    for limit, chance in zip(limits, (tail, 1 - tail), strict=True):
        limit[is_count] = np.ceil(nbdtrik(chance, mean / (ratio - 1), 1 / ratio) - 1e-9) + 0.0
    return limits[0], limits[1]
