"""Fits by group and of many responses, where one that fails never spoils the rest."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from nearfit.api.registry import Method
from nearfit.errors import HeldWarnings, InputError
from nearfit.fits.combined import Failure, warn_of_members
from nearfit.fits.grouped import GroupedFit
from nearfit.fits.responses import MultiResponseFit
from nearfit.inputs.dataset import NO_ROWS, Observations
from nearfit.inputs.groups import Grouping, Partition, group_labels
from nearfit.inputs.layout import Layout
from nearfit.inputs.rows import RowUse
from nearfit.model import Floats, Ints, Sample
from nearfit.progress import Progress

Job = tuple[Sample, Layout] | Failure
Troubles = dict[int, str]

_ROWS_IN_A_BATCH = 250_000
_FEWEST_SHARING = 8  # responses on one x that repay a batch of their own


class _Batch(NamedTuple):
    layout: Layout
    places: list[int]
    samples: list[Sample]


def fit_many(method: Method[Any], options: Any, given: Observations) -> Any:
    if len(given.y_names) > 1:
        return fit_responses(method, options, given)
    return _fit_groups(method, options, given, given.y[:, 0], given.y_names[0])


def _fit_groups(
    method: Method[Any], options: Any, given: Observations, y: Floats, y_name: str
) -> GroupedFit:
    fit, troubles = solve_groups(method, options, given, y, y_name)
    refuse_if_all_failed(fit._models)
    if troubles:
        warn_of_members("group", troubles)
    return fit


def solve_groups(
    method: Method[Any], options: Any, given: Observations, y: Floats, y_name: str
) -> tuple[GroupedFit, dict[Any, str]]:
    """The fit, even if every group failed, and what to tell the user about any group."""
    assert given.by is not None
    labels, rows = group_labels(given.by), given.rows(y)
    keys = labels.levels
    partition = Partition.of(labels.values, len(keys))
    counted = partition if rows.used is None else partition.keeping(rows.used)
    jobs = _group_jobs(given, y, counted)
    models, troubles = _solve(method, options, jobs)
    failed = [group for group in troubles if isinstance(models[group], Failure)]
    fit = GroupedFit(
        method.fit_class,
        Grouping(given.by.names, given.by.named, keys),
        tuple(models),
        tuple(None if isinstance(job, Failure) else job[1] for job in jobs),
        _dropped_by_group(labels.values, len(keys), rows),
        partition,
        _without_groups(rows, partition, failed),
        y_name,
        rows.n_dropped,
    )
    return fit, {keys[group]: troubles[group] for group in sorted(troubles)}


def _group_jobs(given: Observations, y: Floats, groups: Partition) -> list[Job]:
    """Each group's sample: slices of one, unless each has origins or levels of its own."""
    whole = _job(given, y, groups.order)
    if isinstance(whole, Failure):
        return [whole] * len(groups)
    (x, y_sorted, weights), layout = whole
    if given.policy.linear and not layout.is_plain:
        return [_job(given, y, groups[group]) for group in range(len(groups))]
    x = np.ascontiguousarray(x)  # so that each slice of rows is in one piece
    may_weigh_nothing = weights is not None and given.policy.keeps_zero_weights
    jobs: list[Job] = []
    for start, stop in pairwise(groups.bounds.tolist()):
        part = None if weights is None else weights[start:stop]
        empty = start == stop or (may_weigh_nothing and not np.any(part))
        jobs.append(
            Failure(NO_ROWS)
            if empty
            else (Sample(x[start:stop], y_sorted[start:stop], part), layout)
        )
    return jobs


def _job(given: Observations, y: Floats, rows: Any) -> Job:
    try:
        return given.sample(y, rows)
    except InputError as error:
        return Failure(str(error))


def _dropped_by_group(codes: Ints, groups: int, rows: RowUse) -> Ints:
    if rows.used is None:
        return np.zeros(groups, np.int64)
    return np.bincount(codes[rows.dropped() & (codes >= 0)], minlength=groups)


def _without_groups(rows: RowUse, partition: Partition, groups: list[int]) -> RowUse:
    if not groups:
        return rows
    used = np.ones(rows.total, bool) if rows.used is None else rows.used.copy()
    for group in groups:
        used[partition[group]] = False
    return rows._replace(used=used)


def fit_responses(
    method: Method[Any], options: Any, given: Observations, noun: str = "response"
) -> MultiResponseFit:
    columns = np.array(given.y.T, order="C")
    fit_all = _alone if given.by is None else _in_groups
    fits, troubles = fit_all(method, options, given, columns)
    keys = given.y_names if given.y_named else range(len(fits))
    if troubles:
        warn_of_members(noun, {keys[place]: troubles[place] for place in sorted(troubles)})
    made = [place for place, fit in enumerate(fits) if not isinstance(fit, Failure)]
    gappy = [place for place in made if fits[place].n_dropped]
    n_dropped = given.rows(columns[gappy].max(axis=0)).n_dropped if gappy else 0
    rows = RowUse(len(given.y), labels=given.labels)
    return MultiResponseFit(tuple(fits), given.y_names, given.y_named, rows, n_dropped)


