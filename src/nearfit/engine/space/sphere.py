"""Great-circle distances. Points on a sphere are held in three columns, and chords become arcs.

An arc is never shorter than its chord, so whatever a tree rules out by chords is rightly left out.
"""

import numpy as np

from nearfit.compiler.jit import inlined
from nearfit.compiler.lanes import Lanes, any_lane, minimum, splat, sqrt
from nearfit.model import Floats

_SERIES_TERMS, _SERIES_RANGE = 8, 0.01  # of arcsin(s)² in s², to rounding


def arcs(chords: Floats, diameter: float) -> Floats:
    return diameter * np.arcsin(np.minimum(chords / diameter, 1.0))


@inlined
def squared_arc(squared_chord: Lanes, squared_diameter: float) -> Lanes:
    square, factor = minimum(squared_chord * (1 / squared_diameter), splat(1.0)), squared_diameter
    while any_lane(square > _SERIES_RANGE):  # halve the angle
        square, factor = square / (2.0 + 2.0 * sqrt(1.0 - square)), 4 * factor
    series = splat(1.0)
    for n in range(_SERIES_TERMS - 1, 0, -1):
        series = 1.0 + series * square * (2 * n * n / ((n + 1) * (2 * n + 1)))
    return series * square * factor
