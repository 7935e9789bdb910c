"""The search for several columns: a bandwidth for each, or one span.

Sizes are searched on a subsample, shrunk at the rate that theory gives for the rest of the rows,
and then checked against all of them.
"""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from nearfit.engine.interface import Window, stack_channels
from nearfit.engine.kernels import sizes_per_radius
from nearfit.engine.paths import prepare
from nearfit.engine.sizes import fixed_window, span_window
from nearfit.methods.auto.line import search_line
from nearfit.methods.auto.rows import robust_spreads, site_means, spread_out, without_wild_rows
from nearfit.methods.auto.scores import (
    Candidate,
    Outcome,
    Search,
    best,
    nested_request,
    validation_error,
)
from nearfit.model import INDEPENDENT, SHARED, Floats, Ints, Sample
from nearfit.progress import Progress
from nearfit.smoothing.noise import sites_of_rows, ties_share_noise

# A level is log2 of a Gaussian bandwidth in standard deviations.
_LOWEST, _HIGHEST, _SMOOTHED_AWAY = -7.0, 2.0, 7.0
_FIRST_LEVELS = (-3.0, -2.0, -1.0, 0.0, 1.0, _SMOOTHED_AWAY)
_CHARGE = 1.1  # surfaces take many degrees of freedom, which AICc already charges steeply
_FREEDOM_PER_COLUMN = 3  # for choosing its bandwidth, so that chance alone rarely keeps a column
_PAIRS_CHECKED = 10**8
_WIDER_AMONG_OTHERS = 1.4  # a column's best bandwidth in a surface, over its best alone
_CLEAR_GAIN = 1.5  # standard errors by which a later trial must beat the one that theory gives
_FEWEST_SITES, _FEWEST_SITES_IF_TOLD = 20, 5  # with fewer, ties are more likely a designed trial
_MOST_ROWS_PER_SITE = 20  # the means of more are followed, however much they differ
_FEW_TIES = 1.1  # rows for each site; fewer would not change the choice

Levels = tuple[float, ...]


def search_space(sample: Sample, search: Search) -> Outcome:
    """Rows that share their noise, as copies do, predict each other: so ties are scored once."""
    site = None if search.noise == INDEPENDENT else sites_of_rows(sample.x)
    rows, sites = len(sample.y), 0 if site is None else int(site.max()) + 1
    if site is None or sites < (_FEWEST_SITES_IF_TOLD if search.noise else _FEWEST_SITES):
        return _search(sample, search)
    means, scatter = site_means(sample, site)
    if scatter and rows > _MOST_ROWS_PER_SITE * sites and not search.noise:
        return _search(sample, search)
    assert sample.weights is not None and means.weights is not None
    weights = means.weights if scatter else means.weights / np.bincount(site)
    unit = float(sample.weights.mean() / weights.mean())
    outcome = _search(means._replace(weights=weights * unit), search)
    between = outcome.chosen.training_error * sites / unit, max(sites - outcome.chosen.edf, 1.0)
    if search.noise or ties_share_noise(*between, scatter, rows - sites):
        return outcome._replace(noise=SHARED)
    return outcome if rows < _FEW_TIES * sites else _search(sample, search)


