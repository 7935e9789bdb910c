"""Local fits over several columns, against the textbook formula."""

import pickle
import tracemalloc

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nearfit as nf
from nearfit.engine.space.engine import SpaceEngine
from nearfit.errors import HeldWarnings


def draw(shape, n, columns, rng):
    x = np.column_stack([oracle.draw_x(shape, n, rng) for _ in range(columns)])
    return x, np.sin(x - x.min(axis=0)).sum(axis=1) + 0.3 * rng.normal(size=n)


def queries_around(x, rng, count=12):
    """Rows, points beside others, and points anywhere: in gaps, or a little outside."""
    low, extent = x.min(axis=0), np.ptp(x, axis=0)
    anywhere = low + extent * rng.uniform(-0.05, 1.05, (count, x.shape[1]))
    beside = x[-3 * count :] + 0.002 * x.std(axis=0) * rng.normal(size=x[-3 * count :].shape)
    return np.vstack([x[:count], beside, anywhere])


def assert_textbook(found, x, y, queries, **options):
    expected = oracle.predict(x, y, queries, worst_condition=1e4, **options)
    known = np.isfinite(expected)
    assert known.mean() >= 0.7
    assert np.isfinite(found).all()
    np.testing.assert_allclose(found[known], expected[known], rtol=1e-9, atol=1e-9 * np.ptp(y))


@pytest.fixture
def quiet():
    """Sparse places lower the degree, with a warning that these tests are not about."""
    with HeldWarnings():
        yield


@pytest.fixture
def direct_queries(monkeypatch):
    """How many queries each direct sum was given."""
    counts, find_windows = [], SpaceEngine.find_windows

    def counted(engine, queries):
        counts.append(len(queries))
        return find_windows(engine, queries)

    monkeypatch.setattr(SpaceEngine, "find_windows", counted)
    return counts


@pytest.mark.parametrize("kernel", oracle.KERNELS)
@pytest.mark.parametrize("shape", oracle.SHAPES)
@pytest.mark.parametrize(("columns", "degree"), [(2, 0), (2, 1), (2, 3), (3, 2), (6, 1)])
@pytest.mark.parametrize("by_span", [False, True])
def test_direct_sums_match_the_oracle(kernel, shape, columns, degree, by_span, rng, quiet):
    x, y = draw(shape, 600, columns, rng)
    queries, width = queries_around(x, rng), 0.3 if kernel == "gaussian" else 0.77
    options = {"span": 0.3} if by_span else {"bandwidth": width * columns**0.5 * x.std(axis=0)}
    options |= {"kernel": kernel, "degree": degree, "weights": rng.uniform(0.1, 1, len(x))}
    assert_textbook(nf.smooth(x, y, **options).predict(queries), x, y, queries, **options)


@pytest.mark.parametrize("shape", oracle.SHAPES)
@pytest.mark.parametrize("degree", range(4))
@pytest.mark.parametrize("sds", [(0.1, 0.2), (0.3, 1e4), (1e9, 1e9)])
def test_box_sums_match_the_oracle(shape, degree, sds, rng, quiet, direct_queries):
    x, y = draw(shape, 6000, 2, rng)
    options = {"bandwidth": sds * x.std(axis=0), "kernel": "gaussian", "degree": degree}
    options["weights"] = rng.uniform(0.1, 1, len(x))
    fit, queries = nf.smooth(x, y, **options), queries_around(x, rng)
    assert degree > 1 or sum(direct_queries) < 0.05 * len(x)
    assert_textbook(fit.fitted[:12], x, y, x[:12], **options)
    assert_textbook(fit.predict(queries), x, y, queries, **options)


@pytest.mark.parametrize("shape", ["lognormal", "offset"])
def test_box_sums_in_three_columns(shape, rng, quiet, direct_queries):
    x, y = draw(shape, 30_000, 3, rng)
    options = {"bandwidth": [1.0, 0.8, 1.5], "kernel": "gaussian", "degree": 1}
    queries = np.vstack([queries_around(x, rng), x[12:8000]])
    found = nf.smooth(x, y, **options).predict(queries)
    assert sum(direct_queries) < 0.2 * len(queries)
    assert_textbook(found[:60], x, y, queries[:60], **options)


@given(
    columns=st.integers(2, 4),
    degree=st.integers(1, 2),
    kernel=st.sampled_from(list(oracle.KERNELS)),
    rows=st.sampled_from([150, 1500]),
    size=st.sampled_from([{"span": 0.5}, {"span": 1.0}, {"bandwidth": 1.5}]),
    seed=st.integers(0, 99),
)
def test_polynomials_are_reproduced(columns, degree, kernel, rows, size, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (rows, columns))
    terms = oracle.design(x, degree)
    coefficients = rng.normal(size=terms.shape[1])
    fit = nf.smooth(x, terms @ coefficients, kernel=kernel, degree=degree, **size)
    np.testing.assert_allclose(fit.residuals, 0, atol=1e-10)
    np.testing.assert_allclose(fit.coefficients(np.zeros((1, columns)))[0], coefficients, atol=1e-9)


