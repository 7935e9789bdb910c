"""One chosen window, or one chosen surface, on data that mislead a plain criterion."""

import numpy as np
import pytest
from scipy.signal import lfilter

import nearfit as nf


@pytest.fixture(params=["bandwidth", "span"])
def choose(request):
    return lambda x, y, **options: nf.smooth(x, y, **{request.param: "auto"}, **options)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


@pytest.mark.parametrize("criterion", ["aicc", "loo"])
def test_a_few_early_rows_do_not_force_a_line(choose, criterion, rng):
    x = np.r_[1770, 1880, 1900, 1913, np.arange(1950, 2020.0)]
    truth = np.r_[27.5, 27.5, 28, 28, 75 - 35 * np.exp(-(x[4:] - 1950) / 25)]
    assert rms(choose(x, truth + rng.normal(0, 0.2, 74), criterion=criterion).fitted - truth) < 0.3


def test_a_clean_profile_of_few_rows_is_followed(choose):
    x = np.r_[0, 0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 24, 48, 72]
    assert rms(choose(x, 10 * (np.exp(-0.1 * x) - np.exp(-1.5 * x))).residuals) < 1


@pytest.mark.parametrize("n", [500, 20_000])
def test_noise_with_a_memory_is_not_signal(choose, n, rng):
    x, y = np.arange(float(n)), lfilter([1], [1, -0.5], rng.normal(size=n))
    fit = choose(x, y)
    assert fit.edf < 10
    assert fit.noise == "autocorrelated"
    assert n > 500 or choose(x, y, noise="independent").edf > 20


def test_ties_that_share_noise_are_not_joined_up(choose, rng):
    x = np.arange(40.0).repeat(10)
    fit = choose(x, x / 10 + rng.normal(size=40).repeat(10) + rng.normal(size=400))
    assert fit.edf < 8
    assert fit.noise == "shared"


@pytest.mark.parametrize("columns", [1, 2])
def test_odd_rows_leave_the_choice_alone(choose, columns, rng):
    x = rng.uniform(size=(300, columns))
    x[1] = x[0]
    y, is_odd = np.sin(6 * x[:, 0]) + 0.3 * rng.normal(size=300), np.arange(300) == 7
    clean = choose(x, y).edf
    copied, far_x = (x.repeat(2, axis=0), y.repeat(2)), (x + 9999 * is_odd[:, None], y)
    for data in copied, far_x, (x, y + 100 * is_odd):
        assert 0.6 * clean < choose(*data).edf < 1.6 * clean


def test_a_gap_is_crossed_tamely_and_alike_once_saved(choose, rng, tmp_path):
    u, is_late = rng.random(100), np.arange(100) >= 50
    y = np.where(is_late, -u, u) + 0.3 * rng.normal(size=100)
    fit, grid = choose(u + 365 * is_late, y), np.linspace(-10, 376, 500)
    assert abs(fit.predict(grid[15:-15])).max() < abs(y).max()
    fit.save(tmp_path / "fit")
    np.testing.assert_allclose(nf.load(tmp_path / "fit").interval(grid), fit.interval(grid))


def test_a_periodic_gap_is_bridged_smoothly(choose, rng):
    hours = rng.uniform(6, 20, 400)
    fit = choose(hours, np.sin(hours) + 0.1 * rng.normal(size=400), period=24)
    grid = np.linspace(0, 48, 2000)
    curve = fit.predict(grid)
    assert abs(curve).max() < 1.5
    assert abs(np.diff(curve)).max() < 0.05
    night = np.array([22.0, 2.0])
    slopes = (fit.predict(night + 1e-5) - fit.predict(night - 1e-5)) / 2e-5
    np.testing.assert_allclose(fit.derivative(night), slopes, atol=1e-5)


def test_a_robust_surface_has_one_answer_at_a_row():
    rng = np.random.default_rng(8)
    x = rng.random((150, 2))
    rng.normal(size=300), rng.standard_cauchy(150)
    fit = nf.smooth(x, 1.0 * rng.poisson(np.exp(np.sin(6 * x[:, 0]) - 1)) + 0.5, robust=True)
    np.testing.assert_allclose(fit.predict(x[1:]), fit.fitted[1:], atol=1e-9)


def test_bands_in_many_columns_are_narrow_and_cover(rng):
    x = rng.uniform(size=(700, 12))
    truth = np.sin(5 * x[:, 0]) + 2 * x[:, 1] ** 2
    band = nf.smooth(x[:400], truth[:400] + 0.3 * rng.normal(size=400)).interval(x[400:])
    assert np.mean((band.lower < truth[400:]) & (truth[400:] < band.upper)) > 0.88
    assert np.median(band.upper - band.lower) < 1
    assert (band.upper - band.lower).max() < 2 * np.ptp(truth)


def test_the_summary_says_what_was_chosen(rng):
    data = {"dose": rng.random(300), "age": rng.random(300)}
    noise = 0.1 * rng.normal(size=300)
    plane = nf.smooth(["dose", "age"], data["dose"] + noise, data=data, degree=1).summary()
    assert "a single plane" in plane
    assert "Bandwidth" not in plane
    wavy = nf.smooth(["dose", "age"], np.sin(12 * data["dose"]) + noise, data=data).summary()
    assert "Smoothed away  age" in wavy


def test_a_warning_names_only_what_was_given(rng):
    x, y = np.column_stack([np.arange(4.0), np.ones(4)]), rng.normal(size=4)
    assert nf.smooth(x, y).predict([[1.0, 2.0]]).shape == (1,)  # warnings are errors
    with pytest.warns(nf.FitWarning, match=r"Give a lower degree, or leave it out\.$"):
        nf.smooth([0, 0, 0, 1, 1, 1], np.arange(6.0), bandwidth="auto", degree=3)
