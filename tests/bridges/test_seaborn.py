"""The stat, run by real seaborn, draws nearfit's numbers."""

import numpy as np
import pandas as pd
import pytest
import seaborn.objects as so
from matplotlib.dates import date2num
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import nearfit as nf


@pytest.fixture
def data(rng):
    x = rng.uniform(1, 7, 200)
    noise, weights = rng.normal(0, 0.2, 200), rng.uniform(1, 2, 200)
    return pd.DataFrame({"x": x, "y": np.sin(x) + noise, "w": weights, "g": ["a", "b"] * 100})


def axes_of(plot):
    figure = Figure()
    plot.on(figure).plot()
    return figure.axes


def curves(plot):
    return [line.get_xydata().T for ax in axes_of(plot) for line in ax.lines]


@pytest.mark.parametrize(
    ("options", "function"),
    [({}, nf.smooth), ({"span": 0.3}, nf.smooth), ({"degree": 3}, nf.polynomial)],
)
def test_curve_and_band(data, options, function):
    stat = nf.seaborn_smoother(method=function.__name__, level=0.9, gridsize=50, **options)
    (ax,) = axes_of(so.Plot(data, "x", "y").add(so.Line(), stat).add(so.Band(), stat))
    grid = np.linspace(data.x.min(), data.x.max(), 50)
    band = function(data.x, data.y, **options).interval(grid, 0.9)
    assert_allclose(ax.lines[0].get_xydata().T, [grid, band.fit])
    assert_allclose(ax.patches[0].get_xy()[:100, 1], np.r_[band.lower, band.upper[::-1]])


@pytest.mark.parametrize("facets", [False, True])
def test_groups_weights_and_gaps(data, facets):
    data.loc[3::7, "y"] = np.nan
    plot = so.Plot(data, "x", "y").facet("g") if facets else so.Plot(data, "x", "y", color="g")
    drawn = curves(plot.add(so.Line(), nf.seaborn_smoother(span=0.4, level=None), weight="w"))
    fit = nf.smooth("x", "y", weights="w", by="g", span=0.4, data=data)
    for key, (x, y) in zip("ab", drawn, strict=True):
        assert_allclose(y, fit[key].predict(x))


def test_along_y(data):
    plot = so.Plot(data, x="y", y="x").add(so.Line(), nf.seaborn_smoother(span=0.3), orient="y")
    ((values, grid),) = curves(plot)
    assert_allclose(values, nf.smooth(data.x, data.y, span=0.3).predict(grid))


def test_log_scales_leave_out_zero(data):
    data["y"] = data.x**2
    data.loc[0, "y"] = 0.0
    plot = so.Plot(data, "x", "y").add(so.Line(), nf.seaborn_smoother(span=1.0))
    ((x, y),) = curves(plot.scale(x="log", y="log"))
    assert_allclose(y, x**2)


def test_dates_take_a_duration(data):
    data["x"] = pd.date_range("2020-01-01", periods=200)
    stat = nf.seaborn_smoother(bandwidth="10d")
    ((x, y),) = curves(so.Plot(data, "x", "y").add(so.Line(), stat))
    assert_allclose([x, y], [date2num(data.x), nf.smooth(data.x, data.y, bandwidth="10d").fitted])


def test_a_group_of_one_row_is_named_and_spoils_nothing(data):
    data.loc[0, "g"] = "lonely"
    with pytest.warns(nf.FitWarning, match="lonely.*No curve") as caught:
        drawn = curves(so.Plot(data, "x", "y", color="g").add(so.Line(), nf.seaborn_smoother()))
    assert len(drawn) == 2
    assert sum(warning.category is nf.FitWarning for warning in caught) == 1


def test_bad_options(data):
    with pytest.raises(nf.InputError, match="'frac', which smooth does not take"):
        nf.seaborn_smoother(frac=0.3)
    with pytest.raises(nf.InputError, match="level"):
        nf.seaborn_smoother(level=95)
    with pytest.raises(nf.InputError, match="span"):
        curves(so.Plot(data, "x", "y", color="g").add(so.Line(), nf.seaborn_smoother(span=-1)))
    with pytest.raises(nf.InputError, match="both x and y"):
        curves(so.Plot(data, "x").add(so.Line(), nf.seaborn_smoother()))
