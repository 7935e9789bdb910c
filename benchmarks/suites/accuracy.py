"""The default curve and its 95% band, over mgcv's REML spline.

Both are judged at 100 of the rows, or for a gap on an even grid. The interval score is the band's
width plus 40 times the distance by which it misses the truth.
"""

import numpy as np

import nearfit as nf
from benchmarks.curves import CURVES, KINDS, VARYING, draw
from benchmarks.peers import r

POINTS = 100


def scores(fit, lower, upper, truth):
    miss = np.maximum(np.maximum(lower - truth, truth - upper), 0)
    return np.mean((fit - truth) ** 2), np.mean(upper - lower + 40 * miss), miss == 0


def setting(curve, kind, count):
    """The two ratios, then our coverage overall, at the curve's extremes and at the ends."""
    rng = np.random.default_rng([KINDS.index(kind), list(CURVES).index(curve)])
    x, noise = np.stack([draw(kind, rng) for _ in range(count)], axis=-1)
    at = x[np.linspace(0, len(x) - 1, POINTS).round().astype(int)]
    at = np.linspace(x[0], x[-1], POINTS) if kind == "a gap" else at
    y, truth = CURVES[curve](x) + noise, CURVES[curve](at)
    bands = [nf.smooth(x[:, j], y[:, j]).interval(at[:, j]) for j in range(count)]
    fit, _, lower, upper = np.stack(bands, axis=-1)
    *ours, covered = scores(fit, lower, upper, truth)
    fit, se = r.mgcv(x, y, at)
    *theirs, _ = scores(fit, fit - 1.96 * se, fit + 1.96 * se, truth)
    at_peaks = np.take_along_axis(covered, np.array([truth.argmin(0), truth.argmax(0)]), 0)
    return *np.divide(ours, theirs), covered.mean(), at_peaks.mean(), covered[[0, -1]].mean()


def row(name, found):
    found = found.reshape(-1, 5)
    ratios = [*np.exp(np.log(found[:, :2]).mean(axis=0)), found[:, :2].max()]
    cells = [f"{one:.2f}" for one in ratios] + [f"{one:.1%}" for one in found[:, 2:].mean(axis=0)]
    print(f"| {name} | " + " | ".join(cells) + " |", flush=True)


def run():
    print("| Kind | Squared error | Interval score | Worst curve | Coverage | At peaks | At ends |")
    print("|---|" + "--:|" * 6)
    found = []
    for kind in KINDS:
        count = 15 if kind == "2,000 rows" else 40
        found.append([setting(curve, kind, count) for curve in CURVES])
        row(kind, np.array(found[-1]))
    found = np.array(found)
    row("**All**", found)
    row("Flat and straight truths", found[:, :2])
    row("Varying wiggliness, 200 and 2,000 rows", found[1:3, -len(VARYING) :])
    kind, curve = np.unravel_index(found[..., :2].max(axis=-1).argmax(), found.shape[:2])
    print(f"\nThe worst is {list(CURVES)[curve]}, with {KINDS[kind]}.")
