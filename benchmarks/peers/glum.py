"""glum's Gaussian model."""

import numpy as np
from glum import GeneralizedLinearRegressor


def least_squares(x, y, ridge=0.0):
    model = GeneralizedLinearRegressor(family="normal", alpha=ridge / len(y), l1_ratio=0).fit(x, y)
    return np.append(model.intercept_, model.coef_)
