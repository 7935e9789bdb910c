"""The k-d tree of Cleveland and Grosse (1991), whose vertices carry the local fits."""

from typing import NamedTuple, TypeAlias

import numpy as np

from nearfit.compiler.jit import allocating, helper, inlined, linked, tiered
from nearfit.engine.line.windows import search
from nearfit.engine.rank import select
from nearfit.engine.sizes import column_ranges
from nearfit.model import Floats, Ints

START, STOP, CHILD, COLUMN, IS_PILE = range(5)  # a cell's rows, low child (0 in a leaf), and cut
_MARGIN = 0.005  # of the range, by which the first cell passes the data, as in R

# The columns that may be cut, or None for one sorted column, which then compiles far less code.
_Local: TypeAlias = Ints | None


class Cells(NamedTuple):
    """Breadth first, low child first. A point on a cut belongs to the low side."""

    nodes: Ints  # (cells, 5)
    bounds: Floats  # (cells, 2, columns): the lower and the upper corner
    corners: Ints  # (cells, 2^columns): a leaf's vertices; bit j is set on column j's upper side
    vertices: Floats  # (vertices, columns)
    order: Ints  # the rows, cell by cell


class _Points(NamedTuple):
    points: Floats
    order: Ints
    values: Floats  # a cell's values in the column being cut; with one column, all of them
    spare: Floats  # scratch


def leaf_rows(count: int, span: float, cell: float) -> int:
    return int(min(count * (span * cell), count))


def build_cells(points: Floats, is_local: list[bool], leaf: int, pile: int) -> Cells:
    """Cut at medians until cells hold at most ``leaf`` rows. A single column must be sorted.

    A pile, of ``pile`` or more rows at one place, is given a vertex of its own.
    """
    count, columns = points.shape
    low, high = column_ranges(points)
    margin = _MARGIN * (high - low)
    values = points[:, 0] if columns == 1 else np.empty(count)
    rows = _Points(points, np.arange(count), values, np.empty(count))
    local = np.flatnonzero(is_local) if columns > 1 else None
    room, used = 8 * count // max(leaf, 2) + 16, 0
    while not used:
        nodes, bounds = np.empty((room, 5), dtype=np.int64), np.empty((room, 2, columns))
        bounds[0] = low - margin, high + margin
        used = _cut_cells(rows, local, leaf, pile, nodes, bounds)
        room *= 4
    nodes, bounds = nodes[:used], bounds[:used]
    return Cells(nodes, bounds, *_number_vertices(nodes, bounds), rows.order)


def block_starts(cells: Cells, size: int) -> Ints:
    """Cut ``order`` into runs of at most ``size`` rows: whole cells, or parts of one leaf."""
    large = cells.nodes[cells.nodes[:, STOP] - cells.nodes[:, START] > size]
    is_leaf = large[:, CHILD] == 0
    parts = [np.arange(start, stop, size) for start, stop in large[is_leaf, :CHILD]]
    starts = np.unique(np.concatenate([[0], cells.nodes[large[~is_leaf, CHILD], STOP], *parts]))
    return starts[starts < len(cells.order)]


def _number_vertices(nodes: Ints, bounds: Floats) -> tuple[Ints, Floats]:
    columns, is_leaf = np.arange(bounds.shape[2]), nodes[:, CHILD] == 0
    sides = np.arange(1 << len(columns))[:, None] >> columns & 1
    places = bounds[is_leaf][:, sides, columns].reshape(-1, len(columns))
    order = np.lexsort(places.T)
    places, is_new = places[order], np.ones(len(order), dtype=bool)
    is_new[1:] = (places[1:] != places[:-1]).any(axis=1)
    numbers, corners = np.empty_like(order), np.zeros((len(nodes), len(sides)), dtype=np.int64)
    numbers[order] = is_new.cumsum() - 1
    corners[is_leaf] = numbers.reshape(-1, len(sides))
    return corners, places[is_new]


