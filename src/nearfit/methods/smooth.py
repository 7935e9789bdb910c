"""Locally weighted regression with any kernel, size and degree."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from nearfit.compiler.threads import thread_count
from nearfit.engine.kernels import PUBLIC_KERNELS
from nearfit.engine.sizes import fixed_window, past_window, span_window
from nearfit.engine.terms import check_term_count
from nearfit.errors import InputError, warn
from nearfit.methods.outcomes.options import family_for, levels_for
from nearfit.model import AUTOCORRELATED, NOISES, SHARED, Floats, Sample
from nearfit.options import LENGTH, LEVELS, about_x, is_auto, number, one_of, per_row, whole_number
from nearfit.smoothing.families import GAUSSIAN
from nearfit.smoothing.model import LocalModel
from nearfit.wording import ONE_SIZE

if TYPE_CHECKING:
    from nearfit.methods.average.fit import Recipe
    from nearfit.methods.levels.roles import Roles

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
    family: str | None = None
    exposure: Any = per_row(assumed=1.0)
    quantile: Any = None
    n_jobs: int | None = None
    levels: tuple[int, ...] = about_x(LEVELS, ())

    @property
    def is_size_open(self) -> bool:
        return all(size is None or is_auto(size) for size in (self.bandwidth, self.span))


def fit_smooth(sample: Sample, options: SmoothOptions) -> Any:
    return _finished(settle_smooth(sample, options))


def settle_smooth(sample: Sample, options: SmoothOptions) -> Any:
    """Check the options and choose those left open. One window's rows are not yet fitted."""
    levels = None if options.quantile is None else levels_for(options)
    if not levels and (family := family_for(sample, options)) is GAUSSIAN:
        return _settle_mean(sample, options)
    from nearfit.methods.outcomes.fit import fit_family
    from nearfit.methods.outcomes.quantiles import fit_quantiles
    from nearfit.methods.outcomes.settling import UnsettledError
    from nearfit.methods.outcomes.smoothers import Plan

    has_exposure = options.exposure is not None
    x = sample.x[:, :-1] if has_exposure else sample.x
    roles = _roles(x, options)
    plan = Plan(_one_curve(len(roles.smoothed) if roles else x.shape[1], options), roles)
    if levels:
        centre = _settle_mean(sample, replace(options, robust=True))
        return fit_quantiles(sample, tuple(sorted(levels)), plan, centre)
    try:
        return fit_family(sample, family, has_exposure, bool(options.family), plan)
    except UnsettledError:
        if options.family or has_exposure:
            raise
    return _settle_mean(sample, options)  # the family was only a guess, and ``fit.family`` tells


def _finished(model: Any) -> Any:
    if isinstance(model, LocalModel):
        return model.warmed()
    if trouble := model.take_warning():
        warn(trouble)
    return model


def _roles(x: Floats, options: SmoothOptions) -> "Roles | None":
    """If x has labels; or, if the size is open, flags or needless columns."""
    if len(options.levels) <= 1 or options.side == "past":
        return None
    from nearfit.methods.levels.roles import find_roles

    return find_roles(x, options.levels, options.is_size_open)


def _settle_mean(sample: Sample, options: SmoothOptions) -> Any:
    if roles := _roles(sample.x, options):
        from nearfit.methods.levels.fit import fit_levels

        inner, robust = replace(options, levels=()), bool(options.robust)
        return fit_levels(sample, roles, lambda part: _finished(_settle_mean(part, inner)), robust)
    how = _one_curve(sample.x.shape[1], options)
    if callable(how):
        return how(sample)
    from nearfit.methods.average.fit import fit_average

    return fit_average(sample, how)


def _one_curve(columns: int, options: SmoothOptions) -> "Recipe | Callable[[Sample], LocalModel]":
    """How to smooth any y over columns of numbers: by an average of windows, or in one."""
    n_jobs, isotropic = options.n_jobs, bool(options.isotropic)
    bandwidth, span, period = options.bandwidth, options.span, options.period
    if bandwidth is not None and span is not None:
        raise InputError(ONE_SIZE)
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
        return lambda sample: _in_the_past(sample, options, kernel, degree)
    if span is None and bandwidth is None and columns == 1:
        from nearfit.methods.average.fit import Recipe

        return Recipe(kernel, degree, period, noise, criterion, bool(options.robust), n_jobs)
    if noise == AUTOCORRELATED and columns > 1:
        raise InputError(
            f'noise="autocorrelated" follows one column of x, and there are {columns}. '
            "Leave out noise."
        )
    refits = ROBUST_REFITS if options.robust else 0

    if options.is_size_open:
        from nearfit.methods.auto.choose import choose

        kind = "span" if is_auto(span) else "bandwidth" if is_auto(bandwidth) else None
        fixed = kind, kernel, degree, period, criterion, noise, refits, n_jobs, isotropic
        return lambda sample: choose(sample, *fixed)
    span = None if span is None else number("span", span, high=1)

    def in_given_window(sample: Sample) -> LocalModel:
        if span is None:
            window = fixed_window(kernel or "gaussian", _bandwidths(bandwidth, columns), period)
            if isotropic and len(set(window.scale)) > 1:
                raise InputError("isotropic columns share one bandwidth. Give a single number.")
        else:
            window = span_window(kernel or "tricube", span, sample.x, period)
            if isotropic and columns > 1:
                window = window._replace(scale=(1.0,) * columns)
        settings = window, 1 if degree is None else degree, span, refits
        return LocalModel(sample, *settings, n_jobs=n_jobs, assumed_noise=noise)

    return in_given_window


def _in_the_past(
    sample: Sample, options: SmoothOptions, kernel: str | None, degree: int | None
) -> LocalModel:
    from nearfit.methods.past.choose import choose
    from nearfit.methods.past.model import PastModel

    obstacles = {
        f"x has {sample.x.shape[1]} columns, which have no order. Give one.": sample.x.shape[1] > 1,
        "a period wraps the past onto the future. Leave it out.": options.period is not None,
        "it chooses by one-step-ahead error. Leave out criterion.": options.criterion != "aicc",
        'it has no band for noise="shared". Average tied rows first.': options.noise == SHARED,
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
