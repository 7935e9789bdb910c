"""From the plans of the terms to their straight columns and smoothers."""

from collections.abc import Sequence

import numpy as np

from nearfit.engine.line.engine import phases
from nearfit.methods.additive.bases import Basis, Grid, Knots, Levels
from nearfit.methods.additive.bends import Bend
from nearfit.methods.additive.cells import CHUNK, Straight, cut, narrow_edges
from nearfit.methods.additive.curves import ChosenCurve, LevelEffects
from nearfit.methods.additive.windows import SURFACE_CELLS, ChosenSurface, FixedSize, spread_out
from nearfit.model import Floats, TermPlan
from nearfit.wording import listed

_FEWEST_CELLS, _MOST_FIRST_CELLS, _FIXED_CELLS = 64, 128, 300  # with which a curve starts
_FINER, _MOST_CELLS = 4, 1600  # when its cells prove too coarse
_CELLS_IN_ALL = 6000  # their table takes 300 MB
_TREND_PER_PERIOD = 1 / 3  # the least bandwidth beside a periodic term, whose shape it would share
_ALIASED = 1e-11  # the share of a column's variance that the others must leave


class Terms:
    """``bends`` are by the place of their term, in the order of a sweep."""

    def __init__(
        self,
        x: Floats,
        prior: Floats | None,
        plans: Sequence[TermPlan],
        dispersion: float | None,
        least_dispersion: float,
    ) -> None:
        self._prior, self.least_dispersion = prior, least_dispersion
        self._x, self.plans, self.dispersion = x, plans, dispersion
        low, high = _ranges(x)
        self.extent = np.array([low, high])
        self.owners: list[int] = []  # the term of each straight column
        self.left_out: dict[int, str] = {}  # terms that the data cannot determine, and why
        self._find_slopes()
        rows_deserve = np.clip(round(2 * len(x) ** (1 / 3)), _FEWEST_CELLS, _MOST_FIRST_CELLS)
        room = _CELLS_IN_ALL // (2 * len(plans))
        self._cells = {
            term: min(_FIXED_CELLS if plan.is_fixed else int(rows_deserve), room)
            for term, plan in enumerate(plans)
        }
        # Seasons and levels go first, or a trend would start by chasing them.
        order = sorted(self._cells, key=lambda term: not (plans[term].period or plans[term].levels))
        found = {term: self._bend(term) for term in order if term not in self.left_out}
        self.bends = {term: bend for term, bend in found.items() if bend is not None}
        for term in found.keys() - self.bends.keys() - set(self.owners):
            self.left_out[term] = "is constant, or a sum of multiples of other columns"

    def refine(self) -> bool:
        """Give narrower cells to the curves that need them, and say whether any did."""
        is_refined = False
        for term, bend in self.bends.items():
            wanted, count = self._cells[term] * _FINER, len(bend.cells.rows)
            total = sum(len(one.cells.rows) for one in self.bends.values())
            if bend.is_coarse and wanted <= _MOST_CELLS and total - count + wanted < _CELLS_IN_ALL:
                self._cells[term], is_refined = wanted, True
                self.bends[term] = self._bend(term) or bend
        return is_refined

    def basis(self, term: int) -> Basis:
        if term in self.bends:
            return self.bends[term].basis
        plan = self.plans[term]
        if plan.levels:
            return Levels(plan.levels)
        ends = self.extent[:, list(plan.columns)].T
        axes = [Knots(np.array([a, b if b > a else a + max(abs(a), 1)])) for a, b in ends]
        return Grid(*axes) if axes[1:] else axes[0]

    def prior_weight(self, term: int) -> Floats:
        """That of each cell of a bend."""
        cells = self.bends[term].cells
        if self._prior is None:
            return cells.rows
        return np.bincount(cells.of_row, self._prior).astype(float)

    def typical_points(self, term: int) -> Floats:
        """Points with the means and variances of a straight term's columns."""
        columns, (slopes, centres, scales) = self.plans[term].columns, self.straight
        points = self.extent[:1, list(columns)].repeat(4, axis=0)
        for axis, signs in zip(range(len(columns)), ([-1, 1, -1, 1], [-1, -1, 1, 1]), strict=False):
            if columns[axis] in slopes:
                slope = slopes.index(columns[axis])
                points[:, axis] = centres[slope] + scales[slope] * np.array(signs)
        return points

    def warning(self) -> str | None:
        by_reason: dict[str, list[str]] = {}
        for term, reason in sorted(self.left_out.items()):
            by_reason.setdefault(reason, []).append(self.plans[term].name)
        told = [f"{listed(names, 'and likewise')} {why}." for why, names in by_reason.items()]
        remedy = " Such a term has no effect of its own, and is held at 0: leave it out."
        return " ".join(told) + remedy if told else None

    def _find_slopes(self) -> None:
        """A slope for each column that those before it do not determine."""
        x, plans, (low, high) = self._x, self.plans, self.extent
        owner: dict[int, int] = {}
        for term, plan in sorted(enumerate(plans), key=lambda pair: len(pair[1].columns)):
            for column in () if plan.period or plan.levels else plan.columns:
                if high[column] > low[column]:
                    owner.setdefault(column, term)
        columns, some = list(owner), x[:: len(x) // 1000 + 1]
        every = Straight(columns, np.median(some[:, columns], axis=0), (high - low)[columns])
        gram = np.zeros((1 + len(columns),) * 2)
        for rows in (slice(start, start + CHUNK) for start in range(0, len(x), CHUNK)):
            part = every.features(x[rows])
            gram += (part if self._prior is None else part * self._prior[rows]) @ part.T
        gram /= gram[0, 0]
        means = gram[0, 1:]
        covariance = gram[1:, 1:] - np.outer(means, means)
        sds = np.sqrt(covariance.diagonal())
        correlation = covariance / np.outer(sds, sds)
        left, kept = correlation.copy(), []
        for place, column in enumerate(columns):
            if left[place, place] > _ALIASED:
                kept.append(place)
                left -= np.outer(left[place], left[place]) / left[place, place]
            elif len(plans[owner[column]].columns) == 1:
                for twin in kept:
                    original = plans[owner[columns[twin]]]
                    if 1 - correlation[place, twin] ** 2 < _ALIASED and not original.linear:
                        self.left_out[owner[column]] = f"repeats {original.name!r}"
        self.owners = [owner[columns[place]] for place in kept]
        centres, scales = every.centres + means * every.scales, sds * every.scales
        self.straight = Straight([columns[place] for place in kept], centres[kept], scales[kept])

    def _bend(self, term: int) -> Bend | None:
        """None for a term that can only be straight."""
        plan, dispersion = self.plans[term], self.dispersion
        if plan.linear and not plan.levels:
            return None
        x = self._x[:, plan.columns[0]].copy()
        if plan.levels:
            cells = cut([x], [np.arange(float(plan.levels))])
            is_varied = len(cells.rows) > 1
            return (
                LevelEffects(cells, plan.levels, not plan.linear, dispersion) if is_varied else None
            )
        if len(plan.columns) > 1:
            both = self._x[:, list(plan.columns)]
            edges = [spread_out(column, SURFACE_CELLS) for column in both.T]
            cells = cut(list(both.T), edges)
            if min(map(len, edges)) < 2 or len(cells.rows) < 4:
                return None
            if plan.is_fixed:
                return FixedSize(cells, both, plan)
            return ChosenSurface(cells, both, dispersion)
        x = phases(x, plan.period) if plan.period else x
        cells = cut([x], [narrow_edges(x, self._cells[term])])
        if len(cells.rows) < (2 if plan.period else 3):
            return None
        if plan.is_fixed:
            return FixedSize(cells, x[:, None], plan)
        longest = max(other.period for other in self.plans if other.columns == plan.columns)
        narrowest = 0.0 if plan.period else _TREND_PER_PERIOD * longest
        return ChosenCurve(cells, plan.period, narrowest, dispersion, self.least_dispersion)


def _ranges(x: Floats) -> tuple[Floats, Floats]:
    """Each column's least and greatest value, in one pass over the rows."""
    parts = (x[start : start + CHUNK].T.copy() for start in range(0, len(x), CHUNK))
    lows, highs = zip(*((part.min(axis=1), part.max(axis=1)) for part in parts), strict=True)
    return np.min(lows, axis=0), np.max(highs, axis=0)
