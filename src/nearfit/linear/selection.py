"""Ridge and degree chosen by exact leave-one-out error, from one factorisation.

Leaving out row i turns its residual r into r / (1 - h), where h is its leverage (Allen 1974).
One pass over the rows scores many candidates at once.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearfit.engine.terms import term_count
from nearfit.linear import passes
from nearfit.linear.arithmetic import EPSILON
from nearfit.linear.basis import Basis, Design, newton_basis
from nearfit.linear.factor import Factor
from nearfit.linear.solve import centred, solve, spectrum, with_intercept
from nearfit.model import Floats, Selection

_HIGHEST_DEGREE = 20  # tried unasked; a curve that needs more is better served by smooth
_MOST_TERMS = 300  # tried unasked, as the cost grows with their square
_MOST_RIDGES = 40  # on the first grid: two in each decade, as far as this allows
_FINE_RIDGES = 14  # between the neighbours of the best of those
# A higher degree predicts worse beyond the rows, which leaving one out hardly shows. So it must
# gain this many standard errors, or else this share of its own error.
_CLEAR_GAIN, _MOST_FORGONE = 1.5, 0.5
_NO_FREEDOM = 1e-12  # a leverage this near 1 is 1


class _Candidates(NamedTuple):
    coefficients: Floats  # (candidates, terms)
    directions: Floats  # (directions, terms)
    shares: Floats  # (candidates, directions): a leverage is shares @ (directions @ z)²


def widest_basis(x: Floats, intercept: bool) -> Basis:
    """The highest degree worth trying: it leaves a row to spare, and x has the values for it."""
    rows, columns = x.shape
    most_terms = min(rows - 1, _MOST_TERMS) + (not intercept)
    allowed = (d for d in range(_HIGHEST_DEGREE + 1) if term_count(columns, d) <= most_terms)
    basis, landmarks = newton_basis(x, max(1, max(allowed, default=1)), intercept)
    distinct = 1 + np.count_nonzero(np.diff(np.sort(landmarks, axis=0), axis=0), axis=0)
    return basis.up_to(max(min(basis.degree, distinct.max() - 1), basis.first))


def choose_ridge(design: Design, factor: Factor) -> tuple[float, Selection]:
    ridges, errors = _ridge_path(design, factor)
    chosen = int(errors[1].argmin())
    return float(ridges[chosen]), _selection(design, {"ridge": ridges}, errors, chosen)


def choose_degree(
    design: Design, factor: Factor, ridge: float | None
) -> tuple[int, float, Selection]:
    """The lowest degree about as good as the best, and its ridge, which is chosen too if None."""
    degrees = np.arange(factor.basis.first, factor.basis.degree + 1)
    settings: dict[str, np.ndarray] = {"degree": degrees}
    line = int(np.abs(degrees - 1).argmin())
    products = np.zeros((len(degrees), len(degrees)))
    if ridge is None:
        lower = [factor.up_to(degree) for degree in degrees.tolist()]
        paths = [_ridge_path(design._replace(basis=f.basis), f) for f in lower]
        settings["ridge"] = np.array([ridges[errors[1].argmin()] for ridges, errors in paths])
        errors = np.column_stack([errors[:, errors[1].argmin()] for _, errors in paths])
    else:
        errors = _errors(design, _degree_candidates(factor, degrees, ridge), line, products)
    y = design.sample.y
    # Once a degree fits to rounding, higher ones only differ in their rounding.
    rounding = EPSILON * (2 * np.abs(y).max() + 16 * np.ptp(y)) * design.y_scale
    good = errors[1] <= max(errors[1].min() * (1 + 1e-9), rounding**2)
    chosen = int((good | _is_about_as_good(errors[1], products)).argmax()) if good.any() else line
    ridge = float(settings["ridge"][chosen]) if ridge is None else ridge
    return int(degrees[chosen]), ridge, _selection(design, settings, errors, chosen)


def _is_about_as_good(errors: Floats, products: Floats) -> NDArray[np.bool_]:
    """Whether chance could explain each error's excess over the least, judged row by row."""
    best = np.where(np.isnan(errors), np.inf, errors).argmin()
    with np.errstate(invalid="ignore"):
        variance = products.diagonal() - 2 * products[best] + products[best, best]
        allowed = _CLEAR_GAIN * np.sqrt(np.maximum(variance, 0))
        return errors - errors[best] < np.minimum(allowed, _MOST_FORGONE * errors[best])


