"""A new process: the first run ever, which compiles, and later ones."""

import os
import subprocess
import sys
import tempfile

from benchmarks.harness import HEADER, bound, timed

DATA = (
    "import numpy as np; rng = np.random.default_rng(0); "
    "x = rng.uniform(size=(ROWS, 2)); a = x[:, 0]; y = np.sin(6 * a) + rng.normal(size=ROWS); "
)
FIRST_RUNS = {
    "lowess, n = 100": (100, "nf.lowess(a, y)"),
    "lowess, n = 10,000": (10_000, "nf.lowess(a, y)"),
    "smooth, automatic, with a band": (1000, "nf.smooth(a, y).interval()"),
    "smooth, 2 columns, span": (1000, "nf.smooth(x, y, span=0.3).fitted"),
    "smooth, 2 columns, bandwidth": (100_000, "nf.smooth(x, y, bandwidth=0.05).fitted"),
    "smooth, 2 columns, with sparse tails": (
        100_000,
        "nf.smooth(np.exp(rng.normal(size=x.shape)), y, bandwidth=0.2).fitted",
    ),
    "loess": (1000, "nf.loess(a, y).fitted"),
    "loess, 2 columns": (1000, "nf.loess(x, y).fitted"),
    "least squares, n = 1,000,000": (1_000_000, "nf.least_squares(x, y).stderr"),
    "polynomial, n = 1,000,000": (1_000_000, "nf.polynomial(a, y)"),
    "stochastic descent": (1000, "nf.gradient_descent(x, y, method='stochastic')"),
}


def process(rows, code, **environment):
    script = DATA.replace("ROWS", str(rows)) + code
    command = [sys.executable, "-c", script]
    subprocess.run(command, env=os.environ | environment, check=True, capture_output=True)


def first_run(rows, call):
    with tempfile.TemporaryDirectory() as cache:
        code = f"import nearfit as nf; {call}"
        return timed(lambda: process(rows, code, NUMBA_CACHE_DIR=cache), budget=0)


def run():
    print(HEADER)
    ours = timed(lambda: process(100, "import nearfit as nf; nf.lowess(a, y)"), 12)
    peer = timed(
        lambda: process(
            100, "from statsmodels.nonparametric.smoothers_lowess import lowess; lowess(y, a)"
        ),
        3,
    )
    job = "import and a small lowess, over statsmodels"
    bound(job, ours.seconds / peer.seconds, 1.5, "x", ours.seconds)
    for name, (rows, call) in FIRST_RUNS.items():
        bound(f"first run ever: {name}", first_run(rows, call).seconds, 10, " s")
