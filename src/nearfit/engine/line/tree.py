"""Stand-ins: a few weighted points that sum like a whole block of sites.

If f is a polynomial of degree below K over a block, then sum(w * f(x)) over its sites equals a sum
over K Chebyshev nodes with signed weights, exactly. Blocks are aligned runs of 2^level leaves, so
any range of sites is a few blocks and two loose ends.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from nearfit.compiler.jit import allocating, compiled, helper, inlined
from nearfit.compiler.lanes import (
    WIDTH,
    load,
    maximum,
    registers,
    scratch,
    splat,
    store,
    strides,
    total,
)
from nearfit.engine.kernels import GAUSSIAN, Kernel
from nearfit.model import Floats

LEAF = 64  # sites in the smallest block, which must well outnumber its stand-ins
LOOSE = -1  # in place of a block's index: sites that must be taken one by one
BATCH_ROOM = 1024  # sites summed at a time, so that they stay in cache
GAUSSIAN_BLOCK_WIDTH = 2.0  # in bandwidths; the Gaussian is then a polynomial to rounding
_GAUSSIAN_NODES = 24  # enough to reach rounding over a block of that width


class Tree(NamedTuple):
    """Distinct sorted x, their channels, and the stand-ins of every block."""

    sites: Floats
    channels: Floats  # (channels, sites)
    nodes: Floats  # (K + 1, K padded): moments to weights, then the nodes' places from 0 to 1
    weights: Floats  # (blocks, channels, K padded), blocks numbered from left to right
    widest_gap: Floats  # (blocks,)
    weight: float  # of all sites together; kept for the Gaussian alone


class Batch(NamedTuple):
    """Points gathered to be squeezed into one set of stand-ins."""

    offsets: Floats  # from the batch's first site, so that a large x costs no digits
    channels: Floats
    partial: Floats  # (K, WIDTH), scratch


def node_count(kernel: Kernel, degree: int, squared: bool) -> int:
    if kernel.code == GAUSSIAN:
        return _GAUSSIAN_NODES
    return kernel.degree * (1 + squared) + 2 * degree + 1


@cache
def chebyshev_nodes(count: int) -> Floats:
    angles = np.pi * (np.arange(count) + 0.5) / count
    nodes = np.zeros((count + 1, -(-count // WIDTH) * WIDTH))
    nodes[:count, :count] = np.cos(np.outer(np.arange(count), angles)) * 2 / count
    nodes[0] /= 2
    nodes[count] = 0.5
    nodes[count, :count] = (1 + np.cos(angles)) / 2
    return nodes


@allocating
def empty_batch(tree: Tree) -> Batch:
    room = BATCH_ROOM + 2 * WIDTH
    partial = scratch((len(tree.nodes), WIDTH))
    return Batch(scratch((room,)), scratch((len(tree.channels), room)), partial)


@compiled
def build_blocks(tree: Tree, start: int, stop: int, least: int, most: int) -> None:
    """Fill the blocks of ``least`` to ``most`` sites that lie in a range aligned to ``most``."""
    batch, sites = empty_batch(tree), tree.sites
    size = least
    while size <= most:
        for first in range(start, stop - size + 1, size):
            middle, end = first + size // 2, first + size
            origin, block = sites[first], _block(first, size)
            if size == LEAF:
                count = gather(tree, LOOSE, first, end, origin, batch, 0)
                gap = _widest_gap(sites, first)
            else:
                left, right = _block(first, size // 2), _block(middle, size // 2)
                count = gather(tree, left, first, middle, origin, batch, 0)
                count = gather(tree, right, middle, end, origin, batch, count)
                gap = max(tree.widest_gap[left], tree.widest_gap[right])
                gap = max(gap, sites[middle] - sites[middle - 1])
            tree.widest_gap[block] = gap
            squeeze(batch, count, sites[end - 1] - origin, tree.nodes, tree.weights[block])
        size *= 2


@inlined
def _widest_gap(sites: Floats, first: int) -> float:
    """Within one leaf."""
    last, spare = first + LEAF - WIDTH, registers(1)
    gaps, widest = load(sites, last) - load(sites, last - 1), 0.0
    for site in range(first, last, WIDTH):
        gaps = maximum(gaps, load(sites, site + 1) - load(sites, site))
    store(spare, (0, 0), gaps)
    for lane in range(WIDTH):
        widest = max(widest, spare[0, lane])
    return widest


@inlined
def _block(first: int, size: int) -> int:
    return (2 * first + size) // LEAF - 1


@inlined
def next_block(tree: Tree, first: int, stop: int, widest: float) -> tuple[int, int]:
    """The largest usable block that starts at ``first``, or LOOSE, and where it ends.

    A block that is mostly one gap is not usable: its nodes would put rounding errors where
    there are no data.
    """
    size = first & -first if first else 1 << 40
    while size >= LEAF:
        if first + size <= stop:
            block, width = _block(first, size), tree.sites[first + size - 1] - tree.sites[first]
            if 2 * tree.widest_gap[block] <= width <= widest:
                return block, first + size
        size >>= 1
    return LOOSE, min(stop, (first | (LEAF - 1)) + 1)


@inlined
def gather(
    tree: Tree, block: int, first: int, end: int, origin: float, batch: Batch, count: int
) -> int:
    """Append a block's stand-ins, or LOOSE sites, to a batch; return its new length."""
    if block == LOOSE:
        whole = (end - first) & -WIDTH
        for i in strides(whole):
            store(batch.offsets, count + i, load(tree.sites, first + i) - origin)
            for channel in range(len(tree.channels)):
                store(
                    batch.channels, (channel, count + i), load(tree.channels, (channel, first + i))
                )
        for i in range(whole, end - first):
            batch.offsets[count + i] = tree.sites[first + i] - origin
            for channel in range(len(tree.channels)):
                batch.channels[channel, count + i] = tree.channels[channel, first + i]
        return count + end - first
    nodes = len(tree.nodes) - 1
    start, width = tree.sites[first] - origin, tree.sites[end - 1] - tree.sites[first]
    for i in range(0, nodes, WIDTH):
        store(batch.offsets, count + i, start + width * load(tree.nodes, (nodes, i)))
        for channel in range(len(tree.channels)):
            store(batch.channels, (channel, count + i), load(tree.weights, (block, channel, i)))
    return count + nodes


