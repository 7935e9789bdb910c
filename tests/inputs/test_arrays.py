"""Every container and dtype gives the fit of the same numbers in float64; bad ones are refused."""

import subprocess
import sys
import tracemalloc
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import nearfit as nf

METHODS = {
    "smooth": partial(nf.smooth, span=0.6),
    "lowess": nf.lowess,
    "loess": nf.loess,
    "least_squares": nf.least_squares,
    "polynomial": partial(nf.polynomial, degree=2),
    "gradient_descent": nf.gradient_descent,
}
every_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)

X = np.random.default_rng(0).permutation(40).astype(float)
Y = np.round(20 * np.sin(X / 9) + np.random.default_rng(1).normal(0, 3, 40))


def frozen(values):
    values = values.copy()
    values.setflags(write=False)
    return values


FORMS = {
    "list": np.ndarray.tolist,
    "tuple": tuple,
    "int8": lambda values: values.astype(np.int8),
    "float32": lambda values: values.astype(np.float32),
    "big-endian": lambda values: values.astype(">f8"),
    "object": lambda values: values.astype(object),
    "decimal": lambda values: [Decimal(value) for value in values],
    "read-only": frozen,
    "strided": lambda values: np.repeat(values, 2)[::2],
    "column": lambda values: values[:, None],
    "masked": np.ma.array,
    "arrow": pa.array,
    "pandas array": pd.array,
    "pandas index": pd.Index,
}


@every_method
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_float64_fit(method, form):
    expected, fit = method(X, Y), method(form(X), form(Y))
    assert_array_equal(fit.fitted, expected.fitted)
    assert_array_equal(fit.predict(form(X[:5])), expected.predict(X[:5]))


@pytest.mark.parametrize("name", ["smooth", "loess", "least_squares", "gradient_descent"])
def test_memory_order_does_not_matter(name, rng):
    x, y = rng.normal(size=(60, 2)), rng.normal(size=60)
    expected = METHODS[name](x, y).fitted
    for other in (np.asfortranarray(x), np.repeat(x, 2, axis=1)[:, ::2], x.tolist()):
        assert_allclose(METHODS[name](other, y).fitted, expected, atol=1e-12)


GAPS = {
    "nan": lambda values, gap: np.where(gap, np.nan, values),
    "none": lambda values, gap: np.where(gap, None, values).tolist(),
    "masked": lambda values, gap: np.ma.array(np.where(gap, np.inf, values), mask=gap),
    "masked integers": lambda values, gap: np.ma.array(values.astype(int), mask=gap),
    "pandas NA": lambda values, gap: pd.array(np.where(gap, None, values), "Int64"),
    "arrow null": lambda values, gap: pa.chunked_array([pa.array(values, mask=gap)]),
}


@every_method
@pytest.mark.parametrize("with_gaps", GAPS.values(), ids=GAPS)
def test_missing_rows_are_left_out_and_counted(method, with_gaps):
    weights, row = 1.0 + np.arange(40) % 3, np.arange(40)
    fit = method(
        with_gaps(X, row == 3), with_gaps(Y, row == 7), weights=with_gaps(weights, row == 20)
    )
    kept = ~np.isin(row, [3, 7, 20])
    expected = method(X[kept], Y[kept], weights=weights[kept])
    assert fit.n_dropped == 3
    for member in ("fitted", "residuals", "leverage", "x", "y"):
        assert_array_equal(getattr(fit, member)[kept], getattr(expected, member))
        assert np.isnan(getattr(fit, member)[~kept]).all()
    predicted = fit.predict(with_gaps(X, row == 3))
    assert_array_equal(np.isnan(predicted), row == 3)


@every_method
@pytest.mark.parametrize("row", [0, 17])
def test_a_gap_in_x_alone_is_found(method, row):
    x = np.where(np.arange(40) == row, np.nan, X)
    expected = method(np.delete(X, row), np.delete(Y, row)).fitted
    for fit in (method(x, Y), method("x", "y", data=pd.DataFrame({"x": x, "y": Y}))):
        assert_array_equal(np.asarray(fit.fitted), np.insert(expected, row, np.nan))


