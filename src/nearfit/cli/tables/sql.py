"""The private DuckDB database of one table, and the only ways text enters its queries."""

import glob
from pathlib import Path
from typing import TypeAlias

import duckdb

Database: TypeAlias = duckdb.DuckDBPyConnection


def connect(scratch: Path) -> Database:
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            # It would lift slow, rare branches out of CASE and COALESCE, and run them on every row.
            "disabled_optimizers": "common_subexpressions",
            "python_enable_replacements": False,
            "temp_directory": str(scratch / "spill"),  # by default, the user's working folder
        }
    )
    # A Thai locale would choose the Buddhist calendar.
    database.execute("SET enable_progress_bar = 0; SET TimeZone = 'UTC'; SET Calendar = gregorian")
    return database


def literal(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def one_file(path: Path) -> str:
    """Arguments for a reader, which would expand * and [ ], and take a folder a=1 for a column."""
    return f"{literal(glob.escape(str(path.absolute())))}, hive_partitioning = false"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""').replace("\0", "") + '"'


def first_line(error: duckdb.Error) -> str:
    """What went wrong, without DuckDB's advice about its own options."""
    return str(error).splitlines()[0].split("Error: ", 1)[-1]
