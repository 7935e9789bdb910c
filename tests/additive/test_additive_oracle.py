"""Additive fits against dense matrices over the rows, written out from the definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

import nearfit as nf
from nearfit.methods.additive.bases import Knots
from nearfit.methods.average.spline import locate
from nearfit.smoothing.equivalent import equivalent_kernels


def local_lines(x, weights, bandwidth=None, span=None, period=None):
    """The smoother matrix of one or two columns."""
    x, rows = x.reshape(len(x), -1), []
    for point in x:
        offsets = x - point
        offsets = (offsets + period / 2) % period - period / 2 if period else offsets
        distance = np.linalg.norm(offsets, axis=1)
        if span:
            near = (1 - (distance / np.sort(distance)[int(span * len(x)) - 1]) ** 3).clip(0) ** 3
        else:
            near = np.exp(-0.5 * (distance / bandwidth) ** 2)
        root = np.sqrt(near * weights)
        rows.append(np.linalg.pinv(root[:, None] * np.c_[np.ones(len(x)), offsets])[0] * root)
    return np.array(rows)


def projection(columns, weights):
    design, root = np.column_stack([np.ones(len(weights)), *columns]), np.sqrt(weights)
    return design @ np.linalg.pinv(root[:, None] * design) * root


def backfitted(smoothers, own_lines, straight, weights):
    """The matrices that take y to the straight part and to each bend, by sweeping to the end."""
    eye = np.eye(len(weights))
    steps = [projection(straight, weights)]
    steps += [
        (eye - projection(own, weights)) @ s for s, own in zip(smoothers, own_lines, strict=True)
    ]
    parts = np.zeros((len(steps), *eye.shape))
    for _ in range(300):
        for place, step in enumerate(steps):
            parts[place] = step @ (eye - parts.sum(axis=0) + parts[place])
    return parts


@pytest.fixture
def table(rng):
    shared = rng.normal(size=(120, 1))
    x = expit(shared + rng.normal(size=(120, 3)))
    return x, np.sin(5 * x[:, 0]) + x[:, 1] ** 2 - x[:, 2], rng.uniform(0.5, 2, 120)


def test_fixed_sizes_solve_the_backfitting_equations(table, rng):
    x, truth, weights = table
    y = truth + rng.normal(size=120) * 0.2 / np.sqrt(weights)
    terms = [nf.term(0, bandwidth=0.1), nf.term(1, span=0.6), nf.term(2, linear=True)]
    fit = nf.additive(x, y, terms=terms, weights=weights)
    smoothers = local_lines(x[:, 0], weights, 0.1), local_lines(x[:, 1], weights, span=0.6)
    parts = backfitted(smoothers, [[x[:, 0]], [x[:, 1]]], x.T, weights)
    hat = parts.sum(axis=0)
    assert_allclose(fit.fitted, hat @ y, atol=2e-3)
    assert_allclose(fit.leverage, hat.diagonal(), rtol=0.02)
    assert fit.edf == pytest.approx(hat.trace(), rel=2e-3)
    assert fit.table()["edf"].sum() == pytest.approx(fit.edf - 1)
    left = np.eye(120) - hat
    sigma = np.sqrt(weights @ (left @ y) ** 2 / (weights @ left**2 @ (1 / weights)))
    assert fit.sigma == pytest.approx(sigma, rel=2e-3)
    assert_allclose(fit.interval().se, sigma * np.sqrt(hat**2 @ (1 / weights)), rtol=0.01)
    slope = np.linalg.pinv(np.c_[np.ones(120), x])[1] @ parts[0]
    first = np.outer(x[:, 0], slope) + parts[1]
    first -= weights @ first / weights.sum()
    assert_allclose(fit.effect("x0").fit, first @ y, atol=2e-3)
    assert_allclose(fit.effect("x0").se, sigma * np.sqrt(first**2 @ (1 / weights)), rtol=0.01)


def test_a_surface_and_a_periodic_term_solve_them_too(table, rng):
    x, truth, _ = table
    y, ones = truth + x[:, 0] * x[:, 1] + rng.normal(0, 0.2, 120), np.ones(120)
    terms = [nf.term(0, 1, bandwidth=0.2), nf.term(2, period=0.5, bandwidth=0.04)]
    smoothers = local_lines(x[:, :2], ones, 0.2), local_lines(x[:, 2], ones, 0.04, period=0.5)
    hat = backfitted(smoothers, [x.T[:2], []], x.T[:2], ones).sum(axis=0)
    assert_allclose(nf.additive(x, y, terms=terms).fitted, hat @ y, atol=5e-3)


def test_cells_of_many_rows_change_little(rng):
    x = rng.uniform(size=20_000)
    y = np.sin(9 * x) + rng.normal(0, 0.3, len(x))
    local = nf.smooth(x, y, bandwidth=0.05).fitted
    expected = local + np.polyval(np.polyfit(x, y - local, 1), x)
    assert_allclose(
        nf.additive(x, y, terms=[nf.term(0, bandwidth=0.05)]).fitted, expected, atol=1e-3
    )


def test_straight_terms_are_least_squares(table, rng):
    x, truth, weights = table
    data = {"a": x[:, 0], "b": x[:, 0] + 1e-4 * x[:, 1], "g": rng.choice(list("uvw"), 120)}
    data["y"] = truth + (data["g"] == "u") + rng.normal(size=120)
    fit = nf.additive([nf.term(c, linear=True) for c in "abg"], "y", data=data, weights=weights)
    line = nf.least_squares(list("abg"), "y", data=data, weights=weights)
    for kind in "confidence", "prediction":
        assert_allclose(fit.interval(data, kind=kind), line.interval(data, kind=kind), atol=2e-5)
    assert_allclose(fit.leverage, line.leverage, rtol=1e-4)
    assert_allclose(fit.table()["f"][:2], (line.coef / line.stderr)[1:3] ** 2, rtol=1e-3)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_straight_terms_solve_the_adjusted_score_equations(family, table, rng):
    x, truth, sizes = table
    design, is_count = np.c_[np.ones(120), x], family == "poisson"
    y = rng.poisson(sizes * np.exp(truth)) if is_count else rng.random(120) < expit(truth)
    options = {"exposure": sizes} if is_count else {}
    coef = np.zeros(4)
    for _ in range(100):
        mu = sizes * np.exp(design @ coef) if is_count else expit(design @ coef)
        variance = mu if is_count else mu * (1 - mu)
        inverse = np.linalg.inv(design.T * variance @ design)
        firth = variance * (design @ inverse * design).sum(axis=1) * (0.5 if is_count else 0.5 - mu)
        coef += inverse @ design.T @ (y - mu + firth - variance * firth.sum() / variance.sum())
    terms = [nf.term(column, linear=True) for column in range(3)]
    fit = nf.additive(x, y, terms=terms, family=family, **options)
    assert_allclose(fit.fitted, mu, rtol=1e-4)
    se = fit.dispersion**0.5 * variance * np.sqrt((design @ inverse * design).sum(axis=1))
    assert_allclose(fit.interval().se, se, rtol=1e-3)


def test_equivalent_kernels_are_rows_of_the_weighted_pseudoinverse(rng):
    offsets, weights = rng.normal(size=(2, 3, 20)), rng.random((3, 20))
    for terms, kernels in zip((3, 6), equivalent_kernels(offsets, weights, 2), strict=True):
        for a, b, root, kernel in zip(*offsets, np.sqrt(weights), kernels, strict=True):
            design = np.c_[np.ones(20), a, b, a * a, a * b, b * b][:, :terms]
            assert_allclose(kernel, np.linalg.pinv(root[:, None] * design)[0] * root, atol=1e-12)


@pytest.mark.parametrize("period", [0.0, 12.0])
@pytest.mark.parametrize("order", range(4))
def test_a_design_gives_the_spline_and_its_derivatives(period, order, rng):
    basis = Knots(np.array([0, 1, 2.5, 3, 7, 8, 12.0]), period)
    values, x = rng.normal(size=len(basis.nodes)), rng.uniform(-5, 20, 200)
    expected = basis.spline(values).at(x, order)
    assert_allclose(basis.design(x[:, None], order) @ values, expected, atol=1e-11)


@given(st.lists(st.floats(-1e300, 1e300), min_size=1, max_size=30), st.integers(0, 9))
def test_locate_is_a_search(edges, seed):
    edges, rng = np.sort(edges), np.random.default_rng(seed)
    near = rng.choice(edges, 2000)
    x = np.concatenate([near, np.nextafter(near, -np.inf), near * rng.uniform(-2, 2, 2000)])
    assert (locate(edges, x) == edges.searchsorted(x, "right")).all()