@tiered(lambda rows, local, *_: 1e-4 if local is None else 2e-5 * rows.points.size)
def _cut_cells(
    rows: _Points, local: _Local, leaf: int, pile: int, nodes: Ints, bounds: Floats
) -> int:
    """Fill the cells from the first one's bounds; return how many, or 0 for want of room."""
    nodes[0, START], nodes[0, STOP] = 0, len(rows.order)
    cell, used = -1, 1
    while cell + 1 < used:
        cell += 1
        start, stop = nodes[cell, START], nodes[cell, STOP]
        nodes[cell, CHILD] = nodes[cell, COLUMN] = nodes[cell, IS_PILE] = 0
        if stop - start <= leaf:
            continue
        column, extent = _widest(rows, local, start, stop)
        is_pile = extent == 0 and stop - start >= pile
        if is_pile:
            row = rows.order[start]
            if local is not None:
                for other in local:
                    if bounds[cell, 0, other] < rows.points[row, other] < bounds[cell, 1, other]:
                        column = other
            cut, middle = rows.points[row, column], stop
        else:
            cut, middle = _cut_at_median(rows, local, column, start, stop, pile)
        if not bounds[cell, 0, column] < cut < bounds[cell, 1, column]:
            nodes[cell, IS_PILE] = is_pile
            continue
        if used + 2 > len(nodes):
            return 0
        nodes[cell, CHILD], nodes[cell, COLUMN] = used, column
        nodes[used, START], nodes[used, STOP] = start, middle
        nodes[used + 1, START], nodes[used + 1, STOP] = middle, stop
        for side in range(2):
            for other in range(bounds.shape[2]):
                edge = bounds[cell, side, other]
                bounds[used, side, other] = bounds[used + 1, side, other] = edge
        bounds[used, 1, column] = bounds[used + 1, 0, column] = cut
        used += 2
    return used


_cut_linked = linked(_cut_cells)


