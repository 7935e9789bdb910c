"""The least-squares family."""

import tracemalloc
from functools import partial

import numpy as np

import nearfit as nf
from benchmarks.harness import HEADER, Timed, bound, compare, timed, wavy
from benchmarks.peers import glum, polars_ols, sklearn, statsmodels

timed = partial(timed, budget=0.5)


def plane(rows, columns, correlation=0.0):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, columns))
    if correlation:
        x *= np.sqrt(1 - correlation)
        x += np.sqrt(correlation) * rng.normal(size=(rows, 1))
    return x, x @ rng.normal(size=columns) + 2 + rng.normal(size=rows)


def coefficients(x, y, **options):
    return timed(lambda: nf.least_squares(x, y, **options).coef)


def closed_form(rows, columns, target, ridge_target):
    x, y = plane(rows, columns)
    size, ours = f"{rows:,} x {columns}", coefficients(x, y)
    peer = timed(lambda: sklearn.least_squares(x, y))
    compare(f"least squares, {size}", ours, {"LinearRegression": peer}, target)
    frame = polars_ols.table(x, y)
    others = {
        "polars-ols": timed(lambda: polars_ols.least_squares(frame)),
        "glum": timed(lambda: glum.least_squares(x, y)),
    }
    compare("the same, other peers", ours, others)
    ours, peer = coefficients(x, y, ridge=10.0), timed(lambda: sklearn.ridge(x, y, 10.0))
    compare(f"ridge, {size}", ours, {"Ridge": peer}, ridge_target)


def memory():
    x, y = plane(1_000_000, 50)
    tracemalloc.start()
    nf.least_squares(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    bound("least squares, 1,000,000 x 50: peak memory over x's", peak / x.nbytes, 0.25)


def awkward():
    x, y = plane(1_000_000, 10, correlation=0.95)
    dependent = np.column_stack([x[:, :9], x[:, 0] + x[:, 1]])
    cases = {
        "correlated, 1,000,000 x 10": (x, y),
        "Fortran order, 1,000,000 x 10": (np.asfortranarray(x), y),
        "dependent columns, 1,000,000 x 10": (dependent, y),
        "10,000 x 20": plane(10_000, 20),
        "200 x 5,000": plane(200, 5000),
    }
    for label, (x, y) in cases.items():
        ours = timed(lambda x=x, y=y: nf.least_squares(x, y).fitted)
        peer = timed(partial(sklearn.least_squares, x, y))
        peer = Timed(peer.seconds, peer.result[0] + x @ peer.result[1:])
        compare(f"least squares, {label}", ours, {"LinearRegression": peer})


def inference():
    x, y = plane(1_000_000, 10)
    ours = timed(lambda: nf.least_squares(x, y).stderr)
    peer = timed(lambda: statsmodels.standard_errors(x, y))
    compare("fit with standard errors, 1,000,000 x 10", ours, {"statsmodels OLS": peer}, 5)


def automatic_ridge():
    x, y = plane(100_000, 20, correlation=0.95)
    penalties = nf.least_squares(x, y, ridge="auto").selection.candidates["ridge"]
    peer = timed(lambda: sklearn.ridge_by_leave_one_out(x, y, penalties))
    compare("automatic ridge, 100,000 x 20", coefficients(x, y, ridge="auto"), {"RidgeCV": peer})


def polynomials():
    for shape in "even", "lognormal":
        x, y = wavy(shape, 1_000_000)
        ours = timed(lambda x=x, y=y: nf.polynomial(x, y, degree=8).fitted)
        peer = timed(lambda x=x, y=y: np.polynomial.Chebyshev.fit(x, y, 8)(x))
        compare(f"polynomial of degree 8, 1,000,000 {shape} rows", ours, {"NumPy": peer})
    x, y = wavy("even", 100_000, columns=4)
    ours = timed(lambda: nf.polynomial(x, y, degree=3).fitted)
    peer = timed(lambda: sklearn.polynomial_fitted(x, y, 3))
    compare("polynomial of degree 3, 100,000 x 4", ours, {"LinearRegression": peer})


def descent():
    x, y = plane(1_000_000, 50)
    ours = timed(lambda: nf.gradient_descent(x, y, method="stochastic", max_epochs=1).coef)
    peer = timed(lambda: sklearn.stochastic_descent(x, y, epochs=1))
    compare("one stochastic epoch, 1,000,000 x 50", ours, {"SGDRegressor": peer}, 2.5)

    def excess(coef):
        return np.sum((y - coef[0] - x @ coef[1:]) ** 2) / best - 1

    best = np.sum(nf.least_squares(x, y).residuals ** 2)
    ours = timed(lambda: nf.gradient_descent(x, y, method="stochastic").coef)
    # With averaging, one epoch gets there; with its defaults, several epochs do not.
    peer = timed(lambda: sklearn.scaled_stochastic_descent(x, y, epochs=1, average=True))
    if max(excess(ours.result), excess(peer.result)) > 1e-3:
        raise RuntimeError("a descent stopped short of 1e-3, so the times cannot be compared")
    compare("to within 1e-3 of the best cost", ours, {"StandardScaler, SGDRegressor": peer})


def run():
    print(HEADER)
    closed_form(100, 3, target=2, ridge_target=2)
    closed_form(1_000_000, 10, target=4, ridge_target=2)
    closed_form(1_000_000, 50, target=10, ridge_target=2)
    closed_form(100_000, 500, target=4, ridge_target=1)
    for job in memory, inference, awkward, automatic_ridge, polynomials, descent:
        job()
