"""The engine for several columns, against the textbook formula."""

import numpy as np
import oracle
import pytest

from nearfit.local.engine import LOST, Request, Window, ask, stack_channels
from nearfit.local.smooth import fixed_window, span_window
from nearfit.local.space.engine import SpaceEngine
from nearfit.local.terms import monomials, term_count


def draw(shape, n, columns, rng):
    x = np.column_stack([oracle.draw_x(shape, n, rng) for _ in range(columns)])
    return x, np.sin(x - x.min(axis=0)).sum(axis=1) + 0.3 * rng.normal(size=n)


def queries_around(x, rng, count=12):
    """Rows, points in the gaps between them, and points a little outside."""
    low, extent = x.min(axis=0), np.ptp(x, axis=0)
    anywhere = low + extent * rng.uniform(-0.05, 1.05, (count, x.shape[1]))
    return np.vstack([x[:count], anywhere])


def window_for(x, kernel, bandwidth=None, span=None):
    if span is None:
        return fixed_window(kernel, list(bandwidth * np.ones(x.shape[1])), 0.0)
    return span_window(kernel, span, x, 0.0)


def run(x, window, request, queries, responses, weights=None, noises=(), n_jobs=None):
    engine = SpaceEngine(x, window, n_jobs)
    weights = np.ones(len(x)) if weights is None else weights
    source = engine.load(stack_channels(weights, responses, noises)[:, engine.order], request)
    return engine.fit(engine.place(queries), source, request)


def assert_close(found, expected, tolerance):
    known = np.isfinite(expected)
    assert known.mean() > 0.25
    assert np.isfinite(found).all()
    np.testing.assert_allclose(found[known], expected[known], rtol=1e-9, atol=tolerance)


@pytest.mark.parametrize("kernel", oracle.KERNELS)
@pytest.mark.parametrize("shape", oracle.SHAPES)
@pytest.mark.parametrize(("columns", "degree"), [(2, 0), (2, 1), (2, 3), (3, 2), (6, 1)])
@pytest.mark.parametrize("by_span", [False, True])
def test_values_match_the_oracle(kernel, shape, columns, degree, by_span, rng):
    x, y = draw(shape, 900, columns, rng)
    weights, queries = rng.uniform(0.1, 1, len(x)), queries_around(x, rng)
    width = 0.3 if kernel == "gaussian" else 0.77
    size = {"span": 0.3} if by_span else {"bandwidth": width * columns**0.5 * x.std(axis=0)}
    fits = run(x, window_for(x, kernel, **size), ask(columns, degree), queries, [y], weights)
    expected = oracle.predict(
        x, y, queries, kernel=kernel, degree=degree, weights=weights, worst_condition=1e4, **size
    )
    assert_close(fits.estimate[0, 0], expected, 1e-9 * np.ptp(y))
