"""Dask collections give the fit in memory, and are never collected."""

import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from large.test_streams import FRAME, LINEAR, LOCAL
from numpy.testing import assert_allclose

import nearfit as nf
from nearfit.api import cluster

SORTED = FRAME.sort_values("a", ascending=False, ignore_index=True)
LAZY = dd.from_pandas(SORTED, npartitions=11)


def never(*_, **__):
    raise AssertionError("something was computed")


@pytest.mark.parametrize("case", LINEAR + LOCAL, ids=str)
def test_dataframes(case):
    x, options = case
    function = nf.polynomial if "degree" in options else nf.least_squares
    function = function if case in LINEAR else nf.smooth
    fit, whole = (function(x, "y", data=d, weights="w", **options) for d in (LAZY, SORTED))
    assert (fit.n_dropped, fit.has_rows) == (whole.n_dropped, False)
    with dask.config.set(scheduler=never):
        lazy = fit.predict(LAZY)
    pd.testing.assert_series_equal(lazy.compute(), whole.predict(SORTED), atol=1e-9, rtol=0)


@pytest.mark.parametrize(
    "arguments",
    [
        lambda x, y, w: (da.from_array(x, (70, 1)), da.from_array(y, 111), da.from_array(w, 600)),
        lambda x, y, w: (da.from_array(x, (70, 2)), y, w.tolist()),
        lambda x, y, w: (x, da.from_array(y[:, None], 70), w),
        lambda *_: (LAZY[["a", "b"]], LAZY.y, LAZY.w),
        lambda *_: (LAZY[["a", "b"]].values, LAZY.y.values, LAZY.w),
        lambda *_: (lambda d: (d[["a", "b"]], d.y, d.w))(LAZY.shuffle("site", ignore_index=True)),
    ],
)
def test_any_mix_of_collections(arguments):
    x, y, w = SORTED[["a", "b"]].to_numpy(), SORTED.y.to_numpy(), SORTED.w.to_numpy()
    lazy_x, lazy_y, lazy_w = arguments(x, y, w)
    fit, whole = nf.least_squares(lazy_x, lazy_y, weights=lazy_w), nf.least_squares(x, y, weights=w)
    assert_allclose([fit.coef, fit.stderr], [whole.coef, whole.stderr], rtol=1e-9)


def test_each_block_is_made_once(rng):
    made = []
    x = da.from_array(rng.normal(size=(100, 2)), (10, 2))
    x = x.map_blocks(lambda block: made.append(1) or block, meta=np.empty((0, 2)))
    assert_allclose(nf.least_squares(x, 1 + x[:, 0] * 2).coef, [1, 2, 0], atol=1e-12)
    assert len(made) == 10


def test_empty_partitions_and_a_named_index():
    some, lazy = SORTED[SORTED.a > 4].set_index("day"), LAZY[LAZY.a > 4]
    lazy = lazy.map_partitions(lambda part: part.set_index("day"))
    fit, whole = (nf.least_squares(["day", "b"], "y", data=d) for d in (lazy, some))
    assert_allclose(fit.coef, whole.coef, rtol=1e-9)


@pytest.mark.parametrize("y", ["y", ["y", "w"]])
@pytest.mark.parametrize("x", ["a", ["a", "b"]])
def test_any_fit_predicts_lazily_on_arrays(x, y):
    fit, points = nf.loess(x, y, data=SORTED), SORTED[x].to_numpy()
    with dask.config.set(scheduler=never):
        lazy = fit.predict(da.from_array(points, (100, 1)[: points.ndim]))
    assert lazy.shape == fit.predict(points).shape
    assert_allclose(lazy.compute(), fit.predict(points))


@pytest.mark.parametrize("by", ["size", ["site", "size"]])
@pytest.mark.parametrize(
    ("function", "x", "options"),
    [
        (nf.smooth, "day", {"span": 0.7}),
        (nf.smooth, "a", {}),
        (nf.lowess, "ticks", {}),
        (nf.loess, "a", {}),
        (nf.least_squares, ["day", "b"], {"ridge": "auto"}),
        (nf.polynomial, "a", {}),
        (nf.gradient_descent, "a", {"method": "stochastic"}),
    ],
)
def test_groups_of_every_method(function, x, options, by, tmp_path):
    fit, whole = (function(x, "y", data=d, weights="w", by=by, **options) for d in (LAZY, SORTED))
    assert (list(fit), fit.by_names, fit.n_dropped) == (
        list(whole),
        whole.by_names,
        whole.n_dropped,
    )
    assert_allclose(fit.predict(LAZY).compute(), whole.predict(SORTED), atol=1e-7)
    fit.save(tmp_path / "fit")
    assert nf.load(tmp_path / "fit").summary() == fit.summary()


def test_groups_of_arrays_with_one_that_fails(rng):
    x, y, by = rng.normal(size=90), rng.normal(size=90), np.arange(90.0) % 3
    y[by == 1], by[:2] = np.nan, np.nan
    with pytest.warns(nf.FitWarning, match="Group 1.0: no fit") as caught:
        fit = nf.lowess(da.from_array(x, 7), da.from_array(y, 7), by=by)
    assert (len(caught), list(fit), list(fit.failures), fit.n_dropped) == (1, [0, 2], [1], 31)
    assert_allclose(fit[2].fitted, nf.lowess(x[by == 2], y[by == 2]).fitted)


