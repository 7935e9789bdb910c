"""What every fit offers, whether it holds one model or one for each group or response."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from operator import call
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray

from nearfit.errors import InputError, warn
from nearfit.fits.intervals import Axes, Interval
from nearfit.inputs.codings import Time
from nearfit.inputs.layout import Layout
from nearfit.inputs.rows import RowUse, labelled
from nearfit.inputs.tables import library_of, recognise
from nearfit.lazy import lazy
from nearfit.model import Floats
from nearfit.storage.models import write_answers

if TYPE_CHECKING:
    from nearfit.fits.single import SingleFit

T = TypeVar("T")

NO_TRAINING_ROWS = (
    "This fit keeps no training rows (saved linear fits, streams and Dask fits never do), so "
    "it has nothing per row. Pass x to predict or interval, or fit the data again in memory."
)


class Fit(ABC):
    """An immutable fit, safe to pickle and to share between threads.

    Results per row have the input's order and length, with NaN where a row was left out. They are
    pandas objects with the input's index if it had one, and otherwise read-only arrays.
    """

    _rows: RowUse | None
    _MEMBERS_ARE: ClassVar[str] = ""  # or "groups" or "responses"
    _IS_LINEAR: ClassVar[bool] = False
    _VARIES: ClassVar[bool] = False

    @property
    def fitted(self) -> Any:
        """The fit's value at each row."""
        return self._present(self._per_row("fitted"), "fitted")

    @property
    def residuals(self) -> Any:
        """``y - fitted``."""
        return self._present(self._per_row("residuals"), "residuals")

    @property
    def leverage(self) -> Any:
        """The weight of each row's y in its own fitted value."""
        return self._present(self._per_row("leverage"), "leverage")

    @property
    def y(self) -> Floats:
        """The training y, as an array."""
        return read_only(self._per_row("y"))

    @property
    def weights(self) -> Floats:
        """The training weights, as an array: ones if none were given."""
        return read_only(self._per_row("weights"))

    @property
    def x(self) -> Any:
        """The training x in its own units: an array, or ``x_columns`` if the kinds are mixed."""
        columns = self.x_columns
        arrays = list(columns.values())
        if len(arrays) == 1:
            return arrays[0]
        numeric = all(array.dtype == np.float64 for array in arrays)
        return np.column_stack(arrays) if numeric else columns

    @property
    @abstractmethod
    def x_columns(self) -> dict[str, NDArray[Any]]:
        """The training x by column name. Dates are in UTC; rows that did not count are missing."""

    @property
    def x_names(self) -> tuple[str, ...]:
        """The names of x's columns: the dataframe's, or else "x" or "x0", "x1" and so on."""
        return self._any_layout.names

    @property
    def time_zone(self) -> str | None:
        """The time zone of the training dates, if they had one."""
        zones = (coding.zone for coding in self._any_layout.codings if isinstance(coding, Time))
        return next(filter(None, zones), None)

    @property
    def has_rows(self) -> bool:
        """Whether the training rows are kept. A saved linear fit, for one, has none."""
        return self._rows is not None

    @abstractmethod
    def predict(self, x: Any = None) -> Any:
        """The fit's value at each row of x."""

    @abstractmethod
    def interval(self, x: Any = None, level: float = 0.95, kind: str = "confidence") -> Interval:
        """A band around the fit at each row of x."""

    @abstractmethod
    def summary(self) -> str:
        """What was fitted and how well, as text."""

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw the fit on matplotlib axes, and return them.

        ``kind`` is "fit" (the default), "residuals", "selection", "history" or "path".
        """
        from nearfit.plot import draw

        return draw(self, ax, **options)

    def save(self, path: str | os.PathLike[str], *, rows: bool = True) -> None:
        """Write the fit to a file that :func:`nearfit.load` reads, replacing it atomically.

        With ``rows=False`` the file is small and holds no training rows, yet predicts and gives
        bands. A fit that cannot predict without its rows raises InputError.
        """
        from nearfit.storage.archive import write  # zipfile and json would slow every first fit

        fit = self if rows else self._without_rows()
        write(path, fit._saved() | {"answers": write_answers(fit._first_fit._model)})

    @abstractmethod
    def _without_rows(self) -> "Fit": ...

    @abstractmethod
    def _saved(self) -> dict[str, Any]:
        """This fit's entry in a file, as docs/saving.md describes it."""

    def _per_row(self, member: str) -> Floats:
        """A member such as "y" or "leverage" for every input row, worked out on first use."""
        known = self._known_per_row
        if member not in known:
            known[member] = self._collect(member)
        return known[member]

    @abstractmethod
    def _collect(self, member: str) -> Floats: ...

    @property
    @abstractmethod
    def _first_fit(self) -> "SingleFit[Any]":
        """This fit, or the first that it holds."""

    @property
    def _members(self) -> Mapping[Any, Any]:
        """The fits that this one holds, by key."""
        return {}

    @property
    def _extent(self) -> dict[str, NDArray[Any]] | None:
        """Columns that span the training x, if that is known."""
        return self.x_columns if self.has_rows else None

    @lazy
    def _any_layout(self) -> Layout:
        return self._first_fit._layout

    @lazy
    def _known_per_row(self) -> dict[str, Floats]:
        return {}

    @property
    def _kept_rows(self) -> RowUse:
        if self._rows is None:
            raise InputError(NO_TRAINING_ROWS)
        return self._rows

    def _present(self, values: Floats, name: str) -> Any:
        index = self._kept_rows.labels
        return read_only(values) if index is None else self._labelled(values, index, name)

    def _interval(self, parts: Iterable[Any], x: Any, axes: Axes = ()) -> Interval:
        """A band at x, whose table is of x's library or else of the training data's."""
        return Interval._of(parts, library_of(recognise("x", x)) or self._any_layout.library, axes)

    def _band_axes(self, derivative: int) -> Axes:
        """The names along any further axes of a band."""
        names = [axis.name for axis in self._any_layout.axes]
        return [names] if derivative and len(names) > 1 else []

    def _labelled(self, values: Floats, index: Any, name: str) -> Any:
        return labelled(values, index, name)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A fit cannot be changed, so {name!r} cannot be set.")

    def __reduce__(self) -> tuple[Any, ...]:
        parts = tuple(getattr(self, field.name) for field in fields(self))  # type: ignore[arg-type]
        return type(self), _without_caches(parts, {})

    def _repr_html_(self) -> str:
        from html import escape

        return f"<pre>{escape(self.summary())}</pre>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.summary())


