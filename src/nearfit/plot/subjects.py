"""What a picture needs of a fit, and what a user may ask of a picture."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from nearfit.errors import InputError
from nearfit.inputs.layout import Layout
from nearfit.model import Floats, Interval
from nearfit.plot import grids

Columns = dict[str, NDArray[Any]]


class Drawable(Protocol):
    """What every kind of fit has."""

    _MEMBERS_ARE: ClassVar[str]
    _IS_LINEAR: ClassVar[bool]
    _VARIES: ClassVar[bool]

    @property
    def x_names(self) -> tuple[str, ...]: ...
    @property
    def x_columns(self) -> Columns: ...
    @property
    def y(self) -> Floats: ...
    @property
    def has_rows(self) -> bool: ...
    @property
    def time_zone(self) -> str | None: ...
    @property
    def _any_layout(self) -> Layout: ...
    @property
    def _members(self) -> Mapping[Any, Any]: ...
    @property
    def _extent(self) -> Columns | None: ...
    @property
    def _first_fit(self) -> Any: ...

    def predict(self, x: Any = None) -> Any: ...
    def interval(self, x: Any = None, level: float = ..., kind: str = ...) -> Interval: ...


@dataclass(frozen=True)
class Style:
    level: float | None = 0.95
    interval: str = "confidence"
    method: str | None = None
    derivative: int = 0
    per: Any = None
    band: bool = True
    points: bool = True
    x: Any = None
    terms: Any = None
    color: Any = None
    label: str | None = None
    linestyle: Any = None
    linewidth: float | None = None
    alpha: float | None = None

    @property
    def line(self) -> dict[str, Any]:
        given = {"linestyle": self.linestyle, "linewidth": self.linewidth, "alpha": self.alpha}
        return {name: value for name, value in given.items() if value is not None}

    @property
    def has_band(self) -> bool:
        return self.band and self.level is not None

    def label_for(self, member: str) -> str | None:
        return ", ".join(filter(None, [self.label, member])) or None

    def change_in(self, name: str, unit: str) -> str:
        """The name of the derivative that is drawn. ``unit`` stands in for ``per``."""
        power = ("", "²", "³")[min(self.derivative, 3) - 1]
        return f"change in {name} per {self.per or unit}{power}"

    def band_of(self, fit: Any, points: Mapping[str, Any]) -> Interval | None:
        """None if no band is wanted, or for a streamed local fit, which has none."""
        if not self.has_band or not fit._HAS_BANDS:
            return None
        options: dict[str, Any] = {} if self.method is None else {"method": self.method}
        if self.derivative:
            options |= {"derivative": self.derivative, "per": self.per}
        return fit.interval(_per_unit(fit, points), self.level, self.interval, **options)

    def curve_of(self, fit: Any, points: Mapping[str, Any]) -> Any:
        if self.derivative:
            return fit.derivative(_per_unit(fit, points), self.derivative, per=self.per)
        return fit.predict(_per_unit(fit, points))


def _per_unit(fit: Any, points: Mapping[str, Any]) -> Any:
    """A query for rates, even if x and the exposure are one column."""
    has_exposure = fit._any_layout.place_of("exposure") is not None
    return fit._any_layout.read(points, {"exposure": 1.0}) if has_exposure else points


class Member(NamedTuple):
    """One model of a fit, with the name of its response or group if there are several."""

    label: str
    fit: Any


def count_members(fit: Any) -> int:
    parts = fit._members
    if fit._MEMBERS_ARE == "responses":
        return sum(map(count_members, parts.values()))
    return len(parts) or 1


def members_of(fit: Any, most: int) -> list[Member]:
    """The models of a fit; if there are over ``most``, that many taken evenly."""
    return list(_members(fit, most, ()))


def _members(fit: Any, most: int, labels: tuple[Any, ...]) -> Iterator[Member]:
    parts = fit._members
    if not parts:
        yield Member(", ".join(map(str, labels)), fit)
        return
    keys = list(parts)
    taken = np.linspace(0, len(keys) - 1, min(most, len(keys))).round().astype(int)
    for key in (keys[place] for place in taken):
        own = key if isinstance(key, tuple) else (key,)
        if fit._MEMBERS_ARE == "responses" and not is_fan(fit):
            own = (parts[key].y_name,)
        yield from _members(parts[key], most // len(taken), (*labels, *own))


def is_fan(fit: Any) -> bool:
    """Whether its members are quantiles of one y."""
    return fit._MEMBERS_ARE == "responses" and hasattr(type(fit), "quantile")


def flag_of(fit: Drawable, style: Style) -> str | None:
    """Of a local fit's two columns, the one that holds just two numbers: it is drawn as a label."""
    if fit._members or fit._IS_LINEAR or not fit.has_rows or style.x is not None:
        return None
    columns = fit.x_columns if len(fit._any_layout.axes) == len(fit.x_names) == 2 else {}
    flags = [name for name, values in columns.items() if grids.is_flag(values)]
    return flags[0] if len(flags) == 1 else None


def response_name(fit: Any) -> str:
    if fit._MEMBERS_ARE != "responses" or is_fan(fit):
        return str(fit.y_name)
    return ", ".join(fit.y_names) if len(fit.y_names) <= 3 else "response"


def members_name(fit: Any) -> str:
    """A title for the legend."""
    return ", ".join(fit.by_names) if fit._MEMBERS_ARE == "groups" else ""


def extent_of(fit: Drawable, style: Style) -> Columns:
    """The columns whose range a picture covers."""
    if style.x is not None:
        layout = fit._any_layout.uncrossed
        table = layout.read(style.x)
        gaps, points = table.gaps("x"), layout.encode(table)
        points = points if gaps is None else points[~gaps]
        if len(points):
            return layout.decode(points)
    elif (ends := fit._extent) is not None:
        return ends
    raise InputError(
        "This picture has no x to cover, as happens when a fit keeps no training rows. "
        "Say where to draw it, as in plot(x=[0, 10])."
    )
