"""The passes over long tables: compiled kernels, run on threads in chunks of fixed size."""

from typing import Any

import numpy as np

from nearfit.compiler.lanes import WIDTH, aligned_zeros
from nearfit.compiler.threads import run_chunks
from nearfit.linear import kernels
from nearfit.linear.arithmetic import head, two_sum
from nearfit.linear.basis import Design
from nearfit.linear.terms import recipe
from nearfit.model import Floats

_CHUNK_CELLS = 2**20  # enough work to repay a thread


def read_only(array: Any) -> Any:
    """A read-only view in C order, empty for None: the one form that kernels are compiled for."""
    view = np.empty(0) if array is None else np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def gram(design: Design) -> Floats:
    table, first = _table(design), design.basis.first
    size = len(table.parent) + 1
    padded = size + -size % 4

    def work(start: int, stop: int) -> Floats:
        products = np.zeros((padded, padded))
        kernels.add_gram(table, start, stop, *_buffers(table, padded, 256), products)
        return products

    # Few chunks when they are wide, as each returns a square.
    chunk = max(_chunk(design), 32 * padded)
    upper = np.triu(sum(run_chunks(work, len(design.sample.x), chunk, design.n_jobs)))
    return (upper + np.triu(upper, 1).T)[first:size, first:size]


def triangles(design: Design) -> Floats:
    """The triangles of all chunks, stacked."""
    table, first = _table(design), design.basis.first
    size = len(table.parent) + 1

    def work(start: int, stop: int) -> Floats:
        upper = np.zeros((size, size))
        kernels.add_to_triangle(table, start, stop, *_buffers(table, size + 3, 256), first, upper)
        return upper[first:, first:]

    return np.vstack(run_chunks(work, len(design.sample.x), _chunk(design), design.n_jobs))


def evaluate(design: Design, coefficients: Floats) -> Floats:
    table, count = _table(design), len(design.sample.x)
    padded, out = _with_constant(design, coefficients), np.empty(count + WIDTH)

    def work(start: int, stop: int) -> None:
        kernels.evaluate(table, start, stop, *_buffers(table, len(padded) + 1, 64), padded, out)

    run_chunks(work, count, _chunk(design), design.n_jobs)
    return out[:count]


def sweep(design: Design, coefficients: Floats, correction: Floats) -> tuple[Floats, Any]:
    """The residuals, and the large and small parts whose sum is the gradient."""
    table, count = _table(design), len(design.sample.x)
    whole = -_with_constant(design, coefficients)
    tail = whole - head(whole) - _with_constant(design, correction)
    parts, out = np.column_stack([head(whole), tail, whole]), np.empty(count + WIDTH)

    def work(start: int, stop: int) -> Floats:
        gradient = np.zeros((len(whole), 2 * WIDTH))
        raw = aligned_zeros(table.columns + 2, 64 + WIDTH)
        kernels.sweep(table, start, stop, raw, parts, out, gradient)
        return gradient[design.basis.first :]

    lanes = np.array(run_chunks(work, count, _chunk(design), design.n_jobs))
    large, small = lanes[..., :WIDTH], lanes[..., WIDTH:].sum(axis=2)
    while (half := large.shape[2] // 2) > 0:
        large, error = two_sum(large[..., :half], large[..., half:])
        small += error.sum(axis=2)
    return out[:count], list(zip(large[..., 0], small, strict=True))


def checksum(words: Any, n_jobs: int | None) -> int:
    words = read_only(words)
    parts = run_chunks(
        lambda a, b: kernels.checksum(words, a, b), len(words), 2 * _CHUNK_CELLS, n_jobs
    )
    return sum(map(int, parts)) % 2**64


def _table(design: Design) -> kernels.Table:
    (x, y, weights), basis = design.sample, design.basis
    rows, columns = x.shape
    row_step, column_step = (1, rows) if x.flags.f_contiguous else (columns, 1)
    parent, column, power = recipe(*basis.nodes.shape)
    return kernels.Table(
        read_only(x.ravel(order="F" if x.flags.f_contiguous else "C")),
        row_step,
        column_step,
        columns,
        read_only(y),
        read_only(weights),
        float(design.level),
        float(design.y_scale),
        parent,
        column,
        basis.nodes[column, power],
        basis.scales[column, power],
    )


def _buffers(table: kernels.Table, terms: int, height: int) -> tuple[Floats, Floats]:
    """Room for a block of columns and for its terms, which at degree 1 can take their place."""
    # The spare lanes keep successive terms from competing for one cache set.
    z = aligned_zeros(terms, height + WIDTH)
    in_place = len(table.parent) == table.columns + 1
    return z if in_place else aligned_zeros(table.columns + 1, height + WIDTH), z


def _chunk(design: Design) -> int:
    return max(_CHUNK_CELLS // (design.basis.size + 4) // 256, 1) * 256


def _with_constant(design: Design, coefficients: Floats) -> Floats:
    return np.concatenate([np.zeros(design.basis.first), coefficients])
