import pickle
import re

import numpy as np
import pytest
from linear.oracle import assert_close, monomials, plane

import nearfit as nf
from nearfit.linear.descent import METHODS, DescentOptions, partial_descent
from nearfit.model import Sample


def cost(fit, weights=1.0):
    penalty = fit.ridge * np.sum(fit.coef[1:] ** 2)
    return (np.sum(weights * fit.residuals**2) + penalty) / 2 / len(fit.residuals)


def awkward(rng, shape):
    x = rng.normal(size=(3 if shape == "three rows" else 500, 1 if shape == "three rows" else 9))
    if shape == "correlated":
        x = 0.95**0.5 * rng.normal(size=(500, 1)) + 0.05**0.5 * x
    if shape == "heavy-tailed":
        x = np.exp(2.5 * x)
    if shape == "years":
        x = rng.uniform(1990, 2025, (500, 1)) ** [1, 2]
    x = x * 10.0 ** rng.uniform(-3, 4, x.shape[1]) + (1e14 if shape == "offset" else 0)
    signal = (x - x[0]) @ (rng.normal(size=x.shape[1]) / np.maximum(x.std(axis=0), 1e-3))
    return x, 1e6 + 1e5 * signal + 1e4 * rng.normal(size=len(x))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", ["unscaled", "correlated", "heavy-tailed", "years", "three rows"])
@pytest.mark.parametrize("ridge", [0.0, 30.0])
def test_defaults_reach_the_closed_form(rng, method, shape, ridge):
    x, y = awkward(rng, shape)
    weights = rng.uniform(0.1, 3, len(y))
    fit = nf.gradient_descent(x, y, method=method, ridge=ridge, weights=weights)
    best = cost(nf.least_squares(x, y, ridge=ridge, weights=weights), weights)
    assert fit.converged and np.all(np.diff(fit.history) <= 0)
    assert cost(fit, weights) == pytest.approx(best, rel=1e-11 if method == "batch" else 2e-8)
    assert fit.history[-1] == pytest.approx(cost(fit, weights), rel=1e-9)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("offset", "scale"), [(1e14, 1), (0, 1e-12), (0, 1e150)])
def test_units_do_not_matter(rng, method, offset, scale):
    x, y = (np.round(8 * values) / 8 for values in plane(rng))
    plain, fit = (
        nf.gradient_descent(x * s + o, y * s + o, method=method)
        for o, s in ((0, 1), (offset, scale))
    )
    assert len(fit.history) == len(plain.history)
    assert_close(fit.coef[1:], plain.coef[1:], 1e-9)


