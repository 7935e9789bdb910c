import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import nearfit as nf
from nearfit.estimators import (
    AdditiveClassifier,
    AdditiveRegressor,
    GradientDescentRegressor,
    LeastSquaresRegressor,
    LocalClassifier,
    LocalRegressor,
    LoessRegressor,
    PolynomialRegressor,
)

FUNCTIONS = {
    LocalRegressor: (nf.smooth, {"span": 0.5, "degree": 2, "robust": True}),
    LoessRegressor: (nf.loess, {"span": 0.5, "family": "symmetric"}),
    LeastSquaresRegressor: (nf.least_squares, {"ridge": 3.0, "intercept": False}),
    PolynomialRegressor: (nf.polynomial, {"degree": 3}),
    GradientDescentRegressor: (nf.gradient_descent, {"method": "minibatch", "seed": 4}),
}
every_estimator = pytest.mark.parametrize("kind", FUNCTIONS, ids=lambda kind: kind.__name__)


REPEATED_ROWS = "check_sample_weight_equivalence_on_dense_data"
OVER_FOUR_FEATURES = (
    REPEATED_ROWS,
    "check_dtype_object",
    "check_estimators_dtypes",
    "check_fit2d_1sample",
    "check_regressor_data_not_an_array",
    "check_regressors_int",
    "check_regressors_train",
)


def exemptions(estimator):
    if isinstance(estimator, LoessRegressor):
        return dict.fromkeys(OVER_FOUR_FEATURES, "like R's, loess takes at most four features")
    if isinstance(estimator, LocalRegressor | LocalClassifier | AdditiveClassifier):
        return {REPEATED_ROWS: "weights are precisions, but repeats change the choice of window"}
    if getattr(estimator, "method", None) == "stochastic":
        return {REPEATED_ROWS: "repeats change the random path, and it stops short of exactness"}
    return {}


@pytest.mark.filterwarnings("ignore::nearfit.FitWarning")
@parametrize_with_checks(
    [
        *(kind() for kind in FUNCTIONS),
        GradientDescentRegressor(method="stochastic"),
        AdditiveRegressor(),
        AdditiveClassifier(),
        LocalClassifier(),
    ],
    expected_failed_checks=exemptions,
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.fixture
def xy(rng):
    x = rng.uniform(0, 3, (200, 2))
    return x, np.sin(2 * x[:, 0]) + x[:, 1] + rng.normal(0, 0.1, 200)


@every_estimator
def test_an_estimator_is_its_function(kind, xy):
    (x, y), (function, options) = xy, FUNCTIONS[kind]
    weights = np.arange(200) % 4
    estimator = kind(**options).fit(x, y, sample_weight=weights)
    assert_array_equal(estimator.predict(x), function(x, y, weights=weights, **options).predict(x))


@every_estimator
def test_missing_values_are_refused(kind, xy):
    x, y = xy
    with pytest.raises(ValueError, match="NaN"):
        kind().fit(x, y, sample_weight=[np.nan, *np.ones(199)])
    x[3, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        kind().fit(x, y)


@every_estimator
def test_joblib_with_memory_maps(kind, xy, tmp_path):
    estimator = kind(**FUNCTIONS[kind][1]).fit(*xy)
    joblib.dump(estimator, tmp_path / "estimator")
    loaded = joblib.load(tmp_path / "estimator", mmap_mode="r")
    assert_array_equal(loaded.predict(xy[0]), estimator.predict(xy[0]))


def test_grid_search_over_a_pipeline_in_two_processes(xy):
    pipeline = make_pipeline(StandardScaler(), LocalRegressor())
    search = GridSearchCV(pipeline, {"localregressor__bandwidth": [0.25, 5.0]}, cv=3, n_jobs=2)
    search.fit(*xy, localregressor__sample_weight=np.linspace(1, 2, 200))
    assert search.best_params_ == {"localregressor__bandwidth": 0.25}
    assert pickle.loads(pickle.dumps(search)).score(*xy) > 0.95


def test_feature_names_reach_the_fit(xy):
    frame = pd.DataFrame(xy[0], columns=["age", "dose"])
    estimator = LeastSquaresRegressor().fit(frame, xy[1])
    assert estimator.fit_.names == ("intercept", "age", "dose")
    assert_array_equal([estimator.intercept_, *estimator.coef_], estimator.fit_.coef)
    through_zero = LeastSquaresRegressor(intercept=False).fit(frame, xy[1])
    assert (through_zero.intercept_, len(through_zero.coef_)) == (0, 2)


@pytest.mark.parametrize("method", ["stochastic", "minibatch"])
def test_partial_fit_approaches_least_squares_on_unscaled_columns(method, rng):
    x = rng.normal([2000, 3], [500, 1], (4000, 2))
    y = x @ [300, 20_000] + rng.normal(0, 10_000, 4000)
    estimator = GradientDescentRegressor(method=method)
    for rows in np.split(np.arange(4000), 10) * 3:
        estimator.partial_fit(x[rows], y[rows])
    assert estimator.n_iter_ == 30
    assert_allclose(estimator.coef_, nf.least_squares(x, y).coef[1:], rtol=0.01)
    assert_array_equal(estimator.fit(x, y).coef_, clone(estimator).fit(x, y).coef_)


def test_partial_fit_goes_on_from_a_fit_and_survives_a_bad_chunk(xy):
    x, y = xy
    estimator = GradientDescentRegressor(method="stochastic").fit(x[:190], y[:190])
    before = estimator.coef_
    with pytest.raises(ValueError, match="NaN"):
        estimator.partial_fit([[1, 1], [np.nan, 2]], [1, 2])
    assert_array_equal(estimator.coef_, before)
    estimator.partial_fit(x[190:], y[190:])
    assert_allclose(estimator.coef_, nf.least_squares(x, y).coef[1:], atol=0.03)


@every_estimator
@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray, pl.from_pandas, pa.table])
def test_dates_mean_the_same_in_any_unit(kind, form, rng):
    function, options = FUNCTIONS[kind]
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=60).as_unit("us")})
    y = np.arange(60.0) + rng.normal(size=60)
    estimator = kind(**options).fit(form(days), y)
    finer = days.astype("M8[ns]")
    assert_allclose(estimator.predict(form(finer)), function(days, y, **options).fitted, atol=1e-9)
    with pytest.raises(ValueError, match="NaT"):
        estimator.predict(form(finer.shift()))


def test_partial_fits_count_dates_from_one_origin():
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=60)})
    y, estimator = np.arange(60.0), GradientDescentRegressor(method="stochastic")
    for rows in [slice(30, 60), slice(30)] * 20:
        estimator.partial_fit(days[rows], y[rows])
    assert_allclose(estimator.predict(days), y, atol=0.01)


@pytest.mark.parametrize("intercept", [True, False])
def test_coefficients_do_not_change_until_a_refit(intercept):
    x = np.arange(12.0)
    estimator = LeastSquaresRegressor(intercept=intercept).fit(x[:, None], 2 * x + intercept)
    estimator.set_params(intercept=not intercept)
    assert [*estimator.coef_, estimator.intercept_] == pytest.approx([2, float(intercept)])
