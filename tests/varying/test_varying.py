"""Varying coefficients against the plain formula, one window at a time."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import nearfit as nf

SHAPES = {
    "tricube": lambda u: (1 - u**3) ** 3,
    "biweight": lambda u: (1 - u**2) ** 2,
    "triangular": lambda u: 1 - u,
    "uniform": np.ones_like,
}


def distances(over, place, lonlat):
    if not lonlat:
        return np.linalg.norm(over - place, axis=1)
    (lon, lat), (lon0, lat0) = np.radians(over.T), np.radians(place)
    h = np.sin((lat - lat0) / 2) ** 2 + np.cos(lat) * np.cos(lat0) * np.sin((lon - lon0) / 2) ** 2
    return 2 * 6371 * np.arcsin(np.sqrt(h))


def operator(z, over, place, bandwidth=None, span=None, kernel=None, **options):
    """(Z'WZ)^-1 Z'W at one place."""
    over = over.reshape(len(z), -1)
    d = distances(over, place, options.get("lonlat"))
    kernel = kernel or ("tricube" if span else "gaussian")
    size = bandwidth or np.sort(d)[int(span * len(d) + 1e-5) - 1] / (
        1 + 1.5 * (kernel == "gaussian")
    )
    u = d / size
    k = np.exp(-u * u / 2) if kernel == "gaussian" else np.where(u <= 1, SHAPES[kernel](u), 0)
    if options.get("side") == "past":
        k = k * (over[:, 0] <= place)
    root = np.sqrt(k * options.get("weights", 1))
    return np.linalg.pinv(z * root[:, None], rcond=1e-13) * root


def draw(n, columns, seed=0):
    rng = np.random.default_rng(seed)
    over, x = rng.uniform(0, 10, (n, columns)), rng.normal(3, 2, (n, 2))
    y = np.sin(over[:, 0]) + over[:, -1] / 5 * x[:, 0] - x[:, 1] + rng.normal(0, 0.3, n)
    return x, y, over


def with_ones(x):
    return np.column_stack([np.ones(len(x)), x])


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        (1, {"bandwidth": 0.4}),
        (1, {"span": 0.2, "intercept": False}),
        (2, {"bandwidth": 1.0, "weights": np.geomspace(1, 50, 300)}),
        (2, {"span": 0.15, "kernel": "biweight"}),
        (2, {"span": 0.3, "kernel": "gaussian"}),
        (3, {"bandwidth": 6.0, "kernel": "triangular"}),
        (2, {"bandwidth": 2000.0, "lonlat": True}),
        (2, {"span": 0.2, "kernel": "uniform", "lonlat": True}),
    ],
)
def test_every_result_equals_the_formula(columns, options):
    x, y, over = draw(300, columns)
    if options.get("lonlat"):
        over = (over - 5) * [36, 17]
    fit, w = nf.varying(x, y, over=over, **options), options.get("weights", np.ones(300))
    z = with_ones(x) if options.get("intercept", True) else x
    each = np.array([operator(z, over, place, **options) for place in over])
    hat = np.einsum("ia,iaj->ij", z, each)
    freedom = (w[:, None] * (np.eye(300) - hat) ** 2 / w).sum()
    sigma = np.sqrt(w @ (y - hat @ y) ** 2 / freedom)
    assert_allclose(fit.coef, each @ y, atol=1e-9, rtol=0)
    assert_allclose(fit.fitted, hat @ y, atol=1e-9, rtol=0)
    assert_allclose(fit.leverage, np.diag(hat), rtol=1e-9)
    assert_allclose([fit.sigma, fit.edf], [sigma, np.trace(hat)], rtol=1e-9)
    assert_allclose(fit.stderr, sigma * np.sqrt(each**2 @ (1 / w)), rtol=1e-9)
    assert_allclose(fit.interval().se, sigma * np.sqrt(hat**2 @ (1 / w)), rtol=1e-9)
    places = 0.9 * over[:9]
    expected = np.array([operator(z, over, place, **options) @ y for place in places])
    assert_allclose(fit.coefficients(places), expected, atol=1e-9, rtol=0)
    assert_allclose(fit.predict(x[:9], over=places), (z[:9] * expected).sum(axis=1), atol=1e-9)


@pytest.mark.parametrize(("columns", "options"), [(1, {"span": 0.3}), (2, {"bandwidth": 0.7})])
def test_sums_over_blocks_and_boxes_are_as_exact(columns, options):
    x, y, over = draw(20_000, columns)
    fit = nf.varying(x, y, over=over, **options)
    each = np.array([operator(with_ones(x), over, place, **options) for place in over[:8]])
    assert_allclose(fit.coef[:8], each @ y, atol=1e-9, rtol=0)
    assert_allclose(fit.stderr[:8], fit.sigma * np.linalg.norm(each, axis=2), rtol=1e-9)


@pytest.mark.parametrize("lonlat", [False, True])
@pytest.mark.parametrize("fixed", [True, False])
def test_it_agrees_with_mgwr(fixed, lonlat):
    gwr = pytest.importorskip("mgwr.gwr")
    x, y, over = draw(200, 2)
    size, kernel = (150.0 if lonlat else 1.5, "gaussian") if fixed else (50, "bisquare")
    options = {"kernel": kernel, "fixed": fixed, "spherical": lonlat, "sigma2_v1": False}
    theirs = gwr.GWR(over, y[:, None], x, size, n_jobs=1, **options).fit()
    options = {"bandwidth": size} if fixed else {"span": 0.25, "kernel": "biweight"}
    fit = nf.varying(x, y, over=over, lonlat=lonlat, **options)
    assert_allclose(fit.coef, theirs.params, atol=1e-5)
    assert_allclose(fit.stderr, theirs.bse, atol=1e-5)


def test_a_huge_window_gives_least_squares():
    x, y, over = draw(100, 2)
    fit, line = nf.varying(x, y, over=over, bandwidth=1e9), nf.least_squares(x, y)
    assert fit.names == line.names
    assert_allclose(fit.coef, np.tile(line.coef, (100, 1)), rtol=1e-10)
    assert_allclose(fit.stderr[0], line.stderr, rtol=1e-10)
    assert_allclose(
        fit.interval(x, 0.9, "prediction", over=over), line.interval(x, 0.9, "prediction")
    )


@pytest.mark.parametrize("columns", [1, 2])
def test_a_flag_that_is_constant_in_a_window_loses_only_what_it_must(columns):
    x, y, over = draw(600, columns)
    x[:, 1] = over[:, 0] > 7
    with pytest.warns(nf.FitWarning, match="'intercept' and 'x1'") as caught:
        fit = nf.varying(x, y, over=over, span=0.08)
        fit.predict(x, over=over)
    assert len(caught) == 1
    z = with_ones(x)
    each = np.array([operator(z, over, place, span=0.08) for place in over])
    is_open = abs(np.einsum("iaj,ja->ia", each, z) - 1) > 1e-6
    assert is_open[:, 2].sum() > is_open[:, 0].sum() > is_open[:, 1].sum() == 0
    assert_allclose(fit.coef, np.where(is_open, np.nan, each @ y), atol=1e-8)
    assert_array_equal(np.isnan(fit.stderr), is_open)
    assert_allclose(fit.fitted, (z * (each @ y)).sum(axis=1), atol=1e-9)
    assert_allclose(fit.predict(x, over=over), fit.fitted, atol=1e-9)
    assert np.isnan(fit.predict([0, 1], over=over[over[:, 0].argmin()][None]))
    assert "undetermined" in fit.summary()


def test_a_flag_that_fades_from_large_gaussian_windows_spoils_nothing():
    x, y, over = draw(8000, 2)
    x[:, 1] = over[:, 0] > 8
    with pytest.warns(nf.FitWarning):
        fit = nf.varying(x, y, over=over, bandwidth=0.6)
    coef = np.array([operator(with_ones(x), over, at, bandwidth=0.6) @ y for at in over[:60]])
    assert_allclose(fit.fitted[:60], (with_ones(x[:60]) * coef).sum(axis=1), atol=1e-9)
    assert_allclose(fit.coef[:60, 1], coef[:, 1], atol=1e-9)
    assert np.nanmax(abs(fit.coef[:60] - coef)) < 1e-5


def test_rows_that_share_a_place_are_fitted_together():
    x, y, over = draw(400, 2)
    over[:150], x[:150, 1] = over[0], 4.2
    with pytest.warns(nf.FitWarning):
        fit = nf.varying(x, y, over=over, span=0.2)
    line = nf.least_squares(x[:150, 0], y[:150])
    assert_allclose(fit.fitted[:150], line.fitted)
    assert_allclose(fit.coef[0], [np.nan, line.coef[1], np.nan])
    assert np.isfinite(fit.fitted).all()


@pytest.mark.parametrize("side", ["both", "past"])
def test_a_trending_predictor_keeps_its_digits(side):
    rng, t = np.random.default_rng(0), np.arange(3000.0)
    x = 1e3 * t + 300 * rng.normal(size=3000)
    y, options = 2e-3 * x + rng.normal(size=3000), {"bandwidth": 6, "kernel": "tricube"}
    with warnings.catch_warnings(action="ignore"):
        fit = nf.varying(x, y, over=t, side=side, **options)
    for row in 10, 1500, 2990:
        slope = operator(with_ones(x - x[row]), t, t[row], side=side, **options)[1] @ y
        assert fit.coef[row, 1] == pytest.approx(slope, rel=1e-9)


@pytest.mark.parametrize("size", [{"bandwidth": 0.5}, {"span": 0.3}])
def test_the_past_alone_sets_coefficients_and_errors(size):
    x, y, over = draw(400, 1)
    early = over[:, 0] < 6
    whole = nf.varying(x, y, over=over, side="past", **size)
    part = nf.varying(x[early], y[early], over=over[early], side="past", **size)
    assert_allclose(whole.coef[early], part.coef, atol=1e-7)
    assert_allclose(whole.stderr[early], part.stderr, rtol=1e-5)
    assert np.isnan(whole.coefficients(-1.0)).all()
    assert np.isfinite(whole.coefficients(1e3)).all()


def test_the_past_warns_only_of_windows_after_the_first_whole_one():
    x, y, _ = draw(200, 1)
    days, options = np.arange(200.0), {"bandwidth": 20, "kernel": "uniform", "side": "past"}
    with warnings.catch_warnings(action="error"):
        fit = nf.varying(x, y, over=days, **options)
        assert np.isnan(fit.coefficients([0, 1, 2])).any(axis=1).tolist() == [True, True, False]
    with pytest.warns(nf.FitWarning, match="^2 of 200 windows"):
        nf.varying(x, y, over=days + 100 * (days > 50), **options)
    with pytest.warns(nf.FitWarning, match="^200 of 200 windows"):
        nf.varying(x * [1, 0], y, over=days, **options)


@pytest.mark.parametrize("size", [{"bandwidth": 1.0}, {"bandwidth": 3.0, "kernel": "tricube"}])
def test_a_far_place_gets_the_coefficients_of_the_nearest_row(size):
    x, y, over = draw(300, 2)
    fit = nf.varying(x, y, over=over, **size)
    assert_allclose(fit.coefficients([[1e5, 5]])[0], fit.coef[over[:, 0].argmax()])


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(-100, 100), st.integers(-100, 100), st.sampled_from([0, 1e7]))
def test_units_and_the_order_of_rows_do_not_matter(x_power, over_power, offset):
    x, y, over = draw(80, 2)
    unit, fit = 10.0**x_power, nf.varying(x, y, over=over, span=0.5)
    moved = (x[::-1] + offset) * unit, y[::-1]
    other = nf.varying(*moved, over=over[::-1] * 10.0**over_power, span=0.5)
    assert_allclose(other.coef[::-1, 1:] * unit, fit.coef[:, 1:], atol=1e-7)


@pytest.mark.parametrize("options", [{}, {"span": "auto"}, {"bandwidth": "auto"}])
def test_a_chosen_size_is_about_the_best_and_can_be_given_back(options):
    x, y, over = draw(600, 2)
    fit = nf.varying(x, y, over=over, **options)
    truth = np.sin(over[:, 0]) + over[:, 1] / 5 * x[:, 0] - x[:, 1]
    others = [nf.varying(x, y, over=over, span=s).fitted for s in (0.03, 0.05, 0.1, 0.3)]
    assert np.std(fit.fitted - truth) < 1.15 * np.std(others - truth, axis=1).min()
    again = nf.varying(x, y, over=over, span=fit.span, bandwidth=fit.bandwidth)
    assert_array_equal(again.coef, fit.coef)
    assert nf.varying(x, y - truth, over=over, **options).edf < 12


def test_limits_at_a_chosen_size_allow_for_bias():
    covered = []
    for seed in range(4):
        x, y, over = draw(500, 2, seed)
        slope = np.sin(over[:, 0] / 2)
        y = slope * x[:, 0] + np.random.default_rng(seed + 9).normal(size=500)
        band = nf.varying(x[:, 0], y, over=over).coefficient_interval()
        covered.append((band.lower[:, 1] < slope) & (slope < band.upper[:, 1]))
    assert 0.9 < np.mean(covered) < 0.995


@pytest.fixture
def frame():
    x, y, _ = draw(240, 1)
    dates = pd.date_range("2024-01-01", periods=240)
    labels = {"kind": np.tile(["a", "b", "c"], 80), "site": np.tile(["p", "q"], 120)}
    return pd.DataFrame({"x": x[:, 0], "y": y, "date": dates} | labels, index=np.arange(240) + 7)


def test_dates_labels_gaps_and_weights_of_zero(frame, tmp_path):
    frame.loc[10, "date"], frame["w"] = pd.NaT, np.arange(240) != 50
    fit = nf.varying(["x", "kind"], "y", over="date", data=frame, weights="w", bandwidth="30d")
    assert list(fit.coef) == list(fit.names) == ["intercept", "x", "kind[b]", "kind[c]"]
    assert (fit.n_dropped, fit.bandwidth) == (1, np.timedelta64(30, "D"))
    kept = frame.w & frame.date.notna()
    z = np.column_stack([frame.x, frame.kind == "b", frame.kind == "c"])
    plain = nf.varying(z[kept], frame.y[kept], over=np.arange(240)[kept], bandwidth=30)
    assert_allclose(fit.coef[kept], plain.coef)
    assert_allclose(fit.coef.iloc[50], plain.coefficients(50))
    assert fit.coef.loc[10].isna().all()
    assert_allclose(fit.predict(frame), fit.fitted)
    fit.save(tmp_path / "fit")
    for copy in nf.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit)):
        assert_allclose(copy.stderr, fit.stderr)
        assert copy.summary() == fit.summary()


def test_groups_and_responses(frame, tmp_path):
    frame["twice"] = 2 * frame.y
    nf.varying("x", ["y", "twice"], over="date", by="site", data=frame).save(tmp_path / "fit")
    fit, some = nf.load(tmp_path / "fit"), frame[frame.site == "q"]
    alone = nf.varying("x", "y", over="date", data=some)
    assert_allclose(fit["y"]["q"].coef, alone.coef)
    assert_allclose(fit["twice"].coefficients(some), 2 * alone.coef)
    assert_allclose(fit["y"].interval(some.x, by="q", over=some.date), alone.interval())
    assert_allclose(fit.predict(some)["twice"], 2 * alone.fitted)
    assert "site" in fit["y"].summary()


def test_pictures_have_a_panel_for_each_term(frame):
    from matplotlib.figure import Figure

    fit = nf.varying("x", "y", over="date", by="site", data=frame)
    axes = fit.plot(Figure()).figure.axes
    assert [(ax.get_title("left"), len(ax.lines)) for ax in axes] == [("intercept", 2), ("x", 2)]
    x, y, over = draw(100, 2)
    fit = nf.varying(x, y, over=over, span=0.5)
    dots = fit.plot(Figure()).collections[-1]
    assert_allclose(np.sort(dots.get_array()), np.sort(fit.coef[:, 0]))
    assert fit.plot(Figure(), kind="diagnostics").collections


def test_the_command(frame, tmp_path, monkeypatch):
    from nearfit.cli import main

    monkeypatch.chdir(tmp_path)
    frame.to_csv("in.csv", index=False)
    fitting = "varying in.csv --y y --x x kind --over date --by site --bandwidth 40d"
    assert not main(f"{fitting} -o rows.csv --save fit --level 0.9 --plot p.png".split())
    assert not main(["predict", "fit", "in.csv", "-o", "again.csv"])
    assert not main(f"{fitting} --grid 5 -o grid.csv --json".split())
    fit = nf.varying(["x", "kind"], "y", over="date", by="site", data=frame, bandwidth="40d")
    for rows in map(pd.read_csv, ["rows.csv", "again.csv"]):
        assert_allclose(rows.fitted, fit.fitted)
        assert_allclose(rows["se_kind[b]"][rows.site == "q"], fit["q"].stderr["kind[b]"])
    assert pd.read_csv("grid.csv").coef_x[0] == pytest.approx(fit["p"].coef.x.iloc[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"over": None}, "needs over="),
        ({"over": np.ones((60, 4))}, "1 to 3 columns"),
        ({"over": np.ones((60, 2)), "side": "past"}, "one column"),
        ({"lonlat": True}, "two columns of degrees"),
        ({"over": np.full((60, 2), 120), "lonlat": True}, "Swap them"),
        ({"span": 0.5, "bandwidth": 1}, "not both"),
        ({"bandwidth": 0}, "bandwidth must be"),
        ({"over": {"t": np.arange(60).astype("M8[D]"), "u": np.ones(60)}}, "share no unit"),
        ({"x": np.ones((60, 50))}, "51 terms"),
    ],
)
def test_mistakes_are_named(options, message):
    x, y, over = draw(60, 1)
    with pytest.raises(nf.InputError, match=message):
        nf.varying(**{"x": x, "y": y, "over": over} | options)
