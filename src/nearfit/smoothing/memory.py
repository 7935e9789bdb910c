"""Noise with a memory along x, measured from the spectrum of the residuals.

A curve's variance is set by the noise at the low frequencies that it lets through. Those are gone
from the residuals, so an AR(2) spectrum is fitted to the rest and read off below them. The fit is
on log scales, where a sharp cycle such as the seasons is one stray band among many.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft, special

from nearfit.model import Floats, Ints

_LEAST_CORRELATION, _CLEAR_CORRELATION = 0.1, 2.5  # the second is in standard errors
_CUT_PER_EDF = 1.25  # a smoother absorbs 2 tr(L) - tr(L'L) cosines
_FEWEST_SITES, _MOST_CUT = 10, 0.4  # beyond these, residuals cannot show a memory
_BAND_RATIO, _FEWEST_IN_BAND = 1.25, 4
_MISFIT = 0.3  # the sd of a real log spectrum about the model's; it keeps high bands from ruling
_STRAY_DF = 5.0  # of the t distribution of a band about the spectrum
_LEAST_FREEDOM = 5.0
# The grid of partial autocorrelations. A second of 0 is an AR(1), and one near -1 a cycle.
_FIRST = np.tanh(np.linspace(0, 5, 36))[:, None]
_SECOND = np.array([0.0, 0.5, 0.25, -0.25, -0.5, -0.7, -0.85, -0.95])[:, None, None]
_PRIOR = np.where(_SECOND[..., 0] == 0, 20.0, 1.0)
_WITHIN_BAND = np.array([1, 3, 5])[:, None] / 6


class Memory(NamedTuple):
    correlation: float = 0.0  # of neighbouring residuals
    curve_factor: float = 1.0  # the curve's variance over that under independence
    noise_factor: float = 1.0  # the noise's variance over that seen in the residuals
    freedom: float = math.inf  # of ``curve_factor``


def has_memory(residuals: Floats, edf: float) -> bool:
    """Whether neighbours agree beyond chance, given that smoothing alone makes them disagree."""
    products, total = residuals[1:] * residuals[:-1], float(np.square(residuals).sum())
    if not _is_measurable(residuals, edf):
        return False
    seen, chance = float(products.sum()) / total, math.sqrt(np.square(products).sum()) / total
    cut = _CUT_PER_EDF * edf / len(residuals)
    return seen + cut >= max(_LEAST_CORRELATION, _CLEAR_CORRELATION * chance)


def measure_memory(residuals: Floats, edf: float) -> Memory:
    """Average over a grid of spectra, each weighted by its likelihood."""
    if not _is_measurable(residuals, edf):
        return Memory()
    count, cut = len(residuals), _CUT_PER_EDF * edf
    total = float(np.square(residuals).sum())
    powers = fft.dct(residuals, norm="ortho") ** 2 * ((count - cut) / total)
    edges = _band_edges(math.ceil(cut), count)
    halves = np.diff(edges) / 2
    logs = np.log(np.add.reduceat(powers, edges[:-1]) / 2 + 1e-300) - special.digamma(halves)
    precision = 1 / (special.polygamma(1, halves) + _MISFIT**2)

    def log_spectra(starts: Floats | Ints, widths: Floats | Ints) -> Floats:
        """By second and first partial autocorrelation, and band."""
        z = np.exp(1j * np.pi / count * (starts + _WITHIN_BAND * widths))[:, None, None]
        return np.log((abs(1 - _FIRST * (1 - _SECOND) * z - _SECOND * z * z) ** -2).mean(axis=0))

    spectra = log_spectra(edges[:-1], np.diff(edges))
    misses, weights = logs - spectra, np.broadcast_to(precision, spectra.shape)
    for _ in range(4):
        level = (weights * misses).sum(axis=-1) / weights.sum(axis=-1)
        squares = precision * (misses - level[..., None]) ** 2
        weights = precision * (_STRAY_DF + 1) / (_STRAY_DF + squares)
    passed = log_spectra(np.zeros(1), np.array([cut / 2]))[..., 0]
    cost = (_STRAY_DF + 1) / 2 * np.log1p(squares / _STRAY_DF).sum(axis=-1)
    cost += np.maximum(passed - spectra[..., 0], 0)  # what rises unseen is more likely the curve
    chances = _PRIOR * np.exp(cost.min() - cost)
    mean = float(np.average(level + passed, weights=chances))
    doubts = (level + passed - mean) ** 2 + 1 / weights.sum(axis=-1)
    doubt = float(np.average(doubts, weights=chances))
    factor, seen = max(math.exp(mean), 1.0), float((residuals[1:] * residuals[:-1]).sum()) / total
    return Memory(seen, factor, 1 + (factor - 1) * edf / count, max(2 / doubt, _LEAST_FREEDOM))


def _is_measurable(residuals: Floats, edf: float) -> bool:
    count = len(residuals)
    is_long = count >= _FEWEST_SITES and _CUT_PER_EDF * edf <= _MOST_CUT * count
    return is_long and bool(residuals.any())


def _band_edges(first: int, count: int) -> Ints:
    edges = [first]
    while (edge := max(round(edges[-1] * _BAND_RATIO), edges[-1] + _FEWEST_IN_BAND)) < count:
        edges.append(edge)
    return np.array([*edges[: max(len(edges) - 1, 1)], count])
