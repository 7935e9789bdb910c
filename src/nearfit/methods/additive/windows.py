"""Terms whose windows are alike everywhere: surfaces, and terms of a fixed size."""

import math

import numpy as np

from nearfit.engine.interface import ROUGH, Window, ask
from nearfit.engine.paths import prepare
from nearfit.engine.sizes import column_sds, span_window
from nearfit.methods.additive.bases import Grid, Knots
from nearfit.methods.additive.bends import (
    LEAST_SHARE,
    Bend,
    averaged_kernels,
    disagreement,
    gaussian,
    offsets_of,
)
from nearfit.methods.additive.cells import Cells, surveyed
from nearfit.methods.average.curve import pick_knots
from nearfit.model import Floats, TermPlan
from nearfit.smoothing.backfitting import Operator
from nearfit.smoothing.equivalent import equivalent_kernels
from nearfit.smoothing.smoother import Smoother

SURFACE_CELLS = 32  # along each column
_FEWEST_NODES, _MOST_NODES, _NODES_PER_BANDWIDTH = 5, 24, 1.2
_BANDWIDTHS = np.append(1e3, 2 * 1.4 ** -np.arange(11.0))  # in standard deviations
_NEIGHBOURS, _STRETCH = 10, 0.4  # a surface's windows widen to hold about this many cells
_PER_EDF = 2.5  # Mallows' 2 too often rewards a wiggle that fits by chance
_FOR_THE_PLANE = 2.0  # its log prior odds over any other candidate
_CELLS_PER_BANDWIDTH = 4.0  # for a curve of a fixed size
_FEW_SITES = 128  # are all knots, so that the curve is exact at them


def spread_out(x: Floats, count: int) -> Floats:
    """Values from a column's least to its greatest, halfway between even steps and quantiles."""
    values = np.unique(surveyed(x))
    if len(values) <= count:
        return values
    passed = np.linspace(0, 1, len(values)) + (values - values[0]) / (values[-1] - values[0])
    return np.interp(np.linspace(0, 2, count), passed, values)


def _grid(sites: Floats, bandwidths: Floats) -> Grid:
    counts = (_NODES_PER_BANDWIDTH * np.ptp(sites, axis=0) / bandwidths).clip(0, _MOST_NODES)
    pairs = zip(sites.T, counts, strict=True)
    return Grid(*(Knots(spread_out(x, max(math.ceil(count), _FEWEST_NODES))) for x, count in pairs))


