"""What each column of x does in a fit with levels."""

from typing import NamedTuple

import numpy as np

from nearfit.engine.columns import classify
from nearfit.errors import InputError
from nearfit.model import Floats, Ints

MOST_LEVELS = 2_000  # of all labels together; their shifts take the cube of this in time


class Factor(NamedTuple):
    """A column of labels, coded 0, 1, 2 and so on; or a flag, whose two values are numbers."""

    column: int
    levels: int
    ends: tuple[float, ...] = ()  # a flag's values

    def position(self, x: Floats) -> Floats:
        values = x[:, self.column]
        return (values - self.ends[0]) / (self.ends[1] - self.ends[0]) if self.ends else values


class Roles(NamedTuple):
    smoothed: tuple[int, ...]
    factors: tuple[Factor, ...]
    columns: int  # x's own. Any that is neither of the above is constant, or repeats others.

    @property
    def numeric(self) -> list[int]:
        labels = {factor.column for factor in self.factors if not factor.ends}
        return [column for column in range(self.columns) if column not in labels]

    @property
    def counts(self) -> list[int]:
        return [factor.levels for factor in self.factors]

    def codes(self, x: Floats) -> Ints:
        """Of shape (factors, points). A flag between its values goes with the nearer."""
        codes = np.empty((len(self.factors), len(x)), np.int64)
        for code, factor in zip(codes, self.factors, strict=True):
            code[:] = np.clip(factor.position(x) + 0.5, 0, factor.levels - 1)
        return codes

    def inner(self, x: Floats) -> Floats:
        """The columns that the curves take, with any that an option carries."""
        return x.take([*self.smoothed, *range(self.columns, x.shape[1])], axis=1)


def find_roles(x: Floats, levels: tuple[int, ...], is_automatic: bool) -> Roles | None:
    """``levels`` counts each column's labels, with 0 for numbers. None if x needs no such fit.

    With a given size, every numeric column is smoothed as the formula says.
    """
    numeric = [column for column, count in enumerate(levels) if not count]
    factors = [Factor(column, count) for column, count in enumerate(levels) if count]
    if not numeric:
        raise InputError(
            "x holds only labels, so there is nothing to smooth along. Add a column of numbers or "
            "dates, or use least_squares for the mean of each level."
        )
    if sum(levels) > MOST_LEVELS:
        raise InputError(
            f"x's labels have {sum(levels):,} levels, and the limit is {MOST_LEVELS:,}. "
            "Merge rare ones, or use by= for one curve per label."
        )
    if is_automatic and len(numeric) > 1 and (found := classify(x[:, numeric])).can_shrink:
        for column in (numeric[place] for place in found.flags):
            factors.append(
                Factor(column, 2, (float(x[:, column].min()), float(x[:, column].max())))
            )
        numeric = [numeric[place] for place in found.free]
    return (
        Roles(tuple(numeric), tuple(factors), len(levels)) if len(numeric) < len(levels) else None
    )
