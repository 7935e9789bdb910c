"""A progress bar for work that proves slow, shown only where a person is watching."""

import sys
from contextvars import ContextVar
from time import monotonic
from typing import Any, Self

SLOW_SECONDS = 2.0
_SECONDS_BEFORE_JUDGING = 0.3

_current: ContextVar["Progress | None"] = ContextVar("progress", default=None)


class Progress:
    """Counts the steps of a job. A job inside another moves the outer bar through one step."""

    def __init__(self, steps: float, label: str = "Fitting") -> None:
        self._steps, self._label = steps, label
        self._done = 0.0
        self._bar: Any = None

    def __enter__(self) -> Self:
        self._outer = _current.get()
        self._token = _current.set(self)
        self._started = monotonic()
        return self

    def __exit__(self, *_: object) -> None:
        _current.reset(self._token)
        if self._bar is not None:
            self._bar.close()

    def advance(self, steps: float = 1) -> None:
        self.reach(self._done + steps)

    def reach(self, steps: float) -> None:
        self._done = steps
        self._show(0.0)

    def _show(self, part_of_step: float) -> None:
        share = min((self._done + part_of_step) / self._steps, 1.0)
        if self._outer is not None:
            self._outer._show(share)
        elif self._bar is not None:
            self._bar.update(max(share - self._bar.n, 0.0))
        elif (
            monotonic() - self._started > max(_SECONDS_BEFORE_JUDGING, share * SLOW_SECONDS)
            and _someone_is_watching()
        ):
            from tqdm import tqdm

            self._bar = tqdm(
                total=1.0,
                initial=share,
                desc=self._label,
                leave=False,
                bar_format="{l_bar}{bar}| {remaining} left",
            )


def _someone_is_watching() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
