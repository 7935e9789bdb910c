"""statsmodels."""

import numpy as np
from statsmodels.nonparametric import smoothers_lowess
from statsmodels.nonparametric.kernel_regression import KernelReg
from statsmodels.regression.linear_model import OLS
from statsmodels.tools import add_constant
from statsmodels.tsa.seasonal import MSTL, STL


def standard_errors(x, y):
    return OLS(y, add_constant(x)).fit().bse


def local_linear(x, y, bandwidth, queries):
    """Gaussian weights, with a bandwidth for each column."""
    return KernelReg(y, x, "c" * len(bandwidth), reg_type="ll", bw=bandwidth).fit(queries)[0]


def lowess_by_group(frame, span):
    """The fitted y of each site in turn."""
    curves = frame.groupby("site").apply(
        lambda group: smoothers_lowess.lowess(group.y, group.x, frac=span, return_sorted=False)
    )
    return np.concatenate(curves.tolist())


def lowess(x, y, span, delta=0.0):
    return smoothers_lowess.lowess(y, x, frac=span, delta=delta, return_sorted=False)


def cross_validated(x, y):
    return KernelReg(y, x, "c", reg_type="ll", bw="cv_ls").bw


def stl(y, period, **options):
    """Trend plus seasons."""
    model = MSTL(y, periods=period) if np.ndim(period) else STL(y, period=period, **options)
    return y - model.fit().resid
