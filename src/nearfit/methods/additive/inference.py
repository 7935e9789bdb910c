"""From solved backfitting equations to effects, with their covariance and their tests."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nearfit.methods.additive.bases import Basis, Knots
from nearfit.methods.additive.model import AdditiveModel, Effect, Training
from nearfit.methods.additive.terms import Terms
from nearfit.methods.average.curve import eased
from nearfit.model import INDEPENDENT, Floats, Sample
from nearfit.smoothing.backfitting import Backfit, Table, end_to_end
from nearfit.smoothing.families import POISSON, Family

_FOR_FLATTENING = 0.5  # of what was flattened away, which counts as a possible bias


class _Coefficients:
    """The layout of all the terms' coefficients, after the intercept, and maps into it."""

    def __init__(self, fit: Backfit, terms: Terms) -> None:
        self._equations, self._terms = fit.equations, terms
        self.bases = [terms.basis(term) for term in range(len(terms.plans))]
        self.places = end_to_end(1, (len(basis.nodes) for basis in self.bases))
        self.lines = np.zeros((self.places[-1].stop, fit.table.straight))
        self.lines[0, 0] = 1.0
        slopes = zip(terms.owners, *terms.straight, strict=True)
        for slope, (term, column, centre, scale) in enumerate(slopes, start=1):
            along = self.bases[term].nodes[:, terms.plans[term].columns.index(column)]
            self.lines[self.places[term], slope] = (along - centre) / scale

    def of(self, solution: Floats, keep: Floats) -> Floats:
        equations = self._equations
        found = self.lines @ solution[: equations.straight]
        bends = zip(self._terms.bends, equations.operators, equations.places, keep, strict=True)
        for term, operator, place, kept in bends:
            found[self.places[term]] += kept * (operator.output @ solution[place])
        return found

    def lifted(self, by_coordinate: Floats) -> Floats:
        """The coefficients of functions that are given by their coordinates in the frames."""
        found = self.lines @ by_coordinate[: self._equations.straight]
        bends = zip(self._terms.bends.items(), self._equations.places, strict=True)
        for (term, bend), place in bends:
            found[self.places[term]] += bend.lift @ by_coordinate[place]
        return found


def held_effects(
    fit: Backfit, terms: Terms
) -> tuple[dict[int, tuple[Basis, Floats]], list[Effect]]:
    """The basis and coefficients of each bend, and the whole effects, which are not yet centred."""
    layout, equations = _Coefficients(fit, terms), fit.equations
    whole = layout.of(fit.solution, fit.keep)
    bent = whole - layout.lines @ fit.solution[: equations.straight]
    effects = []
    for term, (basis, place) in enumerate(zip(layout.bases, layout.places, strict=True)):
        errors, spline = terms.bends[term].errors if term in terms.bends else None, None
        if errors is not None and isinstance(basis, Knots):
            spline = eased(basis.closed(whole[place]), errors, basis.period)
        effects.append(Effect(terms.plans[term], basis, whole[place], spline, errors))
    return {term: (layout.bases[term], bent[layout.places[term]]) for term in terms.bends}, effects


def conclude(
    fit: Backfit,
    terms: Terms,
    effects: Sequence[Effect],
    means: Floats,
    family: Family,
    squares: float,
    sample: Sample,
) -> AdditiveModel:
    """The model in the units of the fit. ``means`` are those of the effects over the rows.

    Bands and tests are those of the fit before anything was flattened, since a term that comes out
    flat is no better known for it.
    """
    layout, equations, rows = _Coefficients(fit, terms), fit.equations, fit.table.rows
    solver = equations.solve(None, fit.ridge, fit.keep)
    smoother, gram = equations.smoothed(solver, fit.keep), equations.gram
    hat = smoother @ gram
    edf = float(hat.trace())
    freedom = rows - 2 * edf + _trace_of_square(smoother, hat, gram)
    variance = squares / freedom if freedom > 1e-6 else math.nan
    variance = terms.dispersion or max(variance, terms.least_dispersion)
    estimator = layout.of(solver, fit.keep)
    influence = layout.lifted(estimator.T)

    whole = np.ones(len(fit.keep))
    if fit.ridge.any() or fit.keep.min(initial=1) < 1:
        estimator = layout.of(equations.solve(None, np.zeros(len(fit.ridge)), whole), whole)
    unflattened = estimator @ equations.framed(fit.sums)
    noisy, noise = _noise(fit, terms)
    biases = _biases(fit, terms, layout, estimator)
    flattened = _FOR_FLATTENING * (unflattened - layout.of(fit.solution, fit.keep))
    centred = _Centring(layout, terms, fit.table)
    estimator, biases = centred(estimator), centred(biases)
    unflattened, flattened = centred(unflattened), centred(flattened)
    sampling = variance * (estimator @ noise @ estimator.T)
    covariance = sampling + biases @ biases.T
    band_df = math.inf if terms.dispersion else freedom

    shares = np.zeros(len(effects))
    np.add.at(shares, np.array(terms.owners, int), hat.diagonal()[1 : equations.straight])
    shares[list(terms.bends)] += [hat.diagonal()[place].sum() for place in equations.places]
    ranks = np.bincount(np.array(terms.owners, int), minlength=len(effects)).astype(float)
    for term, operator in zip(terms.bends, equations.operators, strict=True):
        levels = terms.plans[term].levels
        ranks[term] += len(operator.smoother) - 1 if levels else operator.smoother.trace()
    concluded = []
    for term, (effect, place) in enumerate(zip(effects, layout.places, strict=True)):
        null = covariance if effect.plan.levels == 0 else sampling
        f, p = _test(
            unflattened[place], null[place, place], centred.metrics[term], ranks[term], band_df
        )
        bend = terms.bends.get(term)
        kind = INDEPENDENT if bend is None else bend.noise
        effect = effect.in_units(-means[term], 1.0)
        spline = effect.spline and effect.spline._replace(is_log=family is POISSON)
        effect = replace(effect, spline=spline)
        concluded.append(replace(effect, edf=float(shares[term]), f=f, p=p, noise=kind))
    return AdditiveModel(
        family.name,
        float(fit.solution[0] + means.sum()),
        tuple(concluded),
        covariance + np.outer(flattened, flattened),
        noisy,
        terms.extent,
        rows,
        edf,
        math.sqrt(variance),
        band_df,
        training=Training(sample, influence),
    )


