"""Chooses the size of a varying model's window by AICc, as Fotheringham et al. (2002) do."""

import math
from collections.abc import Callable

import numpy as np

from nearfit.engine.interface import Window
from nearfit.engine.kernels import sizes_per_radius
from nearfit.engine.sizes import column_ranges
from nearfit.methods.auto.scores import Candidate, best, record, validation_error
from nearfit.methods.varying.design import Design
from nearfit.methods.varying.windows import Windows
from nearfit.model import Ints, Selection
from nearfit.progress import Progress

_FEWEST_SCORED, _SHARE_SCORED = 4_000, 0.1  # rows at which each size is judged, from all the rows
_ROWS_PER_TERM = 3  # in the smallest window tried
_WIDEST_RADIUS = 8.0  # extents of the places, at which the fit is all but global
_MOST_HALVINGS = 40
_REFINEMENTS = (0.5, 0.25, 0.125)  # in halvings


def choose_size(
    design: Design, kinds: tuple[str, ...], make: Callable[[str, float], Window], n_jobs: int | None
) -> tuple[Candidate, Selection]:
    """``make`` gives the window for a kind, "bandwidth" or "span", and a size."""
    scored, found = _scored_rows(design), []
    with Progress(len(kinds), "Choosing") as progress:
        for kind in kinds:
            found += _search(design, kind, make, scored, n_jobs)
            progress.advance()
    chosen = best(found)
    with np.errstate(over="ignore"):
        unit = design.y_scale**2 / (1.0 if design.prior is None else design.prior.mean())
    return chosen, record(found, chosen, "aicc", unit)


def _search(
    design: Design,
    kind: str,
    make: Callable[[str, float], Window],
    scored: Ints | None,
    n_jobs: int | None,
) -> list[Candidate]:
    """Halve the size until windows hold too few rows, then look closer around the best."""
    rows, widest, tried = len(design.y), 1.0, {}
    if kind == "bandwidth":
        low, high = column_ranges(design.places)
        widest = _WIDEST_RADIUS * (math.hypot(*(high - low)) or 1.0)
        widest /= sizes_per_radius(make(kind, 1.0).kernel)

    def attempt(halvings: float) -> Candidate:
        size = widest / 2**halvings
        window = make(kind, size)
        edf, training, validation = _score(design, window, scored, n_jobs)
        tried[halvings] = Candidate(kind, size, 0, window, edf, training, validation, not halvings)
        return tried[halvings]

    fewest = _ROWS_PER_TERM * len(design.z)
    last = max(int(math.log2(rows / fewest)), 0) if kind == "span" else _MOST_HALVINGS
    for halvings in range(last + 1):
        edf = attempt(halvings).edf
        is_stuck = halvings > 6 and edf == tried[halvings - 1].edf  # each place stands alone
        if edf > rows / _ROWS_PER_TERM or is_stuck:
            break
    tried[halvings] = tried[halvings]._replace(at_bound=True)
    for step in _REFINEMENTS:
        centre = min(tried, key=lambda at: (tried[at].validation_error, at))
        for at in centre - step, centre + step:
            if 0 < at < halvings:
                attempt(at)
    return list(tried.values())


def _score(
    design: Design, window: Window, scored: Ints | None, n_jobs: int | None
) -> tuple[float, float, float]:
    rows, total, leverage = len(design.y), 0.0, 0.0
    windows = Windows(design, window, n_jobs, rough=True)
    for at, systems, per_weight in windows.solve(None if scored is None else design.places[scored]):
        at = at if scored is None else scored[at]
        along = systems.along(design.z[:, at])
        prior = design.prior_at(at)
        total += (prior * (design.y[at] - systems.value(along)) ** 2).sum()
        leverage += (prior * per_weight * systems.influence(along)).sum()
    count = rows if scored is None else len(scored)
    squares, edf = np.array([total * rows / count]), np.array(leverage * rows / count)
    error = validation_error("aicc", squares, edf, edf, rows, 1.0)
    return float(edf), total / count, float(error)


def _scored_rows(design: Design) -> Ints | None:
    """Evenly spaced along a slanted direction, whatever order they came in; None for all."""
    rows, columns = design.places.shape
    count = max(_FEWEST_SCORED, int(_SHARE_SCORED * rows))
    if rows <= 1.5 * count:
        return None
    along = ((design.places - design.places[0]) * np.sqrt(np.arange(2, 2 + columns))).sum(axis=1)
    return np.lexsort((design.z[-1], along))[np.linspace(0, rows - 1, count).astype(np.int64)]
