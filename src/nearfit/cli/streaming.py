"""Fits of files too large to hold: a chunk at a time, here or on a Dask cluster."""

from argparse import Namespace
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nearfit.api.registry import METHODS
from nearfit.api.tallies import NeedsRows, Tally, tally_for
from nearfit.cli import columns
from nearfit.cli.columns import Roles
from nearfit.cli.memory import in_little_memory
from nearfit.cli.messages import note
from nearfit.cli.results import Arrays, results_at
from nearfit.cli.tables.rows import CHUNK_BYTES, Rows
from nearfit.cli.tables.table import Table
from nearfit.cli.tables.writing import Page, is_typed
from nearfit.errors import InputError
from nearfit.fits.local import StreamedLocalFit
from nearfit.inputs.dataset import Observations
from nearfit.inputs.rows import with_gaps
from nearfit.progress import Progress


class Streamed(NamedTuple):
    fit: Any
    roles: Roles
    tally: Tally
    rows: Rows

    @property
    def extent(self) -> Arrays:
        """The range of each x, or its labels, repeated to columns of equal length."""
        assert self.tally.survey is not None
        ends = {column.name: column.extent() for column in self.tally.survey.columns}
        return {name: np.resize(end, max(map(len, ends.values()))) for name, end in ends.items()}


def stream(function: str, table: Table, roles: Roles, arguments: Namespace) -> Streamed | None:
    """The fit; or None if it needs the rows in memory, and streaming was not asked for."""
    method = METHODS[function]()
    try:
        if obstacle := _obstacle(arguments):
            raise NeedsRows(obstacle)
        blank = replace(tally_for(method, method.record(**arguments.options)), keeps_ranges=True)
        rows = in_little_memory(table)
        roles = roles if roles.x else columns.with_all_other_columns(roles, table, rows)
        columns.refuse_empty_columns(roles, table, rows)
        with _chunks(rows, "Reading") as chunks:
            tally = _sum(blank, _observations(chunks, roles, blank), arguments.scheduler)
    except NeedsRows as error:
        if not arguments.stream:
            return None
        option = "--scheduler" if arguments.scheduler else "--stream"
        raise InputError(f"{option} keeps no rows. {error} Or leave out {option}.") from None
    if not (arguments.stream or arguments.quiet):
        note(
            f"{table.label} might not fit in memory, so it was streamed. --no-stream tries anyway."
        )
    fit = tally.fit()
    if isinstance(fit, StreamedLocalFit):
        fit._model.keep_degree_among_data("Give --no-stream, or a larger --bandwidth.")
    return Streamed(fit, roles, tally, rows)


def _obstacle(arguments: Namespace) -> str | None:
    if arguments.by:
        return "--by needs all the rows of a group at once. Give each group a file of its own."
    if arguments.command == "smooth" and arguments.level is not None:
        return "The band of a smooth needs them. Leave out --level."
    if arguments.peaks or arguments.covariance not in (None, "classical"):
        return f"--{'peaks' if arguments.peaks else 'covariance'} needs them. Leave it out."
    if arguments.plot_kind not in (None, "fit", "coefficients"):
        return f"--plot-kind {arguments.plot_kind} needs them. Choose another kind."
    wants_more = arguments.plot is not None or getattr(arguments, "summary", False)
    return "Points and residuals need them." if wants_more and not arguments.stream else None


@contextmanager
def _chunks(whole: Rows, label: str) -> Iterator[Iterator[Rows]]:
    steps = max(whole.table.size / CHUNK_BYTES, 1)  # so that work in a chunk moves the bar one step

    def counted() -> Iterator[Rows]:
        for rows in whole.chunks():
            yield rows
            progress.advance(len(rows) / len(whole) * steps)

    with Progress(steps, label) as progress:
        yield counted()


def _observations(chunks: Iterator[Rows], roles: Roles, blank: Tally) -> Iterator[Observations]:
    """Each chunk is checked while its rows can still be named."""
    for rows in chunks:
        found = roles.read(rows)
        with rows.naming_rows():
            checked = blank.read(found["x"], found["y"], found["weights"])
        yield checked


def _sum(blank: Tally, chunks: Iterator[Observations], scheduler: str | None) -> Tally:
    tally = blank
    if scheduler is None:
        for given in chunks:
            try:
                tally = tally.merge(tally.of(given))
            except InputError as error:  # the rows are sound, so this is a limit of the summary
                raise NeedsRows(str(error)) from None
        return tally
    from nearfit.distributed.client import map_on_cluster

    for part in map_on_cluster(scheduler, replace(blank, n_jobs=blank.n_jobs or 1).of, chunks):
        tally = tally.merge(part)
    return tally


def own_pages(streamed: Streamed, arguments: Namespace) -> Generator[Page, None, None]:
    """A second pass, which gives each row what a fit in memory would: nothing if it was dropped."""
    fit, layout = streamed.fit, streamed.fit._any_layout
    with _chunks(streamed.rows, "Writing") as chunks:
        for rows in chunks:
            found = streamed.roles.read(rows)
            given = streamed.tally.read(found["x"], found["y"], found["weights"])
            kept = layout.knows(given.x) & ~np.isnan(given.y[:, 0])
            kept &= True if given.gaps is None else ~given.gaps
            results = results_at(fit, given.x.take(kept), arguments)
            results = {name: with_gaps(values, kept) for name, values in results.items()}
            yield rows.page(results, is_typed(arguments.output or ""))
