"""Gaussian fits across cells, from each cell's moments in the other columns.

A cell is one combination of the values of some flags. The kernel is a product, so a moment in all
the columns is a sum over cells of a moment in the free ones, times a number for that cell.
"""

import itertools
from typing import NamedTuple

import numpy as np

from nearfit.compiler.lanes import WIDTH, aligned_zeros
from nearfit.engine.interface import LocalFits, Request, answers, empty_fits
from nearfit.engine.solve import Tile, solve_at_once
from nearfit.engine.space.tiles import solve_in_units
from nearfit.engine.terms import monomials
from nearfit.model import Floats, Ints

MOST_CELLS = 32  # each costs a pass over every query
APART = 8.9  # bandwidths, at which a Gaussian weight is under 1e-17
LEAK = 1e-11  # the most pull on a value that the cells left out may have
_FEWEST_COMPILED = 2_000  # queries; fewer would not repay loading the compiler
_RIDGE = 1e-13  # of a window's weight: steadies the terms of cells that are all but absent from it


class Mixture(NamedTuple):
    """The polynomial around one cell, without the terms that flags make redundant."""

    degrees: Ints  # (terms,), rising
    product: Ints  # (terms, terms): the moment that two terms multiply to
    monomial: Ints  # (moments,): each one's part in the free columns
    factors: Floats  # (moments, cells): and in the flags
    kernel: Floats  # (cells,)
    steadied: Ints  # (k, 2): the square of each term that has a flag, and of its free part

    def fit(self, moments: Floats, request: Request) -> LocalFits:
        """Values, from moments of shape (cells, monomials, channels + 1, queries)."""
        (channels, count), terms = moments.shape[2:], len(self.degrees)
        lanes = -(-count // WIDTH) * WIDTH
        mixed = aligned_zeros(channels, len(self.monomial), lanes)
        for channel in range(channels):
            is_noise, is_rounding = request.responses < channel, channel == channels - 1
            weights = self.kernel ** (2 if is_noise and not is_rounding else 1)
            weights = weights * (abs(self.factors) if is_rounding else self.factors)
            for out, monomial, row in zip(mixed[channel], self.monomial, weights, strict=True):
                used = np.flatnonzero(row)
                if len(used) == 1:
                    np.multiply(row[used], moments[used[0], monomial, channel], out=out[:count])
                elif len(used):
                    np.einsum("c,cq->q", row, moments[:, monomial, channel], out=out[:count])
        for square, free in self.steadied:
            mixed[0, square] += _RIDGE * mixed[0, free]
        tops = request.powers.sum(axis=1)[request.asked["leading"] - 1]
        asked = answers((0, int(self.degrees.searchsorted(top, "right"))) for top in tops)
        request = request._replace(powers=self.degrees[:, None].copy(), asked=asked)
        fits = empty_fits(request, channels - 1, count)
        if count < _FEWEST_COMPILED:
            with np.errstate(all="ignore"):
                solve_at_once(mixed[..., :count], self.product, np.ones(count), request, fits)
            return fits
        tile = Tile(mixed, self.product, np.ones(lanes), aligned_zeros(terms + 3, terms, WIDTH))
        solve_in_units(tile, count, np.ones((1, 1)), request, fits, 0)
        return fits


def mixture(offsets: Floats, columns: int, degree: int) -> Mixture:
    """``offsets`` of shape (cells, flags) are in bandwidths from the queries' own cell."""
    free, every = monomials(columns, degree).tolist(), monomials(columns, 2 * degree).tolist()
    terms = [
        (order + sum(power), values, power, order)
        for order, values in _flag_terms(np.sign(offsets), degree)
        for power in free
        if order + sum(power) <= degree
    ]
    terms.sort(key=lambda term: term[0])
    numbers: dict[tuple[tuple[float, ...], int, int], int] = {}

    def moment(values: Floats, power: Ints, alone: int = 0) -> int:
        key = tuple(values.tolist()), every.index(power.tolist()), alone
        return numbers.setdefault(key, len(numbers))

    product, steadied = np.empty((len(terms),) * 2, np.int64), []
    for (a, first), (b, second) in itertools.combinations_with_replacement(enumerate(terms), 2):
        power, is_steadied = np.add(first[2], second[2]), a == b and first[3] > 0
        product[a, b] = product[b, a] = moment(first[1] * second[1], power, a * is_steadied)
        if is_steadied:
            steadied.append((product[a, a], moment(np.ones(len(offsets)), power)))
    factors, monomial, _ = map(np.array, zip(*numbers, strict=True))
    with np.errstate(over="ignore"):
        kernel = np.exp(-0.5 * (offsets * offsets).sum(axis=1))
    degrees = np.array([term[0] for term in terms])
    return Mixture(degrees, product, monomial, factors, kernel, np.array(steadied))


def _flag_terms(signs: Floats, degree: int) -> list[tuple[int, Floats]]:
    """Independent products of flags, each with its degree and its value in each cell.

    The sparsest come first, so that a cell that is absent from a window takes one term with it.
    """
    cells, flags = signs.shape
    found, basis = [(0, np.ones(cells))], np.full((1, cells), cells**-0.5)
    for order in range(1, degree + 1):
        subsets = itertools.combinations(range(flags), order) if len(found) < cells else ()
        for values in sorted((signs[:, s].prod(axis=1) for s in subsets), key=np.count_nonzero):
            rest = values - (basis @ values) @ basis
            if rest @ rest > 1e-9:
                found.append((order, values))
                basis = np.vstack([basis, rest / np.sqrt(rest @ rest)])
    return found
