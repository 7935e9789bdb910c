"""R, run as a separate process and timed from inside it."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import Timed


def run(code, repeats=1, setup="", **arrays):
    """Time R code that sees each array by name and whose value is a numeric vector."""
    with tempfile.TemporaryDirectory() as folder:
        lines = [setup]
        for name, values in arrays.items():
            values = np.asarray(values, dtype=float)
            values.ravel("F").tofile(Path(folder, name))
            read = f'readBin("{name}", "double", {values.size})'
            shaped = f"matrix({read}, {len(values)})" if values.ndim == 2 else read
            lines.append(f"{name} <- {shaped}")
        lines += [
            "best <- Inf",
            f"for (repeat_ in 1:{repeats}) {{",
            "  started <- Sys.time()",
            f"  result <- {{ {code} }}",
            '  best <- min(best, as.numeric(Sys.time() - started, units = "secs"))',
            "}",
            'writeBin(c(best, as.numeric(result)), "result")',
        ]
        Path(folder, "job.R").write_text("\n".join(lines))
        subprocess.run(["Rscript", "job.R"], cwd=folder, check=True)
        output = np.fromfile(Path(folder, "result"))
    return Timed(output[0], output[1:])


def lowess(x, y, span, repeats=1):
    code = f"fit <- numeric(length(x)); fit[order(x)] <- lowess(x, y, f={span!r}, delta=0)$y; fit"
    return run(code, repeats, x=x, y=y)


def mgcv(x, y, at):
    """The REML spline's values and standard errors, for each column of x, y and ``at``."""
    code = """sapply(seq_len(ncol(x)), function(j) {
        k <- min(40, length(unique(x[,j])) %/% 2)
        rows <- data.frame(a=x[,j], b=y[,j])
        fit <- mgcv::gam(b ~ s(a, k=k, xt=list(max.knots=300)), data=rows, method="REML")
        unlist(predict(fit, data.frame(a=at[,j]), se.fit=TRUE))
    })"""
    return run(code, x=x, y=y, at=at).result.reshape(-1, 2, len(at)).transpose(1, 2, 0)


def dpill_locpoly(x, y, repeats=1):
    code = "locpoly(x, y, bandwidth=dpill(x, y))$y"
    return Timed(run(code, repeats, "suppressMessages(library(KernSmooth))", x=x, y=y).seconds)


def stl(y, period, repeats=1):
    """Trend plus season, with R's two passes, and a fit at every tenth of a window."""
    code = f"stl(ts(y, frequency={period}), s.window=7, s.degree=1)$time.series"
    timing = run(code, repeats, y=y)
    return Timed(timing.seconds, timing.result.reshape(3, -1)[:2].sum(axis=0))
