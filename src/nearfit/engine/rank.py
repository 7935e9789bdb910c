"""Order statistics in linear time."""

import numpy as np

from nearfit.compiler.jit import helper, inlined, twin_of
from nearfit.model import Floats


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
