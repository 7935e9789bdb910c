"""The rows as cells of each term, and the one table of sums that backfitting needs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearfit.compiler.threads import run_chunks
from nearfit.methods.average.sites import binned, distinct_sites
from nearfit.methods.average.spline import locate
from nearfit.model import Floats
from nearfit.smoothing.backfitting import Table, end_to_end

CHUNK = 1 << 15  # rows, whose temporaries stay in the cache
_MOST_SURVEYED = 1 << 15  # rows from which the edges of cells are set


class Cells(NamedTuple):
    """None is empty."""

    of_row: NDArray[np.unsignedinteger[Any]]
    sites: Floats  # (cells, columns): the mean of each one's rows
    rows: Floats
    widths: Floats  # (cells,): four standard deviations of the first column within each


def surveyed(x: Floats) -> Floats:
    """The sorted values of a column; of a long one, a fair sample and both ends."""
    if len(x) > _MOST_SURVEYED:
        x = np.append(np.random.default_rng(0).choice(x, _MOST_SURVEYED), [x.min(), x.max()])
    return np.sort(x)


def narrow_edges(x: Floats, most: int) -> Floats:
    """The least value in each of about ``most`` bins, or each value if there are not many more."""
    some = surveyed(x)
    edges = binned(distinct_sites(some, np.zeros(len(some)), np.ones(len(some))), most).lowest
    if len(x) > _MOST_SURVEYED:  # or rows just below an edge would join the cell across a gap
        below = some[some.searchsorted(edges[1:]) - 1]
        edges[1:] -= (edges[1:] - below) * 0.49
    return edges


def cut(columns: Sequence[Floats], edges: Sequence[Floats]) -> Cells:
    """The occupied boxes between the edges of each column, which start at its least value."""
    shape, count = [len(part) for part in edges], len(columns[0])
    boxes, scales = int(np.prod(shape)), [float(np.ptp(part)) or 1.0 for part in edges]
    of_row, sums = np.empty(count, np.min_scalar_type(boxes)), np.zeros((2 + len(columns), boxes))
    for start in range(0, count, CHUNK):
        box: Any = 0
        offsets = []
        for column, lowest, scale in zip(columns, edges, scales, strict=True):
            x = column[start : start + CHUNK]
            place = locate(lowest, x) - 1
            offsets.append((x - lowest.take(place)) / scale)
            box = box * len(lowest) + place if offsets[1:] else place
        of_row[start : start + CHUNK] = box
        for total, values in zip(sums, [None, offsets[0] ** 2, *offsets], strict=True):
            total += np.bincount(box, values, boxes)
    occupied = np.flatnonzero(sums[0])
    if len(occupied) < boxes:
        of_row = (np.cumsum(sums[0] > 0) - 1).astype(of_row.dtype)[of_row]
    rows = sums[0, occupied]
    squares, *means = sums[1:, occupied] / rows
    parts = zip(edges, np.unravel_index(occupied, shape), means, scales, strict=True)
    sites = np.column_stack([lowest[place] + mean * scale for lowest, place, mean, scale in parts])
    return Cells(of_row, sites, rows, 4 * scales[0] * np.sqrt((squares - means[0] ** 2).clip(0)))


class Straight(NamedTuple):
    """The columns of x that have a slope, on a common scale, after a column of ones."""

    columns: list[int]
    centres: Floats
    scales: Floats

    def features(self, x: Floats) -> Floats:
        """(1 + columns, rows)"""
        features = np.ones((1 + len(self.columns), len(x)))
        for feature, column, centre, scale in zip(features[1:], *self, strict=True):
            np.subtract(x[:, column], centre, out=feature)
            feature /= scale
        return features


def tabulate(
    x: Floats,
    straight: Straight,
    cells: Sequence[Cells],
    residuals: Floats,
    weights: Floats | None,
    gram: Floats | None,
    n_jobs: int | None,
) -> Table:
    """``gram`` is that of an earlier table with the same cells and weights, if there is one."""
    slopes = 1 + len(straight.columns)
    places = end_to_end(slopes, (len(part.rows) for part in cells))
    size = places[-1].stop if places else slopes

    def add_up(start: int, stop: int) -> Floats:
        features, left = straight.features(x[start:stop]), residuals[start:stop]
        channels = np.vstack([left, left * left, *([features] if gram is None else [])])
        if weights is not None:
            channels *= weights[start:stop]
        sums = np.empty((len(channels), size))
        sums[:, :slopes] = channels @ features.T
        for part, place in zip(cells, places, strict=True):
            of_row = part.of_row[start:stop].astype(np.int64)
            sums[:, place] = [np.bincount(of_row, one, len(part.rows)) for one in channels]
        return sums

    sums = np.sum(run_chunks(add_up, len(x), CHUNK, n_jobs), axis=0)
    if gram is None:
        gram = np.zeros((size, size))
        gram[:slopes], gram[:, :slopes] = sums[2:], sums[2:].T
        np.fill_diagonal(gram[slopes:, slopes:], sums[2, slopes:])
        _cross(gram, cells, places, weights, n_jobs if len(x) > CHUNK else 1)
    return Table(gram, sums[0], sums[1], places, slopes, len(x))


def _cross(
    gram: Floats,
    cells: Sequence[Cells],
    places: Sequence[slice],
    weights: Floats | None,
    n_jobs: int | None,
) -> None:
    """Fill in the weight that each two cells of different terms share."""

    def with_earlier_terms(term: int, _stop: int) -> None:
        own = cells[term]
        for other, place in zip(cells[:term], places, strict=False):
            shared = np.zeros(len(own.rows) * len(other.rows))
            step = max(4 * CHUNK, 4 * len(shared))
            for start in range(0, len(own.of_row), step):
                some = slice(start, start + step)
                pair = own.of_row[some].astype(np.int64)
                pair *= len(other.rows)
                pair += other.of_row[some]
                shared += np.bincount(pair, None if weights is None else weights[some], len(shared))
            gram[places[term], place] = shared.reshape(len(own.rows), -1)
            gram[place, places[term]] = gram[places[term], place].T

    if cells:
        run_chunks(with_earlier_terms, len(cells), 1, n_jobs)
