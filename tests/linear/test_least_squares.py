import os
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from linear.oracle import assert_close, exact_fit, plane

import nearfit as nf
from nearfit.errors import NotFiniteError
from nearfit.linear import rows
from nearfit.linear.least_squares import LinearOptions, fit_least_squares
from nearfit.linear.responses import fit_many
from nearfit.model import Sample


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("width", "collinearity"), [(1, 1), (9, 1), (4, 1e-7)])
def test_equals_exact_solution(rng, route, intercept, order, width, collinearity):
    x, y = plane(rng, 301, width)
    x, weights = x[:, :1] + collinearity * x + 3, rng.uniform(0.1, 5, len(y))
    sample = Sample(np.asarray(x, order=order), y, weights)
    model = fit_least_squares(sample, LinearOptions(names=["x"] * width, intercept=intercept))
    coef, fitted = exact_fit(x, y, intercept=intercept, weights=weights)
    np.testing.assert_allclose(model.coef, coef, rtol=1e-14 if collinearity == 1 else 1e-8)
    assert_close(model.fitted, fitted, 1e-13 if collinearity == 1 else 1e-9)
    assert_close(model.predict(sample.x), fitted, 1e-8)


def test_refinement_survives_large_residuals(rng, route):
    x = np.arange(21.0)[:, None] ** np.arange(1, 6)
    y = 1 + x.sum(axis=1) + rng.integers(-(10**7), 10**7, 21)
    np.testing.assert_allclose(nf.least_squares(x, y).coef, exact_fit(x, y)[0], rtol=1e-14)


@pytest.mark.parametrize(
    ("offset", "scale"), [(1e9, 1), (1e14, 1), (0, 1e-12), (0, 1e150), (0, 1e-170), (0, 1e200)]
)
@pytest.mark.parametrize("moved", ["x", "y", "both"])
def test_units_do_not_matter(rng, route, offset, scale, moved):
    x, y = (np.round(8 * values) / 8 for values in plane(rng))
    plain = nf.least_squares(x, y)
    new_x, new_y = (
        v if moved == other else v * scale + offset for v, other in ((x, "y"), (y, "x"))
    )
    fit = nf.least_squares(new_x, new_y)
    y_scale = 1 if moved == "x" else scale
    assert fit.rank == 4
    np.testing.assert_allclose(fit.pvalues[1:], plain.pvalues[1:], rtol=1e-10)
    assert_close(fit.residuals / y_scale, plain.residuals)
    assert_close(fit.interval(new_x).se / y_scale, plain.interval(x).se)
    assert_close([fit.sigma / y_scale, fit.r2], [plain.sigma, plain.r2])
    assert_close(fit.cooks_distance, plain.cooks_distance)


@pytest.mark.parametrize("unit", [1e-150, 1e150])
def test_unit_of_weights_does_not_matter(rng, route, unit):
    (x, y), weights = plane(rng), rng.uniform(1, 2, 60)
    plain, fit = (nf.least_squares(x, y, weights=w) for w in (weights, weights * unit))
    assert_close(fit.coef, plain.coef)
    assert_close(fit.stderr, plain.stderr)
    assert fit.loglik == pytest.approx(plain.loglik)


def test_year_and_its_square(rng, route):
    year = np.arange(1990.0, 2025)
    x, y = np.column_stack([year, year**2]), rng.normal(size=35)
    fit, centred = nf.least_squares(x, y), nf.polynomial(year - 2000, y, degree=2)
    np.testing.assert_allclose(fit.coef, exact_fit(x, y)[0], rtol=1e-14)
    assert fit.pvalues[2] == pytest.approx(centred.pvalues[2], rel=1e-10)


@given(st.integers(0, 999), st.lists(st.integers(-12, 12), min_size=1, max_size=5))
def test_column_scales_and_row_order(seed, exponents):
    rng, scales = np.random.default_rng(seed), 10.0 ** np.array(exponents)
    (x, y), order = plane(rng, 30, len(scales)), rng.permutation(30)
    plain, fit = nf.least_squares(x, y), nf.least_squares(x[order] * scales, y[order])
    assert_close(fit.coef[1:] * scales, plain.coef[1:], 1e-13)
    assert_close(fit.leverage, plain.leverage[order])


def least_norm_slopes(x, y):
    standard = (x - x.mean(axis=0)) / x.std(axis=0)
    return np.linalg.pinv(standard, rtol=1e-10) @ (y - y.mean()) / x.std(axis=0)


