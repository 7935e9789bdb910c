"""Several columns in NumPy: every query weighs every site."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearfit.engine.dense import MOST_ITEMS, PAIRS_IN_BLOCK, Block, fit_blocks
from nearfit.engine.interface import UNSOLVED, LocalFits, Request, empty_fits
from nearfit.engine.kernels import GAUSSIAN, Kernel, weigh
from nearfit.engine.space.direct import CLOSED_EDGE
from nearfit.engine.space.sphere import arcs
from nearfit.engine.space.tree import FARTHEST
from nearfit.engine.terms import monomials
from nearfit.model import Floats

# Fainter weights than these would underflow when squared; windows that need them go to QR.
_GAUSSIAN_EDGE, _LEFT_OUT = 550.0, 1e-100  # in squared bandwidths, and in machine epsilons


class Rows(NamedTuple):
    x: Floats
    metric: Floats  # (columns,): distance per unit of each column
    sphere: float  # its diameter, or 0 if distances are straight


def fit_densely(
    sites: Rows,
    channels: Floats,
    queries: Floats,
    sizes: Floats,
    kernel: Kernel,
    request: Request,
) -> LocalFits:
    """Some queries may be left UNSOLVED."""
    fits = empty_fits(request, len(channels), len(queries))
    if not request.worst_condition:
        fits.degree.fill(UNSOLVED)
        return fits
    edge = _GAUSSIAN_EDGE if kernel.code == GAUSSIAN else kernel.reach**2 * CLOSED_EDGE

    def blocks() -> Iterator[Block]:
        for some, offsets, squares in _distances(sites, queries, len(request.powers) ** 2):
            squares /= np.square(sizes[some, None])
            weights = np.where(squares <= edge, weigh(kernel.code, np.sqrt(squares)), 0.0)
            yield Block(slice(None), weights, list(offsets * per_unit[:, None, None]))

    with np.errstate(all="ignore"):
        extents = np.ptp(sites.x, axis=0)
        per_unit = 1 / np.where(extents > 0, extents, 1.0)
        left_out = np.full((1, len(queries)), _LEFT_OUT * channels[0].sum())
        fit_blocks(blocks(), channels, np.ones(len(queries)), left_out, request, fits)
        if not len(request.asked):
            powers = monomials(len(per_unit), 2 * int(request.powers[-1].sum()))
            fits.estimate[:] /= np.prod(per_unit**powers, axis=1)[:, None, None]
            return fits
        units = np.prod(per_unit ** request.powers[request.asked["term"]], axis=1)[:, None]
        fits.influence[:] *= units
        fits.estimate[:] *= units[:, None]
        fits.se[:] *= units[:, None]
    return fits


def distances_to(neighbour: int, rows: Rows, queries: Floats) -> Floats:
    """From each query to that row, counting from the nearest."""
    found = np.empty(len(queries))
    with np.errstate(all="ignore"):
        for some, _, squares in _distances(rows, queries, rows.x.size):
            found[some] = np.partition(squares, neighbour - 1)[:, neighbour - 1]
    return np.sqrt(np.minimum(found, FARTHEST))


def _distances(rows: Rows, queries: Floats, room: int) -> Iterator[tuple[slice, Floats, Floats]]:
    """Some queries at a time, with x - query in each column, and the squared distances.

    Each query needs ``room`` items of scratch.
    """
    columns = np.ascontiguousarray(rows.x.T)
    height = min(PAIRS_IN_BLOCK // len(rows.x), MOST_ITEMS // room) + 1
    for start in range(0, len(queries), height):
        some = slice(start, start + height)
        offsets = np.subtract(columns[:, None], queries[some].T[..., None], order="C")
        squares = np.square(offsets * rows.metric[:, None, None]).sum(axis=0)
        yield some, offsets, arcs(np.sqrt(squares), rows.sphere) ** 2 if rows.sphere else squares
