"""Groups, many responses, dataframes and estimators."""

import numpy as np
import pandas as pd
import polars as pl

import nearfit as nf
from benchmarks import harness
from benchmarks.harness import Timed, bound, compare, timed, wavy
from nearfit.estimators import LeastSquaresRegressor, LocalRegressor


def run():
    print(harness.HEADER)
    groups()
    responses()
    overheads()


def groups(count=10_000, size=100):
    from benchmarks.peers import fastlowess, statsmodels

    x, y = wavy("even", count * size)
    labels = np.random.default_rng(0).permutation(count * size) % count
    frame = pd.DataFrame({"x": x, "y": y, "site": pd.Series(labels).map("site {:05}".format)})
    order = np.argsort(labels, kind="stable")
    xs, ys = x[order].reshape(count, size), y[order].reshape(count, size)

    ours = timed(lambda: nf.lowess("x", "y", data=frame, by="site", span=0.5).fitted)
    ours = Timed(ours.seconds, ours.result.to_numpy()[order])
    job = f"lowess by group, {count:,} shuffled groups of {size}"
    few = frame[labels < count // 50]
    peer = timed(lambda: statsmodels.lowess_by_group(few, span=0.5))
    peer = Timed(50 * peer.seconds, peer.result, scaled=True)
    compare(job, ours, {"pandas groupby with statsmodels": peer}, 10)
    peer = timed(lambda: fastlowess.lowess_each(xs, ys, span=0.5))
    compare("the same", ours, {"a loop over fastlowess, already split": peer}, 2)


def responses(count=1_000, size=1_000):
    x, y = wavy("even", size)
    y = y[:, None] + np.random.default_rng(1).normal(size=(size, count))
    columns = y.T.copy()
    for name, fit in {
        "smooth, span 0.3": lambda y: nf.smooth(x, y, span=0.3),
        "smooth, bandwidth 0.3": lambda y: nf.smooth(x, y, bandwidth=0.3),
        "lowess": lambda y: nf.lowess(x, y),
        "loess": lambda y: nf.loess(x, y),
        "least squares": lambda y: nf.least_squares(x, y),
        "polynomial, degree 5": lambda y: nf.polynomial(x, y, degree=5),
    }.items():
        ours = timed(lambda fit=fit: fit(y).fitted.T, 0.3)
        loop = timed(lambda fit=fit: [fit(column).fitted for column in columns], 0.3)
        compare(f"{count:,} responses of {size:,} rows: {name}", ours, {"our own loop": loop}, 5)


def overheads(size=100_000):
    x, y = wavy("even", size)
    columns = {"x": x, "y": y}
    _overhead(
        f"smooth, n = {size:,}",
        lambda *names, **data: nf.smooth(*names or (x, y), span=0.3, **data).fitted,
        "x",
        columns,
        lambda: LocalRegressor(span=0.3).fit(x[:, None], y).fit_.fitted,
    )
    wide, y = wavy("even", size, columns=10)
    names = [f"x{column}" for column in range(10)]
    _overhead(
        f"least squares, {size:,} x 10",
        lambda *names, **data: nf.least_squares(*names or (wide, y), **data).coef,
        names,
        dict(zip(names, wide.T.copy(), strict=True)) | {"y": y},
        lambda: LeastSquaresRegressor().fit(wide, y).coef_,
    )


def _overhead(job, fit, x_names, columns, estimator):
    """Each interface's time as a multiple of the array call's, measured in turns."""
    in_pandas, in_polars = pd.DataFrame(columns), pl.DataFrame(columns)
    calls = {
        "arrays": fit,
        "pandas": lambda: fit(x_names, "y", data=in_pandas),
        "polars": lambda: fit(x_names, "y", data=in_polars),
        "estimator": estimator,
    }
    rounds = [{name: timed(call, 0.1).seconds for name, call in calls.items()} for _ in range(5)]
    best = {name: min(times[name] for times in rounds) for name in calls}
    for name in ("pandas", "polars", "estimator"):
        bound(f"{job}: {name} over arrays", best[name] / best["arrays"], 1.15, seconds=best[name])