@helper
def squeeze(batch: Batch, count: int, width: float, nodes: Floats, weights: Floats) -> None:
    """Give ``weights[channel, node]`` the same Chebyshev moments as the batch."""
    orders, partial, per_offset = len(nodes) - 1, batch.partial, 4 / width
    for pad in count, count + WIDTH:
        store(batch.offsets, pad, 0.0)
        for channel in range(len(batch.channels)):
            store(batch.channels, (channel, pad), 0.0)
    for channel in range(len(batch.channels)):
        for order in range(orders):
            store(partial, (order, 0), 0.0)
        # T[k + 1] = 2t T[k] - T[k - 1], on two vectors at once to hide its latency.
        for i in range(0, count, 2 * WIDTH):
            twice_a = load(batch.offsets, i) * per_offset - 2.0
            twice_b = load(batch.offsets, i + WIDTH) * per_offset - 2.0
            a, b = load(batch.channels, (channel, i)), load(batch.channels, (channel, i + WIDTH))
            before_a, before_b = 0.5 * twice_a * a, 0.5 * twice_b * b
            for order in range(orders):
                store(partial, (order, 0), load(partial, (order, 0)) + (a + b))
                a, before_a = twice_a * a - before_a, a
                b, before_b = twice_b * b - before_b, b
        for order in range(orders):
            partial[order, 0] = total(load(partial, (order, 0)))
        for node in range(0, orders, WIDTH):
            weight = splat(0.0)
            for order in range(orders):
                weight += partial[order, 0] * load(nodes, (order, node))
            store(weights, (channel, node), weight)
