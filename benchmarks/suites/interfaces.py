"""Each method through a dataframe, an estimator and the command, over the same call on arrays."""

import io
import tempfile
import time
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd

import nearfit as nf
from benchmarks.harness import duration, timed, wavy
from nearfit import estimators
from nearfit.cli import commands, main

SMALL = 300
BUDGET = 0.2  # seconds for each cell of the table


class Job(NamedTuple):
    function: str
    command: str
    estimator: type | None
    large: int
    shape: str
    columns: int = 1
    options: tuple = ()


LOCAL, LINEAR = estimators.LocalRegressor, estimators.LeastSquaresRegressor
JOBS = {
    "smooth": Job("smooth", "smooth", LOCAL, 200_000, "lognormal"),
    "binomial": Job("smooth", "smooth", estimators.LocalClassifier, 200_000, "tied"),
    "quantile": Job("smooth", "smooth", LOCAL, 50_000, "lognormal", 1, (("quantile", 0.9),)),
    "lowess": Job("lowess", "smooth --method lowess", None, 200_000, "tied"),
    "loess": Job("loess", "smooth --method loess", estimators.LoessRegressor, 200_000, "lognormal"),
    "additive": Job("additive", "additive", estimators.AdditiveRegressor, 50_000, "tied", 3),
    "varying": Job("varying", "varying --over t", None, 20_000, "lognormal", 2, (("span", 0.2),)),
    "stl": Job("stl", "stl", None, 100_000, "lognormal", 1, (("period", 24),)),
    "least squares": Job("least_squares", "fit", LINEAR, 200_000, "lognormal", 8),
}


def table_for(name, job, rows):
    x, y = wavy(job.shape, rows, job.columns)
    if name == "stl":  # its x must be regular, so y takes the shape
        x, y = np.arange(float(rows)), x + np.sin(np.arange(rows) * np.pi / 12)
    frame = pd.DataFrame(x).add_prefix("x")
    return frame.assign(y=1.0 * (y > 0.3) if name == "binomial" else y, t=np.arange(rows) // 3.0)


def by_command(words):
    """The best time that the command spends in the library's fit, and the best in all."""
    fit_data, inside = commands.fit_data, []

    def clocked(*arguments, **options):
        start = time.perf_counter()
        fit = fit_data(*arguments, **options)
        _ = fit.fitted
        inside.append(time.perf_counter() - start)
        return fit

    with patch.object(commands, "fit_data", clocked), redirect_stdout(io.StringIO()):
        whole = timed(partial(main, words), BUDGET)
    if whole.result:
        raise RuntimeError(f"nearfit {' '.join(words)} failed.")
    return min(inside), whole.seconds


def row(name, job, rows, folder):
    frame, options = table_for(name, job, rows), dict(job.options)
    names, function = list(frame.columns[: job.columns]), getattr(nf, job.function)
    x, y = np.ascontiguousarray(frame[names]), frame.y.to_numpy()
    over = ({"over": frame.t.to_numpy()}, {"over": "t"}) if name == "varying" else ({}, {})
    arrays = timed(lambda: function(x, y, **options, **over[0]).fitted, BUDGET).seconds
    named = timed(lambda: function(names, "y", data=frame, **options, **over[1]).fitted, BUDGET)
    estimator = job.estimator and timed(lambda: job.estimator(**options).fit(x, y), BUDGET).seconds
    source, output = (str(Path(folder, file)) for file in ("in.parquet", "out.parquet"))
    frame.to_parquet(source)
    words = [*job.command.split(), "--y", "y", "--x", *names, "-o", output, "--quiet", source]
    command, whole = by_command(words + [f"--{option}={value}" for option, value in job.options])
    ratios = (f"{one / arrays:.2f}x" if one else "" for one in (named.seconds, estimator, command))
    return f"{name}, {rows:,} rows, {job.shape}", duration(arrays), *ratios, duration(whole)


def run():
    print("| Job | Arrays | pandas | Estimator's `fit` | Command's fit | Command, with Parquet |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name, job in JOBS.items():
            for rows in SMALL, job.large:
                print("| " + " | ".join(row(name, job, rows, folder)) + " |", flush=True)
