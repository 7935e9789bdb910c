"""Binomial and Poisson smooths: against plain formulas and R, and on hard data."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

import nearfit as nf
from nearfit.methods.outcomes import scoring

GLM = pd.read_csv(Path(__file__).parents[1] / "r" / "glm.csv")
SIZES = pytest.mark.parametrize("size", [{}, {"span": 0.4}, {"bandwidth": "auto"}], ids=str)
FAMILIES = pytest.mark.parametrize("family", ["binomial", "poisson"])


def draw(family, eta, rng):
    mean = expit(eta) if family == "binomial" else np.exp(eta)
    return mean, 1.0 * (rng.binomial(1, mean) if family == "binomial" else rng.poisson(mean))


def wave(family, rng, n=500):
    x = rng.uniform(size=n)
    return x, *draw(family, 1.5 * np.sin(6 * x), rng)


def local_scoring(x, y, prior, family, bandwidth):
    """Local lines, with the whole smoother matrix and half of Firth's adjustment."""
    eta, leverage, offsets = np.zeros(len(x)), 0.0, x - x[:, None]
    for _ in range(200):
        mu = expit(eta) if family == "binomial" else np.exp(eta)
        variance, tilt = (mu * (1 - mu), 1 - 2 * mu) if family == "binomial" else (mu, 1)
        near = np.exp(-((offsets / bandwidth) ** 2) / 2) * prior * variance
        s0, s1, s2 = ((near * offsets**k).sum(axis=1, keepdims=True) for k in range(3))
        matrix = near * (s2 - s1 * offsets) / (s0 * s2 - s1**2)
        working = eta + (y - mu + leverage * tilt / 4 / prior) / variance
        eta, leverage = eta + np.clip(matrix @ working - eta, -1, 1) / 2, matrix.diagonal()
    return mu, leverage


@FAMILIES
def test_a_given_window_is_local_scoring(family, rng):
    x, prior = rng.uniform(size=80), rng.integers(1, 6, 80)
    if family == "binomial":
        y = rng.binomial(prior, expit(np.sin(6 * x))) / prior
        fit = nf.smooth(x, y, bandwidth=0.1, family=family, weights=prior)
        fitted = fit.fitted
    else:
        counts = rng.poisson(prior * np.exp(np.sin(6 * x)))
        fit = nf.smooth(x, counts, bandwidth=0.1, exposure=prior)
        y, fitted = counts / prior, fit.fitted / prior
    mu, leverage = local_scoring(x, y, prior, family, 0.1)
    assert_allclose(fitted, mu, rtol=1e-5)
    assert_allclose(fit.leverage, leverage, rtol=1e-4)
    assert_allclose(fit.predict(x[:9]), mu[:9], rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "x", "y", "options"),
    [
        ("event", ["a", "b"], GLM.event, {"family": "binomial"}),
        ("share", "a", GLM.successes / GLM.trials, {"family": "binomial", "degree": 2}),
        ("count", ["a", "b"], GLM["count"], {"exposure": GLM.trials}),
    ],
)
def test_a_huge_window_is_rs_glm(name, x, y, options, monkeypatch):
    options |= {"bandwidth": 1e6, "weights": GLM.trials if name == "share" else None}
    fitted, se = GLM[f"{name}_fit"], GLM[f"{name}_se"]
    assert (abs(nf.smooth(GLM[x], y, **options).fitted - fitted) < 0.3 * se).all()
    monkeypatch.setattr(scoring, "_FIRTH", 0.0)
    band = nf.smooth(GLM[x], y, **options).interval(method="textbook")
    assert_allclose(band.fit, fitted, rtol=1e-5)
    assert_allclose(band.se, se, rtol=2e-3)


