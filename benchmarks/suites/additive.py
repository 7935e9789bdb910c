"""Additive models of eight columns, with the smoothness chosen."""

import tracemalloc

import numpy as np

import nearfit as nf
from benchmarks import tables
from benchmarks.harness import HEADER, SHAPES, bound, compare, timed, wavy
from benchmarks.peers import additive as peers
from nearfit.compiler.threads import thread_count


def ours(x, y):
    return timed(lambda: nf.additive(x, y).fitted)


def peak_memory(x, y):
    """The data, and the most that the fit holds beside them, as a multiple of the data."""
    tracemalloc.start()
    nf.additive(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return 1 + peak / (x.nbytes + y.nbytes)


def run():
    print(HEADER)
    errors = []
    for rows, over_gamrs in (100_000, 1), (1_000_000, 7):
        x, y, truth, _ = tables.simulated("Gu and Wahba", rows, columns=8)
        fits = {"nearfit": ours(x, y), "gamrs": peers.gamrs(x, y)}
        compare(f"{rows:,} x 8", fits["nearfit"], {"gamrs": fits["gamrs"]}, over_gamrs)
        if rows == 1_000_000:
            fits["bam"] = peers.bam(x, y, thread_count(None))
            compare(f"{rows:,} x 8", fits["nearfit"], {"mgcv bam, discrete": fits["bam"]})
            bound(f"{rows:,} x 8, peak memory over the data", peak_memory(x, y), 3)
        each = (f"{name} {np.mean((fit.result - truth) ** 2):.2g}" for name, fit in fits.items())
        errors.append(f"Squared error at {rows:,} rows: {', '.join(each)}.")
    for shape in SHAPES[1:]:
        x, y = wavy(shape, 100_000, 8)
        compare(f"100,000 x 8, {shape}", ours(x, y), {"gamrs": peers.gamrs(x, y)}, 1)
    print("", *errors, sep="\n")
