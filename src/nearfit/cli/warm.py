"""``nearfit warm``: compiles everything, by running a job down each path."""

import logging
import warnings
from collections.abc import Callable

import numpy as np

import nearfit as nf
from nearfit.cli.messages import say
from nearfit.compiler.cache import folders, unsaved
from nearfit.compiler.switch import SWITCH
from nearfit.errors import FitWarning, InputError
from nearfit.linear.rows import COPIED_BYTES
from nearfit.model import Floats


def warm() -> None:
    if SWITCH.is_barred:
        raise InputError("Compiling is turned off. Unset NUMBA_DISABLE_JIT and NEARFIT_ENGINE.")
    SWITCH.turn_on()
    logging.getLogger("nearfit").setLevel(logging.ERROR)  # no need to announce the compiling
    for number, (name, job) in enumerate(JOBS.items(), start=1):
        say(f"Compiling {number} of {len(JOBS)}: {name}")
        with warnings.catch_warnings(action="ignore", category=FitWarning):
            job()
        if unsaved:
            raise InputError(
                f"Compiled code cannot be saved in {' or '.join(map(str, folders()))}. "
                "Set NUMBA_CACHE_DIR to a folder with room that you can write to."
            )
    kept = [str(folder) for folder in folders() if any(folder.glob("*.code"))]
    say(f"Everything is compiled, in {' and '.join(kept)}")


def _data(rows: int, columns: int) -> tuple[Floats, Floats]:
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(rows, columns))
    return x, np.sin(6 * x[:, 0]) + rng.normal(size=rows)


def _one_column() -> None:
    x, y = _data(1000, 1)
    nf.smooth(x.round(2), y, bandwidth=0.001).predict([5.0])  # ties, and the QR fallback
    nf.smooth(x, y).interval()
    nf.lowess(x, y, delta=0.01)
    nf.lowess(x[:100], y[:100])
    nf.lowess(x, y, by=np.arange(1000) // 10)


def _several_columns() -> None:
    x, y = _data(2000, 2)
    nf.smooth(x.round(1), y, span=0.01).interval()
    nf.smooth(x, y, bandwidth=0.1).interval()


def _loess() -> None:
    for columns in 1, 2:
        nf.loess(*_data(300, columns)).interval()


def _streams() -> None:
    for columns in 1, 2, 3:
        x, y = _data(300, columns)
        nf.SmoothStream(bandwidth=0.2).update(x, y).fit().predict(x)


def _least_squares() -> None:
    x, y = _data(COPIED_BYTES // 64 + 1, 8)
    nf.least_squares(x, y).predict(x)
    nf.least_squares(x[:, :1] + 1e-6 * x, y)  # nearly collinear, so by QR
    nf.gradient_descent(x[:100], y[:100], method="stochastic")


JOBS: dict[str, Callable[[], None]] = {
    "one column": _one_column,
    "several columns": _several_columns,
    "loess": _loess,
    "streams": _streams,
    "least squares": _least_squares,
}