@pytest.mark.parametrize("shape", [(300_000, 4), (12, 50)])
def test_one_bad_cell_of_a_long_or_wide_x_is_found(shape, rng):
    x, y = rng.random(shape), rng.random(shape[0])
    x[-2, 2] = np.nan
    assert nf.least_squares(x, y, ridge=1.0).n_dropped == 1
    x[-2, 2] = np.inf
    with pytest.raises(nf.InputError, match=f"column 'x2'.* is inf in row {len(x) - 2}"):
        nf.least_squares(x, y, ridge=1.0)


@given(st.lists(st.sampled_from(["used", "no x", "no y", "zero"]), min_size=20, max_size=20))
def test_rows_line_up_whatever_is_missing(states):
    states = np.array(states + ["used"] * 20)
    x, y = np.where(states == "no x", np.nan, X), np.where(states == "no y", np.nan, Y)
    fit = nf.least_squares(x, y, weights=states != "zero")
    line = np.polyval(np.polyfit(X[states == "used"], Y[states == "used"], 1), x + 0 * y)
    assert_allclose(fit.fitted, line, atol=1e-9)
    assert_allclose(fit.residuals, y - line, atol=1e-9)
    assert_allclose(fit.interval().fit, line, atol=1e-9)
    assert fit.n_dropped == np.isnan(line).sum()


@pytest.mark.parametrize("name", [name for name in METHODS if name != "loess"])
def test_a_weight_of_zero_removes_the_row_but_still_fits_it(name):
    weights = np.where(np.arange(40) % 4, 2.0, 0.0)
    zero = weights == 0
    fit = METHODS[name](X, np.where(zero, 1e6, Y), weights=weights)
    expected = METHODS[name](X[~zero], Y[~zero], weights=weights[~zero])
    assert fit.n_dropped == 0
    assert_array_equal(fit.fitted[~zero], expected.fitted)
    assert_allclose(fit.fitted[zero], expected.predict(X[zero]))
    assert_allclose(fit.residuals[zero], 1e6 - fit.fitted[zero])
    assert_array_equal(fit.leverage[zero], 0.0 if isinstance(fit, nf.LocalFit) else np.nan)


def changed(values, row, value):
    values = values.tolist()
    values[row] = value
    return values


@every_method
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": np.array(changed(X, 5, np.inf))}, "x is inf in row 5"),
        ({"y": changed(Y, 6, -np.inf)}, "y is -inf in row 6"),
        ({"weights": changed(X, 2, np.inf)}, "weights is inf in row 2"),
        ({"weights": changed(X, 9, -2)}, "weights is -2 in row 9.*0 or more"),
        ({"weights": np.ones((40, 2))}, "weights must be one column"),
        ({"weights": 0 * X}, "No rows are left"),
        ({"y": np.nan * Y}, "No rows are left"),
        ({"y": [None] * 40}, "No rows are left"),
        ({"y": Y[1:]}, "x has 40 rows and y has 39"),
        ({"weights": X[1:]}, "weights has 39"),
        ({"x": [X, X]}, "transpose"),
        ({"x": changed(X, 4, "n/a")}, "x has the text 'n/a' in row 4"),
        ({"x": X.astype(str)}, "x has the text .* in row 0"),
        ({"y": changed(Y, 8, "1,5")}, "y must hold numbers.*'1,5' in row 8"),
        ({"y": X.astype("M8[D]")}, "y must hold numbers"),
        ({"x": X + 1j}, "complex"),
        ({"x": X.reshape(40, 1, 1)}, "shape"),
        ({"x": np.empty((40, 0))}, "shape"),
        ({"x": [[1, 2], [3]]}, "differ in length"),
        ({"x": set(X)}, "set"),
        ({"x": (value for value in X)}, "generator"),
        ({"x": None}, "x must have a value for each row"),
        ({"x": "area"}, "data="),
        ({"data": X}, "data must be a dataframe"),
        ({"x": [], "y": []}, "empty"),
        ({"x": np.empty(0), "y": np.empty(0)}, "empty"),
    ],
)
def test_bad_input_is_refused_by_name(method, arguments, message):
    with pytest.raises(nf.InputError, match=message):
        method(**{"x": X, "y": Y} | arguments)


