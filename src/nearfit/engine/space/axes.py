"""The nodes along each axis of a box sum, and the weights that tie a point to them.

Along one axis, in bandwidths, exp(-(x - q)²/2) (x - q)^k is a sum over nodes t of A(x, t) times
B(q, t, k). So rows can be added to the nodes without knowing the queries.

On a wide axis the nodes are evenly spaced, A = exp(-(x - t)²) and B is proportional to
exp(-(t - q)²) He_k(2(t - q)): two Gaussians convolve to a third, and the trapezoidal rule is exact
to rounding at three nodes per bandwidth. Hermite polynomials cancel badly if the data are much
narrower than the kernel, so such an axis has Chebyshev nodes across the data instead: A is the
Lagrange basis and B the summand itself.
"""

import math
from typing import NamedTuple

import numpy as np

from nearfit.compiler.jit import helper, inlined, tiered
from nearfit.compiler.lanes import WIDTH, exp, load, splat, store, total, where
from nearfit.engine.dense import MOST_ROWS
from nearfit.model import Floats

BLOCKS = 6  # of WIDTH nodes, seen along a wide axis by the points of one box
NODES = BLOCKS * WIDTH
NARROW_NODES = 3 * WIDTH
FIRST_PLACE = (NODES - 1 - WIDTH) / 2  # a box is the middle WIDTH steps of its nodes
MOST_BANDWIDTHS = 2.0**49  # from 0, beyond which x cannot be placed among the nodes
_NODES_PER_BANDWIDTH = 3  # fewer would lose digits, and more would only cost time
_NARROW = 2.0  # bandwidths
_COUNTING = np.arange(float(NODES))
_ANGLES = (np.arange(NARROW_NODES) + 0.5) * np.pi / NARROW_NODES
CHEBYSHEV = np.cos(_ANGLES)
_BARYCENTRIC = np.sin(_ANGLES) * (-1.0) ** np.arange(NARROW_NODES)

# The error in a moment of order k, in epsilons: from cancellation and aliasing per unit of the
# window's weight, and from the nodes left out per unit of weight on the outermost ones.
NEAR, FAR = range(2)
_ORDERS = np.arange(13.0)
_NEAR_ERROR = np.sqrt(np.cumprod(np.maximum(_ORDERS, 1))) + 1e-3 * (3 * np.pi) ** _ORDERS
_FAR_ERROR = 1e-3 * 13.5**_ORDERS


class Axes(NamedTuple):
    bandwidth: Floats  # (columns,)
    step: Floats  # between nodes; 0 on a narrow axis
    low: Floats  # the range of the rows
    high: Floats


def axes_for(bandwidth: Floats, low: Floats, high: Floats) -> Axes:
    # A step of few bits has exact multiples, so an offset in x costs no digits.
    fraction, exponent = np.frexp(bandwidth / _NODES_PER_BANDWIDTH)
    step = np.ldexp(fraction.astype(np.float32).astype(np.float64), exponent)
    return Axes(bandwidth, np.where((high - low) / _NARROW <= bandwidth, 0.0, step), low, high)


def can_place(axes: Axes) -> bool:
    farthest = np.maximum(abs(axes.low), abs(axes.high)) / MOST_BANDWIDTHS
    return bool(((axes.step == 0) | (farthest < axes.bandwidth)).all())


def term_units(axes: Axes) -> Floats:
    """For each column, the reciprocal of a length near which the moments are of order 1."""
    half = (axes.high - axes.low) / 2
    return 1 / np.where(axes.step > 0, axes.bandwidth, np.where(half > 0, half, 1.0))


def locate(axes: Axes, x: Floats) -> tuple[Floats, Floats]:
    """Each point's box, and its place: in steps from the box's first node, or from ``low``."""
    boxes, places = np.empty_like(x), np.empty_like(x)
    _locate(axes, x, boxes, places)
    return boxes, places


