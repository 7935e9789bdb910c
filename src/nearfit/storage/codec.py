"""Records as JSON and raw bytes, and back.

Arrays and records are listed once each, after whatever they hold, and referred to by position.
So what was shared stays shared, and nothing can hold itself.
"""

import datetime as dt
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearfit.storage import records

_DTYPES = re.compile(r"[<|](b1|[iu][1248]|f8|[Mm]8\[\w{1,2}\]|U\d{1,3})")


class Encoder:
    def __init__(self) -> None:
        self.objects: list[Any] = []
        self.arrays: list[NDArray[np.uint8]] = []
        self._bytes = 0
        self._seen: dict[int, tuple[int, Any]] = {}  # holding each object keeps its id its own

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool | int | str):
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else {"float": repr(value)}
        if type(value) is tuple:
            return [self.encode(item) for item in value]
        if isinstance(value, Mapping):
            return {"mapping": {key: self.encode(item) for key, item in value.items()}}
        if isinstance(value, dt.date):
            return {"datetime" if isinstance(value, dt.datetime) else "date": value.isoformat()}
        if isinstance(value, dt.timedelta):
            return {"microseconds": value // dt.timedelta(microseconds=1)}
        if id(value) not in self._seen:
            entry = self._array(value) if isinstance(value, np.ndarray) else self._record(value)
            self._seen[id(value)] = len(self.objects), value
            self.objects.append(entry)
        return {"object": self._seen[id(value)][0]}

    def _array(self, array: NDArray[Any]) -> dict[str, Any]:
        dtype = array.dtype.newbyteorder("<")
        if not _DTYPES.fullmatch(dtype.str):
            raise TypeError(f"An array of {dtype} cannot be saved.")
        entry = {"array": dtype.str, "shape": array.shape, "offset": self._bytes}
        self.arrays.append(np.ascontiguousarray(array, dtype).reshape(-1).view(np.uint8))
        self._bytes += array.nbytes
        return entry

    def _record(self, record: Any) -> dict[str, Any]:
        name, fields = records.take_apart(record)
        return {"record": name, "fields": {key: self.encode(item) for key, item in fields.items()}}


class Decoder:
    def __init__(self, objects: list[Any], data: bytes) -> None:
        self._data, self._bytes = data, 0
        self._objects: list[Any] = []
        for entry in objects:
            self._objects.append(self._array(entry) if "array" in entry else self._record(entry))

    def decode(self, value: Any) -> Any:
        match value:
            case list():
                return tuple(map(self.decode, value))
            case {"object": int(position)}:
                return self._objects[position]
            case {"mapping": dict(items)}:
                return {key: self.decode(item) for key, item in items.items()}
            case {"float": str(text)}:
                return float(text)
            case {"date": str(text)}:
                return dt.date.fromisoformat(text)
            case {"datetime": str(text)}:
                return dt.datetime.fromisoformat(text)
            case {"microseconds": int(count)}:
                return dt.timedelta(microseconds=count)
            case dict():
                raise ValueError(f"unknown value with keys {list(value)}")
        return value

    def _array(self, entry: dict[str, Any]) -> NDArray[Any]:
        if not _DTYPES.fullmatch(entry["array"]):
            raise ValueError(f"unknown array type {entry['array']!r}")
        if entry["offset"] != self._bytes or min(entry["shape"], default=0) < 0:
            raise ValueError("an array is not where or as large as it should be")
        dtype, shape = np.dtype(entry["array"]), entry["shape"]
        array = np.frombuffer(self._data, dtype, math.prod(shape), self._bytes)
        self._bytes += array.nbytes
        return array.reshape(shape).astype(dtype.newbyteorder("="))

    def _record(self, entry: dict[str, Any]) -> Any:
        fields = {key: self.decode(item) for key, item in entry["fields"].items()}
        return records.put_together(entry["record"], fields)
