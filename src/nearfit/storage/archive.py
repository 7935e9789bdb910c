"""The file itself: a zip of ``fit.json``, which describes the fit, and arrays as ``.npy``."""

import datetime as dt
import io
import json
import math
import os
import zipfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from nearfit.errors import InputError
from nearfit.storage.atomic import replacing
from nearfit.storage.entries import Entry, require, untagged
from nearfit.storage.format1 import upgrade

T = TypeVar("T")

FORMAT, VERSION = "nearfit", 2
_DESCRIPTION = "fit.json"
# What zipfile, json, NumPy and the schemas raise on meeting something they do not expect.
_DAMAGE = (
    zipfile.BadZipFile,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def write(path: str | os.PathLike[str], fit: Entry) -> None:
    arrays = _Arrays()
    description = _tagged({"format": FORMAT, "version": VERSION} | fit, "", arrays)
    text = json.dumps(description, separators=(",", ":"), allow_nan=False)
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DESCRIPTION), text)
        for name, parts in arrays.members.items():
            whole = np.concatenate(parts) if len(parts) > 1 else parts[0]
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.save(member, whole, allow_pickle=False)


def read(path: str | os.PathLike[str], restore: Callable[[Entry], T]) -> T:
    """What ``restore`` makes of a file, in the newest format. Any failure is an InputError."""
    with Path(path).expanduser().open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                description = _description(archive)
            if (version := description["version"]) <= VERSION:
                return restore(description)
        except _DAMAGE as error:
            raise InputError(
                f"{os.fspath(path)} is not a fit saved by nearfit, or it is truncated or damaged "
                f"({error}). Copy it again from its source, or save the fit anew."
            ) from error
    raise InputError(
        f"{os.fspath(path)} was saved by a newer nearfit, in format version {version}; this one "
        f"reads up to version {VERSION}. Upgrade nearfit."
    )


class _Arrays:
    """Arrays of one name and type are stacked, so that a thousand groups need no more members."""

    def __init__(self) -> None:
        self.members: dict[str, list[NDArray[Any]]] = {}
        self._ends: dict[Any, tuple[str, int]] = {}  # each member's name and rows so far
        self._seen: dict[int, tuple[Entry, Any]] = {}  # holding each array keeps its id its own

    def add(self, key: str, array: NDArray[Any]) -> Entry:
        if id(array) not in self._seen:
            alike = key, array.dtype, array.shape[1:]
            unused = f"{key}-{len(self.members)}" if f"{key}.npy" in self.members else key
            name, start = self._ends.get(alike, (f"{unused}.npy", 0))
            self.members.setdefault(name, []).append(array)
            self._ends[alike] = name, start + len(array)
            self._seen[id(array)] = {"npy": name, "rows": [start, start + len(array)]}, array
        return self._seen[id(array)][0]


def _tagged(value: Any, key: str, arrays: _Arrays) -> Any:
    """A value as JSON can hold it."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else {"float": repr(value)}
    if isinstance(value, np.ndarray):
        return arrays.add(key, value)
    if isinstance(value, dict):
        return {name: _tagged(item, name, arrays) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_tagged(item, key, arrays) for item in value]
    if isinstance(value, dt.date):
        return {"datetime" if isinstance(value, dt.datetime) else "date": value.isoformat()}
    if isinstance(value, dt.timedelta):
        return {"microseconds": value // dt.timedelta(microseconds=1)}
    return value


def _description(archive: zipfile.ZipFile) -> Entry:
    @cache
    def member(name: str) -> NDArray[Any]:
        array = np.lib.format.read_array(io.BytesIO(_content(archive, name)), allow_pickle=False)
        return np.asarray(array, array.dtype.newbyteorder("="), order="C")

    @cache  # so that what was shared stays shared
    def rows(name: str, start: int, stop: int) -> NDArray[Any]:
        require(0 <= start <= stop <= len(member(name)), f"rows of {name}")
        return member(name)[start:stop]

    def resolved(item: Entry) -> Any:
        return rows(item["npy"], *item["rows"]) if "npy" in item else untagged(item)

    text = _content(archive, _DESCRIPTION)
    head = json.loads(text)
    require(head["format"] == FORMAT and head["version"] >= 1, "format")
    if head["version"] == 1:
        return upgrade(head, _content(archive, "arrays.bin"))
    return json.loads(text, object_hook=resolved) if head["version"] == VERSION else head


def _content(archive: zipfile.ZipFile, name: str) -> bytes:
    # With no compression, a file can never fill more memory than its own size suggests.
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name} is compressed")
    return archive.read(name)
