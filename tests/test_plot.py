"""Pictures show the fit's own numbers, under the user's own names."""

import datetime as dt
import io

import numpy as np
import pandas as pd
import pytest
from dateutil import tz
from matplotlib import dates
from matplotlib.collections import LineCollection, PathCollection, PolyCollection, QuadMesh
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import nearfit as nf
from nearfit.plot.grids import evenly_spaced


@pytest.fixture
def data(rng):
    frame = pd.DataFrame(rng.uniform(0, 5, (200, 3)), columns=["a", "b", "c"])
    frame["g"] = rng.choice(["north", "south"], 200)
    frame["y"] = np.sin(frame.a) + frame.b / 3 + (frame.g == "north") + rng.normal(0, 0.2, 200)
    return frame


def drawn(fit, **options):
    """The axes, once they have been through a renderer."""
    ax = fit.plot(Figure(), **options)
    ax.figure.savefig(io.BytesIO(), dpi=20)
    return ax


def all_of(kind, ax):
    return [artist for artist in ax.collections if isinstance(artist, kind)]


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("function", [nf.smooth, nf.lowess, nf.loess, nf.polynomial])
def test_points_curve_and_band(data, function):
    data.loc[5, "y"] = np.nan
    fit = function("a", "y", data=data)
    ax = drawn(fit, level=0.8)
    x, curve = ax.lines[0].get_data()
    band = fit.interval(x, 0.8)
    assert (x[0], x[-1]) == (data.a.min(), data.a.max())
    assert_allclose(curve, band.fit)
    outline = all_of(PolyCollection, ax)[0].get_paths()[0].vertices[:, 1]
    assert_allclose([outline.min(), outline.max()], [band.lower.min(), band.upper.max()])
    assert_allclose(all_of(PathCollection, ax)[0].get_offsets(), data[["a", "y"]].dropna())
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "y")


def test_by_default_it_opens_a_pyplot_figure(data):
    from matplotlib import pyplot

    ax = nf.least_squares("a", "y", data=data).plot()
    assert ax is pyplot.gca()
    pyplot.close(ax.figure)


def test_fits_share_given_axes(data):
    ax = Figure().add_subplot()
    for degree in (1, 3):
        fit = nf.polynomial("a", "y", data=data, degree=degree)
        assert fit.plot(ax, band=False, points=False, label=f"_{degree}") is ax
    assert legend_of(ax) == ["_1", "_3"] and not ax.collections
    assert ax.lines[0].get_color() != ax.lines[1].get_color()


def test_many_rows_are_a_density(rng):
    x = rng.normal(size=50_000)
    ax = drawn(nf.least_squares(x, x + rng.normal(size=len(x))))
    assert not all_of(PathCollection, ax)
    assert all_of(QuadMesh, ax)[0].get_array().sum() == len(x)


def test_a_huge_band_does_not_flatten_the_picture(rng):
    x = np.r_[rng.uniform(0, 1, 8), rng.uniform(9, 10, 8)]
    fit = nf.least_squares(x, rng.normal(size=16), weights=np.full(16, 1e4))
    low, high = drawn(fit, interval="prediction").get_ylim()
    assert high - low < 2.5 * np.ptp(fit.y)


def test_dates_in_their_own_zone_and_durations(rng):
    times = pd.Series(pd.date_range("2024-05-01 06:00", periods=13, freq="h", tz="Asia/Tokyo"))
    y = rng.normal(size=13)
    ax = drawn(nf.least_squares(times, y))
    assert ax.lines[0].get_xdata()[0] == pytest.approx(dates.date2num(times[0]), abs=1e-9)
    assert "18:00" in [label.get_text() for label in ax.get_xticklabels()]
    ax = drawn(nf.least_squares(times - times[0], y))
    assert (ax.get_xlabel(), ax.lines[0].get_xdata()[-1]) == ("x (hours)", 12)


def test_names_are_not_formulas(data):
    name, labels = r"$\nonsense$", [r"$\oops$ each", "_hidden"]
    data = pd.DataFrame({name: data.a, "$y^$": data.y, "$g_$": labels * 100, "b": data.b})
    ax = drawn(nf.least_squares(name, "$y^$", by="$g_$", data=data))
    assert (ax.get_xlabel(), legend_of(ax)) == (name, labels)
    ax = drawn(nf.least_squares("$g_$", "$y^$", data=data))
    assert [label.get_text() for label in ax.get_xticklabels()] == labels
    ax = drawn(nf.least_squares([name, "b"], "$y^$", by="$g_$", data=data))
    assert ax.get_title("left") == labels[0]


