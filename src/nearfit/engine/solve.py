"""Local polynomials from their weighted moments, eight queries at a time.

``moments[channel, product[a, b], query]`` sums kernel * channel * term a * term b, with the
kernel squared for noise channels. One extra, last channel says how much rounding error the
weights' moments carry beyond their own share, in multiples of the machine epsilon.
"""

from typing import NamedTuple

import numpy as np

from nearfit.compiler.jit import helper, inlined, twin_of
from nearfit.compiler.lanes import WIDTH, Lanes, any_lane, load, maximum, splat, sqrt, store, where
from nearfit.engine.interface import UNSOLVED, LocalFits, Request
from nearfit.model import Floats, Ints


class Tile(NamedTuple):
    """The moments of a few queries, and room to solve them."""

    moments: Floats  # (channels + 1, moments, queries)
    product: Ints  # (terms, terms)
    inverse_size: Floats  # (queries,): the moments are in powers of (x - query) * inverse_size
    work: Floats  # (terms + 3, terms, WIDTH)


@helper
def solve_tile(tile: Tile, count: int, request: Request, fits: LocalFits, first: int) -> int:
    """Write the first ``count`` queries of the tile to ``fits``; return how many are UNSOLVED."""
    if not len(request.asked):
        return _hand_over(tile, count, fits, first)
    terms = len(tile.product)
    unsolved = 0
    for lane in range(0, count, WIDTH):
        filled, out = min(count - lane, WIDTH), first + lane
        condition = _orthogonalise(tile, lane, request.least_sd)
        degree = where(
            condition < request.worst_condition, term_degree(request, terms - 1), UNSOLVED
        )
        _put(fits.degree, out, filled, degree, tile.work)
        if any_lane(degree < 0):
            for query in range(out, out + filled):
                unsolved += fits.degree[query] == UNSOLVED
        for answer in range(len(request.asked)):
            _answer(tile, lane, request, answer, fits, out, filled)
    return unsolved


def solve_at_once(
    moments: Floats, product: Ints, inverse_size: Floats, request: Request, fits: LocalFits
) -> None:
    """``solve_tile`` in NumPy. An axis of one item takes the place of the lanes, and the queries
    trail it, so that each load fetches them all.
    """
    if not len(request.asked):
        fits.estimate[:], fits.degree[:] = moments.swapaxes(0, 1), 0
        return
    terms = len(product)
    work = np.empty((terms + 3, terms, 1, len(inverse_size)))
    tile = Tile(moments[..., None, :], product, inverse_size[None], work)
    lanes = LocalFits(*(part[..., None, :] for part in fits))
    is_sound = _orthogonalise(tile, 0, request.least_sd) < request.worst_condition
    lanes.degree[:] = np.where(is_sound, term_degree(request, terms - 1), UNSOLVED)
    for answer in range(len(request.asked)):
        _answer(tile, 0, request, answer, lanes, 0, WIDTH)


@inlined
def _hand_over(tile: Tile, count: int, fits: LocalFits, first: int) -> int:
    """The moments themselves. Only a query that the sums do not cover is UNSOLVED."""
    for moment in range(fits.estimate.shape[0]):
        for channel in range(fits.estimate.shape[1]):
            source, target = tile.moments[channel, moment], fits.estimate[moment, channel, first:]
            for lane in range(count):
                target[lane] = source[lane]
    for lane in range(count):
        fits.degree[first + lane] = UNSOLVED if np.isnan(tile.moments[0, 0, lane]) else 0
    return 0


