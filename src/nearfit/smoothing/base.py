"""What local models share: one warning in their life, and fitted values that a batch may supply."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from nearfit.errors import warn
from nearfit.lazy import lazy
from nearfit.model import INDEPENDENT, Floats, Sample
from nearfit.smoothing.smoother import Reduced
from nearfit.smoothing.solution import Solution
from nearfit.wording import figures_in_words

S = TypeVar("S", bound=Solution)


class RowFits(NamedTuple):
    fitted: Floats
    reduced: Reduced = Reduced()


@dataclass
class _Memo:
    """The little that changes in a frozen model. It is never saved."""

    rows: RowFits | None = None
    has_warned: bool = False
    refusal: str | None = None  # a stream's remedy, if it must fail rather than lower its degree


class WarnsOnce(ABC):
    def warn_once(self, reduced: Reduced) -> None:
        if message := self._first_warning(reduced):
            warn(message)

    def _first_warning(self, reduced: Reduced) -> str | None:
        if not reduced.failed or self._memo.has_warned:
            return None
        self._memo.has_warned = True
        trouble = self._trouble()
        return trouble and f"{reduced.failed:,} of {reduced.windows:,} windows {trouble}"

    @abstractmethod
    def _trouble(self) -> str | None:
        """What is wrong with a reduced window, and the remedy; None if it needs no telling."""

    @lazy
    def _memo(self) -> _Memo:
        return _Memo()


class SampleModel(WarnsOnce, Generic[S]):
    """A model that keeps its rows."""

    sample: Sample
    degree: int
    span: float | None

    usual_span: ClassVar[float | None] = None  # the method's defaults, which no warning blames
    usual_degree: ClassVar[int] = 1

    @lazy
    def solution(self) -> S:
        return self._solve()

    @property
    def count(self) -> int:
        return len(self.sample.y)

    @property
    def noise(self) -> str:
        return INDEPENDENT

    @property
    def fitted(self) -> Floats:
        fitted, reduced = self.fit_rows()
        self.warn_once(reduced)
        return fitted

    def fit_rows(self, found: RowFits | None = None) -> RowFits:
        """Fit the rows once and without a warning, or take what a batch ``found`` for them."""
        rows = self._memo.rows = self._memo.rows or found or self._fit_rows()
        return rows

    @property
    def has_row_fits(self) -> bool:
        return self._memo.rows is not None

    def take_warning(self) -> str | None:
        """The warning about the rows, if they are fitted, for the caller to give in our place."""
        return self._first_warning(self._memo.rows.reduced) if self._memo.rows else None

    @abstractmethod
    def _solve(self) -> S: ...

    def _fit_rows(self) -> RowFits:
        solution = self.solution
        fitted = solution.smoother.in_input_order(solution.fitted)
        fitted += solution.centre
        return RowFits(fitted, solution.reduced)

    def _trouble(self) -> str | None:
        return (
            f"hold too few distinct x to determine a polynomial of degree {self.degree}, so they "
            f"use the highest degree they can. {self._remedy()}"
        )

    def _remedy(self) -> str:
        if self.span and self.span == self.usual_span:
            return "For windows that suit the data, use smooth."
        lower = " or a lower degree" if self.degree > self.usual_degree else ""
        return f"Use a larger {'span' if self.span else 'bandwidth'}{lower}."

    @property
    def _columns(self) -> int:
        return self.sample.x.shape[1]


def figure_lines(model: Any) -> list[tuple[str, str]]:
    """The degrees of freedom and the residual sd, for a summary."""
    known = model.glance or model
    edf, sigma = figures_in_words(known.edf, known.sigma, known is not model)
    return [("Equivalent df", edf), ("Residual sd", sigma)]


def weight_unit(sample: Sample) -> float:
    return 1.0 if sample.weights is None else float(sample.weights.max())


def prior_weights(sample: Sample) -> Floats | None:
    """At most 1, so that neither they nor their squares overflow."""
    return None if sample.weights is None else sample.weights / weight_unit(sample)
