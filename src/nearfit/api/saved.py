"""Loading a fit: its entries are read from the file, and checked against each other."""

import os
from typing import Any

import numpy as np

from nearfit.errors import HeldWarnings
from nearfit.fits.additive import AdditiveFit
from nearfit.fits.base import Fit, warn_once
from nearfit.fits.combined import Failure
from nearfit.fits.cubes import CubeFit
from nearfit.fits.grouped import GroupedFit
from nearfit.fits.linear import DescentFit, LinearFit, PolynomialFit
from nearfit.fits.local import LocalFit, LoessFit, StreamedLocalFit
from nearfit.fits.quantiles import QuantilesFit
from nearfit.fits.responses import MultiResponseFit
from nearfit.fits.seasonal import SeasonalFit
from nearfit.fits.single import SingleFit
from nearfit.fits.varying import VaryingFit
from nearfit.inputs.groups import Grouping, Partition
from nearfit.inputs.rows import RowUse
from nearfit.storage import archive
from nearfit.storage.cubes import read_labels
from nearfit.storage.entries import Entry, array, label, require, several, typed, within
from nearfit.storage.layouts import read_layout, read_rows
from nearfit.storage.models import read_model, warn_of_drift

_FITS: dict[str, type[SingleFit[Any]]] = {
    fit._SAVED_AS: fit
    for fit in (
        AdditiveFit,
        LocalFit,
        LoessFit,
        StreamedLocalFit,
        LinearFit,
        PolynomialFit,
        VaryingFit,
        DescentFit,
        SeasonalFit,
    )
}


def load(path: str | os.PathLike[str]) -> Fit | Any:
    """Read a fit that ``fit.save(path)`` wrote.

    The file holds numbers and names only, so loading runs no code from it. A truncated, foreign or
    newer file raises InputError. A loaded linear fit has no training rows: it predicts and gives
    its inference, but nothing per row. Results per row of a loaded local fit are plain arrays.
    A local fit is computed anew, and warns if it no longer gives the answers that it saved.

    Examples
    --------
    >>> import pathlib, tempfile, nearfit as nf
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "line.nearfit")
    ...     nf.least_squares([0, 1, 2], [1, 3, 5]).save(path)
    ...     nf.load(path).predict([10]).round(6)
    array([21.])
    """
    with HeldWarnings() as held:
        fit = archive.read(path, _restore)
    if held:
        warn_once(held)
    return fit


def _restore(saved: Entry) -> Fit:
    fit: Fit
    if saved["fit"] == "quantiles":
        fit = QuantilesFit.of(_one_response(saved["of"]), list(several(saved, "levels", float)))
    else:
        fit = _responses(saved) if saved["fit"] == "responses" else _one_response(saved)
    if saved["answers"] is not None:
        first = fit._first_fit
        warn_of_drift(saved["answers"], first._model, len(first._layout.all_terms))
    return fit


def _one_response(saved: Entry) -> Fit:
    common = read_rows(saved["rows"]), typed(saved, "y_name", str), typed(saved, "n_dropped", int)
    if saved["fit"] == "groups":
        return _grouped(saved, *common)
    layout = read_layout(saved["layout"])
    model = read_model(saved["model"], saved["fit"], layout.all_terms)
    return _with_matching_rows(_FITS[saved["fit"]](model, layout, *common))


def _with_matching_rows(fit: SingleFit[Any]) -> SingleFit[Any]:
    if (rows := fit._rows) is not None:
        used = rows.total if rows.used is None else np.count_nonzero(rows.used)
        require(fit._SAVES_ROWS and used == fit.n_used, "number of rows")
    return fit


def _grouped(saved: Entry, rows: RowUse | None, y_name: str, n_dropped: int) -> GroupedFit:
    groups, known = saved["groups"], dict(enumerate(map(read_layout, saved["layouts"])))
    keys = tuple(label(group["key"]) for group in groups)
    layouts = tuple(None if g["layout"] is None else known[g["layout"]] for g in groups)
    models = tuple(
        Failure(typed(group, "failure", str))
        if "failure" in group
        else read_model(group["model"], saved["of"], known[group["layout"]].all_terms)
        for group in groups
    )
    partition = None
    if rows is not None:
        order = array(saved["partition"], "order", None, dtype=np.int64)
        bounds = array(saved["partition"], "bounds", len(groups) + 1, dtype=np.int64)
        require(
            bounds[0] == 0 and (np.diff(bounds) >= 0).all() and bounds[-1] == len(order), "groups"
        )
        require(
            within(order, rows.total) and (rows.used is not None or rows.total == len(order)),
            "groups",
        )
        partition = Partition(order, bounds)
    by = Grouping(several(saved["by"], "names", str), typed(saved["by"], "named", bool), keys)
    dropped = np.array([typed(group, "n_dropped", int) for group in groups])
    fit = GroupedFit(
        _FITS[saved["of"]], by, models, layouts, dropped, partition, rows, y_name, n_dropped
    )
    require(
        len(set(keys)) == len(keys) and list(map(_with_matching_rows, fit.groups.values())),
        "groups",
    )
    return fit


def _responses(saved: Entry) -> MultiResponseFit:
    members = saved["responses"]
    fits = tuple(
        Failure(typed(member, "failure", str)) if "failure" in member else _one_response(member)
        for member in members
    )
    totals = {fit._rows and fit._rows.total for fit in fits if isinstance(fit, Fit)}
    require(len(totals) == 1, "responses")
    names, total = tuple(typed(member, "y_name", str) for member in members), totals.pop()
    named, n_dropped = typed(saved, "named", bool), typed(saved, "n_dropped", int)
    parts = fits, names, named, RowUse(total) if total else None, n_dropped
    if "cube" in saved:
        return CubeFit(*parts, read_labels(saved["cube"], len(fits), total))
    return MultiResponseFit(*parts)
