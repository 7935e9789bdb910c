"""The raw coefficients of a ridge polynomial far from the origin.

There ridge shrinks the low powers to almost nothing. The fit is sound in its own basis, but
those coefficients are differences of vastly larger numbers, so they are solved for directly.
"""

import decimal
from typing import Any

import numpy as np

from nearfit.linear.arithmetic import lengths, to_decimal
from nearfit.linear.basis import Basis
from nearfit.model import Floats

MOST_TERMS = 70  # the solution takes terms³ operations on long numbers


def cancellation(basis: Basis, root: Floats) -> Floats:
    """The factor by which each raw coefficient's rounding error grows in the conversion."""
    jumbled = root * np.random.default_rng(0).normal(size=root.shape)
    with np.errstate(all="ignore"):
        noise, signal = (lengths(basis.convert(a, basis.powers()), 1) for a in (jumbled, root))
        return noise / signal


def solve_raw(basis: Basis, upper: Floats, level: float, ridge: float) -> tuple[Floats, Floats]:
    """Coefficients of ``basis.powers()``, and S with sigma² S S' their covariance."""
    with decimal.localcontext(decimal.Context(prec=100 + 40 * basis.degree, traps=[])):
        powers, rows = basis.powers().in_decimals(), to_decimal(upper)
        design = powers.convert(rows[:, :-1].T, basis.in_decimals(), transposed=True)
        gram = design @ design.T
        for term, exponent in enumerate(basis.power_exponents().tolist()):
            if term >= basis.intercept:
                gram[term, term] += to_decimal(ridge) * decimal.Decimal(4) ** exponent
        covariance_root = _eliminate(gram, design)
        coefficients = covariance_root @ rows[:, -1]
        coefficients[0] += to_decimal(level)
        return coefficients.astype(np.float64), covariance_root.astype(np.float64)


def _eliminate(gram: Any, right: Any) -> Any:
    """Gauss-Jordan elimination, which needs no pivoting on a positive definite matrix."""
    both = np.hstack([gram, right])
    for k in range(len(gram)):
        pivot_row = both[k, k:] / both[k, k]
        both[:, k:] -= np.outer(both[:, k], pivot_row)
        both[k, k:] = pivot_row
    return both[:, len(gram) :]
