"""Quantiles: against known ones, and in order whatever the data."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import nearfit as nf

NOISE, LEVELS = stats.gamma(3), [0.1, 0.5, 0.95]


def skewed(rng, n=1500):
    x = rng.uniform(size=n)
    centre, scale = 4 * np.sin(5 * x), 0.3 + x
    truth = centre[:, None] + np.outer(scale, NOISE.ppf(LEVELS))
    return x, centre + scale * NOISE.rvs(n, random_state=rng), truth


@pytest.mark.parametrize("size", [{}, {"span": 0.25}, {"bandwidth": "auto"}], ids=str)
def test_curves_are_near_the_true_quantiles_and_their_bands_cover_them(size, rng):
    covered = []
    for _ in range(3):
        x, y, truth = skewed(rng)
        fit = nf.smooth(x, y, quantile=LEVELS, **size)
        assert (np.sqrt(np.mean((fit.fitted - truth) ** 2, axis=0)) < [0.25, 0.3, 0.7]).all()
        assert_allclose((y[:, None] < fit.fitted).mean(axis=0), LEVELS, atol=0.02)
        band = fit.interval()
        covered.append((band.lower < truth) & (truth < band.upper))
    assert (np.mean(covered, axis=(0, 1)) > 0.85).all()


def test_a_huge_window_is_near_linear_quantile_regression(rng):
    api = pytest.importorskip("statsmodels.api")
    x = rng.uniform(size=3000)
    y = x + (1 + x) * rng.normal(size=3000)
    line = api.QuantReg(y, api.add_constant(x)).fit(0.8).fittedvalues
    assert_allclose(nf.smooth(x, y, quantile=0.8, bandwidth=1e6).fitted, line, atol=0.1)


def test_a_quantile_can_bend_where_the_centre_does_not(rng):
    x = rng.uniform(size=6000)
    y = rng.normal(size=6000) + 8 * (rng.random(6000) < 0.2 * (abs(x - 0.5) < 0.15))
    assert_allclose(nf.smooth(x, y, quantile=0.95).predict([0.1, 0.5]), [1.64, 8.67], atol=0.7)


def test_a_list_adds_a_last_axis_in_the_order_given(rng):
    x, y, _ = skewed(rng, 300)
    fit, at = nf.smooth(x, y, quantile=[0.9, 0.1]), [0.2, 0.5, 0.7]
    assert fit.quantile == (0.9, 0.1) and fit.fitted.shape == fit.residuals.shape == (300, 2)
    assert fit.derivative(at).shape == fit.interval(at).upper.shape == (3, 2)
    assert_allclose(fit[0.1].predict(at), fit.predict(at)[:, 1])
    assert_allclose(nf.smooth(x, y, quantile=0.9).predict(at), fit.predict(at)[:, 0])
    assert nf.smooth(x, y, quantile=[0.5]).fitted.shape == (300, 1)
    assert nf.smooth(x, y, quantile=[0.9, 0.1], by=x > 0.5).fitted.shape == (300, 2)


def test_labels_and_units(rng):
    x, y, truth = skewed(rng)
    is_b = rng.random(1500) < 0.5
    rows = pd.DataFrame({"x": x, "sex": np.where(is_b, "b", "a")})
    fitted = nf.smooth(rows, y + 3 * is_b, quantile=0.5).fitted
    assert np.sqrt(np.mean((fitted - 3 * is_b - truth[:, 1]) ** 2)) < 0.3
    plain = nf.smooth(x, y, quantile=0.9).fitted
    assert_allclose(
        nf.smooth(x, 1e-20 * (y + 1e6), quantile=0.9).fitted * 1e20 - 1e6, plain, 0, 1e-3
    )
    assert_allclose(-nf.smooth(x, -y, quantile=0.1).fitted, plain, atol=0.01)


def test_weights_set_the_share_below(rng):
    x, is_light = rng.uniform(size=400), rng.random(400) < 0.5
    y, weights = x + rng.normal(size=400) + 3 * is_light, np.where(is_light, 0.2, 1)
    is_below = y < nf.smooth(x, y, quantile=0.5, weights=weights).fitted
    assert np.average(is_below, weights=weights) == pytest.approx(0.5, abs=0.03)
    assert is_below.mean() < 0.4


def test_rows_of_tiny_weight_are_all_but_ignored(rng):
    x, y, truth = skewed(rng, 150)
    is_light = rng.random(150) < 0.5
    fit = nf.smooth(x, y + 50 * is_light, quantile=0.5, weights=np.where(is_light, 1e-3, 1))
    assert np.sqrt(np.mean((fit.fitted - truth[:, 1]) ** 2)) < 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"quantile": bad}, "between 0 and 1") for bad in (0, 1, 50, np.nan, [], "a", [[0.5]])),
        ({"quantile": [0.5, 0.5]}, "each of them once"),
        ({"quantile": 0.5, "family": "poisson"}, "with family"),
        ({"quantile": 0.5, "robust": True}, "with robust"),
        ({"quantile": 0.5, "side": "past"}, "with side"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(nf.InputError, match=message):
        nf.smooth(np.arange(20), np.arange(20) % 3, **options)


def test_a_quantile_has_no_prediction_band(rng):
    with pytest.raises(nf.InputError, match="no prediction band"):
        nf.smooth(*skewed(rng, 100)[:2], quantile=0.5).interval(kind="prediction")


@pytest.mark.filterwarnings("ignore::nearfit.FitWarning")
@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 40), st.integers(-50, 50)), min_size=1))
def test_quantiles_are_finite_and_never_cross(rows):
    fit = nf.smooth(*np.array(rows, float).T, quantile=[0.05, 0.4, 0.5, 0.99])
    curves = fit.predict(np.linspace(-20, 60, 81))
    assert np.isfinite(curves).all() and (np.diff(curves) >= 0).all()
