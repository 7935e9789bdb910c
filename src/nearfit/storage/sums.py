"""A streamed smooth, which holds box sums in place of rows."""

import math
from dataclasses import replace

import numpy as np

from nearfit.compiler.lanes import WIDTH
from nearfit.engine.space.axes import axes_for, can_place
from nearfit.engine.space.grid import MOST_COLUMNS, Grid
from nearfit.engine.terms import check_term_count
from nearfit.methods.stream.model import StreamModel
from nearfit.methods.stream.patch import Copy, Patch, check_columns
from nearfit.model import Floats, Sample
from nearfit.options import whole_number
from nearfit.storage.entries import (
    PROBES,
    Entry,
    Schema,
    array,
    real,
    require,
    several,
    typed,
    within,
)


def _write_sums(model: StreamModel) -> Entry:
    return {
        "bandwidth": model.axes.bandwidth,
        "degree": model.degree,
        "rows": model.count,
        "centre": model.centre,
        "patches": [_write_patch(patch) for patch in model.patches],
    }


def _write_patch(patch: Patch) -> Entry:
    return {
        "low": patch.low,
        "high": patch.high,
        "free": patch.free,
        "copies": [copy._asdict() for copy in patch.copies],
        "cells": [{"at": np.array(cell)} | _write_grid(grid) for cell, grid in patch.grids.items()],
    }


def _write_grid(grid: Grid) -> Entry:
    """Node by node, since the blocks that hold them in memory follow the width of a vector."""
    keys = grid.keys.astype(np.int64)
    first = keys.min(axis=0)
    smallest = np.min_scalar_type(int((keys - first).max() + 1) * WIDTH)
    in_block = np.indices((WIDTH,) * len(first), smallest).reshape(len(first), -1).T
    nodes = ((keys - first) * WIDTH).astype(smallest)[:, None] + in_block
    return {
        "low": grid.axes.low,
        "high": grid.axes.high,
        "spacing": grid.axes.step,
        "first_node": first * WIDTH,
        "nodes": nodes.reshape(-1, len(first)),
        "sums": grid.values.reshape(2, -1),
    }


def _read_sums(entry: Entry, terms: tuple[str, ...]) -> StreamModel:
    degree, centre = whole_number("degree", entry["degree"], high=3), real(entry, "centre")
    check_columns(len(terms), "this has", "columns")
    check_term_count(len(terms), degree)
    bandwidth = array(entry, "bandwidth", len(terms))
    require(np.isfinite(bandwidth).all() and (bandwidth > 0).all(), "bandwidth")
    patches = tuple(_read_patch(patch, bandwidth) for patch in several(entry, "patches", dict))
    weight = sum(grid.values[0].sum() for patch in patches for grid in patch.grids.values())
    require(weight > 0 and math.isfinite(centre), "sums")
    return StreamModel(patches, centre, degree, whole_number("rows", entry["rows"], low=1))


def _read_patch(entry: Entry, bandwidth: Floats) -> Patch:
    (low, high), free = _read_range(entry, len(bandwidth)), [*several(entry, "free", int)]
    copies = [
        Copy(typed(copy, "column", int), typed(copy, "source", int), typed(copy, "rises", bool))
        for copy in several(entry, "copies", dict)
    ]
    varied = free + [copy.column for copy in copies]
    require(free and len({*varied}) == len(varied) <= MOST_COLUMNS, "free columns")
    require(within(np.array(varied), len(low)), "free columns")
    require(all(c.source in free and low[c.source] < high[c.source] for c in copies), "copies")
    patch, grids = Patch(bandwidth, low, high, free, copies, {}), {}
    for cell in several(entry, "cells", dict):
        at = array(cell, "at", len(patch.held))
        require(((at == low[patch.held]) | (at == high[patch.held])).all(), "cells")
        grids[tuple(at.tolist())] = _read_grid(cell, patch.sizes)
    require(grids, "cells")
    return replace(patch, grids=grids)


def _read_range(entry: Entry, columns: int) -> tuple[Floats, Floats]:
    low, high = array(entry, "low", columns), array(entry, "high", columns)
    require(np.isfinite([low, high]).all() and (low <= high).all(), "range of x")
    return low, high


def _read_grid(entry: Entry, sizes: Floats) -> Grid:
    columns, sums = len(sizes), array(entry, "sums", 2, None)
    axes = axes_for(sizes, *_read_range(entry, columns))
    require(np.array_equal(axes.step, entry["spacing"]), "spacing")
    require(can_place(axes), "range of x")
    require(sums.size and np.isfinite(sums).all(), "sums")
    require(entry["nodes"].shape == (sums.shape[1], columns), "nodes")
    nodes = entry["nodes"].astype(np.int64) + array(entry, "first_node", columns, dtype=np.int64)
    blocks, places = np.divmod(nodes, WIDTH)
    is_new = np.append(True, (blocks[1:] != blocks[:-1]).any(axis=1))  # runs spare a long sort
    keys, of_run = np.unique(blocks[is_new], axis=0, return_inverse=True)
    require(within(abs(keys), 2**53), "nodes")
    values = np.zeros((2, len(keys), *(WIDTH,) * columns))
    values[:, of_run.ravel()[is_new.cumsum() - 1], *places.T] = sums
    return Grid(axes, keys.astype(float), values)


def _across_range(model: StreamModel) -> Sample:
    return Sample(np.linspace(model.axes.low, model.axes.high, PROBES), np.empty(0), None)


SCHEMAS = (Schema("sums", StreamModel, ("streamed",), _write_sums, _read_sums, _across_range),)
