"""Puts our lowess and loess where other libraries look for the originals, and takes them back."""

import sys
from contextlib import ExitStack
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from threading import RLock
from types import ModuleType
from typing import Any, NamedTuple, NoReturn, Self

from nearfit.compat import skmisc, statsmodels

Namespace = dict[str, Any]


class Original(NamedTuple):
    ours: tuple[Any, ...]  # the replacements, which have the originals' names
    homes: tuple[str, ...]  # the modules that offer them; the first is the quickest to import
    aliases: tuple[tuple[str, str, str], ...] = ()  # a module, its attribute, and the module there
    flags: tuple[tuple[str, str], ...] = ()  # where libraries note, on import, that it is present


_ORIGINALS = (
    Original(
        (statsmodels.lowess,),
        ("statsmodels.nonparametric.smoothers_lowess", "statsmodels.nonparametric.api"),
        aliases=(("statsmodels.api", "nonparametric", "statsmodels.nonparametric.api"),),
        flags=(("seaborn.regression", "_has_statsmodels"),),
    ),
    Original(
        (
            skmisc.loess,
            skmisc.loess_prediction,
            skmisc.loess_confidence_intervals,
            skmisc.loess_anova,
        ),
        ("skmisc.loess",),
    ),
)

_lock, _undo = RLock(), ExitStack()
_active: set["Installation"] = set()


class Installation:
    """What :func:`install` returns. The originals come back when the last of these ends."""

    def uninstall(self) -> None:
        with _lock:
            _active.discard(self)
            if not _active:
                _undo.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.uninstall()


def install() -> Installation:
    """Make every import of statsmodels' ``lowess`` or scikit-misc's ``loess`` get nearfit's.

    It holds for this whole process: until the end of a ``with`` block, until the result's
    ``uninstall()``, or else for good. Libraries that have already imported the originals are
    switched too. Neither library need be installed, and the rest of each is left as it is.

    Examples
    --------
    >>> from nearfit import compat
    >>> with compat.install():
    ...     from skmisc.loess import loess
    ...     loess is compat.loess
    True
    """
    with _lock, ExitStack() as undo:
        if not _active:
            for original in _ORIGINALS:
                _replace(original, undo)
            _undo.push(undo.pop_all())
        _active.add(installation := Installation())
    return installation


def _replace(original: Original, undo: ExitStack) -> None:
    ours = {new.__name__: new for new in original.ours}
    try:
        home = import_module(original.homes[0])
    except (ImportError, ValueError):  # the second, if it was built for another NumPy
        _stand_in(original, ours, undo)
    else:
        for name, new in ours.items():
            _rebind(name, getattr(home, name), new, home.__name__.partition(".")[0], undo)


def _rebind(name: str, old: Any, new: Any, package: str, undo: ExitStack) -> None:
    """Switch every module that holds the original by its own name, but not the user's script."""
    switched = _holders(name, old)
    switched.pop("__main__", None)

    def restore() -> None:
        for module, namespace in _holders(name, new).items():
            # The library's own modules may have been imported only meanwhile.
            if module in switched or module.partition(".")[0] == package:
                namespace[name] = old

    undo.callback(restore)
    for namespace in switched.values():
        namespace[name] = new


def _holders(name: str, value: Any) -> dict[str, Namespace]:
    namespaces = {
        key: object.__getattribute__(module, "__dict__")  # which wakes no lazy module
        for key, module in sys.modules.copy().items()
        if issubclass(type(module), ModuleType)
    }
    return {key: found for key, found in namespaces.items() if found.get(name) is value}


def _stand_in(original: Original, ours: Namespace, undo: ExitStack) -> None:
    """Modules that hold ours alone, in place of a library that is absent."""
    made: dict[str, ModuleType] = {}

    def module(name: str) -> ModuleType:
        if name not in made:
            made[name] = _empty_package(name)
            parent, _, child = name.rpartition(".")
            if parent:
                setattr(module(parent), child, made[name])
        return made[name]

    for home in original.homes:
        vars(module(home)).update(ours)
    for holder, attribute, held in original.aliases:
        setattr(module(holder), attribute, module(held))
    undo.callback(sys.modules.update, {n: sys.modules[n] for n in made if n in sys.modules})
    for name in made:
        undo.callback(sys.modules.pop, name, None)
    sys.modules.update(made)
    for holder, flag in original.flags:
        undo.callback(_set_flag, holder, flag, getattr(sys.modules.get(holder), flag, False))
        _set_flag(holder, flag, True)


def _empty_package(name: str) -> ModuleType:
    def missing(attribute: str) -> NoReturn:
        raise AttributeError(
            f"{name} has no {attribute!r}: nearfit.compat stands in for lowess and loess alone. "
            "Install the library itself for the rest."
        )

    package = module_from_spec(ModuleSpec(name, None, is_package=True))
    vars(package)["__getattr__"] = missing
    return package


def _set_flag(module: str, flag: str, is_present: bool) -> None:
    if hasattr(sys.modules.get(module), flag):
        setattr(sys.modules[module], flag, is_present)
