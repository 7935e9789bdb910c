import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nearfit as nf


@pytest.fixture
def df(rng):
    frame = pd.DataFrame({"a": rng.uniform(0, 6, 200), "f": rng.choice(list("pq"), 200)})
    frame["y"] = np.sin(frame.a) + frame.a * (frame.f == "q") / 20 + rng.normal(0, 0.2, 200)
    frame["a:y"] = rng.normal(size=200)
    frame.to_csv("in.csv", index=False)
    return frame


@pytest.mark.parametrize("words", ["a f a:f", "a,f,a:f", "a f a:f --stream"])
def test_interactions_fit_save_and_predict(run, df, words):
    fit = nf.least_squares(["a", "f", ("a", "f")], "y", data=df)
    found = json.loads(run(f"fit in.csv --y y --x {words} --json --save m").out)
    assert found["names"] == ["intercept", "a", "f[q]", "a:f[q]"]
    assert_allclose(run("predict m in.csv").table.fitted, fit.fitted)
    assert_allclose(run(f"fit in.csv --y y --x {words} -o -").table.fitted, fit.fitted)
    assert len(run(f"fit in.csv --y y --x {words} --grid 5").table) == 10


def test_a_column_with_a_colon_in_its_name_is_that_column(run, df):
    assert json.loads(run("fit in.csv --y y --x a:y --json").out)["names"] == ["intercept", "a:y"]
    assert "interaction" in run("smooth in.csv --y y --x a:f").refusal


def test_start_and_the_picture_of_the_path(run, df):
    words = "--solver batch --learning-rate 0.1 --max-epochs 1 --start -1 2"
    found = run(f"fit in.csv --y y --x a {words} --json --plot p.png --plot-kind path")
    with pytest.warns(nf.FitWarning):
        fit = nf.gradient_descent(df.a, df.y, learning_rate=0.1, max_epochs=1, start=[-1, 2])
    assert_allclose(json.loads(found.out)["coef"], fit.coef)


def test_robust_errors(run, df):
    table = nf.least_squares("a", "y", data=df).table(covariance="HC3")
    found = json.loads(run("fit in.csv --y y --x a --covariance HC3 --json").out)
    assert_allclose([found["stderr"], found["pvalues"]], [table.se, table.p])
    assert run("fit in.csv --y y --x a --by f --covariance HC3").out.count("are HC3") == 2
    assert "needs them" in run("fit in.csv --y y --x a --covariance HC3 --stream").refusal


def test_peaks(run, df):
    expected = nf.smooth("a", "y", by="f", data=df)["q"].peaks(0.9).table()
    found = run("smooth in.csv --x a --y y --by f --peaks --level 0.9").table.query("f == 'q'")
    assert list(found) == ["f", *expected] and list(found.kind) == ["maximum", "minimum"]
    assert_allclose(found.iloc[:, 2:], expected.iloc[:, 1:])
    assert run("smooth in.csv --x a --y a:y --peaks").rows == [list(expected)]
    assert "cannot go with --grid" in run("smooth in.csv --x a --y y --peaks --grid 5").refusal
