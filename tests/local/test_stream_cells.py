"""Flags, constant and collinear columns in a streamed smooth."""

import pickle

import numpy as np
import oracle
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import nearfit as nf
from nearfit.errors import HeldWarnings

EXTRAS = {
    "flag": lambda x, k: [k % 2],
    "step": lambda x, k: [x[:, 0] > 0.5],
    "two flags": lambda x, k: [k % 2, 5 - 3 * (k // 2)],
    "one-hot": lambda x, k: [k == level for level in range(4)],
    "constant": lambda x, k: [np.full(len(k), 7.0)],
    "collinear": lambda x, k: [32 - 1.8 * x[:, 0]],
    "all": lambda x, k: [k % 2, 0.4 * x[:, 0] + 1, np.ones(len(k))],
}
# Each looks like a simpler kind in the rows of low x.
TURNCOATS = {
    "constant, then a flag": lambda x, k: [(x[:, 0] > 0.5) * (k % 2)],
    "a flag, then more": lambda x, k: [np.where(x[:, 0] > 0.7, k / 3, k % 2)],
    "a flag of other values": lambda x, k: [(k % 2 + (x[:, 0] > 0.5)) / 2],
    "collinear, then not": lambda x, k: [x[:, 0] + (x[:, 0] > 0.3) * np.sin(1e3 * x[:, 0]) / 3],
    "two lines": lambda x, k: [np.where(k < 2, x[:, 0], 1 - x[:, 0])],
}


def table(kind, rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    x, level = rng.random((rows, columns)), rng.integers(0, 4, rows)
    y = np.sin(5 * x[:, 0] + level) + x[:, -1] + 0.2 * rng.normal(size=rows)
    first, *rest = (EXTRAS | TURNCOATS)[kind](x, level)
    ends = [first, x] if "collinear" not in kind else [x, first]
    return np.column_stack([*ends, *rest]).astype(float), y, rng.uniform(0.5, 2, rows), x, level


def streamed(x, y, w, chunks, **settings):
    stream = nf.SmoothStream(**settings)
    for rows in chunks:
        stream.update(x[rows], y[rows], w[rows])
    return stream.fit()


def by_formula(x, y, w, queries, bandwidth):
    """Degree 1. The value is the same for every solution, wherever the rows determine it."""
    values = []
    for query in queries:
        roots = np.sqrt(w) * np.exp(-0.25 * np.square((x - query) / bandwidth).sum(axis=1))
        design = np.column_stack([np.ones(len(x)), x - query])
        values.append(np.linalg.lstsq(design * roots[:, None], y * roots, rcond=1e-11)[0][0])
    return values


@pytest.mark.parametrize("kind", EXTRAS)
@pytest.mark.parametrize(
    ("columns", "bandwidth", "degree"),
    [(1, 0.05, 1), (1, 0.3, 0), (1, 0.3, 2), (1, 0.15, 3), (2, 0.1, 1), (2, 0.4, 2), (1, 50.0, 1)],
)
def test_cells_give_the_fit_in_memory(kind, columns, bandwidth, degree):
    x, y, w, free, _ = table(kind, 900, columns)
    settings = {"bandwidth": bandwidth, "degree": degree}
    fit = streamed(x, y, w, np.split(free[:, 0].argsort(), [2, 40, 41, 400, 899]), **settings)
    with HeldWarnings():
        expected = nf.smooth(x, y, weights=w, **settings).predict(x[:80])
    assert_allclose(fit.predict(x[:80]), expected, rtol=0, atol=1e-9 * np.ptp(y))
    [patch] = fit._model.patches
    assert len(patch.free) == columns
    assert_allclose([*fit.x_range.values()], np.column_stack([x.min(axis=0), x.max(axis=0)]))


@given(
    kind=st.sampled_from([*EXTRAS, *TURNCOATS]),
    cuts=st.lists(st.integers(0, 300), max_size=6),
    bandwidth=st.sampled_from([0.1, 0.3, 2.0]),
    by_level=st.booleans(),
    seed=st.integers(0, 99),
)
def test_any_chunks_merge_in_any_order(kind, cuts, bandwidth, by_level, seed):
    x, y, w, free, level = table(kind, 300, 1, seed)
    chunks = np.split((free[:, 0] + by_level * level).argsort(), sorted([*cuts, 1, 3, 60]))
    parts = [nf.SmoothStream(bandwidth).update(x[rows], y[rows], w[rows]) for rows in chunks]
    rng = np.random.default_rng(seed)
    while len(parts) > 1:
        rng.shuffle(parts)
        parts.append(parts.pop().merge(pickle.loads(pickle.dumps(parts.pop()))))
    with HeldWarnings() as warnings:
        found = parts[0].fit().predict(x[:20])
    assert not warnings
    assert_allclose(found, by_formula(x, y, w, x[:20], bandwidth), rtol=0, atol=1e-8)


@pytest.mark.parametrize("kind", ["flag", "two flags", *TURNCOATS])
@pytest.mark.parametrize("columns", [1, 2])
def test_slopes_and_queries_between_cells_equal_the_formula(kind, columns):
    x, y, w, free, level = table(kind, 500, columns)
    order = (level if kind == "two lines" else free[:, 0]).argsort()
    fit = streamed(x, y, w, np.array_split(order, 5), bandwidth=0.8)
    queries = x[:12] + np.linspace(0, 0.3, 12)[:, None] * np.cos(np.arange(x.shape[1]))
    options = {"kernel": "gaussian", "bandwidth": 0.8, "degree": 1, "weights": w}
    expected = oracle.coefficients(x, y, queries, **options)
    assert_allclose(fit.predict(queries), expected[:, 0], atol=1e-9)
    assert_allclose(fit.derivative(queries), expected[:, 1:], atol=1e-8)


@pytest.mark.parametrize("kind", EXTRAS)
@pytest.mark.parametrize(("bandwidth", "degree"), [(0.06, 1), (0.3, 1), (0.3, 2)])
def test_slopes_equal_those_in_memory(kind, bandwidth, degree):
    x, y, w, *_ = table(kind, 600, 1)
    settings = {"bandwidth": bandwidth, "degree": degree}
    found = streamed(x, y, w, np.array_split(np.arange(600), 3), **settings).derivative(x[:20])
    with HeldWarnings():
        expected = nf.smooth(x, y, weights=w, **settings).derivative(x[:20])
    if kind == "step" and bandwidth < 0.1:  # the other level's rows are out of the sums' reach
        is_far = abs(x[:20, 1] - 0.5) > 4 * bandwidth
        expected[is_far & (found[:, 0] == 0), 0] = 0
    assert_allclose(found, expected, atol=1e-7)


def test_a_column_a_hair_off_a_line_is_not_a_copy(rng):
    a = rng.random(400)
    x = np.column_stack([a, 2 * a + 1e-2 * rng.normal(size=400)])
    y = 100 * (x[:, 1] - 2 * a)
    assert_allclose(nf.SmoothStream([0.1, 1e12]).update(x, y).fit().predict(x), y, atol=1e-7)


@pytest.mark.parametrize("scale", [1e-12, 1e150])
def test_units_do_not_matter(scale):
    x, y, w, *_ = table("all", 400, 1)
    chunks = np.array_split(np.arange(400), 3)
    plain = streamed(x, y, w, chunks, bandwidth=0.3, degree=2)
    scaled = streamed(x * scale, y, w, chunks, bandwidth=0.3 * scale, degree=2)
    assert_allclose(scaled.predict(x * scale), plain.predict(x), atol=1e-9)
    assert_allclose(scaled.derivative(x * scale) * scale, plain.derivative(x), atol=1e-7)


def test_dates_that_arrive_latest_first(rng):
    days = np.repeat(np.arange(60), 10)
    frame = pd.DataFrame({"day": np.datetime64("2020-01-01") + days, "age": days + 0.5})
    frame["flag"], frame["y"] = np.arange(600) % 2, np.sin(days / 9) + rng.normal(size=600)
    columns, sizes = ["day", "flag", "age"], ["4d", 0.4, 9.0]
    stream = nf.SmoothStream(sizes)
    for start, stop in (590, 600), (570, 590), (200, 570), (10, 200), (0, 10):
        stream.update(columns, "y", data=frame[start:stop])
    with HeldWarnings():
        expected = nf.smooth(columns, "y", data=frame, bandwidth=sizes).fitted
    assert_allclose(stream.fit().predict(frame), expected, atol=1e-8)


@pytest.mark.parametrize("bandwidth", [0.02, 0.3])
def test_a_far_query_takes_the_nearest_data_of_its_own_cell(bandwidth):
    x = np.column_stack([np.linspace(0, 9, 900), np.arange(900) % 2])
    fit = nf.SmoothStream(bandwidth).update(x, 10 * x[:, 1] + (x[:, 0] > 4)).fit()
    with pytest.warns(nf.FitWarning, match="4 of 4 windows"):
        found = fit.predict([[-30, 0], [-30, 1], [40, 1], [4e300, 1e300]])
    assert_allclose(found, [0, 10, 11, 11], atol=1e-6)


@pytest.mark.parametrize("kind", ["one-hot", "all", "collinear, then not"])
def test_cells_are_saved(kind, tmp_path):
    x, y, w, free, _ = table(kind, 300, 1)
    fit = streamed(x, y, w, np.array_split(free[:, 0].argsort(), 5), bandwidth=0.2)
    fit.save(tmp_path / "fit.nearfit")
    assert_allclose(nf.load(tmp_path / "fit.nearfit").predict(x), fit.predict(x), atol=1e-12)


def test_limits_are_refused_and_change_nothing(rng):
    x = np.column_stack([rng.random((200, 3)), np.arange(200) % 2])
    stream = nf.SmoothStream(1.0).update(x, x[:, 0])
    with pytest.raises(nf.InputError, match="more than two values, and x has 4"):
        stream.update(x + np.eye(4)[3], x[:, 0])
    assert_allclose(stream.fit().predict(x[:5]), x[:5, 0], atol=1e-9)
    with pytest.raises(nf.InputError, match="up to 64 combinations"):
        nf.SmoothStream(1.0).update(rng.integers(0, 2, (900, 7)), np.ones(900))
    with pytest.raises(nf.InputError, match=r"site holds labels.*a 0/1 column for each"):
        nf.SmoothStream(1.0).update(pd.DataFrame({"a": [1, 2, 3], "site": [*"aab"]}), [1, 2, 3])
