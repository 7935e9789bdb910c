"""Rows of a binomial or Poisson fit, as a picture should show them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from nearfit.model import Floats

_FEWEST_BINS, _MOST_BINS = 5, 40
_DOT_AREA = 26.0  # for a bin with the mean weight


def observed(fit: Any) -> Floats:
    """y, on the scale of a curve that is drawn for an exposure of 1."""
    if not getattr(fit._model, "has_exposure", False):
        return fit.y
    used = fit._kept_rows.used
    rates = np.full(len(fit.y), np.nan)
    rates[slice(None) if used is None else used] = fit._model.sample.y / fit._model.sample.x[:, -1]
    return rates


def suits_bins(fit: Any) -> bool:
    """Whether the rows would be two lines of dots."""
    return getattr(fit, "family", None) == "binomial" and not np.any(fit.y % 1 > 0)


def draw_rates(ax: Axes, x: Floats, fit: Any, color: Any) -> None:
    """The share of events in bins of about equal weight, which never split tied x."""
    is_used = np.isfinite(x) & np.isfinite(fit.y) & (fit.weights > 0)
    x, y, weights = x[is_used], fit.y[is_used], fit.weights[is_used]
    count = int(np.clip(len(x) ** 0.4, _FEWEST_BINS, _MOST_BINS))
    edges = np.unique(x)
    if len(edges) > 2 * count:
        edges = np.unique(np.quantile(x, np.arange(count) / count, method="lower"))
    bins = edges.searchsorted(x, "right") - 1
    weight, x_sums, events = (np.bincount(bins, weights * part) for part in (1.0, x, y))
    areas = _DOT_AREA * np.clip(weight / weight.mean(), 0.25, 4)
    ax.scatter(x_sums / weight, events / weight, areas, color=color, linewidths=0, zorder=2)
