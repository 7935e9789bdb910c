"""A k-d tree whose leaves are runs of rows, ready for vector loads.

Points keep their own units. Differences are taken first and scaled after, so an offset in x
costs no digits.
"""

from typing import NamedTuple

import numpy as np

from nearfit.compiler.jit import helper, inlined, tiered
from nearfit.compiler.lanes import WIDTH, load, minimum, splat, store
from nearfit.engine.rank import select
from nearfit.model import Floats, Ints

LEAF = 64  # rows; smaller leaves prune better, and take longer to walk
START, STOP, CHILD, COLUMN = range(4)  # a node's rows, first child (0 in a leaf) and cut
DEEPEST = 256  # no child holds over 7/8 of its parent
FARTHEST = 1e300  # squared distances stop here
_SAMPLE = 31  # rows that choose a cut; more would balance the tree little better


class Tree(NamedTuple):
    x: Floats  # (columns, rows + WIDTH), in the tree's order
    order: Ints
    nodes: Ints  # (nodes, 4)
    lower: Floats  # (nodes, columns)
    upper: Floats
    metric: Floats  # (columns,): distance per unit of each column


def build_tree(points: Floats, metric: Floats) -> Tree:
    order, nodes = split(points, metric, LEAF)
    x = np.zeros((len(metric), len(order) + WIDTH))
    lower, upper = np.empty((2, len(nodes), len(metric)))
    tree = Tree(x, order, nodes, lower, upper, metric)
    _fill(tree, points)
    return tree


def split(points: Floats, metric: Floats, leaf: int) -> tuple[Ints, Ints]:
    """An order that keeps near points together, and the nodes that divide it."""
    order = np.arange(len(points))
    nodes = np.empty((2 * len(points) // max(leaf // 8, 1) + 1, 4), dtype=np.int64)
    sample = np.empty((len(metric), _SAMPLE))
    return order, nodes[: _split(points, metric, leaf, order, nodes, sample)]


@tiered(lambda points, *_: 1e-5 * len(points))
def _split(
    points: Floats, metric: Floats, leaf: int, order: Ints, nodes: Ints, sample: Floats
) -> int:
    nodes[0, START], nodes[0, STOP] = 0, len(order)
    node, count = 0, 1
    while node < count:
        start, stop = nodes[node, START], nodes[node, STOP]
        nodes[node, CHILD] = 0
        if stop - start > leaf:
            column, cut, inclusive = _choose_cut(points, metric, order, start, stop, sample)
            middle = start
            for index in range(start, stop):
                row = order[np.uint64(index)]
                order[np.uint64(index)] = order[np.uint64(middle)]
                order[np.uint64(middle)] = row
                value = points[np.uint64(row), np.uint64(column)]
                middle += value <= cut if inclusive else value < cut
            least = (stop - start + 7) // 8
            middle = min(max(middle, start + least), stop - least)
            nodes[node, CHILD], nodes[node, COLUMN] = count, column
            nodes[count, START], nodes[count, STOP] = start, middle
            nodes[count + 1, START], nodes[count + 1, STOP] = middle, stop
            count += 2
        node += 1
    return count


@inlined
def _choose_cut(
    points: Floats, metric: Floats, order: Ints, start: int, stop: int, sample: Floats
) -> tuple[int, float, bool]:
    """The widest column of a sample, its median, and whether that is also its least value."""
    count = _SAMPLE if stop - start > 500 else 7
    step = (stop - start) // count
    widest, most, least = 0, -1.0, 0.0
    for column in range(len(metric)):
        low, high = np.inf, -np.inf
        for index in range(count):
            value = points[order[start + index * step], column]
            sample[column, index], low, high = value, min(low, value), max(high, value)
        if (high - low) * metric[column] > most:
            widest, most, least = column, (high - low) * metric[column], low
    cut = select(sample[widest], count, count // 2)
    return widest, cut, cut == least


@tiered(lambda tree, points: 1e-6 * points.size)
def _fill(tree: Tree, points: Floats) -> None:
    for node in range(len(tree.nodes) - 1, -1, -1):
        child = tree.nodes[node, CHILD]
        for column in range(len(tree.metric)):
            low, high = np.inf, -np.inf
            if child:
                low = min(tree.lower[child, column], tree.lower[child + 1, column])
                high = max(tree.upper[child, column], tree.upper[child + 1, column])
            else:
                for row in range(tree.nodes[node, START], tree.nodes[node, STOP]):
                    value = points[tree.order[row], column]
                    tree.x[column, row], low, high = value, min(low, value), max(high, value)
            tree.lower[node, column], tree.upper[node, column] = low, high


@inlined
def push_children(tree: Tree, node: int, point: Floats, stack: Ints, depth: int) -> int:
    """Put a node's children on the stack, with the one on the point's side on top."""
    child, column = tree.nodes[node, CHILD], tree.nodes[node, COLUMN]
    is_high = point[column] > tree.upper[child, column]
    stack[depth], stack[depth + 1] = child + 1 - is_high, child + is_high
    return depth + 2


@helper
def node_distances(tree: Tree, node: int, point: Floats) -> tuple[float, float]:
    """Bounds on the squared distances of a node's rows, however those round."""
    near = far = 0.0
    for column in range(len(point)):
        below = (tree.lower[node, column] - point[column]) * tree.metric[column]
        above = (point[column] - tree.upper[node, column]) * tree.metric[column]
        gap, span = max(max(below, above), 0.0), min(below, above)
        near, far = near + gap * gap, far + span * span
    return min(near * (1 - 1e-12), FARTHEST), far * (1 + 1e-12)


@helper
def row_distances(
    x: Floats, metric: Floats, start: int, stop: int, point: Floats, out: Floats
) -> None:
    """Write the squared distances of ``x[:, start:stop]`` to the front of ``out``."""
    for row in range(start, stop, WIDTH):
        square = splat(0.0)
        for column in range(len(point)):
            offset = (load(x, (column, row)) - point[column]) * metric[column]
            square += offset * offset
        store(out, row - start, minimum(square, splat(FARTHEST)))
