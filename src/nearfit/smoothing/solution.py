"""One y on a smoother: its passes, and the rule for keeping the pass before."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, Self

import numpy as np

from nearfit.engine.interface import LocalFits, Request, Sums, put_fits, take_fits
from nearfit.engine.rank import take
from nearfit.lazy import lazy
from nearfit.model import Floats
from nearfit.smoothing.reweighting import Policy, Working, reweight
from nearfit.smoothing.smoother import Queries, Reduced, Smoother, typical

Noise = Literal["unit", "prior"] | None  # standard errors for variances of 1, or 1 / prior weight


@dataclass(eq=False)
class Pass:
    """A y and weights, whose sums are kept for any queries. Estimates are less ``centre``."""

    smoother: Smoother
    y: Floats
    centre: float
    weights: Floats
    previous: Self | None = None
    _sums: dict[Noise, Sums] = field(default_factory=dict, init=False)

    # When a window takes the previous pass. R never does so, so its methods do it less.
    undoes: ClassVar[Literal["if astray", "if much worse", "never"]] = "if astray"

    @classmethod
    def first(cls, smoother: Smoother, y: Floats) -> Self:
        """Takes y in the order of the input."""
        ordered = take(y, smoother.order, smoother.n_jobs)
        centre = typical(smoother.counted(ordered) if smoother.has_zeros else y)
        centre = float(ordered[0]) if smoother.window.past else centre  # which no later row moves
        ordered -= centre
        return cls(smoother, ordered, centre, smoother.prior)

    def fit(self, queries: Queries, request: Request, noise: Noise = None) -> LocalFits:
        """The request must begin with the answers that the queries are judged by."""
        fits = self._fit_windows(queries, request, noise)
        if self.previous is not None and self.undoes != "never":
            self._keep_previous(self.previous, fits, queries, request, noise)
        return fits

    def release(self) -> None:
        """Free the sums, which are made again if needed."""
        self._sums = {}

    @lazy
    def y_range(self) -> tuple[float, float]:
        """The middle and the extent of y."""
        if self.previous is not None and self.previous.y is self.y:
            return self.previous.y_range
        counted = self.smoother.counted(self.y)
        low, high = float(counted.min()), float(counted.max())
        return (low + high) / 2, high - low

    def _fit_windows(self, queries: Queries, request: Request, noise: Noise) -> LocalFits:
        """A method overrides this to mend the windows that fail in its own way."""
        smoother, sums = self.smoother, self._sums
        if noise not in sums:
            noises = [smoother.variances] if noise == "prior" else []
            noises += [np.ones(len(self.y))] if noise == "unit" else []
            sums[noise] = smoother.load([self.y], self.weights, smoother.request, noises)
        return smoother.engine.fit(queries.places, sums[noise], request)

    def _keep_previous(
        self, previous: Self, fits: LocalFits, queries: Queries, request: Request, noise: Noise
    ) -> None:
        """Undo this pass where it left a window no weight, or so little that it shoots far past y.

        Far from the rows a sound fit may stray too: beyond their range, and at the vertices of
        several columns.
        """
        smoother, (middle, extent) = self.smoother, self.y_range
        distance = abs(fits.estimate[0, 0] - middle)
        astray = np.flatnonzero(~(distance <= extent))
        if not len(astray):
            return
        points, after = smoother.points_of(queries, astray), distance[astray]
        is_near = smoother.covers(points) & (queries.judged == 1 or points.shape[1] == 1)
        is_singular = fits.degree[astray] < smoother.degree
        is_undone = is_near | (np.isnan(after) if self.undoes == "if astray" else is_singular)
        if not is_undone.any():
            return
        earlier = previous.fit(smoother.place(points[is_undone], queries.judged), request, noise)
        chosen, before = astray[is_undone], abs(earlier.estimate[0, 0] - middle)
        if self.undoes == "if much worse":
            was_sound = (before <= extent) | is_singular[is_undone]
            is_worse = np.flatnonzero(was_sound & ~(after[is_undone] <= before + extent))
            chosen, earlier = chosen[is_worse], take_fits(earlier, is_worse)
        put_fits(fits, chosen, earlier)


class Solution:
    """The passes that a policy asks for. Without one, the rows are fitted only on demand."""

    def __init__(self, first: Pass, policy: Policy[Floats] | None = None) -> None:
        self.smoother, self.y, self.centre = first.smoother, first.y, first.centre
        self.first = self.last = first
        self.refits, self.is_settled = 0, True
        self.reduced = Reduced()  # once the rows are fitted
        if policy is not None:
            self.fitted, self.refits, self.is_settled = reweight(self._start, self._refit, policy)

    @lazy
    def fitted(self) -> Floats:
        """Less the centre, and in the smoother's order."""
        return self._start()

    def evaluate(self, points: Floats | None, request: Request) -> LocalFits:
        return self.last.fit(self.smoother.place(points), request)

    def _start(self) -> Floats:
        fitted, fits = self._solve(self.first)
        self.reduced = self.smoother.reduced(fits)
        return fitted

    def _refit(self, working: Working) -> Floats:
        self.last.release()
        self.last = replace(self.last, y=working.y, weights=working.weights, previous=self.last)
        return self._solve(self.last)[0]

    def _solve(self, step: Pass) -> tuple[Floats, LocalFits]:
        """The values at the rows, and the local fits behind them. Some methods interpolate."""
        fits = step.fit(self.smoother.rows, self.smoother.request)
        return fits.estimate[0, 0], fits
