"""Sliding power sums, at every row, against the plain formula."""

import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nearfit as nf
from nearfit.engine.rank import sort

pytestmark = pytest.mark.filterwarnings("ignore::nearfit.FitWarning")

ROWS = 6000  # too many for NumPy's engine
POLYNOMIAL_KERNELS = sorted(set(oracle.KERNELS) - {"gaussian"})
SHAPES = {
    "even": lambda rng: rng.uniform(0, 10, ROWS),
    "grid": lambda rng: np.arange(ROWS) / 10,
    "lognormal": lambda rng: rng.lognormal(sigma=2, size=ROWS),
    "tied": lambda rng: np.where(rng.random(ROWS) < 0.2, 3, rng.uniform(0, 10, ROWS).round(2)),
    "clustered": lambda rng: rng.choice([0, 1, 4, 10], ROWS) + 0.003 * rng.normal(size=ROWS),
    "cluster in a haze": lambda rng: rng.normal(size=ROWS) * rng.choice([1e-4] * 9 + [1], ROWS),
    "far outliers": lambda rng: np.append([-1e12, 1e4, 1e9], rng.uniform(size=ROWS - 3)),
    "huge offset": lambda rng: 1.7e15 + rng.integers(0, 10**5, ROWS),
}


def assert_textbook(x, y, rows, **options):
    expected = oracle.predict(x, y, x[rows], **options)
    found, is_sound = nf.smooth(x, y, **options).fitted[rows], np.isfinite(expected)
    assert is_sound.mean() > 0.5
    np.testing.assert_allclose(found[is_sound], expected[is_sound], rtol=0, atol=1e-10 * np.ptp(y))


@settings(max_examples=60)
@given(
    seed=st.integers(0, 10**6),
    shape=st.sampled_from(sorted(SHAPES)),
    kernel=st.sampled_from(POLYNOMIAL_KERNELS),
    degree=st.integers(0, 2),
    span=st.sampled_from([0.01, 0.03, 0.1, 0.3, 0.67, 1.0]),
    spread=st.sampled_from([0, 1, 6]),
)
def test_any_shape_and_weights_match_the_textbook(seed, shape, kernel, degree, span, spread):
    rng = np.random.default_rng(seed)
    x, y, weights = SHAPES[shape](rng), rng.normal(size=ROWS), rng.lognormal(0, spread, ROWS)
    # From the farthest outliers, weights are themselves mostly rounding.
    rows = x.argsort()[[1, 2, -3, -2, *rng.integers(1, ROWS - 1, 30)]]
    assert_textbook(x, y, rows, kernel=kernel, degree=degree, span=span, weights=weights)


def plain_lowess_pass(x, y, count):
    fitted = np.empty(len(x))
    for row, x0 in enumerate(x):
        distance = abs(x - x0)
        radius = np.partition(distance, count - 1)[count - 1]
        near = distance <= 0.999 * radius
        offset, u = x[near] - x0, distance[near] / radius
        weights = np.where(distance[near] <= 0.001 * radius, 1, (1 - u**3) ** 3)
        weights /= weights.sum()
        middle, mean = weights @ offset, weights @ y[near]
        variance = weights @ (offset - middle) ** 2
        covariance = weights @ ((offset - middle) * (y[near] - mean))
        is_wide = np.sqrt(variance) > 0.001 * np.ptp(x)
        fitted[row] = mean - middle * covariance / variance if is_wide else mean
    return fitted


@pytest.mark.parametrize(
    ("shape", "count"),
    [("even", 60), ("grid", 2001), ("lognormal", 600), ("clustered", 1800), ("huge offset", 4000)],
)
def test_lowess_keeps_clevelands_cut_offs_at_every_row(shape, count, rng):
    x, y = SHAPES[shape](rng), rng.normal(size=ROWS)
    found = nf.lowess(x, y, span=count / ROWS, iterations=0).fitted
    np.testing.assert_allclose(found, plain_lowess_pass(x, y, count), rtol=0, atol=1e-11)


@pytest.mark.parametrize("kernel", ["tricube", "epanechnikov", "uniform"])
def test_a_wild_row_leaves_no_trace_outside_its_windows(kernel, rng):
    x, y = np.arange(float(ROWS)), rng.normal(size=ROWS)
    wild, options = np.where(x == 3001, 1e30, y), {"bandwidth": 100, "kernel": kernel}
    outside = abs(x - 3001) > 100
    found, clean = (nf.smooth(x, each, **options).fitted[outside] for each in (wild, y))
    np.testing.assert_allclose(found, clean, rtol=0, atol=1e-12)


def test_a_heavy_row_at_the_edge_is_caught_by_the_error_bound(rng):
    x, y = np.arange(float(ROWS)), rng.normal(size=ROWS)
    weights, options = np.where(x == 3000, 1e12, 1.0), {"bandwidth": 1000.5, "degree": 1}
    assert_textbook(x, y, np.arange(1990, 2030), kernel="tricube", weights=weights, **options)


@pytest.mark.parametrize("responses", [2, 3])
def test_responses_are_summed_in_pairs(responses, rng):
    x, y = rng.lognormal(size=ROWS), rng.normal(size=(ROWS, responses))
    alone = [nf.smooth(x, column, span=0.2, kernel="tricube").fitted for column in y.T]
    together = nf.smooth(x, y, span=0.2, kernel="tricube").fitted
    np.testing.assert_allclose(together, np.column_stack(alone), rtol=0, atol=1e-12)


def test_threads_change_no_digit(rng):
    x, y = rng.lognormal(sigma=2, size=70_000), rng.normal(size=70_000)
    one, three = (nf.lowess(x, y, span=0.3, n_jobs=n_jobs).fitted for n_jobs in (1, 3))
    np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("extra", [[], [0.0, -0.0, 5e-324], [-1.7e308, 1.7e308]])
def test_sorting_by_packed_keys(shape, extra, rng):
    x = np.append(SHAPES[shape](rng), extra)
    order, ordered = sort(x)
    np.testing.assert_array_equal(ordered, np.sort(x))
    np.testing.assert_array_equal(x[order], ordered)
    np.testing.assert_array_equal(np.sort(order), np.arange(len(x)))
