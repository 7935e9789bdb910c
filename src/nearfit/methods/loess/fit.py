"""Checks the options of loess, and fits."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nearfit.compiler.threads import thread_count
from nearfit.errors import InputError
from nearfit.methods.loess.model import LoessModel
from nearfit.model import Sample
from nearfit.options import number, one_of, whole_number
from nearfit.smoothing.responses import fit_together, share_x, with_each_sample

MOST_COLUMNS = 4


def fit_loess(
    sample: Sample,
    *,
    span: float = 0.75,
    degree: int = 2,
    family: str = "gaussian",
    surface: str = "interpolate",
    normalize: bool = True,
    parametric: Sequence[int] = (),
    drop_square: Sequence[int] = (),
    cell: float = 0.2,
    iterations: int = 4,
    n_jobs: int | None = None,
) -> LoessModel:
    model = checked(
        LoessModel(
            sample,
            span,
            degree,
            family,
            surface,
            normalize,
            tuple(parametric),
            tuple(drop_square),
            cell,
            iterations,
            n_jobs,
        )
    )
    _ = model.fitted
    return model


def loess_many(samples: Sequence[Sample], **options: Any) -> list[LoessModel]:
    """Responses on one x share their windows, if no robust pass or fallback depends on y."""
    first, others = fit_loess(samples[0], **options), samples[1:]
    is_linear = first.family == "gaussian" and not first.solution.failures[0]
    shared = first.solution.surface.shared() if is_linear and share_x(samples) else None
    if shared is None:
        return [first, *(fit_loess(sample, **options) for sample in others)]
    models = with_each_sample(first, others)
    fit_together(models, shared)
    return [first, *models]


def checked(model: LoessModel) -> LoessModel:
    """The same model with its options as plain values, or an InputError."""
    columns, weights = model.sample.x.shape[1], model.sample.weights
    if columns > MOST_COLUMNS:
        raise InputError(
            f"loess takes 1 to {MOST_COLUMNS} columns of x, and there are {columns}. Use smooth."
        )
    if weights is not None and not weights.any():
        raise InputError(
            "Every weight is 0, so no row is left to fit. Give some a positive weight."
        )
    if not isinstance(model.normalize, bool | np.bool_):
        raise InputError(f"normalize must be True or False; got {model.normalize!r}.")
    thread_count(model.n_jobs)
    degree = whole_number("degree", model.degree, high=2)
    parametric = _positions("parametric", model.parametric, columns)
    drop_square = _positions("drop_square", model.drop_square, columns)
    if len(parametric) == columns:
        raise InputError(
            "parametric names every column of x, which leaves none to measure distance in. "
            "Leave one out, or use polynomial."
        )
    if drop_square and (degree < 2 or columns == 1):
        raise InputError(
            f"drop_square needs degree 2 and two or more columns; this fit has degree {degree} "
            f"and {columns} column(s). Leave it out; for no squares at all, use degree=1."
        )
    return LoessModel(
        model.sample,
        number("span", model.span),
        degree,
        one_of("family", model.family, ("gaussian", "symmetric")),
        one_of("surface", model.surface, ("interpolate", "direct")),
        bool(model.normalize),
        parametric,
        drop_square,
        number("cell", model.cell),
        whole_number("iterations", model.iterations, low=1),
        model.n_jobs,
    )


def _positions(name: str, chosen: Sequence[int], columns: int) -> tuple[int, ...]:
    return tuple(sorted({whole_number(name, column, high=columns - 1) for column in chosen}))
