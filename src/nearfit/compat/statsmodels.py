"""The call shape of statsmodels' ``lowess``."""

import sys
from dataclasses import fields
from typing import Any

import numpy as np

from nearfit.engine.interface import Line
from nearfit.errors import InputError
from nearfit.methods.lowess import LowessModel, LowessOptions, settle_lowess
from nearfit.model import Floats, Sample
from nearfit.options import number, one_of, whole_number
from nearfit.smoothing.small import Rules


class _Lowess(LowessModel):
    """The two places where statsmodels differs from R, and is no less sound."""

    @property
    def rules(self) -> Rules:
        """R takes the mean in a window far narrower than x's range. Here it keeps its line."""
        return super().rules._replace(least_sd=0.0)

    def _fitted_sites(self, line: Line) -> Floats:
        """With a delta, the last row but one is fitted too."""
        return np.union1d(super()._fitted_sites(line), line.rows[-2:])

    def _trouble(self) -> None:
        """The mean of tied rows needs no telling, as in nearfit's own lowess."""


def lowess(
    endog: Any,
    exog: Any,
    frac: float = 2 / 3,
    it: int = 3,
    delta: float = 0.0,
    xvals: Any = None,
    is_sorted: bool = False,
    missing: str = "drop",
    return_sorted: bool = True,
) -> Floats:
    """:func:`nearfit.lowess`, called and answered as in statsmodels. Note that y comes first.

    Parameters
    ----------
    endog, exog
        y and x, each of shape (n,).
    frac, it, delta
        ``span``, ``iterations`` and ``delta`` of :func:`nearfit.lowess`.
    xvals
        Where to evaluate the curve, in place of ``exog``.
    is_sorted
        Has no effect: the result is right whatever the order.
    missing
        Rows with NaN or infinity shape nothing. "drop" also leaves them out of a sorted result,
        "none" keeps them there with NaN, and "raise" refuses them.
    return_sorted
        True gives shape (n, 2): the sorted x, and the curve. False gives the curve alone, in the
        input's order. With ``xvals`` the result is the curve alone, in their order.

    Examples
    --------
    >>> from nearfit.compat import lowess
    >>> lowess([6, 2, 4, 8, 10], [3, 1, 2, 4, 5], frac=1)[:2].round(6)
    array([[1., 2.],
           [2., 4.]])
    """
    y, x = _vector("endog", endog), _vector("exog", exog)
    at = None if xvals is None else _vector("xvals", np.atleast_1d(xvals))
    if len(x) != len(y):
        raise InputError(f"exog has {len(x):,} rows and endog has {len(y):,}; they must be equal.")
    if at is not None and delta:
        raise InputError("xvals are each fitted exactly, so leave delta at 0.")
    span = number("frac", frac, zero=True, high=1) or sys.float_info.min  # 0 takes two neighbours
    options = LowessOptions(span, whole_number("it", it), delta)
    complete = np.isfinite(x) & np.isfinite(y)
    points, wanted = (x, complete) if at is None else (at, np.isfinite(at))
    refuses_gaps = one_of("missing", missing, ("drop", "none", "raise")) == "raise"
    if refuses_gaps and not (complete.all() and wanted.all()):
        raise InputError('The data hold NaN or infinity. Remove them, or use missing="drop".')
    curve = np.full(len(points), np.nan)
    if complete.any() and wanted.any():
        as_r = settle_lowess(Sample(x[complete, None], y[complete], None), options)
        model = _Lowess(**{field.name: getattr(as_r, field.name) for field in fields(as_r)})
        curve[wanted] = model.fitted if at is None else model.predict(at[wanted, None])
    if at is not None or not return_sorted:
        return curve
    if missing == "drop":
        x, curve = x[complete], curve[complete]
    order = x.argsort()
    return np.column_stack([x[order], curve[order]])


def _vector(name: str, values: Any) -> Floats:
    array = np.asarray(values)
    if array.ndim != 1:
        raise InputError(f"{name} must have shape (n,); got {array.shape}.")
    if array.dtype.kind in "mM":  # counted in their own unit, where NaT would be a huge number
        return np.where(np.isnat(array), np.nan, array.astype(np.float64))
    return np.where(np.ma.getmask(values), np.nan, array.astype(np.float64, copy=False))
