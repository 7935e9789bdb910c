"""Least squares and ridge regression, in closed form."""

from collections.abc import Sequence
from dataclasses import dataclass

from nearfit.linear.factor import design_for, factorize
from nearfit.linear.fitting import checked_ridge, fit_rows
from nearfit.linear.model import LinearModel
from nearfit.linear.selection import choose_ridge
from nearfit.model import Sample
from nearfit.options import TERM_NAMES, about_x


@dataclass(frozen=True, eq=False)
class LinearOptions:
    names: Sequence[str] = about_x(TERM_NAMES, ())
    ridge: float | str = 0.0
    intercept: bool = True
    n_jobs: int | None = None


def fit_least_squares(sample: Sample, options: LinearOptions) -> LinearModel:
    """Minimise ``sum(w r²) + ridge * sum(slopes²)``; "auto" picks ridge by leave-one-out error.

    x may be in C or Fortran order; a large one is read in place either way.
    """
    penalty, selection = checked_ridge(options.ridge), None
    design, factor = factorize(design_for(sample, None, bool(options.intercept), options.n_jobs))
    if penalty is None:
        penalty, selection = choose_ridge(design, factor)
    return fit_rows(design, factor, options.names, penalty, selection)
