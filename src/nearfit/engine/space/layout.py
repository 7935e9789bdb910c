"""Which moments a polynomial needs, and how each follows from a lower one."""

import itertools
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nearfit.engine.terms import term_count
from nearfit.model import Ints


class Layout(NamedTuple):
    """Every monomial up to twice the polynomial's degree, in the order of ``terms.monomials``."""

    degree: int
    low: int  # how many leading monomials a response needs: those up to the degree
    parent: Ints  # (moments,): each monomial is this earlier one ...
    column: Ints  # (moments,): ... times this column
    product: Ints  # (terms, terms): the monomial that two terms multiply to
    shift: Ints  # (steps, 3): moment[a] += offset[column] * moment[b], in turn, moves the origin


def lay_out(powers: Ints) -> Layout:
    return _lay_out(powers.tobytes(), powers.shape[1])


@lru_cache(maxsize=16)
def _lay_out(power_bytes: bytes, columns: int) -> Layout:
    powers = np.frombuffer(power_bytes, dtype=np.int64).reshape(-1, columns)
    degree = int(powers[-1].sum())
    # A monomial is its sorted factors, counted from 1, after as many zeros as fill the row.
    width = max(2 * degree, 2)
    choices = itertools.combinations_with_replacement(range(columns + 1), width)
    count = term_count(columns, 2 * degree)
    factors = np.fromiter(itertools.chain.from_iterable(choices), np.int64, count * width)
    factors = factors.reshape(count, width)
    digits = (columns + 1) ** np.arange(width)[::-1]
    keys = factors @ digits

    def without(position: int) -> Ints:
        return keys.searchsorted(np.delete(factors, position, axis=1) @ digits[1:])

    lowered = np.stack([without(position) for position in range(width)], axis=1)
    terms = np.zeros((len(powers), width // 2), dtype=np.int64)
    for term, power in zip(terms, powers, strict=True):
        term[len(term) - power.sum() :] = np.repeat(np.arange(1, columns + 1), power)
    product = np.stack(
        [
            keys.searchsorted(np.sort(np.hstack([terms, np.tile(term, (len(terms), 1))])) @ digits)
            for term in terms
        ]
    )
    parent, column = lowered[:, -1].copy(), factors[:, -1] - 1
    low = term_count(columns, degree)
    return Layout(degree, low, parent, column, product, _pascal_steps(factors, lowered))


def _pascal_steps(factors: Ints, lowered: Ints) -> Ints:
    """The binomial theorem as additions: round r of a column updates its powers of r or more."""
    rounds = np.zeros_like(factors)
    for at in range(1, factors.shape[1]):
        rounds[:, at] = (factors[:, at] == factors[:, at - 1]) * (rounds[:, at - 1] + 1)
    moment, position = np.nonzero(factors)
    column = factors[moment, position] - 1
    steps = np.column_stack([moment, lowered[moment, position], column])
    return steps[np.lexsort((-moment, rounds[moment, position], column))]
