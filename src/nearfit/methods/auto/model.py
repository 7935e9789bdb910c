"""A fit whose window was chosen from the data, and which never swings far from them."""

import math
from dataclasses import dataclass, field

import numpy as np

from nearfit.engine.interface import Window, answers, ask
from nearfit.engine.kernels import sizes_per_radius
from nearfit.engine.terms import term_count
from nearfit.lazy import lazy
from nearfit.methods.auto.bridges import Bridges, build_bridges
from nearfit.methods.auto.rows import robust_spreads
from nearfit.model import Floats
from nearfit.smoothing.base import RowFits
from nearfit.smoothing.model import LocalModel
from nearfit.smoothing.robust import PLAIN_RULE

# A chosen window is widest just where the noise happens to hide its bias, so bands use less of it.
_BAND_NARROWING = 0.7
_WIDEST_RADIUS = 0.5  # of the range of x; shrinking a far wider window would change nothing
_FLAT_RADIUS = 16.0  # in a column's spreads; so wide a window weighs all rows nearly alike
_CRITERION_NAMES = {"aicc": "AICc", "gcv": "GCV", "loo": "leave-one-out", "cp": "Mallows' Cp"}
_GLOBAL_CURVES = "constant", "straight line", "parabola", "cubic"
_GLOBAL_SURFACES = "constant", "plane", "quadratic surface", "cubic surface"


@dataclass(frozen=True, eq=False)
class AutomaticModel(LocalModel):
    """It continues linearly past the data. Gaps are bridged; holes take a lower degree."""

    is_degree_given: bool = field(default=False, kw_only=True)

    @property
    def flat_columns(self) -> list[int]:
        """Those that are smoothed away: the window weighs their whole range alike."""
        if self.bandwidth is None or self.window.period:
            return []
        radii = self.bandwidth * sizes_per_radius(self.kernel)
        return np.flatnonzero(radii > _FLAT_RADIUS * robust_spreads(self.sample.x)).tolist()

    def describe(self) -> list[tuple[str, str]]:
        lines, selection = super().describe(), self.selection
        if len(self.flat_columns) == self._columns:
            shapes = _GLOBAL_CURVES if self._columns == 1 else _GLOBAL_SURFACES
            lines.insert(0, ("Curve", f"a single {shapes[self.degree]}"))
        assert selection is not None
        what = "span" if self.span else "bandwidth"
        what += " and degree" if np.ptp(selection.candidates["degree"]) else ""
        where = "at a bound of the search" if selection.at_bound else "not at a bound"
        how = f"by {_CRITERION_NAMES[selection.criterion]} from {len(selection.training_error)}"
        return [*lines, ("Chosen", f"{what}, {how} candidates; {where}")]

    def _trouble(self) -> str | None:
        """If the degree was chosen, a lower one here and there is part of the choice."""
        return super()._trouble() if self.is_degree_given else None

    def _remedy(self) -> str:
        return "Give a lower degree, or leave it out."

    def _pilot_window(self) -> Window:
        window = self.window
        if self.span:
            return window._replace(stretch=window.stretch * _BAND_NARROWING)
        size = _BAND_NARROWING * window.size
        if self._columns == 1:
            length = window.period or float(np.ptp(self.sample.x)) or math.inf
            size /= math.hypot(1, size * sizes_per_radius(window.kernel) / _WIDEST_RADIUS / length)
        return window._replace(size=size)

    def _fit_rows(self) -> RowFits:
        """A row holds its own fit, unless robust passes took its weight."""
        plain = super()._fit_rows()
        if self._columns == 1 or not self.refits or self.robust_rule == PLAIN_RULE:
            return plain  # under that rule, rows are left untamed
        return plain._replace(fitted=self._tamed(self.sample.x, (0,), warns=False)[0])

    @lazy
    def _bridges(self) -> Bridges:
        return build_bridges(self.solution)

    def _polynomials(self, x: Floats, terms: tuple[int, ...]) -> Floats:
        if self._columns > 1:
            return self._tamed(x, terms)
        is_bridged, coefficients = self._bridges.holds(x[:, 0]), np.empty((len(terms), len(x)))
        coefficients[:, ~is_bridged] = super()._polynomials(x[~is_bridged], terms)
        if is_bridged.any():
            for row, power in zip(coefficients, terms, strict=True):
                row[is_bridged] = self._bridges.coefficient(x[is_bridged, 0], power)
        return coefficients

    def _tamed(self, x: Floats, terms: tuple[int, ...], warns: bool = True) -> Floats:
        """Trust each degree only as far as the data hold it, and leave the data's box linearly."""
        inside = np.clip(x, *self.smoother.extremes)
        beyond, linear = (x - inside).T, range(1, 1 + self._columns * min(self.degree, 1))
        wanted = sorted({*terms, *(linear if beyond.any() else ())})
        counts = [term_count(self._columns, degree) for degree in range(self.degree + 1)]
        asked = answers((term, count) for count in reversed(counts) for term in wanted)
        evaluate = self._evaluate if warns else self.solution.evaluate
        fits = evaluate(inside, ask(self._columns, self.degree)._replace(asked=asked))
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
