"""The rows of a varying model: its terms and y on a common scale, and the places."""

import numpy as np

from nearfit.errors import InputError
from nearfit.lazy import lazy
from nearfit.model import Floats, Ints, Sample
from nearfit.smoothing.base import prior_weights
from nearfit.smoothing.systems import ABSENT, Mask, from_sums

EARTH_DIAMETER = 2 * 6371.0  # km
MOST_TERMS = 50
MOST_SUMS = 200_000_000  # rows times terms squared: each takes about 25 bytes at the peak
_ROWS_FOR_SCALE = 1024


class Design:
    """The sample's x holds ``columns`` predictors, and then the places."""

    def __init__(self, sample: Sample, columns: int, intercept: bool, lonlat: bool) -> None:
        _check_size(len(sample.y), columns + intercept)
        self.columns, self.intercept, self.lonlat = columns, intercept, lonlat
        self.places = self.locate(sample.x[:, columns:])
        self.prior = prior_weights(sample)
        frames = [_frame(column, intercept) for column in (*sample.x.T[:columns], sample.y)]
        centres, scales = np.array(frames).T
        self._centres, self._scales = centres[:-1, None], scales[:-1, None]
        self.y_centre, self.y_scale = centres[-1], scales[-1]
        self.z, self.y = self.terms_at(sample.x), (sample.y - self.y_centre) / self.y_scale

    def terms_at(self, x: Floats) -> Floats:
        """Of shape (terms, points)."""
        z = np.ones((self.intercept + self.columns, len(x)))
        z[self.intercept :] = (x.T[: self.columns] - self._centres) / self._scales
        return z

    def prior_at(self, rows: Ints | slice) -> Floats | float:
        return 1.0 if self.prior is None else self.prior[rows]

    def locate(self, over: Floats) -> Floats:
        """Places as the engine takes them: degrees become points in space."""
        if not self.lonlat:
            return np.array(over, order="C")
        if abs(over[:, 1]).max() > 90 or abs(over[:, 0]).max() > 360:
            raise InputError(
                "With lonlat, over must hold longitude and then latitude, in degrees; its columns "
                f"reach {abs(over[:, 0]).max():g} and {abs(over[:, 1]).max():g}. "
                "Swap them, or leave lonlat out for projected coordinates."
            )
        lon, lat = np.radians(over.T)
        points = np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)
        return EARTH_DIAMETER / 2 * np.column_stack(points)

    @lazy
    def readings(self) -> tuple[Floats, Floats]:
        """For each coefficient in the user's units, the z whose value it is, and what to add."""
        z, added = np.eye(len(self.z)), np.zeros((len(self.z), 1))
        z[self.intercept :] /= self._scales
        if self.intercept:
            z[0, 1:], added[0] = -(self._centres / self._scales)[:, 0], self.y_centre
        return z, added

    @lazy
    def may_vanish(self) -> Mask:
        """Flags, and terms dependent in all the rows: if sums show no trace, there is none."""
        gram = np.einsum("an,bn->ab", self.z, self.z)[..., None] / len(self.y)
        is_flag = [((term == term.min()) | (term == term.max())).all() for term in self.z]
        return is_flag | (from_sums(gram, gram[0], None)[1][:, 0] <= ABSENT / 100)


def _frame(values: Floats, has_centre: bool) -> tuple[float, float]:
    """A centre and a scale that a few wild values do not move. Scaling by it rounds nothing."""
    some = np.sort(values[:: len(values) // _ROWS_FOR_SCALE + 1])
    centre = float(some[len(some) // 2]) if has_centre else 0.0
    sizes = np.sort(abs(some[some != centre] - centre))
    size = sizes[3 * len(sizes) // 4] if len(sizes) else abs(values - centre).max()
    return centre, float(np.ldexp(1.0, np.frexp(size)[1] - 1)) if size else 1.0


def _check_size(rows: int, terms: int) -> None:
    if rows * terms**2 > MOST_SUMS:
        raise InputError(
            f"{rows:,} rows of {terms} terms need {rows * terms**2:,} sums, and the limit is "
            f"{MOST_SUMS:,}. Use fewer columns or rows, or split the rows with by=."
        )
