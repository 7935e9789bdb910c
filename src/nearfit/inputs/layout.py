"""The columns that a fit was made on: their names, their kinds and how each is coded."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache, reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearfit.errors import InputError
from nearfit.inputs.codings import Category, Coding, Label, Number, Time
from nearfit.inputs.columns import EXACT_INTEGERS, TEXT, Column, Mask, reads_as_number
from nearfit.inputs.interactions import Product, Terms, products_of
from nearfit.inputs.survey import MAX_LEVELS, Seen
from nearfit.inputs.tables import Table, default_names, read_table, recognise, select, side_by_side
from nearfit.lazy import lazy
from nearfit.model import Floats
from nearfit.wording import listed

MAX_INDICATOR_CELLS = 500_000_000
_FEW_LEVELS = 10  # so few numerals among text are more likely codes than measurements
_MANY_LEVELS = 1_000  # in a shorter chunk, real labels may all differ by chance
_DATE_LIKE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}")


class Policy(NamedTuple):
    """What a method needs of the boundary."""

    linear: bool = False  # takes labels, counts time in days, and only borrows its arrays
    intercept: bool = True
    keeps_zero_weights: bool = False
    checks_x: bool = False  # finds NaN and infinity in x at no cost, so a first try need not look
    interactions: bool = False  # takes a tuple of names as the product of those columns
    in_chunks: bool = False  # these are only some of the rows, and maybe none
    numbers_labels: bool = False  # takes labels beside other columns, each as one column of codes
    only_labels: bool = False  # and needs no other column beside them
    most_terms: float = math.inf  # with the intercept; more are refused before they are coded


class Carried(NamedTuple):
    """The columns of an option that has a value for each row, such as ``over``."""

    option: str
    layout: "Layout"
    assumed: float | None  # the value in a query that gives none

    def read(self, x: Any, given: Any) -> Table:
        """From the values given; or else by name from x, if that is a dataframe."""
        layout = self.layout
        if isinstance(x, Mapping):
            names = [given] if isinstance(given, str) else layout.names if given is None else given
            are_names = isinstance(names, list | tuple) and all(isinstance(n, str) for n in names)
            if are_names and names and all(name in x for name in names):
                return layout.read(select(self.option, x, names), argument=self.option)
        if given is None and self.assumed is None:
            column = f", or pass a dataframe that holds {listed(layout.names)}" * layout.named
            raise InputError(f"This fit needs {self.option}= for the rows of x{column}.")
        return layout.read(self.assumed if given is None else given, argument=self.option)


@dataclass(frozen=True, eq=False)
class Layout:
    """Learned from the training rows, then applied to any later table."""

    codings: tuple[Coding, ...]
    named: bool  # whether later dataframes are matched by name
    carried: tuple[Carried, ...] = ()  # their columns follow x's own, in tables and matrices
    products: tuple[Product, ...] = ()  # with interactions, every term: they replace x's columns
    library: str | None = None  # of the dataframe that x came in, such as "polars"

    @lazy
    def names(self) -> tuple[str, ...]:
        return tuple(coding.name for coding in self.codings)

    @lazy
    def terms(self) -> tuple[str, ...]:
        """A name for each of x's own columns in the coded matrix."""
        parts = ([coding.terms for _, coding in factors] for factors in self.factors)
        return tuple(":".join(names) for part in parts for names in product(*part))

    @lazy
    def factors(self) -> list[list[tuple[int, Coding]]]:
        """For each block of terms, the columns that it multiplies and how it codes them."""
        if not self.products:
            return [[pair] for pair in enumerate(self.codings)]
        return [
            [(column, _with_baseline(self.codings[column], drops)) for column, drops in factors]
            for factors in self.products
        ]

    @lazy
    def uncrossed(self) -> "Layout":
        """The layout of the columns themselves, which ``decode`` needs."""
        return replace(self, products=()) if self.products else self

    @lazy
    def all_codings(self) -> tuple[Coding, ...]:
        return (*self.codings, *(c for part in self.carried for c in part.layout.codings))

    @lazy
    def all_terms(self) -> tuple[str, ...]:
        return (*self.terms, *(term for part in self.carried for term in part.layout.terms))

    @lazy
    def axes(self) -> tuple[Coding, ...]:
        """The columns of numbers and times."""
        return tuple(coding for coding in self.codings if not isinstance(coding, Category))

    @lazy
    def level_counts(self) -> tuple[int, ...]:
        return tuple(len(c.levels) if isinstance(c, Category) else 0 for c in self.codings)

    def carried_as(self, option: str) -> Carried:
        return next(part for part in self.carried if part.option == option)

    def place_of(self, option: str) -> slice | None:
        """Where in the coded matrix an option's columns are, if it was given."""
        start = len(self.terms)
        for part in self.carried:
            if part.option == option:
                return slice(start, start + len(part.layout.terms))
            start += len(part.layout.terms)
        return None

    @lazy
    def is_plain(self) -> bool:
        as_given = all(isinstance(coding, Number) and not coding.origin for coding in self.codings)
        return as_given and not self.carried and not self.products

    def read(self, x: Any, per_row: Mapping[str, Any] | None = None, argument: str = "x") -> Table:
        """The columns of a query, in this layout's order. ``per_row`` holds carried options."""
        given = {option: value for option, value in (per_row or {}).items() if value is not None}
        for option in given.keys() - {part.option for part in self.carried}:
            raise InputError(f"This fit was made without {option}, so it takes none here.")
        if not self.carried:
            return self._read_own(x, argument)
        if isinstance(x, Table) and len(x.columns) == len(self.all_codings):
            return x  # read already
        found = recognise("x", x)
        tables = {"x": self._read_own(x, argument)}
        tables |= {part.option: part.read(found, given.get(part.option)) for part in self.carried}
        if len({len(table) for table in tables.values()} - {1}) > 1:
            lengths = " and ".join(f"{name} has {len(table):,}" for name, table in tables.items())
            raise InputError(f"{lengths} rows; give a value for each row, or one for all.")
        return side_by_side(*tables.values())

    def _read_own(self, x: Any, argument: str) -> Table:
        found = recognise(argument, x)
        if isinstance(found, Mapping):
            by_name = self.named or all(name in found for name in self.names)
            table = select(argument, found, self.names if by_name else list(found))
        elif len(self.codings) > 1 and not isinstance(found, Table) and _is_one_point(x):
            table = self._read_point(x)
        else:
            table = read_table(argument, x)
        if len(table.columns) != len(self.codings):
            raise InputError(
                f"{argument} has {len(table.columns)} column(s), but the fit was made on "
                f"{len(self.codings)}: {listed(self.names)}. Give one row for each point."
            )
        return table

    def _read_point(self, x: Any) -> Table:
        if hasattr(x, "to_dict") and self.named:  # a row of a pandas dataframe
            return self._read_own(x.to_dict(), "x")
        if not len(x):
            return read_table("x", np.empty((0, len(self.codings))))
        if len(x) != len(self.codings):
            return read_table("x", x)
        return read_table("x", x[None] if isinstance(x, np.ndarray) else [list(x)])

    def encode(self, table: Table, *, borrow: bool = False) -> Floats:
        """A new C-order matrix; or with ``borrow``, one in either order, maybe the caller's."""
        if self.is_plain and table.matrix is not None:
            return handed_over(table.matrix, borrow)
        factors = self.factors if self.products else [[p] for p in enumerate(self.all_codings)]
        blocks = [
            reduce(_times, (_as_block(coding.encode(table.columns[c])) for c, coding in part))
            for part in factors
        ]
        if len(blocks) == 1:
            return handed_over(blocks[0], borrow)
        matrix = np.empty((len(table), len(self.all_terms)), order="F" if borrow else "C")
        return np.concatenate(blocks, axis=1, out=matrix)

    def decode(self, matrix: Floats) -> dict[str, NDArray[Any]]:
        """Coded rows in the user's own units, by column name."""
        stops = np.cumsum([len(coding.terms) for coding in self.codings])
        blocks = np.split(matrix, stops, axis=1)[:-1]
        return {c.name: c.decode(block) for c, block in zip(self.codings, blocks, strict=True)}

    def knows(self, table: Table) -> Mask:
        """The rows whose every label was seen in training."""
        known = np.ones(len(table), bool)
        for coding, column in self._pair(table):
            if isinstance(coding, Category):
                known &= coding.places(column) >= 0
        return known

    def _pair(self, table: Table) -> Iterator[tuple[Coding, Column]]:
        return zip(self.all_codings, table.columns, strict=True)


