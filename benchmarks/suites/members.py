"""Every method and member on log-normal x, at 100 / 10,000 / 1,000,000 rows.

Times are in milliseconds. Each member is timed on a new fit, except "one query", which is a repeat.
"""

import io
import tempfile
import time
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

import nearfit as nf
from benchmarks.harness import timed, wavy

ROWS = 100, 10_000, 1_000_000
METHODS = {  # the call, its columns, and the most rows for which it is near-linear
    "smooth, automatic": (nf.smooth, 1, 10**6),
    "smooth, bandwidth 0.1": (partial(nf.smooth, bandwidth=0.1), 1, 10**6),
    "smooth, span 0.001, robust": (partial(nf.smooth, span=0.001, robust=True), 1, 10**6),
    "lowess": (nf.lowess, 1, 10**6),
    "loess": (nf.loess, 1, 10**6),
    "smooth, 2 columns, bandwidth 0.2": (partial(nf.smooth, bandwidth=0.2), 2, 10**6),
    "loess, 2 columns": (nf.loess, 2, 10**6),
    "smooth, 5 columns, span 0.2": (partial(nf.smooth, span=0.2), 5, 10**4),
    "least squares, 20 columns": (nf.least_squares, 20, 10**6),
    "polynomial, automatic": (nf.polynomial, 1, 10**6),
    "batch descent, 20 columns": (nf.gradient_descent, 20, 10**6),
}


def plot(fit, _queries):
    figure = Figure()
    fit.plot(figure)
    figure.savefig(io.BytesIO())


def save_and_load(fit, _queries):
    with tempfile.TemporaryDirectory() as folder:
        fit.save(Path(folder, "fit.nearfit"))
        nf.load(Path(folder, "fit.nearfit"))


MEMBERS = {
    "1,000 queries": lambda fit, queries: fit.predict(queries),
    "Their slopes": lambda fit, queries: fit.derivative(queries),
    "Their band": lambda fit, queries: fit.interval(queries),
    "Summary": lambda fit, _queries: fit.summary(),
    "Plot": plot,
    "Save and load": save_and_load,
}


def measure(method, columns, rows):
    x, y = wavy("lognormal", rows, columns)
    queries = wavy("lognormal", 1000, columns, seed=1)[0]
    made = timed(lambda: (fit := method(x, y), fit.fitted)[0], 0.1)
    seconds = [made.seconds, timed(lambda: made.result.predict(queries[:1]), 0.01).seconds]
    for name, member in MEMBERS.items():
        if name == "Their slopes" and not hasattr(made.result, "derivative"):
            seconds.append(0.0)
            continue
        tries = []
        for _ in range(1 if rows == ROWS[-1] else 2):  # the first may compile
            fit = method(x, y)
            start = time.perf_counter()
            member(fit, queries)
            tries.append(time.perf_counter() - start)
        seconds.append(min(tries))
    return seconds


def run():
    print(__doc__.splitlines()[2] + "\n")
    print("| Method | Fit | One query | " + " | ".join(MEMBERS) + " |")
    print("|---|" + "--:|" * (2 + len(MEMBERS)))
    for name, (method, columns, most) in METHODS.items():
        table = [measure(method, columns, rows) for rows in ROWS if rows <= most]
        cells = [
            " / ".join(f"{float(f'{1e3 * seconds:.2g}'):g}" for seconds in column if seconds)
            for column in zip(*table, strict=True)
        ]
        print(f"| {name} | " + " | ".join(cells) + " |", flush=True)
