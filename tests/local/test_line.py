"""The one-column engine against the textbook."""

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import needs_reference, read_table

import nearfit as nf

pytestmark = pytest.mark.filterwarnings("ignore::nearfit.FitWarning")


def assert_matches(found, expected, scale):
    """Equal wherever the oracle is well conditioned, which must be at most places."""
    is_sound = np.isfinite(expected)
    assert is_sound.mean() >= 0.7
    assert np.isfinite(found).all()
    np.testing.assert_allclose(found[is_sound], expected[is_sound], rtol=1e-10, atol=1e-9 * scale)


@pytest.mark.parametrize("shape", oracle.SHAPES)
@pytest.mark.parametrize("kernel", oracle.KERNELS)
def test_fast_sums_match_the_textbook(shape, kernel, rng):
    x = oracle.draw_x(shape, 3000, rng)
    y, weights = np.sin(x - x.min()) + rng.normal(size=x.size), rng.uniform(0.1, 2, x.size)
    elsewhere = np.linspace(x.min() - 1, x.max() + 1, 8)
    sizes = {"span": 0.04}, {"span": 0.6}, {"bandwidth": 0.4}, {"bandwidth": 6.0}
    for size, degree in zip(sizes * 2, (0, 1, 2, 3, 2, 3, 1, 0), strict=True):
        options = {"kernel": kernel, "degree": degree, "weights": weights, **size}
        fit = nf.smooth(x, y, **options)
        found = np.concatenate([fit.fitted[:12], fit.predict(elsewhere)])
        expected = oracle.predict(x, y, np.concatenate([x[:12], elsewhere]), **options)
        assert_matches(found, expected, np.ptp(y))


@pytest.mark.parametrize("degree", [1, 2, 3])
@pytest.mark.parametrize("width", [1e-3, 1e-4])
def test_tight_clusters_stay_exact(degree, width, rng):
    x = rng.choice([0.0, 1.0, 2.0, 3.5, 9.0], 20_000) + width * rng.normal(size=20_000)
    y = np.sin(x) + rng.normal(size=x.size)
    options = {"kernel": "tricube", "span": 0.7, "degree": degree}
    expected = oracle.predict(x, y, x[:20], worst_condition=1e6, **options)
    assert_matches(nf.smooth(x, y, **options).fitted[:20], expected, np.ptp(y))


@pytest.mark.parametrize("n", [40, 1500])
@pytest.mark.parametrize(
    "options", [{"kernel": "gaussian", "bandwidth": 0.7}, {"kernel": "tricube", "span": 0.4}]
)
def test_members_come_from_the_local_polynomial(n, options, rng):
    x, y, weights = rng.uniform(0, 10, n), rng.normal(size=n), rng.uniform(1, 5, n)
    options = {"degree": 3, "weights": weights, **options}
    fit, queries = nf.smooth(x, y, **options), np.linspace(0, 10, 7)
    expected = oracle.coefficients(x, y, queries, **options)
    np.testing.assert_allclose(fit.coefficients(queries), expected, atol=1e-9)
    np.testing.assert_allclose(fit.derivative(queries, order=2), 2 * expected[:, 2], atol=1e-9)
    smoother = np.array([oracle.operator(x, x0, **options)[0] for x0 in x])
    np.testing.assert_allclose(fit.leverage, smoother.diagonal(), rtol=1e-9)
    assert fit.edf == pytest.approx(smoother.trace())
    freedom = weights @ (np.eye(n) - smoother) ** 2 @ (1 / weights)
    assert fit.sigma == pytest.approx(np.sqrt(weights @ fit.residuals**2 / freedom))


@pytest.mark.parametrize("n", [60, 2000])
@pytest.mark.parametrize("kernel", ["gaussian", "tricube", "uniform"])
@pytest.mark.parametrize("size", [{"bandwidth": 2.0}, {"bandwidth": 20.0}, {"span": 0.3}])
def test_a_period_measures_distance_around_the_circle(n, kernel, size, rng):
    x, y = rng.integers(-500, 900, n) / 16, rng.normal(size=n)
    queries, options = np.array([0, 0.25, 12, 23.5, 24, -3, 100]), {"period": 24, **size}
    expected = oracle.predict(x, y, queries, degree=1, kernel=kernel, **options)
    assert_matches(nf.smooth(x, y, kernel=kernel, **options).predict(queries), expected, np.ptp(y))


def test_faint_neighbours_still_shape_the_line():
    x, y = np.array([0.0, 9.0, 30.0, 31.0]), np.array([1.0, 5.0, -2.0, 4.0])
    queries = [0.5, 3.0, 12.0, 20.0, 40.0]
    expected = [oracle.exact_gaussian(x, y, x0, bandwidth=1) for x0 in queries]
    np.testing.assert_allclose(nf.smooth(x, y, bandwidth=1).predict(queries), expected, rtol=1e-9)


@needs_reference
@pytest.mark.parametrize("bandwidth", [1000, 100, 10])
def test_sparse_tutorial_data(bandwidth):
    table = read_table("sparse20.csv")
    x, y = table["x"], table["y"]
    expected = [oracle.exact_gaussian(x, y, x0, bandwidth) for x0 in x]
    found = nf.smooth(x, y, bandwidth=bandwidth).fitted
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9 * np.ptp(y))


