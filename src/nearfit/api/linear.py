"""The least-squares family: by formula, as a polynomial, and by gradient descent."""

from typing import Any

from nearfit.api.fitting import fit_data
from nearfit.fits.linear import DescentFit, LinearFit, PolynomialFit


def least_squares(
    x: Any,
    y: Any,
    *,
    ridge: float | str = 0.0,
    intercept: bool = True,
    weights: Any = None,
    by: Any = None,
    data: Any = None,
    n_jobs: int | None = None,
) -> LinearFit | Any:
    """Fit a line or plane by least squares, with standard errors, tests and intervals.

    Choose it when the relation is close to linear and you want coefficients to read. Columns need
    no scaling or centring. One wild y can move it far, and its p-values assume independent noise of
    equal variance; ``fit.covariance("HC3")`` allows unequal noise. Dependent columns give the
    minimum-norm solution and a warning that names them.

    Parameters
    ----------
    x
        Shape (n,) or (n, d). With ``data``, column names. Text and categorical columns of a
        dataframe become indicators, and dates count days from the earliest.
    y
        Shape (n,), or (n, k) to fit k responses at once. With ``data``, column names.
    ridge
        The penalty lambda in ``(X'X + lambda I)^-1 X'y``, in x's own units and not on the
        intercept; or "auto" to choose it by exact leave-one-out error.
    intercept
        Whether to fit a constant term.
    weights
        Precision weights: a row's noise has variance proportional to 1 / weight. 0 removes a row.
    by
        Labels, or column names, that split the rows into groups with a fit each.
    data
        A pandas, polars or Arrow table, or a mapping, in which to look up column names. Dask
        arrays and dataframes are fitted where they lie, and the fit then keeps no rows.
    n_jobs
        Threads; by default the cores this process may use. Results do not depend on it.

    Returns
    -------
    LinearFit
        Or a GroupedFit with ``by``, or a MultiResponseFit for several responses. Rows with a
        missing value are left out, counted in ``n_dropped``, and NaN in the results.

    Examples
    --------
    >>> import nearfit as nf
    >>> houses = {
    ...     "area": [50, 70, 90, 60, 80],
    ...     "town": ["Ayr", "Ayr", "Ayr", "Bath", "Bath"],
    ...     "price": [160, 220, 280, 240, 300],
    ... }
    >>> fit = nf.least_squares(["area", "town"], "price", data=houses)
    >>> fit.names[1:], fit.coef.round(6)
    (('area', 'town[Bath]'), array([10.,  3., 50.]))
    """
    return fit_data("least_squares", **locals())


def polynomial(
    x: Any,
    y: Any = None,
    *,
    degree: int | str = "auto",
    ridge: float | str = 0.0,
    intercept: bool = True,
    weights: Any = None,
    by: Any = None,
    data: Any = None,
    n_jobs: int | None = None,
) -> PolynomialFit | Any:
    """Fit a polynomial in one or several columns, stably at high degrees and far from zero.

    Choose it when you need a formula for a gentle curve. A polynomial swings near the ends of the
    data and runs away beyond them, and a sharp feature in one place makes it ripple everywhere;
    :func:`smooth` does neither. Use ``predict`` rather than summing ``coef`` by hand: raw powers
    of large x cancel badly.

    Parameters
    ----------
    x, y, ridge, intercept, weights, by, data, n_jobs
        As in :func:`least_squares`.
    degree
        The highest total degree, cross terms included; or "auto" to choose it by exact
        leave-one-out error, with every degree's errors in ``fit.selection``.

    Examples
    --------
    >>> import numpy as np, nearfit as nf
    >>> x = np.arange(10.0)
    >>> nf.polynomial(x, 1 + 2 * x + 3 * x**2, degree=2).coef.round(6)
    array([1., 2., 3.])
    """
    return fit_data("polynomial", **locals())


def gradient_descent(
    x: Any,
    y: Any,
    *,
    method: str = "batch",
    learning_rate: float | str = "auto",
    ridge: float = 0.0,
    intercept: bool = True,
    standardize: bool = True,
    batch_size: int | None = None,
    max_epochs: int | None = None,
    tol: float | None = None,
    seed: int = 0,
    start: Any = None,
    weights: Any = None,
    by: Any = None,
    data: Any = None,
) -> DescentFit | Any:
    """Fit the model of :func:`least_squares` by gradient descent.

    Choose it to study or teach the descent, or for a rough answer after one pass over many rows;
    otherwise :func:`least_squares` is exact and usually faster. It slows on strongly correlated
    columns. Running out of epochs warns, and a learning rate that diverges raises a
    DivergenceError, which gives a stable one and carries the path so far.

    Parameters
    ----------
    x, y, ridge, intercept, weights, by, data
        As in :func:`least_squares`, but ``ridge`` must be a number.
    method
        "batch" steps once an epoch, "stochastic" once a row, and "minibatch" once for every
        ``batch_size`` rows.
    learning_rate
        The step, or "auto" to derive it from the data.
    standardize
        Whether to descend on standardised columns; ``coef`` is in the original units either way.
        False with a numeric learning rate gives the textbook update, step for step.
    batch_size, max_epochs, tol
        Rows in a mini-batch, the most passes over the data, and the scale-free tolerance at which
        to stop. The defaults suit the method.
    seed
        Seeds the order in which rows are visited.
    start
        The first coefficients, in the order and units of ``coef``, or by name. By default the
        slopes start at 0. ``fit.path`` holds those after each epoch, and
        ``fit.plot(kind="path")`` draws them on the contours of the cost.

    Examples
    --------
    >>> import nearfit as nf
    >>> fit = nf.gradient_descent([1000, 2000, 3000], [310_000, 590_000, 910_000])
    >>> fit.converged, round(fit.coef[1])
    (True, 300)
    """
    return fit_data("gradient_descent", **locals())
