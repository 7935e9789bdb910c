"""A table in a file: its columns by name, and its rows all at once or a chunk at a time."""

import math
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

from nearfit.cli.tables import workbook
from nearfit.cli.tables.header import folded, is_value
from nearfit.cli.tables.parquet import PARQUET, ParquetSource
from nearfit.cli.tables.rows import Rows
from nearfit.cli.tables.source import Reading, Source
from nearfit.cli.tables.spellings import Spelling
from nearfit.cli.tables.sql import Database, connect
from nearfit.cli.tables.text import TextSource
from nearfit.errors import InputError
from nearfit.inputs.tables import listed

CHUNK_BYTES = 2**24


class Table:
    """It holds one set of rows at a time, and can be read any number of times."""

    def __init__(self, source: Source, database: Database, reading: Reading) -> None:
        self._source, self.database, self._reading = source, database, reading
        self._spellings: dict[str, Spelling] = {}
        self.label, self.names, self.size = source.label, source.names, source.size

    def find(self, name: str) -> str:
        """The column that a user means, as the file spells it."""
        found = [other for other in self.names if other == name]
        found = found or [other for other in self.names if folded(other) == folded(name)]
        if len(found) > 1:
            raise InputError(f"{self.label} has {len(found)} columns named {name!r}; rename one.")
        if not found:
            raise InputError(f"{self.label} has no column {name!r}. {self._hint(name)}")
        return found[0]

    def has(self, name: str) -> bool:
        return folded(name) in map(folded, self.names)

    def read(self) -> Rows:
        """All rows, in memory."""
        (rows,) = self.chunks(math.inf)
        return rows

    def chunks(self, size: float | None = None) -> Iterator[Rows]:
        """The rows in runs of about ``size`` bytes, each valid until the next is drawn.

        A column's spelling is settled by the first chunk that shows it, and holds for the rest.
        """
        total, size = 0, size or CHUNK_BYTES
        for batch in self._source.load(self.database, size):
            rows = Rows(
                self._source, batch, self.database, self._reading, self._spellings, size < math.inf
            )
            total += len(rows)
            if len(rows):
                yield rows
        if not total:
            raise InputError(f"{self.label} has a header, but no rows of data.")

    def _hint(self, name: str) -> str:
        names = {folded(other): other for other in self.names if other}
        close = get_close_matches(folded(name), names)
        close += [key for key in names if key.startswith(folded(name) + " ") and key not in close]
        if close:
            return f"Did you mean {listed([names[key] for key in close], 'or')}?"
        columns = listed(list(names.values()), most=20)
        if self._reading.header_row is None and all(map(is_value, names)):
            return f"Its first row is {columns}. With no header, give --header-row 0 --x 1 --y 2."
        return f"Its columns are {columns}."


@contextmanager
def open_table(name: str, reading: Reading, wanted: Collection[str] = ()) -> Iterator[Table]:
    """Open a file, or standard input for "-". The ``wanted`` names help to find the header."""
    with tempfile.TemporaryDirectory(prefix="nearfit-") as folder:
        scratch = Path(folder)
        with connect(scratch) as database:
            label, path = _locate(name, scratch)
            source = _source(label, path, scratch, database, reading, wanted)
            yield Table(source, database, reading)


def _locate(name: str, scratch: Path) -> tuple[str, Path]:
    """A label, and a file that can be read twice: what comes through a pipe is kept first."""
    path, kept = Path(name), scratch / "piped"
    if name != "-" and path.is_file():
        return name, path
    if name == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("'-' means standard input, but nothing is piped in.")
    with kept.open("wb") as copy:
        if name == "-":
            shutil.copyfileobj(sys.stdin.buffer, copy)
        else:
            with path.open("rb") as pipe:
                shutil.copyfileobj(pipe, copy)
    return "standard input" if name == "-" else name, kept


def _source(
    label: str,
    path: Path,
    scratch: Path,
    database: Database,
    reading: Reading,
    wanted: Collection[str],
) -> Source:
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == workbook.ZIP:
        sheet = scratch / "sheet.csv"
        workbook.copy_sheet(label, path, reading.sheet, wanted, sheet)
        return TextSource(label, sheet, scratch, wanted, reading.of_sheet())
    if magic == workbook.OLD_EXCEL:
        raise InputError(f"{label} is an old or encrypted workbook. Save it as plain xlsx or CSV.")
    if magic == PARQUET and path.suffix.lower() not in (".csv", ".tsv"):
        return ParquetSource(label, path, database)
    return TextSource(label, path, scratch, wanted, reading)
