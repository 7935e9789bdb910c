"""The search for one column: a ladder of bandwidths or spans, scored at every degree at once."""

import math

import numpy as np

from nearfit.engine.interface import Window, stack_channels
from nearfit.engine.kernels import sizes_per_radius
from nearfit.engine.line.engine import LineEngine
from nearfit.methods.auto.scores import (
    Candidate,
    Outcome,
    Search,
    best,
    nested_request,
    validation_error,
)
from nearfit.methods.average.ladder import Ladder
from nearfit.methods.average.noise import NoiseModel, choose_noise
from nearfit.methods.average.outliers import tame_wild_rows
from nearfit.methods.average.sites import Sites, binned, distinct_sites, hides_structure
from nearfit.model import INDEPENDENT, NOISES, SHARED, Floats, Sample
from nearfit.progress import Progress

_RUNG = 2 ** (1 / 3)
_CHARGE = 1.4
_MOST_RUNGS = 90
_FIRST_BINS, _REFINEMENT = 2048, 8
_FEWEST_BINS_IN_WINDOW = 10
_WIDEST = 1.25  # radius over the range of x; wider rungs are much alike
_FEW_ROWS, _CLEAR_GAIN = 30, 4.0  # noise alone rarely lowers the error by this factor
_SHORT_SERIES = 100  # sites; in fewer, fast wiggles would too often pass for a memory
_PLAIN_NOISE = NoiseModel(INDEPENDENT, 0.0, (0, 0), 0.0)


def search_line(sample: Sample, search: Search) -> Outcome:
    """AICc cannot afford a curve that bends at most of a few rows, so it yields to a clear one."""
    outcome = _search(sample, search)
    if search.criterion != "aicc" or len(sample.y) > _FEW_ROWS:
        return outcome
    left_out = _search(sample, search._replace(criterion="loo"))
    is_clear = _CLEAR_GAIN * left_out.chosen.validation_error < outcome.chosen.validation_error
    return left_out if is_clear else outcome


def _search(sample: Sample, search: Search) -> Outcome:
    """Score candidates on bins, made finer until they cannot hide anything from the winner."""
    rows = LineEngine(sample.x[:, 0], Window("uniform", period=search.period), search.n_jobs)
    assert sample.weights is not None
    x, y, weights = rows.rows, sample.y.take(rows.order), sample.weights.take(rows.order)
    tame_wild_rows(x, y, weights)
    sites, most = distinct_sites(x, y, weights), _FIRST_BINS
    while True:
        bins = binned(sites, most)
        is_hiding = bins is not sites and hides_structure(bins, sites)
        if not is_hiding or most > _FIRST_BINS:
            may_depend = bins is sites or is_hiding or len(sites.x) < len(x)
            noise = _noise_of(bins, search) if may_depend else _PLAIN_NOISE
            scored = bins
            if noise.kind == INDEPENDENT and len(x) <= 2 * most:  # each row is left out alone
                scored = Sites(x, y, weights, np.ones(len(x)), np.zeros(len(x)), x)
            candidates = _Ladder(rows, scored, bins is sites, noise, search).candidates()
            if bins is sites or _is_resolved(best(candidates), bins, rows):
                is_known = bins is sites and noise.kind != INDEPENDENT
                kind = noise.kind if is_known else search.noise
                return Outcome(candidates, best(candidates), search.criterion, kind)
        most *= _REFINEMENT


def _noise_of(bins: Sites, search: Search) -> NoiseModel:
    if search.noise == INDEPENDENT or len(bins.x) < search.fewest_neighbours:
        return _PLAIN_NOISE
    ladder = Ladder(bins.x, "gaussian", (1, 2), search.period, search.n_jobs)
    is_short = len(bins.x) <= _SHORT_SERIES
    kinds = (search.noise,) if search.noise else (INDEPENDENT, SHARED) if is_short else NOISES
    return choose_noise(bins, ladder.fit(bins.y, bins.weight), kinds, ladder.along)


def _is_resolved(winner: Candidate, bins: Sites, rows: LineEngine) -> bool:
    """Whether every window spans several bins, unless those hold only a site or two."""
    radii = rows.sizes(bins.x, winner.window) * sizes_per_radius(winner.window.kernel)
    spanned = np.searchsorted(bins.x, bins.x + radii) - np.searchsorted(bins.x, bins.x - radii)
    is_fine = np.diff(np.searchsorted(rows.sites, bins.x), prepend=-1) <= 2
    return bool(((spanned >= _FEWEST_BINS_IN_WINDOW) | is_fine).all())


