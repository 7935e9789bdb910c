"""Writing a file so that it is either wholly replaced or left as it was."""

import os
import shutil
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

_REQUESTS_TO_END = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


@contextmanager
def if_terminated(act: Callable[[int], object]) -> Iterator[None]:
    """Act on a signal that would end the process at once. One ignored or handled is left so."""
    hears = threading.current_thread() is threading.main_thread()
    fatal = [n for n in _REQUESTS_TO_END if hears and signal.getsignal(n) == signal.SIG_DFL]
    try:
        for number in fatal:
            signal.signal(number, lambda number, _: act(number))
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a new, empty file to write, which takes the place of ``path`` if the block succeeds."""
    given = Path(path).expanduser()
    if given.exists() and not given.is_file():  # a pipe or a device is written to, never replaced
        yield given
        return
    target = given.resolve()
    draft = target.with_name(f".{os.urandom(6).hex()}{target.suffix}")

    def end_tidily(number: int) -> None:
        draft.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    with if_terminated(end_tidily):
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
