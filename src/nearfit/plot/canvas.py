"""Figures, axes, plain text and clouds of points: what all the pictures share."""

import datetime as dt
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from dateutil import tz  # type: ignore[import-untyped]
from matplotlib import colors, dates, rcParams, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from numpy.typing import NDArray

from nearfit.errors import InputError
from nearfit.model import Floats, Interval
from nearfit.plot.grids import is_label

# Names are the user's text: a dollar sign in one is not the start of a formula.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
GREY = "0.45"
MOST_DOTS = 20_000
MOST_COLOURS = 10

_LABELLED = "nearfit"
_SIZE = (7.0, 4.3)
_PANEL_SIZE = (3.7, 2.9)
_STRIP_HEIGHT = 1.6
_LONGEST_LABEL = 40
_MOST_TICKS = 25
_DENSITY_CELLS = (260, 160)
_DENSITY_GREYS = colors.LinearSegmentedColormap.from_list("density", ["0.84", "0.52"])
_TIME_UNITS = {"days": "D", "hours": "h", "minutes": "m", "seconds": "s", "ms": "ms", "µs": "us"}

Scale = Callable[[NDArray[Any]], Floats]


def panels(target: Any, count: int) -> list[Axes]:
    """Axes to draw on. Given axes are used as they are, or their place is shared out."""
    if isinstance(target, Axes) and count == 1:
        return [target]
    across = count if count <= 3 else 2 if count == 4 else 3
    size = _SIZE if count == 1 else np.multiply(_PANEL_SIZE, (across, math.ceil(count / across)))
    return _laid_out(target, count, across, size)


def stack(target: Any, count: int) -> list[Axes]:
    """Panels one above the other, which share the x axis of the last."""
    axes = _laid_out(target, count, 1, (_SIZE[0] + 1, _STRIP_HEIGHT * count))
    for ax in axes[:-1]:
        ax.sharex(axes[-1])
        ax.tick_params(labelbottom=False)
        ax.xaxis.offsetText.set_visible(False)
    return axes


def _laid_out(target: Any, count: int, across: int, size: Any) -> list[Axes]:
    down = math.ceil(count / across)
    if isinstance(target, Axes) and (place := target.get_subplotspec()) is not None:
        figure: Any = target.figure
        grid = place.subgridspec(down, across)
        target.set_subplotspec(grid[0])
        return [target, *(figure.add_subplot(grid[i]) for i in range(1, count))]
    figure = _figure(target, size)
    axes = [figure.add_subplot(down, across, i + 1) for i in range(count)]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    return axes


def _figure(target: Any, size: Any) -> Any:
    if target is None:
        from matplotlib import pyplot

        return pyplot.figure(figsize=size, layout="constrained")
    if not isinstance(target, FigureBase):
        raise InputError(f"ax must be matplotlib subplot axes or a figure; got {target!r:.60}.")
    if isinstance(target, Figure) and _has_default_size(target):
        target.set_size_inches(size)
    return target


def _has_default_size(figure: Figure) -> bool:
    return np.array_equal(figure.get_size_inches(), rcParams["figure.figsize"])


def name_axes(ax: Axes, x: str | None = None, y: str | None = None, title: str = "") -> None:
    for axis, name in ((ax.xaxis, x), (ax.yaxis, y)):
        if name is not None:
            axis.set_label_text(name, **PLAIN)
            _spell_out_numbers(axis)
    if title:
        ax.set_title(title, loc="left", fontsize="medium", **PLAIN)


def _spell_out_numbers(axis: Any) -> None:
    """Prices read better in full than as multiples of 1e6."""
    formatter = axis.get_major_formatter()
    if type(formatter) is ticker.ScalarFormatter:
        formatter.set_powerlimits((-5, 8))


def scale_for(axis: Any, name: str, values: NDArray[Any], zone: str | None = None) -> Scale:
    """Label an axis for a column, and return the way from its values to positions."""
    place: Scale = np.asarray
    if is_label(values):
        place = _label_scale(axis, values)
    elif values.dtype.kind == "M":
        place = _date_scale(axis, zone)
    elif values.dtype.kind == "m":
        length = np.nanmax(np.abs(values))
        ticks = {word: np.timedelta64(1, code) for word, code in _TIME_UNITS.items()}  # type: ignore[call-overload]
        unit = next((word for word, tick in ticks.items() if length >= 3 * tick), "µs")
        name, place = f"{name} ({unit})", lambda times: times / ticks[unit]
    axis.set_label_text(name, **PLAIN)
    _spell_out_numbers(axis)
    return place


def _time_zone(name: str | None) -> dt.tzinfo | None:
    """From the name that pandas, polars or Arrow gave it. matplotlib would misread an offset."""
    if name is None:
        return None
    if found := re.fullmatch(r"pytz\.FixedOffset\((-?\d+)\)", name):
        return dt.timezone(dt.timedelta(minutes=int(found[1])))
    if found := re.fullmatch(r"tzoffset\(.*, (-?\d+)\)", name):
        return dt.timezone(dt.timedelta(seconds=int(found[1])))
    if found := re.fullmatch(r"(?:UTC)?([+-]\d\d:\d\d)", name):
        return dt.datetime.strptime(found[1], "%z").tzinfo
    return tz.gettz(name.removeprefix("tzfile('").removesuffix("')"))


def _date_scale(axis: Any, zone_name: str | None) -> Scale:
    zone = _time_zone(zone_name)
    locator = dates.AutoDateLocator(tz=zone)
    axis.axis_date(zone)
    axis.set_major_locator(locator)
    axis.set_major_formatter(dates.ConciseDateFormatter(locator, tz=zone))
    return dates.date2num


