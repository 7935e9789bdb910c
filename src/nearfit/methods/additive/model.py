"""An additive model once it is fitted: effects on knots, and the covariance of all their values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from nearfit.compiler.threads import run_chunks
from nearfit.errors import InputError
from nearfit.lazy import lazy
from nearfit.methods.additive.bases import Basis, Knots
from nearfit.methods.additive.cells import CHUNK
from nearfit.methods.average.curve import Errors
from nearfit.methods.average.spline import Spline, monotone
from nearfit.methods.outcomes.fit import checked_exposure
from nearfit.methods.outcomes.limits import count_limits
from nearfit.model import INDEPENDENT, Floats, Interval, Sample, TermPlan
from nearfit.smoothing.backfitting import end_to_end
from nearfit.smoothing.detachable import Detachable
from nearfit.smoothing.families import FAMILIES, GAUSSIAN, POISSON, Family
from nearfit.smoothing.intervals import check_band, tube_quantile

_DESIGN_CELLS = 1 << 19  # of a design matrix at a time
_STEPS_PER_KNOT = 4  # at which the turning of a curve's errors is measured


@dataclass(frozen=True, eq=False)
class Effect:
    """One term, on the link's scale."""

    plan: TermPlan
    basis: Basis
    values: Floats
    spline: Spline | None = None  # a chosen curve, eased across gaps
    errors: Errors | None = None  # its own, which tell how doubt grows away from the rows
    edf: float = math.nan
    f: float = math.nan
    p: float = math.nan
    noise: str = INDEPENDENT

    def at(self, points: Floats, order: int = 0) -> Floats:
        if isinstance(self.basis, Knots):
            return (self.spline or self.basis.spline(self.values)).at(points[:, 0], order)
        return self.basis.at(self.values, points)

    def doubt(self, points: Floats, order: int = 0) -> Floats | float:
        """The variance that gaps and the ends add to what the knots' errors explain."""
        if self.errors is None or self.spline is None:
            return 0.0
        errors, x = self.errors, self.spline.wrap(points[:, 0])
        grown = errors.at(x, 0, errors.se)
        plain = monotone(errors.knots, errors.se).at(x.clip(*errors.knots[[0, -1]]))
        added = np.maximum(grown**2 - plain**2, 0)
        return added / np.interp(x, errors.knots, errors.length) ** (2 * order) if order else added

    def in_units(self, shift: float, unit: float) -> Self:
        spline, errors = self.spline, self.errors
        if spline is not None and errors is not None:
            spline = spline._replace(
                values=spline.values * unit + shift, slopes=spline.slopes * unit
            )
            errors = errors._replace(se=errors.se * unit, ceiling=errors.ceiling * unit)
        return replace(self, values=self.values * unit + shift, spline=spline, errors=errors)


class Training(NamedTuple):
    sample: Sample
    influence: Floats  # a row's leverage is its weight times this quadratic form of its design


