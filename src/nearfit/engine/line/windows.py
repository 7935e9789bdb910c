"""Which sites each query sees, planned for runs of neighbouring queries.

A row of the plan is (first query, count, 8 site indices). The indices cut the run's sites into
seven stretches that alternate: loose, shared, loose, shared, loose, shared, loose. Over a shared
stretch the kernel is one smooth formula for every query of the run, so stand-ins can replace it.
"""

import numpy as np

from nearfit.compiler.jit import compiled, helper, inlined, tiered
from nearfit.compiler.lanes import WIDTH, load, true_lanes
from nearfit.engine.kernels import GAUSSIAN, GAUSSIAN_REACH, Kernel
from nearfit.model import Floats, Ints

LONGEST_RUN = 248  # not a power of two, whose rows would contend for the same cache lines
_RUN = 32  # where each further query adds loose sites for all the others
FEWEST_SHARED = 64  # sites; fewer are quicker to sum than to squeeze
_MOST_LOOSE = 512  # sites that a run does not share; beyond it, two shorter runs are quicker


@compiled
def plan_runs(
    sites: Floats, queries: Floats, sizes: Floats, kernel: Kernel, period: float, sharing: bool
) -> Ints:
    plan = np.empty((len(queries), 10), dtype=np.int64)
    found = np.empty(8, dtype=np.int64)
    for edge in range(8):
        found[edge] = 0
    first, runs, count = 0, 0, WIDTH
    while first < len(queries):
        count = min(count, len(queries) - first)
        _find_edges(sites, queries, sizes, first, count, kernel, period, found)
        longest = _RUN
        may_fade = kernel.code == GAUSSIAN and not kernel.past
        if may_fade and _have_soft_edges(queries, sizes, first, count, period):
            found[1], found[6], longest = found[0], found[7], LONGEST_RUN
            found[2], found[3], found[4], found[5] = found[0], found[0], found[7], found[7]
        shared = _cut(found, sharing, plan[runs])
        if count > 1 and found[7] - found[0] - shared > _MOST_LOOSE:
            count = (count + 1) // 2
        else:
            plan[runs, 0], plan[runs, 1] = first, count
            first, runs, count = (
                first + count,
                runs + 1,
                min(2 * count, longest if shared else WIDTH),
            )
    return plan[:runs]


@inlined
def limits(kernel: Kernel, size: float, period: float) -> tuple[float, float]:
    """How far a window reaches to the left and right. A row half a period away counts once."""
    reach = kernel.reach * size
    if period:
        return min(reach, 0.5 * period * (1 + 1e-12)), min(reach, 0.5 * period * (1 - 1e-12))
    return reach, 0.0 if kernel.past else reach


@helper
def search(sites: Floats, value: float, guess: int) -> int:
    """The number of sites below ``value``, found by galloping from a guess."""
    low, high, step = guess, guess, 16
    while low > 0 and sites[low - 1] >= value:
        low, high, step = max(low - step, 0), low, 4 * step
    while high < len(sites) and sites[high] < value:
        low, high, step = high, min(high + step, len(sites)), 4 * step
    while low < high:
        middle = (low + high) >> 1
        below = sites[middle] < value
        low, high = (middle + 1 if below else low), (high if below else middle)
    return low


@helper
def find_edge(sites: Floats, x: float, offset: float, is_closed: bool, guess: int) -> int:
    """The number of sites with site - x below an offset, however the subtraction rounds.

    With ``is_closed``, those at the offset count too.
    """
    bound = np.nextafter(offset, np.inf) if is_closed else offset
    count = search(sites, x + offset, guess)
    while count > 0 and sites[count - 1] - x >= bound:
        count -= 1
    while count < len(sites) and sites[count] - x < bound:
        count += 1
    return count


@tiered(lambda rows, queries, *_: 4e-6 * len(queries))
def reach_neighbours(
    rows: Floats, queries: Floats, sizes: Floats, neighbours: int, stretch: float
) -> None:
    """Widen the size at each sorted query to reach its neighbours among the sorted rows."""
    left, last = 0, len(rows) - neighbours
    for query in range(len(queries)):
        x = queries[query]
        high = last
        if left + WIDTH <= last:
            steps = true_lanes(load(rows, left + neighbours) - x < x - load(rows, left))
            left, high = left + steps, left + steps if steps < WIDTH else last
        while left < high:
            middle = (left + high) >> 1
            slide = rows[middle + neighbours] - x < x - rows[middle]
            left, high = (middle + 1 if slide else left), (high if slide else middle)
        radius = max(x - rows[left], rows[left + neighbours - 1] - x)
        sizes[query] = max(sizes[query], stretch * radius)


@helper
def _find_edges(
    sites: Floats,
    queries: Floats,
    sizes: Floats,
    first: int,
    count: int,
    kernel: Kernel,
    period: float,
    found: Ints,
) -> None:
    """Bracket each of the window's four edges (two ends, two seams) over a run."""
    for edge in range(4):
        lowest, highest, largest = np.inf, -np.inf, 0.0
        for query in range(first, first + count):
            left, right = limits(kernel, sizes[query], period)
            reach = left if edge < 2 else right
            if edge == 1 or edge == 2:
                reach = min(reach, kernel.seam * sizes[query])
            place = queries[query] - reach if edge < 2 else queries[query] + reach
            lowest, highest, largest = min(lowest, place), max(highest, place), max(largest, reach)
        # Sites within rounding of an edge stay loose, and are judged by their own distance.
        margin = 1e-15 * (max(abs(lowest), abs(highest)) + largest) + 1e-300
        found[2 * edge] = search(sites, lowest - margin, found[2 * edge])
        found[2 * edge + 1] = search(sites, highest + margin, found[2 * edge + 1])


@helper
def _have_soft_edges(queries: Floats, sizes: Floats, first: int, count: int, period: float) -> bool:
    """Whether Gaussian windows fade out and are so alike that one stretch can serve them all."""
    smallest, largest = np.inf, 0.0
    for query in range(first, first + count):
        smallest, largest = min(smallest, sizes[query]), max(largest, sizes[query])
    sweep = queries[first + count - 1] - queries[first]
    fades = not period or 2 * GAUSSIAN_REACH * largest < period
    return fades and largest < 1.2 * smallest and sweep < 4 * smallest


@helper
def _cut(found: Ints, sharing: bool, run: Ints) -> int:
    """Write a run's stretches, and return how many sites are shared."""
    run[2], run[9], shared = found[0], found[7], 0
    for piece in range(1, 7, 2):
        start, stop = found[piece], found[piece + 1]
        if not sharing or stop - start < FEWEST_SHARED:
            start = stop = run[1 + piece]
        run[2 + piece], run[3 + piece] = start, stop
        shared += stop - start
    return shared
