"""Predictions at the rows of a Dask collection, left for Dask to compute."""

from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import numpy as np

from nearfit.errors import InputError


def lazily(predict: Callable[[Any], Any], x: Any) -> Any:
    """A Dask array for an array, and otherwise a Dask series or dataframe with x's index.

    ``predict`` first meets no rows, which refuses the wrong columns at once.
    """
    if not hasattr(type(x), "npartitions") or getattr(x, "ndim", 0) not in (1, 2):
        raise InputError("x must be a Dask array of one or two axes, a series or a dataframe.")
    shared = dask.delayed(predict, traverse=False)  # so that each worker gets the fit once
    if not isinstance(x, da.Array):
        return x.map_partitions(_apply, shared, meta=predict(x._meta))
    x = x[:, None] if x.ndim == 1 else x.rechunk({1: -1})
    meta = predict(np.empty((0, x.shape[1]), x.dtype))
    if meta.ndim == 1:
        return x.map_blocks(_apply, shared, drop_axis=1, meta=meta, dtype=float)
    return x.map_blocks(_apply, shared, chunks=(x.chunks[0], meta.shape[1]), meta=meta, dtype=float)


def _apply(block: Any, predict: Callable[[Any], Any]) -> Any:
    return predict(block)
