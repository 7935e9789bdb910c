"""Finds the separator and the header from the first lines of a text file."""

import csv
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

from nearfit.errors import InputError

SEPARATORS = ",;\t| "  # a space stands for any run of spaces and tabs
ROWS_SEARCHED = 200
_ROWS_COMPARED = 8
_LONGEST_VALUE = 60
_CELLS_JUDGED = 60
_COMMENT_OR_BLANK = re.compile(r"\s*($|#(?!N/A|\S+!))")  # but not a spreadsheet's error
# A number with its sign and unit, or a date.
_VALUE = re.compile(r"\W*\d[\d\W]*(\w{1,9}\W*[\d\W]*)?|[^\W\d]{3,9}\.? \d\d?,? \d{4}")


class Header(NamedTuple):
    separator: str
    names: list[str]
    lines: int  # the lines above the data
    rows: int  # the same in rows, since a quoted cell may span lines


def is_value(cell: str) -> bool:
    return len(cell.strip()) <= _LONGEST_VALUE and _VALUE.fullmatch(cell.strip()) is not None


def folded(name: str) -> str:
    """A column name without the differences that a person would overlook, such as NumPy's "# "."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().removeprefix("# ").split())


def split(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def find_header(
    label: str, lines: list[str], wanted: Collection[str], separator: str | None, row: int | None
) -> Header:
    """The row that holds most of the wanted names, or failing that, looks most like a header.

    There is none if columns are wanted by number, and the first row holds only values.
    """
    declared = re.fullmatch(r'"?sep=([^"])"?\s*', lines[0]) if lines else None
    separators = separator or (declared[1] if declared else SEPARATORS)
    keys = {folded(name) for name in wanted}

    def best(row: int | None) -> Header | None:
        found = (c for separator in separators for c in _candidates(lines, separator, keys, row))
        return max(found, key=lambda candidate: candidate[0], default=((), None))[1]

    if (header := best(row)) is None:
        raise InputError(f"{label} has no header in row {row}." if row else f"{label} is empty.")
    if row is None and keys and (numbered := best(0)) and keys <= set(numbered.names):
        is_named = header.lines > numbered.lines and keys <= set(map(folded, header.names))
        first = next(split(lines[numbered.lines :], numbered.separator))
        if not is_named and all(map(is_value, first)):
            return numbered
    return header


def _candidates(
    lines: list[str], separator: str, wanted: set[str], header_row: int | None
) -> Iterator[tuple[tuple[int, ...], Header]]:
    above = len([*takewhile(_COMMENT_OR_BLANK.match, lines)]) if header_row == 0 else 0
    rows = _filled_rows(lines[above:], separator)
    comments = sum(line.startswith("#") for line in lines)
    searched = {0: 1, None: ROWS_SEARCHED + comments}.get(header_row)
    for place, row in enumerate(rows[:searched]):
        if header_row and row.rows != header_row:
            continue
        below = [other.names for other in rows[place + 1 : place + 1 + _ROWS_COMPARED]]
        cells = [cell for cell in row.names if cell.strip()]
        words = sum(not is_value(cell) for cell in cells[:_CELLS_JUDGED])
        named = len(wanted.intersection(map(folded, cells))) if words or not place else 0
        as_wide = 2 * sum(len(other) == len(row.names) for other in below) >= len(below)
        divides = as_wide and len(row.names) > 1
        above_values = bool(below) and any(map(is_value, below[0][:_CELLS_JUDGED]))
        if header_row == 0:  # a semicolon among values is a separator; a comma may not be
            numbers = [str(number + 1) for number in range(len(row.names))]
            yield (divides, separator in ";\t|"), Header(separator, numbers, above, above)
        else:
            score = named, divides and separator != " ", divides, words, as_wide, above_values
            yield score, row


def _filled_rows(lines: list[str], separator: str) -> list[Header]:
    """Each row that is not blank, as the header that it would be."""
    reader = split(lines, separator)
    rows = []
    try:
        for number, cells in enumerate(reader, 1):
            if any(map(str.strip, cells)):
                is_comment = separator == " " and cells[0] == "#"
                names = [cell.strip() for cell in cells[is_comment:]]
                rows.append(Header(separator, names, reader.line_num, number))  # type: ignore[attr-defined]
    except csv.Error:
        pass  # a stray quote, which loading will name if this is the separator
    return rows
