"""Confidence, prediction and simultaneous bands for a local fit.

The corrected band is that of a fit of higher degree in the same windows, whose smoothing bias is
of smaller order (Calonico, Cattaneo and Farrell 2018), with a sandwich variance.
"""

import math
from typing import Any

import numpy as np
from scipy import special

from nearfit.engine.interface import Request, Window, stack_channels
from nearfit.engine.paths import prepare
from nearfit.engine.terms import check_term_count
from nearfit.lazy import lazy
from nearfit.model import Floats, Interval
from nearfit.smoothing.noise import Noise, NoiseWindows, measure_noise, rough, without_outliers
from nearfit.smoothing.smoother import Rules, Smoother

_HIGHEST_DEGREE = 4
_LEAST_FREEDOM = 2.0

_TURNS_PER_EDF = 1.8  # the length of the smoother's path on the unit sphere, for any smooth kernel


class Bands:
    """Keeps the residual analysis and the loaded sums, so that later bands are quick."""

    def __init__(self, smoother: Smoother, window: Window, degree: int, n_jobs: int | None) -> None:
        self._smoother, self._window, self._degree = smoother, window, degree
        self._n_jobs = n_jobs
        self._columns = smoother.sample.x.shape[1]
        self._noises: dict[int, Noise] = {}
        self._sources: dict[tuple[int, bool], Any] = {}

    def noise(self, degree: int) -> Noise:
        if degree not in self._noises:
            self._noises[degree] = measure_noise(self._smoother, self.y, self._request(degree, 0))
        return self._noises[degree]

    def corrected_degree(self, order: int = 0) -> int:
        """The next degree whose bias is of higher order, if the data leave it any freedom."""
        degree = max(start + 2 * (max(self._degree - start, 0) // 2 + 1) for start in (0, order))
        degree = min(degree, _HIGHEST_DEGREE)
        if self._columns > 1:
            degree = max(min(degree, 3), self._degree + 1, order)
        check_term_count(self._columns, degree, 'Use method="textbook".')
        return degree if self.noise(degree).freedom >= _LEAST_FREEDOM else max(self._degree, order)

    def around(
        self,
        curve: Floats,
        x: Floats | None,
        level: float,
        kind: str,
        corrected: bool,
        order: int = 0,
        term: int = 0,
    ) -> Interval:
        """The band at x (None for the rows, in the engine's order), reaching at least the curve.

        ``term`` is the coefficient that gives a derivative of the given order.
        """
        smoother = self._smoother
        degree = self.corrected_degree(order) if corrected else self._degree
        noise, request = self.noise(degree), self._request(degree, term)
        if not noise.freedom:
            return Interval(curve, *np.full((3, len(curve)), np.nan))
        fits = smoother.engine.fit(smoother.place(x), self._source(degree, corrected), request)
        unit, dependence = math.factorial(order) * noise.unit, noise.dependence
        se = unit * fits.se[-1, 0]
        centre, freedom = curve, np.array([noise.freedom])
        if corrected:
            se *= math.sqrt(dependence.curve_factor)
            centre = fits.estimate[-1, 0] * math.factorial(order) + (
                0 if order else smoother.centre
            )
            # In effect, the estimate rests on 1 / sum(l²) rows.
            local = 1 / np.maximum(fits.se[0, 1] ** 2, 1e-300)
            freedom = np.minimum(np.maximum(local, _LEAST_FREEDOM), noise.freedom)
            if dependence.correlation:
                freedom = 1 / (1 / freedom + 2 * dependence.curve_factor / noise.freedom)
        tail = (1 - level) / 2
        if kind == "simultaneous":
            tail = _tube_tail(tail, _TURNS_PER_EDF * noise.edf * math.sqrt(2 * order + 1))
        half = se * _t_quantile(freedom, tail)
        half += np.maximum(abs(centre - curve) - 1.5 * se, 0) / 2  # a large correction errs too
        if kind == "prediction":
            sd, sd_freedom = self._local_noise(x, degree) if corrected else _pooled(noise)
            sd = sd * self._sd_unit(noise)
            half = np.hypot(half, sd * _t_quantile(np.array([sd_freedom]), tail))
        return Interval(
            curve, se, np.minimum(centre - half, curve), np.maximum(centre + half, curve)
        )

    def within(self, window: Window) -> "Bands":
        """Bands for the same curve, from other windows."""
        smoother = self._smoother
        engine = prepare(smoother.sample.x, window, self._n_jobs)
        plain = Smoother(engine, smoother.sample, self._degree, Rules())
        narrow = Bands(plain, window, self._degree, self._n_jobs)
        vars(narrow)["_cleaned"] = self._cleaned
        return narrow

    @property
    def y(self) -> Floats:
        """The smoother's y, less the outliers of a robust fit."""
        return self._cleaned[0]

    @property
    def sigma(self) -> float:
        noise = self.noise(self._degree)
        return math.sqrt(noise.pooled) * self._sd_unit(noise)

    def _sd_unit(self, noise: Noise) -> float:
        return noise.unit * math.sqrt(self._smoother.weight_unit) * math.sqrt(self._cleaned[1])

    @lazy
    def _cleaned(self) -> tuple[Floats, float]:
        smoother = self._smoother
        if len(smoother.passes) == 1:
            return smoother.y, 1.0
        return without_outliers(smoother, self._noise_windows)

    @lazy
    def _noise_windows(self) -> NoiseWindows:
        return NoiseWindows(self._smoother, self._window.period, self._n_jobs)

    def _request(self, degree: int, term: int) -> Request:
        request = rough(self._columns, degree, (0, term) if term else (0,))
        if degree == self._degree and not term:
            return request._replace(least_sd=self._smoother.request.least_sd)
        return request

    def _source(self, degree: int, corrected: bool) -> Any:
        if (degree, corrected) not in self._sources:
            noise, weights = self.noise(degree), self._smoother.prior
            noises = (
                [noise.variances, np.ones(len(weights))] if corrected else [noise.pooled / weights]
            )
            channels = stack_channels(weights, [self.y], noises)
            source = self._smoother.engine.load(channels, self._request(degree, 0))
            self._sources[degree, corrected] = source
        return self._sources[degree, corrected]

    def _local_noise(self, x: Floats | None, degree: int) -> tuple[Floats, float]:
        """The sd of a new y near each x, and its degrees of freedom."""
        noise, windows = self.noise(degree), self._noise_windows
        [variance] = windows.means([noise.variances * self._smoother.prior], x)
        freedom = windows.neighbours * noise.freedom / len(noise.variances)
        freedom /= math.sqrt(noise.dependence.curve_factor)
        return np.sqrt(variance * noise.dependence.noise_factor), max(freedom, 1.0)


def _pooled(noise: Noise) -> tuple[Any, float]:
    return math.sqrt(noise.pooled), noise.freedom


def _t_quantile(freedom: Floats, tail: float) -> Floats:
    """Upper t quantiles. Many are read from a table, on which they are smooth in 1 / freedom."""
    freedom = np.maximum(freedom, 0.5)
    if len(freedom) <= 256:
        return -special.stdtrit(freedom, tail)
    inverse = 1 / freedom
    table = np.linspace(inverse.min(), inverse.max(), 256)
    return np.exp(np.interp(inverse, table, np.log(-special.stdtrit(1 / table, tail))))


def _tube_tail(tail: float, length: float) -> float:
    """The pointwise tail that leaves ``tail`` for the whole curve (Sun and Loader 1994)."""
    critical = np.linspace(10, 0, 2001)
    pointwise = special.ndtr(-critical)
    anywhere = pointwise + length / (2 * np.pi) * np.exp(-(critical**2) / 2)
    return float(np.interp(tail, anywhere, pointwise))
