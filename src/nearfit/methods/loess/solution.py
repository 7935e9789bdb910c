"""A loess fit worked out: its surface and its residual scale."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from nearfit.engine.interface import LocalFits
from nearfit.lazy import lazy
from nearfit.methods.loess.direct import Direct, local_derivatives
from nearfit.methods.loess.interpolated import Interpolated
from nearfit.methods.loess.passes import LoessPass
from nearfit.methods.loess.swings import SWING_GUARD, Swings, misses_rows
from nearfit.methods.loess.windows import Windows
from nearfit.model import Floats, Ints
from nearfit.smoothing.cleveland import MEDIANS_TO_ZERO_WEIGHT
from nearfit.smoothing.robust import Robust
from nearfit.smoothing.smoother import Reduced
from nearfit.smoothing.solution import Solution

_MOST_STRAY = 10.0  # root mean square residuals; a pseudoinverse further off is an artefact
# Rows, in several columns. More keep R's surface, swings and all: a direct one is quadratic there.
_MOST_MADE_DIRECT = 20_000
_IF_CLOSER = 4.0  # times that, where it is the lower degree that misses the rows


class LoessSolution(Solution):
    """``cell`` is None for a direct surface. ``reduced`` is that of the worst pass."""

    smoother: Windows
    first: LoessPass
    last: LoessPass

    def __init__(
        self, windows: Windows, y: Floats, cell: float | None, refits: int, guard: str
    ) -> None:
        first, self._guard = LoessPass.first(windows, y), guard
        self.surface = Direct(first) if cell is None else Interpolated(first, cell)
        self._policy = Robust(first, refits, standardise=False)
        super().__init__(first, self._policy if refits else None)
        _ = self.fitted  # the first pass settles the surface

    def derivatives(
        self, points: Floats, orders: Ints, with_se: bool = False
    ) -> tuple[Floats, Floats, Reduced]:
        """A row for each row of ``orders``, and their standard errors for a residual scale of 1.

        Outside the range of the data, an interpolated surface gives way to the local fits.
        """
        values, se, failed = self._unguarded(points, orders, with_se)
        if self._guard == SWING_GUARD:
            self._swings.mend(points, orders, values, se, partial(self._values, with_se=with_se))
        values[~orders.any(axis=1)] += self.centre
        return values, se, Reduced(failed, len(points))

    @lazy
    def _swings(self) -> Swings:
        return Swings(self.first)

    def _values(self, points: Floats, with_se: bool) -> tuple[Floats, Floats]:
        values, se, _ = self._unguarded(points, np.zeros((1, points.shape[1]), np.int64), with_se)
        return values[0], se[0]

    def _unguarded(self, points: Floats, orders: Ints, with_se: bool) -> tuple[Floats, Floats, int]:
        values, se = np.zeros((2, len(orders), len(points)))
        surface, outside, failed = self.surface, np.ones(len(points), dtype=bool), 0
        if isinstance(surface, Interpolated):
            outside = ~self.smoother.covers(points)
            inside = ~outside if outside.any() else slice(None)
            for row, order in enumerate(orders):
                values[row, inside] = surface.evaluate(self._knowns, points[inside], order)
                if with_se:
                    se[row, inside] = surface.se(points[inside], order)
        if outside.any():
            values[:, outside], se[:, outside], failed = local_derivatives(
                self.last, points[outside], orders, with_se
            )
        return values, se, failed

    @lazy
    def residual_scale(self) -> float:
        """The noise at a prior weight of 1; NaN if no residual freedom is left."""
        one_delta, y, fitted = self.surface.traces.one_delta, self.y, self.fitted
        if self.refits:
            y = self.pseudovalues()
            fitted = self.surface.solve(replace(self.first, y=y))[0]
        residuals = np.sqrt(self.smoother.prior) * (y - fitted)
        return _norm(residuals) / math.sqrt(one_delta) if one_delta else math.nan

    @property
    def robustness(self) -> Floats:
        """The weights of the last robust pass, or ones if there was none."""
        return self._policy.robustness if self.refits else np.ones(len(self.y))

    @lazy
    def polled(self) -> tuple[Direct, float] | None:
        """A direct surface's statistics and residual scale from some rows, if all are slow."""
        windows = self.smoother
        if not isinstance(self.surface, Direct) or not (poll := windows.poll):
            return None
        surface, y = Direct(self.first, poll), self.pseudovalues() if self.refits else self.y
        root_weights, rows = np.sqrt(windows.prior), poll.rows
        length = _norm(root_weights * (y - self.fitted))
        if self.refits:  # the poll tells how much closer the pseudovalues' own fit comes
            own = replace(self.first, y=y).fit(windows.place(windows.points[rows]), windows.request)
            scale = root_weights[rows] * np.sqrt(poll.stands_for)
            before = _norm(scale * (y - self.fitted)[rows])
            length *= _norm(scale * (y[rows] - own.estimate[0, 0])) / before if before else 1.0
        one_delta = surface.traces.one_delta
        return surface, length / math.sqrt(one_delta) if one_delta else math.nan

    def pseudovalues(self) -> Floats:
        """Responses whose plain fit varies as the robust one does (Cleveland et al. 1992)."""
        residuals, robustness = self.y - self.fitted, self.robustness
        weighted = np.sqrt(self.smoother.prior) * residuals
        scale = MEDIANS_TO_ZERO_WEIGHT * np.median(abs(weighted))
        kept = (robustness > 0) & (scale > 0)
        slopes = np.sqrt(robustness[kept]) * (1 - 5 * (weighted[kept] / scale) ** 2)
        # Where most residuals are 0, the bisquare's mean slope is undefined and is taken as 1.
        mean_slope = slopes.sum() / len(residuals) or 1.0
        return self.fitted + robustness * residuals / mean_slope

    def _start(self) -> Floats:
        fitted, fits = self._solve(self.first)
        if isinstance(self.surface, Interpolated) and (
            self._lacks_slopes(fits.degree) or self._swings_at_rows(fitted)
        ):
            self.surface = Direct(self.first)
            fitted, _ = self._solve(self.first)
        residuals = self.smoother.counted(self.y - fitted)
        stray = _MOST_STRAY * _norm(residuals) / math.sqrt(len(residuals))
        self.first.tolerate(min(stray, self.first.y_range[1]))
        may_change = isinstance(self.surface, Interpolated) or self.smoother.has_zeros
        if not (self.reduced.failed and may_change):
            return fitted
        fitted = self._solve(self.first)[0]
        return self._if_closer(fitted) if self._guard == SWING_GUARD else fitted

    def _if_closer(self, fitted: Floats) -> Floats:
        """Let pseudoinverses stray further, if the surface then fits the rows better."""
        strict, root_weights = self.first.tolerance, np.sqrt(self.smoother.prior)
        self.first.tolerate(_IF_CLOSER * strict)
        lenient = self._solve(self.first)[0]
        if _norm(root_weights * (self.y - lenient)) < _norm(root_weights * (self.y - fitted)):
            return lenient
        self.first.tolerate(strict)
        return self._solve(self.first)[0]

    def _solve(self, step: LoessPass) -> tuple[Floats, LocalFits]:  # type: ignore[override]
        fitted, fits, self._knowns = self.surface.solve(step)
        self.reduced = max(self.reduced, self.smoother.reduced(fits))
        return fitted, fits

    def _swings_at_rows(self, fitted: Floats) -> bool:
        counted = self.smoother.counted
        if self.smoother.engine.line is None and len(fitted) > _MOST_MADE_DIRECT:
            return False
        return self._guard == SWING_GUARD and misses_rows(counted(fitted), counted(self.y))

    def _lacks_slopes(self, degrees: Floats) -> bool:
        """Whether most vertices lie off the rows and get only a mean, as with collinear columns.

        A blend of those misses the rows, which their own local fits do not.
        """
        windows = self.smoother
        if windows.points.shape[1] == 1 or not windows.degree:
            return False
        mostly_means = 2 * np.count_nonzero(degrees == 0) > len(degrees)
        # A constant column has no slope either, but there the vertices lie level with the rows.
        return bool(mostly_means and np.less(*windows.extremes).all())


def _norm(values: Floats) -> float:
    """The Euclidean length, whatever the scale."""
    largest = max(float(values.max()), -float(values.min()))
    if 1e-100 < largest < 1e100 or not largest:
        return math.sqrt(np.einsum("i,i", values, values))
    return largest * _norm(values / largest)
