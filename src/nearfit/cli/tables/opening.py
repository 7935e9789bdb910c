"""Opens a file as the kind of table that its first bytes show."""

import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from nearfit.cli.tables.parquet import ParquetTable
from nearfit.cli.tables.table import Reading, Table
from nearfit.cli.tables.text import TextTable
from nearfit.cli.tables.workbook import Sheet
from nearfit.errors import InputError

_KINDS = {b"PK\x03\x04": Sheet, b"PAR1": ParquetTable}
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


@contextmanager
def open_table(name: str, reading: Reading, wanted: Collection[str] = ()) -> Iterator[Table]:
    """Open a file, or standard input for "-". What comes through a pipe is kept, to read twice."""
    label, path = "standard input" if name == "-" else name, Path(name)
    if name == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("'-' means standard input, but nothing is piped in.")
    with tempfile.TemporaryDirectory(prefix="nearfit-") as folder:
        if name == "-" or not path.is_file():
            source = nullcontext(sys.stdin.buffer) if name == "-" else path.open("rb")
            with source as pipe, (path := Path(folder, "piped")).open("wb") as copy:
                shutil.copyfileobj(pipe, copy)
        with path.open("rb") as file:
            magic = file.read(4)
        if magic == _OLD_EXCEL:
            raise InputError(f"{label} is an old or encrypted workbook. Save it as xlsx or CSV.")
        is_text = magic == b"PAR1" and path.suffix.lower() in (".csv", ".tsv")
        kind = TextTable if is_text else _KINDS.get(magic, TextTable)
        table = kind(label, path, Path(folder), reading, wanted)
        with table.database:
            yield table
