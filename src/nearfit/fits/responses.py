"""A fit for each column of y."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearfit.errors import InputError
from nearfit.fits.combined import CombinedFit, Failure, Members, Question, padded
from nearfit.fits.grouped import GroupedFit
from nearfit.fits.intervals import Axes, Interval
from nearfit.inputs.rows import RowUse, labelled
from nearfit.inputs.tables import Table
from nearfit.lazy import lazy
from nearfit.model import Floats


@dataclass(frozen=True, eq=False, repr=False)
class MultiResponseFit(CombinedFit):
    """One fit for each column of y, each equal to fitting that column alone.

    Every result gains a last axis with an entry for each response: ``fitted`` is (n, k), ``coef``
    is (terms, k) and ``sigma`` is (k,). ``fit[name]`` or ``fit[position]`` is one response's fit.
    """

    _fits: tuple[Any, ...]  # a Failure for a response with no fit
    y_names: tuple[str, ...]
    _named: bool
    _rows: RowUse | None
    n_dropped: int  # rows left out of at least one response

    _MEMBERS_ARE = "responses"

    @property
    def responses(self) -> Members:
        """The fits by column name, or by position if y had no names."""
        return self._members

    @property
    def failures(self) -> dict[Any, str]:
        pairs = zip(self._keys, self._fits, strict=True)
        return {key: fit.reason for key, fit in pairs if isinstance(fit, Failure)}

    @property
    def x_columns(self) -> dict[str, NDArray[Any]]:
        fits = sorted(self._members.values(), key=lambda fit: fit.n_dropped)
        columns = {name: values.copy() for name, values in fits[0].x_columns.items()}
        for fit in fits[1:] if fits[0].n_dropped else ():
            for name, values in fit.x_columns.items():
                missing = (columns[name] != columns[name]) | np.equal(columns[name], None)  # type: ignore[call-overload]
                columns[name] = np.where(missing, values, columns[name])
        return columns

    def difference(self, a: Any, b: Any, x: Any, *args: Any, **options: Any) -> Interval:
        """Group a's curve minus group b's, as for one response, with a last axis for them all."""
        fits = list(self._members.values())
        if not isinstance(fits[0], GroupedFit):
            raise InputError("difference compares two groups, so fit with by=.")
        bands = [fit.difference(a, b, x, *args, **options) for fit in fits]
        index = getattr(bands[0].fit, "index", None)
        parts = zip(Interval._fields, zip(*bands, strict=True), strict=True)
        stacked = [self._labelled(self._stacked(list(part)), index, name) for name, part in parts]
        return self._interval(stacked, x, self._band_axes(options.get("derivative", 0)))

    def _title_and_heading(self) -> tuple[str, str]:
        return f"Fits of {len(self._fits):,} responses on {', '.join(self.x_names)}", "response"

    def __getitem__(self, key: Any) -> Any:
        by_position = isinstance(key, int | np.integer) and str(key) not in self._places
        return self._members[self._keys[key] if by_position else key]

    @property
    def _keys(self) -> Any:
        return self.y_names if self._named else range(len(self._fits))

    @lazy
    def _places(self) -> dict[Any, int]:
        return {
            key: i for i, key in enumerate(self._keys) if not isinstance(self._fits[i], Failure)
        }

    @property
    def _members(self) -> Members:
        return Members(self._places, self._fits.__getitem__)

    def _stacked(self, parts: list[Any]) -> Floats:
        """The fits' results along a last axis, with NaN for a response that has no fit."""
        stack = np.array(parts)
        if len(parts) < len(self._fits):
            full = np.full((len(self._fits), *stack.shape[1:]), np.nan)
            full[list(self._places.values())] = stack
            stack = full
        return np.moveaxis(stack, 0, -1)

    def _gathered(self, values: dict[Any, Any]) -> Any:
        """Numbers are stacked, a setting that all share is given once, and the rest go by key."""
        parts = list(values.values())
        if all(isinstance(part, Real | np.ndarray) for part in parts):
            return self._stacked(parts) if len(set(map(np.shape, parts))) == 1 else values
        simple = all(isinstance(part, str | tuple | None) for part in parts)
        return parts[0] if simple and len(set(parts)) == 1 else values

    def _collect(self, member: str) -> Floats:
        return self._stacked([self._fits[i]._per_row(member) for i in self._places.values()])

    def _arrays(self, x: Any, query: Table | None, by: Any, question: Question) -> list[Floats]:
        fits = list(self._members.values())
        if isinstance(fits[0], GroupedFit):
            answers = [fit._arrays(x, query, by, question) for fit in fits]
        elif by is not None:
            raise InputError("This fit has no groups, so it takes no by.")
        else:
            bare = None if query is None else query.take(np.arange(len(query)))
            answers = [question(fit, bare) for fit in fits]
        return [self._stacked(padded(parts)) for parts in zip(*answers, strict=True)]

    def _band_axes(self, derivative: int) -> Axes:
        return [*super()._band_axes(derivative), list(self._keys)]

    def _labelled(self, values: Floats, index: Any, name: str) -> Any:
        return labelled(values, index, name, list(self._keys))

    def _without_rows(self) -> "MultiResponseFit":
        fits = tuple(fit if isinstance(fit, Failure) else fit._without_rows() for fit in self._fits)
        return replace(self, _fits=fits, _rows=None)

    def _saved(self) -> dict[str, Any]:
        members = [
            {"y_name": name, "failure": fit.reason} if isinstance(fit, Failure) else fit._saved()
            for name, fit in zip(self.y_names, self._fits, strict=True)
        ]
        return {
            "fit": "responses",
            "responses": members,
            "named": self._named,
            "n_dropped": self.n_dropped,
        }

    def __repr__(self) -> str:
        return f"<MultiResponseFit of {len(self._fits):,} responses on {', '.join(self.x_names)}>"