@tiered(lambda axes, x, *_: 6e-6 * x.size if len(x) <= MOST_ROWS else math.inf)
def _locate(axes: Axes, x: Floats, boxes: Floats, places: Floats) -> None:
    for row in range(len(x)):
        for column in range(x.shape[1]):
            step, value = axes.step[column], x[row, column]
            box, place = 0.0, value - axes.low[column]
            if step > 0:
                width = WIDTH * step
                box = min(max(np.floor(value / width - FIRST_PLACE / WIDTH), -(2.0**52)), 2.0**52)
                upper = np.trunc(box / 2.0**26) * 2.0**26  # in halves, both products are exact
                place = (value - upper * width - (box - upper) * width) / step
            boxes[row, column], places[row, column] = box, place


@helper
def row_weights(axes: Axes, column: int, place: float, weights: Floats) -> None:
    """Write A at each node."""
    if axes.step[column] > 0:
        spacing = axes.step[column] / axes.bandwidth[column]
        for node in range(0, NODES, WIDTH):
            u = (load(_COUNTING, node) - place) * spacing
            store(weights, node, exp(0.0 - u * u))
        return
    half = (axes.high[column] - axes.low[column]) / 2
    at, scale = place / half - 1 if half > 0 else 0.0, splat(0.0)
    for node in range(0, NARROW_NODES, WIDTH):
        gap = at - load(CHEBYSHEV, node)
        store(weights, node, load(_BARYCENTRIC, node) / where(gap * gap > 0.0, gap, 1e-100))
        scale += load(weights, node)
    inverse = 1 / total(scale)
    for node in range(0, NARROW_NODES, WIDTH):
        store(weights, node, load(weights, node) * inverse)


@helper
def query_weights(
    axes: Axes, column: int, place: float, per_unit: float, weights: Floats, errors: Floats
) -> tuple[int, int]:
    """Write B for each order in ``errors``, and after them the weights that gauge the FAR error.

    Returns the range of nodes that matter.
    """
    if axes.step[column] == 0:
        _narrow_weights(axes, column, place, per_unit, weights, errors)
        return 0, NARROW_NODES
    orders, unit = errors.shape[1], axes.bandwidth[column] * per_unit
    spacing = axes.step[column] / axes.bandwidth[column]
    for node in range(0, NODES, WIDTH):
        u = (load(_COUNTING, node) - place) * spacing
        lower, hermite = splat(0.0), exp(0.0 - u * u) * (spacing * math.sqrt(2 / math.pi))
        for order in range(orders):
            store(weights, (order, node), hermite)
            lower, hermite = hermite, (2 * unit) * u * hermite - (order * unit * unit) * lower
        store(weights, (orders, node), 0.0)
    first, stop, beyond = 0, NODES, 0.1
    if orders <= 3:  # low orders can spare a block of nodes, at ten times the FAR error
        first = min(max(int(place - FIRST_PLACE + 0.5), 0), WIDTH)
        stop, beyond = first + NODES - WIDTH, 1.0
    weights[orders, first] = weights[orders, stop - 1] = beyond
    for order in range(orders):
        errors[NEAR, order], errors[FAR, order] = _NEAR_ERROR[order], _FAR_ERROR[order]
    return first, stop


@inlined
def _narrow_weights(
    axes: Axes, column: int, place: float, per_unit: float, weights: Floats, errors: Floats
) -> None:
    orders, per_bandwidth = errors.shape[1], 1 / axes.bandwidth[column]
    half = (axes.high[column] - axes.low[column]) / 2
    gap = max(abs(place - half) - half, 0.0) * per_bandwidth
    for node in range(0, NARROW_NODES, WIDTH):
        offset = half * load(CHEBYSHEV, node) + (half - place)
        u = offset * per_bandwidth
        term = exp(-0.5 * u * u)
        for order in range(orders):
            store(weights, (order, node), term)
            term *= offset * per_unit
        store(weights, (orders, node), exp(splat(-0.5 * gap * gap)))
    # Seen from afar, the Gaussian is too steep across the data for the nodes to follow.
    steepness, size = (gap * half * per_bandwidth / 4) ** NARROW_NODES, 1.0
    for order in range(orders):
        errors[NEAR, order], errors[FAR, order] = size, (1 + steepness) * size
        size *= (abs(place - half) + half) * per_unit