@SIZES
@FAMILIES
def test_the_curve_is_near_the_truth_and_its_band_covers_it(family, size, rng):
    errors, covered = [], []
    for _ in range(6):
        x, mean, y = wave(family, rng)
        band = nf.smooth(x, y, family=family, **size).interval()
        errors.append(np.mean((band.fit - mean) ** 2) / mean.var())
        covered.append((band.lower < mean) & (mean < band.upper))
    assert np.mean(errors) < 0.05 and np.mean(covered) > 0.88


def test_the_family_is_chosen_unless_the_call_rules_it_out(rng):
    x, _, counts = wave("poisson", rng)
    assert nf.smooth(x, counts).family == "poisson"
    assert nf.smooth(x, counts > 1).family == "binomial"
    assert nf.smooth(x, np.rint(50 + 9 * x + rng.normal(size=500))).family == "gaussian"
    for options in ({"span": 0.3}, {"robust": True}, {"side": "past"}, {"family": "gaussian"}):
        assert nf.smooth(x, counts, **options).family == "gaussian"
    both = nf.smooth(x, np.column_stack([counts, counts > 1, x]))
    assert both.family == {0: "poisson", 1: "binomial", 2: "gaussian"}
    assert_allclose(both.fitted[:, 0], nf.smooth(x, counts).fitted)


@FAMILIES
def test_members_are_on_the_scale_of_y(family, rng):
    x, _, y = wave(family, rng)
    fit, at = nf.smooth(x, y), np.array([0.21, 0.52, 0.83])
    assert_allclose(fit.residuals, y - fit.fitted)
    assert fit.sigma == pytest.approx(fit.residuals.std(), rel=0.02)
    assert fit.leverage.sum() == pytest.approx(fit.edf, rel=0.1)
    assert fit.dispersion == pytest.approx(1, abs=0.2)
    assert fit.bandwidth > 0 and fit.span is None and fit.selection.chosen >= 0
    assert "of the deviance" in fit.summary()
    for order in (1, 2, 3):
        below, above = (fit.derivative(at + step, order - 1) for step in (-1e-7, 1e-7))
        assert_allclose(fit.derivative(at, order), (above - below) / 2e-7, rtol=1e-4)
    taylor = [fit.predict(at), fit.derivative(at), fit.derivative(at, 2) / 2]
    assert_allclose(fit.coefficients(at).T, taylor)
    slope, band, whole = (
        fit.interval(at, **options) for options in ({"derivative": 1}, {}, {"kind": "simultaneous"})
    )
    assert_allclose(slope.fit, taylor[1])
    assert (whole.lower < band.lower).all() and (band.upper < whole.upper).all()


X = np.linspace(0, 1, 120)
HARD = {
    "separation": ("binomial", X > 0.5),
    "no events": ("binomial", 0 * X),
    "only events": ("binomial", 0 * X + 1),
    "one event": ("binomial", np.arange(120) == 40),
    "no counts": ("poisson", 0 * X),
    "a run of zeros": ("poisson", np.rint(200 * np.exp(-(((X - 0.9) / 0.05) ** 2)))),
}


@SIZES
@pytest.mark.parametrize("case", HARD)
def test_hard_outcomes_give_finite_curves_and_honest_bands(case, size):
    family, y = HARD[case]
    fit = nf.smooth(X, y, family=family, **size)
    band = fit.interval(np.linspace(-0.2, 1.2, 50))
    assert np.isfinite(band).all() and (band.lower >= 0).all() and (band.upper > band.lower).all()
    assert family == "poisson" or (band.upper <= 1).all()
    if not y[:36].any():  # 36 rows without an event cannot rule out 0, nor 1%
        start = fit.interval(0.05)
        assert start.lower < 1e-3 and start.fit < 0.1 and start.upper > 0.01


