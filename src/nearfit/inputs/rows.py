"""Which input rows a fit used, so that its results can be laid out as the input was."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearfit.inputs.columns import Mask, gap_for
from nearfit.inputs.tables import Table
from nearfit.model import Floats, Ints


@dataclass(frozen=True, eq=False)
class Weightless:
    """Complete rows of weight zero. They shape nothing, but still get a fitted value."""

    positions: Ints
    x: Table
    y: Floats

    def among(self, positions: Ints) -> "Weightless | None":
        places = np.searchsorted(self.positions, positions).clip(max=len(self.y) - 1)
        found = self.positions[places] == positions
        if not found.any():
            return None
        return Weightless(np.flatnonzero(found), self.x.take(places[found]), self.y[places[found]])


class RowUse(NamedTuple):
    total: int
    used: Mask | None = None  # None if all were
    weightless: Weightless | None = None
    labels: Any = None  # the pandas index
    x: Table | None = None  # x's columns, if interactions hide them in the sample

    @property
    def n_dropped(self) -> int:
        return 0 if self.used is None else int(np.count_nonzero(self.dropped()))

    def dropped(self) -> Mask:
        """The rows left out for a missing value."""
        dropped = np.zeros(self.total, bool) if self.used is None else ~self.used
        if self.weightless is not None:
            dropped[self.weightless.positions] = False
        return dropped

    def with_response(self, y: Floats) -> "RowUse":
        """The same rows for another y that has the same gaps."""
        if self.weightless is None:
            return self
        return self._replace(weightless=replace(self.weightless, y=y[self.weightless.positions]))

    def take(self, positions: Ints) -> "RowUse":
        return RowUse(
            len(positions),
            None if self.used is None else self.used[positions],
            None if self.weightless is None else self.weightless.among(positions),
            None if self.labels is None else self.labels.take(positions),
            None if self.x is None else self.x.take(positions),
        )


def with_gaps(values: NDArray[Any], used: Mask | None) -> NDArray[Any]:
    """Values of the rows used, with a gap at every other row."""
    if used is None:
        return values
    full = np.full((len(used), *values.shape[1:]), gap_for(values), values.dtype)
    full[used] = values
    return full


def labelled(values: NDArray[Any], index: Any, name: Any = None, columns: Any = None) -> Any:
    """A result as a pandas series or dataframe of its own, where the input was one."""
    if index is None or values.ndim > 2:
        return values
    import pandas as pd  # type: ignore[import-untyped]

    if values.ndim == 1:
        return pd.Series(values, index.view(), name=name, copy=True)
    return pd.DataFrame(values, index.view(), columns, copy=True)
