"""Runs compiled, lock-free work over ranges of rows.

Threads live for one call, so nothing is left to break after a fork. Callers fix the chunks
without regard to the number of threads, so results never depend on it.
"""

import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Thread
from typing import TypeVar

from nearfit.options import whole_number
from nearfit.progress import Progress

T = TypeVar("T")


def thread_count(n_jobs: int | None) -> int:
    """Threads to use: ``n_jobs``; for -1 the cores this process may use; for None, its share."""
    if n_jobs is not None and n_jobs != -1:
        return whole_number("n_jobs", n_jobs, low=1)
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    # joblib and Dask tell each of their worker processes its share in this variable.
    share = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] if n_jobs is None else ""
    return min(cores, cpu_quota() or cores, (share.isdecimal() and int(share)) or cores)


@cache
def cpu_quota(root: str = "/") -> int | None:
    """The cores' worth of time that a container allows: the least of its control groups."""
    groups, quotas = {Path()}, []
    with suppress(OSError, ValueError):
        for line in Path(root, "proc/self/cgroup").read_text().splitlines():
            group = Path(line.partition(":/")[2])
            groups |= {group, *group.parents}
    top = Path(root, "sys/fs/cgroup")
    for group in groups:
        version_1 = [top / "cpu" / group / f"cpu.cfs_{name}_us" for name in ("quota", "period")]
        for files in [top / group / "cpu.max"], version_1:
            with suppress(OSError, ValueError):  # no limit reads "max", or -1
                quota, period = map(int, " ".join(file.read_text() for file in files).split())
                quotas += [math.ceil(quota / period)] if quota > 0 else []
    return min(quotas, default=None)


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
        for start in _popped(waiting):
            results[start] = work(start, min(start + chunk, total))
            after_each()

    def assist() -> None:
        try:
            work_through(lambda: None)
        except BaseException as error:
            waiting.clear()
            errors.append(error)

    # The caller takes its share: it is already running, and it alone hears Ctrl-C.
    errors: list[BaseException] = []
    others: list[Thread] = []
    try:
        with suppress(RuntimeError):  # no more threads can start, as while Python shuts down
            for _ in range(min(thread_count(n_jobs), count) - 1):
                thread = Thread(target=assist, name="nearfit")
                thread.start()
                others.append(thread)
        with Progress(count) as progress:
            work_through(lambda: progress.reach(len(results)))
    finally:
        waiting.clear()  # after an error or Ctrl-C, the other threads stop too
        for thread in others:
            thread.join()
    if errors:
        raise errors[0]
    return [results[start] for start in sorted(results)]


def _popped(items: list[int]) -> Iterator[int]:
    """Empties a list that other threads are emptying too."""
    with suppress(IndexError):
        while True:
            yield items.pop()
