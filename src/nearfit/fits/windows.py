"""What fits made in moving windows share: their sizes, in the user's units."""

from dataclasses import replace
from typing import Any

import numpy as np

from nearfit.errors import InputError
from nearfit.fits.base import read_only
from nearfit.fits.single import M, SingleFit
from nearfit.inputs import dates
from nearfit.inputs.codings import Coding, Time
from nearfit.model import Floats, Selection


class WindowFit(SingleFit[M]):
    """Its model has a ``bandwidth`` and a ``span``."""

    _model: Any

    @property
    def bandwidth(self) -> Any:
        """The fixed size in x's units, one per column if there are several; None with a span."""
        size = self._model.bandwidth
        if size is None or not self._has_times:
            return read_only(size)
        sizes = tuple(
            dates.as_duration(value * coding.unit) if isinstance(coding, Time) else value
            for coding, value in self._by_column(size)
        )
        return sizes[0] if len(sizes) == 1 else sizes

    @property
    def span(self) -> float | None:
        """The share of rows in each neighbourhood; None with a bandwidth."""
        return self._model.span

    @property
    def selection(self) -> Selection | None:
        """The candidates of an automatic choice with their errors; sizes in time are in days."""
        chosen = super().selection
        if chosen is None or "bandwidth" not in chosen.candidates or len(self._axes) > 1:
            return chosen
        in_days = chosen.candidates["bandwidth"] / self._steps_per(None)[0]
        return replace(chosen, candidates={**chosen.candidates, "bandwidth": in_days})

    def _size_in_words(self, size: Any) -> str:
        words = [
            (dates.in_words(value * coding.unit) if isinstance(coding, Time) else f"{value:.5g}")
            + (f" ({coding.name})" if len(self._axes) > 1 else "")
            for coding, value in self._by_column(size)
        ]
        return ", ".join(words)

    def _by_column(self, size: Any) -> list[tuple[Any, float]]:
        codings = self._axes
        return list(zip(codings, np.broadcast_to(size, len(codings)).tolist(), strict=True))

    @property
    def _has_times(self) -> bool:
        return any(isinstance(coding, Time) for coding in self._axes)

    def _steps_per(self, per: Any) -> Floats:
        """For each column, the model's units in one of the user's."""
        if per is not None and not self._has_times:
            raise InputError("per is a unit of time, but this fit's x holds no dates or durations.")
        length = dates.DAY if per is None else dates.nanoseconds("per", per)
        codings = self._axes
        return np.array([float(length / c.unit) if isinstance(c, Time) else 1.0 for c in codings])

    @property
    def _axis_names(self) -> tuple[str, ...]:
        return tuple(coding.name for coding in self._axes)

    @property
    def _axes(self) -> tuple[Coding, ...]:
        """The columns along which the window moves."""
        return self._layout.axes
