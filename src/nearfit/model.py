"""What passes between the input boundary and the mathematics: samples in, results out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]

INDEPENDENT, SHARED, AUTOCORRELATED = NOISES = ("independent", "shared", "autocorrelated")


class Sample(NamedTuple):
    """Rows ready for fitting: at least one, all finite, float64.

    Local fits get private C-order arrays. Linear fits may get x in Fortran order, and read-only
    views of the caller's own arrays. Least squares and descent may get an x that is unchecked, and
    raise if it is not finite.
    """

    x: Floats  # (n, d)
    y: Floats  # (n,)
    weights: Floats | None  # (n,), positive (loess alone also sees zeros); None for equal ones


class TermPlan(NamedTuple):
    """One term of an additive model, in the sample's units."""

    name: str
    columns: tuple[int, ...]  # one, or two for a surface
    levels: int = 0  # if its column holds their codes
    period: float = 0.0
    bandwidth: tuple[float, ...] = ()  # one for each column
    span: float = 0.0
    linear: bool = False

    @property
    def is_fixed(self) -> bool:
        return bool(self.bandwidth or self.span)

    @property
    def is_chosen(self) -> bool:
        return not (self.is_fixed or self.linear)


class Interval(NamedTuple):
    """A band: the estimate, its standard error and the limits, one of each per point."""

    fit: Any
    se: Any
    lower: Any
    upper: Any


class Glance(NamedTuple):
    """A fit's figures as estimated from a sample of its rows, where all would take long."""

    rows: Ints
    stands_for: Floats  # the rows that each represents
    fitted: Floats  # at those rows
    leverage: Floats
    edf: float
    sigma: float


class Components(NamedTuple):
    """The parts of a decomposition, one of each per point."""

    trend: Any
    seasonal: Any  # with a last axis if there are several periods


class Anova(NamedTuple):
    """The F test of a simpler fit against a richer one."""

    f: float
    p: float
    df_num: float
    df_den: float


@dataclass(frozen=True, eq=False)
class Selection:
    """The candidates of an automatic choice, with their mean squared errors."""

    candidates: Mapping[str, NDArray[Any]]  # a column per setting, such as "degree" or "span"
    training_error: Floats
    validation_error: Floats  # the criterion, on the scale of a mean squared error
    criterion: str
    chosen: int  # index of the winner
    at_bound: bool  # whether the winner lies at an end of the range searched
