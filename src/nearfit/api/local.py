"""The local methods: smooth, lowess and loess."""

from typing import Any

from nearfit.api.fitting import fit_data
from nearfit.fits.local import LocalFit, LoessFit


def smooth(
    x: Any,
    y: Any = None,
    *,
    bandwidth: Any = None,
    span: float | str | None = None,
    kernel: str | None = None,
    degree: int | None = None,
    robust: bool = False,
    period: Any = None,
    criterion: str = "aicc",
    noise: str | None = None,
    side: str = "both",
    isotropic: bool = False,
    family: str | None = None,
    exposure: Any = None,
    quantile: Any = None,
    weights: Any = None,
    by: Any = None,
    data: Any = None,
    n_jobs: int | None = None,
) -> LocalFit | Any:
    """Fit a curve or surface of unknown shape by locally weighted regression.

    At each point x0 it fits a polynomial in x - x0 by weighted least squares, with more weight on
    nearer rows, and returns its value at x0. With no size given, the smoothness comes from the
    data: for one column, the curve is an average of many such fits, weighted along x by how well
    they predict.

    Choose it first for any smooth relation in a few columns. It blurs true jumps, needs ever more
    rows as columns are added, and knows nothing beyond the data. An automatic curve follows any
    regular cycle: give a size to get the trend beneath the seasons.

    Parameters
    ----------
    x
        Shape (n,) or (n, d): numbers, dates or durations. With ``data``, column names. Labels
        beside them give each level a curve, which borrows from the others as far as they agree.
    y
        Shape (n,), or (n, k) to fit k responses at once. With ``data``, column names.
        Left out, the first argument is a pandas series or frame, and is fitted over its index.
        Or an xarray array, with x the name of a dimension: each series along it gets a fit.
    bandwidth
        A fixed size in x's units: a number, a duration such as "30d" for dates, one for each
        column, or "auto". Gaussian weights are ``exp(-distance**2 / (2 * bandwidth**2))``; for
        other kernels it is the radius.
    span
        The share of rows in each neighbourhood, or "auto". Windows then widen where rows are
        sparse. Give ``span`` or ``bandwidth``, not both.
    kernel
        "gaussian" (the default with a bandwidth), "tricube" (the default with a span),
        "epanechnikov", "biweight", "triweight", "triangular" or "uniform".
    degree
        0 to 3, with cross terms. By default 1 if a size is given, and otherwise chosen.
    robust
        Whether to reweight with the bisquare, so that outliers in y lose their pull.
    period
        The length after which a single x wraps around, such as 24 for hours or "1y" for dates.
    criterion
        What an automatic choice minimises: "aicc", "gcv" or "loo" (leave-one-out).
    noise
        "independent", "shared" by rows at the same x, or "autocorrelated" along x. By default the
        data decide, and ``fit.noise`` tells.
    side
        "both", or for one column "past": each value, and its band, then uses only the rows at or
        before its x, and a span is a share of those. A size left open is chosen by one-step-ahead
        error, and that choice does see all rows.
    isotropic
        Whether the columns share one unit of distance, as on a map. By default a span measures
        distance on standardised columns, and each column's bandwidth is chosen apart.
    family
        "gaussian"; "binomial" for 0 and 1, or for shares with their trials as ``weights``; or
        "poisson" for counts. By default Gaussian if a numeric size is given, and otherwise chosen
        from y. ``fit.family`` tells, and results are on y's own scale.
    exposure
        For counts, the time or population at risk in each row. A query without it gives the rate.
    quantile
        A level between 0 and 1: that quantile of y, in place of its mean. A list of levels gives
        curves that never cross, and adds a last axis to every result.
    weights
        Precision weights: a row's noise has variance proportional to 1 / weight. 0 removes a row.
    by
        Labels, or column names, that split the rows into groups with a fit each.
    data
        A pandas, polars or Arrow table, or a mapping, in which to look up column names. Dask
        arrays and dataframes need a numeric Gaussian bandwidth, or ``by``.
    n_jobs
        Threads; by default the cores this process may use. Results do not depend on it.

    Returns
    -------
    LocalFit
        Or a GroupedFit with ``by``, a MultiResponseFit for several responses, or a CubeFit for an
        xarray array. Rows with a missing value are left out, counted in ``n_dropped``, and NaN in
        the results.

    Examples
    --------
    >>> import numpy as np, nearfit as nf
    >>> x = np.linspace(0, 6, 500)
    >>> y = np.sin(x) + np.random.default_rng(0).normal(0, 0.05, 500)
    >>> fit = nf.smooth(x, y)
    >>> fit.predict([1.57, 4.71]).round(1)
    array([ 1., -1.])
    >>> nf.smooth(x, y, bandwidth=0.3).derivative([3.14]).round(1)
    array([-1.])
    """
    return fit_data("smooth", **locals())


