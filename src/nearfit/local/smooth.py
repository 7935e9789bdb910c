"""Locally weighted regression with any kernel, size and degree."""

from typing import Any

import numpy as np

from nearfit.errors import InputError
from nearfit.local.engine import Window
from nearfit.local.kernels import GAUSSIAN_SIZES_PER_RADIUS, PUBLIC_KERNELS
from nearfit.local.model import LocalModel
from nearfit.local.terms import check_term_count
from nearfit.model import Floats, Sample
from nearfit.options import number, one_of, whole_number
from nearfit.threads import thread_count

ROBUST_REFITS = 3


def fit_smooth(
    sample: Sample,
    *,
    bandwidth: Any = None,
    span: Any = None,
    kernel: str | None = None,
    degree: int | None = None,
    robust: bool = False,
    period: float | None = None,
    criterion: str = "aicc",
    n_jobs: int | None = None,
) -> LocalModel:
    columns = sample.x.shape[1]
    if bandwidth is not None and span is not None:
        raise InputError("Give bandwidth or span, not both: each sets the size of the window.")
    if period is not None and columns > 1:
        raise InputError(f"period wraps a single column of x, and there are {columns}.")
    thread_count(n_jobs)
    period = 0.0 if period is None else number("period", period)
    kernel = kernel or ("gaussian" if span is None else "tricube")
    one_of("kernel", kernel, PUBLIC_KERNELS)
    degree = 1 if degree is None else whole_number("degree", degree, high=3)
    check_term_count(columns, degree)
    if span is None:
        window = fixed_window(kernel, _bandwidths(bandwidth, columns), period)
    else:
        span = number("span", span, high=1)
        window = span_window(kernel, span, sample.x, period)
    model = LocalModel(sample, window, degree, span, ROBUST_REFITS * bool(robust), None, n_jobs)
    if robust or columns == 1 or model.smoother.engine.is_quick(model.smoother.request):
        _ = model.fitted
    return model


def fixed_window(kernel: str, bandwidths: list[float], period: float) -> Window:
    if len(bandwidths) == 1:
        return Window(kernel, size=bandwidths[0], period=period)
    return Window(kernel, size=1.0, scale=tuple(bandwidths))


def span_window(kernel: str, span: float, x: Floats, period: float) -> Window:
    return Window(
        kernel,
        neighbours=max(int(span * len(x) + 1e-5), 1),
        stretch=1 / GAUSSIAN_SIZES_PER_RADIUS if kernel == "gaussian" else 1.0,
        scale=tuple(column_spreads(x).tolist()) if x.shape[1] > 1 else (),
        period=period,
    )


def column_spreads(x: Floats) -> Floats:
    """Standard deviations that neither overflow nor feel an offset; 1 for a constant column."""
    offsets = x - x[0]
    extents = abs(offsets).max(axis=0)
    is_constant = extents == 0
    extents[is_constant] = 1.0
    return np.where(is_constant, 1.0, extents * (offsets / extents).std(axis=0))


def _bandwidths(bandwidth: Any, columns: int) -> list[float]:
    sizes = np.ravel(bandwidth).tolist()
    if len(sizes) not in (1, columns):
        raise InputError(
            f"bandwidth has {len(sizes)} values and x has {columns} column(s). "
            "Give one number, or one for each column."
        )
    return [number("bandwidth", size) for size in sizes] * (columns // len(sizes))
