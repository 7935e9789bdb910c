"""Compiled passes over a range of rows.

Each copies a block of rows into cache as (terms, rows), and works on eight rows at a time.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from nearfit.compiler.jit import compiled, helper, inlined
from nearfit.compiler.lanes import (
    WIDTH,
    Lanes,
    load,
    prefetch,
    splat,
    sqrt,
    store,
    total,
    transposed,
)
from nearfit.linear import arithmetic
from nearfit.model import Floats, Ints

_TILE = 4
_two_sum, _head = inlined(arithmetic.two_sum), inlined(arithmetic.head)


class Table(NamedTuple):
    """A design as the kernels see it. Term 0 is the constant, in use or not."""

    x: Floats  # flat, in either order
    row_step: int
    column_step: int
    columns: int
    y: Floats
    weights: Floats  # empty for equal ones
    level: float
    y_scale: float
    parent: Ints  # this and the rest: one for each term
    column: Ints
    node: Floats
    scale: Floats


@helper
def _gather(table: Table, start: int, count: int, raw: Floats) -> None:
    """Column j of the rows goes to ``raw[j + 1]``; the last row pads it to whole lanes."""
    x, columns = table.x, table.columns
    whole = count - count % WIDTH
    if table.row_step == 1:
        for column in range(columns):
            at = column * table.column_step + start
            for row in range(0, whole, WIDTH):
                prefetch(x, at + row + count)
                store(raw, (column + 1, row), load(x, at + row))
    elif columns >= WIDTH:
        for row in range(0, whole, WIDTH):
            for first in range(0, columns, WIDTH):
                column = min(first, columns - WIDTH)
                _turn_square(x, (start + row) * columns + column, columns, raw, column + 1, row)
    else:
        whole = 0
    for column in range(columns):
        at = column * table.column_step + start * table.row_step
        for row in range(whole, count + -count % WIDTH):
            raw[column + 1, np.uint64(row)] = x[
                np.uint64(at + min(row, count - 1) * table.row_step)
            ]


@inlined
def _turn_square(x: Floats, at: int, step: int, raw: Floats, term: int, row: int) -> None:
    for k in range(WIDTH):
        prefetch(x, at + (k + 4 * WIDTH) * step)
    square = transposed(_four_apart(x, at, step) + _four_apart(x, at + 4 * step, step))
    for k in range(WIDTH):
        store(raw, (term + k, row), square[k])


@inlined
def _four_apart(x: Floats, at: int, step: int) -> Any:
    return load(x, at), load(x, at + step), load(x, at + 2 * step), load(x, at + 3 * step)


@helper
def _copy_padded(
    source: Floats, start: int, count: int, padding: float, z: Floats, to: int
) -> None:
    """An empty source stands for ones."""
    whole = count - count % WIDTH
    for row in range(0, whole, WIDTH):
        store(z, (to, row), load(source, start + row) if source.size else splat(1.0))
    for row in range(whole, count + -count % WIDTH):
        value = source[start + min(row, count - 1)] if source.size else 1.0
        z[to, row] = value if row < count else padding


@helper
def _expand(table: Table, start: int, count: int, raw: Floats, z: Floats) -> None:
    """The terms and then the response, times the root of the weight, which is 0 in the padding."""
    terms = len(table.parent)
    _gather(table, start, count, raw)
    _copy_padded(table.weights, start, count, 0.0, z, 0)
    _copy_padded(table.y, start, count, table.level, z, terms)
    for row in range(0, count, WIDTH):
        root = sqrt(load(z, (0, row)))
        store(z, (0, row), root)
        store(z, (terms, row), (load(z, (terms, row)) - table.level) * table.y_scale * root)
    for term in range(1, terms):
        source, parent = table.column[term] + 1, table.parent[term]
        node, scale = table.node[term], table.scale[term]
        for row in range(0, count, WIDTH):
            factor = (load(raw, (source, row)) - node) * scale
            store(z, (term, row), factor * load(z, (parent, row)))


@inlined
def _four(z: Floats, first: int, row: int) -> Any:
    return (
        load(z, (first, row)),
        load(z, (first + 1, row)),
        load(z, (first + 2, row)),
        load(z, (first + 3, row)),
    )


@inlined
def _add_products(sums: Any, a: Lanes, b: Any) -> Any:
    return sums[0] + a * b[0], sums[1] + a * b[1], sums[2] + a * b[2], sums[3] + a * b[3]


@inlined
def _add_totals(gram: Floats, i: int, j: int, sums: Any) -> None:
    gram[i, j] += total(sums[0])
    gram[i, j + 1] += total(sums[1])
    gram[i, j + 2] += total(sums[2])
    gram[i, j + 3] += total(sums[3])


@compiled
def add_gram(table: Table, start: int, stop: int, raw: Floats, z: Floats, gram: Floats) -> None:
    """Add the rows' products to the upper triangle, in tiles that fill the registers."""
    height = z.shape[1] - WIDTH
    for first in range(start, stop, height):
        count = min(height, stop - first)
        _expand(table, first, count, raw, z)
        for i in range(0, len(z), _TILE):
            for j in range(i, len(z), _TILE):
                zero = splat(0.0)
                s0 = s1 = s2 = s3 = (zero, zero, zero, zero)
                for row in range(0, count, WIDTH):
                    a, b = _four(z, i, row), _four(z, j, row)
                    s0, s1 = _add_products(s0, a[0], b), _add_products(s1, a[1], b)
                    s2, s3 = _add_products(s2, a[2], b), _add_products(s3, a[3], b)
                _add_totals(gram, i, j, s0)
                _add_totals(gram, i + 1, j, s1)
                _add_totals(gram, i + 2, j, s2)
                _add_totals(gram, i + 3, j, s3)


