"""Reduction by a tree, so that no worker holds more than a few results."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import dask

T = TypeVar("T")

_BRANCHES = 8


def reduced(parts: Sequence[Any], join: Callable[[Sequence[T]], T]) -> T:
    """Compute delayed parts and join them. A task may run twice, so ``join`` changes nothing."""
    task = dask.delayed(_join)
    while len(parts) > 1:
        parts = [task(join, *parts[i : i + _BRANCHES]) for i in range(0, len(parts), _BRANCHES)]
    return parts[0].compute()


def _join(join: Callable[[Sequence[T]], T], *parts: T) -> T:
    return join(parts)
