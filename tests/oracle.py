"""Local regression as the textbook states it: slow, obvious, and in high precision."""

import itertools

import mpmath
import numpy as np

KERNELS = {
    "gaussian": lambda u: np.exp(-(u**2) / 2),
    "tricube": lambda u: np.clip(1 - u**3, 0, None) ** 3,
    "epanechnikov": lambda u: np.clip(1 - u**2, 0, None),
    "biweight": lambda u: np.clip(1 - u**2, 0, None) ** 2,
    "triweight": lambda u: np.clip(1 - u**2, 0, None) ** 3,
    "triangular": lambda u: np.clip(1 - u, 0, None),
    "uniform": lambda u: 1.0 * (u <= 1 + 2**-30),  # the edge, whichever way it rounds
}


def design(offsets, degree):
    """Every product of up to ``degree`` columns, by rising degree."""
    products = itertools.chain.from_iterable(
        itertools.combinations_with_replacement(range(offsets.shape[1]), total)
        for total in range(degree + 1)
    )
    return np.column_stack([offsets[:, list(columns)].prod(axis=1) for columns in products])


def window(x, x0, *, kernel, bandwidth=None, span=None, period=None):
    """The offsets x - x0 and their kernel weights."""
    x = x.reshape(len(x), -1)
    offsets = x - x0
    if period:
        offsets = (offsets + period / 2) % period - period / 2
    if span is None:
        return offsets, KERNELS[kernel](np.linalg.norm(offsets / bandwidth, axis=1))
    distance = np.linalg.norm(offsets / (x.std(axis=0) if x.shape[1] > 1 else 1), axis=1)
    radius = np.sort(distance)[max(int(span * len(x) + 1e-5), 1) - 1]
    if radius == 0:
        return offsets, 1.0 * (distance == 0)
    return offsets, KERNELS[kernel](distance / radius * (2.5 if kernel == "gaussian" else 1))


def operator(x, x0, *, degree, weights=1.0, worst_condition=1e5, **size):
    """(X'WX)^-1 X'W at one query, a row per coefficient; NaN where it is ill conditioned."""
    offsets, kernel = window(x, x0, **size)
    root = np.sqrt(kernel * weights)
    weighted = design(offsets, degree) * root[:, None]
    lengths = np.linalg.norm(weighted, axis=0)
    enough = len(x) >= len(lengths) and lengths.min() > 1e-12 * (root.max() < 1e-12)
    if not enough or np.linalg.cond(weighted / lengths) > worst_condition:
        return np.full(weighted.T.shape, np.nan)
    return np.linalg.pinv(weighted / lengths) / lengths[:, None] * root


def coefficients(x, y, queries, **options):
    centre = np.median(y)
    found = np.array([operator(x, x0, **options) @ (y - centre) for x0 in queries])
    found[:, 0] += centre
    return found


def predict(x, y, queries, **options):
    return coefficients(x, y, queries, **options)[:, 0]


def exact_gaussian(x, y, x0, bandwidth, degree=1):
    """One Gaussian fit in 700 digits, which no ratio of weights can upset."""
    with mpmath.workdps(700):
        offsets = [mpmath.mpf(value) - mpmath.mpf(x0) for value in x]
        terms = mpmath.matrix(
            [[offset**power for power in range(degree + 1)] for offset in offsets]
        )
        weighted = terms.T * mpmath.diag([mpmath.exp(-((d / bandwidth) ** 2) / 2) for d in offsets])
        return float(mpmath.lu_solve(weighted * terms, weighted * mpmath.matrix(list(y)))[0])


def draw_x(shape, n, rng):
    """One column of an awkward shape."""
    return {
        "even": lambda: rng.uniform(0, 10, n),
        "lognormal": lambda: rng.lognormal(0, 1.5, n),
        "tied": lambda: np.where(rng.random(n) < 0.2, 3.0, rng.uniform(0, 10, n).round(2)),
        "clustered": lambda: rng.choice([0.0, 1.0, 4.0, 10.0], n) + 0.01 * rng.normal(size=n),
        "offset": lambda: 1e9 + rng.uniform(0, 10, n),
    }[shape]()


SHAPES = ("even", "lognormal", "tied", "clustered", "offset")
