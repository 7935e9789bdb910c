"""Dense decompositions, with shortcuts that NumPy does not take."""

from typing import cast

import numpy as np

from nearfit.model import Floats

# Working from squares, as Cholesky does, multiplies the rounding error by up to this much.
SAFE_INFLATION = 1e5


def qr_triangle(a: Floats) -> Floats:
    return cast(Floats, np.linalg.qr(a, mode="r"))


def invert_upper(upper: Floats) -> Floats:
    """The inverse of an upper triangle, by halves, in a fraction of a general inverse's time."""
    if len(upper) <= 64:
        return cast(Floats, np.linalg.inv(upper))
    half, inverse = len(upper) // 2, np.zeros(upper.shape)
    inverse[:half, :half] = first = invert_upper(upper[:half, :half])
    inverse[half:, half:] = second = invert_upper(upper[half:, half:])
    inverse[:half, half:] = -(first @ upper[:half, half:]) @ second
    return inverse


def thin_svd(a: Floats) -> tuple[Floats, Floats, Floats]:
    """U, s and V', from the small square A'A if A is very tall and that is safe."""
    if a.size > 10_000 and len(a) > 1.5 * a.shape[1]:
        with np.errstate(all="ignore"):
            gram = a.T @ a
        if 1e-200 < gram.diagonal().max() < 1e200:
            squares, vectors = np.linalg.eigh(gram)
            if squares[0] * SAFE_INFLATION > squares[-1]:
                values = np.sqrt(squares)
                return a @ (vectors / values), values, vectors.T
    left, values, right = np.linalg.svd(a, full_matrices=False)
    return left, values, right


def clear_first_column(a: Floats) -> Floats:
    """Reflect the rows, in place, so that only the first has anything in the first column."""
    axis = a[:, 0] / np.abs(a[:, 0]).max()
    axis[0] += np.copysign(np.linalg.norm(axis), axis[0])
    a -= np.outer(axis, (2 / (axis @ axis)) * (axis @ a))
    a[1:, 0] = 0.0
    return a
