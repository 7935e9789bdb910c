"""A fit by group equals a loop over the groups."""

import datetime as dt
import pickle
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import nearfit as nf
from nearfit.api import registry
from nearfit.inputs.groups import Partition

METHODS = {
    "smooth": partial(nf.smooth, bandwidth=1.0),
    "automatic": nf.smooth,
    "lowess": nf.lowess,
    "loess": nf.loess,
    "least_squares": nf.least_squares,
    "polynomial": nf.polynomial,
    "gradient_descent": nf.gradient_descent,
}


@pytest.fixture
def data(rng):
    x, site = rng.uniform(0, 6, 150), rng.choice(["north", "east", "south"], 150)
    y = np.where(site == "east", np.sin(x), x) + rng.normal(0, 0.2, 150)
    columns = {
        "x": x,
        "y": y,
        "site": site,
        "w": rng.integers(0, 8, 150),
        "lot": np.arange(150) % 2,
    }
    frame = pd.DataFrame(columns, index=rng.permutation(150))
    frame.loc[3, "x"] = frame.loc[4, "y"] = frame.loc[5, "site"] = None
    return frame


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_each_group_is_its_own_fit(method, data):
    fit = method("x", "y", data=data, by="site", weights="w")
    assert list(fit.groups) == ["east", "north", "south"]
    assert fit.n_dropped == 3
    assert np.isnan(fit.fitted[5])
    band, predicted, edf = fit.interval(level=0.9), fit.predict(data), 0
    for site, part in data.groupby("site"):
        alone = method("x", "y", data=part, weights="w")
        edf += alone.edf
        assert fit[site].n_dropped == alone.n_dropped
        for member in ("fitted", "residuals", "leverage"):
            expected = getattr(alone, member)
            assert_allclose(getattr(fit, member)[part.index], expected, atol=1e-9)
            pd.testing.assert_series_equal(getattr(fit[site], member), expected, atol=1e-9)
        assert_allclose(predicted[part.index], alone.predict(part), atol=1e-9)
        assert_allclose(band.lower[part.index], alone.interval(level=0.9).lower, atol=1e-8)
        assert_array_equal(fit.x[data.site == site], alone.x)
    assert fit.edf == pytest.approx(edf)
    assert_allclose(pickle.loads(pickle.dumps(fit)).fitted, fit.fitted, atol=1e-9)


def test_lines_by_group_match_one_model_with_interactions(data):
    data = data.dropna()
    fit = nf.least_squares("x", "y", data=data, by="site")
    indicators = pd.get_dummies(data.site).to_numpy(float)
    x = np.hstack([indicators, indicators * data.x.to_numpy()[:, None]])
    joint = nf.least_squares(x, data.y, intercept=False)
    assert (fit.edf, fit.sigma) == pytest.approx((joint.edf, joint.sigma))
    assert_allclose(fit.coef["north"], joint.coef[[1, 4]])
    assert_array_equal(fit.covariance("HC1")["east"], fit["east"].covariance("HC1"))
    assert not hasattr(fit, "bandwidth")


def test_ways_to_say_which_group(data):
    fit = nf.lowess("x", "y", data=data, by="site")
    east, north = fit["east"].predict([1.0])[0], fit["north"].predict([2.0])[0]
    query = {"site": ["east", "north", None], "x": [1.0, 2.0, 3.0]}
    for frame in (dict, pd.DataFrame, pl.DataFrame, pa.table):
        assert_allclose(fit.predict(frame(query)), [east, north, np.nan])
    assert_allclose(fit.predict(query["x"], by=query["site"]), [east, north, np.nan])
    assert_allclose(fit.predict({"x": [1.0], "place": ["east"]}, by="place"), [east])
    assert_array_equal(fit.derivative([1, 2], by="east"), fit["east"].derivative([1, 2]))
    assert fit.predict(1.0, by="east") == east
    assert fit.predict([], by=[]).shape == (0,)
    for call, message in [
        (lambda: fit.predict([1.0]), "by=.*'site'"),
        (lambda: fit.predict([1.0, 2.0], by=["east", "west"]), "'west' in row 1"),
        (lambda: fit.predict([1.0, 2.0, 3.0], by=["east"] * 2), "by has 2"),
        (lambda: fit.predict(by="east"), "give x too"),
    ]:
        with pytest.raises(nf.InputError, match=message):
            call()
    with pytest.raises(KeyError, match="west"):
        fit["west"]


