"""Local regression over several columns."""

import nearfit as nf
from benchmarks.harness import HEADER, SHAPES, Timed, bound, compare, timed, wavy
from benchmarks.peers import statsmodels

PEER_QUERIES = 20


def kernel_reg(x, y, bandwidth, queries):
    """Its time is the same for every query, so a few stand for the rest."""
    few = timed(lambda: statsmodels.local_linear(x, y, bandwidth, queries[:PEER_QUERIES]), 0.3)
    return {
        "statsmodels KernelReg": Timed(few.seconds * len(queries) / PEER_QUERIES, few.result, True)
    }


def at_every_row(shape, rows, columns, sds):
    x, y = wavy(shape, rows, columns)
    bandwidth = sds * x.std(axis=0)
    return (x, y, bandwidth), timed(lambda: nf.smooth(x, y, bandwidth=bandwidth).fitted, 0.5)


def near_linear(shape, columns, sds, target):
    (x, y, bandwidth), ours = at_every_row(shape, 100_000, columns, sds)
    job = f"Gaussian, {columns}-D, {sds} sd, {shape}"
    compare(f"{job}, n = queries = 100,000", ours, kernel_reg(x, y, bandwidth, x), target)
    _, tenfold = at_every_row(shape, 1_000_000, columns, sds)
    bound(f"{job}, ten times the rows", tenfold.seconds / ours.seconds, 13, seconds=tenfold.seconds)


def many_columns(shape, columns, sds):
    x, y = wavy(shape, 20_000, columns)
    bandwidth, queries = sds * x.std(axis=0), wavy(shape, 2000, columns, seed=1)[0]
    ours = timed(lambda: nf.smooth(x, y, bandwidth=bandwidth).predict(queries), 0.3)
    peers = kernel_reg(x, y, bandwidth, queries)
    if sds < 0.5:  # most windows hold one row or so, and there the peer's weights underflow
        ours = Timed(ours.seconds)
    job = f"Gaussian, {columns} columns, {sds} sd, {shape}, n = 20,000, 2,000 queries"
    compare(job, ours, peers, 40)


def one_point():
    x, y = wavy("even", 100_000, 2)
    bandwidth = 0.1 * x.std(axis=0)
    fit = nf.smooth(x, y, bandwidth=bandwidth)
    peer = timed(lambda: statsmodels.local_linear(x, y, bandwidth, x[:1]), 0.3)
    ours = timed(lambda: fit.predict(x[:1]), 0.3)
    job = "Gaussian, 2-D, n = 100,000, one more query"
    compare(job, Timed(ours.seconds), {"statsmodels KernelReg": peer})


def run():
    print(HEADER)
    for shape in SHAPES:
        near_linear(shape, 2, 0.1, 2000)
    one_point()
    for columns in 5, 10:
        for shape in SHAPES:
            for sds in 0.1, 0.5:
                many_columns(shape, columns, sds)
    near_linear("even", 3, 0.2, 2)
