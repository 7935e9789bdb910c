"""The one backfitting loop: each term smooths what the others leave (Buja et al. 1989).

Every term sees its rows as a few cells, and all rows are summed into one table of cells against
cells, so nothing here depends on their number. The straight parts of all terms are solved jointly,
and a term's smoother supplies only its bend. A sweep lets each term choose its smoothness. With
those choices fixed the equations are linear, and are solved outright: sweeps alone would crawl
where columns are correlated.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, Protocol

import numpy as np

from nearfit.lazy import lazy
from nearfit.model import Floats

# A slope or a bend is flat below some standard deviations of evidence. As with a prior learnt from
# the other terms, that bar rises with the log of what an average term explains, in variances of the
# noise: among weak effects it would flatten real ones, and among strong ones it loses nothing.
_WEAK_TERM, _BAR_PER_LOG, _HIGHEST_BAR = 8.0, 0.35, 1.5
_REFINEMENTS = 3  # of the damped solution, each of which squares away more of the damping's bias


class Operator(NamedTuple):
    """A term's smoother with its choices fixed, in coordinates of the cells' weighted means."""

    frame: Floats  # (cells, rank), orthonormal under the cells' weights
    smoother: Floats  # (rank, rank): from coordinates of the means to those of the bend
    output: Floats  # (coefficients, rank): from the same to the bend's coefficients
    # Two terms may trade a shape that the data cannot assign. It is damped, as in ridge regression,
    # if less than about this share of it is the term's own.
    undetermined: float


class Smoother(Protocol):
    @property
    def is_chosen(self) -> bool:
        """Whether the data set its smoothness, and so may flatten it."""

    def choose(self, means: Floats, weight: Floats, scatter: Floats, free: float) -> None:
        """From the partial residuals: their mean, weight and sum of squares about it, by cell.

        ``free`` is the share of the rows' degrees of freedom that the other terms leave in them.
        """

    def operator(self, weight: Floats) -> Operator: ...


class Table(NamedTuple):
    """Weighted sums over the rows. Features are the straight columns, then each term's cells."""

    gram: Floats
    sums: Floats  # of the residuals, by feature
    squares: Floats  # of the residuals, in each cell; the first is that of all rows
    places: Sequence[slice]  # of each term's cells
    straight: int
    rows: int


def end_to_end(start: int, lengths: Iterable[int]) -> list[slice]:
    """The places of blocks that follow each other from ``start``."""
    return [slice(*ends) for ends in pairwise(accumulate(lengths, initial=start))]


class Equations:
    """The backfitting equations in the terms' frames, with the straight columns eliminated."""

    def __init__(self, table: Table, operators: Sequence[Operator]) -> None:
        self.table, self.operators, self.straight = table, operators, table.straight
        self.places = end_to_end(table.straight, (len(one.smoother) for one in operators))
        straight = slice(0, table.straight)
        gram = self.gram = np.empty((max(one.stop for one in [straight, *self.places]),) * 2)
        gram[:, straight] = self.framed(table.gram[:, straight])
        gram[straight] = gram[:, straight].T
        terms = list(zip(operators, table.places, self.places, strict=True))
        for count, (one, cells, place) in enumerate(terms):
            gram[place, place] = (table.gram.diagonal()[cells] * one.frame.T) @ one.frame
            for other, its_cells, its_place in terms[:count]:
                block = np.linalg.multi_dot(
                    [one.frame.T, table.gram[cells, its_cells], other.frame]
                )
                gram[place, its_place], gram[its_place, place] = block, block.T

    def framed(self, by_feature: Floats) -> Floats:
        cells = zip(self.operators, self.table.places, strict=True)
        parts = (one.frame.T @ by_feature[place] for one, place in cells)
        return np.concatenate([by_feature[: self.straight], *parts])

    def solve(self, sums: Floats | None, ridge: Floats, keep: Floats) -> Floats:
        """From framed sums, a column each: the slopes, then what each term has to smooth.

        With no sums, the matrix that gives these from any.
        """
        gram, straight = self.gram, self.straight
        inverse = ridged_inverse(gram[:straight, :straight], ridge)
        of_slopes = np.eye(straight, len(gram)) if sums is None else sums[:straight]
        found = np.zeros((len(gram), *of_slopes.shape[1:]))
        to_slopes = inverse @ gram[:straight, straight:]
        if len(gram) > straight:
            others = gram[straight:] - to_slopes.T @ gram[:straight]
            system, diagonal = np.empty_like(others), np.arange(len(others))
            others[diagonal, diagonal + straight] -= 1
            for one, place, kept in zip(self.operators, self.places, keep, strict=True):
                system[:, place] = others[:, place] @ (kept * one.smoother)
            system = system[:, straight:]
            system[diagonal, diagonal] += 1
            normal = system.T @ system
            damping = np.concatenate(
                [np.full(len(one.smoother), one.undetermined**2) for one in self.operators]
            )
            normal[diagonal, diagonal] += damping
            damped = np.linalg.inv(normal)  # not SciPy's Cholesky, whose threads fight NumPy's
            if sums is None:
                wanted = np.hstack([-system.T @ to_slopes.T, system.T])
            else:
                wanted = system.T @ (sums[straight:] - to_slopes.T @ sums[:straight])
            for _ in range(_REFINEMENTS):
                pulled = wanted + (damping * found[straight:].T).T
                found[straight:] = damped @ pulled
        bends = self.smoothed(found, keep)[straight:]
        found[:straight] = inverse @ of_slopes - to_slopes @ bends
        return found

    def smoothed(self, solution: Floats, keep: Floats) -> Floats:
        """The coordinates of the fit itself."""
        terms = zip(self.operators, self.places, keep, strict=True)
        bends = (kept * (one.smoother @ solution[place]) for one, place, kept in terms)
        return np.concatenate([solution[: self.straight], *bends])


