"""Any kind of model to and from its entry, and the stored answers that show drift."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from nearfit.errors import HeldWarnings, warn
from nearfit.storage.entries import Entry, Schema, array

# The modules that list SCHEMAS, imported in turn so that a linear fit does not load the compiler.
_HOMES = (
    "linear",
    "seasonal",
    "past",
    "local",
    "sums",
    "varying",
    "average",
    "levels",
    "additive",
    "outcomes",
)
# Of the answers' range and of their size: above rounding on any machine, and below any new rule.
_DRIFT_IN_RANGE, _DRIFT_IN_SIZE = 1e-6, 1e-10


def write_model(model: Any) -> Entry:
    schema = _schema_of(model)
    return {"kind": schema.kind} | schema.write(model)


def read_model(entry: Entry, fit: str, terms: tuple[str, ...]) -> Any:
    return _schema_named(entry["kind"], fit).read(entry, terms)


def write_answers(model: Any) -> Entry | None:
    """A few predictions of a model that loading will compute anew."""
    probes = _schema_of(model).probes
    if probes is None:
        return None
    with HeldWarnings():
        x = probes(model).x
        return {"at": x, "predicted": model.predict(x)}


def warn_of_drift(answers: Entry, model: Any, columns: int) -> None:
    x = array(answers, "at", None, columns)
    saved = array(answers, "predicted", len(x))
    with HeldWarnings():
        drift = abs(model.predict(np.asarray_chkfinite(x)) - saved).max()
    probes = _schema_of(model).probes
    size = abs(np.r_[saved, probes(model).y] if probes else saved).max()
    if drift > _DRIFT_IN_RANGE * np.ptp(saved) + _DRIFT_IN_SIZE * size:
        warn(
            f"This fit predicts up to {drift:.3g} away from what it did when it was saved, as it "
            "is computed anew from its rows. Load it with the version of nearfit that saved it, "
            "or fit the data again."
        )


def _schemas() -> Iterator[Schema]:
    for home in _HOMES:
        yield from _schemas_in(home)


@cache
def _schemas_in(home: str) -> tuple[Schema, ...]:
    return import_module(f"nearfit.storage.{home}").SCHEMAS


def _schema_of(model: Any) -> Schema:
    """The first that fits, so a subclass is listed before its base."""
    for schema in _schemas():
        if isinstance(model, schema.model):
            return schema
    raise TypeError(f"A {type(model).__name__} cannot be saved: it has no schema.")


def _schema_named(kind: str, fit: str) -> Schema:
    for schema in _schemas():
        if schema.kind == kind and fit in schema.fits:
            return schema
    raise ValueError(f"a {fit} fit has no model of the kind {kind!r}")
