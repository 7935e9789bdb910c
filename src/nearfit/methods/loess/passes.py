"""Loess's ways with the windows that fail.

A window with no prior weight is widened to the rows that count. One that cannot determine every
term gives R's pseudoinverse answer, unless that is plainly an artefact.
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from nearfit.engine.interface import LOST, LocalFits, Request, put_fits
from nearfit.lazy import lazy
from nearfit.methods.loess.windows import Subset, Windows
from nearfit.model import Ints
from nearfit.smoothing.smoother import Queries
from nearfit.smoothing.solution import Noise, Pass

_ROUNDING = 1e-12  # of y; a pseudoinverse that changes less is the same answer


@dataclass(eq=False)
class LoessPass(Pass):
    smoother: Windows
    tolerance: float = 0.0  # how far a pseudoinverse may stray from what the window determines
    _subsets: dict[Windows, Self] = field(default_factory=dict, init=False)

    undoes = "if much worse"

    def over(self, subset: Subset) -> Self:
        """The same pass with other windows."""
        (windows, rows), made = subset, self._subsets
        if windows not in made:
            y, weights, previous = self.y[rows], self.weights[rows], self.previous
            previous = previous and previous.over(subset)
            made[windows] = replace(self, smoother=windows, y=y, weights=weights, previous=previous)
        return made[windows]

    def tolerate(self, tolerance: float) -> None:
        """Let pseudoinverses in, once the first residuals have shown what is sound."""
        self.tolerance, self._subsets = tolerance, {}

    def release(self) -> None:
        self._sums, self._subsets = {}, {}

    @lazy
    def _uncentred(self) -> Pass:
        return Pass(self.smoother, self.y + self.centre, 0.0, self.weights)

    def _fit_windows(self, queries: Queries, request: Request, noise: Noise) -> LocalFits:
        windows, fits = self.smoother, super()._fit_windows(queries, request, noise)
        short = np.flatnonzero(fits.degree < windows.degree)
        lost, singular = short[fits.degree[short] == LOST], short[fits.degree[short] != LOST]
        if queries.points is None:  # a row with weight determines the value at its own place
            singular = singular[self.weights[singular] == 0]
        if len(singular) and self.tolerance:
            self._follow_pseudoinverse(fits, queries, singular, request, noise)
        if len(lost) and windows.has_zeros:
            wider = self.over(windows.weighted)
            at = wider.smoother.place(windows.points_of(queries, lost), queries.judged)
            put_fits(fits, lost, wider.fit(at, request, noise))
            fits.degree[lost] = LOST
        return fits

    def _follow_pseudoinverse(
        self, fits: LocalFits, queries: Queries, chosen: Ints, request: Request, noise: Noise
    ) -> None:
        """Take R's answer where it differs, but by no more than the tolerance.

        It shrinks towards y = 0, so it is computed on y as given, and can be off by any amount.
        """
        windows, terms, judged = self.smoother, len(request.powers), queries.judged
        asked = np.concatenate([windows.ask(range(terms)).asked, request.asked])
        at = windows.place(windows.points_of(queries, chosen))
        shortest = request._replace(asked=asked, worst_condition=0.0, minimum_norm=True)
        found = self._uncentred.fit(at, shortest, noise)
        found.estimate[asked["term"] == 0] -= self.centre
        change = abs(found.estimate[terms : terms + judged, 0] - fits.estimate[:judged, 0, chosen])
        change[1:] *= windows.radii(at)
        most, least = change.max(axis=0), _ROUNDING * max(abs(self.centre), self.y_range[1])
        taken = (least < most) & (most <= self.tolerance)
        for part, replacement in zip(fits[:-1], found, strict=False):
            part[..., chosen[taken]] = replacement[terms:, ..., taken]
