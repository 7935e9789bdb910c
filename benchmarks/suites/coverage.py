"""Coverage of 95% bands under unequal noise.

The curve is shaped like a crash test: quiet, then a deep peak, then a noisy rebound.
"""

import numpy as np

import nearfit as nf
from benchmarks.curves import CURVES

GRID = np.linspace(0.005, 0.995, 199)
ZONES = {
    "quiet": (GRID > 0.05) & (GRID < 0.18),
    "peak": abs(GRID - 0.35) < 0.05,
    "noisy": (GRID > 0.5) & (GRID < 0.75),
    "ends": abs(GRID - 0.5) > 0.45,
}
curve = CURVES["crash"]


def noise_sd(x):
    return 0.05 + 0.5 * np.exp(-(((x - 0.6) / 0.25) ** 2))


def simulate(n, runs, fit_to, correlation=0.0, copies=1, **band):
    """Coverage by grid point of the curve and of new values, whole-curve coverage, and widths."""
    rng = np.random.default_rng([n, 7])
    covered, widths = np.zeros((3, len(GRID))), np.zeros(3)
    for _ in range(runs):
        x, noise = np.sort(rng.uniform(size=n)), rng.normal(size=n)
        for row in range(1, n if correlation else 0):
            noise[row] = correlation * noise[row - 1] + np.sqrt(1 - correlation**2) * noise[row]
        fit = fit_to(x.repeat(copies), (curve(x) + noise_sd(x) * noise).repeat(copies))
        new = curve(GRID) + noise_sd(GRID) * rng.normal(size=len(GRID))
        targets = {"confidence": curve(GRID), "prediction": new, "simultaneous": curve(GRID)}
        for row, (kind, target) in enumerate(targets.items()):
            _, _, lower, upper = fit.interval(GRID, kind=kind, **band)
            inside = (lower <= target) & (target <= upper)
            covered[row] += inside.all() if kind == "simultaneous" else inside
            widths[row] += np.median(upper - lower)
    return covered / runs, widths / runs


def report(job, n, runs, fit_to, **options):
    covered, widths = simulate(n, runs, fit_to, **options)
    cells = [f"{job}, n = {n:,}"]
    for row in 0, 1:
        zones = " / ".join(f"{100 * covered[row, zone].mean():.0f}" for zone in ZONES.values())
        cells += [f"{100 * covered[row].mean():.1f}% ({zones})", f"{widths[row]:.2f}"]
    cells += [f"{100 * covered[2, 0]:.0f}%", f"{widths[2]:.2f}"]
    print("| " + " | ".join(cells) + " |", flush=True)


def run(runs=400):
    print(f"In brackets: {' / '.join(ZONES)}. Widths are medians along the curve.\n")
    print("| Fit | Confidence | Width | Prediction | Width | Simultaneous | Width |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for n, span in (150, 0.15), (2000, 0.08):

        def given(x, y, span=span):
            return nf.smooth(x, y, span=span)

        report("automatic", n, runs, nf.smooth)
        report('bandwidth="auto"', n, runs, lambda x, y: nf.smooth(x, y, bandwidth="auto"))
        report(f"span {span}", n, runs, given)
        report(f"lowess, span {span}", n, runs, lambda x, y, s=span: nf.lowess(x, y, span=s))
        report(f"span {span}, AR(1) noise of 0.7", n, runs, given, correlation=0.7)
        report(f"span {span}, each row copied 3 times", n, runs, given, copies=3)
        report(f"span {span}, textbook band", n, runs, given, method="textbook")
