"""Streams equal the fit in memory, however the rows are cut."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import nearfit as nf
from nearfit.compiler.switch import SWITCH

ROWS = 600


def make_frame():
    rng = np.random.default_rng(1)
    a, b = rng.uniform(0, 6, (2, ROWS))
    site = np.array(["west", "north", "east"])[(a // 2).astype(int)]
    frame = pd.DataFrame({"a": a, "b": b, "far": a + 1e9, "site": site})
    frame["size"] = pd.Categorical(rng.choice(["S", "M", "L"], ROWS), ["S", "M", "XL", "L"])
    frame["day"] = pd.Timestamp("1969-03-01") + pd.to_timedelta((a * 100).astype(int), "D")
    frame["instant"] = pd.Timestamp("2024-01-01", tz="Asia/Tokyo") + pd.to_timedelta(a, "ms")
    frame["wait"] = pd.to_timedelta(a, "h")
    frame["ticks"] = 1_700_000_000_000_000_001 + (a * 1e6).astype(np.int64)
    frame["w"] = rng.integers(0, 5, ROWS) / 2
    frame["y"] = np.sin(a) + b / 3 + (site == "east") + rng.normal(0, 0.1, ROWS)
    frame.loc[::17, "y"] = frame.loc[::23, "b"] = np.nan
    return frame


FRAME = make_frame()
LINEAR = [
    (["a", "b"], {}),
    (["far", "b"], {}),
    (["a", "b"], {"ridge": 3.0, "intercept": False}),
    (["day", "site", "b", "size"], {}),
    (["site", "wait", "size"], {"intercept": False}),
    (["site", "b"], {"ridge": 2.0}),
    (["site"], {}),
    (["ticks", "b"], {}),
    (["instant"], {}),
    (["far"], {"degree": 6}),
    (["day", "b"], {"degree": 3}),
    (["ticks"], {"degree": 2}),
    (["a"], {"degree": 3, "ridge": 0.5}),
]
LOCAL = [
    (["a"], {"bandwidth": 0.3}),
    (["far"], {"bandwidth": 0.3, "degree": 2}),
    (["day"], {"bandwidth": "30d"}),
    (["day"], {"bandwidth": "100y"}),
    (["instant"], {"bandwidth": pd.Timedelta("333us"), "degree": 3}),
    (["wait"], {"bandwidth": "20min", "degree": 0}),
    (["ticks"], {"bandwidth": 123_456.7}),
    (["day", "b"], {"bandwidth": {"b": 0.9, "day": "70d"}}),
]


def cut(order, cuts):
    frame = {"given": FRAME, "rising": FRAME.sort_values("a")}.get(order)
    frame = FRAME.sort_values("a", ascending=False) if frame is None else frame
    ends = [0, *sorted(cuts), ROWS]
    chunks = [frame.iloc[start:stop] for start, stop in zip(ends, ends[1:], strict=False)]  # noqa: RUF007
    return [frame.iloc[:0], *chunks]


def streamed(start, x, chunks, apart):
    if apart:
        parts = [start().update(x, "y", weights="w", data=chunk) for chunk in chunks]
        return reduce(lambda a, b: a.merge(pickle.loads(pickle.dumps(b))), parts).fit()
    stream = start()
    for chunk in chunks:
        stream.update(x, "y", weights="w", data=chunk)
    return stream.fit()


def check_linear(case, chunks, apart):
    x, options = case
    function = nf.polynomial if "degree" in options else nf.least_squares
    whole = function(x, "y", data=FRAME, weights="w", **options)
    fit = streamed(lambda: nf.LeastSquaresStream(**options), x, chunks, apart)
    assert (type(fit), fit.names, fit.n_dropped) == (type(whole), whole.names, whole.n_dropped)
    for member in ("coef", "stderr", "sigma", "r2", "aic"):
        assert_allclose(getattr(fit, member), getattr(whole, member), rtol=1e-9)
    assert_allclose(fit.interval(FRAME), whole.interval(FRAME), atol=1e-9)


def check_local(case, chunks, apart):
    x, options = case
    whole = nf.smooth(x, "y", data=FRAME, weights="w", **options)
    fit = streamed(lambda: nf.SmoothStream(**options), x, chunks, apart)
    assert (fit.n_used, fit.n_dropped) == (whole.n_used, whole.n_dropped)
    assert_array_equal(fit.bandwidth, whole.bandwidth)
    assert_allclose(fit.predict(FRAME), whole.predict(FRAME), atol=1e-9, rtol=0)
    slopes = whole.coefficients(FRAME).dropna()
    assert (abs(fit.coefficients(FRAME).dropna() - slopes).max() < 1e-7 * abs(slopes).max()).all()


@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize("order", ["given", "rising", "falling"])
@pytest.mark.parametrize("case", LINEAR + LOCAL, ids=str)
def test_a_stream_is_the_fit_in_memory(case, order, apart):
    check = check_linear if case in LINEAR else check_local
    check(case, cut(order, [1, 2, 5, 100, 100, 333, 599]), apart)


@given(
    st.sampled_from(LINEAR + LOCAL),
    st.lists(st.integers(0, ROWS), max_size=8),
    st.booleans(),
    st.randoms(),
)
def test_any_cuts_in_any_order(case, cuts, apart, random):
    chunks = cut("rising", cuts)
    random.shuffle(chunks)
    (check_linear if case in LINEAR else check_local)(case, chunks, apart)


STARTS = pytest.mark.parametrize("start", [nf.LeastSquaresStream, lambda: nf.SmoothStream(1.0)])


@STARTS
def test_arrays_with_empty_and_missing_chunks(start, rng):
    x, y = rng.normal(size=(200, 2)), rng.normal(size=200)
    stream = start().update([], []).update(np.full((3, 2), np.nan), y[:3])
    stream.update(x[:4], [None] * 4).update(x[:2], y[:2], [0, 0]).update(x[:0], y[:0])
    with pytest.raises(nf.InputError, match="No rows"):
        stream.fit()
    stream.update(np.asfortranarray(x[::2]), y[::2]).update(x[1::2].tolist(), y[1::2, None])
    assert (stream.n_used, stream.n_dropped) == (200, 7)
    assert_allclose(stream.fit().predict(x[:9]), start().update(x, y).fit().predict(x[:9]))


@STARTS
@pytest.mark.parametrize(
    ("chunk", "words"),
    [
        ((np.array([1.0, np.inf]), np.ones(2)), "inf in row 1"),
        (([1, 2], [1, np.inf]), "inf in row 1"),
        (([1, 2], [1, 2], [1, -1]), "negative"),
        (([1, 2], [1]), "lengths"),
        (([[1, 2]], [1]), "earlier rows"),
        (([1, 2], np.ones((2, 2))), "one response"),
        ((["a", "b"], [1, 2]), "text"),
        ((FRAME.day.to_numpy(), FRAME.y), "date|duration"),
        ((FRAME.b, FRAME.y), "same columns"),
    ],
)
def test_a_failed_update_changes_nothing(start, chunk, words):
    stream = start().update(FRAME.a, FRAME.y)
    before = pickle.dumps(stream)
    with pytest.raises(nf.InputError, match=words):
        stream.update(*chunk)
    assert pickle.dumps(stream) == before


@STARTS
def test_merge_changes_only_its_own_stream_and_fits_stay(start):
    a, b = (start().update("a", "y", data=part) for part in (FRAME[:300], FRAME[300:]))
    early, count = a.fit(), b.n_used
    value = early.predict(3.0)
    assert a.merge(b) is a
    assert (b.n_used, early.predict(3.0)) == (count, value)
    assert_allclose(a.fit().predict(3.0), start().update(FRAME.a, FRAME.y).fit().predict(3.0))


@STARTS
def test_threads_may_share_a_stream(start):
    stream = start()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: stream.update(FRAME.a, FRAME.a), range(40)))
    assert stream.n_used == 40 * ROWS


@STARTS
def test_columns_match_by_name_across_libraries(start):
    stream = start().update(FRAME[["a", "b"]][:300], FRAME.y[:300])
    stream.update(["b", "a"], "y", data=pl.from_pandas(FRAME[["y", "a", "b"]][300:]))
    whole = start().update(["a", "b"], "y", data=FRAME).fit()
    assert_allclose(stream.fit().predict(FRAME), whole.predict(FRAME), atol=1e-9)


@STARTS
def test_size_does_not_grow_with_the_rows(start, rng):
    stream, sizes = start(), []
    for rows in (1_000, 100_000):
        sizes.append(len(pickle.dumps(stream.update(*rng.uniform(0, 10, (2, rows))))))
    assert sizes[1] < sizes[0] + 100


@pytest.mark.parametrize("case", [LINEAR[3], LINEAR[10], LOCAL[2], LOCAL[6], LOCAL[7]], ids=str)
def test_fits_save_and_load(case, tmp_path):
    SWITCH.turn_on()  # bits are equal only within one engine, and these fits would turn midway
    start = nf.LeastSquaresStream if case in LINEAR else nf.SmoothStream
    fit = streamed(lambda: start(**case[1]), case[0], cut("falling", [200, 400]), apart=True)
    fit.save(tmp_path / "fit")
    for copy in (nf.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit))):
        assert (type(copy), copy.summary()) == (type(fit), fit.summary())
        assert_array_equal(copy.predict(FRAME), fit.predict(FRAME))


def test_a_streamed_smooth_says_what_it_lacks_and_warns_far_away():
    fit = nf.SmoothStream("20d").update("day", "y", data=FRAME).fit()
    used = FRAME.dropna(subset="y").day
    assert list(fit.x_range["day"]) == [used.min(), used.max()]
    assert "20 days" in fit.summary()
    for ask in (lambda: fit.sigma, lambda: fit.fitted, lambda: fit.interval(used)):
        with pytest.raises(nf.InputError, match="rows"):
            ask()
    with pytest.warns(nf.FitWarning, match="too far"):
        assert FRAME.y.min() < fit.predict("2100-01-01") < FRAME.y.max()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: nf.SmoothStream("auto"), "numeric bandwidth"),
        (lambda: nf.SmoothStream(None), "numeric bandwidth"),
        (lambda: nf.SmoothStream(-1), "above 0"),
        (
            lambda: nf.SmoothStream(1).update(np.eye(4) + np.arange(4)[:, None], np.ones(4)),
            "1 to 3",
        ),
        (lambda: nf.SmoothStream(1).update(FRAME.day, FRAME.y), "duration"),
        (lambda: nf.SmoothStream(1).merge(nf.SmoothStream(2)), "same"),
        (lambda: nf.SmoothStream(1).merge(nf.LeastSquaresStream()), "merges only"),
        (lambda: nf.LeastSquaresStream(ridge="auto"), "pass that number"),
        (lambda: nf.LeastSquaresStream().merge(nf.LeastSquaresStream(degree=2)), "degree"),
        (lambda: nf.LeastSquaresStream(degree=2).update(FRAME.site, FRAME.y), "degree 1"),
        (lambda: nf.LeastSquaresStream(intercept=False).update(FRAME.day, FRAME.y), "origin"),
        (lambda: nf.LeastSquaresStream().update({"s": ["a", "a"]}, [1, 2]).fit(), "one level"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(nf.InputError, match=words):
        call()


def test_dates_with_and_without_a_zone_do_not_mix():
    stream = nf.LeastSquaresStream().update(FRAME.instant, FRAME.y)
    with pytest.raises(nf.InputError, match="time zone"):
        stream.update(FRAME.instant.dt.tz_localize(None), FRAME.y)


@pytest.mark.parametrize("degree", [3, 4, 6])
@pytest.mark.parametrize("far", [1e4, 1e9, -1e12])
def test_a_polynomial_is_right_at_a_far_row(far, degree, rng):
    x = rng.random(300)
    x[7] = far
    y = np.sin(6 * x) + 0.3 * rng.normal(size=300)
    stream = nf.LeastSquaresStream(degree=degree)
    for rows in np.array_split(np.arange(300), 3):
        stream.update(x[rows], y[rows])
    assert_allclose(stream.fit().predict(x), nf.polynomial(x, y, degree=degree).fitted, atol=1e-8)
