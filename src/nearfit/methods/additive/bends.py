"""What the smoothers of all terms share. Each gives a bend: its fit less the best straight one."""

from abc import ABC, abstractmethod

import numpy as np

from nearfit.methods.additive.bases import Basis
from nearfit.methods.additive.cells import Cells
from nearfit.methods.average.curve import Errors
from nearfit.model import INDEPENDENT, Floats
from nearfit.smoothing.backfitting import Operator
from nearfit.smoothing.equivalent import equivalent_kernels

LEAST_SHARE = 2e-3  # a candidate with less is left out
_UNDETERMINED = 0.02  # well above what the steps between cells would seem to determine
_PAIRS = 1 << 14  # of a query and a site, at a time
_UNSEEN = 1e-10  # of the greatest eigenvalue: a shape that the cells cannot tell from nothing


class Bend(ABC):
    """A smoother for backfitting, with what bands need to know of it."""

    cells: Cells
    basis: Basis
    is_chosen = False
    is_coarse = False  # whether narrower cells would change it
    errors: Errors | None = None  # of a chosen curve, taken alone
    noise = INDEPENDENT
    mean_noise: Floats | float = 1.0  # the long-run variance of each cell's mean, over the usual
    lift: Floats  # (coefficients, rank): those of each column of the last operator's frame
    _designed: tuple[Basis, Floats] | None = None

    @property
    def design(self) -> Floats:
        """The basis at the cells' sites."""
        if self._designed is None or self._designed[0] is not self.basis:
            self._designed = self.basis, self.basis.design(self.cells.sites)
        return self._designed[1]

    def choose(self, means: Floats, weight: Floats, scatter: Floats, free: float) -> None:  # noqa: B027
        """A fixed size leaves nothing to choose."""

    @abstractmethod
    def operator(self, weight: Floats) -> Operator: ...

    def doubt(self) -> Floats:
        """Biases that the coefficients may have, a column each. Their squares add up."""
        return np.zeros((len(self.basis.nodes), 0))

    def _operator(self, kernels: Floats, weight: Floats) -> Operator:
        """From the weight of each cell's mean in each coefficient of the whole fit."""
        design, self._weight = self.design, weight
        sizes, shapes = np.linalg.eigh(design.T @ (weight[:, None] * design))
        seen = sizes > _UNSEEN * sizes[-1]
        self.lift = shapes[:, seen] / np.sqrt(sizes[seen])
        frame = design @ self.lift
        output = self._less_straight(kernels @ frame)
        return Operator(frame, (weight * frame.T) @ design @ output, output, _UNDETERMINED)

    def _less_straight(self, coefficients: Floats) -> Floats:
        nodes, root = self.basis.nodes, np.sqrt(self._weight)[:, None]
        lines = np.ones((len(nodes), 1))
        if not getattr(self.basis, "period", 0.0):
            lines = np.column_stack([lines, (nodes - nodes[0]) / np.ptp(nodes, axis=0)])
        at_sites = root * self.design
        return coefficients - lines @ (np.linalg.pinv(at_sites @ lines) @ at_sites @ coefficients)


def averaged_kernels(offsets: Floats, weight: Floats, sizes: Floats, shares: Floats) -> Floats:
    """The weights on the sites of a blend of Gaussian local fits of degrees 1 and 2.

    ``offsets`` is (columns, queries, sites), ``sizes`` (rungs, queries) and ``shares`` (rungs,
    degrees, queries).
    """
    total = np.zeros(offsets.shape[1:])
    shares = shares * (shares.sum(axis=1) > LEAST_SHARE)[:, None]
    shares = shares / shares.sum(axis=(0, 1))
    rungs, queries = np.nonzero(shares.any(axis=1))
    step = _PAIRS // len(weight) + 1
    for start in range(0, len(rungs), step):
        rung, query = rungs[start : start + step], queries[start : start + step]
        scaled = offsets[:, query] / sizes[rung, query, None]
        line, parabola = equivalent_kernels(scaled, weight * gaussian(scaled), 2)
        blended = shares[rung, 0, query, None] * line + shares[rung, 1, query, None] * parabola
        for some in np.split(np.arange(len(rung)), np.flatnonzero(np.diff(rung)) + 1):
            total[query[some]] += blended[some]
    return total


def disagreement(shares: Floats, departures: Floats) -> tuple[Floats, Floats]:
    """The candidates' spread, a column each, and the change under windows a rung narrower.

    ``departures`` from the average are (rungs, degrees, sites).
    """
    narrower = (shares * np.concatenate([departures[1:], departures[-1:]])).sum(axis=(0, 1))
    return (np.sqrt(shares) * departures).reshape(-1, len(narrower)).T, narrower


def gaussian(scaled: Floats) -> Floats:
    """Relative to the nearest site, so that no window is empty."""
    squares = np.einsum("cqs,cqs->qs", scaled, scaled)
    return np.exp(np.maximum(squares.min(axis=1, keepdims=True) - squares, -200.0) / 2)


def offsets_of(sites: Floats, queries: Floats, period: float = 0.0) -> Floats:
    offsets = sites.T[:, None, :] - queries.T[:, :, None]
    return (offsets + period / 2) % period - period / 2 if period else offsets
