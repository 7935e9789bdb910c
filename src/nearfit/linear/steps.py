"""Stochastic and mini-batch epochs: one compiled loop over a batch size."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearfit.compiler.jit import inlined, tiered, twin_of
from nearfit.compiler.lanes import (
    WIDTH,
    aligned_zeros,
    load,
    prefetch,
    scratch,
    splat,
    store,
    total,
)
from nearfit.compiler.threads import run_chunks
from nearfit.linear.landscape import Landscape
from nearfit.linear.threaded import read_only
from nearfit.model import Floats, Ints, Sample

_LEG = 2**15  # rows between two corrections by the full gradient
_RUN = 8  # neighbouring rows visited together in a long table, as memory serves them faster
# Each step waits on the last, so later rows are brought into cache and standardised meanwhile.
_PREFETCHED = 24
_LAG = 2
_RING = 4

_Response = tuple[float, float, float]  # y is taken as (y - level) * scale + lift
_NO_RESPONSE = (0.0, 0.0, 0.0)


class _Standardised(NamedTuple):
    """Rows as descent sees them: column j is ``(x[j] - node[j]) * stretch[j] - shift[j]``.

    The last three are padded to whole lanes, and the constant follows the columns.
    """

    x: Floats
    y: Floats
    weights: Floats  # empty for equal ones
    node: Floats
    stretch: Floats
    shift: Floats


class Stepper:
    """Visits the rows in a new random order each epoch, a batch at a time."""

    def __init__(
        self, sample: Sample, land: Landscape, batch_size: int, rng: np.random.Generator
    ) -> None:
        self._land, self._batch_size, self._rng = land, batch_size, rng
        basis, columns = land.factor.basis, sample.x.shape[1]
        self._slots = np.r_[[columns] * basis.intercept, :columns].astype(np.int64)
        self._width = (columns // WIDTH + 1) * WIDTH
        start = int(basis.intercept)
        self._rows = _Standardised(
            read_only(sample.x),
            read_only(sample.y),
            read_only(sample.weights),
            self._padded(np.r_[np.zeros(start), basis.nodes[:, 0]]),
            self._padded(np.r_[np.zeros(start), land.stretch[start:] * basis.scales[:, 0]]),
            self._padded(np.r_[-land.stretch[:start], land.shift[start:]]),
        )
        self._count = len(sample.y)
        self._leg = math.ceil(_LEG / batch_size) * batch_size

    @property
    def steps_between_corrections(self) -> float:
        return min(self._count, self._leg) / self._batch_size

    def steepest_row(self) -> float:
        """The greatest curvature of the cost of one row."""
        chunk = max(2**20 // self._width, 1)
        return max(run_chunks(lambda a, b: _steepest(self._rows, a, b), self._count, chunk))

    def plain_epoch(self, theta: Floats, rate: float) -> Floats:
        """The textbook update."""
        factor, moving = self._land.factor, self._padded(theta)
        response = factor.level, factor.y_scale, self._land.lift
        for order in self._shuffled():
            self._descend(order, rate, response, self._padded(0.0), moving)
        return moving[self._slots]

    def corrected_epoch(self, theta: Floats, rate: float) -> Floats:
        """Steps whose noise vanishes at the minimum: SVRG (Johnson and Zhang 2013).

        Each is the full gradient at a recent point, plus the change in the batch's own gradient
        since then, in which y cancels.
        """
        run = _RUN if self._batch_size == 1 and self._count > _RUN * _LEG else 1
        for order in self._shuffled(run):
            moved, drift = self._padded(0.0), self._padded(self._land.gradient(theta))
            # Rows too few for a last batch wait for the next epoch's order.
            whole = order[: len(order) - len(order) % self._batch_size]
            self._descend(whole, rate, _NO_RESPONSE, drift, moved)
            theta = theta + moved[self._slots]
        return theta

    def _descend(
        self, order: Ints, rate: float, response: _Response, drift: Floats, theta: Floats
    ) -> None:
        damping = self._padded(self._land.damping)
        _descend(self._rows, order, self._batch_size, rate, response, damping, drift, theta)

    def _shuffled(self, run: int = 1) -> Iterator[Ints]:
        """Legs of the rows, in runs of neighbours that come in a random order."""
        starts, per_leg = self._rng.permutation(-(-self._count // run)) * run, self._leg // run
        for at in range(0, len(starts), per_leg):
            order = (starts[at : at + per_leg, None] + np.arange(run)).ravel()
            yield order[order < self._count]

    def _padded(self, values: Floats | float) -> Floats:
        padded = aligned_zeros(1, self._width)[0]
        padded[self._slots] = values
        return padded


@inlined
def _fetch(rows: _Standardised, row: int, fetched: Floats, slot: int) -> None:
    columns = rows.x.shape[1]
    whole = columns - columns % WIDTH
    for j in range(0, whole, WIDTH):
        value = (load(rows.x, (row, j)) - load(rows.node, j)) * load(rows.stretch, j)
        store(fetched, (slot, j), value - load(rows.shift, j))
    for j in range(whole, columns):
        fetched[slot, j] = (rows.x[row, j] - rows.node[j]) * rows.stretch[j] - rows.shift[j]
    for j in range(columns, whole + WIDTH):
        fetched[slot, j] = -rows.shift[j]


@inlined
def _prefetch_row(rows: _Standardised, row: int, with_y: bool) -> None:
    columns = rows.x.shape[1]
    for j in range(0, columns + WIDTH - 1, WIDTH):
        prefetch(rows.x, row * columns + min(j, columns - 1))
    if with_y:
        prefetch(rows.y, row)
    if rows.weights.size:
        prefetch(rows.weights, row)


@tiered(lambda rows, start, stop: 2e-5 * (stop - start))
def _steepest(rows: _Standardised, start: int, stop: int) -> float:
    fetched, steepest = scratch((_RING, len(rows.node))), 0.0
    for ahead in range(start, stop + _LAG):
        if ahead < stop:
            _prefetch_row(rows, ahead + _PREFETCHED, False)
            _fetch(rows, ahead, fetched, ahead % _RING)
        row = ahead - _LAG
        if row >= start:
            squares = splat(0.0)
            for j in range(0, len(rows.node), WIDTH):
                squares += load(fetched, (row % _RING, j)) * load(fetched, (row % _RING, j))
            weight = rows.weights[row] if rows.weights.size else 1.0
            steepest = max(steepest, weight * total(squares))
    return steepest


@tiered(lambda rows, order, size, *_: 3e-6 * len(order) / size + 1e-8 * len(order) * len(rows.node))
def _descend(
    rows: _Standardised,
    order: Ints,
    batch_size: int,
    rate: float,
    response: _Response,
    damping: Floats,
    drift: Floats,
    theta: Floats,
) -> None:
    """theta -= rate * (the batch's mean of w (x·theta - y) x + damping * theta + drift)."""
    level, y_scale, lift = response
    width, last, in_batch = len(theta), len(order) - 1, 0
    fetched, pending = scratch((_RING, width)), scratch((width,))
    for j in range(0, width, WIDTH):
        store(pending, j, 0.0)
    for visit in range(-_LAG if len(order) else 0, len(order)):
        _prefetch_row(rows, order[min(visit + _PREFETCHED, last)], y_scale != 0)
        _fetch(rows, order[min(visit + _LAG, last)], fetched, (visit + _LAG) % _RING)
        if visit < 0:
            continue
        row, slot, estimate = order[visit], visit % _RING, splat(0.0)
        for j in range(0, width, WIDTH):
            estimate += load(fetched, (slot, j)) * load(theta, j)
        y = (rows.y[row] - level) * y_scale + lift if y_scale else 0.0
        weight = rows.weights[row] if rows.weights.size else 1.0
        error = weight * (total(estimate) - y)
        in_batch += 1
        if in_batch < batch_size and visit < last:
            for j in range(0, width, WIDTH):
                store(pending, j, load(pending, j) + error * load(fetched, (slot, j)))
            continue
        step, in_batch = rate / in_batch, 0
        for j in range(0, width, WIDTH):
            pull = load(damping, j) * load(theta, j) + load(drift, j)
            moved = load(theta, j) - rate * pull - step * load(pending, j)
            store(theta, j, moved - step * error * load(fetched, (slot, j)))
            store(pending, j, 0.0)


@twin_of(_descend)
def _descend_by_batches(
    rows: _Standardised,
    order: Ints,
    batch_size: int,
    rate: float,
    response: _Response,
    damping: Floats,
    drift: Floats,
    theta: Floats,
) -> None:
    (level, y_scale, lift), x = response, np.zeros((len(order), len(theta)))
    x[:, : rows.x.shape[1]] = rows.x[order]
    x = (x - rows.node) * rows.stretch - rows.shift
    y = (rows.y[order] - level) * y_scale + lift if y_scale else np.zeros(len(order))
    in_batch = np.minimum(len(order) - np.arange(len(order)) // batch_size * batch_size, batch_size)
    pulls = x * (rate / in_batch * (rows.weights[order] if rows.weights.size else 1.0))[:, None]
    kept, fall, moving = 1 - rate * damping, rate * drift, theta
    for start in range(0, len(order), batch_size):
        batch = slice(start, start + batch_size)
        moving = kept * moving - fall - (x[batch].dot(moving) - y[batch]).dot(pulls[batch])
    theta[:] = moving