@pytest.mark.parametrize(("method", "size"), [("batch", 50), ("stochastic", 1), ("minibatch", 8)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("width", [2, 8, 11])
def test_textbook_update_step_for_step(rng, method, size, intercept, width):
    (x, y), weights = plane(rng, 50, width), rng.uniform(0.5, 2, 50)
    design, shuffler = monomials(x, 1, intercept), np.random.default_rng(3)
    theta, costs = np.zeros(design.shape[1]), []
    penalty = 2.0 * (np.arange(len(theta)) >= intercept)
    for _ in range(4):
        order = shuffler.permutation(50)
        for start in range(0, 50, size):
            rows = order[start : start + size]
            gradient = weights[rows] * (design[rows] @ theta - y[rows]) @ design[rows] / len(rows)
            theta = theta - 0.01 * (gradient + penalty * theta / 50)
        costs.append((weights @ (design @ theta - y) ** 2 + penalty @ theta**2) / 100)
    options = {"method": method, "batch_size": size, "intercept": intercept, "weights": weights}
    with pytest.warns(nf.FitWarning, match="did not converge in 4 epochs"):
        fit = nf.gradient_descent(
            x,
            y,
            learning_rate=0.01,
            ridge=2.0,
            standardize=False,
            max_epochs=4,
            tol=0,
            seed=3,
            **options,
        )
    assert not fit.converged
    assert_close(fit.coef, theta, 1e-12)
    assert_close(fit.history, costs, 1e-12)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.filterwarnings("ignore::nearfit.FitWarning")
def test_divergence_names_a_stable_rate(rng, method, standardize):
    x, y = awkward(rng, "unscaled")
    options = {"method": method, "standardize": standardize, "max_epochs": 30}
    with pytest.raises(nf.InputError, match="diverges") as error:
        nf.gradient_descent(x, y, learning_rate=3.0, **options)
    stable = float(re.search(r"=(\S+) is stable", str(error.value))[1])
    assert (
        nf.gradient_descent(x, y, learning_rate=stable, **options).history[-1] < np.mean(y**2) / 2
    )


def test_single_rows_can_diverge_where_the_batch_would_not(rng):
    with pytest.raises(nf.InputError, match="diverges"):
        nf.gradient_descent(*plane(rng, 200, 10), method="stochastic", learning_rate=0.5)


def test_the_seed_fixes_the_path(rng):
    x, y = plane(rng)
    a, b, c = (nf.gradient_descent(x, y, method="stochastic", seed=s).coef for s in (1, 1, 2))
    assert np.array_equal(a, b) and not np.array_equal(a, c)


@pytest.mark.parametrize("method", METHODS)
def test_degenerate_data(rng, method):
    x, y = plane(rng)
    assert_close(nf.gradient_descent(x, x @ [1, 2, 3], method=method).coef, [0, 1, 2, 3], 1e-7)
    assert nf.gradient_descent(x, np.full(60, 2.0), method=method).coef.tolist() == [2, 0, 0, 0]
    for columns, response in (np.c_[x, x[:, 0], np.ones(60)], y), (x[:2], y[:2]), (x[:1], y[:1]):
        with pytest.warns(nf.FitWarning, match="rank"):
            fits = (
                nf.gradient_descent(columns, response, method=method),
                nf.least_squares(columns, response),
            )
        assert_close(fits[0].coef, fits[1].coef, 1e-3)


@pytest.mark.parametrize("count", [150_001, 300_001])
def test_one_epoch_is_enough_for_many_sorted_rows(rng, count):
    x, y = plane(rng, count, 3)
    x[:, 0].sort()
    fit = nf.gradient_descent(x, y, method="stochastic", max_epochs=1)
    assert_close(fit.coef, nf.least_squares(x, y).coef, 1e-4)


@pytest.mark.parametrize(
    "option",
    [
        {"method": "newton"},
        {"learning_rate": 0},
        {"batch_size": 0},
        {"max_epochs": 0},
        {"tol": -1},
        {"ridge": "auto"},
        {"seed": -1},
    ],
)
def test_bad_options(rng, option):
    with pytest.raises(nf.InputError, match=next(iter(option))):
        nf.gradient_descent(*plane(rng), **option)


@pytest.mark.parametrize("method", METHODS)
def test_partial_descent_on_sorted_chunks(rng, method):
    x, y = plane(rng, 1000)
    order, state = np.argsort(x[:, 0]), None
    x = x * [1e3, 1, 1e-3] + 50
    for rows in 3 * np.array_split(order, 10):
        state = partial_descent(
            state, Sample(x[rows], y[rows], None), DescentOptions("abc"[: x.shape[1]], method)
        )
    assert_close(state.model.predict(x), nf.least_squares(x, y).fitted, 1e-2)
    assert np.array_equal(pickle.loads(pickle.dumps(state)).coef, state.coef)


def test_partial_descent_with_a_rate_sees_each_chunk_alone(rng):
    (x, y), state, theta = plane(rng), None, np.zeros(4)
    options = {"method": "batch", "learning_rate": 0.1, "standardize": False}
    for rows in np.split(np.arange(60), [1, 20]):
        state, design = (
            partial_descent(
                state,
                Sample(x[rows], y[rows], None),
                DescentOptions("abc"[: x.shape[1]], **options),
            ),
            monomials(x[rows]),
        )
        theta = theta - 0.1 * (design @ theta - y[rows]) @ design / len(rows)
    assert_close(state.coef, theta, 1e-12)
