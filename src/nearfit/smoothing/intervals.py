"""What all bands share: the check of what is asked for, and the tube formula."""

import math
from typing import NamedTuple

from nearfit.errors import InputError
from nearfit.options import one_of


class Band(NamedTuple):
    """The band that is wanted."""

    level: float
    kind: str
    order: int = 0  # of the derivative
    with_bias: bool = True  # else it covers what the windows give on average

    @property
    def tail(self) -> float:
        return (1 - self.level) / 2


def check_band(level: float, kind: str, order: int, columns: int) -> Band:
    one_of("kind", kind, ("confidence", "prediction", "simultaneous"))
    if kind == "simultaneous" and columns > 1:
        raise InputError(
            f"A simultaneous band needs one column of x, and this fit has {columns}. "
            'Use kind="confidence".'
        )
    if kind == "prediction" and order:
        raise InputError(
            'A derivative is never observed, so it has no prediction band. Use kind="confidence".'
        )
    return Band(level, kind, order)


def tube_quantile(tail: float, length: float, freedom: float = math.inf) -> float:
    """The standard errors that a curve exceeds anywhere with chance ``tail``.

    ``length`` is the angle through which its weights on the rows turn (Sun and Loader 1994).
    """
    from scipy.special import stdtr

    def miss(c: float) -> float:
        if freedom == math.inf:
            return math.erfc(c / math.sqrt(2)) / 2 + length / math.tau * math.exp(-c * c / 2)
        return stdtr(freedom, -c) + length / math.tau * (1 + c * c / freedom) ** (-freedom / 2)

    low, high = 0.0, 1.0
    while miss(high) > tail:
        low, high = high, 2 * high
    for _ in range(40):  # bisect to twelve digits
        middle = (low + high) / 2
        low, high = (middle, high) if miss(middle) > tail else (low, middle)
    return high
