"""STL (Cleveland, Cleveland, McRae and Terpenning 1990), and MSTL (Bandara et al. 2021).

A series runs along the last axis. Without weights or robust passes, several can go together.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearfit.methods.stl.convolution import moving_average
from nearfit.methods.stl.loess import Filter, Loess
from nearfit.model import Floats, Ints
from nearfit.progress import Progress
from nearfit.smoothing.cleveland import MEDIANS_TO_ZERO_WEIGHT, ROUNDING, bisquare
from nearfit.smoothing.reweighting import Working, reweight


class Season(NamedTuple):
    """The settings for one period."""

    period: int  # in steps
    seasonal: Filter
    trend: Filter
    low_pass: Filter


class Passes(NamedTuple):
    inner: int
    outer: int  # robust passes after the first
    rounds: int  # over all the periods


class Parts(NamedTuple):
    """The trend and seasons at every step, and the robustness weights of the rows."""

    trend: Floats
    seasons: list[Floats]
    robustness: Floats | None


def phases_seen(steps: Ints, period: int) -> Ints:
    """The steps of a cycle that ever have a value."""
    if len(steps) > steps[-1]:
        return np.arange(period)
    return np.flatnonzero(np.bincount(steps % period))


class Stl:
    """One period, for rows at some rising steps from 0.

    A phase that never has a value, such as Sunday in business days, is left out of the cycle.
    """

    def __init__(self, steps: Ints, season: Season, n_jobs: int | None) -> None:
        self._length, phases = int(steps[-1]) + 1, phases_seen(steps, season.period)
        self._period = period = len(phases)
        self._kept = None
        if period < season.period:
            kept = (np.arange(0, self._length, season.period)[:, None] + phases).ravel()
            self._kept = kept[kept < self._length]
            steps = self._kept.searchsorted(steps)
        self._count = count = int(steps[-1]) + 1
        self._present = present = None if count == len(steps) else steps
        self._seasonal = Loess(count, present, season.seasonal, n_jobs, period)
        self._trend = Loess(count, present, season.trend, n_jobs)
        self._low_pass = Loess(count, None, season.low_pass, n_jobs).weighted(None)

    def fit(self, y: Floats, prior: Floats | None, passes: Passes) -> Parts:
        series, policy = self._with_gaps(y), _Robust(y, prior, self._present, passes.outer)
        trend: Floats = np.zeros(series.shape)

        def refit(weights: Floats | None) -> tuple[Floats, Floats]:
            nonlocal trend
            trend, seasonal = self._inner_loop(series, trend, weights, passes.inner)
            return trend, seasonal

        _, seasonal = reweight(lambda: refit(prior), lambda new: refit(new.weights), policy).fitted
        return Parts(self._at_every_step(trend), [self._at_every_step(seasonal)], policy.robustness)

    def _inner_loop(
        self, y: Floats, trend: Floats, weights: Floats | None, passes: int
    ) -> tuple[Floats, Floats]:
        period, weights = self._period, None if weights is None else self._with_gaps(weights)
        by_subseries, along_time = self._seasonal.weighted(weights), self._trend.weighted(weights)
        for _ in range(passes):
            cycles = by_subseries(y - trend)
            level = moving_average(moving_average(moving_average(cycles, period), period), 3)
            seasonal = cycles[..., period:-period] - self._low_pass(level)
            trend = along_time(y - seasonal)
        return trend, seasonal

    def _with_gaps(self, values: Floats) -> Floats:
        if self._present is None:
            return values
        series = np.zeros((*values.shape[:-1], self._count))
        series[..., self._present] = values
        return series

    def _at_every_step(self, values: Floats) -> Floats:
        if (kept := self._kept) is None:
            return values
        steps = np.arange(self._length)
        return np.apply_along_axis(lambda series: np.interp(steps, kept, series), -1, values)


class Mstl:
    """Each period in turn, from the shortest, takes its season from what the others leave."""

    def __init__(self, steps: Ints, seasons: Sequence[Season], n_jobs: int | None) -> None:
        self._present = None if len(steps) > steps[-1] else steps
        self._order = sorted(range(len(seasons)), key=lambda place: seasons[place].period)
        self._each = [Stl(steps, season, n_jobs) for season in seasons]

    def fit(self, y: Floats, prior: Floats | None, passes: Passes) -> Parts:
        centre = np.sort(y[..., :: y.shape[-1] // 8 + 1])[..., 2:3]  # sums about it keep digits
        rest = y - centre
        seasons: dict[int, Floats] = {}
        with Progress(passes.rounds * len(self._order)) as progress:
            for place in self._order * passes.rounds:
                if place in seasons:
                    rest += at_rows(seasons[place], self._present)
                trend, (seasons[place],), robustness = self._each[place].fit(rest, prior, passes)
                rest -= at_rows(seasons[place], self._present)
                progress.advance()
        return Parts(trend + centre, [seasons[place] for place in sorted(seasons)], robustness)


def at_rows(series: Floats, steps: Ints | None) -> Floats:
    return series if steps is None else series.take(steps, axis=-1)


@dataclass
class _Robust:
    """Residuals are judged in units of their own noise. If most are mere rounding, none is odd."""

    y: Floats
    prior: Floats | None
    steps: Ints | None
    most_refits: int
    robustness: Floats | None = None

    def working(self, parts: tuple[Floats, Floats]) -> Working:
        y, prior = self.y, self.prior
        unit = 1.0 if prior is None else np.sqrt(prior)
        sizes = abs(y - at_rows(np.add(*parts), self.steps)) * unit
        scale = MEDIANS_TO_ZERO_WEIGHT * np.median(sizes)
        is_noisy = scale > ROUNDING * np.mean(abs(y) * unit)
        self.robustness = weights = bisquare(sizes / scale) if is_noisy else np.ones(len(y))
        return Working(y, weights if prior is None else weights * prior)
