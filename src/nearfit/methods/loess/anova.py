"""The approximate F test between two loess fits (Cleveland, Grosse and Shyu 1992)."""

import math

import numpy as np

from nearfit.errors import InputError
from nearfit.methods.loess.model import LoessModel
from nearfit.model import Anova


def compare(a: LoessModel, b: LoessModel) -> Anova:
    """Test the fit with fewer equivalent parameters against the other, in either order."""
    from scipy.special import fdtrc

    if not _same_rows(a, b):
        raise InputError(
            "anova needs two fits to the same rows, with the same y and weights; these differ "
            f"({len(a.sample.y):,} and {len(b.sample.y):,} rows). "
            "Drop incomplete rows before fitting both."
        )
    simple, rich = sorted((a, b), key=lambda model: model.enp)
    added = abs(simple.one_delta - rich.one_delta)
    if added <= 1e-12 * len(a.sample.y):
        raise InputError(
            "Both fits use the same degrees of freedom, so neither extends the other. "
            "Give one a smaller span, a higher degree or more columns."
        )
    df_num = added**2 / (abs(simple.two_delta - rich.two_delta) or math.nan)
    if rich.sigma:
        ratio = simple.sigma / rich.sigma
        f = abs(ratio * ratio * simple.one_delta - rich.one_delta) / added
    else:
        f = math.inf if simple.sigma else math.nan
    return Anova(f, float(fdtrc(df_num, rich.df_residual, f)), df_num, rich.df_residual)


def _same_rows(a: LoessModel, b: LoessModel) -> bool:
    weights = [1.0 if fit.sample.weights is None else fit.sample.weights for fit in (a, b)]
    return np.array_equal(a.sample.y, b.sample.y) and bool(np.all(weights[0] == weights[1]))
