"""Varying coefficients, with three predictors and standard errors."""

import numpy as np

import nearfit as nf
from benchmarks.harness import HEADER, Timed, bound, compare, timed, wavy
from benchmarks.peers import mgwr, pygwrx


def draw(shape, rows, columns):
    places, y = wavy(shape, rows, columns)
    x = np.random.default_rng(1).normal(size=(rows, 3))
    along = places.reshape(rows, -1)
    return x, y + x[:, 0] * np.cos(along[:, 0] / 2) + x[:, 1] * along[:, -1] / 5 + x[:, 2], places


def ours(x, y, places, **options):
    fit = nf.varying(x, y, over=places, **options)
    _ = fit.stderr
    return fit.coef


def against_peers():
    data = draw("even", 4000, 2)
    peers = {
        "pygwrx": timed(lambda: pygwrx.varying(*data, 400)),
        "mgwr": timed(lambda: mgwr.varying(*data, 400), 0),
    }
    given = timed(lambda: ours(*data, span=0.1, kernel="biweight"))
    compare("4,000 places, span 0.1", given, peers, 30)
    chosen = timed(lambda: ours(*data, span="auto", kernel="biweight"))
    peers = {"pygwrx": timed(lambda: pygwrx.varying(*data), 0)}
    compare("4,000 places, span chosen by AICc", Timed(chosen.seconds), peers, 20)


def near_linear(job, shape, columns, rows=1_000_000, **options):
    """A first call also pays for fresh memory, so only a map, which is slow, is timed once."""
    few, many = draw(shape, rows // 10, columns), draw(shape, rows, columns)
    before = timed(lambda: ours(*few, **options))
    after = timed(lambda: ours(*many, **options), 1.0 if columns == 1 else 0)
    job = f"{job}, {shape}, {rows:,} rows over {rows // 10:,}"
    bound(job, after.seconds / before.seconds, 13, seconds=after.seconds)


def run():
    print(HEADER)
    against_peers()
    near_linear("Map, Gaussian bandwidth", "even", 2, bandwidth=0.3)
    for shape in "lognormal", "tied":
        near_linear("One column, span 0.1", shape, 1, span=0.1)
    near_linear("One column, the past alone", "even", 1, bandwidth=0.3, side="past")
    near_linear("One column, size chosen", "even", 1, rows=100_000)
