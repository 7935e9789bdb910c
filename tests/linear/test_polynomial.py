import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from linear.oracle import assert_close, exact_fit, leave_one_out, monomials, plane

import nearfit as nf

SHAPES = {
    "years": lambda rng: rng.uniform(1950, 2025, 80),
    "skewed": lambda rng: rng.lognormal(sigma=2, size=80),
    "clustered": lambda rng: rng.choice([0.0, 1, 100], 80) + 0.01 * rng.normal(size=80),
    "outlier": lambda rng: np.r_[rng.random(79), 1e6],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_degree_20_on_any_spread_of_x(rng, route, shape):
    x, y = SHAPES[shape](rng), rng.normal(size=80)
    fit, (coef, fitted) = nf.polynomial(x, y, degree=20), exact_fit(x, y, 20)
    np.testing.assert_allclose(fit.coef, coef, rtol=1e-13)
    assert_close(fit.fitted, fitted, 1e-12)
    assert_close(fit.predict(x), fitted, 1e-12)


@pytest.mark.parametrize("intercept", [True, False])
def test_several_columns(rng, route, intercept):
    x, y = plane(rng, 70)
    x = x * [1, 1e-3, 50] + [0, 0.01, 100]
    fit = nf.polynomial(x, y, degree=3, intercept=intercept)
    np.testing.assert_allclose(fit.coef, exact_fit(x, y, 3, intercept=intercept)[0], rtol=1e-12)


def test_names(rng):
    x, y = plane(rng)
    fit = nf.polynomial(["a", "b"], "y", data={"a": x[:, 0], "b": x[:, 1], "y": y}, degree=2)
    assert fit.names == ("intercept", "a", "b", "a^2", "a*b", "b^2")


@pytest.mark.parametrize(("offset", "scale"), [(1e14, 1), (0, 1e-12), (0, 1e150), (0, 1e-150)])
def test_units_do_not_matter(rng, offset, scale):
    x, y = np.round(64 * rng.normal(size=50)) / 16, rng.normal(size=50)
    plain, fit = (nf.polynomial(v, y, degree=5) for v in (x, x * scale + offset))
    assert_close(fit.fitted, plain.fitted)
    same = slice(-1 if offset else 0, None)
    assert_close(fit.pvalues[same], plain.pvalues[same])
    assert "degree 5" in fit.summary()


@given(st.lists(st.integers(-9, 9), min_size=1, max_size=8).filter(lambda coef: coef[-1]))
def test_a_polynomial_is_recovered_with_its_degree(coef):
    x = np.linspace(-1.1, 2.3, 40)
    fit = nf.polynomial(x, np.polynomial.polynomial.polyval(x, coef))
    assert fit.degree == len(coef) - 1
    assert_close(fit.coef, coef)


@pytest.mark.parametrize("ridge", [0.0, 0.5, "auto"])
@pytest.mark.parametrize("width", [1, 2])
def test_automatic_degree_scores_equal_refits(rng, route, ridge, width):
    x, weights = rng.uniform(-1, 1, (40, width)), rng.uniform(1, 3, 40)
    y = np.sin(3 * x).sum(axis=1) + 0.2 * rng.normal(size=40)
    fit = nf.polynomial(x, y, ridge=ridge, weights=weights)
    selection = fit.selection
    for degree in range(5):
        penalty = selection.candidates["ridge"][degree] if ridge == "auto" else ridge
        alone = nf.polynomial(x, y, degree=degree, ridge=penalty, weights=weights)
        training = np.average(alone.residuals**2, weights=weights)
        validation = leave_one_out(monomials(x, degree), y, penalty, weights)
        assert selection.training_error[degree] == pytest.approx(training, rel=1e-9)
        assert selection.validation_error[degree] == pytest.approx(validation, rel=1e-8)
    errors = selection.validation_error
    assert fit.degree == selection.chosen <= errors.argmin()
    assert errors[fit.degree] <= 1.5 * errors.min()
    alone = nf.polynomial(x, y, degree=fit.degree, ridge=fit.ridge, weights=weights)
    assert_close(fit.coef, alone.coef)
    assert_close(fit.stderr, alone.stderr)


def test_a_degree_must_clearly_beat_the_lower_ones(rng):
    chosen, least = [], []
    for _ in range(60):
        x = rng.lognormal(0, 0.5, 150)
        fit = nf.polynomial(x, x + 0.2 * x * rng.normal(size=150))
        chosen.append(fit.degree)
        least.append(fit.selection.validation_error.argmin())
    assert np.mean(np.equal(chosen, 1)) > 0.9 > 0.8 > np.mean(np.equal(least, 1))
    assert nf.polynomial(x, x**3 + 0.1 * rng.normal(size=150)).degree == 3


def test_automatic_degree_stays_within_the_distinct_values(rng):
    x = np.repeat([1.0, 2, 5], 20)
    fit = nf.polynomial(x, (x - 3) ** 4 + 0.01 * rng.normal(size=60))
    assert fit.degree == 2 and np.isfinite(fit.stderr).all()
    assert fit.selection.candidates["degree"].tolist() == [0, 1, 2]


@pytest.mark.parametrize("count", [1, 2, 3])
def test_automatic_degree_on_a_few_rows(count):
    x = np.arange(count) + 1.0
    fit = nf.polynomial(x, 2 * x)
    assert fit.degree == min(count - 1, 1)
    assert_close(fit.fitted, 2 * x)


@pytest.mark.parametrize("repeats", [1, 2000])
def test_too_few_distinct_values_give_the_degree_they_determine(repeats):
    x = np.r_[0.5, 2.0, np.repeat([0.0, 3.0], repeats)]
    with pytest.warns(nf.FitWarning, match="degree 3 at most"):
        fit = nf.polynomial(x, 1 + x**3, degree=6)
    assert_close(fit.coef, [1, 0, 0, 1, 0, 0, 0])
    assert np.isnan(fit.stderr[1:]).all()


@pytest.mark.parametrize(
    ("width", "degree", "count"),
    [(30, 4, "46,376"), (1, 10**9, "1,000,000,001"), (3000, 10**9, "about")],
)
def test_too_many_terms_are_refused(rng, width, degree, count):
    with pytest.raises(nf.InputError, match=f"{count}.* terms"):
        nf.polynomial(*plane(rng, 5, width), degree=degree)


@pytest.mark.parametrize("degree", [-1, 1.5, "high", True, 600])
def test_bad_degree(rng, degree):
    with pytest.raises(nf.InputError, match="degree"):
        nf.polynomial(*plane(rng, 9, 1), degree=degree)


def test_the_only_row_of_a_category_does_not_decide_the_degree(rng):
    x = np.column_stack([rng.normal(size=50), np.arange(50) == 7])
    with pytest.warns(nf.FitWarning, match="dependent"):
        fit = nf.polynomial(x, x[:, 0] ** 2 + 0.01 * rng.normal(size=50))
    assert fit.degree >= 2 and fit.r2 > 0.999


def test_an_offset_in_y_does_not_change_the_degree(rng):
    x = rng.uniform(-1, 1, 200)
    y = np.round(64 * (np.sin(4 * x) + 0.1 * rng.normal(size=200))) / 64
    assert nf.polynomial(x, y + 1e14).degree == nf.polynomial(x, y).degree > 3
