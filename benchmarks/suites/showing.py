"""Showing a fit whose windows grow with its rows: the time for four times as many."""

import io
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import nearfit as nf
from benchmarks.harness import HEADER, bound, wavy

MOST_GROWTH = 6  # linear work grows 4 times, and quadratic 16
JOBS = {  # the call, the columns, and the larger number of rows
    "Span 0.1": (partial(nf.smooth, span=0.1), 2, 200_000),
    "Span 0.2": (partial(nf.smooth, span=0.2), 5, 44_000),
    "Robust, span 0.1": (partial(nf.smooth, span=0.1, robust=True), 2, 60_000),
    "Direct loess, span 0.1": (partial(nf.loess, span=0.1, surface="direct"), 2, 60_000),
    "A label, span 0.1": (
        lambda x, y: nf.smooth(x.assign(kind=_halves(y)), y, span=0.1),
        2,
        60_000,
    ),
    "Two groups, span 0.1": (lambda x, y: nf.smooth(x, y, by=_halves(y), span=0.1), 2, 120_000),
}


def _halves(y):
    return pd.Categorical(np.arange(len(y)) % 2)


def plot(fit, kind):
    figure = Figure()
    fit.plot(figure, kind=kind)
    figure.savefig(io.BytesIO())


def save(fit):
    with tempfile.TemporaryDirectory() as folder:
        fit.save(Path(folder, "fit.nearfit"))


def band(fit):
    points = {name: values[:5] for name, values in fit.x_columns.items()}
    fit.interval(points, **{"by": 0} if hasattr(fit, "groups") else {})


def pictures_and_file(fit):
    plot(fit, "fit")
    plot(fit, "diagnostics")
    save(fit)


STEPS = {
    "summary": lambda fit: fit.summary(),
    "band at 5 points": band,
    "plots, file": pictures_and_file,
}


def measure(method, columns, rows):
    """The steps run in turn on one fit, so each is timed with what those before it left."""
    x, y = wavy("even", rows, columns)
    fit, seconds = method(pd.DataFrame(x).add_prefix("x"), y), []
    for step in STEPS.values():
        start = time.perf_counter()
        step(fit)
        seconds.append(time.perf_counter() - start)
    return seconds


def run():
    print(HEADER)
    for name, (method, columns, rows) in JOBS.items():
        measure(method, columns, 2_000)  # to compile
        few, many = measure(method, columns, rows // 4), measure(method, columns, rows)
        for step, before, after in zip(STEPS, np.cumsum(few), np.cumsum(many), strict=True):
            job = f"{name}, {columns} columns, {rows:,} rows: up to the {step}"
            bound(job, after / before, MOST_GROWTH, seconds=after)
