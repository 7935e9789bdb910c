"""A linear model with varying coefficients, once its window is settled."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nearfit.engine.interface import Window
from nearfit.engine.sizes import bandwidth_of
from nearfit.errors import HeldWarnings
from nearfit.lazy import lazy
from nearfit.methods.varying.design import Design
from nearfit.methods.varying.windows import Windows
from nearfit.model import Floats, Interval, Ints, Sample, Selection
from nearfit.options import one_of
from nearfit.smoothing.base import WarnsOnce, weight_unit
from nearfit.smoothing.smoother import Reduced
from nearfit.smoothing.systems import Mask, Systems
from nearfit.wording import listed

INTERCEPT = "intercept"
_NO_FREEDOM = 1e-6
_NOISIEST_PILOT = 2.0  # a narrower window's error over the fit's; beyond it, it is trusted less

_Estimate = Callable[["VaryingModel"], Any]  # a model's values, and their variances


class _Rows(NamedTuple):
    """In the input's order. Variances are for a noise variance of 1."""

    coef: Floats  # (terms, n)
    variances: Floats  # (terms, n)
    fitted: Floats
    leverage: Floats
    freedom: Floats  # each row's expected share of the squared residuals


@dataclass(frozen=True, eq=False)
class VaryingModel(WarnsOnce):
    """The sample's x holds a column for each of ``terms``, and then the places."""

    sample: Sample
    terms: tuple[str, ...]
    intercept: bool
    window: Window
    span: float | None = None
    selection: Selection | None = None
    n_jobs: int | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return (INTERCEPT,) * self.intercept + self.terms

    @property
    def count(self) -> int:
        return len(self.sample.y)

    @property
    def bandwidth(self) -> float | Floats | None:
        return None if self.span is not None else bandwidth_of(self.window)

    @property
    def coef(self) -> Floats:
        return self._rows.coef.T

    @lazy
    def stderr(self) -> Floats:
        return (np.sqrt(self._rows.variances) * self._noise(self._design.places)[0]).T

    @property
    def fitted(self) -> Floats:
        return self._rows.fitted

    @property
    def leverage(self) -> Floats:
        return self._rows.leverage

    @property
    def edf(self) -> float:
        return float(self.leverage.sum())

    @property
    def sigma(self) -> float:
        return float(self._noise_so_far[1][-1] * np.sqrt(weight_unit(self.sample)))

    def predict(self, x: Floats) -> Floats:
        return self._values(x)[0]

    def interval(self, x: Floats, level: float, kind: str) -> Interval:
        is_for_new_y = one_of("kind", kind, ("confidence", "prediction")) == "prediction"
        places = self._design.locate(x[:, len(self.terms) :])
        added = is_for_new_y * weight_unit(self.sample)
        return self._band(lambda model: model._values(x), places, level, added)

    def coefficients(self, over: Floats, level: float | None = None) -> Interval:
        """Each part is of shape (places, terms). Without a level, the limits are NaN."""
        places = self._design.locate(over)

        def estimate(model: VaryingModel) -> Floats:
            return model._at(places, lambda systems, _: model._coefficients(systems))

        return Interval(*(part.T for part in self._band(estimate, places, level)))

    def take_warning(self) -> str | None:
        return self._first_warning(
            self._reduced(np.isnan(self.coef).any(axis=1), self._design.places)
        )

    def _reduced(self, is_open: Any, places: Floats) -> Reduced:
        """A record's first windows hold too little past whatever their size, which is no news."""
        if self.window.past and is_open.any():
            times = self._design.places[~np.isnan(self.coef).any(axis=1), 0]
            is_open = is_open & (places[:, 0] >= times.min()) if len(times) else is_open
        return Reduced(int(is_open.sum()), len(is_open))

    def _trouble(self) -> str:
        remedy = f" Use a larger {'span' if self.span else 'bandwidth'} to determine them."
        names = [n for n, c in zip(self.names, self._rows.coef, strict=True) if np.isnan(c).any()]
        return (
            f"cannot determine {f'the coefficient of {listed(names)}' if names else 'every term'}, "
            "as when a column is constant there. Those coefficients are NaN, as are predictions "
            "that need them; the fitted values and the other coefficients are unaffected."
            + (remedy if self.selection is None else "")
        )

    @lazy
    def _design(self) -> Design:
        return Design(self.sample, len(self.terms), self.intercept, bool(self.window.sphere))

    @lazy
    def _windows(self) -> Windows:
        return Windows(self._design, self.window, self.n_jobs)

    @lazy
    def _rows(self) -> _Rows:
        design = self._design
        coefficients, each = np.empty((2, *design.z.shape)), np.empty((3, len(design.y)))
        for at, systems, per_weight in self._windows.solve(None):
            along = systems.along(design.z[:, at])
            prior = design.prior_at(at)
            leverage = prior * per_weight * systems.influence(along)
            freedom = 1 - 2 * leverage + prior * systems.variance(along)
            coefficients[..., at] = self._coefficients(systems)
            each[:, at] = systems.value(along), leverage, freedom
        fitted = each[0] * design.y_scale + design.y_centre
        return _Rows(coefficients[0], coefficients[1], fitted, each[1], each[2])

    def _coefficients(self, systems: Systems) -> Floats:
        """Their values and variances, of shape (2, terms, windows)."""
        readings, added = self._design.readings
        shape = systems.coefficients.shape
        found = [self._read(systems, np.broadcast_to(z[:, None], shape)) for z in readings]
        values = np.stack(found, axis=1)
        values[0] += added
        return values

    def _read(self, systems: Systems, z: Floats) -> Floats:
        """The value at z, less y's centre, and its variance."""
        along = systems.along(z)
        found = np.array([systems.value(along) * self._design.y_scale, systems.variance(along)])
        found[:, systems.cannot_tell(z)] = np.nan
        return found

    def _values(self, x: Floats) -> tuple[Floats, Floats]:
        z, places = self._design.terms_at(x), self._design.locate(x[:, len(self.terms) :])
        values, variances = self._at(places, lambda systems, at: self._read(systems, z[:, at]))
        return values + self._design.y_centre, variances

    def _at(self, places: Floats, read: Callable[[Systems, Ints], Floats]) -> Floats:
        """What is read off each place's window, or if that is too far out, the nearest row's."""

        def answers(points: Floats, chosen: Ints) -> Floats:
            parts = [(at, read(some, chosen[at])) for at, some, _ in self._windows.solve(points)]
            found = np.empty((*parts[0][1].shape[:-1], len(points)))
            for at, part in parts:
                found[..., at] = part
            return found

        def gaps() -> Mask:
            return np.isnan(found[0]).reshape(-1, len(places)).any(axis=0)

        found = answers(places, np.arange(len(places)))
        if len(failed := np.flatnonzero(gaps())):
            engine, nearby = self._windows.smoother.engine, self._windows.nearby
            nearest, distances = nearby.nearest(places[failed])
            sizes = engine.radii(engine.place(places[failed]))
            if (is_out := (distances > 0) & nearby.is_outside(distances, sizes)).any():
                found[..., failed[is_out]] = answers(nearest[is_out], failed[is_out])
            self.warn_once(self._reduced(gaps(), places))
        return found

    def _band(
        self, estimate: _Estimate, places: Floats, level: float | None, added: float = 0.0
    ) -> Interval:
        """A chosen size trades noise for bias, so its limits allow for both."""
        from scipy.special import stdtrit

        (values, variances), (sd, freedom) = estimate(self), self._noise(places)
        se, half = sd * np.sqrt(variances), np.nan
        if level:
            t = stdtrit(freedom, (1 + level) / 2)
            bias = 0.0 if self.selection is None else self._bias(estimate, values, variances)
            half = np.hypot(t * se + bias, t * sd * np.sqrt(added))
        return Interval(values, se, values - half, values + half)

    def _bias(self, estimate: _Estimate, values: Floats, variances: Floats) -> Floats:
        """Twice what a narrower window changes, faded where that one holds too few rows."""
        with HeldWarnings():
            narrow, noisier = estimate(self._half_as_biased)
        most = _NOISIEST_PILOT**2 * variances
        trust = np.divide(most, noisier, out=np.ones(values.shape), where=noisier > most) ** 0.5
        return np.nan_to_num(2 * trust * abs(values - narrow))

    @lazy
    def _half_as_biased(self) -> "VaryingModel":
        """Bias grows with the square of the window's size, or with the size if it is one-sided."""
        window, factor = self.window, 0.5 if self.window.past else 0.5**0.5
        size, stretch = factor * window.size, factor * window.stretch
        return replace(self, window=window._replace(size=size, stretch=stretch))

    def _noise(self, places: Floats) -> tuple[Floats, Floats]:
        """Its sd at the largest weight, and its degrees of freedom, as known at each place."""
        times, sd, freedom = self._noise_so_far
        last = times.searchsorted(places[:, 0], "right") - 1 if self.window.past else -1
        return sd[last], freedom[last]

    @lazy
    def _noise_so_far(self) -> tuple[Floats, Floats, Floats]:
        """In order of time if windows hold only the past, so that the errors do too."""
        design, times = self._design, self._design.places[:, 0]
        squares = ((self.sample.y - self.fitted) / design.y_scale) ** 2
        parts = np.array([squares * design.prior_at(slice(None)), self._rows.freedom])
        if self.window.past:
            order = self._windows.smoother.order
            times, (squares, freedom) = times[order], parts[:, order].cumsum(axis=1)
        else:
            squares, freedom = parts.sum(axis=1, keepdims=True)
        freedom = np.where(freedom > _NO_FREEDOM, freedom, np.nan)
        return times, design.y_scale * np.sqrt(squares / freedom), freedom
