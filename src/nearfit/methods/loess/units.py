"""The coordinates in which loess measures distance and cuts cells."""

import math
from typing import NamedTuple

import numpy as np

from nearfit.engine.sizes import column_ranges
from nearfit.model import Floats

_TRIM = 0.1  # of the rows at each end, as in R
FAR = 1e4  # ranges from 0, beyond which dividing x would cost digits


class Units(NamedTuple):
    """The map (x - origin) / divisor.

    On a grid, rounding decides which column a cell is cut along. So the origin stays at 0 and
    the division is R's own, unless a column lies far from 0.
    """

    origin: Floats
    divisor: Floats

    def apply(self, x: Floats) -> Floats:
        points = np.empty(x.shape)
        for column, (origin, divisor) in enumerate(zip(self.origin, self.divisor, strict=True)):
            values = x[:, column] - origin if origin else x[:, column]
            np.divide(values, divisor, out=points[:, column])
        return points


def choose_units(x: Floats, normalize: bool, is_local: list[bool]) -> Units:
    """Trimmed standard deviations, or else powers of two, which change no digit."""
    low, high = column_ranges(x)
    extent = high - low
    origin = np.where(abs(low) > FAR * extent, low, 0.0)
    if not normalize:
        extent = np.where(is_local, extent[is_local].max(), extent)
    divisor = np.ldexp(1.0, np.frexp(extent)[1])
    if normalize and x.shape[1] > 1:
        divisor *= [_trimmed_sd(column) for column in Units(origin, divisor).apply(x).T]
    return Units(origin, divisor)


def _trimmed_sd(column: Floats) -> float:
    """Where trimming leaves one value, the plain standard deviation; for a constant column, 1."""
    ordered, trim = np.sort(column), math.ceil(_TRIM * len(column))
    for values in ordered[trim:-trim], ordered:
        if len(values) and values[0] < values[-1]:
            # Summed in extended precision where there is any, so that it rounds as R's does.
            extended = values.astype(np.longdouble)
            extended -= float(extended.mean())
            return math.sqrt(extended @ extended / (len(values) - 1))
    return 1.0
