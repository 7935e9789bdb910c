"""Confidence, prediction and simultaneous bands for a local fit.

The corrected band is that of a fit of higher degree in the same windows, whose smoothing bias is
of smaller order (Calonico, Cattaneo and Farrell 2018), with a sandwich variance.
"""

import math

import numpy as np
from scipy import special

from nearfit.engine.interface import Request, Sums, Window
from nearfit.engine.terms import check_term_count
from nearfit.lazy import lazy
from nearfit.model import Floats, Interval, Sample
from nearfit.smoothing.base import prior_weights, weight_unit
from nearfit.smoothing.intervals import Band, tube_quantile
from nearfit.smoothing.noise import Noise, NoiseWindows, measure_noise, rough, without_outliers
from nearfit.smoothing.smoother import Smoother
from nearfit.smoothing.solution import Pass, Solution

_HIGHEST_DEGREE = 4
_LEAST_FREEDOM = 2.0

_TURNS_PER_EDF = 1.8  # the length of the smoother's path on the unit sphere, for any smooth kernel


class Bands:
    """Keeps the residual analysis and the loaded sums, so that later bands are quick."""

    def __init__(self, solution: Solution, sample: Sample) -> None:
        self._solution, self._smoother, self._sample = solution, solution.smoother, sample
        self._degree, self._columns = solution.smoother.degree, sample.x.shape[1]
        self._noises: dict[int, Noise] = {}
        self._loaded: dict[tuple[int, bool], Sums] = {}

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
        self, curve: Floats, x: Floats | None, band: Band, corrected: bool, term: int = 0
    ) -> Interval:
        """The band at x (None for the rows, in the engine's order), reaching at least the curve.

        ``term`` is the coefficient that gives a derivative of the band's order.
        """
        smoother, (_, kind, order), tail = self._smoother, band, band.tail
        degree = self.corrected_degree(order) if corrected else self._degree
        noise, request = self.noise(degree), self._request(degree, term)
        if not noise.freedom:
            return Interval(curve, *np.full((3, len(curve)), np.nan))
        fits = smoother.engine.fit(smoother.place(x).places, self._sums(degree, corrected), request)
        unit, dependence = math.factorial(order) * noise.unit, noise.dependence
        se = unit * fits.se[-1, 0]
        centre, freedom = curve, np.array([noise.freedom])
        if corrected:
            se *= math.sqrt(dependence.curve_factor)
            centre = fits.estimate[-1, 0] * math.factorial(order) + (
                0 if order else self._solution.centre
            )
            # In effect, the estimate rests on 1 / sum(l²) rows.
            local = 1 / np.maximum(fits.se[0, 1] ** 2, 1e-300)
            freedom = np.minimum(np.maximum(local, _LEAST_FREEDOM), noise.freedom)
            if dependence.correlation:
                freedom = 1 / (1 / freedom + 2 * dependence.curve_factor / noise.freedom)
        if kind == "simultaneous":
            length = _TURNS_PER_EDF * noise.edf * math.sqrt(2 * order + 1)
            tail = special.ndtr(-tube_quantile(tail, length))
        half = se * _t_quantile(freedom, tail)
        half += np.maximum(abs(centre - curve) - 1.5 * se, 0) / 2  # a large correction errs too
        if kind == "prediction":
            pooled = np.sqrt(noise.pooled), noise.freedom
            sd, sd_freedom = self._local_noise(x, degree) if corrected else pooled
            sd = sd * self._sd_unit(noise)
            half = np.hypot(half, sd * _t_quantile(np.array([sd_freedom]), tail))
        return Interval(
            curve, se, np.minimum(centre - half, curve), np.maximum(centre + half, curve)
        )

    def within(self, window: Window) -> "Bands":
        """Bands for the same curve, from other windows."""
        sample, request, n_jobs = self._sample, self._smoother.request, self._smoother.n_jobs
        smoother = Smoother(sample.x, prior_weights(sample), window, request, n_jobs)
        narrow = Bands(Solution(Pass.first(smoother, sample.y)), sample)
        narrow._cleaned = self._cleaned
        return narrow

    @property
    def y(self) -> Floats:
        """The solution's y, less the outliers of a robust fit."""
        return self._cleaned[0]

    @property
    def sigma(self) -> float:
        noise = self.noise(self._degree)
        return math.sqrt(noise.pooled) * self._sd_unit(noise)

    def _sd_unit(self, noise: Noise) -> float:
        return noise.unit * math.sqrt(weight_unit(self._sample)) * math.sqrt(self._cleaned[1])

    @lazy
    def _cleaned(self) -> tuple[Floats, float]:
        if not self._solution.refits:
            return self._solution.y, 1.0
        return without_outliers(self._solution, self._noise_windows)

    @lazy
    def _noise_windows(self) -> NoiseWindows:
        return NoiseWindows(self._smoother)

    def _request(self, degree: int, term: int) -> Request:
        request = rough(self._columns, degree, (0, term) if term else (0,))
        if degree == self._degree and not term:
            return request._replace(least_sd=self._smoother.request.least_sd)
        return request

    def _sums(self, degree: int, corrected: bool) -> Sums:
        if (degree, corrected) not in self._loaded:
            noise, weights = self.noise(degree), self._smoother.prior
            noises = (
                [noise.variances, np.ones(len(weights))] if corrected else [noise.pooled / weights]
            )
            sums = self._smoother.load([self.y], weights, self._request(degree, 0), noises)
            self._loaded[degree, corrected] = sums
        return self._loaded[degree, corrected]

    def _local_noise(self, x: Floats | None, degree: int) -> tuple[Floats, float]:
        """The sd of a new y near each x, and its degrees of freedom."""
        noise, windows = self.noise(degree), self._noise_windows
        [variance] = windows.means([noise.variances * self._smoother.prior], x)
        freedom = windows.neighbours * noise.freedom / len(noise.variances)
        freedom /= math.sqrt(noise.dependence.curve_factor)
        return np.sqrt(variance * noise.dependence.noise_factor), max(freedom, 1.0)


def _t_quantile(freedom: Floats, tail: float) -> Floats:
    """Upper t quantiles. Many are read from a table, on which they are smooth in 1 / freedom."""
    freedom = np.maximum(freedom, 0.5)
    if len(freedom) <= 256:
        return -special.stdtrit(freedom, tail)
    inverse = 1 / freedom
    table = np.linspace(inverse.min(), inverse.max(), 256)
    return np.exp(np.interp(inverse, table, np.log(-special.stdtrit(1 / table, tail))))
