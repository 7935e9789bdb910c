"""LOWESS (Cleveland 1979): robust local lines over the nearest rows, with R's numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearfit.compiler.jit import compiled
from nearfit.compiler.threads import thread_count
from nearfit.engine.interface import LOST, LocalFits, Request, Window, ask
from nearfit.engine.line.engine import LineEngine, Places
from nearfit.engine.line.tree import Tree
from nearfit.engine.line.windows import search
from nearfit.errors import InputError
from nearfit.lazy import lazy
from nearfit.model import Floats, Sample
from nearfit.options import LENGTH, about_x, number, whole_number
from nearfit.smoothing.model import LocalModel
from nearfit.smoothing.small import is_small
from nearfit.smoothing.smoother import Rules, Smoother, count_reduced

_LEAST_SD = 0.001  # of the range of x; a narrower window gives its weighted mean


@dataclass(frozen=True, eq=False)
class LowessOptions:
    span: float = 2 / 3
    iterations: int = 3
    delta: Any = about_x(LENGTH, 0.0)
    n_jobs: int | None = None


def fit_lowess(sample: Sample, options: LowessOptions) -> LocalModel:
    return settle_lowess(sample, options).warmed()


def settle_lowess(sample: Sample, options: LowessOptions) -> LocalModel:
    """Check the options. The rows are not yet fitted."""
    rows, columns = sample.x.shape
    if columns != 1:
        raise InputError(f"lowess takes one column of x, not {columns}. Use loess or smooth.")
    span, delta = number("span", options.span), number("delta", options.delta, zero=True)
    refits, n_jobs = whole_number("iterations", options.iterations), options.n_jobs
    if n_jobs is not None:
        thread_count(n_jobs)
    window = Window("lowess", neighbours=min(max(int(span * rows + 1e-7), 2), rows))
    return LowessModel(sample, window, 1, span, refits, None, n_jobs, delta)


@dataclass(frozen=True, eq=False)
class LowessModel(LocalModel):
    """With a delta, the curve is interpolated; leverage and slopes stay those of the local fits."""

    delta: float = 0.0

    @property
    def kernel(self) -> str:
        return "tricube"

    @property
    def rules(self) -> Rules:
        return Rules(self.refits, False, _LEAST_SD)

    @property
    def is_small(self) -> bool:
        return not self.delta and is_small(self.sample, self.window)

    @lazy
    def smoother(self) -> "_LowessSmoother":  # type: ignore[override]
        engine = LineEngine(self.sample.x[:, 0], self.window, self.n_jobs)
        return _LowessSmoother(engine, self.sample, self.rules, self.delta)

    def predict(self, x: Floats) -> Floats:
        predicted = super().predict(x)
        if self.delta:
            rows = self.smoother.engine.rows
            inside = (rows[0] <= x[:, 0]) & (x[:, 0] <= rows[-1])
            curve = np.interp(x[inside, 0], rows, self.smoother.fitted)
            predicted[inside] = curve + self.smoother.centre
        return predicted

    def derivative(self, x: Floats, order: int = 1) -> Floats:
        if order == 0:
            return self.predict(x)
        # The slope of the local line, even in windows so narrow that the curve takes their mean.
        return super()._evaluate(x, ask(1, 1, (0, *self._terms_of(x, order)))).estimate[1, 0]

    def _evaluate(self, x: Floats, request: Request) -> LocalFits:
        least_sd = self.smoother.request.least_sd
        return super()._evaluate(x, request._replace(least_sd=least_sd))


class _LowessSmoother(Smoother):
    engine: LineEngine

    def __init__(self, engine: LineEngine, sample: Sample, rules: Rules, delta: float) -> None:
        super().__init__(engine, sample, 1, rules)
        least_sd = rules.least_sd * float(engine.rows[-1] - engine.rows[0])
        self.request = self.request._replace(least_sd=least_sd)
        self._anchors = engine.place_sorted(_anchors(engine.sites, delta)) if delta else None

    def evaluate(self, queries: Floats | None, request: Request) -> LocalFits:
        return self._fit(self.place(queries), self._source(len(self.passes) - 1), request)

    def _fit_rows(self, weights: Floats) -> Floats:
        fits = self._fit(self._anchors or self.rows, self._load(weights), self.request)
        if weights is self.prior:
            self.reduced = count_reduced(fits, self.request)
        if self._anchors is None:
            return fits.estimate[0, 0]
        return np.interp(self.engine.rows, self._anchors.queries, fits.estimate[0, 0])

    def _fit(self, places: Places, source: Tree, request: Request) -> LocalFits:
        """As in R, a window left with no weight passes through the data themselves."""
        fits = self.engine.fit(places, source, request)
        lost = fits.degree == LOST
        if lost.any():
            x = places.queries if places.position is None else places.queries[places.position]
            fits.estimate[..., lost] = fits.influence[:, lost] = 0.0
            fits.estimate[0, 0, lost] = np.interp(x[lost], self.engine.sites, self._site_means)
            fits.degree[lost] = 1
        return fits

    @lazy
    def _site_means(self) -> Floats:
        site = self.engine.site_of_row
        if site is None:
            return self.y
        return np.bincount(site, self.prior * self.y) / np.bincount(site, self.prior)


@compiled
def _anchors(sites: Floats, delta: float) -> Floats:
    """The sites that are fitted: from each, the last within delta, or else the next."""
    anchors, count, site = np.empty(len(sites)), 0, 0
    while site < len(sites):
        anchors[count], count = sites[site], count + 1
        beyond = search(sites, np.nextafter(sites[site] + delta, np.inf), site)
        site = max(site + 1, beyond - 1)
    return anchors[:count]
