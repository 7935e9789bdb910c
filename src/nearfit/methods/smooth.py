"""Locally weighted regression with any kernel, size and degree."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from nearfit.compiler.threads import thread_count
from nearfit.engine.kernels import PUBLIC_KERNELS
from nearfit.engine.sizes import fixed_window, past_window, span_window
from nearfit.engine.terms import check_term_count
from nearfit.errors import InputError, warn
from nearfit.model import NOISES, Sample
from nearfit.options import LENGTH, LEVELS, about_x, is_auto, number, one_of, whole_number
from nearfit.smoothing.model import LocalModel

if TYPE_CHECKING:
    from nearfit.methods.average.model import AverageModel

CRITERIA = ("aicc", "gcv", "loo")
ROBUST_REFITS = 3


@dataclass(frozen=True, eq=False)
class SmoothOptions:
    bandwidth: Any = about_x(LENGTH)
    span: Any = None
    kernel: str | None = None
    degree: int | None = None
    robust: bool = False
    period: Any = about_x(LENGTH)
    criterion: str = "aicc"
    noise: str | None = None
    side: str = "both"
    isotropic: bool = False
    n_jobs: int | None = None
    levels: tuple[int, ...] = about_x(LEVELS, ())


def fit_smooth(sample: Sample, options: SmoothOptions) -> "LocalModel | AverageModel":
    model = settle_smooth(sample, options)
    if isinstance(model, LocalModel):
        return model.warmed()
    if trouble := model.take_warning():
        warn(trouble)
    return model


def settle_smooth(sample: Sample, options: SmoothOptions) -> "LocalModel | AverageModel":
    """Check the options and choose those left open. One window's rows are not yet fitted."""
    if len(options.levels) > 1 and (by_levels := _with_levels(sample, options)):
        return by_levels
    columns, n_jobs = sample.x.shape[1], options.n_jobs
    bandwidth, span, period = options.bandwidth, options.span, options.period
    if bandwidth is not None and span is not None:
        raise InputError("Give bandwidth or span, not both: each sets the size of the window.")
    if period is not None and columns > 1:
        raise InputError(f"period wraps a single column of x, and there are {columns}.")
    if n_jobs is not None:
        thread_count(n_jobs)
    criterion = one_of("criterion", options.criterion, CRITERIA)
    period = 0.0 if period is None else number("period", period)
    kernel = None if options.kernel is None else one_of("kernel", options.kernel, PUBLIC_KERNELS)
    degree = None if options.degree is None else whole_number("degree", options.degree, high=3)
    check_term_count(columns, 1 if degree is None else degree)
    noise = None if options.noise is None else one_of("noise", options.noise, NOISES)
    if one_of("side", options.side, ("both", "past")) == "past":
        return _in_the_past(sample, options, kernel, degree)
    if span is None and bandwidth is None and columns == 1:
        from nearfit.methods.average.fit import Recipe, fit_average

        recipe = Recipe(kernel, degree, period, noise, criterion, bool(options.robust), n_jobs)
        return fit_average(sample, recipe)
    if noise == "autocorrelated" and columns > 1:
        raise InputError(
            f'noise="autocorrelated" follows one column of x, and there are {columns}. '
            "Leave out noise."
        )
    refits = ROBUST_REFITS if options.robust else 0

    if is_auto(span) or is_auto(bandwidth) or (span is None and bandwidth is None):
        from nearfit.methods.auto.choose import choose

        kind = "span" if is_auto(span) else "bandwidth" if is_auto(bandwidth) else None
        return choose(
            sample,
            kind,
            kernel,
            degree,
            period,
            criterion,
            noise,
            refits,
            n_jobs,
            bool(options.isotropic),
        )
    if span is None:
        window = fixed_window(kernel or "gaussian", _bandwidths(bandwidth, columns), period)
        if options.isotropic and len(set(window.scale)) > 1:
            raise InputError("isotropic columns share one bandwidth. Give a single number.")
    else:
        span = number("span", span, high=1)
        window = span_window(kernel or "tricube", span, sample.x, period)
        if options.isotropic and columns > 1:
            window = window._replace(scale=(1.0,) * columns)
    settings = window, 1 if degree is None else degree, span, refits
    return LocalModel(sample, *settings, n_jobs=n_jobs, assumed_noise=noise)


def _with_levels(sample: Sample, options: SmoothOptions) -> Any:
    """The model for x with labels; or, if the size is open, with flags or needless columns."""
    from nearfit.methods.levels.fit import fit_levels
    from nearfit.methods.levels.roles import find_roles

    is_open = all(size is None or is_auto(size) for size in (options.bandwidth, options.span))
    roles = None if options.side == "past" else find_roles(sample.x, options.levels, is_open)
    if roles is None:
        return None
    inner = replace(options, levels=(0,) * len(roles.smoothed))
    return fit_levels(sample, roles, lambda part: fit_smooth(part, inner), bool(options.robust))


def _in_the_past(
    sample: Sample, options: SmoothOptions, kernel: str | None, degree: int | None
) -> LocalModel:
    from nearfit.methods.past.choose import choose
    from nearfit.methods.past.model import PastModel

    obstacles = {
        f"x has {sample.x.shape[1]} columns, which have no order. Give one.": sample.x.shape[1] > 1,
        "a period wraps the past onto the future. Leave it out.": options.period is not None,
        "it chooses by one-step-ahead error. Leave out criterion.": options.criterion != "aicc",
        'it has no band for noise="shared". Average tied rows first.': options.noise == "shared",
    }
    for obstacle in filter(obstacles.__getitem__, obstacles):
        raise InputError(f'side="past" cannot be used, as {obstacle}')
    kind, size = (
        ("bandwidth", options.bandwidth) if options.span is None else ("span", options.span)
    )
    is_open = size is None or is_auto(size)
    size = 1.0 if is_open else _bandwidths(size, 1)[0] if kind == "bandwidth" else size
    span = number("span", size, high=1) if kind == "span" else None
    model = PastModel(
        sample,
        past_window(kernel or ("tricube" if span else "gaussian"), **{kind: span or size}),
        1 if degree is None else degree,
        span,
        ROBUST_REFITS if options.robust else 0,
        n_jobs=options.n_jobs,
        assumed_noise=options.noise,
    )
    return choose(model, kind, degree) if is_open else model


def _bandwidths(bandwidth: Any, columns: int) -> list[float]:
    sizes = np.ravel(bandwidth).tolist()
    if len(sizes) not in (1, columns):
        raise InputError(
            f"bandwidth has {len(sizes)} values and x has {columns} column(s). "
            "Give one number, or one for each column."
        )
    return [number("bandwidth", size) for size in sizes] * (columns // len(sizes))
