"""Showing a slow fit works out only a sample of its rows. Work is counted in windows fitted."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import nearfit as nf
from nearfit.cli import main
from nearfit.engine.space.engine import SpaceEngine
from nearfit.smoothing import polls

ROWS = 12_000
FITS = {
    "span": lambda df: nf.smooth(["a", "b"], "y", data=df, span=0.5),
    "three columns": lambda df: nf.smooth(["a", "b", "c"], "y", data=df, span=0.3),
    "flag": lambda df: nf.smooth(["a", "b", "flag"], "y", data=df, span=0.6),
    "robust": lambda df: nf.smooth(["a", "b"], "y", data=df, span=0.5, robust=True),
    "label": lambda df: nf.smooth(["a", "b", "kind"], "y", data=df, span=0.5),
    "loess": lambda df: nf.loess(["a", "b"], "y", data=df, span=0.5, surface="direct"),
    "symmetric": lambda df: nf.loess(
        ["a", "b"], "y", data=df, span=0.5, surface="direct", family="symmetric", iterations=2
    ),
    "counts": lambda df: nf.smooth(["a", "b"], "n", data=df, span=0.5, family="poisson"),
    "groups": lambda df: nf.smooth(["a", "b", "c"], "y", data=df, span=0.5, by="rare"),
    "varying": lambda df: nf.varying("c", "y", over=["a", "b"], data=df, span=0.5),
}


def table(seed=0):
    rng = np.random.default_rng(seed)
    df = pd.DataFrame(rng.lognormal(0, 0.5, (ROWS, 3)), columns=["a", "b", "c"])
    df["flag"], df["rare"] = rng.integers(0, 2, ROWS) * 1.0, np.arange(ROWS) < 500
    df["kind"] = np.where(df.flag > 0, "oak", "elm")
    df["n"] = rng.poisson(2 + np.sin(df.a))
    return df.assign(y=np.sin(df.a + df.flag) + rng.normal(0, 0.3, ROWS))


@pytest.fixture
def windows(monkeypatch):
    """The number of queries in each fit over more rows than are ever taken whole."""
    counts, fit = [], SpaceEngine.fit

    def counted(engine, places, sums, request):
        if len(engine.order) > polls.MOST_UNPOLLED:
            counts.append(len(places.queries))
        return fit(engine, places, sums, request)

    monkeypatch.setattr(SpaceEngine, "fit", counted)
    return counts


@pytest.mark.parametrize("name", FITS)
def test_showing_a_fit_never_fits_every_row(name, windows, tmp_path):
    df = table()
    fit = FITS[name](df)
    windows.clear()
    assert repr(fit)
    assert ("sample" in fit._repr_html_()) == (name != "varying")  # which has its figures already
    for kind in "confidence", "prediction":
        assert np.isfinite(fit.interval(df.tail(), kind=kind).lower).all()
    for kind in "fit", "diagnostics":
        fit.plot(Figure(), kind=kind)
    if name == "three columns":
        assert "sample" in fit.plot(Figure().add_subplot()).get_title("left")
    fit.save(tmp_path / "fit.nearfit")
    assert 0 < max(windows) < ROWS / 3


def test_the_command_on_a_grid_never_fits_every_row(windows, tmp_path, capsys):
    table().to_csv(source := tmp_path / "rows.csv")
    options = ["--x", "a", "b", "--y", "y", "--span", "0.5", "--grid", "3", "--level", "0.9"]
    main(["smooth", str(source), *options, "-o", str(tmp_path / "grid.csv")])
    assert "sampled rows" in capsys.readouterr().err
    assert 0 < max(windows) < ROWS / 3


@pytest.mark.parametrize("name", ["span", "robust", "label", "loess", "symmetric", "counts"])
def test_estimates_are_close_and_exact_members_stay_exact(name, monkeypatch):
    df = table(1)
    fit, points = FITS[name](df), df.head(200)
    summary, band = fit.summary(), fit.interval(points)
    edf, sigma, glance = fit.edf, fit.sigma, fit._glance
    assert fit.summary() == summary
    assert_array_equal(fit.interval(points), band)
    assert_allclose(glance.leverage, fit.leverage.iloc[glance.rows], rtol=0.01)
    assert_allclose(glance.fitted, fit.fitted.iloc[glance.rows], atol=1e-9)
    assert glance.edf == pytest.approx(edf, rel=0.05)
    assert glance.sigma == pytest.approx(sigma, rel=1e-3 if name == "loess" else 0.04)

    monkeypatch.setattr(polls, "MOST_UNPOLLED", ROWS)
    whole = FITS[name](df)
    assert "about" not in whole.summary()
    assert (whole.edf, whole.sigma) == (edf, sigma)
    exact = whole.interval(points)
    assert_array_equal(band.fit, exact.fit)
    assert_allclose(band.upper - band.lower, exact.upper - exact.lower, rtol=0.2)


def test_a_band_from_a_sample_follows_unequal_and_shared_noise():
    rng = np.random.default_rng(2)
    x = rng.random((ROWS, 2)).repeat(2, axis=0)
    y = rng.normal(size=ROWS).repeat(2) * np.where(x[:, 0] > 0.5, 1.0, 0.1)
    fit = nf.smooth(x, y + rng.normal(0, 0.01, len(y)), span=0.3)
    assert fit._glance and fit.noise == "shared"
    points = np.array([[0.1, 0.5], [0.9, 0.5]])
    for point, se, sd in zip(points, fit.interval(points).se, (0.1, 1.0), strict=True):
        offsets = (x[::2] - point) / x.std(axis=0)
        distances = np.hypot(*offsets.T)
        w = np.maximum(1 - (distances / np.quantile(distances, 0.3)) ** 3, 0) ** 3
        z = np.column_stack([np.ones(ROWS), offsets])
        weights = np.linalg.solve(z.T @ (z * w[:, None]), z.T * w)[0]
        assert 0.85 < se / (sd * np.linalg.norm(weights)) < 1.5  # it allows for bias too


def test_the_sample_ignores_order_and_units_and_stands_for_all_rows():
    x = table()[["a", "b"]].to_numpy().copy()
    x[7] = 1e3
    poll, order = polls.poll_rows(x, None, 0.01), np.random.default_rng(0).permutation(ROWS)
    other = polls.poll_rows(x[order] * [1024, 1], None, 0.01)
    assert_array_equal(np.sort(order[other.rows]), poll.rows)
    assert poll.stands_for.sum() == pytest.approx(ROWS, rel=0.02)
    assert poll.spread(np.ones(len(poll.rows)))[7] == 1