def test_a_colour_for_each_group_response_or_level(data):
    grouped = nf.least_squares("a", "y", by="g", data=data)
    ax = drawn(grouped)
    for line, key in zip(ax.lines, legend_of(ax), strict=True):
        assert_allclose(line.get_ydata(), grouped[key].predict(line.get_xdata()))
    assert len({line.get_color() for line in ax.lines}) == 2
    assert legend_of(drawn(nf.least_squares("a", ["y", "b"], data=data))) == ["y", "b"]
    ax = drawn(nf.least_squares(["g", "a"], "y", data=data))
    assert (ax.get_xlabel(), legend_of(ax)) == ("a", ["north", "south"])


def test_a_crowd_of_groups_says_how_many_it_shows(rng):
    x = rng.normal(size=6_000)
    ax = drawn(nf.least_squares(x, x + rng.normal(size=6_000), by=np.arange(6_000) % 600))
    assert len(all_of(LineCollection, ax)[0].get_paths()) == 500
    assert ax.get_title("left") == "500 of 600 groups" and ax.get_legend() is None


def test_contours_follow_the_surface(data):
    ax = drawn(nf.least_squares(data[["a", "b"]], data.a + 10 * data.b))
    lines = all_of(ContourSet, ax)[1]
    points = np.concatenate([path.vertices for path in lines.get_paths()])
    levels = np.repeat(lines.levels, [len(path.vertices) for path in lines.get_paths()])
    assert len(points) and np.allclose(points @ [1, 10], levels)


def test_a_local_surface_stops_away_from_the_rows(rng):
    x = rng.uniform(size=(600, 2))
    x = x[x.sum(axis=1) < 1]
    filled = all_of(ContourSet, drawn(nf.smooth(x, x[:, 0], bandwidth=0.2)))[0]
    assert 1 < max(path.vertices.sum(axis=1).max(initial=0) for path in filled.get_paths()) < 1.3


def test_a_panel_for_each_of_several_columns(data):
    fit = nf.least_squares(["a", "b", "c", "g"], "y", data=data)
    axes = drawn(fit).figure.axes
    assert [ax.get_xlabel() for ax in axes] == ["a", "b", "c", "g"]
    assert_allclose(np.polyfit(*axes[1].lines[0].get_data(), 1)[0], fit.coef[2])
    alone = fit.plot(Figure().add_subplot())
    assert_allclose(alone.collections[0].get_offsets(), np.c_[fit.fitted, data.y])


def test_of_very_many_columns_the_strongest(rng):
    x = rng.normal(size=(60, 15))
    axes = nf.least_squares(x, x[:, 3:].sum(axis=1)).plot(Figure()).figure.axes
    assert [ax.get_xlabel() for ax in axes] == [f"x{i}" for i in range(3, 15)]


def test_diagnostics_standardise_with_the_weights(data):
    fit = nf.least_squares("a", "y", weights="c", data=data)
    design = np.sqrt(data.c.to_numpy())[:, None] * np.c_[np.ones(200), data.a]
    leverage = np.diag(design @ np.linalg.pinv(design))
    scores = fit.residuals * np.sqrt(data.c / (1 - leverage)) / fit.sigma
    axes = drawn(fit, kind="diagnostics").figure.axes
    residuals, qq, _, by_leverage = (ax.collections[0].get_offsets() for ax in axes)
    assert_allclose(residuals, np.c_[fit.fitted, fit.residuals])
    assert_allclose(qq, np.c_[stats.norm.ppf(np.arange(0.5, 200) / 200), np.sort(scores)])
    assert_allclose(by_leverage, np.c_[leverage, scores])


def test_diagnostics_of_local_fits_by_group(data):
    ax = drawn(nf.smooth("a", ["y", "b"], by="g", span=0.5, data=data), kind="qq")
    assert ax.collections[0].get_offsets()[:, 1].std() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    ("function", "x", "options"),
    [
        (nf.polynomial, "a", {}),
        (nf.least_squares, ["a", "b"], {"ridge": "auto"}),
        (nf.smooth, "a", {}),
        (nf.smooth, "a", {"span": "auto"}),
        (nf.smooth, ["a", "b"], {}),
    ],
)
def test_selection_marks_the_winner(data, function, x, options):
    fit = function(x, "y", data=data, **options)
    axes = drawn(fit, kind="selection").figure.axes
    (mark,) = {line.get_ydata()[0] for ax in axes for line in ax.lines if line.get_marker() == "o"}
    assert mark == fit.selection.validation_error[fit.selection.chosen]


def test_history(data):
    fit = nf.gradient_descent(["a", "b"], "y", data=data)
    assert_allclose(drawn(fit, kind="history").lines[0].get_ydata(), fit.history)


