"""The schema of a model with varying coefficients, which is computed anew from its rows."""

import numpy as np

from nearfit.methods.varying.fit import MOST_OVER, VaryingOptions, make_window
from nearfit.methods.varying.model import VaryingModel
from nearfit.options import one_of, whole_number
from nearfit.storage.entries import (
    Entry,
    Schema,
    read_sample,
    read_selection,
    require,
    some_rows,
    typed,
    write_sample,
    write_selection,
)


def _write(model: VaryingModel) -> Entry:
    return write_sample(model.sample) | {
        "predictors": len(model.terms),
        "intercept": model.intercept,
        "kernel": model.window.kernel,
        "bandwidth": np.asarray(model.bandwidth).tolist(),
        "span": model.span,
        "side": "past" if model.window.past else "both",
        "lonlat": bool(model.window.sphere),
        "selection": write_selection(model.selection),
    }


def _read(entry: Entry, terms: tuple[str, ...]) -> VaryingModel:
    sample = read_sample(entry, len(terms))
    predictors = whole_number("predictors", entry["predictors"], 1, len(terms) - 1)
    over, side = sample.x[:, predictors:], one_of("side", entry["side"], ("both", "past"))
    lonlat, columns = typed(entry, "lonlat", bool), over.shape[1]
    kind = "bandwidth" if entry["span"] is None else "span"
    options = VaryingOptions(over, kernel=typed(entry, "kernel", str), side=side, lonlat=lonlat)
    window = make_window(options, over, kind, entry[kind])
    require(columns <= (1 if window.past else MOST_OVER) and (columns == 2 or not lonlat), "places")
    require(not window.scale or (len(window.scale) == columns > 1 and not lonlat), "bandwidth")
    intercept, selection = typed(entry, "intercept", bool), read_selection(entry["selection"])
    return VaryingModel(sample, terms[:predictors], intercept, window, entry["span"], selection)


SCHEMAS = (Schema("varying", VaryingModel, ("varying",), _write, _read, some_rows),)
