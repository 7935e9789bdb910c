"""The triangular factor: all that least squares needs to know of any number of rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearfit.errors import NotFiniteError
from nearfit.linear import passes
from nearfit.linear.arithmetic import lengths, unit_scale
from nearfit.linear.basis import Basis, Design, shifted_basis
from nearfit.linear.matrices import SAFE_INFLATION, clear_first_column, invert_upper
from nearfit.model import Floats, Sample


@dataclass(frozen=True, eq=False)
class Factor:
    """R with R'R = [Z y]'W[Z y], for the terms Z of a basis and ``(y - level) * y_scale``."""

    basis: Basis
    level: float
    y_scale: float
    upper: Floats  # with fewer rows than terms, it is triangular in the intercept's column alone
    count: int
    log_weights: float  # their sum, for the likelihood
    inverse: Floats | None  # of the terms' triangle, unless that is singular
    inflation: float  # the sum of the terms' variance inflation factors

    def up_to(self, degree: int) -> "Factor":
        """The factor of a lower degree: the same rows, without the later terms."""
        basis = self.basis.up_to(degree)
        upper = self.upper[: basis.size + 1, [*range(basis.size), -1]]
        upper[basis.size :, -1] = lengths(self.upper[basis.size :, -1])
        return from_triangle(basis, self.level, self.y_scale, upper, self.count, self.log_weights)

    def misfit(self, coefficients: Floats) -> float:
        """The root of the weighted sum of squared residuals, in the factor's units."""
        return float(lengths(self.upper[:, -1] - self.upper[:, :-1] @ coefficients))


def centre(values: Floats, weights: Floats | None) -> Any:
    """A cheap stand-in for the mean along the first axis: that of eight rows, with the heaviest.

    It is exact for a constant column. One row would do, but a saved model should reveal none.
    """
    if weights is None:
        some = values[:: max(len(values) // 8, 1)][:8]
        return some[0] + (some - some[0]).sum(axis=0) / len(some)
    rows = [weights.argmax(), *range(0, len(values), max(len(values) // 7, 1))[:7]]
    return values[rows[0]] + weights[rows] / weights[rows].sum() @ (values[rows] - values[rows[0]])


def design_for(sample: Sample, basis: Basis | None, intercept: bool, n_jobs: int | None) -> Design:
    """The design in a basis, or by default in the columns themselves, roughly centred."""
    x, y, weights = sample
    with np.errstate(all="ignore"):  # factorize reports what is not finite
        basis = basis or shifted_basis(centre(x, weights), intercept)
        return Design(sample, basis, float(centre(y, weights)) if intercept else 0.0, 1.0, n_jobs)


def factorize(design: Design) -> tuple[Design, Factor]:
    """The factor, by Cholesky where that is safe and by QR elsewhere.

    The design comes back too, because it is rescaled if its squares are out of range.
    """
    weights, count = design.sample.weights, len(design.sample.x)
    wide, cholesky = count < design.basis.size, None
    with np.errstate(all="ignore"):
        gram = None if wide else passes.gram(design)
        if gram is None or not _in_range(gram):
            design = _rescaled(design)
            gram = None if wide else passes.gram(design)
        if gram is not None:
            cholesky = _cholesky(gram)
    units = design.basis, design.level, design.y_scale
    log_weights = 0.0 if weights is None else float(np.log(weights).sum())
    if cholesky is not None:
        upper, inverse, inflation = cholesky
        return design, Factor(*units, upper, count, log_weights, inverse, inflation)
    if wide:
        upper = passes.weighted_block(design, slice(None)).T
        upper = clear_first_column(upper) if design.basis.intercept else upper
    else:
        upper = passes.triangle(design)
    return design, from_triangle(*units, upper, count, log_weights)


def _in_range(gram: Floats) -> bool:
    squares = gram.diagonal().tolist()
    return min(squares) > 1e-100 and sum(squares) < 1e100


def from_triangle(
    basis: Basis, level: float, y_scale: float, upper: Floats, count: int, log_weights: float
) -> Factor:
    size, inverse, inflation = basis.size, None, math.inf
    if len(upper) >= size:
        norms = lengths(upper[:size, :size])
        if (np.abs(upper.diagonal()[:size]) > 1e-30 * norms).all():
            with np.errstate(all="ignore"):
                standard = invert_upper(upper[:size, :size] / norms)
                inverse, inflation = standard / norms[:, None], float(np.vdot(standard, standard))
    if not inflation < math.inf:
        inverse, inflation = None, math.inf
    return Factor(basis, level, y_scale, upper, count, log_weights, inverse, inflation)


def _cholesky(gram: Floats) -> tuple[Floats, Floats, float] | None:
    upper = np.zeros(gram.shape)
    try:
        upper[:-1, :-1] = np.linalg.cholesky(gram[:-1, :-1]).T
        inverse = invert_upper(upper[:-1, :-1])
    except np.linalg.LinAlgError:
        return None
    inflation = float(np.vecdot(inverse, inverse) @ gram.diagonal()[:-1])
    if not inflation <= SAFE_INFLATION:
        return None
    upper[:-1, -1] = explained = gram[-1, :-1] @ inverse
    upper[-1, -1] = math.sqrt(max(gram[-1, -1] - explained @ explained, 0.0))
    return upper, inverse, inflation


def _rescaled(design: Design) -> Design:
    (x, y, _), basis = design.sample, design.basis
    if basis.degree == 1:
        origin = basis.nodes[:, 0]
        reach = np.maximum(x.max(axis=0) - origin, origin - x.min(axis=0))
        scales = _scale_for("x", reach, origin)
        basis = Basis(basis.nodes, scales[:, None], basis.intercept)
    reach = max(y.max() - design.level, design.level - y.min())
    return design._replace(basis=basis, y_scale=float(_scale_for("y", reach, design.level)))


def _scale_for(name: str, reach: Any, origin: Any) -> Any:
    if not np.isfinite(reach).all():
        raise NotFiniteError(f"The range of {name} is not a finite number. Rescale {name}.")
    return unit_scale(np.where(reach > 0, reach, origin))
