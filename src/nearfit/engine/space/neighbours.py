"""The distance from each query to its k-th nearest row.

Given a bracket on that distance, whole nodes inside it are only counted, and the answer is
selected from the few rows within it. The bracket comes from the previous query if that is near,
and otherwise from a sample of the rows.
"""

import math

import numpy as np

from nearfit.compiler.jit import compiled, helper
from nearfit.compiler.lanes import WIDTH
from nearfit.engine.rank import select
from nearfit.engine.space.tree import (
    CHILD,
    DEEPEST,
    LEAF,
    START,
    STOP,
    Tree,
    node_distances,
    push_children,
    row_distances,
)
from nearfit.model import Floats, Ints


def spaced_sample(tree: Tree) -> Floats:
    """Rows evenly spaced in the tree's order, which spreads them better than chance would."""
    rows = len(tree.order)
    count = WIDTH * math.ceil(math.sqrt(rows) / 4)
    return tree.x.take((2 * np.arange(count) + 1) * rows // (2 * count), axis=1)


def neighbour_distances(tree: Tree, sample: Floats, queries: Floats, neighbours: int) -> Floats:
    distances = np.empty(len(queries))
    found = np.empty(len(tree.order) + LEAF + WIDTH)
    stack = np.empty(DEEPEST, dtype=np.int64)
    _search(tree, sample, queries, neighbours, found, stack, distances)
    return distances


@compiled
def _search(
    tree: Tree,
    sample: Floats,
    queries: Floats,
    neighbours: int,
    found: Floats,
    stack: Ints,
    distances: Floats,
) -> None:
    columns, sampled = sample.shape
    share = neighbours / len(tree.order)
    usual_margin = 1 + min(0.4 * columns, 2.5) * math.sqrt(sampled * share * (1 - share))
    for query in range(len(queries)):
        point, margin = queries[query], min(usual_margin, sampled / 2)
        low, high = _bracket_by_previous(tree.metric, queries, distances, query)
        growth = 2 * math.sqrt(high) / (math.sqrt(high) + math.sqrt(low) + 1e-300)
        is_tight = growth < 1.9 and (growth**columns - 1) * neighbours < 2 * sampled
        while True:
            inner, outer = low, high
            if not is_tight:
                row_distances(sample, tree.metric, 0, sampled, point, found)
                above, below = int(share * sampled + margin), int(share * sampled - margin)
                if above < sampled:
                    outer = min(high, select(found, sampled, above))
                if below > 0:
                    inner = max(low, select(found, min(above + 1, sampled), below - 1))
            nearer, count = _collect(tree, point, inner, outer, found, stack)
            if nearer < neighbours <= nearer + count or margin > 2 * sampled:
                break
            low, high, margin, is_tight = 0.0, np.inf, 3 * margin, False
        distances[query] = math.sqrt(select(found, count, neighbours - nearer - 1))


@helper
def _bracket_by_previous(
    metric: Floats, queries: Floats, distances: Floats, query: int
) -> tuple[float, float]:
    """Squared bounds from the triangle inequality."""
    if query == 0:
        return 0.0, np.inf
    square = 0.0
    for column in range(len(metric)):
        offset = (queries[query, column] - queries[query - 1, column]) * metric[column]
        square += offset * offset
    step = math.sqrt(square) + 1e-12 * distances[query - 1]
    low, high = max(distances[query - 1] - step, 0.0), distances[query - 1] + step
    return low * low, high * high


@helper
def _collect(
    tree: Tree, point: Floats, inner: float, outer: float, found: Floats, stack: Ints
) -> tuple[int, int]:
    """Count the squared distances below ``inner``, and list the others up to ``outer``."""
    nearer, count, depth, stack[0] = 0, 0, 1, 0
    while depth:
        depth -= 1
        node = stack[depth]
        start, stop = tree.nodes[node, START], tree.nodes[node, STOP]
        near, far = node_distances(tree, node, point)
        if far < inner:
            nearer += stop - start
        elif near <= outer and tree.nodes[node, CHILD]:
            depth = push_children(tree, node, point, stack, depth)
        elif near <= outer:
            row_distances(tree.x, tree.metric, start, stop, point, found[count:])
            for index in range(count, count + stop - start):
                square = found[np.uint64(index)]
                found[np.uint64(count)] = square
                nearer += square < inner
                count += (square >= inner) & (square <= outer)
    return nearer, count
