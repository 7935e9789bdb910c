"""Checks the options of loess, and fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearfit.compiler.threads import thread_count
from nearfit.errors import InputError
from nearfit.methods.loess.direct import Direct
from nearfit.methods.loess.model import USUAL_DEGREE, USUAL_SPAN, LoessModel
from nearfit.methods.loess.swings import misses_rows
from nearfit.model import Sample
from nearfit.options import COLUMNS, about_x, number, one_of, whole_number
from nearfit.smoothing.responses import fit_together, share_x, with_each_sample

MOST_COLUMNS = 4


@dataclass(frozen=True, eq=False)
class LoessOptions:
    span: float = USUAL_SPAN
    degree: int = USUAL_DEGREE
    family: str = "gaussian"
    surface: str = "interpolate"
    normalize: bool = True
    parametric: Any = about_x(COLUMNS, ())
    drop_square: Any = about_x(COLUMNS, ())
    cell: float = 0.2
    iterations: int = 4
    n_jobs: int | None = None


def fit_loess(sample: Sample, options: LoessOptions) -> LoessModel:
    model = settle_loess(sample, options)
    _ = model.fitted
    return model


def loess_many(samples: Sequence[Sample], options: LoessOptions) -> list[LoessModel]:
    """Responses on one x share their windows, if no robust pass or fallback depends on y."""
    first = settle_loess(samples[0], options)
    if first.family == "gaussian" and share_x(samples) and not first.fit_rows().reduced.failed:
        surface = first.solution.surface
        between = None if isinstance(surface, Direct) else surface.interpolation()
        if between or first.surface == "direct":
            others = with_each_sample(first, samples[1:])
            fit_together(others, surface.windows, between)
            if not (between and any(misses_rows(one.fitted, one.sample.y) for one in others)):
                return [first, *others]
    models = [first, *(settle_loess(sample, options) for sample in samples[1:])]
    for model in models:
        model.fit_rows()
    return models


def settle_loess(sample: Sample, options: LoessOptions) -> LoessModel:
    """Check the options. The rows are not yet fitted."""
    columns, weights = sample.x.shape[1], sample.weights
    if columns > MOST_COLUMNS:
        raise InputError(
            f"loess takes 1 to {MOST_COLUMNS} columns of x, and there are {columns}. Use smooth."
        )
    if weights is not None and not weights.any():
        raise InputError(
            "Every weight is 0, so no row is left to fit. Give some a positive weight."
        )
    if not isinstance(options.normalize, bool | np.bool_):
        raise InputError(f"normalize must be True or False; got {options.normalize!r}.")
    if options.n_jobs is not None:
        thread_count(options.n_jobs)
    degree = whole_number("degree", options.degree, high=2)
    parametric = _positions("parametric", options.parametric, columns)
    drop_square = _positions("drop_square", options.drop_square, columns)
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
        sample,
        number("span", options.span),
        degree,
        one_of("family", options.family, ("gaussian", "symmetric")),
        one_of("surface", options.surface, ("interpolate", "direct")),
        bool(options.normalize),
        parametric,
        drop_square,
        number("cell", options.cell),
        whole_number("iterations", options.iterations, low=1),
        options.n_jobs,
    )


def _positions(name: str, chosen: Sequence[int], columns: int) -> tuple[int, ...]:
    return tuple(sorted({whole_number(name, column, high=columns - 1) for column in chosen}))
