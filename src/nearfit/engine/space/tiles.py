"""The step from moments to fits, where each column has a unit of its own."""

import numpy as np

from nearfit.compiler.jit import tiered
from nearfit.compiler.lanes import WIDTH, aligned_zeros
from nearfit.engine.interface import LocalFits, Request
from nearfit.engine.solve import Tile, solve_tile
from nearfit.engine.space.layout import Layout
from nearfit.engine.terms import monomials
from nearfit.model import Floats


def empty_tile(layout: Layout, channels: int, queries: int) -> Tile:
    terms, lanes = len(layout.product), -(-queries // WIDTH) * WIDTH
    moments = aligned_zeros(channels + 1, len(layout.parent), lanes)
    return Tile(moments, layout.product, np.ones(lanes), aligned_zeros(terms + 3, terms, WIDTH))


def solve_in_units(
    tile: Tile, count: int, per_unit: Floats, request: Request, fits: LocalFits, first: int
) -> None:
    """``solve_tile`` for moments in powers of (x - query) * per_unit[column, query].

    One unit for each column serves all the queries.
    """
    _solve(tile, count, per_unit, request, fits, first)
    if not len(request.asked):
        powers = monomials(len(per_unit), 2 * int(request.powers[-1].sum()))
        units = (per_unit[:, :count] ** powers[:, :, None]).prod(axis=1)
        with np.errstate(invalid="ignore"):  # moments that no fit needs are left as they were
            fits.estimate[..., first : first + count] /= units[:, None]


@tiered(lambda tile, count, *_: 5e-6 * tile.product.size * count)
def _solve(
    tile: Tile, count: int, per_unit: Floats, request: Request, fits: LocalFits, first: int
) -> None:
    solve_tile(tile, count, request, fits, first)
    for answer in range(len(request.asked)):
        for column in range(len(per_unit)):
            for _ in range(request.powers[request.asked[answer]["term"], column]):
                for lane in range(count):
                    factor = per_unit[column, min(lane, per_unit.shape[1] - 1)]
                    fits.influence[answer, first + lane] *= factor
                    for response in range(request.responses):
                        fits.estimate[answer, response, first + lane] *= factor
                    for noise in range(fits.se.shape[1]):
                        fits.se[answer, noise, first + lane] *= factor