@inlined
def _orthogonalise(tile: Tile, lane: int, least_sd: float) -> Lanes:
    """Factor the normal equations, and return their condition number.

    Leaves the coefficients of orthogonal polynomial a in ``work[a]``, and the reciprocals of
    their squared norms in ``work[terms]``. The condition is the trace of the inverse after
    scaling each term by the size of its rounding errors, so it ignores units.
    """
    moments, product, work = tile.moments, tile.product, tile.work
    terms, rounding = len(product), len(moments) - 1
    condition = splat(0.0)
    for a in range(terms):
        norm = load(moments, (0, product[a, a], lane))
        for c in range(terms):
            store(work, (a, c, 0), 1.0 if c == a else 0.0)
        for b in range(a):
            inner = _inner(tile, lane, a, b)
            share = inner * load(work, (terms, b, 0))
            norm -= share * inner
            _subtract(work, a, b, share)
        reciprocal = where(norm > 0.0, 1.0 / norm, np.nan)
        if a == 1 and least_sd > 0:
            least = least_sd * load(tile.inverse_size, lane)
            reciprocal = where(norm * load(work, (terms, 0, 0)) <= least * least, 0.0, reciprocal)
        store(work, (terms, a, 0), reciprocal)
        for c in range(a + 1):
            square = product[c, c]
            error = load(moments, (0, square, lane)) + load(moments, (rounding, square, lane))
            condition += load(work, (a, c, 0)) * load(work, (a, c, 0)) * error * reciprocal
    return condition


@inlined
def _inner(tile: Tile, lane: int, a: int, b: int) -> Lanes:
    """The inner product of term a with orthogonal polynomial b."""
    inner = splat(0.0)
    for c in range(b + 1):
        inner += load(tile.work, (b, c, 0)) * load(tile.moments, (0, tile.product[a, c], lane))
    return inner


@twin_of(_inner)
def _inner_at_once(tile: Tile, lane: int, a: int, b: int) -> Lanes:
    moments = tile.moments[0, tile.product[a, : b + 1], lane : lane + WIDTH]
    return (tile.work[b, : b + 1] * moments).sum(axis=0)


@inlined
def _subtract(work: Floats, a: int, b: int, share: Lanes) -> None:
    for c in range(b + 1):
        store(work, (a, c, 0), load(work, (a, c, 0)) - share * load(work, (b, c, 0)))


@twin_of(_subtract)
def _subtract_at_once(work: Floats, a: int, b: int, share: Lanes) -> None:
    work[a, : b + 1] -= share * work[b, : b + 1]


@inlined
def _answer(
    tile: Tile, lane: int, request: Request, answer: int, fits: LocalFits, out: int, filled: int
) -> None:
    moments, product, work = tile.moments, tile.product, tile.work
    terms = len(product)
    term, used, dual = request.asked[answer]["term"], request.asked[answer]["leading"], terms + 1

    # A row's weight in the answer is kernel * weight * this polynomial.
    for c in range(used):
        coefficient = splat(0.0)
        for a in range(c, used):
            coefficient += (
                load(work, (a, term, 0)) * load(work, (a, c, 0)) * load(work, (terms, a, 0))
            )
        store(work, (dual, c, 0), coefficient)
    unit = splat(1.0)
    for _ in range(term_degree(request, term)):
        unit *= load(tile.inverse_size, lane)
    _put(fits.influence[answer], out, filled, unit * load(work, (dual, 0, 0)), work)

    for response in range(request.responses):
        estimate = splat(0.0)
        for c in range(used):
            estimate += load(work, (dual, c, 0)) * load(
                moments, (1 + response, product[0, c], lane)
            )
        _put(fits.estimate[answer, response], out, filled, unit * estimate, work)

    for noise in range(fits.se.shape[1]):
        channel, variance = 1 + request.responses + noise, splat(0.0)
        for a in range(used):
            for c in range(used):
                pair = load(work, (dual, a, 0)) * load(work, (dual, c, 0))
                variance += pair * load(moments, (channel, product[a, c], lane))
        se = unit * sqrt(maximum(variance, splat(0.0)))
        _put(fits.se[answer, noise], out, filled, se, work)


@inlined
def term_degree(request: Request, term: int) -> int:
    degree = 0
    for column in range(request.powers.shape[1]):
        degree += request.powers[term, column]
    return degree


@inlined
def _put(target: Floats, start: int, filled: int, values: Lanes, work: Floats) -> None:
    """Store the first ``filled`` lanes, by way of the last row of ``work`` if that is not all."""
    if filled == WIDTH:
        store(target, start, values)
        return
    spare = len(work) - 1
    store(work, (spare, 0, 0), values)
    for lane in range(filled):
        target[start + lane] = work[spare, 0, lane]
