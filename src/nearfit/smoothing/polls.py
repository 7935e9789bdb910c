"""A sample of the rows, for showing a fit that would be slow to work out at them all."""

from typing import Any, NamedTuple

import numpy as np

from nearfit.engine.sizes import column_sds
from nearfit.model import Floats, Ints

MOST_UNPOLLED = 10_000  # distinct x
_FEWEST_POLLED = 2_000  # they give the sd of normal noise to 2%; more would take longer
_OF_QUICK_SHARE = 0.25  # a band takes several passes, and still leaves hundreds in a window


class Poll(NamedTuple):
    """Some rows of several columns, whose engines keep the input's order."""

    rows: Ints
    stands_for: Floats  # the inverse of each one's chance of being picked
    total: int

    def spread(self, values: Floats) -> Floats:
        """A value for every row, so that their sum over any part estimates the true one."""
        found = np.zeros(self.total)
        found[self.rows] = values * self.stands_for
        return found


def poll_rows(x: Floats, prior: Floats | None, quick_share: float) -> Poll | None:
    """None if all rows can be afforded. The pick ignores their order, and keeps ties together.

    Far and heavy rows have most of the leverage, so they have the greater chance.
    """
    if quick_share >= 1 or len(x) <= MOST_UNPOLLED:
        return None
    z = (x - np.median(x, axis=0)) / column_sds(x)
    slant = ((x - x.min(axis=0)) / _lengths(x) * np.log(np.arange(2.5, 2 + x.shape[1]))).sum(axis=1)
    site = np.unique(slant, return_inverse=True)[1]
    if (sites := int(site.max()) + 1) <= MOST_UNPOLLED:
        return None
    pull = np.bincount(site, (1 + (z * z).sum(axis=1)) * (1.0 if prior is None else prior))
    count = max(_FEWEST_POLLED, int(_OF_QUICK_SHARE * quick_share * sites))
    chances = np.minimum(count * (1 / sites + pull / pull.sum()) / 2, 1)
    # A site is picked whenever the running total of the chances passes a whole number.
    is_picked = np.diff(np.floor(chances.cumsum() + 0.5), prepend=0) > 0
    rows = np.flatnonzero(is_picked[site])
    return Poll(rows, 1 / chances[site[rows]], len(x))


def _lengths(x: Floats) -> Floats:
    lengths = np.ptp(x, axis=0)
    return np.where(lengths > 0, lengths, 1.0)


def leverage_at(model: Any, rows: Ints) -> Floats:
    """Of any local model, at no more cost than those rows need."""
    return model.leverage_at(rows) if hasattr(model, "leverage_at") else model.leverage[rows]
