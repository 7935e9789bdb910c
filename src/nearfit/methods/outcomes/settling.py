"""Damped steps towards the point where a smooth of the working y gives back the same curve."""

import numpy as np

from nearfit.errors import InputError
from nearfit.model import Floats

MOST_REFITS = 200
_NEGLIGIBLE = 0.2  # standard errors: a last step that may be left when the refits run out
_OVERSHOOT, _RECOVERY = 0.5, 1.25  # a step back by this share of the last one halves the pace
_CRAWL, _FASTEST = 0.8, 16.0  # while steps repeat this share of the last, the pace may pass 1


class UnsettledError(InputError):
    """The passes ran out while the curve was still moving."""


class Settling:
    """The curve so far. It follows each smooth: slowly where it swings, fast where it crawls."""

    def __init__(self, values: Floats) -> None:
        self.values, self.unsettled = values, np.inf
        self._step, self._pace = np.zeros(len(values)), np.ones(len(values))

    def follow(self, smoothed: Floats, se: Floats, longest: float = np.inf) -> None:
        """``unsettled`` becomes the longest step that was asked for, in standard errors."""
        step = smoothed - self.values
        self.unsettled = float((abs(step) / se).max())
        np.clip(step, -longest, longest, out=step)
        is_swinging = step * self._step < -_OVERSHOOT * self._step**2
        most = np.where(step * self._step > _CRAWL * self._step**2, _FASTEST, 1.0)
        faster = np.minimum(self._pace * _RECOVERY, most)
        self._pace = np.where(is_swinging, np.minimum(self._pace, 2) / 2, faster)
        self.values, self._step = self.values + np.clip(self._pace * step, -longest, longest), step

    def require_settled(self, subject: str, remedy: str) -> None:
        if not self.unsettled < _NEGLIGIBLE:
            raise UnsettledError(
                f"The {subject} did not settle in {MOST_REFITS} passes, as some windows hold too "
                f"little to determine it. Use a larger bandwidth or span, or {remedy}."
            )
