"""The path of a gradient descent, on the contours of its cost."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from nearfit.errors import InputError
from nearfit.linear.trail import DescentModel
from nearfit.model import Floats
from nearfit.plot import canvas
from nearfit.plot.subjects import Style
from nearfit.wording import listed

_CONTOURS = 9
_MOST_MARKED = 200  # epochs
_MARGIN = 0.12


def draw_path(fit: Any, target: Any, style: Style) -> Axes:
    if not isinstance(fit._first_fit._model, DescentModel):
        raise InputError("Only a fit by gradient descent has a path to draw.")
    if fit._members:
        raise InputError("Each group or response has a cost of its own. Draw one: fit[key].plot.")
    model: DescentModel = fit._model
    trail, half = model.kept_trail, model.cost_root()
    points = np.vstack([trail.start, trail.path])
    shown = _chosen_terms(model, style.terms, np.ptp(points, axis=0), half)
    # With the other terms at their best, the cost is least_cost + |u|² at bottom + u @ root.
    root = np.linalg.qr(half[shown].T).R
    names = ["coefficient of " * (t >= model.intercept) + model.names[t] for t in shown]
    points, bottom = points[:, shown], trail.bottom[shown]
    (ax,) = canvas.panels(target, 1)
    is_first = not ax.has_data()  # later descents share the first one's contours
    if len(shown) == 1:
        points, bottom = _on_parabola(ax, points, bottom, root, trail.least_cost, is_first)
    look = {"marker": "." if len(points) <= _MOST_MARKED else "", "color": style.color}
    (line,) = ax.plot(*points.T, zorder=3, **look | style.line)
    canvas.label_line(line, style.label)
    ax.plot(*points[0], "o", color=line.get_color(), zorder=3)
    ax.plot(*bottom, "+", color="k", markersize=12, zorder=4)
    if len(shown) == 2:
        _draw_contours(ax, bottom, root, trail.least_cost)
    others = len(model.names) > len(shown)
    title = "Cost with the other terms at their best" if others else ""
    canvas.name_axes(ax, names[0], names[1] if names[1:] else "cost", title)
    canvas.list_labelled_lines(ax, "")
    return ax


def _chosen_terms(model: DescentModel, given: Any, moves: Floats, half: Floats) -> list[int]:
    """By default the two slopes that moved by most standard errors, or a line's own two terms."""
    known = {model.names[term]: int(term) for term in np.flatnonzero(model.estimable)}
    if given is None:
        terms = list(known.values())
        terms = terms[1:] if len(terms) > 2 and model.intercept and terms[0] == 0 else terms
        terms = sorted(sorted(terms, key=lambda t: -moves[t] / np.abs(half[t]).max())[:2])
    else:
        names = list(given) if isinstance(given, list | tuple) else [given]
        terms = [known.get(str(name), -1) for name in dict.fromkeys(names)]
    if len(terms) not in (1, 2) or -1 in terms:
        raise InputError(
            "A path is drawn for one or two terms that the data determine; here those are "
            f"{listed(list(known)) if known else 'none'}. Got terms={given!r}."
        )
    return terms


def _on_parabola(
    ax: Axes, points: Floats, bottom: Floats, root: Floats, least: float, draws: bool
) -> tuple[Floats, Floats]:
    def lifted(values: Floats) -> Floats:
        return np.column_stack([values, least + ((values - bottom) / root[0]) ** 2])

    if draws:
        reach = (1 + _MARGIN) * np.abs(points - bottom).max()
        ax.plot(*lifted(bottom + np.linspace(-reach, reach, 201)).T, color="0.7", linewidth=1)
    return lifted(points), lifted(bottom)[0]


def _draw_contours(ax: Axes, bottom: Floats, root: Floats, least: float) -> None:
    """On a mesh of ellipses, which stays smooth however narrow the valley. It fills the view."""
    for earlier in [part for part in ax.collections if part.get_gid() == __name__]:
        earlier.remove()
    drawn = np.vstack([line.get_xydata() for line in ax.lines])
    low, high = drawn.min(axis=0), drawn.max(axis=0)
    sizes = np.maximum(high - low, np.linalg.norm(root, axis=0) * np.sqrt(least) / 10)
    margin = (2 * _MARGIN) * np.where(sizes > 0, sizes, 1.0)
    x, y = np.array([low - margin, high + margin]).T
    corners = np.array([[a, b] for a in x for b in y])
    farthest = np.linalg.norm((corners - bottom) @ np.linalg.inv(root), axis=1).max()
    radii = farthest * np.linspace(0, 1, _CONTOURS + 2) ** 1.5
    angles = np.linspace(0, 2 * np.pi, 2001)
    mesh = bottom + radii[:, None, None] * (
        np.column_stack([np.cos(angles), np.sin(angles)]) @ root
    )
    excess = np.broadcast_to(radii[:, None] ** 2, mesh.shape[:2])
    contours = ax.contour(*mesh.T, excess.T, radii[1:-1] ** 2, colors="0.7", linewidths=0.8)
    contours.set_gid(__name__)
    ax.set(xlim=x, ylim=y)
    ax.clabel(contours, fmt=lambda above: f"{least + above:.4g}", fontsize="x-small", colors="0.4")
