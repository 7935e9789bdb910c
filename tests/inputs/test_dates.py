"""Dates and durations give the fit of the same times written as days."""

import datetime as dt
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import nearfit as nf
from nearfit.inputs import dates

HOURS = np.random.default_rng(0).permutation(200) * 7
TIMES = np.datetime64("2021-10-01T00") + HOURS.astype("m8[h]")
DAYS = HOURS / 24
Y = np.sin(DAYS / 9) + np.random.default_rng(1).normal(0, 0.1, 200)


def zoned(times, zone):
    return pd.Series(times.astype("M8[us]")).dt.tz_localize("UTC").dt.tz_convert(zone)


FORMS = {
    **{unit: lambda times, u=unit: times.astype(f"M8[{u}]") for unit in ("h", "s", "us", "ns")},
    "datetimes": lambda times: times.astype("M8[us]").tolist(),
    "list of numpy": list,
    "timestamps": lambda times: list(pd.DatetimeIndex(times)),
    "index": pd.DatetimeIndex,
    "periods": lambda times: pd.Series(pd.DatetimeIndex(times).to_period("h")),
    "polars": lambda times: pl.Series(times.astype("M8[ms]")),
    "arrow": lambda times: pa.chunked_array([times.astype("M8[ns]")]),
}
ZONED_FORMS = {
    "pandas": lambda times: zoned(times, "America/New_York"),
    "polars": lambda times: pl.from_pandas(zoned(times, "Asia/Kolkata")),
    "arrow": lambda times: pa.chunked_array([pa.array(zoned(times, "Europe/London"))]),
    "pandas on arrow": lambda times: zoned(times, "Asia/Tokyo").astype(
        "timestamp[ns, tz=Asia/Tokyo][pyarrow]"
    ),
    "datetimes": lambda times: [
        moment.replace(tzinfo=dt.UTC).astimezone(ZoneInfo("Europe/Paris"))
        for moment in times.astype("M8[us]").tolist()
    ],
}


@pytest.mark.parametrize("form", [*FORMS.values(), *ZONED_FORMS.values()])
def test_any_unit_or_zone_gives_the_same_answer(form):
    reference, fit = nf.smooth(TIMES, Y, bandwidth="3d"), nf.smooth(form(TIMES), Y, bandwidth="3d")
    expected = reference.predict(TIMES[:9])
    assert_array_equal(fit.fitted, reference.fitted)
    assert_array_equal(reference.predict(form(TIMES[:9])), expected)
    assert_array_equal(fit.predict(TIMES[:9].astype("M8[ns]")), expected)
    assert_array_equal(fit.x, TIMES)


def test_results_are_those_of_days():
    fit = nf.smooth(TIMES, Y, bandwidth="3d", degree=2)
    plain = nf.smooth(DAYS, Y, bandwidth=3, degree=2)
    assert_allclose(fit.fitted, plain.fitted, atol=1e-10)
    assert_allclose(fit.derivative(), plain.derivative(), atol=1e-10)
    assert_allclose(fit.derivative(per="year"), plain.derivative() * 365.25, atol=1e-8)
    assert_allclose(fit.derivative(order=2, per="h"), plain.derivative(order=2) / 576, atol=1e-12)
    assert_allclose(fit.coefficients(), plain.coefficients(), atol=1e-10)
    assert_allclose(fit.interval(derivative=1), plain.interval(derivative=1), atol=1e-6)
    assert fit.bandwidth == dt.timedelta(days=3)
    assert "3 days" in fit.summary()
    assert "per day" in fit.summary()


def test_an_automatic_size_is_a_duration_that_repeats_the_fit():
    fit, plain = nf.smooth(TIMES, Y, bandwidth="auto"), nf.smooth(DAYS, Y, bandwidth="auto")
    assert_allclose(fit.bandwidth / np.timedelta64(1, "D"), plain.bandwidth, rtol=1e-4)
    in_days = plain.selection.candidates["bandwidth"]
    assert_allclose(fit.selection.candidates["bandwidth"], in_days, rtol=1e-4)


def test_period_and_delta_are_durations():
    wrapped = nf.smooth(TIMES, Y, bandwidth="12h", period="1w")
    assert_allclose(wrapped.fitted, nf.smooth(DAYS, Y, bandwidth=0.5, period=7).fitted, atol=1e-9)
    assert "7 days" in wrapped.summary()
    sparse = nf.lowess(TIMES, Y, delta=pd.Timedelta(hours=21))
    assert_allclose(sparse.fitted, nf.lowess(HOURS, Y, delta=21).fitted, atol=1e-12)


def test_points_on_the_edge_of_a_window_are_not_left_to_rounding():
    fit = nf.smooth(TIMES, Y, bandwidth="14h", kernel="uniform", degree=0)
    inside = abs(HOURS[:, None] - HOURS) <= 14
    assert_allclose(fit.fitted, inside @ Y / inside.sum(axis=1), atol=1e-12)


def test_nanoseconds_apart_and_centuries_apart():
    steps, y = np.arange(200), Y[np.argsort(HOURS)]
    expected = nf.smooth(steps, y, span=0.2).fitted
    close = np.datetime64("2024-05-01", "ns") + steps.astype("m8[ns]")
    far = np.datetime64("1000-01-01") + (steps * 3000).astype("m8[D]")
    for times in (close, far):
        fit = nf.smooth(times, y, span=0.2)
        assert_allclose(fit.fitted, expected, atol=1e-12)
        assert_array_equal(fit.x, times)
    assert_allclose(fit.predict(far[110:112].astype("M8[ns]")), expected[110:112], atol=1e-12)


