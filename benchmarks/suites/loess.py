"""LOESS, span 0.3 and degree 2."""

import tracemalloc

import numpy as np

import nearfit as nf
from benchmarks.harness import HEADER, bound, compare, timed, wavy
from benchmarks.peers import fastloess, skmisc

SPAN = 0.3
PEERS = {"fastloess": fastloess, "scikit-misc": skmisc}
JOBS = (  # surface, columns, rows, shape, target
    ("interpolate", 1, 100, "even", 1),
    ("interpolate", 1, 1_000, "even", 2),
    ("interpolate", 1, 20_000, "even", 2),
    ("interpolate", 1, 20_000, "lognormal", 2),
    ("interpolate", 1, 20_000, "tied", 2),
    ("interpolate", 1, 1_000_000, "even", 3),
    ("interpolate", 1, 1_000_000, "lognormal", 3),
    ("interpolate", 2, 100_000, "even", 2),
    ("interpolate", 2, 100_000, "clustered", 2),
    ("interpolate", 4, 20_000, "even", 2),
    ("direct", 1, 20_000, "even", 100),
    ("direct", 2, 20_000, "even", 3),
)


def fit(surface, columns, rows, shape, target):
    x, y = wavy(shape, rows, columns)
    ours = timed(lambda: nf.loess(x, y, span=SPAN, surface=surface).fitted)
    peers = {
        name: timed(lambda peer=peer: peer.loess(x, y, SPAN, surface), budget=0.5)
        for name, peer in PEERS.items()
    }
    compare(f"{surface}, {columns}-D, n = {rows:,}, {shape}", ours, peers, target)


def band(surface):
    x, y = wavy("even", 1_000_000)
    grid = np.linspace(0.1, 9.9, 100)

    def plain():
        return nf.loess(x, y, span=SPAN, surface=surface)

    def with_band():
        return plain().interval(grid)

    job = f"{surface}, n = 1,000,000, with statistics and a band at 100 points"
    whole = timed(with_band).seconds
    bound(f"{job}: time over the fit's", whole / timed(plain).seconds, 5, seconds=whole)
    tracemalloc.start()
    with_band()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    bound(f"{job}: peak memory", peak / 1e6, 500, unit=" MB")


def run():
    print(HEADER)
    for job in JOBS:
        fit(*job)
    band("interpolate")
    band("direct")