@dataclass(frozen=True, eq=False)
class AdditiveModel(Detachable[Training]):
    family: str
    intercept: float
    effects: tuple[Effect, ...]
    covariance: Floats  # of the intercept and each effect's values, over ``unit`` squared
    noisy: int | None  # the effect along which the noise's size changes
    ranges: Floats  # (2, columns)
    count: int
    edf: float
    root_dispersion: float
    band_df: float
    unit: float = 1.0
    sigma: float = math.nan  # of the residuals on y's scale
    explained: float = math.nan  # the share of the deviance
    exposure: int | None = None  # its column
    training: Training | None = None
    known_fitted: Floats | None = field(default=None, repr=False)
    warning: str | None = None

    selection = None

    def in_units(self, centre: float, unit: float, weight_unit: float) -> Self:
        (sample, influence), scale = self._training, unit * math.sqrt(weight_unit)
        return replace(
            self,
            intercept=self.intercept * unit + centre,
            effects=tuple(effect.in_units(0.0, unit) for effect in self.effects),
            root_dispersion=self.root_dispersion * scale if self._family.has_dispersion else 1.0,
            sigma=self.sigma * scale,
            unit=unit,
            training=Training(sample, influence / weight_unit),
            known_fitted=self.fitted * unit + centre,
        )

    @lazy
    def leverage(self) -> Floats:
        sample, influence = self._training
        weights = self._family.variance(self.fitted)
        weights = weights if sample.weights is None else weights * sample.weights
        return (weights * self._quadratic_form(sample.x, influence)).clip(0, 1)

    def predict(self, x: Floats) -> Floats:
        return self._family.mean(self.link(x))

    def link(self, x: Floats) -> Floats:
        return sum_effects(self.effects, x)[0] + (self.intercept + offset_of(x, self.exposure))

    def interval(self, x: Floats, level: float, kind: str) -> Interval:
        """Formed on the link's scale, so its limits are values that the mean can take."""
        if kind == "simultaneous":
            raise InputError(
                "A simultaneous band is for one curve at a time: "
                'use effect(term, at, kind="simultaneous").'
            )
        band, family, eta = check_band(level, kind, 0, 1), self._family, self.link(x)
        variance = self._quadratic_form(x, self.covariance).clip(0)
        se = self._with_doubt(variance, [(one, x[:, one.plan.columns]) for one in self.effects])
        quantile, mu = self._quantile(band.tail), family.mean(eta)
        half = quantile * se
        if kind == "prediction":
            if family is not GAUSSIAN:
                return self._new_outcomes(x, mu, se, band.tail)
            half = np.hypot(half, quantile * self._noise_sd(x))
        return Interval(mu, se * family.variance(mu), *map(family.mean, (eta - half, eta + half)))

    def effect(self, term: int, points: Floats, level: float, kind: str, order: int) -> Interval:
        effect, place = self.effects[term], self._places[term]
        band, basis = check_band(level, kind, order, len(effect.plan.columns)), effect.basis
        covariance, step = self.covariance[place, place], _DESIGN_CELLS // len(effect.values) + 1
        designs = (basis.design(points[i : i + step], order) for i in range(0, len(points), step))
        variance = np.concatenate([_form(design, covariance) for design in designs]).clip(0)
        se = self._with_doubt(variance, [(effect, points)], order)
        quantile = self._quantile(band.tail)
        if kind == "simultaneous" and isinstance(basis, Knots):
            quantile = tube_quantile(band.tail, _turning(basis, covariance, order), self.band_df)
        elif kind == "simultaneous":  # Bonferroni's
            quantile = self._quantile(band.tail / len(effect.values))
        values = effect.at(points, order)
        return Interval(values, se, values - quantile * se, values + quantile * se)

    def take_warning(self) -> str | None:
        return self.warning

    def extent(self) -> Floats:
        """The ends of each column, with every level of those that hold labels."""
        levels = {one.plan.columns[0]: one.plan.levels for one in self.effects if one.plan.levels}
        rows = np.arange(max([2, *levels.values()]))
        points = self.ranges[rows % 2]
        for column, count in levels.items():
            points[:, column] = rows % count
        return points

    def _with_doubt(
        self, variance: Floats, parts: Sequence[tuple[Effect, Floats]], order: int = 0
    ) -> Floats:
        for effect, points in parts:
            variance = variance + effect.in_units(0.0, 1 / self.unit).doubt(points, order)
        return self.unit * np.sqrt(variance)

    def _quantile(self, tail: float) -> float:
        from scipy.special import stdtrit

        return -float(stdtrit(self.band_df, tail))

    def _noise_sd(self, x: Floats) -> Floats | float:
        effect = None if self.noisy is None else self.effects[self.noisy]
        if effect is None or effect.errors is None or effect.spline is None:
            return self.root_dispersion
        along = effect.spline.wrap(x[:, effect.plan.columns[0]])
        return self.root_dispersion * effect.errors.noise_at(along)

    def _new_outcomes(self, x: Floats, mu: Floats, se: Floats, tail: float) -> Interval:
        if self._family is not POISSON:
            raise InputError('A new y is 0 or 1, so it has no band. Use kind="confidence".')
        dispersion = self._noise_sd(x) ** 2 + np.zeros(len(mu))
        dispersion = dispersion.clip(min(self.root_dispersion**2, 1.0))
        return Interval(mu, mu * se, *count_limits(mu, se, dispersion, tail))

    def _quadratic_form(self, x: Floats, matrix: Floats) -> Floats:
        def of_some(start: int, stop: int) -> Floats:
            parts = (one.basis.design(x[start:stop, one.plan.columns]) for one in self.effects)
            return _form(np.column_stack([np.ones(stop - start), *parts]), matrix)

        return np.concatenate(run_chunks(of_some, len(x), _DESIGN_CELLS // len(matrix) + 1, 1))

    @lazy
    def _places(self) -> list[slice]:
        return end_to_end(1, (len(effect.values) for effect in self.effects))

    @property
    def _family(self) -> Family:
        return FAMILIES[self.family]


def sum_effects(
    effects: Sequence[Effect], x: Floats, weights: Floats | None = None, n_jobs: int | None = None
) -> tuple[Floats, Floats]:
    """Their sum at each row, and each one's weighted mean."""
    total = np.zeros(len(x))

    def add(start: int, stop: int) -> list[float]:
        sums, columns = [], x[start:stop].T.copy()
        for effect in effects:
            if effect.values.any():
                values = effect.at(columns[list(effect.plan.columns)].T)
                total[start:stop] += values
                sums.append(
                    float(values.sum() if weights is None else values @ weights[start:stop])
                )
            else:
                sums.append(0.0)
        return sums

    sums = np.sum(run_chunks(add, len(x), CHUNK, n_jobs), axis=0)
    return total, sums / (len(x) if weights is None else weights.sum())


def offset_of(x: Floats, exposure: int | None) -> Floats | float:
    return 0.0 if exposure is None else np.log(checked_exposure(x[:, exposure]))


def _form(design: Floats, matrix: Floats) -> Floats:
    return np.einsum("ij,ij->i", design @ matrix, design)


def _turning(basis: Knots, covariance: Floats, order: int) -> float:
    """The angle through which a curve's errors turn, from end to end."""
    count = len(basis.knots)
    x = np.interp(
        np.linspace(0, count - 1, 16 + _STEPS_PER_KNOT * count), range(count), basis.knots
    )
    design = basis.design(x[:, None], order)
    spread = design @ covariance
    sds = np.sqrt(np.einsum("ij,ij->i", spread, design).clip(1e-150))
    cosines = np.einsum("ij,ij->i", spread[1:], design[:-1]) / (sds[1:] * sds[:-1])
    return float(np.arccos(cosines.clip(-1, 1)).sum())
