"""All compiler policy: how functions are compiled, and when cached machine code is reused.

Arithmetic is strict IEEE; speed comes from the explicit vectors of ``nearfit.compiler.lanes``.
"""

import hashlib
import logging
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from nearfit.compiler.internals import dispatcher

F = TypeVar("F", bound=Callable[..., Any])

# Helpers inherit whatever is left unset from their first caller, so everything is set.
_OPTIONS = {"nogil": True, "fastmath": False, "error_model": "numpy"}
_IMPORT = re.compile(r"^from (nearfit[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def compiled(function: F) -> F:
    """An entry point, called from Python and cached on disk. It may allocate arrays."""
    # Numba names a cache file after its function and watches only that function's own file.
    function.__qualname__ += "_" + _fingerprint(function.__module__)
    options = _OPTIONS | {"allocates": True, "from_python": True, "forceinline": False}
    try:
        return cast(F, dispatcher(function, cache=True, **options))
    except RuntimeError:  # no folder is writable
        return cast(F, dispatcher(function, **options))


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
def _fingerprint(module: str) -> str:
    """A digest of a module's source and of every nearfit module that it imports."""
    sources: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in sources:
            sources[name] = _source(name)
            for origin, names in _IMPORT.findall(sources[name]):
                waiting += [origin, *(f"{origin}.{part}" for part in re.findall(r"\w+", names))]
    text = "".join(sources.values()) + str(numba.config.BOUNDSCHECK)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@cache
def _source(module: str) -> str:
    path = Path(__file__).parents[2].joinpath(*module.split(".")).with_suffix(".py")
    return path.read_text(encoding="utf-8") if path.is_file() else ""


class _FirstRunNotice(event.Listener):
    told = False

    def on_start(self, started: Any) -> None:
        if not self.told and started.data["dispatcher"].py_func.__module__.startswith("nearfit."):
            self.told = True
            logging.getLogger("nearfit").warning(
                "nearfit is compiling this method for your processor. "
                "That takes several seconds, and later runs reuse the result."
            )

    def on_end(self, ended: Any) -> None:
        """Listeners must have this method; the notice needs only the start."""


event.register("numba:compile", _FirstRunNotice())
