"""A descent's model, with the way that it took, in the user's own coefficients."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearfit.errors import InputError
from nearfit.linear.basis import Basis
from nearfit.linear.landscape import Landscape
from nearfit.linear.model import LinearModel
from nearfit.model import Floats
from nearfit.wording import listed

MOST_PATH_CELLS = 5_000_000  # epochs times terms: 40 MB


class Trail(NamedTuple):
    start: Floats
    path: Floats  # (epochs, terms)
    bottom: Floats  # the coefficients of least cost
    least_cost: float


@dataclass(frozen=True, eq=False, kw_only=True)
class DescentModel(LinearModel):
    """A linear model whose coefficients are where gradient descent stopped."""

    method: str
    learning_rate: float
    history: Floats  # the cost after each epoch
    converged: bool
    trail: Trail | None = None

    @property
    def kept_trail(self) -> Trail:
        if self.trail is None:
            raise InputError(
                f"This descent keeps no path: it had over {MOST_PATH_CELLS:,} numbers, or was "
                "saved by nearfit 0.1.0. Fit it again, with a lower max_epochs if it was long."
            )
        return self.trail

    def cost_root(self) -> Floats:
        """S, such that the cost at ``bottom + S @ u`` exceeds the least by |u|²."""
        return self._in_user_units(self._in_powers(self.root).T).T * math.sqrt(2 * self.count)


def trail_of(land: Landscape, start: Floats, path: Floats) -> Trail:
    """From parameters of the landscape."""
    factor, thetas = land.factor, np.vstack([start, path, land.bottom])
    in_basis = land.coefficients(thetas) / factor.y_scale
    in_basis[:, 0] += factor.level
    coef = factor.basis.convert(in_basis.T, _plain(factor.basis)).T
    return Trail(coef[0], coef[1:-1], coef[-1], land.least_cost / factor.y_scale / factor.y_scale)


def starting_point(land: Landscape, start: Any, terms: Sequence[str]) -> Floats:
    """The parameters that give the user's first coefficients; zeros if there are none."""
    basis = land.factor.basis
    if start is None:
        return np.zeros(basis.size)
    coef = _checked(start, ["intercept"] * basis.intercept + list(terms))
    theta = land.parameters_from(_plain(basis), coef, 0.0)
    if not np.isfinite(land.excess(theta)):
        raise InputError("The cost at start is out of floating-point range. Start nearer to 0.")
    return theta


def _checked(start: Any, names: list[str]) -> Floats:
    try:
        by_name = hasattr(start, "keys") and set(start.keys()) == set(names)
        coef = np.array([start[name] for name in names] if by_name else start, float, ndmin=1)
    except (TypeError, ValueError):
        coef = np.empty(0)
    if coef.shape != (len(names),) or not np.isfinite(coef).all():
        raise InputError(
            f"start needs a finite number for each of the {len(names):,} coefficient(s), in order "
            f"or by name: {listed(names)}; got {start!r:.80}."
        )
    return coef


def _plain(basis: Basis) -> Basis:
    return Basis(np.zeros(basis.nodes.shape), np.ones(basis.nodes.shape), basis.intercept)