def _trace_of_square(smoother: Floats, hat: Floats, gram: Floats) -> float:
    """Of H'H, for the matrix H that takes the rows' y to their fitted values."""
    return float(np.vdot(hat, gram @ smoother))


def _noise(fit: Backfit, terms: Terms) -> tuple[int | None, Floats]:
    """The term along which the noise is least plain, if any, and the covariance of the sums."""
    equations, bends = fit.equations, list(terms.bends.items())
    oddness = [
        np.average(abs(np.log(bend.mean_noise)) + 0 * bend.cells.rows, weights=bend.cells.rows)
        for _, bend in bends
    ]
    if not any(oddness):
        return None, equations.gram
    oddest = int(np.argmax(oddness))
    (term, bend), place = bends[oddest], fit.table.places[oddest]
    crossed, weight = equations.framed(fit.table.gram[:, place]), fit.table.gram.diagonal()[place]
    return term, equations.gram + (crossed * ((bend.mean_noise - 1) / weight)) @ crossed.T


def _biases(fit: Backfit, terms: Terms, layout: _Coefficients, estimator: Floats) -> Floats:
    """Each term's possible biases, with what the other terms would do to make up for them."""
    equations, found = fit.equations, [np.zeros((len(estimator), 0))]
    weight = fit.table.gram.diagonal()
    parts = zip(equations.operators, equations.places, fit.table.places, strict=True)
    for (term, bend), (operator, place, cells) in zip(terms.bends.items(), parts, strict=True):
        doubt = bend.doubt()
        at_sites = bend.design @ doubt
        shared = equations.gram[:, place].copy()
        shared[place] = 0.0
        framed = (-weight[cells] * operator.frame.T) @ at_sites
        found.append(np.linalg.multi_dot([estimator, shared, framed]))
        found[-1][layout.places[term]] += doubt
    return np.concatenate(found, axis=1)


class _Centring:
    """Moves each term's mean over the rows to the intercept. ``metrics`` give sums of squares."""

    def __init__(self, layout: _Coefficients, terms: Terms, table: Table) -> None:
        cells = dict(zip(terms.bends, table.places, strict=True))
        self._places, self._means, self.metrics = layout.places, [], []
        for term, basis in enumerate(layout.bases):
            if term in cells:
                sites, weight = terms.bends[term].cells.sites, table.gram.diagonal()[cells[term]]
                rows = terms.prior_weight(term)
            else:
                sites = terms.typical_points(term)
                rows = weight = np.ones(len(sites))
            design = basis.design(sites)
            self._means.append(np.average(design, axis=0, weights=rows))
            design -= np.average(design, axis=0, weights=weight)
            self.metrics.append(weight * design.T @ design)

    def __call__(self, coefficients: Floats) -> Floats:
        centred = coefficients.copy()
        for place, weights in zip(self._places, self._means, strict=True):
            mean = weights @ coefficients[place]
            centred[place] -= mean
            centred[0] += mean
        return centred


def _test(
    values: Floats, covariance: Floats, metric: Floats, edf: float, freedom: float
) -> tuple[float, float]:
    """Wald's F, and its p-value, in as many directions as the term can move (Wood 2013)."""
    from scipy.special import chdtrc, fdtrc

    sizes, shapes = np.linalg.eigh(metric)
    root = (shapes * np.sqrt(sizes.clip(0))).T
    if not np.isfinite(spread := root @ covariance @ root.T).all() or not spread.any():
        return math.nan, math.nan
    variances, directions = np.linalg.eigh(spread)
    seen = int(np.count_nonzero(variances > 1e-13 * variances[-1]))
    rank = min(max(math.ceil(edf - 0.05), 1), seen)
    f = float(np.mean((directions[:, -rank:].T @ root @ values) ** 2 / variances[-rank:]))
    return f, float(chdtrc(rank, rank * f) if freedom == math.inf else fdtrc(rank, freedom, f))
