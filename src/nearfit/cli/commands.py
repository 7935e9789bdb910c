"""What the commands do: read, call the library, and write."""

import os
import sys
from argparse import Namespace
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import fields
from typing import Any, NamedTuple

import duckdb

import nearfit
from nearfit.api.fitting import fit_data
from nearfit.api.registry import METHODS
from nearfit.cli import columns, report, terms
from nearfit.cli.memory import fits_in_memory, in_little_memory
from nearfit.cli.messages import say, show
from nearfit.cli.outputs import STANDARD_STREAM, Draft, all_or_nothing, check_outputs
from nearfit.cli.results import Arrays, grid, peaks, results_at
from nearfit.cli.tables.opening import open_table
from nearfit.cli.tables.rows import Rows
from nearfit.cli.tables.sql import first_line
from nearfit.cli.tables.table import Reading, Table
from nearfit.cli.tables.writing import Page, check_format, is_typed, write_table
from nearfit.errors import InputError

Pages = Generator[Page, None, None]


class Outcome(NamedTuple):
    fit: Any
    pages: Pages  # the results at the file's own rows, worked out only if they are drawn
    extent: Arrays | None = None  # the range of x, if the fit keeps no rows to show it


def run(arguments: Namespace) -> None:
    reading = Reading(**{field.name: getattr(arguments, field.name) for field in fields(Reading)})
    try:
        (_predict if arguments.command == "predict" else _fit)(arguments, reading)
    except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
        raise OSError(first_line(error)) from None
    except duckdb.InvalidInputException as error:  # such as damage deep inside a Parquet file
        raise InputError(first_line(error)) from None


def _predict(arguments: Namespace, reading: Reading) -> None:
    check_outputs({"-o": arguments.output}, [arguments.model, arguments.file])
    check_format(arguments.output)
    fit = nearfit.load(arguments.model)
    wanted = [*(arguments.x or fit.x_names), *columns.group_names(fit), *columns.carried_names(fit)]
    with open_table(arguments.file, reading, wanted) as table, all_or_nothing() as draft:
        pages = _predictions(fit, table, arguments, arguments.x)
        _write_rows(pages, arguments.output or STANDARD_STREAM, draft)


def _fit(arguments: Namespace, reading: Reading) -> None:
    function = _choose_function(arguments)
    _check_destinations(arguments)
    arguments.per_row = {
        option: [names] if isinstance(names, str) else names
        for option, names in arguments.options.items()
        if option in METHODS[function]().per_row
    }
    with ExitStack() as stack:
        wanted = columns.mentioned(arguments) + terms.mentioned(arguments)
        table = stack.enter_context(open_table(arguments.file, reading, wanted))
        roles = columns.assign_roles(table, arguments)
        if arguments.at is not None:
            at = stack.enter_context(open_table(arguments.at, reading.of_another_file(), wanted))
        with _recalling_the_default_x(arguments):
            outcome = _streamed(function, table, roles, arguments)
        fit, pages, extent = outcome or _in_memory(function, table, roles, arguments)
        if arguments.at is not None:
            pages = _predictions(fit, at, arguments)
        elif arguments.grid is not None:
            pages = _on_grid(fit, extent, table, arguments)
        elif arguments.peaks:
            pages = _peaks(fit, table, arguments)
        _deliver(fit, stack.enter_context(closing(pages)), extent, arguments)


def _streamed(
    function: str, table: Table, roles: columns.Roles, arguments: Namespace
) -> Outcome | None:
    if fits_in_memory(table, roles) if arguments.stream is None else not arguments.stream:
        return None
    from nearfit.cli import streaming

    streamed = streaming.stream(function, table, roles, arguments)
    if streamed is None:
        return None
    return Outcome(streamed.fit, streaming.own_pages(streamed, arguments), streamed.extent)


def _in_memory(function: str, table: Table, roles: columns.Roles, arguments: Namespace) -> Outcome:
    rows = Rows(table)
    if not roles.x:
        roles = columns.with_all_other_columns(roles, table, rows)
    options = _options(function, arguments, table)
    if function == "additive":
        roles, options["terms"] = terms.with_terms(roles, table, arguments)
    columns.refuse_empty_columns(roles, table, rows)
    with _recalling_the_default_x(arguments, is_reading=True):
        found = roles.read(rows)
    with _recalling_the_default_x(arguments), rows.naming_rows():
        fit = fit_data(function, **options | found)
    return Outcome(fit, _own_results(fit, rows, arguments))


@contextmanager
def _recalling_the_default_x(arguments: Namespace, is_reading: bool = False) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        blames_x = is_reading or error.column not in (None, *arguments.y, arguments.weights)
        if arguments.x or not blames_x:
            raise
        raise InputError(f"{error} (Without --x, every other column is a predictor.)") from None


