"""Sorted rows summarised at each distinct x, or in narrow bins."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearfit.model import Floats, Ints

_CLEAR_EXCESS = 2.5  # standard errors; a false alarm costs only time
_ROUNDING = 1e-11
_FEWEST_IN_BIN = 10  # sites; a line through fewer absorbs what they have in common


class Sites(NamedTuple):
    """Neighbouring rows taken together, in rising order of x."""

    x: Floats  # weighted means
    y: Floats
    weight: Floats
    rows: Floats
    scatter: Floats  # the weighted sum of squares of the rows' noise about the site's mean
    lowest: Floats  # the least x of the rows


def distinct_sites(x: Floats, y: Floats, weights: Floats) -> Sites:
    """One site for each distinct value of a sorted x."""
    is_new = _is_apart(x)
    if is_new.all():
        return Sites(x, y, weights, np.broadcast_to(1.0, len(x)), np.broadcast_to(0.0, len(x)), x)
    starts = np.append(0, np.flatnonzero(is_new) + 1)
    count, weight = np.diff(starts, append=len(x)), np.add.reduceat(weights, starts)
    mean = np.add.reduceat(weights * y, starts) / weight
    scatter = np.add.reduceat(weights * (y - mean.repeat(count)) ** 2, starts)
    return Sites(x[starts], mean, weight, count.astype(float), scatter, x[starts])


def _is_apart(x: Floats) -> NDArray[np.bool_]:
    """Whether each x differs from the last. Where it is common, as with 0.1 + 0.2 and 0.3, a
    difference that is mere rounding of both the value and the range does not count."""
    gaps = np.diff(x)
    is_new, is_clear = gaps > 0, gaps > _ROUNDING * (x[-1] - x[0])
    if np.count_nonzero(is_new) - np.count_nonzero(is_clear) > len(x) // 100:
        return is_clear | (gaps > _ROUNDING * abs(x[1:]))
    return is_new


def binned(sites: Sites, most: int) -> Sites:
    """About ``most`` bins, each few in sites and short in x; or the sites, if they are as few."""
    x, y, weights = sites[:3]
    if len(x) <= 1.5 * most:
        return sites
    starts = _bin_starts(x, most)
    count = np.diff(starts, append=len(x))

    def sums(values: Floats) -> Floats:
        return np.add.reduceat(values, starts)

    weight, widths = sums(weights), x[starts + count - 1] - x[starts]
    dx = x - x[starts].repeat(count)
    dx /= np.where(widths > 0, widths, 1.0).repeat(count)
    mean_y = sums(weights * y) / weight
    dy = y - mean_y.repeat(count)
    weighted_dx = weights * dx
    mean_dx = sums(weighted_dx) / weight
    xx, xy = sums(weighted_dx * dx) - weight * mean_dx**2, sums(weighted_dx * dy)
    scatter = sums(weights * dy * dy)
    # The curve's slope across a bin is not noise: take it out, and make up its lost freedom.
    sloped = (count > 2) & (xx > 0)
    about_line = np.maximum(scatter[sloped] - xy[sloped] ** 2 / xx[sloped], 0)
    scatter[sloped] = about_line * (count[sloped] - 1) / (count[sloped] - 2)
    centres = np.minimum(x[starts] + mean_dx * widths, x[starts + count - 1])
    return Sites(
        centres, mean_y, weight, sums(sites.rows), scatter + sums(sites.scatter), x[starts]
    )


def _bin_starts(x: Floats, most: int) -> Ints:
    """Cuts at equal counts and at equal widths, around gaps, and after and before the two ends."""
    step = 4 * len(x) // (3 * most) + 1
    by_width = np.searchsorted(x, np.linspace(x[0], x[-1], most // 4, endpoint=False))
    by_count = np.arange(0, len(x) - step, step)
    gaps = np.diff(x[: by_count[-1] + step + 1]).reshape(-1, step)
    widest = gaps.argmax(axis=1)
    is_gap = 2 * gaps[np.arange(len(gaps)), widest] > x[by_count + step] - x[by_count]
    cuts = by_count, by_width, (by_count + widest + 1)[is_gap], [1, by_count[-1] + step, len(x) - 1]
    return np.unique(np.concatenate(cuts))


def hides_structure(bins: Sites, sites: Sites) -> bool:
    """Whether y varies within bins by clearly more than it does from one site to the next."""
    if len(sites.x) < _FEWEST_IN_BIN * len(bins.x):
        bins = binned(sites, len(sites.x) // _FEWEST_IN_BIN)
    freedom = len(sites.x) - len(bins.x)
    within = (bins.scatter.sum() - sites.scatter.sum()) / freedom
    return bool(within > squared_steps(sites).mean() * (1 + _CLEAR_EXCESS / np.sqrt(freedom)))


def squared_steps(sites: Sites) -> Floats:
    """From each site to the next. With no signal, each is on average the variance at weight 1."""
    steps, variances = np.diff(sites.y), 1 / sites.weight
    steps *= steps
    steps /= variances[1:] + variances[:-1]
    return steps
