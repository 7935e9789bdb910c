"""The terms of a local polynomial."""

import itertools
import math

import numpy as np

from nearfit.errors import InputError
from nearfit.model import Ints

MOST_TERMS = 2000  # each window's solution takes the cube of this in time


def term_count(columns: int, degree: int) -> int:
    return math.comb(columns + degree, degree)


def check_term_count(
    columns: int, degree: int, remedy: str = "Lower the degree or use fewer columns."
) -> None:
    count = term_count(columns, degree)
    if count > MOST_TERMS:
        raise InputError(
            f"Degree {degree} in {columns} columns makes {count:,} terms in each local fit, and "
            f"the limit is {MOST_TERMS:,}. {remedy}"
        )


def monomials(columns: int, degree: int) -> Ints:
    """The power of each column in each term, by rising degree: 1, a, b, a², ab, b², ..."""
    powers = np.zeros((term_count(columns, degree), columns), dtype=np.int64)
    factors = itertools.chain.from_iterable(
        itertools.combinations_with_replacement(range(columns), total)
        for total in range(degree + 1)
    )
    for term, chosen in enumerate(factors):
        for column in chosen:
            powers[term, column] += 1
    return powers


def pure_power(powers: Ints, column: int, order: int) -> int:
    """The index of the term that is one column raised to ``order``."""
    return int(np.flatnonzero((powers[:, column] == order) & (powers.sum(axis=1) == order))[0])
