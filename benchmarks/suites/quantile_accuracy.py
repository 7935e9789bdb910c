"""Quantiles under skewed, unequal noise: squared error over qgam's location-scale fit.

It needs R's qgam, which conda-forge has as r-qgam.
"""

import subprocess

import numpy as np

import nearfit as nf
from benchmarks.outcomes import SPREADS
from benchmarks.peers import gams

LEVELS = 0.1, 0.5, 0.95
ROWS, REPLICATES, SEED = 500, 5, 2


def run():
    if subprocess.run(["Rscript", "-e", "library(qgam)"], capture_output=True).returncode:
        print("Skipped: the Rscript on the path has no qgam.")
        return
    print(f"| Curve, {ROWS} rows | " + " | ".join(map(str, LEVELS)) + " | Coverage |")
    print("|---|--:|--:|--:|--:|")
    ratios, covered = [], []
    for name, spread in SPREADS.items():
        x, y = spread.draw(ROWS, REPLICATES, SEED)
        bands = [nf.smooth(*xy, quantile=LEVELS).interval() for xy in zip(x.T, y.T, strict=True)]
        curves, _, lower, upper = np.transpose(bands, (1, 3, 2, 0))
        truth = np.array([spread.quantile(x, level) for level in LEVELS])
        theirs = np.array([gams.qgam(x, y, level) for level in LEVELS])
        errors = np.mean((np.array([curves, theirs]) - truth) ** 2, axis=(2, 3))
        ratios.append(errors[0] / errors[1])
        covered.append(np.mean((lower <= truth) & (truth <= upper)))
        _row(name, ratios[-1], covered[-1])
    _row("**All** (target ≤ 1)", np.exp(np.log(ratios).mean(axis=0)), np.mean(covered))


def _row(name, ratios, coverage):
    print("| {} | {:.2f} | {:.2f} | {:.2f} | {:.1%} |".format(name, *ratios, coverage), flush=True)
