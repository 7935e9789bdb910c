"""Fits made by least_squares, polynomial and gradient_descent."""

from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np

from nearfit.fits.base import read_only, weights_of
from nearfit.fits.intervals import Interval
from nearfit.fits.single import SingleFit
from nearfit.inputs import dates
from nearfit.inputs.codings import Category, Coding, Time
from nearfit.inputs.columns import DATE
from nearfit.inputs.tables import as_frame
from nearfit.model import Floats
from nearfit.options import confidence_level

if TYPE_CHECKING:
    from nearfit.linear.model import LinearModel
    from nearfit.linear.trail import DescentModel


def _member(name: str, doc: str) -> Any:
    """A member that the model words just as the user needs it."""
    return property(lambda fit: read_only(getattr(fit._model, name)), doc=doc)


class LinearFit(SingleFit["LinearModel"]):
    """A model that is linear in its coefficients, with its inference."""

    _SAVED_AS = "linear"
    _IS_LINEAR = True
    _REPORTED: ClassVar[tuple[str, ...]] = (
        *("names", "coef", "stderr", "tvalues", "pvalues", "r2", "adj_r2", "f", "f_pvalue"),
        *("loglik", "aic", "bic", "rank", "df_residual", "ridge", "edf", "sigma"),
    )

    coef: Floats = _member("coef", "The coefficients in the order of ``names``, intercept first.")
    names: tuple[str, ...] = _member("names", "The name of each coefficient.")
    stderr: Floats = _member("stderr", "Standard errors; NaN for what the data do not determine.")
    tvalues: Floats = _member("tvalues", "``coef / stderr``.")
    pvalues: Floats = _member("pvalues", "Two-sided p-values for each coefficient being 0.")
    ridge: float = _member("ridge", "The penalty, as given or as chosen.")
    rank: int = _member("rank", "The number of independent columns, counting the intercept.")
    edf: float = _member("edf", "The effective number of coefficients: the rank, without ridge.")
    sigma: float = _member("sigma", "The residual standard deviation, for a row of weight 1.")
    df_residual: float = _member("df_residual", "The residual degrees of freedom.")
    r2: float = _member("r2", "The share of variance explained; uncentred with no constant.")
    adj_r2: float = _member("adj_r2", "``r2``, adjusted for the number of coefficients.")
    f: float = _member("f", "The F statistic against the intercept alone.")
    f_pvalue: float = _member("f_pvalue", "The p-value of ``f``.")
    loglik: float = _member("loglik", "The Gaussian log-likelihood.")
    aic: float = _member("aic", "Akaike's criterion, counting sigma as a parameter.")
    bic: float = _member("bic", "The Bayesian criterion, counting sigma as a parameter.")

    @property
    def cooks_distance(self) -> Any:
        """How far leaving out each row would move the fit."""
        return self._present(self._per_row("cooks_distance"), "cooks_distance")

    def covariance(self, kind: str = "classical") -> Floats:
        """The covariance of ``coef``: "classical", or "HC0" to "HC3" for unequal noise."""
        return np.array(self._model.covariance(kind))

    def interval(self, x: Any = None, level: float = 0.95, kind: str = "confidence") -> Interval:
        """A band at each row of x, or by default at the training rows.

        ``kind`` is "confidence" for the mean, "prediction" for a new y of weight 1, or
        "simultaneous" for the mean at every x at once. The result has
        ``fit``, ``se``, ``lower`` and ``upper``.
        """
        level = confidence_level(level)
        band = self._answer(x, Interval._fields, lambda at: self._model.interval(at, level, kind))
        return self._interval(band, x)

    def table(self, level: float = 0.95, covariance: str = "classical") -> Any:
        """A row for each ``term``: ``estimate``, ``se``, ``t``, ``p``, ``lower`` and ``upper``.

        ``covariance`` may be "HC0" to "HC3", for errors that allow unequal noise. The result is a
        dataframe of the library that the data came from, or for arrays a mapping of columns.
        """
        tests = self._model.tests(covariance)
        reach = self._model.t_quantile(level) * tests.se
        columns = {"term": self.names, "estimate": self.coef, **tests._asdict()}
        columns |= {"lower": self.coef - reach, "upper": self.coef + reach}
        return as_frame({name: np.array(v) for name, v in columns.items()}, self._layout.library)

    def summary(self, covariance: str = "classical") -> str:
        """The coefficients, with errors of this kind, and the statistics of the fit, as text."""
        from nearfit.linear.report import describe

        codings = (coding for factors in self._layout.factors for _, coding in factors)
        notes = list(dict.fromkeys(filter(None, map(_note_on, codings))))
        if self.n_dropped:
            notes.append(f"Rows left out for missing values: {self.n_dropped:,}.")
        return "\n".join([f"Response: {self.y_name}", describe(self._model, covariance), *notes])

    @staticmethod
    def _of_sample(model: Any, member: str) -> Floats:
        if member == "weights":
            return weights_of(model.rows)
        if member == "x":
            return model.rows.checked_x()
        return getattr(model.rows if member in ("y", "residuals") else model, member)

    def _figures(self) -> dict[str, str]:
        return super()._figures() | {"r2": f"{self.r2:.4f}"}

    @classmethod
    def _saved_model(cls, model: "LinearModel") -> "LinearModel":
        return model.without_rows()


def _note_on(coding: Coding) -> str | None:
    if isinstance(coding, Time):
        since = f" since {dates.as_date(coding.origin, coding.zone)}" if coding.kind == DATE else ""
        return f"{coding.name} counts days{since}, so its slope is per day."
    if isinstance(coding, Category) and coding.has_baseline:
        return f"Levels of {coding.name} are compared with {coding.levels[0]!r}."
    return None


class PolynomialFit(LinearFit):
    """A polynomial, whose ``coef`` are those of raw powers from the lowest, in x's own units."""

    _SAVED_AS = "polynomial"
    _REPORTED = (*LinearFit._REPORTED, "degree")

    degree: int = _member("degree", "The degree, as given or as chosen.")


class DescentFit(LinearFit):
    """A linear model fitted by gradient descent."""

    _SAVED_AS = "descent"
    _REPORTED = (*LinearFit._REPORTED, "converged")

    history: Floats = _member("history", "The cost after each epoch.")
    converged: bool = _member("converged", "Whether the stopping test was met in time.")

    @property
    def path(self) -> Floats:
        """The coefficients after each epoch, as (epochs, terms), in the units of ``coef``."""
        return read_only(cast("DescentModel", self._model).kept_trail.path)

    @property
    def start(self) -> Floats:
        """The coefficients before the first step."""
        return read_only(cast("DescentModel", self._model).kept_trail.start)
