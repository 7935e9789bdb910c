"""Writes pages of rows as one CSV, TSV, Parquet or xlsx file."""

import csv
import gzip
import io
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearfit.cli.tables import workbook
from nearfit.cli.tables.parquet import rename_columns
from nearfit.cli.tables.sql import Database, identifier, literal
from nearfit.errors import InputError

_ALIAS = "f3b1c97e52d84a06-"  # no cell or name will hold it
_OTHER_FORMATS = (".xls", ".ods", ".feather", ".arrow", ".json", ".zip", ".png", ".svg", ".pdf")


class Page(NamedTuple):
    """Rows to write: any fields of the table ``cells``, then arrays of the same length."""

    database: Database
    fields: Sequence[tuple[str, str]]  # names and SQL
    arrays: Mapping[str, NDArray[Any]]
    rows: str = ""  # SQL for the rows of ``cells`` that the fields are of

    @classmethod
    def of_arrays(
        cls,
        database: Database,
        points: Mapping[str, NDArray[Any]],
        results: Mapping[str, NDArray[Any]],
    ) -> "Page":
        arrays = dict(zip(_giving_way(list(points), results), points.values(), strict=True))
        return cls(database, (), {**arrays, **results})


def is_typed(name: str) -> bool:
    """Whether a file of this name tells numbers and dates from text."""
    return name.lower().endswith((".parquet", ".pq", ".xlsx"))


def check_format(name: str | None) -> None:
    """Any unknown ending gets CSV, but not one that promises something else."""
    if name is not None and name.lower().endswith(_OTHER_FORMATS):
        raise InputError(f"-o {name}: rows can be written as .csv, .tsv, .parquet or .xlsx.")
    if name is not None and name.lower().endswith(".xlsx"):
        workbook.import_openpyxl()


def is_daily(values: NDArray[Any]) -> bool:
    if values.dtype.kind != "M":
        return False
    return bool(((values == values.astype("M8[D]")) | np.isnat(values)).all())


def write_table(pages: Iterable[Page], name: str, file: IO[bytes]) -> None:
    """Write in the format that the name's ending asks for, and otherwise as CSV."""
    name = name.lower()
    if name.endswith(".gz"):
        with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) as packed:
            return write_table(pages, name.removesuffix(".gz"), packed)  # type: ignore[arg-type]
    if name.endswith(".xlsx"):
        return workbook.write_workbook(_sheet_rows(pages), file)
    with tempfile.TemporaryDirectory(prefix="nearfit-") as folder:
        if is_typed(name):
            return _write_parquet(pages, Path(folder), file)
        return _write_text(pages, "\t" if name.endswith(".tsv") else ",", Path(folder), file)


def _write_text(pages: Iterable[Page], separator: str, scratch: Path, file: IO[bytes]) -> None:
    part = scratch / "part.csv"
    for number, page in enumerate(pages):
        options = f"FORMAT csv, HEADER false, DELIMITER '{separator}', USE_TMP_FILE false"
        page.database.execute(f"COPY ({_query(page)}) TO {literal(str(part))} ({options})")
        if number == 0:
            header = io.StringIO()
            csv.writer(header, delimiter=separator, lineterminator="\n").writerow(_names(page))
            file.write(header.getvalue().encode())
        _append(part, file)


def _write_parquet(pages: Iterable[Page], scratch: Path, file: IO[bytes]) -> None:
    parts = []
    for number, page in enumerate(pages):
        parts.append(scratch / f"{number}.parquet")
        page.database.execute(f"COPY ({_query(page)}) TO {literal(str(parts[-1]))}")
    whole = parts[0]
    if len(parts) > 1:
        whole, listing = scratch / "whole.parquet", ", ".join(literal(str(p)) for p in parts)
        scan = f"read_parquet([{listing}], union_by_name = true, hive_partitioning = false)"
        # To keep the rows in order, several threads would hold ever more of them in memory.
        page.database.execute(f"SET threads = 1; COPY (FROM {scan}) TO {literal(str(whole))}")
    rename_columns(whole, {alias: name for name, alias in _headings(page) if alias != name})
    _append(whole, file)


def _sheet_rows(pages: Iterable[Page]) -> Iterator[Sequence[Any]]:
    total = 0
    for page in pages:
        header = [] if total else [_names(page)]
        total += len(next(iter(page.arrays.values())))
        if total > workbook.MOST_ROWS:
            raise InputError(
                f"A worksheet holds at most {workbook.MOST_ROWS:,} rows. Write CSV or Parquet."
            )
        rows = page.database.sql(_query(page))
        cells = map(_for_a_sheet, rows.columns, map(str, rows.types))
        yield from header
        yield from rows.select(", ".join(cells)).fetchall()


def _for_a_sheet(name: str, sql_type: str) -> str:
    """Sheets know no time zones, lists or other nested values."""
    if sql_type.startswith("TIMESTAMP") and "[" not in sql_type:
        return f"{identifier(name)}::TIMESTAMP"
    is_plain = sql_type.isalpha() and sql_type not in ("BLOB", "UUID")
    return identifier(name) + ("" if is_plain or sql_type.startswith("DECIMAL") else "::VARCHAR")


def _append(part: Path, file: IO[bytes]) -> None:
    with part.open("rb") as written:
        shutil.copyfileobj(written, file, 2**20)


def _names(page: Page) -> list[str]:
    return [*_giving_way([name for name, _ in page.fields], page.arrays), *page.arrays]


def _headings(page: Page) -> Iterator[tuple[str, str]]:
    """Each name, and its alias in SQL: DuckDB would rename a t that follows T."""
    first: dict[str, str] = {}
    for place, name in enumerate(_names(page)):
        name = name or f"column{place + 1}"
        yield name, name if first.setdefault(name.lower(), name) == name else f"{_ALIAS}{place}"


def _giving_way(names: list[str], results: Iterable[str]) -> Iterator[str]:
    """The results keep their names, so an input column that has one of those is renamed."""
    reserved = set(map(str.lower, results))
    taken = reserved | set(map(str.lower, names))
    for name in names:
        if name.lower() in reserved:
            while name.lower() in taken:
                name += "_input"
        yield name


def _query(page: Page) -> str:
    arrays = {f"a{place}": values for place, values in enumerate(page.arrays.values())}
    values = [sql for _, sql in page.fields]
    for key, array in arrays.items():
        arrays[key], value = _scannable(key, array)
        values.append(value)
    page.database.register("arrays", arrays)
    columns = ", ".join(map("{} AS {}".format, values, (identifier(a) for _, a in _headings(page))))
    return f"SELECT {columns} FROM {page.rows and page.rows + ' POSITIONAL JOIN '}arrays"


def _scannable(key: str, array: NDArray[Any]) -> tuple[NDArray[Any], str]:
    """An array that DuckDB can scan without pandas, and the SQL for its values."""
    if array.dtype.kind in "OU":
        levels, codes = np.unique(array.astype(str), return_inverse=True)
        return codes, f"[{', '.join(map(literal, levels.tolist()))}][{key} + 1]"
    if array.dtype.kind in "Mm" and np.datetime_data(array.dtype)[0] != "ns":
        array = array.astype(f"{array.dtype.kind}8[us]")
    return np.ascontiguousarray(array), f"{key}::DATE" if is_daily(array) else key
