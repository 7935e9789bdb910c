"""A band as users get it: four parts that unpack, and also make a table."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any, Self

import numpy as np

from nearfit import model
from nearfit.inputs.tables import as_frame

Axes = Sequence[Sequence[Any]]  # the names along each axis after the rows


class Interval(model.Interval):
    """A band: ``fit``, its standard error ``se``, ``lower`` and ``upper``, at each point."""

    _library: str | None = None
    _axes: Axes = ()

    @classmethod
    def _of(cls, parts: Iterable[Any], library: str | None, axes: Axes) -> Self:
        band = cls(*parts)
        band._library, band._axes = library, axes
        return band

    def table(self) -> Any:
        """A row for each point: a dataframe of the data's library, or else a mapping of columns.

        With several responses or terms there are columns for each, such as ``lower_price``.
        """
        axes = self._axes or [range(length) for length in np.shape(self.fit)[1:]]
        suffixes = ["".join(f"_{name}" for name in names) for names in product(*axes)]
        parts = [np.array(part, float).reshape(-1, len(suffixes)) for part in self]
        columns = {
            field + suffix: part[:, place]
            for place, suffix in enumerate(suffixes)
            for field, part in zip(self._fields, parts, strict=True)
        }
        index = getattr(self.fit, "index", None)
        if not hasattr(index, "nlevels"):
            return as_frame(columns, self._library)
        return as_frame(columns, "pandas").set_axis(index)


def difference_of(a: Interval, b: Interval) -> Interval:
    """For independent fits. Each limit joins the two reaches that push it that way.

    So lopsided bands stay lopsided, and each keeps its own quantile: a t's, or a whole curve's.
    """
    gap = a.fit - b.fit
    below = np.hypot(a.fit - a.lower, b.upper - b.fit)
    above = np.hypot(a.upper - a.fit, b.fit - b.lower)
    return Interval._of([gap, np.hypot(a.se, b.se), gap - below, gap + above], a._library, a._axes)
