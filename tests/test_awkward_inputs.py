"""Input that breaks other tools, and invariances, run over every way into the library."""

import tracemalloc
import warnings
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nearfit as nf

LOCAL = {
    "automatic": nf.smooth,
    "auto bandwidth": partial(nf.smooth, bandwidth="auto"),
    "auto span": partial(nf.smooth, span="auto"),
    "span": partial(nf.smooth, span=0.3),
    "gaussian span": partial(nf.smooth, span=0.3, kernel="gaussian", degree=2),
    "robust": partial(nf.smooth, span=0.3, robust=True),
    "robust automatic": partial(nf.smooth, robust=True),
    "lowess": partial(nf.lowess, span=0.3),
    "loess": partial(nf.loess, span=0.3),
    "direct loess": partial(nf.loess, span=0.3, surface="direct", family="symmetric"),
}
LINEAR = {
    "least squares": nf.least_squares,
    "ridge": partial(nf.least_squares, ridge="auto"),
    "polynomial": nf.polynomial,
    "descent": nf.gradient_descent,
}
METHODS = LOCAL | LINEAR
SURFACES = {name: method for name, method in METHODS.items() if name != "lowess"}
pytestmark = pytest.mark.filterwarnings("ignore::nearfit.FitWarning")


def over(methods, leaving=()):
    chosen = {name: method for name, method in methods.items() if name not in leaving}
    return pytest.mark.parametrize("method", chosen.values(), ids=chosen)


def wave(rng, n=300, columns=1):
    """x holds multiples of 1/32, so that it can be shifted by 1e14 exactly."""
    x = rng.integers(0, 32_000, (n, columns)) / 32
    return x, np.sin(x[:, 0] / 150) + x[:, -1] / 500 + 0.2 * rng.normal(size=n)


def close(found, expected, tolerance=1e-8):
    assert np.isfinite(found).all()
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)


@over(METHODS, leaving=["ridge"])
def test_a_straight_line_is_reproduced_to_the_ends(method, rng):
    x = rng.uniform(0, 10, 400)
    fit, ends = method(x, 3 - 2 * x), np.array([x.min(), 5.0, x.max()])
    close(fit.fitted, 3 - 2 * x, 1e-6 if method in LINEAR.values() else 1e-10)
    close(fit.predict(ends), 3 - 2 * ends, 1e-6)


@over(SURFACES)
def test_a_plane_is_reproduced(method, rng):
    x = rng.uniform(0, 10, (300, 2))
    close(method(x, 1 + x @ [2, -3]).fitted, 1 + x @ [2, -3], 1e-5)


@over(METHODS)
def test_a_constant_y_is_reproduced_with_a_band_of_no_width(method, rng):
    fit = method(rng.uniform(size=100), np.full(100, 7.0))
    close(np.array(fit.interval([0.5])).ravel(), [7, 0, 7, 7])


@over(METHODS)
@pytest.mark.parametrize("columns", [1, 2])
def test_all_x_equal_gives_the_weighted_mean(method, columns, rng):
    if columns > 1 and method is LOCAL["lowess"]:
        pytest.skip("lowess takes one column")
    y, weights = np.tile([-1.0, 1.0], 20) + 5, np.repeat(rng.uniform(1, 9, 20), 2)
    fit = method(np.full((40, columns), 2.5), y, weights=weights)
    close(fit.fitted, 5)
    close(fit.predict(np.full((1, columns), 9.0)), 5)


@pytest.mark.parametrize(
    "method",
    [
        partial(nf.smooth, span=0.2),
        partial(nf.lowess, span=0.2, iterations=0),
        partial(nf.loess, span=0.2, surface="direct"),
    ],
)
def test_ties_wider_than_the_window_give_the_mean_of_them_all(method, rng):
    x = np.concatenate([np.full(140, 3.0), rng.uniform(0, 10, 260)])
    y, weights = rng.normal(size=400), rng.uniform(1, 3, 400)
    close(method(x, y, weights=weights).fitted[:140], np.average(y[:140], weights=weights[:140]))


@pytest.mark.parametrize("size", [{"bandwidth": 0.4, "kernel": "tricube"}, {"span": 0.05}])
def test_too_few_distinct_x_warn_once_with_the_count(size, rng):
    x, y = np.arange(20.0), rng.normal(size=20)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = nf.smooth(x, y, degree=2, **size)
        close(fit.fitted, y)
        close(fit.predict(x[:5] + 0.1), y[:5])
    assert [warning.category for warning in caught] == [nf.FitWarning]
    assert "20 of 20 windows" in str(caught[0].message)
    assert caught[0].filename == __file__


@over({name: SURFACES[name] for name in ("span", "gaussian span", "automatic", "loess")})
def test_collinear_columns_still_give_the_line(method, rng):
    t = rng.uniform(0, 10, 200)
    close(method(np.column_stack([t, 1e6 * t]), 2 * t).fitted, 2 * t, 1e-6)


@over(LOCAL)
def test_logs_of_small_counts(method, rng):
    counts = np.concatenate([np.repeat([1, 2, 3], [500, 250, 150]), rng.integers(4, 500, 1100)])
    x = np.log10(counts)
    close(method(x, 1 + 2 * x + 0.1 * rng.normal(size=2000)).fitted, 1 + 2 * x, 0.15)


