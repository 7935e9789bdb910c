"""Every part of a request to the engine for several columns, on each of its paths."""

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nearfit.engine.interface import LOST, Request, Window, answers, ask, stack_channels
from nearfit.engine.space.engine import SpaceEngine
from nearfit.engine.space.labels import label
from nearfit.engine.terms import monomials

PATHS = {
    "direct": (700, "tricube", 3.0, 1e5),
    "direct gaussian": (700, "gaussian", 1.0, 1e5),
    "boxes": (4000, "gaussian", 1.0, 1e5),
    "careful": (700, "gaussian", 1.0, 0.0),
}


def run(x, window, request, queries, responses, weights=None, noises=()):
    engine = SpaceEngine(x, window)
    weights = np.ones(len(x)) if weights is None else weights
    source = engine.load(stack_channels(weights, responses, noises)[:, engine.order], request)
    return engine.fit(engine.place(queries), source, request)


def operator(offsets, weights, powers):
    design = (offsets[:, None, :] ** powers).prod(axis=2)
    return np.linalg.pinv(design * np.sqrt(weights)[:, None]) * np.sqrt(weights)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("scale", [(1.0, 1.5), (1.0, np.inf)])
@pytest.mark.parametrize("powers", [monomials(2, 4), monomials(2, 2)[[0, 1, 2, 4, 5]]])
@pytest.mark.parametrize("is_tied", [False, True])
def test_answers_influence_and_standard_errors(path, scale, powers, is_tied, rng):
    rows, kernel, size, worst_condition = PATHS[path]
    x = rng.uniform(0, 10, (rows, 2))
    if is_tied:
        x[rows // 2 :] = x[: rows // 2]
    responses, noises = rng.normal(size=(3, rows)), rng.uniform(size=(2, rows))
    weights = rng.uniform(size=rows) * (rng.random(rows) < 0.9)
    asked = [(0, len(powers)), (4, len(powers)), (0, 1), (2, 3)]
    request = Request(powers, answers(asked), 3, worst_condition)
    fits = run(x, Window(kernel, size, scale=scale), request, None, responses, weights, noises)
    assert (fits.degree == powers[-1].sum()).all()
    for row in [*np.flatnonzero(weights)[:6], np.flatnonzero(weights)[-1]]:
        offsets, near = oracle.window(x, x[row], kernel=kernel, bandwidth=size * np.array(scale))
        for answer, (term, used) in enumerate(asked):
            shares = operator(offsets, near * weights, powers[:used])[term]
            found = [part[answer, ..., row] for part in fits[:3]]
            expected = responses @ shares, shares[row] / weights[row], (noises @ shares**2) ** 0.5
            for ours, theirs in zip(found, expected, strict=True):
                np.testing.assert_allclose(ours, theirs, rtol=1e-8, atol=1e-10)


@given(
    shape=st.sampled_from(oracle.SHAPES),
    rows=st.sampled_from([1, 7, 65, 3000]),
    columns=st.sampled_from([2, 3, 9]),
    share=st.sampled_from([0, 0.002, 0.3, 1]),
    least=st.sampled_from([0.0, 0.4]),
)
def test_sizes_reach_the_kth_neighbour(shape, rows, columns, share, least):
    rng = np.random.default_rng(rows)
    x = np.column_stack([oracle.draw_x(shape, rows, rng) for _ in range(columns)])
    x[: rows // 10] = x[0]
    scale, count = np.array([1.0] * (columns - 1) + [3.0]), max(int(share * rows), 1)
    queries = np.vstack([x[-200:], x[:1], x[:20] + 5 * rng.normal(size=x[:20].shape)])
    distances = np.linalg.norm((queries[:, None] - x) / scale, axis=2)
    sizes = np.maximum(1.3 * np.sort(distances, axis=1)[:, count - 1], least)
    window = Window("uniform", least, count, 1.3, tuple(scale))
    fits = run(x, window, ask(columns, 0), queries, [np.ones(rows)])
    inside = (distances <= sizes[:, None] * (1 + 1e-14)).sum(axis=1)
    np.testing.assert_allclose(1 / fits.influence[0], inside)


@pytest.mark.parametrize("rows", [300, 3000])
def test_a_window_without_weight_is_lost_but_a_gaussian_finds_some(rows, rng):
    x, y = rng.uniform(0, 10, (rows, 2)), np.full(rows, 5.0)
    weights, queries = 1.0 * (x[:, 0] > 7), np.array([[1.0, 5.0], [-9.0, 5.0], [9.0, 5.0]])
    fits = run(x, Window("tricube", 2.0), ask(2, 1), queries, [y], weights)
    np.testing.assert_array_equal(fits.degree, [LOST, LOST, 1])
    np.testing.assert_allclose(fits.estimate[0, 0], [np.nan, np.nan, 5])
    fits = run(x, Window("gaussian", 0.1), ask(2, 0), queries, [y], weights)
    np.testing.assert_allclose(fits.estimate[0, 0], 5)
    fits = run(x, Window("gaussian", 0.5), ask(2, 1), queries, [y], 0 * weights)
    np.testing.assert_array_equal(fits.degree, LOST)


def test_an_empty_window_takes_all_its_nearest_rows():
    x, y = np.array([[0.0, 0], [0, 0], [4, 0], [4, 9]]), np.array([1.0, 2, 6, 100])
    fits = run(x, Window("tricube", 0.5), ask(2, 0), np.array([[1.0, 1], [2, 1]]), [y])
    np.testing.assert_allclose(fits.estimate[0, 0], [1.5, 3])


def test_no_queries(rng):
    x = rng.normal(size=(10, 2))
    assert run(x, Window("gaussian", 1.0), ask(2, 1), x[:0], [x[:, 0]]).estimate.shape == (1, 1, 0)


@pytest.mark.parametrize("levels", [2, 300])
def test_labels_number_the_distinct_rows(levels, rng):
    rows = rng.integers(levels, size=(20_000, 2)) * rng.choice([-1.0, 1.0], (20_000, 2))
    labels, numbers = label(rows)
    np.testing.assert_array_equal(labels.keys[numbers], rows)
    assert len(labels.keys) == len(set(map(tuple, rows)))
