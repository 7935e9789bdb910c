"""LOWESS with three robust passes."""

import numpy as np

import nearfit as nf
from benchmarks.harness import HEADER, SHAPES, compare, timed, wavy
from benchmarks.peers import fastlowess, r, statsmodels

# At a span of exactly 1, fastlowess fits one global line, which is another job.
SPANS = {"2/3": 2 / 3, "0.01": 0.01, "0.1": 0.1, "0.99": 0.99}
# Every shape at the usual span, then the other spans.
SETTINGS = [(shape, "2/3") for shape in SHAPES]
SETTINGS += [("even", "0.01"), ("lognormal", "0.1"), ("even", "0.99")]


def ours(x, y, span, delta=0.0):
    return timed(lambda: nf.lowess(x, y, span=span, delta=delta).fitted, 0.5)


def fast(x, y, span, delta=0.0):
    threading = (True, False) if len(x) <= 1000 else (True,)
    times = [timed(lambda t=t: fastlowess.lowess(x, y, span, delta, t), 0.2) for t in threading]
    return min(times, key=lambda time: time.seconds)


def run():
    print(HEADER)
    for shape, name in SETTINGS:
        span, setting = SPANS[name], f"{shape}, span {name}"
        for n, target in (100, 2), (1000, 10):
            if span * n >= 2:
                x, y = wavy(shape, n)
                peers = {"fastlowess": fast(x, y, span)}
                compare(f"n = {n:,}, {setting}", ours(x, y, span), peers, target)
        x, y = wavy(shape, 20_000)
        peers = {"fastlowess": fast(x, y, span), "R": r.lowess(x, y, span)}
        if (shape, name) == SETTINGS[0]:
            peers["statsmodels"] = timed(lambda x=x, y=y, f=span: statsmodels.lowess(x, y, f), 0)
        compare(f"n = 20,000, {setting}", ours(x, y, span), peers, 300)
        x, y = wavy(shape, 1_000_000)
        delta = np.ptp(x) / 100
        peers = {"fastlowess, delta 1%": fast(x, y, span, delta)}
        compare(f"n = 1,000,000, exact, {setting}", ours(x, y, span), peers, 1.5)
        compare(f"n = 1,000,000, delta 1%, {setting}", ours(x, y, span, delta), peers, 2)
