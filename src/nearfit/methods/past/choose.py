"""The past window that best forecasts each row from those before it."""

import math
from dataclasses import replace

import numpy as np

from nearfit.engine.interface import ROUGH, answers, ask, stack_channels
from nearfit.engine.kernels import sizes_per_radius
from nearfit.engine.line.engine import LineEngine
from nearfit.engine.sizes import just_before, past_window
from nearfit.methods.past.model import PastModel
from nearfit.model import Floats, Selection
from nearfit.progress import Progress

_LADDER = 1.25  # from one size to the next; the error is flat on a finer scale
_MOST_SIZES = 60
_MOST_SCORED = 10_000  # rows, evenly spread; more would hardly change the choice
_RUN = 32  # neighbouring rows are scored together, since they share their sums
_WARM_UP = 10  # times that are not scored, as any line through so few is wild
_ROBUST_ROUNDS = 2  # further choices, each with the robustness weights of the one before


def choose(blank: PastModel, kind: str, degree: int | None) -> PastModel:
    """``blank`` has all the other settings, and ``kind`` is "bandwidth" or "span"."""
    model, weights = blank, blank.smoother.prior
    degrees = (0, 1) if degree is None else (degree,)
    for rounds_left in range(_ROBUST_ROUNDS if blank.refits else 0, -1, -1):
        selection = _score(blank, kind, degrees, weights)
        size = float(selection.candidates[kind][selection.chosen])
        model = replace(
            blank,
            window=past_window(blank.kernel, **{kind: size}),
            degree=int(selection.candidates["degree"][selection.chosen]),
            span=size if kind == "span" else None,
            selection=selection,
        )
        if rounds_left:
            weights = model.solution.last.weights
    return model


def _score(blank: PastModel, kind: str, degrees: tuple[int, ...], weights: Floats) -> Selection:
    engine, y = blank.smoother.engine, blank.sample.y[blank.smoother.order]
    assert isinstance(engine, LineEngine)
    y = y - y[0]
    unit = float(abs(y).max()) or 1.0
    y /= unit
    request = ask(1, max(degrees))._replace(
        asked=answers((0, degree + 1) for degree in degrees), worst_condition=ROUGH
    )
    sums, sites = engine.load(stack_channels(weights, [y]), request), engine.sites
    first = int(engine.rows.searchsorted(sites[min(_WARM_UP, len(sites) // 2)]))
    scored = np.arange(first, len(y))
    scored = scored[(scored - first) // _RUN % (len(scored) // _MOST_SCORED + 1) == 0]
    sizes, x = _sizes(engine, kind), engine.rows[scored]
    errors = np.empty((2, len(degrees), len(sizes)))
    with Progress(len(sizes)) as progress:
        for place, size in enumerate(sizes):
            window = past_window(blank.kernel, **{kind: size})
            for found, at in zip(errors, (x, just_before(x)), strict=True):
                fits = engine.fit(engine.place_sorted(at, engine.sizes(at, window)), sums, request)
                # Where no earlier row has weight, the first y is all there is to go by.
                squares = (y[scored] - np.nan_to_num(fits.estimate[:, 0])) ** 2
                found[:, place] = (squares * weights[scored]).sum(axis=1)
            progress.advance()
    training, validation = errors.reshape(2, -1) / (weights[scored].sum() or 1.0)
    # Of sizes that tie, as all do on an exact line, the widest.
    is_best = validation <= validation.min() * (1 + 1e-9) + 1e-24
    chosen = int(np.argmax(is_best * np.tile(sizes, len(degrees))))
    candidates = {"degree": np.repeat(degrees, len(sizes)), kind: np.tile(sizes, len(degrees))}
    at_bound = chosen % len(sizes) in (0, len(sizes) - 1)
    with np.errstate(over="ignore"):
        training, validation = training * unit * unit, validation * unit * unit
    return Selection(candidates, training, validation, "one step ahead", chosen, at_bound)


def _sizes(engine: LineEngine, kind: str) -> Floats:
    """From little more than the latest row, to all rows alike."""
    sites = engine.sites
    if len(sites) == 1:
        return np.ones(1)
    if kind == "span":
        low, high = min(4 / len(sites), 1.0), 1.0
    else:
        per_radius = sizes_per_radius(engine.window.kernel)
        low = 1.5 * float(np.median(np.diff(sites))) / per_radius
        high = 2 * float(sites[-1] - sites[0]) / per_radius
    return np.geomspace(low, high, min(math.ceil(math.log(high / low, _LADDER)) + 1, _MOST_SIZES))
