"""Many y on one x: the rows are sorted, weighed and solved for all of them at once."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np

from nearfit.compiler.threads import run_chunks
from nearfit.engine.interface import Engine, Request, positions, stack_channels
from nearfit.model import Floats, Sample
from nearfit.smoothing.smoother import count_reduced

_RESPONSES_AT_ONCE = 31  # with the weights, a whole number of pairs of channels
_VALUES_AT_ONCE = 1 << 22
_MOST_ROWS_ON_ONE_THREAD = 4096  # larger fits thread themselves


class Shared(NamedTuple):
    """What the responses have in common."""

    engine: Engine
    places: Any
    weights: Floats
    request: Request
    to_rows: Callable[[Floats], Floats]  # from the estimates, as (responses, rows)


def share_x(samples: Sequence[Sample]) -> bool:
    return all(one.x is samples[0].x and one.weights is samples[0].weights for one in samples)


def with_each_sample(model: Any, samples: Sequence[Sample]) -> list[Any]:
    """Unfitted copies of a model whose first field is its sample."""
    settings = [getattr(model, field.name) for field in fields(model)[1:]]
    return [type(model)(sample, *settings) for sample in samples]


def fit_together(models: Sequence[Any], shared: Shared) -> int:
    """Give each model its fitted values; return how many windows took a lower degree."""
    engine, order = shared.engine, shared.engine.order
    unsorted = positions(order)

    def solve(start: int, stop: int) -> int:
        y = np.array([model.sample.y for model in models[start:stop]]).take(order, axis=1)
        spaced = np.sort(y[:, :: len(order) // 8 + 1])
        centres = spaced[:, spaced.shape[1] // 2, None]
        y -= centres
        request = shared.request._replace(responses=stop - start)
        fits = engine.fit(
            shared.places, engine.load(stack_channels(shared.weights, y), request), request
        )
        rows = shared.to_rows(fits.estimate).take(unsorted, axis=1)
        rows += centres
        for model, fitted in zip(models[start:stop], rows, strict=True):
            vars(model)["fitted"] = fitted
        return count_reduced(fits, request)

    at_once = min(_RESPONSES_AT_ONCE, _VALUES_AT_ONCE // len(order) + 1)
    threads = models[0].n_jobs if len(order) <= _MOST_ROWS_ON_ONE_THREAD else 1
    return run_chunks(solve, len(models), at_once, threads)[0]
