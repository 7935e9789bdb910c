"""LOWESS (Cleveland 1979): robust local lines over the nearest rows, with R's numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearfit.compiler.jit import tiered
from nearfit.compiler.threads import thread_count
from nearfit.engine.interface import LOST, Line, LocalFits, Request, Window, ask
from nearfit.engine.line.windows import search
from nearfit.errors import InputError
from nearfit.model import NOISES, Floats, Sample
from nearfit.options import LENGTH, about_x, number, one_of, whole_number
from nearfit.smoothing.cleveland import LEAST_SD
from nearfit.smoothing.model import LocalModel
from nearfit.smoothing.reweighting import Policy
from nearfit.smoothing.small import Rules, is_small
from nearfit.smoothing.smoother import Queries, Smoother
from nearfit.smoothing.solution import Noise, Pass, Solution

_REFITS = 3


@dataclass(frozen=True, eq=False)
class LowessOptions:
    span: float = 2 / 3
    iterations: int | None = None
    delta: Any = about_x(LENGTH, 0.0)
    noise: str | None = None
    n_jobs: int | None = None


def fit_lowess(sample: Sample, options: LowessOptions) -> LocalModel:
    return settle_lowess(sample, options).warmed()


def settle_lowess(sample: Sample, options: LowessOptions) -> LocalModel:
    """Check the options. The rows are not yet fitted."""
    rows, columns = sample.x.shape
    if columns != 1:
        raise InputError(f"lowess takes one column of x, not {columns}. Use loess or smooth.")
    span, delta = number("span", options.span), number("delta", options.delta, zero=True)
    refits, n_jobs = options.iterations, options.n_jobs
    refits = _usual_refits(sample.y) if refits is None else whole_number("iterations", refits)
    noise = None if options.noise is None else one_of("noise", options.noise, NOISES)
    if n_jobs is not None:
        thread_count(n_jobs)
    window = Window("lowess", neighbours=min(max(int(span * rows + 1e-7), 2), rows))
    return LowessModel(sample, window, 1, span, refits, None, n_jobs, delta, assumed_noise=noise)


def _usual_refits(y: Floats) -> int:
    """R's number; but on 0/1 y, robust passes would discard every row of the rarer kind."""
    return 0 if y[0] in (0, 1) and ((y == 0) | (y == 1)).all() else _REFITS


@dataclass(frozen=True, eq=False)
class LowessModel(LocalModel):
    """With a delta, the curve is interpolated; leverage and slopes stay those of the local fits."""

    delta: float = 0.0

    usual_span = LowessOptions.span

    @property
    def kernel(self) -> str:
        return "tricube"

    @property
    def rules(self) -> Rules:
        return Rules(self.refits, False, LEAST_SD)

    @property
    def is_small(self) -> bool:
        return not self.delta and is_small(self.sample, self.window)

    def lengths(self) -> dict[str, float]:
        return {"Delta": self.delta}

    def predict(self, x: Floats) -> Floats:
        predicted = super().predict(x)
        if self.delta:
            inside, rows = self.smoother.covers(x), _line(self.smoother).rows
            curve = np.interp(x[inside, 0], rows, self.solution.fitted)
            predicted[inside] = curve + self.solution.centre
        return predicted

    def derivative(self, x: Floats, order: int = 1) -> Floats:
        if order == 0:
            return self.predict(x)
        # The slope of the local line, even in windows so narrow that the curve takes their mean.
        return self._evaluate(x, ask(1, 1, (0, *self._terms_of(x, order)))).estimate[1, 0]

    def _solve(self) -> Solution:
        first = _LowessPass.first(self.smoother, self.sample.y)
        policy = self._policy(first)
        if self.delta:
            return _Interpolated(first, policy, self._fitted_sites(_line(self.smoother)))
        return Solution(first, policy)

    def _fitted_sites(self, line: Line) -> Floats:
        return _anchors(line.sites, self.delta)


class _LowessPass(Pass):
    undoes = "never"

    def _fit_windows(self, queries: Queries, request: Request, noise: Noise) -> LocalFits:
        """As in R, a window left with no weight passes through the data themselves."""
        fits = super()._fit_windows(queries, request, noise)
        lost = np.flatnonzero(fits.degree == LOST)
        if len(lost):
            (_, sites, site), prior, y = _line(self.smoother), self.smoother.prior, self.y
            means = y if site is None else np.bincount(site, prior * y) / np.bincount(site, prior)
            x = self.smoother.points_of(queries, lost)[:, 0]
            fits.estimate[..., lost] = fits.influence[:, lost] = 0.0
            fits.estimate[0, 0, lost], fits.degree[lost] = np.interp(x, sites, means), 1
        return fits


class _Interpolated(Solution):
    def __init__(self, first: Pass, policy: Policy[Floats] | None, anchors: Floats) -> None:
        self._anchors = anchors
        self._queries = first.smoother.place(self._anchors[:, None])
        super().__init__(first, policy)

    def _solve(self, step: Pass) -> tuple[Floats, LocalFits]:
        fits = step.fit(self._queries, self.smoother.request)
        return np.interp(_line(self.smoother).rows, self._anchors, fits.estimate[0, 0]), fits


def _line(smoother: Smoother) -> Line:
    assert smoother.engine.line is not None
    return smoother.engine.line


@tiered(lambda sites, _: 2e-6 * len(sites))
def _anchors(sites: Floats, delta: float) -> Floats:
    """The sites that are fitted: from each, the last within delta, or else the next."""
    anchors, count, site = np.empty(len(sites)), 0, 0
    while site < len(sites):
        anchors[count], count = sites[site], count + 1
        beyond = search(sites, np.nextafter(sites[site] + delta, np.inf), site)
        site = max(site + 1, beyond - 1)
    return anchors[:count]
