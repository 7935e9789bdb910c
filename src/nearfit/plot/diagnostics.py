"""Pictures of the residuals, which show what a fit has missed."""

import sys
from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from nearfit.errors import InputError
from nearfit.model import Floats
from nearfit.plot import canvas, subjects
from nearfit.plot.subjects import Style

_GUIDE: dict[str, Any] = {"color": "0.2", "linewidth": 0.8, "linestyle": "--", "zorder": 2}
_ROWS_IN_A_BIN = 25
_MOST_BINS = 30
_MOST_QUANTILES = 1_000


class _Sampled(NamedTuple):
    """Stands in for a fit that would be slow to work out at all its rows."""

    y: Floats
    fitted: Floats
    residuals: Floats
    weights: Floats
    leverage: Floats
    edf: float
    sigma: float


def _residuals(ax: Axes, fit: Any, style: Style) -> None:
    _cloud_with_trend(ax, _values(fit, "fitted"), _values(fit, "residuals"), style)
    ax.axhline(0, **_GUIDE)
    canvas.name_axes(ax, f"fitted {subjects.response_name(fit)}", "residual")


def _qq(ax: Axes, fit: Any, style: Style) -> None:
    scores = _by_member(fit, _standardised)
    scores = np.sort(scores[np.isfinite(scores)])
    expected = special.ndtri((np.arange(len(scores)) + 0.5) / max(len(scores), 1))
    if len(scores) > _MOST_QUANTILES:  # even along the axis, which keeps every point of the tails
        steps = np.linspace(expected[0], expected[-1], _MOST_QUANTILES)
        kept = np.unique(np.searchsorted(expected, steps))
        expected, scores = expected[kept], scores[kept]
    canvas.draw_points(ax, expected, scores, style.color or "C0")
    ax.axline((0, 0), slope=1, **_GUIDE)
    canvas.name_axes(ax, "normal quantile", "standardised residual")


def _scale(ax: Axes, fit: Any, style: Style) -> None:
    sizes = np.sqrt(np.abs(_by_member(fit, _standardised)))
    _cloud_with_trend(ax, _by_member(fit, attrgetter("fitted")), sizes, style)
    canvas.name_axes(ax, f"fitted {subjects.response_name(fit)}", "√|standardised residual|")


def _leverage(ax: Axes, fit: Any, style: Style) -> None:
    canvas.draw_points(ax, _by_member(fit, attrgetter("leverage")), _by_member(fit, _standardised))
    ax.axhline(0, **_GUIDE)
    ax.locator_params("x", nbins=5)
    canvas.name_axes(ax, "leverage", "standardised residual")


def _observed(ax: Axes, fit: Any, style: Style) -> None:
    fitted, name = _values(fit, "fitted"), subjects.response_name(fit)
    if 1 < subjects.count_members(fit) <= canvas.MOST_COLOURS and len(fitted) <= canvas.MOST_DOTS:
        members = subjects.members_of(fit, canvas.MOST_COLOURS)
        for place, (_, one) in enumerate(members):
            x, y = _values(one, "fitted"), _values(one, "y")
            canvas.draw_points(ax, x, y, f"C{place}", among=len(fitted))
        labels = [member.label for member in members]
        canvas.add_legend(ax, ax.collections[-len(members) :], labels, subjects.members_name(fit))
    else:
        canvas.draw_points(ax, fitted, _values(fit, "y"), style.color or canvas.GREY)
    ends = [np.nanmin(fitted), np.nanmax(fitted)]
    ax.plot(ends, ends, **_GUIDE)
    canvas.name_axes(ax, f"fitted {name}", f"observed {name}")


def _picture(*panels: Callable[[Axes, Any, Style], None]) -> Callable[[Any, Any, Style], Axes]:
    def draw(fit: Any, target: Any, style: Style) -> Axes:
        if not fit.has_rows:
            raise InputError("This fit keeps no training rows, so it has no residuals to draw.")
        axes = canvas.panels(target, len(panels))
        for ax, panel in zip(axes, panels, strict=True):
            panel(ax, fit, style)
            if _is_sampled(fit, needs_leverage=panel not in (_residuals, _observed)):
                canvas.name_axes(ax, title="A sample of the rows")
        return axes[0]

    return draw


draw_residuals = _picture(_residuals)
draw_qq = _picture(_qq)
draw_scale = _picture(_scale)
draw_leverage = _picture(_leverage)
draw_observed = _picture(_observed)
draw_diagnostics = _picture(_residuals, _qq, _scale, _leverage)


def _flat(values: Any) -> Floats:
    return np.asarray(values, float).ravel()


def _by_member(fit: Any, measure: Callable[[Any], Any]) -> Floats:
    members = subjects.members_of(fit, sys.maxsize)
    return np.concatenate([_flat(measure(_shown(member.fit))) for member in members])


def _values(fit: Any, member: str) -> Floats:
    """At every row, unless the fitted values would be slow."""
    if _is_sampled(fit, needs_leverage=False):
        return _by_member(fit, attrgetter(member))
    return _flat(getattr(fit, member))


def _is_sampled(fit: Any, needs_leverage: bool) -> bool:
    if fit._first_fit._IS_LINEAR or len(fit.x_names) == 1:
        return False
    return any(
        (needs_leverage or not getattr(one._model, "is_fitted_unasked", True)) and one._glance
        for _, one in subjects.members_of(fit, sys.maxsize)
    )


def _shown(fit: Any) -> Any:
    if not (glance := fit._glance):
        return fit
    (_, y, weights), rows, fitted = fit._model.sample, glance.rows, glance.fitted
    weights = np.ones(len(rows)) if weights is None else weights[rows]
    return _Sampled(
        y[rows], fitted, y[rows] - fitted, weights, glance.leverage, glance.edf, glance.sigma
    )


def _standardised(fit: Any) -> Floats:
    """One model's residuals in units of their standard deviation, as in R's ``rstandard``."""
    weights = np.where(fit.weights > 0, fit.weights, np.nan)
    leverage = 0.0 if np.isnan(fit.edf) else _flat(fit.leverage)
    with np.errstate(all="ignore"):  # a row that a fit passes through has no residual to judge
        return _flat(fit.residuals) * np.sqrt(weights / (1 - leverage)) / fit.sigma


def _cloud_with_trend(ax: Axes, x: Floats, y: Floats, style: Style) -> None:
    """The trend joins the means of bins of equal count."""
    finite = np.isfinite(x) & np.isfinite(y)
    x, y = x[finite], y[finite]
    canvas.draw_points(ax, x, y)
    bins = min(int(np.sqrt(len(x) / _ROWS_IN_A_BIN) * 2), _MOST_BINS)
    if bins < 3:
        return
    places = np.searchsorted(np.quantile(x, np.arange(1, bins) / bins), x)
    counts = np.bincount(places)
    means = [np.bincount(places, values)[counts > 0] / counts[counts > 0] for values in (x, y)]
    ax.plot(*means, color=style.color or "C0", zorder=3, **style.line)
