"""From a sample and a family to its model."""

from copy import copy
from dataclasses import replace

import numpy as np

from nearfit.errors import InputError
from nearfit.methods.average.fit import Recipe
from nearfit.methods.outcomes.averaged import Events, average_events
from nearfit.methods.outcomes.model import FamilyModel, Scale
from nearfit.methods.outcomes.scoring import Scoring
from nearfit.methods.outcomes.smoothers import Plan
from nearfit.methods.outcomes.wrapper import WorkingCurve
from nearfit.model import Floats, Sample
from nearfit.smoothing.families import BINOMIAL, Family, is_whole

# In standard errors: the last step before choosing again, for a chosen window, and a given one.
_ROUGHLY, _CLOSELY, _EXACTLY = 0.5, 0.03, 1e-6
_PER_EDF = 3.0  # as in the default curve
_EVENT_IN_LEAST_Y = 0.01  # Firth's adjustment for a y with no natural unit: too small to show


def fit_family(
    sample: Sample, family: Family, has_exposure: bool, is_named: bool, plan: Plan
) -> FamilyModel:
    x, y, weights = sample
    family.check(y)
    unit, are_counts = weight_of_one_row(sample, family, is_named), is_whole(y)
    least_dispersion = float(family is BINOMIAL or are_counts)
    prior = (np.ones(len(y)) if weights is None else weights) / unit
    if has_exposure:
        x, exposure = np.ascontiguousarray(x[:, :-1]), checked_exposure(x[:, -1])
        y, prior = y / exposure, prior * exposure
    is_binary = family is BINOMIAL and are_counts and not _has_trials(weights, is_named)
    events = Events(family, x, y, prior, least_dispersion, is_binary)
    curve: WorkingCurve
    if isinstance(plan.how, Recipe) and plan.roles is None:
        curve, frailty = average_events(events, plan.how)
        curve = replace(curve, spline=curve.spline._replace(is_log=family is not BINOMIAL))
    else:
        curve, frailty = _score_rows(events, plan), 0.0
    scale = Scale(unit, least_dispersion, float(prior.sum()), frailty)
    return FamilyModel(curve, family, sample, has_exposure, scale)


def weight_of_one_row(sample: Sample, family: Family, is_named: bool) -> float:
    """Weights count trials if the user named the binomial. Otherwise only their ratios matter."""
    _, y, weights = sample
    if family is not BINOMIAL and not is_whole(y):
        return _least_event(y if weights is None else weights * y)
    if weights is None or (family is BINOMIAL and _has_trials(weights, is_named)):
        return 1.0
    relative = weights / weights.max()  # they sum to Kish's effective number of rows
    return float(weights.max() * (relative @ relative) / relative.sum())


def _has_trials(weights: Floats | None, is_named: bool) -> bool:
    return is_named and weights is not None and bool(weights.max() > 1)


def _score_rows(events: Events, plan: Plan) -> WorkingCurve:
    """What is open is chosen as for any y: first for a flat curve's working y, then for its own."""
    family, x, y, prior = events[:4]
    total = prior.sum(keepdims=True)
    scoring = Scoring(family, y, prior, family.start(prior @ y / total, total).repeat(len(y)))
    smoother = plan.smoother(x, events.least_dispersion)
    smoother.choose(scoring.last)
    if not smoother.is_given:
        scoring.settle(smoother.smooth, _ROUGHLY, must=False)
        rescoring, second = copy(scoring), plan.smoother(x, events.least_dispersion)
        second.choose(scoring.last)
        rescoring.settle(second.smooth, _ROUGHLY, must=False)
        if _is_better(rescoring, scoring, events):  # not if zeros passed for noise-free data
            scoring, smoother = rescoring, second
    scoring.settle(smoother.smooth, _EXACTLY if smoother.is_given else _CLOSELY)
    return smoother.model()


def _is_better(new: Scoring, old: Scoring, events: Events) -> bool:
    """By deviance, with a charge for each degree of freedom."""
    edf = float(new.leverage.sum())
    seen = 0.0 if events.is_binary else new.deviance() / max(len(events.y) - edf, 1)
    charge = _PER_EDF * max(seen, events.least_dispersion) * (edf - old.leverage.sum())
    return bool(new.deviance() + charge < old.deviance())


def _least_event(amounts: Floats) -> float:
    """The amount of y that is to count as one event."""
    return _EVENT_IN_LEAST_Y * max(float(amounts[amounts > 0].min()), 1e-6 * float(amounts.mean()))


def checked_exposure(exposure: Floats) -> Floats:
    if exposure.min() <= 0:
        raise InputError(
            f"exposure must be above 0, and it holds {exposure.min():g}. "
            "Drop rows with no exposure, or give them a weight of 0."
        )
    return exposure
