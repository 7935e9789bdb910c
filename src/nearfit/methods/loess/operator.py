"""Local fits as explicit weights on the rows, a block of rows at a time.

Statistics need products of whole rows of the smoother matrix, which no sum over one window gives.
The engine supplies each window's radius and (X'WX)^-1; here they are only evaluated.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearfit.compiler.jit import inlined, tiered
from nearfit.compiler.lanes import (
    WIDTH,
    any_lane,
    load,
    scratch,
    splat,
    sqrt,
    store,
    strides,
    where,
)
from nearfit.engine.interface import ANSWER, Request
from nearfit.engine.kernels import KERNELS, TRICUBE, weigh
from nearfit.methods.loess.cells import Cells, block_starts
from nearfit.methods.loess.windows import Windows
from nearfit.model import Floats, Ints
from nearfit.progress import Progress

_OPEN_EDGE, _CLOSED_EDGE = KERNELS["tricube"].reach ** 2, 1 + 1e-12  # as squared distances
_FEWEST_ROWS, _MOST_ROWS = 256, 4096  # in a block: larger ones save calls, and weigh more zeros
_BLOCKS_PER_GROUP = 64  # they share one search of all the windows


class Functionals(NamedTuple):
    """Linear maps of y. Each weighs a row by prior * tricube * a polynomial in x - centre."""

    centres: Floats  # (count, columns)
    radii: Floats  # (count,)
    polynomials: Floats  # (count, terms)


class Block(NamedTuple):
    rows: Ints
    active: Ints  # the functionals that may weigh these rows, in order
    weights: Floats  # (active, rows), padded with zeros to whole lanes


def inverse_request(windows: Windows, coefficients: int) -> Request:
    """Asks for the leading rows of (X'WX)^-1: the polynomials of the leading coefficients."""
    terms = len(windows.powers)
    asked = [(term, terms, row) for row in range(coefficients) for term in range(terms)]
    return Request(windows.powers, np.array(asked, ANSWER), worst_condition=0.0)


def blocks(windows: Windows, functionals: Functionals, cells: Cells) -> Iterator[Block]:
    """The weights on the rows, in blocks that follow the cells."""
    points, prior, order = windows.points, windows.prior, cells.order
    metric = np.array(windows.settings.is_local, dtype=float)
    size = min(max(windows.neighbours >> len(metric), _FEWEST_ROWS), _MOST_ROWS)
    starts = block_starts(cells, size)
    x = points.take(order, axis=0).T
    low, high = (bound.reduceat(x, starts, axis=1).T for bound in (np.minimum, np.maximum))
    is_flat = _flat_windows(points, prior, metric, functionals)

    def reaching(candidates: Ints, some: slice) -> Ints:
        centres = functionals.centres[candidates]
        gaps = centres - centres.clip(low[some].min(axis=0), high[some].max(axis=0))
        return candidates[gaps**2 @ metric <= functionals.radii[candidates] ** 2 * _CLOSED_EDGE]

    with Progress(len(starts), "Computing statistics") as progress:
        for block, rows in enumerate(np.split(order, starts[1:])):
            if block % _BLOCKS_PER_GROUP == 0:
                near = reaching(np.arange(len(is_flat)), slice(block, block + _BLOCKS_PER_GROUP))
            active = reaching(near, slice(block, block + 1))
            weights = _weigh_rows(
                points, prior, rows, metric, windows.powers, functionals, is_flat, active
            )
            yield Block(rows, active[: len(weights)], weights)
            progress.advance()


@tiered(lambda points, prior, metric, functionals: 5e-5 * len(functionals.radii))
def _flat_windows(points: Floats, prior: Floats, metric: Floats, functionals: Functionals) -> Ints:
    """1 where no row lies inside the radius: the engine then weighs those on it equally."""
    is_flat = np.empty(len(functionals.radii), dtype=np.int64)
    row = 0
    for index in range(len(is_flat)):
        row, is_flat[index] = _row_inside(points, prior, metric, functionals, index, row)
    return is_flat


@inlined
def _row_inside(
    points: Floats, prior: Floats, metric: Floats, functionals: Functionals, index: int, row: int
) -> tuple[int, bool]:
    """Search on from ``row``, as the row inside one window is often inside the next."""
    limit = functionals.radii[index] ** 2 * _OPEN_EDGE
    for _ in range(len(points) if limit else 0):
        square = 0.0
        for column in range(len(metric)):
            square += (
                metric[column] * (points[row, column] - functionals.centres[index, column]) ** 2
            )
        if square <= limit and prior[row] > 0:
            return row, False
        row = row + 1 if row + 1 < len(points) else 0
    return row, True


@tiered(lambda *given: 2e-5 * len(given[4]) * len(given[-1]))  # by terms and active functionals
def _weigh_rows(
    points: Floats,
    prior: Floats,
    rows: Ints,
    metric: Floats,
    powers: Ints,
    functionals: Functionals,
    is_flat: Ints,
    active: Ints,
) -> Floats:
    """A row for each active functional that is not 0 throughout; ``active`` is compacted."""
    terms, columns = powers.shape
    padded = (len(rows) + WIDTH - 1) & -WIDTH
    table, weights = scratch((columns + 1, padded)), scratch((len(active), padded))
    for place in range(padded):
        row = rows[min(place, len(rows) - 1)]
        table[columns, place] = prior[row] if place < len(rows) else 0.0
        for column in range(columns):
            table[column, place] = points[row, column]
    slot = 0
    for index in active:
        centre, radius = functionals.centres[index], functionals.radii[index]
        kernels = splat(0.0)
        for place in strides(padded):
            square = polynomial = splat(0.0)
            for column in range(columns):
                offset = load(table, (column, place)) - centre[column]
                square += metric[column] * offset * offset
            for term in range(terms):
                product = splat(functionals.polynomials[index, term])
                for column in range(columns):
                    for _ in range(powers[term, column]):
                        product *= load(table, (column, place)) - centre[column]
                polynomial += product
            if is_flat[index]:
                kernel = where(square <= radius * radius * _CLOSED_EDGE, 1.0, 0.0)
            else:
                kernel = weigh(TRICUBE, sqrt(square) * (1 / radius))
            store(weights, (slot, place), kernel * polynomial * load(table, (columns, place)))
            kernels += kernel
        active[slot], slot = index, slot + any_lane(kernels > 0.0)
    return weights[:slot]
