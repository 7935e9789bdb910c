"""The terms of ``nearfit additive``, from its flags."""

from argparse import Namespace
from typing import Any

from nearfit.cli.columns import Roles, find_all
from nearfit.cli.parser import size
from nearfit.cli.tables.table import Table
from nearfit.errors import InputError
from nearfit.inputs.terms import Term


def mentioned(arguments: Namespace) -> list[str]:
    """The columns that the flags name, as they were typed."""
    if arguments.command != "additive":
        return []
    names = [name for _, name, _ in _settings(arguments)] + (arguments.linear or [])
    names += [name for pair in arguments.surface_of or () for name in pair]
    return [part for name in names for part in {name, *name.split(",")}]


def with_terms(roles: Roles, table: Table, arguments: Namespace) -> tuple[Roles, list[Term]]:
    """The terms, and roles whose x holds all their columns."""
    surfaces = [tuple(find_all(table, pair)) for pair in arguments.surface_of or ()]
    own = [(name,) for name in roles.x if not any(name in pair for pair in surfaces)]
    options: dict[tuple[str, ...], dict[str, Any]] = {columns: {} for columns in own + surfaces}
    for name in find_all(table, arguments.linear):
        options.setdefault((name,), {})["linear"] = True
    periodic = []
    for option, name, sizes in _settings(arguments):
        columns = tuple(find_all(table, [name]))
        if option == "period":
            periodic += [Term(columns, period=period) for period in sizes]
        else:
            options.setdefault(columns, {})[option] = sizes if sizes[1:] else sizes[0]
    terms = [Term(columns, **settings) for columns, settings in options.items()] + periodic
    x = list(dict.fromkeys(str(name) for term in terms for name in term.columns))
    if both := [name for name in x if name in roles.y]:
        raise InputError(f"The column {both[0]!r} is given as both a term and --y.")
    return roles._replace(x=x), terms


def _settings(arguments: Namespace) -> list[tuple[str, str, list[Any]]]:
    """The option, the columns and the sizes in each word such as date=1y."""
    found = []
    for option in "period", "bandwidth", "span":
        for word in getattr(arguments, f"term_{option}") or ():
            name, _, sizes = word.rpartition("=")
            if not name:
                raise InputError(f"--{option} needs its column, as in --{option} COL={sizes}.")
            found.append((option, name, [size(part) for part in sizes.split(",")]))
    return found
