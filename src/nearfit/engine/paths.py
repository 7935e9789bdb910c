"""Picks the engine for the data."""

import numpy as np

from nearfit.engine.columns import MOST_FLAGS, classify
from nearfit.engine.interface import Engine, Window
from nearfit.engine.line.engine import LineEngine
from nearfit.model import Floats


def prepare(x: Floats, window: Window, n_jobs: int | None, whole: bool = False) -> Engine:
    """The quickest exact engine for rows of shape (n, d). With ``whole``, every term is kept."""
    if x.shape[1] == 1:
        return LineEngine(x[:, 0], window, n_jobs)
    from nearfit.engine.space.cells import CellEngine
    from nearfit.engine.space.engine import SpaceEngine

    if not (whole or window.sphere or np.inf in window.scale):
        columns = classify(x)
        if columns.can_shrink and len(columns.flags) <= MOST_FLAGS:
            return CellEngine(x, window, columns, n_jobs)
    return SpaceEngine(x, window, n_jobs)
