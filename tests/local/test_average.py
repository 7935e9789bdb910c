"""The default curve on the kinds of data that mislead automatic smoothers."""

import numpy as np
import pytest
from reference import FOLDER, needs_reference
from scipy.signal import lfilter

import nearfit as nf

GRID = np.linspace(0.01, 0.99, 99)


def wave(rng, n=300, noise=0.3):
    x = np.sort(rng.uniform(size=n))
    return x, np.sin(6 * x) + noise * rng.normal(size=n)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def autocorrelated(rng, n, correlation):
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], rng.normal(size=n))


@pytest.mark.parametrize(("n", "correlation"), [(300, 0.6), (1000, 0.3), (5000, 0.5), (2000, 0.9)])
def test_autocorrelated_noise_is_not_taken_for_signal(n, correlation, rng):
    x, y = np.arange(n), autocorrelated(rng, n, correlation)
    fit = nf.smooth(x, y)
    assert fit.noise == "autocorrelated"
    assert fit.edf < 8
    assert "autocorrelated" in fit.summary()
    told = nf.smooth(x, y, noise="independent")
    assert told.noise == "independent"
    assert told.edf > 2 * fit.edf


@pytest.mark.parametrize(("n", "cycles", "noise"), [(120, 12, 0.1), (500, 30, 0.5), (300, 3, 0)])
def test_cycles_are_not_taken_for_noise(n, cycles, noise, rng):
    x = np.sort(rng.uniform(size=n))
    truth = np.sin(2 * np.pi * cycles * x)
    fit = nf.smooth(x, truth + noise * rng.normal(size=n))
    assert rms(fit.fitted - truth) < 0.85 * noise + 1e-3


def test_noise_shared_within_ties_is_smoothed_but_precise_means_are_followed(rng):
    x = np.linspace(0, 1, 40).repeat(6)
    fit = nf.smooth(x, x + rng.normal(size=40).repeat(6) + 0.5 * rng.normal(size=240))
    assert (fit.noise, fit.edf < 5) == ("shared", True)
    hour, means = np.arange(24).repeat(2000), rng.normal(size=24).repeat(2000)
    assert rms(nf.smooth(hour, means + rng.normal(size=len(hour))).fitted - means) < 0.04


@pytest.mark.parametrize("n", [200, 3000])
def test_copies_and_resamples_give_the_curve_and_band_of_the_distinct_rows(n, rng):
    x, y = wave(rng, n)
    x[1] = x[0]
    for rows in np.tile(np.arange(n), 2), rng.integers(0, n, n):
        clean = nf.smooth(x[np.unique(rows)], y[np.unique(rows)]).interval(GRID)
        copied = nf.smooth(x[rows], y[rows]).interval(GRID)
        assert rms((copied.fit - clean.fit) / clean.se) < 0.6
        assert np.median(copied.se / clean.se) == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("n", [60, 3000])
@pytest.mark.parametrize("place", [0, 0.5])
@pytest.mark.parametrize(("column", "value"), [(0, 1e6), (0, -1e3), (1, 1e9), (1, -40)])
def test_one_wild_value_leaves_the_rest_alone(n, place, column, value, rng):
    rows = np.array(wave(rng, n))
    clean = nf.smooth(*np.delete(rows, int(place * n), axis=1)).interval(GRID[5:-5])
    rows[column, int(place * n)] = value
    fit = nf.smooth(*rows)
    assert rms((fit.predict(GRID[5:-5]) - clean.fit) / clean.se) < 0.7
    assert ("Set aside" in fit.summary()) == (column == 1)
    assert fit.leverage.sum() == pytest.approx(fit.edf)


def test_skewed_noise_and_steep_ends_are_not_wild(rng):
    x = np.linspace(0.01, 1, 2000)
    y = rng.lognormal(size=2000)
    assert nf.smooth(x, y).fitted.mean() == pytest.approx(y.mean(), rel=0.02)
    np.testing.assert_allclose(nf.smooth(x[::20], 1 / x[::20]).fitted, 1 / x[::20], 0.05)
    far = np.append(x[:50], 1000)
    assert nf.smooth(far, far + 0.01 * rng.normal(size=51)).fitted[-1] == pytest.approx(1000, 0.01)


def test_rounding_is_noise():
    truth = 20 + 2 * np.sin(np.arange(1440) / 229)
    assert rms(nf.smooth(np.arange(1440), np.round(2 * truth) / 2).fitted - truth) < 0.05


