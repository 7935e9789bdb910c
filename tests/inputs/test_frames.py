"""Dataframes: columns by name, row labels kept, and labels as indicators."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearfit as nf

LIBRARIES = {
    "pandas": pd.DataFrame,
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas on arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "arrow batch": pa.record_batch,
    "dict": dict,
}
every_library = pytest.mark.parametrize("frame", LIBRARIES.values(), ids=LIBRARIES)


@pytest.fixture
def houses(rng):
    area, rooms = rng.uniform(40, 200, 60), rng.integers(1, 6, 60)
    town = rng.choice(["Wells", "Ayr", "Bath"], 60)
    price = 3 * area + 10 * rooms + 50 * (town == "Bath") + rng.normal(size=60)
    columns = {"area": area, "rooms": rooms, "town": town, "sold": rooms > 2, "price": price}
    return {name: values.tolist() for name, values in columns.items()}


def by_hand(houses):
    town = np.array(houses["town"])
    columns = [houses["area"], houses["rooms"], town == "Bath", town == "Wells", houses["sold"]]
    return np.column_stack(columns)


@every_library
def test_columns_by_name_with_text_as_indicators(frame, houses):
    x, y = by_hand(houses), np.array(houses["price"])
    for row, name in enumerate(houses):
        houses[name][row] = None
    fit = nf.least_squares(["area", "rooms", "town", "sold"], "price", data=frame(houses))
    expected = nf.least_squares(x[5:], y[5:])
    assert fit.names == ("intercept", "area", "rooms", "town[Bath]", "town[Wells]", "sold")
    assert (fit.x_names, fit.y_name) == (("area", "rooms", "town", "sold"), "price")
    assert fit.n_dropped == 5
    assert_allclose(fit.coef, expected.coef)
    assert fit.x["town"].tolist() == [None] * 5 + houses["town"][5:]
    backwards = frame(dict(reversed(houses.items())))
    assert_allclose(fit.predict(backwards), [np.nan] * 4 + [*expected.predict(x[4:])])
    assert "compared with 'Ayr'" in fit.summary()


@every_library
def test_whole_frames_and_series_carry_their_names(frame, houses):
    data = frame(houses)
    fit = nf.least_squares(frame({"rooms": houses["rooms"], "area": houses["area"]}), data["price"])
    assert fit.names[1:] == ("rooms", "area")
    assert_allclose(fit.predict(data), fit.fitted)
    curve = nf.lowess(data["area"], data["price"], weights=data["rooms"])
    named = nf.lowess("area", "price", weights="rooms", data=data)
    assert_array_equal(curve.fitted, named.fitted)
    assert "price on area" in named.summary()


def test_results_keep_a_pandas_index(houses):
    data = pd.DataFrame(houses, index=pd.Index(np.arange(60)[::-1] // 2, name="plot"))
    fit = nf.smooth("area", "price", data=data, span=0.5)
    for result in (fit.fitted, fit.residuals, fit.leverage, fit.predict(), *fit.interval()):
        assert result.index.identical(data.index)
    for result in (fit.predict(data[:3]), fit.derivative(data.area[:3]), fit.interval(data[:3]).se):
        assert result.index.identical(data.index[:3])
    assert type(fit.predict([50.0])) is np.ndarray
    assert nf.lowess(data.area.to_numpy(), data.price).fitted.index.identical(data.index)


def test_a_result_assigned_to_a_frame_can_be_edited_without_touching_the_fit(houses):
    data = pd.DataFrame(houses)
    fit = nf.lowess("area", "price", data=data)
    before = fit.fitted.tolist()
    data["fitted"] = fit.fitted
    data.loc[0, ["fitted", "area", "price"]] = 0.0
    fit.fitted.index.name = "changed"
    assert fit.fitted.tolist() == before
    assert fit.fitted.index.name is None
    assert fit.x[0] == houses["area"][0]


def test_series_with_reordered_labels_are_not_paired_silently(houses):
    data = pd.DataFrame(houses)
    with pytest.raises(nf.InputError, match="different order"):
        nf.least_squares(data.area.sort_values(), data.price)
    lagged = nf.least_squares(data.price[:-1], data.price[1:])
    assert lagged.fitted.index.equals(data.index[1:])


def test_ways_to_name_columns(houses):
    data = pd.DataFrame(houses)
    expected = nf.least_squares(["area", "rooms"], "price", data=data).coef
    numbered = data.set_axis(range(5), axis=1)
    records = data[["area", "rooms", "price"]].to_records(index=False)
    for fit in (
        nf.least_squares(data.columns[:2], ["price"], data=data),
        nf.least_squares(("area", "rooms"), data.price.to_numpy(), data=data),
        nf.least_squares(["area", "rooms"], "price", data=data.set_index("area")),
        nf.least_squares(["area", "rooms"], "price", data=records),
        nf.least_squares([0, 1], 4, data=numbered),
    ):
        assert_allclose(fit.coef, expected)
    assert_allclose(fit.predict(numbered), fit.fitted)


def test_a_row_or_a_mapping_is_one_point(houses):
    data = pd.DataFrame(houses)
    fit = nf.least_squares(["town", "area"], "price", data=data)
    point = {"area": houses["area"][3], "town": houses["town"][3]}
    for query in (data.iloc[3], point, [point["town"], point["area"]]):
        assert_allclose(fit.predict(query), [fit.fitted[3]])


@every_library
def test_mistakes_in_names_and_levels(frame, houses):
    data = frame(houses)
    with pytest.raises(nf.InputError, match=r"x needs the column 'Arae'.*Did you mean 'area'"):
        nf.lowess("Arae", "price", data=data)
    with pytest.raises(nf.InputError, match=r"'zzz'.*There are 'area', 'rooms'"):
        nf.least_squares(["area", "zzz"], "price", data=data)
    with pytest.raises(nf.InputError, match="twice"):
        nf.least_squares(["area", "area"], "price", data=data)
    with pytest.raises(nf.InputError, match=r"column 'town'.*use by="):
        nf.smooth("town", "price", data=data)
    fit = nf.least_squares(["area", "town"], "price", data=data)
    with pytest.raises(nf.InputError, match=r"'York' in row 1.*never saw.*'Ayr'"):
        fit.predict(frame({"area": [1.0, 2.0], "town": ["Ayr", "York"]}))
    with pytest.raises(nf.InputError, match="needs the column 'town'"):
        fit.predict(frame({"area": [1.0]}))


def test_declared_categories_keep_their_order_and_lose_unused_levels(houses):
    order = ["York", "Wells", "Bath", "Ayr"]
    in_pandas = pd.DataFrame(houses).astype({"town": pd.CategoricalDtype(order)})
    in_polars = pl.DataFrame(houses).cast({"town": pl.Enum(order)})
    for data in (in_pandas, in_polars):
        fit = nf.least_squares("town", "price", data=data)
        assert fit.names[1:] == ("town[Bath]", "town[Ayr]")
        assert_allclose(fit.predict(pa.Table.from_pandas(in_pandas)), fit.fitted)


def test_numbers_declared_categorical_match_plain_numbers_later(houses):
    data = pd.DataFrame(houses)
    fit = nf.least_squares("rooms", "price", data=data.astype({"rooms": "category"}))
    assert_allclose(fit.predict(data), data.groupby("rooms").price.transform("mean"))


def test_without_an_intercept_every_level_has_a_coefficient(houses):
    fit = nf.least_squares("town", "price", data=houses, intercept=False)
    assert_allclose(fit.coef, pd.DataFrame(houses).groupby("town").price.mean())


def test_a_level_seen_only_at_weight_zero_is_not_fitted(houses):
    houses["town"][0] = "York"
    fit = nf.least_squares("town", "price", data=houses, weights=np.arange(60) > 1)
    assert fit.names[1:] == ("town[Bath]", "town[Wells]")
    assert np.isnan(fit.fitted).tolist() == [True] + [False] * 59


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([f"{i % 30}.5" for i in range(59)] + ["n/a"], "'n/a' in row 59"),
        ([*range(3)] * 19 + ["?"] * 3, r"'\?' in row 57"),
        ([f"2020-01-{i // 2 + 1:02}" for i in range(60)], "'2020-01-01' in row 0.*dates"),
        ([f"id-{i}" for i in range(60)], "does not look like categories"),
    ],
)
def test_text_that_is_not_categories_is_refused(values, message, houses):
    with pytest.raises(nf.InputError, match=message):
        nf.least_squares("bad", "price", data=pd.DataFrame(houses | {"bad": values}))


def test_too_many_levels_are_refused_before_any_allocation():
    data = pd.DataFrame({"id": pd.Categorical(np.arange(200_000) // 2), "y": 1.0})
    with pytest.raises(nf.InputError, match="100,000 levels"):
        nf.least_squares("id", "y", data=data)


def test_lazy_frames_and_repeated_names_are_refused(houses):
    with pytest.raises(nf.InputError, match="collect"):
        nf.lowess("area", "price", data=pl.LazyFrame(houses))
    with pytest.raises(nf.InputError, match="repeats a column name"):
        nf.lowess("area", "price", data=pd.DataFrame(houses).rename(columns={"sold": "area"}))


def test_options_take_columns_by_name(houses):
    x, y = by_hand(houses)[:, :2], houses["price"]
    named = nf.loess(["area", "rooms"], "price", data=houses, parametric="rooms")
    assert_array_equal(named.fitted, nf.loess(x, y, parametric=[1]).fitted)
    named = nf.smooth(["area", "rooms"], "price", data=houses, bandwidth={"rooms": 2, "area": 30})
    assert_array_equal(named.fitted, nf.smooth(x, y, bandwidth=[30, 2]).fitted)
    assert list(named.derivative(pd.DataFrame(houses))) == ["area", "rooms"]
    assert_array_equal(named.derivative(order=0), named.fitted)
    sizes = pd.Series({"rooms": 2, "area": 30})
    named = nf.smooth(["area", "rooms"], "price", data=houses, bandwidth=sizes)
    assert_array_equal(named.bandwidth, [30, 2])
    with pytest.raises(nf.InputError, match="drop_square names 'age'"):
        nf.loess(["area", "rooms"], "price", data=houses, drop_square=["age"])


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table,
        lambda table: pa.concat_tables([table[:5], table[5:]]),
        lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    ],
)
def test_ordered_arrow_categories_keep_their_order(convert):
    size = pd.Categorical(["mid", "hi", "lo", None] * 3, ["lo", "mid", "hi"], ordered=True)
    data = convert(pa.table(pd.DataFrame({"size": size, "y": [2.0, 5.0, 1.0, 9.0] * 3})))
    fit = nf.least_squares("size", "y", data=data)
    assert fit.names == ("intercept", "size[mid]", "size[hi]")
    assert_allclose(fit.coef, [1, 1, 4])


@pytest.mark.parametrize(("start", "step"), [(0, 1), (2**60, 1), (0, 2**70)])
@pytest.mark.parametrize("gap", [[], [None]])
def test_polars_128_bit_integers(start, step, gap):
    x = pl.Series([start + step * k for k in range(6)] + gap, dtype=pl.Int128)
    fit = nf.least_squares(x, 2.0 * np.arange(len(x)))
    assert (fit.coef[1] * step, fit.n_dropped) == (pytest.approx(2), len(gap))


def test_polars_names_that_look_like_patterns():
    y = [2.0, 0.0, 4.0, 11.0, 14.0, 13.0]
    data = pl.DataFrame({"^g$": ["a", "b"] * 3, "*": [1, None, 2, 4, 7, 5], "^y$": y})
    fit = nf.least_squares(["^g$", "*"], "^y$", data=data)
    assert fit.names == ("intercept", "^g$[b]", "*")
    assert_allclose(fit.coef, [0, 3, 2], atol=1e-12)
