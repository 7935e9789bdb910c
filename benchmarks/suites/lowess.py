"""LOWESS with three robust passes."""

import numpy as np

import nearfit as nf
from benchmarks.harness import HEADER, SHAPES, compare, timed, wavy
from benchmarks.peers import fastlowess, r, statsmodels

# At a span of exactly 1, fastlowess fits one global line, which is another job.
SPANS = {"2/3": 2 / 3, "0.001": 0.001, "0.01": 0.01, "0.1": 0.1, "0.3": 0.3, "0.99": 0.99}
# Against the fastest exact peer: rows, then the target at each span.
EXACT = {100: {"2/3": 2}, 1000: {"2/3": 10}, 20_000: {"2/3": 300, "0.1": 200, "0.01": 30}}
# Against fastlowess's approximation, at a million rows.
LARGE = [(shape, name) for name in ("2/3", "0.01") for shape in SHAPES]
LARGE += [("even", "0.001"), ("lognormal", "0.1"), ("clustered", "0.3"), ("even", "0.99")]


def ours(x, y, span, delta=0.0):
    nf.lowess(x, y, span=span, delta=delta)  # so that compiling does not use up the budget
    return timed(lambda: nf.lowess(x, y, span=span, delta=delta).fitted, 0.3)


def fast(x, y, span, delta=0.0, budget=0.2):
    threading = (True, False) if len(x) <= 1000 else (True,)
    times = [timed(lambda t=t: fastlowess.lowess(x, y, span, delta, t), budget) for t in threading]
    return min(times, key=lambda time: time.seconds)


def exact(shape, n, name, target):
    (x, y), span = wavy(shape, n), SPANS[name]
    takes_seconds = n * n * span > 1e8
    peers = {"fastlowess": fast(x, y, span, budget=0 if takes_seconds else 0.2)}
    # Over wide windows R is the faster peer only where it can skip ties.
    if n > 1000 and (shape in ("even", "tied") or not takes_seconds):
        peers["R"] = r.lowess(x, y, span)
    if (shape, name) == ("even", "0.01"):
        peers["statsmodels"] = timed(lambda: statsmodels.lowess(x, y, span), 0)
    compare(f"n = {n:,}, {shape}, span {name}", ours(x, y, span), peers, target)


def approximate(shape, name):
    (x, y), span, setting = wavy(shape, 1_000_000), SPANS[name], f"{shape}, span {name}"
    delta, target = np.ptp(x) / 100, 3 if name == "2/3" else 1
    peers = {"fastlowess, delta 1%": fast(x, y, span, delta)}
    compare(f"n = 1,000,000, exact, {setting}", ours(x, y, span), peers, target)
    if shape == "even":
        compare(f"n = 1,000,000, delta 1%, {setting}", ours(x, y, span, delta), peers, 2)


def run():
    print(HEADER)
    for n, targets in EXACT.items():
        for name, target in targets.items():
            for shape in SHAPES:
                exact(shape, n, name, target)
    for shape, name in LARGE:
        approximate(shape, name)
