"""A decomposition as a stack: the series, its trend, each season and the remainder."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from nearfit.errors import InputError
from nearfit.model import Floats
from nearfit.plot import canvas, grids, subjects
from nearfit.plot.canvas import GREY, MOST_COLOURS
from nearfit.plot.subjects import Style

_WIDEST_BRIDGE = 0.005  # of the axis; a line is broken at any longer gap
_GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.6, "zorder": 1}


def draw_decomposition(fit: Any, target: Any, style: Style) -> Axes:
    if style.derivative:
        raise InputError("A decomposition has no derivative to plot.")
    members, total = subjects.members_of(fit, MOST_COLOURS), subjects.count_members(fit)
    first, (name,) = members[0].fit, fit.x_names
    seasons = [label.replace("_", "\n", 1).replace("_", " ") for label in first._season_names]
    heights = subjects.response_name(fit), "trend", *(seasons if seasons[1:] else ["seasonal"])
    axes = canvas.stack(target, len(heights) + 1)
    place = canvas.scale_for(axes[-1].xaxis, name, first.x, fit.time_zone)
    for ax, height in zip(axes, (*heights, "remainder"), strict=True):
        canvas.name_axes(ax, y=height)
    axes[-1].axhline(0, **_GUIDE)
    for label, member in members:
        times, parts = _in_time_order(member, style)
        _draw_parts(axes, place(times), parts, label, style)
    if len(members) < total:
        canvas.name_axes(axes[0], title=f"{len(members):,} of {total:,} {fit._MEMBERS_ARE}")
    canvas.list_labelled_lines(axes[0], subjects.members_name(fit))
    return axes[0]


def _in_time_order(fit: Any, style: Style) -> tuple[NDArray[Any], Floats]:
    """The times, and a column for each panel."""
    times = fit.x
    is_drawn = grids.is_present(times)
    if style.x is not None:
        (ends,) = subjects.extent_of(fit, style).values()
        is_drawn &= (ends.min() <= times) & (times <= ends.max())
    rows = np.flatnonzero(is_drawn)[times[is_drawn].argsort()]
    return times[rows], np.column_stack([fit.y, fit.trend, fit.seasonal, fit.residuals])[rows]


def _draw_parts(axes: list[Axes], x: Floats, parts: Floats, label: str, style: Style) -> None:
    if len(gaps := np.diff(x)):
        breaks = 1 + np.flatnonzero(gaps > max(_WIDEST_BRIDGE * gaps.sum(), 1.5 * gaps.min()))
        x, parts = np.insert(x, breaks, np.nan), np.insert(parts, breaks, np.nan, axis=0)
    colour, thin = style.color, np.interp(np.log10(len(x) or 1), (2, 4), (1.2, 0.4))
    for panel, (ax, part) in enumerate(zip(axes, parts.T, strict=True)):
        look: Any = {"linewidth": 1.8 if panel == 1 else thin} | style.line
        (line,) = ax.plot(x, part, color=colour, **look)
        if not panel:
            colour = line.get_color()
            canvas.label_line(line, style.label_for(label))
