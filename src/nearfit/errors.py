"""The errors and the one warning that nearfit raises."""

import sys
import warnings
from contextvars import ContextVar
from typing import Any


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause and the remedy.

    If one cell is at fault, ``column`` is its name and ``row`` its position, counting from 0.
    """

    row: int | None = None
    column: str | None = None
    _around_row = ("", "")

    @classmethod
    def in_cell(cls, column: str, row: int, before: str, after: str) -> "InputError":
        """An error that reads "<before> in row <row><after>"."""
        error = cls(f"{before} in row {row}{after}")
        error.row, error.column, error._around_row = row, column, (before, after)
        return error

    def with_row_called(self, place: str) -> "InputError":
        """The same error, for a reader who knows the row by another name."""
        error = InputError(f" in {place}".join(self._around_row))
        error.column = self.column
        return error


class NotFiniteError(InputError):
    """An x that was handed over unchecked proved to hold NaN or infinity."""


class DivergenceError(InputError):
    """A learning rate diverges. The message gives a stable one.

    ``path`` and ``history`` hold the coefficients and the cost after each epoch so far, and ``fit``
    is the descent up to there, as in ``error.fit.plot(kind="path")``.
    """

    path: Any = None
    history: Any = None
    fit: Any = None
    _model: Any = None


class FitWarning(UserWarning):
    """A fit needed a fallback, such as a lower degree in windows with too few points."""


_held: ContextVar[list[str] | None] = ContextVar("held_warnings", default=None)


class HeldWarnings:
    """Collects the warnings of a block, so that many fits can be reported as one.

    Unlike ``warnings.catch_warnings``, it is safe with several threads.
    """

    def __enter__(self) -> list[str]:
        messages: list[str] = []
        self._token = _held.set(messages)
        return messages

    def __exit__(self, *_: object) -> None:
        _held.reset(self._token)


def warn(message: str) -> None:
    """Raise a FitWarning that points at the user's own line."""
    held = _held.get()
    if held is not None:
        held.append(message)
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(
        ("nearfit.", "functools")
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, FitWarning, stacklevel=level)
