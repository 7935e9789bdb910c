"""Traces, bands and the F test, against the smoother matrix written out in full."""

import tracemalloc

import numpy as np
import pytest
from scipy import stats

import nearfit as nf
from nearfit.methods.loess import direct, statistics

SURFACES = ("interpolate", "direct")


def noisy(count, columns, rng):
    x = rng.uniform(0, 6, (count, columns))
    return x, np.sin(x).sum(axis=1) + 0.3 * rng.normal(size=count)


@pytest.mark.parametrize("surface", SURFACES)
@pytest.mark.parametrize(("columns", "degree"), [(1, 0), (1, 2), (2, 1), (2, 2), (3, 2)])
def test_statistics_follow_from_the_smoother_matrix(surface, columns, degree, rng):
    (x, y), weights, identity = noisy(70, columns, rng), rng.uniform(1, 9, 70), np.eye(70)
    weights[:3] = 0
    options = {"span": 0.6, "degree": degree, "surface": surface, "weights": weights}
    points, units = (x[:9] + x[9:18]) / 2, [nf.loess(x, unit, **options) for unit in identity]
    smoother = np.column_stack([unit.fitted for unit in units])
    m = (identity - smoother) @ (identity - smoother).T
    fit = nf.loess(x, y, **options)
    assert fit.leverage == pytest.approx(smoother.diagonal(), abs=1e-10)
    assert (fit.edf, fit.enp) == pytest.approx((smoother.trace(), (smoother**2).sum()), rel=1e-9)
    assert (fit.one_delta, fit.two_delta) == pytest.approx((m.trace(), (m**2).sum()), rel=1e-9)
    assert fit.sigma**2 == pytest.approx(weights @ fit.residuals**2 / m.trace())

    quantile = stats.t.ppf(0.95, m.trace() ** 2 / (m**2).sum())
    for order in range(degree + 1):
        rows = np.stack([unit.derivative(points, order) for unit in units[3:]], axis=-1)
        band = fit.interval(points, 0.9, derivative=order)
        assert band.se == pytest.approx(fit.sigma * np.sqrt(rows**2 @ (1 / weights[3:])))
        assert band.upper == pytest.approx(fit.derivative(points, order) + quantile * band.se)
    band = fit.interval(points, 0.9, "prediction")
    assert band.fit - band.lower == pytest.approx(quantile * np.hypot(band.se, fit.sigma))


@pytest.mark.filterwarnings("ignore::nearfit.FitWarning")
@pytest.mark.parametrize("surface", SURFACES)
@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize("trouble", ["pile", "no weight"])
def test_statistics_describe_the_fallbacks_too(surface, columns, trouble, rng):
    (x, y), weights = noisy(80, columns, rng), np.ones(80)
    if trouble == "pile":
        x[:35] = 3.0
    else:
        weights[x[:, 0] < 4] = 0
    options = {"span": 0.3, "degree": 0, "surface": surface, "weights": weights}
    smoother = np.column_stack([nf.loess(x, unit, **options).fitted for unit in np.eye(80)])
    m, fit = (np.eye(80) - smoother) @ (np.eye(80) - smoother).T, nf.loess(x, y, **options)
    assert fit.leverage == pytest.approx(smoother.diagonal(), abs=1e-10)
    assert (fit.one_delta, fit.two_delta) == pytest.approx((m.trace(), (m**2).sum()), rel=1e-9)


@pytest.mark.parametrize("surface", SURFACES)
@pytest.mark.parametrize("columns", [1, 2])
def test_sparse_products_equal_dense_ones(surface, columns, rng, monkeypatch):
    x, y = noisy(1500, columns, rng)
    found = []
    for rows in 0, 10_000:
        monkeypatch.setattr(statistics, "_ALWAYS_DENSE", rows)
        fit = nf.loess(x, y, span=0.02, degree=1, surface=surface, weights=1 + x[:, 0])
        found.append([fit.edf, fit.one_delta, fit.two_delta, *fit.interval(x[:5]).se])
    assert found[0] == pytest.approx(found[1], rel=1e-10)