def test_dependent_columns(rng, route):
    x, y = plane(rng, 300)
    data = {"a": x[:, 0], "b": 1e6 * x[:, 1], "free": x[:, 2], "sum": x[:, 0] + x[:, 1], "y": y}
    names = ["a", "b", "free", "sum"]
    with pytest.warns(nf.FitWarning, match="rank 4 of 5.*determine a, b and sum"):
        fit = nf.least_squares(names, "y", data=data)
    plain, wide = nf.least_squares(x, y), np.column_stack([data[name] for name in names])
    np.testing.assert_allclose(fit.coef[1:], least_norm_slopes(wide, y), rtol=1e-10)
    assert_close(fit.fitted, plain.fitted)
    assert_close(fit.stderr, [plain.stderr[0], np.nan, np.nan, plain.stderr[3], np.nan])
    assert np.isfinite(fit.covariance()).sum() == 4
    band = fit.interval(np.array([wide[0], wide[0] + [1, 0, 0, 0]]))
    assert_close(band.se, [plain.interval(x[:1]).se[0], np.nan])


@pytest.mark.parametrize("offset", [273.15, 1e6])
def test_dependence_up_to_the_rounding_of_an_offset(rng, offset):
    x, y = plane(rng, 200, 1)
    with pytest.warns(nf.FitWarning, match="rank 2 of 3"):
        fit = nf.least_squares(np.hstack([x, x + offset]), y)
    assert_close(fit.fitted, nf.least_squares(x, y).fitted, 1e-9)
    assert np.isnan(fit.stderr).all()


def test_full_set_of_indicators(rng, route):
    x, y = plane(rng, 300, 1)
    with pytest.warns(nf.FitWarning, match="determine intercept"):
        fit = nf.least_squares(np.hstack([x + 1e9, np.eye(3)[np.arange(300) % 3]]), y)
    assert np.flatnonzero(np.isfinite(fit.stderr)).tolist() == [1]


@pytest.mark.parametrize("offset", [0, 1e9])
def test_a_constant_column_leaves_the_intercept_as_it_was(rng, route, offset):
    x, y = plane(rng, 300, 1)
    plain = nf.least_squares(x + offset, y)
    with pytest.warns(nf.FitWarning, match="Constant columns.*determine x1: "):
        fit = nf.least_squares(np.hstack([x + offset, np.full((300, 1), 0.1)]), y)
    np.testing.assert_allclose(fit.coef, [*plain.coef, 0], rtol=1e-9)
    np.testing.assert_allclose(fit.stderr, [*plain.stderr, np.nan], rtol=1e-9)
    assert np.isnan(fit.interval([[offset, 0.1], [offset, 0.2]]).se).tolist() == [False, True]


def test_a_constant_column_in_place_of_the_intercept_centres_the_statistics(rng, tmp_path):
    (x, y), weights = plane(rng, 300, 2), rng.uniform(0.5, 2, 300)
    y, design = y + 1e5, np.column_stack([x, np.full(300, -2.0)])
    plain = nf.least_squares(x, y, weights=weights)
    options = {"weights": weights, "intercept": False}
    stream = nf.LeastSquaresStream(intercept=False)
    for part in np.array_split(np.arange(300), [1, 100]):  # in one row, every column is constant
        stream.update(design[part], y[part], weights[part])
    nf.least_squares(design, y, **options).save(tmp_path / "fit")
    many = nf.least_squares(design, np.column_stack([-y, y]), **options)
    descent = nf.gradient_descent(design, y, **options)
    for fit in nf.load(tmp_path / "fit"), stream.fit(), many[1], descent:
        for name in "r2", "adj_r2", "f":
            assert getattr(fit, name) == pytest.approx(getattr(plain, name), rel=1e-6)
        assert "uncentred" not in fit.summary()
    design[150, 2] = -2.5
    assert "uncentred" in nf.least_squares(design, y, **options).summary()
    assert "uncentred" in stream.update(design[150:151], y[150:151]).fit().summary()


@pytest.mark.parametrize("shape", [(5, 5), (8, 20), (30, 20_000)])
def test_more_columns_than_rows(rng, shape):
    x, y = rng.normal(size=shape) * rng.uniform(1, 1e4, shape[1]), rng.normal(size=shape[0])
    nf.least_squares(x, y, ridge=1.0)  # so that imports are not counted
    tracemalloc.start()
    with pytest.warns(nf.FitWarning, match="more coefficients than rows"):
        fit = nf.least_squares(x, y)
    assert np.isnan(fit.stderr).all() and "nan" in fit.summary()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * x.nbytes + 2e7
    assert fit.rank == len(y)
    assert_close(fit.fitted, y)
    assert_close(fit.coef[1:], least_norm_slopes(x, y))


def test_one_two_and_three_rows():
    with pytest.warns(nf.FitWarning):
        one = nf.least_squares([5.0], [3.0])
    assert one.coef.tolist() == [3, 0]
    two = nf.least_squares([1.0, 2.0], [3.0, 5.0])
    assert_close(two.coef, [1, 2], 1e-15)
    for fit in one, two:
        assert np.isnan([*fit.stderr, *fit.interval([1.5]).lower, *fit.cooks_distance]).all()
        assert np.isnan(fit.covariance("HC0")).all()
        assert "nan" in fit.summary()
    assert np.isfinite(nf.least_squares([1, 2, 3], [3, 5, 8]).interval([1.5])).all()


