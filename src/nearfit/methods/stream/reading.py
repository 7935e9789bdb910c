"""Local fits from patches of box sums."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from nearfit.compiler.lanes import WIDTH
from nearfit.engine.interface import UNSOLVED, LocalFits, Request, answers, ask, empty_fits
from nearfit.engine.solve import solve_at_once
from nearfit.engine.space.axes import Axes, axes_for
from nearfit.engine.space.gather import fit_from_grids
from nearfit.engine.space.grid import Grid, bin_points
from nearfit.engine.space.layout import lay_out
from nearfit.engine.space.mixing import APART, LEAK, Mixture, mixture
from nearfit.engine.terms import monomials, term_count
from nearfit.methods.stream.patch import Cell, Patch
from nearfit.model import Floats, Ints

_FAINTEST = 1e-200  # a block or a cell with less weight is lost to underflow
_UNSEEN = 1e-15  # of a grid's weight, in epsilons: bounds a moment at a query beyond its blocks
_BESIDE = 3.0  # bandwidths from the data at which a narrow axis still has all its digits
_FARTHEST = 1e7  # bandwidths, beyond which distances would no longer tell blocks apart
_MOMENTS_AT_A_TIME = 1 << 18


class Reader:
    """Counts x in ``unit``, powers of two that keep the moments finite and round nothing."""

    def __init__(self, patches: Sequence[Patch], whole: Axes, n_jobs: int | None) -> None:
        bandwidth, _, low, high = whole
        length = np.where(low < high, np.minimum(bandwidth, high / 2 - low / 2), bandwidth)
        self.unit = np.ldexp(1.0, np.frexp(length)[1] - 1)
        self.axes = _in_units(whole, self.unit)
        self._patches, self._n_jobs = [_rescaled(patch, self.unit) for patch in patches], n_jobs
        self._cells = [(patch, *item) for patch in self._patches for item in patch.grids.items()]
        patch, _, grid = self._cells[0]
        self._only = grid if len(self._cells) == 1 and len(patch.free) == len(low) else None
        self.has_cells = self._only is None and len(patches) == 1
        self._made: dict[Any, Any] = {}

    def scaled(self, x: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.ascontiguousarray(x / self.unit).clip(-1e300, 1e300)

    def order(self, x: Floats) -> Ints:
        """One that keeps near queries together."""
        patch, _, grid = self._cells[0]
        return bin_points(grid.axes, x if self._only else x.take(patch.free, axis=1)).order

    def fit(self, x: Floats, request: Request) -> LocalFits:
        """Polynomials with every term."""
        if self._only:
            return fit_from_grids([self._only], x, request, True, self._n_jobs)
        layout, fits = lay_out(request.powers), empty_fits(request, 2, len(x))
        for some in _slices(len(x), layout.product.size):
            moments = self.moments(x[some], layout.degree).swapaxes(0, 1)
            part = LocalFits(*(each[..., some] for each in fits))
            with np.errstate(all="ignore"):
                solve_at_once(moments, layout.product, np.ones(len(x[some])), request, part)
        return fits

    def values_in_cells(self, x: Floats, degree: int, worst: float) -> Floats:
        """Values from the terms that flags and copies leave; NaN where that does not serve."""
        found, patch = np.full(len(x), np.nan), self._patches[0]
        is_known = np.ones(len(x), bool)
        for column in patch.held:
            is_known &= (x[:, column] == patch.low[column]) | (x[:, column] == patch.high[column])
        for copy in patch.copies:
            is_known &= patch.is_on_line(copy, x)
        known = np.flatnonzero(is_known)
        x, request = x if is_known.all() else x[known], ask(len(patch.free), degree)
        inner, request = x.take(patch.free, axis=1), request._replace(worst_condition=worst)
        for cell, rows in patch.split(x):
            if cell in patch.grids:
                order = rows[bin_points(patch.grids[cell].axes, inner.take(rows, axis=0)).order]
                found[known[order]] = self._values_in(cell, inner.take(order, axis=0), request)
        return found

    def _values_in(self, cell: Cell, x: Floats, request: Request) -> Floats:
        patch, degree = self._patches[0], int(request.powers[-1].sum())
        with np.errstate(over="ignore"):
            offsets = np.subtract([*patch.grids], cell) / patch.bandwidth[patch.held]
            squares = np.delete(np.square(offsets).sum(axis=1), [*patch.grids].index(cell))
        if (gap := squares.min(initial=np.inf)) >= APART**2:
            fits = fit_from_grids([patch.grids[cell]], x, request, True, self._n_jobs)
            with np.errstate(invalid="ignore"):
                pull = np.exp(-0.5 * gap) * self.weight * fits.influence[0]
            return np.where((fits.degree != UNSOLVED) & (pull < LEAK), fits.estimate[0, 0], np.nan)
        if (cell, degree) not in self._made:
            self._made[cell, degree] = mixture(offsets, x.shape[1], degree)
        mixed: Mixture = self._made[cell, degree]
        found = np.empty(len(x))
        for some in _slices(len(x), len(offsets) * term_count(x.shape[1], 2 * degree), 1024):
            moments = [self._grid_moments(grid, x[some], degree) for grid in patch.grids.values()]
            fits = mixed.fit(np.array(moments), request)
            found[some] = np.where(fits.degree != UNSOLVED, fits.estimate[0, 0], np.nan)
        return found

    def moments(self, x: Floats, degree: int, is_relative: bool = True) -> Floats:
        """Of shape (monomials, 3, m) in all columns; by default, relative to the nearest cell."""
        if self._only:
            return self._grid_moments(self._only, x, degree)
        powers = _monomials(x.shape[1], 2 * degree)
        found, least = np.zeros((len(powers), 3, len(x))), np.full(len(x), np.inf)
        with np.errstate(all="ignore"):
            for patch, cell, _ in self._cells:
                least = np.minimum(least, _squares(patch, _to_cell(patch, cell, x)))
            for patch, cell, grid in self._cells:
                offsets = _to_cell(patch, cell, x)
                kernel = np.exp(0.5 * (least * is_relative - _squares(patch, offsets)))
                if len(near := np.flatnonzero(kernel > _FAINTEST)):
                    offsets = offsets[near]
                    inner = self._grid_moments(grid, (x[near] + offsets)[:, patch.free], degree)
                    found[..., near] += _about_queries(patch, inner * kernel[near], offsets, degree)
        return found

    def _grid_moments(self, grid: Grid, x: Floats, degree: int) -> Floats:
        request = ask(x.shape[1], degree)._replace(asked=answers([]))
        with np.errstate(all="ignore"):
            fits = fit_from_grids([grid], np.ascontiguousarray(x), request, True, self._n_jobs)
        if (is_unseen := fits.degree == UNSOLVED).any():
            fits.estimate[..., is_unseen] = np.array([[0], [0], [_UNSEEN * self._weight_of(grid)]])
        return fits.estimate

    @property
    def weight(self) -> float:
        """That of all the rows."""
        return sum(self._weight_of(grid) for *_, grid in self._cells)

    def _weight_of(self, grid: Grid) -> float:
        if (grid, "weight") not in self._made:
            # On a wide axis, each row's weight is spread over the nodes as a Gaussian of height 1.
            bandwidth, step, *_ = grid.axes
            spreading = np.prod(np.sqrt(np.pi) * bandwidth[step > 0] / step[step > 0])
            self._made[grid, "weight"] = float(grid.values[0].sum() / spreading)
        return self._made[grid, "weight"]

    def nearest_means(self, x: Floats) -> Floats:
        """At the nearest points that the sums reach, where the nearest rows outweigh the rest."""
        found, least = np.zeros(len(x)), np.full(len(x), np.inf)
        with np.errstate(over="ignore"):
            reach = _FARTHEST * self.axes.bandwidth
            x = x.clip(self.axes.low - reach, self.axes.high + reach)
            for patch, cell, grid in self._cells:
                if not self._weight_of(grid) > _FAINTEST:
                    continue
                offsets = _to_cell(patch, cell, x)
                feet = (x + offsets).take(patch.free, axis=1)
                moved = self._moved_in(grid, feet)
                squares = np.square((moved - feet) / grid.axes.bandwidth).sum(axis=1)
                squares += _squares(patch, offsets)
                request = ask(len(patch.free), 0)._replace(worst_condition=np.inf)
                means = fit_from_grids([grid], moved, request, True, self._n_jobs).estimate[0, 0]
                found, least = np.where(squares <= least, means, found), np.minimum(squares, least)
        return found

    def _moved_in(self, grid: Grid, x: Floats) -> Floats:
        bandwidth, step, low, high = grid.axes
        reach = np.where(step > 0, _FARTHEST, _BESIDE) * bandwidth
        x, wide = x.clip(low - reach, high + reach), np.flatnonzero(step)
        if len(wide):
            if (grid, "tree") not in self._made:
                self._made[grid, "tree"] = _block_tree(grid)
            tree, width = self._made[grid, "tree"], WIDTH * step[wide]
            keys = tree.data[tree.query(x[:, wide] / width - 0.5)[1]]
            x[:, wide] = x[:, wide].clip(keys * width, (keys + 1) * width)
        return x


def _block_tree(grid: Grid) -> Any:
    from scipy.spatial import KDTree

    weights = grid.values[0].reshape(len(grid.keys), -1).sum(axis=1)
    return KDTree(np.unique(grid.keys[weights > _FAINTEST][:, grid.axes.step > 0], axis=0))


def _slices(count: int, each: int, fewest: int = 1) -> Iterator[slice]:
    step = _MOMENTS_AT_A_TIME // each + fewest
    return (slice(start, start + step) for start in range(0, count, step))


def _in_units(axes: Axes, unit: Floats) -> Axes:
    return Axes(*(part / unit for part in axes))


def _rescaled(patch: Patch, unit: Floats) -> Patch:
    grids = {
        tuple((cell / unit[patch.held]).tolist()): replace(
            grid, axes=_in_units(grid.axes, unit[patch.free])
        )
        for cell, grid in patch.grids.items()
    }
    bandwidth, _, low, high = _in_units(axes_for(patch.bandwidth, patch.low, patch.high), unit)
    return replace(patch, bandwidth=bandwidth, low=low, high=high, grids=grids)


def _to_cell(patch: Patch, cell: Cell, x: Floats) -> Floats:
    """From each query to the nearest point at which the cell could have a row."""
    offsets, sizes = np.zeros(x.shape), dict(zip(patch.free, patch.sizes, strict=True))
    offsets[:, patch.held] = cell - x[:, patch.held]
    for copy in patch.copies:
        gaps = np.where(patch.is_on_line(copy, x), 0.0, patch.above_line(copy, x))
        share = (sizes[copy.source] / patch.bandwidth[copy.column]) ** 2
        offsets[:, copy.source] += share * patch.slope(copy) * gaps
        offsets[:, copy.column] = -gaps
    for copy in patch.copies:
        offsets[:, copy.column] += patch.slope(copy) * offsets[:, copy.source]
    return offsets


def _squares(patch: Patch, offsets: Floats) -> Floats:
    return np.square(offsets / patch.bandwidth).sum(axis=1)


def _about_queries(patch: Patch, moments: Floats, offsets: Floats, degree: int) -> Floats:
    """Moments in all columns about queries, from those in the free columns about ``offsets``."""
    varied = [*patch.free, *(copy.column for copy in patch.copies)]
    if patch.copies:
        sources = [*patch.free, *(copy.source for copy in patch.copies)]
        slopes = [1.0] * len(patch.free) + [patch.slope(copy) for copy in patch.copies]
        powers = _monomials(len(varied), 2 * degree)
        moments = moments[_places(powers @ np.equal.outer(sources, patch.free), degree)]
        moments *= _by_channel(np.power(slopes, powers).prod(axis=1)[:, None])
        steps = _by_channel(offsets.T[varied])
        for to, source, column in lay_out(_monomials(len(varied), degree)).shift:
            moments[to] += steps[column] * moments[source]
    powers = _monomials(offsets.shape[1], 2 * degree)
    factors = np.ones((len(powers), len(offsets)))
    for column in patch.held:
        has = np.flatnonzero(powers[:, column])
        table = np.vander(offsets[:, column], 2 * degree + 1, increasing=True)
        factors[has] *= table.T[powers[has, column]]
    return moments[_places(powers[:, varied], degree)] * _by_channel(factors)


def _by_channel(factors: Floats) -> Floats:
    """Rounding errors add whatever their signs."""
    return np.stack([factors, factors, abs(factors)], axis=1)


def _places(powers: Ints, degree: int) -> Ints:
    """Where some monomials stand among all those in their columns."""
    every = _monomials(powers.shape[1], 2 * degree)
    table = np.zeros((2 * degree + 1,) * powers.shape[1], np.int64)
    table[*every.T] = np.arange(len(every))
    return table[*powers.T]


_monomials = cache(monomials)
