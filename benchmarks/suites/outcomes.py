"""Binomial, Poisson and quantile smooths, with the size chosen."""

from functools import partial

import nearfit as nf
from benchmarks.harness import HEADER, bound, compare, timed
from benchmarks.outcomes import OUTCOMES, SPREADS
from benchmarks.peers import gams

CASES = {"binomial": "steep odds, both ways", "poisson": "low counts, a wave"}


def ours(x, y, **options):
    return timed(lambda: nf.smooth(x, y, **options).fitted)


def family_rows(family, n):
    x, _, y = OUTCOMES[CASES[family]].draw(n, 1)
    return x[:, 0], y[:, 0]


def quantile_rows(n):
    return tuple(part[:, 0] for part in SPREADS["growth"].draw(n, 1))


def scaling(name, rows, **options):
    small, large = (ours(*rows(n), **options).seconds for n in (100_000, 1_000_000))
    bound(f"{name}, 1,000,000 rows over 100,000", large / small, 13, "x", large)


def run():
    print(HEADER)
    for family in CASES:
        x, y = family_rows(family, 1_000_000)
        peers = {"mgcv's bam": gams.bam, "locfit": gams.locfit, "gamrs": gams.gamrs}
        times = {name: peer(x, y, family) for name, peer in peers.items()}
        compare(f"{family}, n = 1,000,000", ours(x, y), times, 3)
        x, y = family_rows(family, 10_000)
        compare(f"{family}, n = 10,000", ours(x, y), {"gamrs": gams.gamrs(x, y, family)}, 1)
        scaling(family, partial(family_rows, family))
    x, y = quantile_rows(10_000)
    peer = {"gamrs": gams.gamrs_quantile(x, y, 0.9)}
    compare("one quantile, n = 10,000", ours(x, y, quantile=0.9), peer, 30)
    scaling("one quantile", quantile_rows, quantile=0.9)
