"""Both surfaces against the textbook definitions."""

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicHermiteSpline

import nearfit as nf

SURFACES = ("interpolate", "direct")


def wave(x, rng):
    return np.sin(x).reshape(len(x), -1).sum(axis=1) + 0.3 * rng.normal(size=len(x))


def cuts(values, leaf):
    """The cuts of distinct sorted values."""
    if len(values) <= leaf:
        return []
    half = (len(values) + 1) // 2
    return [*cuts(values[:half], leaf), values[half - 1], *cuts(values[half:], leaf)]


@pytest.mark.parametrize("shape", oracle.SHAPES)
@pytest.mark.parametrize("degree", [0, 1, 2])
def test_direct_surface_is_the_local_fit(shape, degree, rng):
    x, weights = oracle.draw_x(shape, 600, rng), rng.uniform(0.5, 2, 600)
    y = wave(x, rng)
    fit = nf.loess(x, y, span=0.6, degree=degree, surface="direct", weights=weights)
    expected = oracle.coefficients(
        x, y, x[:40], degree=degree, kernel="tricube", span=0.6, weights=weights
    )
    assert fit.fitted[:40] == pytest.approx(expected[:, 0], abs=1e-9)
    assert fit.coefficients(x[:40]) == pytest.approx(expected, rel=1e-7, abs=1e-9)


@pytest.mark.parametrize("shape", ["even", "lognormal"])
@pytest.mark.parametrize("degree", [1, 2])
def test_one_column_is_a_hermite_spline_through_the_vertex_fits(shape, degree, rng):
    x = oracle.draw_x(shape, 700, rng)
    y, margin = wave(x, rng), 0.005 * np.ptp(x)
    vertices = [x.min() - margin, *cuts(np.sort(x), 42), x.max() + margin]
    local = oracle.coefficients(x, y, vertices, degree=degree, kernel="tricube", span=0.3)
    spline = CubicHermiteSpline(vertices, local[:, 0], local[:, 1])
    fit, between = nf.loess(x, y, span=0.3, degree=degree), rng.uniform(x.min(), x.max(), 50)
    assert fit.fitted == pytest.approx(spline(x), abs=1e-9)
    for order in range(degree + 1):
        assert fit.derivative(between, order) == pytest.approx(spline(between, order), abs=1e-8)


def test_two_columns_are_continuous_across_every_cut(rng):
    x = rng.lognormal(size=(400, 2))
    fit = nf.loess(x, wave(x, rng), span=0.3)
    for column in range(2):  # every cut lies at some row's value
        points = rng.permuted(np.tile(x, (10, 1)), axis=0)
        beyond = points + 1e-10 * np.eye(2)[column]
        inside = beyond[:, column] < x[:, column].max()
        assert fit.predict(beyond[inside]) == pytest.approx(fit.predict(points[inside]), abs=1e-6)


@pytest.mark.parametrize("columns", [1, 2, 3, 4])
def test_derivatives_are_those_of_the_blend(columns, rng):
    x = rng.uniform(0, 3, (400, columns)) * 10.0 ** np.arange(columns)
    fit, points = nf.loess(x, wave(x, rng)), (x[:8] + x[8:16]) / 2
    slopes = fit.derivative(points).reshape(8, columns)
    bends = fit.derivative(points, 2).reshape(8, columns)
    for column, step in enumerate(np.diag(1e-4 * x.std(axis=0))):
        low, middle, high = (fit.predict(points + sign * step) for sign in (-1, 0, 1))
        assert slopes[:, column] == pytest.approx((high - low) / (2 * step.sum()), rel=1e-4)
        assert bends[:, column] == pytest.approx(
            (high - 2 * middle + low) / (step @ step), rel=1e-3
        )
    assert fit.coefficients(points)[:, 1 : 1 + columns] == pytest.approx(slopes)


