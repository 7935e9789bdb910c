"""Cleveland's (1979) weight functions and their cut-offs, in plain NumPy."""

import numpy as np

from nearfit.model import Floats

MEDIANS_TO_ZERO_WEIGHT = 6.0  # 4 standard deviations of normal noise
FULL_WEIGHT, NO_WEIGHT = 0.001, 0.999  # as shares of the distance at which weights reach 0
LEAST_SD = 0.001  # of the range of x; a narrower window fits no slope, and gives its mean
ROUNDING = 1e-12  # of the size of y: residuals under it say nothing of outliers


def tricube(distances: Floats) -> Floats:
    base = 1 - distances * distances * distances
    return _cut_off(base * base * base, distances)


def bisquare(distances: Floats) -> Floats:
    return _cut_off(np.square(1 - np.square(np.minimum(distances, 1))), distances)


def _cut_off(weights: Floats, distances: Floats) -> Floats:
    weights[distances <= FULL_WEIGHT] = 1.0
    weights[distances > NO_WEIGHT] = 0.0
    return weights
