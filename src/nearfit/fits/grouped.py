"""A fit for each group of rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearfit.errors import HeldWarnings, InputError
from nearfit.fits.base import warn_once
from nearfit.fits.combined import CombinedFit, Failure, Members, Question, padded
from nearfit.fits.intervals import Interval, difference_of
from nearfit.fits.protocols import SelfContained
from nearfit.fits.single import SingleFit
from nearfit.inputs.columns import gap_for
from nearfit.inputs.groups import Grouping, Partition
from nearfit.inputs.layout import Layout
from nearfit.inputs.queries import read_groups
from nearfit.inputs.rows import RowUse, labelled
from nearfit.inputs.tables import Table
from nearfit.lazy import lazy
from nearfit.model import Floats, Ints
from nearfit.storage.layouts import write_layout, write_rows
from nearfit.storage.models import write_model
from nearfit.wording import figures_in_words


@dataclass(frozen=True, eq=False, repr=False)
class GroupedFit(CombinedFit):
    """One fit for each group, from ``by=``.

    Results per row are in the input's order. ``fit[key]`` is one group's fit, and any member that
    differs by group, such as ``coef`` or ``bandwidth``, is a dictionary by key.
    """

    _kind: type[SingleFit[Any]]
    _grouping: Grouping
    _models: tuple[Any, ...]  # a Failure for a group with no fit
    _layouts: tuple[Layout | None, ...]
    _dropped: Ints  # by group
    _partition: Partition | None
    _rows: RowUse | None
    y_name: str
    n_dropped: int

    _MEMBERS_ARE = "groups"

    @property
    def groups(self) -> Members:
        """The fits by key, in sorted or categorical order. Several columns give tuples as keys."""
        return self._members

    @property
    def failures(self) -> dict[Any, str]:
        pairs = zip(self._grouping.keys, self._models, strict=True)
        return {key: model.reason for key, model in pairs if isinstance(model, Failure)}

    @property
    def by_names(self) -> tuple[str, ...]:
        """The names of the grouping columns."""
        return self._grouping.names

    @property
    def edf(self) -> float:
        """The effective degrees of freedom of all groups together."""
        return float(sum(self._models[group].edf for group in self._places.values()))

    @property
    def sigma(self) -> float:
        """The residual standard deviation, pooled over groups by their degrees of freedom."""
        fits = list(self._members.values())
        return _pooled_sigma(fits, fits)

    @property
    def x_columns(self) -> dict[str, NDArray[Any]]:
        order = self._used_rows()
        models = [self._models[group] for group in self._places.values()]
        layouts = [self._layouts[group] for group in self._places.values()]
        if all(layout is layouts[0] for layout in layouts) and not self._any_layout.products:
            x = np.concatenate([self._kind._of_sample(model, "x") for model in models])
            parts = [self._any_layout.decode(x)]
        else:
            parts = [self._member(group)._decoded() for group in self._places.values()]
        return {
            name: self._scattered(np.concatenate([part[name] for part in parts]), order)
            for name in self.x_names
        }

    def difference(
        self, a: Any, b: Any, x: Any, level: float = 0.95, kind: str = "confidence", **options: Any
    ) -> Interval:
        """A band for group a's curve minus group b's, at each row of x.

        With ``kind="simultaneous"`` it covers the whole difference at once, so the groups differ
        if it leaves 0 anywhere. Other options, such as ``derivative``, are those of ``interval``.
        The groups' noise must be independent: for paired rows, fit their differences instead.
        """
        if x is None:
            raise InputError("difference needs x, the points at which to compare the groups.")
        if a == b:
            raise InputError(f"difference compares two groups, and both are {a!r}.")
        try:
            fits = self[a], self[b]
        except KeyError as error:
            raise InputError(error.args[0]) from None
        with HeldWarnings() as held:
            bands = [fit.interval(x, level, kind, **options) for fit in fits]
        if held:
            warn_once(held)
        return difference_of(*bands)

    @property
    def _key_names(self) -> tuple[str, ...]:
        return self.by_names

    def _title_and_heading(self) -> tuple[str, str]:
        by = ", ".join(self.by_names)
        return f"Fits of {self.y_name} on {', '.join(self.x_names)}, by {by}", by

    @lazy
    def _places(self) -> dict[Any, int]:
        keys, models = self._grouping.keys, self._models
        return {
            key: group for group, key in enumerate(keys) if not isinstance(models[group], Failure)
        }

    @property
    def _members(self) -> Members:
        return Members(self._places, self._member)

    def _member(self, group: int, *, with_rows: bool = True) -> SingleFit[Any]:
        rows = None
        if with_rows and self._rows is not None and self._partition is not None:
            rows = self._rows.take(self._partition[group])
        elif with_rows and self._kind._SAVES_ROWS:  # from Dask: only the rows it used
            model = self._models[group]
            if not isinstance(model, SelfContained) or model.has_rows:
                rows = RowUse(len(model.sample.y))
        layout, dropped = self._layouts[group], int(self._dropped[group])
        assert layout is not None
        return self._kind(self._models[group], layout, rows, self.y_name, dropped)

    def _gathered(self, values: dict[Any, Any]) -> dict[Any, Any]:
        return values

    def _figures(self) -> dict[str, str]:
        figures = {"groups": f"{len(self):,}"}
        fits = list(self._members.values())
        known: list[Any] = [fit._glance or fit for fit in fits]
        if not np.isnan(edf := sum(one.edf for one in known)):
            words = figures_in_words(
                edf, _pooled_sigma(fits, known), any(f._glance for f in fits), 4
            )
            figures["edf"], figures["sigma"] = words
            if getattr(fits[0], "quantile", None):  # which has no sigma
                del figures["sigma"]
        return figures

    def _used_rows(self) -> Ints:
        """The input row of each row of the models, group after group."""
        used = self._kept_rows.used
        assert self._partition is not None
        return (self._partition if used is None else self._partition.keeping(used)).order

    def _scattered(self, values: NDArray[Any], rows: Ints) -> NDArray[Any]:
        full = np.full((self._kept_rows.total, *values.shape[1:]), gap_for(values), values.dtype)
        full[rows] = values
        return full

    def _collect(self, member: str) -> Floats:
        rows, models = self._kept_rows, [self._models[group] for group in self._places.values()]
        parts = [self._kind._of_sample(model, member) for model in models]
        values = self._scattered(np.concatenate(parts), self._used_rows())
        if rows.weightless is not None and self._partition is not None:
            for group in self._partition.groups_holding(rows.weightless.positions):
                if not isinstance(self._models[group], Failure):
                    values[self._partition[group]] = self._member(group)._per_row(member)
        return values

    def _arrays(self, x: Any, query: Table | None, by: Any, question: Question) -> list[Floats]:
        if query is None:
            if by is not None:
                raise InputError("by labels the rows of x, so give x too; or use fit[key].")
            total, partition = self._kept_rows.total, self._partition
        else:
            query.gaps("x")  # so that an infinite value is reported by its row in all of x
            total, partition = len(query), read_groups(self._grouping, x, by, len(query))
        assert partition is not None
        sizes = np.diff(partition.bounds)
        # With nothing to ask, one group's empty answer still gives the shapes.
        groups = [g for g in self._places.values() if sizes[g]] or [*self._places.values()][:1]
        answers = [
            question(
                self._member(group, with_rows=query is None),
                None if query is None else query.take(partition[group]),
            )
            for group in groups
        ]
        rows, arrays = np.concatenate([partition[group] for group in groups]), []
        for parts in zip(*answers, strict=True):
            values = np.concatenate(padded(parts))
            arrays.append(np.full((total, *values.shape[1:]), np.nan))
            arrays[-1][rows] = values
        return arrays

    def _labelled(self, values: Floats, index: Any, name: str) -> Any:
        return labelled(values, index, name, self._first_fit._columns_of(name))

    def _without_rows(self) -> "GroupedFit":
        rowless = self._kind._rowless_model
        models = tuple(one if isinstance(one, Failure) else rowless(one) for one in self._models)
        return replace(self, _models=models, _partition=None, _rows=None)

    def _saved(self) -> dict[str, Any]:
        rows, partition = (self._rows, self._partition) if self._kind._SAVES_ROWS else (None, None)
        places = {layout: i for i, layout in enumerate(dict.fromkeys(filter(None, self._layouts)))}
        parts = self._grouping.keys, self._dropped.tolist(), self._layouts, self._models
        groups = [
            {"key": key, "n_dropped": dropped, "layout": layout and places[layout]}
            | (
                {"failure": model.reason}
                if isinstance(model, Failure)
                else {"model": write_model(self._kind._saved_model(model))}
            )
            for key, dropped, layout, model in zip(*parts, strict=True)
        ]
        return {
            "fit": "groups",
            "of": self._kind._SAVED_AS,
            "by": {"names": self.by_names, "named": self._grouping.named},
            "layouts": list(map(write_layout, places)),
            "groups": groups,
            "partition": partition and {"order": partition.order, "bounds": partition.bounds},
            "rows": write_rows(rows),
            "y_name": self.y_name,
            "n_dropped": self.n_dropped,
        }

    def __repr__(self) -> str:
        x, by = ", ".join(self.x_names), ", ".join(self.by_names)
        return f"<GroupedFit of {self.y_name} on {x}, in {len(self):,} groups by {by}>"


def _pooled_sigma(fits: list[Any], figures: list[Any]) -> float:
    """``figures`` have the ``edf`` and ``sigma`` of each fit."""
    freedom = np.array([fit.n_used for fit in fits]) - np.nan_to_num([one.edf for one in figures])
    sigmas = np.array([one.sigma for one in figures])
    known = np.isfinite(sigmas) & (freedom > 0)
    if not known.any():
        return np.nan
    shares = freedom[known] / freedom[known].sum()
    return float(np.hypot.reduce(sigmas[known] * np.sqrt(shares)))
