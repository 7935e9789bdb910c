"""The direct surface: a local fit at every point."""

import math

import numpy as np

from nearfit.engine.interface import LocalFits
from nearfit.lazy import lazy
from nearfit.methods.loess.cells import build_cells
from nearfit.methods.loess.interpolated import Interpolated
from nearfit.methods.loess.operator import Functionals, inverse_request
from nearfit.methods.loess.passes import LoessPass
from nearfit.methods.loess.statistics import Traces, direct_two_delta
from nearfit.model import Floats, Ints
from nearfit.smoothing.polls import Poll

EXACT_ROWS = 3000  # two_delta is exact up to here, and beyond if L is sparse enough:
_SPARSE_NEIGHBOURS, _SPARSE_ENTRIES = 100, 5_000_000
_FEWEST_THINNED, _MOST_THINNED = 800, 20_000  # rows: they trade the estimate's error for time
_LEAF = 64  # rows to a cell, for taking L in compact blocks
_FINE_CELL = 0.1  # half of R's default, so that the blend follows the direct surface


class Direct:
    """Takes the first, non-robust pass, which defines the statistics; a ``poll`` estimates them."""

    def __init__(self, first: LoessPass, poll: Poll | None = None) -> None:
        self.first, self.windows, self.poll = first, first.smoother, poll

    def solve(self, step: LoessPass) -> tuple[Floats, LocalFits, Floats]:
        """The fitted values, the local fits, and no knowns."""
        fits = step.fit(self.windows.rows, self.windows.request)
        return fits.estimate[0, 0], fits, np.empty(0)

    @lazy
    def traces(self) -> Traces:
        windows, poll = self.windows, self.poll
        at = windows.place(poll and windows.points[poll.rows])
        fits = self.first.fit(at, windows.request, "unit")
        self.first.release()
        influence, squares = fits.influence[0], np.square(fits.se[0, 0])
        if poll:
            influence, squares = poll.spread(influence), poll.spread(squares)
        return Traces(influence * windows.prior, float(squares.sum()))

    @lazy
    def two_delta(self) -> float:
        count, neighbours = len(self.windows.points), self.windows.neighbours
        is_sparse = neighbours <= _SPARSE_NEIGHBOURS and count * neighbours <= _SPARSE_ENTRIES
        if not self.poll and (count <= EXACT_ROWS or is_sparse):
            return self._exact_two_delta()
        # The shape of the windows sets (n - two_delta) / (n - one_delta), so fewer rows will do.
        thinned, one_delta = self._thinned(), self.traces.one_delta
        kept = len(thinned.windows.points)
        ratio = (kept - thinned._exact_two_delta()) / (kept - thinned.traces.one_delta)
        return min(max(count - ratio * (count - one_delta), one_delta**2 / count), one_delta**2)

    @lazy
    def likeness(self) -> Interpolated:
        """An interpolated surface close to this one, whose covariances are cheap."""
        return Interpolated(self.first, _FINE_CELL)

    def _exact_two_delta(self) -> float:
        windows = self.windows
        fits = self.first.fit(windows.rows, inverse_request(windows, 1))
        radii = windows.radii(windows.rows, fits)
        functionals = Functionals(windows.points, radii, fits.influence.T.copy())
        cells = build_cells(windows.points, windows.settings.is_local, _LEAF, len(windows.points))
        return direct_two_delta(windows, functionals, cells, self.traces)

    def _thinned(self) -> "Direct":
        """The same fit to evenly spaced rows, with enough left in each window to show its shape."""
        windows, span, count = self.windows, self.windows.settings.span, len(self.windows.points)
        kept = int(min(max(_SPARSE_NEIGHBOURS / span, _FEWEST_THINNED), _MOST_THINNED, count))
        rows = np.lexsort(windows.points.T)[np.linspace(0, count - 1, kept).astype(np.int64)]
        if not windows.prior[rows].any():
            rows[0] = windows.prior.argmax()
        extra = max(min(windows.neighbours, _SPARSE_NEIGHBOURS) - int(span * kept), 0)
        return Direct(self.first.over(windows.subset(rows, extra)))


def local_derivatives(
    step: LoessPass, points: Floats, orders: Ints, with_se: bool
) -> tuple[Floats, Floats, int]:
    """A row for each row of ``orders``, their standard errors, and the count of reduced windows."""
    windows = step.smoother
    matches = (orders[:, None] == windows.powers).all(axis=2)
    request = windows.ask([0, *matches.argmax(axis=1)]) if orders.any() else windows.request
    fits = step.fit(windows.place(points), request, "prior" if with_se else None)
    factorials = [math.prod(map(math.factorial, order)) for order in orders.tolist()]
    factor = (matches.any(axis=1) * factorials)[:, None]  # 0 for a square that was dropped
    values, se = fits.estimate[-len(orders) :, 0], fits.se[-len(orders) :].sum(axis=1)
    return values * factor, se * factor, windows.reduced(fits).failed
