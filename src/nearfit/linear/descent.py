"""Batch, stochastic and mini-batch gradient descent.

The cost is ``(sum(w r²) + ridge * sum(slopes²)) / 2n``, so gradients are averaged, not summed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearfit.errors import InputError, warn
from nearfit.linear.epochs import Plan, divergence, make_plan, run, run_once
from nearfit.linear.factor import design_for, factorize
from nearfit.linear.fitting import measure, measure_on_factor, record
from nearfit.linear.landscape import Landscape
from nearfit.linear.model import LinearModel
from nearfit.linear.stream import LinearSummary
from nearfit.linear.trail import DescentModel, starting_point, trail_of
from nearfit.model import Floats, Sample
from nearfit.options import TERM_NAMES, about_x, is_auto, number, one_of, whole_number

METHODS = ("batch", "stochastic", "minibatch")
_DEFAULT_BATCH_SIZE = 32


@dataclass(frozen=True, eq=False)
class DescentOptions:
    names: Sequence[str] = about_x(TERM_NAMES, ())
    method: str = "batch"
    learning_rate: float | str = "auto"
    ridge: float = 0.0
    intercept: bool = True
    standardize: bool = True
    batch_size: int | None = None
    max_epochs: int | None = None
    tol: float | None = None
    seed: int = 0
    start: Any = None


def fit_descent(sample: Sample, options: DescentOptions) -> DescentModel:
    """Descend from ``start`` until the cost is within a share ``tol`` of the least possible.

    A numeric learning rate gives the textbook update. "auto" derives the rate from the curvature,
    adds momentum between epochs, and removes the sampling noise of stochastic steps. x may be in
    C or Fortran order; stochastic and mini-batch steps copy the latter, to read it by rows.
    """
    size, rate = _checked_steps(options, len(sample.y))
    ridge = number("ridge", options.ridge, zero=True)
    rng = np.random.default_rng(whole_number("seed", options.seed))
    max_epochs, tol = options.max_epochs, options.tol
    limit = None if max_epochs is None else whole_number("max_epochs", max_epochs, low=1)
    tolerance = None if tol is None else number("tol", tol, zero=True)

    design, factor = factorize(design_for(sample, None, bool(options.intercept), None))
    with np.errstate(over="ignore", invalid="ignore"):  # divergence is caught and reported
        land = Landscape(factor, ridge, options.standardize)
        plan = make_plan(sample, land, size, rate, rng)
        limit = limit or plan.default_epochs(len(sample.y))
        tolerance = plan.default_tolerance() if tolerance is None else tolerance
        start = starting_point(land, options.start, options.names)
        theta, path, excesses, converged, diverged = run(land, plan, start, limit, tolerance)
        outcome = measure(design, land.coefficients(theta))
        model = DescentModel(
            **record(design, factor, land.solution, options.names, ridge, outcome),
            method=options.method,
            learning_rate=plan.rate,
            history=(land.least_cost + excesses) / factor.y_scale / factor.y_scale,
            converged=converged,
            trail=None if path is None else trail_of(land, start, path),
        )
    if diverged:
        error = divergence(plan)
        error.path, error.history = model.trail and model.trail.path, model.history
        error._model = model
        raise error
    if not converged:
        _warn_unfinished(land, plan, excesses, options.standardize)
    return model


@dataclass(frozen=True, eq=False)
class DescentState:
    """Where descent stands after some chunks of rows."""

    summary: LinearSummary  # of every row so far, for the standardisation and the full gradient
    model: LinearModel  # without rows
    epochs: int

    @property
    def coef(self) -> Floats:
        return self.model.coef


def partial_descent(
    state: DescentState | None, sample: Sample, options: DescentOptions
) -> DescentState:
    """One more epoch, over these rows. The state passed in is left as it was.

    Columns are standardised by all rows so far. With "auto" the steps head for the least cost on
    all of those rows, so chunks may come in any order.
    """
    size, rate = _checked_steps(options, len(sample.y))
    ridge, epochs = number("ridge", options.ridge, zero=True), state.epochs if state else 0
    rng = np.random.default_rng([whole_number("seed", options.seed), epochs])
    if state and state.summary.intercept != bool(options.intercept):
        raise InputError("intercept cannot change between partial fits. Start a new fit.")
    summary = (state.summary if state else LinearSummary(intercept=bool(options.intercept))).update(
        sample
    )
    factor = summary.factor
    assert factor is not None
    with np.errstate(over="ignore", invalid="ignore"):
        land = Landscape(factor, ridge, options.standardize)
        if state is None:
            theta = starting_point(land, options.start, options.names)
        else:
            last = state.model
            theta = land.parameters_from(last.basis, last.coefficients, last.level)
        theta = run_once(land, make_plan(sample, land, size, rate, rng), theta)
    outcome = measure_on_factor(factor, land.coefficients(theta))
    model = LinearModel(
        **record(None, factor, land.solution, options.names, ridge, outcome, summary.constants)
    )
    return DescentState(summary, model, epochs + 1)


def _checked_steps(options: DescentOptions, rows: int) -> tuple[int, float | None]:
    """The rows in a step, and the learning rate or None for "auto"."""
    method, rate = one_of("method", options.method, METHODS), options.learning_rate
    given = _DEFAULT_BATCH_SIZE if options.batch_size is None else options.batch_size
    minibatch = min(whole_number("batch_size", given, low=1), rows)
    size = {"batch": rows, "stochastic": 1, "minibatch": minibatch}[method]
    return size, None if is_auto(rate) else number("learning_rate", rate)


def _warn_unfinished(land: Landscape, plan: Plan, excesses: Floats, standardize: bool) -> None:
    epochs = f"{len(excesses):,} epoch{'s' * (len(excesses) > 1)}"
    remedies = ["Raise max_epochs"]
    remedies += ['use learning_rate="auto"'] * (not plan.automatic)
    remedies += ["use standardize=True"] * (not standardize)
    warn(
        f"Gradient descent did not converge in {epochs}: the cost is above its minimum by "
        f"{excesses[-1] / (land.yardstick or np.inf):.2g} times that minimum. "
        f"{', '.join(remedies)}, or call least_squares."
    )
