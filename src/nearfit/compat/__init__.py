"""statsmodels' ``lowess`` and scikit-misc's ``loess``, computed by nearfit.

Import them from here, or call :func:`install` so that other libraries get them.
"""

from nearfit.compat.installing import install
from nearfit.compat.skmisc import loess, loess_anova
from nearfit.compat.statsmodels import lowess

__all__ = ["install", "loess", "loess_anova", "lowess"]