@allocating
def cells_of_one_column(points: Floats, x: Floats, leaf: int, pile: int) -> tuple[Cells, Floats]:
    """``build_cells`` for compiled callers, with the vertices flat too. x is the sorted column."""
    count, room = len(x), 2 * len(x) + 1  # no x is cut at twice
    nodes, bounds = np.empty((room, 5), np.int64), np.empty((room, 2, 1))
    order, margin = np.empty(count, np.int64), _MARGIN * (x[count - 1] - x[0])
    for row in range(count):
        order[row] = row
    bounds[0, 0, 0], bounds[0, 1, 0] = x[0] - margin, x[count - 1] + margin
    used = _cut_linked(_Points(points, order, x, x), None, leaf, pile, nodes, bounds)

    vertices, corners = np.empty(used // 2 + 2), np.empty((used, 2), np.int64)
    cells = Cells(nodes[:used], bounds[:used], corners, np.empty((len(vertices), 1)), order)
    probe, found = np.empty((1, 1)), np.empty(1, np.int64)
    vertices[0] = cells.vertices[0, 0] = bounds[0, 0, 0]
    for vertex in range(1, len(vertices)):
        probe[0, 0] = np.nextafter(vertices[vertex - 1], np.inf)
        find_leaves(cells, probe, found)
        corners[found[0], 0], corners[found[0], 1] = vertex - 1, vertex
        vertices[vertex] = cells.vertices[vertex, 0] = bounds[found[0], 1, 0]
    return cells, vertices


@inlined
def _widest(rows: _Points, local: _Local, start: int, stop: int) -> tuple[int, float]:
    """The first of the columns along which the rows extend furthest, and that extent."""
    if local is None:
        return 0, rows.points[stop - 1, 0] - rows.points[start, 0]
    widest, extent = 0, -1.0
    for column in local:
        low, high = np.inf, -np.inf
        for index in range(start, stop):
            value = rows.points[np.uint64(rows.order[np.uint64(index)]), np.uint64(column)]
            low, high = min(low, value), max(high, value)
        if high - low > extent:
            widest, extent = column, high - low
    return widest, extent


@helper
def _cut_at_median(
    rows: _Points, local: _Local, column: int, start: int, stop: int, pile: int
) -> tuple[float, int]:
    """The value to cut at, and where the rows of the high side now begin.

    The cut moves to the nearer end of the rows tied with the median, unless that ends the cell.
    """
    count, half = stop - start, (stop - start + 1) // 2
    median, previous, below, through = _median_run(rows, local, column, start, count, half)
    if below and (half - below < through - half or (through == count and count - below >= pile)):
        cut, low_rows = previous, below
    else:
        cut, low_rows = median, through if through < count else half
    if local is not None:
        if below < low_rows < through:
            _order_ties(rows, start, count, low_rows, cut)
        else:
            _bring_forward(rows, start, count, cut)
    return cut, start + low_rows


@inlined
def _median_run(
    rows: _Points, local: _Local, column: int, start: int, count: int, half: int
) -> tuple[float, float, int, int]:
    """The median, the largest value under it, and how many values lie under it and up to it."""
    if local is None:
        values, middle = rows.values[start : start + count], half - 1
        below = search(values, values[middle], middle)
        through = search(values, np.nextafter(values[middle], np.inf), middle)
        return values[middle], values[below - 1], below, through
    for index in range(count):
        value = rows.points[np.uint64(rows.order[np.uint64(start + index)]), np.uint64(column)]
        rows.values[index] = rows.spare[index] = value
    median, previous, below, through = select(rows.spare, count, half - 1), -np.inf, 0, 0
    for index in range(count):
        value = rows.values[index]
        previous = max(previous, value if value < median else -np.inf)
        below, through = below + (value < median), through + (value <= median)
    return median, previous, below, through


@helper
def _bring_forward(rows: _Points, start: int, count: int, limit: float) -> int:
    """Move the rows whose value is at most ``limit`` to the front, and count them."""
    order, values, front = rows.order[start:], rows.values, np.uint64(0)
    for index in range(count):
        row, value = order[index], values[index]
        order[index], values[index] = order[front], values[front]
        order[front], values[front] = row, value
        front += np.uint64(value <= limit)
    return int(front)


@inlined
def _order_ties(rows: _Points, start: int, count: int, low_rows: int, cut: float) -> None:
    """Share out the rows on the cut by their other columns, so that row order never matters."""
    for index in range(count):
        key, point = 0.0, rows.points[rows.order[start + index]]
        for column in range(len(point)):
            key = np.pi * key + point[column]
        rows.values[index] = rows.spare[index] = key if rows.values[index] == cut else -np.inf
    last = select(rows.spare, count, low_rows - 1)
    _bring_forward(
        rows, start, _bring_forward(rows, start, count, last), np.nextafter(last, -np.inf)
    )


@helper
def find_leaves(cells: Cells, points: Floats, leaves: Ints) -> None:
    """All points descend together, since each step of one must wait for the step before."""
    for row in range(len(points)):
        leaves[row] = 0
    is_moving = True
    while is_moving:
        is_moving = False
        for row in range(len(points)):
            cell = np.uint64(leaves[row])
            child, column = cells.nodes[cell, CHILD], np.uint64(cells.nodes[cell, COLUMN])
            if child:
                is_high = points[row, column] > cells.bounds[np.uint64(child), 1, column]
                leaves[row], is_moving = child + is_high, True


def leaf_order(cells: Cells, points: Floats) -> Ints:
    """An order of the points that keeps those of a leaf together, and near leaves close."""
    return cells.nodes[:, START].take(_leaves(cells, points)).argsort()


@tiered(lambda cells, points: 1e-5 * len(points))
def _leaves(cells: Cells, points: Floats) -> Ints:
    leaves = np.empty(len(points), dtype=np.int64)
    find_leaves(cells, points, leaves)
    return leaves
