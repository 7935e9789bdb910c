"""Local fits as matrices, for methods that must combine smoothers and not just apply them."""

from collections.abc import Iterator

import numpy as np

from nearfit.engine.terms import monomials
from nearfit.model import Floats

_DEPENDENT = 1e-18  # of a term's squares, if no more is left beside the terms before it


def equivalent_kernels(offsets: Floats, weights: Floats, degree: int) -> Iterator[Floats]:
    """The weight of each site in the fit at each query, for every degree from 1 to ``degree``.

    ``offsets`` is (columns, queries, sites), and ``weights`` (queries, sites). A window leaves
    out any term that it cannot determine.
    """
    done: list[tuple[Floats, Floats, Floats]] = []  # orthogonal polynomials, by Gram and Schmidt
    kernel, powers = np.zeros(weights.shape), monomials(len(offsets), degree)
    for term, exponents in enumerate(powers):
        values, at_query = np.ones(weights.shape), np.full((len(weights), 1), float(not term))
        for column in np.repeat(np.arange(len(offsets)), exponents):
            values *= offsets[column]
        before = _dot(weights * values, values)
        for earlier, earlier_at_query, dual in done:
            along = _dot(dual, values)
            values -= along * earlier
            at_query -= along * earlier_at_query
        dual = weights * values
        squares = _dot(dual, values)
        dual /= np.where(squares > _DEPENDENT * before, squares, np.inf)
        done.append((values, at_query, dual))
        kernel = kernel + at_query * dual
        if term and (term + 1 == len(powers) or powers[term + 1].sum() > exponents.sum()):
            yield kernel


def _dot(a: Floats, b: Floats) -> Floats:
    return np.einsum("qs,qs->q", a, b)[:, None]
