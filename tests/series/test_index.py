"""A pandas series is fitted over its index."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nearfit as nf

DAYS = pd.date_range("2020-01-01", periods=60, name="day")
SERIES = pd.Series(np.sin(np.arange(60) / 5) + np.cos(np.arange(60) ** 2) / 9, DAYS, name="load")


@pytest.mark.parametrize(
    "method", [nf.smooth, nf.lowess, nf.loess, nf.polynomial, partial(nf.stl, period="1w")]
)
def test_a_series_alone(method):
    fit = method(SERIES)
    assert (fit.x_names, fit.y_name) == (("day",), "load")
    pd.testing.assert_series_equal(fit.fitted, method(DAYS, SERIES).fitted)


def test_columns_of_a_frame_and_levels_of_an_index():
    frame = pd.DataFrame({"a": SERIES, "b": 2 * SERIES, "site": np.arange(60) % 2})
    assert_allclose(nf.lowess(frame[["a", "b"]]).fitted["b"], 2 * nf.lowess(SERIES).fitted)
    grouped = nf.lowess("a", data=frame, by="site")
    assert_allclose(grouped[0].fitted, nf.lowess(SERIES[::2]).fitted)
    assert nf.polynomial(frame.set_index(["a", "site"]).b, degree=1).x_names == ("a", "site")
    assert_allclose(nf.lowess(SERIES.reset_index(drop=True)).fitted, nf.lowess(SERIES).fitted)


@pytest.mark.parametrize("alone", [SERIES.to_numpy(), [1, 2, 3], SERIES.reset_index(), "load"])
def test_anything_else_needs_y(alone):
    with pytest.raises(nf.InputError, match="Give both x and y"):
        nf.smooth(alone)
