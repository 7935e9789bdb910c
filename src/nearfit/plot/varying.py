"""Coefficients that vary: a curve or a map for each."""

import math
from typing import Any

import numpy as np
from matplotlib import colors
from matplotlib.axes import Axes

from nearfit.errors import InputError
from nearfit.plot import canvas, grids, subjects
from nearfit.plot.subjects import Member, Style

MOST_PANELS = 12
_STEPS = 400
_MOST_PLACES = 20_000
_WILD_ERROR = 5.0  # times the median one
_CLIPPED = 0.01  # of the places at each end of a colour scale, so that a wild few do not set it


def draw_varying(fit: Any, target: Any, style: Style) -> Axes:
    is_curve = len(fit._first_fit.over_names) == 1
    members = subjects.members_of(fit, canvas.MOST_COLOURS)
    if not is_curve and subjects.count_members(fit) > 1:
        raise InputError("Maps show one fit at a time: use fit[key].plot().")
    names = list(dict.fromkeys(name for _, member in members for name in member.names))
    axes = canvas.panels(target, min(len(names), MOST_PANELS))
    panels = dict(zip(names, axes, strict=False))
    for place, member in enumerate(members):
        if is_curve:
            _draw_curves(panels, member, style, style.color or f"C{place}")
        else:
            _draw_maps(panels, member.fit, style)
    for name, ax in panels.items():
        is_cut = ax is axes[-1] and len(names) > len(axes)
        more = f" ({len(names) - len(axes)} more not shown)" * is_cut
        canvas.name_axes(ax, title=canvas.shortened(name) + more)
    canvas.list_labelled_lines(axes[-1], subjects.members_name(fit))
    return axes[0]


def _draw_curves(panels: dict[str, Axes], member: Member, style: Style, colour: Any) -> None:
    fit = member.fit
    ((name, values),) = fit.over_columns.items()
    if style.x is not None:
        (values,) = fit._over.decode(fit._over.encode(fit._over.read(style.x))).values()
    grid, zone = grids.fine_grid(values, _STEPS), getattr(fit._axes[0], "zone", None)
    band = fit.coefficient_interval(grid, style.level or 0.95)
    for term, coef, se, lower, upper in zip(fit.names, *(part.T for part in band), strict=True):
        if (ax := panels.get(term)) is not None:
            x = canvas.scale_for(ax.xaxis, name, grid, zone)(grid)
            seen = ax.dataLim.frozen()
            look: dict[str, Any] = {"linewidth": 1.8} | style.line
            (line,) = ax.plot(x, coef, color=colour, zorder=3, **look)
            _frame(ax, seen, coef, se)
            canvas.label_line(line, style.label_for(member.label))
            if style.has_band:
                canvas.draw_band(ax, x, lower, upper, colour)


def _frame(ax: Axes, seen: Any, coef: Any, se: Any) -> None:
    """Keep the view from following all but undetermined values, such as a record's first."""
    known = np.isfinite(coef) & np.isfinite(se)
    if known.any():
        sound = coef[known & (se <= _WILD_ERROR * np.median(se[known]))]
        ax.dataLim.intervaly = min(seen.y0, sound.min()), max(seen.y1, sound.max())


def _draw_maps(panels: dict[str, Axes], fit: Any, style: Style) -> None:
    """A dot for each row, so that empty regions stay blank. Undetermined ones are grey crosses."""
    columns = list(fit.over_columns.items())[:2]
    rows = np.flatnonzero(grids.is_present(columns[0][1]))
    rows = np.random.default_rng(0).choice(rows, min(len(rows), _MOST_PLACES), replace=False)
    size = np.interp(math.log10(len(rows)), (2, 3, 4.3), (36, 12, 2))
    for ax, coef in zip(panels.values(), np.asarray(fit.coef)[rows].T, strict=False):
        x, y = (
            canvas.scale_for(axis, name, values[rows])(values[rows])
            for axis, (name, values) in zip((ax.xaxis, ax.yaxis), columns, strict=True)
        )
        known = ~np.isnan(coef)
        look: dict[str, Any] = {"s": size, "rasterized": len(rows) > 3_000}
        ax.scatter(x[~known], y[~known], c="0.7", marker="x", linewidths=0.5, **look)
        if known.any():
            look |= {"alpha": style.alpha, "linewidths": 0} | _colouring(coef[known])
            dots = ax.scatter(x[known], y[known], c=coef[known], **look)
            ax.figure.colorbar(dots, ax=ax, shrink=0.8).outline.set_visible(False)  # type: ignore[operator]
        if np.ndim(fit._model.bandwidth) == 0:
            latitude = min(abs(np.median(y)), 80) * fit.lonlat
            ax.set_aspect(1 / math.cos(math.radians(latitude)), adjustable="datalim")
            ax.locator_params(nbins=4)


def _colouring(coef: Any) -> dict[str, Any]:
    """Two hues about 0 where the sign changes."""
    low, high = np.quantile(coef, [_CLIPPED, 1 - _CLIPPED])
    if low < 0 < high:
        return {"cmap": "coolwarm", "norm": colors.CenteredNorm(0, max(-low, high))}
    return {"cmap": "viridis", "norm": colors.Normalize(low, high)}
