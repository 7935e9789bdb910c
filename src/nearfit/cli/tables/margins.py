"""Rows among the loaded cells that are not data: blank ones, units, totals and notes."""

import re
from itertools import takewhile

from nearfit.cli.tables.header import is_value
from nearfit.cli.tables.spellings import is_missing
from nearfit.cli.tables.sql import Database

_LONGEST_FOOTER = 20
_MOST_UNIT_ROWS = 3
_WIDTH = re.compile(r"\d+[sdn]")  # as in the rdb files of the US Geological Survey
_TOTAL = re.compile(r"((grand )?totals?|sum|average|mean):?", re.IGNORECASE)


Margin = tuple[int, int, str]  # the first and last rowids, and what the rows are


def drop_blank_rows(database: Database, width: int) -> None:
    cells = ", ".join(f"c{place}" for place in range(width))
    suspect = "c0 IS NULL OR c0 < '!'"  # the first cell alone clears nearly every row
    if database.execute(f"SELECT 1 FROM cells WHERE {suspect} LIMIT 1").fetchall():
        is_blank = f"trim(concat({cells}), ' \t') = ''"
        database.execute(f"DELETE FROM cells WHERE CASE WHEN {suspect} THEN {is_blank} END")


def find_units(database: Database) -> Margin | None:
    """First rows without any value, which have words where the next rows have values."""
    rowids, rows = _fetch(database, f"ORDER BY rowid LIMIT {_MOST_UNIT_ROWS + 3}")
    if len(rows) > 1 and [all(map(_WIDTH.fullmatch, row)) for row in rows[:2]] == [True, False]:
        return rowids[0], rowids[0], "a row of widths"
    size = next((place for place, row in enumerate(rows) if any(map(is_value, row))), 0)
    below = rows[size : size + 3]
    measured = [i for i, cells in enumerate(zip(*below, strict=True)) if all(map(is_value, cells))]
    if not size or len(below) < 3 or len(measured) < 2:
        return None
    size = len([*takewhile(lambda row: not all(is_missing(row[i]) for i in measured), rows[:size])])
    what = "a row of units" if size == 1 else f"a heading of {size} more rows"
    return (rowids[0], rowids[size - 1], what) if size else None


def find_footer(database: Database) -> Margin | None:
    """The totals and notes that end a report."""
    near_the_end = f"rowid > (SELECT max(rowid) FROM cells) - {10 * _LONGEST_FOOTER}"
    rowids, rows = _fetch(database, f"WHERE {near_the_end} ORDER BY rowid DESC")
    labels = [next(filter(None, cells), "") for cells in rows]

    def is_data(cells: list[str], label: str) -> bool:
        if _TOTAL.fullmatch(label):
            return labels.count(label) > 1  # a label that recurs names a group
        return len(cells) == 1 or any(cells[1:]) or is_value(label) or is_missing(label)

    size = next((place for place, row in enumerate(rows) if is_data(row, labels[place])), 0)
    if not 0 < size <= _LONGEST_FOOTER:
        return None
    return rowids[size - 1], rowids[0], f"the footer that begins {labels[size - 1][:40]!r}"


def _fetch(database: Database, clauses: str) -> tuple[list[int], list[list[str]]]:
    rows = database.execute(f"SELECT rowid, * FROM cells {clauses}").fetchall()
    return [row[0] for row in rows], [[(cell or "").strip() for cell in row[1:]] for row in rows]
