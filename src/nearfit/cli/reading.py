"""The options that say how a file is written, which every command takes."""

from argparse import Namespace

from nearfit.cli import parser as types
from nearfit.cli.parser import Parser, Several

JOINED_DATE = "date"
_DATE_PARTS = "year, month, day, hour, minute and second"


def add_reading(command: Parser) -> None:
    add = command.add_argument_group("reading, where the file does not make it plain").add_argument
    add("--separator", type=types.separator, metavar="CHAR", help="such as ';', tab or space")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: '.' or ','")
    add("--date-order", choices=["dmy", "mdy", "ymd"], help="how to read 01/02/2024")
    add("--date-format", metavar="FORMAT", help="any other spelling, such as '%%d.%%m.%%Y %%Hh'")
    add(
        "--join-date",
        action=Several,
        nargs="*",
        metavar="COL",
        help="make a column 'date' from year, month and so on (default: the columns of --x)",
    )
    add("--header-row", type=types.whole, metavar="N", help="0 for none: columns are 1, 2, ...")
    add("--skip", type=types.whole, default=0, metavar="N", help="pass over the first N lines")
    add("--comment", metavar="TEXT", help="pass over lines that begin with this, such as %%")
    add("--missing", action="append", metavar="VALUE", help="also means missing; may be repeated")
    add("--encoding", type=types.encoding, default="utf-8", metavar="NAME", help="default: utf-8")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--keep-all-rows", action="store_true", help="read rows of units, totals and notes as data")
    add("--keep-all-values", action="store_true", help="read -9999 and the like as data")


def settle_joined_date(command: Parser, arguments: Namespace) -> None:
    """A bare --join-date takes the columns of --x, which then names the date."""
    parts = arguments.join_date
    if parts is None:
        return
    if not parts:
        parts, arguments.x = arguments.x or (), [JOINED_DATE]
    arguments.join_date = [part for word in parts for part in word.split(",")]
    if not 1 <= len(arguments.join_date) <= 6:
        command.error(f"--join-date needs 1 to 6 columns, in the order {_DATE_PARTS}")
