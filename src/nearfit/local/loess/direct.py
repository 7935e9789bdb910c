"""The direct surface: a local fit at every point."""

import math

import numpy as np

from nearfit.lazy import lazy
from nearfit.local.loess.cells import build_cells
from nearfit.local.loess.interpolated import Interpolated
from nearfit.local.loess.operator import Functionals, inverse_request
from nearfit.local.loess.passes import PRIOR_NOISE, UNIT_NOISE, Fits, Pass
from nearfit.local.loess.statistics import Traces, direct_two_delta
from nearfit.model import Floats, Ints

EXACT_ROWS = 3000  # two_delta is exact up to here, and beyond if L is sparse enough:
_SPARSE_NEIGHBOURS, _SPARSE_ENTRIES = 100, 5_000_000
_LEAF = 64


class Direct:
    """Takes the first, non-robust pass, which defines the statistics."""

    def __init__(self, first: Pass) -> None:
        self.first, self.windows = first, first.windows

    def solve(self, step: Pass) -> tuple[Floats, Floats, Floats]:
        """The fitted values, the degree that each window determines, and no knowns."""
        fits = step.fit(self.windows.rows, self.windows.request([0]))
        return fits.estimate[0], fits.degree, np.empty(0)

    @lazy
    def traces(self) -> Traces:
        fits = self.first.fit(self.windows.rows, self.windows.request([0]), UNIT_NOISE)
        self.first.release()
        return Traces(fits.influence[0] * self.windows.prior, float(np.square(fits.spread).sum()))

    @lazy
    def two_delta(self) -> float:
        windows, traces = self.windows, self.traces
        count, neighbours = len(windows.points), windows.neighbours
        is_sparse = neighbours <= _SPARSE_NEIGHBOURS and count * neighbours <= _SPARSE_ENTRIES
        if count > EXACT_ROWS and not is_sparse:
            return self._estimate_two_delta()
        fits = self.first.fit(windows.rows, inverse_request(windows, 1))
        functionals = Functionals(windows.points, fits.radius, fits.influence.T.copy())
        cells = build_cells(windows.points, windows.settings.is_local, _LEAF, count)
        return direct_two_delta(windows, functionals, cells, traces)

    @lazy
    def likeness(self) -> Interpolated:
        """An interpolated surface close to this one, whose statistics are cheap."""
        return Interpolated(self.first, cell=0.1 if len(self.windows.powers[0]) <= 2 else 0.2)

    def _estimate_two_delta(self) -> float:
        """n - two_delta is a multiple of n - one_delta, near 1 and set by the windows' shape."""
        count, likeness, multiple = len(self.windows.points), self.likeness, 1.0
        if likeness.has_room and likeness.traces.one_delta < count:
            multiple = (count - likeness.two_delta) / (count - likeness.traces.one_delta)
        one_delta = self.traces.one_delta
        return max(count - multiple * (count - one_delta), one_delta**2 / count)


def local_derivatives(
    step: Pass, points: Floats, orders: Ints, with_spread: bool
) -> tuple[Floats, Floats, Fits]:
    """Derivatives of the local polynomials, a row for each row of ``orders``, and their spreads."""
    matches = (orders[:, None] == step.windows.powers).all(axis=2)
    request = step.windows.request([0, *matches.argmax(axis=1)] if orders.any() else [0])
    fits = step.fit_at(points, request, PRIOR_NOISE if with_spread else None)
    factorials = [math.prod(map(math.factorial, order)) for order in orders.tolist()]
    factor = (matches.any(axis=1) * factorials)[:, None]  # 0 for a square that was dropped
    spread = fits.spread[-len(orders) :].sum(axis=1)
    return fits.estimate[-len(orders) :] * factor, spread * factor, fits