@pytest.mark.parametrize("kernel", ["gaussian", "tricube"])
@pytest.mark.parametrize("columns", [1, 2, 4])
def test_far_queries_answer_from_the_nearest_data(kernel, columns, rng):
    x = np.vstack([rng.uniform(0, 1, (200, columns)), rng.uniform(5000, 5001, (200, columns))])
    fit = nf.smooth(x, np.repeat([3.0, 8.0], 200), bandwidth=0.5, kernel=kernel)
    queries = np.outer([-1e9, -500, 500, 4500, 1e6], np.ones(columns))
    close(fit.predict(queries), [3, 3, 3, 8, 8], 1e-6)


@over(LOCAL)
def test_rows_of_weight_zero_never_lend_their_y(method):
    x = np.arange(200.0)
    is_out = (x > 50) & (x < 150)
    close(method(x, np.where(is_out, 1e6, 3.0), weights=1.0 - is_out).fitted, 3)


@over({name: LOCAL[name] for name in ("robust", "robust automatic", "lowess", "direct loess")})
def test_robust_passes_survive_mostly_zero_residuals(method):
    x, y = np.arange(200.0), np.zeros(200)
    y[[190, 195]] = 5.0
    fitted = method(x, y).fitted
    close(fitted[:100], 0)
    close(fitted, 0, 5)


@over(METHODS)
def test_the_smallest_samples(method):
    with pytest.raises(nf.InputError):
        method([], [])
    close(method([1.0], [4.0]).fitted, [4])
    assert np.isnan(method([1.0], [4.0]).interval([1.0]).upper).all()
    for n in 2, 3, 4, 5, 6:
        x = np.arange(n) * 1.0
        fit = method(x, 2 * x)
        close(fit.fitted, 2 * x, n if method is LINEAR["ridge"] else 1e-6)
        assert np.isfinite(fit.predict([0.5, 10.0])).all()
        assert fit.summary()


@over(METHODS)
def test_a_tiny_group_is_named_and_harms_no_other(method, rng):
    x, y = wave(rng)
    by = np.array(["large"] * 298 + ["tiny"] * 2)
    with pytest.warns(nf.FitWarning, match="tiny"):
        fit = method(x, y, by=by)
    close(fit.fitted[:298], method(x[:298], y[:298]).fitted)


@over(METHODS, leaving=["ridge"])
@pytest.mark.parametrize(
    ("shift", "x_scale", "y_scale"),
    [(1e9, 1, 1), (1e14, 1, 1), (0, 2.0**-40, 2.0**498), (0, 2.0**498, 2.0**-40), (0, 1, 1e150)],
)
def test_shift_and_scale_change_nothing(method, shift, x_scale, y_scale, rng):
    x, y = wave(rng)
    plain, moved = method(x, y), method(x * x_scale + shift, y * y_scale)
    close(moved.fitted / y_scale, plain.fitted, 1e-6)
    band = moved.interval(x[:9] * x_scale + shift, kind="prediction")
    close(band.upper / y_scale, plain.interval(x[:9], kind="prediction").upper, 1e-5)


@over(SURFACES, leaving=["ridge"])
def test_columns_of_very_different_scales(method, rng):
    x, y = wave(rng, columns=2)
    close(method(x * [2.0**-12, 2.0**12] + [0, 2.0**40], y).fitted, method(x, y).fitted, 1e-6)


@over(METHODS)
@given(seed=st.integers(0, 1000), n=st.sampled_from([30, 120, 280]))
def test_row_order_changes_nothing(method, seed, n):
    rng = np.random.default_rng(seed)
    x, order = rng.integers(0, n // 2, n) * 1.0, rng.permutation(n)
    y = np.sin(10 * x / n) + 0.3 * rng.normal(size=n)
    close(method(x[order], y[order]).fitted, method(x, y).fitted[order], 1e-6)


@over(METHODS, leaving=["loess", "direct loess"])  # as in R, those count such rows as neighbours
def test_a_weight_of_zero_is_removal(method, rng):
    (x, y), weights = wave(rng), rng.choice([0, 1, 2.5], 300)
    kept = weights > 0
    expected = method(x[kept], y[kept], weights=weights[kept])
    close(method(x, y, weights=weights).fitted, expected.predict(x))


@over(METHODS, leaving=["descent", "ridge"])
@pytest.mark.parametrize("unit", [1e-150, 1e150])
def test_only_the_ratios_of_weights_matter(method, unit, rng):
    (x, y), weights = wave(rng), rng.uniform(1, 5, 300)
    plain, scaled = method(x, y, weights=weights), method(x, y, weights=weights * unit)
    close(scaled.interval(x[:9]).upper, plain.interval(x[:9]).upper, 1e-6)


@over(METHODS, leaving=["descent"])
def test_threads_change_nothing(method, rng):
    x, y = wave(rng, 70_000)
    np.testing.assert_array_equal(method(x, y, n_jobs=1).fitted, method(x, y, n_jobs=3).fitted)


@over(METHODS, leaving=["robust automatic", "auto span", "auto bandwidth", "gaussian span"])
def test_standard_errors_take_linear_memory(method, rng):
    x = rng.uniform(0, 10, 100_000)
    y = np.sin(x) + rng.normal(size=x.size)
    method(x[:2000], y[:2000]).interval()  # compile first
    tracemalloc.start()
    se = method(x, y).interval().se
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (se > 0).all()
    assert peak < 1000 * x.size


def test_too_many_terms_are_refused_with_their_count(rng):
    x, y = rng.normal(size=(50, 60)), rng.normal(size=50)
    with pytest.raises(nf.InputError, match="39,711"):
        nf.smooth(x, y, span=0.5, degree=3)
    with pytest.raises(nf.InputError, match="39,711"):
        nf.polynomial(x, y, degree=3)
