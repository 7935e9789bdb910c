"""Checks the options of a varying model, and chooses those left open."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from nearfit.compiler.threads import thread_count
from nearfit.engine.interface import Window
from nearfit.engine.kernels import PUBLIC_KERNELS
from nearfit.engine.sizes import past_window, span_window
from nearfit.errors import InputError
from nearfit.methods.varying.choose import choose_size
from nearfit.methods.varying.design import EARTH_DIAMETER, Design
from nearfit.methods.varying.model import VaryingModel
from nearfit.model import Floats, Sample
from nearfit.options import (
    KINDS,
    LENGTH,
    TERM_NAMES,
    about_x,
    is_auto,
    number,
    one_of,
    per_row,
)
from nearfit.wording import ONE_SIZE

MOST_OVER = 3
_MOST_ROWS_FOR_SPANS = 20_000  # on a map, where a span's time is quadratic


@dataclass(frozen=True, eq=False)
class VaryingOptions:
    over: Any = per_row()
    bandwidth: Any = about_x(LENGTH, along="over")
    span: Any = None
    kernel: str | None = None
    intercept: bool = True
    side: str = "both"
    lonlat: bool = False
    n_jobs: int | None = None
    terms: tuple[str, ...] = about_x(TERM_NAMES, ())
    over_kinds: tuple[str, ...] = about_x(KINDS, (), along="over")


def fit_varying(sample: Sample, options: VaryingOptions) -> VaryingModel:
    _check(options)
    sample = Sample._make(part if part is None else part.copy() for part in sample)  # it was lent
    bandwidth, span, selection = options.bandwidth, options.span, None
    make = partial(make_window, options, sample.x[:, options.over])
    kind, size = ("bandwidth", bandwidth) if span is None else ("span", span)
    if size is None or is_auto(size):
        design = Design(sample, len(options.terms), bool(options.intercept), options.lonlat)
        kinds = _kinds_to_try(len(sample.y), options) if size is None else (kind,)
        chosen, selection = choose_size(design, kinds, make, options.n_jobs)
        kind, size = chosen.kind, chosen.size
    window, span = make(kind, size), float(size) if kind == "span" else None
    terms, intercept = options.terms, bool(options.intercept)
    return VaryingModel(sample, terms, intercept, window, span, selection, options.n_jobs)


def make_window(options: VaryingOptions, over: Floats, kind: str, size: Any) -> Window:
    """All columns share one unit of distance, unless each has a bandwidth of its own."""
    kernel = options.kernel or ("tricube" if kind == "span" else "gaussian")
    one_of("kernel", kernel, PUBLIC_KERNELS)
    if kind == "span":
        size = number("span", size, high=1)
        window = span_window(kernel, size, over[:, :1])
    elif np.ndim(size):
        window = Window(kernel, 1.0, scale=tuple(number("bandwidth", one) for one in size))
    else:
        window = Window(kernel, number("bandwidth", size))
    if options.side == "past":
        return past_window(kernel, window.size, size if kind == "span" else 0.0)
    return window._replace(sphere=EARTH_DIAMETER if options.lonlat else 0.0)


def _kinds_to_try(rows: int, options: VaryingOptions) -> tuple[str, ...]:
    is_slow = len(options.over_kinds) > 1 and rows > _MOST_ROWS_FOR_SPANS
    # In the past, a span's window grows with the record, which few would expect unasked.
    return ("bandwidth",) if is_slow or options.side == "past" else ("bandwidth", "span")


def _check(options: VaryingOptions) -> None:
    kinds, has_units = options.over_kinds, np.ndim(options.bandwidth) > 0
    if options.bandwidth is not None and options.span is not None:
        raise InputError(ONE_SIZE)
    if len(kinds) > MOST_OVER:
        raise InputError(f"over takes 1 to {MOST_OVER} columns; got {len(kinds)}.")
    if one_of("side", options.side, ("both", "past")) == "past" and len(kinds) > 1:
        raise InputError(f'side="past" needs one column in over, and there are {len(kinds)}.')
    if options.lonlat and (kinds != ("number", "number") or has_units):
        raise InputError(
            "lonlat needs two columns of degrees in over, longitude and then latitude, and at "
            "most one bandwidth, in km."
        )
    if "number" in kinds and len(set(kinds)) > 1 and not has_units:
        raise InputError(
            "over mixes times and numbers, which share no unit of distance. "
            'Give a bandwidth for each column, such as [5, 5, "30d"].'
        )
    if options.n_jobs is not None:
        thread_count(options.n_jobs)
