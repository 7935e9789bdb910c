"""Runs compiled, lock-free work over ranges of rows.

Threads live for one call, so nothing is left to break after a fork. Callers fix the chunks
without regard to the number of threads, so results never depend on it.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from nearfit.options import whole_number
from nearfit.progress import Progress

T = TypeVar("T")


def thread_count(n_jobs: int | None) -> int:
    """Threads to use: ``n_jobs``, or for None and -1 the cores this process may use."""
    if n_jobs is not None and n_jobs != -1:
        return whole_number("n_jobs", n_jobs, low=1)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run_chunks(
    work: Callable[[int, int], T], total: int, chunk: int, n_jobs: int | None = None
) -> list[T]:
    """Call ``work(start, stop)`` for consecutive ranges that cover ``total``, results in order.

    A chunk should take from about 0.2 ms (to repay its thread) to 0.2 s (to heed Ctrl-C).
    """
    if total <= chunk:
        return [work(0, total)]
    starts = range(0, total, chunk)
    stops = [*starts[1:], total]
    threads = min(thread_count(n_jobs), len(starts))
    pool = ThreadPoolExecutor(threads, thread_name_prefix="nearfit")
    results = []
    try:
        with Progress(len(starts)) as progress:
            for result in (pool.map if threads > 1 else map)(work, starts, stops):
                results.append(result)
                progress.advance()
    finally:
        pool.shutdown(cancel_futures=True)
    return results
