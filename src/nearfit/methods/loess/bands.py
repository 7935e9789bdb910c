"""How many standard errors wide a band must be."""

import math

import numpy as np

from nearfit.methods.loess.interpolated import Interpolated
from nearfit.model import Ints

_STEPS_PER_CELL = 16


def pointwise_quantile(level: float, freedom: float) -> float:
    from scipy.special import stdtrit

    return -float(stdtrit(freedom, (1 - level) / 2))


def simultaneous_quantile(level: float, freedom: float, length: float) -> float:
    """From the tube formula (Sun and Loader 1994), for a curve of the given ``tube_length``."""
    from scipy.special import stdtr

    def miss(quantile: float) -> float:
        crossings = length / math.pi * (1 + quantile**2 / freedom) ** (-freedom / 2)
        return float(crossings + 2 * stdtr(freedom, -quantile))

    low = high = pointwise_quantile(level, freedom)
    while miss(high) > 1 - level:
        low, high = high, 2 * high
    while high - low > 1e-12 * high:
        middle = (low + high) / 2
        low, high = (middle, high) if miss(middle) > 1 - level else (low, middle)
    return high


def tube_length(surface: Interpolated, orders: Ints) -> float:
    """The angle through which the estimate's weights turn, over the range of a single column."""
    knots = surface.cells.vertices[:, 0].clip(*surface.windows.extremes)
    steps = np.arange((len(knots) - 1) * _STEPS_PER_CELL + 1) / _STEPS_PER_CELL
    grid = np.interp(steps, np.arange(len(knots)), knots)[:, None]
    spread = np.sqrt(surface.covariance(grid, orders, lag=0).clip(min=0))
    scale = spread[:-1] * spread[1:]
    cosines = surface.covariance(grid, orders, lag=1)[scale > 0] / scale[scale > 0]
    return float(np.arccos(cosines.clip(-1, 1)).sum())
