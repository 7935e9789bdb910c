"""The command line. It loads nothing heavy until the arguments are known to be sound."""

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from nearfit.cli.arguments import parse
from nearfit.cli.messages import say
from nearfit.errors import FitWarning, InputError
from nearfit.storage.atomic import if_terminated

BAD_INPUT = 2
INTERRUPTED = 130  # as a shell reports Ctrl-C


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if argv is None:  # the process is ours, and would spend a fifth of its time seeking cycles
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    try:
        # By default, a request to end would leave drafts and copies of the input behind.
        with if_terminated(lambda number: sys.exit(128 + number)):
            _run(argv)
    except BrokenPipeError:  # the reader, such as head, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
    except InputError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: " * bool(error.filename) + f"{error.strerror or error}.")
    except MemoryError:
        return _fail("There is not enough memory for this job.")
    except BaseException as error:
        if (status := _status_if_stopped(error)) is None:
            raise
        return status
    return 0


def _run(argv: Sequence[str] | None) -> None:
    arguments = parse(argv)
    if arguments.command == "warm":
        from nearfit.cli.warm import warm

        warm()
        return
    import logging

    from nearfit.cli.commands import run

    if argv is None and vars(arguments).get("quiet"):  # the process is ours, so its log is too
        logging.getLogger("nearfit").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="default", category=FitWarning):
        warnings.showwarning = _show_warning
        run(arguments)
    sys.stdout.flush()


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    say(f"nearfit: warning: {message}")


def _fail(message: str) -> int:
    say(f"nearfit: error: {message}")
    return BAD_INPUT


def _status_if_stopped(error: BaseException | None) -> Any:
    """Compiled libraries answer a signal with errors of their own, so look at the causes too."""
    while error is not None and not isinstance(error, KeyboardInterrupt | SystemExit):
        error = error.__cause__ or error.__context__
    return error and (error.code if isinstance(error, SystemExit) else INTERRUPTED)
