"""What every kind of file offers to a table, and the options that say how to read one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from nearfit.cli.tables.sql import Database


@dataclass(frozen=True)
class Reading:
    """How a file is written. None leaves the matter to be seen from the file."""

    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    date_format: str | None = None
    header_row: int | None = None  # counted from 1; 0 if there is none
    encoding: str = "utf-8"
    sheet: str | None = None
    keep_all_rows: bool = False

    def of_another_file(self) -> "Reading":
        """The same conventions, without what describes the layout of one particular file."""
        return replace(
            self, separator=None, sheet=None, header_row=0 if self.header_row == 0 else None
        )

    def of_sheet(self) -> "Reading":
        """The same options for the CSV file that a worksheet is copied to."""
        return replace(self, separator=",", encoding="utf-8")


class Batch(NamedTuple):
    """Rows that have been loaded into the database table ``cells``, as columns c0, c1 and so on."""

    row_number: Callable[[int], int]  # from a rowid to the row as a spreadsheet numbers it
    share: float  # how much of the file these rows are
    is_whole: bool  # whether they are all of it


class Source(Protocol):
    label: str  # how messages name the file
    names: list[str]
    separator: str | None
    size: int  # roughly, the bytes of its rows once unpacked

    def load(self, database: Database, size: float) -> Iterator[Batch]:
        """Replace ``cells`` with each run of about ``size`` bytes in turn; at least once."""