@pytest.mark.parametrize(("columns", "span"), [(1, 0.1), (1, 0.75), (2, 0.1), (4, 0.5)])
def test_the_estimate_of_two_delta_barely_moves_a_band(columns, span, rng, monkeypatch):
    x, y = noisy(1500, columns, rng)
    exact = nf.loess(x, y, span=span, surface="direct")
    band = exact.interval(x[:3])
    monkeypatch.setattr(direct, "EXACT_ROWS", 0)
    estimated = nf.loess(x, y, span=span, surface="direct")
    assert estimated.two_delta != exact.two_delta
    assert estimated.two_delta == pytest.approx(exact.two_delta, rel=0.002)
    assert estimated.interval(x[:3]).upper - band.fit == pytest.approx(band.upper - band.fit, 1e-4)


@pytest.mark.parametrize("surface", SURFACES)
def test_bands_on_600_000_rows_take_linear_memory(surface, rng):
    x, y = noisy(600_000, 1, rng)
    nf.loess(x[:5000], y[:5000], surface=surface).interval([3.0])  # compiling takes memory too
    tracemalloc.start()
    band = nf.loess(x, y, span=0.3, surface=surface).interval([3.0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * len(y)
    assert 1e-3 < band.se[0] < 2e-3


@pytest.mark.parametrize("surface", SURFACES)
@pytest.mark.parametrize("derivative", [0, 1])
def test_a_simultaneous_band_covers_the_whole_curve(surface, derivative, rng):
    x = np.sort(rng.uniform(0, 1, 100))
    grid = np.linspace(x[0], x[-1], 200)
    units = [nf.loess(x, unit, span=0.4, surface=surface) for unit in np.eye(100)]
    smoother, rows = (
        np.column_stack([unit.derivative(at, order) for unit in units])
        for at, order in ((x, 0), (grid, derivative))
    )
    fit = nf.loess(x, rng.normal(size=100), span=0.4, surface=surface)
    band = fit.interval(grid, 0.9, "simultaneous", derivative=derivative)
    noise = rng.normal(size=(100, 5000))
    sigmas = np.sqrt(((noise - smoother @ noise) ** 2).sum(axis=0) / fit.one_delta)
    reach = np.outer((band.upper - band.fit) / fit.sigma, sigmas)
    assert 0.89 < (abs(rows @ noise) <= reach).all(axis=0).mean() < 0.97


def test_robust_sigma_ignores_outliers(rng):
    x, y = noisy(2000, 1, rng)
    y[:40] += 50
    assert nf.loess(x, y, span=0.3, family="symmetric").sigma == pytest.approx(0.3, rel=0.1)


def test_anova_finds_real_curvature_only(rng):
    x, y = noisy(300, 1, rng)
    for response, is_curved in (y, True), (y - np.sin(x[:, 0]), False):
        simple, rich = nf.loess(x, response, span=2, degree=1), nf.loess(x, response, span=0.4)
        test, added = nf.anova(rich, simple), simple.one_delta - rich.one_delta
        gain = (simple.residuals**2).sum() - (rich.residuals**2).sum()
        assert test.f == pytest.approx(gain / added / rich.sigma**2)
        assert test.p == pytest.approx(stats.f.sf(test.f, test.df_num, test.df_den))
        assert (test.p < 0.01) == is_curved


def test_what_has_no_answer_is_refused(rng):
    x, y = noisy(60, 2, rng)
    fit = nf.loess(x, y)
    with pytest.raises(nf.InputError, match="same rows"):
        nf.anova(fit, nf.loess(x, -y))
    with pytest.raises(nf.InputError, match="same degrees of freedom"):
        nf.anova(fit, fit)
    with pytest.raises(nf.InputError, match="one column"):
        fit.interval(kind="simultaneous")
    with pytest.raises(nf.InputError, match="never observed"):
        fit.interval(kind="prediction", derivative=1)
    with pytest.raises(nf.InputError, match="order 3"):
        fit.derivative(order=3)


def test_too_many_vertices_for_statistics_are_refused(rng):
    fit = nf.loess(*noisy(4000, 1, rng), cell=1e-9)
    assert "Span" in fit.summary()
    with pytest.raises(nf.InputError, match="4,002 vertices"):
        fit.interval()
