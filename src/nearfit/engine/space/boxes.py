"""Box sums for data in memory, kept only where rows are dense enough to repay them."""

from typing import NamedTuple

import numpy as np

from nearfit.engine.sizes import column_ranges
from nearfit.engine.space.axes import Axes, axes_for, can_place
from nearfit.engine.space.grid import Bins, Grid, bin_points, blocks_seen, dilate, spread
from nearfit.engine.space.labels import label
from nearfit.model import Floats

_CELL = 3  # boxes a side: eight bandwidths
_DENSE = {2: 50, 3: 1000}  # rows in a cell, above which the windows near it are costly to sum


class Boxes(NamedTuple):
    """All of a grid that depends on x alone."""

    axes: Axes
    keys: Floats
    bins: Bins

    def load(self, channels: Floats, n_jobs: int | None) -> Grid:
        return spread(self.axes, self.keys, self.bins, channels, n_jobs)


def dense_boxes(x: Floats, bandwidth: Floats) -> Boxes | None:
    """The boxes in or beside a dense cell, if there are any."""
    axes = axes_for(bandwidth, *column_ranges(x))
    if not can_place(axes):
        return None
    bins = bin_points(axes, x)
    cells, cell = label(np.floor(bins.boxes / _CELL))
    is_dense = np.bincount(cell, np.bincount(bins.box)) >= _DENSE[x.shape[1]]
    if not is_dense.any():
        return None
    wanted = dilate(cells.keys[is_dense] - 1, [3] * x.shape[1])
    is_wanted = label(np.concatenate([wanted, cells.keys]))[1][len(wanted) :] < len(wanted)
    return Boxes(axes, blocks_seen(axes, bins.boxes[is_wanted[cell]]), bins)
