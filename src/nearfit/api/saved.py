"""Loading a fit: its records are read from the file, then checked against each other."""

import os
from typing import Any

import numpy as np

from nearfit.fits.base import Fit
from nearfit.fits.grouped import GroupedFit
from nearfit.fits.linear import DescentFit, LinearFit, PolynomialFit
from nearfit.fits.local import LocalFit, LoessFit, StreamedLocalFit
from nearfit.fits.responses import MultiResponseFit
from nearfit.fits.single import SingleFit
from nearfit.inputs.groups import Grouping, Partition
from nearfit.inputs.layout import Layout
from nearfit.inputs.rows import Rows
from nearfit.model import Ints
from nearfit.storage import archive, records
from nearfit.storage.checks import require, within

_MODELS: dict[type[SingleFit], tuple[str, ...]] = {
    LocalFit: ("local", "automatic", "lowess"),
    LoessFit: ("loess",),
    StreamedLocalFit: ("stream",),
    LinearFit: ("linear",),
    PolynomialFit: ("linear",),
    DescentFit: ("descent",),
}
_KINDS = {kind._SAVED_AS: kind for kind in _MODELS}


def load(path: str | os.PathLike[str]) -> Fit | Any:
    """Read a fit that ``fit.save(path)`` wrote.

    The file holds numbers and names only, so loading runs no code from it. A truncated, foreign or
    newer file raises InputError. A loaded linear fit has no training rows: it predicts and gives
    its inference, but nothing per row. Results per row of a loaded local fit are plain arrays.

    Examples
    --------
    >>> import pathlib, tempfile, nearfit as nf
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "line.nearfit")
    ...     nf.least_squares([0, 1, 2], [1, 3, 5]).save(path)
    ...     nf.load(path).predict([10]).round(6)
    array([21.])
    """
    return archive.read(path, _restore)


def _restore(saved: dict[str, Any]) -> Fit:
    if saved["fit"] == "responses":
        return _responses(saved)
    common = _typed(saved, rows=Rows | None, y_name=str, n_dropped=int)
    if saved["fit"] == "grouped":
        return _grouped(saved, common)
    return _checked(_KINDS[saved["fit"]](saved["model"], *_typed(saved, layout=Layout), *common))


def _typed(saved: dict[str, Any], **hints: Any) -> list[Any]:
    for name, hint in hints.items():
        require(records.conforms(saved[name], hint), name)
    return [saved[name] for name in hints]


def _checked(fit: SingleFit) -> SingleFit:
    """A fit whose model, columns and rows belong together."""
    model = fit._model
    require(records.name_of(model) in _MODELS[type(fit)], "kind of fit")
    require(_column_count(fit) == len(fit._layout.terms), "columns")
    if (rows := fit._rows) is not None:
        require(type(fit) in (LocalFit, LoessFit), "rows")
        used = rows.total if rows.used is None else np.count_nonzero(rows.used)
        require(used == fit.n_used, "number of rows")
    return fit


def _column_count(fit: SingleFit) -> int:
    if isinstance(fit, LinearFit):
        return len(fit._model.columns)
    points = fit._model.grid.keys if isinstance(fit, StreamedLocalFit) else fit._model.sample.x
    return points.shape[1]


def _grouped(saved: dict[str, Any], common: list[Any]) -> GroupedFit:
    grouping, models, layouts, dropped, partition = parts = _typed(
        saved,
        grouping=Grouping,
        models=tuple[Any, ...],
        layouts=tuple[Layout | None, ...],
        dropped=Ints,
        partition=Partition | None,
    )
    rows, groups = common[0], len(set(grouping.keys))
    require(len(grouping.keys) == len(models) == len(layouts) == groups, "groups")
    require(dropped.shape == (groups,) and (rows is None) == (partition is None), "groups")
    if rows is not None:
        require(len(partition) == groups and within(partition.order, rows.total), "groups")
        require(rows.used is not None or rows.total == len(partition.order), "groups")
    require(all(a or isinstance(m, str) for a, m in zip(layouts, models, strict=True)), "groups")
    fit = GroupedFit(_KINDS[saved["kind"]], *parts, *common)
    require([_checked(member) for member in fit.groups.values()], "groups")
    return fit


def _responses(saved: dict[str, Any]) -> MultiResponseFit:
    members, names, named, n_dropped = _typed(
        saved, fits=tuple[dict | str, ...], y_names=tuple[str, ...], named=bool, n_dropped=int
    )
    require(all(isinstance(m, str) or m["fit"] != "responses" for m in members), "responses")
    fits = tuple(member if isinstance(member, str) else _restore(member) for member in members)
    totals = {fit._rows and fit._rows.total for fit in fits if isinstance(fit, Fit)}
    require(len(totals) == 1 and len(fits) == len(names), "responses")
    total = totals.pop()
    return MultiResponseFit(fits, names, named, Rows(total) if total else None, n_dropped)
