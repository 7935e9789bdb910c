"""Bands that never look ahead: the noise, too, is measured on the rows so far."""

import math

import numpy as np
from scipy import special

from nearfit.engine.interface import ROUGH, LocalFits, Window, ask
from nearfit.lazy import lazy
from nearfit.model import Floats, Interval, Ints
from nearfit.smoothing.intervals import Band, tube_quantile
from nearfit.smoothing.smoother import Queries, Smoother
from nearfit.smoothing.solution import Solution

# Recent rows set the noise: more would be steadier, and slower to follow a change.
_RECENT = Window("uniform", neighbours=40, past=True, share=0.1)
_LEAST_FREEDOM = 1.0
_NOISIEST_PILOT = 1.8  # its standard error over the curve's; beyond it, it is trusted less
_CHANCE = 2.5  # standard errors of a correlation that is still taken for none
_MOST_CORRELATION = 0.98


class PastBands:
    """Rows are in the smoother's order, and their weights are at most 1."""

    def __init__(self, solution: Solution, may_remember: bool) -> None:
        self._last, self._smoother = solution.last, solution.smoother
        self._may_remember, smoother = may_remember, solution.smoother
        self._x, is_kept = smoother.points[:, 0], self._last.weights > 0
        fits = self._last.fit(smoother.rows, smoother.request, "prior")
        self._own, self._se = self._last.weights * fits.influence[0], fits.se[0, 0]
        # The share of its noise that is left in each residual.
        self._shares = is_kept * np.maximum(1 - 2 * self._own + smoother.prior * self._se**2, 0)
        self._residuals = is_kept * (solution.y - fits.estimate[0, 0]) * np.sqrt(smoother.prior)
        self._unit = float(abs(self._residuals).max()) or 1.0
        self._residuals /= self._unit

    @property
    def sigma(self) -> float:
        """Over all rows."""
        freedom = float(self._shares.sum())
        if freedom < 1e-6:
            return math.nan
        return self._unit * math.sqrt(float(np.square(self._residuals).sum()) / freedom)

    def around(
        self, curve: Floats, x: Floats, band: Band, corrected: bool, heaviest: float
    ) -> Interval:
        """``heaviest`` is the user's weight that counts as 1 here."""
        smoother, order = self._smoother, band.order
        at, latest = smoother.place(x), self._x.searchsorted(x[:, 0], "right") - 1
        sd, freedom = (values[latest] for values in (self._recent if corrected else self._pooled))
        fits = self._last.fit(at, smoother.ask((0, order)), "prior")
        se = sd * fits.se[1, 0]
        if corrected:
            rows = 1 / np.maximum(self._own[latest], 1e-300)  # about those that the value rests on
            r = self.correlations[latest]
            memory = np.clip(rows, 1, (1 + r) / (1 - r))
            freedom = np.maximum(freedom / np.sqrt(memory), _LEAST_FREEDOM)
            se = np.hypot(se * np.sqrt(memory), self._lag(at, order, fits))
        se *= math.factorial(order)
        spread = np.hypot(se, sd * math.sqrt(heaviest)) if band.kind == "prediction" else se
        tail = self._tail_everywhere(band.tail) if band.kind == "simultaneous" else band.tail
        half = spread * _t_quantiles(freedom, tail)
        return Interval(curve, se, curve - half, curve + half)

    @lazy
    def correlations(self) -> Floats:
        """Of the residuals at neighbouring times so far; 0 while it may be chance."""
        if not self._may_remember:
            return np.zeros(len(self._x))
        site = np.cumsum(np.diff(self._x, prepend=self._x[0]) > 0)
        sd = self._recent[0] / self._unit
        scores = np.divide(self._residuals, sd, out=np.zeros(len(sd)), where=sd > 0)
        series = np.bincount(site, scores) / np.sqrt(np.bincount(site))
        products = np.append(0.0, series[1:] * series[:-1])
        is_real = products.cumsum() > _CHANCE * np.sqrt(np.square(products).cumsum())
        ratios = products.cumsum() / np.maximum(np.square(series).cumsum(), 1e-300)
        return np.minimum(is_real * ratios, _MOST_CORRELATION)[site]

    def _lag(self, at: Queries, order: int, fits: LocalFits) -> Floats:
        """How far the fit trails one of the next degree, which follows a bend sooner."""
        smoother, last = self._smoother, self._last
        request = ask(1, smoother.degree + 1, (order,))._replace(worst_condition=ROUGH)
        pilot = smoother.smooth([last.y], last.weights, at, request, [smoother.variances])
        se, pilot_se = fits.se[1, 0], pilot.se[0, 0]
        trust = np.divide(se, pilot_se, out=np.zeros(len(se)), where=pilot_se > 0)
        trust = np.minimum(_NOISIEST_PILOT * trust, 1) ** 2
        return np.nan_to_num(trust * (fits.estimate[1, 0] - pilot.estimate[0, 0]))

    @lazy
    def _recent(self) -> tuple[Floats, Floats]:
        """The noise's sd as known at each row, and its degrees of freedom."""
        own = Smoother(self._smoother.points, None, _RECENT, ask(1, 0), self._smoother.n_jobs)
        means = own.smooth([(self._residuals**2)[own.order], self._shares[own.order]])
        return self._sd(*(own.in_input_order(m / means.influence[0]) for m in means.estimate[0]))

    @lazy
    def _pooled(self) -> tuple[Floats, Floats]:
        latest: Ints = self._x.searchsorted(self._x, "right") - 1
        return self._sd(np.square(self._residuals).cumsum()[latest], self._shares.cumsum()[latest])

    def _sd(self, squares: Floats, freedom: Floats) -> tuple[Floats, Floats]:
        known = np.where(freedom >= _LEAST_FREEDOM * (1 - 1e-9), freedom, np.nan)
        return self._unit * np.sqrt(np.maximum(squares, 0) / known), known

    def _tail_everywhere(self, tail: float) -> float:
        """The weights turn as each row enters the window, and at most as much as one leaves."""
        turns = np.nan_to_num(self._own * np.sqrt(self._smoother.variances) / self._se)
        return float(special.ndtr(-tube_quantile(tail, math.sqrt(2) * float(turns.sum()))))


def _t_quantiles(freedom: Floats, tail: float) -> Floats:
    """Read from a fixed table, on which they are smooth in 1 / freedom."""
    table = np.linspace(0, 1 / _LEAST_FREEDOM, 257) ** 2
    logs = np.log(-special.stdtrit(1 / np.maximum(table, 1e-12), tail))
    return np.exp(np.interp(1 / freedom, table, logs))