@pytest.mark.parametrize("size", [{"span": 0.2}, {"bandwidth": 0.7}])
@pytest.mark.parametrize("rows", [500, 3000])
@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e150, 0), (1, 1e14), ((1, 1e7), 0)])
def test_units_do_not_matter(size, rows, scale, offset, rng):
    x, y = draw("even", rows, 2, rng)
    x, scale = (x * 64).round() / 64, np.ones(2) * scale
    moved = {"bandwidth": 0.7 * scale} if "bandwidth" in size else size
    plain = nf.smooth(x, y, degree=2, **size)
    fit = nf.smooth(x * scale + offset, y, degree=2, **moved)
    np.testing.assert_allclose(fit.fitted, plain.fitted, atol=1e-10)
    slopes = fit.derivative(x[:9] * scale + offset) * scale
    np.testing.assert_allclose(slopes, plain.derivative(x[:9]), atol=1e-9)


@pytest.mark.parametrize("size", [{"span": 0.05}, {"bandwidth": 0.3}])
def test_results_depend_on_neither_threads_nor_earlier_calls(size, rng, quiet):
    x, y = draw("lognormal", 12_000, 2, rng)
    one, two = (nf.smooth(x, y, n_jobs=n_jobs, **size) for n_jobs in (1, 2))
    np.testing.assert_array_equal(one.fitted, two.fitted)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(one)).predict(x[:3]), two.predict(x[:3])
    )
    order = rng.permutation(len(x))
    np.testing.assert_allclose(
        nf.smooth(x[order], y[order], **size).fitted, one.fitted[order], 1e-8
    )


@pytest.mark.parametrize("kernel", ["gaussian", "tricube", "uniform"])
@pytest.mark.parametrize("distance", [1e3, 1e7])
@pytest.mark.parametrize("rows", [100, 3000])
def test_a_far_query_takes_the_nearest_row(kernel, distance, rows, rng, quiet):
    x, y = draw("even", rows, 2, rng)
    x[0] = 11.0
    fit = nf.smooth(x, y, bandwidth=1.0, kernel=kernel)
    assert fit.predict([[distance, distance]]) == pytest.approx(y[0])
    assert np.isfinite(fit.predict([[-1e300, 1e300]])).all()


@pytest.mark.parametrize("kernel", ["gaussian", "tricube"])
@pytest.mark.parametrize("rows", [40, 4000])
def test_ties_wider_than_the_window_give_their_weighted_mean(kernel, rows, rng):
    (x, y), weights = draw("even", rows, 3, rng), rng.uniform(1, 2, rows)
    tied = rng.random(rows) < 0.4
    x[tied] = 3.0
    with pytest.warns(nf.FitWarning, match="too few distinct x"):
        fitted = nf.smooth(x, y, weights=weights, span=0.2, kernel=kernel).fitted
    np.testing.assert_allclose(fitted[tied], np.average(y[tied], weights=weights[tied]))


@pytest.mark.parametrize("rows", [200, 1200])
@pytest.mark.parametrize("slope", [0.0, 2.0])
def test_a_constant_or_collinear_column_adds_nothing(rows, slope, rng):
    x, y = draw("even", rows, 1, rng)
    with pytest.warns(nf.FitWarning):
        fitted = nf.smooth(np.hstack([x, 1 + slope * x]), y, bandwidth=0.5, degree=2).fitted
    line = nf.smooth(x, y, bandwidth=0.5 / np.hypot(1, slope), degree=2)
    np.testing.assert_allclose(fitted, line.fitted, atol=1e-9)


@pytest.mark.parametrize("gap", [7.0, 12.2, 20.0])
@pytest.mark.parametrize("rows", [300, 3000])
def test_faint_rows_settle_what_near_ones_leave_open(gap, rows, rng):
    """Two lines of rows: only the far one gives the slope across them."""
    x, y = draw("even", rows, 2, rng)
    x[:, 1] = gap * (np.arange(rows) % 2)
    queries = np.array([[5.0, 0.0], [2.0, 0.5]])
    slopes = nf.smooth(x, y, bandwidth=1.0).derivative(queries)
    for query, found in zip(queries, slopes, strict=True):
        near, far = x[::2, :1], x[1::2, :1]
        level, along = oracle.coefficients(
            near, y[::2], query[:1], kernel="gaussian", bandwidth=1.0, degree=1
        )[0]
        offsets, kernel = oracle.window(far, query[0], kernel="gaussian", bandwidth=1.0)
        rise = np.average(y[1::2] - level - along * offsets[:, 0], weights=kernel)
        np.testing.assert_allclose(found, [along, rise / gap], atol=1e-8)


@pytest.mark.parametrize("size", [{"bandwidth": 1e-200}, {"bandwidth": 1e-4}, {"span": 1e-4}])
def test_a_point_alone_in_its_window_gets_its_own_y(size, rng):
    x, y = draw("even", 1500, 2, rng)
    with pytest.warns(nf.FitWarning):
        fit = nf.smooth(x, y, **size)
        np.testing.assert_allclose(fit.fitted, y, atol=1e-12)
    np.testing.assert_allclose(fit.leverage, 1)
    np.testing.assert_allclose(fit.predict(x[:50] + 1e-5), y[:50], atol=1e-12)


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_a_few_rows_are_interpolated(rows, rng, quiet):
    x, y = draw("even", rows, 2, rng)
    np.testing.assert_allclose(nf.smooth(x, y, bandwidth=5.0, degree=2).fitted, y)


def test_hundreds_of_terms_fit_in_modest_memory(rng):
    x = rng.normal(size=(1500, 12))
    tracemalloc.start()
    found = nf.smooth(x, x[:, 0] * x[:, 5] * x[:, 11], bandwidth=4.0, degree=3).predict(x[:3] / 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(found, x[:3, 0] * x[:3, 5] * x[:3, 11] / 8, atol=1e-9)
    assert peak < 100e6
