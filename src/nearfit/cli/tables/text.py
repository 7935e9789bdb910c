"""Delimited text. DuckDB reads it, by way of a tidy copy if it is not strict CSV."""

import csv
import gzip
import shutil
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count, islice, takewhile
from pathlib import Path
from typing import Any, TextIO

import duckdb

from nearfit.cli.messages import note
from nearfit.cli.tables.header import find_header, split
from nearfit.cli.tables.margins import drop_blank_rows, find_footer, find_units
from nearfit.cli.tables.sql import first_line, literal, one_file
from nearfit.cli.tables.table import Table
from nearfit.errors import InputError

MOST_COLUMNS = 20_000
_LONGEST_ROW = 2**20
_HEAD = 220  # lines, apart from comments and blank ones


class TextTable(Table):
    def _open(self, wanted: Collection[str]) -> None:
        csv.field_size_limit(_LONGEST_ROW)
        self._unpack()
        filled, lines = count(1), self._lines()
        self._head = [*takewhile(lambda line: line[0] in "#\r\n" or next(filled) <= _HEAD, lines)]
        given = self.reading.separator, self.reading.header_row
        self._header = find_header(self.label, self._head, wanted, *given)
        self.separator, self.names, *_ = self._header
        self.row_bytes = sum(map(len, self._head)) // len(self._head)
        self.size, width = self._path.stat().st_size, len(self.names)
        if width > MOST_COLUMNS:
            raise InputError(f"{self.label} has {width:,} columns; {MOST_COLUMNS:,} at most.")

    def _unpack(self) -> None:
        """DuckDB knows few encodings, and would read a damaged gzip file without a word."""
        with self._path.open("rb") as file:
            opener: Any = gzip.open if file.read(2) == b"\x1f\x8b" else open
        if opener is not open or self.reading.encoding != "utf-8":
            packed, self._path = self._path, self._scratch / "plain.csv"
            with (
                self._decoded(packed, self.reading.encoding, opener) as text,
                self._path.open("w", encoding="utf-8", newline="") as copy,
            ):
                shutil.copyfileobj(text, copy)

    @contextmanager
    def _decoded(self, path: Path, encoding: str, opener: Any = open) -> Iterator[TextIO]:
        try:
            with opener(path, "rt", encoding=encoding, newline="") as text:
                yield text
        except UnicodeError:
            raise InputError(
                f"{self.label} is not {self.reading.encoding} text. Name its encoding, such as "
                "--encoding cp1252 or --encoding utf-16, or save it as CSV UTF-8."
            ) from None
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise InputError(f"{self.label} is a damaged or incomplete gzip file.") from None

    def _load(self) -> None:
        separator, _, lines, _ = self._header
        # Padding allows short rows, but then no cell may span lines.
        ways = (f"delim = {literal(separator)}, skip = {lines}, null_padding = {p}" for p in (1, 0))
        is_untidy = not self._looks_strict() or all(self._try_to_load(self._path, w) for w in ways)
        if is_untidy and (cause := self._try_to_load(self._tidy_copy(), r"new_line = '\r\n'")):
            raise InputError(f"{self.label} is not a table: {cause}")
        drop_blank_rows(self.database, len(self._header.names))
        for find in () if self.reading.keep_all_rows else (find_units, find_footer):
            if margin := find(self.database):
                first, last, what = margin
                place = f"{self.label}, row {self.row_number(first)}"
                note(f"{place}: left out {what}. --keep-all-rows reads it as data.")
                self.fetch(f"DELETE FROM cells WHERE rowid BETWEEN {first} AND {last}")

    def row_number(self, rowid: int) -> int:
        return next(islice(self._rows(strict=False), rowid, None))[0]

    def _looks_strict(self) -> bool:
        """Whether it is free of what DuckDB would misread without an error.

        Its skip loses rows after a stray quote or mixed line ends, and its comments cut at #N/A.
        """
        return not (
            self.separator == " "
            or self.reading.comment
            or self.reading.skip
            or len({line[len(line.rstrip("\r\n")) :] for line in self._head} - {""}) > 1
            or any(line.count('"') % 2 for line in self._head[: self._header.lines])
            or any('  "' in line for line in self._head)
        )

    def _try_to_load(self, path: Path, options: str) -> str | None:
        """What went wrong, if anything."""
        columns = ", ".join(f"c{place}: 'VARCHAR'" for place in range(len(self._header.names)))
        try:
            self.fetch(
                f"""CREATE TABLE cells AS FROM read_csv({one_file(path)}, {options},
                    columns = {{{columns}}}, auto_detect = false, header = false,
                    quote = '"', escape = '"', compression = 'none')"""
            )
        except duckdb.OperationalError:  # no room, which is no fault of the file
            raise
        except duckdb.Error as error:
            return first_line(error)
        return None

    def _tidy_copy(self) -> Path:
        width, path = len(self._header.names), self._scratch / "tidy.csv"
        with path.open("w", encoding="utf-8", newline="") as copy:
            write = csv.writer(copy).writerow
            for number, cells in self._rows(strict=True):
                if len(cells) != width and (any(cells[width:]) or self.separator == " "):
                    raise InputError(
                        f"{self.label}, row {number}: {len(cells)} cells, but the header has "
                        f"{width}. Quote any cell that holds the separator {self.separator!r}, or "
                        "use --separator, --header-row or --comment if that is what was misread."
                    )
                write(cells if len(cells) == width else (cells + [""] * width)[:width])
        return path

    def _lines(self) -> Iterator[str]:
        """Skipped lines and comments come out blank, so that rows keep their numbers."""
        skip, comment = self.reading.skip, self.reading.comment
        with self._decoded(self._path, "utf-8-sig") as text:
            for place, line in enumerate(iter(partial(text.readline, _LONGEST_ROW), "")):
                if len(line) == _LONGEST_ROW:
                    raise InputError(f"{self.label} has a line of over {len(line):,} characters.")
                is_left_out = place < skip or (comment and line.lstrip().startswith(comment))
                yield "\n" if is_left_out else line

    def _rows(self, strict: bool) -> Iterator[tuple[int, list[str]]]:
        """The rows below the header, read slowly, with their numbers."""
        separator, _, lines, number = self._header
        rows = split(islice(self._lines(), lines, None), separator, strict)
        try:
            for number, cells in enumerate(rows, self._header.rows + 1):
                if cells or len(self._header.names) == 1:  # DuckDB passes over the same lines
                    yield number, cells
        except csv.Error:
            raise InputError(
                f"{self.label}, row {number + 1}: a quoted cell does not end properly. Close "
                'the quote, and write any quote inside the cell twice ("").'
            ) from None
