"""An engine loaded with a sample: the working state behind a local model."""

from typing import Any, NamedTuple

import numpy as np

from nearfit.engine.interface import LOST, Engine, LocalFits, Request, ask, stack_channels
from nearfit.engine.line.engine import LineEngine
from nearfit.errors import warn
from nearfit.lazy import lazy
from nearfit.model import Floats, Sample
from nearfit.smoothing.reweighting import NO_X, robust_passes


class Rules(NamedTuple):
    """Where the methods differ, beyond their windows."""

    refits: int = 0  # robust passes after the first fit
    standardise: bool = True  # judge residuals by their own noise: by weight, and along x
    least_sd: float = 0.0  # take the mean where x's sd is at most this share of its range


def typical(y: Floats) -> float:
    """A central value of y, safe from a few outliers. Sums about it keep their digits."""
    spaced = sorted(y[:: len(y) // 8 + 1].tolist())
    return float(spaced[len(spaced) // 2])


class Smoother:
    """Holds y, centred, and the weights, at most 1, in the engine's order of rows."""

    def __init__(self, engine: Engine, sample: Sample, degree: int, rules: Rules) -> None:
        self.engine, self.sample, self.rules = engine, sample, rules
        self.request = ask(sample.x.shape[1], degree)
        self.centre = typical(sample.y)
        self.y = sample.y.take(engine.order)
        self.y -= self.centre
        self.weight_unit = 1.0 if sample.weights is None else float(sample.weights.max())
        self.prior = (
            np.ones(len(self.y))
            if sample.weights is None
            else sample.weights.take(engine.order) / self.weight_unit
        )
        self.reduced = 0  # rows whose window did not determine the degree, once they are fitted
        self._sources: dict[int, Any] = {}

    @lazy
    def rows(self) -> Any:
        return self.engine.place(None)

    @property
    def passes(self) -> list[Floats]:
        """The weights of each pass, from the prior ones to the final ones."""
        return self._solved[0] if self.rules.refits else [self.prior]

    @property
    def fitted(self) -> Floats:
        return self._solved[1]

    def place(self, queries: Floats | None) -> Any:
        return self.rows if queries is None else self.engine.place(queries)

    def in_input_order(self, values: Floats) -> Floats:
        ordered = np.empty_like(values)
        ordered[self.engine.order] = values
        return ordered

    def evaluate(self, queries: Floats | None, request: Request) -> LocalFits:
        """Fit y with the final weights; where those fail, with the latest that do not."""
        places = self.place(queries)
        step = len(self.passes) - 1
        fits = self.engine.fit(places, self._source(step), request)
        failed = self._failed(fits, queries) if step else None
        while failed is not None and failed.any():
            step -= 1
            earlier = self.engine.fit(places, self._source(step), request)
            for part, replacement in zip(fits, earlier, strict=True):
                part[..., failed] = replacement[..., failed]
            failed = failed & self._failed(earlier, queries) if step else None
        return fits

    def plain_fit(self, queries: Floats | None, request: Request, y: Floats) -> LocalFits:
        """Fit any y with the prior weights. Spreads are for noise of variance 1 / weight."""
        source = self.engine.load(stack_channels(self.prior, [y], [1 / self.prior]), request)
        return self.engine.fit(self.place(queries), source, request)

    @lazy
    def _solved(self) -> tuple[list[Floats], Floats]:
        (refits, standardise, _), along = self.rules, NO_X
        if refits and standardise and isinstance(self.engine, LineEngine):
            along = self.engine.rows
        return robust_passes(self._fit_rows, self.y, self.prior, refits, standardise, along)

    def _fit_rows(self, weights: Floats) -> Floats:
        is_first = weights is self.prior
        source = self._load(weights) if self.rules.refits else self._source(0)
        fits = self.engine.fit(self.rows, source, self.request)
        fitted = fits.estimate[0, 0]
        if is_first:
            self.reduced = count_reduced(fits, self.request)
        else:
            fitted[self._failed(fits, None)] = np.nan
        return fitted

    def _failed(self, fits: LocalFits, queries: Floats | None) -> Any:
        """Robust windows with no weight left, or so little that the curve shoots far past y."""
        low, high = self._y_range
        wild = abs(fits.estimate[0, 0] - (low + high) / 2) > high - low
        if queries is not None and wild.any():
            x = self.sample.x
            wild &= ((x.min(axis=0) <= queries) & (queries <= x.max(axis=0))).all(axis=1)
        return wild | (fits.degree == LOST)

    @lazy
    def _y_range(self) -> tuple[float, float]:
        return self.y.min(), self.y.max()

    def _source(self, step: int) -> Any:
        if step not in self._sources:
            self._sources[step] = self._load(self.passes[step])
        return self._sources[step]

    def _load(self, weights: Floats) -> Any:
        return self.engine.load(stack_channels(weights, [self.y]), self.request)


def count_reduced(fits: LocalFits, request: Request) -> int:
    return int(np.count_nonzero(fits.degree < request.powers[-1].sum()))


def warn_reduced(model: Any, reduced: int, windows: int) -> None:
    """Report windows that took a lower degree, once in the life of a model."""
    if reduced and not vars(model).get("_has_warned"):
        vars(model)["_has_warned"] = True
        warn(
            f"{reduced:,} of {windows:,} windows hold too few distinct x to determine a polynomial "
            f"of degree {model.degree}, so they use the highest degree they can. "
            f"Use a larger {'span' if model.span else 'bandwidth'} or a lower degree."
        )
