"""A binomial or Poisson fit: a curve on the link's scale, which answers on y's own."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from nearfit.engine.terms import monomials
from nearfit.errors import InputError
from nearfit.lazy import lazy
from nearfit.methods.average.model import AverageModel
from nearfit.methods.levels.model import LevelsModel
from nearfit.methods.outcomes.limits import CORRECTION_COSTS, count_limits, skewed, unit_errors
from nearfit.methods.outcomes.wrapper import OverWorkingCurve, WorkingCurve, held_on_knots
from nearfit.model import Floats, Glance, Interval, Ints, Sample
from nearfit.smoothing.families import BINOMIAL, Family
from nearfit.smoothing.intervals import check_band


class Scale(NamedTuple):
    """How a row's variance follows from its mean."""

    weight_unit: float  # the user's weight that counts as one trial, or one unit of exposure
    least_dispersion: float
    trials: float  # or units of exposure, in all the rows
    frailty: float = 0.0  # the variance of a factor in each row's mean


class Goodness(NamedTuple):
    dispersion: float  # Pearson's statistic per degree of freedom
    explained: float  # the share of the deviance about one overall rate
    sigma: float  # of the residuals on y's scale


@dataclass(frozen=True, eq=False)
class FamilyModel(OverWorkingCurve):
    """With ``has_exposure``, that is the last column of every x."""

    curve: WorkingCurve
    distribution: Family
    rows: Sample | None
    has_exposure: bool
    scale: Scale
    known_goodness: Goodness | None = None

    @property
    def family(self) -> str:
        return self.distribution.name

    @lazy
    def fitted(self) -> Floats:
        return self.distribution.mean(self.curve.fitted) * self._split(self.sample.x)[1]

    @lazy
    def leverage(self) -> Floats:
        if not isinstance(self.curve, AverageModel):
            return self.curve.leverage
        weights = self._weights * self.distribution.variance(self.fitted)
        return np.minimum(self.curve.leverage * weights / (1 + self.scale.frailty * weights), 1)

    @lazy
    def goodness(self) -> Goodness:
        if self.known_goodness is not None:
            return self.known_goodness
        return self._goodness(slice(None), 1.0, self.fitted, self.edf)

    @lazy
    def glance(self) -> Glance | None:
        found = self._curve_glance
        return found and found._replace(sigma=self._shown.sigma)

    @lazy
    def _shown(self) -> Goodness:
        """For the summary and the bands: from a sample of the rows, if all would be slow."""
        if not (found := self._curve_glance):
            return self.goodness
        return self._goodness(found.rows, found.stands_for, found.fitted, found.edf)

    def _goodness(self, rows: Ints | slice, stands_for: Any, mu: Floats, edf: float) -> Goodness:
        family, y = self.distribution, self.sample.y[rows]
        weights = self._weights[rows] * stands_for
        exposure = np.broadcast_to(self._split(self.sample.x[rows])[1], len(y))
        flat = exposure * (weights @ y / (weights @ exposure))
        left, whole = (float(weights @ family.deviance(y, mean)) for mean in (mu, flat))
        pearson = float(weights @ ((y - mu) ** 2 / np.maximum(family.variance(mu), 1e-300)))
        freedom = self.count - edf if self.count - edf > 0.5 else math.nan
        return Goodness(
            pearson / freedom,
            max(1 - left / whole, 0.0) if np.ptp(y / exposure) and whole > 0 else math.nan,
            math.sqrt(weights @ (y - mu) ** 2 * self.scale.weight_unit / freedom),
        )

    @property
    def sigma(self) -> float:
        return self.goodness.sigma

    @property
    def dispersion(self) -> float:
        """A row's variance over the family's own. Bands assume no less than the family's."""
        return self._dispersion(self.goodness)

    def _dispersion(self, goodness: Goodness) -> float:
        seen = np.nan_to_num(goodness.dispersion) if self.distribution.has_dispersion else 0.0
        return max(float(seen), self.scale.least_dispersion)

    def predict(self, x: Floats) -> Floats:
        x, exposure = self._split(x)
        return self.distribution.mean(self.curve.predict(x)) * exposure

    def derivative(self, x: Floats, order: int = 1) -> Floats:
        """By the chain rule. The inverse link's derivatives all follow from the variance."""
        if not order:
            return self.predict(x)
        (x, exposure), family, curve = self._split(x), self.distribution, self.curve
        slopes = [curve.derivative(x, k).T for k in range(order, 0, -1)][::-1]
        mu = family.mean(curve.predict(x))
        first, tilt = family.variance(mu), family.variance_slope(mu)
        total = slopes[-1]
        if order == 2:
            total = total + tilt * slopes[0] ** 2
        if order == 3:
            third = tilt**2 - 2 * first * (family is BINOMIAL)
            total = total + 3 * tilt * slopes[0] * slopes[1] + third * slopes[0] ** 3
        return (total * first * exposure).T

    def coefficients(self, x: Floats) -> Floats:
        """The Taylor polynomial of the mean, so that it begins with the prediction."""
        (x, exposure), family = self._split(x), self.distribution
        change = self.curve.coefficients(x)
        axes = len(self.curve.roles.numeric) if isinstance(self.curve, LevelsModel) else x.shape[1]
        mu, change[:, 0] = family.mean(change[:, 0]), 0.0
        first, tilt = family.variance(mu), family.variance_slope(mu)
        factors = 1.0, tilt / 2, (tilt**2 - 2 * first * (family is BINOMIAL)) / 6
        total, power = np.zeros_like(change.T), change.T
        for factor in factors[: self.degree]:
            total += first * factor * power
            power = _product(power, change.T, axes, self.degree)
        total[0] = mu
        return (total * exposure).T

    def interval(
        self, x: Floats, level: float, kind: str, *, derivative: int = 0, method: str = "corrected"
    ) -> Interval:
        (points, exposure), family = self._split(x), self.distribution
        band = check_band(level, kind, derivative, 1)  # the curve knows how many axes it has
        kind = "confidence" if kind == "prediction" else kind
        eta, se, lower, upper = self._on_link(points, level, kind, 0, method)
        mu = family.mean(eta)
        slope, tilt = family.variance(mu) * exposure, family.variance_slope(mu)
        if derivative:
            # The errors of the link's level and of its derivative are taken as unrelated.
            curve = self.derivative(x, derivative).T
            own = [part.T for part in self._on_link(points, level, kind, derivative, method)]
            reach = [
                np.hypot(slope * (own[side] - own[0]), tilt * curve * (upper - lower) / 2)
                for side in (2, 3)
            ]
            se = np.hypot(slope * own[1], tilt * curve * se)
            return Interval(curve.T, se.T, (curve - reach[0]).T, (curve + reach[1]).T)
        if band.kind == "prediction" and family is BINOMIAL:  # of one trial
            return Interval(mu, slope * se, 1.0 * (mu > 1 - band.tail), 1.0 * (mu >= band.tail))
        if band.kind == "prediction":
            dispersion = self._dispersion_at(points, mu * exposure, method)
            lower, upper = count_limits(mu * exposure, se, dispersion, band.tail)
            return Interval(mu * exposure, slope * se, lower, upper)
        if method != "textbook":
            doubt = self._share_from_rows(points, se)
            lower, upper = (eta + skewed(end - eta, tilt * doubt) for end in (lower, upper))
        lower, upper = family.mean(lower), family.mean(upper)
        if method != "textbook":  # all the rows together, with no event, could rule out no more
            unseen = -math.log(band.tail) / self.scale.trials
            upper = np.maximum(upper, -math.expm1(-unseen) if family is BINOMIAL else unseen)
            lower = np.minimum(lower, math.exp(-unseen)) if family is BINOMIAL else lower
        return Interval(mu * exposure, slope * se, lower * exposure, upper * exposure)

    def describe(self) -> list[tuple[str, str]]:
        dispersion, explained = self._dispersion(self._shown), self._shown.explained
        about = "about " * bool(self.glance)
        link = "logit" if self.distribution is BINOMIAL else "log"
        lines = [("Family", f"{self.family}, {link} link" + ", with exposure" * self.has_exposure)]
        for name, words in self._settings():
            is_shape = name == "Curve" and not words.startswith("an average")
            lines.append((name, words + f" on the {link} scale" * is_shape))
        if self.distribution.has_dispersion:
            lines.append(("Dispersion", f"{about}{dispersion:.4g}"))
        if not math.isnan(explained):
            lines.append(("Explained", f"{about}{explained:.1%} of the deviance"))
        return lines

    def extent(self) -> Floats:
        return np.pad(super().extent(), [(0, 0), (0, int(self.has_exposure))], constant_values=1.0)

    def without_rows(self) -> Self:
        curve = held_on_knots(self.curve).without_rows()
        return replace(self, curve=curve, rows=None, known_goodness=self.goodness)

    def _split(self, x: Floats) -> tuple[Floats, Any]:
        if not self.has_exposure:
            return x, 1.0
        if x[:, -1].min() < 0:
            raise InputError(f"exposure cannot be negative, and it holds {x[:, -1].min():g}.")
        return np.ascontiguousarray(x[:, :-1]), x[:, -1]

    @property
    def _weights(self) -> Floats:
        given = self.sample.weights
        return (np.ones(self.count) if given is None else given) / self.scale.weight_unit

    def _dispersion_at(self, x: Floats, mean: Floats, method: str) -> Floats | float:
        """A new count's variance over its mean."""
        curve = self.curve
        if method == "textbook" or not isinstance(curve, AverageModel):
            return self._dispersion(self._shown)
        sd = curve.errors.noise_at(curve.spline.wrap(x[:, 0]))
        return sd**2 * (1 + self.scale.frailty * mean)

    def _on_link(self, x: Floats, level: float, kind: str, order: int, method: str) -> Interval:
        from scipy.special import ndtri

        curve, z = self.curve, -ndtri((1 - level) / 2)
        found = curve.interval(x, level, kind, derivative=order, method=method)
        if isinstance(curve, AverageModel) or (order and isinstance(curve, LevelsModel)):
            return found
        # Residuals cannot show the doubt in a run of zeros, but the family knows it.
        known = unit_errors(curve, x, order)
        if kind == "simultaneous":
            with np.errstate(invalid="ignore", divide="ignore"):
                z = np.fmax(z, np.nan_to_num((found.upper - found.lower) / found.se / 2, posinf=0))
        if method == "textbook" and not isinstance(curve, LevelsModel):
            se = known * math.sqrt(self._dispersion(self._shown))
            return Interval(found.fit, se, found.fit - z * se, found.fit + z * se)
        known *= CORRECTION_COSTS * math.sqrt(self.scale.least_dispersion)
        lower, upper = found.fit - z * known, found.fit + z * known
        se = np.fmax(found.se, known)
        return Interval(found.fit, se, np.fmin(found.lower, lower), np.fmax(found.upper, upper))

    def _share_from_rows(self, x: Floats, se: Floats) -> Floats | float:
        """Of each error. The rest comes of going past the data, and so is not skewed."""
        curve = self.curve
        rows = curve.extent() if isinstance(curve, AverageModel) else curve.sample.x
        inside = np.clip(x, rows.min(axis=0), rows.max(axis=0))
        if self.period or np.array_equal(inside, x):
            return 1.0
        return np.fmin(self._on_link(inside, 0.95, "confidence", 0, "corrected").se / se, 1) ** 2


def _product(a: Floats, b: Floats, columns: int, degree: int) -> Floats:
    """Of two polynomials with a row for each term, less the terms above the degree."""
    powers = monomials(columns, degree)
    place = {tuple(power): term for term, power in enumerate(powers.tolist())}
    product = np.zeros_like(a)
    for i, j in np.argwhere(np.add.outer(*[powers.sum(axis=1)] * 2) <= degree):
        product[place[tuple((powers[i] + powers[j]).tolist())]] += a[i] * b[j]
    return product
