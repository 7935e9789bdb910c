"""Chooses the window and degree, for any number of columns."""

import math
from dataclasses import replace

import numpy as np

from nearfit.engine.sizes import column_sds, fixed_window, span_window
from nearfit.engine.terms import term_count
from nearfit.methods.auto.line import search_line
from nearfit.methods.auto.model import AutomaticModel
from nearfit.methods.auto.rows import robust_spreads
from nearfit.methods.auto.scores import Candidate, Search, record
from nearfit.methods.auto.space import search_space
from nearfit.model import Floats, Sample
from nearfit.progress import Progress
from nearfit.smoothing.smoother import typical

_FEWEST_ROWS = 5  # with fewer, no criterion can tell two fits apart
_ROBUST_NEIGHBOURS = 12  # enough to outvote a few outliers
_MOST_TERMS_TRIED = 36


def choose(
    sample: Sample,
    kind: str | None,
    kernel: str | None,
    degree: int | None,
    period: float,
    criterion: str,
    noise: str | None,
    refits: int,
    n_jobs: int | None,
    isotropic: bool = False,
) -> AutomaticModel:
    """The best model of the given kind ("bandwidth" or "span"), or of either in several columns."""
    rows, columns = sample.x.shape
    kinds = (kind,) if kind else ("bandwidth", "span")
    degrees = _degrees(rows, columns) if degree is None else (degree,)
    search = Search(kinds, degrees, kernel, period, criterion, noise, n_jobs, isotropic=isotropic)
    return replace(_settle(sample, search, refits), is_degree_given=degree is not None)


def _settle(sample: Sample, search: Search, refits: int) -> AutomaticModel:
    (rows, columns), period = sample.x.shape, search.period
    if rows < _FEWEST_ROWS or not np.ptp(sample.x % period if period else sample.x, axis=0).any():
        return _widest(sample, search, refits)
    if not refits:
        return _choose(sample, sample.y, search, refits)

    # Scores are sums of squares, so they are taken on values cleaned by a robust fit.
    search = search._replace(fewest_neighbours=_ROBUST_NEIGHBOURS)
    neighbours = max(_ROBUST_NEIGHBOURS * columns, 1.5 * math.sqrt(rows))
    pilot = span_window("tricube", min(neighbours / rows, 1), sample.x, period)
    if columns > 1:
        pilot = pilot._replace(scale=tuple(search.units(robust_spreads(sample.x)).tolist()))
    model = AutomaticModel(sample, pilot, 1, None, refits, None, search.n_jobs)
    with Progress(2) as progress:
        for _ in range(2 if columns == 1 else 1):
            cleaned = model.smoother.in_input_order(model.unpolled_bands.y)
            model = _choose(sample, cleaned, search, refits)
            progress.advance()
    return model


def _degrees(rows: int, columns: int) -> tuple[int, ...]:
    most = rows - 2 if columns == 1 else min(_MOST_TERMS_TRIED, rows // 3)
    return (1, *(degree for degree in (2, 3) if term_count(columns, degree) <= most))


def _choose(sample: Sample, y: Floats, search: Search, refits: int) -> AutomaticModel:
    y = y - typical(y)
    unit = float(abs(y).max()) or 1.0
    weights = np.ones(len(y)) if sample.weights is None else sample.weights / sample.weights.max()
    scaled = Sample(sample.x, y / unit, weights)
    find = search_line if sample.x.shape[1] == 1 else search_space
    candidates, chosen, criterion, noise = find(scaled, search)
    selection = record(candidates, chosen, criterion, unit * unit / float(weights.mean()))
    span, window = None, chosen.window
    if chosen.kind == "span":
        span, window = chosen.size, window._replace(neighbours=int(chosen.size * len(y) + 1e-5))
    settings = window, chosen.degree, span, refits, selection, search.n_jobs
    return AutomaticModel(sample, *settings, assumed_noise=noise or search.noise)


def _widest(sample: Sample, search: Search, refits: int) -> AutomaticModel:
    """One polynomial through all the rows, when they are too few to choose from."""
    kind, degree = search.kinds[0], search.degrees[0]
    spreads = search.units(column_sds(sample.x))
    window = fixed_window(search.kernel_for(kind), (1000 * spreads).tolist(), search.period)
    if kind == "span":
        window = span_window(search.kernel_for(kind), 1.0, sample.x, search.period)
        window = window._replace(scale=tuple(spreads.tolist()) if window.scale else ())
    span = 1.0 if kind == "span" else None
    only = Candidate(kind, span or window.size, degree, window, math.nan, math.nan, math.nan, True)
    selection = record([only], only, search.criterion, 1.0)
    settings = window, degree, span, refits, selection, search.n_jobs
    return AutomaticModel(sample, *settings, assumed_noise=search.noise)
