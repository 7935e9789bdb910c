"""Picks the engine for the data."""

from nearfit.engine.interface import Engine, Window
from nearfit.engine.line.engine import LineEngine
from nearfit.model import Floats


def prepare(x: Floats, window: Window, n_jobs: int | None) -> Engine:
    """The quickest exact engine for rows of shape (n, d)."""
    if x.shape[1] == 1:
        return LineEngine(x[:, 0], window, n_jobs)
    from nearfit.engine.space.engine import SpaceEngine

    return SpaceEngine(x, window, n_jobs)
