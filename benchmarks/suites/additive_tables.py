"""Additive models beside gamrs on real tables: cross-validated squared error."""

import numpy as np

import nearfit as nf
from benchmarks import tables
from benchmarks.peers import additive as peers

FOLDS = 10


def cross_validated(name, gamrs=peers.gamrs_predictions):
    """The rows, and the mean squared errors of nearfit, gamrs and least squares."""
    frame, y, columns, labels = tables.real(name)
    family = "binomial" if frame[y].nunique() == 2 else "gaussian"
    folds, errors = np.random.default_rng(0).permutation(len(frame)) % FOLDS, []
    for fold in range(FOLDS):
        train, test = frame[folds != fold], frame[folds == fold]
        predictions = (
            nf.additive(columns, y, data=train, family=family).predict(test),
            gamrs(train, test, y, columns, labels, family),
            nf.least_squares(columns, y, data=train).predict(test),
        )
        errors.append((np.array(predictions) - test[y].to_numpy()) ** 2)
    return len(frame), *np.concatenate(errors, axis=1).mean(axis=1)


def run():
    print("| Table | Rows | nearfit | gamrs | Ratio | Least squares |\n|---|" + "--:|" * 5)
    ratios = []
    for name in tables.REAL:
        rows, own, peer, straight = cross_validated(name)
        ratios.append(own / peer)
        print(f"| {name} | {rows:,} | {own:.4g} | {peer:.4g} | {own / peer:.2f} | {straight:.4g} |")
    print(f"\nGeometric mean {np.exp(np.log(ratios).mean()):.2f}, median {np.median(ratios):.2f}.")
