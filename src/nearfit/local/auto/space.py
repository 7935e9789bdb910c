"""The search for several columns: a bandwidth for each, or one span.

Sizes are searched on a subsample, shrunk at the rate that theory gives for the rest of the rows,
and then checked against all of them.
"""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from nearfit.local.auto.scores import (
    Candidate,
    Outcome,
    Search,
    best,
    nested_request,
    validation_error,
)
from nearfit.local.engine import Window, stack_channels
from nearfit.local.kernels import sizes_per_radius
from nearfit.local.paths import prepare
from nearfit.local.sizes import column_spreads, fixed_window, span_window
from nearfit.model import Floats, Ints, Sample
from nearfit.progress import Progress

# A level is log2 of a Gaussian bandwidth in standard deviations.
_LOWEST, _HIGHEST, _SMOOTHED_AWAY = -7.0, 2.0, 7.0
_FIRST_LEVELS = (-3.0, -2.0, -1.0, 0.0, 1.0, _SMOOTHED_AWAY)
_CHARGE = 1.1  # surfaces take many degrees of freedom, which AICc already charges steeply
_FREEDOM_PER_COLUMN = 3  # for choosing its bandwidth, so that chance alone rarely keeps a column
_PAIRS_CHECKED = 10**8
_CLEAR_GAIN = 1.5  # standard errors by which a later trial must beat the one that theory gives

Levels = tuple[float, ...]


def search_space(sample: Sample, search: Search) -> Outcome:
    rows, columns = sample.x.shape
    spreads = column_spreads(sample.x)
    most = 1200 if columns <= 3 else min(max(rows // 20, 1000), 4000)
    picked = _spread_out(sample, spreads, most)
    trials = _Trials(Sample(*(part[picked] for part in sample)), search, spreads)  # type: ignore[index]
    if "bandwidth" in search.kinds:
        trials.search_bandwidths()
    # A span gives up the near-linear sums, so unless asked for it competes only on small data.
    if search.kinds == ("span",) or ("span" in search.kinds and len(picked) == rows):
        trials.search_spans()
    if len(picked) == rows:
        return Outcome(trials.found, best(trials.found), search.criterion)
    return _check_on_all_rows(sample, search, len(picked), trials)


def _spread_out(sample: Sample, spreads: Floats, most: int) -> Ints:
    """Evenly spaced rows along a slanted direction, whatever order they came in."""
    if len(sample.y) <= 1.5 * most:
        return np.arange(len(sample.y))
    slant = np.sqrt(np.arange(2.0, 2 + len(spreads))) / spreads
    order = (((sample.x - sample.x[0]) * slant).sum(axis=1) + 1e-6 * sample.y).argsort()
    return order[np.linspace(0, len(order) - 1, most).astype(np.int64)]


def _residuals(
    sample: Sample, window: Window, degrees: tuple[int, ...], picked: Ints | None, search: Search
) -> tuple[Floats, Floats]:
    """Weighted squared residuals and leverages by (degree, row): of every row, if that is quick."""
    x, y, weights = sample
    assert weights is not None
    engine, request = prepare(x, window, search.n_jobs), nested_request(x.shape[1], degrees)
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
        squares, leverage = _residuals(self._sample, window, search.degrees, None, search)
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
    """Shrink the winner for the full sample; go narrower or higher while Cp clearly gains by it."""
    rows, winner = len(sample.y), best(trials.found)
    is_used = np.array(winner.window.scale) < trials.unit * 2**_SMOOTHED_AWAY
    bias_order = 2 if winner.degree < 2 else 4
    shrink = (searched / rows) ** (1 / (2 * bias_order + is_used.sum()))
    ladder = [_shrunk(winner, is_used, shrink * 0.75**step, sample.x) for step in range(8)]
    degrees = tuple(degree for degree in search.degrees if 0 <= degree - winner.degree <= 1)
    engine = prepare(sample.x, ladder[0].window, search.n_jobs)
    picked = None
    if rows**2 > _PAIRS_CHECKED and not engine.is_quick(nested_request(len(is_used), degrees)):
        picked = _spread_out(sample, trials.spreads, max(searched, _PAIRS_CHECKED // rows))

    found: list[Candidate] = []
    chosen, lowest, noise = winner, np.empty(0), 0.0
    for trial in ladder if is_used.any() else ladder[:1]:
        squares, leverage = _residuals(sample, trial.window, degrees, picked, search)
        before, noise = chosen, noise or float(squares[-1].mean())
        for degree, square, own in zip(degrees, squares, leverage, strict=True):
            loss = square + 2 * _CHARGE * noise * own
            scores = rows * own.mean(), square.mean(), loss.mean()
            found.append(
                Candidate(trial.kind, trial.size, degree, trial.window, *scores, trial.at_bound)
            )
            if chosen is winner or _is_clear_gain(lowest, loss, picked is None):
                chosen, lowest = found[-1], loss
        if chosen is before:
            break
    return Outcome(found, chosen, "cp")


def _shrunk(
    candidate: Candidate, is_used: NDArray[np.bool_], factor: float, x: Floats
) -> Candidate:
    """The candidate with its window narrower by a factor in every column that it uses."""
    kernel, used = candidate.window.kernel, int(is_used.sum())
    if candidate.kind == "span":
        span = max(candidate.size * factor**used, 3 * (used + 1) / len(x))
        window = candidate.window._replace(neighbours=round(span * len(x)))
        return candidate._replace(size=window.neighbours / len(x), window=window)
    bandwidths = np.array(candidate.window.scale) * np.where(is_used, factor, 1.0)
    size = candidate.size * factor ** (used / len(is_used))
    return candidate._replace(size=size, window=fixed_window(kernel, bandwidths.tolist()))


def _is_clear_gain(before: Floats, after: Floats, on_all_rows: bool) -> bool:
    if on_all_rows:
        return bool(after.mean() < before.mean())
    gains = before - after
    return bool(gains.mean() > _CLEAR_GAIN * gains.std() / math.sqrt(len(gains)))