def _search(sample: Sample, search: Search) -> Outcome:
    rows, columns = sample.x.shape
    spreads = search.units(robust_spreads(sample.x))
    most = 1200 if columns <= 3 else min(max(rows // 20, 1000), 4000)
    picked = spread_out(sample, spreads, most)
    sample = without_wild_rows(sample, spreads, picked, search.n_jobs)
    trials = _Trials(Sample(*(part[picked] for part in sample)), search, spreads)  # type: ignore[index]
    if "bandwidth" in search.kinds:
        trials.search_bandwidths()
    # A span gives up the near-linear sums, so unless asked for it competes only on small data.
    if search.kinds == ("span",) or ("span" in search.kinds and len(picked) == rows):
        trials.search_spans()
    if len(picked) == rows:
        return Outcome(trials.found, best(trials.found), search.criterion)
    return _check_on_all_rows(sample, search, len(picked), trials)


def _residuals(
    sample: Sample, window: Window, picked: Ints | None, search: Search
) -> tuple[Floats, Floats]:
    """Weighted squared residuals and leverages by (degree, row): of the picked rows, or all."""
    x, y, weights = sample
    assert weights is not None
    engine, request = prepare(x, window, search.n_jobs), nested_request(x.shape[1], search.degrees)
    source = engine.load(stack_channels(weights[engine.order], [y[engine.order]]), request)
    rows = engine.order if picked is None else picked
    fits = engine.fit(engine.place(None if picked is None else x[picked]), source, request)
    return weights[rows] * (y[rows] - fits.estimate[:, 0]) ** 2, weights[rows] * fits.influence


class _Trials:
    def __init__(self, sample: Sample, search: Search, spreads: Floats) -> None:
        self._sample, self._search, self.spreads = sample, search, spreads
        self._kernel = search.kernel_for("bandwidth")
        self.unit = spreads * sizes_per_radius("gaussian") / sizes_per_radius(self._kernel)
        self._errors: dict[Levels, float] = {}
        self.found: list[Candidate] = []

    def search_bandwidths(self) -> None:
        """All columns together, then each over its whole range (twice), then in small steps."""
        columns = len(self.spreads)
        if self._search.isotropic:
            together = [*np.arange(_LOWEST, _HIGHEST + 0.5, 0.5).tolist(), _SMOOTHED_AWAY]
            self._lowest((level,) * columns for level in together)
            return
        levels = self._lowest((level,) * columns for level in _FIRST_LEVELS)
        with Progress(4 * columns, "Choosing") as progress:
            for column in [*range(columns)] * 2:
                levels = self._lowest(
                    [levels, *(_moved(levels, column, to) for to in _FIRST_LEVELS)]
                )
                progress.advance()
            for step in 1.0, 0.5:
                for column in range(columns):
                    levels = self._descend(levels, column, step)
                    progress.advance()

    def search_spans(self) -> None:
        rows, columns = self._sample.x.shape
        kernel, fewest = self._search.kernel_for("span"), min(3 * (columns + 1) / rows, 1.0)
        spans = 2 ** (-0.5 * np.arange(math.floor(-2 * math.log2(fewest)) + 1))
        for span in spans.tolist():
            window = span_window(kernel, span, self._sample.x)._replace(
                scale=tuple(self.spreads.tolist())
            )
            self._try("span", span, window, columns, span in (spans[0], spans[-1]))

    def _descend(self, levels: Levels, column: int, step: float) -> Levels:
        while True:
            level = levels[column]
            moves = (min(level - step, _HIGHEST), level + step, _SMOOTHED_AWAY)
            nearby = [_moved(levels, column, to) for to in moves if to >= _LOWEST]
            before, levels = levels, self._lowest([levels, *nearby])
            if levels == before:
                return levels

    def _lowest(self, choices: Iterable[Levels]) -> Levels:
        return min(choices, key=self._error)

    def _error(self, levels: Levels) -> float:
        if levels not in self._errors:
            bandwidths = self.unit * 2 ** np.array(levels)
            used = sum(level < _SMOOTHED_AWAY for level in levels)
            at_bound = min(levels) in (_LOWEST, _SMOOTHED_AWAY)
            window = fixed_window(self._kernel, bandwidths.tolist())
            size = float(np.exp(np.log(bandwidths).mean()))
            self._errors[levels] = self._try("bandwidth", size, window, used, at_bound)
        return self._errors[levels]

    def _try(self, kind: str, size: float, window: Window, used: int, at_bound: bool) -> float:
        search = self._search
        squares, leverage = _residuals(self._sample, window, None, search)
        edf = leverage.sum(axis=1)
        errors = validation_error(
            search.criterion, squares, leverage, edf, squares.shape[1], _CHARGE
        )
        errors *= 1 + 2 * _FREEDOM_PER_COLUMN * used / squares.shape[1]
        for index, degree in enumerate(search.degrees):
            scores = edf[index], squares[index].mean(), errors[index]
            self.found.append(Candidate(kind, size, degree, window, *scores, at_bound))
        return float(errors.min())


def _moved(levels: Levels, column: int, level: float) -> Levels:
    level = level if level <= _HIGHEST else _SMOOTHED_AWAY
    return (*levels[:column], level, *levels[column + 1 :])


def _check_on_all_rows(sample: Sample, search: Search, searched: int, trials: _Trials) -> Outcome:
    """Shrink the winner for the full sample, then take each change by which Cp clearly gains."""
    rows, winner = len(sample.y), best(trials.found)

    def used(candidate: Candidate) -> NDArray[np.bool_]:
        return np.array(candidate.window.scale) < trials.unit * 2**_SMOOTHED_AWAY

    bias_order = 2 if winner.degree < 2 else 4
    shrink = (searched / rows) ** (1 / (2 * bias_order + used(winner).sum()))
    start = _shrunk(winner, used(winner), shrink, sample.x)
    degrees = tuple(degree for degree in search.degrees if 0 <= degree - winner.degree <= 1)
    engine, picked = prepare(sample.x, start.window, search.n_jobs), None
    is_quick = engine.quick_share(nested_request(sample.x.shape[1], degrees)) >= 1
    if rows**2 > _PAIRS_CHECKED and not is_quick:
        picked = spread_out(sample, trials.spreads, max(searched, _PAIRS_CHECKED // rows))

    contest = _Contest(sample, search._replace(degrees=degrees), picked, start)
    if winner.kind == "bandwidth" and not search.isotropic:
        for column in range(sample.x.shape[1]):
            contest.challenge(_with_finer_detail(contest.holder, column, sample, search))
    for factor in 0.75, 1 / 0.75:
        wins = 0
        while wins < 7 and used(contest.holder).any():
            if not contest.challenge(
                _shrunk(contest.holder, used(contest.holder), factor, sample.x)
            ):
                break
            wins += 1
        if wins:
            break
    return Outcome(contest.found, contest.holder, "cp")


class _Contest:
    """Compares windows by Mallows' Cp on all rows, at the ``picked`` ones or else everywhere."""

    def __init__(
        self, sample: Sample, search: Search, picked: Ints | None, first: Candidate
    ) -> None:
        self._sample, self._search, self._picked = sample, search, picked
        self._losses, self._noise = np.empty(0), 0.0
        self.found: list[Candidate] = []
        self.holder = first
        self.challenge(first)

    def challenge(self, trial: Candidate | None) -> bool:
        """Try a window at each degree, and say whether it took the lead."""
        if trial is None:
            return False
        before, (kind, size, _, window, *_, at_bound) = self.holder, trial
        squares, leverage = _residuals(self._sample, window, self._picked, self._search)
        self._noise = self._noise or float(squares[-1].mean())
        for degree, square, own in zip(self._search.degrees, squares, leverage, strict=True):
            losses = square + 2 * _CHARGE * self._noise * own
            scores = len(self._sample.y) * own.mean(), square.mean(), losses.mean()
            self.found.append(Candidate(kind, size, degree, window, *scores, at_bound))
            if not len(self._losses) or self._is_clear(self._losses - losses):
                self.holder, self._losses = self.found[-1], losses
        return self.holder is not before

    def _is_clear(self, gains: Floats) -> bool:
        chance = 0.0 if self._picked is None else gains.std() / math.sqrt(len(gains))
        return bool(gains.mean() > _CLEAR_GAIN * chance)


def _with_finer_detail(
    candidate: Candidate, column: int, sample: Sample, search: Search
) -> Candidate | None:
    """A narrower bandwidth for a column, if y against it alone shows what a subsample could not."""
    x, window = sample.x[:, column : column + 1], candidate.window
    if not np.ptp(x):
        return None
    alone = search._replace(kinds=("bandwidth",), degrees=(candidate.degree,), noise=INDEPENDENT)
    line = search_line(sample._replace(x=x), alone).chosen
    bandwidths = list(window.scale)
    bandwidths[column] = _WIDER_AMONG_OTHERS * line.window.size
    if line.edf < candidate.degree + 3 or bandwidths[column] > 0.6 * window.scale[column]:
        return None
    size = float(np.exp(np.log(bandwidths).mean()))
    return candidate._replace(
        size=size, window=fixed_window(window.kernel, bandwidths), at_bound=False
    )


def _shrunk(
    candidate: Candidate, is_used: NDArray[np.bool_], factor: float, x: Floats
) -> Candidate:
    """The candidate with its window narrower by a factor in every column that it uses."""
    kernel, used = candidate.window.kernel, int(is_used.sum())
    if candidate.kind == "span":
        span = min(max(candidate.size * factor**used, 3 * (used + 1) / len(x)), 1.0)
        window = candidate.window._replace(neighbours=round(span * len(x)))
        return candidate._replace(size=window.neighbours / len(x), window=window)
    bandwidths = np.array(candidate.window.scale) * np.where(is_used, factor, 1.0)
    size = candidate.size * factor ** (used / len(is_used))
    return candidate._replace(size=size, window=fixed_window(kernel, bandwidths.tolist()))