def _degree_candidates(factor: Factor, degrees: np.ndarray, ridge: float) -> _Candidates:
    size = factor.basis.size
    if not ridge and (highest := solve(factor)).rank == size:  # the triangle nests every degree
        sizes = np.array([factor.basis.up_to(degree).size for degree in degrees])
        shares = (np.arange(size) < sizes[:, None]).astype(np.float64)
        directions = highest.root.T
        return _Candidates(shares * factor.upper[:size, -1] @ directions, directions, shares)
    solutions = [solve(factor.up_to(degree), ridge) for degree in degrees]
    coefficients = [np.pad(s.coefficients, (0, size - len(s.root))) for s in solutions]
    roots = [np.pad(s.root.T, ((0, 0), (0, size - len(s.root)))) for s in solutions]
    shares = np.repeat(np.eye(len(degrees)), [len(block) for block in roots], axis=1)
    return _Candidates(np.array(coefficients), np.vstack(roots), shares)


def _ridge_path(design: Design, factor: Factor) -> tuple[Floats, Floats]:
    """Ridges that span no shrinkage to total shrinkage, finer near the best, and their errors."""
    system, start = centred(factor), int(factor.basis.intercept)
    if not system.rows.size:
        plain = solve(factor)
        only = _Candidates(plain.coefficients[None], plain.root.T, np.ones((1, plain.rank)))
        return np.zeros(1), _errors(design, only)
    left, values, _ = spectrum(factor.basis, system)
    directions = with_intercept(factor, system.inverse @ left).T
    targets = np.r_[factor.upper[:start, -1], system.target @ left]
    log_squares = 2 * np.log10(np.maximum(values, 1e-300))

    def errors_at(log_ridges: Floats) -> Floats:
        shares = np.ones((len(log_ridges), len(targets)))
        shares[:, start:] /= 1 + 10 ** np.minimum(log_ridges[:, None] - log_squares, 300)
        return _errors(design, _Candidates(shares * targets @ directions, directions, shares))

    # The best ridge falls as 1 / n relative to the squared singular values.
    low = log_squares.min() - 4 - np.log10(factor.count)
    low, high = np.clip([low, log_squares.max() + 4], -307, 307)
    coarse = np.linspace(low, high, min(int(high - low) * 2 + 2, _MOST_RIDGES))
    errors = errors_at(coarse)
    best = errors[1].argmin()
    if 0 < best < len(coarse) - 1:
        fine = np.linspace(coarse[best - 1], coarse[best + 1], _FINE_RIDGES + 2)[1:-1]
        coarse, errors = np.r_[coarse, fine], np.hstack([errors, errors_at(fine)])
    order = np.argsort(coarse)
    return 10 ** coarse[order], errors[:, order]


def _errors(
    design: Design,
    candidates: _Candidates,
    judge: int | None = None,
    products: Floats | None = None,
) -> Floats:
    """The weighted mean squares of the training and the leave-one-out residuals.

    A row that the judge cannot predict from the others, such as the only one of its category,
    counts for no candidate. If that is every row, the validation errors are NaN.
    ``products`` gains the sums of products of each row's parts in two validation errors.
    """
    _, y, weights = design.sample
    weights = np.broadcast_to(1.0, y.shape) if weights is None else weights
    coefficients, directions, shares = candidates
    to_residuals = np.column_stack([-coefficients, np.ones(len(shares))])
    sums, totals = np.zeros((2, len(shares))), np.zeros((2, 1))
    for rows in passes.blocks(len(y), max(shares.shape)):
        z = passes.weighted_block(design, rows)
        residuals = to_residuals @ z
        sums[0] += np.vecdot(residuals, residuals)
        totals += weights[rows].sum()
        free = 1 - shares @ np.square(directions @ z[:-1])
        if judge is not None and (alone := free[judge] < _NO_FREEDOM).any():
            residuals[:, alone], free[:, alone] = 0.0, 1.0
            totals[1] -= weights[rows][alone].sum()
        with np.errstate(all="ignore"):
            residuals /= free
            left_out = np.vecdot(residuals, residuals)
            if products is not None:
                products += np.square(residuals, out=residuals) @ residuals.T
        sums[1] += np.where(free.min(axis=1) < _NO_FREEDOM, np.inf, left_out)
    totals = np.where(totals > EPSILON * totals[0], totals, np.nan)
    if products is not None:
        products /= totals[1] ** 2
    return sums / totals


def _selection(
    design: Design, settings: dict[str, np.ndarray], errors: Floats, chosen: int
) -> Selection:
    with np.errstate(over="ignore"):
        training, validation = errors / design.y_scale / design.y_scale
    at_bound = chosen == len(training) - 1 or (chosen == 0 and "degree" not in settings)
    return Selection(settings, training, validation, "loo", chosen, at_bound)
