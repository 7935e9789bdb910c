"""When a process turns from NumPy to compiled code.

It starts in NumPy, and turns for good at the first large job, or once small ones have cost as much
as turning does. So it never spends much over twice what hindsight would have. Costs are estimated
from sizes, not timed, so that a program takes the same path each time it runs.
"""

import os

from nearfit.compiler.cache import Entries
from nearfit.options import one_of

_LOADING_SECONDS = 0.5  # to import Numba and read machine code from the cache
_COMPILING_SECONDS = 4.0  # under half of the real time, since later processes gain from it too


class Switch:
    def __init__(self) -> None:
        chosen = os.environ.get("NEARFIT_ENGINE") or "auto"
        engine = one_of("NEARFIT_ENGINE", chosen, ("auto", "numpy", "compiled"))
        is_disabled = os.environ.get("NUMBA_DISABLE_JIT", "") not in ("", "0")
        self.is_barred = engine == "numpy" or is_disabled
        self.is_on = engine == "compiled" and not self.is_barred
        self.spent = 0.0  # seconds, in NumPy

    def turn_on(self) -> None:
        self.is_on = not self.is_barred

    def is_due(self, code: Entries, seconds: float = 0.0) -> bool:
        """Turn on if that much more work would bring the total past the price of the code."""
        if not self.is_on and _exceeds_price(self.spent + seconds, code):
            self.turn_on()
        return self.is_on


SWITCH = Switch()


class Meter:
    """One job's account. A job begun in NumPy stays there, unless it alone repays the switch."""

    def __init__(self, code: Entries) -> None:
        self._code, self._spent = code, 0.0
        self.is_compiled = SWITCH.is_due(code)

    def allows(self, seconds: float) -> bool:
        """Whether NumPy should do this much more work, which is then charged."""
        if not self.is_compiled and _exceeds_price(self._spent + seconds, self._code):
            SWITCH.turn_on()
            self.is_compiled = SWITCH.is_on
        if not self.is_compiled:
            self._spent += seconds
            SWITCH.spent += seconds
        return not self.is_compiled


def _exceeds_price(seconds: float, code: Entries) -> bool:
    return seconds > _LOADING_SECONDS and (seconds > _COMPILING_SECONDS or code.exist)