def _with_baseline(coding: Coding, has_baseline: bool) -> Coding:
    return replace(coding, has_baseline=has_baseline) if isinstance(coding, Category) else coding


def _as_block(values: Floats) -> Floats:
    return values[:, None] if values.ndim == 1 else values


def _times(left: Floats, right: Floats) -> Floats:
    """Each column of one block times each of the other."""
    with np.errstate(over="ignore"):
        both = (left[:, :, None] * right[:, None]).reshape(
            len(left), left.shape[1] * right.shape[1]
        )
    if np.isinf(both).any():
        raise InputError("An interaction is out of floating-point range. Rescale its columns.")
    return both


def _is_one_point(x: Any) -> bool:
    if isinstance(x, list | tuple):
        return not x or np.ndim(x[0]) == 0
    return getattr(x, "ndim", None) == 1


def handed_over(values: Floats, borrow: bool) -> Floats:
    """A private C-order copy; or with ``borrow``, a read-only view if it is in one piece."""
    if borrow and values.flags.forc and values.flags.aligned:
        view = values.view()
        view.setflags(write=False)
        return view
    return values.copy()


@lru_cache(maxsize=32)
def plain_layout(columns: int) -> Layout:
    """The layout of a bare array of floats."""
    return Layout(tuple(map(Number, default_names("x", columns))), named=False)


