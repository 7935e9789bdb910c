"""The smoother: x and the windows are fixed, and it smooths any y with any weights."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearfit.engine.interface import (
    LocalFits,
    Places,
    Request,
    Sums,
    Window,
    answers,
    stack_channels,
)
from nearfit.engine.paths import prepare
from nearfit.engine.sizes import column_ranges
from nearfit.lazy import lazy
from nearfit.model import Floats, Ints
from nearfit.smoothing.polls import Poll, poll_rows


class Queries(NamedTuple):
    """Some points, and the windows around them."""

    points: Floats | None  # None for the rows
    places: Places
    judged: int = 1  # leading answers that shape the curve: the value, and at a vertex its slopes


class Reduced(NamedTuple):
    """How many windows could not determine every term, and out of how many."""

    failed: int = 0
    windows: int = 0


class Smoother:
    """``request`` sets the polynomial. Arrays with an item per row follow ``order``."""

    _KEEPS_EVERY_TERM = False  # even those that a flag or a repeated column makes redundant

    def __init__(
        self, x: Floats, prior: Floats | None, window: Window, request: Request, n_jobs: int | None
    ) -> None:
        self._x, self.window, self.request, self.n_jobs = x, window, request, n_jobs
        self.degree = int(request.powers[-1].sum())
        self.engine = prepare(x, window, n_jobs, self._KEEPS_EVERY_TERM)
        self.order = self.engine.order
        self.is_weighted = prior is not None
        self.prior = np.ones(len(x)) if prior is None else prior.take(self.order)
        self.has_zeros = self.is_weighted and not self.prior.all()

    def smooth(
        self,
        responses: Sequence[Floats] | Floats,
        weights: Floats | None = None,
        at: Queries | None = None,
        request: Request | None = None,
        noises: Sequence[Floats] = (),
    ) -> LocalFits:
        """Fit each response; by default for its value, at the rows, with the prior weights.

        There is a standard error for each of ``noises``, the variances of the rows. At the rows,
        leverage is ``influence`` times the weights.
        """
        request = (request or self.request)._replace(responses=len(responses))
        sums = self.load(responses, weights, request, noises)
        return self.engine.fit((at or self.rows).places, sums, request)

    def load(
        self,
        responses: Sequence[Floats] | Floats,
        weights: Floats | None,
        request: Request,
        noises: Sequence[Floats] = (),
    ) -> Sums:
        """The first half of ``smooth``, for those who will fit at many sets of queries."""
        weights = self.prior if weights is None else weights
        return self.engine.load(stack_channels(weights, responses, noises), request)

    def ask(self, terms: Iterable[int]) -> Request:
        """A request for some of the polynomial's coefficients."""
        count = len(self.request.powers)
        return self.request._replace(asked=answers((term, count) for term in terms))

    @lazy
    def rows(self) -> Queries:
        return Queries(None, self.engine.place(None))

    @lazy
    def quick_share(self) -> float:
        return self.engine.quick_share(self.request)

    @lazy
    def poll(self) -> Poll | None:
        """The rows that stand in for all, if fitting at all is slow."""
        return poll_rows(self._x, self.prior, self.quick_share)

    def place(self, points: Floats | None, judged: int = 1) -> Queries:
        return self.rows if points is None else Queries(points, self.engine.place(points), judged)

    @lazy
    def points(self) -> Floats:
        return self._x.take(self.order, axis=0)

    def points_of(self, queries: Queries, chosen: Ints) -> Floats:
        return self._x[self.order[chosen]] if queries.points is None else queries.points[chosen]

    @lazy
    def extremes(self) -> tuple[Floats, Floats]:
        return column_ranges(self._x)

    def covers(self, points: Floats) -> NDArray[np.bool_]:
        """Whether each point lies within the range of every column."""
        low, high = self.extremes
        inside = [(low[j] <= column) & (column <= high[j]) for j, column in enumerate(points.T)]
        return np.logical_and.reduce(inside)

    @lazy
    def variances(self) -> Floats:
        """Each row's noise variance, up to a factor; 0 for a row that no fit uses."""
        return np.divide(1.0, self.prior, out=np.zeros(len(self.prior)), where=self.prior > 0)

    def counted(self, values: Floats) -> Floats:
        """Those of the rows that have any prior weight."""
        return values[self.prior > 0] if self.has_zeros else values

    def reduced(self, fits: LocalFits) -> Reduced:
        return Reduced(int(np.count_nonzero(fits.degree < self.degree)), len(fits.degree))

    def in_input_order(self, values: Floats) -> Floats:
        ordered = np.empty_like(values)
        ordered[self.order] = values
        return ordered


def typical(y: Floats) -> float:
    """A central value of y, safe from a few outliers. Sums about it keep their digits."""
    spaced = sorted(y[:: len(y) // 8 + 1].tolist())
    return float(spaced[len(spaced) // 2])
