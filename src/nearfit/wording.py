"""Pieces of messages."""

from collections.abc import Callable, Sequence
from typing import Any

ONE_SIZE = "Give bandwidth or span, not both: each sets the size of the window."
SAVED_WITHOUT_ROWS = "This fit was saved without its rows. Pass x, as in predict(x)."
NEEDS_ITS_ROWS = (
    "This fit needs its rows in order to predict, so it cannot be saved without them. "
    "The automatic curve of one column can: give smooth no bandwidth or span."
)


def listed(
    items: Sequence[Any], last: str = "and", most: int = 8, spell: Callable[[Any], str] = repr
) -> str:
    """Values for a message, such as "'a', 'b' and 3 more"."""
    words = [spell(item) for item in items[:most]] or ["none"]
    if len(items) > most:
        words.append(f"{len(items) - most:,} more")
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} {last} {words[-1]}"


def figures_in_words(
    edf: float, sigma: float, is_estimate: bool, digits: int = 5
) -> tuple[str, str]:
    """Degrees of freedom and a residual sd, to the digits that they deserve."""
    if not is_estimate:
        return f"{edf:.4g}", f"{sigma:.{digits}g}"
    return f"about {float(f'{edf:.2g}'):g}", f"about {sigma:.3g}"
