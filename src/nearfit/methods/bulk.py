"""Many local fits at once: groups, or responses that share one x."""

from collections.abc import Sequence
from operator import itemgetter

from nearfit.compiler.threads import run_chunks
from nearfit.methods.lowess import LowessOptions, settle_lowess
from nearfit.methods.smooth import SmoothOptions, settle_smooth
from nearfit.model import Sample
from nearfit.smoothing.model import LocalModel
from nearfit.smoothing.responses import Shared, fit_together, share_x, with_each_sample
from nearfit.smoothing.small import fit_many_small

_FEWEST_BATCHED = 100  # fewer would not repay compiling the batch
_THREADED_ROWS = range(400, 4097)  # smaller fits are mostly Python; larger ones thread themselves


def smooth_many(samples: Sequence[Sample], options: SmoothOptions) -> list[LocalModel]:
    first = settle_smooth(samples[0], options)
    if first.selection is None and share_x(samples):
        return _fit_responses(first, samples)
    return _fit_each([first, *(settle_smooth(sample, options) for sample in samples[1:])])


def lowess_many(samples: Sequence[Sample], options: LowessOptions) -> list[LocalModel]:
    if not options.delta and share_x(samples):
        return _fit_responses(settle_lowess(samples[0], options), samples)
    return _fit_each([settle_lowess(sample, options) for sample in samples])


def _fit_each(models: list[LocalModel]) -> list[LocalModel]:
    first, small = models[0], [one for one in models if one.is_small and one.selection is None]
    if len(small) >= _FEWEST_BATCHED:
        samples, windows = [one.sample for one in small], [one.window for one in small]
        found = fit_many_small(samples, windows, first.degree, first.rules, first.n_jobs)
        for model, fitted in zip(small, found, strict=True):
            if fitted is not None:
                vars(model)["fitted"] = fitted
    middling = [model for model in models if len(model.sample.y) in _THREADED_ROWS]

    def solve(start: int, stop: int) -> None:
        for model in middling[start:stop]:
            _ = model.smoother.fitted

    run_chunks(solve, len(middling), 4, first.n_jobs)
    return [model.warmed() for model in models]


def _fit_responses(first: LocalModel, samples: Sequence[Sample]) -> list[LocalModel]:
    models = with_each_sample(first, samples)
    if first.refits:  # each has weights of its own, which leaves little to share
        return _fit_each(models)
    smoother = first.smoother
    shared = Shared(smoother.engine, smoother.rows, smoother.prior, smoother.request, itemgetter(0))
    first.warn_once(fit_together(models, shared), len(smoother.y))
    return models
