"""The training rows that a model keeps, for leverage and robust errors."""

from dataclasses import dataclass

import numpy as np

from nearfit.errors import InputError
from nearfit.model import Floats, Sample

COPIED_BYTES = 32 * 2**20


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """Private copies, except that a large x is the caller's own array with its checksum."""

    x: Floats
    checksum: str | None
    y: Floats
    weights: Floats | None
    residuals: Floats

    def unchanged(self) -> bool:
        return self.checksum is None or self.checksum == _checksum(self.x, None)

    def checked_x(self) -> Floats:
        if not self.unchanged():
            raise InputError(
                "x has been changed since the fit, and was too large for the fit to keep a copy. "
                "Ask for leverage, Cook's distance and robust errors before changing x, "
                "or fit a copy of it."
            )
        return self.x


def keep_rows(sample: Sample, residuals: Floats, n_jobs: int | None) -> TrainingRows:
    x, y, weights = sample
    weights = None if weights is None else weights.copy()
    if x.flags.writeable:  # already private
        return TrainingRows(x, None, y.copy(), weights, residuals)
    if x.nbytes <= max(COPIED_BYTES, y.nbytes):
        return TrainingRows(x.copy(order="K"), None, y.copy(), weights, residuals)
    return TrainingRows(x, _checksum(x, n_jobs), y.copy(), weights, residuals)


def _checksum(x: Floats, n_jobs: int | None) -> str:
    from nearfit.linear import threaded

    return f"{threaded.checksum(x.ravel(order='K').view(np.uint64), n_jobs):016x}"
