"""A loess fit worked out: its passes, its fitted values and its residual scale."""

import math

import numpy as np

from nearfit.lazy import lazy
from nearfit.methods.loess.direct import Direct, local_derivatives
from nearfit.methods.loess.interpolated import Interpolated
from nearfit.methods.loess.passes import Pass, Response
from nearfit.methods.loess.windows import Windows
from nearfit.model import Floats, Ints
from nearfit.smoothing.reweighting import MEDIANS_TO_ZERO_WEIGHT, robust_passes
from nearfit.smoothing.smoother import typical

_MOST_STRAY = 10.0  # root mean square residuals; a pseudoinverse further off is an artefact


class Solution:
    """Works in the windows' order of rows, on centred y. ``cell`` is None for a direct surface."""

    def __init__(self, windows: Windows, y: Floats, cell: float | None, refits: int) -> None:
        self.windows, y = windows, y.take(windows.order)
        centre = typical(self._counted(y))
        y -= centre
        self.first = self.last = Pass(windows, windows.prior, self._response(y, centre))
        self.failures = 0, 0  # how many windows needed a fallback in some pass, and of how many
        self.surface = Direct(self.first) if cell is None else Interpolated(self.first, cell)
        self.fitted, degrees = self._solve(self.first)
        if cell is not None and self._lacks_slopes(degrees):
            self.surface = Direct(self.first)
            self.fitted, _ = self._solve(self.first)

        residuals = self._counted(y - self.fitted)
        stray = _MOST_STRAY * _norm(residuals) / math.sqrt(len(residuals))
        self.first.tolerate(min(stray, self.first.response.extent))
        if self.failures[0] and (isinstance(self.surface, Interpolated) or windows.has_zeros):
            self.fitted, _ = self._solve(self.first)

        self.refits, self.robustness = 0, None
        if refits:
            passes, self.fitted = robust_passes(self._refit, y, np.ones(len(y)), refits)
            self.refits, self.robustness = len(passes) - 1, passes[-1]

    def evaluate(
        self, points: Floats, orders: Ints, with_spread: bool = False
    ) -> tuple[Floats, Floats, int]:
        """Derivatives (a row for each row of ``orders``), their spreads, and failed windows.

        Outside the range of the data, an interpolated surface gives way to the local fits.
        """
        values, spreads = np.zeros((2, len(orders), len(points)))
        surface, outside, failures = self.surface, np.ones(len(points), dtype=bool), 0
        if isinstance(surface, Interpolated):
            outside = ~self.windows.covers(points)
            inside = ~outside if outside.any() else slice(None)
            for row, order in enumerate(orders):
                values[row, inside] = surface.evaluate(self._knowns, points[inside], order)
                if with_spread:
                    spreads[row, inside] = surface.spread(points[inside], order)
        if outside.any():
            values[:, outside], spreads[:, outside], fits = local_derivatives(
                self.last, points[outside], orders, with_spread
            )
            failures = int(np.count_nonzero(fits.degree < self.windows.degree))
        values[~orders.any(axis=1)] += self.first.response.centre
        return values, spreads, failures

    @lazy
    def residual_scale(self) -> float:
        """The noise at a prior weight of 1; NaN if no residual freedom is left."""
        one_delta, y, fitted = self.surface.traces.one_delta, self.first.response.y, self.fitted
        if self.refits:
            y = self._pseudovalues()
            response = self.first.response._replace(y=y)
            fitted = self.surface.solve(Pass(self.windows, self.windows.prior, response))[0]
        residuals = np.sqrt(self.windows.prior) * (y - fitted)
        return _norm(residuals) / math.sqrt(one_delta) if one_delta else math.nan

    def _pseudovalues(self) -> Floats:
        """Responses whose plain fit varies as the robust one does (Cleveland et al. 1992)."""
        assert self.robustness is not None
        residuals = self.first.response.y - self.fitted
        weighted = np.sqrt(self.windows.prior) * residuals
        scale = MEDIANS_TO_ZERO_WEIGHT * np.median(abs(weighted))
        kept = (self.robustness > 0) & (scale > 0)
        slopes = np.sqrt(self.robustness[kept]) * (1 - 5 * (weighted[kept] / scale) ** 2)
        # Where most residuals are 0, the bisquare's mean slope is undefined and is taken as 1.
        mean_slope = slopes.sum() / len(residuals) or 1.0
        return self.fitted + self.robustness * residuals / mean_slope

    def _refit(self, robustness: Floats) -> Floats:
        if self.robustness is None:  # the loop's first pass is the one already made
            self.robustness = robustness
            return self.fitted
        self.last.release()
        weights = robustness * self.windows.prior if self.windows.is_weighted else robustness
        self.last = Pass(self.windows, weights, self.first.response, self.last)
        return self._solve(self.last)[0]

    def _solve(self, step: Pass) -> tuple[Floats, Floats]:
        fitted, degrees, self._knowns = self.surface.solve(step)
        failures = int(np.count_nonzero(degrees < self.windows.degree)), len(degrees)
        self.failures = max(self.failures, failures)
        return fitted, degrees

    def _lacks_slopes(self, degrees: Floats) -> bool:
        """Whether most vertices lie off the rows and get only a mean, as with collinear columns.

        A blend of those misses the rows, which their own local fits do not.
        """
        windows = self.windows
        if windows.points.shape[1] == 1 or not windows.degree:
            return False
        mostly_means = 2 * np.count_nonzero(degrees == 0) > len(degrees)
        # A constant column has no slope either, but there the vertices lie level with the rows.
        return bool(mostly_means and np.less(*windows.extremes).all())

    def _counted(self, values: Floats) -> Floats:
        return values[self.windows.prior > 0] if self.windows.has_zeros else values

    def _response(self, y: Floats, centre: float) -> Response:
        counted = self._counted(y)
        low, high = float(counted.min()), float(counted.max())
        return Response(y, centre, (low + high) / 2, high - low)


def _norm(values: Floats) -> float:
    """The Euclidean length, whatever the scale."""
    largest = max(float(values.max()), -float(values.min()))
    if 1e-100 < largest < 1e100 or not largest:
        return math.sqrt(np.einsum("i,i", values, values))
    return largest * _norm(values / largest)
