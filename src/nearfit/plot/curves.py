"""Fits on one axis: points, curve and band, in a colour for each group, response or level."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import NDArray

from nearfit.inputs import dates
from nearfit.inputs.codings import Time
from nearfit.inputs.sizes import axis_of
from nearfit.model import Floats
from nearfit.plot import canvas, grids, rates, subjects
from nearfit.plot.canvas import GREY, MOST_COLOURS, MOST_DOTS, Scale
from nearfit.plot.subjects import Columns, Drawable, Style

MOST_CURVES = 500
_STEPS = 800
_STEPS_IN_A_CROWD = 80


class Curve(NamedTuple):
    label: str
    fit: Any
    extent: NDArray[Any]  # the x to cover
    fixed: Columns  # the level of the fit's other column, if it has one
    rows: tuple[NDArray[Any], Floats] | None

    def points(self, name: str, grid: NDArray[Any]) -> Columns:
        return {name: grid} | {key: level.repeat(len(grid)) for key, level in self.fixed.items()}


class Cycle(NamedTuple):
    """One turn of a periodic fit, in x's own units."""

    start: Any
    period: Any
    words: str

    @property
    def is_within_a_year(self) -> bool:
        return isinstance(self.start, np.datetime64) and self.period <= np.timedelta64(366, "D")

    def fold(self, curve: Curve) -> Curve:
        def wrapped(x: NDArray[Any]) -> NDArray[Any]:
            return self.start + (x - self.start) % self.period

        extent = np.append(wrapped(curve.extent), [self.start, self.start + self.period])
        rows = curve.rows and (wrapped(curve.rows[0]), curve.rows[1])
        return curve._replace(extent=extent, rows=rows)


def draw_curves(fit: Drawable, target: Any, style: Style) -> Axes:
    curves, total = list(_curves(fit, style)), subjects.count_members(fit)
    name, *others = sorted(fit.x_names, key=lambda name: name in curves[0].fixed)
    (ax,), title = canvas.panels(target, 1), name
    if cycle := _cycle(curves) if style.x is None else None:
        curves = [cycle.fold(curve) for curve in curves]
        title = f"{name}, folded onto one cycle of {cycle.words}"
    place = canvas.scale_for(ax.xaxis, title, curves[0].extent, fit.time_zone)
    if cycle and cycle.is_within_a_year:
        canvas.leave_out_years(ax.xaxis)
    canvas.name_axes(ax, y=_height_name(fit, style, is_time=curves[0].extent.dtype.kind in "mM"))
    if len(curves) > MOST_COLOURS:
        _draw_crowd(ax, curves, name, place, style)
        total, noun = (
            (len(curves), f"levels of {others[0]}") if others else (total, fit._MEMBERS_ARE)
        )
        share = f"{len(curves):,} of " * (len(curves) < total)
        canvas.name_axes(ax, title=f"{share}{total:,} {noun}")
        return ax
    _draw_each(ax, curves, name, place, style)
    canvas.list_labelled_lines(ax, others[0] if others else subjects.members_name(fit))
    return ax


def grids_of(fit: Drawable, style: Style) -> list[NDArray[Any]]:
    """The x at which each of a few curves is drawn."""
    curves = list(_curves(fit, style))
    if cycle := _cycle(curves) if style.x is None else None:
        curves = [cycle.fold(curve) for curve in curves]
    return [grids.fine_grid(curve.extent, _STEPS) for curve in curves]


def _cycle(curves: list[Curve]) -> Cycle | None:
    """The first cycle, if the fit is periodic and its rows cover more than one."""
    fit = curves[0].fit
    if not (length := getattr(fit._model, "period", None)):
        return None
    layout, x = fit._layout, np.concatenate([curve.extent for curve in curves])
    coding, x = layout.codings[0], x[grids.is_present(x)]
    period = dates.as_duration(length * coding.unit) if isinstance(coding, Time) else length
    if x.max() - x.min() <= period:
        return None
    start = x.min() if x.dtype.kind == "M" or coding.origin else 0 * period
    return Cycle(start, period, axis_of(layout).length(length))


