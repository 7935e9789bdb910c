"""Sorted rows gathered into narrow bins, on which candidate windows can be scored quickly."""

from typing import NamedTuple

import numpy as np

from nearfit.model import Floats, Ints


class Bins(NamedTuple):
    x: Floats  # weighted means
    y: Floats
    weight: Floats
    rows: Floats
    scatter: Floats  # the weighted sum of squares of the noise about the bin's mean


def gather_bins(x: Floats, y: Floats, weights: Floats, most: int) -> Bins:
    """At most ``most`` bins, each both few in rows and short in x; tied rows stay together."""
    if len(x) <= 2 * most:
        return Bins(x, y, weights, np.ones(len(x)), np.zeros(len(x)))
    by_count = x[:: 2 * len(x) // most + 1]
    by_width = np.linspace(x[0], x[-1], most // 2, endpoint=False)
    return _bins(x, y, weights, np.unique(np.searchsorted(x, np.concatenate([by_count, by_width]))))


def _bins(x: Floats, y: Floats, weights: Floats, starts: Ints) -> Bins:
    count = np.diff(starts, append=len(x))

    def sums(values: Floats) -> Floats:
        return np.add.reduceat(weights * values, starts)

    weight, length = np.add.reduceat(weights, starts), x[-1] - x[0] or 1.0
    dx = (x - x[starts].repeat(count)) / length
    mean_dx, mean_y = sums(dx) / weight, sums(y) / weight
    dx -= mean_dx.repeat(count)
    dy = y - mean_y.repeat(count)
    xx, xy, scatter = sums(dx * dx), sums(dx * dy), sums(dy * dy)
    # The curve's slope across a bin is not noise: take it out, and make up its lost freedom.
    sloped = (count > 2) & (xx > 0)
    about_line = np.maximum(scatter[sloped] - xy[sloped] ** 2 / xx[sloped], 0)
    scatter[sloped] = about_line * (count[sloped] - 1) / (count[sloped] - 2)
    centres = np.minimum(x[starts] + mean_dx * length, x[starts + count - 1])
    return Bins(centres, mean_y, weight, count.astype(float), scatter)


def hides_signal(bins: Bins, x: Floats, y: Floats, weights: Floats) -> bool:
    """Whether y varies within bins by clearly more than it does from one x to the next."""
    scatter, starts = bins.scatter.sum(), np.flatnonzero(np.diff(x, prepend=-np.inf))
    if len(starts) < len(x):
        _, y, weights, _, among_ties = _bins(x, y, weights, starts)
        scatter -= among_ties.sum()
    neighbourly = np.mean(np.diff(y) ** 2 / (1 / weights[1:] + 1 / weights[:-1]))
    freedom = len(y) - len(bins.x)
    return bool(scatter / freedom > neighbourly * (1 + 6 / np.sqrt(freedom)))
