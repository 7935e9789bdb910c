"""scikit-learn estimators: each validates its input, calls a fitting function and keeps the fit.

The fit is ``fit_``, with its bands, derivatives and summary. Unlike the functions, and as
scikit-learn requires, the estimators refuse missing values.
"""

from numbers import Real
from typing import Any, Self

import numpy as np

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
except ImportError as error:
    raise ImportError(
        "nearfit.estimators needs scikit-learn 1.6 or later: pip install 'nearfit[sklearn]'"
    ) from error

from nearfit.api.fitting import fit_data
from nearfit.api.partial import descend_further
from nearfit.errors import InputError
from nearfit.inputs.tables import from_matrix
from nearfit.model import Floats

__all__ = [
    "AdditiveClassifier",
    "AdditiveRegressor",
    "GradientDescentRegressor",
    "LeastSquaresRegressor",
    "LocalClassifier",
    "LocalRegressor",
    "LoessRegressor",
    "PolynomialRegressor",
]


class _Estimator(BaseEstimator):
    _method: str  # its name in the registry

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fit_")

    def _goes_as_it_is(self, X: Any) -> bool:
        """Whether X holds what scikit-learn would refuse or misread, and the method takes."""
        return _holds_time(X)

    def _predicted(self, X: Any) -> Floats:
        check_is_fitted(self)
        if not self._goes_as_it_is(X):
            return self.fit_.predict(validate_data(self, X, reset=False, dtype=np.float64))
        validate_data(self, X, reset=False, skip_check_array=True)
        predictions = np.array(self.fit_.predict(X))
        if np.isnan(predictions).any():
            raise InputError("X contains NaN or NaT. Impute or drop those rows.")
        return predictions

    def _validated(self, X: Any, y: Any, weights: Any, reset: bool) -> tuple[Any, Floats, Any]:
        # The fit checks lengths, NaN and infinity in any case, so that is not done twice.
        as_it_is = self._goes_as_it_is(X)
        is_ready = as_it_is or (_needs_no_conversion(X, 2) and _needs_no_conversion(y, 1))
        X, y = validate_data(
            self,
            X,
            y,
            reset=reset,
            skip_check_array=is_ready,
            dtype=np.float64,
            y_numeric=isinstance(self, RegressorMixin),
            ensure_all_finite=False,
        )
        if isinstance(weights, Real):
            weights = np.full(len(y), weights)
        if as_it_is:
            y = column_or_1d(y, warn=True)
        elif hasattr(self, "feature_names_in_"):
            X = from_matrix(self.feature_names_in_.tolist(), X, named=True)
        return X, y, None if weights is None else np.asarray(weights)


