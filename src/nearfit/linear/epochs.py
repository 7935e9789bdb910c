"""How descent takes an epoch, how large its steps are, and when it stops."""

import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from nearfit.errors import DivergenceError
from nearfit.linear.landscape import Landscape
from nearfit.linear.trail import MOST_PATH_CELLS
from nearfit.model import Floats, Sample
from nearfit.progress import Progress

_DIVERGED = 1e3  # times the starting cost
_MOST_DOOMED = 100  # epochs taken at a rate that is known to diverge, to show how it does
_MOST_TRIES = 10  # at one chunk's epoch, each with a shorter step


class Plan(NamedTuple):
    epoch: Callable[[Floats, float], Floats]  # from parameters and a rate to new parameters
    rate: float
    stable_rate: float
    automatic: bool
    noisy: bool  # whether rows are sampled
    overshoots: bool = False  # whether even the full gradient's steps would grow

    def default_epochs(self, rows: int) -> int:
        if not self.noisy:
            return 100_000
        return max(min(10**8 // rows, 20_000 if self.automatic else 1000), 100)

    def default_tolerance(self) -> float:
        if not self.noisy:
            return 1e-13
        return 1e-8 if self.automatic else 1e-3  # a fixed rate never gets below its own noise


def make_plan(
    sample: Sample, land: Landscape, size: int, rate: float | None, rng: np.random.Generator
) -> Plan:
    """The plan for steps of ``size`` rows, at a given rate or, for None, a derived one."""
    least, greatest = land.curvatures()
    rows, automatic = len(sample.y), rate is None
    all_rows = rows == land.factor.count
    # The factor gives the gradient of all rows, but a numeric rate must see a chunk alone.
    if size == rows and (all_rows or automatic):
        plan = Plan(land.step, rate or 1 / greatest, 1 / greatest, automatic, noisy=False)
    else:
        from nearfit.linear.steps import Stepper

        stepper = Stepper(sample, land, size, rng)
        steepest = stepper.steepest_row()
        # Longer steps than it takes to cross the flattest direction would only add noise.
        enough = (4 if all_rows else 1) / (least * stepper.steps_between_corrections)
        derived = min(1 / (greatest + steepest / size), enough)
        stable = 1 / max(steepest + land.damping.max(), greatest)
        epoch = stepper.corrected_epoch if automatic else stepper.plain_epoch
        plan = Plan(epoch, rate or derived, stable, automatic, noisy=True)
    return plan._replace(overshoots=plan.rate * greatest > 2)


class Run(NamedTuple):
    theta: Floats  # the last parameters
    path: Floats | None  # those after each epoch, unless they are too many to keep
    excesses: Floats  # the cost above the least, after each epoch
    converged: bool
    diverged: bool


def run(land: Landscape, plan: Plan, start: Floats, limit: int, tolerance: float) -> Run:
    epochs = (_accelerated if plan.automatic else _textbook)(land, plan, start)
    limit = min(limit, _MOST_DOOMED) if plan.overshoots else limit
    theta, path, excesses = start, list[Floats](), list[float]()
    worst, converged, diverged = _worst(land, plan, start), False, False
    with Progress(limit) as progress:
        for reached, excess in islice(epochs, limit):
            if math.isfinite(excess):
                theta = reached
                excesses.append(excess)
                path += [theta] * (len(excesses) * len(theta) <= MOST_PATH_CELLS)
            converged = bool(tolerance > 0 and excess <= tolerance * land.yardstick)
            if converged or (diverged := not excess <= worst):
                break
            progress.advance()
    kept = np.reshape(path, (-1, len(theta))) if len(path) == len(excesses) else None
    diverged |= plan.overshoots
    return Run(theta, kept, np.array(excesses), converged and not diverged, diverged)


def run_once(land: Landscape, plan: Plan, theta: Floats) -> Floats:
    if not plan.automatic:
        outcome = run(land, plan, theta, 1, 0.0)
        if outcome.diverged:
            raise divergence(plan)
        return outcome.theta
    # A chunk unlike the rest misjudges the curvature, so its epoch may be undone and retried.
    tries = islice(_accelerated(land, plan, theta), _MOST_TRIES)
    return next((trial for trial, _ in tries if trial is not theta), theta)


def _worst(land: Landscape, plan: Plan, start: Floats) -> float:
    """The excess beyond which descent has diverged."""
    if plan.automatic or plan.rate <= plan.stable_rate:
        return math.inf
    return _DIVERGED * (land.least_cost + land.flat_cost + land.excess(start))


def _textbook(land: Landscape, plan: Plan, theta: Floats) -> Iterator[tuple[Floats, float]]:
    while True:
        theta = plan.epoch(theta, plan.rate)
        yield theta, land.excess(theta)


def _accelerated(land: Landscape, plan: Plan, theta: Floats) -> Iterator[tuple[Floats, float]]:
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


def divergence(plan: Plan) -> DivergenceError:
    return DivergenceError(
        f"Gradient descent diverges at learning_rate={plan.rate:g}. On these data "
        f'learning_rate={plan.stable_rate:.3g} is stable; or use learning_rate="auto".'
    )
