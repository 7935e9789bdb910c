"""The surface of an automatic fit on several columns that was saved in format 1."""

from dataclasses import dataclass

import numpy as np

from nearfit.engine.interface import answers, ask
from nearfit.engine.terms import term_count
from nearfit.lazy import lazy
from nearfit.model import Floats
from nearfit.smoothing.model import LocalModel


@dataclass(frozen=True, eq=False)
class TamedSurface(LocalModel):
    """It differs from its plain window in holes, beyond the data and at rows given no weight."""

    @lazy
    def _box(self) -> tuple[Floats, Floats]:
        return self.sample.x.min(axis=0), self.sample.x.max(axis=0)

    def _polynomials(self, x: Floats, terms: tuple[int, ...]) -> Floats:
        """Trust each degree only as far as the data hold it, and leave the data's box linearly."""
        inside = np.clip(x, *self._box)
        beyond, linear = (x - inside).T, range(1, 1 + self._columns * min(self.degree, 1))
        wanted = sorted({*terms, *(linear if beyond.any() else ())})
        counts = [term_count(self._columns, degree) for degree in range(self.degree + 1)]
        asked = answers((term, count) for count in reversed(counts) for term in wanted)
        fits = self._evaluate(inside, ask(self._columns, self.degree)._replace(asked=asked))
        shape = len(counts), len(wanted), len(x)
        by_degree, influence = (
            fits.estimate.reshape(shape)[::-1],
            fits.influence.reshape(shape)[::-1],
        )
        (most_influence, longest_step), steps = self._limits, np.diff(by_degree, axis=0)
        excess = np.maximum(influence[1:, :1] / most_influence, abs(steps[:, :1]) / longest_step)
        coefficients = by_degree[0] + (steps / np.maximum(excess, 1)).sum(axis=0)
        coefficients[0] += self.solution.centre
        if linear and beyond.any():
            coefficients[0] += (coefficients[linear] * beyond).sum(axis=0)
            coefficients[linear.stop :, beyond.any(axis=0)] = 0.0
        return coefficients[[wanted.index(term) for term in terms]]

    @lazy
    def _limits(self) -> tuple[float, float]:
        """The most influence, and change from one degree to the next, that a row's fit may have."""
        return 2 / float(self.smoother.prior.min()), 2 * float(np.ptp(self.sample.y)) or 1.0
