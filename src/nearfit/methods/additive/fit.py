"""Additive models by local scoring: backfitting, inside the loop that reweights the rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nearfit.compiler.threads import thread_count
from nearfit.errors import InputError
from nearfit.methods.additive.cells import CHUNK, tabulate
from nearfit.methods.additive.inference import conclude, held_effects
from nearfit.methods.additive.model import AdditiveModel, Effect, offset_of, sum_effects
from nearfit.methods.additive.terms import Terms
from nearfit.methods.outcomes.fit import weight_of_one_row
from nearfit.model import Floats, Sample
from nearfit.options import TERMS, about_x, per_row
from nearfit.smoothing.backfitting import Backfit, Equations, ridged_inverse
from nearfit.smoothing.base import prior_weights, weight_unit
from nearfit.smoothing.families import (
    BINOMIAL,
    GAUSSIAN,
    LONGEST_STEP,
    POISSON,
    Family,
    family_named,
    is_whole,
)
from nearfit.smoothing.family_choice import choose_family
from nearfit.smoothing.reweighting import Working, reweight
from nearfit.smoothing.smoother import typical

_MOST_CHOICES = 10  # passes, after which choices that still waver are fixed
_SETTLED_CHOICE = 0.05  # of the fit's own variance: a pass that moves it less is the last
_SETTLED = 1e-8  # the same, where nothing is chosen
_ROUNDING = 1e-24  # a mean square, for y of size 1


@dataclass(frozen=True, eq=False)
class AdditiveOptions:
    terms: Any = about_x(TERMS)
    family: str | None = None
    exposure: Any = per_row(assumed=1.0)
    n_jobs: int | None = None


def fit_additive(sample: Sample, options: AdditiveOptions) -> AdditiveModel:
    if options.n_jobs is not None:
        thread_count(options.n_jobs)
    exposure = None if options.exposure is None else options.exposure.start
    family = _family(sample, options)
    scoring = _LocalScoring(sample, options, family, offset_of(sample.x, exposure))
    outcome = reweight(scoring.start, scoring.refit, scoring)
    warnings = [scoring.terms.warning()]
    if not outcome.is_settled:
        warnings.append(
            f"The fit had not settled after {outcome.refits} passes, as can happen when the terms "
            "foretell y all but exactly. Use fewer terms, or straight ones."
        )
    model = scoring.model(sample)
    if model.edf > max(model.count - 0.5, 1.5):
        warnings.append(
            f"With only {model.count:,} rows, these terms pass through every one, so the fit may "
            "be all noise. Use fewer terms, or least_squares with a ridge."
        )
    warning = " ".join(filter(None, warnings)) or None
    return replace(model, exposure=exposure, warning=warning)


def _family(sample: Sample, options: AdditiveOptions) -> Family:
    y, has_exposure = sample.y, options.exposure is not None
    if options.family is not None:
        family = family_named(options.family)
    elif has_exposure:
        family = POISSON
    else:
        family = choose_family(sample.x, y) if y.min() < y.max() else GAUSSIAN
    if has_exposure and (
        family is not POISSON or options.exposure.stop > options.exposure.start + 1
    ):
        raise InputError('exposure is one column, and needs family="poisson".')
    family.check(y)
    if family is not GAUSSIAN and (not y.any() or (family is BINOMIAL and y.min() == 1)):
        raise InputError(
            f"y is {y[0]:g} in every row, so a {family.name} fit has no effects to find."
        )
    return family


class _LocalScoring:
    """Each pass finds the exact residuals of the rows, so cells only blur its corrections."""

    most_refits = 60
    _backfit: Backfit

    def __init__(
        self, sample: Sample, options: AdditiveOptions, family: Family, offset: Floats | float
    ) -> None:
        self._x, self._family, self._offset, self._n_jobs = sample.x, family, offset, options.n_jobs
        if family is GAUSSIAN:  # y of about size 1, and weights of at most 1
            centre = typical(sample.y)
            self._y, self._prior = sample.y - centre, prior_weights(sample)
            unit = max(float(self._y.max()), -float(self._y.min())) or 1.0
            self._y /= unit
            self._units = centre, unit, weight_unit(sample)
        else:
            unit = weight_of_one_row(sample, family, options.family is not None)
            self._y, self._units = sample.y, (0.0, 1.0, unit)
            weights = np.ones(len(sample.y)) if sample.weights is None else sample.weights
            self._prior = weights / unit
        # The mean of a 0/1 fixes its variance, but shares may scatter more than their trials imply.
        self._dispersion = 1.0 if family is BINOMIAL and is_whole(sample.y) else None
        # A run of zeros shows no noise, but counts and shares have at least their family's.
        least = float(family is BINOMIAL or (family is POISSON and is_whole(sample.y)))
        self.terms = terms = Terms(sample.x, self._prior, options.terms, self._dispersion, least)
        bends = {term: at for at, term in enumerate(terms.bends)}
        slopes = enumerate(terms.owners, 1)
        self._may_idle = {at: bends.get(term) for at, term in slopes if terms.plans[term].is_chosen}
        self._slopes: Floats = np.zeros(1 + len(terms.owners))
        self._bent: dict[int, tuple[Any, Floats]] = {}  # each bend's basis and coefficients
        self._gram: Floats | None = None
        self._choices_left, self._is_settled = _MOST_CHOICES, False
        self._sum: Floats = np.zeros(len(self._y))  # of the intercept and the effects
        self._effects: list[Effect] = []

    def start(self) -> Floats:
        if self._family is GAUSSIAN:
            return self.refit(Working(self._y, self._prior))  # type: ignore[arg-type]
        assert self._prior is not None
        self._eta = self._family.start(self._y, self._prior)
        y, weights = self._family.working(self._y, self._eta, self._prior)
        return self.refit(Working(y - self._offset, weights))

    def working(self, fitted: Floats) -> Working | None:
        if self._choices_left and self.terms.refine():
            self._gram, self._choices_left = None, max(self._choices_left, 3)
        elif self._is_settled:
            return None
        if self._family is GAUSSIAN:
            return Working(self._y, self._prior)  # type: ignore[arg-type]
        family, prior = self._family, self._prior
        assert prior is not None
        self._eta += np.clip(fitted + self._offset - self._eta, -LONGEST_STEP, LONGEST_STEP)
        y, weights = family.working(self._y, self._eta, prior)
        firth = family.working(
            self._y, self._eta, prior, np.minimum(weights * self._influence, 1)
        ).y
        # The intercept goes unadjusted, so that the fitted values keep the mean of y.
        firth -= self._offset + weights @ (firth - y) / weights.sum()
        return Working(firth, weights)

    def refit(self, working: Working) -> Floats:
        terms, bends = self.terms, list(self.terms.bends.values())
        cells, residuals = [bend.cells for bend in bends], working.y - self._sum
        table = tabulate(
            self._x, terms.straight, cells, residuals, working.weights, self._gram, self._n_jobs
        )
        self._gram = table.gram if self._family is GAUSSIAN else None
        start = np.concatenate([self._slopes, *map(self._bend_at_sites, terms.bends)])
        last = self._backfit if self._effects else None
        fit = self._backfit = Backfit(table, start, last, self._dispersion)
        is_chosen = any(plan.is_chosen for plan in terms.plans)
        if is_chosen and self._choices_left:
            for _ in range(1 if self._effects else 2):  # the first sweep sees the others unfitted
                fit.choose(bends, self._may_idle)
            self._choices_left -= 1
        else:
            weights = (table.gram.diagonal()[place] for place in table.places)
            operators = [bend.operator(weight) for bend, weight in zip(bends, weights, strict=True)]
            fit.solve(Equations(table, operators))
        allowed = (_SETTLED_CHOICE if is_chosen else _SETTLED) * fit.edf * fit.variance
        self._is_settled = (
            bool(self._effects) and fit.moved < allowed + _ROUNDING * table.gram[0, 0]
        )
        self._slopes = fit.values[: table.straight]
        self._bent, self._effects = held_effects(fit, terms)
        self._sum, self._means = sum_effects(self._effects, self._x, self._prior, self._n_jobs)
        self._sum += self._slopes[0]
        if self._family is not GAUSSIAN:
            self._influence = self._rough_influence()
        return self._sum

    def model(self, sample: Sample) -> AdditiveModel:
        family, y, prior, size = self._family, self._y, self._prior, np.exp(self._offset)
        mu = family.mean(self._sum + self._offset)

        def total(values: Floats | float) -> float:
            values = np.broadcast_to(values, y.shape)
            return float(values.sum() if prior is None else values @ prior)

        pearson = np.square(y - mu)
        if family is not GAUSSIAN:
            pearson /= np.maximum(family.variance(mu), 1e-100)
        squares = total(pearson)
        del pearson  # a long fit's memory peaks here
        null = total(family.deviance(y, np.atleast_1d(size * total(y) / total(size))))
        explained = 1 - total(family.deviance(y, mu)) / null if null > 0 else np.nan
        model = conclude(
            self._backfit, self.terms, self._effects, self._means, family, squares, sample
        )
        sigma, freedom = model.root_dispersion, model.count - model.edf
        if family is not GAUSSIAN:
            sigma = (total(np.square(y - mu)) / freedom) ** 0.5 if freedom > 0.5 else np.nan
        model = replace(model, sigma=sigma, explained=explained, known_fitted=mu)
        return model.in_units(*self._units)

    def _bend_at_sites(self, term: int) -> Floats:
        sites = self.terms.bends[term].cells.sites
        if term not in self._bent:
            return np.zeros(len(sites))
        basis, coefficients = self._bent[term]
        return basis.at(coefficients, sites)

    def _rough_influence(self) -> Floats:
        """Each row's leverage per unit of its weight, as if the bends shared nothing."""
        fit, straight = self._backfit, self.terms.straight
        inverse = ridged_inverse(
            fit.table.gram[: fit.table.straight, : fit.table.straight], fit.ridge
        )
        parts = (straight.features(self._x[i : i + CHUNK]) for i in range(0, len(self._x), CHUNK))
        influence = np.concatenate([np.einsum("ij,ij->j", inverse @ part, part) for part in parts])
        bends = zip(self.terms.bends.values(), fit.equations.operators, fit.keep, strict=True)
        for bend, (frame, smoother, *_), kept in bends:
            influence += (kept * np.einsum("ij,ij->i", frame @ smoother, frame))[bend.cells.of_row]
        return influence.clip(0)
