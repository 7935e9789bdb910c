"""The steps that every closed-form fit shares: solve, refine against the rows, record."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nearfit.linear import passes, raw_ridge
from nearfit.linear.arithmetic import lengths, two_sum
from nearfit.linear.basis import Design
from nearfit.linear.factor import Factor
from nearfit.linear.model import LinearModel
from nearfit.linear.rows import keep_rows
from nearfit.linear.solve import Solution, solve
from nearfit.model import Floats, Selection
from nearfit.options import is_auto, number

_MOST_SWEEPS = 4  # each is a pass over the rows, and one or two nearly always do
_SETTLED = 1e-13  # a step this small, relative to y, leaves no error in the residuals
_ILL_CONDITIONED = 1e12  # an inflation at which one step, however small, is not the last


class Outcome(NamedTuple):
    """Coefficients and how they fit, in the factor's units; a row for each response, if many."""

    coefficients: Floats
    correction: Floats  # their further digits
    residuals: Any  # None without rows
    misfit: Any  # the root of the weighted sum of squared residuals


def checked_ridge(ridge: object) -> float | None:
    """The penalty, or None if it is to be chosen."""
    return None if is_auto(ridge) else number("ridge", ridge, zero=True)


def fit_rows(
    design: Design, factor: Factor, names: Sequence[str], ridge: float, selection: Selection | None
) -> LinearModel:
    solution = solve(factor, ridge)
    if ridge:
        outcome = measure(design, solution.coefficients)
    else:
        outcome = refine(design, factor, solution.root, solution.coefficients)
    fields = record(design, factor, solution, names, ridge, outcome)
    return LinearModel(**fields, selection=selection)


def refine(design: Design, factor: Factor, root: Floats, coefficients: Floats) -> Outcome:
    """Improve the coefficients by iterative refinement.

    Each step solves the normal equations for a gradient worked in extended precision, which
    removes the error of the factor, large residuals or not (Björck 1987).
    """
    correction = np.zeros(coefficients.shape)
    explained = coefficients @ factor.upper[:, :-1].T
    once_is_enough = factor.inflation < _ILL_CONDITIONED or factor.inverse is None
    for sweeps in range(_MOST_SWEEPS):
        residuals, gradient = passes.sweep(design, coefficients, correction)
        step = gradient @ root
        coefficients, correction = two_sum(coefficients, correction + step @ root.T)
        gained, squares = np.vecdot(step, step), weighted_squares(residuals, design.sample.weights)
        settled = gained <= _SETTLED**2 * (squares + np.vecdot(explained, explained))
        if settled.all() and (sweeps or once_is_enough):
            break
    return Outcome(coefficients, correction, residuals, np.sqrt(np.maximum(squares - gained, 0.0)))


def measure(design: Design, coefficients: Floats) -> Outcome:
    """The outcome of coefficients that are to stay as they are."""
    x, y, weights = design.sample
    residuals = y - design.level
    residuals *= design.y_scale
    residuals -= passes.evaluate(design.basis, x, coefficients, design.n_jobs)
    misfit = np.sqrt(weighted_squares(residuals, weights))
    return Outcome(coefficients, np.zeros(coefficients.shape), residuals, misfit)


def measure_on_factor(factor: Factor, coefficients: Floats) -> Outcome:
    """The same, where the rows are gone."""
    return Outcome(coefficients, np.zeros(len(coefficients)), None, factor.misfit(coefficients))


def weighted_squares(residuals: Floats, weights: Floats | None) -> Any:
    # Not BLAS: its threads would spin on after a long dot product, in the way of ours.
    if weights is None:
        return np.einsum("...i,...i->...", residuals, residuals)
    return np.einsum("...i,...i,i->...", residuals, residuals, weights)


def record(
    design: Design | None,
    factor: Factor,
    solution: Solution,
    names: Sequence[str],
    ridge: float,
    outcome: Outcome,
    constants: Floats | None = None,
) -> dict[str, Any]:
    """The fields of a LinearModel, in the units of y. Without a design it keeps no rows,
    and is told of any ``constants``.
    """
    coefficients, correction, residuals, misfit = outcome
    scale, rows, upper = factor.y_scale, None, None
    if design is not None:
        residuals /= scale
        constants = None if factor.basis.intercept else constant_columns(design.sample.x)
        rows = keep_rows(design.sample, residuals, design.n_jobs)
    if ridge and factor.basis.degree > 1 and factor.basis.size <= raw_ridge.MOST_TERMS:
        upper = np.column_stack([factor.upper[:, :-1], factor.upper[:, -1] / scale])
    total = math.hypot(*factor.upper[int(factor.basis.intercept) :, -1].tolist())
    own_constant = constants is not None and bool(constants.any())
    if constants is not None and own_constant:
        total = _about_the_mean(design, factor, int(np.abs(constants).argmax()))
    return {
        "columns": tuple(names),
        "basis": factor.basis,
        "level": factor.level,
        "coefficients": coefficients / scale,
        "correction": correction / scale,
        "root": solution.root,
        "gain": solution.gain,
        "rank": solution.rank,
        "probes": solution.probes,
        "ridge": ridge,
        "count": factor.count,
        "log_weights": factor.log_weights,
        "residual_norm": float(misfit) / scale,
        "total_norm": total / scale,
        "rows": rows,
        "upper": upper,
        "own_constant": own_constant,
    }


def constant_columns(x: Floats) -> Floats:
    """The value of each column that has only one, and 0 for the rest."""
    values = np.where((x[:: max(len(x) // 16, 1)] == x[0]).all(axis=0), x[0], 0.0)
    for column in np.flatnonzero(values):
        values[column] *= (x[:, column] == x[0, column]).all()
    return values


def _about_the_mean(design: Design | None, factor: Factor, constant: int) -> float:
    """The misfit of a constant column alone. The rows give it more exactly than the factor."""
    if design is None:
        ones, y = (
            factor.upper[:, constant] / lengths(factor.upper[:, constant]),
            factor.upper[:, -1],
        )
        return float(lengths(y - ones @ y * ones))
    _, y, weights = design.sample
    y = (y - y[0]) * factor.y_scale
    return math.sqrt(weighted_squares(y - np.average(y, weights=weights), weights))
