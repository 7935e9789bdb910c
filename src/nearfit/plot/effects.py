"""Fits on many columns: a panel varies each one, and holds the others at typical values."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from nearfit.errors import InputError
from nearfit.model import Floats
from nearfit.plot import canvas, grids, subjects
from nearfit.plot.subjects import Columns, Drawable, Style

MOST_PANELS = 12
_STEPS = 60
_MOST_ROWS = 1_500  # each costs a prediction in every panel


def draw_effects(fit: Drawable, target: Any, style: Style) -> Axes:
    if subjects.count_members(fit) > 1:
        raise InputError("With several columns and no rows, draw one fit at a time: fit[key].plot.")
    fit = subjects.members_of(fit, 1)[0].fit
    extent = subjects.extent_of(fit, style)
    centre = {name: grids.typical(values) for name, values in extent.items()}
    names = _strongest(fit, extent, centre)
    axes = canvas.panels(target, len(names))
    rows = _some_rows(fit) if fit.has_rows and style.points else None
    for ax, name in zip(axes, names, strict=True):
        _draw_effect(ax, fit, name, grids.evenly_spaced(extent[name], _STEPS), centre, rows, style)
    canvas.share_heights(axes)
    for ax in axes:
        canvas.name_axes(ax, y="")
    canvas.name_heights(axes, subjects.response_name(fit))
    if len(extent) > 1:
        share = f"{len(names)} strongest of {len(extent):,}; " * (len(names) < len(extent))
        canvas.name_axes(axes[0], title=f"{share}others at typical values".capitalize())
    return axes[0]


def _along(centre: Columns, name: str, values: Any) -> Columns:
    return {key: value.repeat(len(values)) for key, value in centre.items()} | {name: values}


def _strongest(fit: Drawable, extent: Columns, centre: Columns) -> list[str]:
    """The columns that move the fit most, in their own order."""
    if len(extent) <= MOST_PANELS:
        return list(extent)
    sweeps = [_along(centre, name, grids.evenly_spaced(x, 5)) for name, x in extent.items()]
    values = fit.predict({name: np.concatenate([s[name] for s in sweeps]) for name in extent})
    stops = np.cumsum([len(sweep[name]) for sweep, name in zip(sweeps, extent, strict=True)])
    ranges = [np.ptp(part) for part in np.split(values, stops[:-1])]
    return [fit.x_names[place] for place in sorted(np.argsort(ranges)[-MOST_PANELS:])]


def _some_rows(fit: Drawable) -> tuple[Columns, Floats]:
    """The x and residuals of some rows. A local fit need not be computed at all the others."""
    columns = fit.x_columns
    used = np.flatnonzero(grids.is_present(next(iter(columns.values()))))
    some = np.random.default_rng(0).choice(used, min(len(used), _MOST_ROWS), replace=False)
    x = {name: values[some] for name, values in columns.items()}
    return x, fit.y[some] - fit.predict(x)


def _draw_effect(
    ax: Axes,
    fit: Drawable,
    name: str,
    grid: Any,
    centre: Columns,
    rows: tuple[Columns, Floats] | None,
    style: Style,
) -> None:
    place = canvas.scale_for(ax.xaxis, name, grid, fit.time_zone)
    points = _along(centre, name, grid)
    if rows is not None:  # partial residuals: each row, moved to the typical values of the others
        x, residuals = rows[0][name], rows[1]
        jitter = np.random.default_rng(0).uniform(-0.2, 0.2, len(x)) if grids.is_label(x) else 0
        canvas.draw_points(ax, place(x) + jitter, fit.predict(_along(centre, name, x)) + residuals)
    band = style.band_of(fit, points)
    values = fit.predict(points) if band is None else band.fit
    look = {"color": style.color} | style.line
    canvas.draw_estimate(ax, place(grid), values, band, grids.is_label(grid), **look)