def test_too_many_rows_are_not_gathered(monkeypatch):
    monkeypatch.setattr(cluster, "MOST_GATHERED_BYTES", 1000)
    with pytest.raises(nf.InputError, match="groupby"):
        nf.lowess("a", "y", data=LAZY, by="site")
    assert len(nf.least_squares("a", "y", data=LAZY, by="site")) == 3


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: nf.smooth("a", "y", data=LAZY), "bandwidth as a number"),
        (lambda: nf.smooth("a", "y", data=LAZY, span=0.3), "numeric bandwidth"),
        (lambda: nf.smooth("a", "y", data=LAZY, bandwidth=1, kernel="tricube"), "Gaussian"),
        (lambda: nf.smooth("a", "y", data=LAZY, bandwidth=1, robust=True), "robust"),
        (lambda: nf.smooth("a", "y", data=LAZY, bandwidth=1, period=3), "period"),
        (lambda: nf.lowess(LAZY.a, LAZY.y), "numeric bandwidth.*by="),
        (lambda: nf.loess(LAZY.a.values, LAZY.y.values), "numeric bandwidth"),
        (lambda: nf.polynomial(LAZY.a, LAZY.y), "degree as a number"),
        (lambda: nf.least_squares(LAZY.a, LAZY.y, ridge="auto"), "ridge as a number"),
        (lambda: nf.gradient_descent(LAZY.a, LAZY.y), "least_squares"),
        (lambda: nf.least_squares("sit", "y", data=LAZY), "Did you mean 'site'"),
        (lambda: nf.least_squares(LAZY.a, SORTED.y), "same partitions"),
        (lambda: nf.least_squares(LAZY.a, LAZY.y.repartition(npartitions=2)), "same partitions"),
        (lambda: nf.least_squares(SORTED[["a", "b"]], da.ones(600)), "same partitions"),
        (lambda: nf.least_squares(da.ones(5), da.ones(6)), "lengths"),
        (lambda: nf.least_squares([LAZY.a.values], [1]), "never collected"),
        (lambda: nf.least_squares({"a": LAZY.a}, SORTED.y), "never collected"),
        (lambda: nf.SmoothStream(1).update(da.ones(5), np.ones(5)), "never collected"),
        (lambda: nf.lowess(SORTED.a, SORTED.y).interval(da.ones(5)), "map_blocks"),
        (lambda: nf.lowess(SORTED.a, SORTED.y).predict(LAZY[["b"]]), "needs the column 'a'"),
    ],
)
def test_refusals_compute_nothing(call, words):
    with dask.config.set(scheduler=never), pytest.raises(nf.InputError, match=words):
        call()


@pytest.mark.parametrize("by", [None, np.zeros(6)])
def test_a_bad_row_is_named_with_its_partition(by):
    x = da.from_array(np.array([0, 1, 2, 3, np.inf, 5]), 3)
    with pytest.raises(nf.InputError, match="partition 1: x is inf in row 1"):
        nf.least_squares(x, np.ones(6), by=by)


def test_plain_calls_do_not_import_dask():
    code = (
        "import sys, nearfit as nf; nf.least_squares([1, 2, 3], [1, 2, 4]).predict([1]);"
        "nf.LeastSquaresStream().update([1, 2], [1, 2]).fit(); sys.exit('dask' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "spellings",
    [
        (lambda g: g * 1.0, lambda g: np.where(g, g, -0.0)),
        (lambda g: g, lambda g: g * 1.0),
        (
            lambda g: g.astype("M8[D]").astype("M8[us]"),
            lambda g: g.astype("M8[D]").astype("M8[ns]"),
        ),
    ],
    ids=["signed zeros", "integers and floats", "date units"],
)
def test_a_group_is_whole_however_partitions_spell_its_label(spellings, rng):
    parts = [
        pd.DataFrame({"x": rng.random(60), "y": rng.random(60), "g": spell(np.arange(60) % 6)})
        for spell in spellings * 3
    ]
    lazy = dd.from_delayed(list(map(dask.delayed, parts)), verify_meta=False)
    fit, whole = (nf.least_squares("x", "y", by="g", data=d) for d in (lazy, pd.concat(parts)))
    assert list(fit.n_used.values()) == [60] * 6
    assert_allclose(list(fit.coef.values()), list(whole.coef.values()))


def test_series_with_reordered_labels_are_never_paired_wrongly(rng):
    x = pd.Series(rng.normal(size=80))
    lazy_x, lazy_y = dd.from_pandas(x, 4), dd.from_pandas((2 * x)[::-1], 4, sort=False)
    with pytest.raises(nf.InputError, match="x and y have different row labels"):
        nf.least_squares(lazy_x, lazy_y)
    joined = lazy_x.to_frame("x").join(lazy_y.to_frame("y"))
    assert_allclose(nf.least_squares("x", "y", data=joined).coef, [0, 2], atol=1e-12)
