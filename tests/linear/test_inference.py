import pickle

import numpy as np
import pytest
from linear.oracle import assert_close, estimator, monomials, plane
from scipy import stats

import nearfit as nf
from nearfit.linear.least_squares import LinearOptions, fit_least_squares
from nearfit.linear.report import describe
from nearfit.model import Sample


@pytest.fixture(params=[0.0, 7.0], ids=["plain", "ridge"])
def case(request, rng):
    (x, y), weights = plane(rng, 40, 2), rng.uniform(0.5, 3, 40)
    fit = nf.polynomial(x + 1, y, degree=2, ridge=request.param, weights=weights)
    design = monomials(x + 1, 2)
    return fit, x + 1, y, weights, design, estimator(design, request.param, weights)


def test_errors_follow_from_the_hat_matrix(case):
    fit, x, y, weights, design, to_coef = case
    hat = design @ to_coef
    residuals, freedom = y - hat @ y, np.trace((np.eye(40) - hat) @ (np.eye(40) - hat))
    variance = weights @ residuals**2 / freedom
    covariance = variance * to_coef / weights @ to_coef.T
    assert_close(fit.leverage, np.diag(hat))
    assert_close([fit.edf, fit.df_residual, fit.sigma**2], [np.trace(hat), freedom, variance])
    assert_close(fit.covariance(), covariance)
    assert_close(fit.stderr**2, np.diag(covariance))
    band, se = fit.interval(x, 0.9, "prediction"), np.sqrt(np.diag(design @ covariance @ design.T))
    assert_close(band.se, se)
    assert_close(band.upper, hat @ y + stats.t.ppf(0.95, freedom) * np.sqrt(se**2 + variance))
    factors = 1, 40 / freedom, 1 / (1 - np.diag(hat)), 1 / (1 - np.diag(hat)) ** 2
    for k, factor in enumerate(factors):
        assert_close(fit.covariance(f"HC{k}"), to_coef * residuals**2 * factor @ to_coef.T)


def test_cooks_distance_equals_refits(case):
    fit, _, y, weights, design, _ = case
    moved = []
    for row in range(40):
        rest = np.arange(40) != row
        coef = estimator(design[rest], fit.ridge, weights[rest]) @ y[rest]
        moved.append(weights @ (design @ coef - fit.fitted) ** 2)
    assert_close(fit.cooks_distance, np.array(moved) / fit.edf / fit.sigma**2, 1e-9)


def test_loglik_is_the_gaussian_density(case):
    fit, _, _, weights, _, _ = case
    spread = np.sqrt(weights @ fit.residuals**2 / 40 / weights)
    assert fit.loglik == pytest.approx(stats.norm.logpdf(fit.residuals, scale=spread).sum())
    assert fit.aic == pytest.approx(2 * fit.edf + 2 - 2 * fit.loglik)


def test_tests_of_a_line_equal_scipys(rng):
    x, y = plane(rng, 12, 1)
    fit, expected = nf.least_squares(x, y), stats.linregress(x[:, 0], y)
    assert_close([fit.pvalues[1], fit.f_pvalue], [expected.pvalue] * 2)
    assert fit.r2 == pytest.approx(expected.rvalue**2)


def test_ridge_gives_no_tests(rng):
    fit = nf.least_squares(*plane(rng), ridge=1.0)
    assert np.isnan([*fit.pvalues, *fit.tvalues, fit.f, fit.f_pvalue]).all()
    assert "not valid" in fit.summary()


def test_without_rows_keeps_all_it_can(rng):
    x, y = plane(rng)
    model = fit_least_squares(Sample(x, y, None), LinearOptions(names="abc"))
    bare = model.without_rows()
    assert not any(value.tobytes() in pickle.dumps(bare) for value in [*x.ravel(), *y])
    assert bare.rows is None and describe(bare) == describe(model)
    assert np.array_equal(bare.covariance("HC3"), model.covariance("HC3"))
    assert np.array_equal(bare.interval(x, 0.9, "prediction"), model.interval(x, 0.9, "prediction"))
    for member in "fitted", "leverage", "cooks_distance":
        with pytest.raises(nf.InputError, match="training rows"):
            getattr(bare, member)


def test_anova_of_one_more_term_is_its_t_test(rng):
    x, y = plane(rng)
    simple, rich = nf.least_squares(x[:, 0], y), nf.polynomial(x[:, 0], y, degree=2)
    for pair in (simple, rich), (rich, simple):
        assert_close(nf.anova(*pair), [rich.tvalues[2] ** 2, rich.pvalues[2], 1, 57])


def test_anova_of_several_terms(rng):
    (x, y), weights = plane(rng), rng.uniform(1, 3, 60)
    fits = [nf.least_squares(x[:, :k], y, weights=weights) for k in (1, 3)]
    small, large = (weights @ fit.residuals**2 for fit in fits)
    f = (small - large) / 2 / (large / 56)
    assert nf.anova(*fits) == pytest.approx((f, stats.f.sf(f, 2, 56), 2, 56), rel=1e-9, abs=0)
    descended = nf.gradient_descent(x, y, weights=weights, method="stochastic")
    assert nf.anova(fits[0], descended).f == pytest.approx(f, rel=1e-6)


def test_anova_refuses_what_it_cannot_test(rng):
    x, y = plane(rng)
    simple = nf.least_squares(x[:, 0], y)
    others = {
        "ridge": nf.least_squares(x, y, ridge=1.0),
        "same rows": nf.least_squares(x[1:], y[1:]),
        "same y": nf.least_squares(x, -y),
        "neither extends": nf.least_squares(x[:, 1], y),
        "nested": nf.least_squares(x[:, 1:], y),
    }
    for reason, other in others.items():
        with pytest.raises(nf.InputError, match=reason):
            nf.anova(simple, other)
