"""Smooths of one working y after another. Each keeps what it chose, so that a loop can settle."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from nearfit.engine.columns import cells_of
from nearfit.engine.interface import Window
from nearfit.engine.line.engine import LineEngine
from nearfit.methods.average.blend import Blend, blend, with_same_shares
from nearfit.methods.average.curve import hold
from nearfit.methods.average.fit import Averaged, Recipe, as_model, average_sites
from nearfit.methods.average.ladder import Ladder
from nearfit.methods.average.loudness import blend_loud_rows
from nearfit.methods.average.model import AverageModel
from nearfit.methods.average.sites import Sites, distinct_sites
from nearfit.methods.levels.bins import bin_columns
from nearfit.methods.levels.fit import find_shifts, fit_levels
from nearfit.methods.levels.model import LevelsModel
from nearfit.methods.levels.roles import Roles
from nearfit.model import Floats, Sample
from nearfit.smoothing.model import LocalModel
from nearfit.smoothing.reweighting import Working


class Repeatable(Protocol):
    """Arrays are in the input's order."""

    is_given: bool  # whether ``choose`` found nothing to choose

    def choose(self, working: Working) -> None: ...
    def smooth(self, working: Working) -> tuple[Floats, Floats]:
        """The values at the rows, and their leverage."""

    def model(self) -> Any:
        """Of the latest working y."""


class Plan(NamedTuple):
    """How the user's options would smooth a Gaussian y."""

    how: Recipe | Callable[[Sample], LocalModel]
    roles: Roles | None = None

    def smoother(self, x: Floats, least_variance: float = 0.0) -> Repeatable:
        """``least_variance`` is what the noise is known to have, for a weight of 1."""
        if self.roles:
            return Levels(x, self.roles, lambda part: Plan(self.how).smoother(part, least_variance))
        if isinstance(self.how, Recipe):
            return Averages(x, self.how, least_variance)
        return Windows(x, self.how)


class Windows:
    """One window, given or chosen."""

    is_given = False

    def __init__(self, x: Floats, settle: Callable[[Sample], LocalModel]) -> None:
        self._x, self._settle = x, settle

    def choose(self, working: Working) -> None:
        self._chosen, self._last = self._settle(Sample(self._x, *working)), working
        self.is_given = self._chosen.selection is None

    def smooth(self, working: Working) -> tuple[Floats, Floats]:
        smoother, self._last = self._chosen.smoother, working
        y, weights = (part.take(smoother.order) for part in working)
        weights /= weights.max()
        fits = smoother.smooth([y], weights)
        values, leverage = fits.estimate[0, 0], fits.influence[0] * weights
        return smoother.in_input_order(values), smoother.in_input_order(leverage)

    def model(self) -> LocalModel:
        return replace(self._chosen, sample=Sample(self._x, *self._last)).warmed()


