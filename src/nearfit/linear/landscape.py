"""The cost that gradient descent walks down, in the coordinates in which it walks.

The triangular factor has the same products as the rows, so it gives the cost and the full
gradient at any point without another pass over them.
"""

import math

import numpy as np

from nearfit.errors import InputError
from nearfit.linear.arithmetic import lengths
from nearfit.linear.basis import Basis
from nearfit.linear.factor import Factor
from nearfit.linear.solve import solve
from nearfit.model import Floats

_PERFECT = 1e-8  # of the variation in y


class Landscape:
    """The cost ``(sum(w r²) + ridge * sum(slopes²)) / 2n`` over parameters theta.

    Parameter j multiplies ``z[j] * stretch[j] - shift[j]`` for the basis's terms z, and the sum
    is fitted to the factor's response plus ``lift``. These are either the user's own columns
    and y, or their standardised forms.
    """

    def __init__(self, factor: Factor, ridge: float, standardize: bool) -> None:
        basis, root_n = factor.basis, math.sqrt(factor.count)
        terms, response, start = factor.upper[:, :-1], factor.upper[:, -1], int(basis.intercept)
        penalty = math.sqrt(ridge) * np.r_[np.zeros(start), basis.scales[:, 0]]
        coordinates = _standardised(factor, penalty) if standardize else _as_given(factor)
        self.stretch, self.shift, self.lift = coordinates
        self.factor, self.solution = factor, solve(factor, ridge)
        self._rows = (terms * self.stretch - np.outer(terms[:, 0], self.shift)) / root_n
        self._target = (response + terms[:, 0] * self.lift) / root_n
        self.damping = (penalty * self.stretch / root_n) ** 2
        self.bottom = self.parameters(self.solution.coefficients)
        self.least_cost = (factor.misfit(self.solution.coefficients) / root_n) ** 2 / 2
        self.least_cost += float(self.damping @ self.bottom**2) / 2
        self.flat_cost = float(lengths(response[start:]) / root_n) ** 2 / 2  # of the intercept
        at_start = self.excess(np.zeros(basis.size))
        if not math.isfinite(at_start + np.square(self._rows).sum()):
            raise InputError(
                "The cost is out of floating-point range. Use standardize=True, or rescale x and y."
            )
        # What the excess is measured against: the least cost, unless the fit is all but perfect.
        self.yardstick = max(self.least_cost, _PERFECT * (self.flat_cost or at_start))

    def step(self, theta: Floats, rate: float) -> Floats:
        return theta - rate * self.gradient(theta)

    def gradient(self, theta: Floats) -> Floats:
        return (self._rows @ theta - self._target) @ self._rows + self.damping * theta

    def excess(self, theta: Floats) -> float:
        """The cost above the least possible, found without subtracting one from the other."""
        gap = theta - self.bottom
        moved = self._rows @ gap
        return float(moved @ moved + (self.damping * gap) @ gap) / 2

    def curvatures(self) -> tuple[float, float]:
        """The least and the greatest curvature, leaving out directions that are quite flat."""
        rows = self._rows
        if len(rows) < rows.shape[1]:
            values = np.linalg.eigvalsh(rows @ rows.T)
            values[-1] += self.damping.max()
        else:
            values = np.linalg.eigvalsh(rows.T @ rows + np.diag(self.damping))
        if not values[-1] > 0:
            return 1.0, 1.0
        return float(values[values > 1e-13 * values[-1]][0]), float(values[-1])

    def coefficients(self, theta: Floats) -> Floats:
        """The basis's coefficients at these parameters, or at each row of them."""
        coefficients = theta * self.stretch
        coefficients[..., 0] -= theta @ self.shift + self.lift
        return coefficients

    def parameters(self, coefficients: Floats) -> Floats:
        theta = coefficients / np.where(self.stretch > 0, self.stretch, np.inf)
        if self.factor.basis.intercept:
            theta[0] += (self.shift @ theta + self.lift) / self.stretch[0]
        return theta

    def parameters_from(self, basis: Basis, coefficients: Floats, level: float) -> Floats:
        """Those that give ``level`` plus a combination of another basis's terms, in y's units."""
        converted = basis.convert(coefficients[:, None], self.factor.basis)[:, 0]
        converted[0] += level - self.factor.level
        return self.parameters(converted * self.factor.y_scale)


def _standardised(factor: Factor, penalty: Floats) -> tuple[Floats, Floats, float]:
    """Centred columns, stretched to a curvature of 1 each, the penalty's included."""
    terms, response = factor.upper[:, :-1], factor.upper[:, -1]
    start = int(factor.basis.intercept)
    deviations = np.r_[np.abs(terms[0, :start]), lengths(terms[start:, start:])]
    norms = np.hypot(deviations, penalty)
    stretch = math.sqrt(factor.count) / np.where(norms > 0, norms, np.inf)
    if not factor.basis.intercept:
        return stretch, np.zeros(len(stretch)), 0.0
    means = np.r_[0.0, terms[0, 1:] / terms[0, 0]]
    return stretch, means * stretch, float(-response[0] / terms[0, 0])


def _as_given(factor: Factor) -> tuple[Floats, Floats, float]:
    basis, start = factor.basis, int(factor.basis.intercept)
    stretch = np.r_[np.ones(start), 1 / basis.scales[:, 0]]
    return stretch, np.r_[np.zeros(start), -basis.nodes[:, 0]], factor.level * factor.y_scale
