"""A summary of rows that merges with others, for smoothing on streams and clusters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Self

import numpy as np

from nearfit.compiler.lanes import WIDTH
from nearfit.engine.interface import stack_channels
from nearfit.engine.sizes import column_ranges
from nearfit.engine.space.axes import MOST_BANDWIDTHS, Axes, axes_for, can_place
from nearfit.engine.space.grid import (
    MOST_COLUMNS,
    Grid,
    add_grids,
    bin_points,
    blocks_seen,
    regrid,
    spread,
)
from nearfit.errors import InputError
from nearfit.methods.stream.model import StreamModel
from nearfit.model import Floats, Sample
from nearfit.options import is_auto, number, whole_number
from nearfit.progress import Progress
from nearfit.smoothing.smoother import typical

MOST_BYTES = 1 << 31
_SLICE = 1 << 18  # rows summed at a time, so that scratch arrays stay small and in cache


@dataclass(frozen=True, eq=False)
class SmoothSummary:
    """The box sums of all rows so far. ``update`` and ``merge`` return a new summary.

    Its size follows the volume that x occupies, in bandwidths, and not the number of rows.
    """

    bandwidth: Any  # a number or one for each column; held as a tuple
    degree: int = 1
    count: int = 0
    grid: Grid | None = None  # of w and w * (y - centre), with w in units of ``heaviest``
    centre: float = 0.0
    heaviest: float = 0.0

    def __post_init__(self) -> None:
        if self.bandwidth is None or is_auto(self.bandwidth):
            raise InputError(
                "A stream needs a numeric bandwidth, because it keeps no rows to choose one from. "
                "Choose it on a sample of the rows, and pass that number."
            )
        sizes = tuple(number("bandwidth", size) for size in np.ravel(self.bandwidth).tolist())
        _check_columns(len(sizes), "bandwidth has", "values")
        object.__setattr__(self, "bandwidth", sizes)
        object.__setattr__(self, "degree", whole_number("degree", self.degree, high=3))

    def update(self, sample: Sample, n_jobs: int | None = None) -> Self:
        """The summary with these rows too. They are neither changed nor kept."""
        summary, starts = self, range(0, len(sample.y), _SLICE)
        with Progress(len(starts)) as progress:
            for start in starts:
                x, y, weights = (
                    None if part is None else part[start : start + _SLICE] for part in sample
                )
                summary = summary._with_rows(
                    np.require(x, np.float64, ["C", "W"]), y, weights, n_jobs
                )
                progress.advance()
        return summary

    def merge(self, other: Self) -> Self:
        """The summary of the rows of both."""
        if self.degree != other.degree or not _same_sizes(self.bandwidth, other.bandwidth):
            raise InputError(
                "Summaries merge only if bandwidth and degree are the same; got "
                f"{self._settings} and {other._settings}."
            )
        if self.grid is None or other.grid is None:
            return other if self.grid is None else self
        axes = self._axes_with(other.grid.axes.low, other.grid.axes.high)
        # The larger part keeps its centre, so that a stray value of y cannot cost digits.
        centre = self.centre if self.count >= other.count else other.centre
        heaviest = max(self.heaviest, other.heaviest)
        grids = (regrid(part._rebased(centre, heaviest), axes) for part in (self, other))
        grid = add_grids(*grids)
        _check_size(grid.keys)
        count = self.count + other.count
        return replace(self, count=count, grid=grid, centre=centre, heaviest=heaviest)

    def pitches(self, columns: int) -> list[float]:
        """The width of a block along each column."""
        _check_columns(columns, "x has", "columns")
        ends = np.full(columns, np.inf)
        return (WIDTH * axes_for(np.ones(columns) * self.bandwidth, -ends, ends).step).tolist()

    def shifted(self, amounts: Sequence[Fraction]) -> Self:
        """The summary of the same rows with a whole number of pitches added to each column."""
        if self.grid is None or not any(amounts):
            return self
        old, pitches = self.grid.axes, map(Fraction, self.pitches(len(amounts)))
        blocks = np.array([a / pitch for a, pitch in zip(amounts, pitches, strict=True)], float)
        low, high = (end + np.array(amounts, float) for end in (old.low, old.high))
        # Rounding must not turn a narrow axis into a wide one, or the reverse.
        while (turned := axes_for(old.bandwidth, low, high).step != old.step).any():
            high = np.where(turned, np.nextafter(high, np.where(old.step, np.inf, low)), high)
        keys = self.grid.keys + np.where(old.step, blocks, 0.0)
        return replace(self, grid=Grid(old._replace(low=low, high=high), keys, self.grid.values))

    def fit(self, n_jobs: int | None = None) -> StreamModel:
        """The model of all rows so far. It keeps none of them."""
        if self.grid is None:
            raise InputError("There are no rows to fit yet. Call update() with some complete rows.")
        return StreamModel(self.grid, self.centre, self.degree, self.count, n_jobs)

    def _with_rows(self, x: Floats, y: Any, weights: Floats | None, n_jobs: int | None) -> Self:
        axes = self._axes_with(*column_ranges(x))
        bins = bin_points(axes, x)
        keys = blocks_seen(axes, bins.boxes, _most_blocks(x.shape[1]))
        _check_size(keys)
        weights = np.ones(len(y)) if weights is None else weights
        # As the merge will choose them, which saves it a pass over the grid.
        centre = self.centre if self.count >= len(y) else typical(y)
        heaviest = max(self.heaviest, float(weights.max()))
        grid = spread(axes, keys, bins, stack_channels(weights / heaviest, [y - centre]), n_jobs)
        return self.merge(replace(self, count=len(y), grid=grid, centre=centre, heaviest=heaviest))

    def _axes_with(self, low: Floats, high: Floats) -> Axes:
        """Axes for the rows so far and others in this range."""
        columns = len(low)
        if self.grid is not None:
            old = self.grid.axes
            if columns != len(old.low):
                raise InputError(
                    f"x has {columns} columns, but the earlier rows had {len(old.low)}."
                )
            low, high = np.minimum(low, old.low), np.maximum(high, old.high)
        _check_columns(columns, "x has", "columns")
        if len(self.bandwidth) not in (1, columns):
            raise InputError(
                f"bandwidth has {len(self.bandwidth)} values and x has {columns} column(s). "
                "Give one number, or one for each column."
            )
        axes = axes_for(np.ones(columns) * self.bandwidth, low, high)
        if not can_place(axes):
            raise InputError(
                f"x lies over {MOST_BANDWIDTHS:.0e} bandwidths from 0, where float64 can barely "
                "tell the rows of a window apart. Use a larger bandwidth, or subtract an origin."
            )
        return axes

    def _rebased(self, centre: float, heaviest: float) -> Grid:
        assert self.grid is not None
        if (centre, heaviest) == (self.centre, self.heaviest):
            return self.grid
        values = self.grid.values * (self.heaviest / heaviest)
        values[1] += (self.centre - centre) * values[0]
        return Grid(self.grid.axes, self.grid.keys, values)

    @property
    def _settings(self) -> str:
        sizes = ", ".join(map(repr, self.bandwidth))
        return f"bandwidth {sizes} with degree {self.degree}"


def _same_sizes(a: tuple[float, ...], b: tuple[float, ...]) -> bool:
    return a == b or (min(len(a), len(b)) == 1 and len({*a, *b}) == 1)


def _check_columns(count: int, subject: str, things: str) -> None:
    if not 1 <= count <= MOST_COLUMNS:
        raise InputError(
            f"A streamed smooth takes 1 to {MOST_COLUMNS} columns, and {subject} {count} {things}. "
            "For more, fit a sample of the rows in memory."
        )


def _most_blocks(columns: int) -> int:
    return int(MOST_BYTES // (2 * 8 * WIDTH**columns))


def _check_size(keys: Floats) -> None:
    if len(keys) > _most_blocks(keys.shape[1]):
        raise InputError(
            f"x is scattered over so many bandwidths that its summary would pass "
            f"{MOST_BYTES / 2**30:g} GB. Use a larger bandwidth, or fit the rows in memory."
        )
