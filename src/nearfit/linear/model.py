"""A fitted linear model, and all inference from it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from nearfit.errors import InputError
from nearfit.lazy import lazy
from nearfit.linear import passes, raw_ridge
from nearfit.linear.arithmetic import lengths
from nearfit.linear.basis import Basis
from nearfit.linear.rows import TrainingRows
from nearfit.linear.solve import ESTIMABLE
from nearfit.linear.terms import term_names
from nearfit.model import Floats, Interval, Selection
from nearfit.options import confidence_level, one_of
from nearfit.wording import listed

ROBUST_KINDS = ("HC0", "HC1", "HC2", "HC3")
_KINDS = ("classical", *ROBUST_KINDS)
_NO_FREEDOM = 1e-10  # a leverage this near 1 is 1
_FEW_DIGITS, _ALL_DIGITS = 1e3, 1e12  # lost to cancellation
_CHEAP_PRODUCTS = 2e8  # multiplications that without_rows() may spend on each robust covariance


class Tests(NamedTuple):
    """Of each coefficient being 0."""

    se: Floats
    t: Floats
    p: Floats


@dataclass(frozen=True, eq=False)
class LinearModel:
    """``level`` plus a combination of a basis's terms.

    Under ridge, errors and intervals are those of the shrunken estimate and ignore its bias,
    and tests are NaN.
    """

    columns: tuple[str, ...]
    basis: Basis
    level: float
    coefficients: Floats  # of the basis
    correction: Floats  # the digits that `coefficients` has no room for
    root: Floats  # root, gain, rank and probes: see solve.Solution
    gain: Floats | None
    rank: int
    probes: Floats | None
    ridge: float
    count: int
    log_weights: float
    residual_norm: float  # the root of the weighted sum of squared residuals
    total_norm: float  # the same for the intercept alone
    rows: TrainingRows | None
    selection: Selection | None = None
    robust_middles: Floats | None = None  # kept in place of the rows
    upper: Floats | None = None  # the factor of a ridge polynomial, for raw_ridge
    own_constant: bool = False  # whether a column of x stands in for the intercept

    @property
    def degree(self) -> int:
        return self.basis.degree

    @property
    def intercept(self) -> bool:
        return self.basis.intercept

    @property
    def is_centred(self) -> bool:
        """Whether R² and F are measured against the mean of y, rather than against 0."""
        return self.intercept or self.own_constant

    @property
    def names(self) -> tuple[str, ...]:
        return ("intercept",) * self.intercept + term_names(self.columns, self.degree)

    @lazy
    def coef(self) -> Floats:
        return self._in_user_units(self._scaled_coef)

    def predict(self, x: Floats) -> Floats:
        values = passes.evaluate(self.basis, x, self.coefficients)
        values += self.level
        return values

    def interval(self, x: Floats, level: float, kind: str) -> Interval:
        """``se`` is the error of the fitted mean. A new observation is given a weight of 1."""
        from scipy.special import fdtri

        quantile = self.t_quantile(level)
        if one_of("kind", kind, ("confidence", "prediction", "simultaneous")) == "simultaneous":
            quantile = math.sqrt(self.rank * fdtri(self.rank, self.df_residual, level))  # Scheffé's
        se = np.empty(len(x))
        for rows in passes.blocks(len(x), self.basis.size):
            z = self.basis.expand(x[rows])
            se[rows] = self.sigma * lengths(self._covariance_root.T @ z)
            if self.probes is not None:
                se[rows][~_within_data(z.T @ self.probes)] = np.nan
        fit = self.predict(x)
        reach = quantile * (np.hypot(se, self.sigma) if kind == "prediction" else se)
        return Interval(fit, se, fit - reach, fit + reach)

    # The fit as a whole

    @lazy
    def edf(self) -> float:
        return float(self.rank if self.gain is None else np.vdot(self.gain, self.gain))

    @lazy
    def df_residual(self) -> float:
        """tr (I - H)², for the hat matrix H: n - rank, without ridge."""
        if self.gain is None:
            return self.count - self.rank
        left_over = np.eye(self.rank) - self.gain @ self.gain.T
        return self.count - self.rank + float(np.vdot(left_over, left_over))

    @property
    def sigma(self) -> float:
        return self.residual_norm / math.sqrt(self.df_residual) if self.df_residual else math.nan

    @property
    def r2(self) -> float:
        """Uncentred when there is neither an intercept nor a constant column."""
        return 1 - self._unexplained

    @property
    def adj_r2(self) -> float:
        return 1 - self._unexplained * (self.count - self.is_centred) / (
            self.df_residual or math.nan
        )

    @property
    def f(self) -> float:
        """The F statistic against the intercept alone."""
        tested = self.rank - self.is_centred
        if self.ridge or not tested or not self.df_residual:
            return math.nan
        if self._unexplained == 0:
            return math.inf
        return max(1 / self._unexplained - 1, 0.0) * self.df_residual / tested

    @property
    def f_pvalue(self) -> float:
        from scipy.special import fdtrc

        return float(fdtrc(self.rank - self.is_centred, self.df_residual, self.f))

    @property
    def loglik(self) -> float:
        """The Gaussian log-likelihood, at the variance that maximises it."""
        if not self.residual_norm or not self.df_residual:
            return math.inf
        log_variance = 2 * math.log(self.residual_norm) - math.log(self.count)
        return (self.log_weights - self.count * (math.log(2 * math.pi) + 1 + log_variance)) / 2

    @property
    def aic(self) -> float:
        """The variance counts as a parameter, as in R."""
        return 2 * (self.edf + 1) - 2 * self.loglik

    @property
    def bic(self) -> float:
        return math.log(self.count) * (self.edf + 1) - 2 * self.loglik

    @property
    def _unexplained(self) -> float:
        return (self.residual_norm / self.total_norm) ** 2 if self.total_norm else math.nan

    # Each coefficient

    @lazy
    def stderr(self) -> Floats:
        return self._in_user_units(self._scaled_stderr)

    @lazy
    def tvalues(self) -> Floats:
        return self._t(self._scaled_stderr)

    @lazy
    def pvalues(self) -> Floats:
        return self.tests("classical").p

    def tests(self, covariance: str) -> Tests:
        from scipy.special import stdtr

        scaled = self._scaled_stderr
        if one_of("covariance", covariance, _KINDS) != "classical":
            half = self._in_powers(self.root)
            with np.errstate(all="ignore"):  # rows of unit length keep the squares in range
                sizes = lengths(half, axis=1)
                half = half / sizes[:, None]
                shares = np.vecdot(half @ self._middles[ROBUST_KINDS.index(covariance)], half)
                scaled = self.sigma * sizes * np.sqrt(np.maximum(shares, 0.0))
            scaled[~self._has_robust_errors] = np.nan
        t = self._t(scaled)
        return Tests(self._in_user_units(scaled), t, 2 * stdtr(self.df_residual, -np.abs(t)))

    def t_quantile(self, level: float) -> float:
        from scipy.special import stdtrit

        return -float(stdtrit(self.df_residual, (1 - confidence_level(level)) / 2))

    def _t(self, scaled_errors: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._scaled_coef / (scaled_errors * (np.nan if self.ridge else 1.0))

    def covariance(self, kind: str = "classical") -> Floats:
        classical = one_of("kind", kind, _KINDS) == "classical"
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = self._scaled_covariance_root if classical else self._in_powers(self.root)
            half = self._in_user_units(scaled.T * self.sigma).T
            inner = half if classical else half @ self._middles[ROBUST_KINDS.index(kind)]
            product = inner @ half.T
            product[~(self.estimable if classical else self._has_robust_errors)] = np.nan
            return product / 2 + product.T / 2

    @property
    def _has_robust_errors(self) -> np.ndarray:
        if not self.ridge:
            return self.estimable
        lost = raw_ridge.cancellation(self.basis, self._covariance_root) > _ALL_DIGITS
        return self.estimable & ~lost

    @lazy
    def estimable(self) -> np.ndarray:
        """Which coefficients the data determine."""
        if self.probes is None:
            return np.ones(self.basis.size, dtype=bool)
        probes = self.probes * ~self._idle[:, None]
        return _within_data(np.stack([self._in_powers(part) for part in probes])) & ~self._idle

    @lazy
    def _idle(self) -> np.ndarray:
        """The terms that hold a constant column. They get 0, and the intercept does their work."""
        if not (self.intercept and self.degree):
            return np.zeros(self.basis.size, dtype=bool)
        varies = self.root[1 : self.basis.columns + 1].any(axis=1)
        return np.isnan(self.basis.expand(np.where(varies, 0.0, np.nan)[None])[:, 0])

    @lazy
    def _covariance_root(self) -> Floats:
        """S, with sigma² S S' the covariance of the basis's coefficients."""
        return self.root if self.gain is None else self.root @ self.gain.T

    @lazy
    def _solved_raw(self) -> tuple[Floats, Floats] | None:
        if (
            self.upper is None
            or raw_ridge.cancellation(self.basis, self._covariance_root).max() < _FEW_DIGITS
        ):
            return None
        return raw_ridge.solve_raw(self.basis, self.upper, self.level, self.ridge)

    @property
    def _scaled_coef(self) -> Floats:
        if self._solved_raw is not None:
            return self._solved_raw[0]
        return self.basis.in_powers(self.coefficients, self.correction, self.level)

    @property
    def _scaled_covariance_root(self) -> Floats:
        return (
            self._in_powers(self._covariance_root)
            if self._solved_raw is None
            else self._solved_raw[1]
        )

    @lazy
    def _scaled_stderr(self) -> Floats:
        with np.errstate(invalid="ignore"):
            errors = self.sigma * lengths(self._scaled_covariance_root, axis=1)
        return np.where(self.estimable, errors, np.nan)

    def _in_powers(self, coefficients: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return self.basis.convert(coefficients, self.basis.powers())

    def _in_user_units(self, scaled: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.ldexp(scaled, self.basis.power_exponents())

    # Each row

    @lazy
    def fitted(self) -> Floats:
        return self.training_rows.y - self.training_rows.residuals

    @lazy
    def leverage(self) -> Floats:
        leverage = np.empty(self.count)
        for rows, q in self._whitened_blocks():
            leverage[rows] = np.einsum("ji,ji->i", q, q)
        return np.where(leverage > 1 - _NO_FREEDOM, 1.0, leverage)

    @lazy
    def cooks_distance(self) -> Floats:
        """How far the fitted values move when a row is left out; NaN at a leverage of 1."""
        moved = self.leverage
        if self.gain is not None:
            moved = np.empty(self.count)
            for rows, q in self._whitened_blocks():
                moved[rows] = np.square(self.gain @ q).sum(axis=0)
        free = np.where(self.leverage < 1, 1 - self.leverage, np.nan)
        return (self._standardised_residuals() / free) ** 2 * moved / (self.edf or np.nan)

    @lazy
    def _middles(self) -> Floats:
        """The middle of each robust sandwich, between two roots and over sigma²."""
        if self.robust_middles is not None:
            return self.robust_middles
        middles = np.zeros((4, self.root.shape[1], self.root.shape[1]))
        residuals = np.nan_to_num(self._standardised_residuals())
        for rows, q in self._whitened_blocks():
            free = 1 - np.einsum("ji,ji->i", q, q)
            # A row of leverage 1 has a residual of 0, which tells nothing of its variance.
            inflation = np.where(free > _NO_FREEDOM, free, np.nan) ** -0.5
            q *= residuals[rows]
            for kind in 0, 2, 3:
                middles[kind] += q @ q.T
                q *= inflation
        middles[1] = middles[0] * self.count / (self.df_residual or np.nan)
        return middles

    def _standardised_residuals(self) -> Floats:
        weights = self.training_rows.weights
        residuals = self.training_rows.residuals / (self.sigma or np.nan)
        return residuals if weights is None else residuals * np.sqrt(weights)

    def _whitened_blocks(self) -> Iterator[tuple[slice, Floats]]:
        x, weights = self.training_rows.checked_x(), self.training_rows.weights
        for rows in passes.blocks(self.count, self.basis.size):
            q = self.root.T @ self.basis.expand(x[rows])
            yield rows, q if weights is None else q * np.sqrt(weights[rows])

    @property
    def training_rows(self) -> TrainingRows:
        if self.rows is None:
            raise InputError(
                "This needs the training rows, which a saved or streamed linear fit does not keep. "
                "Use predict(x) for fitted values, or fit the rows again in memory."
            )
        return self.rows

    def take_warning(self) -> str | None:
        """What the user should be told, if the data leave some coefficients undetermined."""
        if self.probes is None:
            return None
        pairs, size = zip(self.names, self.estimable, strict=True), self.basis.size
        names = listed([name for name, known in pairs if not known], spell=str)
        if self.degree > 1 and self.basis.columns == 1:
            return (
                f"The values of {self.columns[0]} determine a polynomial of degree "
                f"{self.rank - self.intercept} at most, not {self.degree}, so that was fitted, "
                f"with NaN errors for {names}. Lower the degree, or set ridge."
            )
        if self.count >= size > self.rank > 1 and (self.estimable | self._idle).all():
            return (
                f"Constant columns add nothing to the intercept, so the data do not determine "
                f"{names}: each gets 0, with NaN errors. Drop them, or give intercept=False to let "
                "a column of ones be the intercept."
            )
        cause = "Columns are linearly dependent"
        if self.count < size:
            cause = "There are more coefficients than rows"
        return (
            f"{cause} (rank {self.rank:,} of {size:,}), so the data do not determine {names}. "
            "This is the solution of minimum norm on standardised columns, with NaN errors for "
            "those. Drop the redundant columns, or set ridge."
        )

    def without_rows(self) -> Self:
        """The same model with no training rows. Robust covariances stay, if cheap or known."""
        middles = self.robust_middles
        if self.rows is not None and self.count > self.root.shape[1]:
            cheap = self.count * self.root.size <= _CHEAP_PRODUCTS
            if "_middles" in vars(self) or (cheap and self.rows.unchanged()):
                middles = self._middles
        return replace(self, rows=None, robust_middles=middles)


def _within_data(probed: Floats) -> np.ndarray:
    """Whether combinations are estimable, from their products with the probes."""
    whole, unseen = np.abs(probed).max(axis=2)
    return unseen <= ESTIMABLE * whole
