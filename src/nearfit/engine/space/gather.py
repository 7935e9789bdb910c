"""Local fits from box sums: each query's moments are read off the nodes around it."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from nearfit.compiler.jit import helper, inlined, tiered
from nearfit.compiler.lanes import WIDTH, aligned_zeros, load, registers, splat, store, total
from nearfit.compiler.threads import run_chunks
from nearfit.engine.interface import LocalFits, Request, empty_fits
from nearfit.engine.space.axes import BLOCKS, FAR, NEAR, NODES, Axes, query_weights, term_units
from nearfit.engine.space.grid import (
    MOST_COLUMNS,
    TWO_LINES,
    Bins,
    Grid,
    add_to_lines,
    bin_points,
    empty_window,
    find_window,
)
from nearfit.engine.space.labels import ABSENT, Labels
from nearfit.engine.space.layout import lay_out
from nearfit.engine.space.tiles import empty_tile, solve_in_units
from nearfit.engine.terms import monomials
from nearfit.model import Floats, Ints

_CHUNK = (0, 8184, 4088, 504)  # by columns; powers of two would crowd a few cache sets
_ROUNDINGS = 3.0  # in each node's sum and weight, in epsilons


class _Work(NamedTuple):
    window: Ints
    nodes: Floats  # (NODES, NODES, NODES): the values that one box sees
    weights: Floats  # (3, orders + 2, NODES)
    errors: Floats  # (3, 2, orders)
    planes: Floats  # (orders + 2, NODES, NODES): summed over the middle axis
    lines: Floats  # (orders + 2, orders + 2, NODES): and over the first
    ranges: Ints  # (3, 3): each axis's first node, the one past its last, and its rows of weights


def fit_from_grids(
    grids: Sequence[Grid], queries: Floats, request: Request, whole: bool, n_jobs: int | None
) -> LocalFits:
    """Fit queries, best sorted by box, leaving UNSOLVED those that cannot be trusted.

    The first grid holds the weights and responses; a second holds any noise channels, under the
    squared kernel. If the grids are ``whole``, a missing block is one that no row reaches.
    """
    layout, per_unit = lay_out(request.powers), term_units(grids[0].axes)
    channels, columns = sum(len(grid.values) for grid in grids), queries.shape[1]
    fits = empty_fits(request, channels, len(queries))

    def fit(start: int, stop: int) -> None:
        tile, channel = empty_tile(layout, channels, stop - start), 0
        for grid in grids:
            bins = bin_points(grid.axes, queries[start:stop])
            for index in range(len(grid.values)):
                highest = layout.degree * (1 if 0 < channel <= request.responses else 2)
                source = grid.axes, grid.blocks, grid.channel(index), whole
                wanted = _powers(columns, highest), per_unit
                _gather(*source, bins, *wanted, _work(grid.axes, highest), tile.moments, channel)
                channel += 1
        solve_in_units(tile, stop - start, per_unit[:, None], request, fits, start)

    run_chunks(fit, len(queries), _CHUNK[columns], n_jobs)
    return fits


@cache
def _powers(columns: int, highest: int) -> Ints:
    return np.pad(monomials(columns, highest), [(0, 0), (MOST_COLUMNS - columns, 0)])


def _work(axes: Axes, highest: int) -> _Work:
    missing, rows = MOST_COLUMNS - len(axes.step), highest + 3
    sides = [1] * missing + [NODES] * len(axes.step)
    weights = aligned_zeros(MOST_COLUMNS, rows, NODES)
    weights[:missing, 0, 0] = 1.0
    return _Work(
        empty_window(axes),
        aligned_zeros(*sides),
        weights,
        np.ones((MOST_COLUMNS, 2, highest + 1)),
        aligned_zeros(rows, sides[0], NODES),
        aligned_zeros(rows, rows, NODES),
        np.array([(0, 1, 1)] * MOST_COLUMNS),
    )


@tiered(lambda axes, *rest: (2e-4, 2e-3, 4e-2)[len(axes.step) - 1] * len(rest[3].order))
def _gather(
    axes: Axes,
    blocks: Labels,
    values: Floats,
    whole: bool,
    bins: Bins,
    powers: Ints,
    per_unit: Floats,
    work: _Work,
    moments: Floats,
    channel: int,
) -> None:
    """Write one channel of ``moments``; for the weights, the rounding channel too."""
    columns, ranges, box, is_covered = len(axes.step), work.ranges, ABSENT, False
    for point in range(len(bins.order)):
        query = bins.order[point]
        if bins.box[point] != box:
            box = bins.box[point]
            found = find_window(blocks, bins.boxes[box], work.window)
            is_covered = found > 0 if whole else found == work.window.size
            if is_covered:
                _copy_window(values, work)
        if not is_covered:
            moments[0, 0, query] = np.nan
            continue
        for column in range(columns):
            axis, place = MOST_COLUMNS - columns + column, bins.places[point, column]
            ranges[axis, 0], ranges[axis, 1] = query_weights(
                axes, column, place, per_unit[column], work.weights[axis], work.errors[axis]
            )
            ranges[axis, 2] = work.errors.shape[2] + (channel == 0)
        _contract(work.nodes, ranges[0, 0], ranges[0, 1], work, 1, work.planes)
        _contract(work.planes, 0, ranges[1, 2], work, 0, work.lines)
        for moment in range(len(powers)):
            a, b, c = powers[moment, 0], powers[moment, 1], powers[moment, 2]
            moments[channel, moment, query] = _moment(work, a, b, c)
        if channel == 0:
            _bound_errors(work, columns, powers, moments, query)


@inlined
def _copy_window(values: Floats, work: _Work) -> None:
    window = work.window
    for a in range(window.shape[0] * values.shape[1]):
        for b in range(window.shape[1] * values.shape[2]):
            for c in range(window.shape[2]):
                block, line = window[a // WIDTH, b // WIDTH, c], splat(0.0)
                if block != ABSENT:
                    line = load(values, (block, a % WIDTH, b % WIDTH, 0))
                store(work.nodes, (a, b, c * WIDTH), line)


@helper
def _contract(planes: Floats, start: int, stop: int, work: _Work, axis: int, out: Floats) -> None:
    """out[k, p] = the sum over nodes of weights[k, node] * planes[p, node], two k at a time."""
    weights, first, last = work.weights[axis], work.ranges[axis, 0], work.ranges[axis, 1]
    for plane in range(start, stop):
        lines = planes[plane]
        for k in range(0, work.ranges[axis, 2], 2):
            sums, upper, lower = registers(TWO_LINES), weights[k], weights[k + 1]
            for node in range(np.uint64(first), np.uint64(last)):
                add_to_lines(sums, upper[node], lower[node], lines[node])
            for c in range(BLOCKS):
                store(out, (k, plane, c * WIDTH), load(sums, (c, 0)))
                store(out, (k + 1, plane, c * WIDTH), load(sums, (BLOCKS + c, 0)))


@inlined
def _moment(work: _Work, a: int, b: int, c: int) -> float:
    partial = splat(0.0)
    for node in range(0, NODES, WIDTH):
        partial += load(work.lines, (a, b, node)) * load(work.weights, (2, c, node))
    return total(partial)


@inlined
def _bound_errors(work: _Work, columns: int, powers: Ints, moments: Floats, query: int) -> None:
    errors, gauge = work.errors, work.errors.shape[2]
    far_a = abs(_moment(work, gauge, 0, 0)) if columns > 2 else 0.0
    far_b = abs(_moment(work, 0, gauge, 0)) if columns > 1 else 0.0
    far_c = abs(_moment(work, 0, 0, gauge))
    weight = _ROUNDINGS * abs(moments[0, 0, query]) + 1e-270
    for moment in range(len(powers)):
        a, b, c = powers[moment, 0], powers[moment, 1], powers[moment, 2]
        near_a, near_b, near_c = errors[0, NEAR, a], errors[1, NEAR, b], errors[2, NEAR, c]
        moments[len(moments) - 1, moment, query] = (
            _ROUNDINGS * abs(moments[0, moment, query])
            + weight * near_a * near_b * near_c
            + far_a * errors[0, FAR, a] * near_b * near_c
            + far_b * near_a * errors[1, FAR, b] * near_c
            + far_c * near_a * near_b * errors[2, FAR, c]
        )
