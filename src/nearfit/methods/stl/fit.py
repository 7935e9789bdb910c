"""The options of stl, their defaults and their checks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearfit.compiler.threads import thread_count
from nearfit.errors import InputError
from nearfit.methods.stl.decompose import Mstl, Parts, Passes, Season, phases_seen
from nearfit.methods.stl.grid import Grid, find_grid
from nearfit.methods.stl.loess import Filter
from nearfit.methods.stl.model import SeasonalModel
from nearfit.model import Sample
from nearfit.options import AXIS, LENGTHS, Axis, about_x, number, whole_number

_PLAIN_AXIS = Axis()
_LONGEST_WINDOW = 10**9  # so that subseries laid end to end still have exact places
_MOST_PASSES = 10_000
_ROWS_TOGETHER = 16_384  # of short series in one pass: enough to share its overhead, and in cache


@dataclass(frozen=True, eq=False)
class StlOptions:
    period: Any = about_x(LENGTHS)
    seasonal: Any = None
    trend: Any = None
    low_pass: Any = None
    seasonal_deg: int = 1
    trend_deg: int = 1
    low_pass_deg: int = 1
    robust: bool = False
    inner_iter: int | None = None
    outer_iter: int | None = None
    iterate: int = 2
    n_jobs: int | None = None
    axis: Axis = about_x(AXIS, _PLAIN_AXIS)


def fit_stl(sample: Sample, options: StlOptions) -> SeasonalModel:
    model = settle_stl(sample, options)
    _ = model.parts
    return model


def stl_many(samples: Sequence[Sample], options: StlOptions) -> list[SeasonalModel]:
    """Series with the same gaps share their windows, and if they are unweighted their passes."""
    models: list[SeasonalModel] = []
    alike: dict[Any, list[SeasonalModel]] = {}
    for sample in samples:
        is_shared = models and sample.x is models[-1].sample.x
        models.append(model := settle_stl(sample, options, models[-1].grid if is_shared else None))
        alike.setdefault((model.grid.steps.tobytes(), model.seasons), []).append(model)
    for batch in alike.values():
        first = batch[0]
        mstl = Mstl(first.grid.steps, first.seasons, options.n_jobs)
        if first.passes.outer or any(model.sample.weights is not None for model in batch):
            for model in batch:
                model.adopt(model.solve(mstl))
            continue
        count = max(_ROWS_TOGETHER // first.grid.length, 1)
        for some in (batch[start : start + count] for start in range(0, len(batch), count)):
            y = np.array([model.in_time_order(model.sample.y) for model in some])
            trends, seasons, _ = mstl.fit(y, None, first.passes)
            for model, trend, *own in zip(some, trends, *seasons, strict=True):
                model.adopt(Parts(trend, own, None))
    return models


def settle_stl(sample: Sample, options: StlOptions, grid: Grid | None = None) -> SeasonalModel:
    if sample.x.shape[1] > 1:
        raise InputError(f"stl takes one column of times as x; got {sample.x.shape[1]}.")
    if not options.period:
        raise InputError(
            "stl needs a period in x's units, such as period='1y' for dates or period=12 for "
            "numbered months, or a list of them."
        )
    if (n_jobs := options.n_jobs) is not None:
        thread_count(n_jobs)
    periods = tuple(number("period", period) for period in options.period)
    grid = grid or find_grid(sample.x[:, 0], options.axis)
    steps = [_in_steps(period, grid, options.axis) for period in periods]
    if len(set(steps)) < len(steps):
        raise InputError(f"The periods must differ, and these come to {steps} steps.")
    seasons = tuple(_season(place, steps, grid, options) for place in range(len(steps)))
    return SeasonalModel(sample, grid, periods, seasons, _passes(options, len(steps)), n_jobs)


def _in_steps(period: float, grid: Grid, axis: Axis) -> int:
    steps = round(min(period / grid.step, grid.length))
    if 2 * steps > grid.length:
        raise InputError(
            f"stl needs at least two full cycles, and {axis.name} covers "
            f"{math.floor(100 * grid.length * grid.step / period) / 100:g} of period "
            f"{axis.length(period)}. Give a shorter period, in x's units, or a longer series."
        )
    if steps < 2 or len(phases_seen(grid.steps, steps)) < 2:
        raise InputError(
            f"A period must hold at least two steps with values, and {axis.length(period)} does "
            f"not, at steps of {axis.length(grid.step)}. Give a longer one, in x's units."
        )
    return steps


def _season(place: int, periods: list[int], grid: Grid, options: StlOptions) -> Season:
    """The paper's default windows; with several periods, the seasonal ones are 11, 15 and so on."""

    def settled(name: str, default: float, above: int) -> Filter:
        window = getattr(options, name)
        if isinstance(window, list | tuple | np.ndarray):
            if len(window) != len(periods):
                raise InputError(
                    f"{name} must be one window, or one for each of the {len(periods)} "
                    f"period(s); got {len(window)}."
                )
            window = window[place]
        window = math.ceil(default) | 1 if window is None else window
        if not whole_number(name, window, high=_LONGEST_WINDOW) % 2 or window <= above:
            unit = "cycles" if name == "seasonal" else "steps"
            raise InputError(f"{name} must be an odd number of {unit} above {above}; got {window}.")
        degree = whole_number(f"{name}_deg", getattr(options, f"{name}_deg"), high=1)
        return Filter(int(window), degree)

    cycle = len(phases_seen(grid.steps, periods[place]))
    rank = sorted(periods).index(periods[place])
    seasonal = settled("seasonal", 11 + 4 * rank if len(periods) > 1 else 7, 1)
    trend = settled("trend", 1.5 * cycle / (1 - 1.5 / seasonal.window), cycle)
    return Season(periods[place], seasonal, trend, settled("low_pass", cycle + 1, cycle))


def _passes(options: StlOptions, periods: int) -> Passes:
    inner, outer = (2, 15) if options.robust else (5, 0)
    if options.inner_iter is not None:
        inner = whole_number("inner_iter", options.inner_iter, 1, _MOST_PASSES)
    if options.outer_iter is not None:
        outer = whole_number("outer_iter", options.outer_iter, 0, _MOST_PASSES)
    rounds = whole_number("iterate", options.iterate, 1, _MOST_PASSES)
    return Passes(inner, outer, rounds if periods > 1 else 1)
