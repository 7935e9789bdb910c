"""Each command gives what the Python call gives."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nearfit as nf


@pytest.mark.parametrize(
    ("options", "function", "x", "keywords"),
    [
        ("", "smooth", "x", {}),
        ("--span 0.3 --weights w", "smooth", "x", {"span": 0.3, "weights": "w"}),
        ("--span auto --criterion loo", "smooth", "x", {"span": "auto", "criterion": "loo"}),
        ("--bandwidth 1 --degree 2", "smooth", "x", {"bandwidth": 1, "degree": 2}),
        ("--bandwidth 2 --kernel biweight", "smooth", "x", {"bandwidth": 2, "kernel": "biweight"}),
        ("--span 0.3 --robust", "smooth", "x", {"span": 0.3, "robust": True}),
        ("--span 0.3 --period 6.28", "smooth", "x", {"span": 0.3, "period": 6.28}),
        ("--span 0.5 --by site", "smooth", "x", {"span": 0.5, "by": "site"}),
        ("--bandwidth 60d", "smooth", "date", {"bandwidth": "60d"}),
        ("--bandwidth 1,2", "smooth", "x z", {"bandwidth": [1, 2]}),
        ("--bandwidth 90d 2", "smooth", "date z", {"bandwidth": ["90d", 2]}),
        ("--method lowess", "lowess", "x", {}),
        ("--method lowess --iterations 0 --delta 1", "lowess", "x", {"iterations": 0, "delta": 1}),
        ("--method loess --family symmetric", "loess", "x", {"family": "symmetric"}),
        (
            "--method loess --surface direct --parametric Z --drop-square z --no-normalize",
            "loess",
            "x z",
            {"surface": "direct", "parametric": ["z"], "drop_square": ["z"], "normalize": False},
        ),
    ],
)
def test_smooth(run, data, options, function, x, keywords):
    result = run(f"smooth data.csv --x {x} --y y {options}")
    fit = getattr(nf, function)(x.split(), "y", data=data, **keywords)
    assert list(result.table) == [*data, "fitted"]
    assert_allclose(result.table.fitted, fit.fitted, atol=1e-12)
    assert fit.summary().splitlines()[0] in result.err


@pytest.mark.parametrize(
    ("options", "function", "keywords"),
    [
        ("", "least_squares", {}),
        ("--ridge 3 --no-intercept", "least_squares", {"ridge": 3, "intercept": False}),
        ("--ridge auto --weights w", "least_squares", {"ridge": "auto", "weights": "w"}),
        ("--degree 3", "polynomial", {"degree": 3}),
        ("--degree auto", "polynomial", {}),
        ("--solver batch", "gradient_descent", {}),
        ("--solver stochastic --seed 4", "gradient_descent", {"method": "stochastic", "seed": 4}),
    ],
)
def test_fit(run, data, options, function, keywords):
    fit = getattr(nf, function)(["x", "z"], "y", data=data, **keywords)
    assert run(f"fit data.csv --y y --x x --x z {options}").out == fit.summary() + "\n"
    figures = json.loads(run(f"fit data.csv --y y --x x,z --json {options}").out)
    assert figures["names"] == list(fit.names)
    assert_allclose(figures["coef"], fit.coef, rtol=1e-12)


def test_fit_takes_every_other_column_but_row_labels_and_empty_ones(run, data):
    data.assign(empty=None).to_csv("data.csv")
    names = json.loads(run("fit data.csv --y y --weights w --json").out)["names"]
    assert names[1:] == ["x", "z", "date", "site[south]"]


def test_numbers_can_be_categories(run, write):
    write("k,y\n10,1\n2,5\n10,1.5\n2,5.5\n1,0\n1,1\n")
    figures = json.loads(run("fit t.csv --y y --categorical k --json").out)
    assert figures["names"][1:] == ["k[2]", "k[10]"]
    assert_allclose(figures["coef"], [0.5, 4.75, 0.75])


def test_json_has_null_for_what_is_not_estimable(run, write):
    write("x,y\n1,1\n2,3\n")
    assert json.loads(run("fit t.csv --y y --json").out)["stderr"] == [None, None]


def test_json_by_group_and_into_a_file(run, data):
    run("smooth data.csv --x date --y y --by site --bandwidth 90d -o fit.json")
    groups = json.loads(Path("fit.json").read_text())["groups"]
    assert [(g["key"], g["bandwidth"]) for g in groups] == [("north", "90d"), ("south", "90d")]


def test_the_file_may_come_last(run, data):
    assert run("fit --y y --x x z data.csv").out == run("fit data.csv --y y --x x z").out != ""


@pytest.mark.parametrize("kind", ["confidence", "prediction", "simultaneous"])
def test_bands(run, data, kind):
    table = run(f"smooth data.csv --x x --y y --span 0.3 --level 0.9 --interval {kind}").table
    band = nf.smooth("x", "y", data=data, span=0.3).interval(data, 0.9, kind)
    assert_allclose(table[["lower", "upper"]].T, [band.lower, band.upper], atol=1e-9)
    assert ((table.lower <= table.fitted) & (table.fitted <= table.upper)).all()


def test_derivative_in_a_unit_of_time(run, write):
    write("t,y\n" + "".join(f"2024-01-{day:02},{3 * day}\n" for day in range(1, 21)))
    table = run("smooth t.csv --x t --y y --span 0.5 --derivative --per week").table
    assert_allclose(table.derivative, 21)


def test_several_responses(run, data):
    table = run("smooth data.csv --x x --y y z --span 0.4").table
    for name in "yz":
        assert_allclose(table[f"fitted_{name}"], nf.smooth(data.x, data[name], span=0.4).fitted)


def test_missing_rows_keep_their_place(run, write):
    write("x,y\n1,2\n2,n/a\n,5\n3,6\n4,8\n")
    table = run("smooth t.csv --x x --y y --bandwidth 5").table
    assert_allclose(table.fitted, [2, np.nan, np.nan, 6, 8])


def test_a_grid_covers_each_groups_own_range(run, data):
    table = run("smooth data.csv --x x --y y --by site --span 0.5 --grid 7").table
    fit = nf.smooth("x", "y", data=data, by="site", span=0.5)
    for site, rows in table.groupby("site"):
        own = data.x[data.site == site]
        assert_allclose(rows.x, np.linspace(own.min(), own.max(), 7))
    assert_allclose(table.fitted, fit.predict(table))


def test_a_grid_of_dates_and_numbers(run, data):
    table = run("smooth data.csv --x date z --y y --span 0.5 --grid 4").table
    assert len(table.drop_duplicates(["date", "z"])) == 16
    assert [table.date.min(), table.date.max()] == [
        f"{d:%F}" for d in data.date.agg(["min", "max"])
    ]


def test_at_matches_columns_by_name(run, data, write):
    write("note;Z;x\na;0,5;2\nb;;3\n")
    table = run("fit data.csv --y y --x x z --at t.csv").table
    assert_allclose(
        table.fitted, [nf.least_squares(["x", "z"], "y", data=data).predict([2, 0.5])[0], np.nan]
    )


@pytest.mark.parametrize(
    "command",
    [
        "smooth data.csv --x date --y y --bandwidth 60d --by site",
        "smooth data.csv --x x z --y y --method loess",
        "fit data.csv --y y --x date site z",
    ],
)
def test_a_saved_fit_predicts_what_it_fitted(run, data, command):
    run(f"{command} --level 0.9 --save m.nearfit -o out.csv")
    table = run("predict m.nearfit data.csv --level 0.9").table
    pd.testing.assert_frame_equal(table, pd.read_csv("out.csv"), rtol=1e-9)


@pytest.mark.parametrize("labels", [[1, 2], ["1", "2"], [0.5, 2.0], [True, False], ["01", "NA"]])
def test_labels_from_python_are_recognised(run, data, labels):
    data["site"] = labels * 60
    data.to_csv("data.csv", index=False)
    fit = nf.least_squares("x", "y", by="site", data=data)
    fit.save("m")
    assert_allclose(run("predict m data.csv").table.fitted, fit.fitted)


def test_a_fit_on_arrays_takes_any_named_columns(run, data):
    fit = nf.least_squares(data[["z", "w"]].to_numpy(), data.y.to_numpy())
    fit.save("m")
    assert_allclose(run("predict m data.csv --x z w").table.fitted, fit.fitted)


def test_dates_without_a_zone_are_refused_by_a_fit_in_one(run, data, write):
    data["date"] = data.date.dt.tz_localize("Asia/Tokyo")
    fit = nf.least_squares("date", "y", data=data)
    fit.save("m")
    assert "Asia/Tokyo" in run("predict m data.csv").refusal
    data.to_csv("data.csv")
    assert_allclose(run("predict m data.csv").table.fitted, fit.fitted)


def test_an_input_column_named_fitted_gives_way(run, write):
    write("x,y,fitted\n1,2,a\n2,4,b\n")
    assert run("fit t.csv --x x --y y -o -").rows[0] == ["x", "y", "fitted_input", "fitted"]


def test_the_summary_of_many_rows_is_brief_unless_asked_for(run, data, monkeypatch):
    monkeypatch.setattr("nearfit.cli.report.MOST_ROWS_SUMMARISED", 100)
    line = "smooth data.csv --x date --y y --bandwidth 60d"
    assert "120 rows, bandwidth 60d, degree 1" in run(line).err
    assert (
        run(line, "--summary").err.strip()
        == nf.smooth("date", "y", bandwidth="60d", data=data).summary()
    )


def test_a_warning_is_one_plain_line(run, data):
    result = run("smooth data.csv --x x --y y --bandwidth 0.01 --kernel uniform -q")
    assert result.status == 0
    assert result.err.startswith("nearfit: warning: ") and result.err.count("\n") == 1


@pytest.mark.parametrize(("name", "start"), [("p.PNG", b"\x89PNG"), ("p.pdf", b"%PDF")])
def test_plot(run, data, name, start):
    assert run(f"fit data.csv --x x --y y --plot {name} --plot-kind residuals").status == 0
    assert Path(name).read_bytes().startswith(start)


def test_a_response_with_no_fit_keeps_its_column(run, write):
    write("x,a,b\n1,,1\n2,,2\n3,,4\n")
    table = run("fit t.csv --x x --y a b -o -").table
    assert table.fitted_a.isna().all() and table.fitted_b.notna().all()


def test_a_grid_covers_the_rows_of_every_response(run, write):
    write("g,x,a,b\np,1,1,1\np,2,2,2\np,3,4,3\np,9,,9\nq,1,,5\nq,2,,6\nq,3,,7\n")
    table = run("fit t.csv --x x --y a b --by g --grid 2").table
    assert list(zip(table.g, table.x, strict=True)) == [("p", 1), ("p", 9), ("q", 1), ("q", 3)]
    assert table.fitted_b.round(9).tolist() == [1, 9, 5, 7]


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_durations_in_parquet_keep_their_unit(run, unit):
    hours = np.arange(30)
    waits = pd.to_timedelta(hours, unit="h")
    pd.DataFrame({"wait": waits.as_unit("us"), "y": 2.0 * hours}).to_parquet("old.parquet")
    pd.DataFrame({"wait": waits.as_unit(unit)}).to_parquet("new.parquet")
    assert run("smooth old.parquet --x wait --y y --bandwidth 3h --save m").status == 0
    np.testing.assert_allclose(run("predict m new.parquet").table.fitted, 2 * hours, atol=1e-9)