class _Ladder:
    def __init__(
        self, rows: LineEngine, bins: Sites, is_finest: bool, noise: NoiseModel, search: Search
    ) -> None:
        self._rows, self._bins, self._noise, self._search = rows, bins, noise, search
        self._points = rows.rows if is_finest else bins.x
        self._fewest = min(search.fewest_neighbours, len(rows.rows))
        self._request = nested_request(1, search.degrees)
        self._kernel = search.kernel_for(search.kinds[0])
        engine = LineEngine(bins.x, Window(self._kernel, period=search.period), search.n_jobs)
        channels = stack_channels(bins.weight, [bins.y]).take(engine.order, axis=1)
        self._engine, self._sums = engine, engine.load(channels, self._request)

    def candidates(self) -> list[Candidate]:
        """Try each size from the narrowest. Where trials are slow, stop far beyond the best."""
        sizes = self._spans() if self._search.kinds == ("span",) else self._radii()
        trials: list[list[Candidate]] = []
        is_slow = len(self._bins.x) > 2 * _FIRST_BINS * _REFINEMENT
        with Progress(len(sizes), "Choosing") as progress:
            for rung, size in enumerate(sizes.tolist()):
                if is_slow and trials and size > 16 * sizes[_errors(trials).min(axis=1).argmin()]:
                    break
                trials.append(self._try(size, at_bound=rung in (0, len(sizes) - 1)))
                progress.advance()
        return [one for trial in trials for one in trial] + self._refine(sizes, _errors(trials))

    def _radii(self) -> Floats:
        """From about the spacing of the densest data up to a window that holds them all evenly."""
        x, period = self._points, self._search.period
        reach = min(self._fewest, len(x)) - 1
        spacings = x[reach:] - x[:-reach]
        least = 0.6 * np.quantile(spacings[spacings > 0], 0.2)
        widest = 0.35 * period or _WIDEST * float(np.ptp(self._rows.sites))
        steps = min(max(math.ceil(math.log(widest / least, _RUNG)), 2), _MOST_RUNGS)
        ladder = widest / max(_RUNG, (widest / least) ** (1 / steps)) ** np.arange(steps, -1, -1)
        return ladder if period else np.append(ladder, widest * np.array([2, 4, 64]))

    def _spans(self) -> Floats:
        fewest = min((self._fewest + 2) / len(self._points), 0.5)
        return _RUNG ** np.arange(math.ceil(math.log(fewest, _RUNG)), 1.0)

    def _refine(self, sizes: Floats, errors: Floats) -> list[Candidate]:
        """Try the lowest point of a parabola through the best rung and its neighbours."""
        rung, degree = np.unravel_index(errors.argmin(), errors.shape)
        near = slice(rung - 1, rung + 2)
        if not 0 < rung < len(errors) - 1 or not np.isfinite(errors[near, degree]).all():
            return []
        steps = np.log(sizes[near] / sizes[rung])
        curve, slope, _ = np.polyfit(steps, errors[near, degree] / errors[rung, degree] - 1, 2)
        return self._try(float(sizes[rung] * np.exp(-slope / (2 * curve)))) if curve > 1e-12 else []

    def _try(self, size: float, at_bound: bool = False) -> list[Candidate]:
        """A span or a radius, at each degree."""
        search, engine, rows = self._search, self._engine, len(self._rows.rows)
        kind, stretch = search.kinds[0], 1 / sizes_per_radius(self._kernel)
        window = Window(self._kernel, size * stretch, self._fewest, stretch, (), search.period)
        if kind == "span":
            window = window._replace(size=0.0, neighbours=max(round(size * rows), 1))
        sizes = self._rows.sizes(engine.sites, window)
        places = engine.place_sorted(engine.sites, sizes, engine.site_of_row)
        fits = engine.fit(places, self._sums, self._request)
        residuals = self._bins.y - fits.estimate[:, 0]
        scores = self._scores(residuals, self._bins.weight * fits.influence)
        size = window.size or window.neighbours / rows
        return [
            Candidate(kind, size, degree, window, edf, training, validation, at_bound)
            for degree, edf, training, validation in zip(search.degrees, *scores, strict=True)
        ]

    def _scores(self, residuals: Floats, leverage: Floats) -> tuple[Floats, Floats, Floats]:
        """Degrees of freedom and both errors. Under dependent noise a site is one observation."""
        bins, noise, rows = self._bins, self._noise, len(self._rows.rows)
        weight, edf = bins.weight, leverage.sum(axis=1)
        squares = weight * residuals**2 + bins.scatter
        training = squares.sum(axis=1) / rows
        if noise.kind == INDEPENDENT:
            leverage = leverage / bins.rows
        else:
            precision = 1 / (1 / weight + noise.excess)
            precision *= weight.sum() / rows / precision.mean()
            squares, rows = noise.whiten(residuals * np.sqrt(precision)) ** 2, len(weight)
        criterion = self._search.criterion
        return edf, training, validation_error(criterion, squares, leverage, edf, rows, _CHARGE)


def _errors(trials: list[list[Candidate]]) -> Floats:
    return np.array([[one.validation_error for one in trial] for trial in trials])
