import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import nearfit as nf

PARTS = ["fit", "se", "lower", "upper"]


@pytest.fixture
def df(rng):
    frame = pd.DataFrame({name: rng.uniform(1, 3, 120) for name in "abw"}, np.arange(120) * 2)
    frame["g"], frame["h"] = rng.choice(list("pq"), 120), rng.integers(2, size=120)
    return frame.assign(y=frame.a + frame.b**2 * rng.normal(size=120), z=rng.normal(size=120))


@pytest.mark.parametrize("covariance", ["classical", "HC0", "HC1", "HC2", "HC3"])
def test_a_linear_table_is_that_of_statsmodels(df, covariance):
    formulas = pytest.importorskip("statsmodels.formula.api")
    kind = covariance.replace("classical", "nonrobust")
    peer = formulas.wls("y ~ a * b", df, weights=df.w).fit(cov_type=kind, use_t=True)
    fit = nf.least_squares(["a", "b", ("a", "b")], "y", weights="w", data=df)
    table = fit.table(0.9, covariance)
    expected = [peer.params, peer.bse, peer.tvalues, peer.pvalues, peer.conf_int(0.1)]
    assert list(table) == ["term", "estimate", "se", "t", "p", "lower", "upper"]
    assert tuple(table.term) == fit.names
    assert_allclose(table.iloc[:, 1:], np.column_stack(expected), rtol=1e-9)
    assert f"{table.se[1]:.4g}" in fit.summary(covariance)


def test_robust_tests_ignore_units_and_survive_saving(df, tmp_path):
    usual = nf.polynomial(df.a, df.y, degree=2).table(covariance="HC3")
    nf.polynomial(df.a * 1e-12, df.y * 1e150, degree=2).save(tmp_path / "fit")
    assert_allclose(nf.load(tmp_path / "fit").table(covariance="HC3")["p"], usual.p)


def test_ridge_has_errors_but_no_tests(df):
    fit = nf.least_squares(["a", "b"], "y", data=df, ridge=5)
    table = fit.table(covariance="HC1")
    assert_allclose(table.se**2, fit.covariance("HC1").diagonal())
    assert table.p.isna().all()


def test_wrong_options_are_named(df):
    with pytest.raises(nf.InputError, match="covariance must be one of"):
        nf.least_squares(df.a, df.y).table(covariance="robust")
    with pytest.raises(nf.InputError, match="level must lie"):
        nf.least_squares(df.a, df.y).table(95)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_tables_are_of_the_datas_library(df, kind):
    data = kind({name: df[name].tolist() for name in df})
    line = nf.least_squares("a", "y", data=data)
    groups = nf.smooth("a", "y", by="g", data=data)
    results = [
        line,
        line.interval([1.5, 2]),
        pickle.loads(pickle.dumps(groups.interval())),
        groups.difference("p", "q", 2.0),
        groups["p"].peaks(),
        nf.least_squares("a", ["y", "z"], by=["g", "h"], data=data),
        nf.additive(["a", "b"], "y", data=data).effect("a", [2.0]),
    ]
    assert [type(result.table()) for result in results] == [type(data)] * len(results)


def test_an_intervals_table_has_a_row_for_each_point(df):
    band = nf.smooth("a", "y", data=df).interval()
    assert isinstance(band, nf.Interval) and band._fields == tuple(PARTS)
    assert band.table().equals(pd.concat(band, axis=1))
    fit = nf.least_squares(df.a.to_numpy(), df.y.to_numpy())
    assert {name: len(v) for name, v in fit.interval(2.0).table().items()} == dict.fromkeys(
        PARTS, 1
    )
    assert fit.interval(pl.Series([1.0, 2.0, None])).table().shape == (3, 4)
    assert fit.interval([]).table()["fit"].shape == (0,)


def test_further_axes_become_named_columns(df):
    point = {"a": [2.0], "b": [2.0]}
    both = nf.smooth(["a", "b"], ["y", "z"], data=df, span=0.8)
    assert list(both.interval().table())[:5] == [*(f"{part}_y" for part in PARTS), "fit_z"]
    slopes = both.interval(point, derivative=1).table()
    assert_allclose(slopes["upper_b_y"], both["y"].interval(point, derivative=1).table()["upper_b"])
    assert_allclose(slopes["fit_a_z"], both["z"].derivative(point)[:, 0])
    levels = nf.smooth("a", "y", data=df, quantile=[0.25, 0.75])
    assert_allclose(levels.interval(2.0).table()["fit_0.75"], [levels[0.75].predict(2.0)])
    varying = nf.varying("a", "y", over="b", data=df, span=0.8)
    assert_allclose(varying.coefficient_interval().table()["se_a"], varying.stderr["a"])


def test_groups_and_responses_make_one_long_table(df):
    fit = nf.least_squares("a", ["y", "z"], by=["g", "h"], data=df)
    table = fit.table(covariance="HC2")
    assert list(table)[:4] == ["response", "g", "h", "term"] and len(table) == 16
    own = table.query("response == 'z' and g == 'q' and h == 0")
    assert_allclose(own.se, fit["z"]["q", 0].table(covariance="HC2").se)