class Backfit:
    """Improves the values ``start`` of the features, whose residuals the table holds."""

    def __init__(
        self, table: Table, start: Floats, last: "Backfit | None", dispersion: float | None
    ) -> None:
        self.table, self._start, self.values = table, start, start.copy()
        self._dispersion, terms = dispersion, len(table.places)
        self.ridge: Floats = last.ridge.copy() if last else np.zeros(table.straight)
        self.keep: Floats = last.keep.copy() if last else np.ones(terms)
        self._edf: Floats = last._edf.copy() if last else np.zeros(terms)
        self.sums = table.sums + table.gram @ start  # of the response, as the features see it
        self._weight = table.gram.diagonal()
        self._step, self._pull = np.zeros(len(start)), np.zeros(len(start))  # and gram @ step
        self._slope_kept, self._bend_kept = np.ones(table.straight), self.keep.copy()

    def choose(self, smoothers: Sequence[Smoother], may_idle: Mapping[int, int | None]) -> None:
        """One sweep, in which the terms choose.

        ``may_idle`` has each slope that may be flattened, with the place of its term's bend. Each
        of the two needs less evidence where the other shows that their column matters.
        """
        operators = []
        self._fit_slopes()
        bar = self._bar(max(len(smoothers), len(may_idle), 1))
        self._flatten_slopes(*self._straight_problem(), may_idle, bar)
        self._fit_slopes()
        for term, (smoother, place) in enumerate(zip(smoothers, self.table.places, strict=True)):
            weight = self._weight[place]
            left = (self.sums[place] - self.table.gram[place] @ self.values) / weight
            means = left + self.values[place]
            others = self.edf - self.keep[term] * self._edf[term]
            free = max(self.table.rows - others, 1.0) / self.table.rows
            smoother.choose(means, weight, self._scatter(place, left), free)
            frame, matrix, *_ = operator = smoother.operator(weight)
            operators.append(operator)
            seen = frame.T @ (weight * means)
            self.values[place], self._edf[term] = frame @ (matrix @ seen), matrix.trace()
            if smoother.is_chosen:
                excess = seen @ matrix @ seen / self.variance - self._edf[term]
                slopes = (self._slope_kept[one] for one, bend in may_idle.items() if bend == term)
                needed = bar * math.sqrt(2 * np.vdot(matrix, matrix))
                self.keep[term] = _kept(excess, needed * (1 - max(slopes, default=0.0)))
                self._bend_kept[term] = _kept(excess, needed)
                self.values[place] *= self.keep[term]
            self._fit_slopes()
        equations = Equations(self.table, operators)
        self._flatten_slopes(*self._beside_the_bends(equations), may_idle, bar)
        self.solve(equations)

    def solve(self, equations: Equations) -> None:
        self.equations, operators = equations, equations.operators
        self.solution = equations.solve(equations.framed(self.sums), self.ridge, self.keep)
        fit, straight = equations.smoothed(self.solution, self.keep), self.table.straight
        bends = (one.frame @ fit[at] for one, at in zip(operators, equations.places, strict=True))
        self.values = np.concatenate([fit[:straight], *bends])
        self._edf = np.array([one.smoother.trace() for one in operators])

    @property
    def edf(self) -> float:
        """Roughly: it ignores what the terms share."""
        return float(np.isfinite(self.ridge).sum() + self.keep @ self._edf)

    @property
    def moved(self) -> float:
        """The weighted sum of squares by which the fit has changed."""
        step = self.values - self._start
        for place in slice(self.table.straight), *self.table.places:
            if (change := step[place] - self._step[place]).any():  # a sweep moves one at a time
                self._pull += change @ self.table.gram[place]
        self._step = step
        return max(float(step @ self._pull), 0.0)

    @property
    def variance(self) -> float:
        if self._dispersion is not None:
            return self._dispersion
        return self._squares() / max(self.table.rows - self.edf, 1.0)

    def _bar(self, terms: int) -> float:
        gram, values = self.table.gram, self.values
        explained = values @ gram @ values - (gram[0] @ values) ** 2 / gram[0, 0]
        strength = explained / (self.variance * terms * _WEAK_TERM)
        return min(_BAR_PER_LOG * math.log(max(strength, 1.0)), _HIGHEST_BAR)

    def _squares(self) -> float:
        total, step = self.table.squares[0], self.values - self._start
        return max(total - 2 * step @ self.table.sums + self.moved, 1e-12 * total, 1e-300)

    def _scatter(self, place: slice, left: Floats) -> Floats:
        """The table gives its total now, and its share in each cell at the start."""
        within = self._within[place]
        total = max(self._squares() - float(self._weight[place] @ left**2), 0.0)
        return within * (total / (within.sum() or 1.0))

    @lazy
    def _within(self) -> Floats:
        squares, between = self.table.squares, self.table.sums**2 / self._weight
        return np.where(squares - between > 1e-12 * squares, squares - between, 0.0)

    def _straight_problem(self) -> tuple[Floats, Floats]:
        straight, gram = self.table.straight, self.table.gram
        bends = gram[:straight, straight:] @ self.values[straight:]
        return gram[:straight, :straight], self.sums[:straight] - bends

    def _beside_the_bends(self, equations: Equations) -> tuple[Floats, Floats]:
        """The same with the bends free to follow: held still, they would hide a flattened slope."""
        straight = self.table.straight
        sums = np.column_stack([np.eye(len(equations.gram), straight), equations.framed(self.sums)])
        found = equations.solve(sums, np.zeros(straight), self.keep)[:straight]
        inverse = (found[:, :-1] + found[:, :-1].T) / 2
        if not np.isfinite(inverse).all() or np.linalg.eigvalsh(inverse)[0] <= 0:
            return self._straight_problem()
        gram = ridged_inverse(inverse, np.zeros(straight))
        return gram, gram @ found[:, -1]

    def _fit_slopes(self) -> None:
        gram, sums = self._straight_problem()
        self.values[: len(sums)] = ridged_inverse(gram, self.ridge) @ sums

    def _flatten_slopes(
        self, gram: Floats, sums: Floats, may_idle: Mapping[int, int | None], bar: float
    ) -> None:
        """One at a time, weakest first, so that of two near copies one is left to explain y."""
        inverse, variance = ridged_inverse(gram, np.zeros(len(sums))), self.variance
        strength = (inverse @ sums) ** 2 / inverse.diagonal()
        needed = bar * math.sqrt(2)
        for column in strength.argsort().tolist():
            if column in may_idle:
                self.ridge[column] = 0.0
                row = ridged_inverse(gram, self.ridge)[column]
                excess, bend = (row @ sums) ** 2 / (row[column] * variance) - 1, may_idle[column]
                kept = _kept(excess, needed * (1 if bend is None else 1 - self._bend_kept[bend]))
                self._slope_kept[column] = _kept(excess, needed)
                self.ridge[column] = (1 / kept - 1) / row[column] if kept else np.inf


def ridged_inverse(gram: Floats, ridge: Floats) -> Floats:
    """A column whose ridge is infinite is left out."""
    kept = np.ix_(*[np.isfinite(ridge)] * 2)
    inverse = np.zeros(gram.shape)
    inverse[kept] = np.linalg.inv((gram + np.diag(ridge))[kept])
    return inverse


def _kept(excess: float, needed: float) -> float:
    """The share of a part to keep, from how much more it explains than noise would: a garrote."""
    return 1 - (needed / excess) ** 2 if excess > needed else 0.0
