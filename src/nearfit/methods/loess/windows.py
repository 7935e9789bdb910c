"""Loess's smoother: R's neighbourhoods, and the same span over fewer rows."""

from typing import NamedTuple

import numpy as np

from nearfit.engine.interface import LOST, LocalFits, Request, Window, answers
from nearfit.engine.sizes import SPAN_ROUNDING
from nearfit.lazy import lazy
from nearfit.model import Floats, Ints
from nearfit.smoothing.smoother import Queries, Smoother


class Settings(NamedTuple):
    span: float
    powers: Ints  # (terms, columns)
    is_local: list[bool]  # for each column, whether it counts in distances
    n_jobs: int | None


def neighbourhood(count: int, span: float, extra: int = 0) -> tuple[int, float]:
    """How many rows a window holds, and by what factor it reaches past the farthest."""
    return max(int(min(count * span + SPAN_ROUNDING + extra, count)), 1), max(span, 1.0) ** 0.5


class Windows(Smoother):
    _KEEPS_EVERY_TERM = True  # as R does

    def __init__(self, points: Floats, prior: Floats | None, settings: Settings, extra: int = 0):
        (count, columns), (span, self.powers, is_local, n_jobs) = points.shape, settings
        self.settings = settings
        self.neighbours, stretch = neighbourhood(count, span, extra)
        scale = tuple(1.0 if local else np.inf for local in is_local) if columns > 1 else ()
        window = Window("tricube", 0.0, self.neighbours, stretch, scale)
        request = Request(self.powers, answers([(0, len(self.powers))]))
        super().__init__(points, prior, window, request, n_jobs)

    def radii(self, queries: Queries, fits: LocalFits | None = None) -> Floats:
        """The size of each window; given their fits, of the wider ones that replaced any."""
        radii = self.engine.radii(queries.places)
        if fits is not None and len(lost := np.flatnonzero(fits.degree == LOST)):
            radii, wider = radii.copy(), self.weighted.windows
            radii[lost] = wider.radii(wider.place(self.points_of(queries, lost)))
        return radii

    def subset(self, rows: Ints, extra: int = 0) -> "Subset":
        """The same span over some of the rows, with ``extra`` neighbours besides."""
        windows = Windows(self.points[rows], self.prior[rows], self.settings, extra)
        return Subset(windows, rows[windows.order])

    @lazy
    def weighted(self) -> "Subset":
        """The rows of positive weight."""
        return self.subset(np.flatnonzero(self.prior))


class Subset(NamedTuple):
    windows: Windows
    rows: Ints  # where each of its rows stands in the whole
