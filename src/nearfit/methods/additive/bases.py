"""How a term is held: by its values at knots, at the nodes of a grid, or at each level.

Each is linear in those values, so their covariance gives a band anywhere. Points are (m, columns).
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from nearfit.lazy import lazy
from nearfit.methods.average.spline import Spline, cardinal_slopes
from nearfit.model import Floats

# Hermite's cubics by rising power: for the left and right values, then the left and right slopes.
_HERMITE = np.array([[1.0, 0, 0, 0], [0, 0, 1, 0], [-3, 3, -2, -1], [2, -2, 1, 1]])


@dataclass(frozen=True, eq=False)
class Knots:
    """A cubic spline, straight beyond its ends. With a period, the last knot is the first again."""

    knots: Floats
    period: float = 0.0

    @property
    def nodes(self) -> Floats:
        return self.knots[: len(self.knots) - bool(self.period), None]

    @lazy
    def slopes(self) -> Floats:
        return cardinal_slopes(self.knots, self.period)[:, : len(self.nodes)]

    def closed(self, values: Floats) -> Floats:
        """A value for every knot."""
        return np.append(values, values[0]) if self.period else values

    def spline(self, values: Floats) -> Spline:
        return Spline(self.knots, self.closed(values), self.slopes @ values, self.period)

    def at(self, values: Floats, points: Floats) -> Floats:
        return self.spline(values).at(points[:, 0])

    def design(self, points: Floats, order: int = 0) -> Floats:
        """The weight of each value in the spline, or its derivative, at each point."""
        knots, count = self.knots, len(self.nodes)
        x = Spline(knots, knots, knots, self.period).wrap(points[:, 0])
        left = np.clip(knots.searchsorted(x, "right") - 1, 0, len(knots) - 2)
        width = np.diff(knots)[left, None]
        passed = (x - knots[left])[:, None] / width
        t, polynomials = passed.clip(0, 1), _HERMITE
        for _ in range(order):
            polynomials = _derived(polynomials)
        weights = t ** np.arange(len(polynomials)) @ polynomials
        if order == 0:
            weights += (passed - t) * (t ** np.arange(3) @ _derived(_HERMITE))
        elif order > 1:
            weights *= passed == t
        design = width * (
            weights[:, 2:3] * self.slopes[left] + weights[:, 3:] * self.slopes[left + 1]
        )
        design[np.arange(len(x)), left] += weights[:, 0]
        design[np.arange(len(x)), (left + 1) % count] += weights[:, 1]
        return design / width**order if order else design


@dataclass(frozen=True, eq=False)
class Grid:
    """The product of two splines."""

    first: Knots
    second: Knots

    @lazy
    def nodes(self) -> Floats:
        mesh = np.meshgrid(self.first.knots, self.second.knots, indexing="ij")
        return np.column_stack([axis.ravel() for axis in mesh])

    def at(self, values: Floats, points: Floats) -> Floats:
        along_second = self.first.design(points) @ values.reshape(len(self.first.knots), -1)
        return np.einsum("ij,ij->i", along_second, self.second.design(points[:, 1:]))

    def design(self, points: Floats, order: int = 0) -> Floats:
        first, second = self.first.design(points), self.second.design(points[:, 1:])
        return (first[:, :, None] * second[:, None, :]).reshape(len(points), -1)


@dataclass(frozen=True, eq=False)
class Levels:
    count: int

    @property
    def nodes(self) -> Floats:
        return np.arange(float(self.count))[:, None]

    def at(self, values: Floats, points: Floats) -> Floats:
        return values.take(points[:, 0].astype(np.int64))

    def design(self, points: Floats, order: int = 0) -> Floats:
        return (points == np.arange(self.count)).astype(float)


Basis: TypeAlias = Knots | Grid | Levels


def _derived(polynomials: Floats) -> Floats:
    return polynomials[1:] * np.arange(1, len(polynomials))[:, None]
