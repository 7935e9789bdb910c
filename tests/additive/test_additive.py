import pickle
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import nearfit as nf
from nearfit.estimators import AdditiveClassifier, AdditiveRegressor
from nearfit.methods.additive.cells import cut, narrow_edges

matplotlib.use("agg")
TERMS = ["rooms", ("lon", "lat"), "town", nf.term("date", period="1y"), nf.term("age", linear=True)]
TOWNS = {"a": -1.0, "b": 0.0, "c": 1.0}


def wave(rng, rows=400, columns=3, noise=0.3):
    x = rng.uniform(size=(rows, columns))
    truth = np.sin(6 * x[:, 0]) + 4 * (x[:, 1] - 0.5) ** 2
    return x, truth + noise * rng.normal(size=rows), truth


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def sales(seed):
    rng, n = np.random.default_rng(seed), 600
    frame = pd.DataFrame(rng.uniform(size=(n, 4)), columns=["rooms", "lon", "lat", "age"])
    days = rng.integers(0, 1500, n)
    frame["town"] = rng.choice(list(TOWNS), n)
    frame["date"] = np.datetime64("2020-01-01") + days
    frame["truth"] = np.sin(5 * frame.rooms) + np.sin(5 * frame.lon * frame.lat) - frame.age
    frame["truth"] += frame.town.map(TOWNS) + np.cos(2 * np.pi * days / 365.25)
    return frame.assign(price=frame.truth + rng.normal(0, 0.2, n)).set_axis(np.arange(n) + 10)


@pytest.fixture(scope="module")
def houses():
    return sales(1)


@pytest.fixture(scope="module")
def fit(houses):
    return nf.additive(TERMS, "price", data=houses)


def test_every_kind_of_term_is_recovered(fit, houses):
    assert fit.terms == ("rooms", "lon, lat", "town", "date (period 1y)", "age")
    assert rms(fit.fitted - houses.truth) < 0.07
    assert fit.sigma == pytest.approx(0.2, rel=0.1)
    band = fit.interval(kind="prediction")
    assert 0.93 < houses.price.between(band.lower, band.upper).mean() < 0.985
    assert_allclose(np.diff(fit.effect("town", list(TOWNS)).fit), 1, atol=0.07)
    assert fit.effect("age", 0.3, derivative=1).fit == pytest.approx(-1, abs=0.1)
    assert list(fit.table()["shape"]) == ["curve", "surface", "3 levels", "periodic", "straight"]
    assert all(name in fit.summary() for name in fit.terms)


def test_bands_cover_the_truth():
    draws = [sales(seed) for seed in range(6)]
    bands = [nf.additive(TERMS, "price", data=draw).interval() for draw in draws]
    covered = [one.truth.between(b.lower, b.upper) for one, b in zip(draws, bands, strict=True)]
    assert 0.92 < np.mean(covered) < 0.98


def test_centred_effects_and_the_intercept_add_up(fit, houses):
    effects = [fit.effect(term, houses).fit for term in TERMS]
    assert_allclose(np.mean(effects, axis=1), 0, atol=1e-12)
    assert_allclose(fit.intercept + sum(effects), fit.fitted)
    assert_allclose(fit.predict(houses), fit.fitted)
    assert effects[0].index.equals(houses.index)
    assert_array_equal(fit.effect("date").fit, fit.effect(3).fit)
    whole, each = (fit.effect("rooms", 0.5, kind=kind) for kind in ("simultaneous", "confidence"))
    assert 1.3 < (whole.upper - whole.fit) / (each.upper - each.fit) < 1.9


def test_idle_columns_are_flat_and_seldom_significant():
    tables = [nf.additive(*wave(np.random.default_rng(s), 300, 7)[:2]).table() for s in range(12)]
    edf, p = (np.array([table[name] for table in tables]) for name in ("edf", "p"))
    assert (p[:, :2] < 1e-6).all()
    assert (edf[:, 2:] == 0).mean() > 0.65
    assert 0.3 < np.median(p[:, 2:]) < 0.7 and (p[:, 2:] < 0.05).mean() < 0.1


