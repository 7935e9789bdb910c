"""Closed-form estimates of prediction error, and the record of the candidates tried."""

from typing import Any, NamedTuple

import numpy as np

from nearfit.engine.interface import ROUGH, Request, Window, answers
from nearfit.engine.terms import monomials, term_count
from nearfit.model import Floats, Selection

_ROUNDING = 1e-24  # mean squares below it, for y of size 1, are all alike


class Search(NamedTuple):
    """What is left open, and how to judge it."""

    kinds: tuple[str, ...]  # "bandwidth", "span" or, with several columns, both
    degrees: tuple[int, ...]
    kernel: str | None
    period: float
    criterion: str
    noise: str | None
    n_jobs: int | None
    fewest_neighbours: int = 5  # one column: every window is widened to reach this many rows
    isotropic: bool = False  # several columns: they share one unit of distance

    def units(self, spreads: Floats) -> Floats:
        return np.full(len(spreads), spreads.max()) if self.isotropic else spreads

    def kernel_for(self, kind: str) -> str:
        return self.kernel or ("tricube" if kind == "span" else "gaussian")


class Candidate(NamedTuple):
    kind: str
    size: float  # the span, or the bandwidth (with several columns, their geometric mean)
    degree: int
    window: Window
    edf: float
    training_error: float
    validation_error: float
    at_bound: bool = False


class Outcome(NamedTuple):
    candidates: list[Candidate]
    chosen: Candidate
    criterion: str
    noise: str | None = None  # the kind that the choice assumed, if the bands must too


def nested_request(columns: int, degrees: tuple[int, ...]) -> Request:
    """The value of the fit at each degree, all from one set of moments."""
    asked = answers([(0, term_count(columns, degree)) for degree in degrees])
    return Request(monomials(columns, max(degrees)), asked, worst_condition=ROUGH)


def validation_error(
    criterion: str, squares: Floats, leverage: Floats, edf: Floats, rows: int, charge: float
) -> Floats:
    """The criterion as a mean square, from squared residuals and leverages on the last axis.

    AICc counts each degree of freedom ``charge`` times; at 1 it often smooths too little.
    """
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        if criterion == "loo":
            # A row that its window cannot do without is charged the whole size of y.
            squares = np.where(leverage < 1 - 1e-9, squares / (1 - leverage) ** 2, 1.0)
        error = np.maximum(squares.sum(axis=-1) / rows, _ROUNDING)
        if criterion == "gcv":
            return np.where(edf < rows, error / (1 - edf / rows) ** 2, np.inf)
        if criterion == "aicc":  # Hurvich, Simonoff and Tsai (1998)
            spare = rows - edf - min(2, rows / 8)  # the full 2 would leave a few rows no curve
            penalty = np.exp(2 * (charge * edf + 1) / spare)
            return np.where(spare > 0, error * penalty, np.inf)
    return error


def best(candidates: list[Candidate]) -> Candidate:
    """The lowest validation error; of equals, the fewest degrees of freedom."""
    return min(candidates, key=lambda candidate: (candidate.validation_error, candidate.edf))


def record(
    candidates: list[Candidate], chosen: Candidate, criterion: str, unit: float
) -> Selection:
    """The public table of candidates, with errors brought back to units of y squared."""
    ordered = sorted(candidates, key=lambda one: (one.kind, one.degree, one.size))
    kind, size, degree, windows, edf, training, validation, _ = zip(*ordered, strict=True)
    columns: dict[str, Any] = {"kind": kind, "degree": degree, "edf": edf}
    is_span = np.array(kind) == "span"
    if not is_span.all():
        bandwidths = np.array([window.scale or window.size for window in windows])
        bandwidths[is_span] = np.nan
        columns["bandwidth"] = bandwidths
    if is_span.any():
        columns["span"] = np.where(is_span, size, np.nan)
    with np.errstate(over="ignore", invalid="ignore"):
        return Selection(
            {name: np.array(values) for name, values in columns.items()},
            np.array(training) * unit,
            np.array(validation) * unit,
            criterion,
            next(index for index, one in enumerate(ordered) if one is chosen),
            chosen.at_bound,
        )
