import numpy as np
import pytest

import nearfit as nf

METHODS = {
    "bandwidth": lambda x, y, **more: nf.smooth(x, y, bandwidth=1.5, degree=2, **more),
    "robust": lambda x, y, **more: nf.smooth(x, y, span=0.4, robust=True, **more),
    "automatic": nf.smooth,
    "lowess": lambda x, y, **more: nf.lowess(x, y, span=0.3, **more),
    "plain lowess": lambda x, y, **more: nf.lowess(x, y, span=0.3, iterations=0, **more),
    "loess": lambda x, y, **more: nf.loess(x, y, span=0.4, **more),
    "flat loess": lambda x, y, **more: nf.loess(x, y, span=0.4, degree=0, **more),
    "direct loess": lambda x, y, **more: nf.loess(x, y, surface="direct", **more),
    "polynomial": lambda x, y, **more: nf.polynomial(x, y, degree=4, **more),
}


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
@pytest.mark.parametrize("n", [50, 450])
def test_many_responses_equal_a_loop(method, n, rng):
    x, weights = rng.uniform(0, 10, n).round(1), rng.uniform(1, 2, n)
    y = np.sin(x)[:, None] + rng.normal(size=(n, 35)) + 1e3 * np.arange(35)
    fit, alone = method(x, y, weights=weights), [method(x, one, weights=weights) for one in y.T]
    expected = np.column_stack([one.fitted for one in alone])
    np.testing.assert_allclose(fit.fitted, expected, rtol=0, atol=1e-9)
    np.testing.assert_allclose(fit[34].interval([5.05]), alone[34].interval([5.05]), rtol=1e-7)


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
@pytest.mark.parametrize("sizes", [[60, 500] * 6, [40, 70, 300] * 50], ids=["few", "many"])
def test_groups_equal_a_loop(method, sizes, rng):
    by = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    x, y = rng.uniform(0, 10, by.size), rng.normal(size=by.size)
    fitted = method(x, y, by=by).fitted
    for group in range(len(sizes)):
        rows = by == group
        np.testing.assert_allclose(fitted[rows], method(x[rows], y[rows]).fitted, atol=1e-10)
