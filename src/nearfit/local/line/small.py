"""A whole small fit in one compiled call, where Python's overhead would outweigh the sums."""

import numpy as np

from nearfit.jit import compiled, linked
from nearfit.lanes import scratch
from nearfit.local.engine import EXACT, LocalFits, Request, Window, ask
from nearfit.local.kernels import KERNELS, Kernel
from nearfit.local.line.sums import fit_runs
from nearfit.local.line.tree import Tree
from nearfit.local.line.windows import plan_runs, reach_neighbours
from nearfit.local.robust import reweight
from nearfit.local.smoother import Rules, typical
from nearfit.model import Floats, Ints, Sample

MOST_ROWS = 256

_reach_neighbours, _plan_runs = linked(reach_neighbours), linked(plan_runs)
_fit_runs, _reweight = linked(fit_runs), linked(reweight)


def fit_small(sample: Sample, window: Window, degree: int, rules: Rules) -> Floats | None:
    """The fitted values, or None if the sample is not small or any window needs special care."""
    x, y, weights = sample
    if x.size > MOST_ROWS or x.shape[1] > 1 or window.period or window.knots:
        return None
    x, fitted = x.ravel(), np.empty(len(y))
    is_done = _fit(
        (x, y, np.ones(len(y)) if weights is None else weights / weights.max(), fitted),
        x.argsort(),
        typical(y),
        (window.size, window.neighbours, window.stretch, KERNELS[window.kernel]),
        ask(1, degree),
        rules,
    )
    return fitted if is_done else None


@compiled
def _fit(
    data: tuple[Floats, Floats, Floats, Floats],
    order: Ints,
    centre: float,
    window: tuple[float, int, float, Kernel],
    request: Request,
    rules: Rules,
) -> bool:
    size, neighbours, stretch, kernel = window
    count, none = len(order), scratch((0, 0, 0))
    table, channels = scratch((5, count)), scratch((2, count))
    x, y, prior, weights, sizes = table[0], table[1], table[2], table[3], table[4]
    low, high, weight = np.inf, -np.inf, 0.0
    for row in range(count):
        x[row], y[row], sizes[row] = data[0][order[row]], data[1][order[row]] - centre, size
        weights[row] = prior[row] = data[2][order[row]]
        low, high, weight = min(low, y[row]), max(high, y[row]), weight + prior[row]
    if neighbours:
        _reach_neighbours(x, x, sizes, neighbours, stretch)
    plan = _plan_runs(x, x, sizes, kernel, 0.0, False)
    tree = Tree(x, channels, scratch((1, 0)), none, scratch((0,)), weight)
    least_spread = rules.least_spread * (x[count - 1] - x[0])
    request = Request(request.powers, request.asked, 1, EXACT, least_spread, False)
    estimate, degree = scratch((1, 1, count)), scratch((count,))
    fits, fitted = LocalFits(estimate, scratch((1, count)), none, degree), estimate[0, 0]

    along = x[: count if rules.standardise else 0]
    for refit in range(rules.refits + 1):
        if refit and not _reweight(y, fitted, prior, rules.standardise, along, weights):
            break
        for row in range(count):
            channels[0, row], channels[1, row] = weights[row], weights[row] * y[row]
        if _fit_runs(tree, x, sizes, plan, 0, kernel, 0.0, request, fits):
            return False
        for row in range(count):
            if abs(fitted[row] - 0.5 * (low + high)) > high - low:
                return False
    for row in range(count):
        data[3][order[row]] = fitted[row] + centre
    return True
