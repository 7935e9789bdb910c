"""Weights that overstate precision, as populations and survey weights do.

They still say how much each row counts. But a heavy row's noise must not be taken for signal, so
the choice of windows and the bands allow for it. A row's loudness is its weight times its variance.
"""

from typing import Any

import numpy as np

from nearfit.methods.average.blend import Blend, blend
from nearfit.methods.average.ladder import Ladder
from nearfit.methods.average.sites import Sites
from nearfit.model import Floats

_POWERS = np.linspace(0, 1, 11)[:, None]  # of the weight: 0 for precisions, 1 for equal noise
_FOR_LOUDNESS = 4.0  # in -2 log likelihood; less would often doubt true precisions
_MOST_BENDS = 2000


def loudness_of(x: Floats, y: Floats, weights: Floats) -> Floats | None:
    """The likeliest power of the weights, with a mean of 1; None for precisions. x is sorted."""
    # A light neighbour's noise would hide a heavy row's, so rows are compared with their like.
    is_heavy = weights > np.exp(np.log(weights).mean())
    triples = [
        np.lib.stride_tricks.sliding_window_view(rows, 3)[:: len(rows) // _MOST_BENDS + 1]
        for rows in (np.flatnonzero(is_heavy), np.flatnonzero(~is_heavy))
        if len(rows) >= 3
    ]
    if not triples:
        return None
    rows = np.concatenate(triples).T
    before, middle, after = x[rows]
    share = np.divide(
        after - middle, after - before, np.full(len(middle), 0.5), where=after > before
    )
    factors = np.array([share, np.full(len(share), -1.0), 1 - share])
    bends = abs((factors * y[rows]).sum(axis=0))  # each row's distance from its neighbours' chord
    if not bends.any():
        return None
    variances = (factors**2 * weights[rows].clip(1e-100) ** (_POWERS[..., None] - 1)).sum(axis=1)
    # Laplace's likelihood, which outliers sway less; halved, as neighbouring bends share rows.
    sds = np.sqrt(variances)
    scores = np.log((bends / sds).mean(axis=1)[:, None] * sds).sum(axis=1)
    if scores[0] - scores.min() < _FOR_LOUDNESS:
        return None
    loudness = weights ** _POWERS[scores.argmin(), 0]
    return loudness / loudness.mean()


def blend_loud_rows(
    x: Floats, weights: Floats, loudness: Floats, ladder: Ladder, bins: Sites, *rest: Any
) -> tuple[Blend, Sites]:
    """``blend``, with each bin's precision in place of its weight, except within the fits."""
    starts = x.searchsorted(bins.lowest)
    ladder.loudness = of_mean = np.add.reduceat(weights * loudness, starts) / bins.weight
    of_scatter = (np.add.reduceat(loudness, starts) - of_mean) / np.maximum(bins.rows - 1, 1)
    scatter = np.divide(bins.scatter, of_scatter, np.zeros(len(starts)), where=of_scatter > 0)
    precise = bins._replace(weight=bins.weight / of_mean, scatter=scatter)
    return blend(ladder, precise, *rest), bins
