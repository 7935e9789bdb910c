"""Additive models beside mgcv's REML fit on simulated tables."""

from itertools import product

import numpy as np
from scipy.special import expit

import nearfit as nf
from benchmarks import tables
from benchmarks.peers import additive as peers

HELD_OUT = "Gu and Wahba", "all active", "mixed"
SETTINGS = list(product(("gaussian", "binomial"), (400, 4000), (0.0, 0.7)))
REPEATS = {400: 6, 4000: 2}


def scores(truth, fit, lower, upper):
    """Squared error, interval score and coverage."""
    miss = np.maximum(lower - truth, 0) + np.maximum(truth - upper, 0)
    return np.mean((fit - truth) ** 2), np.mean(upper - lower + 40 * miss), np.mean(miss == 0)


def ours(x, y, truth, parts, family):
    """The scores of the mean, then those of the effects."""
    fit = nf.additive(x, y, family=family)
    band, effects = fit.interval(), np.array([fit.effect(name) for name in fit.terms])
    each = effects[:, 0].T, effects[:, 2].T, effects[:, 3].T
    return *scores(truth, band.fit, band.lower, band.upper), *scores(parts, *each)


def theirs(found, truth, parts, family):
    limits = found[0] + 1.96 * np.multiply.outer([0, -1, 1], found[1])
    whole = expit(limits[..., 0]) if family == "binomial" else limits[..., 0]
    return *scores(truth, *whole), *scores(parts, *limits[..., 1:])


def beside_mgcv(effects, family, rows, correlation, mgcv=peers.mgcv):
    draws = [
        tables.simulated(effects, rows, correlation, family, seed=seed)
        for seed in range(REPEATS[rows])
    ]
    fits = mgcv([draw[:2] for draw in draws], family)
    own = np.mean([ours(*draw, family) for draw in draws], axis=0)
    peer = [theirs(found, *draw[2:], family) for found, draw in zip(fits, draws, strict=True)]
    return np.where([1, 1, 0] * 2, own / np.mean(peer, axis=0), own)


def _cells(figures):
    return " | ".join(f"{one:{'.1%' if j % 3 == 2 else '.2f'}}" for j, one in enumerate(figures))


def run():
    print(
        "| Effects | Family | Rows | Correlation | Squared error | Interval score | Coverage "
        "| Of effects: error | Score | Coverage |\n|---|---|" + "--:|" * 8
    )
    found = []
    for effects, (family, rows, correlation) in product(HELD_OUT, SETTINGS):
        found.append(beside_mgcv(effects, family, rows, correlation))
        print(f"| {effects} | {family} | {rows:,} | {correlation} | {_cells(found[-1])} |")
    print(f"| Geometric mean | | | | {_cells(np.exp(np.log(found).mean(axis=0)))} |")
    print("| Target | | | | 0.95 | 1.00 | 92% | | | |")