def fit_dates_to_a_panel(axis: Any) -> None:
    """Fewer ticks than a whole figure has room for."""
    locator = axis.get_major_locator()
    locator.minticks, locator.maxticks = 3, dict.fromkeys(locator.maxticks, 7)


def leave_out_years(axis: Any) -> None:
    """For an axis of dates that stands for every year."""
    formatter = axis.get_major_formatter()
    formatter.show_offset, formatter.zero_formats[1] = False, "%b"


def _label_scale(axis: Any, levels: NDArray[Any]) -> Scale:
    places = {level: float(place) for place, level in enumerate(levels)}
    shown = levels[:: math.ceil(len(levels) / _MOST_TICKS)]
    names = [shortened(str(level)) for level in shown]
    is_crowded = axis.axis_name == "x" and len(names) * max(map(len, names)) > 30
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    slant |= {"fontsize": "x-small"} if is_crowded and len(names) > 12 else {}
    axis.set_ticks([places[level] for level in shown], names, **PLAIN, **slant)
    return lambda values: np.array([places.get(value, np.nan) for value in values.tolist()])


def shortened(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"


def label_line(line: Any, label: str | None) -> None:
    if label is not None:
        line.set(label=label, gid=_LABELLED)


def list_labelled_lines(ax: Axes, title: str = "") -> None:
    """A legend of the lines named so far, by this picture and by earlier ones on the same axes."""
    if lines := [line for line in ax.lines if line.get_gid() == _LABELLED]:
        add_legend(ax, lines, [str(line.get_label()) for line in lines], title)


def add_legend(
    ax: Axes, handles: Sequence[Any], labels: Sequence[str], title: str = "", most_inside: int = 4
) -> None:
    """Many entries stand beside the axes, where they hide nothing."""
    where: dict[str, Any] = {"loc": "best", "framealpha": 0.85, "edgecolor": "none"}
    if len(handles) > most_inside:
        where = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    # The labels go in afterwards: matplotlib drops any that begins with an underscore.
    legend = ax.legend(handles, ["?"] * len(handles), fontsize="small", alignment="left", **where)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=shortened(label), **PLAIN)
    legend.set_title(title)
    legend.get_title().set(fontsize="small", **PLAIN)


def draw_points(ax: Axes, x: Floats, y: Floats, color: Any = GREY, among: int = 0) -> None:
    """Dots that fade as they multiply, or their density where they would be a solid blot."""
    finite = np.isfinite(x) & np.isfinite(y)
    if not finite.all():
        x, y = x[finite], y[finite]
    if len(x) > MOST_DOTS:
        return _draw_density(ax, x, y)
    crowd = math.log10(max(among, len(x), 1))
    size, alpha = np.interp(crowd, (1.5, 4.3), (18, 2)), np.interp(crowd, (1.5, 4.3), (0.7, 0.25))
    ax.scatter(x, y, s=size, color=color, alpha=alpha, linewidths=0, rasterized=crowd > 3.5)
    return None


def _draw_density(ax: Axes, x: Floats, y: Floats) -> None:
    (column, x_edges), (row, y_edges) = map(_binned, (x, y), _DENSITY_CELLS)
    across, down = _DENSITY_CELLS
    counts = np.bincount(row * across + column, minlength=across * down).reshape(down, across)
    mesh = ax.pcolormesh(
        x_edges,
        y_edges,
        np.ma.masked_equal(counts, 0),
        cmap=_DENSITY_GREYS,
        norm=colors.PowerNorm(0.5, 1, max(np.quantile(counts[counts > 0], 0.995), 2)),
        rasterized=True,
        zorder=0.5,
    )
    mesh.sticky_edges.x.clear()
    mesh.sticky_edges.y.clear()


def _binned(values: Floats, cells: int) -> tuple[NDArray[np.intp], Floats]:
    low, high = values.min(), values.max()
    if low == high:
        low, high = low - max(abs(low), 1) / 20, high + max(abs(low), 1) / 20
    places = ((values - low) / (high - low) * cells).astype(np.intp)
    return np.minimum(places, cells - 1, out=places), np.linspace(low, high, cells + 1)


def draw_band(ax: Axes, x: Floats, lower: Floats, upper: Floats, color: Any) -> None:
    """A band that widens the view only so far: across a gap in the data it may be huge."""
    seen = ax.dataLim.frozen()
    ax.fill_between(x, lower, upper, color=color, alpha=0.25, linewidth=0, zorder=1.5)
    room = seen.height / 2
    if np.isfinite(room) and room > 0:
        ax.dataLim.intervaly = np.clip(ax.dataLim.intervaly, seen.y0 - room, seen.y1 + room)


def draw_estimate(
    ax: Axes, x: Floats, values: Floats, band: Interval | None, are_levels: bool, **look: Any
) -> Any:
    """A curve in its band, or for levels dots on bars. Returns the line."""
    usual: Any = {"marker": "o", "linestyle": ""} if are_levels else {"linewidth": 1.8}
    (line,) = ax.plot(x, values, zorder=3, **usual | look)
    if band is not None and are_levels:
        ax.vlines(x, band.lower, band.upper, color=line.get_color(), linewidth=2)
    elif band is not None:
        draw_band(ax, x, band.lower, band.upper, line.get_color())
    return line


def share_heights(axes: Sequence[Axes]) -> None:
    """One scale, which shows the panels that matter most."""
    limits = [limit for ax in axes for limit in ax.get_ylim()]
    for ax in axes:
        ax.set_ylim(min(limits), max(limits))


def name_heights(axes: Sequence[Any], name: str) -> None:
    """On the first panel, and on each that starts a row."""
    for ax in axes:
        if ax is axes[0] or ax.get_subplotspec().is_first_col():
            name_axes(ax, y=name)
