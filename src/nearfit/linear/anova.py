"""The F test between two nested linear fits."""

import math

import numpy as np

from nearfit.errors import InputError
from nearfit.linear.model import LinearModel
from nearfit.linear.trail import DescentModel
from nearfit.model import Anova


def compare(a: LinearModel, b: LinearModel) -> Anova:
    """Test the fit of lower rank against the other, in whichever order they come."""
    from scipy.special import fdtrc

    simple, rich = sorted((a, b), key=lambda model: model.rank)
    _check_comparable(simple, rich)
    added, left = rich.rank - simple.rank, rich.df_residual
    if not left or not simple.residual_norm:
        f = math.nan
    elif not rich.residual_norm:
        f = math.inf
    else:
        ratio = simple.residual_norm / rich.residual_norm
        f = max(ratio * ratio - 1, 0.0) * left / added
    return Anova(f, float(fdtrc(added, left, f)), float(added), float(left))


def _check_comparable(simple: LinearModel, rich: LinearModel) -> None:
    if simple.ridge or rich.ridge:
        raise InputError(
            "The F test is not valid for ridge fits. Fit both with ridge=0, or compare their aic."
        )
    if any(isinstance(model, DescentModel) and not model.converged for model in (simple, rich)):
        raise InputError(
            "anova needs fits that have converged. Raise max_epochs, or use least_squares."
        )
    if not _same_rows(simple, rich):
        raise InputError(
            "anova needs two fits to the same rows, with the same y and weights; these differ "
            f"({simple.count:,} and {rich.count:,} rows). Drop incomplete rows before fitting both."
        )
    if simple.rank == rich.rank:
        raise InputError(
            f"Both fits have rank {rich.rank}, so neither extends the other. Compare their aic."
        )
    if not _nested(simple, rich):
        raise InputError(
            "anova needs nested fits, but the larger one cannot reproduce the smaller. "
            "Give it all of the smaller one's columns, or compare their aic."
        )


def _same_rows(a: LinearModel, b: LinearModel) -> bool:
    if a.count != b.count or not math.isclose(a.log_weights, b.log_weights, abs_tol=1e-9):
        return False
    if a.rows is None or b.rows is None:
        return a.is_centred != b.is_centred or math.isclose(
            a.total_norm, b.total_norm, rel_tol=1e-7
        )
    weights = [1.0 if rows.weights is None else rows.weights for rows in (a.rows, b.rows)]
    return np.array_equal(a.rows.y, b.rows.y) and bool(np.all(weights[0] == weights[1]))


def _nested(simple: LinearModel, rich: LinearModel) -> bool:
    """If so, the richer fit's residuals are orthogonal to the simpler fit."""
    slack = 1e-10 * simple.total_norm
    if simple.rows is None or rich.rows is None or simple.residual_norm <= slack:
        return rich.residual_norm <= simple.residual_norm * (1 + 1e-8) + slack
    own, other = (model.rows.residuals / simple.residual_norm for model in (rich, simple))  # type: ignore[union-attr]
    weights = 1.0 if rich.rows.weights is None else rich.rows.weights
    descended = isinstance(simple, DescentModel) or isinstance(rich, DescentModel)
    tolerance = (1e-2 if descended else 1e-7) + slack / simple.residual_norm
    return abs(float(np.sum(weights * own * (other - own)))) <= tolerance
