"""The regression in each window, from kernel sums of z z' and z y as channels of the smoother."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearfit.engine.interface import EXACT, LOST, LocalFits, Sums, Window, ask, stack_channels
from nearfit.lazy import lazy
from nearfit.methods.varying.design import Design
from nearfit.methods.varying.nearby import Nearby
from nearfit.model import Floats, Ints
from nearfit.smoothing.smoother import Queries, Smoother
from nearfit.smoothing.systems import ABSENT, Systems, from_sums

_CELLS_IN_CACHE = 1 << 16  # windows times terms squared, solved at a time
_WORST_MEAN = 1e3  # the condition of a window's mean: solving the terms costs further digits


class Batch(NamedTuple):
    at: Ints  # which of the points, or of the input's rows
    systems: Systems
    per_weight: Floats  # the share in its window of a row of weight 1 at the point; NaN if empty


class Windows:
    """With ``rough``, for scores: no standard errors, and no window is solved from its rows."""

    def __init__(
        self, design: Design, window: Window, n_jobs: int | None, rough: bool = False
    ) -> None:
        self._design, self._rough = design, rough
        request = ask(design.places.shape[1], 0)._replace(worst_condition=_WORST_MEAN)
        self.smoother = Smoother(design.places, design.prior, window, request, n_jobs)
        self.nearby = Nearby(design, window, n_jobs)
        terms = len(design.z)
        self._pairs = np.triu_indices(terms)
        self._pair_of = np.empty((terms, terms), np.int64)
        self._pair_of[self._pairs] = self._pair_of.T[self._pairs] = np.arange(len(self._pairs[0]))
        self._request = request._replace(responses=len(self._pairs[0]) + terms)

    def solve(self, points: Floats | None) -> Iterator[Batch]:
        """The windows at some places, or at the rows. A later batch overrules an earlier one."""
        smoother, queries = self.smoother, self.smoother.place(points)
        sums = self._load() if points is None else self._kept_sums
        fits = smoother.engine.fit(queries.places, sums, self._request)
        del sums
        at = smoother.order if points is None else np.arange(len(points))
        step, is_weak = _CELLS_IN_CACHE // self._pair_of.size + 64, np.zeros(len(at), bool)
        for start in range(0, len(at), step):
            some = slice(start, start + step)
            systems, strengths = self._from_sums(LocalFits(*(part[..., some] for part in fits)))
            if not self._rough:
                is_gone = (strengths <= ABSENT) & self._design.may_vanish[:, None]
                is_weak[some] = ((strengths < 1 / EXACT) & ~is_gone).any(axis=0)
            yield Batch(at[some], systems, fits.influence[0, some])
        if len(weak := np.flatnonzero(is_weak & (fits.degree != LOST))):
            for among, systems in self._from_rows(queries, weak):
                yield Batch(at[weak[among]], systems, fits.influence[0, weak[among]])

    @lazy
    def _kept_sums(self) -> Sums:
        return self._load()

    def _load(self) -> Sums:
        smoother, pairs = self.smoother, list(zip(*self._pairs, strict=True))
        z, y = self._design.z.take(smoother.order, axis=1), self._design.y.take(smoother.order)
        left, right = [z[a] for a, _ in pairs] + [*z], [z[b] for _, b in pairs] + [y] * len(z)
        noises = [] if self._rough else [smoother.variances] * len(pairs)
        # Multiplied in place, as fresh memory costs more than the products do.
        channels, square = stack_channels(smoother.prior, left, noises), np.empty(len(y))
        for channel, factor in zip(channels[1:], right, strict=False):
            channel *= factor
        # A noise cannot be negative, so each product is found from the square of a sum.
        for channel, (a, b) in zip(channels[1 + len(left) :], pairs, strict=False):
            channel *= np.square(np.add(z[a], z[b], out=square), out=square)
        return smoother.engine.load(channels, self._request)

    def _from_sums(self, fits: LocalFits) -> tuple[Systems, Floats]:
        means, squared = fits.estimate[0], None
        if fits.degree.min() == LOST:
            fits = LocalFits(*map(np.nan_to_num, fits))
            means = fits.estimate[0]
        if not self._rough:
            squares = (fits.se[0] ** 2)[self._pair_of]
            own = np.einsum("aam->am", squares) / 4
            squared = (squares - own - own[:, None]) / 2
        return from_sums(means[self._pair_of], means[len(self._pairs[0]) :], squared)

    def _from_rows(self, queries: Queries, weak: Ints) -> Iterator[tuple[Ints, Systems]]:
        points = self.smoother.points_of(queries, weak)
        return self.nearby.solve(points, self.smoother.engine.radii(queries.places)[weak])
