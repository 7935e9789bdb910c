"""Cubic blending of the values and slopes at a cell's vertices (Cleveland and Grosse 1991).

The surface is linear in its *knowns*: for each vertex in turn, the value and then a slope per
column. So each point is described once, as weights on a few knowns. Values, derivatives and
statistics all follow from those weights.
"""

from typing import NamedTuple

import numpy as np

from nearfit.jit import allocating, compiled, helper, inlined
from nearfit.lanes import WIDTH
from nearfit.local.loess.cells import Cells, leaf_at
from nearfit.model import Floats, Ints

_MOST_WEIGHTS = 80  # 16 corners with 5 knowns each
_VALUE, _SLOPE = 0, 1


class _Stencil(NamedTuple):
    """The weights of one point."""

    knowns: Ints
    weights: Floats
    cubics: Floats  # (columns, side, value or slope), scratch: the Hermite basis at the point
    probe: Floats  # (columns,), scratch


@compiled
def blend(cells: Cells, knowns: Floats, points: Floats, orders: Ints, out: Floats) -> None:
    """The surface at each point, differentiated ``orders[j]`` times in column j."""
    stencil = _empty_stencil(len(orders))
    for row in range(len(points)):
        value = 0.0
        for entry in range(_weigh(cells, points[row], orders, stencil)):
            value += stencil.weights[entry] * knowns[np.uint64(stencil.knowns[entry])]
        out[row] = value


def blending_matrix(cells: Cells, points: Floats, orders: Ints) -> tuple[Ints, Floats]:
    """The knowns that some near points depend on, and their weights, as (knowns, points).

    The points are padded with zeros to whole lanes.
    """
    padded = -(-len(points) // WIDTH) * WIDTH
    slots, room = (
        np.empty(len(cells.vertices) * (len(orders) + 1), dtype=np.int64),
        4 << len(orders),
    )
    while True:
        slots.fill(-1)
        knowns, matrix = np.empty(room, dtype=np.int64), np.zeros((room, padded))
        if used := _fill_matrix(cells, points, orders, slots, knowns, matrix):
            return knowns[:used], matrix[:used]
        room *= 4


@compiled
def _fill_matrix(
    cells: Cells, points: Floats, orders: Ints, slots: Ints, knowns: Ints, matrix: Floats
) -> int:
    """Give each known a row as it first appears; return how many, or 0 for want of room."""
    stencil, used = _empty_stencil(len(orders)), 0
    for row in range(len(points)):
        for entry in range(_weigh(cells, points[row], orders, stencil)):
            known = np.uint64(stencil.knowns[entry])
            if slots[known] < 0:
                if used == len(knowns):
                    return 0
                slots[known], knowns[used], used = used, known, used + 1
            matrix[np.uint64(slots[known]), row] += stencil.weights[entry]
    return used


@allocating
def _empty_stencil(columns: int) -> _Stencil:
    knowns = np.empty(_MOST_WEIGHTS, dtype=np.int64)
    return _Stencil(knowns, np.empty(_MOST_WEIGHTS), np.empty((columns, 2, 2)), np.empty(columns))


@helper
def _weigh(cells: Cells, point: Floats, orders: Ints, stencil: _Stencil) -> int:
    """Fill the stencil and return its length.

    In two columns the surface is a blend across each pair of opposite edges, less the tensor
    product that the two share. An edge follows the vertices of the cells on both its sides,
    which keeps the surface continuous where a large cell meets small ones.
    """
    columns, leaf, count = len(orders), leaf_at(cells, point), 0
    box = cells.bounds[leaf]
    for column in range(columns):
        _hermite(point, box[0, column], box[1, column], column, orders, stencil)
    for corner in range(1 << columns):
        sign = -1.0 if columns == 2 else 1.0
        count = _add_vertex(cells.corners[leaf, corner], corner, sign, stencil, count)
    if columns == 2:
        for along in range(2):
            for side in range(2):
                count = _add_edge(cells, leaf, point, orders, along, side, stencil, count)
            _hermite(point, box[0, along], box[1, along], along, orders, stencil)
    return count


@inlined
def _add_edge(
    cells: Cells,
    leaf: int,
    point: Floats,
    orders: Ints,
    along: int,
    side: int,
    stencil: _Stencil,
    count: int,
) -> int:
    across, bounds = 1 - along, cells.bounds
    edge = bounds[leaf, side, across]
    stencil.probe[along] = point[along]
    stencil.probe[across] = np.nextafter(edge, np.inf) if side else edge
    beyond = leaf_at(cells, stencil.probe)
    low, high = bounds[leaf, 0, along], bounds[leaf, 1, along]
    nearer_low, nearer_high = bounds[beyond, 0, along], bounds[beyond, 1, along]
    _hermite(point, max(low, nearer_low), min(high, nearer_high), along, orders, stencil)
    for end in range(2):
        corner = end << along | side << across
        if nearer_high < high if end else nearer_low > low:
            vertex = cells.corners[beyond, corner ^ 1 << across]
        else:
            vertex = cells.corners[leaf, corner]
        count = _add_vertex(vertex, corner, 1.0, stencil, count)
    return count


@inlined
def _add_vertex(vertex: int, corner: int, sign: float, stencil: _Stencil, count: int) -> int:
    columns = len(stencil.cubics)
    for known in range(columns + 1):
        weight = sign
        for column in range(columns):
            kind = _SLOPE if known == column + 1 else _VALUE
            weight *= stencil.cubics[column, corner >> column & 1, kind]
        entry = np.uint64(count + known)
        stencil.knowns[entry], stencil.weights[entry] = vertex * (columns + 1) + known, weight
    return count + columns + 1


@inlined
def _hermite(
    point: Floats, low: float, high: float, column: int, orders: Ints, stencil: _Stencil
) -> None:
    """The four cubics that match a value or a slope at one end, or a derivative of them."""
    width = high - low
    per_width = 1 / width if width else 0.0
    u, order = (point[column] - low) * per_width, orders[column]
    v = 1 - u
    if order == 0:
        falling, rising = v * v * (1 + 2 * u), u * u * (1 + 2 * v)
        first, last = width * u * v * v, -width * u * u * v
    elif order == 1:
        rising = 6 * u * v * per_width
        falling, first, last = -rising, v * (1 - 3 * u), u * (1 - 3 * v)
    else:
        rising = 6 * (v - u) * per_width * per_width
        falling, first, last = -rising, (6 * u - 4) * per_width, (6 * u - 2) * per_width
    cubics = stencil.cubics
    cubics[column, 0, _VALUE], cubics[column, 1, _VALUE] = falling, rising
    cubics[column, 0, _SLOPE], cubics[column, 1, _SLOPE] = first, last
