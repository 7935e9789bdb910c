"""Least squares the slow, obvious way: normal equations in 500 digits, or dense hat matrices."""

from itertools import combinations_with_replacement

import mpmath
import numpy as np


def columns(x):
    return np.asarray(x, dtype=float).reshape(len(x), -1)


def monomials(x, degree=1, intercept=True, number=float):
    rows = np.array([[number(value) for value in row] for row in columns(x)])
    terms = [
        term
        for total in range(0 if intercept else 1, degree + 1)
        for term in combinations_with_replacement(range(rows.shape[1]), total)
    ]
    return np.column_stack(
        [np.prod(rows[:, list(term)], axis=1, initial=number(1)) for term in terms]
    )


def exact_fit(x, y, degree=1, ridge=0.0, intercept=True, weights=None):
    """The coefficients and the fitted values, correctly rounded."""
    with mpmath.workdps(500):
        design = monomials(x, degree, intercept, mpmath.mpf)
        weighted = design.T if weights is None else design.T * weights
        gram = mpmath.matrix((weighted @ design).tolist())
        for j in range(intercept, design.shape[1]):
            gram[j, j] += ridge
        coef = np.array(list(mpmath.lu_solve(gram, (weighted @ y).tolist())))
        return coef.astype(float), (design @ coef).astype(float)


def estimator(design, ridge=0.0, weights=None):
    """The matrix that takes y to the coefficients; the first column is not penalised."""
    weighted = design.T if weights is None else design.T * weights
    penalty = ridge * np.diag(np.arange(design.shape[1]) > 0)
    return np.linalg.solve(weighted @ design + penalty, weighted)


def leave_one_out(design, y, ridge=0.0, weights=None):
    """The weighted mean squared error of n refits."""
    weights = np.ones(len(y)) if weights is None else weights
    errors = []
    for row in range(len(y)):
        rest = np.arange(len(y)) != row
        coef = estimator(design[rest], ridge, weights[rest]) @ y[rest]
        errors.append(y[row] - design[row] @ coef)
    return np.average(np.square(errors), weights=weights)


def plane(rng, rows=60, width=3):
    x = rng.normal(size=(rows, width))
    return x, 2 + x @ np.arange(1.0, width + 1) + rng.normal(size=rows)


def assert_close(ours, expected, tolerance=1e-10):
    """Equal relative to the largest expected value, with NaN in the same places."""
    expected = np.asarray(expected, dtype=float)
    limit = tolerance * np.max(np.abs(np.nan_to_num(expected)))
    np.testing.assert_allclose(ours, expected, rtol=0, atol=limit)
