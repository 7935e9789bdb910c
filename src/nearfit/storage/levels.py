"""The schema of a smooth with labels or flags, which holds the models of its curves."""

from nearfit.engine.columns import cells_of
from nearfit.methods.levels.model import LevelsModel, Own
from nearfit.methods.levels.roles import MOST_LEVELS, Factor, Roles
from nearfit.options import number, whole_number
from nearfit.storage.entries import (
    Entry,
    Schema,
    array,
    read_sample,
    require,
    several,
    some_rows,
    typed,
    write_sample,
)
from nearfit.storage.models import read_model, write_model


def _write(model: LevelsModel) -> Entry:
    factors = zip(model.roles.factors, model.shifts, model.errors, strict=True)
    return write_sample(model.sample) | {
        "columns": model.roles.columns,
        "smoothed": model.roles.smoothed,
        "factors": [
            {"column": factor.column, "ends": factor.ends, "shifts": shifts, "errors": errors}
            for factor, shifts, errors in factors
        ],
        "shared": write_model(model.shared),
        "own": [
            {"cell": cell, "share": share, "model": write_model(own)}
            for cell, share, own in model.owns
        ],
        "robust": model.robust,
    }


def _read(entry: Entry, terms: tuple[str, ...]) -> LevelsModel:
    sample, parts = read_sample(entry, len(terms)), entry["factors"]
    columns = whole_number("columns", entry["columns"], 1, len(terms))
    shifts = tuple(array(part, "shifts", None) for part in parts)
    errors = tuple(array(part, "errors", len(s)) for part, s in zip(parts, shifts, strict=True))
    factors = tuple(
        Factor(
            whole_number("column", part["column"], high=columns - 1),
            whole_number("levels", len(shift), 1, MOST_LEVELS),
            several(part, "ends", float),
        )
        for part, shift in zip(parts, shifts, strict=True)
    )
    require(
        all(not f.ends or len(set(f.ends)) == len(f.ends) == f.levels == 2 for f in factors),
        "flags",
    )
    smoothed = tuple(whole_number("column", c, high=columns - 1) for c in entry["smoothed"])
    roles = Roles(smoothed, factors, columns)
    inner = tuple(terms[column] for column in (*smoothed, *range(columns, len(terms))))
    shared = read_model(entry["shared"], "local", inner)
    owns = tuple(
        Own(
            several(own, "cell", int),
            number("share", own["share"], high=1),
            read_model(own["model"], "local", inner),
        )
        for own in entry["own"]
    )
    sizes = {cell: len(rows) for cell, rows in cells_of(roles.codes(sample.x), roles.counts)}
    require(len(shared.sample.y) == len(sample.y), "number of rows")
    require(all(sizes.get(own.cell) == len(own.model.sample.y) for own in owns), "cells")
    return LevelsModel(sample, roles, shared, shifts, errors, owns, typed(entry, "robust", bool))


SCHEMAS = (Schema("levels", LevelsModel, ("local",), _write, _read, some_rows),)
