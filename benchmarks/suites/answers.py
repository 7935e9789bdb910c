"""Error rates of peaks, difference and anova, at a level of 95%.

The methods were developed on other curves and other draws.
"""

from collections import defaultdict
from functools import partial

import numpy as np
from scipy.signal import lfilter

import nearfit as nf
from benchmarks.curves import KINDS, draw

FINE, GRID = np.linspace(0, 1, 20_001), np.linspace(0.02, 0.98, 97)
WITHOUT_TURNS = [lambda x: 0 * x, lambda x: 2 * np.minimum(3 * x, 1), lambda x: np.tanh(9 * x - 6)]
WITH_TURNS = [
    lambda x: 27 * x * np.exp(-6 * x),
    lambda x: 1.5 * np.exp(-(((x - 0.3) / 0.1) ** 2)) + np.exp(-(((x - 0.72) / 0.14) ** 2)),
    lambda x: np.cos(11 * x**1.4 + 0.8),
]
COLUMNS = [
    *("False peak", "Turns found", "Place covered", "Its width"),
    *("Difference covered", "All of it", "Line rejected", "Bend found"),
]


def gaussian(kind, rng):
    """x, and the way from a curve to its y and its mean."""
    if kind == "AR(1) of 0.9":
        x, noise = np.linspace(0, 1, 300), lfilter([0.13], [1, -0.9], rng.normal(size=400))[100:]
    elif kind == "fan on skewed x":
        x = rng.lognormal(0, 0.6, 200)
        x = (x - x.min()) / np.ptp(x)
        noise = (0.05 + x) * rng.normal(size=200)
    else:
        x, noise = draw(kind, rng)
    return x, lambda curve: curve(x) + noise, 1.0


def shares(rng):
    x, luck = rng.uniform(size=(2, 1000))
    return x, lambda curve: 1.0 * (luck < 0.3 + 0.2 * curve(x)), 0.2


def counts(rng):
    x = rng.uniform(size=300)
    return x, lambda curve: 1.0 * rng.poisson(5 + 4 * curve(x)), 4.0


def trial(run, sample, smooth, rng, found):
    (x, y_of, scale), (other_x, other_y_of, _) = sample(rng), sample(rng)
    found["False peak"].append(len(smooth(x, y_of(WITHOUT_TURNS[run % 3])).peaks()) > 0)
    tests = {"Line rejected": lambda x: x, "Bend found": lambda x: x + 0.5 * np.abs(2 * x - 1)}
    for name, curve in list(tests.items())[: 1 + run % 2]:
        y = y_of(curve)
        found[name].append(nf.anova(nf.least_squares(x, y), smooth(x, y)).p < 0.05)

    curve = WITH_TURNS[run % 3]
    y = np.append(y_of(curve), other_y_of(lambda x: curve(x) + 0.4 * np.sin(3 * x)))
    both = smooth(np.append(x, other_x), y, by=np.repeat([0, 1], len(x)))
    gap = scale * 0.4 * np.sin(3 * GRID)
    for name, kind in ("Difference covered", "confidence"), ("All of it", "simultaneous"):
        band = both.difference(1, 0, GRID, kind=kind)
        inside = (band.lower <= gap) & (gap <= band.upper)
        found[name].append(inside.mean() if kind == "confidence" else inside.all())

    signs, peaks = np.sign(np.diff(curve(FINE))), both[0].peaks()
    turns = np.flatnonzero(np.diff(signs))
    found["Turns found"].append(min(len(peaks) / len(turns), 1))
    for peak in peaks:
        places = FINE[turns[(signs[turns] > 0) == (peak.kind == "maximum")] + 1]
        found["Place covered"].append(((peak.lower <= places) & (places <= peak.upper)).any())
        found["Its width"].append(peak.upper - peak.lower)


def report(job, sample, smooth, runs):
    rng, found = np.random.default_rng(2024), defaultdict(list)
    for run in range(runs):
        trial(run, sample, smooth, rng, found)
    cells = [
        f"{np.median(found[name]):.2f}" if name == "Its width" else f"{np.mean(found[name]):.1%}"
        for name in COLUMNS
    ]
    print("| " + " | ".join([job, *cells]) + " |", flush=True)


def run(runs=90):
    print(
        f"{runs} runs a row. A false peak is any turn on a curve with none. x runs from 0 to 1.\n"
    )
    print("| " + " | ".join(["Data", *COLUMNS]) + " |\n|---|" + "--:|" * len(COLUMNS))
    for kind in (*KINDS, "AR(1) of 0.9", "fan on skewed x"):
        report(kind, partial(gaussian, kind), nf.smooth, runs)
    report("0/1, 1,000 rows", shares, nf.smooth, runs)
    report("counts, 300 rows", counts, partial(nf.smooth, family="poisson"), runs)
    for kind in "200 rows", "unequal noise", "AR(1)":
        report(f"span 0.25, {kind}", partial(gaussian, kind), partial(nf.smooth, span=0.25), runs)