def test_nothing_to_explain_or_to_explain_with(rng):
    flat = nf.least_squares(rng.normal(size=9), np.full(9, 4.0))
    assert (flat.coef.tolist(), flat.sigma) == ([4, 0], 0)
    assert not flat.covariance("HC3").any()
    assert "R-squared nan" in flat.summary()
    with pytest.warns(nf.FitWarning, match="rank 0 of 1"):
        empty = nf.least_squares(np.zeros(4), [1, 2, 3, 4], intercept=False)
    assert not empty.fitted.any() and not empty.leverage.any()
    assert "nan" in empty.summary()


def test_threads_do_not_change_a_bit(rng):
    x, y = plane(rng, 200_000, 10)
    one, two = (nf.least_squares(x, y, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert np.array_equal(one.coef, two.coef) and np.array_equal(one.stderr, two.stderr)
    assert_close(one.coef, np.linalg.lstsq(np.c_[np.ones(len(y)), x], y)[0], 1e-13)


def test_later_changes_to_small_inputs_have_no_effect(rng):
    (x, y), weights = plane(rng), rng.uniform(1, 2, 60)
    fit, twin = (nf.least_squares(x, y, weights=weights) for _ in range(2))
    expected = twin.fitted, twin.cooks_distance, twin.covariance("HC3")
    x[:], y[:], weights[:] = 0, 0, 1
    for ours, theirs in zip(
        (fit.fitted, fit.cooks_distance, fit.covariance("HC3")), expected, strict=True
    ):
        assert np.array_equal(ours, theirs)


@pytest.mark.parametrize("change", ["edit", "swap", "signs"])
def test_changes_to_a_large_x_are_caught(rng, monkeypatch, change):
    monkeypatch.setattr(rows, "COPIED_BYTES", 0)
    x, y = plane(rng)
    fit, twin = nf.least_squares(x, y), pickle.loads(pickle.dumps(nf.least_squares(x, y)))
    if change == "edit":
        x[17, 1] = np.nextafter(x[17, 1], 9)
    elif change == "swap":
        x[[3, 4]] = x[[4, 3]]
    else:
        x[:2, 0] *= -1
    assert np.array_equal(fit.fitted, twin.fitted) and np.array_equal(fit.stderr, twin.stderr)
    assert twin.leverage.sum() == pytest.approx(4)
    with pytest.raises(nf.InputError, match="changed since the fit"):
        fit.covariance("HC1")


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_large_x_is_not_copied(rng, order):
    x, y = plane(rng, 120_000, 40)
    sample = Sample(np.asarray(x, order=order), y, None)
    fit_least_squares(sample, LinearOptions(names=["x"] * 40))
    tracemalloc.start()
    assert fit_least_squares(
        sample, LinearOptions(names=["x"] * 40)
    ).leverage.sum() == pytest.approx(41)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 4


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("row", [0, 2])
@pytest.mark.parametrize("count", [3, 60])
def test_the_factor_notices_what_is_not_finite(rng, route, bad, row, count):
    x, y = plane(rng, count)
    x[row, 1] = bad
    with pytest.raises(NotFiniteError):
        fit_least_squares(Sample(x, y, None), LinearOptions(names="abc"))


def test_a_small_fit_loads_neither_numba_nor_scipy():
    code = (
        "import sys, numpy as np, nearfit as nf; x = np.random.rand(5000, 5);"
        "nf.least_squares(x, x[:, 0], ridge=1).stderr; nf.polynomial(x[:, 0], x[:, 1]).coef;"
        "assert not {'numba', 'scipy'} & set(sys.modules)"
    )
    as_a_user = os.environ | {"NEARFIT_ENGINE": "auto"}
    subprocess.run([sys.executable, "-c", code], check=True, env=as_a_user)


@pytest.mark.parametrize("options", [{}, {"ridge": 3.0}, {"ridge": "auto"}, {"intercept": False}])
@pytest.mark.parametrize("weighted", [False, True])
def test_many_responses_equal_the_loop(rng, route, options, weighted):
    (x, y), weights = plane(rng, 300), rng.uniform(1, 3, 300) if weighted else None
    responses = [y * 1e-120, y + 1e9, rng.normal(size=300) * 1e120, *rng.normal(size=(9, 300))]
    samples = [Sample(x, response, weights) for response in responses] + [
        Sample(x[:9], y[:9], None)
    ]
    for sample, model in zip(
        samples,
        fit_many(fit_least_squares, samples, LinearOptions(names="abc", **options)),
        strict=True,
    ):
        alone = fit_least_squares(sample, LinearOptions(names="abc", **options))
        for member in "coef", "stderr", "fitted", "cooks_distance", "aic":
            assert_close(getattr(model, member), getattr(alone, member), 1e-12)
        assert model.r2 == pytest.approx(alone.r2, abs=1e-13)
