"""Numbers the distinct rows of an array, by hashing."""

from typing import NamedTuple

import numpy as np

from nearfit.compiler.jit import inlined, tiered
from nearfit.model import Floats, Ints

ABSENT = -1
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Labels(NamedTuple):
    keys: Floats  # (distinct, columns), in order of first appearance
    slots: Ints  # a hash table of their numbers, at most half full


def label(rows: Floats) -> tuple[Labels, Ints]:
    """The distinct rows, and the number of each given row among them."""
    numbers, room = np.empty(len(rows), dtype=np.int64), min(len(rows), 4096)
    while True:
        table = np.full(4 << room.bit_length() >> 1, ABSENT)
        labels = Labels(np.empty((room, rows.shape[1])), table)
        count = _insert(labels, rows, numbers)
        if count <= room:
            return Labels(labels.keys[:count].copy(), table), numbers
        room = min(16 * room, len(rows))


@tiered(lambda labels, rows, _: 4e-6 * rows.size)
def _insert(labels: Labels, rows: Floats, numbers: Ints) -> int:
    count = 0
    for row in range(len(rows)):
        slot = slot_of(labels, rows[row])
        if labels.slots[slot] == ABSENT:
            if count == len(labels.keys):
                return count + 1
            for column in range(rows.shape[1]):
                labels.keys[count, column] = rows[row, column]
            labels.slots[slot], count = count, count + 1
        numbers[row] = labels.slots[slot]
    return count


@inlined
def slot_of(labels: Labels, key: Floats) -> int:
    """Where the key's number is in the table, or would go."""
    code = np.uint64(0)
    for column in range(len(key)):
        bits = np.float64(key[column] + 0.0).view(np.uint64)  # adding 0 turns -0 into 0
        code = (code ^ bits ^ (bits >> np.uint64(32))) * _MIXER
        code ^= code >> np.uint64(29)
    slot = np.int64((code * _MIXER) >> np.uint64(24))
    while True:
        slot = (slot + 1) & (len(labels.slots) - 1)
        number, is_same = labels.slots[slot], True
        if number != ABSENT:
            for column in range(len(key)):
                is_same &= labels.keys[number, column] == key[column]
        if is_same:
            return int(slot)
