"""The maxima and minima of a curve, in the user's own units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearfit.errors import HeldWarnings, InputError
from nearfit.fits.protocols import SelfContained
from nearfit.inputs.codings import Category, Time
from nearfit.inputs.dates import GRAINS
from nearfit.inputs.tables import as_frame
from nearfit.model import Floats, Interval
from nearfit.wording import listed

if TYPE_CHECKING:
    from nearfit.fits.local import LocalFit


class Peak(NamedTuple):
    """A turn of the curve. ``lower`` and ``upper`` are the limits of its place."""

    kind: str  # "maximum" or "minimum"
    place: Any
    lower: Any
    upper: Any
    height: float
    height_lower: float
    height_upper: float


@dataclass(frozen=True, eq=False, repr=False)
class Peaks(Sequence[Peak]):
    """Peaks in order of x. Maxima and minima alternate."""

    _columns: dict[str, Any]
    _library: str | None

    def table(self) -> Any:
        """A row for each: a dataframe of the data's library, or else a mapping of columns."""
        return as_frame({name: part.copy() for name, part in self._columns.items()}, self._library)

    def __len__(self) -> int:
        return len(self._columns["kind"])

    def __getitem__(self, index: Any) -> Any:
        parts = {name: part[index] for name, part in self._columns.items()}
        if isinstance(index, slice):
            return replace(self, _columns=parts)
        return Peak(*(part if part.dtype.kind in "mM" else part.item() for part in parts.values()))

    def __repr__(self) -> str:
        lines = [
            f"{peak.kind} at {_shown(*peak[1:4])}, height {_shown(*peak[4:])}" for peak in self
        ]
        return "\n".join(lines) or "No maximum or minimum that the data support."


def _shown(value: Any, lower: Any, upper: Any) -> str:
    """With the digits that the width of its interval calls for."""
    if isinstance(value, float):
        ratio = abs(value) / (upper - lower) if upper > lower else 1e3
        digits = int(np.clip(np.log10(max(ratio, 1)) + 4, 4, 15))
        words = [f"{number:.{digits}g}" for number in (value, lower, upper)]
    elif value.dtype.kind == "m":
        words = [str(time.astype("m8[us]").item()) for time in (value, lower, upper)]
    else:
        words = [str(time).removesuffix(".000") for time in (value, lower, upper)]
    return "{} ({} to {})".format(*words)


def find_peaks(fit: "LocalFit", level: float) -> Peaks:
    from nearfit.methods.answers.turns import Probe, find_turns
    from nearfit.smoothing.model import LocalModel

    layout, model = fit._layout, fit._with_rows("Finding peaks")
    coding = layout.codings[0]
    if len(layout.codings) > 1 or isinstance(coding, Category):
        raise InputError(
            f"peaks follows one column of numbers or dates, and x has {listed(layout.names)}. "
            "Fit one column, with by= for a curve for each label."
        )
    if getattr(getattr(model, "window", None), "past", False):
        raise InputError(
            'A curve with side="past" lags and overshoots at every turn, so its peaks are not the '
            "data's. Fit it again without side."
        )
    assumed = [part.assumed for part in layout.carried]  # such as an exposure of 1

    def rows(x: Floats) -> Floats:
        return np.column_stack([x, np.tile(np.array(assumed, float), (len(x), 1))])

    def band(x: Floats, kind: str, order: int) -> Interval:
        # At each x only one side of the band can give the wrong direction, so it takes both tails.
        own = max(2 * level - 1, level / 2) if kind == "simultaneous" else level
        if order and kind == "simultaneous" and isinstance(model, LocalModel):
            return model.direction(rows(x), own)
        return model.interval(rows(x), own, kind, **({"derivative": order} if order else {}))

    period = getattr(model, "period", None)
    is_held = isinstance(model, SelfContained) and not model.has_rows
    sites = (model.extent() if is_held else model.sample.x)[:, 0]  # type: ignore[attr-defined]
    probe = Probe(lambda x: model.predict(rows(x)), band, sites, model.edf, period, fit.degree > 0)
    with HeldWarnings():  # a fallback at a point that only the search asked for is no news
        sign, *places, height = find_turns(probe)
    if isinstance(coding, Time):  # a peak may lie between two days
        grain = min(coding.grain, "s", key=GRAINS.__getitem__)
        dates = (replace(coding, grain=grain).decode(place[:, None]) for place in places)
        # Not every dataframe can hold whole seconds.
        places = [part.astype(part.dtype.str.replace("[s]", "[ms]")) for part in dates]
    else:
        places = [coding.decode(place[:, None]) for place in places]
    parts = np.where(sign > 0, "maximum", "minimum"), *places, height.fit, *height[2:]
    return Peaks(dict(zip(Peak._fields, parts, strict=True)), layout.library)