def test_a_fit_without_rows(data, tmp_path):
    nf.least_squares("a", "y", data=data).save(tmp_path / "m")
    fit = nf.load(tmp_path / "m")
    ax = drawn(fit)
    assert_allclose(ax.lines[0].get_xdata(), fit.coef)
    limits = [segment[:, 0] for segment in ax.collections[0].get_segments()]
    assert_allclose(np.diff(limits).ravel(), 2 * stats.t.ppf(0.975, 198) * fit.stderr)
    assert_allclose(drawn(fit, x=[0, 20]).lines[0].get_ydata()[[0, -1]], fit.predict([0, 20]))
    with pytest.raises(nf.InputError, match="no training rows"):
        fit.plot(kind="residuals")


def test_a_streamed_local_fit_covers_the_range_of_x(data):
    fit = nf.SmoothStream(0.5).update(data.a, data.y).fit()
    x, curve = drawn(fit).lines[0].get_data()
    assert_allclose(curve, nf.smooth(data.a, data.y, bandwidth=0.5).predict(x))
    assert_allclose(x[[0, -1]], [data.a.min(), data.a.max()])


@pytest.mark.filterwarnings("ignore::nearfit.FitWarning")
@pytest.mark.parametrize("kind", ["fit", "diagnostics"])
@pytest.mark.parametrize("x", [[1.0], [2.0, 2.0, 2.0], [[1.0, 2.0], [1.0, 3.0], [1.0, 5.0]]])
def test_degenerate_data_can_still_be_drawn(x, kind):
    ax = drawn(nf.smooth(x, np.ones(len(x)), bandwidth=1), kind=kind)
    assert np.isfinite(ax.axis()).all()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"kind": "pie"}, "'residuals'"),
        ({"colour": "red"}, "color"),
        ({"level": 95}, "0.95"),
        ({"kind": "selection"}, "Nothing was chosen"),
        ({"ax": "left"}, "axes"),
    ],
)
def test_mistakes(data, options, words):
    with pytest.raises(nf.InputError, match=words):
        nf.least_squares("a", "y", data=data).plot(**options)


@pytest.mark.parametrize(("unit", "length"), [("D", 1), ("D", 16_000), ("s", 7), ("ns", 2**60 + 1)])
@pytest.mark.parametrize("steps", [2, 7, 800])
def test_a_grid_of_times_is_even_and_hits_both_ends(unit, length, steps):
    ends = np.array([5, 5 + length, "NaT"], f"M8[{unit}]")
    grid = evenly_spaced(ends, steps)
    gaps = np.diff(grid).astype(float)
    assert (len(grid), grid[0], grid[-1]) == (steps, ends[0], ends[1])
    assert gaps.max() <= 1.05 * gaps.min()


def test_a_derivative_is_drawn_in_its_unit_of_time():
    days = np.arange("2020-01-01", "2024-01-01", dtype="datetime64[D]")
    ax = nf.smooth(days, 2.0 * np.arange(len(days)), span=0.5).plot(derivative=1, per="7d")
    np.testing.assert_allclose(ax.lines[0].get_ydata(), 14)
    assert ax.get_ylabel() == "change in y per 7d"
    with pytest.raises(nf.InputError, match="local fit on one column"):
        nf.least_squares([1, 2, 3], [1, 2, 4]).plot(derivative=1)


class PytzOffset(dt.tzinfo):
    """Named as pytz names it, which is all that a fit keeps."""

    def __init__(self, minutes):
        self.minutes = minutes

    def utcoffset(self, _):
        return dt.timedelta(minutes=self.minutes)

    def dst(self, _):
        return dt.timedelta(0)

    def __repr__(self):
        return f"pytz.FixedOffset({self.minutes})"


@pytest.mark.parametrize(
    "zone",
    [
        PytzOffset(60),
        PytzOffset(-330),
        dt.timezone(dt.timedelta(hours=-3)),
        tz.tzoffset(None, 3600),
        tz.gettz("Asia/Tokyo"),
        "Asia/Tokyo",
    ],
    ids=str,
)
def test_times_are_labelled_by_their_own_clock(zone):
    x = pd.date_range("2024-01-01 03:00", periods=12, freq="h", tz=zone)
    ax = nf.least_squares(x, np.arange(12.0)).plot(Figure())
    ax.figure.savefig(io.BytesIO())
    places = {label.get_text(): label.get_position()[0] for label in ax.get_xticklabels()}
    assert places["06:00"] == pytest.approx(x[3].timestamp() / 86_400, abs=1e-6)
