"""The weighted least-squares problems of many windows, solved together in NumPy.

Gram-Schmidt makes the terms orthogonal in turn, so one that a window cannot determine drops out
alone. Windows lie along the last axis of every array, and their weights sum to 1.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearfit.model import Floats

Mask = NDArray[np.bool_]

# A term's strength is its squared length, apart from earlier terms, over the size of its sums.
# Rounding errors in its coefficient are about 1e-16 over that.
ABSENT = 1e-13  # all that is left is rounding
FAINT = 1e-9  # it still shapes the fit, but its own coefficient has too few digits to report
_DEPENDENT = 1e-14  # from rows: the share of its squared length that a term must keep
_NEGLIGIBLE = 1e-18  # from rows: a squared length that rows beyond a Gaussian's reach could change
_UNINVOLVED = 1e-6  # of the largest part in an undetermined mix of terms: smaller ones are rounding
_CANCELLED = 1e-4  # what may be left of such a mix at an x whose value does not depend on it


class Systems(NamedTuple):
    mixes: Floats  # (terms, terms, m): each orthogonal term as a mix of the given ones
    reciprocals: Floats  # (terms, m): of their squared lengths; 0 for one that is left out
    coefficients: Floats  # (terms, m): of the orthogonal terms
    covariance: Floats  # (terms, terms, m): of those, for noise of variance 1; maybe with no rows
    is_open: Mask  # (terms, m): which are undetermined

    def along(self, z: Floats) -> Floats:
        """The orthogonal terms at one z of shape (terms, m) for each window."""
        return np.einsum("acm,cm->am", self.mixes, z)

    def value(self, along: Floats) -> Floats:
        return np.einsum("am,am->m", along, self.coefficients)

    def variance(self, along: Floats) -> Floats:
        spread = np.einsum("abm,bm->am", self.covariance, along)
        return np.maximum(np.einsum("am,am->m", spread, along), 0)

    def influence(self, along: Floats) -> Floats:
        """The part of a row at z in its own value, per share of the window's weight."""
        return np.einsum("am,am->m", along * along, self.reciprocals)

    def cannot_tell(self, z: Floats) -> Mask:
        """Whether the value at z, of shape (terms, m), depends on an undetermined term."""
        found, some = np.zeros(z.shape[1], bool), np.flatnonzero(self.is_open.any(axis=0))
        if len(some):
            mixes = self.mixes[..., some]
            sizes = abs(mixes)
            parts = mixes * (sizes > _UNINVOLVED * sizes.max(axis=1, keepdims=True)) * z[:, some]
            is_needed = abs(parts.sum(axis=1)) > _CANCELLED * abs(parts).sum(axis=1)
            found[some] = (is_needed & self.is_open[:, some]).any(axis=0)
        return found


def from_sums(
    gram: Floats, moments: Floats, squared: Floats | None, sizes: Floats | None = None
) -> tuple[Systems, Floats]:
    """From the means of z z' and z y, and the sum of z z' times each row's share squared.

    Also returns the strength of each term. ``sizes`` are those of the errors in their squares, in
    epsilons; without them, terms must be of size 1 over all the data.
    """
    terms, _, count = gram.shape
    mixes, (reciprocals, strengths) = np.zeros(gram.shape), np.zeros((2, terms, count))
    if sizes is None:  # sums over blocks of rows also err by the size of their neighbours
        sizes = np.einsum("aam->am", gram) + 1
    for a in range(terms):
        inner = np.einsum("bcm,cm->bm", mixes[:a, :a], gram[a, :a])
        shares = inner * reciprocals[:a]
        mixes[a, :a], mixes[a, a] = -np.einsum("bm,bcm->cm", shares, mixes[:a, :a]), 1.0
        length = gram[a, a] - np.einsum("bm,bm->m", shares, inner)
        strengths[a] = length / np.einsum("cm,cm->m", mixes[a] ** 2, sizes)
        np.divide(1.0, length, out=reciprocals[a], where=strengths[a] > ABSENT)
    duals, covariance = mixes * reciprocals[:, None], np.empty((0, terms, count))
    if squared is not None:
        covariance = np.einsum("adm,bdm->abm", np.einsum("acm,cdm->adm", duals, squared), duals)
    coefficients = np.einsum("acm,cm->am", duals, moments)
    return Systems(mixes, reciprocals, coefficients, covariance, strengths <= FAINT), strengths


def from_rows(z: Floats, y: Floats, shares: Floats, noise: Floats, intercept: bool) -> Systems:
    """From z of shape (terms, m, rows), and the rows' y, shares and variances. z is overwritten.

    It keeps the digits that sums lose where a column barely varies within a window.
    """
    terms, count, _ = z.shape
    mixes, reciprocals = np.eye(terms)[..., None].repeat(count, axis=2), np.zeros((terms, count))
    if intercept:  # about the heaviest row, a constant column is exactly 0
        origin = z[1:, np.arange(count), shares.argmax(axis=1)]
        z[1:] -= origin[..., None]
        mixes[1:, 0] = -origin
    duals, coefficients = np.empty(z.shape), np.empty((terms, count))
    for a in range(terms):
        before = np.einsum("mr,mr,mr->m", shares, z[a], z[a])
        for _ in range(2 if a else 0):
            parts = np.einsum("bmr,mr->bm", duals[:a], z[a])
            z[a] -= np.einsum("bm,bmr->mr", parts, z[:a])
            mixes[a] -= np.einsum("bm,bcm->cm", parts, mixes[:a])
        length = np.einsum("mr,mr,mr->m", shares, z[a], z[a])
        is_held = length > np.maximum(_DEPENDENT * before, _NEGLIGIBLE)
        np.divide(1.0, length, out=reciprocals[a], where=is_held)
        duals[a] = shares * z[a] * reciprocals[a, :, None]
        coefficients[a] = np.einsum("mr,mr->m", duals[a], y)
        y = y - coefficients[a, :, None] * z[a]
    covariance = np.einsum("amr,bmr->abm", duals * noise, duals)
    return Systems(mixes, reciprocals, coefficients, covariance, reciprocals == 0)
