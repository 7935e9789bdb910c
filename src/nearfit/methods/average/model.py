"""The default curve, once it is fitted: knots that answer every question, and what was chosen."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from nearfit.engine.line.engine import phases
from nearfit.lazy import lazy
from nearfit.methods.average.curve import Errors
from nearfit.methods.average.spline import Spline
from nearfit.model import (
    AUTOCORRELATED,
    INDEPENDENT,
    SHARED,
    Floats,
    Interval,
    Ints,
    Sample,
    Selection,
)
from nearfit.options import one_of, whole_number
from nearfit.smoothing.base import weight_unit
from nearfit.smoothing.detachable import Detachable
from nearfit.smoothing.intervals import check_band, tube_quantile

_GLOBAL_FITS = "a constant", "a straight line", "a single parabola", "a single cubic"


class Choice(NamedTuple):
    """What the summary tells."""

    kernel: str
    degree: int  # the highest among the candidates
    bandwidth: float  # the geometric mean over the rows
    narrowest: float
    widest: float
    global_degree: int | None  # of the one polynomial that the curve nearly is
    noise: str
    correlation: float  # of neighbouring x; NaN if it was measured between bins
    rows: int
    distinct: int  # values of x
    edf: float
    sigma: float
    explained: float  # the share of y's variance
    residual_df: float
    band_df: float
    robust: bool = False
    set_aside: int = 0


class Training(NamedTuple):
    """The rows, and their pull on the curve."""

    sample: Sample
    starts: Floats  # the least x of each site
    influence: Floats  # the leverage there of a row of the greatest weight
    set_aside: Ints


@dataclass(frozen=True, eq=False)
class AverageModel(Detachable[Training]):
    spline: Spline
    errors: Errors
    choice: Choice
    selection: Selection | None
    training: Training | None = None
    known_fitted: Floats | None = field(default=None, repr=False)

    span = None

    @property
    def bandwidth(self) -> float:
        return self.choice.bandwidth

    @property
    def degree(self) -> int:
        return self.choice.degree

    @property
    def kernel(self) -> str:
        return self.choice.kernel

    @property
    def period(self) -> float | None:
        return self.spline.period or None

    @property
    def noise(self) -> str:
        return self.choice.noise

    @property
    def count(self) -> int:
        return self.choice.rows

    @property
    def edf(self) -> float:
        return self.choice.edf

    @property
    def sigma(self) -> float:
        return self.choice.sigma

    @lazy
    def leverage(self) -> Floats:
        sample, starts, influence, set_aside = self._training
        x = phases(sample.x[:, 0], self.period) if self.period else sample.x[:, 0]
        leverage = influence[starts.searchsorted(x, "right") - 1]
        if sample.weights is not None:
            leverage *= sample.weights / weight_unit(sample)
        leverage[set_aside] = 0.0
        return leverage

    def predict(self, x: Floats) -> Floats:
        return self.spline.at(x[:, 0])

    def derivative(self, x: Floats, order: int = 1) -> Floats:
        return self.spline.at(x[:, 0], whole_number("order", order, high=3))

    def coefficients(self, x: Floats) -> Floats:
        terms = [self.derivative(x, k) / math.factorial(k) for k in range(self.degree + 1)]
        return np.column_stack(terms)

    def interval(
        self, x: Floats, level: float, kind: str, *, derivative: int = 0, method: str = "corrected"
    ) -> Interval:
        from scipy.special import stdtrit

        band, errors, choice = check_band(level, kind, derivative, 1), self.errors, self.choice
        is_textbook = one_of("method", method, ("corrected", "textbook")) == "textbook"
        curve, along = self.derivative(x, derivative), self.spline.wrap(x[:, 0])
        if math.isnan(choice.sigma):
            return Interval(curve, *np.full((3, len(curve)), np.nan))
        se = errors.at(along, derivative, errors.textbook_se if is_textbook else errors.se)
        freedom = choice.residual_df if is_textbook else choice.band_df
        if kind == "simultaneous":
            half = se * tube_quantile(band.tail, errors.turning(derivative), freedom)
        else:
            half = se * -stdtrit(freedom, band.tail)
        if kind == "prediction":
            sd = choice.sigma if is_textbook else errors.noise_at(along)
            half = np.hypot(half, sd * stdtrit(freedom, band.tail))
        return Interval(curve, se, curve - half, curve + half)

    def lengths(self) -> dict[str, Any]:
        choice, lengths = self.choice, {"Period": self.period}
        if choice.global_degree is not None:
            return lengths | {"Bandwidth": None}
        if choice.widest < 1.5 * choice.narrowest:
            return lengths
        return {"Narrowest": choice.narrowest, "Widest": choice.widest} | lengths

    def describe(self) -> list[tuple[str, str]]:
        choice = self.choice
        lines = [("Curve", self._curve_in_words()), ("Noise", self._noise_in_words())]
        if choice.robust:
            lines.append(("Robust", f"{choice.set_aside:,} row(s) given no weight"))
        elif choice.set_aside:
            lines.append(("Set aside", f"{choice.set_aside} wild row(s), far beyond all others"))
        lines += [("Equivalent df", f"{choice.edf:.4g}"), ("Residual sd", f"{choice.sigma:.5g}")]
        if not math.isnan(choice.explained):
            lines.append(("Explained", f"{choice.explained:.1%} of the variance"))
        return lines

    def take_warning(self) -> str | None:
        distinct = self.choice.distinct
        if distinct == 1:
            return "Every row has the same x, so the curve is their mean."
        if distinct <= self.degree:
            return (
                f"x has only {distinct} distinct values, too few to determine a polynomial of "
                f"degree {self.degree}, so the curve has a lower one. Leave out degree."
            )
        return None

    def extent(self) -> Floats:
        """The knots, as rows of x."""
        return self.spline.knots[:, None]

    def _curve_in_words(self) -> str:
        degree, selection = self.choice.global_degree, self.selection
        if degree is not None:
            return "close to " * (round(self.edf, 1) > degree + 1) + _GLOBAL_FITS[degree]
        assert selection is not None
        degrees = " and ".join(map(str, np.unique(selection.candidates["degree"])))
        count = len(selection.training_error)
        return f"an average of {count} local fits of degree {degrees}, {self.kernel} kernel"

    def _noise_in_words(self) -> str:
        correlation = self.choice.correlation
        strength = "" if math.isnan(correlation) else f" ({correlation:.2f} between neighbours)"
        return {
            INDEPENDENT: "independent from row to row",
            SHARED: f"shared by rows at the same x, of which there are {self.choice.distinct:,}",
            AUTOCORRELATED: f"autocorrelated{strength}, so slow swings count as noise",
        }[self.noise]
