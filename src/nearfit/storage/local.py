"""The schemas of the local methods, whose curves are computed anew from what is saved."""

from dataclasses import replace

import numpy as np

from nearfit.engine.interface import Window
from nearfit.engine.kernels import PUBLIC_KERNELS
from nearfit.engine.terms import check_term_count
from nearfit.methods.auto.model import AutomaticModel
from nearfit.methods.loess.fit import LoessOptions, settle_loess
from nearfit.methods.loess.model import LoessModel
from nearfit.methods.loess.swings import PLAIN_GUARD, SWING_GUARD
from nearfit.methods.lowess import LowessModel, LowessOptions, settle_lowess
from nearfit.model import NOISES
from nearfit.options import number, one_of, whole_number
from nearfit.smoothing.model import LocalModel
from nearfit.smoothing.robust import PEAK_RULE, PLAIN_RULE
from nearfit.storage.entries import (
    Entry,
    Schema,
    read_sample,
    read_selection,
    require,
    several,
    some_rows,
    typed,
    write_sample,
    write_selection,
)

_MOST_PASSES = 2**31  # compiled loops count them in an integer
_LOESS_KEYS = (
    *("span", "degree", "family", "surface", "normalize"),
    *("parametric", "drop_square", "cell", "iterations"),
)


def _write_window(model: LocalModel) -> Entry:
    window = model.window
    return write_sample(model.sample) | {
        "kernel": window.kernel,
        "degree": model.degree,
        "span": model.span,
        "size": window.size,
        "neighbours": window.neighbours,
        "stretch": window.stretch,
        "column_units": window.scale,
        "period": window.period,
        "knots": window.knots,
        "factors": window.factors,
        "robust_refits": model.refits,
        "robust_rule": model.robust_rule,
        "tamed": isinstance(model, AutomaticModel),
        "noise": model.assumed_noise,
        "selection": write_selection(model.selection),
    }


def _read_window(entry: Entry, terms: tuple[str, ...]) -> LocalModel:
    columns = len(terms)
    sample = read_sample(entry, columns)
    window = Window(
        one_of("kernel", entry["kernel"], PUBLIC_KERNELS),
        number("size", entry["size"], zero=True),
        whole_number("neighbours", entry["neighbours"], high=len(sample.y)),
        number("stretch", entry["stretch"]),
        tuple(map(float, several(entry, "column_units", float | int))),
        number("period", entry["period"], zero=True),
        tuple(map(float, several(entry, "knots", float | int))),
        tuple(number("factors", factor) for factor in entry["factors"]),
    )
    knots, units = np.array(window.knots), window.scale
    require(window.size or window.neighbours, "window")
    require(len(units) == (columns if columns > 1 else 0) and all(u > 0 for u in units), "units")
    require(len(knots) == len(window.factors) and np.isfinite(knots).all(), "knots")
    require((np.diff(knots) >= 0).all(), "knots")
    require(columns == 1 or not (window.period or window.knots), "window")
    degree = whole_number("degree", entry["degree"], high=3)
    check_term_count(columns, degree)
    span = None if entry["span"] is None else number("span", entry["span"])
    refits = whole_number("robust_refits", entry["robust_refits"], high=_MOST_PASSES)
    # A file names the rules that its curve was made by, so that it keeps that curve.
    rule = one_of("robust_rule", entry["robust_rule"], (PLAIN_RULE, PEAK_RULE))
    selection, is_tamed = read_selection(entry["selection"]), typed(entry, "tamed", bool)
    require(selection or not is_tamed, "selection")
    settings = sample, window, degree, span, refits, selection
    model = AutomaticModel if is_tamed else LocalModel
    return model(*settings, assumed_noise=_read_noise(entry), robust_rule=rule)


def _read_noise(entry: Entry) -> str | None:
    return None if entry.get("noise") is None else one_of("noise", entry["noise"], NOISES)


def _write_lowess(model: LowessModel) -> Entry:
    options = {"span": model.span, "iterations": model.refits, "delta": model.delta}
    return write_sample(model.sample) | options | {"noise": model.assumed_noise}


def _read_lowess(entry: Entry, terms: tuple[str, ...]) -> LocalModel:
    iterations = whole_number("iterations", entry["iterations"], high=_MOST_PASSES)
    options = LowessOptions(entry["span"], iterations, entry["delta"], _read_noise(entry))
    return settle_lowess(read_sample(entry, len(terms)), options)


def _write_loess(model: LoessModel) -> Entry:
    options = {key: getattr(model, key) for key in _LOESS_KEYS}
    return write_sample(model.sample) | options | {"guard": model.guard}


def _read_loess(entry: Entry, terms: tuple[str, ...]) -> LoessModel:
    guard = one_of("guard", entry["guard"], (PLAIN_GUARD, SWING_GUARD))
    options = LoessOptions(**{key: entry[key] for key in _LOESS_KEYS})
    model = settle_loess(read_sample(entry, len(terms), zero_weights=True), options)
    return replace(model, guard=guard)


SCHEMAS = (
    Schema("lowess", LowessModel, ("local",), _write_lowess, _read_lowess, some_rows),
    Schema("window", LocalModel, ("local",), _write_window, _read_window, some_rows),
    Schema("loess", LoessModel, ("loess",), _write_loess, _read_loess, some_rows),
)