def learn_layout(table: Table, policy: Policy, terms: Terms = ()) -> Layout:
    """The layout of training rows, of which none has a missing value."""
    in_days = policy.linear or sum(not column.is_label for column in table.columns) > 1
    # A shift changes what an intercept means, so linear fits shift only to become exact.
    widest_shifted = EXACT_INTEGERS * policy.intercept if policy.linear else np.inf
    codings = (Seen.of(column).coding(in_days, widest_shifted) for column in table.columns)
    if policy.numbers_labels:
        final = (Label(c.name, c.levels) if isinstance(c, Category) else c for c in codings)
        return Layout(tuple(final), table.named)
    layout = with_baselines(codings, table.named, policy.intercept, terms)
    if (count := len(layout.terms) + policy.intercept) > policy.most_terms:
        raise InputError(
            f"x makes {count:,} terms, with one for each level of a label, and the limit is "
            f"{policy.most_terms}. Use fewer columns, or merge rare levels."
        )
    return check_size(layout, len(table))


def with_baselines(
    codings: Iterable[Coding], named: bool, intercept: bool, terms: Terms = ()
) -> Layout:
    """The layout to fit in. Without an intercept, the first labels keep every level."""
    final, has_baseline = list(codings), intercept
    for place, coding in enumerate(final):
        if isinstance(coding, Category):
            final[place], has_baseline = Category(coding.name, coding.levels, has_baseline), True
    products = products_of(terms, final, intercept) if terms else ()
    layout = check_size(Layout(tuple(final), named, products=products), 0)
    if not layout.terms:
        raise InputError(f"{listed(layout.names)} has only one level, so x explains nothing.")
    return layout


