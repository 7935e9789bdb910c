"""Arithmetic that neither rounds nor overflows, where the plain operation would."""

from decimal import Decimal
from typing import Any

import numpy as np

from nearfit.model import Floats

EPSILON = 2.0**-52
to_decimal: Any = np.frompyfunc(Decimal.from_float, 1, 1)  # exact, for each item of an array


def two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """The rounded sum and its rounding error (Knuth)."""
    rounded = a + b
    part_of_b = rounded - a
    return rounded, (a - (rounded - part_of_b)) + (b - part_of_b)


def head(a: Any) -> Any:
    """The leading 26 bits (Veltkamp), so that the product of two heads is exact."""
    # The product is exact, so a compiler that fuses it with the sum changes nothing.
    lifted = a * 134217728.0 + a
    return lifted - (lifted - a)


def on_grid(a: Floats, bound: Floats) -> Floats:
    """``a`` rounded to about 2^-25 of a bound, so that dot products are exact (Ozaki et al.)."""
    rounder = bound * 2.0**28
    return (a + rounder) - rounder


def lengths(a: Floats, axis: int = 0) -> Floats:
    """Euclidean lengths, of numbers whose squares may be out of range."""
    if a.size < 1000:
        return np.hypot.reduce(a, axis=axis, initial=0.0)
    a = np.moveaxis(a, axis, -1)
    with np.errstate(over="ignore"):
        squares = np.einsum("...i,...i->...", a, a)
    if np.all((squares > 1e-280) & (squares < np.inf)):
        return np.sqrt(squares)
    largest = np.abs(a).max(axis=-1)
    scaled = a / np.where(largest > 0, largest, 1.0)[..., None]
    return np.sqrt(np.vecdot(scaled, scaled)) * largest


def unit_scale(size: Any) -> Any:
    """The power of two that brings a size near 1, and so scales without rounding; 1 for 0."""
    return np.ldexp(1.0, -np.maximum(np.frexp(size)[1], -1000))
