"""Peaks, differences and the test of a line. The suite ``answers`` measures their error rates."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.signal import lfilter

import nearfit as nf

TURNS = np.pi * np.array([0.5, 1.5, 2.5])


@pytest.fixture
def wave(rng):
    x = rng.uniform(0, 10, 400)
    return x, np.sin(x) + rng.normal(0, 0.25, 400)


def assert_holds(peaks, places=TURNS):
    table = peaks.table()
    assert len(peaks) == len(places)
    assert (table["lower"] <= places).all() and (places <= table["upper"]).all()


@pytest.mark.parametrize(
    ("method", "options"),
    [
        (nf.smooth, {}),
        (nf.smooth, {"robust": True}),
        (nf.smooth, {"bandwidth": 0.4}),
        (nf.smooth, {"bandwidth": 1.0}),
        (nf.smooth, {"span": 0.3, "degree": 2}),
        (nf.smooth, {"quantile": 0.8}),
        (nf.lowess, {"span": 0.2}),
        (nf.loess, {"span": 0.3}),
    ],
)
def test_peaks_are_the_curves_own_and_hold_the_true_places(wave, method, options):
    fit = method(*wave, **options)
    assert_holds(peaks := fit.peaks())
    assert [peak.kind for peak in peaks] == ["maximum", "minimum", "maximum"]
    grid = np.linspace(3, 6.5, 3501)
    assert peaks[1].place == pytest.approx(grid[fit.predict(grid).argmin()], abs=0.01)
    assert_allclose(peaks[1][4:], np.delete(fit.interval(peaks[1].place), 1))


def test_peaks_of_rates_and_shares(rng):
    x, exposure = rng.uniform(0, 10, 1500), rng.uniform(1, 50, 1500)
    rates = nf.smooth(x, rng.poisson(exposure * np.exp(np.sin(x))), exposure=exposure).peaks()
    shares = nf.smooth(x, rng.uniform(size=1500) < 0.5 + 0.4 * np.sin(x)).peaks()
    assert_holds(rates)
    assert_holds(shares)
    assert rates[0].height == pytest.approx(np.e, rel=0.05) and shares[0].height_upper < 1


def test_a_cycle_has_a_peak_at_its_seam(rng):
    x = rng.uniform(0, 72, 500)
    peaks = nf.smooth(x, np.cos(x * np.pi / 12) + rng.normal(0, 0.3, 500), period=24).peaks()
    assert_allclose(sorted((peak.place + 6) % 24 - 6 for peak in peaks), [0, 12], atol=0.6)


def test_peaks_on_dates_and_without_rows(rng, tmp_path):
    days = pd.date_range("2020-01-01", periods=200)
    fit = nf.smooth(pd.Series(np.sin(np.arange(200) * np.pi / 200) + rng.normal(0, 0.1, 200), days))
    fit.save(tmp_path / "fit", rows=False)
    for (peak,) in fit.peaks(), nf.load(tmp_path / "fit").peaks():
        assert days[85] < peak.lower < days[100] < peak.upper < days[115]
    assert "maximum at 2020-04" in repr(fit.peaks())


def test_a_far_row_hides_no_peak(wave):
    assert_holds(nf.smooth(np.append(wave[0], 1e6), np.append(wave[1], 0)).peaks())


@settings(max_examples=5)
@given(st.integers(-12, 12), st.integers(-100, 100), st.sampled_from([-1, 1]))
def test_answers_ignore_units(x_power, y_power, sign):
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 6, 100)
    y = np.sin(x) + rng.normal(0, 0.2, 100)
    moved = (x + 1e4) * 10.0**x_power, sign * y * 10.0**y_power
    usual, fit = nf.smooth(x, y, span=0.3), nf.smooth(*moved, span=0.3)
    assert len(usual.peaks()) == 2
    for name in "place", "lower", "upper":
        found = fit.peaks().table()[name] / 10.0**x_power - 1e4
        assert_allclose(found, usual.peaks().table()[name], atol=1e-3)
    expected = nf.anova(nf.least_squares(x, y), usual)
    assert_allclose(nf.anova(fit, nf.least_squares(*moved)), expected, rtol=1e-5)


@pytest.mark.parametrize("options", [{}, {"span": 0.3}])
def test_noise_lines_and_constants_have_no_peaks(rng, options):
    x = np.sort(rng.uniform(size=200))
    drifting = lfilter([1], [1, -0.6], rng.normal(size=200))
    for y in rng.normal(size=200) * (0.1 + x), drifting, 2 * x, np.full(200, 0.1):
        assert not nf.smooth(x, y, **options).peaks()


def test_peaks_refuse_where_they_have_no_meaning(wave):
    x, y = wave
    for message, fit in {
        "one column": nf.smooth(np.column_stack([x, x**2 % 1]), y, span=0.5),
        "lags": nf.smooth(x, y, side="past", bandwidth=1),
        "needs the rows": nf.SmoothStream(0.5).update(x, y).fit(),
    }.items():
        with pytest.raises(nf.InputError, match=message):
            fit.peaks()


def test_the_difference_of_two_lines_is_that_of_the_textbook(rng):
    x, arm = np.tile(np.linspace(0, 1, 40), 2), np.repeat(["a", "b"], 40)
    y = x * (arm == "a") + rng.normal(size=80)
    fit, at = nf.least_squares(x, y, by=arm), np.array([0.0, 0.3, 2.0])
    joint = nf.least_squares(np.column_stack([x, arm == "a", x * (arm == "a")]), y)
    contrast = np.column_stack([0 * at, 0 * at, 1 + 0 * at, at])
    se = np.sqrt(np.diag(contrast @ joint.covariance() @ contrast.T))
    quantiles = stats.t.ppf(0.95, 38), np.sqrt(2 * stats.f.ppf(0.9, 2, 38))
    for kind, quantile in zip(("confidence", "simultaneous"), quantiles, strict=True):
        gap = contrast @ joint.coef
        expected = gap, se, gap - quantile * se, gap + quantile * se
        assert_allclose(fit.difference("a", "b", at, 0.9, kind), expected)


@pytest.mark.parametrize("kind", ["gaussian", "binomial", "poisson", "median"])
def test_a_simultaneous_difference_holds_the_truth_and_leaves_zero(rng, kind):
    x, arm, at = rng.uniform(size=1600), rng.integers(2, size=1600), np.linspace(0, 1, 50)
    mean, scale = 0.2 + 0.6 * arm * x**2, 10 if kind == "poisson" else 1
    draws = {"binomial": rng.uniform(size=1600) < mean, "poisson": rng.poisson(10 * mean)}
    y = draws.get(kind, mean + rng.normal(0, 0.3, 1600))
    fit = nf.smooth(x, y, by=arm, **{"quantile": 0.5} if kind == "median" else {"family": kind})
    band, narrow = fit.difference(1, 0, at, 0.999, "simultaneous"), fit.difference(1, 0, at, 0.999)
    assert_allclose(band.fit, fit[1].predict(at) - fit[0].predict(at))
    assert_allclose(band.lower, -fit.difference(0, 1, at, 0.999, "simultaneous").upper)
    assert (band.lower < narrow.lower).all() and band.lower[40] > 0
    assert ((band.lower < scale * 0.6 * at**2) & (scale * 0.6 * at**2 < band.upper)).all()


def test_differences_of_several_quantiles_gain_a_last_axis(wave):
    fit, at = nf.smooth(*wave, by=np.arange(400) % 2, quantile=[0.2, 0.8]), pd.Series([1.0, 2, 3])
    assert fit.difference(0, 1, at).upper.shape == (3, 2)
    for x in at, [1.0, 2], 1.0:
        own = fit[0.8].difference(0, 1, x, 0.9).table()
        assert_allclose(fit.difference(0, 1, x, 0.9).table()["lower_0.8"], own["lower"])


def test_difference_names_its_mistakes(wave):
    fit = nf.smooth(*wave, by=np.arange(400) % 2, span=0.5)
    for message, call in {
        "no fit for 2": (0, 2, 1),
        "both": (1, 1, 1),
        "needs x": (0, 1, None),
    }.items():
        with pytest.raises(nf.InputError, match=message):
            fit.difference(*call)


@pytest.mark.parametrize("fan", [False, True])
def test_anova_keeps_its_size_and_finds_a_bend(rng, fan):
    p = []
    for _ in range(100):
        x = rng.lognormal(size=100)
        y = x + rng.normal(size=100) * (x if fan else 1)
        p.append(nf.anova(nf.least_squares(x, y), nf.smooth(x, y, span=0.6)).p)
    assert np.mean(np.array(p) < 0.05) <= 0.1 and np.mean(np.array(p) < 0.5) > 0.25
    y += 2 * np.sin(3 * x)
    assert nf.anova(nf.least_squares(x, y), nf.smooth(x, y)).p < 1e-3


def test_anova_at_three_doses_is_near_the_test_against_their_means(rng):
    x = np.repeat([1.0, 2.0, 4.0], 300)
    y = x + 0.3 * (x == 2) + rng.normal(size=900)
    line, order = nf.least_squares(x, y), rng.permutation(900)
    found = nf.anova(line, nf.smooth(x, y, noise="independent"))
    assert found.f == pytest.approx(nf.anova(line, nf.polynomial(x, y, degree=2)).f, rel=0.15)
    x, y = x[order], y[order]
    assert_allclose(nf.anova(nf.least_squares(x, y), nf.smooth(x, y, noise="independent")), found)


def test_anova_adjusts_for_the_lines_other_terms(rng):
    data = {"a": rng.uniform(size=300), "w": np.r_[0, rng.uniform(1, 2, 299)]}
    data["b"] = np.sin(6 * data["a"]) + rng.normal(0, 0.3, 300)
    data["y"] = data["b"] + rng.normal(0, 0.3, 300)
    options = {"data": data, "weights": "w"}
    for smooth in nf.loess("a", "y", **options), nf.smooth("a", "y", **options):
        assert nf.anova(nf.least_squares("a", "y", **options), smooth).p < 1e-9
        assert nf.anova(nf.least_squares(["a", "b"], "y", **options), smooth).p > 0.05


def test_anova_refuses_what_it_cannot_test(wave):
    x, y = wave
    line, smooth, two = nf.least_squares(x, y), nf.smooth(x, y, span=0.5), (x > 5) * 1.0
    for message, fits in {
        "same rows": (nf.least_squares(x, -y), smooth),
        "ridge": (nf.least_squares(x, y, ridge=1), smooth),
        "their rows": (nf.LeastSquaresStream().update(x, y).fit(), smooth),
        "no quantile": (line, nf.smooth(x, y, quantile=0.5)),
        "numbers or dates": (line, nf.smooth({"x": x, "f": ["a", "b"] * 200}, y, span=0.5)),
        "nothing to add": (nf.least_squares(two, y), nf.smooth(two, y)),
        "linear fit with a smooth": (smooth, smooth),
    }.items():
        with pytest.raises(nf.InputError, match=message):
            nf.anova(*fits)
