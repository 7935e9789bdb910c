"""Inputs on which other implementations return zeros, spikes or crashes."""

import pickle
import warnings

import numpy as np
import pytest

import nearfit as nf

quiet = pytest.mark.filterwarnings("ignore::nearfit.FitWarning")
both_families = pytest.mark.parametrize("family", ["gaussian", "symmetric"])
MTCARS = """
16.46 17.02 18.61 19.44 17.02 20.22 15.84 20 22.9 18.3 18.9 17.4 17.6 18 17.98 17.82 17.42 19.47
18.52 19.9 20.01 16.87 17.3 15.41 17.05 18.9 16.7 16.9 14.5 15.5 14.6 18.6
4 4 4 3 3 3 3 4 4 4 4 3 3 3 3 3 3 4 4 4 3 3 3 3 3 4 5 5 5 5 5 4
21 21 22.8 21.4 18.7 18.1 14.3 24.4 22.8 19.2 17.8 16.4 17.3 15.2 10.4 10.4 14.7 32.4 30.4 33.9
21.5 15.5 15.2 13.3 19.2 27.3 26 30.4 15.8 19.7 15 21.4
"""


@pytest.fixture(params=["interpolate", "direct"])
def loess(request):
    return lambda x, y, **options: nf.loess(x, y, surface=request.param, **options)


@quiet
@both_families
@pytest.mark.parametrize("span", [0.08, 0.1, 0.3, 1, 5])
@pytest.mark.parametrize("degree", [1, 2])
def test_a_line_is_reproduced(loess, family, span, degree, rng):
    x, points = np.arange(50) + rng.uniform(0, 0.5, 50), rng.uniform(-5, 55, 40)
    fit = loess(x, 7 - 2 * x, span=span, degree=degree, family=family)
    assert fit.fitted == pytest.approx(7 - 2 * x, abs=1e-9)
    assert fit.predict(points) == pytest.approx(7 - 2 * points, abs=1e-7)


@pytest.mark.parametrize("columns", [2, 3, 4])
def test_a_plane_is_reproduced(loess, columns, rng):
    x, slopes = rng.lognormal(size=(200, columns)), np.arange(1.0, columns + 1)
    assert loess(x, 3 + x @ slopes, span=0.3).fitted == pytest.approx(3 + x @ slopes, abs=1e-8)


@quiet
@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize("place", [0.0, 2.5, 6.0])
def test_ties_wider_than_the_window_give_their_weighted_mean(loess, columns, place, rng):
    x, weights = rng.uniform(0, 6, (2000, columns)), rng.uniform(1, 3, 2000)
    x[:700] = place
    truth = 5 + np.sin(x / 2).sum(axis=1)
    y = truth + 0.1 * rng.normal(size=2000)
    fit = loess(x, y, span=0.3, weights=weights)
    assert fit.fitted[:700] == pytest.approx(np.average(y[:700], weights=weights[:700]))
    assert abs(fit.fitted - truth).max() < 0.35
    assert fit.sigma == pytest.approx(0.1 * np.sqrt(2), rel=0.1)
    assert np.isfinite(fit.interval().se).all()


@quiet
@both_families
def test_the_blend_stays_smooth_beside_wide_ties(family, rng):
    x = np.where(rng.random(20_000) < 0.35, 2.5, rng.uniform(0, 6, 20_000))
    fit = nf.loess(x, np.sin(x) + 0.3 * rng.normal(size=20_000), span=0.3, family=family)
    grid = np.linspace(0, 6, 1000)
    assert abs(fit.predict(grid) - np.sin(grid)).max() < 0.08


@pytest.mark.parametrize("columns", [1, 2])
def test_all_x_equal(loess, columns, rng):
    y = 100 + rng.normal(size=30)
    with pytest.warns(nf.FitWarning, match="too few distinct x"):
        fit = loess(np.full((30, columns), 4.0), y)
    assert fit.fitted == pytest.approx(y.mean())
    assert fit.interval(np.full((1, columns), 4.0)).se == pytest.approx(y.std(ddof=1) / 30**0.5)


