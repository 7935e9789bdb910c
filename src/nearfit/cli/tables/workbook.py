"""Excel workbooks, through openpyxl. A sheet is read by way of CSV, so that it parses alike."""

import csv
import datetime as dt
import math
import warnings
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from nearfit.cli.messages import harmless, note
from nearfit.cli.tables.header import folded
from nearfit.errors import InputError
from nearfit.inputs.tables import listed

ZIP = b"PK\x03\x04"
OLD_EXCEL = b"\xd0\xcf\x11\xe0"
MOST_ROWS = 1_048_575  # below the header
_ROWS_SEARCHED = 200


def import_openpyxl() -> Any:
    try:
        import openpyxl
    except ImportError:
        raise InputError("xlsx files need openpyxl: pip install 'nearfit[excel]'") from None
    return openpyxl


def copy_sheet(label: str, path: Path, sheet: str | None, wanted: Iterable[str], to: Path) -> None:
    openpyxl = import_openpyxl()
    with path.open("rb") as file, to.open("w", encoding="utf-8", newline="") as copy:
        try:
            with warnings.catch_warnings(action="ignore"):  # of styles that openpyxl passes over
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
                _write_csv(_choose_sheet(label, book.worksheets, sheet, wanted), copy)
        except InputError:
            raise
        except Exception as error:  # a damaged workbook can fail in the zip, the XML or a cell
            raise InputError(f"{label} cannot be read as an xlsx workbook: {error}") from None


def _choose_sheet(label: str, sheets: list[Any], name: str | None, wanted: Iterable[str]) -> Any:
    titles = [sheet.title for sheet in sheets]
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs record a wrong size
    if name is not None:
        if folded(name) not in map(folded, titles):
            raise InputError(f"{label} has no sheet {name!r}. It has {listed(titles)}.")
        return sheets[[*map(folded, titles)].index(folded(name))]
    if len(sheets) == 1:
        return sheets[0]
    keys = set(map(folded, wanted))

    def suitability(sheet: Any) -> tuple[int, bool]:
        cells = chain.from_iterable(islice(sheet.values, _ROWS_SEARCHED))
        return len(keys & {folded(str(cell)) for cell in cells}), sheet.sheet_state == "visible"

    chosen = max(sheets, key=suitability)
    note(f"{label} has {len(sheets)} sheets; reading {chosen.title!r}. --sheet picks another.")
    return chosen


def _write_csv(sheet: Any, copy: IO[str]) -> None:
    rows = ([_as_text(cell) for cell in row] for row in sheet.values)
    head = list(islice(rows, _ROWS_SEARCHED))
    width = max(map(len, head), default=0)  # a remark beside the table makes a nameless column
    csv.writer(copy).writerows(row + [""] * (width - len(row)) for row in chain(head, rows))


def _as_text(value: Any) -> str:
    if isinstance(value, dt.timedelta):
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    if isinstance(value, dt.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)


def write_workbook(rows: Iterable[Sequence[Any]], file: IO[bytes]) -> None:
    openpyxl = import_openpyxl()
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("nearfit")

    def as_cell(value: Any) -> Any:
        if isinstance(value, float) and not math.isfinite(value):
            return None
        if not isinstance(value, str):
            return value
        text = openpyxl.cell.cell.ILLEGAL_CHARACTERS_RE.sub(lambda c: harmless(c[0]), value)
        cell = openpyxl.cell.WriteOnlyCell(sheet, text)
        cell.data_type = "s"  # or text that begins with = would become a formula
        return cell

    for row in rows:
        sheet.append([as_cell(value) for value in row])
    book.save(file)
