"""Terms of one column: the default curve, and effects of levels."""

import numpy as np

from nearfit.methods.additive.bases import Knots, Levels
from nearfit.methods.additive.bends import (
    LEAST_SHARE,
    Bend,
    averaged_kernels,
    disagreement,
    offsets_of,
)
from nearfit.methods.additive.cells import Cells
from nearfit.methods.additive.splines import Splines, average_splines
from nearfit.methods.average.blend import Blend, blend
from nearfit.methods.average.curve import at_knots
from nearfit.methods.average.ladder import MOST_LEVERAGE, Ladder
from nearfit.methods.average.shares import prediction_cost
from nearfit.methods.average.sites import Sites
from nearfit.model import AUTOCORRELATED, INDEPENDENT, NOISES, SHARED, Floats
from nearfit.smoothing.backfitting import Operator

_CELLS_PER_BANDWIDTH = 1.5  # with fewer, the cells and not the data set the window
_FEW_ROWS = 4  # a cell with no more hides nothing worth finding
_FOR_ADAPTING = (
    6.0  # the log likelihood by which local fits flatter themselves, choosing as they go
)
_MOST_PER_ROW = 1.0  # of that gain, or they would win by chasing a few outliers
_MOST_FOR_SPLINES = 150  # knots; so many mean a strong signal, where splines gain nothing
_MOST_MEMORY_OF_COUNTS = 0.9  # more is the curve's own bias, and would make its band explode
_UNDETERMINED = 1e-5  # of levels, whose cells are exact
_RATIOS = np.exp(np.arange(-3, 30, 0.1))  # of the levels' variance to that of a typical one's mean


class ChosenCurve(Bend):
    """The local fits that ``smooth`` averages, none under ``narrowest``, and smoothing splines."""

    is_chosen = True
    basis: Knots
    _splines: Splines | None

    def __init__(
        self, cells: Cells, period: float, narrowest: float, dispersion: float | None, least: float
    ) -> None:
        self.cells, self._narrowest = cells, narrowest
        self._dispersion, self._least = dispersion, least
        self._ladder = Ladder(cells.sites[:, 0].copy(), "gaussian", (1, 2), period, 1)

    def choose(self, means: Floats, weight: Floats, scatter: Floats, free: float) -> None:
        ladder, rows = self._ladder, self.cells.rows
        kinds: tuple[str, ...] = NOISES
        if self._dispersion is not None:
            scatter, kinds = self._dispersion * (rows - 1), (INDEPENDENT,)
        sites = Sites(ladder.x, means, weight, rows, scatter, ladder.x)
        found = blend(ladder, sites, kinds, "aicc", self._least)
        if self._least and found.noise.correlation > _MOST_MEMORY_OF_COUNTS:
            found = blend(ladder, sites, (INDEPENDENT, SHARED), "aicc", self._least)
        found = self._widened(found)
        errors = at_knots(found, ladder, sites)[1]
        squares, freedom = found.left_over(sites)
        usual = max(squares.sum() / freedom.sum(), found.variance.min())
        self._blend, self.noise = found, found.noise.kind
        self.basis = Knots(errors.knots, ladder.period)
        self._picked = ladder.x.searchsorted(self.basis.nodes[:, 0])
        self.errors = errors._replace(noise_sd=errors.noise_sd / np.sqrt(usual))
        if self._dispersion is None:
            long_run = found.variance / (1 - found.noise.correlation) ** 2
            self.mean_noise = long_run * weight / (usual * found.weight)
        hides = self.cells.widths * (rows > _FEW_ROWS)
        self.is_coarse = bool((found.bandwidths() < _CELLS_PER_BANDWIDTH * hides).any())
        # What a cell's rows seem to share may be a curve that is too quick for the cells.
        if self.noise != INDEPENDENT and len(rows) < 200 and self.cells.widths.any():
            self.is_coarse = True
        self._add_splines(means, 1.0 if self._dispersion else free)

    def operator(self, weight: Floats) -> Operator:
        return self._operator(self._kernels, weight)

    def doubt(self) -> Floats:
        found, picked, local = self._blend, self._picked, self._local_share
        shares = found.shares[..., picked]
        departures = (found.candidates.values - found.values)[..., picked]
        # What windows under the narrowest would add is the season's, and no bias of the trend.
        departures *= found.candidates.bandwidth[:, None, picked] >= self._narrowest
        doubts = [np.sqrt(local) * np.column_stack(disagreement(shares, departures))]
        if self._splines is not None:
            apart = np.sqrt(local * (1 - local)) * (self._splines.values - found.values)[picked]
            doubts += [np.sqrt(1 - local) * self._splines.doubt, apart]
        return self._less_straight(np.column_stack(doubts))

    def _add_splines(self, means: Floats, free: float) -> None:
        """Share the curve between local fits and splines, by how they predict rows left out."""
        found, self._splines, self._local_share = self._blend, None, 1.0
        if self.noise == AUTOCORRELATED or self._narrowest or len(self._picked) > _MOST_FOR_SPLINES:
            self._kernels = self._local_kernels()
            return
        precision = free * found.weight / found.variance
        rows = self.cells.rows if self.noise == INDEPENDENT else np.ones(len(means))
        splines = self._splines = average_splines(self.basis, self.design, means, precision)
        squares = precision * (means - [found.values, splines.values]) ** 2
        leverage = np.minimum([found.leverage, splines.leverage], MOST_LEVERAGE)
        both = found.candidates._replace(leverage=leverage)
        costs, most = prediction_cost(squares, both, rows, "loo"), _MOST_PER_ROW * rows
        gain = np.minimum(costs[1] - costs[0], most).sum() - _FOR_ADAPTING
        local = self._local_share = (1 + np.tanh(gain / 2)) / 2
        self._kernels = splines.kernels
        if local > LEAST_SHARE:
            self._kernels = local * self._local_kernels() + (1 - local) * splines.kernels

    def _local_kernels(self) -> Floats:
        found, picked, period = self._blend, self._picked, self.basis.period
        sizes, shares = found.candidates.bandwidth[:, picked], found.shares[..., picked]
        offsets, weight = offsets_of(self.cells.sites, self.basis.nodes, period), found.weight
        if not period:
            return averaged_kernels(offsets, weight, sizes, shares)
        flat = shares[0].sum(axis=0)[:, None]  # on a circle, the global fit is a constant
        local = shares[1:] + 1e-9
        local = averaged_kernels(offsets, weight, sizes[1:], local / local.sum(axis=(0, 1)))
        return flat * weight / weight.sum() + (1 - flat) * local

    def _widened(self, found: Blend) -> Blend:
        """With the shares of windows that are too narrow passed up the ladder."""
        if not self._narrowest:
            return found
        shares, candidates = found.shares.copy(), found.candidates
        for rung in range(len(shares) - 1, 0, -1):
            passed = shares[rung] * (candidates.bandwidth[rung] < self._narrowest)
            shares[rung - 1] += passed
            shares[rung] -= passed
        found = found._replace(shares=shares)
        values, leverage = found.mean(candidates.values), found.mean(candidates.leverage)
        return found._replace(values=values, leverage=leverage)


