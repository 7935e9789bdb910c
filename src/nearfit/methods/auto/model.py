"""A fit whose window was chosen from the data, and which never swings far from them."""

import math
from dataclasses import dataclass

import numpy as np

from nearfit.engine.interface import answers, ask
from nearfit.engine.kernels import sizes_per_radius
from nearfit.engine.terms import term_count
from nearfit.lazy import lazy
from nearfit.methods.auto.bridges import Bridges, bridge_band, build_bridges
from nearfit.model import Floats, Interval
from nearfit.smoothing.bands import Bands
from nearfit.smoothing.intervals import Band
from nearfit.smoothing.model import LocalModel

# A chosen window is widest just where the noise happens to hide its bias, so bands use less of it.
_BAND_NARROWING = 0.7
_WIDEST_BAND_RADIUS = 0.5  # of the range of x; shrinking a far wider window would change nothing
_CRITERION_NAMES = {"aicc": "AICc", "gcv": "GCV", "loo": "leave-one-out", "cp": "Mallows' Cp"}


@dataclass(frozen=True, eq=False)
class AutomaticModel(LocalModel):
    """It continues linearly past the data. Gaps are bridged; holes take a lower degree."""

    def describe(self) -> list[tuple[str, str]]:
        lines, selection = super().describe(), self.selection
        assert selection is not None
        if self.window.factors:
            low, high = min(self.window.factors), max(self.window.factors)
            lines.insert(0, ("Varies", f"along x, from {low:.2g} to {high:.2g} times that size"))
        what = "span" if self.span else "bandwidth"
        what += " and degree" if self._chose_degree else ""
        where = "at a bound of the search" if selection.at_bound else "not at a bound"
        how = f"by {_CRITERION_NAMES[selection.criterion]} from {len(selection.training_error)}"
        return [*lines, ("Chosen", f"{what}, {how} candidates; {where}")]

    def _trouble(self) -> str | None:
        """If the degree was chosen, a lower one here and there is part of the choice."""
        return None if self._chose_degree else super()._trouble()

    @property
    def _chose_degree(self) -> bool:
        return self.selection is not None and bool(np.ptp(self.selection.candidates["degree"]))

    @lazy
    def _narrowed_bands(self) -> Bands:
        window = self.window
        if self.span:
            return self.bands.within(window._replace(stretch=window.stretch * _BAND_NARROWING))
        sizes = _BAND_NARROWING * window.size * np.array(window.factors or 1.0, ndmin=1)
        if self._columns == 1:
            length = window.period or float(np.ptp(self.sample.x)) or math.inf
            widest = _WIDEST_BAND_RADIUS * length / sizes_per_radius(window.kernel)
            sizes /= np.hypot(1, sizes / widest)
        factors = tuple((sizes / sizes[0]).tolist()) if window.factors else ()
        return self.bands.within(window._replace(size=float(sizes[0]), factors=factors))

    def _bands_for(self, corrected: bool) -> Bands:
        return self._narrowed_bands if corrected else self.bands

    @lazy
    def _bridges(self) -> Bridges:
        return build_bridges(self.solution, self.window, self.degree)

    def _polynomials(self, x: Floats, terms: tuple[int, ...]) -> Floats:
        if self._columns > 1:
            return self._tame_surface(x, terms)
        bridges = self._bridges
        rows, bridge, along = bridges.find(x[:, 0])
        is_held = np.ones(len(x), dtype=bool)
        is_held[rows] = False
        coefficients = np.zeros((len(terms), len(x)))
        coefficients[:, is_held] = super()._polynomials(x[is_held], terms)
        coefficients[0, rows] = bridges.values[bridge] + bridges.slopes[bridge] * along
        if 1 in terms:
            coefficients[terms.index(1), rows] = bridges.slopes[bridge]
        return coefficients

    @lazy
    def _box(self) -> tuple[Floats, Floats]:
        return self.sample.x.min(axis=0), self.sample.x.max(axis=0)

    def _tame_surface(self, x: Floats, terms: tuple[int, ...]) -> Floats:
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

    def _band(self, curve: Floats, x: Floats, asked: Band, corrected: bool, term: int) -> Interval:
        if self._columns > 1 or self._are_rows(x):
            return super()._band(curve, x, asked, corrected, term)

        level, kind, order = asked
        bands = self._bands_for(corrected)

        def band_at(points: Floats, at_order: int) -> Interval:
            if at_order > self.degree:
                return Interval(*np.zeros((4, len(points))))
            at_kind = kind if at_order == order else "confidence"
            values = self.derivative(points, at_order)
            return bands.around(values, points, Band(level, at_kind, at_order), corrected, at_order)

        found = self._bridges.find(x[:, 0])
        rows, band = found[0], np.empty((4, len(x)))
        is_held = np.ones(len(x), dtype=bool)
        is_held[rows] = False
        band[:, is_held] = super()._band(curve[is_held], x[is_held], asked, corrected, term)
        if len(rows):
            widest = float(np.ptp(self.fitted))
            band[:, rows] = bridge_band(self._bridges, found, curve[rows], order, band_at, widest)
        return Interval(*band)
