"""Confidence, prediction and simultaneous bands for a local fit.

The corrected band is the curve plus and minus a multiple of its root mean squared error: a sandwich
variance, and the bias that shows against a pilot fit of higher degree.
"""

import math

import numpy as np
from scipy import special

from nearfit.engine.interface import LocalFits, Request, Sums, Window, ask, positions
from nearfit.engine.terms import term_count
from nearfit.lazy import lazy
from nearfit.model import INDEPENDENT, Floats, Interval, Ints, Sample
from nearfit.smoothing.base import prior_weights, weight_unit
from nearfit.smoothing.intervals import Band, tube_quantile
from nearfit.smoothing.noise import (
    LEAST_FREEDOM,
    Noise,
    NoiseWindows,
    Residuals,
    measure_noise,
    measure_residuals,
    sites_of_rows,
    usual,
    without_outliers,
)
from nearfit.smoothing.polls import Poll
from nearfit.smoothing.smoother import Smoother
from nearfit.smoothing.solution import Solution

_HIGHEST_DEGREE = 4
_WORST_CONDITION = 1e7  # a variance loses twice the digits that an estimate does
_MOST_PILOT_TERMS = 300  # in several columns; the cost grows with their square
_LEAST_PILOT_FREEDOM = 0.25  # of the rows; a pilot that leaves less tells little of the noise
_NOISIEST_PILOT = 2.0  # its standard error over the curve's; beyond it, it is trusted less
_BORROWED_ROWS = 6.0  # the weight of the noise further off, against that in the window
_TURNS_PER_EDF = 1.8  # the length of the smoother's path on the unit sphere, for any smooth kernel


