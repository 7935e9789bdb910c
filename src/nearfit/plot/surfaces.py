"""Fits on two columns, as contours under the points. A panel for each group or response."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from nearfit.model import Floats
from nearfit.plot import canvas, grids, subjects
from nearfit.plot.subjects import Drawable, Member, Style

MOST_SURFACES = 9
_STEPS = 60
_MOST_DOTS = 2_000
_LEAST_REACH = 3  # cells of the grid: gaps between rows of about twice this are filled
_NEIGHBOURS = 4  # the distance to so many is the spacing of the rows


class Surface(NamedTuple):
    axes: list[NDArray[Any]]
    heights: Floats  # (second, first), NaN far from the rows
    rows: list[NDArray[Any]]


def draw_surfaces(fit: Drawable, target: Any, style: Style) -> Axes:
    members = subjects.members_of(fit, MOST_SURFACES)
    surfaces = [_surface(member.fit, style) for member in members]
    axes = canvas.panels(target, len(members))
    shares_a_scale = fit._MEMBERS_ARE != "responses"
    for ax, member, surface in zip(axes, members, surfaces, strict=True):
        filled = _draw(ax, member, surface, _levels(surfaces if shares_a_scale else [surface]))
        if not shares_a_scale or ax is axes[-1]:
            _add_bar(filled, axes if shares_a_scale else [ax], member.fit.y_name)
    return axes[0]


def draw_surface(ax: Axes, fit: Any, style: Style) -> None:
    """One surface among panels of other kinds."""
    surface = _surface(fit, style)
    _add_bar(_draw(ax, Member("", fit), surface, _levels([surface])), [ax], fit.y_name)


def _add_bar(filled: Any, axes: list[Axes], name: str) -> None:
    bar = axes[0].figure.colorbar(filled, ax=axes)
    bar.outline.set_visible(False)  # type: ignore[operator]
    canvas.name_axes(bar.ax, y=name)


def _surface(fit: Any, style: Style) -> Surface:
    extent = subjects.extent_of(fit, style)
    axes = [_widened(grids.evenly_spaced(values, _STEPS)) for values in extent.values()]
    mesh = np.meshgrid(*axes)
    shown = np.ones(mesh[0].shape, bool)
    if style.x is None and not fit._IS_LINEAR:
        shown = _near_rows(axes, list(extent.values()))
    heights = np.full(shown.shape, np.nan)
    heights[shown] = fit.predict({name: m[shown] for name, m in zip(extent, mesh, strict=True)})
    rows = list(fit.x_columns.values()) if fit.has_rows and style.points else []
    return Surface(axes, heights, rows)


def _widened(axis: NDArray[Any]) -> NDArray[Any]:
    """Contours need an area, even where a column is constant."""
    if len(axis) > 1:
        return axis
    return axis + np.array([-1, 1]) * (max(abs(axis[0]) / 20, 1) if axis.dtype.kind == "f" else 1)


def _near_rows(axes: list[NDArray[Any]], columns: list[NDArray[Any]]) -> NDArray[np.bool_]:
    shares = np.array([(x - a[0]) / (a[-1] - a[0]) for x, a in zip(columns, axes, strict=True)])
    shares = shares[:, np.isfinite(shares).all(axis=0)]
    first, second = (shares * [[len(axis) - 1] for axis in axes]).round().astype(int)
    empty = np.ones((len(axes[1]), len(axes[0])), bool)
    empty[second, first] = False
    held = np.argwhere(~empty)
    if len(held) <= _NEIGHBOURS:
        return np.ones(empty.shape, bool)
    # The spacing is that among the rows, so an empty region does not widen it.
    spacing = np.quantile(KDTree(held).query(held, [_NEIGHBOURS + 1])[0], 0.9)
    reach = max(_LEAST_REACH, spacing)
    padding = int(2 * reach) + 1  # so that the picture's edge does not count as near the rows
    distances = ndimage.distance_transform_edt(np.pad(empty, padding, constant_values=True))
    # Close the gaps between rows, without growing their outline by as much.
    is_inside = ndimage.distance_transform_edt(distances <= 1.5 * reach) > reach
    return is_inside[padding:-padding, padding:-padding]


def _levels(surfaces: list[Surface]) -> Any:
    heights = np.concatenate([surface.heights.ravel() for surface in surfaces])
    return ticker.MaxNLocator(12).tick_values(np.nanmin(heights), np.nanmax(heights))


def _draw(ax: Axes, member: Member, surface: Surface, levels: Floats) -> Any:
    fit = member.fit
    scales = [
        canvas.scale_for(axis, name, values, fit.time_zone)
        for axis, name, values in zip((ax.xaxis, ax.yaxis), fit.x_names, surface.axes, strict=True)
    ]
    grid = [place(values) for place, values in zip(scales, surface.axes, strict=True)]
    filled = ax.contourf(*grid, surface.heights, levels, cmap="viridis")
    ax.contour(*grid, surface.heights, levels, colors="white", linewidths=0.4, linestyles="solid")
    if surface.rows:
        rows = len(surface.rows[0])
        some = np.random.default_rng(0).choice(rows, min(rows, _MOST_DOTS), replace=False)
        x, y = (place(values[some]) for place, values in zip(scales, surface.rows, strict=True))
        ax.scatter(x, y, s=np.interp(len(some), (50, 2000), (10, 2)), c="k", alpha=0.4, lw=0)
    canvas.name_axes(ax, title=canvas.shortened(member.label))
    return filled
