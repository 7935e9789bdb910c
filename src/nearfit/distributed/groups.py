"""A shuffle that brings each group's rows to one partition, in their first order."""

import zlib
from collections.abc import Callable
from functools import partial
from numbers import Number
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd  # type: ignore[import-untyped]

from nearfit.distributed.partitions import Arguments, map_partitions
from nearfit.inputs.columns import Column
from nearfit.model import Ints

_PLACE = ["partition", "row"]


def map_whole_groups(
    work: Callable[..., Any], labels: Callable[..., Column], arguments: Arguments
) -> list[Any]:
    """Delayed calls of ``work(**columns)``, each with all the rows of some groups.

    ``labels`` gives each row's group. It sees the partitions before they move, where a bad row
    can still be named.
    """
    empty = {name: _no_rows(value) for name, value in arguments.items()}
    packed = map_partitions(partial(_addressed, labels), arguments)
    numbered = [dask.delayed(_numbered)(part, number) for number, part in enumerate(packed)]
    with dask.config.set({"dataframe.convert-string": False}):  # it would make text of any object
        frame = dd.from_delayed(
            numbered, _numbered(_packed(empty, np.empty(0, np.int64)), 0), verify_meta=False
        )
        frame = frame.shuffle("address")
        parts = frame.to_delayed()
    names = {argument: _names(block) for argument, block in empty.items()}
    shared = dask.delayed(partial(_on_unpacked, work, names), traverse=False)
    return [shared(part) for part in parts]


def _no_rows(value: Any) -> Any:
    return np.empty((0, *value.shape[1:]), value.dtype) if hasattr(value, "chunks") else value._meta


def _names(block: Any) -> list[Any] | None:
    if isinstance(block, pd.DataFrame):
        return list(block.columns)
    return None if getattr(block, "name", None) is None else [block.name]


def _addressed(labels: Callable[..., Column], **blocks: Any) -> Any:
    """Dask would hash the bits of a label, which differ for 0.0 and -0.0, or between date units."""
    groups = labels(**blocks)
    addresses = np.array([*map(_address, groups.levels), 0], np.int64)  # the last is for no group
    return _packed(blocks, addresses[groups.values])


def _address(label: Any) -> int:
    """A hash on which equal labels agree, in every process."""
    if isinstance(label, tuple):
        return hash(tuple(map(_address, label)))
    return hash(label) if isinstance(label, Number) else zlib.crc32(ascii(label).encode())


def _packed(blocks: dict[str, Any], addresses: Ints) -> Any:
    """One frame, with columns named like "x 0"."""
    frames = {name: pd.DataFrame(blocks[name]).reset_index(drop=True) for name in sorted(blocks)}
    packed = pd.concat(list(frames.values()), axis=1)
    names = [f"{name} {i}" for name, frame in frames.items() for i in range(frame.shape[1])]
    return packed.set_axis(names, axis=1).assign(address=addresses)


def _numbered(frame: Any, partition: int) -> Any:
    return frame.assign(partition=partition, row=np.arange(len(frame)))


def _on_unpacked(work: Callable[..., Any], names: dict[str, Any], frame: Any) -> Any:
    frame, blocks = frame.sort_values(_PLACE, ignore_index=True), {}
    for argument, own in names.items():
        block = frame[[name for name in frame.columns if name.startswith(f"{argument} ")]]
        if own is not None:
            blocks[argument] = block.set_axis(own, axis=1)
        else:
            blocks[argument] = block.to_numpy() if block.shape[1] > 1 else block.iloc[:, 0].rename()
    return work(**blocks)
