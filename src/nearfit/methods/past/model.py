"""A local fit in past windows."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from nearfit.engine.interface import LOST, LocalFits, Request, take_fits
from nearfit.lazy import lazy
from nearfit.methods.past.robust import PastPass, robust_pass
from nearfit.model import AUTOCORRELATED, INDEPENDENT, Floats, Interval
from nearfit.smoothing.base import figure_lines, weight_unit
from nearfit.smoothing.intervals import Band
from nearfit.smoothing.model import LocalModel
from nearfit.smoothing.smoother import Reduced
from nearfit.smoothing.solution import Solution

if TYPE_CHECKING:
    from nearfit.methods.past.bands import PastBands


@dataclass(frozen=True, eq=False)
class PastModel(LocalModel):
    @property
    def sigma(self) -> float:
        return self._past_bands.sigma * math.sqrt(weight_unit(self.sample))

    @property
    def noise(self) -> str:
        found = AUTOCORRELATED if self._past_bands.correlations[-1] else INDEPENDENT
        return self.assumed_noise or found

    def describe(self) -> list[tuple[str, str]]:
        lines = [("Side", "past: each value uses only the rows at or before its x")]
        if self.span is not None:
            lines.append(("Span", f"{self.span:.4g} of the rows so far"))
        lines += [("Kernel", self.kernel), ("Degree", str(self.degree))]
        if self.selection is not None:
            lines.append(("Chosen by", "one-step-ahead error, over all rows"))
        return [*lines, *self._robust_lines(), *figure_lines(self), ("Noise", self.noise)]

    @lazy
    def _past_bands(self) -> "PastBands":
        from nearfit.methods.past.bands import PastBands

        return PastBands(self.solution, self.assumed_noise != INDEPENDENT)

    def _solve(self) -> Solution:
        first = PastPass.first(self.smoother, self.sample.y)
        return Solution(robust_pass(first, self.refits) if self.refits else first)

    def _band(self, curve: Floats, x: Floats, band: Band, corrected: bool, term: int) -> Interval:
        return self._past_bands.around(curve, x, band, corrected, weight_unit(self.sample))

    def _evaluate(self, x: Floats, request: Request) -> LocalFits:
        fits = self.solution.evaluate(x, request)
        self.warn_once(self.smoother.reduced(take_fits(fits, np.flatnonzero(fits.degree != LOST))))
        return fits

    def _first_warning(self, reduced: Reduced) -> str | None:
        """A few windows are always short of rows: the first, and those after a gap."""
        return super()._first_warning(reduced) if 2 * reduced.failed > reduced.windows else None