@pytest.mark.parametrize(
    "form", [np.array, pd.Series, pl.Series, pa.array, lambda t: list(pd.to_timedelta(t))]
)
def test_durations_as_x(form):
    lengths = (HOURS + 24).astype("m8[h]").astype("m8[us]")
    fit = nf.least_squares(form(lengths), Y)
    assert_allclose(fit.coef, nf.least_squares(DAYS + 1, Y).coef)
    with pytest.raises(nf.InputError, match="needs durations"):
        fit.predict(TIMES)


@pytest.mark.parametrize(
    "form", [list, pd.Series, pl.Series, lambda days: pd.Series(days, dtype="date32[pyarrow]")]
)
def test_calendar_dates_with_a_gap(form):
    days = [dt.date(2020, 3, 1), None, dt.date(2020, 2, 27), dt.date(2020, 3, 3)]
    fit = nf.least_squares(form(days), [16, 0, 10, 20])
    assert_allclose(fit.coef, [10, 2])
    assert fit.n_dropped == 1
    assert "days since 2020-02-27," in fit.summary()
    assert fit.x.tolist() == days
    assert_allclose(fit.predict(["2020-03-08", None, "2020-02-27 12:00"]), [30, np.nan, 11])
    assert_allclose(fit.predict(np.array(["NaT", "2020-03"], "M8[M]")), [np.nan, 16])


def test_times_of_day_are_durations_since_midnight():
    hours = HOURS % 24
    fit = nf.smooth(pl.Series([dt.time(hour) for hour in hours]), Y, bandwidth="2h", period="1d")
    assert_allclose(fit.fitted, nf.smooth(hours, Y, bandwidth=2, period=24).fitted, atol=1e-10)


def test_a_date_beside_a_number(rng):
    other = rng.normal(size=200)
    fit = nf.smooth({"when": TIMES, "other": other}, Y, bandwidth=["5d", 2.0])
    plain = nf.smooth(np.column_stack([DAYS, other]), Y, bandwidth=[5, 2])
    assert_allclose(fit.derivative(per="w"), plain.derivative() * [7, 1], atol=1e-9)
    assert_allclose(fit.coefficients(per="w"), plain.coefficients() * [1, 7, 1], atol=1e-9)
    assert fit.bandwidth == (np.timedelta64(5, "D"), 2.0)
    with pytest.raises(nf.InputError, match="other holds numbers"):
        nf.smooth({"when": TIMES, "other": other}, Y, bandwidth="5d")


def test_numbers_and_times_never_stand_in_for_each_other():
    on_dates, on_numbers = nf.lowess(TIMES, Y), nf.lowess(DAYS, Y)
    for call, message in [
        (lambda: on_dates.predict([1.0]), "needs dates.*number 1.0"),
        (lambda: on_dates.predict(np.array([1.0])), "needs dates"),
        (lambda: on_dates.predict(["1/2/2020"]), "needs dates.*'1/2/2020'"),
        (lambda: on_numbers.predict(TIMES), "needs numbers"),
        (lambda: on_numbers.derivative(per="day"), "no dates"),
        (lambda: nf.smooth(TIMES, Y, bandwidth=30), "must be a positive duration"),
        (lambda: nf.smooth(DAYS, Y, bandwidth="30d"), "must be a number"),
        (lambda: nf.smooth(DAYS, Y, bandwidth=np.timedelta64(3, "D")), "must be a number"),
    ]:
        with pytest.raises(nf.InputError, match=message):
            call()


def test_wall_clock_times_are_refused_by_a_fit_in_another_zone():
    fit = nf.lowess(zoned(TIMES, "Asia/Tokyo"), Y)
    assert fit.time_zone == "Asia/Tokyo"
    with pytest.raises(nf.InputError, match="Asia/Tokyo"):
        fit.predict(pd.Series(TIMES))
    with pytest.raises(nf.InputError, match="mixes"):
        fit.predict([dt.datetime(2021, 1, 1), dt.datetime(2021, 1, 1, tzinfo=dt.UTC)])


@pytest.mark.parametrize(
    ("duration", "hours"),
    [
        ("30d", 720),
        ("30D", 720),
        (" 2 weeks ", 336),
        ("1h30min", 1.5),
        ("90m", 1.5),
        (".5 day", 12),
        ("year", 8766),
        ("6mo", 4383),
        ("3600000ms", 1),
        (dt.timedelta(hours=5), 5),
        (pd.Timedelta(1, "ns"), 1 / 3.6e12),
        (np.timedelta64(2, "W"), 336),
    ],
)
def test_spellings_of_durations(duration, hours):
    assert dates.nanoseconds("bandwidth", duration) == pytest.approx(hours * 3.6e12, rel=1e-15)


@pytest.mark.parametrize(
    "duration",
    ["", "30", "-3d", "0d", "3M", "3 moons", dt.timedelta(-1), np.timedelta64("NaT", "s"), pd.NaT],
)
def test_unclear_durations_are_refused(duration):
    with pytest.raises(nf.InputError, match="bandwidth must be"):
        nf.smooth(TIMES, Y, bandwidth=duration)


@given(st.integers(-(2**52), 2**52), st.integers(-(2**62), 2**62))
def test_elapsed_time_is_exact_to_rounding_in_any_unit(microseconds, origin):
    moment = np.array([microseconds], "M8[us]")
    days = dates.elapsed(moment, origin, dates.DAY)
    assert days == dates.elapsed(moment.astype("M8[ns]"), origin, dates.DAY)
    assert_allclose(days, (microseconds * 1000 - origin) / dates.DAY, rtol=1e-15)