@pytest.mark.parametrize(
    ("x", "curve"),
    [
        (np.r_[0:2:0.5, 2, 3, 4, 6, 8, 12, 24, 48, 72], lambda x: np.exp(-x / 9) - np.exp(-x)),
        (np.r_[1770, 1880, 1900, 1950:2020], lambda x: np.tanh((x - 1970) / 25)),
        (np.geomspace(1e-3, 1e3, 100), lambda x: np.sin(np.log(x))),
        (10.0 ** np.arange(7), np.log10),
    ],
)
def test_sparse_and_uneven_x_are_followed(x, curve, rng):
    fit = nf.smooth(x, curve(x) + 0.003 * rng.normal(size=len(x)))
    assert rms(fit.fitted - curve(x)) < 0.02
    between = fit.predict(np.linspace(x[:-1], x[1:], 20).ravel())
    assert curve(x).min() - 0.1 < between.min() < between.max() < curve(x).max() + 0.1


@pytest.mark.parametrize("apart", [3, 365, 1e6])
def test_a_gap_is_crossed_within_its_sides_and_with_a_wide_band(apart, rng):
    for _ in range(5):
        u, late = rng.uniform(size=100), np.arange(100) >= 50
        x, y = u + apart * late, np.where(late, -u, u) + 0.3 * rng.normal(size=100)
        fit = nf.smooth(x, y)
        band = fit.interval(np.linspace(1, apart, 501))
        assert y.min() < band.fit.min() < band.fit.max() < y.max()
        assert 2 * np.median(fit.interval().se) < band.se[250] < np.ptp(y)


def test_the_curve_and_band_are_smooth_and_se_gives_the_limits(rng):
    x, y = wave(rng, 150)
    keep, grid = abs(x - 0.6) > 0.07, np.linspace(x[0], x[-1], 20_001)
    fit = nf.smooth(x[keep], y[keep])
    band, step = fit.interval(grid), grid[1] - grid[0]
    np.testing.assert_allclose(band.upper - band.fit, band.fit - band.lower)
    assert np.ptp((band.upper - band.fit) / band.se) < 1e-9
    np.testing.assert_allclose(
        np.gradient(band.fit, step)[1:-1], fit.derivative(grid)[1:-1], 0, 1e-4
    )
    for line in band.fit, band.upper:  # a kink would make the slope jump
        assert abs(np.diff(line, 2)).max() / step < 0.1


@pytest.mark.parametrize("noise", ["even", "fanning", "autocorrelated"])
def test_bands_cover(noise, rng):
    covered = []
    sd = (lambda x: 0.05 + 0.6 * x) if noise == "fanning" else (lambda x: 0.3 + 0 * x)
    for _ in range(60):
        x = np.sort(rng.uniform(size=300))
        errors = autocorrelated(rng, 300, 0.5 * (noise == "autocorrelated"))
        fit, truth = nf.smooth(x, np.sin(9 * x) + sd(x) * errors), np.sin(9 * GRID)
        cases = [
            (fit.interval(GRID), truth),
            (fit.interval(GRID, kind="prediction"), truth + sd(GRID) * rng.normal(size=99)),
            (fit.interval(GRID, derivative=1), 9 * np.cos(9 * GRID)),
            (fit.interval(GRID, derivative=2), -81 * truth),
            (fit.interval(GRID, kind="simultaneous"), truth),
        ]
        inside = [(band.lower < target) & (target < band.upper) for band, target in cases]
        covered.append([*np.mean(inside[:4], axis=1), inside[4].all()])
    pointwise, *_, whole = means = np.mean(covered, axis=0)
    assert 0.92 < pointwise < 0.985
    assert (means[:4] > 0.91).all(), means
    assert whole > 0.88


def test_a_robust_curve_drops_a_spike_and_keeps_a_narrow_peak(rng):
    x = np.arange(1000.0)
    truth = 200 + 1000 / (1 + ((x - 500) / 5) ** 2)
    fit = nf.smooth(x, truth + rng.normal(size=1000) + 3000 * (x == 100), robust=True)
    assert abs(fit.fitted - truth).max() < 15


def test_the_summary_names_a_global_fit_and_the_variance_explained(rng):
    x, jitter = np.linspace(0, 21, 200), 0.3 * (-1.0) ** np.arange(200)
    for y, words in (x + jitter, "a straight line"), (x**2 + jitter, "a single parabola"):
        summary = nf.smooth(x, y).summary()
        assert words in summary
        assert "Bandwidth" not in summary
    x, y = wave(rng)
    fit = nf.smooth(x, y)
    assert f"{1 - np.mean(fit.residuals**2) / y.var():.1%} of the variance" in fit.summary()


