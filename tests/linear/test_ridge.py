import numpy as np
import pytest
from linear.oracle import assert_close, exact_fit, leave_one_out, monomials, plane

import nearfit as nf


@pytest.mark.parametrize("ridge", [1e-6, 2.0, 1e12])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shape", ["plain", "scaled", "dependent", "constant", "wide"])
def test_equals_the_formula(rng, route, ridge, intercept, shape):
    x, y = plane(rng, *((6, 12) if shape == "wide" else (40, 4)))
    if shape == "scaled":
        x = x * [1e-12, 1, 1e7, 1e30]
    if shape in ("dependent", "constant"):
        x[:, 3] = 2 * x[:, 0] if shape == "dependent" else 5.0
    options = {"ridge": ridge, "intercept": intercept, "weights": rng.uniform(1, 3, len(y))}
    fit, (coef, fitted) = nf.least_squares(x, y, **options), exact_fit(x, y, **options)
    np.testing.assert_allclose(fit.coef, coef, rtol=1e-9, atol=1e-20 * (shape == "constant"))
    assert_close(fit.residuals, y - fitted, 1e-9 if shape != "wide" else 1e-6)
    assert_close(fit.predict(x), fitted, 1e-9)
    assert np.isfinite(fit.stderr).all()


@pytest.mark.parametrize("degree", [1, 2])
def test_very_wide_equals_the_dual_formula(rng, degree):
    x, y = plane(rng, 30, 900 if degree == 1 else 30)
    terms = monomials(x, degree, intercept=False)
    centred = terms - terms.mean(axis=0)
    kernel = centred @ centred.T
    dual = np.linalg.inv(kernel + 50 * np.eye(30))
    fit = nf.polynomial(x, y, degree=degree, ridge=50.0)
    assert_close(fit.coef[1:], centred.T @ dual @ (y - y.mean()))
    assert_close(fit.leverage, 1 / 30 + np.diag(kernel @ dual))


@pytest.mark.parametrize(
    ("offset", "degree", "ridge"), [(0, 9, 1e-3), (2000, 3, 1.0), (2000, 6, 1e-3), (2000, 20, 1.0)]
)
def test_polynomials_penalise_raw_coefficients(rng, offset, degree, ridge):
    x, y = offset + rng.uniform(0, 30 if offset else 1, 40), rng.normal(size=40)
    fit = nf.polynomial(x, y, degree=degree, ridge=ridge)
    coef, fitted = exact_fit(x, y, degree, ridge)
    assert_close(fit.fitted, fitted)
    np.testing.assert_allclose(fit.coef, coef, rtol=1e-9)


@pytest.mark.parametrize("intercept", [True, False])
def test_errors_of_raw_coefficients_far_from_the_origin(rng, intercept):
    x, y = 2000 + rng.uniform(0, 30, 12), rng.normal(size=12)
    fit = nf.polynomial(x, y, degree=8, ridge=1.0, intercept=intercept)
    to_coef = np.array([exact_fit(x, unit, 8, 1.0, intercept)[0] for unit in np.eye(12)])
    np.testing.assert_allclose(fit.stderr, fit.sigma * np.linalg.norm(to_coef, axis=0), rtol=1e-9)
    robust = np.sqrt(np.diag(fit.covariance("HC0")))
    known, expected = np.isfinite(robust), np.linalg.norm(to_coef.T * fit.residuals, axis=1)
    assert known[-1] and not known.all()
    np.testing.assert_allclose(robust[known], expected[known], rtol=1e-2)


@pytest.mark.parametrize("shape", [(30, 5), (12, 20)])
@pytest.mark.parametrize("degree", [1, 2])
def test_automatic_ridge_minimises_the_error_of_refits(rng, shape, degree):
    x, y = plane(rng, *shape)
    x, y, weights = (
        x[:, : 99 if degree == 1 else 3],
        y + 5 * rng.normal(size=len(y)),
        rng.uniform(1, 3, len(y)),
    )
    fit = nf.polynomial(x, y, degree=degree, ridge="auto", weights=weights)
    selection, design = fit.selection, monomials(x, degree)
    ridges = selection.candidates["ridge"]
    expected = [leave_one_out(design, y, ridge, weights) for ridge in ridges]
    assert_close(selection.validation_error, expected, 1e-6)
    assert fit.ridge == ridges[selection.chosen] == ridges[selection.validation_error.argmin()]
    assert selection.training_error[selection.chosen] == pytest.approx(
        np.average(fit.residuals**2, weights=weights)
    )
    finer = min(leave_one_out(design, y, ridge, weights) for ridge in np.logspace(-3, 5, 100))
    assert expected[selection.chosen] <= finer * 1.001


def test_automatic_ridge_follows_the_units(rng):
    x, y = plane(rng, 25, 8)
    plain, scaled = (nf.least_squares(x * unit, y, ridge="auto") for unit in (1, 1e100))
    assert scaled.ridge == pytest.approx(plain.ridge * 1e200, rel=1e-6)
    assert_close(scaled.fitted, plain.fitted, 1e-8)


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.filterwarnings("ignore::nearfit.FitWarning")
def test_automatic_ridge_on_a_few_rows(rng, count):
    assert np.isfinite(nf.least_squares(*plane(rng, count), ridge="auto").coef).all()


@pytest.mark.parametrize("ridge", [-1, np.nan, "best", None])
def test_bad_ridge(rng, ridge):
    with pytest.raises(nf.InputError, match="ridge"):
        nf.least_squares(*plane(rng), ridge=ridge)


@pytest.mark.parametrize("scale", [1e7, 1e14, 1e150])
def test_a_feeble_ridge_on_a_repeated_column(rng, scale):
    x, y = plane(rng)
    fit, plain = nf.least_squares(scale * np.c_[x, x[:, 0]], y, ridge=1.0), nf.least_squares(x, y)
    assert_close(fit.leverage, plain.leverage)
    assert_close(fit.fitted, plain.fitted)
    assert_close(scale * fit.coef[[1, 4]], [plain.coef[1] / 2] * 2, 1e-6)