def _height_name(fit: Drawable, style: Style, is_time: bool) -> str:
    name = subjects.response_name(fit)
    for part in fit._any_layout.carried:
        name += f" per unit of {part.layout.names[0]}" * (part.option == "exposure")
    return style.change_in(name, "day" if is_time else "unit") if style.derivative else name


def _curves(fit: Drawable, style: Style) -> Iterator[Curve]:
    for label, member in subjects.members_of(fit, MOST_CURVES):
        extent = subjects.extent_of(member, style)
        flag = subjects.flag_of(member, style)
        name, *others = sorted(extent, key=lambda n: n == flag or grids.is_label(extent[n]))
        x = None
        if member.has_rows and style.points and not style.derivative:
            x = extent if style.x is None else member.x_columns
        y: Any = x and rates.observed(member)
        if not others:
            yield Curve(label, member, extent[name], {}, x and (x[name], y))  # type: ignore[arg-type]
            continue
        labels = others[0]
        for level in grids.evenly_spaced(extent[labels], 2):
            covered = extent[name][extent[labels] == level] if style.x is None else extent[name]
            rows = x and (x[name][x[labels] == level], y[x[labels] == level])
            words = f"{level:g}" if flag else str(level)
            fixed = {labels: np.array([level], extent[labels].dtype)}
            yield Curve(words, member, covered, fixed, rows)  # type: ignore[arg-type]


def _draw_each(ax: Axes, curves: list[Curve], name: str, place: Scale, style: Style) -> None:
    lines, bands = [], []
    for curve in curves:
        grid = grids.fine_grid(curve.extent, _STEPS)
        points = curve.points(name, grid)
        band = style.band_of(curve.fit, points)
        values = style.curve_of(curve.fit, points) if band is None else band.fit
        look: Any = {"linewidth": 1.8, "marker": "_" if len(grid) == 1 else "", "markersize": 20}
        (line,) = ax.plot(place(grid), values, color=style.color, zorder=3, **look | style.line)
        canvas.label_line(line, style.label_for(curve.label))
        lines.append(line)
        bands.append(band)
    _draw_rows(ax, curves, place, [line.get_color() for line in lines] if lines[1:] else None)
    for line, band in zip(lines, bands, strict=True):
        if band is not None:
            canvas.draw_band(ax, line.get_xdata(), band.lower, band.upper, line.get_color())  # type: ignore[arg-type]


def _draw_rows(ax: Axes, curves: list[Curve], place: Scale, colours: list[Any] | None) -> None:
    clouds = [curve.rows for curve in curves if curve.rows is not None]
    if clouds and all(rates.suits_bins(curve.fit) for curve in curves):
        for curve, colour in zip(curves, colours or [GREY], strict=False):
            if curve.rows is not None and not curve.fixed:
                rates.draw_rates(ax, place(curve.rows[0]), curve.fit, colour)
        return
    total = sum(len(y) for _, y in clouds)
    if colours is not None and total <= MOST_DOTS:
        for (x, y), colour in zip(clouds, colours, strict=False):
            canvas.draw_points(ax, place(x), y, colour, among=total)
    elif clouds:
        x, y = map(np.concatenate, zip(*clouds, strict=True))
        canvas.draw_points(ax, place(x), y, GREY)


def _draw_crowd(ax: Axes, curves: list[Curve], name: str, place: Scale, style: Style) -> None:
    """Too many curves to name: thin lines, shaded in the order of their keys, with no bands."""
    _draw_rows(ax, curves, place, None)
    paths = []
    for curve in curves:
        grid = grids.fine_grid(curve.extent, _STEPS_IN_A_CROWD)
        paths.append(
            np.column_stack([place(grid), style.curve_of(curve.fit, curve.points(name, grid))])
        )
    crowd = np.log10(len(paths))
    look: dict[str, Any] = {"color": style.color}
    if style.color is None:
        look = {"array": np.arange(len(paths)), "cmap": "viridis", "clim": (0, 1.15 * len(paths))}
    look |= {"linewidth": np.interp(crowd, (1, 2.7), (1.3, 0.5))}
    look |= {"alpha": np.interp(crowd, (1, 2.7), (0.9, 0.35))}
    ax.add_collection(LineCollection(paths, zorder=3, **look | style.line))
    ax.autoscale_view()
