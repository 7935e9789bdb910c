"""A summary of rows that merges with others, for smoothing on streams and clusters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Self

import numpy as np

from nearfit.compiler.lanes import WIDTH
from nearfit.engine.interface import stack_channels
from nearfit.engine.space.axes import axes_for
from nearfit.engine.space.grid import Grid
from nearfit.engine.terms import check_term_count
from nearfit.errors import InputError
from nearfit.methods.stream.model import StreamModel
from nearfit.methods.stream.patch import Patch, check_bytes, check_columns, sum_rows
from nearfit.model import Floats, Sample
from nearfit.options import is_auto, number, whole_number
from nearfit.progress import Progress
from nearfit.smoothing.smoother import typical

_PATCHES_TRIED = 8  # for one that another can join, so that merges stay quick however many differ
_SLICE = 1 << 18  # rows summed at a time, so that scratch arrays stay small and in cache


@dataclass(frozen=True, eq=False)
class SmoothSummary:
    """The box sums of all rows so far. ``update`` and ``merge`` return a new summary.

    Its size follows the volume that x occupies, in bandwidths, and not the number of rows.
    """

    bandwidth: Any  # a number or one for each column; held as a tuple
    degree: int = 1
    count: int = 0
    patches: tuple[Patch, ...] = ()  # of w and w * (y - centre), with w in units of ``heaviest``
    centre: float = 0.0
    heaviest: float = 0.0
    unlinked: tuple[int, ...] = ()  # columns among which no copies are sought

    def __post_init__(self) -> None:
        if self.bandwidth is None or is_auto(self.bandwidth):
            raise InputError(
                "A stream needs a numeric bandwidth, because it keeps no rows to choose one from. "
                "Choose it on a sample of the rows, and pass that number."
            )
        sizes = tuple(number("bandwidth", size) for size in np.ravel(self.bandwidth).tolist())
        check_columns(len(sizes), "bandwidth has", "values")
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
        if not self.patches or not other.patches:
            return self if self.patches else other
        self._check_count(len(other.patches[0].low))
        # The larger part keeps its centre, so that a stray value of y cannot cost digits.
        centre = self.centre if self.count >= other.count else other.centre
        heaviest = max(self.heaviest, other.heaviest)
        patches = self._rebased(centre, heaviest)
        for patch in other._rebased(centre, heaviest):
            _add(patch, patches)
        check_bytes(sum(patch.nbytes for patch in patches))
        count = self.count + other.count
        return replace(self, count=count, patches=(*patches,), centre=centre, heaviest=heaviest)

    def pitches(self, columns: int) -> list[float]:
        """The width of a block along each column."""
        check_columns(columns, "x has", "columns")
        ends = np.full(columns, np.inf)
        return (WIDTH * axes_for(np.ones(columns) * self.bandwidth, -ends, ends).step).tolist()

    def shifted(self, amounts: Sequence[Fraction]) -> Self:
        """The summary of the same rows with a whole number of pitches added to each column."""
        if not self.patches or not any(amounts):
            return self
        pitches = map(Fraction, self.pitches(len(amounts)))
        blocks = np.array([a / pitch for a, pitch in zip(amounts, pitches, strict=True)], float)
        moves = np.array(amounts, float)
        return replace(self, patches=tuple(_moved(patch, moves, blocks) for patch in self.patches))

    def fit(self, n_jobs: int | None = None) -> StreamModel:
        """The model of all rows so far. It keeps none of them."""
        if not self.patches:
            raise InputError("There are no rows to fit yet. Call update() with some complete rows.")
        return StreamModel(
            tuple(map(_with_an_axis, self.patches)), self.centre, self.degree, self.count, n_jobs
        )

    def _with_rows(self, x: Floats, y: Any, weights: Floats | None, n_jobs: int | None) -> Self:
        self._check_count(x.shape[1])
        weights = np.ones(len(y)) if weights is None else weights
        # As the merge will choose them, which saves it a pass over the grid.
        centre = self.centre if self.count >= len(y) else typical(y)
        heaviest = max(self.heaviest, float(weights.max()))
        channels = stack_channels(weights / heaviest, [y - centre])
        patch = sum_rows(x, channels, np.ones(x.shape[1]) * self.bandwidth, self.unlinked, n_jobs)
        own = replace(self, count=len(y), patches=(patch,), centre=centre, heaviest=heaviest)
        return self.merge(own)

    def _check_count(self, columns: int) -> None:
        if self.patches and columns != (earlier := len(self.patches[0].low)):
            raise InputError(f"x has {columns} columns, but the earlier rows had {earlier}.")
        check_columns(columns, "x has", "columns")
        if len(self.bandwidth) not in (1, columns):
            raise InputError(
                f"bandwidth has {len(self.bandwidth)} values and x has {columns} column(s). "
                "Give one number, or one for each column."
            )
        check_term_count(columns, self.degree)

    def _rebased(self, centre: float, heaviest: float) -> list[Patch]:
        def rebased(grid: Grid) -> Grid:
            values = grid.values * (self.heaviest / heaviest)
            values[1] += (self.centre - centre) * values[0]
            return replace(grid, values=values)

        if (centre, heaviest) == (self.centre, self.heaviest):
            return [*self.patches]
        return [
            replace(patch, grids={cell: rebased(grid) for cell, grid in patch.grids.items()})
            for patch in self.patches
        ]

    @property
    def _settings(self) -> str:
        sizes = ", ".join(map(repr, self.bandwidth))
        return f"bandwidth {sizes} with degree {self.degree}"


def _same_sizes(a: tuple[float, ...], b: tuple[float, ...]) -> bool:
    return a == b or (min(len(a), len(b)) == 1 and len({*a, *b}) == 1)


def _add(new: Patch, patches: list[Patch]) -> None:
    """One with no copies goes first, since any other such can join it."""
    for place, patch in enumerate(patches[:_PATCHES_TRIED]):
        if both := patch.joined(new):
            patches[place] = both
            return
    patches.insert(len(patches) if new.copies else 0, new)


def _with_an_axis(patch: Patch) -> Patch:
    """Queries need one, even if no column has more than two values."""
    if patch.free:
        return patch
    wider = replace(patch, free=[int(np.argmax(patch.low < patch.high))])
    return wider.holding(patch.grids_for(wider))


def _moved(patch: Patch, moves: Floats, blocks: Floats) -> Patch:
    def moved(grid: Grid) -> Grid:
        old = grid.axes
        low, high = old.low + moves[patch.free], old.high + moves[patch.free]
        # Rounding must not turn a narrow axis into a wide one, or the reverse.
        while (turned := axes_for(old.bandwidth, low, high).step != old.step).any():
            high = np.where(turned, np.nextafter(high, np.where(old.step, np.inf, low)), high)
        keys = grid.keys + np.where(old.step, blocks[patch.free], 0.0)
        return Grid(old._replace(low=low, high=high), keys, grid.values)

    if any(moves[copy.column] or moves[copy.source] for copy in patch.copies):
        raise InputError(
            "A collinear column holds integers beyond 2**53 in only some chunks, so its sums "
            "cannot be aligned. Subtract an origin from it, or give it as floats."
        )
    return replace(patch, low=patch.low + moves, high=patch.high + moves).holding(
        (tuple((cell + moves[patch.held]).tolist()), moved(grid))
        for cell, grid in patch.grids.items()
    )
