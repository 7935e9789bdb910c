"""Eight float64 values handled as one.

Lanes support ``+ - * /`` and comparisons, with each other and with plain numbers, and the
functions below. Compiled (see ``intrinsics.py``), they are whatever vector registers the processor
has. Written out this way, short inner loops are several times faster than when left to the
auto-vectoriser, and compile sooner. A product and the sum it feeds may be fused; nothing is
reordered.

Uncompiled, they are NumPy arrays of any length, so the same source can take many values at once.
"""

import math
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from nearfit.compiler.jit import inlined, twin_of
from nearfit.model import Floats

WIDTH = 8
Lanes: TypeAlias = Any


def aligned_zeros(*shape: int) -> Floats:
    """An array that starts on a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    room = np.zeros(size + WIDTH)
    start = -room.ctypes.data // room.itemsize % WIDTH
    return room[start : start + size].reshape(shape)


def load(array: Floats, index: Any) -> Lanes:
    """``array[index]`` and the seven items after it."""
    return array[_items(index)].copy()


def store(array: Floats, index: Any, lanes: Lanes) -> None:
    """Write ``array[index]`` and the seven items after it."""
    array[_items(index)] = lanes


@inlined
def strides(count: int) -> Iterable[Any]:
    """The indices at which to load ``count`` items. Uncompiled, one index stands for them all."""
    return range(0, count, WIDTH)


@twin_of(strides)
def _one_stride(count: int) -> Iterable[Any]:
    return [_Stride(0, count + -count % WIDTH)] if count > 0 else []


class _Stride:
    __array_ufunc__ = None  # so that NumPy's integers leave the addition to this class

    def __init__(self, start: int, length: int) -> None:
        self.start, self.length = start, length

    def __radd__(self, offset: int) -> "_Stride":
        return _Stride(offset + self.start, self.length)


def _items(index: Any) -> Any:
    if type(index) is tuple:
        return (*index[:-1], _items(index[-1]))
    if type(index) is _Stride:
        return slice(index.start, index.start + index.length)
    return slice(index, index + WIDTH)


def scratch(shape: tuple[int, ...]) -> Floats:
    """``np.empty``; compiled, it is aligned so that no lanes straddle two cache lines."""
    return np.empty(shape)


def registers(count: int) -> Floats:
    """Zeros of shape (count, WIDTH), held in registers if loops over them have constant bounds."""
    return np.zeros((count, WIDTH))


def splat(number: float) -> Lanes:
    """One number in every lane."""
    return np.float64(number)


def where(mask: Lanes, chosen: Lanes, otherwise: Lanes) -> Lanes:
    return np.where(mask, chosen, otherwise)


def any_lane(mask: Lanes) -> bool:
    return bool(mask.any())


def true_lanes(mask: Lanes) -> int:
    return int(np.count_nonzero(mask))


def absolute(lanes: Lanes) -> Lanes:
    return np.abs(lanes)


def sqrt(lanes: Lanes) -> Lanes:
    return np.sqrt(lanes)


def total(lanes: Lanes) -> float:
    """The sum of the lanes, added in pairs."""
    return lanes.sum() if lanes.ndim else WIDTH * lanes


def transposed(square: Any) -> Any:
    """A tuple of eight lanes, with rows and columns exchanged."""
    return tuple(np.transpose(square))


def prefetch(array: Floats, position: int) -> None:
    """Compiled, start fetching the cache line at a flat position. One past the end is harmless."""


def low_bits_as_exponent(lanes: Lanes) -> Lanes:
    return (lanes.view(np.int64) << 52).view(np.float64)


@inlined
def maximum(a: Lanes, b: Lanes) -> Lanes:
    return where(a > b, a, b)


@inlined
def minimum(a: Lanes, b: Lanes) -> Lanes:
    return where(a < b, a, b)


_ROUNDER = 1.5 * 2.0**52 + 1023  # adding it rounds to a whole number and biases it as an exponent
_LN2_HIGH, _LN2_LOW = 0.693147180369123816490, 1.90821492927058770002e-10
_LOG2_E = 1 / math.log(2)
_TAYLOR = tuple(1 / math.factorial(power) for power in range(13))


@inlined
def exp(x: Lanes) -> Lanes:
    """e^x to two units in the last place for x up to 709, and 0 below -700."""
    rounded = x * _LOG2_E + _ROUNDER
    doublings = rounded - _ROUNDER
    r = x - doublings * _LN2_HIGH - doublings * _LN2_LOW
    c, r2 = _TAYLOR, r * r
    even = ((((c[12] * r2 + c[10]) * r2 + c[8]) * r2 + c[6]) * r2 + c[4]) * r2 + c[2]
    odd = ((((c[11] * r2 + c[9]) * r2 + c[7]) * r2 + c[5]) * r2 + c[3]) * r2 + c[1]
    return where(x > -700.0, (even * r2 + odd * r + 1.0) * low_bits_as_exponent(rounded), 0.0)


@twin_of(exp)
def _exp(x: Lanes) -> Lanes:
    return np.exp(np.fmax(x, -700.0)) * (x > -700.0)


twin_of(maximum)(np.fmax)
