"""statsmodels."""

from statsmodels.regression.linear_model import OLS
from statsmodels.tools import add_constant


def standard_errors(x, y):
    return OLS(y, add_constant(x)).fit().bse