def test_a_band_widens_for_a_correlated_column(rng):
    x, y, _ = wave(rng)
    near = np.c_[x[:, :2], x[:, 0] + 0.02 * rng.normal(size=400)]
    apart, together = (nf.additive(columns, y) for columns in (x, near))
    assert together.effect("x0", 0.1).se > 3 * apart.effect("x0", 0.1).se


@pytest.mark.parametrize(
    "copy", [np.exp, np.square, lambda x: x + 1e-3 * np.cos(1e4 * x), lambda x: x.round(1)]
)
def test_near_copies_converge(copy, rng):
    x, y, truth = wave(rng)
    fit = nf.additive(np.c_[x, copy(x[:, 0])], y)
    assert rms(fit.fitted - truth) < 0.085
    assert np.isfinite(fit.effect("x3").se).all() and np.ptp(fit.effect("x3").fit) < 20


def test_copies_and_constants_are_named_and_change_nothing(rng):
    x, y, _ = wave(rng)
    with pytest.warns(nf.FitWarning, match="'x3' repeats 'x0'. 'x4' is constant"):
        fit = nf.additive(np.c_[x, 3 - 2 * x[:, 0], np.ones(400)], y)
    assert_allclose(fit.fitted, nf.additive(x, y).fitted, atol=1e-9)
    assert not fit.effect("x3").fit.any()


