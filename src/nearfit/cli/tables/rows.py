"""Loaded rows: their columns as arrays for a fit, and their cells for the output."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearfit.cli.tables import spellings
from nearfit.cli.tables.learning import Learner
from nearfit.cli.tables.source import Batch, Reading, Source
from nearfit.cli.tables.spellings import LABEL, MISSING, Kind, Spelling
from nearfit.cli.tables.sql import Database
from nearfit.cli.tables.writing import Field, Page, is_daily
from nearfit.errors import InputError
from nearfit.inputs import columns
from nearfit.inputs.columns import EXACT_INTEGERS
from nearfit.inputs.tables import Table
from nearfit.lazy import lazy

_SHORT_INTEGER = re.compile(r"0|-?[1-9]\d{0,14}")
_DECIMAL = r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d\d?)?"


class Rows:
    def __init__(
        self,
        source: Source,
        batch: Batch,
        database: Database,
        reading: Reading,
        learned: dict[str, Spelling],
        is_chunk: bool,
    ) -> None:
        self._source, self._batch, self._spellings = source, batch, learned
        self.database, self.share = database, batch.share
        self._learner = Learner(database, reading, source.separator, self._cell_in_words)
        self._types = [row[1] for row in self._fetch("DESCRIBE cells")]
        self._count: int = self._fetch("SELECT count(*) FROM cells")[0][0]
        self._is_chunk = is_chunk
        self._daily: set[int] = set()

    def __len__(self) -> int:
        return self._count

    def is_empty(self, name: str) -> bool:
        if not all(map(spellings.is_missing, self._learner.head[self._source.names.index(name)])):
            return False
        return not self._fetch(f"FROM {self._cells(name)} WHERE NOT {MISSING} LIMIT 1")

    def lacks_zone(self, name: str) -> bool:
        """Whether a column that has been read holds dates that name no time zone."""
        native = spellings.of_type(self._types[self._source.names.index(name)])
        spelling = native or self._spellings.get(name, LABEL)
        return spelling.kind == Kind.DATE and not spelling.has_zone

    def values(self, name: str, kinds: Kind) -> Any:
        """A column as one of these kinds, ready for a fitting function. A bad cell is refused."""
        column = self._source.names.index(name)
        native = spellings.of_type(self._types[column])
        if native and native.kind not in kinds:
            raise InputError(
                f"{self._source.label}, column {name!r} must hold {_in_words(kinds)}, "
                f"but holds {_in_words(native.kind)}."
            )
        spelling = native or self._spelling_of(name, kinds)
        if spelling is None:
            return np.full(len(self), np.nan)
        if spelling.kind == Kind.LABEL:
            return self._labels(name, columns.TEXT)
        values = self._array(spelling.value, self._cells(name, as_text=not native))
        if not np.isfinite(values).all():
            self._refuse_bad_cells(name, spelling, kinds, as_text=not native)
        if is_daily(values):
            self._daily.add(column)
        return self._with_every_digit(name, values) if spelling.kind == Kind.NUMBER else values

    def labels(self, name: str, known: Sequence[Any] = ()) -> Table:
        """A column as categories. Cells that spell one of the ``known`` labels become that."""
        return self._labels(name, columns.CATEGORY, known)

    @contextmanager
    def naming_rows(self) -> Iterator[None]:
        """Give any position in an array that an error mentions as the row of the file."""
        try:
            yield
        except InputError as error:
            found = re.fullmatch(r"(?s)(.*) in row (\d+)\b(.*)", str(error))
            if not found or int(found[2]) >= len(self):
                raise
            ((rowid,),) = self._fetch(f"SELECT rowid FROM cells LIMIT 1 OFFSET {found[2]}")
            place = f"row {self._batch.row_number(rowid)} of {self._source.label}"
            raise InputError(f"{found[1]} in {place}{found[3]}") from None

    def page(self, results: Mapping[str, NDArray[Any]], typed: bool) -> Page:
        """These rows with results beside them. Columns that were read are written uniformly."""
        fields = [
            Field(name, self._typed(column) if typed else self._text(column))
            for column, name in enumerate(self._source.names)
            # Another chunk may fill a column that is blank here, and all must have the same.
            if name or not (self._batch.is_whole and self._is_blank(column))
        ]
        return Page(self.database, fields, results)

    def _spelling_of(self, name: str, kinds: Kind) -> Spelling | None:
        known = self._spellings.get(name)
        if known is None or not known.is_settled:
            column = self._source.names.index(name)
            if learned := self._learner.learn(column, known.kind if known else kinds):
                self._spellings[name] = learned
        return self._spellings.get(name)

    def _text(self, column: int) -> str:
        spelling = self._spellings.get(self._source.names[column], LABEL)
        if spelling is LABEL:
            return f"c{column}"
        value = f"({self._typed(column)})::VARCHAR"
        if spelling.kind == Kind.NUMBER:
            value = f"regexp_replace({value}, '[.]0$', '')"
        is_standard = spellings.applied(spelling.is_standard, column)
        cell = f"c{column}"  # trim is slow, so it is kept for cells that need it
        trimmed = f"CASE WHEN {cell} < '!' OR suffix({cell}, ' ') THEN trim({cell}) ELSE {cell} END"
        return f"CASE WHEN {is_standard} THEN {trimmed} ELSE {value} END"

    def _typed(self, column: int) -> str:
        spelling = self._spellings.get(self._source.names[column], LABEL)
        if spelling is LABEL:
            return f"c{column}{self._lossless_casts[column]}"
        value = spellings.applied(spelling.value, column)
        if spelling.kind == Kind.NUMBER:
            return f"nullif({value}, 'nan'::DOUBLE)"
        return f"({value})::DATE" if column in self._daily else value

    @lazy
    def _lossless_casts(self) -> list[str]:
        """For each column of text, a type of number that changes no cell, as it would 007."""
        texts = (f"c{i}" if given == "VARCHAR" else "''" for i, given in enumerate(self._types))
        fields = ", ".join(f"{text} AS t{i}" for i, text in enumerate(texts))
        cells = f"(SELECT {fields} FROM cells)"
        matches = "regexp_full_match(COLUMNS(*), '{}')"
        whole, decimal = (
            self._fetch(f"SELECT bool_and({matches.format(pattern)}) FROM {cells}")[0]
            for pattern in (_SHORT_INTEGER.pattern, _DECIMAL)
        )
        return [
            "" if not is_number else "::BIGINT" if is_whole else "::DOUBLE"
            for is_whole, is_number in zip(whole, decimal, strict=True)
        ]

    def _is_blank(self, column: int) -> bool:
        return not self._fetch(f"SELECT 1 FROM cells WHERE trim(c{column}::VARCHAR) <> '' LIMIT 1")

    def _labels(self, name: str, kind: str, known: Sequence[Any] = ()) -> Table:
        cells = self._cells(name)
        distinct = f"SELECT DISTINCT cell FROM {cells} WHERE cell IS NOT NULL UNION SELECT ''"
        self.database.execute("DROP TYPE IF EXISTS spelled")
        self.database.execute(f"CREATE TYPE spelled AS ENUM ({distinct})")
        ((spelled,),) = self._fetch("SELECT enum_range(NULL::spelled)")
        texts = list(map(spellings.tidy_label, spelled))
        labels: list[Any] = _as_labels(texts, known)
        if self._is_chunk and not known:  # a label must not depend on the others in its chunk
            labels = texts if kind == columns.TEXT else [_as_labels([t], ())[0] for t in texts]
        levels = [level for level in dict.fromkeys(labels) if level is not None]
        places = {level: place for place, level in enumerate(levels)}
        codes = np.array([places.get(label, -1) for label in labels])
        codes = codes[self._array("enum_code(coalesce(cell, '')::spelled)", cells)]
        return Table((columns.from_codes(name, kind, codes, levels),))

    def _with_every_digit(self, name: str, values: NDArray[Any]) -> NDArray[Any]:
        """Integers too long for a float, such as times in nanoseconds, stay integers."""
        if not (np.abs(values) > EXACT_INTEGERS).any():
            return values
        whole = r"CASE WHEN regexp_full_match(cell, ' *-?\d+ *') THEN try_cast(cell AS BIGINT) END"
        query = f"SELECT {whole} AS value FROM {self._cells(name)}"
        exact = self.database.execute(query).fetchnumpy()["value"]
        return exact if np.array_equal(np.ma.getmaskarray(exact), np.isnan(values)) else values

    def _refuse_bad_cells(self, name: str, spelling: Spelling, kinds: Kind, as_text: bool) -> None:
        finite = "IS NOT NULL" if spelling.kind == Kind.DURATION else ".isfinite()"
        unread = f"NOT coalesce(({spelling.value}){finite}, false)"
        cells = self._cells(name, as_text)
        failed = f"SELECT id, cell::VARCHAR AS cell FROM {cells} WHERE {unread}"
        self.database.execute(f"CREATE OR REPLACE TABLE unread AS {failed}")  # MISSING is slow
        query = f"SELECT min(id), arg_min(cell, id), count(*) FROM unread WHERE NOT {MISSING}"
        ((rowid, cell, count),) = self._fetch(query)
        if count:
            place = self._cell_in_words(rowid, self._source.names.index(name))
            others = f" (nor {'is' if count == 2 else 'are'} {count - 1:,} more)" * (count > 1)
            shown = repr(cell if len(cell) < 60 else cell[:57] + "...")
            words = "a finite number" if "inf" in cell.lower()[:5] else spelling.words
            raise InputError(f"{place}: {shown} is not {words}{others}. {_remedy(cell, kinds)}")

    def _cell_in_words(self, rowid: int, column: int) -> str:
        row, name = self._batch.row_number(rowid), self._source.names[column]
        return f"{self._source.label}, row {row}, column {name!r}"

    def _cells(self, name: str, as_text: bool = True) -> str:
        cell = f"c{self._source.names.index(name)}{'::VARCHAR' * as_text}"
        return f"(SELECT rowid AS id, {cell} AS cell FROM cells)"

    def _array(self, value: str, cells: str) -> NDArray[Any]:
        array: Any = self.database.execute(f"SELECT {value} AS v FROM {cells}").fetchnumpy()["v"]
        return array.filled(columns.gap_for(array)) if np.ma.isMaskedArray(array) else array

    def _fetch(self, query: str) -> list[tuple[Any, ...]]:
        return self.database.execute(query).fetchall()


def _as_labels(texts: list[str | None], known: Sequence[Any]) -> list[Any]:
    """Whole numbers become integers, so that they sort as numbers and equal those from Python."""
    if known:
        spelled = {spelling: label for label in known for spelling in _spellings_of(label)}
        spelled |= {str(label): label for label in known}
        return [None if text is None else spelled.get(text, text) for text in texts]
    if all(text is None or _SHORT_INTEGER.fullmatch(text) for text in texts):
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
    return f"{remedy}."
