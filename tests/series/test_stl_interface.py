"""What stl takes and gives: times, groups, errors, files, the picture and the command."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import nearfit as nf
from nearfit.cli import main

T = np.arange(96)
Y = T / 10 + np.sin(np.pi * T / 6) + np.sin(T * T) / 5


@pytest.fixture
def frame(rng):
    """Three sites in no order, of which one has a gap."""
    months = pd.date_range("2001-01-01", periods=96, freq="MS")
    table = pd.DataFrame({"month": np.tile(months, 3), "site": np.repeat(list("abc"), 96)})
    table["u"], table["v"] = np.tile(Y, 3) + rng.normal(0, 0.1, (2, 288))
    table.loc[30, "u"] = np.nan
    return table.sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    ("frequency", "zone", "period", "step"),
    [
        ("MS", None, "1y", "1 calendar month"),
        ("ME", "Europe/Paris", "12mo", "1 calendar month"),
        ("BME", None, "1y", "1 calendar month"),
        ("QS", None, "3y", "3 calendar months"),
        ("YS", None, "12y", "12 calendar months"),
        ("D", "America/New_York", "12d", "times vary about it by"),
        ("2h", "UTC", pd.Timedelta(days=1), "2 hours"),
        ("5ms", None, "60ms", "5 milliseconds"),
    ],
)
def test_the_step_is_found_from_dates(frequency, zone, period, step):
    times = pd.date_range("2001-02-01", periods=96, freq=frequency, tz=zone)
    kept = (T % 11 != 3) & ((T < 40) | (T > 55))
    fit, expected = nf.stl(times[kept], Y[kept], period=period), nf.stl(T[kept], Y[kept], period=12)
    assert_allclose(fit.seasonal, expected.seasonal)
    assert_allclose(fit.predict(times), expected.predict(T))
    assert step in fit.summary() and "rounded" not in fit.summary()


def test_decimal_years_and_pandas_periods():
    expected = nf.stl(T, Y, period=12).trend
    assert_allclose(nf.stl((1959 + T / 12).round(2), Y, period=1).trend, expected)
    months = pd.period_range("2001-01", periods=96, freq="M")
    assert_allclose(nf.stl(pd.Series(Y, months), period="1y").trend, expected)


def test_a_year_of_weeks_is_rounded_and_says_so():
    fit = nf.stl(np.datetime64("2001-01-01") + 7 * np.arange(192), np.tile(Y, 2), period="1y")
    assert (fit.period, fit.step) == (52, np.timedelta64(7, "D"))
    assert "52 steps (rounded from 52.1786)" in fit.summary()


def test_strengths(rng):
    fit = nf.stl(T, Y, period=12)
    expected = [1 - fit.residuals.var() / (p + fit.residuals).var() for p in fit.components()]
    assert_allclose([fit.trend_strength, fit.seasonal_strength], expected)
    assert f"Trend strength     {expected[0]:.3f}" in fit.summary()
    flat = nf.stl(T, np.full(96, 0.1), period=12, robust=True)
    assert flat.trend_strength == flat.seasonal_strength == 0


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (T**1.1, {}, "irregular.*additive with a periodic term"),
        (np.where(T == 50, 49.5, T), {}, "irregular: 49 and 49.5"),
        (np.where(T == 50, 49, T), {}, "x repeats 49.*by="),
        (np.datetime64("2020-01-01") + T // 2, {"period": "1w"}, "repeats 2020-01-01"),
        (np.where(T == 95, 10**15, T), {}, "almost all gaps.*between 94 and 1e"),
        (T, {"period": 49}, "two full cycles, and x covers 1.95"),
        (T, {"period": 1e300}, "two full cycles"),
        (T, {"period": 1.2}, "at least two steps"),
        (T, {"period": None}, "needs a period"),
        (T, {"period": "1y"}, "must be a number"),
        (T, {"period": -12}, "above 0"),
        (T, {"period": [12, 12.1]}, "must differ"),
        (T, {"seasonal": 8}, "odd number of cycles"),
        (T, {"trend": 11}, "odd number of steps above 12"),
        (T, {"seasonal": [7, 9]}, "one for each"),
        (T, {"trend_deg": 2}, "from 0 to 1"),
        (T, {"inner_iter": 0}, "inner_iter"),
        (np.c_[T, T], {}, "one column"),
    ],
)
def test_errors_name_the_cause(x, options, message):
    with pytest.raises(nf.InputError, match=message):
        nf.stl(x, Y, **{"period": 12} | options)


def test_there_is_no_forecast_and_no_band():
    fit = nf.stl(T, Y, period=12)
    with pytest.warns(nf.FitWarning, match="does not forecast"):
        assert_allclose(fit.predict([95, 96]), [fit.fitted[95], np.nan])
    with pytest.raises(nf.InputError, match="no bands"):
        fit.interval()


def test_a_row_of_weight_zero_shapes_nothing_and_gets_its_parts():
    fit = nf.stl(T, np.where(T == 9, 1e6, Y), period=[4, 12], weights=1.0 * (T != 9))
    expected = nf.stl(T[T != 9], Y[T != 9], period=[4, 12]).components(T)
    assert_allclose(fit.trend, expected.trend)
    assert_allclose(fit.seasonal, expected.seasonal, atol=1e-12)


@pytest.mark.parametrize("options", [{"period": "1y"}, {"period": ["3mo", "1y"], "robust": True}])
def test_groups_and_responses_equal_each_series_alone(frame, options):
    fit = nf.stl("month", ["u", "v"], by="site", data=frame, **options)
    assert "groups" in fit.summary() and "nan" not in fit.summary()
    for column, name in enumerate("uv"):
        for site, rows in frame.groupby("site"):
            alone, own = nf.stl("month", name, data=rows, **options), frame.site == site
            assert_allclose(fit.trend[name][own], alone.trend)
            assert_allclose(np.array(fit.seasonal)[own, ..., column], alone.seasonal, atol=1e-9)
    assert fit["u"].seasonal.index.equals(frame.index)
    assert "trend strength" in fit["u"].summary()
    assert_allclose(fit["v"].components(frame).seasonal, fit["v"].seasonal)


def test_many_responses_share_their_passes(rng):
    y = rng.normal(size=(2000, 12))
    fit = nf.stl(np.arange(2000), y, period=[5, 100])
    assert fit.seasonal.shape == (2000, 2, 12)
    for column in 0, 7, 11:
        alone = nf.stl(np.arange(2000), y[:, column], period=[5, 100])
        assert_allclose(fit.seasonal[..., column], alone.seasonal, atol=1e-12)


def test_a_short_group_spoils_no_other(frame):
    frame = frame[(frame.site != "b") | (frame.month < "2002")]
    with pytest.warns(nf.FitWarning, match="'b'.*two full cycles"):
        fit = nf.stl("month", "v", by="site", data=pl.from_pandas(frame), period="1y")
    assert_array_equal(np.isnan(fit.trend), frame.site == "b")


def test_saving_and_pickling(frame, tmp_path):
    options = {"period": ["1y", "3mo"], "seasonal": [9, 13], "trend_deg": 0, "robust": True}
    fit = nf.stl("month", "u", by="site", data=frame, **options)
    fit.save(tmp_path / "fit")
    for copy in nf.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit)):
        assert_allclose(copy.seasonal, fit.seasonal)
        assert copy["a"].summary() == fit["a"].summary()


def test_a_saved_file_keeps_its_numbers():
    fit = nf.load(Path(__file__).parents[1] / "saved" / "format2" / "stl.nearfit")
    assert_allclose(fit.seasonal, nf.stl(T, Y, period=[4, 12], robust=True).seasonal, atol=1e-9)


def test_the_picture_stacks_the_parts_in_time_order(frame):
    rows, figure = frame[frame.site == "b"], Figure()
    fit = nf.stl("month", "u", data=rows, period=["3mo", "1y"])
    assert fit.plot(figure) is figure.axes[0]
    names = [ax.get_ylabel().split("\n")[0] for ax in figure.axes]
    assert names == ["u", "trend", "seasonal", "seasonal", "remainder"]
    assert_allclose(figure.axes[1].lines[0].get_ydata(), fit.trend.sort_index())
    assert len(nf.stl("month", "u", by="site", data=frame, period="1y").plot(Figure()).lines) == 3


def test_the_command(frame, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame.to_csv("in.csv", index=False)
    common = "stl in.csv --x month --y u --by site --period 3mo 1y --seasonal 9 13 --robust"
    assert main(f"{common} -o out.csv --save fit --plot fit.png".split()) == 0
    assert "trend strength" in capsys.readouterr().err
    options = {"period": ["3mo", "1y"], "seasonal": [9, 13], "robust": True}
    fit = nf.stl("month", "u", by="site", data=frame, **options)
    expected = np.column_stack([fit.fitted, fit.trend, fit.seasonal, fit.residuals])
    written = pd.read_csv("out.csv").iloc[:, 4:]
    assert list(written) == ["fitted", "trend", "seasonal_3_months", "seasonal_1_year", "remainder"]
    assert_allclose(written, expected, atol=1e-9)
    assert main(["predict", "fit", "in.csv", "-o", "filled.csv"]) == 0
    assert_allclose(pd.read_csv("filled.csv").trend, fit.components(frame).trend)
    assert main(f"{common} --json".split()) == 0
    assert json.loads(capsys.readouterr().out)["groups"][0]["period"] == [3, 12]
    assert main(["stl", "in.csv", "--x", "month", "--y", "u", "--period", "1y"]) == 2
    assert "month repeats 2001-01-01" in capsys.readouterr().err
