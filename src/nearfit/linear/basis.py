"""The well-conditioned columns in which every linear model is fitted.

In one column the basis is Newton's, 1, (x - a), (x - a)(x - b), ..., on Leja points of the data
(Reichel 1990). Unlike a basis fixed on an interval, it stays well conditioned on skewed and
clustered x. Degree 1 is a plain shift of the columns. Several columns multiply their bases.
"""

import decimal
import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from nearfit.engine.terms import term_count
from nearfit.lazy import lazy
from nearfit.linear.arithmetic import head, to_decimal, two_sum, unit_scale
from nearfit.linear.terms import descents, recipe
from nearfit.model import Floats, Ints, Sample

_SURVEYED_ROWS = 2048  # nodes need only roughly suit x, so longer tables are sampled
_DIGITS_PER_DEGREE = 20  # each factor of a term can cancel all the digits of a float
_MOST_DIGITS = 400  # a term that cancels more is beyond the range of floats


@dataclass(frozen=True, eq=False)
class Basis:
    """Factor k of column j is ``(x[j] - nodes[j, k]) * scales[j, k]``."""

    nodes: Floats  # (columns, degree); without an intercept the first are 0
    scales: Floats  # powers of two
    intercept: bool

    @property
    def columns(self) -> int:
        return self.nodes.shape[0]

    @property
    def degree(self) -> int:
        return self.nodes.shape[1]

    @property
    def first(self) -> int:
        """The first term in use: the constant, or the one after it."""
        return 0 if self.intercept else 1

    @property
    def size(self) -> int:
        return term_count(*self.nodes.shape) - self.first

    def up_to(self, degree: int) -> "Basis":
        return Basis(self.nodes[:, :degree].copy(), self.scales[:, :degree].copy(), self.intercept)

    def expand(self, x: Floats, spare_rows: int = 0) -> Floats:
        """The terms at each row of x, as (terms, rows), above any spare rows left unset."""
        count = term_count(*self.nodes.shape)
        z = np.empty((count + spare_rows, len(x)))
        z[0] = 1.0
        if self.degree == 1:
            np.subtract(x.T, self.nodes, out=z[1:count])
            z[1:count] *= self.scales
        else:
            for terms, parents, column, nodes, scales in self._by_degree:
                z[terms] = (x.T[column] - nodes) * scales * z[parents]
        return z[self.first :]

    def expand_precisely(self, x: Floats) -> tuple[Floats, Floats]:
        """The terms as sums of a large and a small part, good to about 23 digits."""
        z = np.empty((term_count(*self.nodes.shape), len(x)))
        z[0] = 1.0
        if self.degree == 1:
            np.multiply(x.T, self.scales, out=z[1:])
            z, rest = two_sum(z, np.concatenate([[[0.0]], -self.nodes * self.scales]))
        else:
            rest = np.zeros(z.shape)
            for terms, parents, column, nodes, scales in self._by_degree:
                factor, error = two_sum(x.T[column] * scales, -nodes * scales)
                parent, factor_head = z[parents], head(factor)
                product = parent * factor_head
                z[terms] = head(product)
                rest[terms] = (product - z[terms]) + (
                    parent * (factor - factor_head + error) + rest[parents] * factor
                )
        return z[self.first :], rest[self.first :]

    @lazy
    def _by_degree(self) -> list[tuple[slice, Ints, Ints, Floats, Floats]]:
        """The terms of each degree, with their parents and the column, node and scale they add."""
        parent, column, power = recipe(*self.nodes.shape)
        nodes, scales = (a[column[1:], power[1:], None] for a in (self.nodes, self.scales))
        ends = [term_count(self.columns, degree) for degree in range(self.degree + 1)]
        return [
            (slice(a, b), parent[a:b], column[a:b], nodes[a - 1 : b - 1], scales[a - 1 : b - 1])
            for a, b in pairwise(ends)
        ]

    def powers(self) -> "Basis":
        """The plain powers of x, scaled so that their coefficients stay in range."""
        scales = np.repeat(self.scales[:, :1], self.degree, axis=1)
        return Basis(np.zeros_like(self.nodes), scales, self.intercept)

    def power_exponents(self) -> Ints:
        """``ldexp`` by these takes coefficients of ``powers()`` to the user's units."""
        exponents = np.zeros(term_count(*self.nodes.shape), dtype=np.int64)
        of_column = np.frexp(self.scales[:, :1].ravel())[1] - 1
        if self.degree == 1:
            exponents[1:] = of_column
            return exponents[self.first :]
        for terms, parents, column, _, _ in self._by_degree:
            exponents[terms] = exponents[parents] + of_column[column]
        return exponents[self.first :]

    def convert(
        self, coefficients: Any, other: "Basis", transposed: bool = False, precisely: bool = False
    ) -> Any:
        """The same polynomials in another basis, one for each column of ``coefficients``.

        Transposed, it takes values of the other's terms to values of these. ``precisely`` works
        out the change in more digits, since one far node makes it cancel heavily.
        """
        out = np.zeros((self.size + self.first, coefficients.shape[1]), dtype=coefficients.dtype)
        out[self.first :] = coefficients
        if self.degree == 1:
            offsets = ((other.nodes - self.nodes) * self.scales).T
            if transposed:
                out[1:] = out[1:] * (self.scales / other.scales) + offsets.T * out[0]
            else:
                out[0] += (offsets @ out[1:])[0]
                out[1:] *= self.scales / other.scales
            return out[self.first :]
        changes = self._precise_changes(other) if precisely else self._changes(other)
        for change, steps in zip(changes, descents(*self.nodes.shape), strict=False):
            before, (term, power, _) = out.copy(), steps[0]
            out[term] *= change[power, power, None]
            for drop, (term, power, lowered) in enumerate(steps, start=1):
                source, target = (lowered, term) if transposed else (term, lowered)
                out[target] += change[power - drop, power, None] * before[source]
        return out[self.first :]

    def _changes(self, other: "Basis") -> Any:
        """For each column, the weight of the other's polynomial j in polynomial k of this basis."""
        change = np.zeros((self.columns, self.degree + 1, self.degree + 1), dtype=self.nodes.dtype)
        change[:, 0, 0] = 1
        for k in range(self.degree):
            known = change[:, : k + 1, k] * self.scales[:, k, None]
            change[:, : k + 1, k + 1] = known * (other.nodes[:, : k + 1] - self.nodes[:, k, None])
            change[:, 1 : k + 2, k + 1] += known / other.scales[:, : k + 1]
        return change

    def _precise_changes(self, other: "Basis") -> Floats:
        digits = min(_DIGITS_PER_DEGREE * (self.degree + 1), _MOST_DIGITS)
        with decimal.localcontext(decimal.Context(prec=digits, traps=[])):
            return self.in_decimals()._changes(other.in_decimals()).astype(np.float64)

    def in_powers(self, coefficients: Floats, correction: Floats, level: float) -> Floats:
        """``level`` plus a polynomial, as coefficients of ``powers()``.

        The conversion cancels heavily far from the origin, so it is carried out in more digits.
        """
        if self.degree == 1:
            converted = coefficients + correction
            if self.intercept:
                shifts, slopes = (self.nodes * -self.scales)[:, 0], coefficients[1:]
                shift_heads, slope_heads = head(shifts), head(slopes)
                small = shift_heads @ (slopes - slope_heads + correction[1:])
                small += (shifts - shift_heads) @ slopes + correction[0]
                exact = (shift_heads * slope_heads).tolist()
                converted[0] = math.fsum([level, coefficients[0], small, *exact])
            return converted
        with decimal.localcontext(decimal.Context(prec=60, traps=[])):
            precise = to_decimal(coefficients) + to_decimal(correction)
            precise[0] += to_decimal(level)
            converted = self.in_decimals().convert(precise[:, None], self.powers().in_decimals())
        return converted[:, 0].astype(np.float64)

    def in_decimals(self) -> "Basis":
        """The same basis, for ``convert`` to work in the precision of the decimal context."""
        return Basis(to_decimal(self.nodes), to_decimal(self.scales), self.intercept)


