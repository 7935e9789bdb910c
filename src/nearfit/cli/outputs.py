"""Output files, which appear together once all are complete, or not at all."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from nearfit.errors import InputError
from nearfit.storage.atomic import replacing

STANDARD_STREAM = "-"

Draft = Callable[[str], Path]


def check_outputs(outputs: Mapping[str, str | None], inputs: Sequence[str | None]) -> None:
    """Refuse, before any work, what could not be written or would destroy something."""
    taken = {_identity(name): "is an input" for name in inputs if name is not None}
    for option, name in outputs.items():
        if name is None or (name == STANDARD_STREAM and option == "-o") or _is_device(Path(name)):
            continue
        path = Path(name).resolve()
        if name == STANDARD_STREAM or path.is_dir() or name.endswith(("/", os.sep)):
            raise InputError(f"{option} needs the name of a file; got {name!r}.")
        if _identity(name) in taken:
            raise InputError(f"{option} {name}: that file {taken[_identity(name)]}. Name another.")
        if not path.parent.is_dir():
            raise InputError(f"{option} {name}: the folder {Path(name).parent} does not exist.")
        if not all(os.access(place, os.W_OK) for place in (path, path.parent) if place.exists()):
            raise InputError(f"{option} {name}: the file or its folder is read-only.")
        taken[_identity(name)] = f"is already named by {option}"


def _identity(name: str) -> object:
    """The same for every name of one file, links and redirected standard input included."""
    try:
        status = os.fstat(sys.stdin.fileno()) if name == STANDARD_STREAM else os.stat(name)
    except (OSError, ValueError, AttributeError):
        return os.path.realpath(name)
    # Some network and virtual drives give every file the number 0.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(name)


def _is_device(path: Path) -> bool:
    """Whether this is something to write into, such as a named pipe, rather than to replace."""
    return path.exists() and not (path.is_file() or path.is_dir())


@contextmanager
def all_or_nothing() -> Iterator[Draft]:
    """Gives a way to start a draft of a file. Drafts replace their files if the block succeeds."""
    # Whoever reads a pipe may stop early, and the files are still due.
    with ExitStack() as drafts, suppress(BrokenPipeError):
        yield lambda name: drafts.enter_context(replacing(name))
