"""Several quantiles on one axis: a fan that darkens towards the median."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from nearfit.plot import subjects
from nearfit.plot.curves import draw_curves, grids_of
from nearfit.plot.subjects import Style

_MOST_FANS = 4  # more would hide each other
_MOST_LABELS, _LABEL_HEIGHT = 11, 0.04  # the latter is a share of the axis
_THIN = 0.8
_DARKEST = 0.4  # the opacity of all the layers together


def draw_fans(fit: Any, target: Any, style: Style) -> Axes:
    """A fan for each group. Its shading lies between quantiles, so no bands are drawn."""
    levels, (name,) = sorted(fit.quantile), fit.x_names
    middle = min(levels, key=lambda level: abs(level - 0.5))
    if len(levels) == 1 or subjects.count_members(fit[middle]) > _MOST_FANS:
        return draw_curves(fit, target, style)
    ax = draw_curves(fit[middle], target, replace(style, band=False))
    keys = list(fit[middle]._members) or [None]
    drawn = zip(keys, ax.lines[-len(keys) :], grids_of(fit[middle], style), strict=True)
    for key, centre, grid in drawn:
        members = {level: fit[level] if key is None else fit[level][key] for level in levels}
        x, colour = np.asarray(centre.get_xdata()), centre.get_color()
        curves = [members[level].predict({name: grid}) for level in levels]
        layers = len(levels) // 2
        if middle != 0.5 and style.linewidth is None:  # only a median stands out
            centre.set_linewidth(_THIN)
        for lower, upper in zip(curves[:layers], curves[::-1], strict=False):
            ax.fill_between(x, lower, upper, color=colour, alpha=_DARKEST / (layers + 1), lw=0)
        for level, values in zip(levels, curves, strict=True):
            if level != middle:
                ax.plot(x, values, color=colour, linewidth=_THIN, zorder=3)
        if len(keys) == 1:
            _label_ends(ax, x[-1], levels, [values[-1] for values in curves])
    return ax


def _label_ends(ax: Axes, x: Any, levels: list[float], heights: list[float]) -> None:
    """Labels that would overlap are moved apart, about their own mean height."""
    steps = _LABEL_HEIGHT * np.ptp(ax.get_ylim()) * np.arange(len(levels))
    if len(levels) > _MOST_LABELS:
        return
    up = np.maximum.accumulate(heights - steps)
    down = np.minimum.accumulate((heights - steps)[::-1])[::-1]
    for level, height in zip(levels, (up + down) / 2 + steps, strict=True):
        text = f"{100 * level:g}%"
        ax.annotate(text, (x, height), (3, 0), textcoords="offset points", va="center", size=8)
