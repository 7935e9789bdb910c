import numpy as np
import oracle
import pytest
from reference import r_cases, r_data

import nearfit as nf


def plain_lowess(x, y, span, iterations, weights, queries):
    """Cleveland's procedure, one query at a time."""

    def fit_at(x0, weights):
        distance = abs(x - x0)
        u = distance / (np.sort(distance)[max(int(span * len(x) + 1e-7), 2) - 1] or 1e-300)
        w = weights * np.where(u <= 0.001, 1, (1 - np.minimum(u, 1) ** 3) ** 3) * (u <= 0.999)
        w = w if w.any() else weights * (distance == distance.min())
        offset = x - x0 - np.average(x - x0, weights=w)
        mean, variance = np.average(y, weights=w), np.average(offset**2, weights=w)
        if np.sqrt(variance) <= 0.001 * np.ptp(x):
            return mean
        return mean - np.average(x - x0, weights=w) * np.average(offset * y, weights=w) / variance

    current = weights
    for _ in range(iterations):
        residuals = abs(y - [fit_at(x0, current) for x0 in x])
        u = residuals / (6 * np.median(residuals))
        current = weights * np.where(u <= 0.001, 1, (1 - u**2) ** 2) * (u <= 0.999)
    return np.array([fit_at(x0, current) for x0 in queries])


@pytest.mark.parametrize("case", r_cases("lowess"))
def test_matches_r(case):
    x, y, _ = r_data(case)
    args, expected = case["args"], np.array(case["expect"]["fitted"])
    fit = nf.lowess(x, y, span=args["f"], iterations=args["iter"], delta=args["delta"])
    found = fit.fitted[np.argsort(x[:, 0])]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-11 * abs(expected).max())


@pytest.mark.parametrize("shape", oracle.SHAPES)
@pytest.mark.parametrize(("n", "span"), [(90, 0.5), (700, 0.1), (700, 2 / 3)])
def test_matches_the_plain_procedure_with_weights_and_at_new_x(shape, n, span, rng):
    x = oracle.draw_x(shape, n, rng)
    y, weights = np.sin(x - x.min()) + rng.standard_t(3, n), rng.uniform(0.5, 2, n)
    queries = x[:20] + 0.003
    fit = nf.lowess(x, y, span=span, iterations=2, weights=weights)
    expected = plain_lowess(x, y, span, 2, weights, np.concatenate([x, queries]))
    np.testing.assert_allclose(
        np.concatenate([fit.fitted, fit.predict(queries)]), expected, atol=1e-9
    )


def test_the_flat_top_of_the_kernel_is_exact_in_large_windows(rng):
    x, y = rng.uniform(size=200_000), rng.normal(size=200_000)
    expected = plain_lowess(x, y, 0.8, 0, 1.0, x[:5])
    found = nf.lowess(x, y, span=0.8, iterations=0).fitted[:5]
    np.testing.assert_allclose(found, expected, rtol=0, atol=2e-14)


def test_delta_interpolates_between_exact_fits(rng):
    x, y = np.arange(101.0), rng.normal(size=101)
    exact = nf.lowess(x, y, span=0.3, iterations=0).fitted
    fit = nf.lowess(x, y, span=0.3, iterations=0, delta=10.5)
    np.testing.assert_allclose(fit.fitted, np.interp(x, x[::10], exact[::10]), atol=1e-12)
    np.testing.assert_allclose(fit.predict([5.5]), np.interp([5.5], x, fit.fitted), atol=1e-12)


def test_a_window_with_no_weight_left_passes_through_its_row(rng):
    x, y = np.arange(100.0), 0.01 * rng.normal(size=100)
    y[40:60] = 50 * (-1.0) ** np.arange(20)
    fit = nf.lowess(x, y, span=0.07, iterations=1)
    np.testing.assert_allclose(fit.fitted[45:55], y[45:55])
    np.testing.assert_allclose(fit.predict(x[45:55]), y[45:55])


def test_narrow_windows_take_their_mean_but_keep_their_slope():
    x = np.append(np.linspace(0, 1, 500), 1e4)
    fit = nf.lowess(x, 3 * x, span=0.1, iterations=0)
    assert fit.fitted[0] > 0.05
    np.testing.assert_allclose(fit.derivative([0.0, 0.5]), 3)


def test_events_are_not_outliers_by_default(rng):
    x = rng.random(200)
    events, other = 1.0 * (rng.random(200) < 0.2 * x), rng.standard_cauchy(200)
    plain, robust = nf.lowess(x, events, iterations=0), nf.lowess(x, other, iterations=3)
    np.testing.assert_array_equal(nf.lowess(x, events).fitted, plain.fitted)
    assert nf.lowess(x, events, iterations=3).fitted.max() < plain.fitted.max() / 2
    both = nf.lowess(x, np.column_stack([events, other])).fitted
    np.testing.assert_allclose(both, np.column_stack([plain.fitted, robust.fitted]), atol=1e-12)
