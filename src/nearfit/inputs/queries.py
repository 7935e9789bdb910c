"""The group that each row of a query belongs to."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nearfit.errors import InputError
from nearfit.inputs.codings import places_among
from nearfit.inputs.dataset import column_labels
from nearfit.inputs.groups import Grouping, Partition, group_labels
from nearfit.inputs.tables import Table, read_table, recognise, select
from nearfit.wording import listed


def read_groups(grouping: Grouping, x: Any, by: Any, rows: int) -> Partition:
    """From x's own grouping columns, or from ``by``: a label for each row, or one for all."""
    labels = group_labels(_labels(grouping, recognise("x", x), by))
    codes = places_among(grouping.keys, labels)
    unseen = (codes < 0) & ~labels.gaps()
    if unseen.any():
        row = int(unseen.argmax())
        raise InputError.in_cell(
            grouping.names[0],
            row,
            f"by has the group {labels.levels[labels.values[row]]!r}",
            f", which the fit never saw. It knows {listed(grouping.keys)}.",
        )
    if len(codes) not in (1, rows):
        raise InputError(
            f"x has {rows:,} rows and by has {len(codes):,}; give a label for each, or one for all."
        )
    return Partition.of(np.broadcast_to(codes, rows), len(grouping.keys))


def _labels(grouping: Grouping, x: Any, by: Any) -> Table:
    if by is None:
        if grouping.named and isinstance(x, Mapping):
            return select("x", x, grouping.names)
        column = f", or pass a dataframe that holds {listed(grouping.names)}" * grouping.named
        raise InputError(f"This fit has a model for each group, so say which with by={column}.")
    if isinstance(by, str | tuple) and by in grouping.keys:
        return read_table("by", [by])
    names = column_labels(by, x) if isinstance(x, Mapping) else None
    if names and all(name in x for name in names):
        return select("by", x, names)
    return read_table("by", by)
