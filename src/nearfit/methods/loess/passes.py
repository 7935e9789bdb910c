"""One weighted pass of local fits, with loess's rules for the windows that fail.

A window with no prior weight is widened to the rows that count. One that robustness weights
empty, or send far astray, keeps the pass before. One that cannot determine every term gives
R's pseudoinverse answer, unless that is plainly an artefact.
"""

from typing import Any, NamedTuple

import numpy as np

from nearfit.engine.interface import LOST, LocalFits, Request, stack_channels
from nearfit.methods.loess.windows import Spots, Subset, Windows
from nearfit.model import Floats, Ints

UNIT_NOISE, PRIOR_NOISE = "unit", "prior"  # spreads under variances of 1, or of 1 / prior weight
_ROUNDING = 1e-12


class Response(NamedTuple):
    y: Floats  # less the centre
    centre: float
    middle: float  # of the range of y, over the rows that count
    extent: float
    tolerance: float = 0.0  # how far a pseudoinverse may stray from what the window determines


class Fits(NamedTuple):
    """``LocalFits`` of one response, with the size of each window."""

    estimate: Floats  # (answers, m)
    influence: Floats  # (answers, m)
    se: Floats  # (answers, noises, m)
    degree: Floats  # (m,); LOST where the window had to be replaced
    radius: Floats  # (m,)


class Pass:
    def __init__(
        self, windows: Windows, weights: Floats, response: Response, previous: "Pass | None" = None
    ) -> None:
        self.windows, self.weights, self.response = windows, weights, response
        self.previous = previous
        self._sources: dict[tuple[str | None, bool], Any] = {}
        self._subsets: dict[Windows, Pass] = {}

    def fit(
        self, spots: Spots, request: Request, noise: str | None = None, judged: int = 1
    ) -> Fits:
        """The request must begin with the ``judged`` terms: the value, and perhaps the slopes."""
        windows = self.windows
        found = windows.engine.fit(spots.places, self._source(noise, False), request)
        estimate, influence, spread, degree = found
        fits = Fits(estimate[:, 0], influence, spread, degree, windows.radii(spots))
        short = np.flatnonzero(fits.degree < windows.degree)
        lost = short[fits.degree[short] == LOST]
        if len(short):
            fits = fits._replace(radius=fits.radius.copy())  # the original belongs to the spots
            singular = short[fits.degree[short] != LOST]
            if spots.are_rows:  # a row with weight determines the value at its own place
                singular = singular[self.weights[singular] == 0]
            if len(singular) and self.response.tolerance:
                self._follow_pseudoinverse(fits, spots, singular, request, noise, judged)
        if len(lost) and windows.has_zeros:
            wider = self.over(windows.counted)
            _replace(fits, lost, wider.fit_at(spots.points[lost], request, noise, judged))
            fits.degree[lost] = LOST
        if self.previous is not None:
            self._keep_previous(fits, spots, request, noise, judged)
        return fits

    def fit_at(
        self, points: Floats, request: Request, noise: str | None = None, judged: int = 1
    ) -> Fits:
        return self.fit(self.windows.place(points), request, noise, judged)

    def over(self, subset: Subset) -> "Pass":
        """The same pass with other windows."""
        (windows, rows), made = subset, self._subsets
        if windows not in made:
            response = self.response._replace(y=self.response.y[rows])
            previous = self.previous and self.previous.over(subset)
            made[windows] = Pass(windows, self.weights[rows], response, previous)
        return made[windows]

    def tolerate(self, tolerance: float) -> None:
        """Let pseudoinverses in, once the first residuals have shown what is sound."""
        self.response, self._subsets = self.response._replace(tolerance=tolerance), {}

    def release(self) -> None:
        """Free the sums, which are made again if needed."""
        self._sources, self._subsets = {}, {}

    def _source(self, noise: str | None, is_raw: bool) -> Any:
        sources = self._sources
        if (noise, is_raw) not in sources:
            windows, y = self.windows, self.response.y
            noises = []
            if noise is not None:
                noises = [windows.variances if noise == PRIOR_NOISE else np.ones(len(y))]
            y = y + self.response.centre if is_raw else y
            channels = stack_channels(self.weights, [y], noises)
            sources[noise, is_raw] = windows.engine.load(channels, windows.request([0]))
        return sources[noise, is_raw]

    def _follow_pseudoinverse(
        self,
        fits: Fits,
        spots: Spots,
        chosen: Ints,
        request: Request,
        noise: str | None,
        judged: int,
    ) -> None:
        """Take R's answer where it differs, but by no more than the tolerance.

        It shrinks towards y = 0, so it is computed on y as given, and can be off by any amount.
        """
        windows, response, terms = self.windows, self.response, len(request.powers)
        asked = np.concatenate([windows.request(range(terms)).asked, request.asked])
        request = request._replace(asked=asked, worst_condition=0.0, minimum_norm=True)
        places = windows.engine.place(spots.points[chosen])
        found: LocalFits = windows.engine.fit(places, self._source(noise, True), request)
        estimate = found.estimate[terms:, 0]
        estimate[request.asked["term"][terms:] == 0] -= response.centre
        change = abs(estimate[:judged] - fits.estimate[:judged, chosen])
        change[1:] *= fits.radius[chosen]
        most = change.max(axis=0)
        taken = (most > _ROUNDING * abs(response.centre)) & (most <= response.tolerance)
        taken &= most > _ROUNDING * response.extent
        parts = estimate, found.influence[terms:], found.se[terms:]
        for part, replacement in zip(fits, parts, strict=False):
            part[..., chosen[taken]] = replacement[..., taken]

    def _keep_previous(
        self, fits: Fits, spots: Spots, request: Request, noise: str | None, judged: int
    ) -> None:
        """Undo this pass where it has no answer, or strays by the whole range of y more.

        Far from the rows a sound fit may stray too: beyond their range, and at the vertices of
        several columns. There, only a window that robustness left singular is undone.
        """
        windows, middle, extent = self.windows, self.response.middle, self.response.extent
        distance = abs(fits.estimate[0] - middle)
        chosen = np.flatnonzero(~(distance <= extent))
        if not len(chosen) or self.previous is None:
            return
        points = spots.points[chosen]
        is_near = windows.covers(points) & (judged == 1 or points.shape[1] == 1)
        earlier = self.previous.fit_at(points, request, noise, judged)
        before, after = abs(earlier.estimate[0] - middle), distance[chosen]
        is_doubtful = (is_near & (before <= extent)) | (fits.degree[chosen] < windows.degree)
        failed = is_doubtful & ~(after <= before + extent)
        for part, replacement in zip(fits[:-1], earlier, strict=False):
            part[..., chosen[failed]] = replacement[..., failed]


def _replace(fits: Fits, chosen: Ints, replacements: Fits) -> None:
    for part, replacement in zip(fits, replacements, strict=True):
        part[..., chosen] = replacement
