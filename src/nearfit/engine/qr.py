"""The QR fallback: a local polynomial from the rows of its window, if moments would lose digits.

Gram-Schmidt with reorthogonalisation, about the heaviest row, stays accurate when weights differ
by hundreds of orders of magnitude, and finds the terms that the window cannot determine.
"""

from typing import NamedTuple

import numpy as np

from nearfit.compiler.jit import allocating, helper, inlined, twin_of
from nearfit.compiler.lanes import absolute, load, splat, store, strides, total, where
from nearfit.engine.interface import EXACT, LOST, LocalFits, Request
from nearfit.engine.solve import term_degree
from nearfit.model import Floats

_DEPENDENT = 1e-7  # a term that keeps under this share of its length is a mix of earlier ones
_TIED = 1e-9  # rows this close, for their distance from the query, differ only by rounding
_WORST_ROUNDING = EXACT  # epsilons that stand-ins may add to a term's squared length
_UNDERFLOW = 1e-290  # of the total weight; a shorter term has no digits left


class WindowRows(NamedTuple):
    """The rows of one window, padded with rows of kernel 0 to a multiple of WIDTH.

    Solving overwrites them. All arrays may be longer than needed.
    """

    x: Floats  # (columns, rows), from any origin
    query: Floats  # (columns,), from the same origin
    kernel: Floats  # (rows,)
    channels: Floats  # (channels, rows)
    rounding: Floats  # (rows,): the error of a stand-in's weight in epsilons; 0 for a real row
    basis: Floats  # (terms + 1, rows), scratch
    norms: Floats  # (terms,), scratch
    functionals: Floats  # (answers + 1, terms), scratch: each answer, then the value, per term
    lengths: Floats  # (terms,), scratch: the squared length of each power of x - query


@allocating
def room_for(count: int, channels: int, request: Request) -> WindowRows:
    terms, columns = request.powers.shape
    return WindowRows(
        np.empty((columns, count)),
        np.empty(columns),
        np.empty(count),
        np.empty((channels, count)),
        np.empty(count),
        np.empty((terms + 1, count)),
        np.empty(terms),
        np.empty((len(request.asked) + 1, terms)),
        np.empty(terms),
    )


@helper
def solve_rows(
    rows: WindowRows, count: int, peak: float, request: Request, fits: LocalFits, query: int
) -> bool:
    """Write one query of ``fits``, and return whether stand-ins among the rows can be trusted.

    ``peak`` is the kernel's value at the query itself, on the scale of ``rows.kernel``.
    """
    weight = rows.basis[len(rows.norms)]
    for row in strides(count):
        store(weight, row, load(rows.kernel, row) * load(rows.channels, (0, row)))
    heaviest = _largest(weight, count)
    if heaviest < 0:
        degree, trusted = LOST, False
        for term in range(len(rows.norms)):
            rows.norms[term] = np.nan
    else:
        if request.minimum_norm:
            _measure_terms(rows, count, request)
        narrowest = request.least_sd * _lay_out_terms(rows, count, heaviest, request)
        degree, trusted = _orthogonalise(rows, count, request, narrowest)
        if request.minimum_norm:
            _shorten(rows)
    fits.degree[query] = degree
    _answer(rows, count, peak, request, fits, query)
    return trusted


@inlined
def _largest(values: Floats, count: int) -> int:
    """Where the largest value first occurs, or -1 if none is positive."""
    largest, most = -1, 0.0
    for row in range(count):
        if values[row] > most:
            largest, most = row, values[row]
    return largest


@twin_of(_largest)
def _argmax(values: Floats, count: int) -> int:
    return int(np.fmax(values[:count], 0.0).argmax()) if (values[:count] > 0).any() else -1


