"""The terms of a polynomial in several columns: their order, names and relations.

Terms rise in total degree from the constant: 1, a, b, a², ab, b², ...
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from nearfit.engine.terms import term_count
from nearfit.errors import InputError
from nearfit.model import Ints
from nearfit.options import whole_number

MAX_TERMS = 20_000
MAX_DEGREE = 500


class Recipe(NamedTuple):
    """Each term is its parent times one more factor in one column. The constant's are 0."""

    parent: Ints
    column: Ints
    power: Ints  # of that column in the parent


class Descent(NamedTuple):
    """The terms that contain a column, and what each becomes at a power lower by some amount."""

    term: Ints
    power: Ints
    lowered: Ints


def checked_degree(degree: object, columns: int, intercept: bool) -> int:
    """The degree, refused before any allocation if it makes too many terms."""
    whole = whole_number("degree", degree, low=0 if intercept else 1)
    count = term_count(columns, whole)
    if count > MAX_TERMS and whole > 1:
        shown = f"{count:,}" if count < 10**18 else f"about 10^{math.log10(count):.0f}"
        raise InputError(
            f"A polynomial of degree {whole} in {columns} column{'s' * (columns > 1)} has {shown} "
            f"terms; the limit is {MAX_TERMS:,}. Lower the degree or use fewer columns."
        )
    return whole_number("degree", whole, high=MAX_DEGREE)


def term_names(names: Sequence[str], degree: int) -> tuple[str, ...]:
    """The name of every term but the constant."""
    if degree == 1:
        return tuple(names)
    return tuple(
        "*".join(
            names[c] + (f"^{power}" if power > 1 else "") for c, power in Counter(term).items()
        )
        for term in _terms(len(names), degree)
        if term
    )


@lru_cache(maxsize=32)
def recipe(columns: int, degree: int) -> Recipe:
    index = {term: position for position, term in enumerate(_terms(columns, degree))}
    steps = [(index[t[:-1]], t[-1], t.count(t[-1]) - 1) if t else (0, 0, 0) for t in index]
    return Recipe(*np.array(steps, dtype=np.int64).T.copy())


@lru_cache(maxsize=32)
def descents(columns: int, degree: int) -> list[list[Descent]]:
    """For each column, the ways to lower its power by 1, 2, ... up to the degree."""
    index = {term: position for position, term in enumerate(_terms(columns, degree))}
    found: list[list[tuple[int, int, int]]] = [[] for _ in range(columns)]
    for term, position in index.items():
        for column, power in Counter(term).items():
            at = term.index(column)
            found[column].append((position, power, index[term[:at] + term[at + 1 :]]))
    return [list(_repeated(Descent(*np.array(steps).T), len(index))) for steps in found if steps]


def _repeated(step: Descent, count: int) -> Iterator[Descent]:
    one_lower = np.zeros(count, dtype=np.int64)
    one_lower[step.term] = step.lowered
    drop = 1
    while step.term.size:
        yield step
        more = step.power > drop
        step = Descent(step.term[more], step.power[more], one_lower[step.lowered[more]])
        drop += 1


def _terms(columns: int, degree: int) -> Iterator[tuple[int, ...]]:
    """Each term as its columns, repeated by their powers: (0, 0, 1) is a²b."""
    for total in range(degree + 1):
        yield from combinations_with_replacement(range(columns), total)
