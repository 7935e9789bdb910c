"""Least squares and ridge regression, in closed form."""

from collections.abc import Sequence

from nearfit.linear.factor import design_for, factorize
from nearfit.linear.fitting import checked_ridge, fit_rows
from nearfit.linear.model import LinearModel
from nearfit.linear.selection import choose_ridge
from nearfit.model import Sample


def fit_least_squares(
    sample: Sample,
    *,
    names: Sequence[str],
    ridge: float | str = 0.0,
    intercept: bool = True,
    n_jobs: int | None = None,
) -> LinearModel:
    """Minimise ``sum(w r²) + ridge * sum(slopes²)``; "auto" picks ridge by leave-one-out error.

    x may be in C or Fortran order; a large one is read in place either way.
    """
    penalty, selection = checked_ridge(ridge), None
    design, factor = factorize(design_for(sample, None, bool(intercept), n_jobs))
    if penalty is None:
        penalty, selection = choose_ridge(design, factor)
    return fit_rows(design, factor, names, penalty, selection)
