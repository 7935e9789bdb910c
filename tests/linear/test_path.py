import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import nearfit as nf
from nearfit.estimators import GradientDescentRegressor
from nearfit.linear import epochs

pytestmark = pytest.mark.filterwarnings("ignore:Gradient descent did not converge")


@pytest.fixture
def rows(rng):
    x = rng.uniform(0, 3, (50, 2))
    return x, 1 + x @ [2, -1] + rng.normal(size=50)


def by_hand(x, y, theta, rate, steps):
    design, path = np.column_stack([np.ones(len(y)), x]), []
    for _ in range(steps):
        theta = theta - rate * design.T @ (design @ theta - y) / len(y)
        path.append(theta)
    return np.array(path)


def test_the_path_is_the_textbook_update_from_the_start(rows, tmp_path):
    options = {"learning_rate": 0.1, "standardize": False, "start": [5, -1, 2]}
    fit = nf.gradient_descent(*rows, **options, max_epochs=20)
    assert_allclose(fit.path, by_hand(*rows, np.array([5, -1, 2]), 0.1, 20))
    fit.save(tmp_path / "fit")
    assert_allclose(nf.load(tmp_path / "fit").path, fit.path)
    assert_allclose(GradientDescentRegressor(**options).partial_fit(*rows).coef_, fit.path[0, 1:])


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("method", ["batch", "stochastic", "minibatch"])
def test_path_start_and_history_are_in_the_users_units(rows, method, intercept):
    x, y = rows[0] * [1e3, 1e-3], rows[1] * 1e6
    start = {"x1": 2e9, "x0": -3.0} | ({"intercept": 7e5} if intercept else {})
    fit = nf.gradient_descent(x, y, method=method, start=start, intercept=intercept)
    assert_allclose(fit.start, [start[name] for name in fit.names])
    assert_allclose(fit.path[-1], fit.coef)
    design = np.column_stack([np.ones(50), x])[:, 1 - intercept :]
    assert_allclose(fit.history, ((fit.path @ design.T - y) ** 2).mean(axis=1) / 2)
    assert_allclose(fit.coef, nf.least_squares(x, y, intercept=intercept).coef, rtol=1e-2)


def test_a_diverging_rate_carries_its_path(rows):
    with pytest.raises(nf.DivergenceError, match="is stable") as caught:
        nf.gradient_descent(*rows, learning_rate=0.5, standardize=False)
    error = pickle.loads(pickle.dumps(caught.value))
    assert len(error.path) == len(error.history) > 2 and (np.diff(error.history) > 0).all()
    assert_allclose(error.path, by_hand(*rows, np.zeros(3), 0.5, len(error.path)))
    assert not error.fit.converged and len(error.fit.plot(kind="path").lines) == 3


@pytest.mark.parametrize("method", ["batch", "stochastic"])
def test_an_overflow_leaves_only_finite_epochs(rows, method):
    with pytest.raises(nf.DivergenceError) as caught:
        nf.gradient_descent(*rows, learning_rate=1e200, method=method)
    assert caught.value.path.shape == (0, 3) and np.isfinite(caught.value.fit.coef).all()


@pytest.mark.parametrize("start", [[1, 2], [1, 2, np.nan], "abc", {"x0": 1}, [[1, 2, 3]]])
def test_a_wrong_start_names_the_terms(rows, start):
    with pytest.raises(nf.InputError, match=r"start needs.*'intercept', 'x0'"):
        nf.gradient_descent(*rows, start=start)


def test_too_long_a_path_is_dropped_and_says_so(rows, monkeypatch):
    monkeypatch.setattr(epochs, "MOST_PATH_CELLS", 10)
    fit = nf.gradient_descent(*rows, max_epochs=4, tol=0)
    with pytest.raises(nf.InputError, match="keeps no path"):
        _ = fit.path


@pytest.mark.parametrize("ridge", [0.0, 30.0])
def test_the_contours_are_those_of_the_cost(rows, ridge):
    x, y = rows
    fit = nf.gradient_descent(x, y, ridge=ridge)
    ax = fit.plot(kind="path")
    assert_allclose(ax.lines[0].get_xydata()[1:], fit.path[:, 1:])
    (contours,) = ax.collections
    for level, curve in zip(contours.levels, contours.get_paths(), strict=True):
        slopes = curve.vertices[::50]
        costs = ((y - slopes @ x.T).var(axis=1) + ridge * (slopes**2).sum(axis=1) / 50) / 2
        assert_allclose(costs - fit.history[-1], level, rtol=1e-3)
    assert fit.plot(kind="path", terms="x1").get_ylabel() == "cost"
    with pytest.raises(nf.InputError, match="one or two terms"):
        fit.plot(kind="path", terms=["x1", "z"])