def _alone(
    method: Method[Any], options: Any, given: Observations, columns: Floats
) -> tuple[list[Any], Troubles]:
    """Responses with the same gaps share one x, and so the work that depends on it."""
    rows: list[RowUse] = []
    jobs: list[Any] = []
    shared: dict[bytes, tuple[RowUse, Sample, Layout]] = {}
    layouts: dict[str, Layout] = {}  # equal ones become one, so that their jobs form a batch
    for y, gaps in zip(columns, map(bytes, np.packbits(np.isnan(columns), axis=1)), strict=True):
        if gaps in shared:
            own, (x, _, weights), layout = shared[gaps]
            rows.append(own.with_response(y))
            jobs.append((Sample(x, y if own.used is None else y[own.used], weights), layout))
            continue
        rows.append(given.rows(y))
        job = _job(given, y, rows[-1].used)
        if not isinstance(job, Failure):
            job = job[0], layouts.setdefault(repr(job[1]), job[1])
            shared[gaps] = rows[-1], *job
        jobs.append(job)
    models, troubles = _solve(method, options, jobs)
    refuse_if_all_failed(models)
    fits = [
        model
        if isinstance(model, Failure)
        else method.fit_class(model, job[1], own, name, own.n_dropped)
        for model, job, own, name in zip(models, jobs, rows, given.y_names, strict=True)
    ]
    return fits, troubles


def _in_groups(
    method: Method[Any], options: Any, given: Observations, columns: Floats
) -> tuple[list[Any], Troubles]:
    fits: list[Any] = []
    troubles: Troubles = {}
    for place, (y, name) in enumerate(zip(columns, given.y_names, strict=True)):
        with HeldWarnings() as held:
            try:
                fits.append(_fit_groups(method, options, given, y, name))
            except InputError as error:
                fits.append(Failure(str(error)))
                held.append(_failure(error))
        if held:
            troubles[place] = " ".join(held)
    refuse_if_all_failed(fits)
    return fits, troubles


def _solve(method: Method[Any], options: Any, jobs: Sequence[Job]) -> tuple[list[Any], Troubles]:
    """A model or a reason for each job, and what to tell the user about any of them."""
    models: list[Any] = list(jobs)
    troubles = {
        place: _failure(job.reason) for place, job in enumerate(jobs) if isinstance(job, Failure)
    }
    batches = _batches(jobs)
    with Progress(len(batches)) as progress:
        for layout, places, samples in batches:
            outcomes = _fit_batch(method, method.settle(options, layout), samples)
            for place, sample, (model, messages) in zip(places, samples, outcomes, strict=True):
                models[place] = model
                if trouble := _trouble(model, messages, sample):
                    troubles[place] = trouble
            progress.advance()
    return models, troubles


def _batches(jobs: Sequence[Job]) -> list[_Batch]:
    """Jobs that can be fitted in one call. Tiny ones go alone, as they may be refused."""
    batches: list[_Batch] = []
    open_batches: dict[tuple[Layout, int], _Batch] = {}
    sharing = Counter(id(job[0].x) for job in jobs if not isinstance(job, Failure))
    rows = 0
    for place, job in enumerate(jobs):
        if isinstance(job, Failure):
            continue
        sample, layout = job
        if _is_tiny(sample):
            batches.append(_Batch(layout, [place], [sample]))
            continue
        kind = layout, id(sample.x) if sharing[id(sample.x)] >= _FEWEST_SHARING else 0
        batch = open_batches.get(kind)
        if batch is None or sample.x is not batch.samples[0].x:
            rows += len(sample.y)
            if batch is None or rows > _ROWS_IN_A_BATCH:
                batch, rows = _Batch(layout, [], []), len(sample.y)
                batches.append(batch)
                open_batches[kind] = batch
        batch.places.append(place)
        batch.samples.append(sample)
    return batches


def _fit_batch(
    method: Method[Any], options: Any, samples: list[Sample]
) -> list[tuple[Any, Sequence[str]]]:
    """Each sample's model or Failure, with any warnings that it gave while it was fitted alone."""
    if method.fit_many is not None and len(samples) > 1:
        with suppress(InputError):  # one sample's refusal must not spoil the others
            return [(model, ()) for model in method.fit_many(samples, options)]
    outcomes: list[tuple[Any, Sequence[str]]] = []
    with Progress(len(samples)) as progress:
        for sample in samples:
            with HeldWarnings() as held:
                try:
                    model = method.fit(sample, options)
                    model.fitted  # noqa: B018 (a lazy model warns here, where it can be named)
                except InputError as error:
                    model = Failure(str(error))
            outcomes.append((model, held))
            progress.advance()
    return outcomes


def _trouble(model: Any, messages: Sequence[str], sample: Sample) -> str | None:
    if isinstance(model, Failure):
        return _failure(model.reason)
    if (warning := model.take_warning()) or messages:
        return " ".join(filter(None, dict.fromkeys((*messages, warning))))
    if _is_tiny(sample):
        return f"only {len(sample.y)} row(s), too few to tell signal from noise."
    return None


def _is_tiny(sample: Sample) -> bool:
    rows, columns = sample.x.shape
    return rows <= columns + 1


def _failure(reason: object) -> str:
    return f"no fit, so results there are NaN. {reason}"


def refuse_if_all_failed(outcomes: Sequence[Any]) -> None:
    if all(isinstance(outcome, Failure) for outcome in outcomes):
        raise InputError(next((one.reason for one in outcomes if one.reason != NO_ROWS), NO_ROWS))
