"""A curve for each cell of levels: the shared one shifted, blended with the cell's own."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from nearfit.engine.columns import cells_of
from nearfit.engine.terms import monomials
from nearfit.errors import HeldWarnings
from nearfit.lazy import lazy
from nearfit.methods.levels.bins import tamed
from nearfit.methods.levels.roles import Roles
from nearfit.model import Floats, Glance, Interval, Ints, Sample, Selection
from nearfit.smoothing.base import figure_lines, prior_weights
from nearfit.smoothing.polls import leverage_at, poll_rows

# Bandwidths, in a flag's steps, that keep levels apart or pool them.
_APART, _TOGETHER = 0.1, 1000.0

# From a curve, some inner points, and the shift and its error there: an array, with points last.
Question = Callable[[Any, Floats, Floats, Floats], Floats]
Mix = Callable[[Floats, Floats, float], Floats]


def _mix(shared: Floats, own: Floats, share: float) -> Floats:
    return own if share == 1 else (1 - share) * shared + share * own


class Own(NamedTuple):
    cell: tuple[int, ...]  # a level of each factor
    share: float
    model: Any


@dataclass(frozen=True, eq=False)
class LevelsModel:
    sample: Sample
    roles: Roles
    shared: Any  # fitted to y less the shifts
    shifts: tuple[Floats, ...]  # for each factor, by level
    errors: tuple[Floats, ...]  # their standard errors
    owns: tuple[Own, ...]
    robust: bool
    troubles: tuple[str, ...] = ()

    @property
    def span(self) -> float | None:
        return self._chief.span

    @property
    def kernel(self) -> str:
        return self._chief.kernel

    @property
    def noise(self) -> str:
        return self._chief.noise

    @property
    def selection(self) -> Selection | None:
        return self._chief.selection

    @property
    def period(self) -> float | None:
        return self.shared.period

    @property
    def degree(self) -> int:
        return max(model.degree for model in (self.shared, *(own.model for own in self.owns)))

    @property
    def count(self) -> int:
        return len(self.sample.y)

    @property
    def flat_columns(self) -> list[int]:
        roles = self.roles
        return sorted({*roles.numeric} - {*roles.smoothed, *(f.column for f in roles.factors)})

    @property
    def bandwidth(self) -> float | Floats | None:
        """For each numeric column: those of the curve that shapes the most rows."""
        inner, numeric = self._chief.bandwidth, self.roles.numeric
        if inner is None or len(numeric) == len(self.roles.smoothed):
            return inner
        extents = np.ptp(self.sample.x, axis=0)
        sizes = np.where(extents > 0, extents, 1.0) * _TOGETHER
        if self.owns:
            sizes[[factor.column for factor in self.roles.factors]] *= _APART / _TOGETHER
        sizes[list(self.roles.smoothed)] = inner
        return sizes[numeric]

    @lazy
    def fitted(self) -> Floats:
        return self._at_rows("fitted", self._summed(self.shifts, self._codes))

    @lazy
    def leverage(self) -> Floats:
        return np.minimum(self._at_rows("leverage", self._pulls(self.shared.sigma)), 1)

    @property
    def is_fitted_unasked(self) -> bool:
        return self.robust

    @lazy
    def glance(self) -> Glance | None:
        if not self.roles.factors:
            return getattr(self.shared, "glance", None)
        (x, y, _), curves = self.sample, [self.shared, *(own.model for own in self.owns)]
        share = min(getattr(curve, "quick_share", 1.0) for curve in curves)
        if not (poll := poll_rows(self.shared.sample.x, prior_weights(self.sample), share)):
            return None
        rows, noise = poll.rows, (getattr(self.shared, "glance", None) or self.shared).sigma
        leverage = leverage_at(self.shared, rows) + self._pulls(noise)[rows]
        polled = dict(cells_of(self._codes[:, rows], self.roles.counts))
        for cell, share, model in self.owns:
            if (some := polled.get(cell)) is not None:
                own = leverage_at(model, self._cells[cell].searchsorted(rows[some]))
                leverage[some] = _mix(leverage[some], own, share)
        edf = float(np.minimum(leverage, 1, out=leverage) @ poll.stands_for)
        with HeldWarnings():
            fitted = self.predict(x[rows])
        sigma = self._sigma(y[rows] - fitted, rows, poll.stands_for, edf)
        return Glance(*poll[:2], fitted, leverage, edf, sigma)

    @property
    def edf(self) -> float:
        return float(self.leverage.sum())

    @lazy
    def sigma(self) -> float:
        if not self.roles.factors:
            return self.shared.sigma
        return self._sigma(self.sample.y - self.fitted, slice(None), 1.0, self.edf)

    def predict(self, x: Floats) -> Floats:
        return self._answer(x, lambda model, at, shift, _: model.predict(at) + shift)

    def derivative(self, x: Floats, order: int = 1) -> Floats:
        """Along a flag, the step between its levels; along a column that adds nothing, 0."""
        if order == 0:
            return self.predict(x)

        def slopes(model: Any, at: Floats, *_: Floats) -> Floats:
            if model.degree < order <= self.degree:
                return np.zeros((len(self.roles.smoothed), len(at)))
            return model.derivative(at, order).reshape(len(at), -1).T

        found = np.zeros((self.roles.columns, len(x)))
        found[list(self.roles.smoothed)] = self._answer(x, slopes)
        for column, step in self._steps(x, self.predict) if order == 1 else ():
            found[column] = step
        return self._by_numeric_column(found)

    def coefficients(self, x: Floats) -> Floats:
        roles, inner = self.roles, monomials(len(self.roles.smoothed), self.degree)

        def padded(model: Any, at: Floats, shift: Floats, _: Floats) -> Floats:
            own = model.coefficients(at).T
            return np.vstack([own[0] + shift, own[1:], np.zeros((len(inner) - len(own), len(at)))])

        powers = monomials(len(roles.numeric), self.degree).tolist()
        place = {tuple(power): term for term, power in enumerate(powers)}
        found = np.zeros((len(x), len(powers)))
        steps = self._steps(x, lambda at: self._answer(at, padded))
        for column, values in [(None, self._answer(x, padded)), *steps]:
            full = np.zeros((len(inner), roles.columns), np.int64)
            full[:, roles.smoothed] = inner
            full[:, [] if column is None else [column]] = 1
            for power, value in zip(full[:, roles.numeric].tolist(), values, strict=True):
                if tuple(power) in place:
                    found[:, place[tuple(power)]] = value
        return found

    def interval(
        self, x: Floats, level: float, kind: str, *, derivative: int = 0, **options: Any
    ) -> Interval:
        """The two curves' bands are blended, and widened by the bias that blending risks."""
        z = NormalDist().inv_cdf((1 + level) / 2)
        options |= {"derivative": derivative} if derivative else {}

        def band(model: Any, at: Floats, shift: Floats, error: Floats) -> Floats:
            if model.degree < derivative <= self.degree:
                return np.zeros((4, len(self.roles.smoothed), len(at)))
            parts = np.reshape(model.interval(at, level, kind, **options), (4, len(at), -1))
            curve, se, lower, upper = parts.transpose(0, 2, 1)
            shift, error = (0 * shift, 0 * error) if derivative else (shift, error)
            below, above = np.hypot(curve - lower, z * error), np.hypot(upper - curve, z * error)
            return np.array([curve + shift, np.hypot(se, error), below, above])

        def mix(shared: Floats, own: Floats, share: float) -> Floats:
            both, bias = _mix(shared, own, share), min(share, 1 - share) * (own[0] - shared[0])
            both[1], both[2:] = np.hypot(both[1], bias), np.hypot(both[2:], z * bias)
            return both

        found = self._answer(x, band, mix)
        if derivative:
            inner, found = found, np.zeros((4, self.roles.columns, len(x)))
            found[:, list(self.roles.smoothed)] = inner
            for column, step in self._steps(x, self.predict) if derivative == 1 else ():
                ends = [self.interval(end, level, "confidence") for end in self._ends(x, column)]
                se = np.hypot(ends[0].se, ends[1].se) / np.ptp(self.sample.x[:, column])
                found[:, column] = step, se, z * se, z * se
        curve, se, below, above = map(self._by_numeric_column, found) if derivative else found[:, 0]
        return Interval(curve, abs(se), curve - abs(below), curve + abs(above))

    def lengths(self) -> dict[str, Any]:
        return {"Period": self.period} if len(self.roles.numeric) == 1 else {}

    def describe(self) -> list[tuple[str, str]]:
        if not self.roles.factors:
            return self.shared.describe()
        lines = [] if self.span is None else [("Span", f"{self.span:.4g}")]
        cells, words = len(self._cells), "all share one shape"
        if self.owns:
            shares = f"{np.mean([own.share for own in self.owns]):.0%}"
            words = (
                f"{len(self.owns):,} with a curve of their own, which has {shares} of the weight"
            )
        return [
            *lines,
            *(("Kernel", self.kernel), ("Degree", str(self.degree))),
            ("Levels", f"{cells:,}: {words}"),
            *figure_lines(self),
        ]

    def take_warning(self) -> str | None:
        return self.troubles[0] if self.troubles else self.shared.take_warning()

    @lazy
    def _codes(self) -> Ints:
        return self.roles.codes(self.sample.x)

    @lazy
    def _cells(self) -> dict[tuple[int, ...], Ints]:
        return dict(cells_of(self._codes, self.roles.counts))

    @lazy
    def _chief(self) -> Any:
        shaped = {own.model: own.share * len(own.model.sample.y) for own in self.owns}
        shaped[self.shared] = self.count - sum(shaped.values())
        return max(shaped, key=shaped.__getitem__)

    def _pulls(self, sigma: float) -> Floats:
        """A shift's variance over the noise's is the pull on it of each of its rows."""
        pulls = [(error / sigma) ** 2 if sigma > 0 else 0 * error for error in self.errors]
        weights = self.sample.weights
        return self._summed(pulls, self._codes) * (1.0 if weights is None else weights)

    def _sigma(self, residuals: Floats, rows: Ints | slice, stands_for: Any, edf: float) -> float:
        weights = self.sample.weights
        residuals = residuals * (1.0 if weights is None else np.sqrt(weights[rows]))
        residuals = (tamed(residuals) if self.robust else residuals) * np.sqrt(stands_for)
        freedom = self.count - edf
        return float(np.hypot.reduce(residuals) / math.sqrt(freedom)) if freedom > 0 else math.nan

    def _by_numeric_column(self, values: Floats) -> Floats:
        numeric = self.roles.numeric
        return values[numeric[0]] if len(numeric) == 1 else values[numeric].T.copy()

    @staticmethod
    def _summed(by_level: Any, codes: Ints) -> Floats:
        parts = (values[code] for values, code in zip(by_level, codes, strict=True))
        return sum(parts, np.zeros(codes.shape[1]))

    def _at_rows(self, member: str, added: Floats) -> Floats:
        values = getattr(self.shared, member) + added
        for cell, share, model in self.owns:
            rows = self._cells[cell]
            values[rows] = _mix(values[rows], getattr(model, member), share)
        return values

    def _answer(self, x: Floats, question: Question, mix: Mix = _mix) -> Floats:
        """Between a flag's two values, and beyond them, the answer runs straight."""
        codes = self.roles.codes(x)
        nearest = self._blend(self.roles.inner(x), codes, question, mix)
        found = nearest.copy()
        for place, factor in enumerate(self.roles.factors):
            off = factor.position(x) - codes[place]
            if factor.ends and len(rows := np.flatnonzero(off)):
                others = codes[:, rows]
                others[place] = 1 - others[place]
                step = (
                    self._blend(self.roles.inner(x[rows]), others, question, mix)
                    - nearest[..., rows]
                )
                found[..., rows] += step * off[rows] * (2 * others[place] - 1)
        return found

    def _blend(self, x: Floats, codes: Ints, question: Question, mix: Mix) -> Floats:
        errors = np.hypot.reduce([e[c] for e, c in zip(self.errors, codes, strict=True)] or [0.0])
        found = question(self.shared, x, self._summed(self.shifts, codes), errors)
        cells = dict(cells_of(codes, self.roles.counts)) if self.owns else {}
        for cell, share, model in self.owns:
            if (rows := cells.get(cell)) is not None:
                own = question(model, x[rows], *np.zeros((2, len(rows))))
                found[..., rows] = mix(found[..., rows], own, share)
        return found

    def _ends(self, x: Floats, column: int) -> Iterator[Floats]:
        for end in next(factor.ends for factor in self.roles.factors if factor.column == column):
            yield np.where(np.arange(x.shape[1]) == column, end, x)

    def _steps(self, x: Floats, value: Callable[[Floats], Floats]) -> Iterator[tuple[int, Floats]]:
        """The change in a value for each unit of each flag."""
        for column, _, ends in self.roles.factors:
            if ends:
                low, high = map(value, self._ends(x, column))
                yield column, (high - low) / (ends[1] - ends[0])
