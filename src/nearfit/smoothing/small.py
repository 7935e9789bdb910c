"""A whole small fit in one compiled call, where Python's overhead would outweigh the sums.

It has no rules of its own: a fit in which any window fails or strays is left to the smoother.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearfit.compiler.jit import allocating, compiled, linked, repays
from nearfit.compiler.lanes import scratch
from nearfit.compiler.threads import run_chunks
from nearfit.engine.interface import EXACT, LocalFits, Request, Window, ask
from nearfit.engine.kernels import KERNELS, Kernel
from nearfit.engine.line.sums import fit_runs
from nearfit.engine.line.tree import Tree
from nearfit.engine.line.windows import plan_runs, reach_neighbours
from nearfit.model import Floats, Ints, Sample
from nearfit.smoothing.robust import REJECTED_RUN, bisquare_weights
from nearfit.smoothing.smoother import typical

MOST_ROWS = 256  # beyond it, shared sums save more time than Python costs
_FITS_IN_CHUNK = 64  # about a millisecond's work
_PASS_SECONDS = 5e-4  # the least that NumPy takes over one pass of one fit
_ONES = np.ones(MOST_ROWS)

_reach_neighbours, _plan_runs = linked(reach_neighbours), linked(plan_runs)
_fit_runs, _bisquare_weights = linked(fit_runs), linked(bisquare_weights)


class Rules(NamedTuple):
    """Where smooth and lowess differ, beyond their windows."""

    refits: int = 0  # robust passes after the first fit
    standardise: bool = True  # as in ``Robust``
    least_sd: float = 0.0  # take the mean where x's sd is at most this share of its range


class Placed(NamedTuple):
    """The windows around some sorted queries."""

    queries: Floats
    sizes: Floats
    plan: Ints
    kernel: Kernel


def is_small(sample: Sample, window: Window) -> bool:
    x, is_plain = sample.x, not (window.period or window.knots or window.past)
    return x.size <= MOST_ROWS and x.shape[1] == 1 and is_plain


def fit_small(sample: Sample, window: Window, degree: int, rules: Rules) -> Floats | None:
    """The fitted values, or None if any window needs special care or NumPy is still in use."""
    if not repays(_fit):
        return None
    x, fitted = sample.x.ravel(), np.empty(len(sample.y))
    sizes = window.size, window.neighbours, window.stretch, KERNELS[window.kernel]
    data = x, sample.y, _prior(sample), fitted
    is_done = _fit(data, x.argsort(), typical(sample.y), sizes, ask(1, degree), rules)
    return fitted if is_done else None


def fit_many_small(
    samples: Sequence[Sample],
    windows: Sequence[Window],
    degree: int,
    rules: Rules,
    n_jobs: int | None,
) -> list[Floats | None]:
    """The same for each sample, on several threads. Windows may differ only in their neighbours."""
    if not repays(_fit_each, len(samples) * (1 + rules.refits) * _PASS_SECONDS):
        return [None] * len(samples)
    bounds = np.cumsum([0, *(len(sample.y) for sample in samples)])
    x = np.concatenate([sample.x for sample in samples]).ravel()
    y, fitted = np.concatenate([sample.y for sample in samples]), np.empty(len(x))
    data = x, y, np.concatenate([_prior(sample) for sample in samples]), fitted
    orders = np.concatenate([sample.x.ravel().argsort() for sample in samples])
    centres = np.array([typical(sample.y) for sample in samples])
    first, neighbours = windows[0], np.array([window.neighbours for window in windows])
    sizes = first.size, neighbours, first.stretch, KERNELS[first.kernel]
    is_done, request = np.empty(len(samples), dtype=bool), ask(1, degree)

    def work(start: int, stop: int) -> None:
        _fit_each(start, stop, bounds, data, orders, centres, sizes, request, rules, is_done)

    run_chunks(work, len(samples), _FITS_IN_CHUNK, n_jobs)
    stretches = zip(pairwise(bounds.tolist()), is_done.tolist(), strict=True)
    return [fitted[start:stop] if done else None for (start, stop), done in stretches]


def _prior(sample: Sample) -> Floats:
    weights = sample.weights
    return _ONES[: len(sample.y)] if weights is None else weights / weights.max()


@allocating
def place_windows(x: Floats, queries: Floats, window: tuple[float, int, float, Kernel]) -> Placed:
    """``window`` is the size, neighbours and stretch of a ``Window``, and its kernel."""
    size, neighbours, stretch, kernel = window
    sizes = scratch((len(queries),))
    for query in range(len(queries)):
        sizes[query] = size
    if neighbours:
        _reach_neighbours(x, queries, sizes, neighbours, stretch)
    return Placed(queries, sizes, _plan_runs(x, queries, sizes, kernel, 0.0, False), kernel)


@allocating
def fit_at(
    x: Floats, channels: Floats, weight: float, at: Placed, request: Request, estimate: Floats
) -> bool:
    """Fill in the estimates from sorted rows of that total weight. False if any window fails."""
    none, count = scratch((0, 0, 0)), len(at.queries)
    tree = Tree(x, channels, scratch((1, 0)), none, scratch((0,)), weight)
    fits = LocalFits(estimate, scratch((len(estimate), count)), none, scratch((count,)))
    return not _fit_runs(
        tree, at.queries, at.sizes, at.plan, 0, at.kernel, 0.0, request, fits, None
    )


@compiled
def _fit(
    data: tuple[Floats, Floats, Floats, Floats],
    order: Ints,
    centre: float,
    window: tuple[float, int, float, Kernel],
    request: Request,
    rules: Rules,
) -> bool:
    count = len(order)
    table, channels, estimate = scratch((4, count)), scratch((2, count)), scratch((1, 1, count))
    x, y, prior, robustness, fitted = table[0], table[1], table[2], table[3], estimate[0, 0]
    low, high, weight = np.inf, -np.inf, 0.0
    for row in range(count):
        x[row], y[row] = data[0][order[row]], data[1][order[row]] - centre
        prior[row], robustness[row] = data[2][order[row]], 1.0
        low, high, weight = min(low, y[row]), max(high, y[row]), weight + prior[row]
    rows, least_sd = place_windows(x, x, window), rules.least_sd * (x[count - 1] - x[0])
    request = Request(request.powers, request.asked, 1, EXACT, least_sd, False)

    along = x[: count if rules.standardise else 0]
    for refit in range(rules.refits + 1):
        if refit and not _bisquare_weights(y, fitted, prior, rules.standardise, along, robustness):
            break
        rejected = 0
        for row in range(count):
            rejected = 0 if robustness[row] else rejected + 1
            if rules.standardise and rejected == REJECTED_RUN:
                return False
            channels[0, row] = prior[row] * robustness[row]
            channels[1, row] = channels[0, row] * y[row]
        if not fit_at(x, channels, weight, rows, request, estimate):
            return False
        for row in range(count):
            if abs(fitted[row] - 0.5 * (low + high)) > high - low:
                return False
    for row in range(count):
        data[3][order[row]] = fitted[row] + centre
    return True


_fit_one = linked(_fit)


@compiled
def _fit_each(
    start: int,
    stop: int,
    bounds: Ints,
    data: tuple[Floats, Floats, Floats, Floats],
    orders: Ints,
    centres: Floats,
    windows: tuple[float, Ints, float, Kernel],
    request: Request,
    rules: Rules,
    is_done: NDArray[np.bool_],
) -> None:
    x, y, prior, fitted = data
    for index in range(start, stop):
        rows = slice(bounds[index], bounds[index + 1])
        own = x[rows], y[rows], prior[rows], fitted[rows]
        window = windows[0], windows[1][index], windows[2], windows[3]
        is_done[index] = _fit_one(own, orders[rows], centres[index], window, request, rules)