class Averages:
    """The default curve. A loop that keeps its rows ``sorted`` spares each pass two shuffles."""

    is_given = False
    loudness: Floats | None = None  # of the sorted rows, if their weights are not precisions
    _last: Averaged
    _weight_unit: float

    def __init__(self, x: Floats, recipe: Recipe, least_variance: float = 0.0) -> None:
        self._line = LineEngine(x[:, 0], Window("uniform", period=recipe.period))
        self._x, self._recipe, self._least_variance = x, recipe, least_variance
        self.x = self._line.rows

    def sorted(self, values: Floats) -> Floats:
        return values.take(self._line.order)

    def choose(self, working: Working) -> None:
        self.smooth_sorted(Working(*map(self.sorted, working)), True)

    def smooth(self, working: Working) -> tuple[Floats, Floats]:
        values, leverage = self.smooth_sorted(Working(*map(self.sorted, working)), False)
        return self._unsorted(values), self._unsorted(leverage)

    def smooth_sorted(self, working: Working, is_choosing: bool) -> tuple[Floats, Floats]:
        self._working = working
        if is_choosing:
            self._unit = float(abs(working.y).max()) or 1.0
        y, weights = working.y / self._unit, working.weights / working.weights.max()
        if is_choosing:
            last = average_sites(distinct_sites(self.x, y, weights), self._recipe, self._blend)
            self._starts = self.x.searchsorted(last.bins.lowest)
        else:
            last = self._last
            weight, total = (np.add.reduceat(part, self._starts) for part in (weights, weights * y))
            bins = last.bins._replace(y=total / weight, weight=weight)
            change = self._weight_unit / float(working.weights.max())
            found = last.blend._replace(variance=last.blend.variance * change)
            found = with_same_shares(found, last.ladder, bins)
            spline, errors = hold(found, last.ladder, bins)
            last = last._replace(blend=found, bins=bins, spline=spline, errors=errors)
        self._last, self._weight_unit = last, float(working.weights.max())
        influence = last.blend.leverage / last.bins.weight
        leverage = weights * influence.repeat(np.diff(self._starts, append=len(y)))
        return last.spline.at(self.x) * self._unit, leverage

    def model(self) -> AverageModel:
        sample, none = Sample(self._x, *map(self._unsorted, self._working)), np.empty(0, np.int64)
        return as_model(self._last, sample, self._recipe, self._line, none, 0.0, self._unit)

    def _blend(self, ladder: Ladder, bins: Sites, *rest: Any) -> tuple[Blend, Sites]:
        """The weights have evened the noise. A stretch seems quiet only if it lacks a rare row."""
        if self.loudness is None:
            found = blend(ladder, bins, *rest)
        else:
            weights = self._working.weights / self._working.weights.max()
            found, _ = blend_loud_rows(self.x, weights, self.loudness, ladder, bins, *rest)
        known = self._least_variance / self._unit**2 / float(self._working.weights.max())
        least = max(float(found.variance.mean()), known * (1 - found.noise.correlation) ** 2)
        return found._replace(variance=np.maximum(found.variance, least)), bins

    def _unsorted(self, values: Floats) -> Floats:
        unsorted = np.empty(len(values))
        unsorted[self._line.order] = values
        return unsorted


class Levels:
    """A shared curve with shifts, and cells' own. Leverage stays as it was at the choice."""

    is_given = False

    def __init__(self, x: Floats, roles: Roles, new: Callable[[Floats], Repeatable]) -> None:
        self._x, self._roles, self._new = x, roles, new
        self._codes, self._bins = roles.codes(x), bin_columns(roles.inner(x))
        self._cells = dict(cells_of(self._codes, roles.counts)) if roles.factors else {}

    def choose(self, working: Working) -> None:
        smoothers = {}

        def fit(part: Sample) -> Any:
            assert part.weights is not None
            smoother = self._new(part.x)
            smoother.choose(Working(part.y, part.weights))
            smoothers[model := smoother.model()] = smoother
            return model

        self._last = last = fit_levels(Sample(self._x, *working), self._roles, fit, False)
        self._shared, self._owns = smoothers[last.shared], [smoothers[o.model] for o in last.owns]
        self._leverage = last.leverage

    def smooth(self, working: Working) -> tuple[Floats, Floats]:
        (y, weights), codes = working, self._codes
        last = replace(self._last, sample=Sample(self._x, y, weights))
        if len(codes):
            found = find_shifts(*self._bins, codes, self._roles, y, weights / weights.max(), False)
            last = replace(last, shifts=found[0], errors=found[1])
        shifted = sum(shift[code] for shift, code in zip(last.shifts, codes, strict=True))
        values = self._shared.smooth(Working(y - shifted, weights))[0] + shifted
        for (cell, share, _), smoother in zip(last.owns, self._owns, strict=True):
            rows = self._cells[cell]
            own = smoother.smooth(Working(y[rows], weights[rows]))[0]
            values[rows] += share * (own - values[rows])
        self._last = last
        return values, self._leverage

    def model(self) -> LevelsModel:
        pairs = zip(self._last.owns, self._owns, strict=True)
        owns = tuple(own._replace(model=smoother.model()) for own, smoother in pairs)
        return replace(self._last, shared=self._shared.model(), owns=owns)
