"""Sums and squares of default curves, as curves of the same kind."""

from dataclasses import replace

import numpy as np

from nearfit.methods.average.model import AverageModel
from nearfit.methods.average.spline import Spline
from nearfit.model import Floats

_SAME_KNOT = 1e-3  # of the intervals beside it; a shorter piece's bend would be mostly rounding


def squared(curve: AverageModel) -> AverageModel:
    spline, errors = curve.spline, curve.errors
    factor = 2 * abs(spline.at(errors.knots))
    return replace(
        curve,
        spline=spline._replace(values=spline.values**2, slopes=2 * spline.values * spline.slopes),
        errors=errors._replace(se=errors.se * factor, ceiling=errors.ceiling * factor.max()),
    )


def plus(curve: AverageModel, other: AverageModel, factor: float) -> AverageModel:
    """The first curve with a multiple of the other added. Their errors are taken as unrelated."""
    knots = _merged(curve.spline.knots, curve.spline.wrap(other.spline.knots))
    values, slopes = (
        curve.spline.at(knots, k) + factor * other.spline.at(knots, k) for k in (0, 1)
    )
    own, its = curve.errors, other.errors
    at = _merged(own.knots, curve.spline.wrap(its.knots))

    def error(order: int) -> Floats:
        added = its.at(other.spline.wrap(at), order, its.se)
        return np.hypot(own.at(at, order, own.se), factor * added)

    se = error(0)
    errors = own._replace(
        knots=at,
        se=se,
        textbook_se=np.interp(at, own.knots, own.textbook_se),
        length=np.divide(se, error(1), out=np.interp(at, own.knots, own.length), where=se > 0),
        noise_sd=np.interp(at, own.knots, own.noise_sd),
        ceiling=float(np.hypot(own.ceiling, factor * its.ceiling)),
    )
    spline = Spline(knots, values, slopes, curve.spline.period)
    first, second = curve.choice, other.choice
    degrees = first.global_degree, second.global_degree
    choice = first._replace(  # the sum is as detailed as the finer of the two
        bandwidth=min(first.bandwidth, second.bandwidth),
        narrowest=min(first.narrowest, second.narrowest),
        widest=min(first.widest, second.widest),
        global_degree=None if None in degrees else max(d or 0 for d in degrees),
        edf=max(first.edf, second.edf),
    )
    return replace(curve, spline=spline, errors=errors, choice=choice, known_fitted=None)


def _merged(knots: Floats, others: Floats) -> Floats:
    both = np.union1d(knots, others)
    widths = np.diff(both)
    beside = np.minimum(np.append(widths[1:], np.inf), np.append(np.inf, widths[:-1]))
    is_twin = (widths < _SAME_KNOT * beside) & (len(widths) > 1)
    dropped = np.flatnonzero(is_twin)
    return np.delete(both, dropped + (dropped == 0))
