"""The stat that ``seaborn_smoother`` makes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd  # type: ignore[import-untyped]
from matplotlib.dates import get_epoch
from seaborn.objects import Stat, Temporal

from nearfit.api.fitting import fit_data
from nearfit.charts.curves import curve
from nearfit.errors import HeldWarnings, InputError, warn
from nearfit.fits.combined import warn_of_members
from nearfit.model import Floats

_MICROSECONDS_IN_DAY = 86_400e6


@dataclass
class Smoother(Stat):
    method: str
    options: dict[str, Any]
    level: float | None
    interval: str
    gridsize: int

    def __call__(self, data: Any, groupby: Any, orient: str, scales: dict[str, Any]) -> Any:
        """A curve for each group that can have one, with at most one warning."""
        across = "y" if orient == "x" else "x"
        if orient not in data or across not in data:
            raise InputError("seaborn_smoother needs both x and y. Give both to the plot.")
        columns = [
            orient,
            across,
            *([] if self.level is None else [f"{across}min", f"{across}max"]),
        ]
        nothing = pd.DataFrame(columns=columns, dtype=float)
        has_dates = isinstance(scales.get(orient), Temporal)
        grouping = [name for name in groupby.order if name in data]
        troubles: dict[str, str] = {}
        errors: list[InputError] = []

        def group_curve(rows: Any) -> Any:
            with HeldWarnings() as held:
                try:
                    drawn = self._curve(rows, orient, across, has_dates)[columns]
                except InputError as error:
                    drawn = nothing
                    errors.append(error)
                    held.append(f"No curve is drawn. {error}")
            if held:
                key = ", ".join(str(rows[name].iloc[0]) for name in grouping)
                troubles[key] = " ".join(dict.fromkeys(held))
            return drawn

        # A log scale turns 0 into infinity, and seaborn draws no such point either.
        data = data[np.isfinite(data[[orient, across]].to_numpy(float)).all(axis=1)]
        if data.dropna(subset=grouping).empty:
            return nothing
        curves = groupby.apply(data, lambda rows: group_curve(rows) if len(rows) else nothing)
        refusals = [error for error in errors if not isinstance(error, _TooFewRows)]
        if refusals and curves.empty:  # so the fault is more likely an option's than a group's
            raise refusals[0]
        if troubles:
            warn_of_members("group", troubles) if grouping else warn(troubles[""])
        return curves

    def _curve(self, rows: Any, orient: str, across: str, has_dates: bool) -> Any:
        x, y = rows[orient].to_numpy(float), rows[across].to_numpy(float)
        if x.min() == x.max():
            raise _TooFewRows(f"A curve needs at least two distinct values of {orient}.")
        weights = rows["weight"].to_numpy(float) if "weight" in rows else None
        grid = np.linspace(x.min(), x.max(), self.gridsize)
        known, wanted = (_dates(x), _dates(grid)) if has_dates else (x, grid)
        fit = fit_data(self.method, known, y, weights, **self.options)
        return pd.DataFrame({orient: grid} | curve(fit, wanted, self.level, self.interval, across))


class _TooFewRows(InputError):
    pass


def _dates(days: Floats) -> Any:
    """matplotlib's day numbers as dates again, so that sizes can be durations."""
    return np.datetime64(get_epoch(), "us") + (days * _MICROSECONDS_IN_DAY).round().astype("m8[us]")
