"""The F test between two fits of the same data."""

from importlib import import_module

import numpy as np

from nearfit.errors import InputError
from nearfit.fits.base import weights_of
from nearfit.fits.linear import LinearFit
from nearfit.fits.local import LocalFit, LoessFit
from nearfit.inputs.rows import RowUse
from nearfit.model import Anova


def anova(a: LinearFit | LocalFit, b: LinearFit | LocalFit) -> Anova:
    """Test whether the richer of two fits explains more than chance would, in either order.

    The fits are of the same rows. For two nested linear fits, or two ``loess`` fits, the test
    assumes independent noise of equal variance, is approximate for loess, and is too hopeful if
    either fit was chosen by looking at the data.

    For a linear fit and a smooth, it asks whether the mean of y bends away from the linear fit
    along the smooth's columns. That test allows for a size chosen from the data, for unequal noise,
    and for the smooth's kind of ``noise``.

    Returns
    -------
    Anova
        ``f``, its p-value ``p``, and the degrees of freedom ``df_num`` and ``df_den``.

    Examples
    --------
    >>> import numpy as np, nearfit as nf
    >>> x = np.linspace(0, 2, 60)
    >>> y = x**2 + np.random.default_rng(0).normal(0, 0.1, 60)
    >>> bool(nf.anova(nf.least_squares(x, y), nf.polynomial(x, y, degree=2)).p < 0.001)
    True
    >>> bool(nf.anova(nf.least_squares(x, y), nf.smooth(x, y)).p < 0.001)
    True
    """
    a, b = (b, a) if isinstance(b, LinearFit) else (a, b)
    linear = isinstance(a, LinearFit) and isinstance(b, LinearFit | LocalFit)
    if not linear and not (isinstance(a, LoessFit) and isinstance(b, LoessFit)):
        raise InputError(
            "anova compares two linear fits or two loess fits, or a linear fit with a smooth; got "
            f"{type(a).__name__} and {type(b).__name__}. For groups or responses, pass one of "
            "each: fit[key]."
        )
    if a._rows and b._rows and _dropped_differ(a._rows, b._rows):
        raise InputError(
            "anova needs two fits of the same rows, but these left out different rows for missing "
            "values. Drop the incomplete rows before fitting both."
        )
    if isinstance(a, LinearFit) and isinstance(b, LocalFit):
        return _lack_of_fit(a, b)
    test = import_module("nearfit.linear.anova" if linear else "nearfit.methods.loess.anova")
    return test.compare(a._model, b._model)


def _lack_of_fit(line: LinearFit, smooth: LocalFit) -> Anova:
    from nearfit.methods.answers.lack_of_fit import Alternative, compare

    if obstacle := _obstacle(line, smooth):
        raise InputError(f"anova cannot test a linear fit against a smooth here: {obstacle}")
    model = smooth._with_rows("anova")
    counted = weights_of(model.sample) > 0  # loess keeps the others too
    own = model.sample.y[counted], weights_of(model.sample)[counted]
    rows = line._model.training_rows
    if not all(map(np.array_equal, own, (rows.y, weights_of(rows)))):
        raise InputError(
            "anova needs two fits to the same rows, with the same y and weights; these differ "
            f"({len(rows.y):,} and {len(own[0]):,} rows). Drop incomplete rows before fitting both."
        )
    is_chosen, period = model.selection is not None, getattr(model, "period", None)
    x = model.sample.x[counted]
    return compare(line._model, Alternative(x, model.edf, is_chosen, model.noise, period))


def _obstacle(line: LinearFit, smooth: LocalFit) -> str | None:
    if not (line.has_rows and smooth.has_rows):
        return "both need their rows, so fit them again in memory."
    if line.ridge:
        return "the test is not valid under ridge. Fit with ridge=0."
    if smooth.quantile is not None or smooth._layout.carried:
        return "the test is of y's own mean, so give smooth no quantile or exposure."
    if any(smooth._layout.level_counts):
        return "the smooth's columns must be numbers or dates. Put labels in the linear fit alone."
    return None


def _dropped_differ(a: RowUse, b: RowUse) -> bool:
    return a.total == b.total and not np.array_equal(a.dropped(), b.dropped())