class Design(NamedTuple):
    """Rows seen through a basis, with the response taken as ``(y - level) * y_scale``.

    For many responses y is (k, n), and level and y_scale are (k, 1).
    """

    sample: Sample
    basis: Basis
    level: Any = 0.0
    y_scale: Any = 1.0
    n_jobs: int | None = None


def shifted_basis(origin: Floats, intercept: bool) -> Basis:
    """The basis of degree 1 around an origin."""
    nodes = origin[:, None].copy() if intercept else np.zeros((len(origin), 1))
    return Basis(nodes, np.ones(nodes.shape), intercept)


def newton_basis(x: Floats, degree: int, intercept: bool) -> tuple[Basis, Floats]:
    """A basis suited to x, and the degree + 1 rows that stand for x in any later choice."""
    if len(x) > 2 * _SURVEYED_ROWS:
        basis, landmarks = _leja(_survey(x), degree, intercept)
        if np.diff(np.sort(landmarks, axis=0), axis=0).all():  # else rare values may be missing
            return basis, landmarks
    return _leja(x, degree, intercept)


def _survey(x: Floats) -> Floats:
    """Evenly spaced rows, and the extremes of each stretch of rows."""
    starts = np.arange(0, len(x), len(x) // 128)
    extremes = [
        np.column_stack([extreme.reduceat(column, starts) for column in x.T])
        for extreme in (np.minimum, np.maximum)
    ]
    return np.vstack([x[:: len(x) // _SURVEYED_ROWS], *extremes])


def _leja(x: Floats, degree: int, intercept: bool) -> tuple[Basis, Floats]:
    """Each node is the value of x where the polynomial on the earlier nodes is largest."""
    values, every = np.ascontiguousarray(x.T), np.arange(x.shape[1])
    nodes, scales = np.zeros((len(every), degree + 1)), np.ones((len(every), degree))
    if intercept:
        nodes[:, 0] = values.min(axis=1)
    usual = unit_scale(np.abs(values[:, 0]))
    product = np.ones_like(values)
    for k in range(degree):
        product *= np.abs(values - nodes[:, k, None])
        farthest = product.argmax(axis=1)
        largest = product[every, farthest]
        nodes[:, k + 1] = values[every, farthest]
        scales[:, k] = np.where(largest > 0, unit_scale(largest), scales[:, 0] if k else usual)
        product *= scales[:, k, None]
    return Basis(nodes[:, :degree].copy(), scales, intercept), nodes.T
