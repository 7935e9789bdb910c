"""Writing a file so that it is either wholly replaced or left as it was."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a new, empty file to write, which takes the place of ``path`` if the block succeeds."""
    given = Path(path).expanduser()
    if given.exists() and not given.is_file():  # a pipe or a device is written to, never replaced
        yield given
        return
    target = given.resolve()
    draft = target.with_name(f".{os.urandom(6).hex()}{target.suffix}")
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, str(path)) from None
    try:
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
