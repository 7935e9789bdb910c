"""A fit for each of several quantiles."""

from dataclasses import dataclass, replace
from typing import Any

from nearfit.fits.combined import Failure
from nearfit.fits.grouped import GroupedFit
from nearfit.fits.responses import MultiResponseFit
from nearfit.inputs.rows import RowUse
from nearfit.model import Floats


@dataclass(frozen=True, eq=False, repr=False)
class QuantilesFit(MultiResponseFit):
    """Quantiles of one y, which never cross.

    Every result gains a last axis with an entry for each level, in the order given.
    ``fit[0.9]`` is the fit of one level.
    """

    @classmethod
    def of(cls, fit: Any, levels: list[float]) -> "QuantilesFit":
        """From a fit whose models each hold all the levels."""
        fits = tuple(_at_level(fit, level) for level in levels)
        rows = fit._rows and RowUse(fit._rows.total, labels=fit._rows.labels)
        return cls(fits, (fit.y_name,) * len(levels), True, rows, fit.n_dropped)

    @property
    def quantile(self) -> tuple[float, ...]:
        """The levels."""
        return tuple(fit._first_fit.quantile for fit in self._fits)

    @property
    def y_name(self) -> str:
        return self.y_names[0]

    @property
    def _keys(self) -> Any:
        return self.quantile

    @property
    def _key_names(self) -> tuple[str, ...]:
        return ("quantile",)

    def _collect(self, member: str) -> Floats:
        is_shared = member in ("y", "weights")
        return self._fits[0]._per_row(member) if is_shared else super()._collect(member)

    def _title_and_heading(self) -> tuple[str, str]:
        return f"Quantiles of {self.y_name} on {', '.join(self.x_names)}", "quantile"

    def _saved(self) -> dict[str, Any]:
        return {"fit": "quantiles", "levels": self.quantile, "of": self._fits[0]._saved()}

    def __repr__(self) -> str:
        return f"<QuantilesFit of {self.y_name} on {', '.join(self.x_names)}, at {self.quantile}>"


def _at_level(fit: Any, level: float) -> Any:
    if not isinstance(fit, GroupedFit):
        return replace(fit, _model=fit._model.at_level(level))
    models = (one if isinstance(one, Failure) else one.at_level(level) for one in fit._models)
    return replace(fit, _models=tuple(models))
