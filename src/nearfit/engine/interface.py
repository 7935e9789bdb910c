"""The engine's interface: weighted polynomial fits about many query points.

Every local method runs on the same three steps, so work is never repeated:

    places = engine.place(queries)           # depends on x alone
    sums = engine.load(channels, request)    # depends on the rows alone
    fits = engine.fit(places, sums, request)

``nearfit.engine.paths.prepare`` picks the engine for the data.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearfit.engine.terms import monomials, term_count
from nearfit.model import Floats, Ints

LOST = -1  # in LocalFits.degree: every row of the window has weight 0, and the estimates are NaN
UNSOLVED = -2  # within an engine: the moments were too ill-conditioned to trust

# Rounding errors are about 1e-16 times the condition number of the scaled normal equations.
EXACT = 1e5  # for fitted values, which keep about eleven digits
ROUGH = 1e9  # for scores and standard errors, which need only a few digits

# An answer is the coefficient of a term, in a fit of some leading terms. With another answer as
# its partner, its ``influence`` is the entry of (X'WX)^-1 for the two; -1 pairs it with the value.
ANSWER = np.dtype([("term", np.int64), ("leading", np.int64), ("partner", np.int64)])

Places: TypeAlias = Any  # windows around some queries, as only the engine that made them can read
Sums: TypeAlias = Any  # loaded channels, likewise


class Window(NamedTuple):
    """How far each neighbourhood reaches.

    Its size is the larger of ``size`` and ``stretch`` times the distance to row number
    ``neighbours``, counting from the nearest. Rows of weight 0 count as neighbours.

    A ``past`` window holds only rows at or before its query, and is LOST before the first row.
    It counts its neighbours backwards, and they are at least ``share`` of the rows so far.
    """

    kernel: str
    size: float = 0.0
    neighbours: int = 0
    stretch: float = 1.0
    scale: tuple[float, ...] = ()  # several columns: each one's unit of distance; inf ignores it
    period: float = 0.0  # one column: wrap x at this length
    knots: tuple[float, ...] = ()  # one column: where the size is set, measured from the least x
    factors: tuple[float, ...] = ()  # what multiplies ``size`` at each knot
    past: bool = False  # one column, with no period
    share: float = 0.0
    sphere: float = 0.0  # three columns, no scale: the diameter of one along which distances run


class Request(NamedTuple):
    """What to compute at each query.

    Loess has two extras. Each needs the leading answers to be all the terms, in order, and a
    ``worst_condition`` of 0. One is ``minimum_norm``, and the other is an answer's partner.

    With nothing ``asked``, a fixed Gaussian window gives its moments about the query, unsolved:
    ``estimate`` is then (monomials, channels + 1, m), as ``solve.py`` describes them. They count
    in bandwidths on one column, and in x's own units on several.
    """

    powers: Ints  # (terms, columns), by rising degree
    asked: NDArray[np.void]  # of ANSWER
    responses: int = 1
    worst_condition: float = EXACT  # beyond it, a window is solved from its rows
    least_sd: float = 0.0  # lowess: take the weighted mean where x has at most this sd
    minimum_norm: bool = False  # keep every term of a singular fit, as a pseudoinverse does


class LocalFits(NamedTuple):
    """The answers to a Request. Each is sum(l * y) for some weights l on the rows."""

    estimate: Floats  # (answers, responses, m), in the units of x and y
    influence: Floats  # (answers, m): l at a row of weight 1 that lies on the query
    se: Floats  # (answers, noises, m): the standard error, sqrt(sum(l² * noise))
    degree: Floats  # (m,): the highest degree that the window determines


class Line(NamedTuple):
    """A single column in rising order; with a period, its phases."""

    rows: Floats
    sites: Floats  # the distinct values
    site_of_row: Ints | None  # None if no rows are tied


class Engine(Protocol):
    """Fits over fixed rows of x. Arrays with an item per row follow ``order``."""

    @property
    def order(self) -> Ints: ...

    @property
    def line(self) -> Line | None:
        """None for several columns, whose rows have no natural order."""

    def quick_share(self, request: Request) -> float:
        """The share of the rows at which fitting is near-linear or brief; 1 or more for all."""

    def place(self, queries: Floats | None) -> Places:
        """The windows around queries of shape (m, d), or around the rows themselves."""

    def radii(self, places: Places) -> Floats:
        """The size of each window, in the order of the queries."""

    def load(self, channels: Floats, request: Request) -> Sums:
        """Prepare ``stack_channels`` for any request with the same powers and responses."""

    def fit(self, places: Places, sums: Sums, request: Request) -> LocalFits:
        """Fit in the order of the queries. An empty window takes its nearest rows."""


def stack_channels(
    weights: Floats, responses: Sequence[Floats] | Floats, noises: Sequence[Floats] = ()
) -> Floats:
    """The sums to take over windows, a row each: w, w * y for each y, w² * noise for each noise."""
    channels = np.empty((1 + len(responses) + len(noises), len(weights)))
    channels[0] = weights
    for row, response in enumerate(responses, start=1):
        np.multiply(weights, response, out=channels[row])
    for row, noise in enumerate(noises, start=1 + len(responses)):
        np.multiply(weights**2, noise, out=channels[row])
    return channels


def answers(pairs: Iterable[tuple[int, int]]) -> NDArray[np.void]:
    """``Request.asked`` for pairs of a term and the number of leading terms in its fit."""
    return np.array([(term, leading, -1) for term, leading in pairs], ANSWER)


@cache
def ask(columns: int, degree: int, terms: tuple[int, ...] = (0,)) -> Request:
    """A request for some coefficients of the full polynomial; by default, its value."""
    count = term_count(columns, degree)
    return Request(monomials(columns, degree), answers((term, count) for term in terms))


def empty_fits(request: Request, channels: int, queries: int) -> LocalFits:
    count, shape = len(request.asked), (len(request.asked), request.responses)
    if not count:
        shape = term_count(request.powers.shape[1], 2 * int(request.powers[-1].sum())), channels + 1
    return LocalFits(
        np.empty((*shape, queries)),
        np.empty((count, queries)),
        np.empty((count, channels - 1 - request.responses, queries)),
        np.empty(queries),
    )


def take_fits(fits: LocalFits, index: Ints) -> LocalFits:
    return LocalFits(*(part.take(index, axis=-1) for part in fits))


def put_fits(fits: LocalFits, index: Ints, replacements: LocalFits) -> None:
    for part, replacement in zip(fits, replacements, strict=True):
        part[..., index] = replacement


def positions(order: Ints) -> Ints:
    """Where each item stands in an ordering: the index that undoes it."""
    position = np.empty_like(order)
    position[order] = np.arange(len(order))
    return position
