"""How the size of the noise changes along x."""

import numpy as np

from nearfit.methods.average.pooling import Pool
from nearfit.model import Floats

ROUNDING = 1e-24  # variances below it, for y of size 1, are all alike
_REACH = 1.1  # times rows^(-1/3), as a share of the sites
# A trend, and local changes, are ignored up to this many times what chance gives. Less would let
# a stretch that happens to be quiet narrow its band and its windows.
_TREND_DOUBT, _LOCAL_DOUBT = 4.0, 1.5


def noise_profile(squares: Floats, freedom: Floats, along: Floats | None) -> Floats:
    """The variance at each site: a trend ``along`` x (None on a circle), and local changes.

    Each is drawn towards a common level as far as chance explains it.
    """
    total = float(freedom.sum())
    pooled = float(squares.sum()) / total
    if not pooled > ROUNDING:
        return np.full(len(squares), ROUNDING)
    shape = 1.0 if along is None else _trend(squares / pooled, freedom, along)
    relative = squares / shape
    relative *= total / relative.sum()
    reach = _REACH * len(squares) * total ** (-1 / 3)
    seen, expected = Pool(np.array([relative, freedom]), along is None).near(reach)
    logs = np.log((np.maximum(seen, 0) + 0.5) / (expected + 0.5))
    logs -= logs.sum() / len(logs)
    relative -= freedom
    kurtosis = max(float(relative @ relative) / total, 2.0)
    chance = kurtosis * (2 / 3) / float(expected.sum())  # a triangle's squares sum to 2/3 of it
    doubt = _LOCAL_DOUBT * chance * len(logs) ** 2 / (logs @ logs + 1e-300)
    shape = shape * np.exp(logs * max(1 - doubt, 0))
    return shape * (float((squares / shape).sum()) / total)


def _trend(squares: Floats, freedom: Floats, along: Floats) -> Floats | float:
    """A variance whose log is straight, by Newton's method on the likelihood."""
    total = freedom.sum()
    along = along - along @ freedom / total
    slope, spread = 0.0, along**2 @ freedom / total
    if not spread:
        return 1.0
    for step in range(3):
        shares = squares * np.exp(-slope * along) if step else squares
        shares = shares / shares.sum()
        slope += min(max(shares @ along / spread, -1.5), 1.5)
    misfit = (shares - freedom / total) * along
    chance = max(misfit @ misfit / spread**2, 2 / (total * spread))
    return np.exp(along * (slope * max(1 - _TREND_DOUBT * chance / (slope**2 + 1e-300), 0)))


def freedom_left(rows: Floats, leverage: Floats) -> Floats:
    """Each site's degrees of freedom in the residuals: a little under, for narrow windows."""
    return rows - 1 + (1 - leverage) ** 2 * (1 + 0.75 * leverage)