class LevelEffects(Bend):
    """Each level's mean, drawn towards 0 as a random effect is; or if not chosen, as it is."""

    def __init__(self, cells: Cells, count: int, is_chosen: bool, dispersion: float | None) -> None:
        self.cells, self.basis, self.is_chosen = cells, Levels(count), is_chosen
        self._dispersion, self._ratio, self._variance = dispersion, np.inf, 0.0
        self._present = cells.sites[:, 0].astype(np.int64)

    def choose(self, means: Floats, weight: Floats, scatter: Floats, free: float) -> None:
        """Average the log of the ratio of variances under its restricted likelihood."""
        if not self.is_chosen:
            return
        ratios = _RATIOS / weight.mean()
        precision = 1 / (ratios[:, None] + 1 / weight)
        total = precision.sum(axis=1)
        between = (precision * (means - (precision @ means / total)[:, None]) ** 2).sum(axis=1)
        squares, freedom = between + scatter.sum() + 1e-300, max(self.cells.rows.sum() - 1, 1)
        misfit = between / self._dispersion if self._dispersion else freedom * np.log(squares)
        misfit += np.log(total) - np.log(precision).sum(axis=1)
        odds = np.exp((misfit.min() - misfit) / 2)
        self._ratio = float(np.exp(np.average(np.log(ratios), weights=odds)))
        noise = self._dispersion or np.average(squares, weights=odds) / freedom
        self._variance = self._ratio * float(noise)

    def operator(self, weight: Floats) -> Operator:
        self._kept = 1 / (1 + 1 / (self._ratio * weight))
        self.lift = np.zeros((len(self.basis.nodes), len(weight)))
        self.lift[self._present, np.arange(len(weight))] = weight**-0.5
        smoother = np.diag(self._kept)
        output = self.lift * self._kept
        if not self.is_chosen:  # the mean is the intercept's
            root = np.sqrt(weight / weight.sum())
            smoother -= np.outer(root, root)
            output -= np.outer(output @ root, root)
        return Operator(self.lift[self._present], smoother, output, _UNDETERMINED)

    def doubt(self) -> Floats:
        lost = np.ones(len(self.basis.nodes))
        lost[self._present] -= self._kept
        return np.diag(lost * np.sqrt(self._variance))
