"""Binomial and Poisson curves and bands, over mgcv's REML fit with the right family."""

import numpy as np

import nearfit as nf
from benchmarks.outcomes import OUTCOMES
from benchmarks.peers import gams

REPLICATES = {300: 16, 3000: 5}
SEED = 2


def scores(curve, lower, upper, truth):
    """Squared error, the interval score of a 95% band, and its coverage."""
    missed_by = np.maximum(lower - truth, 0) + np.maximum(truth - upper, 0)
    parts = (curve - truth) ** 2, upper - lower + 40 * missed_by, missed_by == 0
    return np.mean(parts, axis=(1, 2))


def run():
    print("| Outcome | Rows | Squared error | Interval score | Coverage | mgcv's |")
    print("|---|--:|--:|--:|--:|--:|")
    rows = []
    for n, count in REPLICATES.items():
        for name, outcome in OUTCOMES.items():
            x, truth, y = outcome.draw(n, count, SEED)
            bands = [nf.smooth(*pair).interval() for pair in zip(x.T, y.T, strict=True)]
            curve, _, lower, upper = np.transpose(bands, (1, 2, 0))
            ours = scores(curve, lower, upper, truth)
            theirs = scores(*gams.mgcv_bands(x, y, outcome.family), truth)
            rows.append([*ours[:2] / theirs[:2], ours[2], theirs[2]])
            _row(name, f"{n:,}", rows[-1])
    ratios, coverage = np.hsplit(np.array(rows), 2)
    _row("**All**", "", [*np.exp(np.log(ratios).mean(axis=0)), *coverage.mean(axis=0)])
    print("| Target | | ≤ 0.95 | ≤ 0.95 | ≥ 93% | |")


def _row(name, rows, figures):
    print(
        "| {} | {} | {:.2f} | {:.2f} | {:.1%} | {:.1%} |".format(name, rows, *figures), flush=True
    )
