"""What a fit asks of the model that it holds. All x are coded, and all rows are complete."""

from typing import Any, Protocol, Self, runtime_checkable

from nearfit.model import Floats, Interval, Sample, Selection


class Model(Protocol):
    @property
    def selection(self) -> Selection | None: ...
    @property
    def count(self) -> int:
        """The number of rows that shaped it."""

    def predict(self, x: Floats) -> Floats: ...


class Curve(Model, Protocol):
    """A curve or surface of local polynomials."""

    @property
    def bandwidth(self) -> float | Floats | None: ...
    @property
    def span(self) -> float | None: ...
    @property
    def degree(self) -> int: ...
    @property
    def kernel(self) -> str: ...

    def derivative(self, x: Floats, order: int = 1) -> Floats: ...
    def coefficients(self, x: Floats) -> Floats: ...
    def lengths(self) -> dict[str, Any]:
        """Settings other than the bandwidth that the summary gives in x's units, by label."""

    def describe(self) -> list[tuple[str, str]]:
        """Labels and values for the summary."""


class CurveWithRows(Curve, Protocol):
    """One that keeps its rows, and so knows its noise."""

    @property
    def sample(self) -> Sample: ...
    @property
    def fitted(self) -> Floats: ...
    @property
    def leverage(self) -> Floats: ...
    @property
    def edf(self) -> float: ...
    @property
    def sigma(self) -> float: ...
    @property
    def noise(self) -> str: ...

    def interval(self, x: Floats, level: float, kind: str, **options: Any) -> Interval: ...
    def take_warning(self) -> str | None:
        """Any fallback that the rows needed, if it is yet to be told."""


@runtime_checkable
class SelfContained(Protocol):
    """A model that predicts and gives bands even without its rows."""

    @property
    def has_rows(self) -> bool: ...

    def without_rows(self) -> Self: ...
    def extent(self) -> Floats:
        """Rows of x that span the training ones."""
