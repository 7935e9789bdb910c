"""Numbers such as -9999 that may stand for a missing value. Only the user can say."""

import shlex
from typing import Any

import numpy as np

from nearfit.cli.tables.rows import Rows
from nearfit.errors import InputError

_NINES = [  # 99 to 9999999, with any number of them after the point
    float("9" * whole + "." + "9" * (digits - whole))
    for digits in range(2, 8)
    for whole in range(1, digits + 1)
]
_USUAL = (
    *(nines for nines in _NINES if nines > 10),
    *(-nines for nines in _NINES),
    *(-999.25, -32768, -32767, 32767, 1e20, 1e30, -1e30, -1e34, 9.96921e36, -3.4028235e38),
)
# Many files hold them in single precision.
_SENTINELS = {float(np.float32(value)): f"{value:.8g}" for value in _USUAL}
_FEWEST_OTHERS = 3
_PRICES = 0.8  # if this share of the others end in 9, then 99.99 is one more price


def refuse_sentinels(rows: Rows, name: str, values: Any, cleared: set[tuple[str, float]]) -> None:
    """Stop if the least or greatest value is a usual sentinel, and stands apart from the rest.

    The rest are those of the whole file, so a chunk gets the verdict that all rows would.
    """
    if not isinstance(values, np.ndarray) or values.dtype.kind != "f":
        return
    with np.errstate(over="ignore"):
        values = values.astype(np.float32)
    for end in (float(np.fmin.reduce(values)), float(np.fmax.reduce(values))):
        if end not in _SENTINELS or (name, end) in cleared:
            continue
        others = values[np.isfinite(values) & (values != end)]
        low, high = (float(others.min()), float(others.max())) if len(others) else (end, end)
        # More rows can only narrow the gap, so these clear most values without a query.
        if low in _SENTINELS or high in _SENTINELS or _stands_apart(end, low, high):
            _judge(rows, name, end)
        cleared.add((name, end))


def _judge(rows: Rows, name: str, suspect: float) -> None:
    table, column = rows.table, rows.table.names.index(name)
    cells = table.cells(column, as_text=table.types[column] == "VARCHAR")
    value = rows.spelling_of(column).value
    is_suspect = f"try_cast(value AS FLOAT)::DOUBLE = {suspect:.17e}"
    usual = ", ".join(f"{each:.17e}" for each in _SENTINELS)
    other = f"FILTER (isfinite(value) AND try_cast(value AS FLOAT)::DOUBLE NOT IN ({usual}))"
    ((rowid, cell, count, others, low, high, ending_in_nine),) = table.fetch(
        f"""SELECT min(id) FILTER ({is_suspect}), any_value(cell) FILTER ({is_suspect}),
            count(*) FILTER ({is_suspect}), count(*) {other}, min(value) {other},
            max(value) {other}, count(*) {other[:-1]} AND suffix(cell, '9'))
        FROM (SELECT id, {value} AS value, cell::VARCHAR AS cell FROM {cells})"""
    )
    if others < _FEWEST_OTHERS or not _stands_apart(suspect, low, high):
        return
    if low < high and ending_in_nine > _PRICES * others:
        return
    shown = _SENTINELS[suspect]
    typed = shown if cell.strip() in (shown, f"{shown}.0") else shlex.quote(cell.strip())
    raise InputError(
        f"{table.place(rowid, column)}: {shown} looks like a code for a missing value. It is in "
        f"{count:,} row{'s' * (count > 1)}, and the others run from {low:g} to {high:g}. Give "
        f"--missing={typed} to leave it out, or --keep-all-values to fit it."
    )


def _stands_apart(value: float, low: float, high: float) -> bool:
    """A wider gap would pass -99.9 among winter temperatures; a narrower, stop at a top score."""
    scale = max(high - low, abs(value) / 2)
    if value > 0:
        return value - high > scale
    return low - value > scale / 2 or (low >= 0 and value <= -99)
