"""Decides how a column of text is spelled. Where the cells allow two readings, it asks."""

import re
from collections.abc import Sequence
from itertools import chain

import duckdb

from nearfit.cli.tables import spellings
from nearfit.cli.tables.spellings import COMPACT_DATE, MISSING, Kind, Spelling
from nearfit.cli.tables.sql import first_line
from nearfit.cli.tables.table import SAMPLE, Table
from nearfit.errors import InputError
from nearfit.lazy import lazy

_FEW_LEVELS = 10
SHORT_INTEGER = re.compile(r"0|-?[1-9]\d{0,14}")
DECIMAL = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d\d?)?")
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d*)?([eE][-+]?\d+)?")
# Numbers that can only have a decimal point, and only a decimal comma.
_PROOF = {
    mark: re.compile(rf"-?(\d+[{other}\d]*[{mark}](\d\d?|\d{{4,}})|(0|\d{{4,}})[{mark}]\d+)")
    for mark, other in (".,", ",.")
}


class Learner:
    """Judges each column once, from the whole table."""

    def __init__(self, table: Table) -> None:
        self._table, self._reading, self._fetch = table, table.reading, table.fetch
        self.native = [spellings.of_type(given) for given in table.types]
        self.known: dict[int, Spelling | None] = {}
        self._levels: dict[int, list[str]] = {}

    def spelling(self, column: int, kinds: Kind) -> Spelling | None:
        """The spelling that reads the most cells, or None if all are missing."""
        if column not in self.known:
            self._table.check_column(column)
            self.known[column] = self.native[column] or self._learn(column, kinds)
        return self.known[column]

    def levels(self, column: int) -> list[str]:
        """The distinct cells, in the order of the SQL type levels0, levels1 and so on."""
        if column not in self._levels:
            self._table.check_column(column)
            distinct = (
                f"SELECT DISTINCT cell FROM {self._table.cells(column)} WHERE cell IS NOT NULL"
            )
            self._fetch(f"CREATE TYPE levels{column} AS ENUM ({distinct} UNION SELECT '')")
            self._levels[column] = self._fetch(f"SELECT enum_range(NULL::levels{column})")[0][0]
        return self._levels[column]

    @lazy
    def lossless_casts(self) -> list[str]:
        """For each column of text, a type of number that changes no cell, as it would 007."""
        columns = zip(self._table.as_written, self._table.types, strict=True)
        texts = [cell if given == "VARCHAR" else "''" for cell, given in columns]

        def all_match(pattern: re.Pattern[str]) -> tuple[bool, ...]:
            tests = (f"bool_and(regexp_full_match({text}, '{pattern.pattern}'))" for text in texts)
            return self._fetch(f"SELECT {', '.join(tests)} FROM cells")[0]

        return [
            "" if not is_number else "::BIGINT" if is_whole else "::DOUBLE"
            for is_whole, is_number in zip(*map(all_match, (SHORT_INTEGER, DECIMAL)), strict=True)
        ]

    def _learn(self, column: int, kinds: Kind) -> Spelling | None:
        may_be_plain = self._reading.decimal != "," and not self._reading.date_format
        if Kind.NUMBER in kinds and may_be_plain and self._is_plainly_numbers(column):
            return spellings.number(".")
        cells = self._table.cells(column)
        filled = f"(FROM {cells} WHERE NOT {MISSING})"
        sampled = self._take_sample(cells, filled)
        sample = [cell for _, cell in self._fetch(sampled)]
        if not sample:
            return None
        finer = rf"FROM {cells} WHERE regexp_matches(cell, ':\d\d\.\d{{7}}') LIMIT 1"
        has_nanoseconds = sample[0].count(":") > 1 and self._fetch(finer)
        exact = spellings.to_the_nanosecond if has_nanoseconds else lambda date: date
        if Kind.DATE in kinds and (pattern := self._reading.date_format):
            try:
                given = exact(spellings.formatted_date(pattern, checked=False))
                if 2 * self._best([given], sampled)[1] > len(sample):
                    return exact(spellings.formatted_date(pattern))
            except duckdb.InvalidInputException as error:
                raise InputError(f"--date-format is not valid: {first_line(error)}") from None
        elif Kind.DATE in kinds and all(len(cell.strip()) == len("20240131") for cell in sample):
            misfits = f"FROM {filled} WHERE {COMPACT_DATE.value} IS NULL LIMIT 1"
            if not self._fetch(misfits):
                return COMPACT_DATE
        rivals, count = self._best(self._numbers(sample) if Kind.NUMBER in kinds else [], sampled)
        if count < len(sample):
            dates = map(exact, spellings.dates(self._reading.date_order, sample[0]))
            others = [spellings.TRUTH, spellings.CLOCK, *dates]
            rivals, count = self._best(rivals + [s for s in others if s.kind in kinds], sampled)
        if Kind.LABEL in kinds and 2 * count <= len(sample) and not _look_measured(sample):
            return spellings.LABEL
        if len(rivals) == 1 or not count or rivals[0].words == spellings.ISO_WORDS:
            return rivals[0]
        return self._settle(self._best(rivals, cells)[0], cells, column)

    def _take_sample(self, cells: str, filled: str) -> str:
        """The first filled cells and some from all over, so that a rival is seldom left."""
        spread = f"FROM {cells} WHERE id % (SELECT count(*) // {SAMPLE} + 1 FROM cells) = 0"
        self._fetch(
            f"""CREATE OR REPLACE TABLE sampled AS {spread};
            DELETE FROM sampled WHERE {MISSING};
            INSERT INTO sampled (FROM {filled} LIMIT {SAMPLE}) EXCEPT FROM sampled"""
        )
        return "(FROM sampled ORDER BY id)"

    def _numbers(self, sample: list[str]) -> list[Spelling]:
        marks = self._reading.decimal or (",." if self._likely_marks == {","} else ".,")
        return [spellings.number(mark, spellings.shared_unit(sample)) for mark in marks]

    @lazy
    def _likely_marks(self) -> set[str]:
        """The decimal marks that the first rows prove, in any column."""
        cells = set(chain.from_iterable(self._table.head))
        return {mark for mark, proof in _PROOF.items() if any(map(proof.fullmatch, cells))}

    def _is_plainly_numbers(self, column: int) -> bool:
        """The commonest case, seen with no query, which counts in a table of many columns."""
        cells = [cell for cell in self._table.head[column] if not spellings.is_missing(cell)]
        is_plain = all(map(_PLAIN_NUMBER.fullmatch, cells))
        return is_plain and any(map(_PROOF["."].fullmatch, cells))

    def _best(self, rivals: Sequence[Spelling], cells: str) -> tuple[list[Spelling], int]:
        """The spellings that tie for reading the most cells, and how many they read."""
        if not rivals:
            return [], 0
        tallies = ", ".join(f"count({rival.value})" for rival in rivals)
        counts = self._fetch(f"SELECT {tallies} FROM {cells}")[0]
        return [r for r, n in zip(rivals, counts, strict=True) if n == max(counts)], max(counts)

    def _settle(self, rivals: list[Spelling], cells: str, column: int) -> Spelling:
        """The first of spellings that read as many cells, if the choice is safe."""
        first = rivals[0]
        for rival in rivals[1:]:
            if rival.kind != first.kind:
                continue
            one, other = first.value, rival.value
            query = f"SELECT id, cell, {one}, {other} FROM {cells} WHERE {one} <> {other} LIMIT 1"
            for rowid, cell, *readings in self._fetch(query):
                if first.kind == Kind.NUMBER and self._mark_is_plain(cell):
                    return first
                shown = [re.sub(r"\.0$| 00:00:00$", "", str(reading)) for reading in readings]
                raise InputError(
                    f"{self._table.place(rowid, column)}: {cell!r} could be {shown[0]} or "
                    f"{shown[1]}, and no other cell settles it. Give {first.option} for the first "
                    f"reading, or {rival.option} for the second."
                )
        return first

    def _mark_is_plain(self, cell: str) -> bool:
        """Whether the rest of the file says how to read a number such as 1.234 or 1,234."""
        marks = set(self._likely_marks)
        if self._table.separator != ";" and ("." in cell or cell.lstrip("-(")[:1] in "$£"):
            marks.add(".")
        return len(marks) == 1


def _look_measured(sample: list[str]) -> bool:
    """Whether text is more likely numbers or dates in an unknown spelling than categories."""
    numeric = {cell for cell in sample if re.match(r"\W*\d", cell)}
    return len(numeric) > max(_FEW_LEVELS, len(sample) / 2)