def test_overdispersed_counts_get_wider_bands_for_the_curve_and_for_new_counts(rng):
    x = rng.uniform(size=2000)
    y, new = rng.poisson(np.exp(2 + np.sin(6 * x)) * rng.gamma(3, 1 / 3, (2, 2000)))
    fit = nf.smooth(x, y)
    band, plain = fit.interval(kind="prediction"), nf.smooth(x, rng.poisson(fit.fitted))
    assert 3 < fit.dispersion < 6 and fit.interval().se.mean() > 1.5 * plain.interval().se.mean()
    assert (band.lower % 1 == 0).all() and (band.lower >= 0).all()
    for half in (x < 0.5, x > 0.5):
        assert 0.94 < ((band.lower <= new) & (new <= band.upper))[half].mean() < 0.99


def test_a_query_without_exposure_gives_the_rate(rng):
    rows = pd.DataFrame({"age": rng.uniform(0, 1, 300), "people": rng.uniform(1e3, 1e5, 300)})
    rows["deaths"] = rng.poisson(rows.people * np.exp(-8 + 3 * rows.age))
    fit = nf.smooth("age", "deaths", exposure="people", data=rows)
    assert fit.predict(0.5) == pytest.approx(np.exp(-6.5), rel=0.03)
    assert_allclose(fit.predict(rows), fit.fitted)
    assert fit.interval([0.5], exposure=[1000]).upper == pytest.approx(
        1000 * fit.interval(0.5).upper
    )
    scaled = nf.smooth(rows.age, rows.deaths, exposure=rows.people * 1e-9)
    assert_allclose(scaled.fitted, fit.fitted, rtol=1e-3)


def test_shares_with_trials_are_their_rows(rng):
    x = np.arange(30.0).repeat(40)
    y = draw("binomial", np.sin(x / 5), rng)[1]
    options = {"family": "binomial", "bandwidth": 2.0}
    shares = nf.smooth(x[::40], y.reshape(30, 40).mean(axis=1), weights=np.full(30, 40), **options)
    assert_allclose(shares.fitted, nf.smooth(x, y, **options).fitted[::40], rtol=1e-5)


@pytest.mark.parametrize("size", [{}, {"span": 0.3}], ids=str)
@FAMILIES
def test_labels_shift_the_curve_on_the_links_scale(family, size, rng):
    x, level = rng.uniform(size=1500), rng.integers(0, 3, 1500)
    mean, y = draw(family, np.sin(6 * x) + level - 1, rng)
    rows = pd.DataFrame({"x": x, "site": np.array(["a", "b", "c"])[level]})
    fit = nf.smooth(rows, y, family=family, **size)
    band = fit.interval()
    assert np.mean((fit.fitted - mean) ** 2) < 0.03 * mean.var()
    assert ((band.lower < mean) & (mean < band.upper)).mean() > 0.85 and band.lower.min() >= 0
    assert_allclose(fit.predict(rows[:5]), fit.fitted[:5])
    assert_allclose(fit.coefficients(rows[:5]).iloc[:, 1], fit.derivative(rows[:5]))


@FAMILIES
def test_groups_periods_and_surfaces(family, rng):
    x, _, y = wave(family, rng)
    other = rng.uniform(size=500)
    grouped = nf.smooth(x, y, by=other > 0.5, family=family)
    alone = nf.smooth(x[other > 0.5], y[other > 0.5], family=family)
    assert_allclose(grouped[True].fitted, alone.fitted)
    cyclic = nf.smooth(x, y, period=1.0, family=family)
    assert cyclic.predict(0.3) == pytest.approx(cyclic.predict(5.3))
    mean, y = draw(family, 2 * x - 3 * (other - 0.5) ** 2, rng)
    surface = nf.smooth(np.column_stack([x, other]), y)
    assert surface.family == family and np.mean((surface.fitted - mean) ** 2) < 0.3 * mean.var()


def test_one_wild_count_leaves_the_curve_alone(rng):
    x, _, y = wave("poisson", rng)
    clean = nf.smooth(x, y)
    y[7] = 1e6
    fit = nf.smooth(x, y, family="poisson")
    assert_allclose(fit.interval(), clean.interval(), rtol=0.1)
    assert "1 wild row" in fit.summary() and fit.edf == pytest.approx(clean.edf, rel=0.1)


