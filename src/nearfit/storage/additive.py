"""The schema of an additive model, which is saved as its knots and so is never computed anew."""

import numpy as np

from nearfit.methods.additive.bases import Basis, Grid, Knots, Levels
from nearfit.methods.additive.model import AdditiveModel, Effect, Training
from nearfit.model import NOISES, TermPlan
from nearfit.options import number, one_of, whole_number
from nearfit.smoothing.families import FAMILIES
from nearfit.storage.average import read_errors, read_knots, read_spline, write_errors, write_spline
from nearfit.storage.entries import (
    Entry,
    Schema,
    array,
    read_sample,
    real,
    require,
    several,
    typed,
    within,
    write_sample,
)

_FIGURES = "intercept", "edf", "sigma", "root_dispersion", "band_df", "unit", "explained"


def _write_effect(effect: Effect) -> Entry:
    basis = effect.basis
    axes = [basis.first, basis.second] if isinstance(basis, Grid) else [basis]
    return effect.plan._asdict() | {
        "axes": [{"knots": a.knots, "period": a.period} for a in axes if isinstance(a, Knots)],
        "values": effect.values,
        "curve": effect.spline and write_spline(effect.spline),
        "errors": effect.errors and write_errors(effect.errors),
        "edf": effect.edf,
        "f": effect.f,
        "p": effect.p,
        "noise": effect.noise,
    }


def _read_effect(entry: Entry, columns: int) -> Effect:
    plan = TermPlan(
        typed(entry, "name", str),
        several(entry, "columns", int),
        whole_number("levels", entry["levels"]),
        real(entry, "period"),
        several(entry, "bandwidth", float),
        real(entry, "span"),
        typed(entry, "linear", bool),
    )
    require(len(plan.columns) in (1, 2) and within(np.array(plan.columns), columns), "term")
    axes = [Knots(read_knots(a), number("period", a["period"], zero=True)) for a in entry["axes"]]
    require(len(axes) + bool(plan.levels) == len(plan.columns), "term")
    basis: Basis = Levels(plan.levels) if plan.levels else Grid(*axes) if axes[1:] else axes[0]
    values = array(entry, "values", None)
    require(len(values) == (plan.levels or len(basis.nodes)) and np.isfinite(values).all(), "term")
    return Effect(
        plan,
        basis,
        values,
        entry["curve"] and read_spline(entry["curve"]),
        entry["errors"] and read_errors(entry["errors"]),
        real(entry, "edf"),
        real(entry, "f"),
        real(entry, "p"),
        one_of("noise", entry["noise"], NOISES),
    )


def _write(model: AdditiveModel) -> Entry:
    training = model.training
    return {name: getattr(model, name) for name in _FIGURES} | {
        "family": model.family,
        "terms": list(map(_write_effect, model.effects)),
        "covariance": model.covariance,
        "noisy_term": model.noisy,
        "ranges": model.ranges,
        "rows": model.count,
        "exposure_column": model.exposure,
        "training": training and write_sample(training.sample) | {"influence": training.influence},
    }


def _read(entry: Entry, terms: tuple[str, ...]) -> AdditiveModel:
    effects = tuple(_read_effect(term, len(terms)) for term in entry["terms"])
    size, count = 1 + sum(len(one.values) for one in effects), whole_number("rows", entry["rows"])
    noisy, exposure, training = entry["noisy_term"], entry["exposure_column"], entry["training"]
    whole_number("noisy_term", noisy or 0, high=len(effects) - 1)
    whole_number("exposure_column", exposure or 0, high=len(terms) - 1)
    if training is not None:
        training = Training(
            read_sample(training, len(terms)), array(training, "influence", size, size)
        )
        require(len(training.sample.y) == count, "rows")
        for plan in (one.plan for one in effects if one.plan.levels):
            require(within(training.sample.x[:, plan.columns[0]], plan.levels), "levels")
    return AdditiveModel(
        family=one_of("family", entry["family"], FAMILIES),
        effects=effects,
        covariance=array(entry, "covariance", size, size),
        noisy=noisy,
        ranges=array(entry, "ranges", 2, len(terms)),
        count=count,
        exposure=exposure,
        training=training,
        **{name: real(entry, name) for name in _FIGURES},  # type: ignore[arg-type]
    )


SCHEMAS = (Schema("additive", AdditiveModel, ("additive",), _write, _read),)
