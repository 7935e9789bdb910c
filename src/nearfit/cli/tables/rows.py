"""Loaded rows: their columns as arrays for a fit, and their cells for the output."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearfit.cli.tables import spellings
from nearfit.cli.tables.learning import DECIMAL, SHORT_INTEGER, Learner
from nearfit.cli.tables.spellings import LABEL, MISSING, Kind, Spelling
from nearfit.cli.tables.table import Table
from nearfit.cli.tables.writing import Page, is_daily
from nearfit.errors import InputError
from nearfit.inputs import columns, tables
from nearfit.inputs.columns import EXACT_INTEGERS

CHUNK_BYTES = 2**24


class Rows:
    """All the rows of a table, or one chunk. Chunks share what was learned of each column."""

    def __init__(self, table: Table, learner: Learner | None = None, rows: str = "cells") -> None:
        self.table, self._fetch, self._rows = table, table.fetch, rows
        self._learner = learner or Learner(table)
        self._count: int = self._fetch(f"SELECT count(*) FROM {rows}")[0][0]
        self._narrower: dict[int, str] = {}  # SQL for columns that proved to be integers or days

    def __len__(self) -> int:
        return self._count

    def chunks(self) -> Iterator["Rows"]:
        ((count,),) = self._fetch("SELECT max(rowid) + 1 FROM cells")
        step = max(count * CHUNK_BYTES // self.table.size, 1)
        for start in range(0, count, step):
            within = f"rowid BETWEEN {start} AND {start + step - 1}"
            rows = f"(SELECT rowid, COLUMNS('^c') FROM cells WHERE {within})"
            yield from filter(len, [Rows(self.table, self._learner, rows)])

    def is_empty(self, name: str) -> bool:
        """Whether a column has no values in the whole table."""
        column = self.table.names.index(name)
        if not all(map(spellings.is_missing, self.table.head[column])):
            return False
        return not self._fetch(f"FROM {self.table.cells(column)} WHERE NOT {MISSING} LIMIT 1")

    def lacks_zone(self, name: str) -> bool:
        """Whether a column that has been read holds dates that name no time zone."""
        spelling = self.spelling_of(self.table.names.index(name))
        return spelling.kind == Kind.DATE and not spelling.has_zone

    def values(self, name: str, kinds: Kind) -> Any:
        """A column as one of these kinds, ready for a fitting function. A bad cell is refused."""
        column = self.table.names.index(name)
        spelling = self._learner.spelling(column, kinds)
        if spelling is None:
            return np.full(len(self), np.nan)
        if spelling.kind not in kinds:
            raise InputError(
                f"{self.table.label}, column {name!r} must hold {_in_words(kinds)}, "
                f"but holds {_in_words(spelling.kind)}."
            )
        if spelling.kind == Kind.LABEL:
            return self.labels(name, kind=columns.TEXT)
        cells = self.table.cells(column, self._rows, as_text=not self._learner.native[column])
        values = self._array(spelling.value, cells)
        if not np.isfinite(values).all():
            self._refuse_bad_cells(column, cells, kinds)
        if is_daily(values):
            self._narrower[column] = f"({spelling.value})::DATE"
        return self._with_every_digit(column, values) if spelling.kind == Kind.NUMBER else values

    def labels(
        self, name: str, known: Sequence[Any] = (), kind: str = columns.CATEGORY
    ) -> tables.Table:
        """A column as categories. Cells that spell one of the ``known`` labels become that."""
        column = self.table.names.index(name)
        labels = _as_labels([*map(spellings.tidy_label, self._learner.levels(column))], known)
        levels = [level for level in dict.fromkeys(labels) if level is not None]
        places = {level: place for place, level in enumerate(levels)}
        codes = np.array([places.get(label, -1) for label in labels])
        code = f"enum_code(coalesce(cell, '')::levels{column})"
        codes = codes[self._array(code, self.table.cells(column, self._rows))]
        return tables.Table((columns.from_codes(name, kind, codes, levels),))

    @contextmanager
    def naming_rows(self) -> Iterator[None]:
        """Give any position in an array that an error mentions as the row of the file."""
        try:
            yield
        except InputError as error:
            if error.row is None or error.row >= len(self):
                raise
            ((rowid,),) = self._fetch(f"SELECT rowid FROM {self._rows} LIMIT 1 OFFSET {error.row}")
            place = f"row {self.table.row_number(rowid)} of {self.table.label}"
            raise error.with_row_called(place) from None

    def page(self, results: Mapping[str, NDArray[Any]], typed: bool) -> Page:
        """These rows with results beside them. Columns that were read are written uniformly."""
        fields = [
            (name, self._typed(column) if typed else self._text(column))
            for column, name in enumerate(self.table.names)
            if name
            or self._fetch(f"FROM {self.table.cells(column)} WHERE trim(cell) <> '' LIMIT 1")
        ]
        return Page(self.table.database, fields, results, self._rows)

    def spelling_of(self, column: int) -> Spelling:
        return self._learner.known.get(column) or LABEL

    def _text(self, column: int) -> str:
        spelling, cell = self.spelling_of(column), self.table.as_read[column]
        if spelling is LABEL:
            return self.table.as_written[column]
        if self._learner.native[column]:
            return cell
        value = f"({self._typed(column)})::VARCHAR"
        if spelling.kind == Kind.NUMBER:
            value = f"regexp_replace({value}, '[.]0$', '')"
        is_standard = spellings.applied(spelling.is_standard, cell)
        # trim is slow, so it is kept for cells that need it
        trimmed = f"CASE WHEN {cell} < '!' OR suffix({cell}, ' ') THEN trim({cell}) ELSE {cell} END"
        return f"CASE WHEN {is_standard} THEN {trimmed} ELSE {value} END"

    def _typed(self, column: int) -> str:
        spelling, cell = self.spelling_of(column), self.table.as_read[column]
        if spelling is LABEL:
            return self.table.as_written[column] + self._learner.lossless_casts[column]
        value = spelling.value
        if spelling.kind == Kind.NUMBER:
            value = f"nullif({value}, 'nan'::DOUBLE)"
        is_kept = self._learner.native[column]
        return cell if is_kept else spellings.applied(self._narrower.get(column, value), cell)

    def _with_every_digit(self, column: int, values: NDArray[Any]) -> NDArray[Any]:
        """Integers too long for a float, such as times in nanoseconds, stay integers."""
        if not (np.abs(values) > EXACT_INTEGERS).any():
            return values
        whole = r"CASE WHEN regexp_full_match(cell, ' *-?\d+ *') THEN try_cast(cell AS BIGINT) END"
        query = f"SELECT {whole} AS value FROM {self.table.cells(column, self._rows)}"
        exact = self.table.database.execute(query).fetchnumpy()["value"]
        if not np.array_equal(np.ma.getmaskarray(exact), np.isnan(values)):
            return values
        self._narrower[column] = whole
        return exact

    def _refuse_bad_cells(self, column: int, cells: str, kinds: Kind) -> None:
        spelling = self.spelling_of(column)
        finite = "IS NOT NULL" if spelling.kind == Kind.DURATION else ".isfinite()"
        unread = f"NOT coalesce(({spelling.value}){finite}, false)"
        failed = f"SELECT id, cell::VARCHAR AS cell FROM {cells} WHERE {unread}"
        self._fetch(f"CREATE OR REPLACE TABLE unread AS {failed}")  # MISSING is slow
        query = f"SELECT min(id), arg_min(cell, id), count(*) FROM unread WHERE NOT {MISSING}"
        ((rowid, cell, count),) = self._fetch(query)
        if count:
            place = self.table.place(rowid, column)
            others = f" (nor {'is' if count == 2 else 'are'} {count - 1:,} more)" * (count > 1)
            shown = repr(cell if len(cell) < 60 else cell[:57] + "...")
            words = "a finite number" if "inf" in cell.lower()[:5] else spelling.words
            raise InputError(f"{place}: {shown} is not {words}{others}. {_remedy(cell, kinds)}")

    def _array(self, value: str, cells: str) -> NDArray[Any]:
        query = f"SELECT {value} AS value FROM {cells}"
        array: Any = self.table.database.execute(query).fetchnumpy()["value"]
        return array.filled(columns.gap_for(array)) if np.ma.isMaskedArray(array) else array


def _as_labels(texts: list[str | None], known: Sequence[Any]) -> list[Any]:
    """Whole numbers become integers, so that they sort as numbers and equal those from Python."""
    if all(t is None or t.lower() == "nan" or DECIMAL.fullmatch(t) for t in texts):
        texts = [None if str(t).lower() == "nan" else "0.0" if t == "-0.0" else t for t in texts]
    if known:
        spelled = {spelling: label for label in known for spelling in _spellings_of(label)}
        spelled |= {str(label): label for label in known}
        return [None if text is None else spelled.get(text, text) for text in texts]
    if all(text is None or SHORT_INTEGER.fullmatch(text) for text in texts):
        return [None if text is None else int(text) for text in texts]
    return texts


def _spellings_of(label: Any) -> list[str | None]:
    text = str(label)
    if isinstance(label, str):
        return [spellings.tidy_label(text)]
    if isinstance(label, bool):
        return [text.lower(), text.upper()]
    return [f"{text}.0", text.removesuffix(".0").removesuffix(" 00:00:00")]


def _in_words(kinds: Kind) -> str:
    return " or ".join(f"{str(kind.name).lower()}s" for kind in kinds)


def _remedy(cell: str, kinds: Kind) -> str:
    remedy = "Correct it, or empty the cell to leave its row out"
    if Kind.DATE in kinds and re.search(r"\w[-/.: ]\w+[-/.: ]\w|[^\W\d]{3}[-/ ]\d\d$", cell):
        return f"{remedy}. For dates, use four-digit years or give --date-format, such as %d.%m.%Y."
    if Kind.LABEL in kinds:
        return f"{remedy}. If the column holds categories, name it with --categorical."
    return f"{remedy}. If it stands for a missing value, name it with --missing."
