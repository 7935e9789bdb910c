"""Each piece of the default curve against a plain statement of it."""

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

from nearfit.methods.average import fit as steps
from nearfit.methods.average.ladder import Ladder
from nearfit.methods.average.level import freedom_left, noise_profile
from nearfit.methods.average.pooling import Pool
from nearfit.methods.average.sites import binned, distinct_sites
from nearfit.methods.average.spline import monotone, through
from nearfit.model import Sample

seeds = st.integers(0, 2**32 - 1)


def spline_through(knots, values, period=0.0):
    return through(knots, values, 0 * knots, np.full(len(knots), np.inf), period)


@pytest.mark.parametrize("kernel", ["gaussian", "tricube"])
def test_candidates_are_textbook_local_fits(kernel, rng):
    x, y, weights = np.sort(rng.uniform(size=50)), rng.normal(size=50), rng.uniform(0.2, 1, 50)
    ladder = Ladder(x, kernel, (1, 2), 0.0, None)
    found = ladder.fit(y, weights)
    assert found.edf[0] == pytest.approx([2, 3])
    assert found.edf[-1, 1] > 45
    for rung, site in zip(range(len(found.values) - 3), [0, 49, *range(7, 49, 2)], strict=False):
        size = found.bandwidth[rung, site] * ladder.sizes_per_bandwidth
        offsets, near = oracle.window(x, x[site], kernel=kernel, bandwidth=size)
        for degree in 1, 2:
            root = np.sqrt(near * weights)
            row = (np.linalg.pinv(oracle.design(offsets, degree) * root[:, None]) * root)[0]
            at = rung, degree - 1, site
            assert found.values[at] == pytest.approx(row @ y, abs=1e-6)
            assert found.variance[at] == pytest.approx(row**2 @ (1 / weights), rel=1e-6)
            assert found.leverage[at] == pytest.approx(min(row[site], 0.999), rel=1e-6)


def test_freedom_is_near_that_of_the_smoother_matrix():
    x = np.arange(200.0)
    found = Ladder(x, "gaussian", (2,), 0.0, None).fit(x, np.ones(200))
    exact = 1 - 2 * found.leverage + found.variance
    ratios = freedom_left(np.ones(200), found.leverage).sum(axis=-1) / exact.sum(axis=-1)
    np.testing.assert_allclose(ratios[found.edf < 30], 1, rtol=0.02)
    np.testing.assert_allclose(ratios[found.edf < 180], 0.91, atol=0.09)


@given(seeds, st.integers(2, 40), st.integers(1, 39), st.booleans())
def test_pooled_sums_equal_a_triangle_over_mirrored_values(seed, count, reach, wraps):
    values, reach = np.random.default_rng(seed).normal(size=count), min(reach, count - 1)
    padded = np.pad(values, reach, "wrap" if wraps else "symmetric")
    expected = np.convolve(padded, 1 - abs(np.arange(-reach, reach + 1)) / reach, "valid")
    np.testing.assert_allclose(Pool(values, wraps).near(reach), expected, atol=1e-9)


@given(seeds, st.sampled_from(["uniform", "lognormal", "standard_cauchy"]))
def test_bins_keep_the_rows_sums(seed, shape):
    rng = np.random.default_rng(seed)
    x = np.sort(getattr(rng, shape)(size=2000).round(3))
    y, weights = rng.normal(size=2000), rng.uniform(0.1, 1, 2000)
    bins = binned(distinct_sites(x, y, weights), 50)
    of_row = bins.lowest.searchsorted(x, "right") - 1
    assert len(bins.x) < 100
    assert (np.diff(bins.x) > 0).all()
    assert (bins.x[0], bins.x[-1]) == (x[0], x[-1])
    np.testing.assert_array_equal(bins.rows, np.bincount(of_row))
    for mean, values in (bins.x, x), (bins.y, y):
        np.testing.assert_allclose(mean * bins.weight, np.bincount(of_row, weights * values), 1e-9)


def test_bins_change_the_curve_by_far_less_than_its_error(rng, monkeypatch):
    x = rng.uniform(size=(3000, 1))
    sample = Sample(x, np.sin(9 * x[:, 0]) + 0.3 * rng.normal(size=3000), None)
    on_bins = steps.fit_average(sample, steps.Recipe())
    monkeypatch.setattr(steps, "_BINS", (3000, 3000))
    band = steps.fit_average(sample, steps.Recipe()).interval(x, 0.95, "confidence")
    assert 0 < np.mean(abs(on_bins.fitted - band.fit) / band.se) < 0.2


def test_the_noise_level_is_even_unless_it_clearly_changes(rng):
    along, squares = np.linspace(-1, 1, 1000), rng.normal(size=1000) ** 2
    assert np.ptp(noise_profile(squares, np.ones(1000), along)) < 0.2
    for truth in np.exp(3 * along), 1 + 20 * np.exp(-20 * along**2):
        found = noise_profile(squares * truth, np.ones(1000), along)
        assert np.mean(abs(np.log(found / truth))) < 0.25


@pytest.mark.parametrize("order", range(4))
def test_the_spline_equals_scipys(order, rng):
    knots, values = np.arange(20) + rng.uniform(0, 0.4, 20), rng.normal(size=20)
    ours, x = spline_through(knots, values), rng.uniform(knots[0], knots[-1], 200)
    ends = (1, ours.slopes[0]), (1, ours.slopes[-1])
    theirs = CubicSpline(knots, values, bc_type=ends)
    np.testing.assert_allclose(ours.at(x, order), theirs(x, order), atol=1e-9)
    values[-1] = values[0]
    ours, theirs = (
        spline_through(knots, values, np.ptp(knots)),
        CubicSpline(knots, values, 0, "periodic"),
    )
    np.testing.assert_allclose(ours.at(3 * x, order), theirs(3 * x, order), atol=1e-6)


@given(seeds)
def test_splines_pass_through_any_knots_and_stay_near_them(seed):
    rng = np.random.default_rng(seed)
    knots, values = np.cumsum(rng.lognormal(0, 2, 12)), rng.uniform(-1, 1, 12)
    x = np.linspace(knots[:-1], knots[1:], 50).ravel()
    spline, steady = spline_through(knots, values), monotone(knots, values)
    np.testing.assert_allclose(spline.at(knots), values, atol=1e-9)
    assert values.min() - 1e-9 <= steady.at(x).min() <= steady.at(x).max() <= values.max() + 1e-9
    np.testing.assert_allclose(spline_through(knots, 3 * knots).at(x), 3 * x, 1e-9)