@helper
def _reflect(z: Floats, count: int, pivot: int, upper: Floats) -> None:
    """One Householder reflection of [upper; block], which empties the block's pivot term."""
    squares = splat(0.0)
    for row in range(0, count, WIDTH):
        squares += load(z, (pivot, row)) * load(z, (pivot, row))
    if total(squares) < 1e-280:
        return
    corner = upper[pivot, pivot]
    diagonal = -math.copysign(math.sqrt(corner * corner + total(squares)), corner)
    lead = corner - diagonal
    upper[pivot, pivot] = diagonal
    for first in range(pivot + 1, len(upper), _TILE):
        zero = splat(0.0)
        sums = (zero, zero, zero, zero)
        for row in range(0, count, WIDTH):
            sums = _add_products(sums, load(z, (pivot, row)), _four(z, first, row))
        products = total(sums[0]), total(sums[1]), total(sums[2]), total(sums[3])
        for term in range(first, min(first + _TILE, len(upper))):
            amount = (lead * upper[pivot, term] + products[term - first]) / (lead * diagonal)
            upper[pivot, term] += amount * lead
            for row in range(0, count, WIDTH):
                store(z, (term, row), load(z, (term, row)) + amount * load(z, (pivot, row)))


@compiled
def add_to_triangle(
    table: Table, start: int, stop: int, raw: Floats, z: Floats, first_term: int, upper: Floats
) -> None:
    height = z.shape[1] - WIDTH
    for first in range(start, stop, height):
        count = min(height, stop - first)
        _expand(table, first, count, raw, z)
        for pivot in range(first_term, len(upper)):
            _reflect(z, count, pivot, upper)


@compiled
def evaluate(
    table: Table, start: int, stop: int, raw: Floats, z: Floats, coefficients: Floats, out: Floats
) -> None:
    """``out`` is padded to whole lanes."""
    height = z.shape[1] - WIDTH
    for first in range(start, stop, height):
        count = min(height, stop - first)
        _expand(table, first, count, raw, z)
        for row in range(0, count, WIDTH):
            value = splat(0.0)
            for term in range(len(coefficients)):
                value += coefficients[term] * load(z, (term, row))
            store(out, first + row, value)


@inlined
def _precise_term(table: Table, raw: Floats, row: int, z: Floats, term: int) -> tuple[Lanes, Lanes]:
    """A term as a head of 26 bits and a tail, given those of its parent in z."""
    scale, parent = table.scale[term], table.parent[term]
    factor, error = _two_sum(
        load(raw, (table.column[term] + 1, row)) * scale, -table.node[term] * scale
    )
    head = _head(factor)
    tail = factor - head + error
    if parent > 0:
        product = load(z, (parent, 0)) * head
        tail = load(z, (parent, 0)) * tail + load(z, (parent, WIDTH)) * factor
        head = _head(product)
        tail += product - head
    return head, tail


@compiled
def sweep(
    table: Table, start: int, stop: int, raw: Floats, parts: Floats, out: Floats, gradient: Floats
) -> None:
    """Residuals into ``out``, and Z'Wr into ``gradient`` as lanes of large and of small parts.

    ``parts`` holds the negated coefficients: head, tail and whole. Every product that enters a
    compensated sum is one of two heads, and so is exact whether or not it is fused.
    """
    terms, height = len(table.parent), raw.shape[1] - WIDTH
    y_row = table.columns + 1
    z = np.zeros((terms, 2 * WIDTH))
    store(z, (0, 0), 1.0)
    for first in range(start, stop, height):
        count = min(height, stop - first)
        _gather(table, first, count, raw)
        _copy_padded(table.weights, first, count, 0.0, raw, 0)
        _copy_padded(table.y, first, count, table.level, raw, y_row)
        for row in range(0, count, WIDTH):
            y = load(raw, (y_row, row)) * table.y_scale
            large, small = _two_sum(y, -table.level * table.y_scale)
            head, tail = splat(1.0), splat(0.0)
            for term in range(terms):
                if term > 0:
                    head, tail = _precise_term(table, raw, row, z, term)
                    store(z, (term, 0), head)
                    store(z, (term, WIDTH), tail)
                large, error = _two_sum(large, head * parts[term, 0])
                small += error + head * parts[term, 1] + tail * parts[term, 2]
            large, small = _two_sum(large, small)
            store(out, first + row, large)
            _add_gradient(z, large * load(raw, (0, row)), small * load(raw, (0, row)), gradient)


@inlined
def _add_gradient(z: Floats, pull: Lanes, small: Lanes, gradient: Floats) -> None:
    pull_head = _head(pull)
    pull_tail = pull - pull_head + small
    for term in range(len(z)):
        head, tail = load(z, (term, 0)), load(z, (term, WIDTH))
        large, error = _two_sum(load(gradient, (term, 0)), head * pull_head)
        store(gradient, (term, 0), large)
        rest = error + head * pull_tail + tail * pull
        store(gradient, (term, WIDTH), load(gradient, (term, WIDTH)) + rest)


@compiled
def checksum(words: Any, start: int, stop: int) -> Any:
    """A sum of words, each mixed with its position so that any edit or reordering shows."""
    result = np.uint64(0)
    for position in range(np.uint64(start), np.uint64(stop)):
        mixed = words[position] + position * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
        result += mixed ^ (mixed >> np.uint64(29))
    return result
