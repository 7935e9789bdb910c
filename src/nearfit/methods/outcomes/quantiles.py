"""Conditional quantiles, through the smoothed check loss as a working y (Oh, Lee and Nychka 2011).

A robust centre and the noise's scale come first. They start the loop, and scale its loss.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from nearfit.methods.average.fit import Recipe
from nearfit.methods.outcomes.quantile_model import QuantileModel
from nearfit.methods.outcomes.settling import MOST_REFITS, Settling
from nearfit.methods.outcomes.shaped import plus, squared
from nearfit.methods.outcomes.smoothers import Averages, Plan
from nearfit.methods.outcomes.wrapper import WorkingCurve
from nearfit.model import Floats, Sample
from nearfit.smoothing.base import prior_weights
from nearfit.smoothing.reweighting import Working, reweight

_CHOOSING_PASSES = 3  # then the windows and the loss are held, so that the loop can settle
_TOLERANCE = 0.03  # standard errors
_LEAST_SCALE = 0.05  # of the mean scale, so that a quiet stretch cannot take all the weight
_ROUNDING = 1e-12  # of the size of y
# The loss is rounded over this share of the tail, and less once a window's tail has many rows.
# More rounding lowers the variance, and gives a bias where the noise changes its shape.
_MOST_ROUNDED, _TAIL_ROWS = 0.8, 10.0
_LEAST_ROUNDING = 0.5  # of the scale, over the fourth root of a window's rows: for ties
_WIDENING = 1.3  # of the rounding's tanh, over the half-width of that share
# Where a level's noise is this many times the scale, its rows say less than the centre and spread.
_SPARSE = 3.0


class CheckLoss(Settling):
    """The policy. ``smooth(working, is_choosing)`` gives values and their leverage."""

    most_refits = MOST_REFITS

    def __init__(
        self, level: float, y: Floats, prior: Floats, centre: Floats, scale: Floats, edf: float
    ) -> None:
        self._level, self._y, self._prior, self._scale = level, y, prior, scale
        tail = min(level, 1 - level)
        rounded = _MOST_ROUNDED * min((_TAIL_ROWS * edf / (tail * len(y))) ** 0.25, 1)
        self._least = _LEAST_ROUNDING * min(edf / len(y), 1) ** 0.25
        self._levels = level + tail * rounded * np.array([-1, 0, 1])
        low, middle, high = self._quantiles((y - centre) / scale)
        self.shift = float(middle)  # in units of the scale
        self.sparsity = (high - low) / np.ptp(self._levels) * (level * (1 - level)) ** 0.5
        super().__init__(centre + self.shift * scale)
        self._weights, self._passes = prior * (scale.min() / scale) ** 2, 0
        self.first = self._next()

    def settle(self, smooth: Callable[[Working, bool], tuple[Floats, Floats]]) -> None:
        def refit(working: Working) -> Floats:
            values, self._leverage = smooth(working, self._passes <= _CHOOSING_PASSES)
            return values

        reweight(lambda: refit(self.first), refit, self)
        self.require_settled(f"{self._level:g} quantile", "a level nearer 0.5")

    def working(self, fitted: Floats) -> Working | None:
        se = self._scale * self._sd * np.sqrt(np.maximum(self._leverage, 1 / len(fitted)))
        self.follow(fitted, se)
        is_settled = self.unsettled < _TOLERANCE and self._passes >= _CHOOSING_PASSES
        return None if is_settled else self._next()

    def _next(self) -> Working:
        self._passes += 1
        residuals, shift = (self._y - self.values) / self._scale, 0.0
        is_choosing = self._passes <= _CHOOSING_PASSES
        if is_choosing:
            low, shift, high = self._quantiles(residuals)
            self._width = max(_WIDENING * (high - low) / 2, self._least)
        side = np.tanh((residuals - shift) / self._width)
        if is_choosing:  # aim so that rounding the loss leaves the right share of rows below
            share = self._prior / self._prior.sum()
            self._aim, self._slope = share @ side, share @ (1 - side * side) / self._width
            self._slope = max(self._slope, 1 / len(side) / self._width)
            self._sd = max(np.sqrt(share @ (side - self._aim) ** 2) / self._slope, self._least)
        step = shift + (side - self._aim) / self._slope
        return Working(self.values + self._scale * step, self._weights)

    def _quantiles(self, values: Floats) -> Floats:
        if not np.ptp(self._prior):
            return np.quantile(values, self._levels, method="hazen")
        order = values.argsort()
        weights = self._prior[order]
        return np.interp(
            self._levels * weights.sum(), weights.cumsum() - weights / 2, values[order]
        )


def fit_quantiles(
    sample: Sample, levels: tuple[float, ...], plan: Plan, centre: WorkingCurve
) -> QuantileModel:
    """``centre`` is the Gaussian fit with robust=True. The levels rise."""
    weights = prior_weights(sample)
    prior = np.ones(len(sample.y)) if weights is None else weights
    sizes = abs(sample.y - centre.fitted)
    if not sizes.max() > _ROUNDING * np.ptp(sample.y):  # no noise: all quantiles are the curve
        return QuantileModel((centre,) * len(levels), levels, sample)
    # Roots, and a cap, keep long tails from setting the scale.
    roots = np.sqrt(np.minimum(sizes, 3 * np.quantile(sizes[sizes > 0], 0.95, method="lower")))
    fit = _averaged if isinstance(plan.how, Recipe) and not plan.roles else _in_windows
    return QuantileModel(tuple(fit(sample, prior, levels, centre, roots, plan)), levels, sample)


def _scale_from(roots: Floats) -> Floats:
    scale = np.maximum(roots, 0) ** 2
    return np.maximum(scale, _LEAST_SCALE * scale.mean())


def _averaged(
    sample: Sample, prior: Floats, levels: tuple[float, ...], centre: Any, roots: Floats, plan: Any
) -> Iterator[WorkingCurve]:
    """Each quantile is centre + shift * scale, and whatever else its own loss supports."""
    averages = Averages(sample.x, plan.how._replace(noise=plan.how.noise or centre.noise))
    y, prior, middle, roots = map(averages.sorted, (sample.y, prior, centre.fitted, roots))
    if np.ptp(prior):  # which side of the curve a row falls on is no surer for a heavy row
        averages.loudness = prior / prior.mean()
    averages.smooth_sorted(Working(roots, prior), True)
    spread = squared(averages.model())
    size = spread.spline.at(averages.x)
    scale = _scale_from(np.sqrt(np.maximum(size, 0)))
    for level in levels:
        policy = CheckLoss(level, y, prior, middle, scale, centre.edf)
        shape = middle + policy.shift * size
        shape *= (borrows := policy.sparsity > _SPARSE)

        def smooth(working: Working, is_choosing: bool, shape: Floats = shape) -> Any:
            values, leverage = averages.smooth_sorted(
                working._replace(y=working.y - shape), is_choosing
            )
            return values + shape, leverage

        policy.settle(smooth)
        curve = averages.model()
        yield plus(plus(curve, centre, 1.0), spread, policy.shift) if borrows else curve


def _in_windows(
    sample: Sample, prior: Floats, levels: tuple[float, ...], centre: Any, roots: Floats, plan: Any
) -> Iterator[WorkingCurve]:
    smoother = plan.smoother(sample.x)
    smoother.choose(Working(roots, prior))
    scale = _scale_from(smoother.smooth(Working(roots, prior))[0])
    for level in levels:
        policy = CheckLoss(level, sample.y, prior, centre.fitted, scale, centre.edf)
        smoother.choose(policy.first)
        policy.settle(lambda working, _: smoother.smooth(working))
        yield smoother.model()
