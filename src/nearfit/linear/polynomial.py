"""Polynomial regression in one or several columns."""

from dataclasses import dataclass

from nearfit.linear.basis import Basis, newton_basis
from nearfit.linear.factor import design_for, factorize
from nearfit.linear.fitting import checked_ridge, fit_rows
from nearfit.linear.least_squares import LinearOptions
from nearfit.linear.model import LinearModel
from nearfit.linear.selection import choose_degree, choose_ridge, widest_basis
from nearfit.linear.terms import checked_degree
from nearfit.model import Floats, Sample
from nearfit.options import is_auto


@dataclass(frozen=True, eq=False)
class PolynomialOptions(LinearOptions):
    degree: int | str = "auto"


def fit_polynomial(sample: Sample, options: PolynomialOptions) -> LinearModel:
    """Fit every term up to a total degree. Ridge penalises the coefficients of the raw powers.

    "auto" picks the degree, the ridge or both by leave-one-out error.
    x may be in C or Fortran order.
    """
    degree, intercept = options.degree, bool(options.intercept)
    penalty, selection = checked_ridge(options.ridge), None
    if is_auto(degree):
        basis: Basis | None = widest_basis(sample.x, intercept)
    else:
        basis = basis_of_degree(sample.x, degree, intercept)
    design, factor = factorize(design_for(sample, basis, intercept, options.n_jobs))
    if is_auto(degree):
        chosen, penalty, selection = choose_degree(design, factor, penalty)
        factor = factor.up_to(chosen)
        design = design._replace(basis=factor.basis)
    elif penalty is None:
        penalty, selection = choose_ridge(design, factor)
    return fit_rows(design, factor, options.names, penalty, selection)


def basis_of_degree(x: Floats, degree: int | str, intercept: bool) -> Basis | None:
    """None stands for the columns themselves."""
    whole = checked_degree(degree, x.shape[1], intercept)
    return None if whole == 1 else newton_basis(x, whole, intercept)[0]