@every_method
def test_values_whose_squares_overflow_are_still_finite(method):
    assert_allclose(method(X * 1e160, Y).fitted, method(X, Y).fitted, atol=1e-6)


@every_method
@pytest.mark.parametrize("offset", [10**14, 1_700_000_000_000_000_001, -(2**62), 2**63 + 5])
def test_long_integers_keep_their_last_digits(method, offset):
    x = np.array([offset + int(value) for value in X])
    fit, expected = method(x, Y), method(X, Y)
    assert_allclose(fit.fitted, expected.fitted, atol=1e-6)
    assert_allclose(fit.predict([int(x[0]), None]), [expected.fitted[0], np.nan], atol=1e-6)


def test_a_shifted_column_says_so_and_a_line_through_zero_is_never_shifted():
    x = 2**60 + np.arange(5)
    assert nf.least_squares(x, np.arange(5)).names[1] == f"(x - {2**60})"
    assert_allclose(nf.least_squares(x, np.ones(5), intercept=False).coef, [2.0**-60])


@every_method
def test_shapes_of_queries(method):
    fit = method(X, Y)
    assert fit.predict(3.0) == fit.predict([3.0])[0]
    assert np.ndim(fit.predict(3.0)) == np.ndim(fit.interval(3.0).lower) == 0
    assert fit.predict([]).shape == fit.interval([]).upper.shape == (0,)
    assert np.isnan(fit.interval([np.nan])).all()
    with pytest.raises(nf.InputError, match="x is inf in row 1"):
        fit.predict(np.array([1.0, np.inf]))
    with pytest.raises(nf.InputError, match=r"2 column.*made on 1"):
        fit.predict(np.ones((3, 2)))


def test_one_point_of_several_columns_needs_no_nesting(rng):
    x = rng.normal(size=(20, 3))
    fit = nf.least_squares(x, x @ [1, 2, 3])
    assert_allclose(fit.predict([1, 1, 2]), [9])
    assert_allclose(fit.predict(np.array([1.0, 1, 2])), [9])
    with pytest.raises(nf.InputError, match="made on 3"):
        fit.predict([1, 2])


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_large_x_is_neither_copied_nor_shadowed(order, rng):
    x, y = np.asarray(rng.random((100_000, 60)), order=order), rng.random(100_000)
    nf.least_squares(x, y, weights=y)
    tracemalloc.start()
    nf.least_squares(x, y, weights=y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 4


def test_plain_arrays_load_no_dataframe_library():
    script = """
import sys, nearfit
assert "numpy" not in sys.modules
nearfit.least_squares([1, 2, 3, None], [2, 4, 7, 1], weights=[1, 2, 1, 1]).predict([4])
assert not {"narwhals", "pandas", "numba", "matplotlib", "sklearn"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("column", "values"), [("a", [1, 2, np.inf]), ("y", ["1", "2", "c"]), ("w", [1, 1, -1])]
)
def test_an_error_carries_its_cell(column, values):
    data = {"a": [1, 2, 3], "y": [1, 2, 4], "w": [1, 1, 1]} | {column: values}
    with pytest.raises(nf.InputError, match="in row 2") as caught:
        nf.least_squares("a", "y", weights="w", data=data)
    assert (caught.value.row, caught.value.column) == (2, column)
    renamed = str(caught.value.with_row_called("line 9"))
    assert renamed == str(caught.value).replace("row 2", "line 9")