@helper
def _lay_out_terms(rows: WindowRows, count: int, centre: int, request: Request) -> float:
    """Evaluate each term at the rows, and what each answer would be for that term alone.

    Columns are scaled to reach 1 at most; the factor of the last one is returned.
    """
    terms, answers, per_unit = len(request.powers), len(request.asked), 1.0
    for term in range(terms):
        for row in strides(count):
            store(rows.basis, (term, row), 1.0)
        for answer in range(answers + 1):
            rows.functionals[answer, term] = 1.0
    for column in range(len(rows.query)):
        origin = rows.x[column, centre]
        for row in strides(count):
            has_weight = absolute(load(rows.basis, (terms, row))) > 0.0
            store(rows.x, (column, row), where(has_weight, load(rows.x, (column, row)), origin))
        extent = _farthest(rows.x[column], count, origin)
        offset = rows.query[column] - origin
        per_unit = 1 / (extent or abs(offset) or 1.0)
        if 0 < extent < _TIED * abs(offset):
            per_unit = 1 / abs(offset)
            for row in strides(count):
                store(rows.x, (column, row), origin)
        for row in strides(count):
            store(rows.x, (column, row), (load(rows.x, (column, row)) - origin) * per_unit)
        for term in range(terms):
            for _ in range(request.powers[term, column]):
                for row in strides(count):
                    value = load(rows.basis, (term, row)) * load(rows.x, (column, row))
                    store(rows.basis, (term, row), value)
        for answer in range(answers + 1):
            order = request.powers[request.asked[answer]["term"], column] if answer < answers else 0
            for term in range(terms):
                power = request.powers[term, column]
                if power or order:
                    factor = _taylor(power, order, offset * per_unit, per_unit)
                    rows.functionals[answer, term] *= factor
    return per_unit


@inlined
def _farthest(values: Floats, count: int, origin: float) -> float:
    extent = 0.0
    for row in range(count):
        extent = max(extent, abs(values[row] - origin))
    return extent


twin_of(_farthest)(lambda values, count, origin: abs(values[:count] - origin).max())


@helper
def _taylor(power: int, order: int, at: float, per_unit: float) -> float:
    """The coefficient of h^order in (at + per_unit * h)^power."""
    coefficient = 1.0
    for step in range(order):
        coefficient *= per_unit * (power - step) / (step + 1)
    for _ in range(power - order):
        coefficient *= at
    return coefficient


@helper
def _orthogonalise(
    rows: WindowRows, count: int, request: Request, narrowest: float
) -> tuple[int, bool]:
    """Make the terms orthogonal, giving a norm of 0 to those left out.

    A dependent term is left out alone if the value at the query does not need it, as on a line
    within a plane. Otherwise its whole degree goes, with all above it.
    """
    basis, norms, functionals = rows.basis, rows.norms, rows.functionals
    terms, value = len(norms), len(request.asked)
    weight = basis[terms]
    for row in strides(count):
        store(rows.rounding, row, load(rows.rounding, row) * load(rows.kernel, row))
    determined, trusted, degree, first_of_degree = -1, True, 0, 0
    for a in range(terms):
        if term_degree(request, a) > degree:
            degree, first_of_degree = degree + 1, a
        before, size = _inner(weight, basis[a], basis[a], count), 1 + abs(functionals[value, a])
        for _ in range(2):
            _remove_earlier(rows, count, a)
        norms[a] = _inner(weight, basis[a], basis[a], count)
        trusted &= _inner(rows.rounding, basis[a], basis[a], count) <= _WORST_ROUNDING * norms[a]
        if a == 1 and narrowest > 0 and norms[1] <= norms[0] * narrowest * narrowest:
            norms[a] = 0.0
        elif not norms[a] > max(_DEPENDENT**2 * before, _UNDERFLOW * norms[0]):
            norms[a] = 0.0
            determined = degree - 1 if determined < 0 else determined
            if not (request.minimum_norm or abs(functionals[value, a]) <= _DEPENDENT * size):
                for dropped in range(first_of_degree, terms):
                    norms[dropped] = 0.0
                break
    return (degree if determined < 0 else determined), trusted


