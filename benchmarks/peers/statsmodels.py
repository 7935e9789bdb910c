"""statsmodels."""

from statsmodels.nonparametric.kernel_regression import KernelReg
from statsmodels.regression.linear_model import OLS
from statsmodels.tools import add_constant


def standard_errors(x, y):
    return OLS(y, add_constant(x)).fit().bse


def local_linear(x, y, bandwidth, queries):
    """Gaussian weights, with a bandwidth for each column."""
    return KernelReg(y, x, "c" * len(bandwidth), reg_type="ll", bw=bandwidth).fit(queries)[0]
