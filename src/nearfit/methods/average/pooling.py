"""Sums over neighbouring sites, at any reach for the same cost."""

import numpy as np

from nearfit.model import Floats


class Pool:
    """Values on the last axis, mirrored at the ends or, if ``wraps``, repeated."""

    def __init__(self, values: Floats, wraps: bool) -> None:
        beyond = values if wraps else values[..., ::-1]
        self._twice_summed = np.concatenate([beyond, values, beyond], axis=-1)
        for _ in range(2):
            self._twice_summed.cumsum(axis=-1, out=self._twice_summed)
        self._count = values.shape[-1]

    def near(self, reach: float) -> Floats:
        """Sums with weights that fall from 1 at each site to 0 at ``reach`` sites from it."""
        count, sums = self._count, self._twice_summed
        if count == 1:
            return sums[..., :1].copy()
        reach = max(min(round(reach), count - 1), 1)
        left, middle, right = (
            sums[..., count - 1 + shift : 2 * count - 1 + shift] for shift in (-reach, 0, reach)
        )
        return ((right - middle) - (middle - left)) / reach
