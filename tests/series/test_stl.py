"""stl against the papers written out plainly, and against statsmodels."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import nearfit as nf
from nearfit.methods.stl import windows


def series(n, period, rng):
    t = np.arange(n)
    season = (2 + t / n) * np.sin(2 * np.pi * t / period)
    return t, 50 + 5 * t / n + np.sin(9 * t / n) + season + 0.3 * rng.standard_t(3, n)


def plain_loess(y, weights, window, degree, margin=0):
    """Fits at each value and one step beyond the outermost, joined by straight lines."""
    x = np.flatnonzero(~np.isnan(y))
    fits = {}
    for at in [*x, x[0] - 1, x[-1] + 1]:
        distance = abs(x - at)
        u = distance / (np.sort(distance)[:window][-1] + max(window - len(x), 0) // 2)
        w = np.select([u <= 0.001, u <= 0.999], [1, (1 - u**3) ** 3]) * weights[x]
        if not w.any():
            fits[at] = y[at] if at in x else fits[np.clip(at, x[0], x[-1])]
            continue
        sd = np.sqrt(np.cov(x, aweights=w, ddof=0))
        order = degree if sd > 0.001 * (len(y) - 1) else 0
        fits[at] = np.polyfit(x - at, y[x], order, w=np.sqrt(w))[-1]
    return np.interp(np.arange(-margin, len(y) + margin), *zip(*sorted(fits.items()), strict=True))


def plain_stl(y, period, windows, degrees=(1, 1, 1), inner=5, outer=0, prior=None):
    prior = np.ones(len(y)) if prior is None else prior
    trend, robustness = np.zeros(len(y)), np.ones(len(y))
    seasonal_filter, trend_filter, low_pass = zip(windows.values(), degrees, strict=True)
    for _ in range(outer + 1):
        weights = prior * robustness
        for _ in range(inner):
            cycles = np.empty(len(y) + 2 * period)
            for k in range(period):
                own = (y - trend)[k::period], weights[k::period]
                cycles[k::period] = plain_loess(*own, *seasonal_filter, margin=1)
            level = cycles
            for length in period, period, 3:
                level = np.convolve(level, np.ones(length) / length, "valid")
            seasonal = cycles[period:-period] - plain_loess(level, np.ones(len(y)), *low_pass)
            trend = plain_loess(y - seasonal, weights, *trend_filter)
        sizes = abs(y - trend - seasonal) * np.sqrt(prior)
        u = sizes / (6 * np.nanmedian(sizes))
        robustness = np.select([u <= 0.001, u <= 0.999], [1, (1 - u**2) ** 2])
    return trend, seasonal


@pytest.fixture(params=["written out", "by the engine"])
def either_path(request, monkeypatch):
    if request.param == "by the engine":
        monkeypatch.setattr(windows, "_MOST_WRITTEN_OUT", 0)


@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize(
    ("n", "period", "options"),
    [
        (24, 12, {}),
        (131, 4, {}),
        (100, 2, {"seasonal": 3}),
        (90, 7, {"seasonal": 101, "trend": 201, "low_pass": 95}),
        (301, 2, {"seasonal": 71, "trend": 141}),
        (221, 3, {"seasonal": 35}),
        (1100, 5, {}),  # so long that narrow windows fit no slope
    ],
)
def test_complete_series_follow_the_paper(n, period, options, rng):
    t, y = series(n, period, rng)
    fit = nf.stl(t, y, period=period, inner_iter=2, **options)
    assert_allclose(
        [fit.trend, fit.seasonal], plain_stl(y, period, fit.windows, inner=2), atol=1e-9
    )
    assert_allclose(fit.trend + fit.seasonal + fit.residuals, y)


@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize("degrees", [(1, 1, 1), (0, 1, 0), (1, 0, 1)])
@pytest.mark.parametrize("outer", [0, 2])
def test_gaps_weights_and_robust_passes_follow_the_paper(degrees, outer, rng):
    (t, y), weights = series(125, 6, rng), rng.uniform(0.5, 2, 125)
    y[[*rng.choice(np.arange(1, 124), 15), *range(50, 70)]] = np.nan
    y[20:40:2] += 30 * rng.normal(size=10)
    options = dict(zip(("seasonal_deg", "trend_deg", "low_pass_deg"), degrees, strict=True))
    fit = nf.stl(t, y, period=6, weights=weights, inner_iter=2, outer_iter=outer, **options)
    expected = plain_stl(y, 6, fit.windows, degrees, 2, outer, weights)
    assert_allclose(fit.components(t), expected, atol=1e-8)
    assert np.array_equal(np.isnan(fit.trend), np.isnan(y))


@pytest.mark.usefixtures("either_path")
def test_a_window_of_outliers_alone_keeps_its_own_values(rng):
    t, y = series(120, 4, rng)
    y[0:28:4] += 40 * (-1) ** np.arange(7)
    fit = nf.stl(t, y, period=4, seasonal=5, trend=41, inner_iter=1, outer_iter=1)
    assert not fit.robustness[0:28:4].any()
    expected = plain_stl(y, 4, fit.windows, inner=1, outer=1)
    assert_allclose([fit.trend, fit.seasonal], expected, atol=1e-8)


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize(
    ("n", "period", "options"),
    [
        (605, 12, {}),
        (50, 12, {"seasonal_deg": 0}),
        (400, 52, {"seasonal": 1001, "trend": 999, "low_pass_deg": 0}),
        (2500, 7, {"seasonal": 121, "trend_deg": 0}),
        (1100, 290, {}),
    ],
)
def test_the_numbers_of_statsmodels(n, period, options, robust, rng):
    theirs = pytest.importorskip("statsmodels.tsa.seasonal").STL
    t, y = series(n, period, rng)
    fit = nf.stl(t, y, period=period, robust=robust, **options)
    expected = theirs(y, period=period, robust=robust, **options).fit()
    assert_allclose([fit.trend, fit.seasonal], [expected.trend, expected.seasonal], atol=1e-7)
    assert_allclose(fit.robustness, expected.weights, atol=1e-6)


@pytest.mark.parametrize("robust", [False, True])
def test_several_periods_give_the_numbers_of_mstl(robust, rng):
    theirs = pytest.importorskip("statsmodels.tsa.seasonal").MSTL
    t, y = series(700, 6, rng)
    fit = nf.stl(t, y, period=[42, 6], robust=robust)
    expected = theirs(y, periods=[6, 42], stl_kwargs={"robust": robust}).fit()
    assert_allclose(fit.trend, expected.trend, atol=1e-7)
    assert_allclose(fit.seasonal, expected.seasonal[:, ::-1], atol=1e-7)


def test_several_periods_take_turns(rng):
    t, y = series(150, 3, rng)
    y[rng.choice(np.arange(1, 149), 10)] = np.nan
    fit, seasons = nf.stl(t, y, period=[12, 3]), {3: 0, 12: 0}
    for period, window in [(3, 11), (12, 15)] * 2:
        alone = nf.stl(t, y - seasons[15 - period], period=period, seasonal=window)
        seasons[period] = alone.seasonal
    assert_allclose(fit.seasonal.T, [seasons[12], seasons[3]], atol=1e-10)
    assert_allclose(fit.trend, alone.trend)


@pytest.mark.parametrize(("n", "period"), [(600, 12), (3000, 24), (2190, 365)])
@pytest.mark.parametrize("robust", [False, True])
def test_missing_rows_change_little(n, period, robust, rng):
    t = np.arange(n)
    y = t / 100 + 3 * np.sin(2 * np.pi * t / period) + rng.normal(0, 0.5, n)
    kept = rng.random(n) > 0.15
    whole, fit = (nf.stl(t[rows], y[rows], period=period, robust=robust) for rows in (..., kept))
    assert np.std(fit.trend - whole.trend[kept]) < 0.15 * 0.5
    assert np.std(fit.seasonal - whole.seasonal[kept]) < 0.5 * 0.5


def test_a_long_gap_is_bridged_tamely(rng):
    t = np.arange(3000)
    truth = t / 500 + np.sin(2 * np.pi * t / 10)
    kept = (t < 500) | (t > 2500)
    fit = nf.stl(t[kept], truth[kept] + rng.normal(0, 0.1, kept.sum()), period=10)
    assert abs(fit.predict(t) - truth).max() < 0.4


def test_phases_that_never_have_a_value_are_left_out_of_the_cycle(rng):
    days = np.arange("2021-01-06", "2022-01-01", dtype="M8[D]")
    days = days[np.is_busday(days)]
    t, y = series(len(days), 5, rng)
    fit, expected = nf.stl(days, y, period="1w"), nf.stl(t, y, period=5)
    assert_allclose([fit.trend, fit.seasonal], [expected.trend, expected.seasonal], atol=1e-10)
    assert "7 steps, less 2 that never have a value" in fit.summary()


@given(
    period=st.integers(2, 9),
    cycles=st.integers(3, 30),
    scale=st.sampled_from([1e-150, 1.0, 1e150]),
    robust=st.booleans(),
    seed=st.integers(0, 99),
)
def test_a_line_and_a_fixed_season_come_back_whole(period, cycles, scale, robust, seed):
    rng, t = np.random.default_rng(seed), np.arange(period * cycles + seed % period)
    line, season = 1e3 + t / 7, rng.normal(size=period)
    season = (season - season.mean())[t % period]
    rows = rng.permutation(t)
    fit = nf.stl(0.1 * rows - 3, scale * (line + season)[rows], period=period / 10, robust=robust)
    assert_allclose(
        [fit.trend / scale, fit.seasonal / scale], [line[rows], season[rows]], atol=1e-8
    )
    assert fit.trend_strength == pytest.approx(1) == fit.seasonal_strength


def test_a_short_series_needs_no_compiler(tmp_path):
    code = f"""
import sys, numpy as np, nearfit as nf
y = np.sin(np.arange(400.0)); y[7] = np.nan
fit = nf.stl(np.arange(400), y, period=[12, 190], robust=True)
fit.summary(), fit.save({str(tmp_path / "fit")!r}), nf.load({str(tmp_path / "fit")!r}).trend
assert "numba" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code], check=True)
