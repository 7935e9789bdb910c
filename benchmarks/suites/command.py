"""The command line, from a new process to a written file."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import harness
from benchmarks.harness import Timed

ROWS = 1_000_000
NEARFIT = ["-m", "nearfit"]
HEAVY = {"numpy", "scipy", "numba", "duckdb", "matplotlib", "narwhals", "pandas"}

LOWESS_SCRIPT = """
import pandas as pd
from statsmodels.nonparametric.smoothers_lowess import lowess
table = pd.read_csv("in.csv")
delta = 0.01 * (table.x.max() - table.x.min())
table["fitted"] = lowess(table.y, table.x, frac=2 / 3, it=3, delta=delta, return_sorted=False)
table.to_csv("peer.csv", index=False)
"""
OLS_SCRIPT = """
import pandas as pd, statsmodels.api as sm
table = pd.read_csv("in.csv")
print(sm.OLS(table.y, sm.add_constant(table.x)).fit().summary())
"""


def python(folder, *words):
    command, as_for_users = [sys.executable, *words], os.environ | {"NEARFIT_ENGINE": "auto"}
    return subprocess.run(command, cwd=folder, env=as_for_users, capture_output=True, check=True)


def timed(folder, words, output=None):
    seconds = harness.timed(lambda: python(folder, *words), budget=0.5).seconds
    return Timed(seconds, output and pd.read_csv(Path(folder, output)).fitted.to_numpy())


def smoothing(folder, x):
    peer = timed(folder, ["-c", LOWESS_SCRIPT], "peer.csv")
    smooth = [*NEARFIT, "smooth", "in.csv", "--x", "x", "--y", "y", "-o", "out.csv"]
    for job, options, is_same_fit in (
        ("lowess, delta 1%", ["--method", "lowess", "--delta", str(0.01 * np.ptp(x))], True),
        ("lowess, exact", ["--method", "lowess"], True),
        ("span 0.1", ["--span", "0.1"], False),
        ("automatic", [], False),
    ):
        ours = timed(folder, smooth + options, "out.csv" if is_same_fit else None)
        peers = {"pandas and statsmodels lowess, delta 1%": peer}
        harness.compare(f"`nearfit smooth`, {ROWS:,} rows, {job}", ours, peers, target=3)


def run():
    print(harness.HEADER)
    with tempfile.TemporaryDirectory() as folder:
        x, y = harness.wavy("even", ROWS)
        pd.DataFrame({"x": x, "y": y}).to_csv(Path(folder, "in.csv"), index=False)
        smoothing(folder, x)
        ours = timed(folder, [*NEARFIT, "fit", "in.csv", "--y", "y"])
        peers = {"pandas and statsmodels OLS": timed(folder, ["-c", OLS_SCRIPT])}
        harness.compare(f"`nearfit fit`, {ROWS:,} rows", ours, peers)
        log = python(folder, "-X", "importtime", *NEARFIT, "--help").stderr.decode()
        heavy = HEAVY & {line.rpartition("|")[2].strip() for line in log.splitlines()}
        seconds = timed(folder, [*NEARFIT, "--help"]).seconds
        harness.bound("`nearfit --help`, heavy imports", len(heavy), 0, "", seconds)
