"""Points that span a column of numbers, times or labels."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearfit.inputs.dates import GRAINS

_GRAINS = tuple(GRAINS)
_TICKS_IN_A_STEP = 20  # so that rounding to whole ticks leaves the steps nearly even


def is_label(values: NDArray[Any]) -> bool:
    return values.dtype.kind == "O"


def is_flag(values: NDArray[Any]) -> bool:
    if values.dtype.kind != "f":
        return False
    low, high = np.nanmin(values), np.nanmax(values)
    return bool(low < high and not ((low < values) & (values < high)).any())


def is_present(values: NDArray[Any]) -> NDArray[np.bool_]:
    return np.not_equal(values, np.array(None)) if is_label(values) else ~np.isnan(values)


def evenly_spaced(values: NDArray[Any], steps: int) -> NDArray[Any]:
    """From the least value to the greatest; or for labels, each one."""
    values = values[is_present(values)]
    if is_label(values):
        levels = set(values.tolist())
        is_mixed = len({isinstance(level, str) for level in levels}) > 1
        return np.fromiter(sorted(levels, key=str if is_mixed else None), object)  # type: ignore[type-var]
    low, high = values.min(), values.max()
    if low == high:
        return values[:1]
    if values.dtype.kind == "f":
        return np.linspace(low, high, steps)
    grain = _grain_for(high - low, steps)
    ticks = int((high - low) // np.timedelta64(1, grain))
    offsets = np.minimum(np.linspace(0, ticks, steps).round().astype(np.int64), ticks)
    offsets[-1] = ticks
    return low + offsets.astype(f"m8[{grain}]")


def _grain_for(length: np.timedelta64, steps: int) -> Any:
    """The coarsest unit, no coarser than the column's own, that can space the steps."""
    for grain in _GRAINS[_GRAINS.index(np.datetime_data(length.dtype)[0]) :]:
        ticks = length // np.timedelta64(1, grain)  # type: ignore[call-overload]
        if ticks >= _TICKS_IN_A_STEP * steps or ticks % max(steps - 1, 1) == 0:
            break
    return grain


def fine_grid(values: NDArray[Any], steps: int) -> NDArray[Any]:
    """Even steps, and more where the rows are dense, since a span's curve bends most there."""
    even = evenly_spaced(values, steps)
    if is_label(values):
        return even
    some = values[:: max(len(values) // 5_000, 1)]
    some = np.sort(some[is_present(some)])
    return np.unique(np.concatenate([even, some[:: max(4 * len(some) // steps, 1)]]))


def typical(values: NDArray[Any]) -> NDArray[Any]:
    """The median, or the commonest label, as an array of one."""
    values = values[is_present(values)]
    if is_label(values):
        return np.fromiter(Counter(values.tolist()).most_common(1)[0][:1], object)
    return np.partition(values, len(values) // 2)[len(values) // 2 :][:1]
