"""A series taken apart, once its settings are settled."""

from dataclasses import dataclass

import numpy as np

from nearfit.errors import warn
from nearfit.lazy import lazy
from nearfit.methods.stl.decompose import Mstl, Parts, Passes, Season, at_rows, phases_seen
from nearfit.methods.stl.grid import Grid
from nearfit.model import Floats, Sample


@dataclass(frozen=True, eq=False)
class SeasonalModel:
    sample: Sample
    grid: Grid
    periods: tuple[float, ...]  # as they were given, in x's units
    seasons: tuple[Season, ...]
    passes: Passes
    n_jobs: int | None = None

    selection = None
    edf = np.nan

    @lazy
    def parts(self) -> Parts:
        return self.solve(Mstl(self.grid.steps, self.seasons, self.n_jobs))

    def solve(self, mstl: Mstl) -> Parts:
        weights = self.sample.weights
        prior = None if weights is None else self.in_time_order(weights) / weights.max()
        return mstl.fit(self.in_time_order(self.sample.y), prior, self.passes)

    def adopt(self, parts: Parts) -> None:
        """Take what a batch found."""
        vars(self)["parts"] = parts

    def in_time_order(self, values: Floats) -> Floats:
        return values if self.grid.order is None else values[self.grid.order]

    @property
    def count(self) -> int:
        return len(self.sample.y)

    @property
    def cycle_lengths(self) -> list[int]:
        """The steps of each period that ever have a value."""
        return [len(phases_seen(self.grid.steps, season.period)) for season in self.seasons]

    @lazy
    def trend(self) -> Floats:
        return self._by_row(self.parts.trend)

    @lazy
    def seasonal(self) -> Floats:
        """A column for each period."""
        return np.column_stack([self._by_row(season) for season in self.parts.seasons])

    @lazy
    def fitted(self) -> Floats:
        return self._by_row(sum(self.parts.seasons, self.parts.trend))

    @lazy
    def residuals(self) -> Floats:
        return self.sample.y - self.fitted

    @property
    def robustness(self) -> Floats:
        found = self.parts.robustness
        return np.ones(len(self.sample.y)) if found is None else self._in_input_order(found)

    def strength(self, component: Floats) -> float:
        """The share of its variance with the remainder that is its own (Wang et al. 2006)."""
        unit = float(abs(self.sample.y).max()) or 1.0
        noise, both = np.var(self.residuals / unit), np.var((component + self.residuals) / unit)
        return max(1 - float(noise / both), 0.0) if both > np.finfo(float).eps ** 1.5 else 0.0

    def components(self, x: Floats) -> Floats:
        """The trend and then each season, a column each; along straight lines between steps."""
        at, steps = self.grid.steps_at(x[:, 0]), np.arange(self.grid.length)
        if beyond := np.count_nonzero(np.isnan(at)):
            warn(
                f"{beyond:,} of {len(x):,} points lie beyond the series, and are NaN: stl does not "
                "forecast. Use additive with a periodic term for that."
            )
        series = self.parts.trend, *self.parts.seasons
        return np.column_stack([np.interp(at, steps, values) for values in series])

    def predict(self, x: Floats) -> Floats:
        return self.components(x).sum(axis=1)

    def take_warning(self) -> None:
        return None

    def _by_row(self, series: Floats) -> Floats:
        steps = self.grid.steps
        return self._in_input_order(at_rows(series, steps if len(steps) < len(series) else None))

    def _in_input_order(self, values: Floats) -> Floats:
        if self.grid.order is None:
            return values
        ordered = np.empty_like(values)
        ordered[self.grid.order] = values
        return ordered
