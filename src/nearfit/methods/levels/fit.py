"""Fits the shared curve, and a curve of its own to each cell of levels that shows a need."""

from collections.abc import Callable
from statistics import NormalDist
from typing import Any

import numpy as np

from nearfit.engine.columns import cells_of
from nearfit.errors import HeldWarnings
from nearfit.methods.levels.bins import bin_columns, level_shifts, shape_evidence, tamed
from nearfit.methods.levels.model import LevelsModel, Own
from nearfit.methods.levels.roles import Roles
from nearfit.model import Floats, Ints, Sample
from nearfit.smoothing.base import prior_weights
from nearfit.smoothing.model import LocalModel
from nearfit.smoothing.smoother import typical

_ROWS_PER_TERM = 4  # of a local plane, that a cell needs for a curve of its own
_ROWS_FOR_EDF = 500


def fit_levels(
    sample: Sample, roles: Roles, fit: Callable[[Sample], Any], robust: bool
) -> LevelsModel:
    """``fit`` smooths the inner columns."""
    x, y, weights = roles.inner(sample.x), sample.y, sample.weights
    if not roles.factors:
        return LevelsModel(sample, roles, fit(Sample(x, y, weights)), (), (), (), robust)
    codes, (bins, count) = roles.codes(sample.x), bin_columns(x[:, : len(roles.smoothed)])
    w = np.ones(len(y)) if (prior := prior_weights(sample)) is None else prior
    shifts, errors, unit = find_shifts(bins, count, codes, roles, y, w, robust)
    shifted = sum(shift[code] for shift, code in zip(shifts, codes, strict=True))
    with HeldWarnings() as held:
        shared = fit(Sample(x, y - shifted, weights))
        common, owns = shared.fitted + shifted, []
        cells = list(cells_of(codes, roles.counts))
        # As among so many cells one would reach by chance, so alike ones seldom cost a fit.
        needed = NormalDist().inv_cdf(1 - 1 / (len(cells) + 1))
        for cell, rows in cells:
            if not _ROWS_PER_TERM * (len(roles.smoothed) + 1) <= len(rows) < len(y):
                continue
            residuals = (y[rows] - common[rows]) / unit
            judged = tamed(residuals) if robust else residuals
            if shape_evidence(bins[:, rows], count, judged, w[rows]) > needed:
                own = fit(Sample(x[rows], y[rows], None if weights is None else weights[rows]))
                gaps = (own.fitted - common[rows]) / unit
                if share := _share(residuals - gaps, gaps, w[rows], _rough_edf(own), robust):
                    owns.append(Own(cell, share, own))
    return LevelsModel(sample, roles, shared, shifts, errors, tuple(owns), robust, tuple(held[:1]))


def find_shifts(
    bins: Ints, count: int, codes: Ints, roles: Roles, y: Floats, w: Floats, robust: bool
) -> tuple[tuple[Floats, ...], tuple[Floats, ...], float]:
    """Each factor's shifts and their errors, and the size of y."""
    centred = y - typical(y)
    unit = float(abs(centred).max()) or 1.0
    shifts, variances = level_shifts(bins, count, codes, roles.counts, centred / unit, w, robust)
    return tuple(unit * s for s in shifts), tuple(unit * v**0.5 for v in variances), unit


def _share(residuals: Floats, gaps: Floats, w: Floats, edf: float, robust: bool) -> float:
    """The weight of a cell's own curve that minimises Mallows' Cp, from that curve's residuals."""
    residuals = tamed(residuals) if robust else residuals
    distance, freedom = float((w * gaps * gaps).sum()), len(w) - edf
    if freedom < 1 or not distance:
        return 0.0
    noise = float((w * residuals * residuals).sum()) / freedom
    return float(np.clip(1 + ((w * residuals * gaps).sum() - noise * edf) / distance, 0, 1))


def _rough_edf(model: Any) -> float:
    """From some of the rows, where all would take as long again as the fit."""
    count = len(model.sample.y)
    if count < 2 * _ROWS_FOR_EDF or not isinstance(model, LocalModel):
        return float(model.edf)
    leverage = model.leverage_at(np.arange(0, count, count // _ROWS_FOR_EDF))
    return count * float(np.minimum(leverage, 1).mean())