@quiet
def test_a_constant_column_changes_nothing(loess, rng):
    x = rng.uniform(0, 6, 200)
    y = 9 + np.sin(x) + 0.1 * rng.normal(size=200)
    padded, plain = loess(np.column_stack([0 * x + 5, x]), y), loess(x, y)
    assert padded.fitted == pytest.approx(plain.fitted)
    assert padded.sigma == pytest.approx(plain.sigma)


@quiet
def test_collinear_columns(loess, rng):
    x = rng.uniform(0, 6, 200)
    truth = 9 + np.sin(x)
    fit = loess(np.column_stack([x, 2 * x + 1]), truth + 0.05 * rng.normal(size=200), span=0.3)
    assert abs(fit.fitted - truth).max() < 0.1
    assert loess(np.column_stack([x, 2 * x + 1]), 4 - x).fitted == pytest.approx(4 - x)


@both_families
def test_log_counts(loess, family, rng):
    counts = np.concatenate([np.repeat([1, 2, 3], [500, 250, 150]), rng.integers(4, 200, 1100)])
    x = np.log10(counts)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = loess(x, 2 + x + 0.1 * rng.normal(size=2000), span=0.3, family=family)
        fit.predict(x)
    assert [warning.category for warning in caught] == [nf.FitWarning]
    assert abs(fit.fitted - (2 + x)).max() < 0.05


@quiet
def test_a_singular_window_never_shrinks_a_large_y(loess, rng):
    x = np.repeat(np.arange(15.0), 10)
    fit = loess(x, 1000 + np.sin(x) + 0.1 * rng.normal(size=150), span=0.2)
    assert abs(fit.predict(np.linspace(-1, 15, 100)) - 1000).max() < 3


def test_queries_in_a_gap_and_far_away(loess, rng):
    x = np.concatenate([rng.uniform(0, 1, 100), rng.uniform(500, 501, 100)])
    band = loess(x, 5 + 0.1 * rng.normal(size=200), span=0.3, degree=1).interval([250, -1e4, 1e6])
    assert np.isfinite(band).all() and band.fit.all()


@both_families
@pytest.mark.parametrize("columns", [1, 2])
def test_a_window_without_weight_is_widened(loess, family, columns, rng):
    x = rng.uniform(0, 10, (300, columns))
    excluded = abs(x[:, 0] - 5) < 3
    y = np.where(excluded, 1e6, 1 + x[:, 0])
    with pytest.warns(nf.FitWarning):
        fit = loess(x, y, span=0.1, degree=1, family=family, weights=1.0 * ~excluded)
    assert fit.fitted[~excluded] == pytest.approx(y[~excluded], abs=0.5)
    assert (fit.fitted > 0).all() and (fit.fitted < 12).all()
    assert np.isfinite(fit.interval().se).all()


def test_robust_passes_when_most_residuals_are_zero(loess):
    x, y = np.arange(200.0), np.full(200, 3.0)
    y[100] = 50
    fit = loess(x, y, span=0.1, family="symmetric")
    assert abs(fit.fitted - 3).max() < 10
    assert np.isfinite(fit.interval()).all()


@quiet
def test_robust_passes_when_a_window_loses_all_weight(loess, rng):
    x, y = np.arange(300.0), 0.01 * rng.normal(size=300)
    y[130:170] += 5 * rng.choice([-1, 1], 40)
    fit = loess(x, y, span=0.04, family="symmetric")
    assert abs(fit.fitted).max() < 15
    assert fit.predict(x) == pytest.approx(fit.fitted)
    assert np.isfinite(fit.interval()).all()


@quiet
@both_families
@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_few_rows_are_passed_through(loess, family, columns, count):
    x, y = np.array([[1.0, 7], [2, 3], [4, 4]])[:count, :columns], np.array([5.0, 8, 6])[:count]
    fit = loess(x, y, family=family)
    assert fit.fitted == pytest.approx(y)
    assert np.isfinite(fit.predict(x + 0.3)).all()
    assert np.isnan(fit.sigma) and np.isnan(fit.interval().upper).all()
    assert "Span" in fit.summary()


