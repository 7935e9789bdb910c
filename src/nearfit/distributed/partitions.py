"""The arguments of a fit, cut into partitions that hold the same rows."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import dask
import dask.array as da
import numpy as np

from nearfit.distributed import is_lazy
from nearfit.errors import InputError
from nearfit.inputs.tables import look_up

Arguments = dict[str, Any]  # Dask arrays, series or dataframes, with equally many partitions


def lazy_arguments(given: Mapping[str, Any], data: Any) -> Arguments:
    if data is not None and not _is_frame(data):
        raise InputError(
            "With Dask collections, data must be a Dask dataframe. Or pass x and y without data."
        )
    found = {
        argument: _collection(argument, value, data)
        for argument, value in given.items()
        if value is not None or argument in ("x", "y")
    }
    leader = next((name for name, value in found.items() if is_lazy(value)), None)
    if leader is None:
        raise InputError("data is a Dask dataframe, so x and y must name its columns.")
    return {name: _cut_like(name, value, leader, found[leader]) for name, value in found.items()}


def map_partitions(work: Callable[..., Any], arguments: Arguments) -> list[Any]:
    """A delayed ``work(**blocks)`` for each partition. An InputError names its partition."""
    frames = {name: value for name, value in arguments.items() if not isinstance(value, da.Array)}
    # Optimised one by one, arrays would each repeat the work that they share.
    arrays = [
        value.to_delayed(optimize_graph=False).ravel()
        for name, value in arguments.items()
        if name not in frames
    ]
    names = [*frames, *(name for name in arguments if name not in frames)]
    bundles = _bundles(list(frames.values())) if frames else [()] * len(arrays[0])
    shared, call = dask.delayed(work, traverse=False), dask.delayed(_call)
    return [
        call(shared, names, number, *blocks)
        for number, blocks in enumerate(zip(bundles, *arrays, strict=True))
    ]


def _call(
    work: Callable[..., Any], names: list[str], number: int, frames: Any, *arrays: Any
) -> Any:
    try:
        _check_labels(names, frames)
        return work(**dict(zip(names, (*frames, *arrays), strict=True)))
    except InputError as error:
        raise InputError(f"In partition {number}: {error}") from None


def _check_labels(names: list[str], frames: Any) -> None:
    """One partition cannot tell other labels from the same ones in another order."""
    for name, frame in zip(names[1:], frames[1:], strict=False):
        if len(frame) == len(frames[0]) and not frame.index.equals(frames[0].index):
            raise InputError(
                f"{names[0]} and {name} have different row labels, or the same in a different "
                "order. Join them in one Dask dataframe, or pass .to_dask_array(lengths=True) of "
                "each to pair them by position."
            )


def _bundles(frames: list[Any]) -> list[Any]:
    """In one expression, so that columns of one frame are read once and keep the same rows."""
    import dask.dataframe as dd

    meta = (None, object)
    return dd.map_partitions(_as_tuple, *frames, meta=meta, enforce_metadata=False).to_delayed()


def _as_tuple(*blocks: Any) -> tuple[Any, ...]:
    return blocks


def _is_frame(value: Any) -> bool:
    return is_lazy(value) and not isinstance(value, da.Array) and getattr(value, "ndim", 0) == 2


def _collection(argument: str, value: Any, data: Any) -> Any:
    labels = [value] if isinstance(value, str | int) else value
    if is_lazy(value):
        if not hasattr(type(value), "npartitions") or getattr(value, "ndim", 0) not in (1, 2):
            raise InputError(
                f"{argument} must be a Dask array of one or two axes, a series or a dataframe."
            )
        return value.rechunk({1: -1}) if isinstance(value, da.Array) and value.ndim > 1 else value
    if data is not None and np.ndim(labels) == 1 and len(labels) <= len(data.columns) + 1:
        return _columns(argument, data, list(labels))
    if isinstance(value, str):
        raise InputError(f"{argument}={value!r} names a column, so pass its dataframe as data=.")
    return value


def _columns(argument: str, data: Any, labels: list[Any]) -> Any:
    index = data.index.name
    if index is not None and index in labels and index not in data.columns:
        data = data.assign(**{index: data.index})
    known = {label: label for label in data.columns}
    return data[[look_up(argument, known, label) for label in labels]]


def _cut_like(name: str, value: Any, leader_name: str, leader: Any) -> Any:
    rows = leader.chunks[0] if isinstance(leader, da.Array) else (math.nan,)
    if not math.isnan(sum(rows)):
        if not is_lazy(value) and not hasattr(value, "columns"):  # an array would lose the names
            value = _as_array(name, value)
        if isinstance(value, da.Array) and not math.isnan(value.shape[0]):
            if value.shape[0] != sum(rows):
                raise InputError(
                    f"{leader_name} has {sum(rows):,} rows and {name} has {value.shape[0]:,}; "
                    "their lengths must be equal."
                )
            return value.rechunk({0: rows})
    if not is_lazy(value) or value.npartitions != leader.npartitions:
        raise InputError(
            f"{name} and {leader_name} are not cut into the same partitions, so their rows cannot "
            "be paired. Take them from one Dask dataframe, or use Dask arrays of known length."
        )
    return value


def _as_array(name: str, value: Any) -> Any:
    array = np.asanyarray(value)
    if array.ndim not in (1, 2):
        raise InputError(f"{name} must have a value for each row; got {value!r}.")
    return da.from_array(array, chunks=-1, name=False, asarray=False)