@pytest.mark.parametrize(
    "options",
    [
        {"kernel": "tricube"},
        {"degree": 0},
        {"degree": 3},
        {"criterion": "loo"},
        {"criterion": "gcv"},
    ],
)
def test_options_shape_the_average(options, rng):
    x, y = wave(rng)
    fit, plain = nf.smooth(x, y, **options), nf.smooth(x, y)
    assert 1e-4 < rms(fit.fitted - plain.fitted) < 0.07
    assert fit.coefficients(GRID).shape == (99, options.get("degree", 2) + 1)
    assert fit.kernel == options.get("kernel", "gaussian")
    assert fit.selection.criterion == options.get("criterion", "aicc")
    assert fit.selection.chosen == fit.selection.validation_error.argmin()
    assert fit.selection.candidates["share"].sum() == pytest.approx(1)


def test_noise_is_checked():
    with pytest.raises(nf.InputError, match="noise must be one of"):
        nf.smooth(GRID, GRID, noise="pink")


@pytest.mark.parametrize("form", ["one", "groups", "responses"])
def test_a_file_without_rows_is_small_and_gives_the_same_bands(form, rng, tmp_path):
    x, y = wave(rng, 20_000)
    by = {"by": np.arange(20_000) % 2} if form == "groups" else {}
    fit = nf.smooth(x, np.c_[y, -y] if form == "responses" else y, **by)
    fit.save(path := tmp_path / "curve.nearfit", rows=False)
    loaded, by = nf.load(path), {"by": 1} if by else {}
    assert path.stat().st_size < 30_000
    assert not loaded.has_rows
    for kind in "confidence", "prediction", "simultaneous":
        expected = fit.interval(GRID, kind=kind, **by)
        np.testing.assert_array_equal(loaded.interval(GRID, kind=kind, **by), expected)
    assert loaded.summary() == fit.summary()
    assert loaded.plot().collections
    with pytest.raises(nf.InputError, match="rows"):
        _ = loaded.fitted


def test_a_fit_that_needs_its_rows_is_not_saved_without_them(rng, tmp_path):
    with pytest.raises(nf.InputError, match="needs its rows"):
        nf.smooth(*wave(rng), span=0.3).save(tmp_path / "curve.nearfit", rows=False)
    assert not list(tmp_path.iterdir())


@needs_reference
@pytest.mark.parametrize(
    ("name", "edf", "band"),
    [
        ("mpg", (3, 8), (10, 40)),
        ("engel", (2, 6), (0, 3500)),
        ("puromycin", (3, 6), (20, 250)),
        ("toothgrowth", (2.5, 3.01), (8, 33)),
        ("melbourne", (25, 60), (10, 37)),
        ("lynx", (35, 80), (0, 12_000)),
        ("sunspots", (90, 200), (-30, 230)),
    ],
)
def test_real_data_get_the_curve_that_a_statistician_would_draw(name, edf, band):
    x, y = np.loadtxt(FOLDER / "gallery" / f"{name}.csv", delimiter=",", skiprows=1).T
    fit = nf.smooth(x, y)
    found = fit.interval(np.linspace(x.min(), x.max(), 1000))
    assert edf[0] < fit.edf < edf[1]
    assert band[0] < found.lower.min() < found.upper.max() < band[1]


@pytest.mark.parametrize("width", [1e-15, 1e-12, 1e-8, 1e-4])
def test_tight_clusters_make_no_swings(width, rng):
    for _ in range(20):
        levels = rng.integers(0, 5, 40)
        x, y = levels + width * rng.normal(size=40), rng.lognormal(size=40)
        curve = nf.smooth(x, y).predict(np.linspace(x.min(), x.max(), 400))
        assert y.min() - y.std() < curve.min() < curve.max() < y.max() + y.std()


def test_x_that_differ_by_rounding_are_tied(rng):
    x = np.arange(1, 31).repeat(4) / 10
    y = rng.normal(size=30).repeat(4) + 0.1 * rng.normal(size=120)
    rounded = x * (1 + 2e-16 * rng.integers(-2, 3, 120))
    np.testing.assert_allclose(nf.smooth(rounded, y).fitted, nf.smooth(x, y).fitted, atol=1e-7)
