"""A summary of rows that merges with others, for least squares on streams and clusters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nearfit.errors import InputError
from nearfit.linear.arithmetic import lengths
from nearfit.linear.basis import Basis, Design, newton_basis, shifted_basis
from nearfit.linear.factor import Factor, design_for, factorize, from_triangle
from nearfit.linear.fitting import constant_columns, measure, measure_on_factor, record
from nearfit.linear.matrices import SAFE_INFLATION, qr_triangle
from nearfit.linear.model import LinearModel
from nearfit.linear.solve import solve
from nearfit.linear.terms import checked_degree
from nearfit.model import Floats, Sample
from nearfit.options import is_auto, number

_CANCELLED = 1e-13  # of the longest term: what a change of basis leaves of an exact zero


@dataclass(frozen=True, eq=False)
class LinearSummary:
    """The triangular factor of all rows so far. ``update`` and ``merge`` return a new summary.

    Each chunk is factored in a basis that suits it, and merging moves both factors to a basis
    that suits their union, so the range of x need not be known.
    """

    degree: int = 1
    ridge: float = 0.0
    intercept: bool = True
    factor: Factor | None = None  # None until there are rows
    landmarks: Floats | None = None  # above degree 1, the values of x that stand for the rest
    constants: Floats | None = None  # without an intercept: see constant_columns

    def __post_init__(self) -> None:
        for name in "degree", "ridge":
            if is_auto(getattr(self, name)):
                raise InputError(
                    f'{name}="auto" needs every row in memory, to leave each out in turn. '
                    f"Choose {name} on a sample of the rows, and pass that number."
                )
        number("ridge", self.ridge, zero=True)
        checked_degree(self.degree, 1, self.intercept)

    @property
    def count(self) -> int:
        return 0 if self.factor is None else self.factor.count

    def update(self, sample: Sample, n_jobs: int | None = None) -> Self:
        """The summary with these rows too. x may be in C or Fortran order, and is not kept."""
        if not len(sample.y):
            return self
        intercept, basis, landmarks = bool(self.intercept), None, None
        if checked_degree(self.degree, sample.x.shape[1], intercept) != 1:
            basis, landmarks = newton_basis(sample.x, self.degree, intercept)
        factor = _with_true_misfit(*factorize(design_for(sample, basis, intercept, n_jobs)))
        constants = None if intercept else constant_columns(sample.x)
        return self.merge(replace(self, factor=factor, landmarks=landmarks, constants=constants))

    def merge(self, other: Self) -> Self:
        """The summary of the rows of both."""
        for name in "degree", "ridge", "intercept":
            if (mine := getattr(self, name)) != (theirs := getattr(other, name)):
                raise InputError(
                    f"Summaries merge only if {name} is the same; got {mine} and {theirs}."
                )
        if self.factor is None or other.factor is None:
            return other if self.factor is None else self
        if (before := self.factor.basis.columns) != (now := other.factor.basis.columns):
            raise InputError(f"x has {now} columns, but the earlier rows had {before}.")
        heavier, lighter = sorted((self.factor, other.factor), key=lambda f: -abs(f.upper[0, 0]))
        intercept, landmarks = bool(self.intercept), None
        if self.landmarks is None or other.landmarks is None:
            basis = shifted_basis(heavier.basis.nodes[:, 0], intercept)
        else:
            both = np.vstack([self.landmarks, other.landmarks])
            basis, landmarks = newton_basis(both, self.degree, intercept)
        factor, constants = _merged(heavier, lighter, basis), self.constants
        if constants is not None:
            constants = constants * (constants == other.constants)
        return replace(self, factor=factor, landmarks=landmarks, constants=constants)

    def shifted(self, amounts: Floats) -> Self:
        """The summary of the same rows with ``amounts`` added to x. It needs an intercept."""
        if self.factor is None or not amounts.any():
            return self
        basis = replace(self.factor.basis, nodes=self.factor.basis.nodes + amounts[:, None])
        landmarks = None if self.landmarks is None else self.landmarks + amounts
        return replace(self, factor=replace(self.factor, basis=basis), landmarks=landmarks)

    def with_columns(self, sources: Sequence[int]) -> Self:
        """At degree 1, the summary of these columns of x, where -1 stands for one of zeros."""
        old = self.factor
        if old is None or list(sources) == list(range(old.basis.columns)):
            return self
        chosen, first = np.array(sources), int(old.basis.intercept)
        is_kept = chosen[:, None] >= 0
        nodes = np.where(is_kept, old.basis.nodes[chosen], 0.0)
        basis = replace(
            old.basis, nodes=nodes, scales=np.where(is_kept, old.basis.scales[chosen], 1)
        )
        terms = old.upper[:, first + chosen] * is_kept.T
        upper = qr_triangle(np.hstack([old.upper[:, :first], terms, old.upper[:, -1:]]))
        factor = from_triangle(basis, old.level, old.y_scale, upper, old.count, old.log_weights)
        constants = None if self.constants is None else self.constants[chosen] * (chosen >= 0)
        return replace(self, factor=factor, constants=constants)

    def fit(self, *, names: Sequence[str]) -> LinearModel:
        """The model of all rows so far. It keeps none of them."""
        if self.factor is None:
            raise InputError("There are no rows to fit yet. Call update() with some complete rows.")
        solution = solve(self.factor, self.ridge)
        outcome = measure_on_factor(self.factor, solution.coefficients)
        fields = record(
            None, self.factor, solution, names, float(self.ridge), outcome, self.constants
        )
        return LinearModel(**fields)


def _with_true_misfit(design: Design, factor: Factor) -> Factor:
    """Cholesky finds the misfit by a subtraction. Where that cancels, measure it on the rows."""
    if factor.inflation > SAFE_INFLATION or len(factor.upper) <= factor.basis.size:
        return factor
    coefficients = solve(factor).coefficients
    if abs(factor.upper[-1, -1]) > 1e-2 * lengths(lengths(factor.upper) * np.r_[coefficients, 1.0]):
        return factor
    upper = factor.upper.copy()
    upper[-1, -1] = measure(design, coefficients).misfit
    return replace(factor, upper=upper)


def _merged(a: Factor, b: Factor, basis: Basis) -> Factor:
    stacked = np.vstack([_moved(a, basis, a.level), _moved(b, basis, a.level)])
    if basis.degree > 1:
        norms = lengths(stacked[:, :-1])
        stacked[:, :-1] *= norms > _CANCELLED * norms.max()
    count, log_weights = a.count + b.count, a.log_weights + b.log_weights
    return from_triangle(basis, a.level, 1.0, qr_triangle(stacked), count, log_weights)


def _moved(factor: Factor, basis: Basis, level: float) -> Floats:
    """Rows with the factor's products, in another basis and for ``y - level``."""
    terms = basis.convert(factor.upper[:, :-1].T, factor.basis, transposed=True, precisely=True).T
    response = factor.upper[:, -1] / factor.y_scale + (factor.level - level) * factor.upper[:, 0]
    return np.column_stack([terms, response])
