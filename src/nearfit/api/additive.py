"""Additive models."""

from typing import Any

from nearfit.api.fitting import fit_data
from nearfit.errors import InputError
from nearfit.fits.additive import AdditiveFit
from nearfit.inputs.terms import Term, as_term


def term(
    *columns: Any,
    period: Any = None,
    bandwidth: Any = None,
    span: float | None = None,
    linear: bool = False,
) -> Term:
    """One term of :func:`additive`, where the default curve is not what is wanted.

    Parameters
    ----------
    columns
        The name or position of a column; or two, for a surface.
    period
        The length after which the term repeats, such as 24 for hours or "1y" for dates. The same
        column may also have a plain term, which is then its trend.
    bandwidth, span
        A fixed size for local lines, as in :func:`smooth`. By default the data choose.
    linear
        Whether the term is straight. On labels, it gives each level's effect unshrunk.

    Examples
    --------
    >>> import nearfit as nf
    >>> nf.term("date", period="1y").columns
    ('date',)
    """
    given = as_term(columns[0]).columns if len(columns) == 1 else columns
    return Term(given, period, bandwidth, span, linear)


def additive(
    x: Any,
    y: Any,
    *,
    terms: Any = None,
    family: str | None = None,
    exposure: Any = None,
    weights: Any = None,
    by: Any = None,
    data: Any = None,
    n_jobs: int | None = None,
) -> AdditiveFit | Any:
    """Fit y as a sum of effects: a curve for each numeric column, and a value for each label.

    Each curve's smoothness is chosen from the data, and a column that explains nothing comes out
    flat. Choose it for a table of several predictors, and to see what each one does. It misses
    any interaction but those that you name as surfaces.

    Parameters
    ----------
    x
        Shape (n, d), or a dataframe. With ``data``, a list of terms: the name of a column, a tuple
        of two for a surface, or a :func:`term`.
    y, weights, by, data, n_jobs
        As in :func:`smooth`. For a binomial y of shares, ``weights`` are the trials.
    terms
        Terms as above, by name or position, for an x that holds the columns themselves. Any column
        that they do not mention gets its default term.
    family
        "gaussian", "binomial" (logit link) or "poisson" (log link, with the dispersion estimated).
        By default y decides, and ``fit.family`` tells.
    exposure
        For counts, the time or population at risk in each row.

    Returns
    -------
    AdditiveFit
        Or a GroupedFit with ``by``, or a MultiResponseFit for several responses.

    Examples
    --------
    >>> import numpy as np, nearfit as nf
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-2, 2, (2000, 3))
    >>> fit = nf.additive(X, X[:, 0] ** 2 + 3 * X[:, 1] + rng.normal(0, 0.2, 2000))
    >>> fit.terms
    ('x0', 'x1', 'x2')
    >>> fit.effect("x0", [-1.0, 1.0], derivative=1).fit.round(1)
    array([-2.,  2.])
    """
    listed = [x] if isinstance(x, Term) else x
    if isinstance(listed, list | tuple) and _holds_terms(listed, data):
        if data is None or terms is not None:
            raise InputError(
                "Terms in x name columns, so pass their dataframe as data=. Or give the columns "
                "themselves as x, and the terms as terms=."
            )
        given = [as_term(one) for one in listed]
        x = list(dict.fromkeys(column for one in given for column in one.columns))
        terms = given
    options = {"terms": terms, "family": family, "exposure": exposure, "n_jobs": n_jobs}
    return fit_data("additive", x, y, weights, by, data, **options)


def _holds_terms(x: list[Any] | tuple[Any, ...], data: Any) -> bool:
    """A list of tuples could also be rows of numbers."""
    return any(
        isinstance(one, Term)
        or (data is not None and isinstance(one, tuple) and all(isinstance(c, str) for c in one))
        for one in x[:1000]
    )
