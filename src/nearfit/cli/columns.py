"""Which columns of a table a command uses, and what each must hold."""

import re
from argparse import Namespace
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from nearfit.cli.sentinels import refuse_sentinels
from nearfit.cli.tables.rows import Rows
from nearfit.cli.tables.spellings import Kind
from nearfit.cli.tables.table import Table
from nearfit.errors import InputError
from nearfit.fits.grouped import GroupedFit
from nearfit.fits.responses import MultiResponseFit
from nearfit.inputs.codings import Category, Time
from nearfit.inputs.columns import DATE
from nearfit.inputs.interactions import Crossed, Terms, checked_terms


class Roles(NamedTuple):
    """The columns of a fit, as the file spells them."""

    x: list[str]
    y: list[str]
    by: list[str]
    weights: str | None
    categorical: list[str]
    x_kinds: Kind
    cleared: set[tuple[str, float]]  # values that looked like sentinels, and proved ordinary
    per_row: dict[str, list[str]]  # by option, such as over
    terms: Terms = ()

    def read(self, rows: Rows) -> dict[str, Any]:
        """The data arguments of a fitting function."""

        def values(name: str, kinds: Kind = Kind.NUMBER) -> Any:
            found = rows.values(name, kinds)
            if not rows.table.reading.keep_all_values:
                refuse_sentinels(rows, name, found, self.cleared)
            return found

        x = {
            name: rows.labels(name) if name in self.categorical else values(name, self.x_kinds)
            for name in self.x
        }
        return {
            "x": Crossed(x, self.terms),
            "y": {name: values(name) for name in self.y},
            "by": {name: rows.labels(name) for name in self.by} or None,
            "weights": self.weights and {self.weights: values(self.weights)},
        } | {
            option: {name: values(name, Kind.AXIS) for name in names}
            for option, names in self.per_row.items()
        }


def mentioned(arguments: Namespace) -> list[str]:
    names = [*(arguments.x or ()), *arguments.y, *(arguments.by or ()), arguments.weights or ""]
    names += [name for given in arguments.per_row.values() for name in given]
    return [
        part for name in names if name for part in {name, *re.split("[,:]", name), *name.split(",")}
    ]


def find_all(table: Table, names: Iterable[str] | None) -> list[str]:
    """Columns as the file spells them. "a,b" is two, unless a column has that very name."""
    found: list[str] = []
    for name in names or ():
        parts = name.split(",")
        is_list = not table.has(name) and any(map(table.has, parts))
        found += map(table.find, parts if is_list else [name])
    return list(dict.fromkeys(found))


def _find_terms(table: Table, names: Iterable[str] | None) -> list[tuple[str, ...]]:
    """Each term as its columns. "a:b" is an interaction, unless a column has that very name."""
    terms: list[tuple[str, ...]] = []
    for name in names or ():
        for word in [name] if table.has(name) or ":" not in name else name.split(","):
            parts = word.split(":")
            is_crossed = not table.has(word) and any(map(table.has, parts))
            terms += [tuple(map(table.find, parts))] if is_crossed else zip(find_all(table, [word]))
    return list(dict.fromkeys(terms))


def assign_roles(table: Table, arguments: Namespace) -> Roles:
    """The columns that were named. If none was for x, see ``with_all_other_columns``."""
    terms = _find_terms(table, arguments.x)
    x = list(dict.fromkeys(name for term in terms for name in term))
    y, by = (find_all(table, names) for names in (arguments.y, arguments.by))
    weights = None if arguments.weights is None else table.find(arguments.weights)
    categorical = find_all(table, getattr(arguments, "categorical", None))
    for option, names in {"--x": x, "--categorical": categorical, "--by": by}.items():
        if both := [name for name in names if name in y]:
            raise InputError(f"The column {both[0]!r} is given as both {option} and --y.")
    more = [name for name in categorical if x and name not in x]
    crossed = checked_terms([*terms, *zip(more)]) if any(term[1:] for term in terms) else ()
    x += more
    has_levels = getattr(arguments, "method", None) == "local" and len(x) > 1
    kinds = (
        Kind.ANY if arguments.command in ("fit", "additive", "varying") or has_levels else Kind.AXIS
    )
    per_row = {option: find_all(table, names) for option, names in arguments.per_row.items()}
    return Roles(x, y, by, weights, categorical, kinds, set(), per_row, crossed)


def with_all_other_columns(roles: Roles, table: Table, rows: Rows) -> Roles:
    """Nameless columns are passed over: they are the row labels that pandas and R write."""
    taken = {*roles.y, *roles.by, roles.weights, ""}
    taken |= {name for names in roles.per_row.values() for name in names}
    taken |= {table.find(part) for part in table.reading.join_date or ()}
    x = [table.find(name) for name in table.names if name not in taken and not rows.is_empty(name)]
    if not x:
        raise InputError(f"{table.label} has no other column to use as --x.")
    return roles._replace(x=x)


def refuse_empty_columns(roles: Roles, table: Table, rows: Rows) -> None:
    for name in (*roles.x, *roles.y[:1] * (len(roles.y) == 1), *filter(None, [roles.weights])):
        if name not in roles.categorical and rows.is_empty(name):
            raise InputError(f"{table.label}, column {name!r} has no values.")


def group_names(fit: Any) -> tuple[str, ...]:
    first = _first_response(fit)
    return first.by_names if isinstance(first, GroupedFit) else ()


def carried_names(fit: Any) -> list[str]:
    return [name for part in fit._any_layout.carried for name in part.layout.names]


def find_query_columns(table: Table, fit: Any, x: Sequence[str] | None = None) -> dict[str, str]:
    """The file's column for each of a fit's own."""
    found = find_all(table, x) if x else [table.find(name) for name in fit.x_names]
    if len(found) != len(fit.x_names):
        raise InputError(f"--x needs a column for each of the model's: {', '.join(fit.x_names)}.")
    groups = {name: table.find(name) for name in group_names(fit)}
    carried = {
        name: table.find(name)
        for part in fit._any_layout.carried
        for name in part.layout.names
        if part.assumed is None or table.has(name)
    }
    return carried | dict(zip(fit.x_names, found, strict=True)) | groups


def read_query(rows: Rows, fit: Any, columns: dict[str, str]) -> dict[str, Any]:
    """The columns that a fit needs, each read as what it was in training."""
    codings = [coding for coding in fit._any_layout.all_codings if coding.name in columns]
    query = {
        coding.name: rows.labels(columns[coding.name], coding.levels)
        if isinstance(coding, Category)
        else rows.values(columns[coding.name], _kind_of(coding))
        for coding in codings
    }
    for coding in codings:
        zone = coding.zone if isinstance(coding, Time) else None
        if zone not in (None, "UTC") and rows.lacks_zone(columns[coding.name]):
            raise InputError(
                f"{coding.name} was fitted in the time zone {zone}, and these dates name none. "
                "Write them with an offset, such as 2024-01-31T14:30+01:00."
            )
    names, grouped = group_names(fit), _first_response(fit)
    for place, name in enumerate(names):
        keys = [*grouped.groups, *grouped.failures]
        query[name] = rows.labels(columns[name], [k[place] if len(names) > 1 else k for k in keys])
    return query


def _kind_of(coding: Any) -> Kind:
    if not isinstance(coding, Time):
        return Kind.NUMBER
    return Kind.DATE if coding.kind == DATE else Kind.DURATION


def _first_response(fit: Any) -> Any:
    return next(iter(fit.responses.values())) if isinstance(fit, MultiResponseFit) else fit
