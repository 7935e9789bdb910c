"""Many y on one x: the rows are sorted, weighed and solved for all of them at once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from nearfit.compiler.threads import run_chunks
from nearfit.engine.interface import Request, positions
from nearfit.model import Floats, Sample
from nearfit.smoothing.base import RowFits, SampleModel
from nearfit.smoothing.smoother import Queries, Smoother

M = TypeVar("M", bound=SampleModel)

_RESPONSES_AT_ONCE = 31  # with the weights, a whole number of pairs of channels
_VALUES_AT_ONCE = 1 << 22  # bounds the scratch memory
MOST_ROWS_ON_ONE_THREAD = 4096  # larger fits thread themselves


class Interpolation(NamedTuple):
    """Where a method makes its local fits, if not at the rows."""

    queries: Queries
    request: Request
    to_rows: Callable[[Floats], Floats]  # from the estimates, as (responses, rows)


def share_x(samples: Sequence[Sample]) -> bool:
    return all(one.x is samples[0].x and one.weights is samples[0].weights for one in samples)


def with_each_sample(model: M, samples: Sequence[Sample]) -> list[M]:
    return [replace(model, sample=sample) for sample in samples]  # type: ignore[type-var]


def fit_together(
    models: Sequence[SampleModel], smoother: Smoother, between: Interpolation | None = None
) -> None:
    """Give each model its fitted values."""
    order, unsorted = smoother.order, positions(smoother.order)
    queries, request, to_rows = between or (smoother.rows, smoother.request, lambda fits: fits[0])

    def solve(start: int, stop: int) -> None:
        y = np.array([model.sample.y for model in models[start:stop]]).take(order, axis=1)
        spaced = np.sort(y[:, :: len(order) // 8 + 1])
        centres = spaced[:, spaced.shape[1] // 2, None]  # each one's ``typical``
        centres = y[:, :1].copy() if smoother.window.past else centres
        y -= centres
        fits = smoother.smooth(y, at=queries, request=request)
        rows, reduced = to_rows(fits.estimate).take(unsorted, axis=1), smoother.reduced(fits)
        rows += centres
        for model, fitted in zip(models[start:stop], rows, strict=True):
            model.fit_rows(RowFits(fitted, reduced))

    at_once = min(_RESPONSES_AT_ONCE, _VALUES_AT_ONCE // len(order) + 1)
    threads = smoother.n_jobs if len(order) <= MOST_ROWS_ON_ONE_THREAD else 1
    run_chunks(solve, len(models), at_once, threads)
