"""One column in NumPy: a block of neighbouring queries weighs one stretch of the sorted sites."""

from collections.abc import Iterator

import numpy as np

from nearfit.engine.dense import PAIRS_IN_BLOCK, Block, fit_blocks, sum_seconds
from nearfit.engine.interface import LocalFits, Request
from nearfit.engine.kernels import GAUSSIAN, GAUSSIAN_REACH, Kernel, weigh
from nearfit.engine.line.windows import limits
from nearfit.model import Floats

_FEWEST_QUERIES, _MOST_QUERIES = 8, 64  # in a block: more save calls, and weigh more zeros
_GAUSSIAN_TAIL = 1e-12  # its weight where it is cut off, in multiples of the machine epsilon


class Stretches:
    def __init__(
        self, sites: Floats, queries: Floats, sizes: Floats, kernel: Kernel, period: float
    ) -> None:
        self._sites, self._queries, self._kernel = sites, queries, kernel
        with np.errstate(all="ignore"):
            self._inverse_size = np.where(sizes > 0, 1 / sizes, 0.0)
            widest = limits(kernel, np.inf, period)
            self._left, self._right = (np.minimum(kernel.reach * sizes, most) for most in widest)
            # Sites within rounding of an edge are kept, and judged by their own distance.
            margin = 1e-15 * (abs(queries) + self._left)
            low = sites.searchsorted(queries - self._left - margin)
            high = sites.searchsorted(queries + self._right + margin, "right")
        self._has_tail = (high - low < len(sites)) & (kernel.code == GAUSSIAN)
        height = PAIRS_IN_BLOCK * len(queries) // max(int((high - low).sum()), 1)
        self._height = min(max(height, _FEWEST_QUERIES), _MOST_QUERIES)
        self._starts = np.arange(0, len(queries), self._height)
        self._low = np.minimum.reduceat(low, self._starts)
        self._high = np.maximum.reduceat(high, self._starts)

    def seconds(self, channels: int, request: Request) -> float:
        pairs = self._height * int((self._high - self._low).sum())
        return sum_seconds(pairs, len(self._queries), channels, request)

    def fit(self, channels: Floats, request: Request, fits: LocalFits) -> None:
        tails = _GAUSSIAN_TAIL * channels[0].sum() * self._has_tail
        left_out = np.outer(GAUSSIAN_REACH ** np.arange(2 * len(request.powers) - 1), tails)
        fit_blocks(self._blocks(), channels, self._inverse_size, left_out, request, fits)

    def _blocks(self) -> Iterator[Block]:
        for start, low, high in zip(self._starts, self._low, self._high, strict=True):
            some = slice(start, start + self._height), None
            offsets = self._sites[low:high] - self._queries[some]
            is_inside = (offsets >= -self._left[some]) & (offsets <= self._right[some])
            u = offsets * self._inverse_size[some]
            yield Block(slice(low, high), np.where(is_inside, weigh(self._kernel.code, u), 0), [u])
