"""Squared error of the automatic curve over that of mgcv's REML spline."""

import numpy as np

import nearfit as nf
from benchmarks.curves import CURVES, VARYING, replicates
from benchmarks.peers import r

SETTINGS = [
    (shape, n, count) for n, count in ((200, 60), (2000, 20)) for shape in ("even", "skewed")
]


def error_ratio(curve, shape, n, count):
    x, truth, y = replicates(curve, shape, n, count)
    ours = np.column_stack([nf.smooth(x[:, j], y[:, j]).fitted for j in range(count)])
    return np.mean((ours - truth) ** 2) / np.mean((r.mgcv(x, y) - truth) ** 2)


def run():
    print("| Curve | " + " | ".join(f"{shape}, n = {n:,}" for shape, n, _ in SETTINGS) + " |")
    print("|---|" + "--:|" * len(SETTINGS))
    ratios = {}
    for curve in CURVES:
        ratios[curve] = [error_ratio(curve, *setting) for setting in SETTINGS]
        print(
            f"| {curve} | " + " | ".join(f"{one:.2f}" for one in ratios[curve]) + " |", flush=True
        )
    every, varying = np.log(list(ratios.values())), np.log([ratios[curve] for curve in VARYING])
    print(
        f"\nGeometric mean {np.exp(every.mean()):.2f} (target 0.95); worst "
        f"{np.exp(every.max()):.2f} (limit 1.5); on the last {len(VARYING)} curves, whose "
        f"wiggliness varies, {np.exp(varying.mean()):.2f} (goal 0.5)."
    )