def test_counts_that_share_noise_are_not_followed(rng):
    x = np.arange(60.0).repeat(10)
    fit = nf.smooth(x, rng.poisson(np.exp(3 + x / 60 + 0.4 * rng.normal(size=60).repeat(10))))
    assert (fit.family, fit.noise) == ("poisson", "shared") and fit.edf < 8


def test_an_iteration_that_does_not_settle_is_no_fit(rng, monkeypatch):
    x = rng.uniform(size=500)
    monkeypatch.setattr(scoring.Scoring, "most_refits", 1)
    with pytest.raises(nf.InputError, match="did not settle"):
        nf.smooth(x, x > 0.5, family="binomial", span=0.3)
    assert nf.smooth(x, x > 0.5).family == "gaussian"  # a guess must not cost the user the call


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (X * 2, {"family": "binomial"}, "from 0 to 1.*trials as weights"),
        (X - 1, {"family": "poisson"}, "cannot be negative"),
        (X > 0.5, {"family": "binomial", "robust": True}, "robust cannot be used"),
        (X, {"family": "gamma"}, "family must be one of"),
        (X > 0.5, {"exposure": X}, "exposure must be above 0"),
        (X > 0.5, {"exposure": X + 1, "family": "binomial"}, "exposure belongs to"),
        (X > 0.5, {"family": "binomial", "side": "past"}, 'side="past" cannot'),
    ],
)
def test_bad_input(y, options, message):
    with pytest.raises(nf.InputError, match=message):
        nf.smooth(X, y, **options)


def test_dask_fits_a_family_only_in_whole_groups(rng):
    dd = pytest.importorskip("dask.dataframe")
    x, _, y = wave("poisson", rng)
    rows = pd.DataFrame({"x": x, "y": y, "g": np.arange(500) % 2})
    lazy = dd.from_pandas(rows, 2)
    with pytest.raises(nf.InputError, match="family needs all rows"):
        nf.smooth("x", "y", data=lazy, bandwidth=0.1, family="poisson")
    assert nf.smooth("x", "y", data=lazy, bandwidth=0.1, family="gaussian").family == "gaussian"
    for options in ({}, {"quantile": [0.2, 0.8]}):
        ours, plain = (nf.smooth("x", "y", data=d, by="g", **options) for d in (lazy, rows))
        assert_allclose(ours.predict([0.5], by=1), plain.predict([0.5], by=1))


@pytest.mark.filterwarnings("ignore::nearfit.FitWarning")
@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.integers(0, 40), st.sampled_from([0, 0, 0, 1, 2, 9, 5000])), min_size=1),
    st.sampled_from(["binomial", "poisson"]),
)
def test_any_outcomes_give_a_curve_in_range_whatever_their_order(rows, family):
    x, y = np.array(rows, float).T
    y = np.minimum(y, 1) if family == "binomial" else y
    fit = nf.smooth(x, y, family=family)
    band = fit.interval()
    assert np.isfinite(band).all()
    assert ((band.lower >= 0) & (band.lower <= band.fit) & (band.fit <= band.upper)).all()
    assert_allclose(nf.smooth(x[::-1], y[::-1], family=family).fitted[::-1], fit.fitted, 1e-3, 1e-6)
    if family == "binomial":
        assert_allclose(nf.smooth(x, 1 - y, family=family).fitted, 1 - fit.fitted, atol=1e-3)


@pytest.mark.parametrize("method", [nf.smooth, nf.additive])
def test_tied_counts_that_agree_by_chance_leave_the_band_narrow(method):
    x = np.append(np.linspace(0, 1, 99), 0.0)
    for seed in range(8):
        y = np.random.default_rng(seed).poisson(3 + 2 * np.sin(6 * x))
        y[-1] = y[0]
        for copies in 1, 3:
            band = method(np.tile(x, copies), np.tile(y, copies), family="poisson").interval()
            assert 0.8 < np.median(band.upper - band.lower) < 3
