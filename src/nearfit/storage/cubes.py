"""The entry that lays responses out as the cells of an xarray array. Reading it needs no xarray."""

import math
from typing import Any

import numpy as np

from nearfit.inputs.cubes import Cube
from nearfit.options import whole_number
from nearfit.storage.entries import Entry, array, require, several, typed, within


def write_labels(cube: Cube) -> Entry:
    return {
        "name": None if cube.name is None else str(cube.name),
        "dims": list(cube.sizes),
        "shape": list(cube.sizes.values()),
        "along": cube.along,
        "filled": cube.filled,
        "coordinates": [
            {"name": name, "dims": found.dims, "values": _plain(found)}
            for name, found in cube.coordinates().items()
        ],
    }


def _plain(coordinate: Any) -> Any:
    """Flat, with dates in UTC and any other objects as text."""
    has_zone = hasattr(coordinate.dtype, "tz")
    flat = np.ravel(coordinate.to_index().tz_convert(None) if has_zone else coordinate.values)
    return np.array(list(map(str, flat))) if flat.dtype.kind in "OT" else flat


def read_labels(entry: Entry, responses: int, rows: int | None) -> Cube:
    shape = [whole_number("shape", size, low=1) for size in entry["shape"]]
    sizes = dict(zip(several(entry, "dims", str), shape, strict=True))
    coords = {
        typed(one, "name", str): (
            several(one, "dims", str),
            one["values"].reshape([sizes[dim] for dim in one["dims"]]),
        )
        for one in entry["coordinates"]
    }
    filled = array(entry, "filled", responses, dtype=np.int64)
    cube = Cube(typed(entry, "name", str | None), sizes, entry["along"], coords, {}, filled)
    steps = sizes[cube.along]
    require(within(filled, math.prod(shape) // steps) and rows in (None, steps), "cube")
    return cube
