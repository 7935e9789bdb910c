"""Which family a y is of, when the user does not say."""

import math

import numpy as np

from nearfit.model import Floats
from nearfit.smoothing.families import BINOMIAL, GAUSSIAN, POISSON, Family, is_whole

_FEWEST_ROWS = 5  # fewer could be anything, and are best passed through
_MOST_ROWS = 5000  # evenly spaced ones, which show the noise well enough
_LARGEST_COUNT = 2.0**40  # whole numbers beyond it are ids, times or rounded floats
_LEAST_DISPERSION = 0.6  # counts scatter by their mean or more; ratings and rounded curves by less
_CLEAR_GROWTH = 2.5  # standard errors of the rank correlation of scatter with level
_CLEAR_GROWTH_FROM_ZERO = 1.0  # the same if y reaches 0, below which a Gaussian curve would go


def choose_family(x: Floats, y: Floats) -> Family:
    """Binomial for 0 and 1; Poisson for whole y from 0 up whose noise grows with its level."""
    if len(y) < _FEWEST_ROWS or not (_are_counts(y[:64]) and _are_counts(y)):
        return GAUSSIAN
    if y.max() <= 1:
        return BINOMIAL
    some = slice(None, None, len(y) // _MOST_ROWS + 1)
    if not y[some].any():
        return POISSON
    level, squares = _local_scatter(x[some], y[some])
    if not squares.sum() > _LEAST_DISPERSION * level.sum():
        return GAUSSIAN
    level += 0.5  # or a run of zeros would be endless evidence
    fits_better = np.log(np.mean(squares / level) / squares.mean()) + np.log(level).mean() < 0
    growth = _centred_ranks(level) @ _centred_ranks(squares) * math.sqrt(len(level))
    needed = _CLEAR_GROWTH if y.min() else _CLEAR_GROWTH_FROM_ZERO
    return POISSON if fits_better and growth > needed else GAUSSIAN


def _are_counts(y: Floats) -> bool:
    return bool(y.min() >= 0 and y.max() < _LARGEST_COUNT and is_whole(y))


def _local_scatter(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """y's level around each row, and the row's squared noise: among its ties, or its neighbours."""
    if x.shape[1] == 1:
        sites, site, rows = np.unique(x[:, 0], return_inverse=True, return_counts=True)
    else:
        sites, site, rows = np.unique(x, axis=0, return_inverse=True, return_counts=True)
    site = site.ravel()
    means = np.bincount(site, y) / rows
    level, squares = means[site], (y - means[site]) ** 2 * (rows / np.maximum(rows - 1, 1))[site]
    if len(sites) > 2:
        expected, variance = _from_neighbours(sites, means, 1 / rows)
        alone = rows[site] == 1
        expected, variance = expected[site[alone]], variance[site[alone]]
        level[alone] = (y[alone] * variance + expected) / (1 + variance)
        squares[alone] = (y[alone] - expected) ** 2 / (1 + variance)
    return level, squares


def _from_neighbours(sites: Floats, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """Each site's y as the nearest others foretell it, and the variance of that, for noise of 1."""
    if sites.ndim > 1:
        from scipy.spatial import KDTree

        extent = np.ptp(sites, axis=0)
        scaled = (sites - sites[0]) / np.where(extent > 0, extent, 1.0)
        nearest = KDTree(scaled).query(scaled, [2])[1][:, 0]
        return means[nearest], variances[nearest]
    index = np.arange(len(sites))
    before, after = abs(index - 1), index[-1] - abs(index[-2] - index)  # mirrored at the ends
    t = np.full(len(sites), 0.5)
    t[1:-1] = np.diff(sites)[:-1] / (sites[2:] - sites[:-2])
    variance = (1 - t) ** 2 * variances[before] + t**2 * variances[after]
    variance[[0, -1]] *= 2
    return means[before] + t * (means[after] - means[before]), variance


def _centred_ranks(values: Floats) -> Floats:
    """Scaled to a length of 1, unless all are tied."""
    _, place, ties = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (ties.cumsum() - ties / 2 - len(values) / 2)[place]
    return ranks / (math.sqrt(ranks @ ranks) or 1.0)
