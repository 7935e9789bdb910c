"""The schemas of families and quantiles. Each holds the entries of the curves beneath it."""

from typing import Any

import numpy as np

from nearfit.methods.average.model import AverageModel
from nearfit.methods.outcomes.model import FamilyModel, Goodness, Scale
from nearfit.methods.outcomes.quantile_model import QuantileModel
from nearfit.methods.outcomes.wrapper import OverWorkingCurve, WorkingCurve
from nearfit.model import Sample
from nearfit.options import number, whole_number
from nearfit.smoothing.families import GAUSSIAN, family_named
from nearfit.storage.entries import (
    Entry,
    Schema,
    probe_rows,
    read_sample,
    real,
    require,
    several,
    typed,
    write_sample,
)
from nearfit.storage.models import read_model, write_model

_ABOVE_ZERO = "weight_unit", "trials"


def _read_curve(entry: Entry, terms: tuple[str, ...], rows: Sample | None) -> WorkingCurve:
    curve: Any = read_model(entry, "local", terms)
    require(isinstance(curve, WorkingCurve), "curve")
    is_averaged = isinstance(curve, AverageModel)
    require(is_averaged if rows is None else curve.count == len(rows.y), "rows")
    return curve


def _write_family(model: FamilyModel) -> Entry:
    return model.scale._asdict() | {
        "family": model.family,
        "exposure": model.has_exposure,
        "curve": write_model(model.curve),
        "training": model.rows and write_sample(model.rows),
        "goodness": model.known_goodness and model.known_goodness._asdict(),
    }


def _read_family(entry: Entry, terms: tuple[str, ...]) -> FamilyModel:
    family, has_exposure = family_named(entry["family"]), typed(entry, "exposure", bool)
    rows = entry["training"] and read_sample(entry["training"], len(terms))
    known = entry["goodness"] and Goodness(*(real(entry["goodness"], k) for k in Goodness._fields))
    require(family is not GAUSSIAN and (rows or known), "family")
    curve = _read_curve(entry["curve"], terms[: len(terms) - has_exposure], rows)
    require(isinstance(curve, AverageModel) or curve.sample.weights is not None, "weights")
    scale = Scale(*(number(key, entry[key], zero=key not in _ABOVE_ZERO) for key in Scale._fields))
    return FamilyModel(curve, family, rows, has_exposure, scale, known)


def _write_quantile(model: QuantileModel) -> Entry:
    return {
        "levels": model.levels,
        "place": model.place,
        "curves": list(map(write_model, model.curves)),
        "training": model.rows and write_sample(model.rows),
    }


def _read_quantile(entry: Entry, terms: tuple[str, ...]) -> QuantileModel:
    levels = several(entry, "levels", float)
    rows = entry["training"] and read_sample(entry["training"], len(terms))
    curves = tuple(_read_curve(curve, terms, rows) for curve in entry["curves"])
    require(len(curves) == len(levels) and list(levels) == sorted(set(levels)), "levels")
    place = whole_number("place", entry["place"], high=len(levels) - 1)
    return QuantileModel(curves, levels, rows, place)


def _some_rows(model: OverWorkingCurve) -> Sample:
    if model.rows is not None:
        return probe_rows(model.rows)
    return Sample(model.extent(), np.empty(0), None)


SCHEMAS = (
    Schema("family", FamilyModel, ("local",), _write_family, _read_family, _some_rows),
    Schema("quantile", QuantileModel, ("local",), _write_quantile, _read_quantile, _some_rows),
)
