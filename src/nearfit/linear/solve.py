"""From a factor to coefficients: full rank, dependent columns and ridge."""

from typing import NamedTuple

import numpy as np

from nearfit.errors import InputError
from nearfit.linear.arithmetic import EPSILON, lengths
from nearfit.linear.basis import Basis
from nearfit.linear.factor import Factor
from nearfit.linear.matrices import SAFE_INFLATION, invert_upper, thin_svd
from nearfit.linear.terms import recipe
from nearfit.model import Floats

_SURELY_FULL_RANK = 1e11  # an inflation that leaves every singular value above _MOST_NOISE
_MOST_NOISE = 1e-6  # a singular value above this counts, however far x lies from 0
_PROBES = 4  # more would make it still less likely that all miss a dependence
ESTIMABLE = 1e-5  # the largest share of a combination that may lie beyond the data
_NARROW = 200  # terms, whose square is cheap to hold
_NEGLIGIBLE = 1e-11  # a penalty, relative to its column
_OUT_OF_RANGE = (
    "ridge penalises the coefficients of the raw powers of x, and at this degree they are "
    "out of floating-point range. Rescale x to about 1, or lower the degree."
)


class Solution(NamedTuple):
    """Coefficients of the basis, in the factor's units, with what inference needs."""

    coefficients: Floats
    root: Floats  # T, with T T' the inverse of Z'WZ plus the penalty
    gain: Floats | None  # K, with K'K = T'Z'WZ T; None for the identity, as without ridge
    rank: int
    probes: Floats | None  # random directions, then their parts that the data cannot see


class Centred(NamedTuple):
    """The independent equations ``rows @ slopes = target`` left once the intercept is fitted."""

    rows: Floats
    target: Floats
    inverse: Floats  # gives the solution of least norm on standardised columns
    probes: Floats | None


def solve(factor: Factor, ridge: float = 0.0) -> Solution:
    size = factor.basis.size
    if not ridge and factor.inverse is not None and factor.inflation < _SURELY_FULL_RANK:
        return Solution(factor.inverse @ factor.upper[:size, -1], factor.inverse, None, size, None)
    system = centred(factor)
    rank = len(system.rows) + factor.basis.intercept
    probes = None if ridge else system.probes
    if not ridge or not system.rows.size:
        root = with_intercept(factor, system.inverse)
        slopes, gain = system.inverse @ system.target, None
    else:
        slope_root, gain = _penalised(factor, system, ridge)
        root = with_intercept(factor, slope_root)
        slopes = slope_root @ (system.target @ gain)
        if factor.basis.degree == 1:  # a constant column gets exactly nothing
            slopes *= system.rows.any(axis=0)
    if not factor.basis.intercept:
        return Solution(slopes, root, gain, rank, probes)
    sums = factor.upper[0] / factor.upper[0, 0]
    if gain is not None:
        gain = np.pad(gain, ((1, 0), (1, 0)))
        gain[0, 0] = 1.0
    if probes is not None:
        probes = np.concatenate([-(sums[1:-1] @ probes)[:, None], probes], axis=1)
        probes[0, 0] += 1 / factor.upper[0, 0]
    return Solution(np.r_[sums[-1] - sums[1:-1] @ slopes, slopes], root, gain, rank, probes)


def centred(factor: Factor) -> Centred:
    start, size = int(factor.basis.intercept), factor.basis.size
    rows, target = factor.upper[start:size, start:size], factor.upper[start:size, -1]
    if factor.inverse is not None and factor.inflation < _SURELY_FULL_RANK:
        return Centred(rows, target, factor.inverse[start:, start:], None)
    deviations = lengths(rows)
    varies = deviations > 0
    norms = np.where(varies, deviations, 1.0)
    right, values, left = thin_svd((rows / norms).T)
    offsets = np.minimum(_offsets(factor, deviations), 1e100) ** 2
    noise = max(256, factor.count**0.5) * values.max(initial=0.0)
    noise += 2 * np.sqrt(np.einsum("jk,jk,j->k", right, right, offsets))
    kept = values > np.minimum(EPSILON * noise, _MOST_NOISE)
    if kept.sum() == len(norms) and factor.inverse is not None:
        return Centred(rows, target, factor.inverse[start:, start:], None)
    if not kept.all():
        right, values, left = right[:, kept], values[kept], left[kept]
    right[~varies] = 0.0
    # A constant column is exactly 0 here, so any part in it at all is beyond the data.
    probes = _probes(right, np.where(varies, norms, 1e-30 * norms.min(initial=1.0)))
    equations, inverse = right * values, right / values
    equations *= norms[:, None]
    inverse /= norms[:, None]
    return Centred(equations.T, left @ target, inverse, probes)


