"""Real callers under compat.install(), with the originals present and absent."""

import subprocess
import sys
import warnings
from contextlib import contextmanager
from types import ModuleType

import numpy as np
import pandas as pd
import plotly.express as px
import pytest
import seaborn as sns
import statsmodels.api as sm
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from plotnine import aes, geom_smooth, ggplot

import nearfit as nf
from nearfit import compat

NO_SKMISC = "scikit-misc is in the bench extra"


@contextmanager
def absent(*packages):
    with pytest.MonkeyPatch.context() as patch:
        for name in {*packages, *(n for n in sys.modules if n.partition(".")[0] in packages)}:
            patch.setitem(sys.modules, name, None)
        yield


@pytest.fixture
def data(rng):
    x = rng.lognormal(0, 2, 200)
    return pd.DataFrame({"x": x, "y": np.sin(np.log(x)) + rng.normal(0, 0.2, 200)})


def regplot(data):
    return sns.regplot(data, x="x", y="y", lowess=True, ax=Figure().subplots()).lines[0].get_ydata()


def trendline(data):
    return px.scatter(data, "x", "y", trendline="lowess", trendline_options={"frac": 0.3}).data[1].y


def smooth_layer(data, **settings):
    plot = ggplot(data, aes("x", "y")) + geom_smooth(method_args={}, **settings)
    plot.draw()
    return plot._build_objs.layers[0].data


def plotnine_lowess(data):
    return smooth_layer(data, method="lowess", se=False).y


@pytest.mark.parametrize("caller", [regplot, trendline, plotnine_lowess])
@pytest.mark.parametrize("hidden", [(), ("statsmodels",)], ids=["present", "absent"])
def test_callers_of_lowess(data, caller, hidden):
    theirs = caller(data)
    with absent(*hidden), compat.install():
        ours, tiny = caller(data), caller(data.assign(x=data.x * 1e-9))
    assert_allclose(ours, theirs, atol=1e-6)
    assert_allclose(tiny, ours, atol=1e-6)  # which statsmodels fails, so it was not called
    assert not np.allclose(caller(data.assign(x=data.x * 1e-9)), theirs, atol=1e-3)


def test_plotnine_loess_matches(data):
    pytest.importorskip("skmisc", reason=NO_SKMISC)
    theirs = smooth_layer(data, method="loess")
    with compat.install():
        ours = smooth_layer(data, method="loess")
    assert_allclose(ours.y, theirs.y, atol=1e-8)
    assert_allclose(ours.se, theirs.se, rtol=0.01)  # its statistics are approximate


def test_plotnine_loess_without_scikit_misc(data):
    with absent("skmisc"), compat.install():
        drawn = smooth_layer(data, method="loess", span=0.5, level=0.9)
    band = nf.loess(data.x, data.y, span=0.5).interval(drawn.x.to_numpy(), 0.9)
    assert_allclose(drawn[["y", "ymin", "ymax"]].T, [band.fit, band.lower, band.upper], atol=1e-8)


def variable_genes(rng, log_mean):
    """Poisson counts in three batches, of which the first 20 genes are overdispersed."""
    scanpy = pytest.importorskip("scanpy", reason="scanpy is too heavy for the dev extra")
    means = np.tile(rng.lognormal(log_mean, 1.5, 3000), (300, 1))
    means[:, :20] = 0.5 * rng.gamma(0.2, 5, (300, 20))
    batches = pd.DataFrame({"batch": np.repeat(list("abc"), [200, 70, 30])}).rename(index=str)
    cells = scanpy.AnnData(rng.poisson(means).astype(np.float32), batches)
    options = {"flavor": "seurat_v3", "batch_key": "batch", "n_top_genes": 50, "inplace": False}
    return lambda: scanpy.pp.highly_variable_genes(cells, **options)


def test_scanpy_matches(rng):
    pytest.importorskip("skmisc", reason=NO_SKMISC)
    find = variable_genes(rng, 0)
    theirs = find()
    with compat.install():
        ours = find()
    assert_allclose(ours.variances_norm, theirs.variances_norm, rtol=1e-8)
    assert ours.highly_variable.equals(theirs.highly_variable)


@pytest.mark.parametrize("hidden", [(), ("skmisc",)], ids=["as installed", "absent"])
def test_scanpy_on_heavily_tied_counts(rng, hidden):
    find = variable_genes(rng, -4.5)
    with absent(*hidden), compat.install(), warnings.catch_warnings():
        warnings.simplefilter("ignore", nf.FitWarning)
        genes = find()
    assert genes.highly_variable[:20].all()
    assert np.isfinite(genes.variances_norm).all()
    assert genes.variances_norm[20:][genes.means[20:] > 0.1].median() == pytest.approx(1, abs=0.1)


def test_the_last_to_end_restores_the_originals(monkeypatch):
    original, library = sm.nonparametric.lowess, ModuleType("library")
    library.lowess, library.kept = original, original
    monkeypatch.setitem(sys.modules, "library", library)
    with pytest.raises(KeyError), compat.install():
        inner = compat.install()
        inner.uninstall()
        inner.uninstall()
        assert sm.nonparametric.lowess is library.lowess is compat.lowess
        assert library.kept is original
        raise KeyError
    assert sm.nonparametric.lowess is library.lowess is original
    assert compat.lowess is not original


FIRST_IMPORTED_MEANWHILE = """
import sys, nearfit as nf
nf.compat.lowess([1, 2, 4], [1, 2, 3])
assert not {"statsmodels", "skmisc", "numba"} & set(sys.modules)
with nf.compat.install():
    import statsmodels.nonparametric.api as api
    assert api.lowess is nf.compat.lowess
assert api.lowess.__module__.startswith("statsmodels")
"""
NEVER_INSTALLED = """
import sys
sys.modules["statsmodels"] = None
import seaborn, nearfit as nf
draw = lambda: seaborn.regplot(x=[1, 2, 3, 4, 5], y=[2, 4, 6, 8, 10], lowess=True)
with nf.compat.install():
    assert draw().lines[0].get_ydata().round().tolist() == [2, 4, 6, 8, 10]
    import statsmodels.api as sm
    assert not hasattr(sm, "OLS")
assert sys.modules["statsmodels"] is None and "statsmodels.api" not in sys.modules
try:
    draw()
except RuntimeError as error:
    assert "requires statsmodels" in str(error)
else:
    sys.exit("seaborn still finds statsmodels")
"""


@pytest.mark.parametrize(
    "script", [FIRST_IMPORTED_MEANWHILE, NEVER_INSTALLED], ids=["late", "none"]
)
def test_in_a_new_process(script, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.delenv("NEARFIT_ENGINE")
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
