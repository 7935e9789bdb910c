"""The upgrade from format 1, which nearfit 0.1.0 wrote. It turns plain data into plain data.

That format was a list of ``objects``, each an array in ``arrays.bin`` or a record with the fields
of one of that release's classes. Its names and constants are spelled out here, and never change.
"""

import math
import re
from typing import Any

import numpy as np

from nearfit.storage.entries import Entry, require, untagged

_DTYPES = re.compile(r"[<|](b1|[iu][1248]|f8|[Mm]8\[\w{1,2}\]|U\d{1,3})")
_BLOCK = 8  # nodes along each axis of a block of sums
_NEW_NAMES = {
    "correction": "further_digits",
    "root": "covariance_root",
    "gain": "shrinkage",
    "probes": "estimability_probes",
    "robust_middles": "sandwich_middles",
    "upper": "triangular_factor",
    "count": "rows",
    "scale": "column_units",
    "refits": "robust_refits",
    "step": "spacing",
}


def upgrade(description: Entry, content: bytes) -> Entry:
    """The description that format 2 gives of the same fit. Format 1 stored no answers."""
    objects: list[Any] = []
    offset = 0
    for item in description["objects"]:
        if "array" in item:
            shape = item["shape"]
            require(_DTYPES.fullmatch(item["array"]) and item["offset"] == offset, "array")
            require(min(shape, default=0) >= 0, "array")
            found = np.frombuffer(content, item["array"], math.prod(shape), offset)
            objects.append(found.reshape(shape).astype(found.dtype.newbyteorder("=")))
            offset += found.nbytes
        else:
            fields = {key: _value(value, objects) for key, value in item["fields"].items()}
            objects.append(_record(item["record"], fields))
    return {"version": 2, "answers": None} | _fit(_value(description["fit"], objects))


def _value(value: Any, objects: list[Any]) -> Any:
    match value:
        case list():
            return [_value(item, objects) for item in value]
        case {"object": int(position)}:
            return objects[position]
        case {"mapping": dict(items)}:
            return {key: _value(item, objects) for key, item in items.items()}
        case dict():
            return untagged(value)
    return value


def _record(name: str, old: Entry) -> Entry:
    match name:
        case "local" | "automatic":  # an automatic fit becomes the window that it chose
            tamed = name == "automatic" and old["sample"]["x"].shape[1] > 1
            rules = {"kind": "window", "robust_rule": "bisquare by stretches", "tamed": tamed}
            return _renamed(old | old["sample"] | old["window"]) | rules
        case "lowess":
            return old | old["sample"] | {"kind": name, "iterations": old["refits"]}
        case "loess":
            return old | old["sample"] | {"kind": name, "guard": "singular fits"}
        case "linear" | "descent":
            return _renamed(old | old["basis"]) | {"kind": name, "rows": old["count"]}
        case "stream":
            axes = _renamed(old["grid"]["axes"])
            cells = [axes | _sums(old["grid"]) | {"at": np.empty(0)}]
            patch = axes | {"free": [*range(len(axes["low"]))], "copies": [], "cells": cells}
            return _renamed(old) | axes | {"kind": "sums", "patches": [patch]}
        case "number" | "category":
            return old | {"kind": name}
        case "layout":
            return old | {"columns": old["codings"]}
        case "rows":
            return old | {"of_weight_zero": old["weightless"]}
        case "weightless":
            return old | {"columns": old["x"]["columns"], "responses": old["y"]}
        case "sample" | "selection" | "column" | "table" | "time" | "grouping" | "partition":
            return old
        case "window" | "axes" | "grid" | "basis":
            return old
    raise ValueError(f"unknown record {name!r}")


def _renamed(old: Entry) -> Entry:
    return {_NEW_NAMES.get(key, key): value for key, value in old.items()}


def _sums(grid: Entry) -> Entry:
    keys, columns = grid["keys"].astype(np.int64), grid["keys"].shape[1]
    require(grid["values"].shape == (2, len(keys), *(_BLOCK,) * columns), "sums")
    nodes = keys[:, None] * _BLOCK + np.indices((_BLOCK,) * columns).reshape(columns, -1).T
    return {
        "first_node": np.zeros(columns, np.int64),
        "nodes": nodes.reshape(-1, columns),
        "sums": grid["values"].reshape(2, -1),
    }


def _fit(old: Entry) -> Entry:
    if old["fit"] == "responses":
        members = [
            {"y_name": name, "failure": fit} if isinstance(fit, str) else _fit(fit)
            for name, fit in zip(old["y_names"], old["fits"], strict=True)
        ]
        return old | {"responses": members}
    if old["fit"] != "grouped":
        return old
    layouts = {id(layout): layout for layout in old["layouts"] if layout is not None}
    places = {identity: place for place, identity in enumerate(layouts)}
    parts = old["grouping"]["keys"], old["dropped"].tolist(), old["layouts"], old["models"]
    groups = [
        {"key": key, "n_dropped": dropped, "layout": places.get(id(layout))}
        | {"failure" if isinstance(model, str) else "model": model}
        for key, dropped, layout, model in zip(*parts, strict=True)
    ]
    return old | {
        "fit": "groups",
        "of": old["kind"],
        "by": old["grouping"],
        "layouts": list(layouts.values()),
        "groups": groups,
    }
