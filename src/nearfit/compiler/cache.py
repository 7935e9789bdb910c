"""Machine code on disk. Whatever goes wrong with a file or a folder only counts as a miss."""

import hashlib
import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from nearfit.lazy import lazy

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from (nearfit[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)

unsaved: list[str] = []  # the entries that no folder would take


class Entries:
    """One function's code, in a file for each variant: argument types, processor and versions."""

    def __init__(self, module: str, name: str) -> None:
        self._release = _digest(_source("nearfit.__init__").encode())  # it holds the version
        self._function = f"{self._release}-{module.removeprefix('nearfit.')}.{name}-"
        self._current = self._function + _fingerprint(module)  # now, as the source may change later

    @lazy
    def exist(self) -> bool:
        """Whether any variant is on disk, which can be told without loading Numba."""
        for folder in folders():
            with suppress(OSError):
                if any(name.startswith(self._current) for name in os.listdir(folder)):
                    return True
        return False

    def read(self, variant: str) -> bytes | None:
        for folder in folders():
            with suppress(OSError):
                digest, _, code = (folder / self._name(variant)).read_bytes().partition(b"\n")
                if digest.decode("latin-1") == _digest(code):
                    return code
        return None

    def write(self, variant: str, code: bytes) -> None:
        for folder in folders():
            draft = folder / f"{self._name(variant)}.{os.urandom(4).hex()}"
            with suppress(OSError):
                try:
                    folder.mkdir(parents=True, exist_ok=True)
                    self._remove_outdated(folder)
                    draft.write_bytes(_digest(code).encode() + b"\n" + code)
                    draft.replace(folder / self._name(variant))
                    return
                finally:
                    draft.unlink(missing_ok=True)
        unsaved.append(self._name(variant))

    def _name(self, variant: str) -> str:
        return f"{self._current}-{_digest(variant.encode())}.code"

    def _remove_outdated(self, folder: Path) -> None:
        """Those of other releases, and this function's from before its source changed."""
        outdated = list(_PACKAGE.rglob("*.nb[ic]"))  # in Numba's own format, which 0.1.0 used
        for file in folder.glob("*.code*"):
            is_own = file.name.startswith(self._function)
            if not file.name.startswith(self._current if is_own else self._release):
                outdated.append(file)
        for file in outdated:
            with suppress(OSError):
                file.unlink()


def folders() -> list[Path]:
    """Where code is looked for. It is written to the first that takes it."""
    own = f"nearfit-{_digest(os.fsencode(_PACKAGE))}"  # so that installs never evict each other
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, own)]
    home = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    personal = Path(home or os.path.expanduser("~/.cache"), own)
    return [_PACKAGE / "__pycache__", *([personal] if personal.is_absolute() else [])]


@cache
def _fingerprint(module: str) -> str:
    """A digest of a module's source, and of every nearfit module that it imports."""
    sources: dict[str, str] = {}
    waiting = [module, "nearfit.compiler.intrinsics"]
    while waiting:
        name = waiting.pop()
        if name not in sources:
            sources[name] = _source(name)
            for origin, names in _IMPORT.findall(sources[name]):
                waiting += [origin, *(f"{origin}.{part}" for part in re.findall(r"\w+", names))]
    return _digest("".join(sources.values()).encode())


@cache
def _source(module: str) -> str:
    path = _PACKAGE.parent.joinpath(*module.split(".")).with_suffix(".py")
    return path.read_text(encoding="utf-8") if path.is_file() else ""


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]
