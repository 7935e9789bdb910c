"""The command line. It loads nothing heavy until the arguments are known to be sound."""

import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from nearfit.cli.arguments import parse
from nearfit.cli.messages import say
from nearfit.errors import FitWarning, InputError

BAD_INPUT = 2
INTERRUPTED = 130  # as a shell reports Ctrl-C


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    try:
        _run(argv)
    except BrokenPipeError:  # the reader, such as head, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
    except InputError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
    except MemoryError:
        return _fail("There is not enough memory for this job.")
    except BaseException as error:
        if not _was_interrupted(error):
            raise
        return INTERRUPTED
    return 0


def _run(argv: Sequence[str] | None) -> None:
    arguments = parse(argv)
    from nearfit.cli.commands import run

    with warnings.catch_warnings(action="default", category=FitWarning):
        warnings.showwarning = _show_warning
        run(arguments)
    sys.stdout.flush()


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    say(f"nearfit: warning: {message}")


def _fail(message: str) -> int:
    say(f"nearfit: error: {message}")
    return BAD_INPUT


def _was_interrupted(error: BaseException | None) -> bool:
    """Compiled libraries raise errors of their own from a KeyboardInterrupt."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None
