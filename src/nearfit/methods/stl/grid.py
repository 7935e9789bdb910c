"""Finds the even steps that the times of a series lie on."""

from typing import NamedTuple

import numpy as np

from nearfit.errors import InputError
from nearfit.model import Floats, Ints
from nearfit.options import Axis

# How far times may wander about their steps, from earliest to latest, in steps. It admits calendar
# months (0.11), their last working days (0.17) and changes of the clocks in daily data (0.04).
WANDER = 0.2
_LEAST_FILLED = 0.1  # the share of steps with a value; a stock exchange's hours fill 0.19
_ROUNDING = 1e-6  # of a step
_INSTEAD = "or fit additive with a periodic term, nf.term(x, period=...), which takes any times."


class Grid(NamedTuple):
    times: Floats  # rising
    steps: Ints  # of each time, from 0
    step: float
    wander: float  # in steps; 0 if the times are exactly even
    order: Ints | None  # the row of each time; None if the rows are in order

    @property
    def length(self) -> int:
        return int(self.steps[-1]) + 1

    def is_whole(self, length: float) -> bool:
        """Whether a length is a whole number of steps, as far as the times can tell."""
        count = length / self.step
        return abs(count - round(count)) <= count * (_ROUNDING + 2 * self.wander / self.length)

    def steps_at(self, x: Floats) -> Floats:
        """Where any times lie among the steps; NaN beyond the series."""
        steps = np.interp(x, self.times, self.steps, np.nan, np.nan)
        return np.where(abs(steps - np.rint(steps)) <= self.wander, np.rint(steps), steps)


def find_grid(x: Floats, axis: Axis) -> Grid:
    order, gaps = None, x[1:] - x[:-1]
    if len(x) < 2:
        raise InputError("stl needs at least two full cycles, and there is only one row.")
    if (least := gaps.min()) < 0:
        order = x.argsort()
        x = x[order]
        gaps = x[1:] - x[:-1]
        least = gaps.min()
    if least == 0:
        raise InputError(
            f"{axis.name} repeats {axis.place(x[gaps.argmin()])}, and stl needs one row for each "
            "time. Use by= if the rows hold several series, or average the rows of each time."
        )
    if (gaps.max() - least) * len(x) <= _ROUNDING * least:
        return Grid(x, np.arange(len(x)), float(x[-1] - x[0]) / len(gaps), 0.0, order)
    return Grid(x, *_uneven_steps(x, gaps, axis), order)


def _uneven_steps(x: Floats, gaps: Floats, axis: Axis) -> tuple[Ints, float, float]:
    """The step is the least gap that is common, so that one stray time cannot halve it."""
    rank = int(_LEAST_FILLED * len(gaps))
    common = np.partition(gaps, rank)[rank]
    single = gaps[abs(gaps / common - 1) <= 2 * WANDER]
    counts = np.rint(gaps / single.mean())
    steps = np.concatenate([[0.0], counts.cumsum()])
    elapsed, centred = x - x[0], steps - steps.mean()
    step = float((centred * elapsed).sum() / (centred * steps).sum())
    wander = float(np.ptp(elapsed / step - steps))
    if not (wander <= WANDER and counts.all()):
        usual = float(np.median(single))
        worst = int(abs(gaps / usual - np.maximum(counts, 1)).argmax())
        raise InputError(
            f"stl needs evenly spaced times, and {axis.name} is irregular: {axis.place(x[worst])} "
            f"and {axis.place(x[worst + 1])} are not a whole number of steps of "
            f"{axis.length(usual)} apart. Resample the series to even steps, {_INSTEAD}"
        )
    if len(x) < _LEAST_FILLED * steps[-1]:
        widest = int(gaps.argmax())
        raise InputError(
            f"At steps of {axis.length(step)}, {axis.name} would be almost all gaps: {len(x):,} "
            f"rows in {steps[-1] + 1:,.0f} steps, with none between {axis.place(x[widest])} and "
            f"{axis.place(x[widest + 1])}. Leave out stray times, resample to a longer step, "
            f"{_INSTEAD}"
        )
    return steps.astype(np.int64), step, wander * (wander > _ROUNDING)
