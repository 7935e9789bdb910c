"""Delimited text. Python decodes it and cuts it between rows; DuckDB splits it into cells."""

import csv
import gzip
import io
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import IO, NamedTuple

import duckdb

from nearfit.cli.messages import note
from nearfit.cli.tables.header import find_header, single_spaced, split
from nearfit.cli.tables.margins import Margin, drop_blank_rows, find_footer, find_units
from nearfit.cli.tables.source import Batch, Reading
from nearfit.cli.tables.sql import Database, first_line, literal
from nearfit.errors import InputError

GZIP = b"\x1f\x8b"
MOST_COLUMNS = 20_000
_BLOCK = 2**20  # characters handled at a time, and the longest row
_HEAD_LINES = 220
_PACKING = 3  # about how far gzip shrinks a table


class _Part(NamedTuple):
    """A run of whole rows, copied as UTF-8 with plain line ends."""

    lines: int
    has_quotes: bool
    is_last: bool


class TextSource:
    def __init__(
        self, label: str, path: Path, scratch: Path, wanted: Collection[str], reading: Reading
    ) -> None:
        self.label, self._path, self._reading = label, path, reading
        self._part = scratch / "part.csv"
        self._noted: set[str] = set()
        with self._open() as (text, raw):
            self.size = path.stat().st_size * (_PACKING if raw.peek(2).startswith(GZIP) else 1)
            head = list(islice(iter(partial(text.readline, _BLOCK), ""), _HEAD_LINES))
        if any(len(line) == _BLOCK for line in head):
            raise InputError(f"{label} has a line of over {_BLOCK:,} characters: it is no table.")
        self._header = find_header(label, head, wanted, reading)
        self.names = self._header.names
        self.separator: str | None = self._header.separator
        if len(self.names) > MOST_COLUMNS:
            raise InputError(f"{label} has {len(self.names):,} columns; {MOST_COLUMNS:,} at most.")

    def load(self, database: Database, size: float) -> Iterator[Batch]:
        above, done = self._header.rows, 0.0
        with self._open() as (text, raw):
            for _ in range(self._header.lines):
                text.readline()
            blocks = self._blocks(text)
            for number in count():
                part = self._copy_part(blocks, size)
                self._parse(database, part, above)
                share, is_whole = self._share_read(raw) - done, part.is_last and number == 0
                batch = Batch(partial(self._row_number, above), share, is_whole)
                drop_blank_rows(database, len(self.names))
                if number == 0:
                    self._leave_out(database, batch, find_units(database))
                if part.is_last:
                    self._leave_out(database, batch, find_footer(database))
                yield batch
                if part.is_last:
                    return
                above, done = above + part.lines, done + batch.share

    @contextmanager
    def _open(self) -> Iterator[tuple[IO[str], io.BufferedReader]]:
        encoding = self._reading.encoding
        with self._path.open("rb") as raw:
            unpacked = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(GZIP) else raw
            try:
                yield (
                    io.TextIOWrapper(unpacked, "utf-8-sig" if encoding == "utf-8" else encoding),
                    raw,
                )
            except UnicodeError:
                raise InputError(
                    f"{self.label} is not {encoding} text. Name its encoding, such as "
                    "--encoding cp1252 or --encoding utf-16, or save it as CSV UTF-8."
                ) from None
            except (EOFError, zlib.error, gzip.BadGzipFile):
                raise InputError(f"{self.label} is a damaged or incomplete gzip file.") from None

    def _share_read(self, raw: IO[bytes]) -> float:
        return raw.tell() / self._path.stat().st_size

    def _blocks(self, text: IO[str]) -> Iterator[tuple[str, bool]]:
        """Runs of whole rows, each with whether it is the last, which is long enough to hold
        any footer whole."""
        block = _read_block(text)
        while len(following := _read_block(text)) >= _BLOCK:
            yield block, False
            block = following
        block += following
        yield (block if block.endswith("\n") else block + "\n"), True

    def _copy_part(self, blocks: Iterator[tuple[str, bool]], size: float) -> _Part:
        copied, lines, has_quotes = 0, 0, False
        with self._part.open("w", encoding="utf-8", newline="") as part:
            while True:
                block, is_last = next(blocks)
                copied += part.write(single_spaced(block) if self.separator == " " else block)
                lines += block.count("\n")
                has_quotes = has_quotes or '"' in block
                if is_last or copied >= size:
                    return _Part(lines, has_quotes, is_last)

    def _parse(self, database: Database, part: _Part, above: int) -> None:
        columns = ", ".join(f"c{place}: 'VARCHAR'" for place in range(len(self.names)))
        try:
            (rows,) = database.execute(
                f"""CREATE OR REPLACE TABLE cells AS FROM read_csv(
                    {literal(str(self._part))}, columns = {{{columns}}}, auto_detect = false,
                    delim = {literal(self._header.separator)}, quote = '"', escape = '"',
                    header = false, new_line = '\\n', hive_partitioning = false,
                    null_padding = {self.separator != " "}, parallel = {not part.has_quotes})"""
            ).fetchall()[0]
        except duckdb.InvalidInputException as error:
            self._check_rows(above)
            raise InputError(f"{self.label} is not a table: {first_line(error)}") from None
        if part.has_quotes and rows != part.lines:
            self._check_rows(above)  # DuckDB lets an open quote swallow the rest of the file

    def _numbered_rows(self, above: int, strict: bool) -> Iterator[tuple[int, list[str]]]:
        """The part read again, slowly, to say where something is."""
        number = above
        with self._part.open(encoding="utf-8") as part:
            try:
                for number, cells in enumerate(
                    split(part, self._header.separator, strict), above + 1
                ):
                    if cells or len(self.names) == 1:  # DuckDB passes over the same lines
                        yield number, cells
            except csv.Error:
                raise InputError(
                    f"{self.label}, row {number + 1}: a quoted cell does not end properly. Close "
                    'the quote, and write any quote inside the cell twice ("").'
                ) from None

    def _check_rows(self, above: int) -> None:
        width = len(self.names)
        for number, cells in self._numbered_rows(above, strict=True):
            if any(cells[width:]) or (self.separator == " " and len(cells) < width):
                raise InputError(
                    f"{self.label}, row {number}: {len(cells)} cells, but the header has {width}. "
                    f"Quote any cell that holds the separator {self.separator!r}, or use "
                    "--separator or --header-row if that is what was misread."
                )

    def _row_number(self, above: int, rowid: int) -> int:
        return next(islice(self._numbered_rows(above, strict=False), rowid, None))[0]

    def _leave_out(self, database: Database, batch: Batch, margin: Margin | None) -> None:
        if margin is None or self._reading.keep_all_rows:
            return
        if margin.what not in self._noted:  # a file may be read more than once
            self._noted.add(margin.what)
            place = f"{self.label}, row {batch.row_number(margin.first)}"
            note(f"{place}: left out {margin.what}. --keep-all-rows reads it as data.")
        database.execute(f"DELETE FROM cells WHERE rowid BETWEEN {margin.first} AND {margin.last}")


def _read_block(text: IO[str]) -> str:
    """An odd count of quotes means a cut inside a cell, unless it lasts: then a quote is stray."""
    block = text.read(_BLOCK) + text.readline(_BLOCK)
    quotes = block.count('"') if '"' in block else 0
    rest = io.StringIO()
    while quotes % 2 and rest.tell() < _BLOCK and (line := text.readline(_BLOCK)):
        rest.write(line)
        quotes += line.count('"')
    return block + rest.getvalue()
