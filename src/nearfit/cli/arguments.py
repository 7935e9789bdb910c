"""From the words of a command line to checked arguments. An option that is not given is None."""

import sys
from argparse import Namespace
from collections.abc import Sequence

from nearfit.cli import parser as types
from nearfit.cli.parser import Parser
from nearfit.cli.reading import settle_joined_date
from nearfit.cli.usage import parsers


def parse(argv: Sequence[str] | None) -> Namespace:
    """The arguments. ``options`` among them holds those given for the fitting function."""
    top, commands = parsers()
    arguments, unknown = top.parse_known_args(argv)
    command = commands.get(arguments.command, top)
    if unknown:
        command.refuse(unknown[0])
    if arguments.command is None:
        top.print_help(sys.stderr)
        top.error("give a command")
    if arguments.command != "warm":
        _find_file(command, arguments)
        settle_joined_date(command, arguments)
        _check_together(command, arguments)
        _gather_options(command, arguments)
    return arguments


def _find_file(command: Parser, arguments: Namespace) -> None:
    if arguments.file is None and hasattr(arguments, "maybe_file"):
        option, place = arguments.maybe_file
        arguments.file = getattr(arguments, option).pop(place)
    if arguments.file is None:
        command.error("give the FILE to read, or - for standard input")


def _check_together(command: Parser, arguments: Namespace) -> None:
    for needed in arguments.needed:
        if not getattr(arguments, needed):
            command.error(f"--{needed} is required")
    for option, base in (("interval", "level"), ("per", "derivative"), ("plot_kind", "plot")):
        if getattr(arguments, option, None) is not None and getattr(arguments, base) is None:
            command.error(f"--{option.replace('_', '-')} needs --{base}")
    for option in ("at", "grid", "derivative", "interval", "band") if arguments.peaks else ():
        if getattr(arguments, option) is not None:
            command.error(f"--peaks writes a table of its own, so it cannot go with --{option}")
    if getattr(arguments, "scheduler", None) is not None:
        if arguments.stream is False:
            command.error("--scheduler streams the file, so it cannot go with --no-stream")
        arguments.stream = True


def _gather_options(command: Parser, arguments: Namespace) -> None:
    for name in ("bandwidth", "period", "seasonal", "trend", "low_pass", "start"):
        if isinstance(words := getattr(arguments, name, None), list):
            setattr(arguments, name, types.sizes(words))
    if getattr(arguments, "quantile", None):
        try:
            levels = list(map(float, ",".join(arguments.quantile).split(",")))
        except ValueError:
            command.error("--quantile takes levels between 0 and 1, such as 0.1 0.5 0.9")
        arguments.quantile = levels if levels[1:] else levels[0]
    given = ((name, getattr(arguments, name)) for name in arguments.flags)
    arguments.options = {name: value for name, value in given if value is not None}
