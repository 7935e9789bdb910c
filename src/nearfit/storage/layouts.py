"""The entries that tie a model to the user's table: its columns, and the rows that it used."""

import numpy as np

from nearfit.inputs.codings import Category, Coding, Label, Number, Time
from nearfit.inputs.columns import CATEGORY, DATE, DURATION, NUMBER, TEXT, Column
from nearfit.inputs.dates import GRAINS
from nearfit.inputs.layout import Carried, Layout, check_size
from nearfit.inputs.rows import RowUse, Weightless
from nearfit.inputs.tables import Table
from nearfit.options import one_of, whole_number
from nearfit.storage.entries import Entry, array, label, real, require, typed, within

_DTYPE_KINDS = {NUMBER: "fiub", DATE: "M", DURATION: "m", TEXT: "i", CATEGORY: "i"}
_LABEL = "label"
_FARTHEST_ORIGIN = 2**92  # nanoseconds, whose seconds still fit in an int64


def write_layout(layout: Layout) -> Entry:
    entry = {"named": layout.named, "columns": list(map(_write_coding, layout.codings))}
    if layout.products:
        entry["products"] = layout.products
    carried = [
        {"option": option, "assumed": assumed} | write_layout(columns)
        for option, columns, assumed in layout.carried
    ]
    return entry | {"carried": carried} if carried else entry


def read_layout(entry: Entry) -> Layout:
    carried = tuple(
        Carried(typed(part, "option", str), read_layout(part), typed(part, "assumed", float | None))
        for part in entry.get("carried", ())
    )
    codings = tuple(map(_read_coding, entry["columns"]))
    products = tuple(
        tuple((whole_number("column", c, high=len(codings) - 1), bool(drops)) for c, drops in part)
        for part in entry.get("products", ())
    )
    require(all(products), "interactions")
    return check_size(Layout(codings, typed(entry, "named", bool), carried, products=products), 0)


def _write_coding(coding: Coding) -> Entry:
    match coding:
        case Number(name, origin):
            return {"name": name, "kind": NUMBER, "origin": origin}
        case Label(name, levels):
            return {"name": name, "kind": _LABEL, "levels": levels}
        case Category(name, levels, baseline):
            return {"name": name, "kind": CATEGORY, "levels": levels, "has_baseline": baseline}
        case Time(name, kind, origin, unit, grain, zone):
            clock = {"origin": origin, "unit": unit, "grain": grain, "zone": zone}
            return {"name": name, "kind": kind} | clock


def _read_coding(entry: Entry) -> Coding:
    name = typed(entry, "name", str)
    kind = one_of("kind", entry["kind"], (NUMBER, CATEGORY, DATE, DURATION, _LABEL))
    if kind == _LABEL:
        return Label(name, label(typed(entry, "levels", list)))
    if kind == NUMBER:
        return Number(name, real(entry, "origin"))
    if kind == CATEGORY:
        levels = label(typed(entry, "levels", list))
        return Category(name, levels, typed(entry, "has_baseline", bool))
    origin, unit = typed(entry, "origin", int), typed(entry, "unit", int)
    require(unit in GRAINS.values() and abs(origin) < _FARTHEST_ORIGIN, "dates")
    grain = one_of("grain", entry["grain"], GRAINS)
    return Time(name, kind, origin, unit, grain, typed(entry, "zone", str | None))


def write_rows(rows: RowUse | None) -> Entry | None:
    if rows is None:
        return None
    weightless = rows.weightless and {
        "positions": rows.weightless.positions,
        "columns": [
            {"name": c.name, "kind": c.kind, "values": c.values, "levels": c.levels, "zone": c.zone}
            for c in rows.weightless.x.columns
        ],
        "responses": rows.weightless.y,
    }
    return {"total": rows.total, "used": rows.used, "of_weight_zero": weightless}


def read_rows(entry: Entry | None) -> RowUse | None:
    if entry is None:
        return None
    total = whole_number("total", entry["total"], low=1)
    used, zeros = array(entry, "used", total, dtype=bool, optional=True), entry["of_weight_zero"]
    if zeros is None:
        return RowUse(total, used)
    positions = array(zeros, "positions", None, dtype=np.int64)
    x = Table(tuple(_read_column(column, len(positions)) for column in zeros["columns"]))
    require(used is not None and len(x) and within(positions, total), "rows of weight 0")
    require(x.gaps("x") is None, "rows of weight 0")
    return RowUse(total, used, Weightless(positions, x, array(zeros, "responses", len(x))))


def _read_column(entry: Entry, rows: int) -> Column:
    kind, values, levels = entry["kind"], entry["values"], label(typed(entry, "levels", list))
    require(values.shape == (rows,) and values.dtype.kind in _DTYPE_KINDS[kind], "column")
    name, zone = typed(entry, "name", str), typed(entry, "zone", str | None)
    column = Column(name, kind, values, None, levels, zone)
    require(not column.is_label or within(values, len(levels)), "labels")
    return column
