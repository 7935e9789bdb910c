"""An argument parser whose mistakes read as one plain message, and the types of its values."""

import argparse
import codecs
import math
import os
from collections.abc import Sequence
from typing import Any, NoReturn

from nearfit.errors import InputError


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(allow_abbrev=False, formatter_class=formatter, **settings)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See '{self.prog} --help'.")

    def refuse(self, word: str) -> NoReturn:
        from difflib import get_close_matches

        close = get_close_matches(word.partition("=")[0], self._option_string_actions, 1, 0.7)
        if word.startswith("-") and close:
            raise InputError(f"There is no option {word}. Did you mean {close[0]}?")
        self.error(f"unexpected argument {word!r}")


class Several(argparse.Action):
    """Collects ``--x a --x b`` and ``--x a b``, whose last word may prove to be the file."""

    def __init__(self, nargs: str = "+", **settings: Any) -> None:
        super().__init__(nargs=nargs, **settings)

    def __call__(self, _: Any, arguments: Any, words: Any, option: str | None = None) -> None:
        earlier = getattr(arguments, self.dest) or []
        setattr(arguments, self.dest, [*earlier, *words])
        if len(words) > 1:
            arguments.maybe_file = (self.dest, len(earlier) + len(words) - 1)


def path(word: str) -> str:
    """The shell leaves a ~ alone in --output=~/name."""
    return "-" if word == "/dev/stdout" else os.path.expanduser(word)


def number(word: str) -> float:
    try:
        if math.isfinite(float(word)):
            return float(word)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{word!r} is not a number such as 0.25")


def whole(word: str) -> int:
    if not (word.isascii() and word.isdigit()):
        raise argparse.ArgumentTypeError(f"{word!r} is not a whole number of 0 or more")
    return int(word)


def number_or_auto(word: str) -> float | str:
    return word if word == "auto" else number(word)


def whole_or_auto(word: str) -> int | str:
    return word if word == "auto" else whole(word)


def size(word: str) -> float | str:
    """A number, or text for the fit to judge: "auto" or a duration."""
    try:
        return int(word) if word.isdecimal() and len(word) < 16 else float(word)
    except ValueError:
        return word


def sizes(words: Sequence[str]) -> Any:
    parsed = [size(part.strip()) for word in words for part in word.split(",")]
    return parsed[0] if len(parsed) == 1 else parsed


def level(word: str) -> float:
    value = number(word.removesuffix("%")) / (100 if word.endswith("%") else 1)
    if not 0 < value < 1:
        raise argparse.ArgumentTypeError(f"{word!r} must lie between 0 and 1, such as 0.95")
    return value


def separator(word: str) -> str:
    character = {"tab": "\t", r"\t": "\t", "space": " "}.get(word, word)
    if len(character) != 1 or not character.isascii() or character in '"\r\n':
        raise argparse.ArgumentTypeError(f"{word!r} is not one character, 'tab' or 'space'")
    return character


def encoding(word: str) -> str:
    try:
        "text".encode(word)
    except (LookupError, UnicodeError):
        raise argparse.ArgumentTypeError(f"{word!r} is not an encoding such as cp1252") from None
    return codecs.lookup(word).name
