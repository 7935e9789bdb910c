"""Runs compiled, lock-free work over ranges of rows.

Threads live for one call, so nothing is left to break after a fork. Callers fix the chunks
without regard to the number of threads, so results never depend on it.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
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
    waiting, results = list(range(0, total, chunk))[::-1], {}
    count = len(waiting)

    def work_through(after_each: Callable[[], None]) -> None:
        try:
            for start in _popped(waiting):
                results[start] = work(start, min(start + chunk, total))
                after_each()
        finally:
            waiting.clear()  # after an error or Ctrl-C, the other threads stop too

    # The caller takes its share: it is already running, and it alone hears Ctrl-C.
    others = min(thread_count(n_jobs), count) - 1
    with Progress(count) as progress, ThreadPoolExecutor(others or 1, "nearfit") as pool:
        helping = [pool.submit(work_through, lambda: None) for _ in range(others)]
        work_through(lambda: progress.reach(len(results)))
        for future in helping:
            future.result()
    return [results[start] for start in sorted(results)]


def _popped(items: list[int]) -> Iterator[int]:
    """Empties a list that other threads are emptying too."""
    with suppress(IndexError):
        while True:
            yield items.pop()
