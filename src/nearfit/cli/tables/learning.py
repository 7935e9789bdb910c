"""Decides how a column of text is spelled. Where the cells allow two readings, it asks."""

import re
from collections.abc import Callable, Sequence
from itertools import chain

import duckdb

from nearfit.cli.tables import spellings
from nearfit.cli.tables.source import Reading
from nearfit.cli.tables.spellings import MISSING, Kind, Spelling
from nearfit.cli.tables.sql import Database, first_line
from nearfit.errors import InputError
from nearfit.lazy import lazy

_SAMPLE = 100
_FEW_LEVELS = 10
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d*)?([eE][-+]?\d+)?")
# Numbers that can only have a decimal point, and only a decimal comma.
_PROOF = {
    mark: re.compile(rf"-?(\d+[{other}\d]*[{mark}](\d\d?|\d{{4,}})|(0|\d{{4,}})[{mark}]\d+)")
    for mark, other in (".,", ",.")
}


class Learner:
    """Looks at the loaded cells. ``place`` words a rowid and a column for a message."""

    def __init__(
        self,
        database: Database,
        reading: Reading,
        separator: str | None,
        place: Callable[[int, int], str],
    ) -> None:
        self._database, self._reading = database, reading
        self._separator, self._place = separator, place

    def learn(self, column: int, kinds: Kind) -> Spelling | None:
        """The spelling that reads the most cells, or None if all are missing."""
        may_be_plain = self._reading.decimal != "," and not self._reading.date_format
        if Kind.NUMBER in kinds and may_be_plain and self._is_plainly_numbers(column):
            return spellings.number(".")
        cells = f"(SELECT rowid AS id, c{column}::VARCHAR AS cell FROM cells)"
        filled = f"(FROM {cells} WHERE NOT {MISSING})"
        sampled = self._take_sample(cells, filled)
        sample = [cell for _, cell in self._database.execute(sampled).fetchall()]
        if not sample:
            return None
        if Kind.DATE in kinds and (date := self._date_in_disguise(sample, sampled, filled)):
            return date
        rivals, count = self._best(self._numbers(sample) if Kind.NUMBER in kinds else [], sampled)
        if count < len(sample):
            dates = spellings.dates(self._reading.date_order, sample[0])
            others = [spellings.TRUTH, spellings.CLOCK, *dates]
            rivals, count = self._best(rivals + [s for s in others if s.kind in kinds], sampled)
        if Kind.LABEL in kinds and 2 * count <= len(sample) and not _look_measured(sample):
            return spellings.LABEL
        if len(rivals) == 1 or not count or rivals[0].words == spellings.ISO_WORDS:
            return rivals[0]
        return self._settle(self._best(rivals, cells)[0], cells, column)

    def _take_sample(self, cells: str, filled: str) -> str:
        """The first filled cells and some from all over, so that a rival is seldom left."""
        spread = f"FROM {cells} WHERE id % (SELECT count(*) // {_SAMPLE} + 1 FROM cells) = 0"
        self._database.execute(
            f"""CREATE OR REPLACE TABLE sampled AS {spread};
            DELETE FROM sampled WHERE {MISSING};
            INSERT INTO sampled (FROM {filled} LIMIT {_SAMPLE}) EXCEPT FROM sampled"""
        )
        return "(FROM sampled ORDER BY id)"

    def _date_in_disguise(self, sample: list[str], sampled: str, filled: str) -> Spelling | None:
        """Dates that might pass for numbers: in the user's own format, or such as 20240131."""
        if self._reading.date_format:
            given = spellings.formatted_date(self._reading.date_format)
            try:
                return given if 2 * self._best([given], sampled)[1] > len(sample) else None
            except duckdb.InvalidInputException as error:
                raise InputError(f"--date-format is not valid: {first_line(error)}") from None
        if not all(len(cell.strip()) == len("20240131") for cell in sample):
            return None
        misfits = f"FROM {filled} WHERE {spellings.COMPACT_DATE.value} IS NULL LIMIT 1"
        return None if self._database.execute(misfits).fetchall() else spellings.COMPACT_DATE

    def _numbers(self, sample: list[str]) -> list[Spelling]:
        marks = self._reading.decimal or (",." if self._likely_marks == {","} else ".,")
        return [spellings.number(mark, spellings.shared_unit(sample)) for mark in marks]

    @lazy
    def head(self) -> list[list[str]]:
        """The filled cells of the first rows, by column."""
        rows = self._database.execute(f"SELECT COLUMNS(*)::VARCHAR FROM cells LIMIT {_SAMPLE}")
        columns = zip(*rows.fetchall(), strict=True)
        return [[cell.strip() for cell in cells if cell and len(cell) < 40] for cells in columns]

    @lazy
    def _likely_marks(self) -> set[str]:
        """The decimal marks that the first rows prove, in any column."""
        cells = set(chain.from_iterable(self.head))
        return {mark for mark, proof in _PROOF.items() if any(map(proof.fullmatch, cells))}

    def _is_plainly_numbers(self, column: int) -> bool:
        """The commonest case, seen with no query, which counts in a table of many columns."""
        cells = [cell for cell in self.head[column] if not spellings.is_missing(cell)]
        is_plain = all(map(_PLAIN_NUMBER.fullmatch, cells))
        return is_plain and any(map(_PROOF["."].fullmatch, cells))

    def _best(self, rivals: Sequence[Spelling], cells: str) -> tuple[list[Spelling], int]:
        """The spellings that tie for reading the most cells, and how many they read."""
        if not rivals:
            return [], 0
        tallies = ", ".join(f"count({rival.value})" for rival in rivals)
        counts = self._database.execute(f"SELECT {tallies} FROM {cells}").fetchall()[0]
        return [r for r, n in zip(rivals, counts, strict=True) if n == max(counts)], max(counts)

    def _settle(self, rivals: list[Spelling], cells: str, column: int) -> Spelling:
        """The first of spellings that read as many cells, if the choice is safe."""
        first = rivals[0]
        for rival in rivals[1:]:
            if rival.kind != first.kind:
                continue
            one, other = first.value, rival.value
            query = f"SELECT id, cell, {one}, {other} FROM {cells} WHERE {one} <> {other} LIMIT 1"
            for rowid, cell, *readings in self._database.execute(query).fetchall():
                if first.kind == Kind.NUMBER and self._mark_is_plain(cell):
                    return first
                shown = [re.sub(r"\.0$| 00:00:00$", "", str(reading)) for reading in readings]
                raise InputError(
                    f"{self._place(rowid, column)}: {cell!r} could be {shown[0]} or {shown[1]}, "
                    f"and no other cell settles it. Give {first.option} for the first reading, "
                    f"or {rival.option} for the second."
                )
        return first._replace(is_settled=len(rivals) == 1)

    def _mark_is_plain(self, cell: str) -> bool:
        """Whether the rest of the file says how to read a number such as 1.234 or 1,234."""
        marks = set(self._likely_marks)
        if self._separator != ";" and ("." in cell or cell.lstrip("-(")[:1] in "$£"):
            marks.add(".")
        return len(marks) == 1


def _look_measured(sample: list[str]) -> bool:
    """Whether text is more likely numbers or dates in an unknown spelling than categories."""
    numeric = {cell for cell in sample if re.match(r"\W*\d", cell)}
    return len(numeric) > max(_FEW_LEVELS, len(sample) / 2)
