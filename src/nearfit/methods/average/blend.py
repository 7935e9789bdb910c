"""The weighted mean of the candidates at the sites, and its error."""

import math
from typing import NamedTuple

import numpy as np

from nearfit.methods.average.ladder import MOST_LEVERAGE, Candidates, Ladder
from nearfit.methods.average.level import ROUNDING, freedom_left, noise_profile
from nearfit.methods.average.noise import NoiseModel, choose_noise
from nearfit.methods.average.shares import prediction_cost, share_out
from nearfit.methods.average.sites import Sites, distinct_sites
from nearfit.model import INDEPENDENT, Floats

_MOST_ROUNDS, _CLEAR_FALL = 4, math.log(0.65)
_FEWEST_TO_BOUND, _BOUND_MARGIN = 6, 3.0  # sites; and over their root, about 1.5 standard errors


class Blend(NamedTuple):
    weight: Floats  # of each site in the candidates
    candidates: Candidates
    noise: NoiseModel
    cost: Floats
    shares: Floats
    values: Floats
    leverage: Floats
    variance: Floats  # of the noise's innovations at each site, for a weight of 1
    freedom: float  # of that estimate

    def mean(self, of_candidates: Floats) -> Floats:
        return np.einsum("rds,rds->s", self.shares, of_candidates)

    def left_over(self, sites: Sites) -> tuple[Floats, Floats]:
        """The weighted squares of each site's residuals, and their degrees of freedom."""
        squares = sites.weight * (sites.y - self.values) ** 2 + sites.scatter
        absorbed = 2 * self.leverage - self.weight * self.mean(self.candidates.variance)
        return squares, np.maximum(sites.rows - absorbed, 1 - MOST_LEVERAGE)

    def bandwidths(self) -> Floats:
        """The geometric mean at each site, with a global fit counted as the widest local one."""
        sizes = self.candidates.bandwidth
        logs = np.log(np.minimum(sizes, 2 * sizes[min(1, len(sizes) - 1)]))
        return np.exp(np.einsum("rds,rs->s", self.shares, logs))


def blend(
    ladder: Ladder, sites: Sites, kinds: tuple[str, ...], criterion: str, least: float = 0.0
) -> Blend:
    """Choose among the kinds of noise, and average the ladder's fits under the winner.

    ``least`` is a variance that the noise is known to reach.
    """
    candidates = ladder.fit(sites.y, sites.weight)
    noise = choose_noise(sites, candidates, kinds, ladder.along, least)
    if noise.excess and np.ptp(sites.weight):  # more rows do not average away what they share
        weight = 1 / (1 / sites.weight + noise.excess)
        least *= float((weight / sites.weight).max())  # it is for the weights that were given
        sites = distinct_sites(sites.x, sites.y, weight)
        candidates = ladder.fit(sites.y, weight)
        noise = choose_noise(sites, candidates, (noise.kind,), ladder.along)
    is_pooled = noise.kind == INDEPENDENT
    rows = sites.rows if is_pooled else np.ones(len(sites.x))
    root_weight = np.sqrt(sites.weight)
    say = np.minimum(ladder.loudness, 1.0)  # rows that hardly count must not choose the windows

    def squared_residuals(values: Floats) -> Floats:
        return noise.whiten((sites.y - values) * root_weight) ** 2

    def measure_noise(values: Floats, leverage: Floats) -> tuple[Floats, float]:
        freedom = say * freedom_left(rows, leverage)
        squares = say * (squared_residuals(values) + (sites.scatter if is_pooled else 0.0))
        return noise_profile(squares, freedom, ladder.along).clip(least), float(freedom.sum())

    variance, _ = measure_noise(candidates.values[noise.pilot], candidates.leverage[noise.pilot])
    variance *= min(max(_most_noise(sites, noise.correlation), least) / variance.mean(), 1.0)
    squares = squared_residuals(candidates.values)
    # What the pilot left may be mostly its own bias. Then the average leaves less, and so on.
    for _ in range(_MOST_ROUNDS):
        assumed = variance
        cost = prediction_cost(squares / assumed, candidates, rows, criterion)
        shares = share_out(say * cost, bool(ladder.period), noise.correlation)
        values, leverage = (
            np.einsum("rds,rds->s", shares, part)
            for part in (candidates.values, candidates.leverage)
        )
        variance, freedom = measure_noise(values, leverage)
        if np.log(variance / assumed).mean() > _CLEAR_FALL:
            break
    cost *= assumed
    return Blend(sites.weight, candidates, noise, cost, shares, values, leverage, variance, freedom)


def with_same_shares(found: Blend, ladder: Ladder, sites: Sites) -> Blend:
    """The same average of the same windows, for other values and weights at the sites."""
    weight = sites.weight / ladder.loudness if found.noise.kind == INDEPENDENT else found.weight
    candidates = ladder.fit(sites.y, weight, same_rungs=True)
    values, leverage = found.mean(candidates.values), found.mean(candidates.leverage)
    return found._replace(weight=weight, candidates=candidates, values=values, leverage=leverage)


def _most_noise(sites: Sites, correlation: float) -> float:
    """A bound from how little y bends from one site to the next, however x is spaced."""
    if len(sites.x) < _FEWEST_TO_BOUND:
        return math.inf
    variances = 1 / sites.weight
    bends = np.diff(sites.y, 2) ** 2 / (variances[2:] + 4 * variances[1:-1] + variances[:-2])
    bends *= 3 * (1 + correlation) / (3 - correlation)  # an AR(1) bends less than it innovates
    tied = max(float(sites.rows.sum()) - len(sites.x), 1.0)
    return (1 + _BOUND_MARGIN / math.sqrt(len(bends))) * max(
        float(bends.mean()), float(sites.scatter.sum()) / tied, ROUNDING
    )
