"""A bandwidth that varies along x.

Cut x into zones. The fit in a zone depends only on the bandwidth there, so each rung of the ladder
of bandwidths has a cost in each zone: its leave-one-out error, in units of the zone's own noise.
Take exp(-cost) as a likelihood, let the rung take a random walk from zone to zone, and use its
posterior mean, found by the forward-backward algorithm.
"""

import math
from typing import NamedTuple

import numpy as np

from nearfit.methods.auto.bins import Bins
from nearfit.model import Floats, Ints

_REGIONS = 32  # of whole zones; the walk takes one step per region on average
_MOST_ZONES_PER_REGION = 32
_STEP = 1.0  # the mean change of rung in a step
_CHARGE = 1.2  # for each degree of freedom, beyond the 2 that leaving out implies
_TRUST = 0.6  # in the costs; a Gaussian likelihood would give 0.5
_NOISE_BLUR = 1.5  # regions


class Zones(NamedTuple):
    of_bin: Ints
    middles: Floats  # measured from the first bin

    def sums(self, table: Floats) -> Floats:
        """Add up each row of a table with a column for each bin."""
        count = len(self.middles)
        return np.array([np.bincount(self.of_bin, row, count) for row in table], dtype=float)


def cut_zones(bins: Bins) -> Zones:
    """Zones even in the mean of rank and place; more of them as more rows can tell them apart."""
    before, offsets = np.append(0, bins.rows.cumsum()), bins.x - bins.x[0]
    count = _REGIONS * min(math.ceil(math.sqrt(before[-1] / 800)), _MOST_ZONES_PER_REGION)
    rank = sum(before[np.searchsorted(offsets, offsets, side)] for side in ("left", "right")) / 2
    along = count * (rank / before[-1] + offsets / offsets[-1]) / 2
    return Zones(along.astype(np.int64), np.interp(np.arange(count) + 0.5, along, offsets))


def relative_noise(squares: Floats, freedom: Floats) -> Floats:
    """Each zone's noise variance over the mean, shrunk towards 1 as far as chance explains it."""
    zones, regions = len(squares), np.arange(_REGIONS)
    squares, freedom = (part.reshape(_REGIONS, -1).sum(axis=1) for part in (squares, freedom))
    freedom = np.maximum(freedom, 0)
    if not (squares.sum() > 0 and freedom.sum() > 0):
        return np.ones(zones)
    blur = np.exp(-0.5 * (np.subtract.outer(regions, regions) / _NOISE_BLUR) ** 2)
    pooled, near = squares.sum() / freedom.sum(), blur @ freedom
    log_ratio = np.log((blur @ squares / pooled + 0.1) / (near + 0.1))
    by_chance = np.average(2 / (near + 0.1), weights=freedom)
    observed = np.average(log_ratio**2, weights=freedom)
    ratio = np.exp(log_ratio * (1 - min(1.5 * by_chance / (observed + 1e-300), 1)))
    return np.repeat(ratio / np.average(ratio, weights=freedom), zones // _REGIONS)


def mean_rungs(left_out: Floats, edf: Floats, noise: Floats) -> Floats:
    """The mean rung by (degree, zone), from sums of shape (rungs, degrees, zones)."""
    cost = _TRUST * (left_out / noise + _CHARGE * edf)
    likelihood = (np.exp(cost.min(axis=0) - cost) + 1e-200).transpose(2, 0, 1)
    rungs = np.arange(len(cost))
    walk = np.exp(-abs(np.subtract.outer(rungs, rungs)) / _STEP)
    walk *= _REGIONS / len(noise) / walk.sum(axis=1).max()
    walk[rungs, rungs] += 1 - walk.sum(axis=1)

    def sweep(zones: Floats) -> Floats:
        """What the zones before each one say about its rung."""
        beliefs = np.ones_like(zones)
        for zone in range(1, len(zones)):
            belief = beliefs[zone - 1] * zones[zone - 1]
            beliefs[zone] = walk @ (belief / belief.sum(axis=0))
        return beliefs

    posterior = likelihood * sweep(likelihood) * sweep(likelihood[::-1])[::-1]
    return (rungs @ posterior / posterior.sum(axis=1)).T