class _Regressor(RegressorMixin, _Estimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit X to y. ``sample_weight`` holds precision weights, and 0 removes a row."""
        x, y, weights = self._validated(X, y, sample_weight, reset=True)
        self.fit_ = _complete(fit_data(self._method, x, y, weights, **self.get_params()))
        return self

    def predict(self, X: Any) -> Floats:
        """The fit's value at each row of X."""
        return self._predicted(X)


class _Classifier(ClassifierMixin, _Estimator):
    """A binomial fit of the second class; or with more, one of each class against the rest."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit X to the classes in y. ``sample_weight`` counts trials, and 0 removes a row."""
        x, y, weights = self._validated(X, y, sample_weight, reset=True)
        check_classification_targets(y)
        is_counted = weights is not None and weights.shape == y.shape and weights.any()
        classes = np.unique(y[weights != 0] if is_counted else y)
        if len(classes) < 2:
            raise InputError("y holds only one class, and a classifier needs two or more.")
        outcomes = (y[:, None] == (classes if len(classes) > 2 else classes[1:])).astype(float)
        fit = fit_data(self._method, x, outcomes, weights, family="binomial", **self.get_params())
        self.classes_, self.fit_ = classes, _complete(fit)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of ``classes_`` at each row of X."""
        chances = self._predicted(X)
        if chances.ndim == 1:
            return np.column_stack([1 - chances, chances])
        return chances / chances.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> Any:
        """The likeliest class at each row of X."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


def _holds_time(X: Any) -> bool:
    """scikit-learn would turn dates and durations into counts of whichever unit they come in."""
    if isinstance(X, np.ndarray):
        return X.dtype.kind in "Mm" and X.ndim == 2
    return _has_column_of(X, ("date", "time", "duration"))


def _has_column_of(X: Any, kinds: tuple[str, ...]) -> bool:
    if not hasattr(X, "columns"):
        return False
    dtypes = X.dtypes if hasattr(X, "dtypes") else X.schema.types  # the latter is Arrow's
    return any(str(dtype).lower().startswith(kinds) for dtype in set(dtypes))


def _needs_no_conversion(array: Any, axes: int) -> bool:
    plain = type(array) is np.ndarray and array.dtype == np.float64
    return plain and array.ndim == axes and array.size > 0


def _complete(fit: Any) -> Any:
    if fit.n_dropped:
        raise InputError(
            f"X, y or sample_weight contains NaN in {fit.n_dropped:,} row(s). Impute or drop them; "
            "or call nearfit's functions, which leave such rows out."
        )
    return fit


class _LinearRegressor(_Regressor):
    @property
    def coef_(self) -> Floats:
        """The coefficients without the intercept."""
        check_is_fitted(self)
        return self.fit_.coef[self.fit_._model.intercept :]

    @property
    def intercept_(self) -> float:
        check_is_fitted(self)
        return float(self.fit_.coef[0]) if self.fit_._model.intercept else 0.0


class LocalRegressor(_Regressor):
    """Locally weighted regression, with the options of :func:`nearfit.smooth`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.linspace(0, 3, 100)[:, None]
    >>> LocalRegressor(bandwidth=0.1).fit(X, X[:, 0] ** 2).predict([[2.0]]).round(1)
    array([4.])
    """

    _method = "smooth"

    def __init__(
        self,
        *,
        bandwidth: Any = None,
        span: float | str | None = None,
        kernel: str | None = None,
        degree: int | None = None,
        robust: bool = False,
        period: Any = None,
        criterion: str = "aicc",
        noise: str | None = None,
        side: str = "both",
        isotropic: bool = False,
        family: str | None = None,
        quantile: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.span = span
        self.kernel = kernel
        self.degree = degree
        self.robust = robust
        self.period = period
        self.criterion = criterion
        self.noise = noise
        self.side = side
        self.isotropic = isotropic
        self.family = family
        self.quantile = quantile
        self.n_jobs = n_jobs


class LocalClassifier(_Classifier):
    """Local logistic regression, with the options of :func:`nearfit.smooth`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.linspace(0, 3, 100)[:, None]
    >>> labels = np.where(abs(X[:, 0] - 1.5) < 0.5, "in", "out")
    >>> LocalClassifier().fit(X, labels).predict([[0.5], [1.5]]).tolist()
    ['out', 'in']
    """

    _method = "smooth"

    def __init__(
        self,
        *,
        bandwidth: Any = None,
        span: float | str | None = None,
        kernel: str | None = None,
        degree: int | None = None,
        period: Any = None,
        criterion: str = "aicc",
        noise: str | None = None,
        isotropic: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.span = span
        self.kernel = kernel
        self.degree = degree
        self.period = period
        self.criterion = criterion
        self.noise = noise
        self.isotropic = isotropic
        self.n_jobs = n_jobs


class LoessRegressor(_Regressor):
    """R's LOESS on one to four features, with the options of :func:`nearfit.loess`."""

    _method = "loess"

    def __init__(
        self,
        *,
        span: float = 0.75,
        degree: int = 2,
        family: str = "gaussian",
        surface: str = "interpolate",
        normalize: bool = True,
        parametric: Any = (),
        drop_square: Any = (),
        cell: float = 0.2,
        iterations: int = 4,
        n_jobs: int | None = None,
    ) -> None:
        self.span = span
        self.degree = degree
        self.family = family
        self.surface = surface
        self.normalize = normalize
        self.parametric = parametric
        self.drop_square = drop_square
        self.cell = cell
        self.iterations = iterations
        self.n_jobs = n_jobs


class _Additive(_Estimator):
    _method = "additive"

    def _goes_as_it_is(self, X: Any) -> bool:
        labels = "object", "str", "large_str", "categor", "enum", "dictionary"
        return _holds_time(X) or _has_column_of(X, labels)


class AdditiveRegressor(_Additive, _Regressor):
    """A sum of effects, with the options of :func:`nearfit.additive`. X may hold labels."""

    def __init__(
        self, *, terms: Any = None, family: str | None = None, n_jobs: int | None = None
    ) -> None:
        self.terms = terms
        self.family = family
        self.n_jobs = n_jobs


class AdditiveClassifier(_Additive, _Classifier):
    """Log odds as a sum of effects, with the options of :func:`nearfit.additive`."""

    def __init__(self, *, terms: Any = None, n_jobs: int | None = None) -> None:
        self.terms = terms
        self.n_jobs = n_jobs


class LeastSquaresRegressor(_LinearRegressor):
    """Least squares or ridge, with the options of :func:`nearfit.least_squares`."""

    _method = "least_squares"

    def __init__(
        self, *, ridge: float | str = 0.0, intercept: bool = True, n_jobs: int | None = None
    ) -> None:
        self.ridge = ridge
        self.intercept = intercept
        self.n_jobs = n_jobs


class PolynomialRegressor(_LinearRegressor):
    """A polynomial in all the features, with the options of :func:`nearfit.polynomial`."""

    _method = "polynomial"

    def __init__(
        self,
        *,
        degree: int | str = "auto",
        ridge: float | str = 0.0,
        intercept: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.degree = degree
        self.ridge = ridge
        self.intercept = intercept
        self.n_jobs = n_jobs


class GradientDescentRegressor(_LinearRegressor):
    """Gradient descent, with the options of :func:`nearfit.gradient_descent`.

    ``partial_fit`` learns from one chunk of rows at a time.
    """

    _method = "gradient_descent"
    _state: Any

    def __init__(
        self,
        *,
        method: str = "batch",
        learning_rate: float | str = "auto",
        ridge: float = 0.0,
        intercept: bool = True,
        standardize: bool = True,
        batch_size: int | None = None,
        max_epochs: int | None = None,
        tol: float | None = None,
        seed: int = 0,
        start: Any = None,
    ) -> None:
        self.method = method
        self.learning_rate = learning_rate
        self.ridge = ridge
        self.intercept = intercept
        self.standardize = standardize
        self.batch_size = batch_size
        self.max_epochs = max_epochs
        self.tol = tol
        self.seed = seed
        self.start = start

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Descend from the start, forgetting any earlier fit."""
        super().fit(X, y, sample_weight)
        self._state, self.n_iter_ = None, len(self.fit_.history)
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Take one more epoch, over these rows. With method="batch" that is a single step."""
        earlier = getattr(self, "fit_", None)
        x, y, weights = self._validated(X, y, sample_weight, reset=earlier is None)
        options = self.get_params()
        fit, state = descend_further(earlier, getattr(self, "_state", None), x, y, weights, options)
        self.fit_, self._state, self.n_iter_ = _complete(fit), state, state.epochs
        return self
