"""The step from moments to fits, where each column has a unit of its own."""

import math

import numpy as np

from nearfit.compiler.jit import compiled
from nearfit.compiler.lanes import WIDTH
from nearfit.engine.interface import LocalFits, Request
from nearfit.engine.solve import Tile, solve_tile
from nearfit.engine.space.layout import Layout
from nearfit.model import Floats


def aligned_zeros(*shape: int) -> Floats:
    """An array that starts on a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    room = np.zeros(size + WIDTH)
    start = -room.ctypes.data // room.itemsize % WIDTH
    return room[start : start + size].reshape(shape)


def empty_tile(layout: Layout, channels: int, queries: int) -> Tile:
    terms, lanes = len(layout.product), -(-queries // WIDTH) * WIDTH
    moments = aligned_zeros(channels + 1, len(layout.parent), lanes)
    return Tile(moments, layout.product, np.ones(lanes), aligned_zeros(terms + 3, terms, WIDTH))


@compiled
def solve_in_units(
    tile: Tile, count: int, per_unit: Floats, request: Request, fits: LocalFits, first: int
) -> None:
    """``solve_tile`` for moments in powers of (x - query) * per_unit[column, query].

    One unit for each column serves all the queries.
    """
    solve_tile(tile, count, request, fits, first)
    for answer in range(len(request.asked)):
        for column in range(len(per_unit)):
            for _ in range(request.powers[request.asked[answer, 0], column]):
                for lane in range(count):
                    factor = per_unit[column, min(lane, per_unit.shape[1] - 1)]
                    fits.influence[answer, first + lane] *= factor
                    for response in range(request.responses):
                        fits.estimate[answer, response, first + lane] *= factor
                    for noise in range(fits.spread.shape[1]):
                        fits.spread[answer, noise, first + lane] *= factor