@pytest.mark.parametrize("surface", SURFACES)
def test_coefficients_of_a_quadratic(surface, rng):
    a, b = x = rng.uniform(0, 4, (2, 300)) * [[1], [50]]
    fit = nf.loess(x.T, 1 + a * b + 3 * b**2, surface=surface, drop_square=[0])
    expected = np.column_stack([1 + a * b + 3 * b**2, b, a + 6 * b, 0 * a, 1 + 0 * a, 3 + 0 * a])
    found = fit.coefficients(x.T)
    if surface == "direct":
        assert found == pytest.approx(expected, abs=1e-7)
    else:  # the blend has no cross derivative at its vertices
        assert found[:, 0] == pytest.approx(expected[:, 0], abs=1e-3 * np.ptp(expected[:, 0]))


@pytest.mark.parametrize("columns", [1, 2])
def test_outside_the_data_is_the_local_fit(columns, rng):
    x = rng.uniform(0, 5, (200, columns))
    y, points = wave(x, rng), np.vstack([x.min(axis=0) - 1e-3, x.max(axis=0) + 2])
    blended, direct = (nf.loess(x, y, surface=surface) for surface in SURFACES)
    assert blended.predict(points) == pytest.approx(direct.predict(points), rel=1e-12)
    assert blended.interval(points).se / blended.sigma == pytest.approx(
        direct.interval(points).se / direct.sigma
    )


def test_a_span_above_one_stretches_the_radius(rng):
    x = rng.uniform(0, 5, 80)
    y = wave(x, rng)
    radius = 2 * abs(x - 1.5).max()
    expected = oracle.predict(x, y, [1.5], degree=2, kernel="tricube", bandwidth=radius)
    assert nf.loess(x, y, span=4, surface="direct").predict([1.5]) == pytest.approx(expected)


def test_a_parametric_column_is_left_out_of_distances(rng):
    x = rng.uniform(0, 5, (150, 2))
    y = wave(x, rng)
    root = np.sqrt(oracle.window(x[:, 0], x[0, 0], kernel="tricube", span=0.4)[1])
    expected = np.linalg.lstsq(oracle.design(x - x[0], 2) * root[:, None], y * root)[0][0]
    fit = nf.loess(x, y, span=0.4, surface="direct", parametric=[1])
    assert fit.fitted[0] == pytest.approx(expected)


def test_the_symmetric_family_reweights_with_the_bisquare(rng):
    x = rng.uniform(0, 10, 90)
    y, weights = np.sin(x) + 0.2 * rng.standard_t(2, 90), np.ones(90)
    for _ in range(3):
        fitted = oracle.predict(x, y, x, degree=2, kernel="tricube", span=0.5, weights=weights)
        u = abs(y - fitted) / (6 * np.median(abs(y - fitted)))
        weights = np.where(u <= 0.001, 1, (1 - u**2) ** 2 * (u <= 0.999))
    fit = nf.loess(x, y, span=0.5, family="symmetric", iterations=3, surface="direct")
    assert fit.fitted == pytest.approx(fitted, abs=1e-9)
    assert fit.predict(x) == pytest.approx(fitted, abs=1e-9)


@pytest.mark.filterwarnings("ignore::nearfit.FitWarning")
@given(
    seed=st.integers(0, 10_000),
    columns=st.integers(1, 3),
    levels=st.sampled_from([3, 8, 1000]),
    span=st.sampled_from([0.1, 0.4, 0.9]),
    surface=st.sampled_from(SURFACES),
)
def test_row_order_never_matters(seed, columns, levels, span, surface):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, levels, (77, columns)).astype(float)
    y, order, points = wave(x, rng), rng.permutation(77), rng.uniform(0, levels - 1, (20, columns))
    fit, shuffled = (
        nf.loess(x[rows], y[rows], span=span, degree=1, surface=surface)
        for rows in (slice(None), order)
    )
    assert shuffled.fitted == pytest.approx(fit.fitted[order], abs=1e-7)
    assert shuffled.predict(points) == pytest.approx(fit.predict(points), abs=1e-7)
    assert fit.predict(x) == pytest.approx(fit.fitted, abs=1e-7)


@pytest.mark.parametrize("columns", [1, 2])
def test_threads_never_matter(columns, rng):
    x = rng.normal(size=(70_000, columns))
    y = wave(x, rng)
    one, two = (nf.loess(x, y, family="symmetric", n_jobs=jobs) for jobs in (1, 2))
    assert np.array_equal(one.fitted, two.fitted)
