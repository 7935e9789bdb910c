"""Loess against an installed R, on data that the recorded cases do not cover."""

import shutil
import subprocess

import numpy as np
import pytest

import nearfit as nf

pytestmark = pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")

SCRIPT = """
rows <- read.csv("rows.csv")
fit <- loess(y ~ ., rows, span = {span}, family = "{family}", statistics = "{statistics}")
writeBin(c(fit$fitted, fit$s, fit$one.delta, fit$two.delta), "result")
"""


def run_r(folder, x, y, **options):
    header = ",".join([*(f"x{column}" for column in range(x.shape[1])), "y"])
    np.savetxt(
        folder / "rows.csv", np.column_stack([x, y]), "%.17g", ",", header=header, comments=""
    )
    (folder / "job.R").write_text(SCRIPT.format(**options))
    subprocess.run(["Rscript", "job.R"], cwd=folder, check=True, capture_output=True)
    return np.fromfile(folder / "result")


@pytest.mark.parametrize("family", ["gaussian", "symmetric"])
@pytest.mark.parametrize("shape", ["rounded", "grid", "skewed"])
def test_tied_and_skewed_columns(shape, family, rng, tmp_path):
    x = {
        "rounded": rng.normal(0, 2, (301, 1)).round(1),
        "grid": np.indices((15, 15)).reshape(2, -1).T * 0.1,
        "skewed": rng.lognormal(size=(300, 3)).round(1),
    }[shape]
    y = np.sin(x).sum(axis=1) + 0.2 * rng.standard_t(3, len(x))
    fit = nf.loess(x, y, span=0.4, family=family)
    expected = run_r(tmp_path, x, y, span=0.4, family=family, statistics="exact")
    ours = [*fit.fitted, fit.sigma, fit.one_delta, fit.two_delta]
    assert ours == pytest.approx(expected, rel=1e-9, abs=1e-9)


@pytest.mark.filterwarnings("ignore::nearfit.FitWarning")
def test_the_mean_variance_trend_of_single_cell_counts(rng, tmp_path):
    totals = 1 + rng.poisson(rng.lognormal(2.5, 2, 20_000))
    x = np.log10(totals / 2700)[:, None]
    y = np.log10(10 ** x[:, 0] * (1 + 10 ** x[:, 0])) + 0.1 * rng.normal(size=20_000)
    expected = run_r(tmp_path, x, y, span=0.3, family="gaussian", statistics="none")
    assert nf.loess(x, y, span=0.3).fitted == pytest.approx(expected[:20_000], abs=1e-9)
