"""A fit of many responses equals a loop over the columns of y."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nearfit as nf

METHODS = {
    "smooth": partial(nf.smooth, span=0.4),
    "automatic": nf.smooth,
    "lowess": nf.lowess,
    "loess": nf.loess,
    "least_squares": nf.least_squares,
    "polynomial": nf.polynomial,
    "gradient_descent": nf.gradient_descent,
}


@pytest.fixture
def xy(rng):
    x = rng.uniform(0, 6, 80)
    return x, np.column_stack([x, np.sin(x), x**2, -x]) + rng.normal(0, 0.2, (80, 4))


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
@pytest.mark.parametrize("awkward", [False, True])
def test_each_response_is_its_own_fit(method, awkward, xy):
    (x, y), weights = xy, None
    if awkward:
        x[0], y[1, 0], y[2, 2], weights = np.nan, np.nan, np.nan, np.arange(1, 81) % 9
    fit = method(x, y, weights=weights)
    loop = [method(x, column, weights=weights) for column in y.T]
    assert fit.n_dropped == 3 * awkward
    for ask in (
        lambda f: f.fitted,
        lambda f: f.residuals,
        lambda f: f.leverage,
        lambda f: f.edf,
        lambda f: f.sigma,
        lambda f: f.predict([1.0, np.nan, 2.0]),
        lambda f: f.predict(1.0),
        lambda f: f.interval([1.0], kind="prediction").upper,
    ):
        assert_allclose(ask(fit), np.stack([ask(one) for one in loop], axis=-1), atol=1e-8)
    assert_allclose(fit[-1].fitted, loop[-1].fitted, atol=1e-8)
    assert_allclose(fit.x, loop[-1].x)


def test_coefficients_are_laid_out_as_by_lstsq(xy):
    x, y = xy
    fit = nf.least_squares(x, y)
    assert_allclose(fit.coef, np.linalg.lstsq(np.column_stack([x**0, x]), y)[0])
    assert fit.names == ("intercept", "x")
    assert fit.covariance().shape == (2, 2, 4)


def test_named_responses_give_frames(xy):
    data = pd.DataFrame(xy[1], columns=list("abcd"), index=range(100, 180)).assign(x=xy[0])
    fit = nf.smooth("x", ["c", "a"], data=data, span=0.5)
    assert fit.y_names == tuple(fit.responses) == ("c", "a")
    for result in (fit.fitted, fit.derivative(data), fit.interval().lower):
        assert list(result) == ["c", "a"]
        assert result.index.equals(data.index)
    assert_allclose(fit["a"].fitted, fit.fitted["a"])
    assert fit["a"] is fit[1]


def test_an_empty_response_is_named_and_spoils_nothing(xy):
    x, y = xy
    y[:, 0] = np.nan
    with pytest.warns(nf.FitWarning, match="Response 0: no fit"):
        fit = nf.least_squares(x, y)
    assert np.isnan(fit.coef[:, 0]).all()
    assert_allclose(fit.fitted[:, 1:], nf.least_squares(x, y[:, 1:]).fitted)
    assert (list(fit.failures), fit.n_dropped) == ([0], 0)


def test_responses_within_groups(xy):
    (x, y), by = xy, np.arange(80) % 2
    fit = nf.lowess(x, y, by=by)
    alone = nf.lowess(x[by == 1], y[by == 1, 2])
    assert_allclose(fit.fitted[by == 1, 2], alone.fitted)
    assert_allclose(fit.predict([2.0, 3.0], by=1)[:, 2], alone.predict([2.0, 3.0]))
    assert_allclose(fit[2][1].fitted, alone.fitted)
    with pytest.raises(nf.InputError, match="no groups"):
        nf.lowess(x, y).predict([2.0], by=1)
