import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nearfit as nf


@pytest.fixture
def sales(rng):
    frame = pd.DataFrame(rng.uniform(size=(200, 4)), columns=["area", "lon", "lat", "age"])
    days = rng.integers(0, 900, 200)
    frame = frame.assign(town=rng.choice(["a", "b"], 200), date=np.datetime64("2020-01-01") + days)
    frame["price"] = frame.area**2 + np.sin(days / 58) + days / 500 + rng.normal(0, 0.1, 200)
    frame.to_csv("sales.csv", index=False)
    return frame


def test_flags_give_the_terms(run, sales):
    flags = "--surface lon lat --linear age --span area=0.5 --period date=1y --level 0.9"
    more = "--derivative --per year --save m.nearfit --plot terms.png"
    done = run(f"additive sales.csv --y price --x area town date {flags} {more}")
    terms = [nf.term("area", span=0.5), "town", "date", ("lon", "lat"), nf.term("age", linear=True)]
    fit = nf.additive([*terms, nf.term("date", period="1y")], "price", data=sales)
    assert "date (period 1y)" in done.err
    assert_allclose(done.table.lower, fit.interval(level=0.9).lower, atol=1e-7)
    assert_allclose(done.table.effect_date_1y, fit.effect("date (period 1y)").fit, atol=1e-7)
    growth = fit.effect("date", level=0.9, derivative=1, per="year")
    assert_allclose(done.table.derivative_date_upper, growth.upper, atol=1e-7)
    assert_allclose(run("predict m.nearfit sales.csv").table.fitted, fit.fitted, atol=1e-7)


def test_every_other_column_groups_and_json(run, sales):
    figures = json.loads(run("additive sales.csv --y price --json").out)
    assert [term["term"] for term in figures["by_term"]] == list(sales)[:-1]
    rows = run("additive sales.csv --y price --x area date --by town").table
    fit = nf.additive(["area", "date"], "price", data=sales, by="town")
    assert_allclose(rows.effect_date[sales.town == "b"], fit["b"].effect("date").fit, atol=1e-7)
    assert len(run("additive sales.csv --y price --x area date --by town --grid 3").table) == 18


def test_mistakes(run, sales):
    assert "COL=1y" in run("additive sales.csv --y price --x date --period 1y").refusal
    assert "both a term and --y" in run("additive sales.csv --y price --linear price").refusal
