"""The default curve under weights that span orders of magnitude, and under long memory."""

import numpy as np
import pytest
from scipy.signal import lfilter

import nearfit as nf
from nearfit.methods.average.loudness import loudness_of

WEIGHTS = {
    "alternating": lambda rng, n: np.tile([1000.0, 1.0], n // 2),
    "populations": lambda rng, n: 1e6 * rng.lognormal(0, 1.5, n),
}


def weighted_wave(kind, rows, power, rng):
    """The noise's variance goes as the weight to the minus ``power``."""
    x, weights = np.sort(rng.uniform(size=rows)), WEIGHTS[kind](rng, rows)
    noise = 0.3 * rng.normal(size=rows) * (weights / weights.mean()) ** (-power / 2)
    return x, np.sin(7 * x) + noise, weights


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("power", [0, 1])
@pytest.mark.parametrize("rows", [300, 2000])
@pytest.mark.parametrize("kind", WEIGHTS)
def test_neither_heavy_nor_light_rows_are_chased(kind, rows, power, robust, rng):
    x, y, weights = weighted_wave(kind, rows, power, rng)
    fit = nf.smooth(x, y, weights=weights, robust=robust)
    curve, _, lower, upper = fit.interval()
    assert fit.edf < 20 and np.mean((curve - np.sin(7 * x)) ** 2) < 6 / rows
    assert np.mean((lower < np.sin(7 * x)) & (np.sin(7 * x) < upper)) > 0.8


@pytest.mark.parametrize("kind", WEIGHTS)
def test_loudness_tells_precisions_from_other_weights(kind, rng):
    assert loudness_of(*weighted_wave(kind, 1000, 1, rng)) is None
    x, y, weights = weighted_wave(kind, 1000, 0, rng)
    power = np.polyfit(np.log(weights), np.log(loudness_of(x, y, weights)), 1)[0]
    assert power == pytest.approx(1, abs=0.11)


def test_weights_that_are_no_precisions_still_say_whose_mean_it_is(rng):
    x, y, weights = weighted_wave("alternating", 400, 0, rng)
    fit = nf.smooth(x, y + (weights == 1), weights=weights)
    assert abs(np.mean(fit.fitted - np.sin(7 * x))) < 0.1


@pytest.mark.parametrize(("rows", "correlation"), [(1000, 0.97), (4000, 0.99)])
def test_long_memory_is_not_taken_for_signal(rows, correlation, rng):
    series = lfilter([1], [1, -correlation], rng.normal(size=(16, rows + 500)))[:, 500:]
    fits = [nf.smooth(np.arange(rows), y) for y in series]
    covered = [(band.lower < 0) & (band.upper > 0) for band in (fit.interval() for fit in fits)]
    assert np.median([fit.edf for fit in fits]) < 15 and np.mean(covered) > 0.8


def test_spikes_in_slow_noise_raise_no_bumps():
    economics = pytest.importorskip("plotnine.data").economics
    fit = nf.smooth("date", "psavert", data=economics)
    around = economics.psavert.rolling(13, center=True, min_periods=1)
    assert fit.noise == "autocorrelated" and fit.edf < 50
    assert fit.fitted.between(around.min() - 0.5, around.max() + 0.5).all()
