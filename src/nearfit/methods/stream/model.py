"""A locally weighted regression that holds box sums in place of rows."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from nearfit.compiler.lanes import WIDTH
from nearfit.engine.interface import UNSOLVED, LocalFits, ask
from nearfit.engine.space.gather import fit_from_grids
from nearfit.engine.space.grid import Grid, bin_points
from nearfit.engine.terms import term_count
from nearfit.errors import InputError
from nearfit.lazy import lazy
from nearfit.methods.stream.terms import fit_needed_terms
from nearfit.model import Floats
from nearfit.smoothing.base import WarnsOnce
from nearfit.smoothing.polynomials import LocalPolynomials
from nearfit.smoothing.smoother import Reduced

# With no rows to fall back on, moments are trusted as far as keeps errors under 1e-9 of y's range.
_WORST_CONDITION = 3e6
_FAINTEST = 1e-200  # a block with less weight is lost to underflow
_AMONG = 0.1  # the least kernel weight, in average rows, of a window among the data
_BESIDE = 3.0  # bandwidths from the data at which a narrow axis still has all its digits
_FARTHEST = 1e7  # bandwidths, beyond which distances would no longer tell blocks apart


@dataclass(frozen=True, eq=False)
class StreamModel(WarnsOnce, LocalPolynomials):
    grid: Grid
    centre: float
    degree: int
    count: int  # rows summed
    n_jobs: int | None = None

    kernel: ClassVar[str] = "gaussian"
    span: ClassVar[None] = None
    selection: ClassVar[None] = None

    @property
    def bandwidth(self) -> float | Floats:
        sizes = self.grid.axes.bandwidth
        return float(sizes[0]) if len(sizes) == 1 else sizes.copy()

    def lengths(self) -> dict[str, float]:
        return {}

    def describe(self) -> list[tuple[str, str]]:
        size = f"{self.grid.values.nbytes / 1e3:,.0f} kB of sums, and no rows"
        return [("Kernel", self.kernel), ("Degree", str(self.degree)), ("Holds", size)]

    def keep_degree_among_data(self, remedy: str) -> None:
        """From now on, refuse to lower it there: a fit of the rows might not have to."""
        self._memo.refusal = remedy

    def _polynomials(self, x: Floats, terms: tuple[int, ...]) -> Floats:
        """Those of the highest degree that each window allows."""
        x = np.require(x, np.float64, ["C", "W"])
        found, left = np.zeros((len(terms), len(x))), bin_points(self.grid.axes, x).order
        for degree in range(self.degree, -1, -1):
            held = tuple(term for term in terms if term < term_count(x.shape[1], degree))
            if not len(left):
                break
            fits = self._fit(x[left], degree, held, _WORST_CONDITION)
            is_solved = fits.degree != UNSOLVED
            found[: len(held), left[is_solved]] = fits.estimate[:, 0, is_solved]
            left = left[~is_solved]
            if len(left) and degree and x.shape[1] > 1:
                needed, is_sound = fit_needed_terms(
                    self.grid, x[left], degree, _WORST_CONDITION, self.n_jobs
                )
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
            found[0, left] = self._fit(self._moved_in(x[left]), 0, (0,), np.inf).estimate[0, 0]
        found[0] += self.centre
        return found

    def _fit(self, x: Floats, degree: int, terms: tuple[int, ...], worst: float) -> LocalFits:
        request = ask(x.shape[1], degree, terms)._replace(worst_condition=worst)
        return fit_from_grids([self.grid], x, request, True, self.n_jobs)

    def _moved_in(self, x: Floats) -> Floats:
        """The nearest points that the sums reach, where the nearest rows outweigh all others."""
        bandwidth, step, low, high = self.grid.axes
        reach = np.where(step > 0, _FARTHEST, _BESIDE) * bandwidth
        x, wide = x.clip(low - reach, high + reach), np.flatnonzero(step)
        if len(wide):
            tree, width = self._block_tree, WIDTH * step[wide]
            keys = tree.data[tree.query(x[:, wide] / width - 0.5)[1]]
            x[:, wide] = x[:, wide].clip(keys * width, (keys + 1) * width)
        return x

    @lazy
    def _block_tree(self) -> Any:
        from scipy.spatial import KDTree

        keys, weights = self.grid.keys, self.grid.values[0]
        keys = keys[weights.reshape(len(keys), -1).sum(axis=1) > _FAINTEST]
        return KDTree(np.unique(keys[:, self.grid.axes.step > 0], axis=0))

    def _is_among_data(self, x: Floats) -> bool:
        fits, (bandwidth, step, *_) = self._fit(x, 0, (0,), _WORST_CONDITION), self.grid.axes
        # On a wide axis, each row's weight is spread over the nodes as a Gaussian of height 1.
        spreading = np.prod(np.sqrt(np.pi) * bandwidth[step > 0] / step[step > 0])
        row_weight = self.grid.values[0].sum() / spreading / self.count
        return bool((fits.influence[0, fits.degree != UNSOLVED] * row_weight < 1 / _AMONG).any())

    def _trouble(self) -> str:
        return (
            "lie too far from the data, or hold too few distinct x, for a summary to determine a "
            f"polynomial of degree {self.degree}. They use the highest degree they can, down to "
            "the mean of the nearest data. Use a larger bandwidth or a lower degree, or fit the "
            "rows in memory."
        )
