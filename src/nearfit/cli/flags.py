"""The groups of options that several commands take."""

from argparse import BooleanOptionalAction
from typing import Any

from nearfit.cli import parser as types
from nearfit.cli.parser import Parser, Several

FILE = "a CSV, TSV, Parquet or xlsx table, or - for standard input"
# Options that mean the same wherever they stand: each one's help, and its other settings.
_COMMON: dict[str, tuple[str, dict[str, Any]]] = {
    "--span": (
        "share of rows in each window, or auto",
        {"type": types.number_or_auto, "metavar": "S"},
    ),
    "--exposure": ("for counts: the time or population at risk", {"metavar": "COL"}),
    "--no-intercept": (
        "leave out the constant term",
        {"dest": "intercept", "action": "store_false"},
    ),
    "--jobs": (
        "threads (default: all cores)",
        {"dest": "n_jobs", "type": types.whole, "metavar": "N"},
    ),
}


def passed_on(command: Parser, title: str) -> Any:
    """A way to add options that go straight to the fitting function, under the same name."""
    group = command.add_argument_group(title)

    def add(flag: str, text: str | None = None, **settings: Any) -> None:
        if text is None:
            text, settings = _COMMON[flag]
        action = group.add_argument(flag, help=text, default=None, **settings)
        command.get_default("flags")[action.dest] = flag

    return add


def add_columns(command: Parser, x: str) -> Any:
    command.add_argument("file", metavar="FILE", nargs="?", help=FILE)
    group = command.add_argument_group("columns")
    group.add_argument("--x", action=Several, metavar="COL", help=x)
    group.add_argument("--y", action=Several, metavar="COL", help="the response, or several")
    group.add_argument("--by", action=Several, metavar="COL", help="make one fit for each group")
    group.add_argument("--weights", metavar="COL", help="precision weights; 0 removes a row")
    return group


def add_categorical(columns: Any) -> None:
    columns.add_argument(
        "--categorical", action=Several, metavar="COL", help="predictors whose numbers are labels"
    )


def add_results(
    command: Parser, default: str, derivatives: bool, fits: bool, bands: bool = True
) -> Any:
    group = command.add_argument_group("results")
    add = group.add_argument
    add(
        "-o",
        "--output",
        type=types.path,
        metavar="OUT",
        help=f"rows as .csv, .tsv, .parquet or .xlsx {default}",
    )
    if bands:
        _add_bands(group)
    else:
        command.set_defaults(level=None, interval=None)
    if derivatives:
        add(
            "--band",
            choices=["corrected", "textbook"],
            help="textbook assumes equal noise, no bias",
        )
        add(
            "--derivative",
            type=types.whole,
            nargs="?",
            const=1,
            metavar="ORDER",
            help="add a 'derivative' column (default order: 1)",
        )
        add("--per", metavar="UNIT", help="the derivative's unit of time (default: day)")
    else:
        command.set_defaults(band=None, derivative=None, per=None)
    if fits:
        _add_fit_results(group)
    return group


def _add_bands(group: Any) -> None:
    add = group.add_argument
    add("--level", type=types.level, metavar="L", help="add 'lower' and 'upper', such as at 0.95")
    add(
        "--interval",
        choices=["confidence", "prediction", "simultaneous"],
        help="what the band covers: the curve at each point (default), a new y, or the whole curve",
    )


def _add_fit_results(group: Any) -> None:
    add, where = group.add_argument, group.add_mutually_exclusive_group().add_argument
    where(
        "--at", type=types.path, metavar="FILE", help="write results at this table's rows instead"
    )
    where(
        "--grid",
        type=types.whole,
        metavar="N",
        help="or at N even steps along each --x (or --over)",
    )
    add("--plot", type=types.path, metavar="IMAGE", help="draw the fit, as .png, .svg or .pdf")
    add(
        "--plot-kind",
        metavar="KIND",
        help="fit (default), diagnostics, residuals, selection, history, path or coefficients",
    )
    add(
        "--save",
        type=types.path,
        metavar="MODEL",
        help="save the fit, for nearfit predict or nearfit.load",
    )
    add("--json", action="store_true", help="print the fit's figures as JSON; rows then need -o")
    add("-q", "--quiet", action="store_true", help="no summary on standard error")


def add_streaming(command: Parser, when: str) -> None:
    add = command.add_argument_group(f"large files, {when}").add_argument
    add(
        "--stream",
        action=BooleanOptionalAction,
        help="keep sums in place of the rows (default: if they would not fit in memory)",
    )
    add("--scheduler", metavar="ADDRESS", help="stream the rows to this Dask cluster to be summed")