def test_one_hot_columns_and_nested_labels_converge(rng):
    x, y, truth = wave(rng)
    town = rng.integers(0, 12, 400)
    shift = np.sin(town)
    with pytest.warns(nf.FitWarning, match="'x14' is constant, or a sum"):
        assert rms(nf.additive(np.c_[x, np.eye(12)[town]], y + shift).fitted - truth - shift) < 0.11
    data = {"a": x[:, 0], "b": x[:, 1], "size": town**2.0}
    data |= {"town": town.astype(str), "region": (town // 4).astype(str)}
    assert rms(nf.additive(data, y + shift).fitted - truth - shift) < 0.11


def test_rare_levels_borrow_from_the_rest(rng):
    level, effects = rng.integers(0, 200, 600), rng.normal(0, 0.5, 200)
    data = {"g": level.astype(str), "y": effects[level] + rng.normal(size=600)}
    shrunk, plain = (nf.additive([t], "y", data=data) for t in ("g", nf.term("g", linear=True)))
    assert rms(shrunk.fitted - effects[level]) < 0.75 * rms(plain.fitted - effects[level])
    band = shrunk.interval()
    assert np.mean(abs(band.fit - effects[level]) < band.upper - band.fit) > 0.88


def test_a_trend_and_a_season_on_irregular_dates():
    co2 = pd.read_csv(Path(__file__).parents[2] / "examples" / "co2.csv", parse_dates=["date"])
    some = co2.sample(900, random_state=0)
    fit = nf.additive(["date", nf.term("date", period="1y")], "co2", data=some)
    dates = pd.date_range("1965-01-01", "1999-12-31", freq="7D")
    growth = fit.effect("date", dates, derivative=1, per="year").fit
    assert growth.mean() == pytest.approx(1.42, abs=0.05) and -0.3 < growth.min() < growth.max() < 4
    assert 5.5 < np.ptp(fit.effect("date (period 1y)", dates).fit) < 7


def test_quick_wiggles_and_precise_data_get_the_cells_that_they_need(rng):
    x = rng.uniform(size=(20_000, 2))
    truth = np.sin(200 * x[:, 0]) + np.exp(x[:, 1])
    assert rms(nf.additive(x, truth + rng.normal(0, 0.3, len(x))).fitted - truth) < 0.04
    x, y, _ = wave(rng, 2000, noise=0.0)
    assert rms(nf.additive(x, y).residuals) < 1e-3


def test_families_are_chosen_and_fitted(rng):
    x, _, eta = wave(rng, 2000)
    chances = nf.additive(x, y := rng.random(2000) < expit(eta))
    assert chances.family == "binomial" and rms(chances.fitted - expit(eta)) < 0.04
    assert chances.fitted.mean() == pytest.approx(y.mean(), abs=1e-3)
    shares = nf.additive(
        x, rng.binomial(30, expit(eta)) / 30, family="binomial", weights=[30] * 2000
    )
    assert rms(shares.fitted - expit(eta)) < 0.01
    assert nf.additive(x, rng.poisson(3 * np.exp(eta))).family == "poisson"
    time = rng.uniform(1, 9, 2000)
    counts = nf.additive(x, y := 2 * rng.poisson(time * np.exp(eta) / 2), exposure=time)
    assert counts.dispersion == pytest.approx(2, rel=0.1) and chances.dispersion == 1
    for fit in counts, chances:
        assert fit.sigma == pytest.approx(rms(fit.residuals), rel=0.01)
    assert rms(np.log(counts.predict(x)) - eta) < 0.06
    assert_allclose(counts.predict(x, exposure=time), counts.fitted)
    band = counts.interval(kind="prediction")
    assert 0.93 < np.mean((band.lower <= y) & (y <= band.upper)) < 0.99


@pytest.mark.parametrize("kind", [bool, int])
def test_only_the_ratios_of_weights_matter_unless_they_are_trials(kind, rng):
    x, _, eta = wave(rng, 300, 2)
    y, weights = rng.poisson(3 * np.exp(eta - 2 * (kind is bool))).astype(kind), rng.random(300)
    light, heavy = (nf.additive(x, y, weights=weights * unit) for unit in (1e-3, 1e3))
    assert light.family != "gaussian"
    assert_allclose(light.interval(), heavy.interval(), rtol=1e-5)
    assert_allclose(light.leverage, heavy.leverage, rtol=1e-5)


def test_a_step_is_followed_and_outliers_in_a_tail_are_not(rng):
    x = rng.uniform(size=(4000, 2))
    truth = 2.0 * (x[:, 0] > 0.5) + x[:, 1] ** 2
    assert rms(nf.additive(x, truth + rng.normal(0, 0.5, 4000)).fitted - truth) < 0.075
    x = rng.normal(size=(400, 2))
    y = x[:, 0] + rng.normal(0, 0.5, 400)
    y[x[:, 0].argsort()[[1, -3]]] += 4
    assert nf.additive(x, y).edf < 8


def test_a_quick_cycle_in_few_rows_is_not_lost_in_cells(rng):
    year = np.arange(114.0)
    truth = np.sin(year * 0.65)
    assert rms(nf.additive(year, truth + rng.normal(0, 0.2, 114)).fitted - truth) < 0.2


def test_a_file_of_format_2_still_opens():
    fit = nf.load(Path(__file__).parents[1] / "saved" / "format2" / "additive.nearfit")
    assert fit.terms == ("a", "site", "when (period 5d)", "b, w") and not fit.has_rows
    assert_allclose(fit.effect("a", [1.5, 4.7]).fit @ [1, -1], 2, atol=0.2)


def test_a_run_of_zeros_is_not_taken_for_precise_data(rng):
    x = rng.uniform(size=(300, 3))
    mean = 5.0 * (x[:, 0] > 0.6)
    fit = nf.additive(x, rng.poisson(mean), family="poisson")
    assert fit.edf < 30 and rms(fit.fitted - mean) < 0.8 and fit.dispersion >= 1


def test_more_terms_than_rows_are_warned_of(rng):
    with pytest.warns(nf.FitWarning, match="only 6 rows"):
        nf.additive(rng.uniform(size=(6, 8)), rng.normal(size=6))


def test_separation_stays_finite(rng):
    x = rng.uniform(size=(200, 3))
    fit = nf.additive(x, x[:, 0] > 0.5)
    assert np.mean((fit.fitted > 0.5) == (x[:, 0] > 0.5)) > 0.97
    assert np.isfinite(fit.effect("x0")).all()


def test_bands_follow_unequal_noise(rng):
    x, _, truth = wave(rng, 3000)
    fit = nf.additive(x, truth + (0.1 + x[:, 1]) * rng.normal(size=3000))
    band = fit.interval([[0.5, 0.1, 0.5], [0.5, 0.9, 0.5]], kind="prediction")
    assert_allclose((band.upper - band.fit) / 1.96, [0.2, 1.0], rtol=0.25)


@settings(max_examples=8)
@given(st.integers(-100, 100), st.integers(-100, 100), st.integers(0, 99))
def test_units_and_the_order_of_rows_do_not_matter(x_power, y_power, seed):
    rng = np.random.default_rng(seed)
    (x, y, _), order, unit = wave(rng, 100, 2), rng.permutation(100), 4.0**y_power
    moved = nf.additive(x[order] * 4.0**x_power, y[order] * unit).interval()
    assert_allclose(
        np.array(moved) / unit, np.array(nf.additive(x, y).interval())[:, order], atol=1e-6
    )


@pytest.mark.filterwarnings("ignore::nearfit.FitWarning")
@pytest.mark.parametrize("rows", [1, 2, 3, 5, 12, 30])
def test_few_rows_give_finite_values(rows, rng):
    x, y, _ = wave(rng, rows, 4)
    fit = nf.additive(x, y, terms=[(2, 3)])
    assert abs(fit.fitted - y.mean()).max() <= 2 * np.ptp(y) + 1e-9 and fit.summary()


def test_no_cell_spans_a_gap_in_a_long_column(rng):
    x = rng.choice([0.0, 1.0, 4.0, 10.0], 200_000) + 0.03 * rng.normal(size=200_000)
    assert cut([x], [narrow_edges(x, 90)]).widths.max() < 0.2


def test_threads_change_nothing(rng):
    x, y, _ = wave(rng, 70_000)
    assert_array_equal(nf.additive(x, y, n_jobs=1).fitted, nf.additive(x, y, n_jobs=2).fitted)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_the_table_is_of_the_library_of_the_data(kind, rng):
    data = kind({"a": rng.random(50), "y": rng.random(50)})
    table = nf.additive(["a"], "y", data=data).table()
    assert type(table) is type(data) and len(table["edf"]) == 1


def test_missing_rows_weightless_rows_and_groups(houses):
    frame = houses.assign(w=(houses.index != 12) * 1.0, rooms=houses.rooms.drop(11))
    grouped = nf.additive(["rooms", "date"], "price", data=frame, weights="w", by="town")
    assert grouped.n_dropped == 1 and list(grouped.fitted.loc[11:12].isna()) == [True, False]
    alone = nf.additive(["rooms", "date"], "price", data=frame[frame.town == "a"], weights="w")
    assert_allclose(grouped["a"].effect("rooms").fit, alone.effect("rooms").fit, atol=1e-8)
    assert set(grouped.table()["town"]) == set(TOWNS)
    assert len(grouped.plot(Figure()).figure.axes) == 2


@pytest.mark.parametrize("rows", [True, False])
def test_a_saved_fit_answers_alike(rows, fit, houses, tmp_path):
    fit.save(path := tmp_path / "houses.nearfit", rows=rows)
    for copy in nf.load(path), pickle.loads(pickle.dumps(fit)):
        assert_allclose(copy.interval(houses), fit.interval(houses))
        assert_allclose(copy.effect(("lon", "lat"), houses), fit.effect(("lon", "lat"), houses))
        assert copy.summary() == fit.summary() and copy.plot(Figure())
    assert (houses.price.to_numpy()[:4].tobytes() in path.read_bytes()) == rows
    if rows:
        assert_allclose(nf.load(path).leverage, fit.leverage)


def test_the_plot_has_a_panel_for_each_term(fit):
    axes = fit.plot(Figure()).figure.axes
    assert [ax.get_xlabel() for ax in axes[:5]] == ["rooms", "lon", *fit.terms[2:]]
    x, y = axes[0].lines[-1].get_data()
    assert_allclose(y, fit.effect("rooms", x).fit)
    assert len(fit.plot(Figure(), derivative=1, per="year").figure.axes) == 3
    assert fit.plot(Figure(), kind="diagnostics")


def test_estimators_take_labels_and_terms(fit, houses):
    x = houses.drop(columns=["truth", "price"])
    assert_allclose(AdditiveRegressor(terms=TERMS).fit(x, houses.price).predict(x), fit.fitted)
    for classes in 2, 3:
        y = pd.qcut(houses.price, classes, list("lmh"[:classes])).astype(str)
        model = AdditiveClassifier().fit(x[["town", "rooms"]], y)
        assert model.score(x[["town", "rooms"]], y) > 0.55
        assert_allclose(model.predict_proba(x[["town", "rooms"]]).sum(axis=1), 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: nf.term("a", "b", "c"), "one column, or two"),
        (lambda d: nf.term("a", span=0.3, bandwidth=1), "not both"),
        (lambda d: nf.term("a", linear=True, period=1), "linear term has no"),
        (lambda d: nf.additive([nf.term("age")], d.price), "data="),
        (lambda d: nf.additive([("town", "age")], "price", data=d), "holds labels"),
        (lambda d: nf.additive(["age", nf.term("age", span=1)], "price", data=d), "given twice"),
        (lambda d: nf.additive([nf.term("date", period=365)], "price", data=d), "duration"),
        (lambda d: nf.additive([nf.term("aeg")], "price", data=d), "Did you mean 'age'"),
        (lambda d: nf.additive(["age"], "price", data=d, family="binomial"), "from 0 to 1"),
        (lambda d: nf.additive(d.age, 0 * d.age, family="poisson"), "0 in every row"),
        (lambda d: nf.additive(d.age, d.lon, exposure=d.price), "above 0"),
        (lambda d: nf.additive(np.eye(101), np.arange(101.0)), "at most 100 terms"),
        (lambda d: nf.additive({"g": [f"t{i // 2}" for i in range(4002)]}, range(4002)), "2,000"),
    ],
)
def test_refusals(call, message, houses):
    with pytest.raises(nf.InputError, match=message):
        call(houses)


