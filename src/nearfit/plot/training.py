"""How a fit was arrived at: the errors of its candidates, or the cost of its descent."""

from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from nearfit.errors import InputError
from nearfit.inputs.codings import Time
from nearfit.linear.trail import DescentModel
from nearfit.model import Floats, Selection
from nearfit.plot import canvas, subjects
from nearfit.plot.subjects import Drawable, Style

_CRITERIA = {"aicc": "AICc", "gcv": "GCV", "cp": "Cp", "loo": "leave-one-out"}
_HIGHEST_SHOWN = 10  # times the best error; a wild candidate would flatten the rest


def draw_history(fit: Drawable, target: Any, style: Style) -> Axes:
    members = subjects.members_of(fit, canvas.MOST_COLOURS)
    if not isinstance(members[0].fit._model, DescentModel):
        raise InputError("Only a fit by gradient descent has a history to draw.")
    (ax,) = canvas.panels(target, 1)
    for label, member in members:
        costs = np.asarray(member.history)
        look = {"marker": "." if len(costs) <= 30 else "", "color": style.color} | style.line
        (line,) = ax.plot(np.arange(1, len(costs) + 1), costs, **look)
        canvas.label_line(line, label or style.label)
    if ax.dataLim.y1 > 20 * ax.dataLim.y0 > 0:
        ax.set_yscale("log")
    if ax.get_xscale() == "linear":
        ax.xaxis.set_major_locator(
            ticker.MaxNLocator(steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
        )
    canvas.name_axes(ax, "epoch", "cost")
    canvas.list_labelled_lines(ax, subjects.members_name(fit))
    return ax


def draw_selection(fit: Any, target: Any, style: Style) -> Axes:
    if fit._members:
        raise InputError("Each group or response made its own choice. Draw one: fit[key].plot.")
    selection = fit.selection
    if selection is None:
        raise InputError("Nothing was chosen from the data, so there is no selection to draw.")
    settings = _settings(selection)
    axes = canvas.panels(target, len(settings))
    for ax, (name, values) in zip(axes, settings.items(), strict=True):
        _draw_errors(ax, selection, name, values)
        _frame_errors(ax, selection)
        in_days = name == "bandwidth" and isinstance(fit._any_layout.codings[0], Time)
        canvas.name_axes(ax, name + " (days)" * in_days, "mean squared error" * (ax is axes[0]))
    return axes[0]


def _settings(selection: Selection) -> dict[str, Floats]:
    """What to put along the axis, for a panel each."""
    candidates, count = selection.candidates, len(selection.validation_error)
    if len(np.unique(candidates.get("degree", []))) == count:
        return {"degree": candidates["degree"]}
    if any(values.ndim > 1 for values in candidates.values()):  # a size for each column
        return {"equivalent degrees of freedom": candidates["edf"]}
    return {name: candidates[name] for name in ("span", "bandwidth", "ridge") if name in candidates}


def _draw_errors(ax: Axes, selection: Selection, name: str, values: Floats) -> None:
    """A pair of lines for each degree that was tried at these sizes."""
    counted = name == "degree"
    alike = np.zeros(len(values))
    degrees = alike if counted else selection.candidates.get("degree", alike)
    tried = np.isfinite(values) & (counted | (values > 0))
    entries = {}
    for degree in (series := np.unique(degrees[tried])):
        rows = np.flatnonzero(tried & (degrees == degree))
        rows = rows[np.argsort(values[rows], kind="stable")]
        look: Any = {"marker": ".", "markersize": 6 if len(rows) < 25 else 0}
        (line,) = ax.plot(values[rows], selection.validation_error[rows], **look)
        colour = line.get_color() if len(series) > 1 else canvas.GREY
        ax.plot(values[rows], selection.training_error[rows], ":", color=colour, **look)
        criterion = _CRITERIA.get(selection.criterion, selection.criterion)
        entries[f"{criterion}, degree {degree}" if len(series) > 1 else criterion] = line
    entries["training"] = Line2D([], [], linestyle=":", color=canvas.GREY)
    if tried[selection.chosen]:
        best = values[selection.chosen], selection.validation_error[selection.chosen]
        (entries["chosen"],) = ax.plot(*best, "o", color="k", fillstyle="none", markersize=9)
    if counted:
        ax.xaxis.set_major_locator(ticker.MaxNLocator(steps=[1, 2, 5, 10], integer=True))
    else:
        ax.set_xscale("log")
        _label_log_scale(ax.xaxis)
    canvas.add_legend(ax, list(entries.values()), list(entries), most_inside=6)


def _frame_errors(ax: Axes, selection: Selection) -> None:
    errors = selection.validation_error[np.isfinite(selection.validation_error)]
    best = selection.validation_error[selection.chosen]
    if 0 < best < errors.max(initial=0):
        lowest = np.clip(np.nanmin(selection.training_error), best / 3, best)
        highest = min(errors.max(), _HIGHEST_SHOWN * best)
        margin = (highest / lowest) ** 0.05
        ax.set_ylim(lowest / margin, highest * margin)
        if highest > 5 * lowest:
            ax.set_yscale("log")
            _label_log_scale(ax.yaxis)


def _label_log_scale(axis: Any) -> None:
    """Ordinary numbers, where the range is too short for powers of ten to say much."""
    low, high = axis.get_view_interval()
    if high < 1000 * low:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(ticker.NullFormatter())