@pytest.mark.parametrize("n", [20, 5000])
def test_a_huge_bandwidth_gives_the_least_squares_line(n, rng):
    x, y = rng.lognormal(size=n), rng.normal(size=n)
    line = np.polyval(np.polyfit(x, y, 1), x)
    np.testing.assert_allclose(nf.smooth(x, y, bandwidth=1e12).fitted, line, atol=1e-11)


@given(
    seed=st.integers(0, 10**6),
    n=st.integers(8, 600),
    degree=st.integers(0, 3),
    kernel=st.sampled_from(sorted(oracle.KERNELS)),
    shape=st.sampled_from(oracle.SHAPES[:4]),
    span=st.floats(0.01, 1),
)
def test_polynomials_are_reproduced(seed, n, degree, kernel, shape, span):
    rng = np.random.default_rng(seed)
    x = oracle.draw_x(shape, n, rng)
    y = np.polyval(rng.normal(size=degree + 1), x / x.max())
    fit = nf.smooth(x, y, span=span, degree=degree, kernel=kernel)
    np.testing.assert_allclose(fit.fitted, y, atol=1e-9)


def test_robust_fit_ignores_outliers_and_predicts_its_own_fitted_values(rng):
    x = rng.uniform(0, 10, 600)
    y = np.sin(x) + 0.05 * rng.normal(size=600)
    y[:60] += rng.choice([-8, 8, 20], 60)
    fit = nf.smooth(x, y, bandwidth=0.3, degree=2, robust=True)
    assert abs(fit.fitted - np.sin(x)).max() < 0.1
    assert fit.sigma == pytest.approx(0.05, rel=0.15)
    np.testing.assert_allclose(fit.predict(x[:99]), fit.fitted[:99], atol=1e-10)


def test_a_window_of_nothing_but_outliers_keeps_the_previous_pass(rng):
    x = np.arange(400.0)
    y = 0.01 * rng.normal(size=400)
    y[180:220] = 50 * (-1.0) ** np.arange(40)
    fit = nf.smooth(x, y, bandwidth=6, kernel="tricube", robust=True)
    first_pass = nf.smooth(x, y, bandwidth=6, kernel="tricube").fitted
    np.testing.assert_allclose(fit.fitted[190:210], first_pass[190:210])
    np.testing.assert_allclose(fit.predict(x[170:230]), fit.fitted[170:230], atol=1e-9)


def test_a_noisy_stretch_is_not_mistaken_for_outliers(rng):
    for _ in range(30):
        x = rng.uniform(size=300)
        mean = np.exp(8 * x - 5)
        fit = nf.smooth(x, rng.poisson(mean), bandwidth=0.05, degree=2, robust=True)
        assert abs(fit.fitted - mean).max() < 8


@pytest.mark.parametrize("n", [200, 2000])
def test_a_run_of_outliers_is_still_ignored(n, rng):
    x = np.linspace(0, 1, n)
    y = x + 0.05 * rng.normal(size=n) + 3 * (abs(x - 0.52) < 0.06)
    assert abs(nf.smooth(x, y, span=0.8, robust=True).fitted - x).max() < 0.05


@pytest.mark.parametrize("options", [{"span": 0.05}, {"span": 0.1, "degree": 2}, {}])
def test_whole_periods_apart_are_ties_in_any_unit(options, rng):
    hours, grid = np.arange(720), np.linspace(0.01, 23.9, 97)
    y = np.sin(hours * np.pi / 12) + 0.3 * rng.normal(size=720)
    in_days = nf.smooth(hours / 24, y, period=1, **options).predict(grid / 24)
    np.testing.assert_allclose(
        in_days, nf.smooth(hours, y, period=24, **options).predict(grid), atol=1e-6
    )


def test_values_that_differ_by_rounding_give_no_slope():
    fit = nf.smooth([0.3, 0.1 + 0.2, 5.0], [1.0, 2.0, 9.0], bandwidth=1, kernel="tricube")
    assert fit.predict(0.6) == pytest.approx(1.5)


def test_the_uniform_kernel_keeps_its_edge_on_a_decimal_grid(rng):
    y = rng.normal(size=500)
    fit = nf.smooth(np.arange(500) / 10, y, bandwidth=0.5, kernel="uniform", degree=0)
    np.testing.assert_allclose(fit.fitted[5:-5], np.convolve(y, np.ones(11) / 11, "valid"))
    assert fit.bandwidth == 0.5


@pytest.mark.parametrize("n", [200, 1000])
@pytest.mark.parametrize("degree", [1, 2])
def test_a_narrow_robust_window_drops_a_spike_and_keeps_a_peak(n, degree, rng):
    x, options = np.arange(float(n)), {"bandwidth": 2, "degree": degree}
    clean = 1000 / (1 + ((x - 100) / 5) ** 2) + rng.normal(size=n)
    fit = nf.smooth(x, clean + 3000 * (x == 30), robust=True, **options)
    np.testing.assert_allclose(fit.fitted, nf.smooth(x, clean, **options).fitted, atol=15)


def test_a_wide_robust_window_still_drops_a_run_of_outliers(rng):
    x = np.arange(1000.0)
    y = rng.normal(size=1000) + 50 * (abs(x - 500) < 5)
    assert abs(nf.smooth(x, y, bandwidth=30, robust=True).predict(500.0)) < 0.5
