"""A locally weighted regression that holds box sums in place of rows."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from nearfit.engine.interface import UNSOLVED, ask
from nearfit.engine.space.axes import Axes, axes_for
from nearfit.errors import InputError
from nearfit.lazy import lazy
from nearfit.methods.stream.patch import Patch
from nearfit.methods.stream.reading import Reader
from nearfit.methods.stream.terms import fit_needed_terms
from nearfit.model import Floats
from nearfit.smoothing.base import WarnsOnce
from nearfit.smoothing.polynomials import LocalPolynomials
from nearfit.smoothing.smoother import Reduced

# With no rows to fall back on, moments are trusted as far as keeps errors under 1e-9 of y's range.
_WORST_CONDITION = 3e6
_AMONG = 0.1  # the least kernel weight, in average rows, of a window among the data


@dataclass(frozen=True, eq=False)
class StreamModel(WarnsOnce, LocalPolynomials):
    patches: tuple[Patch, ...]
    centre: float
    degree: int
    count: int  # rows summed
    n_jobs: int | None = None

    kernel: ClassVar[str] = "gaussian"
    span: ClassVar[None] = None
    selection: ClassVar[None] = None

    @lazy
    def axes(self) -> Axes:
        """Of all the columns, over all the rows."""
        low = np.min([patch.low for patch in self.patches], axis=0)
        high = np.max([patch.high for patch in self.patches], axis=0)
        return axes_for(self.patches[0].bandwidth, low, high)

    @property
    def bandwidth(self) -> float | Floats:
        sizes = self.axes.bandwidth
        return float(sizes[0]) if len(sizes) == 1 else sizes.copy()

    def lengths(self) -> dict[str, float]:
        return {}

    def describe(self) -> list[tuple[str, str]]:
        size = f"{sum(patch.nbytes for patch in self.patches) / 1e3:,.0f} kB of sums, and no rows"
        return [("Kernel", self.kernel), ("Degree", str(self.degree)), ("Holds", size)]

    def keep_degree_among_data(self, remedy: str) -> None:
        """From now on, refuse to lower it there: a fit of the rows might not have to."""
        self._memo.refusal = remedy

    def _polynomials(self, x: Floats, terms: tuple[int, ...]) -> Floats:
        """Those of the highest degree that each window allows."""
        reader, columns = self._reader, x.shape[1]
        x, found = reader.scaled(x), np.zeros((len(terms), len(x)))
        if terms == (0,) and reader.has_cells:
            found[0] = reader.values_in_cells(x, self.degree, _WORST_CONDITION)
            left = np.flatnonzero(np.isnan(found[0]))
            left = left[reader.order(x[left])]
        else:
            left = reader.order(x)
        for degree in range(self.degree, -1, -1):
            held = tuple(term for term in terms if term < len(ask(columns, degree).powers))
            if not len(left):
                break
            request = ask(columns, degree, held)._replace(worst_condition=_WORST_CONDITION)
            fits = reader.fit(x[left], request)
            is_solved = fits.degree != UNSOLVED
            found[: len(held), left[is_solved]] = fits.estimate[:, 0, is_solved]
            left = left[~is_solved]
            if len(left) and degree and columns > 1:
                needed, is_sound = fit_needed_terms(reader, x[left], degree, _WORST_CONDITION)
                found[: len(held), left[is_sound]] = needed[list(held)][:, is_sound]
                left = left[~is_sound]
            if degree == self.degree:
                if len(left) and self._memo.refusal and self._is_among_data(x[left]):
                    raise InputError(
                        f"A streamed smooth cannot keep degree {degree} at some places among the "
                        f"data, where a window holds too few distinct x. {self._memo.refusal}"
                    )
                self.warn_once(Reduced(len(left), len(x)))
        if len(left):
            found[0, left] = reader.nearest_means(x[left])
        for row, powers in zip(found, ask(columns, self.degree).powers[list(terms)], strict=True):
            for unit in reader.unit.repeat(powers):
                row /= unit
        found[0] += self.centre
        return found

    @lazy
    def _reader(self) -> Reader:
        return Reader(self.patches, self.axes, self.n_jobs)

    def _is_among_data(self, x: Floats) -> bool:
        weights = self._reader.moments(x, 0, is_relative=False)[0, 0]
        return bool((weights > _AMONG * self._reader.weight / self.count).any())

    def _trouble(self) -> str:
        return (
            "lie too far from the data, or hold too few distinct x, for a summary to determine a "
            f"polynomial of degree {self.degree}. They use the highest degree they can, down to "
            "the mean of the nearest data. Use a larger bandwidth or a lower degree, or fit the "
            "rows in memory."
        )
