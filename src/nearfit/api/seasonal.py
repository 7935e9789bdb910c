"""Seasonal-trend decomposition: stl."""

from typing import Any

from nearfit.api.fitting import fit_data
from nearfit.fits.seasonal import SeasonalFit


def stl(
    x: Any,
    y: Any = None,
    *,
    period: Any = None,
    seasonal: Any = None,
    trend: Any = None,
    low_pass: Any = None,
    seasonal_deg: int = 1,
    trend_deg: int = 1,
    low_pass_deg: int = 1,
    robust: bool = False,
    inner_iter: int | None = None,
    outer_iter: int | None = None,
    iterate: int = 2,
    weights: Any = None,
    by: Any = None,
    data: Any = None,
    n_jobs: int | None = None,
) -> SeasonalFit | Any:
    """Take a time series apart into a trend, one or more seasons and a remainder, by loess.

    On a complete series it gives the numbers of statsmodels' ``STL``, or with several periods
    ``MSTL``. Rows may come in any order, and values or whole rows may be missing.

    Choose it for evenly spaced times and a season that changes slowly. The parts add up, so take
    logarithms if the season grows with the level. It gives no bands and no forecasts; for those,
    or for irregular times, use ``additive`` with a periodic term.

    Parameters
    ----------
    x, y, weights, by, data, n_jobs
        As in :func:`smooth`. x is one column of times on even steps, such as hours or months.
    period
        The length of a cycle in x's units, such as "1y" for dates, or a list of them. Each is
        rounded to whole steps. Required.
    seasonal
        How many cycles each value of the season rests on: odd, and larger for a steadier season.
        By default 7; with several periods 11, 15 and so on from the shortest.
    trend, low_pass
        Windows in steps: odd, and longer than the period. By default the least that reach
        ``1.5 * period / (1 - 1.5 / seasonal)`` and ``period + 1``. Any of the three windows may be
        a list, with one for each period.
    seasonal_deg, trend_deg, low_pass_deg
        0 for local means, or 1 for local lines.
    robust
        Whether to reweight with the bisquare, so that outliers go to the remainder alone.
    inner_iter, outer_iter
        Passes between trend and season, and robust refits: 5 and 0, or if ``robust`` 2 and 15.
    iterate
        Rounds over the periods, if there are several.

    Examples
    --------
    >>> import numpy as np, nearfit as nf
    >>> quarter = np.arange(40)
    >>> fit = nf.stl(quarter, 0.5 * quarter + np.tile([3, -1, -4, 2], 10), period=4)
    >>> fit.seasonal[:4].round(2), fit.trend[1:5].round(2)
    (array([ 3., -1., -4.,  2.]), array([0.5, 1. , 1.5, 2. ]))
    """
    return fit_data("stl", **locals())
