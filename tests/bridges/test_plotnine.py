"""geom_smooth, run by real plotnine, draws nearfit's numbers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from plotnine import aes, geom_smooth, ggplot, stat_smooth, xlim

import nearfit as nf
from nearfit import plotnine_smoother


@pytest.fixture
def data(rng):
    x = rng.uniform(0, 6, 200)
    noise, weights = rng.normal(0, 0.2, 200), rng.uniform(1, 2, 200)
    return pd.DataFrame({"x": x, "y": np.sin(x) + noise, "w": weights, "g": ["a", "b"] * 100})


def layer(data, *parts, mapping=None, **settings):
    plot = ggplot(data, mapping or aes("x", "y")) + geom_smooth(
        method=plotnine_smoother, **settings
    )
    plot = plot + list(parts)
    plot.draw()
    return plot._build_objs.layers[0].data


@pytest.mark.parametrize(
    ("settings", "function", "options"),
    [
        ({}, nf.smooth, {}),
        ({"span": 0.3}, nf.smooth, {"span": 0.3}),
        ({"method_args": {"bandwidth": 0.5}}, nf.smooth, {"bandwidth": 0.5}),
        ({"method_args": {"method": "loess"}}, nf.loess, {}),
        ({"method_args": {"method": "polynomial", "degree": 3}}, nf.polynomial, {"degree": 3}),
    ],
)
def test_curve_and_band(data, settings, function, options):
    drawn = layer(data, level=0.9, **settings)
    band = function(data.x, data.y, **options).interval(drawn.x.to_numpy(), 0.9)
    assert_allclose(drawn[["y", "ymin", "ymax"]].T, [band.fit, band.lower, band.upper], atol=1e-8)


def test_groups_and_weights_without_a_band(data):
    drawn = layer(data, mapping=aes("x", "y", color="g", weight="w"), span=0.4, se=False)
    fit = nf.smooth("x", "y", weights="w", by="g", span=0.4, data=data)
    for key, (_, rows) in zip("ab", drawn.groupby("group"), strict=True):
        assert_allclose(rows.y, fit[key].predict(rows.x), atol=1e-10)
    assert "ymin" not in drawn


def test_an_earlier_loess_layer_leaves_no_span_behind(data, monkeypatch):
    monkeypatch.setitem(stat_smooth.DEFAULT_PARAMS, "method_args", {})
    before = layer(data)
    with nf.compat.install():
        (ggplot(data, aes("x", "y")) + geom_smooth(method="loess")).draw()
    assert_allclose(layer(data).y, before.y)
    wide = nf.smooth(data.x, data.y, span=0.75).predict(before.x)
    assert_allclose(layer(data, method_args={"span": 0.75}).y, wide)


def test_dates(data):
    data["x"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(200), "D")
    data["y"] = np.arange(200.0)
    assert_allclose(layer(data, span=0.3, se=False).y, np.linspace(0, 199, 80), atol=1e-8)


def test_the_full_range_of_integers_is_a_curve(data):
    data["x"] = np.arange(200)
    assert len(layer(data, xlim(-5, 210), span=0.3, se=False, fullrange=True)) == 80
