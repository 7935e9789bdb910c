"""Batch, stochastic and mini-batch gradient descent.

The cost is ``(sum(w r²) + ridge * sum(slopes²)) / 2n``, so gradients are averaged, not summed.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from nearfit.errors import InputError, warn
from nearfit.linear.factor import design_for, factorize
from nearfit.linear.fitting import Outcome, measure, record, warned_if_dependent
from nearfit.linear.landscape import Landscape
from nearfit.linear.model import DescentModel, LinearModel
from nearfit.linear.stream import LinearSummary
from nearfit.model import Floats, Sample
from nearfit.options import is_auto, number, one_of, whole_number
from nearfit.progress import Progress

METHODS = ("batch", "stochastic", "minibatch")
_DEFAULT_BATCH_SIZE = 32
_MOST_TRIES = 10
_PERFECT = 1e-8  # of the variation in y: a least cost below this counts as this, when stopping
_DIVERGED = 1e3  # times the starting cost


class _Plan(NamedTuple):
    """How to take an epoch."""

    epoch: Callable[[Floats, float], Floats]  # from parameters and a rate to new parameters
    rate: float
    automatic: bool
    stable_rate: float
    noisy: bool  # whether rows are sampled


def fit_descent(
    sample: Sample,
    *,
    names: Sequence[str],
    method: str = "batch",
    learning_rate: float | str = "auto",
    ridge: float = 0.0,
    intercept: bool = True,
    standardize: bool = True,
    batch_size: int | None = None,
    max_epochs: int | None = None,
    tol: float | None = None,
    seed: int = 0,
) -> DescentModel:
    """Descend from zero until the cost is within a share ``tol`` of the least possible.

    A numeric learning rate gives the textbook update. "auto" derives the rate from the curvature,
    adds momentum between epochs, and removes the sampling noise of stochastic steps. x may be in
    C or Fortran order; stochastic and mini-batch steps copy the latter, to read it by rows.
    """
    size, rate = _checked_steps(method, batch_size, learning_rate, len(sample.y))
    ridge, rng = (
        number("ridge", ridge, zero=True),
        np.random.default_rng(whole_number("seed", seed)),
    )
    limit = None if max_epochs is None else whole_number("max_epochs", max_epochs, low=1)
    tolerance = None if tol is None else number("tol", tol, zero=True)

    design, factor = factorize(design_for(sample, None, bool(intercept), None))
    with np.errstate(over="ignore", invalid="ignore"):  # divergence is caught and reported
        land = Landscape(factor, ridge, standardize)
        plan = _plan(sample, land, size, rate, rng)
        limit = limit or _default_epochs(plan, len(sample.y))
        tolerance = _default_tolerance(plan) if tolerance is None else tolerance
        theta, excesses, converged = _run(land, plan, limit, tolerance)
        history = (land.least_cost + excesses) / factor.y_scale / factor.y_scale
    if not converged:
        _warn_unfinished(land, plan, excesses, standardize)
    outcome = measure(design, land.coefficients(theta))
    fields = record(design, factor, land.solution, names, ridge, outcome)
    return warned_if_dependent(
        DescentModel(
            **fields, method=method, learning_rate=plan.rate, history=history, converged=converged
        )
    )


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
    state: DescentState | None,
    sample: Sample,
    *,
    names: Sequence[str] | None = None,
    method: str = "stochastic",
    learning_rate: float | str = "auto",
    ridge: float = 0.0,
    intercept: bool = True,
    standardize: bool = True,
    batch_size: int | None = None,
    seed: int = 0,
) -> DescentState:
    """One more epoch, over these rows. The state passed in is left as it was.

    Columns are standardised by all rows so far. With "auto" the steps head for the least cost on
    all of those rows, so chunks may come in any order.
    """
    size, rate = _checked_steps(method, batch_size, learning_rate, len(sample.y))
    ridge, epochs = number("ridge", ridge, zero=True), state.epochs if state else 0
    rng = np.random.default_rng([whole_number("seed", seed), epochs])
    if state and state.summary.intercept != bool(intercept):
        raise InputError("intercept cannot change between partial fits. Start a new fit.")
    summary = (state.summary if state else LinearSummary(intercept=bool(intercept))).update(sample)
    factor = summary.factor
    assert factor is not None
    with np.errstate(over="ignore", invalid="ignore"):
        land = Landscape(factor, ridge, standardize)
        theta = np.zeros(factor.basis.size)
        if state is not None:
            carried = state.model.basis.convert(state.model.coefficients[:, None], factor.basis)[
                :, 0
            ]
            carried[0] += state.model.level - factor.level
            theta = land.parameters(carried * factor.y_scale)
        plan = _plan(sample, land, size, rate, rng)
        theta = _one_epoch(land, plan, theta)
    coefficients = land.coefficients(theta)
    outcome = Outcome(coefficients, np.zeros(len(theta)), None, factor.misfit(coefficients))
    names = names or [f"x{column + 1}" for column in range(factor.basis.columns)]
    model = LinearModel(**record(None, factor, land.solution, names, ridge, outcome))
    return DescentState(summary, model, epochs + 1)


def _checked_steps(
    method: str, batch_size: object, rate: object, rows: int
) -> tuple[int, float | None]:
    """The rows in a step, and the learning rate or None for "auto"."""
    given = (
        _DEFAULT_BATCH_SIZE if batch_size is None else whole_number("batch_size", batch_size, low=1)
    )
    size = {"batch": rows, "stochastic": 1, "minibatch": min(given, rows)}[
        one_of("method", method, METHODS)
    ]
    return size, None if is_auto(rate) else number("learning_rate", rate)


def _plan(
    sample: Sample, land: Landscape, size: int, rate: float | None, rng: np.random.Generator
) -> _Plan:
    if not np.isfinite(
        land.excess(np.zeros(len(land.stretch))) + land.gradient(land.stretch).sum()
    ):
        raise InputError(
            "The cost is out of floating-point range. Use standardize=True, or rescale x and y."
        )
    least, greatest = land.curvatures()
    # A numeric rate on one chunk of many must see that chunk alone, which the factor cannot show.
    if size == len(sample.y) and (rate is None or size == land.factor.count):
        plan = _Plan(
            lambda theta, a: theta - a * land.gradient(theta),
            rate or 1 / greatest,
            rate is None,
            1 / greatest,
            False,
        )
    else:
        from nearfit.linear.steps import Stepper

        stepper = Stepper(sample, land, size, rng)
        steepest = stepper.steepest_row()
        stable = 1 / max(steepest + land.damping.max(), greatest)
        if rate is None:
            # Longer steps than it takes to cross the flattest direction would only add noise.
            crossings = 4 if len(sample.y) == land.factor.count else 1
            enough = crossings / (least * stepper.steps_between_corrections)
            derived = min(1 / (greatest + steepest / size), enough)
            plan = _Plan(stepper.corrected_epoch, derived, True, stable, True)
        else:
            plan = _Plan(stepper.plain_epoch, rate, False, stable, True)
    if plan.rate * greatest > 2:
        raise _divergence(plan)
    return plan


def _default_epochs(plan: _Plan, rows: int) -> int:
    if not plan.noisy:
        return 100_000
    return max(min(10**8 // rows, 20_000 if plan.automatic else 1000), 100)


def _default_tolerance(plan: _Plan) -> float:
    if not plan.noisy:
        return 1e-13
    return 1e-8 if plan.automatic else 1e-3  # a fixed rate never gets below its own noise


def _run(land: Landscape, plan: _Plan, limit: int, tolerance: float) -> tuple[Floats, Floats, bool]:
    """The last parameters, the excess cost after each epoch, and whether it fell far enough."""
    start = np.zeros(len(land.stretch))
    goal = tolerance * max(land.least_cost, _PERFECT * (land.flat_cost or land.excess(start)))
    epochs, excesses = (_accelerated if plan.automatic else _textbook)(land, plan, start), []
    with Progress(limit) as progress:
        while True:
            theta, excess = next(epochs)
            excesses.append(excess)
            converged = bool(tolerance > 0 and excess <= goal)
            if converged or len(excesses) == limit:
                return theta, np.array(excesses), converged
            progress.advance()


def _one_epoch(land: Landscape, plan: _Plan, theta: Floats) -> Floats:
    if not plan.automatic:
        return next(_textbook(land, plan, theta))[0]
    # A chunk unlike the rest misjudges the curvature, so its epoch may be undone and retried.
    tries = islice(_accelerated(land, plan, theta), _MOST_TRIES)
    return next((trial for trial, _ in tries if trial is not theta), theta)


def _textbook(land: Landscape, plan: _Plan, theta: Floats) -> Iterator[tuple[Floats, float]]:
    worst = _DIVERGED * (land.least_cost + land.flat_cost + land.excess(theta))
    while True:
        theta = plan.epoch(theta, plan.rate)
        excess = land.excess(theta)
        if not excess <= worst and plan.rate > plan.stable_rate:
            raise _divergence(plan)
        yield theta, excess


def _accelerated(land: Landscape, plan: _Plan, theta: Floats) -> Iterator[tuple[Floats, float]]:
    """Nesterov's momentum, restarted when the cost rises (O'Donoghue and Candès 2015).

    An epoch that raises the cost is undone; if momentum was not to blame, the rate is halved.
    """
    excess, previous, run, rate = land.excess(theta), theta, 0, plan.rate
    while True:
        momentum = max(run - 1, 0) / (run + 2)
        trial = plan.epoch(theta + momentum * (theta - previous), rate)
        if (reached := land.excess(trial)) <= excess:
            previous, theta, excess, run = theta, trial, reached, run + 1
            rate = min(1.1 * rate, plan.rate)
        else:
            run, rate = 0, rate if momentum else rate / 2
        yield theta, excess


def _divergence(plan: _Plan) -> InputError:
    return InputError(
        f"Gradient descent diverges at learning_rate={plan.rate:g}. On these data "
        f'learning_rate={plan.stable_rate:.3g} is stable; or use learning_rate="auto".'
    )


def _warn_unfinished(land: Landscape, plan: _Plan, excesses: Floats, standardize: bool) -> None:
    share = excesses[-1] / (max(land.least_cost, _PERFECT * land.flat_cost) or np.inf)
    remedies = ["Raise max_epochs"]
    remedies += ['use learning_rate="auto"'] * (not plan.automatic)
    remedies += ["use standardize=True"] * (not standardize)
    warn(
        f"Gradient descent did not converge in {len(excesses):,} epoch{'s' * (len(excesses) > 1)}: the cost "
        f"is {100 * share:.2g}% above its minimum. {', '.join(remedies)}, or call least_squares."
    )
