"""Cubic blending of the values and slopes at a cell's vertices (Cleveland and Grosse 1991).

The surface is linear in its *knowns*: for each vertex in turn, the value and then a slope per
column. So each point is described once, as weights on a few knowns. Values, derivatives and
statistics all follow from those weights.

A weight is a product of Hermite cubics, one per column, each over a *segment*: a side of the cell.
In two columns the surface is instead a blend across each pair of opposite edges, less that
product, which the two share. The edges are four more segments. Each follows the vertices of the
cells on both its sides, which keeps the surface continuous where a large cell meets small ones.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from nearfit.compiler.jit import allocating, helper, inlined, linked, tiered
from nearfit.compiler.lanes import WIDTH, load, splat, store, where
from nearfit.methods.loess.cells import Cells, find_leaves
from nearfit.model import Floats, Ints

_LOW, _HIGH, _AT = range(3)
_VALUE, _SLOPE = range(2)
_EDGES = 4  # edge 2 * j + side runs along column j, on that side of the other column


class _Stencil(NamedTuple):
    """The weights of eight points. A slot is a corner of the cell, or an end of an edge."""

    orders: Ints  # (segments,): how often to differentiate along each
    factors: Ints  # (slots, columns): 2 * segment + end, for the cubic of each column
    vertices: Ints  # (slots, WIDTH)
    weights: Floats  # (slots, columns + 1, WIDTH)
    segments: Floats  # (segments, 3, WIDTH): the two ends and the point
    cubics: Floats  # (2 * segments, value or slope, WIDTH)
    leaves: Ints  # (WIDTH,)
    probes: Floats  # (WIDTH, columns): the points, or their likes just beyond an edge
    beyond: Ints  # (WIDTH,): the leaves of those


def blend(cells: Cells, knowns: Floats, points: Floats, orders: Ints, out: Floats) -> None:
    """The surface at each point, differentiated ``orders[j]`` times in column j."""
    _blend(cells, knowns.reshape(len(cells.vertices), -1), points, _empty_stencil(orders), out)


def blending_matrix(cells: Cells, points: Floats, orders: Ints) -> tuple[Ints, Floats]:
    """The knowns that some near points depend on, and their weights, as (knowns, points).

    The points are padded with zeros to whole lanes.
    """
    stencil, width, padded = (
        _empty_stencil(orders),
        len(orders) + 1,
        len(points) + -len(points) % WIDTH,
    )
    room, used = 2 * len(stencil.factors), 0
    while not used:
        places, vertices = np.full(len(cells.vertices), -1), np.empty(room, dtype=np.int64)
        matrix = np.zeros((room, width, padded))
        used = _fill_matrix(cells, points, stencil, places, vertices, matrix)
        room *= 4
    knowns = vertices[:used, None] * width + np.arange(width)
    return knowns.ravel(), matrix[:used].reshape(-1, padded)


def _empty_stencil(orders: Ints) -> _Stencil:
    along, factors = _layout(len(orders))
    return _stencil(orders[along], factors)


@allocating
def _stencil(orders: Ints, factors: Ints) -> _Stencil:
    columns = factors.shape[1]
    return _Stencil(
        orders,
        factors,
        np.empty((len(factors), WIDTH), dtype=np.int64),
        np.empty((len(factors), columns + 1, WIDTH)),
        np.empty((len(orders), 3, WIDTH)),
        np.empty((2 * len(orders), 2, WIDTH)),
        np.empty(WIDTH, dtype=np.int64),
        np.empty((WIDTH, columns)),
        np.empty(WIDTH, dtype=np.int64),
    )


@cache
def _layout(columns: int) -> tuple[Ints, Ints]:
    """The column that each segment runs along, and the factors of each slot."""
    along = list(range(columns))
    factors = [[2 * j + (corner >> j & 1) for j in along] for corner in range(1 << columns)]
    for edge in range(_EDGES if columns == 2 else 0):
        column, side = divmod(edge, 2)
        for end in range(2):
            pair = [2 * len(along) + end, 2 * (1 - column) + side]
            factors.append(pair[::-1] if column else pair)
        along.append(column)
    return np.array(along), np.array(factors)


def _seconds(points: Floats) -> float:
    """What blending takes, uncompiled."""
    return (2e-5, 1.3e-4, 8e-5, 2e-4)[points.shape[1] - 1] * len(points)


@tiered(lambda cells, knowns, points, *_: _seconds(points))
def _blend(cells: Cells, knowns: Floats, points: Floats, stencil: _Stencil, out: Floats) -> None:
    for first in range(0, len(points), WIDTH):
        _weigh(cells, points, first, stencil)
        for lane in range(min(WIDTH, len(points) - first)):
            value = 0.0
            for slot in range(len(stencil.vertices)):
                vertex, part = np.uint64(stencil.vertices[slot, lane]), 0.0
                for known in range(knowns.shape[1]):
                    part += stencil.weights[slot, known, lane] * knowns[vertex, known]
                value += part
            out[first + lane] = value


_blend_linked = linked(_blend)


@allocating
def blend_one_column(cells: Cells, knowns: Floats, points: Floats, out: Floats) -> None:
    """``blend`` of the values, for compiled callers."""
    orders, factors = np.empty(1, dtype=np.int64), np.empty((2, 1), dtype=np.int64)
    orders[0], factors[0, 0], factors[1, 0] = 0, 0, 1
    _blend_linked(cells, knowns, points, _stencil(orders, factors), out)


@tiered(lambda cells, points, *_: _seconds(points))
def _fill_matrix(
    cells: Cells, points: Floats, stencil: _Stencil, places: Ints, vertices: Ints, matrix: Floats
) -> int:
    """Give each vertex a place as it first appears; return how many, or 0 for want of room."""
    used = 0
    for first in range(0, len(points), WIDTH):
        _weigh(cells, points, first, stencil)
        for lane in range(min(WIDTH, len(points) - first)):
            for slot in range(len(stencil.vertices)):
                vertex = np.uint64(stencil.vertices[slot, lane])
                if places[vertex] < 0:
                    if used == len(vertices):
                        return 0
                    places[vertex], vertices[used], used = used, vertex, used + 1
                place, row = np.uint64(places[vertex]), np.uint64(first + lane)
                for known in range(matrix.shape[1]):
                    matrix[place, known, row] += stencil.weights[slot, known, lane]
    return used


@helper
def _weigh(cells: Cells, points: Floats, first: int, stencil: _Stencil) -> None:
    columns, corners = points.shape[1], cells.corners.shape[1]
    for column in range(columns):
        for lane in range(WIDTH):
            value = points[np.uint64(min(first + lane, len(points) - 1)), column]
            stencil.probes[lane, column] = stencil.segments[column, _AT, lane] = value
    find_leaves(cells, stencil.probes, stencil.leaves)
    for lane in range(WIDTH):
        leaf = np.uint64(stencil.leaves[lane])
        for column in range(columns):
            stencil.segments[column, _LOW, lane] = cells.bounds[leaf, 0, column]
            stencil.segments[column, _HIGH, lane] = cells.bounds[leaf, 1, column]
        for corner in range(corners):
            stencil.vertices[corner, lane] = cells.corners[leaf, corner]
    for edge in range(_EDGES if columns == 2 else 0):
        _find_edge(cells, edge, stencil)
    for segment in range(len(stencil.orders)):
        _hermite(stencil, segment)
    for slot in range(len(stencil.factors)):
        for known in range(columns + 1):
            weight = splat(-1.0 if columns == 2 and slot < corners else 1.0)
            for column in range(columns):
                kind = _SLOPE if known == column + 1 else _VALUE
                weight *= load(stencil.cubics, (stencil.factors[slot, column], kind, 0))
            store(stencil.weights, (slot, known, 0), weight)


@inlined
def _find_edge(cells: Cells, edge: int, stencil: _Stencil) -> None:
    """The part of an edge that each leaf shares with the cell beyond, level with the point."""
    along, side, segments = edge >> 1 & 1, edge & 1, stencil.segments
    across = along ^ 1
    store(segments, (2 + edge, _AT, 0), load(segments, (along, _AT, 0)))
    for lane in range(WIDTH):
        level = segments[across, side, lane]
        stencil.probes[lane, along] = segments[along, _AT, lane]
        stencil.probes[lane, across] = np.nextafter(level, np.inf) if side else level
    find_leaves(cells, stencil.probes, stencil.beyond)
    for end in range(2):
        corner = (end << along | side << across) & 3
        for lane in range(WIDTH):
            beyond = np.uint64(stencil.beyond[lane])
            own, other = segments[along, end, lane], cells.bounds[beyond, end, along]
            is_nearer = other < own if end else other > own
            own_vertex = stencil.vertices[corner, lane]
            other_vertex = cells.corners[beyond, corner ^ 1 << across]
            segments[2 + edge, end, lane] = other if is_nearer else own
            stencil.vertices[4 + 2 * edge + end, lane] = other_vertex if is_nearer else own_vertex


@inlined
def _hermite(stencil: _Stencil, segment: int) -> None:
    """The four cubics that match a value or a slope at one end, or a derivative of them."""
    low, order = load(stencil.segments, (segment, _LOW, 0)), stencil.orders[segment]
    width = load(stencil.segments, (segment, _HIGH, 0)) - low
    per_width = where(width > 0.0, 1.0 / width, 0.0)
    u = (load(stencil.segments, (segment, _AT, 0)) - low) * per_width
    v = 1.0 - u
    if order == 0:
        falling, rising = v * v * (1.0 + 2.0 * u), u * u * (1.0 + 2.0 * v)
        first, last = width * u * v * v, width * u * u * (u - 1.0)
    elif order == 1:
        rising = 6.0 * u * v * per_width
        falling, first, last = 0.0 - rising, v * (1.0 - 3.0 * u), u * (1.0 - 3.0 * v)
    else:
        rising = 6.0 * (v - u) * per_width * per_width
        falling = 0.0 - rising
        first, last = (6.0 * u - 4.0) * per_width, (6.0 * u - 2.0) * per_width
    store(stencil.cubics, (2 * segment, _VALUE, 0), falling)
    store(stencil.cubics, (2 * segment, _SLOPE, 0), first)
    store(stencil.cubics, (2 * segment + 1, _VALUE, 0), rising)
    store(stencil.cubics, (2 * segment + 1, _SLOPE, 0), last)
