"""The default curve on the link's scale. It is scored on bins, so a pass is independent of n."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nearfit.engine.interface import Window
from nearfit.engine.line.engine import LineEngine
from nearfit.methods.average.blend import Blend, blend, with_same_shares
from nearfit.methods.average.fit import Recipe, as_model, average_sites
from nearfit.methods.average.ladder import Candidates, Ladder
from nearfit.methods.average.level import freedom_left, noise_profile
from nearfit.methods.average.model import AverageModel
from nearfit.methods.average.noise import NoiseModel, choose_noise
from nearfit.methods.average.outliers import tame_wild_rows
from nearfit.methods.average.pooling import Pool
from nearfit.methods.average.shares import prediction_cost, share_out
from nearfit.methods.average.sites import Sites, distinct_sites
from nearfit.methods.outcomes.scoring import Scoring
from nearfit.model import INDEPENDENT, Floats, Sample
from nearfit.smoothing.families import POISSON, Family
from nearfit.smoothing.reweighting import Working

_CHOOSING_PASSES = 2  # then the shares are held, so that the loop has one point to settle on
_TOLERANCE = 0.1  # standard errors; what is left after such a step is far less
_EVENTS_IN_START = 10.0  # in each window of the running mean that starts the loop
_CLEAR_EXCESS = 2.0  # standard errors of Pearson's statistic, beyond which y is overdispersed
_LEAST_SCATTER = 0.75  # of the family's own: a working y with less would pass for noise-free
# Events say little, so a wiggle by chance is dearer than for a Gaussian y, and a line on the
# link's scale is harder to refute: a local one, and above all the global one. In log likelihood.
_MORE_PER_EDF, _AGAINST_LINES, _AGAINST_ONE_LINE = 0.35, 1.0, 3.0
_FRAILTIES = np.append(0.0, 4.0 ** np.arange(-2, 5))  # tried, over the mean count of a row
_FOR_FRAILTY = 2.0  # its charge on -2 log likelihood


class Events(NamedTuple):
    """A y for a family: shares or rates, with prior weights that count trials or exposure."""

    family: Family
    x: Floats
    y: Floats
    prior: Floats
    least_dispersion: float  # 0 if y has no natural unit
    is_binary: bool  # if so, a row's mean fixes its variance


def average_events(events: Events, recipe: Recipe) -> tuple[AverageModel, float]:
    """The curve of the working y, and the variance of a factor that each row's mean has."""
    line = LineEngine(events.x[:, 0], Window("uniform", period=recipe.period))
    y, prior = events.y.take(line.order), events.prior.take(line.order)
    wild = tame_wild_rows(line.rows, y, prior / prior.max()) if events.family is POISSON else []
    scorer, least_sd = _Scorer(events), events.least_dispersion**0.5
    found = average_sites(distinct_sites(line.rows, y, prior), recipe, scorer.blend)
    sample, aside = Sample(events.x, events.y, None), np.array(wild, np.int64)
    curve = as_model(found, sample, recipe, line, aside, 0.0, 1.0)
    sigma = least_sd if events.is_binary else float(np.fmax(curve.sigma, least_sd))
    errors = curve.errors._replace(
        noise_sd=np.maximum(curve.errors.noise_sd, least_sd),
        textbook_se=found.errors.textbook_se * sigma,
    )
    choice = curve.choice._replace(
        edf=float(found.blend.leverage.sum()),
        sigma=sigma,
        band_df=scorer.band_df or curve.choice.band_df,
    )
    return replace(curve, errors=errors, choice=choice), scorer.frailty


