"""The plan for sliding sums: the exact edges of every window, in runs of neighbouring queries."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearfit.compiler.jit import compiled, inlined
from nearfit.compiler.lanes import WIDTH, load, true_lanes
from nearfit.engine.kernels import Kernel
from nearfit.engine.line.windows import find_edge, limits
from nearfit.model import Floats, Ints

LONGEST_SLIDE = 504  # queries; not a power of two, whose rows would contend for cache lines
_MOST_SLID = 1024  # sites that an edge may pass in a run, so that their sums stay in cache
_LONGEST_STEP = 128  # sites an edge may pass for each query; beyond it, a new run is quicker

_Edges = tuple[int, int, int, int]


class Slides(NamedTuple):
    """A window has four edges: the sites at which its three pieces start, and its end."""

    runs: Ints  # (runs, 10): first query, count, and the least and greatest of each edge
    edges: NDArray[np.int16]  # (4, queries and some padding), less the least of the run
    farthest: int  # the most sites that an edge passes in one run


@compiled
def plan_slides(
    sites: Floats, queries: Floats, sizes: Floats, kernel: Kernel, period: float, widest: float
) -> Slides:
    """``widest`` is how far a run may move the ends of its first window, in that one's size."""
    runs = np.empty((len(queries), 10), dtype=np.int64)
    edges = np.empty((4, len(queries) + WIDTH), dtype=np.int16)
    first, done, farthest, found = 0, 0, 0, (0, 0, 0, 0)
    while first < len(queries):
        stop, start = first, found
        while stop < min(first + LONGEST_SLIDE, len(queries)):
            x, size = queries[np.uint64(stop)], sizes[np.uint64(stop)]
            sweep = abs(x - queries[first]) + abs(size - sizes[first])
            found = _edges(sites, x, size, kernel, period, found)
            start, moved = (start if stop > first else found), 0
            for edge in range(4):
                edges[edge, np.uint64(stop)] = found[edge] - start[edge]
                moved = max(moved, abs(found[edge] - start[edge]))
            most = min(_LONGEST_STEP * (stop - first), _MOST_SLID)
            if stop > first and (moved > most or sweep > widest * sizes[first]):
                break
            stop += 1
        if stop - first > WIDTH and stop < len(queries):
            stop -= (stop - first) % WIDTH
        runs[done, 0], runs[done, 1] = first, stop - first
        for edge in range(4):
            least = greatest = 0
            for query in range(np.uint64(first), np.uint64(stop)):
                own = edges[edge, query] + 0  # as int64
                least, greatest = min(least, own), max(greatest, own)
            for query in range(np.uint64(first), np.uint64(stop)):
                edges[edge, query] -= least
            runs[done, 2 + 2 * edge] = start[edge] + least
            runs[done, 3 + 2 * edge] = start[edge] + greatest
            farthest = max(farthest, greatest - least)
        first, done = stop, done + 1
    return Slides(runs[:done], edges, farthest)


@inlined
def _edges(
    sites: Floats, x: float, size: float, kernel: Kernel, period: float, guess: _Edges
) -> _Edges:
    (left, right), seam = limits(kernel, size, period), kernel.seam * size
    low, high = _edge(sites, x, -left, False, guess[0]), _edge(sites, x, right, True, guess[3])
    inner_low = _edge(sites, x, -min(seam, left), False, guess[1])
    inner_high = _edge(sites, x, min(seam, right), True, guess[2]) if seam else inner_low
    return low, inner_low, inner_high, high


@inlined
def _edge(sites: Floats, x: float, offset: float, is_closed: bool, guess: int) -> int:
    """``find_edge``, in one step if it lies just past the guess."""
    last = len(sites) - WIDTH
    start = min(max(guess - 1, 0), last)
    offsets = load(sites, start) - x
    count = true_lanes(offsets <= offset if is_closed else offsets < offset)
    if (count > 0 or start == 0) and (count < WIDTH or start == last):
        return start + count
    return find_edge(sites, x, offset, is_closed, guess)
