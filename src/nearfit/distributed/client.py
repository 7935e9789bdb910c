"""Feeds a running cluster from this process, a few items at a time."""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from nearfit.errors import InputError

T = TypeVar("T")

_PATIENCE = 30  # seconds to wait for a first worker
_MOST_IN_FLIGHT = 16


def map_on_cluster(address: str, work: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
    """Results in order. Each item travels inside its task, so it outlives a lost worker."""
    with _connected(address) as client:
        room = min(sum(client.nthreads().values()) + 1, _MOST_IN_FLIGHT)
        pending: deque[Any] = deque()
        for item in items:
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # "large graph"
                pending.append(client.submit(_call, _Parcel(work, item), pure=False))
            if len(pending) >= room:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


class _Parcel:
    """Dask would search a tuple or a dataclass for tasks, and build it anew."""

    def __init__(self, work: Callable[[Any], Any], item: Any) -> None:
        self.work, self.item = work, item


def _call(parcel: _Parcel) -> Any:
    return parcel.work(parcel.item)


def _connected(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A cluster needs Dask: pip install 'nearfit[dask]'.") from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Give the address that "
            "'dask scheduler' prints, such as tcp://127.0.0.1:8786."
        ) from None
    try:
        client.wait_for_workers(1, timeout=_PATIENCE)
    except TimeoutError:
        client.close()
        raise InputError(f"The cluster has no workers. Start one: dask worker {address}") from None
    return client
