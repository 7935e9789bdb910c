"""The rows and neighbourhoods of a loess fit: all that depends on x and the prior weights alone."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearfit.engine.interface import Request, Window, answers
from nearfit.engine.paths import prepare
from nearfit.engine.sizes import column_ranges
from nearfit.lazy import lazy
from nearfit.model import Floats, Ints


class Settings(NamedTuple):
    span: float
    powers: Ints  # (terms, columns)
    is_local: list[bool]  # for each column, whether it counts in distances
    n_jobs: int | None


class Spots(NamedTuple):
    """Some points, and the engine's windows around them."""

    points: Floats
    places: Any
    are_rows: bool = False


class Windows:
    """An engine over some points. Arrays with an item per row follow ``order``."""

    def __init__(self, points: Floats, prior: Floats | None, settings: Settings, extra: int = 0):
        count, columns = points.shape
        self.settings, self.powers = settings, settings.powers
        self.degree = int(self.powers[-1].sum())
        self.neighbours = max(int(min(count * settings.span + 1e-5 + extra, count)), 1)
        stretch = max(settings.span, 1.0) ** 0.5
        scale = tuple(1.0 if is_local else np.inf for is_local in settings.is_local)
        window = Window("tricube", 0.0, self.neighbours, stretch, scale if columns > 1 else ())
        self.engine = prepare(points, window, settings.n_jobs)
        self.order = self.engine.order
        self.points = points.take(self.order, axis=0)
        self.is_weighted = prior is not None
        self.prior = np.ones(count) if prior is None else prior.take(self.order)
        self.has_zeros = self.is_weighted and not self.prior.all()

    @lazy
    def rows(self) -> Spots:
        return Spots(self.points, self.engine.place(None), are_rows=True)

    def place(self, points: Floats) -> Spots:
        return Spots(points, self.engine.place(points))

    def radii(self, spots: Spots) -> Floats:
        return self.engine.radii(spots.places)

    def covers(self, points: Floats) -> NDArray[np.bool_]:
        """Whether each point lies within the range of every column."""
        low, high = self.extremes
        inside = [(low[j] <= column) & (column <= high[j]) for j, column in enumerate(points.T)]
        return np.logical_and.reduce(inside)

    @lazy
    def extremes(self) -> tuple[Floats, Floats]:
        return column_ranges(self.points)

    def request(self, terms: range | list[int]) -> Request:
        return Request(self.powers, answers((term, len(self.powers)) for term in terms))

    def subset(self, rows: Ints, extra: int = 0) -> "Subset":
        """The same span over some of the rows, with ``extra`` neighbours besides."""
        windows = Windows(self.points[rows], self.prior[rows], self.settings, extra)
        return Subset(windows, rows[windows.order])

    @lazy
    def counted(self) -> "Subset":
        """The rows of positive weight."""
        return self.subset(np.flatnonzero(self.prior))

    @lazy
    def variances(self) -> Floats:
        """Each row's noise variance, up to a factor; 0 for a row that no fit uses."""
        return np.divide(1.0, self.prior, out=np.zeros(len(self.prior)), where=self.prior > 0)


class Subset(NamedTuple):
    windows: Windows
    rows: Ints  # where each of its rows stands in the whole
