"""Bands: the textbook one exactly, the default one by small seeded simulations."""

from pathlib import Path

import numpy as np
import oracle
import pandas as pd
import pytest
from scipy import signal, stats

import nearfit as nf

GRID = np.linspace(0.01, 0.99, 50)
ZONES = [GRID < 0.15, abs(GRID - 0.35) < 0.06, abs(GRID - 0.65) < 0.1, GRID > 0.9]


def curve(x):
    return np.exp(-(((x - 0.55) / 0.08) ** 2)) - 2.5 * np.exp(-(((x - 0.35) / 0.07) ** 2))


def noise_sd(x):
    return 0.05 + 0.5 * np.exp(-(((x - 0.6) / 0.25) ** 2))


def fits(fit_to, rng, n=300, runs=100, correlation=0.0):
    for _ in range(runs):
        x, noise = np.sort(rng.uniform(size=n)), rng.normal(size=n)
        for row in range(1, n if correlation else 0):
            noise[row] = correlation * noise[row - 1] + np.sqrt(1 - correlation**2) * noise[row]
        yield fit_to(x, curve(x) + noise_sd(x) * noise)


def covers(band, target):
    return (band.lower <= target) & (target <= band.upper)


@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize("derivative", [0, 1])
def test_the_textbook_band_is_the_textbook_formula(columns, derivative, rng):
    x, y = rng.uniform(size=(400, columns)), rng.normal(size=400)
    weights = rng.uniform(1, 9, 400)
    options = {"kernel": "tricube", "span": 0.5, "degree": 1, "weights": weights}
    fit, queries = nf.smooth(x, y, **options), x[:9] + 0.01
    band = fit.interval(queries, level=0.9, method="textbook", derivative=derivative)
    rows = np.array([oracle.operator(x, x0, **options) for x0 in queries])
    rows = rows[:, 1:] if derivative else rows[:, :1]
    se = fit.sigma * np.sqrt(rows**2 @ (1 / weights)).squeeze()
    freedom = weights @ fit.residuals**2 / fit.sigma**2
    np.testing.assert_allclose(band.se, se, rtol=1e-8)
    np.testing.assert_allclose(band.upper - band.fit, stats.t.ppf(0.95, freedom) * se, rtol=1e-8)


def test_the_corrected_error_is_a_sandwich_and_the_bias_against_the_next_degree(rng):
    x, y = rng.uniform(size=(400, 2)), rng.normal(size=400)
    size = {"kernel": "gaussian", "bandwidth": 0.2}
    own, pilot = (
        np.array([oracle.operator(x, x0, degree=degree, **size)[0] for x0 in x])
        for degree in (1, 2)
    )
    variances = (y - pilot @ y) ** 2 / ((np.eye(400) - pilot) ** 2).sum(axis=1)
    rows = 1 / (own**2).sum(axis=1)
    variance = (rows * (own**2 @ variances) + 6 * variances.mean() / rows) / (rows + 6)
    trust = np.minimum(2 / np.sqrt(rows * (pilot**2).sum(axis=1)), 1)
    se = np.sqrt(variance + (trust * ((own - pilot) @ y)) ** 2)
    fit = nf.smooth(x, y, bandwidth=0.2)
    band = fit.interval(x)
    np.testing.assert_allclose(band.se, se, rtol=1e-7)
    np.testing.assert_allclose(band.upper - band.fit, stats.t.ppf(0.975, rows + 6) * se, rtol=1e-4)
    np.testing.assert_allclose(band.upper + band.lower, 2 * band.fit, atol=1e-12)
    np.testing.assert_allclose(fit.interval(x[:200]).upper, band.upper[:200], atol=1e-5)


@pytest.mark.parametrize(
    "fit_to",
    [nf.smooth, lambda x, y: nf.smooth(x, y, span=0.15), lambda x, y: nf.lowess(x, y, span=0.15)],
    ids=["automatic", "span", "lowess"],
)
def test_bands_cover_in_every_zone_under_unequal_noise(fit_to, rng):
    confidence, prediction, whole = [], [], []
    for fit in fits(fit_to, rng):
        band = fit.interval(GRID)
        np.testing.assert_array_equal(band.fit, fit.predict(GRID))
        assert covers(band, band.fit).all()
        confidence.append(covers(band, curve(GRID)))
        new = curve(GRID) + noise_sd(GRID) * rng.normal(size=GRID.size)
        prediction.append(covers(fit.interval(GRID, kind="prediction"), new))
        whole.append(covers(fit.interval(GRID, kind="simultaneous"), curve(GRID)).all())
    for covered in np.mean(confidence, axis=0), np.mean(prediction, axis=0):
        assert 0.93 <= covered.mean() <= 0.97
        assert min(covered[zone].mean() for zone in ZONES) >= 0.9
    assert np.mean(whole) >= 0.9


def test_bands_cover_the_derivative(rng):
    slope = (curve(GRID + 1e-6) - curve(GRID - 1e-6)) / 2e-6
    made = fits(lambda x, y: nf.smooth(x, y, span=0.2), rng, runs=60)
    covered = np.mean([covers(fit.interval(GRID, derivative=1), slope) for fit in made])
    assert 0.93 <= covered <= 0.98


def test_bands_widen_for_dependent_noise_and_only_then(rng):
    def given(x, y):
        return nf.smooth(x, y, span=0.1)

    dependent = list(fits(given, rng, n=600, runs=40, correlation=0.7))
    assert np.mean([covers(fit.interval(GRID), curve(GRID)) for fit in dependent]) >= 0.88
    assert all("autocorrelated" in fit.summary() for fit in dependent)
    assert sum("autocorrelated" in fit.summary() for fit in fits(given, rng, 600, 40)) <= 2