def lowess(
    x: Any,
    y: Any = None,
    *,
    span: float = 2 / 3,
    iterations: int | None = None,
    delta: Any = 0.0,
    noise: str | None = None,
    weights: Any = None,
    by: Any = None,
    data: Any = None,
    n_jobs: int | None = None,
) -> LocalFit | Any:
    """Fit Cleveland's robust LOWESS curve to one column, with the numbers of R's ``lowess``.

    Choose it to match R or statsmodels, or for a quick trend that outliers cannot pull. Its
    default span flattens all but the broadest features; :func:`smooth` chooses a size for you.

    Parameters
    ----------
    x, y, noise, weights, by, data, n_jobs
        As in :func:`smooth`, but x has one column. Results are in the input's order, not sorted.
    span
        The share of rows in each neighbourhood: R's ``f``.
    iterations
        The number of robust refits after the first fit: R's ``iter``. By default 3, as in R; but
        0 if y is all 0s and 1s, where they would discard every row of the rarer kind.
    delta
        Points nearer than this to the last one fitted are interpolated. The default is exact and
        fast at any size; R's own default is 1% of the range of x. A duration for dates.

    Examples
    --------
    >>> import numpy as np, nearfit as nf
    >>> x = np.arange(20.0)
    >>> y = 2 * x + np.tile([0.1, -0.1], 10)
    >>> y[10] = 100
    >>> nf.lowess(x, y).fitted[9:12].round()
    array([18., 20., 22.])
    """
    return fit_data("lowess", **locals())


def loess(
    x: Any,
    y: Any = None,
    *,
    span: float = 0.75,
    degree: int = 2,
    family: str = "gaussian",
    surface: str = "interpolate",
    normalize: bool = True,
    parametric: Any = (),
    drop_square: Any = (),
    cell: float = 0.2,
    iterations: int = 4,
    weights: Any = None,
    by: Any = None,
    data: Any = None,
    n_jobs: int | None = None,
) -> LoessFit | Any:
    """Fit LOESS to one to four columns, with the numbers and statistics of R's ``loess``.

    Choose it to match R, ggplot2 or scikit-misc, or to compare fits with :func:`anova`. Its default
    span is too wide for most curves, and its bands assume equal noise and no bias, so they cover
    too little at peaks; :func:`smooth` has neither fault.

    Parameters
    ----------
    x, y, weights, by, data, n_jobs
        As in :func:`smooth`, except that a row of weight 0 still counts as a neighbour, as in R.
    span
        The share of rows in each neighbourhood. Above 1, all rows count and the radius grows.
    degree
        0, 1 or 2.
    family
        "gaussian" for least squares, or "symmetric" to reweight against outliers.
    surface
        "interpolate" fits at the vertices of a k-d tree and blends between them; "direct" fits at
        every point.
    normalize
        Whether to put several columns on one scale, by their trimmed standard deviations.
    parametric
        Columns, by name or position, in which the fit is global rather than local.
    drop_square
        Columns, by name or position, whose square is left out at degree 2.
    cell
        A cell of the tree holds at most ``span * cell`` of the rows.
    iterations
        The number of fits in all for the symmetric family.

    Examples
    --------
    >>> import numpy as np, nearfit as nf
    >>> x = np.linspace(0, 3, 50)
    >>> nf.loess(x, x**2, span=0.5).predict([1.0, 2.0]).round(6)
    array([1., 4.])
    """
    return fit_data("loess", **locals())
