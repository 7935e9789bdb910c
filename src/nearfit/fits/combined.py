"""What fits by group and fits of many responses share: each is a collection of other fits."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from nearfit.distributed import is_lazy
from nearfit.errors import HeldWarnings, InputError, warn
from nearfit.fits.base import Fit, given_per_row, tabulated, warn_once
from nearfit.fits.intervals import Interval
from nearfit.fits.single import SingleFit
from nearfit.inputs.columns import plain_label
from nearfit.inputs.layout import Layout
from nearfit.inputs.tables import Table, as_frame
from nearfit.model import Components, Floats
from nearfit.wording import listed

# From a fit and some rows of a query (None for its training rows), one or more arrays.
Question = Callable[[Any, Table | None], Sequence[Any]]

_SUMMARISED = 20
_DISTINCT_WARNINGS = 3


@dataclass(frozen=True)
class Failure:
    """Stands in for the model of a group or response that has none."""

    reason: str


class Members(Mapping[Any, Any]):
    """Fits by key, each made when it is asked for."""

    def __init__(self, places: Mapping[Any, int], make: Callable[[int], Fit]) -> None:
        self._places, self._make = places, make

    def __getitem__(self, key: Any) -> Any:
        for spelling in (key, plain_label(key)):
            if spelling in self._places:
                return self._make(self._places[spelling])
        raise KeyError(f"There is no fit for {key!r}, only for {listed(list(self._places))}.")

    def __iter__(self) -> Iterator[Any]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def __repr__(self) -> str:
        return f"<fits for {listed(list(self))}>"


class CombinedFit(Fit):
    """Several fits that answer as one. ``fit[key]`` is one of them."""

    @property
    @abstractmethod
    def failures(self) -> dict[Any, str]:
        """Why each group or response without a fit has none. Its results are NaN."""

    def predict(self, x: Any = None, *, by: Any = None, **per_row: Any) -> Any:
        """The value at each row of x, or by default at the training rows.

        With groups, x is a dataframe that holds the grouping column, or else ``by`` gives a label
        for each row or one for all.
        """
        if is_lazy(x):
            from nearfit.distributed.queries import lazily

            return lazily(partial(self.predict, by=by, **per_row), x)
        return self._answer(x, by, ["fitted"], lambda fit, rows: [fit.predict(rows)], per_row)[0]

    def interval(
        self,
        x: Any = None,
        level: float = 0.95,
        kind: str = "confidence",
        *,
        by: Any = None,
        **options: Any,
    ) -> Interval:
        """A band at each row of x, with the options of a single fit's ``interval``."""
        per_row = {c.option: options.pop(c.option, None) for c in self._any_layout.carried}

        def band(fit: Any, rows: Table | None) -> Interval:
            return fit.interval(rows, level, kind, **options)

        parts = self._answer(x, by, Interval._fields, band, per_row)
        return self._interval(parts, x, self._band_axes(options.get("derivative", 0)))

    def derivative(self, x: Any = None, order: int = 1, *, by: Any = None, per: Any = None) -> Any:
        """The derivative of a local fit at each row of x."""
        return self._answer(
            x, by, ["derivative"], lambda fit, rows: [fit.derivative(rows, order, per=per)]
        )[0]

    def coefficients(self, x: Any = None, *, by: Any = None, per: Any = None) -> Any:
        """The local polynomial at each row of x, with zeros for terms above a fit's degree.

        For varying coefficients, x holds the places.
        """
        if self._first_fit._VARIES:
            if len({fit._first_fit.names for fit in self._members.values()}) > 1:
                raise InputError("These fits differ in their terms, so ask each one: fit[key].")
            places = self._any_layout.carried_as("over").layout
            return self._answer(
                x, by, ["coefficients"], lambda fit, at: [fit.coefficients(at)], layout=places
            )[0]
        return self._answer(
            x, by, ["coefficients"], lambda fit, rows: [fit.coefficients(rows, per=per)]
        )[0]

    def components(self, x: Any = None, *, by: Any = None) -> Components:
        """The trend and the seasons of a decomposition at each row of x."""
        parts = self._answer(x, by, Components._fields, lambda fit, rows: fit.components(rows))
        return Components(*parts)

    @property
    def cooks_distance(self) -> Any:
        """How far leaving out each row would move a linear fit."""
        return self._present(self._per_row("cooks_distance"), "cooks_distance")

    def table(self, *args: Any, **options: Any) -> Any:
        """The tables of all the fits, one below the other, after columns of their keys."""
        columns = self._stacked_tables(lambda fit: fit.table(*args, **options))
        return as_frame(columns, self._any_layout.library)

    def _stacked_tables(self, tabulate: Callable[[Any], Any]) -> dict[str, Any]:
        tables = [
            fit._stacked_tables(tabulate)
            if isinstance(fit, CombinedFit)
            else tabulate(replace(fit, _layout=replace(fit._layout, library=None)))  # a mapping
            for fit in self._members.values()
        ]
        names, lengths = self._key_names, [len(next(iter(table.values()))) for table in tables]
        labels = zip(*self._members, strict=True) if len(names) > 1 else [list(self._members)]
        return {
            name + "_" * (name in tables[0]): np.repeat(column, lengths)
            for name, column in zip(names, labels, strict=True)
        } | {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}

    @property
    def _key_names(self) -> tuple[str, ...]:
        return ("response",)

    def __getitem__(self, key: Any) -> Any:
        return self._members[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def __getattr__(self, name: str) -> Any:
        """Any other member of the fits, such as ``coef`` or ``bandwidth``, gathered from all."""
        if name.startswith("_") or hasattr(type(self), name):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        if name in self._first_fit._PER_ROW:
            return self._present(self._per_row(name), name)
        values = {key: getattr(fit, name) for key, fit in self._members.items()}
        if not callable(next(iter(values.values()))):
            return self._gathered(values)
        return lambda *args, **options: self._gathered(
            {key: method(*args, **options) for key, method in values.items()}
        )

    @property
    def _first_fit(self) -> SingleFit[Any]:
        return next(iter(self._members.values()))._first_fit

    @property
    @abstractmethod
    def _members(self) -> Members: ...

    @abstractmethod
    def _gathered(self, values: dict[Any, Any]) -> Any: ...

    @abstractmethod
    def _arrays(self, x: Any, query: Table | None, by: Any, question: Question) -> list[Floats]:
        """The answers of all the fits put together. ``query`` is x as it was read."""

    def _answer(
        self,
        x: Any,
        by: Any,
        names: Sequence[str],
        question: Question,
        per_row: Mapping[str, Any] | None = None,
        layout: Layout | None = None,
    ) -> list[Any]:
        given = given_per_row(x, per_row or {})
        query = None if x is None else (layout or self._any_layout).read(x, given)
        with HeldWarnings() as held:
            arrays = self._arrays(x, query, by, question)
        if held:
            warn_once(list(dict.fromkeys(held))[:_DISTINCT_WARNINGS])
        if query is not None and query.ndim == 0:
            return [array[0] for array in arrays]
        index = self._kept_rows.labels if query is None else query.index
        return [self._labelled(a, index, name) for a, name in zip(arrays, names, strict=True)]

    def summary(self) -> str:
        """A line for each group or response, as text."""
        return f"{self._table('; see .failures')}\nUse fit[key].summary() for one in full."

    @abstractmethod
    def _title_and_heading(self) -> tuple[str, str]: ...

    def _table(self, about_failures: str = "") -> str:
        """A line for each of the first fits."""
        title, heading = self._title_and_heading()
        lines = [[heading]]
        for key, _ in zip(self._members, range(_SUMMARISED), strict=False):
            figures = self._members[key]._figures()
            lines[0][1:] = figures
            lines.append([str(key), *figures.values()])
        text = [title, tabulated(lines)]
        if len(self) > _SUMMARISED:
            text.append(f"... and {len(self) - _SUMMARISED:,} more")
        if any(cell.startswith("about") for line in lines for cell in line[1:]):
            text.append('Figures with "about" are estimated from a sample of the rows.')
        if self.failures:
            text.append(f"No fit for {listed(list(self.failures))}{about_failures}.")
        if self.n_dropped:
            text.append(f"Rows left out for missing values: {self.n_dropped:,}.")
        return "\n".join(text)


def padded(arrays: Iterable[Any]) -> list[Floats]:
    """Arrays widened with zeros to the widest, as a polynomial's higher terms may be."""
    arrays = [np.asarray(array) for array in arrays]
    shape = np.max([array.shape[1:] for array in arrays], axis=0).astype(int)
    return [
        array
        if array.shape[1:] == tuple(shape)
        else np.pad(array, [(0, 0), *((0, gap) for gap in shape - array.shape[1:])])
        for array in arrays
    ]


def warn_of_members(noun: str, troubles: Mapping[Any, str]) -> None:
    """One warning that names the groups or responses that met each trouble."""
    keys: dict[str, list[Any]] = {}
    for key, message in troubles.items():
        keys.setdefault(message, []).append(key)
    named = [
        f"{noun.capitalize()}{'s' * (len(found) > 1)} {listed(found)}: {message}"
        for message, found in keys.items()
    ]
    others = [key for found in list(keys.values())[_DISTINCT_WARNINGS:] for key in found]
    also = [f"Other fallbacks were needed for {listed(others)}."] if others else []
    warn(" ".join(named[:_DISTINCT_WARNINGS] + also))
