"""Least squares and ridge regression, in closed form."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from nearfit.linear import passes
from nearfit.linear.arithmetic import unit_scale
from nearfit.linear.factor import Factor, centre, design_for, factorize
from nearfit.linear.fitting import (
    Outcome,
    checked_ridge,
    fit_rows,
    measure,
    record,
    refine,
    weighted_squares,
)
from nearfit.linear.matrices import SAFE_INFLATION
from nearfit.linear.model import LinearModel
from nearfit.linear.passes import Design
from nearfit.linear.rows import Rows, keep_rows
from nearfit.linear.selection import choose_ridge
from nearfit.linear.solve import Solution, solve
from nearfit.model import Floats, Sample
from nearfit.progress import Progress


def fit_least_squares(
    sample: Sample,
    *,
    names: Sequence[str],
    ridge: float | str = 0.0,
    intercept: bool = True,
    n_jobs: int | None = None,
) -> LinearModel:
    """Minimise ``sum(w r²) + ridge * sum(slopes²)``; "auto" picks ridge by leave-one-out error.

    x may be in C or Fortran order; a large one is read in place either way.
    """
    penalty, selection = checked_ridge(ridge), None
    design, factor = factorize(design_for(sample, None, bool(intercept), n_jobs))
    if penalty is None:
        penalty, selection = choose_ridge(design, factor)
    return fit_rows(design, factor, names, penalty, selection)


def fit_least_squares_many(samples: Sequence[Sample], **options: Any) -> list[LinearModel]:
    """One model for each sample. Samples with the very same x and weights share one factor."""
    models: list[LinearModel] = []
    with Progress(len(samples)) as progress:
        for _, run in groupby(samples, key=lambda sample: (id(sample.x), id(sample.weights))):
            responses = list(run)
            shared = _fit_responses(responses, **options) if len(responses) > 1 else None
            models += shared or [fit_least_squares(sample, **options) for sample in responses]
            progress.advance(len(responses))
    return models


def _fit_responses(
    samples: list[Sample],
    *,
    names: Sequence[str],
    ridge: float | str = 0.0,
    intercept: bool = True,
    n_jobs: int | None = None,
) -> list[LinearModel] | None:
    """The models, or None where the normal equations are too ill conditioned to start from."""
    if (penalty := checked_ridge(ridge)) is None:
        return None
    design, factor = factorize(design_for(samples[0], None, bool(intercept), n_jobs))
    if factor.inflation > SAFE_INFLATION:
        return None
    solution, kept = solve(factor, penalty), keep_rows(design.sample, np.empty(0), n_jobs)
    blank = Outcome(solution.coefficients, solution.coefficients, None, 0.0)
    shared, models = record(None, factor, solution, names, penalty, blank), []
    for batch in passes.blocks(len(samples), factor.count, least=8):
        y = np.array([sample.y for sample in samples[batch]])
        responses = _many_responses(design, y)
        outcome, totals = _solve_responses(responses, factor, solution, penalty)
        scale = responses.y_scale
        own = {
            "level": responses.level[:, 0].tolist(),
            "coefficients": outcome.coefficients / scale,
            "correction": outcome.correction / scale,
            "residual_norm": (outcome.misfit / scale[:, 0]).tolist(),
            "total_norm": (totals / scale[:, 0]).tolist(),
            "rows": [
                Rows(kept.x, kept.checksum, response, kept.weights, residuals)
                for response, residuals in zip(y, outcome.residuals / scale, strict=True)
            ],
        }
        for values in zip(*own.values(), strict=True):
            models.append(LinearModel(**shared | dict(zip(own, values, strict=True))))
    return models


def _many_responses(design: Design, y: Floats) -> Design:
    x, _, weights = design.sample
    level = centre(y.T, weights)[:, None] * design.basis.intercept
    scale = unit_scale(
        np.maximum(y.max(axis=1, keepdims=True) - level, level - y.min(axis=1, keepdims=True))
    )
    return design._replace(sample=Sample(x, y, weights), level=level, y_scale=scale)


def _solve_responses(
    design: Design, factor: Factor, solution: Solution, ridge: float
) -> tuple[Outcome, Floats]:
    """The outcomes, and the misfit of the intercept alone."""
    x, y, weights = design.sample
    shifted = (y - design.level) * design.y_scale
    pull = shifted if weights is None else shifted * weights
    products = sum(
        pull[:, rows] @ design.basis.expand(x[rows]).T
        for rows in passes.blocks(len(x), design.basis.size)
    )
    coefficients = products @ solution.root @ solution.root.T
    outcome = (
        measure(design, coefficients)
        if ridge
        else refine(design, factor, solution.root, coefficients)
    )
    if design.basis.intercept:
        shifted -= products[:, :1] / factor.upper[0, 0] ** 2  # type: ignore[index]
    return outcome, np.sqrt(weighted_squares(shifted, weights))