@pytest.mark.parametrize(
    ("labels", "keys"),
    [
        (np.array([7, -3], np.int8), [-3, 7]),
        (np.array([10**15, 2]), [2, 10**15]),
        (np.array([0.5, 0.25]), [0.25, 0.5]),
        (np.array([True, False]), [False, True]),
        (np.array(["b", "a"]), ["a", "b"]),
        (np.array(["b", 1], object), [1, "b"]),
        (np.array(["2021", "2020"], "M8[Y]"), [dt.date(2020, 1, 1), dt.date(2021, 1, 1)]),
        (np.array([2, 1], "M8[s]"), [dt.datetime(1970, 1, 1, 0, 0, s) for s in (1, 2)]),
        (pd.cut([9, 1], [0, 5, 10, 15]), ["(0, 5]", "(5, 10]"]),
    ],
)
def test_any_values_can_label_groups(labels, keys, tmp_path):
    rows = np.arange(10) % 2
    fit = nf.least_squares(np.arange(10), rows, by=labels[rows])
    fit.save(tmp_path / "fit")
    for each in (fit, nf.load(tmp_path / "fit")):
        assert list(each.groups) == keys
        assert_allclose(each.predict([0, 0], by=labels), [0, 1], atol=1e-12)
        assert_allclose(each[labels[1]].coef, [1, 0], atol=1e-12)


def test_several_grouping_columns(data):
    fit = nf.least_squares("x", "y", data=data, by=["site", "lot"])
    parts = dict(list(data.groupby(["site", "lot"])))
    assert list(fit) == list(parts)
    assert fit.by_names == ("site", "lot")
    for key, part in parts.items():
        alone = nf.least_squares("x", "y", data=part)
        assert_allclose(fit.predict(data)[part.index], alone.predict(part))
        assert_allclose(fit.predict([1.0], by=key), alone.predict([1.0]))


def test_each_group_has_its_own_levels_and_first_date(data):
    data["when"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(150), "D")
    data["crew"] = np.where(data.lot, data.site.fillna("none"), "all")
    fit = nf.least_squares(["when", "crew"], "y", data=data, by="site", weights="w")
    for site, part in data.groupby("site"):
        alone = nf.least_squares(["when", "crew"], "y", data=part, weights="w")
        assert fit[site].names == alone.names
        assert_allclose(fit[site].coef, alone.coef)
        assert_allclose(fit.fitted[part.index], alone.fitted)


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_bad_groups_are_named_once_and_spoil_nothing(method, data):
    bad = {"x": [1, 2, 1, 2], "y": [3, 5, None, None], "site": ["tiny", "tiny", "void", "void"]}
    with pytest.warns(nf.FitWarning, match="'tiny'.*'void'") as caught:
        fit = method("x", "y", data=pd.concat([data, pd.DataFrame(bad)]), by="site")
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert "north" not in str(caught[0].message)
    assert_allclose(fit.fitted[:150], method("x", "y", data=data, by="site").fitted, atol=1e-9)
    assert np.isfinite(fit.fitted[150:]).tolist() == [True, True, False, False]
    assert list(fit.failures) == ["void"]
    assert np.isnan(fit.predict([1.0], by="void")).all()
    assert "No fit for 'void'" in fit.summary()


def test_a_large_group_that_needs_a_fallback_is_named(data):
    data.loc[data.site == "north", "x"] = 1.0
    for method in (METHODS["smooth"], nf.least_squares):
        with pytest.warns(nf.FitWarning, match="^Group 'north'"):
            method("x", "y", data=data, by="site")


def test_a_group_whose_fit_raises_is_nan_but_a_bad_option_raises(data):
    data.loc[data.site == "north", "x"] *= 1000
    options = {"standardize": False, "learning_rate": 0.01, "max_epochs": 50_000}
    with pytest.warns(nf.FitWarning, match="'north': no fit"):
        fit = nf.gradient_descent("x", "y", data=data, by="site", weights="w", **options)
    assert fit.fitted[data.site == "north"].isna().all()
    assert fit.fitted[data.site == "east"].notna().sum() > 40
    with pytest.raises(nf.InputError, match="span"):
        nf.lowess("x", "y", data=data, by="site", span=-1)


@given(st.lists(st.integers(-1, 300)), st.booleans())
def test_a_partition_lists_each_group_in_input_order(codes, presorted):
    codes = np.array(sorted(codes) if presorted else codes, np.int64)
    partition = Partition.of(codes, 301)
    for group in {0, 300, *codes[codes >= 0]}:
        assert_array_equal(partition[group], np.flatnonzero(codes == group))


def test_times_that_would_share_a_label_are_refused():
    by = np.repeat([0, 1], 4).astype("M8[ns]")
    with pytest.raises(nf.InputError, match="microsecond"):
        nf.least_squares(np.arange(8), np.arange(8) ** 2, by=by)


@pytest.mark.parametrize(
    ("name", "options"), [("smooth", {"bandwidth": 0.3}), ("loess", {}), ("least_squares", {})]
)
def test_a_batch_names_its_troubled_group_without_a_refit(name, options, rng, monkeypatch):
    never_alone = replace(registry.METHODS[name](), fit=None)
    monkeypatch.setitem(registry.METHODS, name, lambda: never_alone)
    by = np.repeat(["a", "b", "c"], 30)
    x = np.where(by == "b", 0.5, rng.random(90))
    with pytest.warns(nf.FitWarning, match="^Group 'b': ") as caught:
        fit = getattr(nf, name)(x, rng.normal(size=90), by=by, **options)
    assert len(caught) == 1 and not fit.failures
