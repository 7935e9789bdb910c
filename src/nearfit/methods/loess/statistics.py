"""The traces of a smoother matrix L, and of M = (I - L)(I - L)', without forming either.

An interpolated surface has L = B V: V takes y to the knowns at the vertices, and B blends those.
Every trace then follows from three square matrices as small as the knowns: V V', B'B and V B.
"""

from typing import Any, NamedTuple

import numpy as np

from nearfit.compiler.jit import tiered, twin_of
from nearfit.compiler.lanes import WIDTH, load, registers, store, total
from nearfit.methods.loess.blend import blending_matrix
from nearfit.methods.loess.cells import Cells
from nearfit.methods.loess.operator import Functionals, blocks
from nearfit.methods.loess.windows import Windows
from nearfit.model import Floats, Ints

_ALWAYS_DENSE, _MOST_DENSE = 600, 5000  # rows of a square matrix
_MOST_ENTRIES = 25_000_000  # 200 MB for each square matrix
_WAITING_ENTRIES = 2_000_000  # gathered before a sparse sum, which copies all that came before
_LARGE_PRODUCT = 40_000  # entries of a product that repay waking BLAS's threads


class Traces(NamedTuple):
    leverage: Floats  # the diagonal of L
    enp: float  # tr LL'

    @property
    def one_delta(self) -> float:
        """tr M. Where the fit passes through every row, rounding alone is left, and it is 0."""
        count = len(self.leverage)
        left = count - 2 * float(self.leverage.sum()) + self.enp
        return left if left > 1e-9 * count else 0.0


class Products(NamedTuple):
    """All that the statistics of an interpolated surface need."""

    traces: Traces
    two_delta: float
    covariance: Any  # of the knowns, for noise of variance 1 / prior weight; dense or sparse


def has_room(size: int, windows: Windows) -> bool:
    """Whether the products of ``size`` functionals fit in memory."""
    return size * size * _overlap(windows) <= _MOST_ENTRIES


def blended_products(windows: Windows, cells: Cells, functionals: Functionals) -> Products:
    size, orders = len(functionals.radii), np.zeros(windows.points.shape[1], dtype=np.int64)
    is_dense = size <= _ALWAYS_DENSE or (size <= _MOST_DENSE and _overlap(windows) > 0.1)
    vv, bb, vb = (_Sum(size, is_dense) for _ in range(3))
    covariance = _Sum(size, is_dense) if windows.is_weighted else vv
    leverage = np.empty(len(cells.order))
    for rows, active, v in blocks(windows, functionals, cells):
        knowns, b = blending_matrix(cells, windows.points.take(rows, axis=0), orders)
        slots = active.searchsorted(knowns).clip(max=len(active) - 1)
        shared = active[slots] == knowns if len(active) else slots >= 0
        leverage[rows] = np.einsum("kr,kr->r", v[slots[shared]], b[shared])[: len(rows)]
        vv.add(active, active, _inner_products(v, v))
        bb.add(knowns, knowns, _inner_products(b, b))
        vb.add(active, knowns, _inner_products(v, b))
        if windows.is_weighted:
            scaled = v * np.resize(windows.variances[rows], v.shape[1])
            covariance.add(active, active, _inner_products(scaled, v))
    square = vv.total() @ bb.total()
    traces = Traces(leverage, float(square.diagonal().sum()))
    return Products(traces, _two_delta(traces, vb.total(), square), covariance.total())


def direct_two_delta(
    windows: Windows, functionals: Functionals, cells: Cells, traces: Traces
) -> float:
    """tr M², from L itself: a functional for each row."""
    count = len(cells.order)
    smoother = _Sum(count, count <= _ALWAYS_DENSE or _overlap(windows) > 0.1)
    for rows, active, weights in blocks(windows, functionals, cells):
        smoother.add(active, rows, weights[:, : len(rows)])
    matrix = smoother.total()
    return _two_delta(traces, matrix, matrix @ matrix.T)


def _two_delta(traces: Traces, smoother: Any, square: Any) -> float:
    """tr M², given matrices that multiply, under the trace, as L and LL' do."""
    if not traces.one_delta:
        return 0.0
    linear = 2 * traces.one_delta - len(traces.leverage)
    cross = (smoother * (2 * smoother - 4 * square).T).sum()
    quadratic = 2 * traces.enp + cross + (square * square.T).sum()
    # M has no negative eigenvalue, which bounds the sum where cancellation spoils it.
    least, most = traces.one_delta**2 / len(traces.leverage), traces.one_delta**2
    return min(max(float(linear + quadratic), least), most)


def _inner_products(a: Floats, b: Floats) -> Floats:
    """On small products, BLAS spends longer waking its threads than multiplying."""
    return a @ b.T if len(a) * len(b) > _LARGE_PRODUCT else _four_by_four(a, b)


@tiered(lambda a, b: 2e-10 * a.size * len(b))
def _four_by_four(a: Floats, b: Floats) -> Floats:
    products, last_a, last_b = np.empty((len(a), len(b))), len(a) - 1, len(b) - 1
    for first_a in range(0, len(a), 4):
        for first_b in range(0, len(b), 4):
            sums = registers(16)
            for row in range(0, a.shape[1], WIDTH):
                for i in range(4):
                    left = load(a, (min(first_a + i, last_a), row))
                    for j in range(4):
                        product = left * load(b, (min(first_b + j, last_b), row))
                        store(sums, (4 * i + j, 0), load(sums, (4 * i + j, 0)) + product)
            for cell in range(16):
                i, j = min(first_a + cell // 4, last_a), min(first_b + cell % 4, last_b)
                products[i, j] = total(load(sums, (cell, 0)))
    return products


twin_of(_four_by_four)(lambda a, b: a @ b.T)


def _overlap(windows: Windows) -> float:
    """Roughly the share of all windows that one window overlaps."""
    return min(windows.settings.span * 2 ** sum(windows.settings.is_local), 1.0)


class _Sum:
    """A square matrix, added up block by block."""

    def __init__(self, size: int, is_dense: bool) -> None:
        self._is_dense = is_dense
        self._total: Any = np.zeros((size, size)) if is_dense else _sparse(size, [])
        self._waiting: list[tuple[Floats, Ints, Ints]] = []
        self._entries = 0

    def add(self, rows: Ints, columns: Ints, block: Floats) -> None:
        if self._is_dense:
            self._total[rows[:, None], columns] += block
            return
        row, column = block.nonzero()
        self._waiting.append((block[row, column], rows[row], columns[column]))
        self._entries += len(row)
        if self._entries > max(_WAITING_ENTRIES, self._total.nnz):
            self.total()

    def total(self) -> Any:
        if self._waiting:
            self._total += _sparse(self._total.shape[0], self._waiting)
            self._waiting, self._entries = [], 0
        return self._total


def _sparse(size: int, parts: list[tuple[Floats, Ints, Ints]]) -> Any:
    from scipy.sparse import csr_array

    if not parts:
        return csr_array((size, size))
    values, rows, columns = map(np.concatenate, zip(*parts, strict=True))
    return csr_array((values, (rows, columns)), shape=(size, size))
