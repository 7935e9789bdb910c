"""Parquet files, whose columns keep their own types."""

import base64
import json
import os
import re
import shutil
import struct
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import duckdb

from nearfit.cli.tables.sql import first_line, one_file
from nearfit.cli.tables.table import Table
from nearfit.errors import InputError

_BYTES_IN_A_CELL = 16
_LARGEST_COPIED = 2**26  # bytes; a larger file is read where it lies, a column at a time
_ARROW_DURATION = 18
_IN_MICROSECONDS = {"s": "* 1000000", "ms": "* 1000", "us": "* 1", "ns": "// 1000"}
_TIME_OF_DAY, _INTEGER = b"%\x10", b"%\x24"  # converted types, as they follow a name in a footer


class ParquetTable(Table):
    def _open(self, wanted: Collection[str]) -> None:
        file = one_file(self._path).rpartition(",")[0]
        try:
            schema = self.fetch(
                f"SELECT name, num_children, converted_type FROM parquet_schema({file})"
            )
        except duckdb.Error as error:
            raise InputError(
                f"{self.label} cannot be read as Parquet: {first_line(error)}"
            ) from None
        self._stored = list(_top_level(schema[1:]))  # DuckDB would rename a t that follows T
        self._times = {name for name, _, converted in schema if converted == "TIME_MICROS"}
        self._notes = dict(self.fetch(f"SELECT key, value FROM parquet_kv_metadata({file})"))
        self.names = [re.sub(r"^__index_level_\d+__$", "", name) for name in self._stored]
        ((rows,),) = self.fetch(f"SELECT num_rows FROM parquet_file_metadata({file})")
        self.size = rows * len(self.names) * _BYTES_IN_A_CELL

    def _load(self) -> None:
        columns = ", ".join(f"{value} AS c{place}" for place, value in enumerate(self._values()))
        scan = f"read_parquet({one_file(self._path)}"
        if self.size <= _LARGEST_COPIED or "file_row_number" in map(str.lower, self.names):
            self.fetch(f"CREATE TABLE cells AS SELECT {columns} FROM {scan})")
        else:
            columns, scan = (
                f"{columns}, file_row_number AS rowid",
                f"{scan}, file_row_number = true",
            )
            self.fetch(f"CREATE VIEW cells AS SELECT {columns} FROM {scan})")

    def _values(self) -> list[str]:
        """Parquet has no durations. pandas notes which columns are, but its unit may be stale."""
        values, mistyped = [f"#{place + 1}" for place in range(len(self._stored))], {}
        arrow = base64.b64decode(self._notes.get(b"ARROW:schema", b""))[8:]
        for column in json.loads(self._notes.get(b"pandas", "{}")).get("columns", ()):
            name = column.get("field_name")
            noted = re.match(r"(?:timedelta64|duration)\[(\w?s)\]", str(column.get("numpy_type")))
            if name not in self._stored or not noted:
                continue
            place = self._stored.index(name)
            unit = _unit_of_duration(arrow, place) if arrow else noted[1]
            if not arrow and name in self._times:  # fastparquet's way, which DuckDB ends at 24:00
                mistyped[name.encode() + _TIME_OF_DAY], unit = name.encode() + _INTEGER, "us"
            if unit:
                values[place] = f"to_microseconds({values[place]} {_IN_MICROSECONDS[unit]})"
        if mistyped:
            self._path = shutil.copyfile(self._path, self._scratch / "mended.parquet")
            amend_footer(self._path, mistyped)
        return values


def rename_columns(path: Path, names: Mapping[str, str]) -> None:
    def in_footer(name: str) -> bytes:
        high, low = divmod(len(name.encode()), 128)
        return bytes([low + 128, high] if high else [low]) + name.encode()

    amend_footer(path, {in_footer(old): in_footer(new) for old, new in names.items()})


def amend_footer(path: Path, changes: Mapping[bytes, bytes]) -> None:
    with path.open("r+b") as file:
        file.seek(-8, os.SEEK_END)
        start = file.seek(-8 - int.from_bytes(file.read(4), "little"), os.SEEK_END)
        footer = file.read()[:-8]
        for old, new in changes.items():
            footer = footer.replace(old, new)
        file.seek(start)
        file.write(footer + len(footer).to_bytes(4, "little") + b"PAR1")
        file.truncate()


def _top_level(schema: list[tuple[Any, ...]]) -> Iterator[str]:
    nested = 0
    for name, children, _ in schema:
        if not nested:
            yield name
        nested = max(nested - 1, 0) + (children or 0)


def _unit_of_duration(message: bytes, place: int) -> str | None:
    """Follows Message.header.fields[place].type.unit through Arrow's FlatBuffers schema."""

    def follow(at: int) -> int:
        return at + struct.unpack_from("<I", message, at)[0]

    def member(table: int, slot: int) -> int:
        slots = table - struct.unpack_from("<i", message, table)[0]
        size, *_, offset = struct.unpack_from(f"<{slot + 3}H", message, slots)
        return table + offset if offset and 4 + 2 * slot < size else 0

    field = follow(follow(member(follow(member(follow(0), 2)), 1)) + 4 + 4 * place)
    if message[member(field, 2)] != _ARROW_DURATION:
        return None
    unit = member(follow(member(field, 3)), 0)
    return [*_IN_MICROSECONDS][message[unit]] if unit else "ms"
