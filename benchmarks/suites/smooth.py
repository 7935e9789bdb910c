"""One column: Gaussian sums, growth, automatic choice and bands."""

import tracemalloc

import nearfit as nf
from benchmarks.harness import HEADER, SHAPES, Timed, bound, compare, timed, wavy
from benchmarks.peers import r, statsmodels

JOBS = {
    "lowess": nf.lowess,
    "Gaussian bandwidth": lambda x, y: nf.smooth(x, y, bandwidth=0.1 * x.std()),
    "Gaussian span": lambda x, y: nf.smooth(x, y, span=0.1, kernel="gaussian"),
    "tricube span, degree 2": lambda x, y: nf.smooth(x, y, span=0.3, degree=2),
}


def gaussian(shape):
    x, y = wavy(shape, 100_000)
    some = timed(lambda: statsmodels.local_linear(x, y, [0.1 * x.std()], x[:100]), 0.3)
    peers = {"KernelReg": Timed(some.seconds * 1000, some.result, scaled=True)}
    ours = timed(lambda: JOBS["Gaussian bandwidth"](x, y).fitted, 0.3)
    compare(f"Gaussian local linear, n = 100,000, {shape}", ours, peers, 1000)


def growth(name, shape):
    small, large = wavy(shape, 100_000), wavy(shape, 1_000_000)
    times = [timed(lambda data=data: JOBS[name](*data), 0.5).seconds for data in (small, large)]
    bound(f"{name}, {shape}: 1,000,000 rows over 100,000", times[1] / times[0], 13, "x", times[1])
    tracemalloc.start()
    JOBS[name](*large)
    bound(f"{name}, {shape}: peak memory", tracemalloc.get_traced_memory()[1] / 1e6, 250, " B/row")
    tracemalloc.stop()


def automatic(shape):
    x, y = wavy(shape, 2000)
    ours = Timed(timed(lambda: nf.smooth(x, y, bandwidth="auto")).seconds)
    peers = {"KernelReg cv_ls": timed(lambda: statsmodels.cross_validated(x, y), 0)}
    compare(f'bandwidth="auto", n = 2,000, {shape}', ours, peers, 100)
    x, y = wavy(shape, 1_000_000)
    ours, peers = timed(lambda: nf.smooth(x, y).fitted), {"R dpill, locpoly": r.dpill_locpoly(x, y)}
    compare(f"fully automatic, n = 1,000,000, {shape}", ours, peers, 6)


def band(name, job):
    x, y = wavy("even", 1_000_000)
    fit, both = timed(lambda: job(x, y)).seconds, timed(lambda: job(x, y).interval()).seconds
    bound(f"band at 1,000,000 rows over the fit, {name}", (both - fit) / fit, 5, "x", both - fit)


def selection(columns):
    x, _ = wavy("even", 100_000, columns)
    y = wavy("even", 100_000, 2)[1]  # depends on the first two columns alone
    fit = nf.smooth(x, y)
    both = timed(lambda: nf.smooth(x, y).fitted).seconds
    one = timed(lambda: nf.smooth(x, y, bandwidth=fit.bandwidth, degree=fit.degree).fitted).seconds
    job = f"selection over one fit, {columns} columns, n = 100,000"
    bound(job, (both - one) / one, 10, "x", both - one)


def run():
    print(HEADER)
    for shape in SHAPES:
        gaussian(shape)
    for name, shape in zip(JOBS, ("even", "lognormal", "clustered", "lognormal"), strict=True):
        growth(name, shape)
    for shape in "even", "tied":
        automatic(shape)
    for name, job in (JOBS | {"automatic": nf.smooth}).items():
        band(name, job)
    for columns in 2, 10:
        selection(columns)
