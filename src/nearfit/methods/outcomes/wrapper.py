"""What the models of families and quantiles share: the user's rows, over a working y's curve."""

from abc import ABC, abstractmethod
from typing import Any

from nearfit.errors import InputError
from nearfit.lazy import lazy
from nearfit.methods.average.model import AverageModel
from nearfit.methods.levels.model import LevelsModel
from nearfit.model import Floats, Glance, Sample, Selection
from nearfit.smoothing.model import LocalModel
from nearfit.wording import NEEDS_ITS_ROWS, SAVED_WITHOUT_ROWS

WorkingCurve = AverageModel | LocalModel | LevelsModel
_SETTINGS = {
    *("bandwidth", "span", "degree", "kernel", "period", "noise"),
    *("count", "lengths", "flat_columns"),
}


class OverWorkingCurve(ABC):
    """Its settings are those of ``curve``."""

    curve: WorkingCurve
    rows: Sample | None
    is_fitted_unasked = False

    @property
    def sample(self) -> Sample:
        if self.rows is None:
            raise InputError(SAVED_WITHOUT_ROWS)
        return self.rows

    @property
    def has_rows(self) -> bool:
        return self.rows is not None

    @property
    def selection(self) -> Selection | None:
        return self.curve.selection

    def __getattr__(self, name: str) -> Any:
        if name in _SETTINGS:
            return getattr(self.curve, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    @property
    def edf(self) -> float:
        return self.curve.edf

    @lazy
    def glance(self) -> Glance | None:
        return self._curve_glance

    @lazy
    def _curve_glance(self) -> Glance | None:
        """With values on y's scale, and no sigma: the curve's is that of the working y."""
        found = getattr(self.curve, "glance", None)
        return found and found._replace(
            fitted=self.predict(self.sample.x[found.rows]), sigma=float("nan")
        )

    def take_warning(self) -> str | None:
        return self.curve.take_warning()

    def extent(self) -> Floats:
        return held_on_knots(self.curve).extent()

    @abstractmethod
    def predict(self, x: Floats) -> Floats: ...

    def _settings(self) -> list[tuple[str, str]]:
        """The curve's lines in a summary, less those that are about the working y."""
        return [
            line for line in self.curve.describe() if line[0] not in ("Residual sd", "Explained")
        ]


def held_on_knots(curve: WorkingCurve) -> AverageModel:
    if not isinstance(curve, AverageModel):
        raise InputError(NEEDS_ITS_ROWS)
    return curve
