"""A table in a file: its columns by name, and its cells in DuckDB as SQL for each column."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from nearfit.cli.reading import JOINED_DATE
from nearfit.cli.tables.header import folded, is_value
from nearfit.cli.tables.spellings import TYPED, joined_date
from nearfit.cli.tables.sql import connect, literal
from nearfit.errors import InputError
from nearfit.lazy import lazy
from nearfit.wording import listed

SAMPLE = 100


@dataclass(frozen=True)
class Reading:
    """How a file is written. None leaves the matter to be seen from the file."""

    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    date_format: str | None = None
    join_date: Sequence[str] | None = None  # the columns of the year, the month and so on
    header_row: int | None = None  # counted from 1; 0 if there is none
    skip: int = 0
    comment: str | None = None
    missing: Sequence[str] | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    keep_all_rows: bool = False
    keep_all_values: bool = False

    def of_another_file(self) -> "Reading":
        """The same conventions, without what describes the layout of one particular file."""
        header_row = 0 if self.header_row == 0 else None
        return replace(self, separator=None, sheet=None, skip=0, header_row=header_row)


class Table(ABC):
    """``as_read`` gives each column for a fit, and ``as_written`` for the output."""

    names: list[str]
    size: int  # roughly, the bytes of its rows once unpacked
    row_bytes: int | None = None  # of a row of text
    separator: str | None = None

    def __init__(
        self, label: str, path: Path, scratch: Path, reading: Reading, wanted: Collection[str]
    ) -> None:
        self.label, self.reading, self._path, self._scratch = label, reading, path, scratch
        self.database = connect(scratch)
        self._open([*wanted, *(reading.join_date or ())])
        self.as_written = [self._as_written(f"c{place}") for place in range(len(self.names))]
        self.as_read = [_without(f"c{place}", reading.missing) for place in range(len(self.names))]
        if parts := [self.names.index(self.find(name)) for name in reading.join_date or ()]:
            self.names = [n + "_input" * (folded(n) == JOINED_DATE) for n in self.names]
            self.names.append(JOINED_DATE)
            for sql in (self.as_written, self.as_read):
                sql.append(joined_date([self.as_read[part] for part in parts]))

    @abstractmethod
    def _open(self, wanted: Collection[str]) -> None:
        """Find the names and the size. The ``wanted`` names help to find a header."""

    @abstractmethod
    def _load(self) -> None:
        """Make ``cells``, with a rowid and the columns c0, c1 and so on."""

    def row_number(self, rowid: int) -> int:
        return rowid + 1

    def _as_written(self, cell: str) -> str:
        return cell

    def check_column(self, column: int) -> None:  # noqa: B027
        """Refuse a column whose values the file does not hold."""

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

    @lazy
    def types(self) -> list[str]:
        """The SQL type of each column. The first use loads the cells."""
        self._load()
        if not self.fetch("SELECT 1 FROM cells LIMIT 1"):
            raise InputError(f"{self.label} has a header, but no rows of data.")
        described = self.fetch(f"DESCRIBE SELECT {', '.join(self.as_read)} FROM cells")
        return [row[1] for row in described]

    @lazy
    def head(self) -> list[list[str]]:
        """The filled cells of the first rows, by column."""
        texts = ", ".join(f"{cell}::VARCHAR" for cell in self.as_read)
        columns = zip(*self.fetch(f"SELECT {texts} FROM cells LIMIT {SAMPLE}"), strict=True)
        return [[c.strip(" \t\u00a0") for c in cells if c and len(c) < 40] for cells in columns]

    def cells(self, column: int, rows: str = "cells", as_text: bool = True) -> str:
        cell = self.as_read[column] + "::VARCHAR" * as_text
        return f"(SELECT rowid AS id, {cell} AS cell FROM {rows})"

    def fetch(self, query: str) -> list[tuple[Any, ...]]:
        return self.database.execute(query).fetchall()

    def place(self, rowid: int, column: int) -> str:
        return f"{self.label}, row {self.row_number(rowid)}, column {self.names[column]!r}"

    def _hint(self, name: str) -> str:
        names = {folded(other): other for other in self.names if other}
        close = get_close_matches(folded(name), names)
        close += [key for key in names if key.startswith(folded(name) + " ") and key not in close]
        if close:
            return f"Did you mean {listed([names[key] for key in close], 'or')}?"
        columns = listed(list(names.values()), most=20)
        if self.reading.header_row is None and all(map(is_value, names)):
            return f"Its first row is {columns}. With no header, give --header-row 0 --x 1 --y 2."
        return f"Its columns are {columns}."


def _without(cell: str, markers: Sequence[str] | None) -> str:
    """Numbers are compared by value, so that -99 covers -99.00."""
    if not markers:
        return cell
    text, given = f"trim({cell}::VARCHAR, ' \t{TYPED}')", list(map(literal, markers))
    number = "try_cast({} AS DOUBLE)".format
    tests = f"{text} IN ({', '.join(given)}) OR {number(text)} IN ({', '.join(map(number, given))})"
    return f"(CASE WHEN {tests} THEN NULL ELSE {cell} END)"
