"""Times nearfit beside its peers on the same data, and prints ratios with errors."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

SHAPES = ("even", "lognormal", "tied", "clustered")


def draw_x(shape, n, rng):
    """One unsorted column of the named shape."""
    if shape == "even":
        return rng.uniform(0, 10, n)
    if shape == "lognormal":
        return rng.lognormal(size=n)
    if shape == "tied":
        return np.where(rng.random(n) < 0.2, 3.0, rng.uniform(0, 10, n).round(2))
    return rng.choice([0.0, 1.0, 4.0, 10.0], n) + 0.03 * rng.normal(size=n)


def wavy(shape, n, columns=1, seed=0):
    """A noisy wave over x of shape (n,) or (n, columns)."""
    rng = np.random.default_rng(seed)
    x = np.column_stack([draw_x(shape, n, rng) for _ in range(columns)])
    y = np.sin(x).sum(axis=1) + 0.3 * rng.normal(size=n)
    return (x[:, 0].copy() if columns == 1 else x), y


@dataclass(frozen=True)
class Timed:
    seconds: float
    result: object = None
    scaled: bool = False  # measured on a subset of the queries, then scaled up


def timed(call: Callable[[], object], budget=1.0) -> Timed:
    """The best time of as many calls as fit in the budget; two at least, as the first may compile.

    A budget of 0 allows one call.
    """
    best, spent, calls = math.inf, 0.0, 0
    while spent < budget or calls < (2 if budget else 1):
        start = time.perf_counter()
        result = call()
        seconds = time.perf_counter() - start
        best, spent, calls = min(best, seconds), spent + seconds, calls + 1
    return Timed(best, result)


def gap(ours, theirs):
    """The largest difference between two results, relative to the range of ours."""
    ours, theirs = np.ravel(ours), np.ravel(theirs)
    ours = ours[: theirs.size]  # a scaled peer answers the first queries only
    return float(np.max(np.abs(ours - theirs)) / (np.ptp(ours) or 1.0))


HEADER = (
    "| Job | nearfit | Fastest peer | Its time | Ratio | Target | Difference |\n"
    "|---|--:|---|--:|--:|--:|--:|"
)


def compare(job, ours: Timed, peers: Mapping[str, Timed], target=2.0):
    """Print one row: our speed as a multiple of the fastest peer's."""
    name, peer = min(peers.items(), key=lambda item: item[1].seconds)
    ratio = peer.seconds / ours.seconds
    comparable = ours.result is not None and peer.result is not None
    _row(
        job,
        duration(ours.seconds),
        name + (" (scaled)" if peer.scaled else ""),
        duration(peer.seconds),
        _multiple(ratio),
        _multiple(target) + ("" if ratio >= target else " **missed**"),
        f"{gap(ours.result, peer.result):.0e}" if comparable else "",
    )


def bound(job, value, limit, unit="x", seconds=None):
    """Print one row for a figure that must stay at or under a limit."""
    verdict = f"≤ {limit:g}{unit}" + ("" if value <= limit else " **missed**")
    _row(job, duration(seconds) if seconds else "", "", "", f"{value:.3g}{unit}", verdict, "")


def duration(seconds):
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{float(f'{seconds / size:.3g}'):g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def _multiple(ratio):
    return f"{ratio:,.0f}x" if ratio >= 20 else f"{float(f'{ratio:.2g}'):g}x"


def _row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)
