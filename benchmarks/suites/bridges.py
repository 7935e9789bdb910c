"""Inside other libraries.

The same call with and without nearfit.compat, and xarray's apply_ufunc over a peer for each cell.
"""

# ruff: noqa: B023 (each lambda is called within its own turn of the loop)
from importlib.util import find_spec

import numpy as np
import pandas as pd
import plotly.express as px
import seaborn as sns
import skmisc.loess
import xarray as xr
from matplotlib.figure import Figure
from plotnine import aes, geom_smooth, ggplot
from scipy.interpolate import make_smoothing_spline
from statsmodels.nonparametric import smoothers_lowess
from statsmodels.nonparametric.kernel_regression import KernelReg

import nearfit as nf
from benchmarks.harness import HEADER, Timed, compare, timed, wavy
from benchmarks.peers import fastlowess

STEPS = 480


def run():
    print(HEADER)
    callers()
    cubes()


def both_ways(job, original, call):
    with nf.compat.install():
        call()
        ours = timed(call, 0.5)
    compare(job, ours, {original: timed(call, 0.3)})


def callers():
    def loess(x, y):
        model = skmisc.loess.loess(x, y, span=0.3)
        model.fit()
        return model.outputs.fitted_values

    def regplot():
        return sns.regplot(x=x, y=y, lowess=True, ax=Figure().subplots()).lines[0].get_ydata()

    def plotnine():
        plot = ggplot(pd.DataFrame({"x": x, "y": y}), aes("x", "y")) + geom_smooth(method="loess")
        plot.draw()
        return plot._build_objs.layers[0].data.y.to_numpy()

    for rows in (100, 5000):
        x, y = wavy("even", rows)
        both_ways(f"lowess, {rows:,} rows", "statsmodels", lambda: smoothers_lowess.lowess(y, x))
        both_ways(f"loess, {rows:,} rows", "scikit-misc", lambda: loess(x, y))
    both_ways("seaborn's regplot, 5,000 rows", "statsmodels", regplot)
    both_ways(
        "plotly's trendline, 5,000 rows",
        "statsmodels",
        lambda: px.scatter(x=x, y=y, trendline="lowess").data[1].y,
    )
    both_ways("plotnine's loess, 5,000 rows", "scikit-misc", plotnine)
    if find_spec("scanpy") is None:
        return print("| scanpy is not installed | | | | | | |")
    import scanpy
    from scipy.sparse import csr_matrix

    rng = np.random.default_rng(0)
    counts = csr_matrix(rng.poisson(rng.lognormal(-1, 1.5, 20_000), (600, 20_000)), dtype="f4")
    cells = scanpy.AnnData(counts, pd.DataFrame({"batch": list("abc") * 200}).rename(index=str))
    options = {"flavor": "seurat_v3", "batch_key": "batch", "inplace": False}
    return both_ways(
        "scanpy's seurat_v3, 20,000 genes, 3 batches",
        "scikit-misc",
        lambda: scanpy.pp.highly_variable_genes(cells, **options).variances_norm.to_numpy(),
    )


def each_cell(peer, cube, cells):
    """A peer on the first cells, with its time scaled to all of them."""

    def series(y):
        known, fitted = ~np.isnan(y), y.copy()
        fitted[known] = peer(np.flatnonzero(known) * 1.0, y[known])
        return fitted

    core = {"input_core_dims": [["time"]], "output_core_dims": [["time"]], "vectorize": True}
    found = timed(lambda: xr.apply_ufunc(series, cube[:cells], **core), 0.2)
    return Timed(found.seconds * len(cube) / cells, np.nan_to_num(found.result), scaled=True)


def cubes():
    jobs = [
        (
            "lowess",
            3000,
            nf.lowess,
            {"span": 0.2},
            {
                "statsmodels": (lambda x, y: smoothers_lowess.lowess(y, x, 0.2)[:, 1], 10),
                "fastlowess": (lambda x, y: fastlowess.lowess(x, y, 0.2, parallel=False), 100),
            },
        ),
        (
            "a bandwidth",
            10_000,
            nf.smooth,
            {"bandwidth": 6},
            {
                "statsmodels": (lambda x, y: KernelReg(y, x, "c", bw=[6]).fit()[0], 3),
            },
        ),
        (
            "automatic",
            300,
            nf.smooth,
            {},
            {
                "SciPy's GCV spline": (lambda x, y: make_smoothing_spline(x, y)(x), 3),
            },
        ),
    ]
    rng = np.random.default_rng(0)
    for name, cells, function, options, peers in jobs:
        for gaps in (0, 0.1):
            values = np.sin(np.arange(STEPS) / 20) + rng.normal(0, 0.3, (cells, STEPS))
            values[rng.random(values.shape) < gaps] = np.nan
            cube = xr.DataArray(values, dims=("cell", "time"))
            function("time", cube[:150], **options)
            ours = timed(lambda: function("time", cube, **options).fitted, 0)
            compare(
                f"xarray, {name}, {cells:,} cells of {STEPS}, {'own' if gaps else 'no'} gaps",
                Timed(ours.seconds, np.nan_to_num(ours.result) if options else None),
                {peer: each_cell(call, cube, some) for peer, (call, some) in peers.items()},
            )
