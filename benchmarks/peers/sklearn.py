"""scikit-learn's linear models. Each fit returns its coefficients, intercept first."""

import numpy as np
from sklearn.linear_model import LinearRegression, Ridge, RidgeCV, SGDRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler


def _coefficients(model):
    return np.append(model.intercept_, model.coef_)


def least_squares(x, y):
    return _coefficients(LinearRegression().fit(x, y))


def ridge(x, y, penalty):
    return _coefficients(Ridge(alpha=penalty).fit(x, y))


def ridge_by_leave_one_out(x, y, penalties):
    return _coefficients(RidgeCV(alphas=penalties).fit(x, y))


def polynomial_fitted(x, y, degree):
    return make_pipeline(PolynomialFeatures(degree), LinearRegression()).fit(x, y).predict(x)


def stochastic_descent(x, y, epochs, **options):
    model = SGDRegressor(penalty=None, max_iter=epochs, tol=None, random_state=0, **options)
    return _coefficients(model.fit(x, y))


def scaled_stochastic_descent(x, y, epochs, **options):
    scaler = StandardScaler().fit(x)
    intercept, *slopes = stochastic_descent(scaler.transform(x), y, epochs, **options)
    slopes = slopes / scaler.scale_
    return np.append(intercept - slopes @ scaler.mean_, slopes)
