"""All compiler policy: how functions are compiled.

Arithmetic is strict IEEE; speed comes from the explicit vectors of ``nearfit.compiler.lanes``.
"""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

from nearfit.compiler.cache import Entries
from nearfit.compiler.internals import dispatcher, use_cache

F = TypeVar("F", bound=Callable[..., Any])

# Helpers inherit whatever is left unset from their first caller, so everything is set.
_OPTIONS = {"nogil": True, "fastmath": False, "error_model": "numpy"}


def compiled(function: F) -> F:
    """An entry point, called from Python and cached on disk. It may allocate arrays."""
    made = dispatcher(function, allocates=True, from_python=True, forceinline=False, **_OPTIONS)
    use_cache(made, Entries(function.__module__, function.__name__), on_miss=_announce)
    return cast(F, made)


def helper(function: F) -> F:
    """A step called only from compiled code. It counts no references, so it cannot allocate."""
    return _internal(function, forceinline=False)


def inlined(function: F) -> F:
    """A helper small enough to belong inside an inner loop."""
    return _internal(function, forceinline=True)


def allocating(function: F) -> F:
    """A helper that makes arrays. Only entry points can call it."""
    return _internal(function, forceinline=False, allocates=True)


def linked(entry_point: F) -> F:
    """An entry point as a helper of another, which spares compiling it for Python as well."""
    return allocating(cast(Any, entry_point).py_func)


def _internal(function: F, forceinline: bool, allocates: bool = False) -> F:
    options = _OPTIONS | {"forceinline": forceinline}
    return cast(F, dispatcher(function, allocates=allocates, from_python=False, **options))


@cache
def _announce() -> None:
    logging.getLogger("nearfit").warning(
        "nearfit is compiling this method for your processor. "
        "That takes several seconds, and later runs reuse the result."
    )
