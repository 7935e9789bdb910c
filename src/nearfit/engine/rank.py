"""Sorting, and order statistics in linear time."""

import numpy as np

from nearfit.compiler.jit import helper, inlined, twin_of
from nearfit.compiler.threads import run_chunks
from nearfit.model import Floats, Ints

_FEWEST_PACKED = 4096  # values; fewer are sorted sooner than their keys are made
_MOVED_CHUNK = 1 << 17  # items that one thread puts in order; each waits on memory


def take(values: Floats, order: Ints, n_jobs: int | None) -> Floats:
    """``values[order]``, on several threads."""
    values, taken = np.ascontiguousarray(values), np.empty(len(order))

    def work(start: int, stop: int) -> None:
        values.take(order[start:stop], out=taken[start:stop], mode="clip")  # else it makes a copy

    run_chunks(work, len(order), _MOVED_CHUNK, n_jobs)
    return taken


def sort(x: Floats, n_jobs: int | None = None) -> tuple[Ints, Floats]:
    """The order of x, and x in that order.

    NumPy sorts values several times faster than indices. So each index replaces the last bits of
    its value, and only the values that those bits told apart are sorted again.
    """
    if len(x) < _FEWEST_PACKED:
        order = x.argsort()
        return order, x.take(order)
    if (x[1:] >= x[:-1]).all():
        return np.arange(len(x)), x.copy()
    last_bits = (1 << len(x).bit_length()) - 1
    with np.errstate(over="ignore"):
        keys = (x - x.min()).view(np.int64)  # which rise as the floats do
    keys &= np.iinfo(np.int64).max - last_bits  # and without the sign of -0.0
    order = np.arange(len(x))
    keys |= order
    keys.sort()
    ordered = take(x, np.bitwise_and(keys, last_bits, out=order), n_jobs)
    if (ordered[1:] < ordered[:-1]).any():
        keys |= last_bits
        is_alike = np.zeros(len(x) + 1, dtype=bool)
        np.equal(keys[1:], keys[:-1], out=is_alike[1:-1])
        alike = np.flatnonzero(is_alike[1:] | is_alike[:-1])
        again = alike[ordered[alike].argsort()]
        order[alike], ordered[alike] = order[again], ordered[again]
    return order, ordered


@helper
def select(values: Floats, count: int, rank: int) -> float:
    """Item ``rank`` (from 0) of ``sorted(values[:count])``. Smaller items are moved before it."""
    low, high, seed = 0, count, 1
    while high - low > 1:
        seed = (seed * 48271) % 2147483647
        third = (high - low) // 3
        at = low + seed % (high - low - 2 * third)
        a, b, c = values[at], values[at + third], values[at + 2 * third]
        pivot = max(min(a, b), min(max(a, b), c))
        split = _partition(values, low, high, pivot, False)
        if rank < split:
            high = split
        elif split > low:
            low = split
        else:  # the pivot is the least, perhaps many times over
            low = _partition(values, low, high, pivot, True)
            if rank < low or low == split:
                return pivot
    return values[rank]


@twin_of(select)
def _select(values: Floats, count: int, rank: int) -> float:
    values[:count].partition(rank)
    return values[rank]


@helper
def median(values: Floats, count: int) -> float:
    """The median of ``values[:count]``, which are reordered."""
    upper = select(values, count, count // 2)
    if count % 2:
        return upper
    lower = values[0]
    for index in range(count // 2):
        lower = max(lower, values[index])
    return 0.5 * (lower + upper)


@inlined
def _partition(values: Floats, low: int, high: int, pivot: float, inclusive: bool) -> int:
    """Move the items below the pivot to the front, with no branch to mispredict."""
    split = low
    for index in range(low, high):
        value = values[np.uint64(index)]
        values[np.uint64(index)] = values[np.uint64(split)]
        values[np.uint64(split)] = value
        split += value <= pivot if inclusive else value < pivot
    return split
