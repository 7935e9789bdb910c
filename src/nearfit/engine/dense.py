"""The sums of a small job, in NumPy: every row in reach, weighed afresh for every query.

This is the plain statement of what the compiled sums compute. Solving is shared with them.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from nearfit.engine.interface import LocalFits, Request
from nearfit.engine.solve import solve_at_once
from nearfit.engine.space.layout import lay_out
from nearfit.engine.terms import term_count
from nearfit.model import Floats

MOST_ROWS = 5000  # beyond it, quadratic time is never worth trying
PAIRS_IN_BLOCK = 1 << 14  # of a query and a row: few enough to stay in cache
MOST_ITEMS = 1 << 21  # in an array of scratch, however many terms there are


class Block(NamedTuple):
    """Some consecutive queries, and the rows that any of them may weigh."""

    rows: slice
    kernel: Floats  # (queries, rows)
    offsets: list[Floats]  # for each column, x - query in the units of the terms


def fit_blocks(
    blocks: Iterable[Block],
    channels: Floats,
    inverse_size: Floats,
    left_out: Floats,
    request: Request,
    fits: LocalFits,
) -> None:
    """Fit each query, or mark it UNSOLVED. ``left_out`` is the moments' last channel."""
    layout, plain = lay_out(request.powers), 1 + request.responses
    steps = list(zip(layout.parent.tolist(), layout.column.tolist(), strict=True))[1:]
    batch = MOST_ITEMS // (len(channels) * len(layout.parent) + layout.product.size)
    found: list[Floats] = []
    solved = summed = 0

    def sums(weight: Floats, offsets: list[Floats], values: Floats) -> Floats:
        """Of weight * monomial * value over the rows, as (values, monomials, queries)."""
        total = np.zeros((len(layout.parent), len(weight), len(values)))
        width = MOST_ITEMS // (len(layout.parent) * len(weight)) + 1
        for start in range(0, weight.shape[1], width):
            some = np.s_[:, start : start + width]
            terms = np.empty((len(layout.parent), *weight[some].shape))
            terms[0] = weight[some]
            for moment, (parent, column) in enumerate(steps, start=1):
                np.multiply(terms[parent], offsets[column][some], out=terms[moment])
            total += terms @ values[some].T
        return total.transpose(2, 0, 1)

    with np.errstate(all="ignore"):
        for rows, kernel, offsets in blocks:
            moments = np.empty((len(channels) + 1, len(layout.parent), len(kernel)))
            moments[:plain] = sums(kernel, offsets, channels[:plain, rows])
            if len(channels) > plain:
                moments[plain:-1] = sums(kernel * kernel, offsets, channels[plain:, rows])
            moments[-1] = left_out[:, summed : summed + len(kernel)]
            found.append(moments)
            summed += len(kernel)
            if summed - solved >= batch or summed == len(inverse_size):
                some, moments = slice(solved, summed), np.concatenate(found, axis=2)
                part = LocalFits(*(whole[..., some] for whole in fits))
                solve_at_once(moments, layout.product, inverse_size[some], request, part)
                found, solved = [], summed


def sum_seconds(pairs: int, queries: int, channels: int, request: Request) -> float:
    """Roughly what ``fit_blocks`` takes, with the weighing of the blocks."""
    terms, columns = request.powers.shape
    moments = term_count(columns, 2 * int(request.powers[-1].sum()))
    passes = moments * (1 + (channels > 1 + request.responses) + channels / 4)
    solving = terms * (terms + len(request.asked) * (terms + channels))
    weighing = 3 + columns + passes * (0.3 + 1000 * moments / MOST_ITEMS)  # the last for calls
    return 1e-9 * pairs * weighing + (5e-6 + 3e-9 * queries) * (40 + solving)


def qr_seconds(request: Request) -> float:
    """Roughly what the QR fallback takes over one window, uncompiled."""
    terms = len(request.powers)
    return 3e-4 + terms * (5e-5 + 1e-5 * len(request.asked))
