"""A rising count goes on along its tangent, and a falling one stays above 0."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import nearfit as nf


@pytest.mark.parametrize("side", [-1, 1])
@pytest.mark.parametrize("method", [nf.smooth, nf.additive])
def test_counts_do_not_explode(method, side, rng, tmp_path):
    x = side * np.linspace(0, 1, 300)
    method(x, rng.poisson(np.exp(1 + 4 * abs(x)))).save(tmp_path / "fit")
    fit = nf.load(tmp_path / "fit")
    inside, end, far, other = fit.predict(side * np.array([1 - 1e-7, 1, 11, -1]))
    assert fit.family == "poisson" and 0 < other < 1
    assert_allclose(far, end + 10 * (end - inside) / 1e-7, rtol=1e-4)


def test_derivatives_follow_the_tangent(rng):
    x = np.linspace(0, 1, 300)
    fit = nf.smooth(x, rng.poisson(np.exp(1 + 4 * x)))
    assert_allclose(fit.derivative([2.0, 9.0]), fit.derivative(1.0))
    assert_allclose(fit.derivative([2.0, 9.0], order=2), 0, atol=1e-9)
