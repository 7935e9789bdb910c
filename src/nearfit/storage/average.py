"""The schema of the default curve, which is saved as its knots and so is never computed anew."""

from typing import get_type_hints

import numpy as np

from nearfit.methods.average.curve import Errors
from nearfit.methods.average.model import AverageModel, Choice, Training
from nearfit.methods.average.spline import Spline
from nearfit.model import NOISES, Floats
from nearfit.options import number, one_of, whole_number
from nearfit.storage.entries import (
    Entry,
    Schema,
    array,
    read_sample,
    read_selection,
    real,
    require,
    typed,
    within,
    write_sample,
    write_selection,
)

# The keys in a file, in the order of each record's fields.
_ERRORS = "se", "textbook_se", "error_length", "noise_sd"
_CHOICE = (
    *("kernel", "degree", "bandwidth", "narrowest", "widest", "global_degree", "noise"),
    *("correlation", "rows", "distinct_x", "edf", "sigma", "explained", "residual_df", "band_df"),
    *("robust", "rows_set_aside"),
)


def write_spline(spline: Spline) -> Entry:
    return dict(zip(("knots", "values", "slopes", "period", "is_log"), spline, strict=True))


def read_spline(entry: Entry) -> Spline:
    knots = read_knots(entry)
    values, slopes = (array(entry, key, len(knots)) for key in ("values", "slopes"))
    require(np.isfinite([values, slopes]).all(), "curve")
    period = number("period", entry["period"], zero=True)
    return Spline(knots, values, slopes, period, bool(entry.get("is_log")))


def write_errors(errors: Errors) -> Entry:
    return dict(zip(("knots", *_ERRORS, "most_in_a_gap"), errors, strict=True))


def read_errors(entry: Entry) -> Errors:
    knots = read_knots(entry)
    se, textbook_se, length, noise_sd = (array(entry, key, len(knots)) for key in _ERRORS)
    return Errors(knots, se, textbook_se, length, noise_sd, real(entry, "most_in_a_gap"))


def read_knots(entry: Entry) -> Floats:
    knots = array(entry, "knots", None)
    require(len(knots) > 1 and np.isfinite(knots).all() and (np.diff(knots) > 0).all(), "knots")
    return knots


def _write(model: AverageModel) -> Entry:
    training = None
    if model.training is not None:
        sample, starts, influence, set_aside = model.training
        training = write_sample(sample)
        training |= {"site_starts": starts, "influence": influence, "set_aside": set_aside}
    return dict(zip(_CHOICE, model.choice, strict=True)) | {
        "curve": write_spline(model.spline),
        "errors": write_errors(model.errors),
        "selection": write_selection(model.selection),
        "training": training,
    }


def _read(entry: Entry, terms: tuple[str, ...]) -> AverageModel:
    kinds = get_type_hints(Choice).values()
    choice = Choice(*(typed(entry, key, kind) for key, kind in zip(_CHOICE, kinds, strict=True)))
    one_of("noise", choice.noise, NOISES)
    for degree in choice.degree, choice.global_degree or 0:
        whole_number("degree", degree, high=3)
    selection, training = read_selection(entry["selection"]), entry["training"]
    require(len(terms) == 1 and selection and "degree" in selection.candidates, "curve")
    if training is not None:
        sample, starts = read_sample(training, 1), array(training, "site_starts", None)
        set_aside = array(training, "set_aside", None, dtype=np.int64)
        require(len(starts) and within(set_aside, choice.rows), "rows")
        require(len(sample.y) == choice.rows, "rows")
        training = Training(sample, starts, array(training, "influence", len(starts)), set_aside)
    spline, errors = read_spline(entry["curve"]), read_errors(entry["errors"])
    return AverageModel(spline, errors, choice, selection, training)


SCHEMAS = (Schema("average", AverageModel, ("local",), _write, _read),)
