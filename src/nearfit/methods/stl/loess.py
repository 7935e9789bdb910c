"""The loess of STL: on whole steps, in windows that hold a set number of values."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearfit.lazy import lazy
from nearfit.methods.stl.convolution import convolve
from nearfit.methods.stl.windows import Smooth, Windows, local_fits
from nearfit.model import Floats, Ints
from nearfit.smoothing.cleveland import LEAST_SD, tricube


class Filter(NamedTuple):
    window: int  # odd
    degree: int


@dataclass(eq=False)
class Loess:
    """Smooths a series of ``length`` steps, and fills its gaps along straight lines.

    With a period, it smooths each cycle-subseries (every January, say) apart, and the result
    runs one cycle further at each end.
    """

    length: int
    present: Ints | None  # the steps that have a value; None for all
    filter: Filter
    n_jobs: int | None = None
    period: int = 1

    def weighted(self, weights: Floats | None) -> Smooth:
        is_long = self.length > 2 * self.filter.window * self.period
        if weights is None and self.present is None and is_long:
            return self._convolved
        return self._everywhere(weights)

    @property
    def _margin(self) -> int:
        return self.period if self.period > 1 else 0

    @lazy
    def _everywhere(self) -> Callable[[Floats | None], Smooth]:
        present = np.arange(self.length) if self.present is None else self.present
        return self._fits(present, np.arange(-self._margin, self.length + self._margin))

    @lazy
    def _convolved(self) -> Smooth:
        """Away from the ends, windows are alike and symmetric, so a line fits as a mean does."""
        length, half, margin = self.length, self.filter.window // 2, self._margin
        taps = tricube(abs(np.arange(1 - half, half)) / half)
        taps /= taps.sum()
        near, seen = half * self.period, self.filter.window * self.period
        sites = np.concatenate([np.arange(seen), np.arange(length - seen, length)])
        ends = np.concatenate([np.arange(-margin, near), np.arange(length - near, length + margin)])
        at_ends, cut = self._fits(sites, ends)(None), len(ends) // 2

        def smooth(y: Floats) -> Floats:
            middle = convolve(y, taps, self.period)[..., self.period : -self.period]
            outer = at_ends(y)
            return np.concatenate([outer[..., :cut], middle, outer[..., cut:]], axis=-1)

        return smooth

    def _fits(self, steps: Ints, targets: Ints) -> Callable[[Floats | None], Smooth]:
        """Fits at the targets, from the values at some steps."""
        sites, wanted = self._apart(steps), self._apart(targets)
        order = sites.argsort(kind="stable")
        sites, steps = sites[order], steps[order]
        bounds = sites.searchsorted(self._stride * np.arange(self.period + 1))
        if self.present is None:
            queries = np.sort(wanted, kind="stable")
            below, beyond = queries.searchsorted(wanted), None
        else:  # far from any value a line would run wild, so fit one step out and no further
            low, high = sites[bounds[:-1]] - 1, sites[bounds[1:] - 1] + 1
            queries = np.sort(np.concatenate([sites, low, high]), kind="stable")
            phase = targets % self.period
            place = np.interp(
                wanted.clip(low[phase], high[phase]), queries, np.arange(len(queries))
            )
            below = np.minimum(place.astype(np.int64), len(queries) - 2)
            beyond = place - below
        fits = local_fits(self._windows(sites, queries, bounds), self.filter.degree, self.n_jobs)

        def weighted(weights: Floats | None) -> Smooth:
            fit = fits(None if weights is None else weights.take(steps))

            def smooth(y: Floats) -> Floats:
                y = y.take(steps, axis=-1)
                values = fit(y)
                if weights is not None and np.isnan(values.sum()):
                    _mend(values, queries, y, sites)
                found = values.take(below, axis=-1)
                if beyond is not None:
                    found += beyond * (values.take(below + 1, axis=-1) - found)
                return found

            return smooth

        return weighted

    @property
    def _stride(self) -> float:
        return 2.0 * (self.length // self.period + self.filter.window + 2)

    def _apart(self, steps: Ints) -> Floats:
        """Places on one line, with the subseries so far apart that no window holds two."""
        cycle, phase = np.divmod(steps, self.period)
        return phase * self._stride + (cycle + 1)

    def _windows(self, sites: Floats, queries: Floats, bounds: Ints) -> Windows:
        """A window longer than its series reaches half of the excess further."""
        window, phase = self.filter.window, (queries / self._stride).astype(np.int64)
        start, stop = bounds[phase], bounds[phase + 1]
        count = np.minimum(stop - start, window)
        first = (sites[:-window] + sites[window:]).searchsorted(2 * queries)
        first = np.maximum(np.minimum(first, stop - count), start)
        radii = np.maximum(queries - sites[first], sites[first + count - 1] - queries)
        radii += (window - count) // 2
        extent = ((self.length - 1 - phase) // self.period).astype(float)
        return Windows(sites, queries, radii, first, int(count.max()), LEAST_SD * extent)


def _mend(values: Floats, queries: Floats, y: Floats, sites: Floats) -> None:
    """A window with no weight keeps its own y, or beyond an end the fit at that end."""
    (lost,) = np.isnan(values).nonzero()
    nearest = np.minimum(sites.searchsorted(queries[lost] - 1), len(sites) - 1)
    own = np.minimum(sites.searchsorted(queries[lost]), len(sites) - 1)
    is_site = sites[own] == queries[lost]
    values[lost[is_site]] = y[own[is_site]]
    values[lost[~is_site]] = values[queries.searchsorted(sites[nearest[~is_site]])]
