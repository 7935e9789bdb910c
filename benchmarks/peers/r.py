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