def check_size(layout: Layout, rows: int) -> Layout:
    """Refuse an interaction of too many levels, before anything is made of it."""
    for factors in layout.factors if layout.products else ():
        count = math.prod(len(coding.terms) for _, coding in factors)
        if count > MAX_LEVELS or count * rows > MAX_INDICATOR_CELLS:
            name = ":".join(coding.name for _, coding in factors)
            raise InputError(
                f"{name} has {count:,} terms, too many to code (at most {MAX_LEVELS:,}, and "
                f"{MAX_INDICATOR_CELLS:,} cells). Merge rare levels, or use by=."
            )
    return layout


def check_labels(table: Table, policy: Policy) -> None:
    """Refuse labels where they cannot be fitted, or where they look like a mistake."""
    if not policy.only_labels and all(column.is_label for column in table.columns):
        policy = policy._replace(numbers_labels=False)  # there is nothing to smooth along
    for column in table.columns:
        has_labels = column.is_label and not column.gaps().all()
        if has_labels and (remedy := _objection_to(column, policy, table.named)):
            raise column.refusal(f"{table.describe('x', column)} has", f". {remedy}")


def _objection_to(column: Column, policy: Policy, named: bool) -> str | None:
    convert = "Convert it to numbers or dates, with NaN for missing values"
    if not (policy.linear or policy.numbers_labels):
        return f"{convert}, or use by= for one curve per label."
    if column.kind == TEXT and not named:
        return f"{convert}; labels are taken only from a named dataframe column."
    count = np.count_nonzero(np.bincount(column.values[~column.gaps()]))
    if policy.linear and (count > MAX_LEVELS or count * len(column) > MAX_INDICATOR_CELLS):
        return (
            f"Its {count:,} levels in {len(column):,} rows are too many to code as indicators (at "
            f"most {MAX_LEVELS:,}, and {MAX_INDICATOR_CELLS:,} cells). {convert}, or use by=."
        )
    all_differ = count == len(column) > (_MANY_LEVELS if policy.in_chunks else 2)
    if column.kind == TEXT and (all_differ or _looks_unparsed(column.levels)):
        return f"It does not look like categories. {convert}, or make it a categorical column."
    return None


def _looks_unparsed(levels: tuple[Any, ...]) -> bool:
    """Whether text is measurements or dates that were not parsed, and not codes like postcodes."""
    if not all(isinstance(level, str) for level in levels):
        return any(isinstance(level, int | float) for level in levels)
    parsable = sum(
        reads_as_number(level.replace(",", "")) or bool(_DATE_LIKE.match(level)) for level in levels
    )
    return parsable > max(_FEW_LEVELS, len(levels) / 2) and not all(map(str.isdigit, levels))


def shifts(old: Layout, new: Layout) -> list[Fraction]:
    """What to add to each of the old layout's terms, to measure it from the new origins."""
    if old.products:  # a stream takes no origins with them
        return [Fraction(0)] * len(old.terms)
    amounts: list[Fraction] = []
    for before, after in zip(old.codings, new.codings, strict=True):
        if isinstance(before, Category) or isinstance(after, Category):
            amounts += [Fraction(0)] * len(before.terms)
        else:
            unit = after.unit if isinstance(after, Time) else 1
            amounts.append(Fraction(int(before.origin) - int(after.origin), unit))
    return amounts


def term_sources(old: Layout, new: Layout) -> list[int]:
    """Where each of the new layout's terms is in the old; -1 for a level that it lacks."""
    places = {term: place for place, term in enumerate(_term_keys(old))}
    return [places.get(term, -1) for term in _term_keys(new)]


def _term_keys(layout: Layout) -> list[tuple[tuple[int, Any], ...]]:
    def keys(column: int, coding: Coding) -> list[tuple[int, Any]]:
        levels = coding.levels[coding.has_baseline :] if isinstance(coding, Category) else [0]
        return [(column, level) for level in levels]

    return [key for part in layout.factors for key in product(*(keys(*pair) for pair in part))]
