"""The passes over the rows. None holds more than a block of the expanded design at once.

Small and very wide jobs run here, in NumPy. Long ones go to compiled, threaded kernels.
"""

import math
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np

from nearfit.compiler.jit import meter_for
from nearfit.linear.arithmetic import on_grid, two_sum
from nearfit.linear.basis import Basis, Design
from nearfit.linear.matrices import qr_triangle
from nearfit.model import Floats, Sample
from nearfit.progress import Progress

_BLOCK_CELLS = 2**15  # 256 kB, which stays in cache
_COMPILED_CELLS = 2**15  # below this, NumPy is about as quick
_LARGE_CELLS = 2**20  # from this, a job is compiled without waiting for that to pay
_CELL_SECONDS = 1e-8  # of one pass in NumPy
_COMPILED_GRAM_TERMS = 640  # wider products are left to BLAS
_COMPILED_QR_TERMS = 160  # from here LAPACK's blocked reflections win


def blocks(rows: int, width: int, least: int = 256) -> Iterator[slice]:
    """Consecutive ranges of rows, each small enough to be worked on in cache."""
    height = max(_BLOCK_CELLS // width, least)
    if rows <= height:
        yield slice(0, rows)
        return
    with Progress(rows) as progress:
        for start in range(0, rows, height):
            yield slice(start, start + height)
            progress.advance(height)


def weighted_block(design: Design, rows: slice) -> Floats:
    """The terms and, last, the response, each times the root of the weight: (terms + 1, rows)."""
    x, y, weights = design.sample
    z = design.basis.expand(x[rows], spare_rows=1)
    z[-1] = (y[rows] - design.level) * design.y_scale
    if weights is not None:
        z *= np.sqrt(weights[rows])
    return z


def gram(design: Design) -> Floats:
    """The weighted products of the terms and the response with each other."""
    if kernels := _kernels_for(design, _COMPILED_GRAM_TERMS):
        return kernels.gram(design)
    size = design.basis.size + 1
    parts = (weighted_block(design, rows) for rows in blocks(len(design.sample.x), size, size))
    return reduce(np.add, (z @ z.T for z in parts))


def triangle(design: Design) -> Floats:
    """R of the QR factorisation of the weighted terms and response, by Householder reflections."""
    if kernels := _kernels_for(design, _COMPILED_QR_TERMS):
        return qr_triangle(kernels.triangles(design))
    size = design.basis.size + 1
    upper: Floats = np.empty((0, size))
    for rows in blocks(len(design.sample.x), size, 8 * size):
        upper = qr_triangle(np.hstack([upper.T, weighted_block(design, rows)]).T)
    return upper


def evaluate(basis: Basis, x: Floats, coefficients: Floats, n_jobs: int | None = None) -> Floats:
    """The polynomial with these coefficients, at each row of x."""
    design = Design(Sample(x, np.empty(0), None), basis, n_jobs=n_jobs)
    if coefficients.ndim == 1 and (kernels := _kernels_for(design)):
        return kernels.evaluate(design, coefficients)
    values = np.empty((*coefficients.shape[:-1], len(x)))
    for rows in blocks(len(x), basis.size, least=16):
        values[..., rows] = coefficients @ basis.expand(x[rows])
    return values


def sweep(design: Design, coefficients: Floats, correction: Floats) -> tuple[Floats, Floats]:
    """The residuals r of ``coefficients + correction``, and Z'Wr, both to about 23 digits."""
    y = design.sample.y
    if y.ndim == 1 and (kernels := _kernels_for(design)):
        residuals, parts = kernels.sweep(design, coefficients, correction)
    else:
        residuals, parts = np.empty(y.shape), []
        for rows in blocks(y.shape[-1], design.basis.size, least=64):
            residuals[..., rows], part = _sweep_block(design, rows, coefficients, correction)
            parts.append(part)
    gradient, small = parts[0]
    for large, rest in parts[1:]:
        gradient, error = two_sum(gradient, large)
        small = small + (error + rest)
    return residuals, gradient + small


def _sweep_block(
    design: Design, rows: slice, coefficients: Floats, correction: Floats
) -> tuple[Floats, tuple[Floats, Floats]]:
    # Products of heads are summed without rounding; what involves a tail is 2^-25 as large.
    x, y, weights = design.sample
    z, z_tail = design.basis.expand_precisely(x[rows])
    sizes = np.sqrt(np.vecdot(z, z)) + 1e-140
    z_head = on_grid(z, sizes[:, None])
    z_tail += z - z_head
    c_head = on_grid(coefficients, (np.abs(coefficients) @ sizes)[..., None] / sizes)
    c_tail = coefficients - c_head + correction

    response, rest = two_sum(y[..., rows] * design.y_scale, -design.level * design.y_scale)
    large, error = two_sum(response, -c_head @ z_head)
    rest += error - (c_tail @ z_head + coefficients @ z_tail)
    residuals = pull = large + rest
    if weights is not None:
        large, rest, pull = large * weights[rows], rest * weights[rows], pull * weights[rows]
    r_head = on_grid(pull, np.sqrt(np.vecdot(pull, pull))[..., None])
    return residuals, (r_head @ z_head.T, (large - r_head + rest) @ z_head.T + pull @ z_tail.T)


def _kernels_for(design: Design, most_terms: float = math.inf) -> Any:
    rows, size = len(design.sample.x), design.basis.size
    if rows * size < _COMPILED_CELLS or size > most_terms or not design.basis.degree:
        return None
    from nearfit.linear import kernels, threaded

    meter = meter_for(kernels.sweep, is_large=rows * size >= _LARGE_CELLS)
    return None if meter.allows(rows * size * _CELL_SECONDS) else threaded
