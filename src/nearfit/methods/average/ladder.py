"""The candidates: local polynomials on a ladder of bandwidths, from global to interpolating."""

import math
from typing import NamedTuple

import numpy as np

from nearfit.engine.interface import ROUGH, Request, Window, answers, stack_channels
from nearfit.engine.kernels import sizes_per_radius
from nearfit.engine.line.engine import LineEngine
from nearfit.engine.terms import monomials
from nearfit.model import Floats

_STEP = math.sqrt(2)  # between rungs; 1.7 is a third quicker and errs 2% more
_MOST_RUNGS = 100
_GLOBAL = 1e6  # a bandwidth, in lengths of x, under which all rows count alike
_FLOOR = 0.4  # of the distance to the second nearest site: the last rung all but interpolates
_LEAST_GAIN = 1.06  # in degrees of freedom; a rung that adds less would only vote twice
_UNEVEN = 2.0  # the interquartile range of log spacing at which windows half follow the spacing
MOST_LEVERAGE = 0.999


class Candidates(NamedTuple):
    """Arrays are (rung, degree, site). Variances are for noise of variance 1 / weight."""

    values: Floats
    variance: Floats
    slope_variance: Floats  # per length of x, squared
    leverage: Floats
    bandwidth: Floats  # (rung, site), as for Gaussian weights

    @property
    def edf(self) -> Floats:
        return self.leverage.sum(axis=-1)


class Ladder:
    """Windows about distinct, sorted x, in which any y can be fitted."""

    loudness: Floats | float = 1.0  # how much more each site counts than its precision says

    def __init__(
        self, x: Floats, kernel: str, degrees: tuple[int, ...], period: float, n_jobs: int | None
    ) -> None:
        self.x, self.kernel, self.degrees, self.period = x, kernel, degrees, period
        self.length = period or float(x[-1] - x[0]) or 1.0
        quartiles = x[np.arange(1, 4) * len(x) // 4]
        # Like x in the bulk, and like its log in a long tail.
        scaled = (x - quartiles[1]) / (quartiles[2] - quartiles[0] or 1.0)
        self.along = None if period else np.arcsinh(np.clip(scaled, -10, 10))
        self._engine = engine = LineEngine(x, Window(kernel, period=period), n_jobs)
        self._bandwidths = self._rungs() if len(x) > 1 else np.ones((1, 1))
        self.sizes_per_bandwidth = sizes_per_radius("gaussian") / sizes_per_radius(kernel)
        sizes = self._bandwidths * self.sizes_per_bandwidth
        # One call serves every rung.
        self._places = engine.place_sorted(np.tile(x, len(sizes)), sizes.ravel())
        asked = [(min(term, degree), degree + 1) for term in (0, 1) for degree in degrees]
        self._request = Request(monomials(1, max(degrees)), answers(asked), 1, ROUGH)

    def fit(self, y: Floats, weights: Floats, same_rungs: bool = False) -> Candidates:
        """``same_rungs`` keeps those of the last fit, so that its shares still apply."""
        engine, count = self._engine, len(self.degrees)
        variances, weights = 1 / weights, weights * self.loudness
        channels = stack_channels(weights, [y], [variances])
        fits = engine.fit(self._places, engine.load(channels, self._request), self._request)

        def by_rung(values: Floats) -> Floats:
            return values.reshape(count, -1, len(y)).swapaxes(0, 1)

        values, leverage = by_rung(fits.estimate[:count]), by_rung(fits.influence[:count]) * weights
        se, slope_se = by_rung(fits.se[:count]), by_rung(fits.se[count:]) * self.length
        if self.period:  # on a circle, the only global polynomial is a constant
            leverage[0] = shares = weights / weights.sum()
            values[0], se[0], slope_se[0] = shares @ y, math.sqrt(shares**2 @ variances), 0.0
        elif not self.degrees[0]:
            slope_se[:] = se
        if not same_rungs:
            self._kept = _distinct_rungs(leverage.sum(axis=(1, 2)).tolist())
        kept = self._kept
        return Candidates(
            values[kept],
            se[kept] ** 2,
            slope_se[kept] ** 2,
            np.minimum(leverage[kept], MOST_LEVERAGE),
            self._bandwidths[kept],
        )

    def _rungs(self) -> Floats:
        x, count = self.x, len(self.x)
        shape = self._shape()
        apart = min(8, count - 1)
        least = 0.5 * float(((x[apart:] - x[:-apart]) / shape[apart // 2 :][: count - apart]).min())
        widest = (0.3 if self.period else 0.5) * self.length / min(float(shape.max()), 4.0)
        ratio = max(widest * apart / least, 1.0)
        steps = min(math.ceil(math.log(ratio, _STEP)), _MOST_RUNGS)
        sizes = [_GLOBAL * self.length, *widest * ratio ** -np.linspace(0, 1, steps + 1), 0.0]
        wanted = np.multiply.outer(sizes, shape)
        wanted[0] = sizes[0]
        floor = _FLOOR * self._distance_to(
            min(max(self.degrees) + 1, count) if count > 3 else count
        )
        # A smooth maximum, whose powers cannot overflow.
        high, low = np.maximum(wanted, floor), np.minimum(wanted, floor)
        return high * np.sqrt(np.sqrt(1 + np.square(np.square(low / high))))

    def _shape(self) -> Floats:
        """How each rung's bandwidth varies along x: hardly at all, unless x spans many scales."""
        logs = np.log(self._distance_to(min(max(len(self.x) // 5, 3), len(self.x))))
        lower, middle, upper = np.sort(logs)[np.arange(1, 4) * len(logs) // 4]
        unevenness = ((upper - lower) / _UNEVEN) ** 2
        return np.exp((logs - middle) * (unevenness / (1 + unevenness)))

    def _distance_to(self, neighbour: int) -> Floats:
        """From each site, which is its own first neighbour."""
        return self._engine.sizes(self.x, Window("uniform", neighbours=max(neighbour, 2)))


def _distinct_rungs(edf: list[float]) -> list[int]:
    kept = [0]
    for rung in range(1, len(edf)):
        if edf[rung] > _LEAST_GAIN * edf[kept[-1]] or rung == len(edf) - 1:
            kept.append(rung)
    return kept