class ChosenSurface(Bend):
    """Local planes and quadratics on a ladder of bandwidths, averaged by how well they predict."""

    is_chosen = True

    def __init__(self, cells: Cells, x: Floats, dispersion: float | None) -> None:
        self.cells, self._dispersion, self._scales = cells, dispersion, column_sds(x)
        self._sites = self._scaled(cells.sites)
        neighbours = min(_NEIGHBOURS, len(cells.rows))
        request = ask(2, 2)._replace(worst_condition=ROUGH)
        self._rungs = [
            Smoother(self._sites, None, window, request, 1)
            for size in _BANDWIDTHS
            for window in [Window("gaussian", size, neighbours, _STRETCH, (1.0, 1.0))]
        ]

    def choose(self, means: Floats, weight: Floats, scatter: Floats, free: float) -> None:
        values, edf = self._candidates(means, weight)
        between, rows = (means - values) ** 2 @ weight, self.cells.rows.sum()
        if self._dispersion:
            cost = between / self._dispersion + _PER_EDF * edf
        else:  # as in AICc
            cost = rows * np.log(between + scatter.sum() + 1e-24 * weight.sum())
            cost += _PER_EDF * edf * rows / np.maximum(rows - edf - 2, 1e-3)
        cost[0, 0] -= 2 * _FOR_THE_PLANE
        odds = np.exp((cost.min() - cost) / 2)
        self._shares = shares = odds / odds.sum()
        self._departures = values - np.einsum("rd,rds->s", shares, values)
        narrowest = _BANDWIDTHS[shares.sum(axis=1) > 25 * LEAST_SHARE].min()
        self.basis = _grid(self.cells.sites, narrowest * self._scales)

    def operator(self, weight: Floats) -> Operator:
        offsets = offsets_of(self._sites, self._scaled(self.basis.nodes))
        distances = np.sort(np.hypot(*offsets), axis=1)[:, :_NEIGHBOURS]
        sizes = np.maximum(_BANDWIDTHS[:, None], _STRETCH * distances[:, -1])
        shares = self._shares[..., None].repeat(len(distances), axis=-1)
        operator = self._operator(averaged_kernels(offsets, weight, sizes, shares), weight)
        self._smooth = operator.output @ (weight * operator.frame.T)
        return operator

    def doubt(self) -> Floats:
        spread, narrower = disagreement(self._shares[..., None], self._departures)
        return self._smooth @ np.column_stack([spread, math.sqrt(2) * narrower])

    def _candidates(self, means: Floats, weight: Floats) -> tuple[Floats, Floats]:
        """Values as (rung, degree, site), and degrees of freedom."""
        values, edf = np.empty((len(self._rungs), 2, len(means))), np.empty((len(self._rungs), 2))
        for rung, smoother in enumerate(self._rungs):
            order, request = smoother.order, smoother.ask([0, 0])
            request.asked["leading"][0] = 3  # the plane's terms
            fits = smoother.smooth([means[order]], weight[order], request=request)
            values[rung][:, order], edf[rung] = fits.estimate[:, 0], fits.influence @ weight[order]
        return values, edf

    def _scaled(self, points: Floats) -> Floats:
        return (points - self.cells.sites[0]) / self._scales


class FixedSize(Bend):
    """Local lines, as from ``smooth``: Gaussian with a bandwidth, and tricube with a span."""

    def __init__(self, cells: Cells, x: Floats, plan: TermPlan) -> None:
        self.cells, self._plan, sites = cells, plan, cells.sites
        self._scales = np.array(plan.bandwidth) if plan.bandwidth else np.ones(1)
        if plan.span:
            window = span_window("tricube", plan.span, x, plan.period)
            self._engine, self._scales = prepare(x, window, 1), np.array(window.scale or (1.0,))
        bandwidths = self._sizes(sites)[:, None] * self._scales / (2.5 if plan.span else 1.0)
        if x.shape[1] > 1:
            self.basis = _grid(sites, np.median(bandwidths, axis=0) / 2)
            return
        steps = np.maximum(bandwidths[:, 0] / _CELLS_PER_BANDWIDTH, 1e-12 * np.ptp(sites))
        self.is_coarse = bool((cells.widths > steps).any())
        knots = sites[:, 0]
        if len(knots) > _FEW_SITES:
            knots = knots[pick_knots(knots, np.minimum(steps, np.ptp(sites) / 24))]
        knots = np.append(knots, knots[0] + plan.period) if plan.period else knots
        self.basis = Knots(knots, plan.period)

    def operator(self, weight: Floats) -> Operator:
        nodes = self.basis.nodes
        offsets = offsets_of(self.cells.sites, nodes, self._plan.period)
        offsets /= self._scales[:, None, None]
        distances = np.sqrt((offsets**2).sum(axis=0))
        # A window that ties or cells have left empty takes the nearest site.
        sizes = np.maximum(self._sizes(nodes), 1.001 * distances.min(axis=1) + 1e-300)[:, None]
        if self._plan.span:
            near = (1 - (np.minimum(distances, sizes) / sizes) ** 3) ** 3
            offsets = offsets.clip(-sizes, sizes) / sizes
        else:
            near = gaussian(offsets)
        (kernels,) = equivalent_kernels(offsets, weight * near, 1)
        return self._operator(kernels, weight)

    def _sizes(self, points: Floats) -> Floats:
        if not self._plan.span:
            return np.ones(len(points))
        return self._engine.radii(self._engine.place(np.ascontiguousarray(points)))
