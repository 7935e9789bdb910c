"""Many local fits at once: groups, or responses that share one x."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nearfit.local.engine import stack_channels
from nearfit.local.lowess import settle_lowess
from nearfit.local.model import LocalModel
from nearfit.local.smooth import settle_smooth
from nearfit.local.smoother import count_reduced
from nearfit.model import Sample
from nearfit.threads import run_chunks

_RESPONSES_AT_ONCE = 31  # with the weights, a whole number of pairs of channels
_VALUES_AT_ONCE = 1 << 22
_THREADED_ROWS = range(400, 4097)  # smaller fits are mostly Python; larger ones thread themselves


def smooth_many(samples: Sequence[Sample], **options: Any) -> list[LocalModel]:
    first = settle_smooth(samples[0], **options)
    if first.selection is None and _share_x(samples):
        return _fit_responses(first, samples)
    return _fit_each([first, *(settle_smooth(sample, **options) for sample in samples[1:])])


def lowess_many(samples: Sequence[Sample], **options: Any) -> list[LocalModel]:
    if not options.get("delta") and _share_x(samples):
        return _fit_responses(settle_lowess(samples[0], **options), samples)
    return _fit_each([settle_lowess(sample, **options) for sample in samples])


def _share_x(samples: Sequence[Sample]) -> bool:
    return all(one.x is samples[0].x and one.weights is samples[0].weights for one in samples)


def _fit_each(models: list[LocalModel]) -> list[LocalModel]:
    middling = [model for model in models if len(model.sample.y) in _THREADED_ROWS]

    def solve(start: int, stop: int) -> None:
        for model in middling[start:stop]:
            _ = model.smoother.fitted

    run_chunks(solve, len(middling), 4, models[0].n_jobs)
    return [model.warmed() for model in models]


def _fit_responses(first: LocalModel, samples: Sequence[Sample]) -> list[LocalModel]:
    """Sort, weigh and solve once for many y. Robust fits have weights of their own, so cannot."""
    models = [first, *(replace(first, sample=sample) for sample in samples[1:])]
    if first.refits:
        return _fit_each(models)
    shared = first.smoother
    engine, places = shared.engine, shared.rows
    unsorted = np.argsort(engine.order)

    def solve(start: int, stop: int) -> int:
        y = np.array([sample.y for sample in samples[start:stop]]).take(engine.order, axis=1)
        centres = np.median(y[:, :: y.shape[1] // 8 + 1], axis=1, keepdims=True)
        request = shared.request._replace(responses=stop - start)
        source = engine.load(stack_channels(shared.prior, y - centres), request)
        fits = engine.fit(places, source, request)
        rows = fits.estimate[0].take(unsorted, axis=1) + centres
        for model, fitted in zip(models[start:stop], rows, strict=True):
            vars(model)["fitted"] = fitted
        return count_reduced(fits, request)

    at_once = min(_RESPONSES_AT_ONCE, _VALUES_AT_ONCE // len(unsorted) + 1)
    threads = first.n_jobs if len(unsorted) < _THREADED_ROWS.stop else 1
    first.warn_once(run_chunks(solve, len(models), at_once, threads)[0], len(unsorted))
    return models