@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize(
    ("shift", "scale"), [(1e9, 1), (1e14, 1), (0, 1e-12), (0, 1e150), (0, [1, 1e7])]
)
def test_units_do_not_matter(loess, columns, shift, scale, rng):
    x = np.column_stack([rng.permutation(4000)[:150] / 16 for _ in range(columns)])
    y = np.round(64 * (np.sin(x / 40).sum(axis=1) + 0.2 * rng.normal(size=150)))
    moved, size = shift + x * np.resize(scale, columns), np.max(scale)
    plain, fit = loess(x, y, family="symmetric"), loess(moved, y * size, family="symmetric")
    assert fit.fitted / size == pytest.approx(plain.fitted, abs=1e-8)
    assert fit.two_delta == pytest.approx(plain.two_delta, rel=1e-10)
    assert fit.interval(moved).se / size == pytest.approx(plain.interval(x).se, rel=1e-8)
    assert loess(x, y + shift).sigma == pytest.approx(loess(x, y).sigma, rel=1e-10)


def test_missing_rows_and_pickling(loess, rng):
    x, y = rng.uniform(0, 6, 60), rng.normal(size=60)
    y[3] = np.nan
    fit = pickle.loads(pickle.dumps(loess(x, y)))
    assert np.delete(fit.fitted, 3) == pytest.approx(loess(np.delete(x, 3), np.delete(y, 3)).fitted)
    assert np.isnan(fit.predict([np.nan])).all() and fit.interval([]).se.shape == (0,)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (5, {}, "1 to 4 columns"),
        (1, {"span": 0}, "span"),
        (1, {"degree": 3}, "degree"),
        (1, {"family": "binomial"}, "family"),
        (1, {"surface": "exact"}, "surface"),
        (1, {"cell": -1}, "cell"),
        (1, {"iterations": 0}, "iterations"),
        (1, {"normalize": "no"}, "normalize"),
        (1, {"weights": np.zeros(30)}, "weight"),
        (1, {"drop_square": [0]}, "two or more columns"),
        (2, {"drop_square": [0], "degree": 1}, "degree 2"),
        (2, {"parametric": [0, 1]}, "every column"),
        (2, {"parametric": [2]}, "parametric"),
    ],
)
def test_bad_options_are_named(columns, options, message, rng):
    with pytest.raises(nf.InputError, match=message):
        nf.loess(rng.normal(size=(30, columns)), rng.normal(size=30), **options)


@quiet
@pytest.mark.parametrize("case", ["near ties", "far x", "far x in two columns"])
def test_the_surface_does_not_swing_between_its_rows(loess, case, rng):
    x = np.repeat([1.0, 2, 3], 20) + 1e-12 * rng.normal(size=60)
    if case != "near ties":
        x = np.r_[rng.random(59), 1e6]
    grid = np.linspace(x.min(), x.max(), 81)
    if case == "far x in two columns":
        x, grid = np.column_stack([x, np.linspace(0, 1, 60)]), np.c_[grid, np.full(81, 0.5)]
    fit = loess(x, rng.uniform(-2, 1, 60))
    assert abs(fit.predict(grid)).max() < 10
    np.testing.assert_allclose(fit.interval(grid).fit, fit.predict(grid))
    np.testing.assert_allclose(fit.predict(x[1:]), fit.fitted[1:], atol=1e-6)


@quiet
def test_a_sound_pseudoinverse_is_followed():
    """Motor Trend's cars (Henderson and Velleman 1981). The ninth has a far quarter-mile time."""
    seconds, gears, mpg = np.array(MTCARS.split(), dtype=float).reshape(3, -1)
    assert nf.loess(np.c_[seconds, gears], mpg).fitted[8] == pytest.approx(
        23.0154778, abs=1e-6
    )  # R's


@pytest.mark.parametrize(
    ("options", "advice"), [({}, r"use smooth\.$"), ({"span": 0.6}, r"Use a larger span\.$")]
)
def test_a_warning_blames_only_options_that_were_given(options, advice, rng):
    with pytest.warns(nf.FitWarning, match=advice):
        nf.loess(np.arange(3.0).repeat(10), rng.normal(size=30), **options)


def test_a_swing_in_a_long_tail_does_not_make_a_large_fit_quadratic(rng):
    x = rng.lognormal(sigma=2, size=(21_000, 2))
    fit = nf.loess(x, np.sin(x).sum(axis=1))
    assert "direct" not in fit.summary()
