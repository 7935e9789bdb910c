"""A new process with an empty cache: small jobs never load Numba, and ``warm`` compiles it all."""

import gc
import importlib
import os
import pkgutil
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import nearfit as nf
from nearfit.api.registry import METHODS
from nearfit.cli import main
from nearfit.compiler import jit

ROOT = Path(__file__).parents[1]
DATA = """
import numpy as np, nearfit as nf
rng = np.random.default_rng(0)
x = rng.uniform(size=(400, 2))
a, y = x[:, 0], np.sin(6 * x[:, 0]) + 0.3 * rng.normal(size=400)
"""
SMALL_JOBS = {
    "lowess": "nf.lowess(a, y).interval(); nf.lowess(a.round(1), y, delta=0.2, by=y > 0)",
    "smooth": """
nf.smooth(a, y, span=0.3, robust=True).interval(); nf.smooth(a, y, span="auto").summary()
nf.smooth(a, y, bandwidth=0.01, side="past"); nf.smooth(a, y, robust=True).interval()
nf.smooth(x, y).interval(); nf.smooth(x.round(1), y, span=0.3).interval()
nf.smooth(a, y, span=0.3).peaks(); nf.anova(nf.least_squares(a, y), nf.smooth(a, y))
nf.smooth(a, y > 0).interval(); nf.smooth(a, rng.poisson(np.exp(y))).interval(kind="prediction")
nf.smooth(a, y > 0, span=0.3, family="binomial").interval(); nf.smooth(a, y, quantile=0.9)
nf.SmoothStream(bandwidth=0.1).update(a, y).fit().predict(a)
""",
    "loess": "nf.loess(a, y, surface='direct').interval(); nf.loess(x, y).interval()",
    "additive": """
nf.additive(wide := rng.uniform(size=(400, 6)), y + wide[:, 0]).interval()
nf.additive(x, y > 0).summary(); nf.additive(x, y, terms=[(0, 1)]).interval()
""",
    "stl": "nf.stl(np.arange(400), y, period=12, robust=True)",
    "varying": "nf.varying(a, y, over=x).summary()",
    "least_squares": "nf.least_squares(rng.normal(size=(20_000, 20)), rng.normal(size=20_000))",
    "polynomial": "nf.polynomial(a, y, degree='auto').interval()",
    "gradient_descent": "nf.gradient_descent(x, y, method='stochastic')",
}


@pytest.fixture
def assert_needs_no_numba(tmp_path):
    def run(code, **settings):
        inherited = os.environ | {"NEARFIT_ENGINE": "", "MPLBACKEND": "agg"}
        inherited["NUMBA_CACHE_DIR"] = str(tmp_path / "cache")
        script = f"{code}\nimport sys; assert 'numba' not in sys.modules"
        command = [sys.executable, "-c", script]
        subprocess.run(command, env=inherited | settings, cwd=tmp_path, check=True)

    return run


@pytest.mark.parametrize("method", METHODS)
def test_small_jobs(method, assert_needs_no_numba):
    assert_needs_no_numba(DATA + SMALL_JOBS[method])


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_the_first_examples(page, assert_needs_no_numba, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    text = (ROOT / page).read_text(encoding="utf-8")
    assert_needs_no_numba("\n".join(re.findall(r"(?ms)^```python\n(.*?)^```$", text)))


def test_the_readmes_command(assert_needs_no_numba):
    [line] = re.findall(r"bin/nearfit (smooth .*)", (ROOT / "README.md").read_text("utf-8"))
    words = [str(ROOT / word) if "/" in word else word for word in line.split()]
    assert_needs_no_numba(f"from nearfit.cli import main; assert main({words}) == 0")


def test_with_numba_disabled_large_jobs_run_too(assert_needs_no_numba):
    code = """
t = np.linspace(0, 1, 20_000)
assert np.allclose(nf.smooth(t, 2 * t, span=0.002).fitted, 2 * t)
assert np.allclose(nf.least_squares(wide := rng.normal(size=(600_000, 8)), wide[:, 0]).coef[1], 1)
"""
    assert_needs_no_numba(DATA + code, NUMBA_DISABLE_JIT="1")


def test_warm_reaches_every_compiled_function(monkeypatch):
    for module in pkgutil.walk_packages(nf.__path__, "nearfit."):
        if re.match(r"nearfit\.(engine|linear|methods|smoothing)", module.name):
            importlib.import_module(module.name)
    left = {one for one in gc.get_objects() if type(one) is jit._EntryPoint}
    call = jit._EntryPoint.__call__
    monkeypatch.setattr(
        jit._EntryPoint, "__call__", lambda one, *given: left.discard(one) or call(one, *given)
    )
    assert left and main(["warm"]) == 0
    assert not {one.__name__ for one in left}


@pytest.mark.parametrize("setting", ["NUMBA_DISABLE_JIT", "NUMBA_CACHE_DIR"])
def test_warm_says_when_it_can_keep_nothing(setting, tmp_path):
    (tmp_path / "1").touch()  # a file where the cache's folder should be
    one_function = "from nearfit.methods.lowess import _anchors as f; import numpy as np"
    code = f"""{one_function}
from nearfit.cli import main, warm
warm.JOBS = {{"one": lambda: f(np.ones(1), 1.0)}}
raise SystemExit(main(["warm"]))"""
    settings = os.environ | {setting: "1"}
    done = subprocess.run(
        [sys.executable, "-c", code], env=settings, cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 2 and setting in done.stderr
