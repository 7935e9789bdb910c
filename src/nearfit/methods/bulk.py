"""Many local fits at once: groups, or responses that share one x.

None of them warns. Each model holds its own warning, for the caller to take and name.
"""

from collections.abc import Sequence
from dataclasses import replace

from nearfit.compiler.threads import run_chunks
from nearfit.methods.lowess import LowessOptions, settle_lowess
from nearfit.methods.smooth import SmoothOptions, settle_smooth
from nearfit.model import Sample
from nearfit.progress import Progress
from nearfit.smoothing.base import RowFits
from nearfit.smoothing.model import LocalModel
from nearfit.smoothing.responses import (
    MOST_ROWS_ON_ONE_THREAD,
    fit_together,
    share_x,
    with_each_sample,
)
from nearfit.smoothing.small import fit_many_small

_FEWEST_BATCHED = 100  # fewer would not repay compiling the batch
_THREADED_ROWS = range(400, MOST_ROWS_ON_ONE_THREAD + 1)  # smaller fits are mostly Python
_FITS_IN_CHUNK = 4  # enough to repay a thread


def smooth_many(samples: Sequence[Sample], options: SmoothOptions) -> Sequence[object]:
    first = settle_smooth(samples[0], options)
    if isinstance(first, LocalModel) and first.selection is None and share_x(samples):
        return _fit_responses(first, samples)
    models = [first]
    with Progress(len(samples)) as progress:  # choosing the sizes may be most of the work
        for sample in samples[1:]:
            models.append(settle_smooth(sample, options))
            progress.advance()
    if windows := [model for model in models if isinstance(model, LocalModel)]:
        _fit_each(windows)
    return models


def lowess_many(samples: Sequence[Sample], options: LowessOptions) -> list[LocalModel]:
    models = [settle_lowess(sample, options) for sample in samples]
    if not options.delta and share_x(samples) and not any(model.refits for model in models):
        return _fit_responses(models[0], samples)
    for refits in {model.refits for model in models}:  # 0/1 y have none by default
        _fit_each([model for model in models if model.refits == refits])
    return models


def _fit_each(models: list[LocalModel]) -> list[LocalModel]:
    first, small = models[0], [one for one in models if one.is_small and one.selection is None]
    if len(small) >= _FEWEST_BATCHED:
        samples, windows = [one.sample for one in small], [one.window for one in small]
        found = fit_many_small(samples, windows, first.degree, first.rules, first.n_jobs)
        for model, fitted in zip(small, found, strict=True):
            if fitted is not None:
                model.fit_rows(RowFits(fitted))
    middling = [model for model in models if len(model.sample.y) in _THREADED_ROWS]

    def fit_rows(model: LocalModel) -> None:
        # A fit's sums take six times the memory of its rows, so among many they stay with a copy.
        is_spared = len(models) >= _FEWEST_BATCHED and not model.has_row_fits
        model.fit_rows(replace(model).fit_rows() if is_spared else None)

    def solve(start: int, stop: int) -> None:
        for model in middling[start:stop]:
            fit_rows(model)

    run_chunks(solve, len(middling), _FITS_IN_CHUNK, first.n_jobs)
    for model in models:
        if model.is_fitted_unasked:
            fit_rows(model)
    return models


def _fit_responses(first: LocalModel, samples: Sequence[Sample]) -> list[LocalModel]:
    models = with_each_sample(first, samples)
    if first.refits:  # each has weights of its own, which leaves little to share
        return _fit_each(models)
    fit_together(models, first.smoother)
    return models
