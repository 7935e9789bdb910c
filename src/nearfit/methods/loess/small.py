"""A small loess of one column in one compiled call, as ``smoothing/small.py`` is for the others.

It has no rules of its own: a pile, a failed window or a swing is left to the full solution.
"""

import numpy as np

from nearfit.compiler.jit import compiled, repays
from nearfit.compiler.lanes import scratch
from nearfit.engine.interface import Request, ask
from nearfit.engine.kernels import KERNELS, Kernel
from nearfit.methods.loess.blend import blend_one_column
from nearfit.methods.loess.cells import IS_PILE, cells_of_one_column, leaf_rows
from nearfit.methods.loess.units import FAR
from nearfit.methods.loess.windows import neighbourhood
from nearfit.model import Floats, Ints, Sample
from nearfit.smoothing.base import prior_weights
from nearfit.smoothing.small import fit_at, place_windows
from nearfit.smoothing.smoother import typical

MOST_ROWS = 4096  # beyond it, Python's share of the time is small


def fit_small_loess(sample: Sample, span: float, degree: int, cell: float) -> Floats | None:
    """The interpolated, non-robust fit at the rows, or None if it needs the full solution."""
    (count, columns), prior = sample.x.shape, prior_weights(sample)
    if columns > 1 or count > MOST_ROWS or not degree or not repays(_fit):
        return None
    x, fitted = sample.x.ravel(), np.empty(count)
    window = 0.0, *neighbourhood(count, span), KERNELS["tricube"]
    data = x, sample.y, np.ones(count) if prior is None else prior, fitted
    leaf, request = leaf_rows(count, span, cell), ask(1, degree, (0, 1))
    return fitted if _fit(data, x.argsort(), typical(sample.y), window, leaf, request) else None


@compiled
def _fit(
    data: tuple[Floats, Floats, Floats, Floats],
    order: Ints,
    centre: float,
    window: tuple[float, int, float, Kernel],
    leaf: int,
    request: Request,
) -> bool:
    count = len(order)
    x, points, fitted = scratch((count,)), scratch((count, 1)), scratch((count,))
    channels, low, high = scratch((2, count)), np.inf, -np.inf
    for row in range(count):
        x[row] = points[row, 0] = data[0][order[row]]
        y, weight = data[1][order[row]] - centre, data[2][order[row]]
        channels[0, row], channels[1, row] = weight, weight * y
        low, high = min(low, y), max(high, y)
        if not weight:
            return False
    if abs(x[0]) >= FAR * (x[count - 1] - x[0]):
        return False

    cells, vertices = cells_of_one_column(points, x, leaf, max(window[1], 2))
    for cell in range(len(cells.nodes)):
        if cells.nodes[cell, IS_PILE]:
            return False
    found = scratch((2, 1, len(vertices)))
    if not fit_at(x, channels, 0.0, place_windows(x, vertices, window), request, found):
        return False
    knowns = scratch((len(vertices), 2))
    for vertex in range(len(vertices)):
        knowns[vertex, 0], knowns[vertex, 1] = found[0, 0, vertex], found[1, 0, vertex]
    blend_one_column(cells, knowns, points, fitted)

    for row in range(count):
        if not abs(fitted[row] - 0.5 * (low + high)) <= high - low:
            return False
        data[3][order[row]] = fitted[row] + centre
    return True
