"""A fit along a dimension equals a fit of each cell alone, with the array's labels."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from saved.write import FOLDER, make_cube

import nearfit as nf

SITE = {"lat": 20.0, "lon": "b"}


@pytest.fixture
def cube():
    return make_cube()


def each_alone(function, cube, x="time", answer=lambda fit: fit.fitted, **options):
    def alone(y):
        return y if np.isnan(y).all() else answer(function(cube[x].values, y, **options))

    return cube.copy(data=np.apply_along_axis(alone, cube.get_axis_num("time"), cube.values))


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (nf.smooth, {}),
        (nf.smooth, {"bandwidth": "90d"}),
        (nf.smooth, {"period": "1y"}),
        (nf.smooth, {"span": 0.4, "robust": True}),
        (nf.lowess, {"span": 0.3}),
        (nf.loess, {}),
        (nf.least_squares, {}),
        (nf.stl, {"period": "1y"}),
    ],
)
def test_each_cell_is_fitted_as_if_alone(cube, function, options):
    fitted = function("time", cube, **options).fitted
    expected = each_alone(function, cube, **options)
    xr.testing.assert_allclose(fitted, expected, atol=1e-9)
    xr.testing.assert_identical(fitted.copy(data=expected.values), expected)
    assert (fitted.isnull() == cube.isnull()).all()


@settings(max_examples=10)
@given(st.integers(0, 99), st.sampled_from([40, 300, 450]), st.sampled_from([1, 5, 120]))
@pytest.mark.filterwarnings("ignore::nearfit.FitWarning")
def test_many_cells_with_any_gaps_match_the_formula(seed, steps, patterns):
    rng = np.random.default_rng(seed)
    x, y = rng.permutation(steps) * 1.0, rng.normal(size=(120, steps))
    y[(rng.random((patterns, steps)) < 0.2)[rng.integers(patterns, size=120)]] = np.nan
    fitted = nf.smooth("x", xr.DataArray(y, {"x": x}, ("cell", "x")), bandwidth=4).fitted
    apart = x[:, None] - x
    kernel = np.exp(-0.5 * (apart / 4) ** 2)
    s0, s1, s2 = (~np.isnan(y) @ (kernel * apart**power) for power in range(3))
    t0, t1 = (np.nan_to_num(y) @ (kernel * apart**power) for power in range(2))
    assert_allclose(fitted, (s2 * t0 - s1 * t1) / (s2 * s0 - s1**2) + 0 * y, atol=1e-8)


def test_answers_keep_the_labels(cube):
    fit = nf.smooth("time", cube, bandwidth="90d")
    alone = nf.smooth(cube.time.values, cube.sel(SITE).values, bandwidth="90d")
    dates = ["2001-02-03", "2002-03-04T12:00"]
    predicted = fit.predict(dates)
    assert predicted.dims == cube.dims and predicted.attrs == cube.attrs
    assert predicted.indexes["time"].equals(pd.to_datetime(dates, format="ISO8601"))
    assert predicted.area.equals(cube.area) and "age" not in predicted.coords
    assert_allclose(predicted.sel(SITE), alone.predict(dates))
    xr.testing.assert_allclose(fit.predict(dates[0]), predicted.isel(time=0))
    assert_allclose(fit.interval().upper.sel(SITE), alone.interval().upper)
    slope = fit.derivative(cube.time, per="year")
    assert_allclose(slope.sel(SITE), alone.derivative(cube.time.values, per="year"))
    assert slope.isnull().equals(cube.isnull().all("time").broadcast_like(slope))
    assert not slope.attrs
    xr.testing.assert_allclose(fit.fitted + fit.residuals, fit.y)
    assert fit.coefficients().dims == (*cube.dims, "term")
    assert fit.n_dropped == cube.isnull().sum() - cube.sizes["time"]


def test_a_number_for_each_cell_is_a_map(cube):
    fit = nf.smooth("time", cube)
    alone = fit.sel(SITE)
    assert fit.sigma.dims == ("lat", "lon") and fit.sigma.isnull().sum() == 1
    assert fit.sigma.sel(SITE) == alone.sigma
    assert fit.bandwidth.dtype.kind == "m" and fit.bandwidth.isnull().sum() == 1
    trend = nf.least_squares("age", cube).coef.sel(term="age")
    expected = cube.swap_dims(time="age").polyfit("age", 1).polyfit_coefficients.sel(degree=1)
    assert_allclose(trend, expected)
    assert nf.stl("time", cube, period="1y").trend.dims == cube.dims


def test_weights_groups_and_datasets(cube):
    weights = xr.DataArray(np.arange(48.0) % 5, {"time": cube.time})
    data = xr.Dataset({"sst": cube, "w": weights})
    expected = each_alone(nf.smooth, cube, weights=weights.values, span=0.5)
    for fit in (
        nf.smooth("time", cube, weights=weights, span=0.5),
        nf.smooth("time", "sst", weights="w", data=data, span=0.5),
    ):
        xr.testing.assert_allclose(fit.fitted, expected)
    yearly = each_alone(nf.least_squares, cube, by=cube.time.dt.year.values)
    xr.testing.assert_allclose(nf.least_squares("time", cube, by="time.year").fitted, yearly)


def test_one_series(cube):
    series = cube.sel(SITE)
    fit, alone = nf.smooth(series), nf.smooth("time", "sst", data=series.to_dataframe())
    xr.testing.assert_identical(fit.fitted, series.copy(data=alone.fitted))
    assert fit.sigma == alone.sigma and fit.summary() == alone.summary()
    assert isinstance(nf.smooth(series.time, series).fitted, np.ndarray)


@pytest.mark.parametrize(
    "changed",
    [
        lambda cube: cube.drop_vars(["time", "lat"]),
        lambda cube: cube.assign_coords(lat=[1, 1]),
        lambda cube: cube.stack(place=["lat", "lon"]),
        lambda cube: cube.assign_coords(time=cube.indexes["time"].tz_localize("Asia/Tokyo")),
        lambda cube: cube.isel(lat=[1], lon=[1]).astype(np.float32),
    ],
)
def test_unusual_coordinates(cube, changed, tmp_path):
    cube = changed(cube)
    fit = nf.lowess("time", cube)
    xr.testing.assert_identical(fit.y, cube.astype(float))
    assert fit.predict(cube.time).get_index("time").equals(cube.get_index("time"))
    fit.save(tmp_path / "fit")
    assert_allclose(nf.load(tmp_path / "fit").fitted, fit.fitted)


def test_a_sparse_cell_is_named_and_an_empty_one_is_not(cube):
    cube.loc[SITE][1:] = np.nan
    cube.loc[SITE][0] = 1.0
    with pytest.warns(nf.FitWarning, match=r"^Cell 'lat=20.0, lon=b'") as caught:
        nf.smooth("time", cube, span=0.5)
    assert len(caught) == 1 and "lat=10.0" not in str(caught[0].message)


def test_later_changes_to_the_array_or_a_result_do_not_reach_the_fit(cube):
    fit = nf.smooth("time", cube, span=0.5)
    before = fit.fitted.copy(deep=True)
    cube.values[:], cube.area.values[:], fit.fitted.values[:], fit.fitted.area.values[:] = (
        0,
        0,
        0,
        0,
    )
    xr.testing.assert_identical(fit.fitted, before)


def test_saved_and_drawn(cube, tmp_path):
    fit = nf.smooth("time", cube, span=0.5)
    fit.save(tmp_path / "fit")
    for path in (tmp_path / "fit", FOLDER / "format2" / "cube.nearfit"):
        xr.testing.assert_allclose(nf.load(path).fitted, fit.fitted)
    fit = nf.smooth("time", cube)
    fit.save(tmp_path / "fit", rows=False)
    xr.testing.assert_allclose(nf.load(tmp_path / "fit").predict(cube.time), fit.predict(cube.time))
    assert "lat=20.0, lon=b" in fit.summary()
    ax = fit.plot(Figure().subplots())
    assert len(ax.get_legend().texts) == 5 and ax.get_ylabel() == "sst"


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda cube: nf.smooth("tim", cube), "must name a dimension.*'time'"),
        (lambda cube: nf.smooth("area", cube), "must name a dimension"),
        (lambda cube: nf.smooth("time", cube.to_dataset()), "one of its variables"),
        (lambda cube: nf.smooth(cube), "Name the dimension"),
        (lambda cube: nf.smooth("time", cube * np.nan), "Every value"),
        (lambda cube: nf.smooth("time", cube[:0]), "empty"),
        (lambda cube: nf.smooth("time", cube.astype(str)), "must hold numbers"),
        (lambda cube: nf.smooth("time", cube.fillna(np.inf)), "lat=10.0, lon=a.*inf"),
        (lambda cube: nf.smooth("time", cube.chunk()), r"compute\(\)"),
        (lambda cube: nf.smooth("time", cube, weights=cube), "shared by all cells"),
        (lambda cube: nf.smooth("time", cube, weights=cube.age[::-1]), "differ in their labels"),
        (lambda cube: nf.smooth("time", cube, weights="aeg"), "Did you mean 'age'"),
        (lambda cube: nf.lowess("time", cube).sel(lat=20), "3 cells"),
        (lambda cube: nf.lowess("time", cube).sel(lat=10, lon="a"), "no fit"),
    ],
)
def test_bad_input(cube, call, words):
    with pytest.raises(nf.InputError, match=words):
        call(cube)