def test_bands_cover_under_dependent_noise_in_short_series(rng):
    made = fits(lambda x, y: nf.smooth(x, y, span=0.15), rng, n=150, correlation=0.7)
    assert np.mean([covers(fit.interval(GRID), curve(GRID)) for fit in made]) >= 0.88


def test_prediction_bands_follow_the_noise_along_a_straight_line(rng):
    x = rng.uniform(size=3000)
    fit = nf.smooth(x, x + (0.1 + x) * rng.normal(size=x.size))
    band = fit.interval([0.2, 0.8], kind="prediction")
    np.testing.assert_allclose(band.upper - band.lower, 2 * 1.96 * np.array([0.3, 0.9]), rtol=0.15)


def test_bands_cover_a_surface(rng):
    covered = []
    for _ in range(15):
        x = rng.uniform(size=(700, 2))
        truth = np.sin(5 * x[:, 0]) * np.cos(3 * x[:, 1])
        fit = nf.smooth(x, truth + (0.1 + 0.4 * x[:, 0]) * rng.normal(size=700), bandwidth=0.1)
        covered.append(covers(fit.interval(x), truth).mean())
    assert 0.92 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (2, {"kind": "simultaneous"}, "one column"),
        (1, {"kind": "prediction", "derivative": 1}, "no prediction band"),
        (1, {"derivative": 2}, "degree=2"),
        (1, {"kind": "credible"}, "kind must be"),
    ],
)
def test_impossible_bands_are_refused(columns, options, message, rng):
    x = rng.normal(size=(50, columns))
    with pytest.raises(nf.InputError, match=message):
        nf.smooth(x, x[:, 0], span=0.9).interval(x, **options)


def test_a_short_cycle_widens_the_band_far_less_than_slow_noise_does(rng):
    def widening(y):
        fit = nf.smooth(np.arange(2000.0), y, span=0.2)
        assert fit.noise == "autocorrelated"
        return np.median(fit.interval().se / fit.interval(method="textbook").se)

    noise = rng.normal(size=2000)
    assert 0.9 < widening(3 * np.sin(np.arange(2000) / 8) + 0.4 * noise) < 1.5
    assert 3 < widening(signal.lfilter([1], [1, -0.9], noise)) < 6  # the root of 19, in theory


def test_the_growth_of_co2_is_clear_despite_its_seasons():
    data = pd.read_csv(Path(__file__).parents[2] / "examples" / "co2.csv", parse_dates=["date"])
    band = nf.smooth("date", "co2", data=data.dropna(), span=0.15).interval(derivative=1)
    assert np.mean(band.lower < 0) < 0.05


@pytest.mark.parametrize("columns", [1, 2])
def test_copies_do_not_narrow_the_band(columns, rng):
    x, y = rng.uniform(size=(200, columns)), rng.normal(size=200)
    once, copies = nf.smooth(x, y, bandwidth=0.2), (x.repeat(4, axis=0), y.repeat(4))
    copied, told = (nf.smooth(*copies, bandwidth=0.2, noise=kind) for kind in (None, "independent"))
    assert (once.noise, copied.noise, told.noise) == ("independent", "shared", "independent")
    se = once.interval(x).se
    np.testing.assert_allclose(copied.interval(x).se, se, rtol=0.05)
    assert np.median(told.interval(x).se / se) < 0.7


@pytest.mark.parametrize("method", [nf.smooth, nf.lowess])
def test_bands_cover_when_ties_share_noise(method, rng):
    x, covered = np.linspace(0, 1, 60).repeat(8), []
    for _ in range(40):
        fit = method(x, x + rng.normal(size=60).repeat(8) + rng.normal(size=480), span=0.4)
        covered.append(covers(fit.interval(GRID), GRID))
    assert 0.92 < np.mean(covered) < 0.99


@pytest.mark.parametrize("method", [nf.smooth, nf.lowess])
@pytest.mark.parametrize("noise", ["independent", "shared", "autocorrelated"])
def test_a_given_noise_is_told_and_saved(method, noise, rng, tmp_path):
    x = np.arange(100.0).repeat(2)
    fit = method(x, signal.lfilter([1], [1, -0.8], rng.normal(size=200)), span=0.4, noise=noise)
    fit.save(tmp_path / "fit")
    loaded = nf.load(tmp_path / "fit")
    assert fit.noise == loaded.noise == noise
    assert noise in fit.summary()
    np.testing.assert_allclose(loaded.interval(), fit.interval())


def test_several_columns_have_no_order_for_a_memory(rng):
    with pytest.raises(nf.InputError, match="one column"):
        nf.smooth(rng.random((50, 2)), rng.random(50), span=0.5, noise="autocorrelated")


def test_bands_neither_vanish_nor_explode(rng):
    x = rng.lognormal(0, 1, 300)
    grid = np.linspace(x.min(), x.max(), 500)
    band = nf.smooth(x, np.log(x) + rng.normal(size=300), span=0.3).interval(grid)
    assert (band.upper - band.lower).max() < 15
    events = 1.0 * ((x > 2) & (rng.random(300) < 0.5))
    assert nf.smooth(x, events, span=0.1).interval(grid).se.min() > 1e-3


def test_automatic_bands_cover_a_gentle_curve_and_its_slope(rng):
    values, slopes = [], []
    for _ in range(150):
        x = rng.uniform(size=150)
        fit = nf.smooth(x, np.sin(6 * x) + (0.1 + 0.4 * x) * rng.normal(size=150))
        values.append(covers(fit.interval(GRID), np.sin(6 * GRID)))
        slopes.append(covers(fit.interval(GRID, derivative=1), 6 * np.cos(6 * GRID)))
    assert 0.93 <= np.mean(values) <= 0.97
    assert np.mean(slopes) >= 0.92
