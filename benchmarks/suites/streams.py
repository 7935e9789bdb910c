"""Streams and Dask.

Each stream runs in a new process, whose peak memory is its own. Making the rows is not timed.
"""

import multiprocessing
import pickle
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import nearfit as nf
from benchmarks import harness
from benchmarks.harness import Timed

ROWS, CHUNK, IN_MEMORY = 100_000_000, 500_000, 5_000_000
DASK_ROWS, DASK_COLUMNS, DASK_CHUNK = 20_000_000, 20, 500_000
PARTITIONS = 1_000
BANDWIDTH = 0.1
JOBS = {
    "1-D smoothing": (
        1,
        lambda n_jobs: nf.SmoothStream(BANDWIDTH, n_jobs=n_jobs),
        lambda x, y: nf.smooth(x, y, bandwidth=BANDWIDTH),
    ),
    "least squares, 10 columns": (
        10,
        lambda n_jobs: nf.LeastSquaresStream(n_jobs=n_jobs),
        nf.least_squares,
    ),
}


def draw(rows, columns, rng):
    x = rng.random((rows, columns))
    x *= 10
    return x, np.sin(x[:, 0]) + rng.random(rows)


def stream(job, rows, n_jobs):
    """The seconds spent in the stream, its size in bytes, and the peak memory in MB."""
    columns, start, _ = JOBS[job]
    rng, summary, seconds = np.random.default_rng(0), start(n_jobs), 0.0
    start(n_jobs).update(*draw(CHUNK, columns, rng)).fit()  # loads the compiled code
    for number in range(rows // CHUNK, 0, -1):
        x, y = draw(CHUNK, columns, rng)
        began = time.perf_counter()
        summary.update(x, y)
        if number == 1:
            summary.fit().predict(x[:1000])
        seconds += time.perf_counter() - began
    return seconds, len(pickle.dumps(summary)), peak_megabytes()


def peak_megabytes():
    """On Linux. Unlike getrusage, this figure is not inherited from the parent process."""
    status = Path("/proc/self/status")
    return (
        int(status.read_text().split("VmHWM:")[1].split()[0]) / 1e3 if status.exists() else np.nan
    )


def in_a_new_process(*arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(stream, *arguments).result()


def streams():
    notes = []
    for job, (columns, _, in_memory) in JOBS.items():
        seconds, size, peak = in_a_new_process(job, ROWS, None)
        x, y = draw(IN_MEMORY, columns, np.random.default_rng(1))
        whole = harness.timed(lambda: in_memory(x, y)).seconds * ROWS / IN_MEMORY  # noqa: B023
        peers = {"nearfit in memory": Timed(whole, scaled=True)}
        harness.compare(f"stream, {job}, {ROWS:,} rows", Timed(seconds), peers, target=0.5)
        harness.bound("the same, peak memory", peak, 500, " MB")
        rate = ROWS // 5 / in_a_new_process(job, ROWS // 5, 1)[0]
        notes.append(f"{job}: {rate / 1e6:.3g} million rows a second, into {size / 1e3:.2g} kB")
    return notes


def cluster():
    import dask.array as da
    from distributed import Client, LocalCluster, wait

    from benchmarks.peers import dask as peer

    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with LocalCluster(**settings, dashboard_address=None) as workers, Client(workers) as client:
        rng = da.random.default_rng(0)
        x = rng.random((DASK_ROWS, DASK_COLUMNS), chunks=(DASK_CHUNK, -1))
        y = x.sum(axis=1) + rng.normal(size=DASK_ROWS, chunks=DASK_CHUNK)
        x, y = client.persist([x, y])
        wait([x, y])
        ours = harness.timed(lambda: nf.least_squares(x, y, intercept=False).coef, budget=3)
        peers = {"dask.array.linalg.lstsq": harness.timed(lambda: peer.least_squares(x, y))}
        harness.compare(f"least squares, two workers, {DASK_ROWS:,} x {DASK_COLUMNS}", ours, peers)
        x = rng.random((10 * PARTITIONS, 2), chunks=(10, -1))
        seconds = harness.timed(lambda: nf.least_squares(x, x[:, 0] ** 2)).seconds
    return f"Dask's own cost is {harness.duration(seconds / PARTITIONS)} a partition"


def run():
    print(harness.HEADER)
    notes = streams()
    overhead = cluster()
    print(f"\nA stream on one thread. {'; '.join(notes)}. {overhead}.")
