"""Least squares for many responses on one x, from one factor."""

from collections.abc import Callable, Sequence
from itertools import groupby

import numpy as np

from nearfit.linear import passes
from nearfit.linear.arithmetic import unit_scale
from nearfit.linear.basis import Design
from nearfit.linear.factor import Factor, centre, design_for, factorize
from nearfit.linear.fitting import (
    Outcome,
    checked_ridge,
    constant_columns,
    measure,
    measure_on_factor,
    record,
    refine,
    weighted_squares,
)
from nearfit.linear.least_squares import LinearOptions
from nearfit.linear.matrices import SAFE_INFLATION
from nearfit.linear.model import LinearModel
from nearfit.linear.polynomial import PolynomialOptions, basis_of_degree
from nearfit.linear.rows import TrainingRows, keep_rows
from nearfit.linear.solve import solve
from nearfit.model import Floats, Sample
from nearfit.options import is_auto
from nearfit.progress import Progress


def fit_many(
    fit_one: Callable[..., LinearModel], samples: Sequence[Sample], options: LinearOptions
) -> list[LinearModel]:
    """One model for each sample. Samples with the very same x and weights share one factor."""
    models: list[LinearModel] = []
    with Progress(len(samples)) as progress:
        for _, run in groupby(samples, key=lambda sample: (id(sample.x), id(sample.weights))):
            responses = list(run)
            shared = _fit_responses(responses, options) if len(responses) > 1 else None
            models += shared or [fit_one(sample, options) for sample in responses]
            progress.advance(len(responses))
    return models


def _fit_responses(samples: list[Sample], options: LinearOptions) -> list[LinearModel] | None:
    """The models, or None if y decides the settings or the normal equations are unsafe."""
    degree = options.degree if isinstance(options, PolynomialOptions) else 1
    intercept, n_jobs = bool(options.intercept), options.n_jobs
    if (penalty := checked_ridge(options.ridge)) is None or is_auto(degree):
        return None
    if not intercept and constant_columns(samples[0].x).any():
        return None
    basis = basis_of_degree(samples[0].x, degree, intercept)
    if penalty and basis is not None:  # its record holds a factor of its own y
        return None
    design, factor = factorize(design_for(samples[0], basis, intercept, n_jobs))
    if factor.inflation > SAFE_INFLATION:
        return None
    solution, kept = solve(factor, penalty), keep_rows(design.sample, np.empty(0), n_jobs)
    first = measure_on_factor(factor, solution.coefficients)
    shared, models = record(None, factor, solution, options.names, penalty, first), []
    for batch in passes.blocks(len(samples), factor.count, least=8):
        y = np.array([sample.y for sample in samples[batch]])
        responses = _design_of_many(design, y)
        outcome, totals = _solve(responses, factor, solution.root, penalty)
        scale = responses.y_scale
        own = {
            "level": responses.level[:, 0].tolist(),
            "coefficients": outcome.coefficients / scale,
            "correction": outcome.correction / scale,
            "residual_norm": (outcome.misfit / scale[:, 0]).tolist(),
            "total_norm": (totals / scale[:, 0]).tolist(),
            "rows": [
                TrainingRows(kept.x, kept.checksum, response, kept.weights, residuals)
                for response, residuals in zip(y, outcome.residuals / scale, strict=True)
            ],
        }
        for values in zip(*own.values(), strict=True):
            models.append(LinearModel(**shared | dict(zip(own, values, strict=True))))
    return models


def _design_of_many(design: Design, y: Floats) -> Design:
    x, _, weights = design.sample
    level = centre(y.T, weights) * design.basis.intercept
    scale = unit_scale(np.maximum(y.max(axis=1) - level, level - y.min(axis=1)))
    return Design(Sample(x, y, weights), design.basis, level[:, None], scale[:, None])


def _solve(design: Design, factor: Factor, root: Floats, ridge: float) -> tuple[Outcome, Floats]:
    """The outcomes, and the misfits of the intercept alone."""
    x, y, weights = design.sample
    shifted = (y - design.level) * design.y_scale
    pull = shifted if weights is None else shifted * weights
    products = np.zeros((len(y), design.basis.size))
    for rows in passes.blocks(len(x), design.basis.size):
        products += pull[:, rows] @ design.basis.expand(x[rows]).T
    start = products @ root @ root.T
    outcome = measure(design, start) if ridge else refine(design, factor, root, start)
    if design.basis.intercept:
        shifted -= products[:, :1] / factor.upper[0, 0] ** 2
    return outcome, np.sqrt(weighted_squares(shifted, weights))
