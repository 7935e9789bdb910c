import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nearfit as nf

TERMS = [
    ["a", "b", ("a", "b")],
    ["a", "f", ("a", "f")],
    ["f", ("a", "f")],
    [("a", "f")],
    [("a", "b"), ("a", "f")],
    ["f", "g", ("f", "g")],
    [("f", "g")],
    [("f", "g"), "g"],
    ["a", "f", "g", ("a", "f"), ("a", "g"), ("f", "g"), ("a", "f", "g")],
    ["b", ("a", "f", "g")],
]


@pytest.fixture
def df(rng):
    columns = {name: rng.normal(1, 1, 200) for name in "aby"}
    labels = {"f": rng.choice(list("pqr"), 200), "g": rng.choice(list("uv"), 200)}
    frame = pd.DataFrame(columns | labels, index=np.arange(200) * 3)
    return frame.assign(y=frame.y + frame.a * (frame.f == "q"))


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("terms", TERMS, ids=str)
def test_terms_span_what_the_formula_does(df, terms, intercept):
    formulas = pytest.importorskip("statsmodels.formula.api")
    words = [term if isinstance(term, str) else ":".join(term) for term in terms]
    peer = formulas.ols(f"y ~ {int(intercept)} + {' + '.join(words)}", df).fit()
    fit = nf.least_squares(terms, "y", data=df, intercept=intercept)
    assert_allclose(fit.fitted, peer.fittedvalues, atol=1e-10)
    known = {n.replace("[T.", "[").replace("Int", "int"): v for n, v in peer.params.items()}
    assert dict(zip(fit.names, fit.coef, strict=True)) == pytest.approx(known)
    assert_allclose(fit.predict(df.iloc[::-1, ::-1]), fit.fitted[::-1])


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("terms", TERMS, ids=str)
def test_a_stream_meets_levels_late_and_ends_the_same(df, terms, intercept):
    whole = nf.least_squares(terms, "y", data=df, intercept=intercept)
    stream, df = nf.LeastSquaresStream(intercept=intercept), df.sort_values(["f", "g"])[::-1]
    for start in range(0, 200, 25):
        stream.update(terms, "y", data=df[start : start + 25])
    assert stream.fit().names == whole.names
    assert_allclose(stream.fit().coef, whole.coef, atol=1e-10)


def test_saved_pickled_and_descended_fits_agree(df, tmp_path):
    terms = ["f", ("a", "f"), ("a", "b")]
    fit = nf.least_squares(terms, "y", data=df)
    fit.save(tmp_path / "fit")
    descent = nf.gradient_descent(terms, "y", data=df)
    for other in nf.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit)), descent:
        assert other.names == fit.names
        assert_allclose(other.predict(df), fit.fitted, atol=1e-5)
    assert fit.predict({"a": 2.0, "b": 0.0, "f": "p"}) == pytest.approx(fit.coef[[0, 3]] @ [1, 2])


def test_a_file_saved_earlier_still_predicts():
    """It holds the exact fit of ``["f", ("x", "f")]`` to 1 + 2x at level p, and 3 - x at q."""
    fit = nf.load(Path(__file__).parents[1] / "saved" / "interactions_format2.nearfit")
    assert_allclose(fit.predict({"x": [10, 10], "f": ["p", "q"]}), [21, -7])


def test_the_fit_keeps_its_own_columns_through_gaps_and_groups(df):
    df.loc[3, "a"], weights = np.nan, np.r_[0.0, np.ones(199)]
    data = {name: df[name].to_numpy().copy() for name in df}
    options = {"data": data, "weights": weights}
    fit = nf.least_squares([("a", "b"), "f"], "y", **options)
    groups = nf.least_squares([("a", "b"), "f"], "y", by="g", **options)
    data["b"][:] = 0
    for one in fit, groups:
        assert (one.x_names, one.n_dropped) == (("a", "b", "f"), 1)
        assert_allclose(one.x_columns["b"], np.r_[np.nan, np.nan, df.b[2:].to_numpy()])
        assert_allclose(one.fitted, one.predict(df))
    own = nf.least_squares([("a", "b"), "f"], "y", data=df.iloc[1:].query("g == 'u'"))
    assert_allclose(groups.coef["u"], own.coef)


def test_dask_gives_the_fit_in_memory(df):
    lazy = pytest.importorskip("dask.dataframe").from_pandas(df, npartitions=3)
    terms = ["a", "f", ("a", "f")]
    fit = nf.least_squares(terms, "y", data=lazy)
    assert_allclose(fit.predict(lazy).compute(), nf.least_squares(terms, "y", data=df).fitted)
    there, here = (nf.least_squares(terms, "y", data=data, by="g") for data in (lazy, df))
    assert_allclose(there.coef["v"], here.coef["v"])


def test_a_tuple_that_names_a_column_is_that_column(df):
    data = {("a", "b"): df.b, "a": df.a, "b": df.a**2, "y": df.y}
    fit = nf.least_squares(["a", ("a", "b")], "y", data=data)
    assert_allclose(fit.coef, nf.least_squares(["a", "b"], "y", data=df).coef)


def test_refusals(df):
    many = df.assign(f=pd.Categorical(np.arange(200) % 100), g=pd.Categorical(np.arange(200) // 2))
    dated = df.assign(a=pd.date_range("2020", periods=200))
    stream = nf.LeastSquaresStream().update([("a", "b")], "y", data=df)
    for message, call in {
        "needs data=": lambda: nf.least_squares(["a", ("a", "b")], df.y),
        "column twice": lambda: nf.least_squares([("a", "a")], "y", data=df),
        "term b:a twice": lambda: nf.least_squares([("a", "b"), ("b", "a")], "y", data=df),
        "needs the column 'c'": lambda: nf.least_squares([("a", "c")], "y", data=df),
        "only least_squares": lambda: nf.smooth(["a", ("a", "b")], "y", data=df),
        "too many to code": lambda: nf.least_squares([("f", "g")], "y", data=many),
        "own origin": lambda: nf.LeastSquaresStream().update([("a", "b")], "y", data=dated),
        "same terms": lambda: stream.update(["a", "b"], "y", data=df),
    }.items():
        with pytest.raises(nf.InputError, match=message):
            call()
