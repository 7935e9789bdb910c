"""Fits of Dask collections: summaries reduced by a tree, or whole groups fitted apart."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from nearfit.api.many import refuse_if_all_failed, solve_groups
from nearfit.api.registry import Method
from nearfit.api.tallies import NeedsRows, Tally, tally_for
from nearfit.distributed.partitions import Arguments, lazy_arguments, map_partitions
from nearfit.distributed.tree import reduced
from nearfit.errors import InputError
from nearfit.fits.combined import Failure, warn_of_members
from nearfit.fits.grouped import GroupedFit
from nearfit.inputs.columns import Column
from nearfit.inputs.dataset import NO_ROWS, Observations, read_observations
from nearfit.inputs.groups import Grouping, as_labels, group_labels
from nearfit.inputs.interactions import Crossed, Terms, crossed
from nearfit.inputs.layout import Policy
from nearfit.inputs.survey import joined_levels

MOST_GATHERED_BYTES = 2**31


def fit_collections(
    method: Method[Any], options: Any, x: Any, y: Any, weights: Any, by: Any, data: Any
) -> Any:
    x, terms = crossed(x, getattr(data, "columns", None))
    arguments = lazy_arguments({"x": x, "y": y, "weights": weights, "by": by}, data)
    if by is not None:
        return _fit_groups(method, options, arguments, terms)
    try:
        blank = tally_for(method, options)
    except NeedsRows as error:
        raise InputError(
            f"These rows are a Dask collection. {error} Or pass by= to fit whole groups apart, "
            "or .compute() a sample of the rows and fit that."
        ) from None
    alone = replace(blank, n_jobs=blank.n_jobs or 1)  # Dask runs the partitions side by side
    parts = map_partitions(partial(_tally, alone, terms), arguments)
    return blank.merge(reduced(parts, partial(reduce, Tally.merge))).fit()


def _tally(blank: Tally, terms: Terms, x: Any, **columns: Any) -> Tally:
    return blank.of_chunk(Crossed(x, terms), **columns)


class _Groups(NamedTuple):
    """The groups of some partitions."""

    fits: list[GroupedFit]
    troubles: dict[Any, str]
    levels: list[tuple[Any, ...]]  # of each grouping column, in order
    n_dropped: int
    row_bytes: int


def _fit_groups(
    method: Method[Any], options: Any, arguments: Arguments, terms: Terms
) -> GroupedFit:
    from nearfit.distributed.groups import map_whole_groups

    policy = method.policy_for(options)._replace(checks_x=False, in_chunks=True)
    read = partial(_read, policy, terms)
    parts = map_whole_groups(
        partial(_solve, method, options, read), partial(_labels, read), arguments
    )
    found = reduced(parts, _joined)
    if not found.fits:
        raise InputError(NO_ROWS)
    fit = _as_one(found)
    refuse_if_all_failed(fit._models)
    if found.troubles:
        keys = (key for key in fit._grouping.keys if key in found.troubles)
        warn_of_members("group", {key: found.troubles[key] for key in keys})
    return fit


def _read(
    policy: Policy, terms: Terms, x: Any, y: Any, by: Any, weights: Any = None
) -> Observations:
    given = read_observations(Crossed(x, terms), y, weights, by, None, policy)
    if len(given.y_names) > 1:
        raise InputError("A Dask collection is fitted one response at a time. Fit each in turn.")
    return given


def _labels(read: Callable[..., Observations], **columns: Any) -> Column:
    by = read(**columns).by
    assert by is not None
    return group_labels(by)


def _solve(
    method: Method[Any], options: Any, read: Callable[..., Observations], **columns: Any
) -> _Groups:
    given = read(**columns)
    assert given.by is not None
    y, levels = given.y[:, 0], [as_labels(column).levels for column in given.by.columns]
    if not len(y) or np.logical_or.reduce([c.gaps() for c in given.by.columns]).all():
        return _Groups([], {}, levels, len(y), 0)
    fit, troubles = solve_groups(method, options, given, y, given.y_names[0])
    models = tuple(
        m if isinstance(m, Failure) else method.fit_class._saved_model(m) for m in fit._models
    )
    fit = replace(fit, _models=models, _partition=None, _rows=None)
    row_bytes = 0 if method.policy.linear else y.nbytes * (len(given.x.columns) + 1)
    return _Groups([fit], troubles, levels, fit.n_dropped, row_bytes)


def _joined(parts: Sequence[_Groups]) -> _Groups:
    fits, troubles, levels, n_dropped, row_bytes = zip(*parts, strict=True)
    if sum(row_bytes) > MOST_GATHERED_BYTES:
        raise InputError(
            "A local fit of a group holds that group's rows, and together these pass "
            f"{MOST_GATHERED_BYTES / 2**30:g} GB. Fit fewer groups at a time, or leave the results "
            "on the cluster with data.groupby(...).apply(...)."
        )
    return _Groups(
        [fit for some in fits for fit in some],
        {key: trouble for some in troubles for key, trouble in some.items()},
        [reduce(joined_levels, column) for column in zip(*levels, strict=True)],
        sum(n_dropped),
        sum(row_bytes),
    )


def _as_one(found: _Groups) -> GroupedFit:
    """One fit, with its groups in the order that they would have in memory."""
    ranks = [{level: rank for rank, level in enumerate(levels)} for levels in found.levels]

    def rank_of(group: tuple[Any, ...]) -> list[int]:
        key = group[0] if len(ranks) > 1 else group[:1]
        return [rank[level] for rank, level in zip(ranks, key, strict=True)]

    groups = (
        group
        for fit in found.fits
        for group in zip(fit._grouping.keys, fit._models, fit._layouts, fit._dropped, strict=True)
    )
    keys, models, layouts, dropped = zip(*sorted(groups, key=rank_of), strict=True)
    first = found.fits[0]
    return replace(
        first,
        _grouping=Grouping(first.by_names, first._grouping.named, keys),
        _models=models,
        _layouts=layouts,
        _dropped=np.array(dropped, np.int64),
        n_dropped=found.n_dropped,
    )
