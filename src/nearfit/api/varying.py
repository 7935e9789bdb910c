"""Geographically weighted and rolling regression."""

from typing import Any

from nearfit.api.fitting import fit_data
from nearfit.errors import InputError
from nearfit.fits.varying import VaryingFit


def varying(
    x: Any,
    y: Any,
    *,
    over: Any = None,
    bandwidth: Any = None,
    span: float | str | None = None,
    kernel: str | None = None,
    intercept: bool = True,
    side: str = "both",
    lonlat: bool = False,
    weights: Any = None,
    by: Any = None,
    data: Any = None,
    n_jobs: int | None = None,
) -> VaryingFit | Any:
    """Fit a linear model in x whose coefficients change with place or time.

    At each place u it fits y on x by weighted least squares, with more weight on rows whose
    ``over`` is nearer to u. On a map that is geographically weighted regression, and along dates
    it is rolling regression. With no size, one is chosen by AICc.

    Choose it to see where or when an effect differs. All coefficients share one window, so a
    steady one looks noisier than it is. One that a window cannot determine is NaN there.

    Parameters
    ----------
    x
        The predictors, as in :func:`least_squares`: labels become indicators. At most 50 terms.
    y, weights, by, data, n_jobs
        As in :func:`smooth`.
    over
        Each row's place: one to three columns in one shared unit, or dates. With ``data``, names.
    bandwidth, span, kernel
        As in :func:`smooth`, with distances measured in ``over``. Either size may be "auto".
    intercept
        Whether to fit a constant term, which varies too.
    side
        "both", or with one column "past": each result uses only rows at or before its place.
    lonlat
        Whether ``over`` is longitude and latitude in degrees. Distances are then km on the sphere.

    Examples
    --------
    >>> import numpy as np, nearfit as nf
    >>> rng = np.random.default_rng(0)
    >>> place, x = rng.uniform(0, 10, (2000, 2)), rng.normal(size=2000)
    >>> y = 5 + place[:, 0] * x + rng.normal(0, 0.1, 2000)
    >>> fit = nf.varying(x, y, over=place)
    >>> fit.coefficients([[2, 5], [8, 5]]).round()
    array([[5., 2.],
           [5., 8.]])
    """
    if over is None:
        raise InputError(
            "varying needs over=: the coordinates or dates along which the coefficients change. "
            "For fixed coefficients, use least_squares."
        )
    return fit_data("varying", **locals())