def _choose_function(arguments: Namespace) -> str:
    """The name of the library's function, once it is known to take every option that was given."""
    if arguments.command in ("additive", "stl", "varying"):
        return arguments.command
    if arguments.command == "smooth":
        name = "smooth" if arguments.method == "local" else arguments.method
        choice = f"--method {arguments.method}"
    else:
        name = "polynomial" if "degree" in arguments.options else "least_squares"
        name = name if arguments.solver == "direct" else "gradient_descent"
        choice = f"--solver {arguments.solver}"
    for option in arguments.options.keys() - METHODS[name]().option_names:
        raise InputError(f"{arguments.flags[option]} does not apply to {choice}.")
    return name


def _options(function: str, arguments: Namespace, table: Table) -> dict[str, Any]:
    options = dict(arguments.options)
    for name in options.keys() & METHODS[function]().options_naming_columns():
        options[name] = columns.find_all(table, options[name])
    if arguments.command == "fit" and arguments.solver != "direct":
        options["method"] = arguments.solver
    return options


def _check_destinations(arguments: Namespace) -> None:
    outputs = {"-o": arguments.output, "--plot": arguments.plot, "--save": arguments.save}
    check_outputs(outputs, [arguments.file, arguments.at])
    check_format(_rows_destination(arguments))
    if arguments.file == arguments.at == STANDARD_STREAM:
        raise InputError("FILE and --at cannot both be standard input.")
    if arguments.json and _rows_destination(arguments) == STANDARD_STREAM:
        raise InputError("--json takes standard output, so name a file for the rows with -o.")
    if arguments.plot is not None:
        # A picture needs no backend, and matplotlib refuses to load with a notebook's.
        os.environ.pop("MPLBACKEND", None)
        from nearfit.cli.picture import check_picture

        check_picture(arguments)


def _rows_destination(arguments: Namespace) -> str | None:
    asks_for_rows = arguments.at is not None or arguments.grid is not None or arguments.peaks
    if _is_json_file(arguments.output) and not asks_for_rows:
        return None
    if arguments.command in ("smooth", "additive", "stl", "varying"):
        asks_for_rows |= not arguments.json
    else:
        asks_for_rows |= arguments.level is not None and arguments.plot is None
    return arguments.output or (STANDARD_STREAM if asks_for_rows else None)


def _is_json_file(name: str | None) -> bool:
    return name is not None and name.lower().endswith(".json")


def _own_results(fit: Any, rows: Rows, arguments: Namespace) -> Pages:
    yield rows.page(results_at(fit, None, arguments), is_typed(arguments.output or ""))


def _on_grid(fit: Any, extent: Arrays | None, table: Table, arguments: Namespace) -> Pages:
    points = grid(fit, arguments.grid, extent)
    yield Page.of_arrays(table.database, points, results_at(fit, points, arguments))


def _peaks(fit: Any, table: Table, arguments: Namespace) -> Pages:
    yield Page.of_arrays(table.database, *peaks(fit, arguments.level or 0.95))


def _predictions(fit: Any, table: Table, arguments: Namespace, x: list[str] | None = None) -> Pages:
    found = columns.find_query_columns(table, fit, x)
    for rows in in_little_memory(table).chunks():
        with rows.naming_rows():
            results = results_at(fit, columns.read_query(rows, fit, found), arguments)
        yield rows.page(results, is_typed(arguments.output or ""))


def _deliver(fit: Any, pages: Pages, extent: Arrays | None, arguments: Namespace) -> None:
    destination = _rows_destination(arguments)
    to_print = to_say = None
    if arguments.json and not _is_json_file(arguments.output):
        to_print = report.as_json(fit, arguments.covariance)
    elif arguments.command == "fit" and destination != STANDARD_STREAM:
        to_print = report.as_text(fit, True, arguments.covariance)
    elif not arguments.quiet:
        to_say = _summary(fit, arguments)
    with all_or_nothing() as draft:
        _write_fit(fit, extent, arguments, draft)
        if destination is not None:
            _write_rows(pages, destination, draft)
    if to_print is not None:
        show(to_print)
    if to_say is not None:
        say(to_say)


def _summary(fit: Any, arguments: Namespace) -> str:
    if arguments.command == "stl":
        return report.as_text(fit, in_full=False)
    if arguments.command == "fit" or arguments.summary:
        return report.as_text(fit, True, arguments.covariance)
    is_brief = arguments.level is None and report.is_costly(fit)  # a band has done that work
    return report.in_brief(fit) if is_brief else report.as_text(fit, in_full=False)


def _write_fit(fit: Any, extent: Arrays | None, arguments: Namespace, draft: Draft) -> None:
    if _is_json_file(arguments.output):
        draft(arguments.output).write_text(report.as_json(fit, arguments.covariance) + "\n")
    if arguments.save is not None:
        fit.save(draft(arguments.save))
    if arguments.plot is not None:
        from nearfit.cli.picture import write_picture

        write_picture(fit, extent, arguments, draft(arguments.plot))


def _write_rows(pages: Iterable[Page], name: str, draft: Draft) -> None:
    if name == STANDARD_STREAM:
        write_table(pages, name, sys.stdout.buffer)
        sys.stdout.flush()
    else:
        with draft(name).open("wb") as file:
            write_table(pages, name, file)