def given_per_row(x: Any, per_row: Mapping[str, Any]) -> dict[str, Any]:
    given = {option: values for option, values in per_row.items() if values is not None}
    if given and x is None:
        raise InputError(f"{next(iter(given))} belongs to the rows of x, so give x too.")
    return given


def weights_of(sample: Any) -> Floats:
    return np.ones(len(sample.y)) if sample.weights is None else sample.weights


def read_only(value: T) -> T:
    """A view of an array through which a fit cannot be changed; anything else as it is."""
    if not isinstance(value, np.ndarray):
        return value
    view = value.view()
    view.setflags(write=False)
    return view


def _without_caches(value: Any, done: dict[int, Any]) -> Any:
    """Records with their fields alone. What was shared stays shared."""
    if type(value) is tuple:
        return tuple(_without_caches(item, done) for item in value)
    if not is_dataclass(value) or isinstance(value, Fit | type):
        return value
    if id(value) not in done:
        parts = {
            f.name: _without_caches(getattr(value, f.name), done) for f in fields(value) if f.init
        }
        done[id(value)] = replace(value, **parts)
    return done[id(value)]


def warn_once(messages: Iterable[str]) -> None:
    warn(" ".join(dict.fromkeys(messages)))


def aligned(lines: Mapping[str, str]) -> str:
    """Labels and values as two columns."""
    width = max(map(len, lines))
    return "\n".join(f"{label:<{width}}  {value}" for label, value in lines.items())


def tabulated(rows: Sequence[Sequence[str]], labels: int = 1) -> str:
    """Columns of figures flush right, after so many of ``labels`` flush left."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.ljust] * labels + [str.rjust] * (len(widths) - labels)
    return "\n".join("  ".join(map(call, pads, row, widths)) for row in rows)
