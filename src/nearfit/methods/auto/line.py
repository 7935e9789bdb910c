"""The search for one column: ladders of bandwidths and spans, scored at every degree at once."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nearfit.engine.interface import Window, stack_channels
from nearfit.engine.kernels import sizes_per_radius
from nearfit.engine.line.engine import LineEngine
from nearfit.methods.auto.bins import Bins, gather_bins, hides_signal
from nearfit.methods.auto.scores import (
    Candidate,
    Outcome,
    Search,
    best,
    nested_request,
    validation_error,
)
from nearfit.methods.auto.varying import cut_zones, mean_rungs, relative_noise
from nearfit.model import Floats, Sample
from nearfit.progress import Progress

_RUNG = 2 ** (1 / 3)
_CHARGE = 1.4
_MOST_RUNGS = 90
_FIRST_BINS, _REFINEMENT = 2048, 8
_FEWEST_BINS_IN_WINDOW = 10
_WIDEST_VARYING = 1.25  # radius over the range of x; wider rungs are all alike


def search_line(sample: Sample, search: Search) -> Outcome:
    """Score candidates on bins, made finer until they cannot hide anything from the winner."""
    rows = LineEngine(sample.x[:, 0], Window("uniform", period=search.period), search.n_jobs)
    assert sample.weights is not None
    y, weights = sample.y.take(rows.order), sample.weights.take(rows.order)
    most = _FIRST_BINS
    while True:
        bins = gather_bins(rows.rows, y, weights, most)
        is_finest = len(bins.x) >= len(rows.sites)
        if is_finest or not hides_signal(bins, rows.rows, y, weights):
            candidates = _Ladders(rows, bins, is_finest, search).candidates()
            if is_finest or _is_resolved(best(candidates), bins, rows):
                return Outcome(candidates, best(candidates), search.criterion)
        most *= _REFINEMENT


def _is_resolved(winner: Candidate, bins: Bins, rows: LineEngine) -> bool:
    """Whether every window spans several bins, unless those hold only a site or two."""
    radii = rows.sizes(bins.x, winner.window) * sizes_per_radius(winner.window.kernel)
    spanned = np.searchsorted(bins.x, bins.x + radii) - np.searchsorted(bins.x, bins.x - radii)
    is_fine = np.diff(np.searchsorted(rows.sites, bins.x), prepend=-1) <= 2
    return bool(((spanned >= _FEWEST_BINS_IN_WINDOW) | is_fine).all())


class _Trial(NamedTuple):
    """One window, at each degree."""

    candidates: list[Candidate]
    squares: Floats  # (degrees, zones)
    left_out: Floats  # the same, with each row left out of its own fit
    edf: Floats


class _Ladders:
    def __init__(self, rows: LineEngine, bins: Bins, is_finest: bool, search: Search) -> None:
        self._is_finest = is_finest
        self._rows, self._bins, self._search = rows, bins, search
        self._count = len(rows.rows)
        self._fewest = min(search.fewest_neighbours, self._count)
        self._length = search.period or float(rows.rows[-1] - rows.rows[0])
        self._request = nested_request(1, search.degrees)
        self._zones = cut_zones(bins)
        [self._zone_rows] = self._zones.sums(bins.rows[None])
        self._noise = np.ones(len(self._zone_rows))
        self._loaded = {}
        for kernel in {search.kernel_for(kind) for kind in search.kinds}:
            engine = LineEngine(bins.x, Window(kernel, period=search.period), search.n_jobs)
            channels = stack_channels(bins.weight, [bins.y]).take(engine.order, axis=1)
            self._loaded[kernel] = engine, engine.load(channels, self._request)

    def candidates(self) -> list[Candidate]:
        kinds, found = self._search.kinds, []
        if "varying" in kinds:
            narrowest = self._bandwidth(self._radii()[0])
            freedom = self._zone_rows - 1.2 * narrowest.edf[0]
            self._noise = relative_noise(narrowest.squares[0], freedom)
        with Progress(len(kinds), "Choosing") as progress:
            if "bandwidth" in kinds:
                radii = self._radii()
                trials = self._climb(self._bandwidth, radii)
                found += _with_bounds(trials, len(radii))
                progress.advance()
                if "varying" in kinds:
                    found += self._varying(radii[: len(trials)], trials, best(found))
                    progress.advance()
                else:
                    found += self._refine(self._bandwidth, radii, trials)
            if "span" in kinds:
                spans = self._spans(_RUNG if len(kinds) == 1 else _RUNG**2)
                trials = self._climb(self._span, spans)
                found += _with_bounds(trials, len(spans))
                found += self._refine(self._span, spans, trials) if len(kinds) == 1 else []
        return found

    def _radii(self) -> Floats:
        """From about the spacing of the densest data up to a window that holds them all evenly."""
        x = self._rows.rows if self._is_finest else self._bins.x
        reach = min(self._fewest, len(x)) - 1
        spacings = x[reach:] - x[:-reach]
        least = 0.6 * np.quantile(spacings[spacings > 0], 0.2)
        widest = 0.35 * self._length if self._search.period else _WIDEST_VARYING * self._length
        steps = min(max(math.ceil(math.log(widest / least, _RUNG)), 2), _MOST_RUNGS)
        ladder = widest / max(_RUNG, (widest / least) ** (1 / steps)) ** np.arange(steps, -1, -1)
        return ladder if self._search.period else np.append(ladder, widest * np.array([2, 4, 64]))

    def _spans(self, step: float) -> Floats:
        points = self._count if self._is_finest else len(self._bins.x)
        fewest = min((self._fewest + 2) / points, 0.5)
        return step ** np.arange(math.ceil(math.log(fewest, step)), 1.0)

    def _climb(self, attempt: Callable[[float], _Trial], ladder: Floats) -> list[_Trial]:
        """Try each size from the narrowest. Where trials are slow, stop far beyond the best."""
        trials: list[_Trial] = []
        is_slow = len(self._bins.x) > 2 * _FIRST_BINS * _REFINEMENT
        with Progress(len(ladder)) as progress:
            for size in ladder:
                if (
                    is_slow
                    and trials
                    and size > 16 * ladder[np.argmin(_errors(trials).min(axis=1))]
                ):
                    break
                trials.append(attempt(float(size)))
                progress.advance()
        return trials

    def _refine(
        self, attempt: Callable[[float], _Trial], ladder: Floats, trials: list[_Trial]
    ) -> list[Candidate]:
        """Try the lowest point of a parabola through the best rung and its neighbours."""
        errors = _errors(trials)
        rung, degree = np.unravel_index(errors.argmin(), errors.shape)
        near = slice(rung - 1, rung + 2)
        if not 0 < rung < len(trials) - 1 or not np.isfinite(errors[near, degree]).all():
            return []
        steps = np.log(ladder[near] / ladder[rung])
        curve, slope, _ = np.polyfit(steps, errors[near, degree] / errors[rung, degree] - 1, 2)
        if not curve > 1e-12:
            return []
        return attempt(float(ladder[rung] * np.exp(-slope / (2 * curve)))).candidates

    def _varying(self, radii: Floats, trials: list[_Trial], fixed: Candidate) -> list[Candidate]:
        used = np.count_nonzero(radii <= _WIDEST_VARYING * self._length * 1.01)
        variance = fixed.training_error / max(1 - 1.25 * fixed.edf / self._count, 0.1)
        rungs = mean_rungs(
            np.array([trial.left_out for trial in trials[:used]]),
            np.array([trial.edf for trial in trials[:used]]),
            max(variance, 1e-24) * self._noise,
        )
        found, knots = [], self._zones.middles + (self._bins.x[0] - self._rows.rows[0])
        for index, logs in enumerate(np.interp(rungs, np.arange(used), np.log(radii[:used]))):
            typical = np.average(logs, weights=self._zone_rows)
            window = self._fixed_window(math.exp(typical))._replace(
                knots=tuple(knots.tolist()), factors=tuple(np.exp(logs - typical).tolist())
            )
            found.append(self._try("varying", window.size, window).candidates[index])
        return found

    def _bandwidth(self, radius: float) -> _Trial:
        window = self._fixed_window(radius)
        return self._try("bandwidth", window.size, window)

    def _fixed_window(self, radius: float) -> Window:
        kernel = self._search.kernel_for("bandwidth")
        stretch, neighbours = 1 / sizes_per_radius(kernel), self._fewest
        return Window(kernel, float(radius * stretch), neighbours, stretch, (), self._search.period)

    def _span(self, span: float) -> _Trial:
        kernel, neighbours = self._search.kernel_for("span"), max(round(span * self._count), 1)
        window = Window(
            kernel, 0.0, neighbours, 1 / sizes_per_radius(kernel), (), self._search.period
        )
        return self._try("span", neighbours / self._count, window)

    def _try(self, kind: str, size: float, window: Window) -> _Trial:
        bins, (engine, source) = self._bins, self._loaded[window.kernel]
        sizes = self._rows.sizes(engine.sites, window)
        fits = engine.fit(
            engine.place_sorted(engine.sites, sizes, engine.site_of_row), source, self._request
        )
        squares = bins.weight * (bins.y - fits.estimate[:, 0]) ** 2 + bins.scatter
        leverage = bins.weight * fits.influence
        edf, zone_squares = self._zones.sums(leverage), self._zones.sums(squares)
        left_out = self._zones.sums(squares / np.maximum(1 - leverage / bins.rows, 1e-6) ** 2)
        # Freedom spent where the noise is loud costs more.
        criterion, spent = self._search.criterion, edf @ self._noise
        errors = validation_error(
            criterion, squares, leverage / bins.rows, spent, self._count, _CHARGE
        )
        scores = zip(edf.sum(axis=1), zone_squares.sum(axis=1) / self._count, errors, strict=True)
        candidates = [
            Candidate(kind, size, degree, window, *score)
            for degree, score in zip(self._search.degrees, scores, strict=True)
        ]
        return _Trial(candidates, zone_squares, left_out, edf)


def _errors(trials: list[_Trial]) -> Floats:
    return np.array([[one.validation_error for one in trial.candidates] for trial in trials])


def _with_bounds(trials: list[_Trial], rungs: int) -> list[Candidate]:
    return [
        candidate._replace(at_bound=rung in (0, rungs - 1))
        for rung, trial in enumerate(trials)
        for candidate in trial.candidates
    ]
