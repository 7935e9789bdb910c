"""Parquet files, whose columns keep their own types."""

import glob
import json
import math
import operator
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import duckdb

from nearfit.cli.tables.source import Batch
from nearfit.cli.tables.sql import Database, first_line, identifier, literal
from nearfit.errors import InputError

PARQUET = b"PAR1"
_BYTES_IN_A_CELL = 16
_ROW_NUMBER = "file_row_number"
_DURATIONS = {
    "timedelta64[s]": "to_microseconds({} * 1000000)",
    "timedelta64[ms]": "to_microseconds({} * 1000)",
    "timedelta64[us]": "to_microseconds({})",
    "timedelta64[ns]": "to_microseconds({} // 1000)",
}


class ParquetSource:
    separator: str | None = None

    def __init__(self, label: str, path: Path, database: Database) -> None:
        self.label = label
        pattern = literal(glob.escape(str(path.absolute())))  # DuckDB would expand * and [ ]
        self._scan = f"read_parquet({pattern}, hive_partitioning = false)"
        self._numbered = f"{self._scan[:-1]}, {_ROW_NUMBER} = true)"
        self.names = [row[0] for row in self._run(database, f"DESCRIBE FROM {self._scan}")]
        self._values = self._expressions(database, pattern)
        self._rows = self._run(database, f"SELECT count(*) FROM {self._scan}")[0][0]
        self.size = self._rows * len(self.names) * _BYTES_IN_A_CELL

    def load(self, database: Database, size: float) -> Iterator[Batch]:
        total = max(self._rows, 1)
        step = math.ceil(min(size / (_BYTES_IN_A_CELL * len(self.names)), total))
        columns = ", ".join(f"{value} AS c{i}" for i, value in enumerate(self._values))
        for start in range(0, total, step):
            rows = self._some_rows(start, step) if step < total else self._scan
            self._run(database, f"CREATE OR REPLACE TABLE cells AS SELECT {columns} FROM {rows}")
            share = min(step, total - start) / total
            yield Batch(partial(operator.add, start + 1), share, step == total)

    def _expressions(self, database: Database, pattern: str) -> list[str]:
        """SQL for each column. Parquet stores durations as integers; pandas notes their unit."""
        notes = f"SELECT value FROM parquet_kv_metadata({pattern}) WHERE key = 'pandas'"
        types = {
            column.get("field_name"): column.get("numpy_type")
            for (note,) in self._run(database, notes)
            for column in json.loads(note).get("columns", ())
        }
        return [
            _DURATIONS.get(types.get(name, ""), "{}").format(identifier(name))
            for name in self.names
        ]

    def _some_rows(self, start: int, count: int) -> str:
        """A filter skips the other row groups, and is several times quicker than OFFSET."""
        if _ROW_NUMBER in map(str.lower, self.names):
            return f"{self._scan} LIMIT {count} OFFSET {start}"
        return f"{self._numbered} WHERE {_ROW_NUMBER} BETWEEN {start} AND {start + count - 1}"

    def _run(self, database: Database, query: str) -> list[tuple]:
        try:
            return database.execute(query).fetchall()
        except duckdb.Error as error:
            cause = first_line(error)
            raise InputError(f"{self.label} cannot be read as Parquet: {cause}") from None
