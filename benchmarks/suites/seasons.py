"""Seasonal-trend decomposition."""

import numpy as np

import nearfit as nf
from benchmarks.harness import HEADER, compare, timed
from benchmarks.peers import r, statsmodels

TARGETS = {(600, 12): 2, (26_280, 24): 10, (3_650, 365): 50, (26_280, 8_760): 1_000}


def series(n, period):
    t, rng = np.arange(float(n)), np.random.default_rng(0)
    return t, np.sin(9 * t / n) + np.sin(2 * np.pi * t / period) + 0.3 * rng.normal(size=n)


def ours(t, y, **options):
    return timed(lambda: nf.stl(t, y, **options).fitted)


def theirs(y, period, **options):
    budget = 1.0 if len(y) * np.max(period) < 10**6 else 0
    return {"statsmodels": timed(lambda: statsmodels.stl(y, period, **options), budget)}


def run():
    print(HEADER)
    for (n, period), target in TARGETS.items():
        t, y = series(n, period)
        job = f"n = {n:,}, period {period:,}"
        compare(job, ours(t, y, period=period), theirs(y, period), target)
    for n, period in (600, 12), (26_280, 24):
        t, y = series(n, period)
        job, kept = f"n = {n:,}, period {period}", np.random.default_rng(1).random(n) > 0.15
        robust = ours(t, y, period=period, robust=True)
        compare(f"{job}, robust", robust, theirs(y, period, robust=True))
        gappy = timed(lambda t=t[kept], y=y[kept], p=period: nf.stl(t, y, period=p) and None)
        compare(f"{job}, 15% missing (the peer has all rows)", gappy, theirs(y, period))
    t, y = series(8_760, 24)
    compare("n = 8,760, periods 24 and 168", ours(t, y, period=[24, 168]), theirs(y, [24, 168]))
    for period in 24, 8_760:
        t, y = series(1_000_000, period)
        job, peer = f"n = 1,000,000, period {period:,}", {"R, skipping": r.stl(y, period, 3)}
        compare(f"{job}, R's 2 passes", ours(t, y, period=period, inner_iter=2), peer, 1)
        compare(f"{job}, our default 5 passes", ours(t, y, period=period), peer, 1)