@inlined
def _remove_earlier(rows: WindowRows, count: int, a: int) -> None:
    """Take from term a its projection on each earlier term."""
    basis, norms, functionals = rows.basis, rows.norms, rows.functionals
    for b in range(a):
        if norms[b] > 0:
            share = _inner(basis[len(norms)], basis[a], basis[b], count) / norms[b]
            for row in strides(count):
                store(basis, (a, row), load(basis, (a, row)) - share * load(basis, (b, row)))
            for answer in range(len(functionals)):
                functionals[answer, a] -= share * functionals[answer, b]


@twin_of(_remove_earlier)
def _remove_earlier_at_once(rows: WindowRows, count: int, a: int) -> None:
    basis, norms = rows.basis[:, :count], rows.norms[:a]
    shares = np.where(norms > 0, basis[:a] @ (basis[-1] * basis[a]) / norms, 0.0)
    basis[a] -= shares @ basis[:a]
    rows.functionals[:, a] -= rows.functionals[:, :a] @ shares


@helper
def _measure_terms(rows: WindowRows, count: int, request: Request) -> None:
    terms = len(rows.norms)
    for term in range(terms):
        length = splat(0.0)
        for row in strides(count):
            square = load(rows.basis, (terms, row))
            for column in range(len(rows.query)):
                for _ in range(2 * request.powers[term, column]):
                    square *= load(rows.x, (column, row)) - rows.query[column]
            length += square
        rows.lengths[term] = total(length) or 1.0


@helper
def _shorten(rows: WindowRows) -> None:
    """Give the solution the least norm, as measured on terms of unit length.

    What is left of a dependent term is 0 on the rows, so any multiple of it can be subtracted.
    """
    norms, functionals, terms = rows.norms, rows.functionals, len(rows.norms)
    for null in range(terms):
        for a in range(terms):
            if norms[null] == 0 and (a > null or norms[a] != 0):
                inner = square = 0.0
                for term in range(terms):
                    weighted = rows.lengths[term] * functionals[term, null]
                    inner += weighted * functionals[term, a]
                    square += weighted * functionals[term, null]
                for answer in range(len(functionals)):
                    functionals[answer, a] -= inner / square * functionals[answer, null]


@helper
def _answer(
    rows: WindowRows, count: int, peak: float, request: Request, fits: LocalFits, query: int
) -> None:
    basis, norms, functionals, channels = rows.basis, rows.norms, rows.functionals, rows.channels
    terms, answers = len(norms), len(request.asked)
    for response in range(request.responses):
        remainder = channels[1 + response]
        for answer in range(answers):
            fits.estimate[answer, response, query] = 0.0
        for a in range(terms):
            if norms[a] != 0:
                share = _inner(rows.kernel, basis[a], remainder, count) / norms[a]
                for row in strides(count):
                    explained = share * load(basis, (a, row)) * load(channels, (0, row))
                    store(remainder, row, load(remainder, row) - explained)
                for answer in range(answers):
                    if a < request.asked[answer]["leading"]:
                        fits.estimate[answer, response, query] += share * functionals[answer, a]

    dual = basis[terms]
    for answer in range(answers):
        influence, other = 0.0, request.asked[answer]["partner"]
        for row in strides(count):
            store(dual, row, 0.0)
        for a in range(request.asked[answer]["leading"]):
            if norms[a] != 0:
                share = functionals[answer, a] / norms[a]
                influence += share * functionals[other, a] * peak
                for row in strides(count if fits.se.shape[1] else 0):
                    part = load(rows.kernel, row) * load(basis, (a, row)) * share
                    store(dual, row, load(dual, row) + part)
        fits.influence[answer, query] = influence
        for noise in range(fits.se.shape[1]):
            variance = _inner(channels[1 + request.responses + noise], dual, dual, count)
            fits.se[answer, noise, query] = np.sqrt(abs(variance))


@helper
def _inner(weight: Floats, a: Floats, b: Floats, count: int) -> float:
    partial = splat(0.0)
    for row in strides(count):
        partial += load(weight, row) * load(a, row) * load(b, row)
    return total(partial)


twin_of(_inner)(lambda weight, a, b, count: (weight[:count] * a[:count]) @ b[:count])