def _probes(seen: Floats, norms: Floats) -> Floats:
    """A few random directions stand for the null space, which may be too large to hold."""
    random = np.random.default_rng(0).normal(size=(len(norms), _PROBES))
    unseen = random - seen @ (seen.T @ random)
    # Columns outside every dependence drop out, lest a large offset in one mask the others.
    involved = np.abs(unseen).max(axis=1, keepdims=True) > ESTIMABLE
    return np.stack([random, unseen]) * involved / norms[:, None]


def _offsets(factor: Factor, deviations: Floats) -> Floats:
    """How far each term's column lies from 0, in deviations: its rounding grows with that."""
    basis = factor.basis
    if not basis.intercept or not basis.degree:
        return np.zeros(len(deviations))
    own = deviations[: basis.columns]
    sizes = np.abs(basis.nodes[:, 0] * basis.scales[:, 0] * factor.upper[0, 0])
    offsets = sizes / np.where(own > 0, own, np.inf)
    return offsets if basis.degree == 1 else offsets[recipe(*basis.nodes.shape).column[1:]]


def with_intercept(factor: Factor, slope_root: Floats) -> Floats:
    """A root for centred terms, extended to the basis itself."""
    if not factor.basis.intercept:
        return slope_root
    root = np.zeros((slope_root.shape[0] + 1, slope_root.shape[1] + 1))
    root[1:, 1:] = slope_root
    root[0] = np.r_[1.0, -factor.upper[0, 1:-1] @ slope_root] / factor.upper[0, 0]
    return root


def spectrum(basis: Basis, system: Centred) -> tuple[Floats, Floats, Floats]:
    """U, s and V of the centred design in the user's units, where the penalty is a plain norm."""
    raw = _between(_raw(basis), basis, system.rows.T, transposed=True)
    # With the large rows and columns first, the small singular values keep their digits.
    terms, equations = np.argsort(-lengths(raw, axis=1)), np.argsort(-lengths(raw))
    right, values, left = thin_svd(raw[terms][:, equations])
    return left.T[np.argsort(equations)], values, right[np.argsort(terms)]


def _penalised(factor: Factor, system: Centred, ridge: float) -> tuple[Floats, Floats]:
    """The root and the gain of the slopes, under a penalty on the user's own coefficients."""
    basis, (rank, size) = factor.basis, system.rows.shape
    if basis.degree == 1 and factor.inflation <= SAFE_INFLATION:
        penalty = np.sqrt(ridge) * basis.scales[:, 0]
        norms = np.hypot(lengths(system.rows), penalty)
        rows = system.rows / norms
        gram = rows.T @ rows + np.diag((penalty / norms) ** 2)
        root = invert_upper(np.linalg.cholesky(gram).T)
        return root / norms[:, None], rows @ root
    if size <= max(2 * rank, _NARROW):
        penalty = np.sqrt(ridge) * _between(basis, _raw(basis), np.eye(size))
        if not penalty.diagonal().all():
            raise InputError(_OUT_OF_RANGE)
        if rank == size or (penalty.diagonal() > _NEGLIGIBLE * lengths(system.rows)).all():
            return _stacked_qr(system.rows, penalty)
    # The solution lies in the span of the rows. Keeping to it saves memory when they are few,
    # and keeps rounding out of the directions that only a feeble penalty would hold.
    left, values, right = spectrum(basis, system)
    damped = np.hypot(values, np.sqrt(ridge))
    return _between(_raw(basis), basis, right / damped), left * (values / damped)


def _stacked_qr(rows: Floats, penalty: Floats) -> tuple[Floats, Floats]:
    """Sorted rows and pivoted columns keep QR stable on rows of any sizes (Cox and Higham)."""
    from scipy.linalg import qr

    norms = lengths(rows)
    norms = np.where(norms > 0, norms, lengths(penalty))
    stacked = np.vstack([rows, penalty]) / norms
    order = np.argsort(-np.abs(stacked).max(axis=1))
    q, upper, pivots = qr(stacked[order], mode="economic", pivoting=True)
    root = invert_upper(upper)[np.argsort(pivots)] / norms[:, None]
    return root, q[np.argsort(order)[: len(rows)]]


def _raw(basis: Basis) -> Basis:
    return Basis(np.zeros(basis.nodes.shape), np.ones(basis.nodes.shape), basis.intercept)


def _between(source: Basis, target: Basis, slopes: Floats, transposed: bool = False) -> Floats:
    """Convert all but the constant term, which is never penalised."""
    start = int(source.intercept)
    with np.errstate(all="ignore"):
        converted = source.convert(np.pad(slopes, ((start, 0), (0, 0))), target, transposed)[start:]
    if not np.isfinite(converted).all():
        raise InputError(_OUT_OF_RANGE)
    return converted
