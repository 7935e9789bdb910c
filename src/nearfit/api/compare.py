"""The F test between two fits of the same data."""

from importlib import import_module

import numpy as np

from nearfit.errors import InputError
from nearfit.fits.linear import LinearFit
from nearfit.fits.local import LoessFit
from nearfit.inputs.rows import RowUse
from nearfit.model import Anova


def anova(a: LinearFit | LoessFit, b: LinearFit | LoessFit) -> Anova:
    """Test whether the richer of two fits explains more than chance would, in either order.

    It takes two nested linear fits, or two ``loess`` fits, of the same rows. The test assumes
    independent noise of equal variance, is approximate for loess, and is too hopeful if either fit
    was chosen by looking at the data.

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
    """
    linear = isinstance(a, LinearFit) and isinstance(b, LinearFit)
    if not linear and not (isinstance(a, LoessFit) and isinstance(b, LoessFit)):
        raise InputError(
            f"anova compares two linear fits or two loess fits; got {type(a).__name__} and "
            f"{type(b).__name__}. For groups or responses, pass one of each: fit[key]."
        )
    if a._rows and b._rows and _dropped_differ(a._rows, b._rows):
        raise InputError(
            "anova needs two fits of the same rows, but these left out different rows for missing "
            "values. Drop the incomplete rows before fitting both."
        )
    test = import_module("nearfit.linear.anova" if linear else "nearfit.methods.loess.anova")
    return test.compare(a._model, b._model)


def _dropped_differ(a: RowUse, b: RowUse) -> bool:
    return a.total == b.total and not np.array_equal(a.dropped(), b.dropped())
