"""The test of a linear fit against a smooth.

A smooth's own residuals flatter it if its size was chosen from them, and it need not contain the
linear fit. So the linear fit is extended by slow waves in the smooth's columns, as many as the
smooth has degrees of freedom. For a chosen size several counts are tried, and the p-value pays for
each (Baraud, Huet and Laurent 2003).
"""

import math
from itertools import chain, combinations_with_replacement, count, islice
from typing import NamedTuple

import numpy as np

from nearfit.errors import InputError
from nearfit.linear.model import LinearModel
from nearfit.model import AUTOCORRELATED, INDEPENDENT, Anova, Floats, Ints

_FEWEST_TRIED, _MOST_WAVES = 32, 256
_MOST_ROWS = 10_000  # more are averaged in runs of neighbours, over which no wave changes much
_NOVEL = 1e-4  # the least share of a wave's length that must lie outside the earlier terms
_WAVES_AS_SIGNAL = 4  # in judging autocorrelation: more would take up the noise's slow swings
# The window in which the noise is gauged, as a share of the rows and at least so many of them, and
# its floor as a share of the usual. Less of each gains power, and rejects too often on rare events.
_NOISE_SHARE, _NOISE_ROWS, _NOISE_FLOOR = 0.06, 5.0, 0.05


class Alternative(NamedTuple):
    """What the test takes from the smooth."""

    x: Floats
    edf: float
    is_chosen: bool
    noise: str
    period: float | None


def compare(line: LinearModel, smooth: Alternative) -> Anova:
    rows, places = line.training_rows, _places(smooth)
    weights = np.ones(line.count) if rows.weights is None else rows.weights / rows.weights.max()
    residuals = rows.residuals / (np.abs(rows.residuals).max() or 1.0)
    table = np.vstack([places.T, residuals, line.basis.expand(rows.checked_x())])
    table, weights = _condensed(table, weights, places, smooth.noise)
    places, table = table[: places.shape[1]].T, table[places.shape[1] :]
    counts = _wave_counts(smooth, len(weights) - line.rank)
    table = np.vstack([table, _waves(places, counts[-1], bool(smooth.period))]) * np.sqrt(weights)
    terms = line.basis.size
    if smooth.noise == AUTOCORRELATED:
        table = _whitened(table, terms + _WAVES_AS_SIGNAL)
    table = table / _noise_sd(table[: terms + 1], places[-table.shape[1] :])
    basis, sources = _orthonormal(table[1:], terms)
    own = int(np.sum(sources < terms))
    sizes = sorted({int(np.sum(sources < terms + waves)) for waves in counts} - {own})
    sizes = [size for size in sizes if size < table.shape[1]]
    if not sizes:
        raise InputError(
            "The linear fit leaves the smooth nothing to add, as x has too few distinct values. "
            "Give the linear fit fewer terms."
        )
    if line.residual_norm <= 1e-13 * line.total_norm:  # what is left is rounding
        return Anova(math.nan, math.nan, float(sizes[0] - own), float(line.count - sizes[0]))
    best = min((_test(table[0], basis[:size], own) for size in sizes), key=lambda t: (t.p, -t.f))
    return best._replace(p=-math.expm1(len(sizes) * math.log1p(-best.p)) if best.p < 1 else 1.0)


def _places(smooth: Alternative) -> Floats:
    """Each column on [0, 1], halfway between its own scale and that of its ranks."""
    if smooth.period:
        return smooth.x % smooth.period / smooth.period
    places = []
    for column in smooth.x.T:
        values, site = np.unique(column, return_inverse=True)
        scaled = (values - values[0]) / (np.ptp(values) or 1.0)
        places.append((scaled + np.linspace(0, 1, len(values)))[site] / 2)
    return np.column_stack(places)


