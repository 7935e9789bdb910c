"""All compiler policy: how functions are compiled. Numba is loaded only when one has to be.

Arithmetic is strict IEEE; speed comes from the explicit vectors of ``nearfit.compiler.lanes``.
Every function here is also plain Python, and runs as such while ``switch`` finds that quicker.
"""

import importlib
from collections.abc import Callable
from functools import cache, update_wrapper
from typing import Any, TypeVar, cast

import numpy as np

from nearfit.compiler.cache import Entries
from nearfit.compiler.switch import SWITCH, Meter
from nearfit.lazy import lazy

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

# Helpers inherit whatever is left unset from their first caller, so everything is set.
_OPTIONS = {"nogil": True, "fastmath": False, "error_model": "numpy"}


class _Function:
    """Compiled code sees its machine code; a call from Python runs its source, or its twin."""

    def __init__(self, source: Callable[..., Any], **options: bool) -> None:
        update_wrapper(self, source)
        self.source = self.plain = source
        self._options = options

    def __call__(self, *arguments: Any) -> Any:
        return self.plain(*arguments)

    @lazy
    def dispatcher(self) -> Any:
        # Of two threads' dispatchers, the first is kept.
        return self.__dict__.setdefault("_first", self._make_dispatcher())

    @property
    def _numba_type_(self) -> Any:
        return _internals().kind_of(self.dispatcher)

    def _make_dispatcher(self) -> Any:
        return _internals().dispatcher(self.source, **self._options, **_OPTIONS)


class _EntryPoint(_Function):
    def __init__(self, source: Callable[..., Any], seconds: Callable[..., float] | None) -> None:
        super().__init__(source, allocates=True, from_python=True, forceinline=False)
        self.entries, self._seconds = Entries(source.__module__, source.__name__), seconds

    def __call__(self, *arguments: Any) -> Any:
        if not SWITCH.is_on and self._stays_plain(arguments):
            return uncompiled(self, *arguments)
        return self.dispatcher(*arguments)

    def _stays_plain(self, arguments: tuple[Any, ...]) -> bool:
        if self._seconds is None:
            return SWITCH.is_barred
        return Meter(self.entries).allows(self._seconds(*arguments))

    def _make_dispatcher(self) -> Any:
        made = super()._make_dispatcher()
        _internals().use_cache(made, self.entries, on_miss=_announce)
        return made


def compiled(function: F) -> F:
    """An entry point, called from Python and cached on disk. It may allocate arrays."""
    return cast(F, _EntryPoint(function, None))


def tiered(seconds: Callable[..., float]) -> Callable[[F], F]:
    """An entry point that small jobs reach, and which runs uncompiled until compiling pays.

    ``seconds`` takes the same arguments, and says roughly how long that takes.
    """
    return lambda function: cast(Any, _EntryPoint(function, seconds))


def helper(function: F) -> F:
    """A step of an entry point. It counts no references, so it cannot allocate."""
    return _internal(function, forceinline=False)


def inlined(function: F) -> F:
    """A helper small enough to belong inside an inner loop."""
    return _internal(function, forceinline=True)


def allocating(function: F) -> F:
    """A helper that makes arrays. Only entry points can call it."""
    return _internal(function, forceinline=False, allocates=True)


def linked(entry_point: F) -> F:
    """An entry point as a helper of another, which spares compiling it for Python as well."""
    return allocating(cast(Any, entry_point).source)


def twin_of(function: Callable[..., Any]) -> Callable[[F], F]:
    """Give a function a NumPy form to run in place of its loops, while it is uncompiled."""

    def register(twin: F) -> F:
        cast(_Function, function).plain = twin
        return twin

    return register


def uncompiled(function: Callable[..., T], *arguments: Any) -> T:
    """Call an entry point as plain Python, which like machine code is silent about inf and NaN."""
    with np.errstate(all="ignore"):
        return cast(_Function, function).plain(*arguments)


def meter_for(entry_point: Callable[..., Any], is_large: bool) -> Meter:
    """The meter of a job that NumPy can do too. The entry point shows if the cache is warm."""
    if is_large:
        SWITCH.turn_on()
    return Meter(cast(_EntryPoint, entry_point).entries)


def repays(entry_point: Callable[..., Any], seconds: float = 0.0) -> bool:
    """Whether to run compiled code, where NumPy would otherwise take that long."""
    return SWITCH.is_on or SWITCH.is_due(cast(_EntryPoint, entry_point).entries, seconds)


def _internal(function: F, forceinline: bool, allocates: bool = False) -> F:
    made = _Function(function, allocates=allocates, from_python=False, forceinline=forceinline)
    return cast(F, made)


@cache
def _internals() -> Any:
    return importlib.import_module("nearfit.compiler.intrinsics").internals


@cache
def _announce() -> None:
    import logging

    logging.getLogger("nearfit").warning(
        "nearfit is compiling this method for your processor. "
        "That takes several seconds, and later runs reuse the result."
    )
