"""What bins of x tell cheaply: each level's shift, and which levels have a shape of their own."""

import itertools
import math

import numpy as np

from nearfit.model import Floats, Ints

_MOST_BINS, _ROWS_IN_A_BIN = 64, 8
_ROWS_FOR_EDGES = 4096
_JOINT_COLUMNS, _JOINT_BINS = 3, 4  # for differences that no single column shows
_FAINT_RIDGE = 1e-7  # of the total weight: makes one-hot and nested labels solvable
_OUTLIER, _ROBUST_PASSES = 4.5, 3  # in median absolute residuals: 3 sds of normal noise


def bin_columns(x: Floats) -> tuple[Ints, int]:
    """Each row's bin in each column, and their number: a power of two. Bins hold equal counts."""
    count = min(1 << max(len(x) // (_ROWS_IN_A_BIN * x.shape[1]), 2).bit_length() - 1, _MOST_BINS)
    some = np.sort(x[:: len(x) // _ROWS_FOR_EDGES + 1], axis=0)
    edges = some[np.arange(1, count) * len(some) // count]
    bins = np.zeros(x.T.shape, np.int64)
    for own, cuts, values in zip(bins, edges.T, x.T, strict=True):
        step = count
        while step := step // 2:  # a binary search of all rows at once has no branch to mispredict
            own += step * (values >= cuts.take(own + (step - 1)))
    return bins, count


def tamed(residuals: Floats) -> Floats:
    limit = _OUTLIER * np.median(abs(residuals))
    return residuals.clip(-limit, limit) if limit else residuals


def level_shifts(
    bins: Ints, count: int, codes: Ints, levels: list[int], y: Floats, w: Floats, robust: bool
) -> tuple[list[Floats], list[Floats]]:
    """Each level's shift and its variance, as random effects beside a step for each bin."""
    factors, sizes = [*codes, *bins], [*levels, *[count] * len(bins)]
    blocks = [slice(*ends) for ends in itertools.pairwise(np.cumsum([0, *sizes]))]
    gram = np.zeros((sum(sizes),) * 2)
    for a, b in itertools.combinations_with_replacement(range(len(sizes)), 2):
        table = np.bincount(factors[a] * sizes[b] + factors[b], w, sizes[a] * sizes[b])
        gram[blocks[a], blocks[b]] = table.reshape(sizes[a], sizes[b])
        gram[blocks[b], blocks[a]] = gram[blocks[a], blocks[b]].T
    totals, ridge = gram.diagonal(), np.full(len(gram), _FAINT_RIDGE * w.sum())
    ridge[sum(levels) :] /= 1000  # so that the bins, and not the levels, take the mean

    def sums(values: Floats) -> Floats:
        return np.concatenate(
            [np.bincount(f, w * values, n) for f, n in zip(factors, sizes, strict=True)]
        )

    for left in reversed(range(_ROBUST_PASSES if robust else 1)):
        effects = np.linalg.solve(gram + np.diag(ridge), moments := sums(y))
        if left:
            fitted = sum(effects[block][f] for block, f in zip(blocks, factors, strict=True))
            y = fitted + tamed(y - fitted)
    freedom = len(y) - np.count_nonzero(totals) + len(sizes) - 1
    squares = float((w * y * y).sum())
    noise = (
        max(squares - float(effects @ moments), 0.0) / freedom if freedom > 0 else squares / len(y)
    )
    for block in blocks[: len(levels)]:
        shares = totals[block] / w.sum()
        between = w.sum() * shares @ (effects[block] - shares @ effects[block]) ** 2
        excess = between - noise * (np.count_nonzero(shares) - 1)
        spread = max(excess, 1e-3 * noise, 1e-300) / (w.sum() * max(1 - shares @ shares, 1e-9))
        ridge[block] += noise / spread
    effects = np.linalg.solve(gram + np.diag(ridge), moments)
    variances = noise * (1 - totals / w.sum()).clip(0) / (totals + ridge)
    own = blocks[: len(levels)]
    return [np.asarray(effects[block], float) for block in own], [variances[block] for block in own]


def shape_evidence(bins: Ints, count: int, residuals: Floats, w: Floats) -> float:
    """How far a cell's residuals agree within bins, wide or narrow: the highest normal score."""
    tables = [(own, count) for own in bins]
    if len(bins) > 1:
        coarse = bins[:_JOINT_COLUMNS] * _JOINT_BINS // count
        shape = (_JOINT_BINS,) * len(coarse)
        tables.append((np.ravel_multi_index(tuple(coarse), shape), math.prod(shape)))
    weighted, evidence = w * residuals, -math.inf
    total = float((weighted * residuals).sum())
    for own, size in tables:
        sums, weights = np.bincount(own, weighted, size), np.bincount(own, w, size)
        while len(sums):
            is_held = weights > 0
            explained, used = float((sums[is_held] ** 2 / weights[is_held]).sum()), is_held.sum()
            score = _normal_score(explained, used, total - explained, len(w) - used)
            evidence = max(evidence, score)
            sums, weights = (part[1::2] + part[:-1:2] for part in (sums, weights))
    return evidence


def _normal_score(explained: float, used: int, rest: float, freedom: int) -> float:
    """Of an F ratio, by Paulson's (1942) approximation."""
    if freedom < 2 or rest <= 0:
        return math.inf if explained > 0 and freedom >= 2 else 0.0
    root, a, b = (explained / used / (rest / freedom)) ** (1 / 3), 2 / (9 * used), 2 / (9 * freedom)
    return ((1 - b) * root - (1 - a)) / math.sqrt(a + b * root * root)