def _condensed(table: Floats, weights: Floats, places: Floats, noise: str) -> tuple[Floats, Floats]:
    """The rows in order of x. Tied ones become one if they share noise, and so do long runs."""
    cells = np.floor(places[:, :-1] * _MOST_ROWS ** (1 / places.shape[1]))
    order = np.lexsort([*places.T, *cells.T])
    table, weights, starts = table[:, order], weights[order], np.arange(len(order))
    if noise != INDEPENDENT:
        starts = np.flatnonzero(np.append(True, np.diff(places[order], axis=0).any(axis=1)))
    starts = starts[:: -(-len(starts) // _MOST_ROWS)]
    totals = np.add.reduceat(weights, starts)
    return np.add.reduceat(table * weights, starts, axis=1) / totals, totals


def _wave_counts(smooth: Alternative, spare_rows: int) -> list[int]:
    fewest = math.comb(smooth.x.shape[1] + 2, 2) - 1  # enough to bend in every direction
    most = max(min(spare_rows // 2, _MOST_WAVES), 1)
    if not smooth.is_chosen:
        waves = max(round(smooth.edf) - 1, fewest)
        return [min(waves + waves % 2 * bool(smooth.period), most)]
    most = min(most, max(_FEWEST_TRIED, round(2 * smooth.edf)))
    return [fewest << k for k in range(most.bit_length()) if fewest << k <= most] or [most]


def _waves(places: Floats, number: int, is_periodic: bool) -> Floats:
    """Products of cosines, the slowest first; on a cycle, cosines and sines."""
    if is_periodic:
        harmonic, is_sine = np.divmod(np.arange(number)[:, None], 2)
        return np.cos(math.tau * ((harmonic + 1) * places.T - is_sine / 4))
    columns = range(places.shape[1])
    terms = chain.from_iterable(combinations_with_replacement(columns, k) for k in count(1))
    return np.array(
        [
            math.prod(np.cos(math.pi * term.count(c) * places[:, c]) for c in set(term))
            for term in islice(terms, number)
        ]
    )


def _whitened(table: Floats, terms: int) -> Floats:
    """Less each row's share of the one before, for the AR(1) that the first terms leave."""
    basis, _ = _orthonormal(table[1 : terms + 1], terms)
    left = table[0] - basis @ table[0] @ basis
    seen = float(left[1:] @ left[:-1]) / (float(left @ left) or 1.0)
    # Too low a value would pass noise for a bend, so this adds its bias and one standard error.
    bias = (len(basis) * (1 + seen) + 2 * seen) / len(left)
    correlation = min(seen + bias + math.sqrt((1 - seen**2) / len(left)), 1.0)
    return table[:, 1:] - correlation * table[:, :-1]


def _noise_sd(table: Floats, places: Floats) -> Floats:
    """Roughly, from the linear fit's residuals. It only gains power: the test does not trust it."""
    squares, variances = _line_fit(table)[0], np.ones(len(places))
    anchors, width = np.linspace(0, 1, 33), max(_NOISE_SHARE, _NOISE_ROWS / len(places))
    for column in places.T:
        _, site, counts = np.unique(column, return_inverse=True, return_counts=True)
        ranks = (counts.cumsum() - counts / 2)[site] / len(site)
        near = np.exp(-(((ranks - anchors[:, None]) / width) ** 2) / 2)
        local = near @ (squares / variances) / near.sum(axis=1)
        variances *= np.interp(ranks, anchors, local / (local.mean() or 1.0) + _NOISE_FLOOR)
    # A far row that pulls the line would otherwise swamp the test with its own doubt.
    squares, leverage = _line_fit(table / np.sqrt(variances))
    pull = leverage * squares / np.maximum(1 - leverage, _NOVEL) ** 2
    return np.sqrt(variances * (1 + pull / (squares.mean() or 1.0)))


def _line_fit(table: Floats) -> tuple[Floats, Floats]:
    """The squared residuals of the first row on the others, and the leverages."""
    basis, _ = _orthonormal(table[1:], len(table))
    return (table[0] - basis @ table[0] @ basis) ** 2, np.einsum("ji,ji->i", basis, basis)


def _orthonormal(terms: Floats, given: int) -> tuple[Floats, Ints]:
    """Gram-Schmidt, and the terms that added something. The first ``given`` need add less."""
    basis, sources = np.empty(terms.shape), list[int]()
    for source, term in enumerate(terms):
        known, rest = basis[: len(sources)], term
        for _ in range(2):
            rest = rest - known @ rest @ known
        if (length := np.linalg.norm(rest)) > np.linalg.norm(term) * _NOVEL ** (
            1 + (source < given)
        ):
            basis[len(sources)] = rest / length
            sources.append(source)
    return basis[: len(sources)], np.array(sources)


def _test(y: Floats, basis: Floats, own: int) -> Anova:
    """F for the terms after the first ``own``, with Satterthwaite's freedom for unequal noise."""
    from scipy.special import fdtrc

    added, effects, left = basis[own:], basis @ y, len(y) - len(basis)
    free = 1 - np.einsum("ji,ji->i", basis, basis)
    squares = (y - effects @ basis) ** 2
    # A row that the waves all but fit shows little of its noise, so the linear fit speaks for it.
    line_free = np.maximum(1 - np.einsum("ji,ji->i", basis[:own], basis[:own]), _NOVEL)
    by_line = ((y - effects[:own] @ basis[:own]) / line_free) ** 2
    variances = squares + (1 - free) * (squares + (1 - free) * by_line)
    shares = np.einsum("ji,ji->i", added, added) * variances
    expected, covariance = float(shares.sum()), (added * variances) @ added.T
    if not expected:
        return Anova(math.inf, 0.0, float(len(added)), float(left))
    chance = 2 / 3 * float(shares @ shares)  # what the squares' own scatter adds to the next sum
    df_num = expected**2 / max(float(np.vdot(covariance, covariance)) - chance, 1e-300)
    df_num = min(df_num, float(len(added)))
    df_den = left * min(2 * expected**2 / (len(y) * chance), 1.0)
    f = float(effects[own:] @ effects[own:]) / expected
    return Anova(f, float(fdtrc(df_num, df_den, f)), df_num, df_den)