def test_refusals_of_a_fit(fit):
    for message, call in {
        "no term 'lon'": lambda: fit.effect("lon", 0.5),
        "never saw": lambda: fit.effect("town", ["z"]),
        "Only a curve": lambda: fit.effect("town", ["a"], derivative=1),
        "one curve at a time": lambda: fit.interval(kind="simultaneous"),
    }.items():
        with pytest.raises(nf.InputError, match=message):
            call()


def test_levels_are_drawn_in_a_categorical_s_own_order():
    grades = pd.Categorical(["low", "mid", "high"] * 20, ["low", "mid", "high"])
    y = grades.codes + np.random.default_rng(0).normal(size=60)
    ax = nf.additive(pd.DataFrame({"grade": grades}), y).plot(Figure())
    assert [label.get_text() for label in ax.get_xticklabels()] == ["low", "mid", "high"]


def test_a_slope_that_labels_confound_is_not_flattened():
    penguins = pytest.importorskip("plotnine.data").penguins.dropna()
    x, y = penguins.drop(columns="body_mass_g"), penguins.body_mass_g
    line = nf.least_squares(x, y).table().set_index("term").loc["bill_depth_mm"]
    low, high = nf.additive(x, y).effect("bill_depth_mm", [15, 19]).fit
    assert 0 < line.lower < (high - low) / 4 < line.upper


def test_bands_allow_for_shares_that_scatter_more_than_their_trials_imply():
    covered = []
    for rng in map(np.random.default_rng, range(8)):
        x, trials = rng.random((300, 2)), rng.integers(20, 500, 300)
        mean = expit(np.sin(6 * x[:, 0]))
        y = rng.binomial(trials, rng.beta(20 * mean, 20 * (1 - mean))) / trials
        band = nf.additive(x, y, weights=trials, family="binomial").interval()
        covered.append((band.lower < mean) & (mean < band.upper))
    assert np.mean(covered) > 0.9
