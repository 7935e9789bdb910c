"""Excel workbooks, through openpyxl. A sheet is read by way of CSV, so that it parses alike."""

import csv
import datetime as dt
import math
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from decimal import Decimal
from functools import partial
from itertools import chain, islice
from typing import IO, Any

from nearfit.cli.messages import note
from nearfit.cli.tables.header import ROWS_SEARCHED, folded
from nearfit.cli.tables.spellings import TYPED
from nearfit.cli.tables.text import TextTable
from nearfit.errors import InputError
from nearfit.wording import listed

MOST_ROWS = 1_048_575  # below the header
_LONGEST_TEXT = 32_767
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def import_openpyxl() -> Any:
    try:
        import openpyxl
    except ImportError:
        raise InputError("xlsx files need openpyxl: pip install 'nearfit[excel]'") from None
    return openpyxl


class Sheet(TextTable):
    def _open(self, wanted: Collection[str]) -> None:
        label, path, self._path = self.label, self._path, self._scratch / "sheet.csv"
        load = partial(import_openpyxl().load_workbook, read_only=True)
        try:
            with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # of styles
                sheets = load(file, data_only=True).worksheets
                sheet = _choose_sheet(label, sheets, self.reading.sheet, wanted)
                rows = list(_rows(sheet, lambda: load(file)[sheet.title]))
        except InputError:
            raise
        except Exception as error:  # a damaged workbook can fail in the zip, the XML or a cell
            raise InputError(f"{label} cannot be read as an xlsx workbook: {error}") from None
        width = max(map(len, rows), default=0)  # a remark beside the table makes a nameless column
        with self._path.open("w", encoding="utf-8", newline="") as copy:
            csv.writer(copy).writerows(row + [""] * (width - len(row)) for row in rows)
        self.reading = replace(self.reading, separator=",", encoding="utf-8")
        super()._open(wanted)

    def _as_written(self, cell: str) -> str:
        return f"nullif(rtrim({cell}, '{TYPED}'), '')"

    def check_column(self, column: int) -> None:
        for rowid, _ in self.fetch(f"FROM {self.cells(column)} WHERE cell = '{TYPED}' LIMIT 1"):
            raise InputError(
                f"{self.place(rowid, column)}: the workbook holds a formula, but not its value. "
                "Open it in a spreadsheet program and save it again."
            )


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
        cells = chain.from_iterable(islice(sheet.values, ROWS_SEARCHED))
        return len(keys & {folded(str(cell)) for cell in cells}), sheet.sheet_state == "visible"

    chosen = max(sheets, key=suitability)
    note(f"{label} has {len(sheets)} sheets; reading {chosen.title!r}. --sheet picks another.")
    return chosen


def _rows(sheet: Any, open_formulas: Callable[[], Any]) -> Iterator[list[str]]:
    """A formula with no stored value becomes TYPED alone. It takes a second reading to see one."""
    formulas, done = None, 0
    for number, row in enumerate(sheet.rows):
        texts = [_as_text(cell) for cell in row]
        if "" in texts and any(c.value is None and hasattr(c, "row") for c in row):
            if formulas is None:
                (formulas := open_formulas()).reset_dimensions()
                formulas = formulas.values
            written, done = next(islice(formulas, number - done, None)), number + 1
            for place, cell in enumerate(row):
                if cell.value is None and cell.data_type == "n" and written[place] is not None:
                    texts[place] = TYPED
        yield texts


def _as_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, float):
        return f"{value}{TYPED}"
    if getattr(value, "year", 1905) < 1905 and "y" not in cell.number_format.lower():
        days = import_openpyxl().utils.datetime.to_excel(value, cell.parent.parent.epoch)
        value = dt.timedelta(days) if 0 <= days < 2 else value  # 24:00 is not a day in 1900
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
        if _would_change(value):
            value = str(value)
        if not isinstance(value, str):
            return value
        text = _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], value)
        if len(text) > _LONGEST_TEXT:
            raise InputError(
                f"A worksheet's cell holds at most {_LONGEST_TEXT:,} characters, and the text "
                f"that begins {text[:20]!r} has {len(text):,}. Write CSV or Parquet."
            )
        cell = openpyxl.cell.WriteOnlyCell(sheet, text)
        cell.data_type = "s"  # or text that begins with = would become a formula
        return cell

    with closing(sheet):
        for row in rows:
            sheet.append([as_cell(value) for value in row])
    book.save(file)


def _would_change(value: Any) -> bool:
    """A sheet holds numbers to 15 digits, and no date before 1900."""
    if isinstance(value, int | Decimal):
        return Decimal(f"{value:.15g}") != value
    return isinstance(value, dt.date) and value.year < 1900
