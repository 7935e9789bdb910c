"""The call shape of scikit-misc's ``loess``, whose class names are in lower case."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearfit.api import local
from nearfit.api.compare import anova
from nearfit.errors import InputError, warn
from nearfit.fits.base import aligned
from nearfit.fits.local import LoessFit
from nearfit.inputs.rows import with_gaps
from nearfit.lazy import lazy
from nearfit.model import Floats
from nearfit.options import number, whole_number
from nearfit.wording import listed


class Inputs(NamedTuple):
    x: Floats
    y: Floats
    weights: Floats | None
    n: int
    p: int


@dataclass
class Model:
    family: str = "gaussian"
    span: float = 0.75
    degree: int = 2
    normalize: bool = True
    parametric: Any = False  # one flag, or one for each column
    drop_square: Any = False


@dataclass
class Control:
    surface: str = "interpolate"
    statistics: str = "exact"  # this and trace_hat have no effect: all statistics are exact
    trace_hat: str = "exact"
    iterations: int = 4  # robust refits, after the first fit
    cell: float = 0.2


class loess:
    """:func:`nearfit.loess`, called and answered as in scikit-misc.

    x has shape (n,) or (n, p), with a row for each observation. The options are ``span``,
    ``degree``, ``family``, ``normalize``, ``parametric`` and ``drop_square``, which are kept in
    ``model``, and ``surface``, ``iterations``, ``cell``, ``statistics`` and ``trace_hat``, which
    are kept in ``control``. A change to either counts from the next ``fit()``.

    Examples
    --------
    >>> import numpy as np
    >>> from nearfit.compat import loess
    >>> x = np.linspace(0, 3, 50)
    >>> model = loess(x, x**2, span=0.5)
    >>> model.fit()
    >>> model.predict([1.0, 2.0]).values.round(6)
    array([1., 4.])
    """

    def __init__(self, x: Any, y: Any, weights: Any = None, **options: Any) -> None:
        x, y = np.array(x, np.float64), np.array(y, np.float64)
        if x.ndim not in (1, 2) or y.shape != x.shape[:1]:
            raise InputError(
                f"x must have shape (n,) or (n, p), and y shape (n,); got {x.shape} and {y.shape}."
            )
        weights = None if weights is None else np.array(weights, np.float64)
        self.inputs = Inputs(x, y, weights, len(y), x.shape[1] if x.ndim > 1 else 1)
        self.model, self.control = _take(Model, options), _take(Control, options)
        if options:  # which scikit-misc lets pass, so its callers may rely on that
            warn(f"loess has no option {listed(list(options), 'or')}, so it has no effect.")
        self._outputs: Outputs | None = None

    def fit(self) -> None:
        """Fit the rows, and put the results in ``outputs``."""
        self._outputs = self._solve()

    @property
    def outputs(self) -> "Outputs":
        """The results of the last ``fit()``, which is made now if there was none."""
        self._outputs = self._outputs or self._solve()
        return self._outputs

    def predict(self, newdata: Any, stderror: bool = False) -> "loess_prediction":
        """The fit at each row of ``newdata``, with its standard errors if ``stderror``."""
        return loess_prediction(newdata, self, stderror)

    def input_summary(self) -> str:
        """The options, as text."""
        options = vars(self.model) | vars(self.control)
        return aligned({name: str(value) for name, value in options.items()})

    def output_summary(self) -> str:
        """How well it fits, as text."""
        return self.outputs._fit.summary()

    def _solve(self) -> "Outputs":
        (x, y, weights, _, columns), model, control = self.inputs, self.model, self.control
        fit = local.loess(
            x,
            y,
            weights=weights,
            span=model.span,
            degree=model.degree,
            family=model.family.lower(),
            normalize=bool(model.normalize),
            parametric=_flagged("parametric", model.parametric, columns),
            drop_square=_flagged("drop_square", model.drop_square, columns),
            surface=control.surface.lower(),
            iterations=whole_number("iterations", control.iterations) + 1,
            cell=control.cell,
        )
        return Outputs(fit)


def _take(record: Any, options: dict[str, Any]) -> Any:
    return record(**{name: options.pop(name) for name in record.__annotations__.keys() & options})


def _flagged(name: str, flags: Any, columns: int) -> list[int]:
    if flags is False:  # the usual case, on which NumPy would spend a third of a small fit
        return []
    if np.size(flags) not in (1, columns):
        raise InputError(f"{name} needs one flag, or one for each of {columns} column(s).")
    return np.flatnonzero(np.broadcast_to(flags, columns)).tolist()


def _member(name: str) -> Any:
    return property(lambda outputs: getattr(outputs._fit, name))


class Outputs:
    """The results of a fit. Statistics are worked out when they are first read."""

    enp, one_delta, two_delta = _member("enp"), _member("one_delta"), _member("two_delta")
    trace_hat, residual_scale = _member("edf"), _member("sigma")

    def __init__(self, fit: LoessFit) -> None:
        self._fit = fit
        self.fitted_values = np.array(fit.fitted)
        self.n, self.p, self.family = len(self.fitted_values), len(fit.x_names), fit._model.family

    @lazy
    def fitted_residuals(self) -> Floats:
        """y less the fitted values."""
        return np.array(self._fit.residuals)

    @lazy
    def diagonal(self) -> Floats:
        """The leverage of each row."""
        return np.array(self._fit.leverage)

    @lazy
    def divisor(self) -> Floats:
        """The scale of each column."""
        model = self._fit._model
        return model.units.divisor.copy() if model.normalize and self.p > 1 else np.ones(self.p)

    @lazy
    def robust(self) -> Floats:
        """The weight that the last robust pass gave each row."""
        return self._by_row(self._fit._model.solution.robustness)

    @lazy
    def pseudovalues(self) -> Floats:
        """Responses whose plain fit varies as the robust one does."""
        if self.family != "symmetric":
            raise InputError('Only a robust fit has pseudovalues. Use family="symmetric".')
        solution = self._fit._model.solution
        return self._by_row(solution.pseudovalues() + solution.centre)

    def _by_row(self, values: Floats) -> Floats:
        ordered = self._fit._model.solution.smoother.in_input_order(values)
        return with_gaps(ordered, self._fit._kept_rows.used)


class loess_prediction:
    """``values`` at ``m`` new points, and if asked for, their ``stderr``."""

    def __init__(self, newdata: Any, loess: loess, stderror: bool = False) -> None:
        self._fit = loess.outputs._fit
        points = np.array(newdata, np.float64, ndmin=1)
        if points.ndim == 1 and not len(points) % loess.inputs.p:
            points = points.reshape(-1, loess.inputs.p)
        self.values, self.m = self._fit.predict(points), len(points)
        self._stderr = self._fit.interval(points).se if stderror else None

    residual_scale = _member("sigma")

    @property
    def df(self) -> float:
        """The degrees of freedom of ``residual_scale``."""
        return self._fit._model.df_residual

    @property
    def stderr(self) -> Floats:
        if self._stderr is None:
            raise InputError("No standard errors were computed. Predict with stderror=True.")
        return self._stderr

    def confidence(self, alpha: float = 0.05) -> "loess_confidence_intervals":
        """Pointwise limits. As in scikit-misc, 0.05 and 0.95 both give a 95% interval."""
        return loess_confidence_intervals(self, alpha)


class loess_confidence_intervals:
    """``fit``, ``lower`` and ``upper`` at ``m`` points."""

    def __init__(self, pred: loess_prediction, alpha: float) -> None:
        from scipy.special import stdtrit

        if number("alpha", alpha) >= 1:
            raise InputError(f"alpha must lie between 0 and 1, as 0.05 does; got {alpha!r}.")
        reach = -stdtrit(pred.df, min(alpha, 1 - alpha) / 2) * pred.stderr
        self.fit, self.m = pred.values.copy(), pred.m
        self.lower, self.upper = self.fit - reach, self.fit + reach


class loess_anova:
    """The F test between two fits: ``F_value``, ``Pr_F``, ``dfn`` and ``dfd``."""

    def __init__(self, loess_one: loess, loess_two: loess) -> None:
        test = anova(loess_one.outputs._fit, loess_two.outputs._fit)
        self.F_value, self.Pr_F, self.dfn, self.dfd = test
