"""The smoothing splines' penalty, against the integral that it stands for."""

import numpy as np
import pytest

from nearfit.methods.additive.bases import Knots
from nearfit.methods.additive.splines import _roughness


@pytest.mark.parametrize("period", [0.0, 7.0])
@pytest.mark.parametrize("weights", [(1.0, 0.0), (3.0, 1.0)])
def test_roughness_is_the_integral_of_squared_derivatives(period, weights):
    rng = np.random.default_rng(0)
    knots = np.concatenate([[0.0], np.sort(rng.uniform(0, 7, 9)), [7.0]])
    basis = Knots(knots, period)
    values = rng.normal(size=len(basis.nodes))
    nodes, shares = np.polynomial.legendre.leggauss(4)
    halves = np.diff(knots)[:, None] / 2
    points, lengths = (knots[:-1, None] + halves * (1 + nodes)).ravel(), (halves * shares).ravel()
    expected = sum(
        weight * lengths @ basis.spline(values).at(points, order) ** 2 * 7.0 ** (2 * order - 1)
        for weight, order in zip(weights, (2, 3), strict=True)
    )
    rows = _roughness(basis, values[:, None])(*weights)
    assert np.sum(rows**2) == pytest.approx(expected, rel=1e-9)