class Bands:
    """Keeps the residual analysis and the loaded sums, so that later bands are quick.

    A ``kind`` of None is chosen. The pilot is fitted in the curve's windows, or in ``narrower``.
    With a ``poll``, the noise is measured at those rows alone.
    """

    def __init__(
        self,
        solution: Solution,
        sample: Sample,
        kind: str | None,
        narrower: Window | None,
        poll: Poll | None,
    ) -> None:
        self._solution, self._smoother, self._sample = solution, solution.smoother, sample
        self._degree, self._columns = solution.smoother.degree, sample.x.shape[1]
        self._kind, self._narrower, self._poll = kind, narrower, poll
        self._pilot_sums: dict[int, Sums] = {}

    def textbook(self, curve: Floats, x: Floats | None, band: Band, term: int) -> Interval:
        """The band at x (None for the rows, in the engine's order).

        ``term`` is the coefficient that gives a derivative of the band's order.
        """
        residuals = self._own_residuals
        if not residuals.freedom:
            return Interval(curve, *np.full((3, len(curve)), np.nan))
        se = self._fit(self._textbook_sums, x, term).se[-1, 0]
        se = se * math.factorial(band.order) * residuals.unit * math.sqrt(residuals.pooled)
        spread = np.hypot(se, self.sigma) if band.kind == "prediction" else se
        half = spread * _t_quantile(np.array([residuals.freedom]), _tail(band, residuals.edf))
        return Interval(curve, se, curve - half, curve + half)

    def corrected(self, curve: Floats, x: Floats | None, band: Band, term: int) -> Interval:
        """Takes what ``textbook`` does."""
        residuals, noise, memory = self._residuals, self.noise, self.noise.memory
        if not residuals.freedom:
            return Interval(curve, *np.full((3, len(curve)), np.nan))
        fits = self._fit(self._corrected_sums, x, term)
        sandwich, borrowed, plain = fits.se[-1, :3]
        rows = 1 / np.maximum(fits.se[0, 3] ** 2, 1e-300)  # those that the estimate rests on
        if self._poll:  # the polled rows' weight in a window is more or less than its due
            sandwich = sandwich * _ratio(plain, fits.se[-1, 4])
            rows = rows * _ratio(fits.se[0, 4], fits.se[0, 2]) ** 4
        own = rows / (rows + _BORROWED_ROWS)
        se = np.hypot(np.sqrt(own) * sandwich, np.sqrt(1 - own) * borrowed)
        scale = math.factorial(band.order)
        se *= scale * residuals.unit * math.sqrt(memory.curve_factor)
        bias = np.zeros(len(se))
        if band.with_bias:
            bias = scale * abs(self._bias(curve / scale, x, band.order, term, plain))
        se = np.hypot(se, bias)
        if not band.order:
            se = np.minimum(se, self._ceiling(curve, x))
        freedom = np.minimum(rows + _BORROWED_ROWS, noise.freedom)
        half = se * _t_quantile(freedom, _tail(band, residuals.edf))
        # Doubt about the memory is common to all points, so it does not grow with their number.
        if memory.freedom < math.inf:
            half *= _quantile(band, residuals.edf, memory.freedom) / _quantile(band, residuals.edf)
        if band.kind == "simultaneous":  # somewhere, the bias and the largest error fall together
            half += np.minimum(bias, se)
        if band.kind == "prediction":
            half = np.hypot(half, self._noise_limit(x, band.tail))
        return Interval(curve, se, curve - half, curve + half)

    @lazy
    def noise(self) -> Noise:
        return measure_noise(self._smoother, self._residuals, self._kind)

    @lazy
    def kind(self) -> str:
        """That of the noise. Rows in several columns can depend on each other only if tied."""
        is_plain = self._columns > 1 and sites_of_rows(self._smoother.points) is None
        return self._kind or (INDEPENDENT if is_plain else self.noise.kind)

    @property
    def y(self) -> Floats:
        """The solution's y, less the outliers of a robust fit."""
        return self._cleaned[0]

    @property
    def sigma(self) -> float:
        return math.sqrt(self._own_residuals.pooled) * self._sd_unit(self._own_residuals)

    def _bias(self, curve: Floats, x: Floats | None, order: int, term: int, se: Floats) -> Floats:
        """The curve less the pilot, faded where the data are too sparse to hold the pilot."""
        (pilot, rows), degree = self._pilot, self._pilot_degree(order)
        request = self._request(degree, term)
        if degree not in self._pilot_sums:
            y = self.y if rows is None else self.y.take(rows)
            self._pilot_sums[degree] = pilot.load([y], None, request, [pilot.variances])
        fits = pilot.engine.fit(pilot.place(x).places, self._pilot_sums[degree], request)
        found, pilot_se = fits.estimate[-1, 0], fits.se[-1, 0]
        if x is None and rows is not None:
            found, pilot_se = found.take(positions(rows)), pilot_se.take(positions(rows))
        most = _NOISIEST_PILOT * se
        trust = np.divide(most, pilot_se, out=np.ones(len(se)), where=pilot_se > most)
        return trust * (curve - (0 if order else self._solution.centre) - found)

    def _ceiling(self, curve: Floats, x: Floats | None) -> Floats:
        """Among the data, a band need only reach the mean of y and hold its spread."""
        mean, sd = self._spread
        ceiling = np.hypot((curve - mean) / 2, sd)
        if x is not None and not self._smoother.window.period:
            low, high = self._smoother.extremes
            beyond = abs(x - x.clip(low, high)) / np.where(high > low, high - low, np.inf)
            ceiling *= 1 + beyond.sum(axis=1)
        return ceiling

    def _noise_limit(self, x: Floats | None, tail: float) -> Floats:
        """How far a new y may lie from the true curve."""
        noise, windows = self.noise, self._noise_windows
        variance = windows.variance(noise.single, x) * noise.memory.noise_factor
        freedom = windows.neighbours * self._residuals.freedom / len(noise.single)
        freedom = max(freedom / math.sqrt(noise.memory.curve_factor), 1.0)
        quantile = _t_quantile(np.array([freedom]), tail)
        return np.sqrt(variance) * self._sd_unit(self._residuals) * quantile

    def _pilot_degree(self, order: int) -> int:
        """The next degree whose bias is of higher order, if there are rows enough for it."""
        degree = max(start + 2 * (max(self._degree - start, 0) // 2 + 1) for start in (0, order))
        if self._columns == 1:
            return min(degree, _HIGHEST_DEGREE)
        terms = term_count(self._columns, self._degree + 1)
        return self._degree + (terms <= min(_MOST_PILOT_TERMS, len(self.y) // 2))

    @lazy
    def _spread(self) -> tuple[float, float]:
        unit = float(abs(self.y).max()) or 1.0
        y, noise = self.y / unit, self._residuals.unit * math.sqrt(self._residuals.pooled)
        return self._solution.centre + unit * float(y.mean()), max(unit * float(y.std()), noise)

    @lazy
    def _pilot(self) -> tuple[Smoother, Ints | None]:
        """Its smoother, and where each of its rows stands in the curve's, if that differs."""
        own, sample = self._smoother, self._sample
        if self._narrower is None:
            return own, None
        pilot = Smoother(sample.x, prior_weights(sample), self._narrower, own.request, own.n_jobs)
        return pilot, positions(own.order).take(pilot.order)

    @lazy
    def _residuals(self) -> Residuals:
        """Those of a higher degree, which hold less of the curve's bias, if it leaves enough."""
        found = self._measure(self._pilot_degree(0))
        is_enough = found.freedom >= max(LEAST_FREEDOM, _LEAST_PILOT_FREEDOM * len(found.values))
        return found if is_enough else self._own_residuals

    @lazy
    def _own_residuals(self) -> Residuals:
        return self._measure(self._degree)

    def _measure(self, degree: int) -> Residuals:
        return measure_residuals(self._smoother, self.y, self._request(degree, 0), self._poll)

    @lazy
    def _textbook_sums(self) -> Sums:
        return self._load([self._smoother.variances])

    @lazy
    def _corrected_sums(self) -> Sums:
        variances, plain = self.noise.effective, self._smoother.variances
        # In several columns, neighbours would take longer to find than the fit took.
        around = self._noise_windows.variance(variances) if self._columns == 1 else usual(variances)
        if not (poll := self._poll):
            return self._load([variances * plain, around * plain, plain, 1 / self.noise.counts])
        found, polled = poll.spread(variances), poll.spread(np.ones(len(variances)))
        counts = poll.spread(poll.stands_for / self.noise.counts)
        return self._load([found * plain, around * plain, plain, counts, polled * plain])

    def _load(self, noises: list[Floats]) -> Sums:
        return self._smoother.load([self.y], None, self._request(self._degree, 0), noises)

    def _fit(self, sums: Sums, x: Floats | None, term: int) -> LocalFits:
        smoother = self._smoother
        return smoother.engine.fit(
            smoother.place(x).places, sums, self._request(self._degree, term)
        )

    def _request(self, degree: int, term: int) -> Request:
        request = ask(self._columns, degree, (0, term) if term else (0,))
        request = request._replace(worst_condition=_WORST_CONDITION)
        if degree == self._degree and not term:
            return request._replace(least_sd=self._smoother.request.least_sd)
        return request

    def _sd_unit(self, residuals: Residuals) -> float:
        return residuals.unit * math.sqrt(weight_unit(self._sample)) * math.sqrt(self._cleaned[1])

    @lazy
    def _cleaned(self) -> tuple[Floats, float]:
        if not self._solution.refits:
            return self._solution.y, 1.0
        return without_outliers(self._solution, self._noise_windows)

    @lazy
    def _noise_windows(self) -> NoiseWindows:
        return NoiseWindows(self._smoother, self._poll)


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.divide(above, below, out=np.zeros(len(above)), where=below > 0)


def _quantile(band: Band, edf: float, freedom: float = math.inf) -> float:
    """The standard errors that the band spans on each side."""
    if band.kind != "simultaneous":
        return -float(special.stdtrit(freedom, band.tail))
    return tube_quantile(band.tail, _TURNS_PER_EDF * edf * math.sqrt(2 * band.order + 1), freedom)


def _tail(band: Band, edf: float) -> float:
    """The chance of a miss on one side, at one point."""
    return band.tail if band.kind != "simultaneous" else float(special.ndtr(-_quantile(band, edf)))


def _t_quantile(freedom: Floats, tail: float) -> Floats:
    """Upper t quantiles. Many are read from a table, on which they are smooth in 1 / freedom."""
    freedom = np.maximum(freedom, 0.5)
    if len(freedom) <= 256:
        return -special.stdtrit(freedom, tail)
    inverse = 1 / freedom
    table = np.linspace(inverse.min(), inverse.max(), 256)
    return np.exp(np.interp(inverse, table, np.log(-special.stdtrit(1 / table, tail))))