class _Scorer:
    """Stands in for ``blend``: it repeats it on working values, and judges fits by deviance."""

    _found: Blend
    _sites: Sites  # of the latest working values

    def __init__(self, events: Events) -> None:
        self._events, self._family = events, events.family
        self.frailty, self.band_df = 0.0, 0.0

    def blend(
        self, ladder: Ladder, bins: Sites, kinds: tuple[str, ...], criterion: str
    ) -> tuple[Blend, Sites]:
        self._ladder, self._bins, self._kinds, self._criterion = ladder, bins, kinds, criterion
        self._passes, self._choices, self.frailty = 0, _CHOOSING_PASSES, 0.0
        self._kind = kinds[0]
        self._scoring = Scoring(self._family, bins.y, bins.weight, self._start())
        self._scoring.settle(self._smooth, _TOLERANCE)
        least = self._events.least_dispersion * self._found.weight / self._sites.weight
        variance = np.maximum(
            self._found.variance, least * (1 - self._found.noise.correlation) ** 2
        )
        self.band_df = 1e6 if np.all(variance <= least) else 0.0  # a known dispersion needs no t
        return self._found._replace(variance=variance), self._sites

    def _start(self) -> Floats:
        bins, family = self._bins, self._family
        events = bins.weight * bins.y
        rarer = events.sum() if family is POISSON else min(events.sum(), bins.weight @ (1 - bins.y))
        reach = len(events) * max(_EVENTS_IN_START / (rarer + 1), 0.01)
        pool = Pool(np.array([events, bins.weight]), bool(self._ladder.period))
        near, weight = np.maximum(pool.near(float(reach)), [events, bins.weight])
        return family.start(np.minimum(near / weight, bins.y.max()), weight)

    def _smooth(self, working: Working) -> tuple[Floats, Floats]:
        self._passes += 1
        is_choosing = self._passes <= self._choices
        if is_choosing and self._passes > 1 and self._family is POISSON:
            self.frailty = self._best_frailty()
        self._sites = sites = self._working_sites(working)
        if is_choosing:
            self._found = self._choose(sites)
            self._scoring.may_stop = self._passes == self._choices
        else:
            self._found = with_same_shares(self._found, self._ladder, sites)
        return self._found.values, self._found.leverage

    def _working_sites(self, working: Working) -> Sites:
        """Frailty caps the weight of a large count, as in a negative binomial."""
        bins = self._bins
        damping = 1 / (1 + self.frailty * working.weights / bins.rows)
        scatter = bins.scatter * damping * (bins.weight / working.weights)
        if self._events.is_binary:
            scatter = bins.rows - 1
        return bins._replace(y=working.y, weight=working.weights * damping, scatter=scatter)

    def _choose(self, sites: Sites) -> Blend:
        ladder, bins = self._ladder, self._bins
        candidates = ladder.fit(sites.y, sites.weight)
        noise = NoiseModel(INDEPENDENT, 0.0, (0, 0), 0.0)
        if self._passes == _CHOOSING_PASSES and len(self._kinds) > 1:
            self._kind = self._kind_of_noise(sites, candidates)
            self._choices += (self._kind != INDEPENDENT) * _CHOOSING_PASSES
        if self._kind != INDEPENDENT:
            return blend(ladder, sites, (self._kind,), self._criterion)
        if self._passes == 1:
            noise = choose_noise(sites, candidates, (INDEPENDENT,), ladder.along)
            pilot = candidates.values[noise.pilot], candidates.leverage[noise.pilot]
        else:
            pilot = self._found.values, self._found.leverage
        variance, freedom = self._dispersion(sites, *pilot)
        deviances = self._deviances(candidates, sites) / variance
        cost = prediction_cost(deviances, candidates, bins.rows, self._criterion)
        charge = _MORE_PER_EDF * candidates.leverage
        charge[:, 0] += _AGAINST_LINES / len(sites.x)
        charge[0, 0] += _AGAINST_ONE_LINE / len(sites.x) * (not ladder.period)
        shares = share_out(cost + charge, bool(ladder.period))
        values, leverage = (
            np.einsum("rds,rds->s", shares, part)
            for part in (candidates.values, candidates.leverage)
        )
        cost *= variance
        return Blend(
            sites.weight, candidates, noise, cost, shares, values, leverage, variance, freedom
        )

    def _kind_of_noise(self, sites: Sites, candidates: Candidates) -> str:
        """A run of zeros has smooth working values, but far too little scatter to be noise."""
        least = self._events.least_dispersion
        noise = choose_noise(sites, candidates, self._kinds, self._ladder.along, least)
        squares = sites.weight * (sites.y - candidates.values[noise.pilot]) ** 2
        is_noise = squares.mean() > _LEAST_SCATTER * least
        return noise.kind if is_noise else INDEPENDENT

    def _deviances(self, candidates: Candidates, sites: Sites) -> Floats:
        family = self._family
        damped = sites.weight / family.variance(family.mean(self._scoring.values))
        return damped * np.maximum(family.deviance(self._bins.y, family.mean(candidates.values)), 0)

    def _dispersion(self, sites: Sites, values: Floats, leverage: Floats) -> tuple[Floats, float]:
        """At each site, with its degrees of freedom: the family's own, unless clearly more."""
        freedom, least = freedom_left(sites.rows, leverage), self._events.least_dispersion
        squares = sites.weight * (sites.y - values) ** 2 + sites.scatter
        total, excess = float(freedom.sum()), squares - least * freedom
        if self._events.is_binary or excess.sum() < _CLEAR_EXCESS * least * (2 * total) ** 0.5:
            return np.full(len(squares), least), total
        return np.maximum(noise_profile(squares, freedom, self._ladder.along), least), total

    def _best_frailty(self) -> float:
        """The one under which the residuals are likeliest, each with its own best dispersion."""
        bins, mu = self._bins, self._family.mean(self._scoring.values)
        counts = mu * bins.weight / bins.rows
        freedom = freedom_left(bins.rows, self._found.leverage)
        squares = (bins.weight * (bins.y - mu) ** 2 + bins.scatter) / mu
        frailties = _FRAILTIES / counts.mean()
        ratios, total = 1 + frailties[:, None] * counts, freedom.sum()
        pearson = (squares / ratios).sum(axis=1)
        dispersion = np.maximum(pearson / total, self._events.least_dispersion or 1e-100)
        score = pearson / dispersion + total * np.log(dispersion) + np.log(ratios) @ freedom
        score[0] -= _FOR_FRAILTY
        return float(frailties[score.argmin()])
