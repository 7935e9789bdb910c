"""Immutable summaries of the user's own chunks, behind streams, Dask and the command line alike."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nearfit.api.registry import Method
from nearfit.compiler.threads import thread_count
from nearfit.errors import InputError, NotFiniteError, warn
from nearfit.fits.linear import LinearFit, PolynomialFit
from nearfit.fits.local import StreamedLocalFit
from nearfit.inputs import dates
from nearfit.inputs.codings import Number
from nearfit.inputs.columns import CATEGORY, DATE, EXACT_INTEGERS
from nearfit.inputs.dataset import Observations, read_observations
from nearfit.inputs.interactions import products_of
from nearfit.inputs.layout import (
    Layout,
    Policy,
    check_size,
    handed_over,
    shifts,
    term_sources,
    with_baselines,
)
from nearfit.inputs.sizes import size_in_x
from nearfit.inputs.survey import Survey
from nearfit.linear.stream import LinearSummary
from nearfit.model import Sample
from nearfit.options import is_auto


class NeedsRows(InputError):
    """The fit asked for is sound, but cannot be made from a summary."""


@dataclass(frozen=True, eq=False)
class Tally(ABC):
    """A summary from the mathematics, with what it takes to code chunks alike."""

    blank: Any  # the summary of no rows, which holds the settings
    n_jobs: int | None = None
    keeps_ranges: bool = False
    summary: Any = None
    survey: Survey | None = None
    y_name: str = "y"
    n_dropped: int = 0

    @property
    def n_used(self) -> int:
        return 0 if self.summary is None else self.summary.count

    def of_chunk(self, x: Any, y: Any, weights: Any = None, data: Any = None) -> Self:
        """The tally of these rows alone, ready to merge with this one."""
        if self._policy.checks_x:
            try:
                return self.of(read_observations(x, y, weights, None, data, self._policy))
            except NotFiniteError:
                pass
        return self.of(self.read(x, y, weights, data))

    def read(self, x: Any, y: Any, weights: Any = None, data: Any = None) -> Observations:
        return read_observations(x, y, weights, None, data, self._policy._replace(checks_x=False))

    def of(self, given: Observations) -> Self:
        if len(given.y_names) > 1:
            raise NeedsRows(
                f"A summary holds one response, and y has {len(given.y_names)} columns. "
                "Fit each in turn."
            )
        x, y, weights = given.x, given.y[:, 0], given.weights
        rows = given.rows(y)
        if rows.used is not None:
            x, y = x.take(rows.used), y[rows.used]
            weights = None if weights is None else weights[rows.used]
        own = replace(self, summary=None, survey=None, n_dropped=rows.n_dropped)
        if not len(y):
            return own
        x = x if self.survey is None else self.survey.arranged(x)
        survey = Survey.of(x, self.keeps_ranges, given.terms)
        layout = self._layout(survey)
        weights = None if weights is None else handed_over(weights, borrow=True)
        sample = Sample(layout.encode(x, borrow=True), handed_over(y, borrow=True), weights)
        summary = self._blank_for(layout).update(sample, self.n_jobs)
        return replace(own, summary=summary, survey=survey, y_name=given.y_names[0])

    def merge(self, other: Self) -> Self:
        n_dropped = self.n_dropped + other.n_dropped
        if self.survey is None or other.survey is None:
            self.blank.merge(other.blank)  # which refuses different settings
            full = other if self.survey is None else self
            parts = {name: getattr(full, name) for name in ("summary", "survey", "y_name")}
            return replace(self, **parts, n_dropped=n_dropped)
        survey = self.survey.merge(other.survey)
        summary = self._summary_for(survey).merge(other._summary_for(survey))
        return replace(self, summary=summary, survey=survey, n_dropped=n_dropped)

    def fit(self) -> Any:
        if self.survey is None:
            raise InputError(
                "No rows are left to fit: none has been given, or each has a missing value or a "
                "weight of zero."
            )
        return self._fit(self._layout(self.survey))

    def _summary_for(self, survey: Survey) -> Any:
        assert self.survey is not None
        if survey is self.survey or survey == self.survey:
            return self.summary
        return self._recoded(self._layout(self.survey), self._layout(survey))

    @property
    @abstractmethod
    def _policy(self) -> Policy: ...

    @abstractmethod
    def _layout(self, survey: Survey) -> Layout: ...

    def _blank_for(self, layout: Layout) -> Any:
        return self.blank

    @abstractmethod
    def _recoded(self, old: Layout, new: Layout) -> Any:
        """The summary that the same rows would have given in another layout."""

    @abstractmethod
    def _fit(self, layout: Layout) -> Any: ...


@dataclass(frozen=True, eq=False)
class LinearTally(Tally):
    is_polynomial: bool = False

    @classmethod
    def start(cls, degree: Any, ridge: Any, intercept: bool, n_jobs: int | None) -> Self:
        """With a degree of None the fit is a LinearFit, and otherwise a PolynomialFit."""
        thread_count(n_jobs)
        blank = LinearSummary(1 if degree is None else degree, ridge, bool(intercept))
        return cls(blank, n_jobs, is_polynomial=degree is not None)

    @property
    def _policy(self) -> Policy:
        policy = Policy(True, self.blank.intercept, checks_x=self.blank.degree == 1, in_chunks=True)
        return policy._replace(interactions=not self.is_polynomial)

    def _layout(self, survey: Survey) -> Layout:
        for column in survey.columns:
            if column.kind == CATEGORY and self.blank.degree != 1:
                raise NeedsRows(
                    f"{column.name} holds labels, which a summary takes only at degree 1. "
                    "Fit a polynomial to each label's rows, or give its indicators as numbers."
                )
            if column.kind == DATE and not self.blank.intercept:
                raise NeedsRows(
                    f"With no intercept the fit would be 0 at the earliest {column.name}, which is "
                    "not known beforehand. Subtract your own origin, to give durations."
                )
            if column.kind == DATE and survey.terms:
                raise NeedsRows(
                    f"Interactions would depend on the earliest {column.name}, which is not known "
                    "beforehand. Subtract your own origin, to give durations."
                )
        widest_shifted = EXACT_INTEGERS * (self.blank.intercept and not survey.terms)
        codings = tuple(column.coding(True, widest_shifted) for column in survey.columns)
        products = products_of(survey.terms, codings, self.blank.intercept)
        every_level = tuple(tuple((column, False) for column, _ in part) for part in products)
        return check_size(Layout(codings, survey.named, products=every_level), 0)

    def _recoded(self, old: Layout, new: Layout) -> LinearSummary:
        summary = self.summary.shifted(np.array(shifts(old, new), float))
        return summary.with_columns(term_sources(old, new))

    def _fit(self, layout: Layout) -> LinearFit:
        assert self.survey is not None
        final = with_baselines(
            layout.codings, layout.named, self.blank.intercept, self.survey.terms
        )
        model = self._recoded(layout, final).fit(names=final.terms)
        if warning := model.take_warning():
            warn(warning)
        kind = PolynomialFit if self.is_polynomial else LinearFit
        return kind(model, final, None, self.y_name, self.n_dropped)


@dataclass(frozen=True, eq=False)
class SmoothTally(Tally):
    bandwidth: Any = None  # as the user gave it

    @classmethod
    def start(cls, bandwidth: Any, degree: Any, n_jobs: int | None) -> Self:
        from nearfit.methods.stream import SmoothSummary

        thread_count(n_jobs)
        if hasattr(bandwidth, "to_dict"):
            bandwidth = bandwidth.to_dict()
        if isinstance(bandwidth, Mapping):
            bandwidth = dict(bandwidth)
            sizes = [_length(size) for size in bandwidth.values()]
        elif isinstance(bandwidth, list | tuple) or np.ndim(bandwidth):
            bandwidth = tuple(bandwidth)
            sizes = [_length(size) for size in bandwidth]
        else:
            sizes = _length(bandwidth)
        return cls(SmoothSummary(sizes, degree), n_jobs, bandwidth=bandwidth)

    @property
    def _policy(self) -> Policy:
        return Policy(in_chunks=True, numbers_labels=True)  # for _layout to refuse, with a remedy

    def _layout(self, survey: Survey) -> Layout:
        for column in survey.columns:
            if column.kind == CATEGORY:
                raise NeedsRows(
                    f"{column.name} holds labels, whose curves are blended by their residuals, "
                    "and a summary has none. Give a 0/1 column for each label, or fit each "
                    "label's rows apart."
                )
        unsettled = Layout(tuple(seen.lattice_coding(1.0) for seen in survey.columns), survey.named)
        pitches = self._blank_for(unsettled).pitches(len(survey.columns))
        codings = (seen.lattice_coding(p) for seen, p in zip(survey.columns, pitches, strict=True))
        return Layout(tuple(codings), survey.named)

    def _blank_for(self, layout: Layout) -> Any:
        # The sums along a line cannot follow a moving origin, and a line once left is no guide.
        has_strayed = self.summary is not None and len(self.summary.patches) > 1
        is_fixed = [isinstance(coding, Number) and not coding.origin for coding in layout.codings]
        unlinked = tuple(place for place, fixed in enumerate(is_fixed) if has_strayed or not fixed)
        bandwidth = size_in_x("bandwidth", self.bandwidth, layout)
        return replace(self.blank, bandwidth=bandwidth, unlinked=unlinked)

    def _recoded(self, old: Layout, new: Layout) -> Any:
        return self.summary.shifted(shifts(old, new))

    def _fit(self, layout: Layout) -> StreamedLocalFit:
        model = self.summary.fit(self.n_jobs)
        return StreamedLocalFit(model, layout, None, self.y_name, self.n_dropped)


def _length(size: Any) -> Any:
    """Streams count time in nanoseconds."""
    is_duration = dates.is_duration(size) and not is_auto(size)
    return float(dates.nanoseconds("bandwidth", size)) if is_duration else size


def tally_for(method: Method[Any], options: Any) -> Tally:
    """An empty tally for a call of the method, if a summary can serve it."""
    if not method.streams:
        raise NeedsRows(method.streaming_advice)
    defaults = method.record()
    for name in method.option_names:
        value, default = getattr(options, name), getattr(defaults, name)
        is_given = value is not None and not (np.isscalar(value) and value == default)
        is_given = is_given and not (name == "family" and value == "gaussian")  # as sums are
        if name not in method.streams and is_given:
            raise NeedsRows(f"{name} needs all rows at once. {method.streaming_advice}")
    for name in method.streams:
        value = getattr(options, name)
        if is_auto(value) or (name == "bandwidth" and value is None):
            raise NeedsRows(f"Choosing {name} needs all rows at once. Give {name} as a number.")
    if method.policy.linear:
        degree = options.degree if "degree" in method.streams else None
        return LinearTally.start(degree, options.ridge, options.intercept, options.n_jobs)
    if options.kernel not in (None, "gaussian"):
        advice = method.streaming_advice
        raise NeedsRows(f"The sums of kernel={options.kernel!r} do not merge. {advice}")
    degree = 1 if options.degree is None else options.degree
    return SmoothTally.start(options.bandwidth, degree, options.n_jobs)
