"""The default curve, step by step: sort, summarise, average, and hold the result on knots."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from nearfit.engine.interface import Window
from nearfit.engine.line.engine import LineEngine
from nearfit.methods.average.blend import Blend, blend
from nearfit.methods.average.curve import Errors, hold
from nearfit.methods.average.ladder import Ladder
from nearfit.methods.average.loudness import blend_loud_rows, loudness_of
from nearfit.methods.average.model import AverageModel, Training
from nearfit.methods.average.outliers import PseudoData, tame_wild_rows, without_outliers
from nearfit.methods.average.report import describe, list_candidates
from nearfit.methods.average.sites import Sites, binned, distinct_sites, hides_structure
from nearfit.methods.average.spline import Spline
from nearfit.model import AUTOCORRELATED, NOISES, SHARED, Floats, Ints, Sample
from nearfit.smoothing.base import prior_weights, weight_unit
from nearfit.smoothing.reweighting import reweight
from nearfit.smoothing.smoother import typical

_BINS = 300, 2400, 19_200, 50_000  # tried in turn; the last only if the curve itself needs it
_BINS_PER_BANDWIDTH = 1.5  # with fewer, the bins and not the data set the window
_PRECISE = 1e-12  # a noise variance, for y of size 1, that finer bins could not usefully lower


class Recipe(NamedTuple):
    """What the user has fixed. None leaves a thing to the data."""

    kernel: str | None = None
    degree: int | None = None
    period: float = 0.0
    noise: str | None = None
    criterion: str = "aicc"
    robust: bool = False
    n_jobs: int | None = None


class Averaged(NamedTuple):
    """The result for y of about size 1 and weights of at most 1."""

    blend: Blend
    ladder: Ladder
    bins: Sites
    noise: str
    distinct: int
    spline: Spline
    errors: Errors


def fit_average(sample: Sample, recipe: Recipe) -> AverageModel:
    line = LineEngine(sample.x[:, 0], Window("uniform", period=recipe.period))
    x, y, prior = line.rows, sample.y.take(line.order), prior_weights(sample)
    weights = np.ones(len(y)) if prior is None else prior.take(line.order)
    centre = typical(y)
    y -= centre
    unit = max(float(y.max()), -float(y.min())) or 1.0
    y /= unit
    passes = []
    loudness = None if prior is None else loudness_of(x, y, weights)
    score = None if loudness is None else partial(blend_loud_rows, x, weights, loudness)
    precision = weights if loudness is None else weights / loudness

    def average(values: Floats) -> None:
        passes.append(average_sites(distinct_sites(x, values, weights), recipe, score))

    def refit(working: Floats) -> Floats:
        average(working)
        return passes[-1].spline.at(x)

    if recipe.robust:
        policy, start = PseudoData(x, y, precision), without_outliers(x, y, precision)
        reweight(lambda: refit(start), lambda working: refit(working.y), policy)
        aside = np.flatnonzero(policy.robustness == 0 if passes[1:] else start != y)
    else:
        aside = np.array(tame_wild_rows(x, y, precision), dtype=np.int64)
        average(y)
    return as_model(passes[-1], sample, recipe, line, aside, centre, unit)


def average_sites(
    sites: Sites, recipe: Recipe, score: Callable[..., tuple[Blend, Sites]] | None = None
) -> Averaged:
    """Average on the coarsest bins that hide nothing.

    A family's ``score`` takes the place of ``blend``, and also gives the bins' working values.
    """
    is_tied = sites.rows.sum() > len(sites.x)
    degrees = (1, 2) if recipe.degree is None else (recipe.degree,)
    if len(sites.x) <= 2 and recipe.degree is None:
        degrees = (len(sites.x) - 1,)
    for most in _BINS:
        bins = binned(sites, most)
        is_hiding = bins is not sites and hides_structure(bins, sites)
        if is_hiding and most < _BINS[-2]:
            continue
        kinds = NOISES if bins is sites or is_hiding else NOISES[: 1 + is_tied]
        ladder = Ladder(bins.x, recipe.kernel or "gaussian", degrees, recipe.period, recipe.n_jobs)
        job = ladder, bins, (recipe.noise,) if recipe.noise else kinds, recipe.criterion
        is_unbinned = bins is sites
        found, bins = score(*job) if score else (blend(*job), bins)
        if is_unbinned or _is_resolved(found, bins, sites):
            break
    kind = found.noise.kind
    if is_hiding and kind == SHARED and not recipe.noise:  # by the sites of a bin
        kind = AUTOCORRELATED
    return Averaged(found, ladder, bins, kind, len(sites.x), *hold(found, ladder, bins))


def _is_resolved(found: Blend, bins: Sites, sites: Sites) -> bool:
    """Whether every window spans several bins, unless those hold only a site or two."""
    starts = sites.x.searchsorted(bins.lowest)
    ends = np.append(starts[1:], len(sites.x)) - 1
    is_coarse = found.bandwidths() < _BINS_PER_BANDWIDTH * (sites.x[ends] - bins.lowest)
    return not (is_coarse & (ends > starts + 1) & (found.variance > _PRECISE)).any()


def as_model(
    averaged: Averaged,
    sample: Sample,
    recipe: Recipe,
    line: LineEngine,
    aside: Ints,
    centre: float,
    unit: float,
) -> AverageModel:
    """The result in the user's units."""
    found, ladder, bins, noise, distinct, spline, errors = averaged
    spline = spline._replace(values=spline.values * unit + centre, slopes=spline.slopes * unit)
    fitted = np.empty(len(sample.y))
    fitted[line.order] = spline.at(line.rows)
    choice = describe(found, ladder, bins, noise, distinct)
    sd_unit = unit * math.sqrt(weight_unit(sample))
    errors = errors._replace(
        se=errors.se * unit,
        textbook_se=errors.textbook_se * choice.sigma * unit,
        noise_sd=errors.noise_sd * sd_unit,
        ceiling=errors.ceiling * unit,
    )
    training = Training(sample, bins.lowest, found.leverage / bins.weight, line.order[aside])
    choice = choice._replace(
        sigma=choice.sigma * sd_unit, robust=recipe.robust, set_aside=len(aside)
    )
    selection = list_candidates(found, ladder, bins, recipe.criterion, unit)
    model = AverageModel(spline, errors, choice, selection, training, fitted)
    if len(aside):  # they have no leverage
        model = replace(model, choice=choice._replace(edf=float(model.leverage.sum())))
    return model
