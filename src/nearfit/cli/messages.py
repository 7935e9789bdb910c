"""What the command says to a person."""

import re
import sys

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def harmless(text: str) -> str:
    """Text with its control characters spelled out, so that no label can steer the terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def say(text: str) -> None:
    if sys.stderr is not None:  # or print would write to standard output, among the results
        print(harmless(text), file=sys.stderr)


def show(text: str) -> None:
    """Print a result, even where the locale cannot spell a name in it."""
    encoding = sys.stdout.encoding or "utf-8"
    print(harmless(text).encode(encoding, "backslashreplace").decode(encoding))


def note(text: str) -> None:
    say(f"nearfit: note: {text}")
