"""A new process with an empty compile cache."""

import os
import subprocess
import sys
import tempfile
from functools import partial

from benchmarks.harness import HEADER, Timed, bound, timed

DATA = (
    "import numpy as np; rng = np.random.default_rng(0); x = rng.uniform(size=(ROWS, 2)); "
    "a = x[:, 0]; y = np.sin(6 * a) + 0.3 * rng.normal(size=ROWS)\n"
)
PEER = "from statsmodels.nonparametric.smoothers_lowess import lowess; lowess(y, a)"
# On 400 rows, with the most that each may take as a multiple of the peer.
SMALL = {
    "lowess": (0.5, "nf.lowess(a, y).fitted"),
    "smooth, given a span": (0.5, "nf.smooth(a, y, span=0.3).fitted"),
    "smooth, given a bandwidth": (0.5, "nf.smooth(a, y, bandwidth=0.05).fitted"),
    "smooth, automatic, with a band": (1, "nf.smooth(a, y).interval()"),
    "smooth, 0/1, with a band": (1, "nf.smooth(a, y > 0.5).interval()"),
    "smooth, counts, with a band": (1, "nf.smooth(a, rng.poisson(np.exp(y))).interval()"),
    "smooth, a quantile": (1, "nf.smooth(a, y, quantile=0.9).fitted"),
    "loess with a band": (1, "nf.loess(a, y).interval()"),
    "stl": (1, "nf.stl(np.arange(400), y, period=12).fitted"),
    "smooth, 2 columns, automatic": (2, "nf.smooth(x, y).fitted"),
    "smooth, 2 skewed columns, automatic": (2, "nf.smooth(-np.log(x), y).fitted"),
    "loess, 2 columns, with a band": (2, "nf.loess(x, y).interval()"),
    "varying, automatic": (2, "nf.varying(rng.normal(size=(400, 2)), y, over=x).fitted"),
    "additive, 6 columns, with a band": (
        2,
        "nf.additive(np.c_[x, rng.uniform(size=(400, 4))], y).interval()",
    ),
    "least squares": (0.5, "nf.least_squares(x, y).stderr"),
    "stochastic descent": (0.5, "nf.gradient_descent(x, y, method='stochastic')"),
}
# These compile.
LARGE = {
    "lowess, n = 10,000": (10_000, "nf.lowess(a, y)"),
    "smooth, 2 columns, n = 100,000": (100_000, "nf.smooth(x, y, bandwidth=0.05).fitted"),
    "smooth, 2 columns with sparse tails, n = 100,000": (
        100_000,
        "nf.smooth(np.exp(rng.normal(size=x.shape)), y, bandwidth=0.2).fitted",
    ),
    "loess, 2 columns, n = 10,000": (10_000, "nf.loess(x, y).fitted"),
    "least squares, n = 1,000,000": (1_000_000, "nf.least_squares(x, y).stderr"),
}
LOOP = "for _ in range(20_000): nf.lowess(a, y)"


def process(rows, code, budget, **environment) -> Timed:
    """Python's own bytecode is cached, as after any installation."""
    command = [sys.executable, "-c", DATA.replace("ROWS", str(rows)) + code]
    settings = os.environ | {"NEARFIT_ENGINE": "auto", "PYTHONDONTWRITEBYTECODE": ""} | environment
    start = partial(subprocess.run, command, env=settings, check=True, capture_output=True)
    return timed(start, budget)


def first_run(rows, call, budget):
    with tempfile.TemporaryDirectory() as cache:
        best = process(rows, f"import nearfit as nf; {call}", budget, NUMBA_CACHE_DIR=cache)
        assert not budget or not os.listdir(cache), "a repeated job must not have compiled"
        return best.seconds


def small_jobs():
    for name, (limit, call) in SMALL.items():
        ours, peer = first_run(400, call, 1.0), process(400, PEER, 1.0).seconds
        bound(f"{name}, n = 400, over statsmodels' lowess", ours / peer, limit, "x", ours)


def loop():
    """With a warm cache: the first call of ``timed`` fills it."""
    code = f"import nearfit as nf\n{LOOP}"
    compiled = process(100, code, 1.0, NEARFIT_ENGINE="compiled").seconds
    ours = process(100, code, 1.0).seconds
    bound("20,000 fits of 100 rows, over compiled code alone", ours / compiled, 1.5, "x", ours)


def run():
    print(HEADER)
    small_jobs()
    loop()
    for name, (rows, call) in LARGE.items():
        bound(f"compiling: {name}", first_run(rows, call, 0), 10, " s")
