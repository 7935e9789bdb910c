"""The terms of an additive model, as the user gives them and as the mathematics needs them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from nearfit.errors import InputError
from nearfit.inputs.codings import Category
from nearfit.inputs.layout import Layout
from nearfit.inputs.sizes import size_in_x
from nearfit.model import TermPlan
from nearfit.options import is_auto, number, whole_number
from nearfit.wording import ONE_SIZE, listed

MOST_TERMS, MOST_SURFACES, MOST_LEVELS = 100, 4, 2_000


@dataclass(frozen=True)
class Term:
    """One term of an additive model, from :func:`nearfit.term`."""

    columns: tuple[Hashable, ...]
    period: Any = None
    bandwidth: Any = None
    span: float | None = None
    linear: bool = False

    def __post_init__(self) -> None:
        are_labels = all(isinstance(column, Hashable) for column in self.columns)
        if not are_labels or len(set(self.columns)) != len(self.columns) or not self.columns:
            raise InputError(
                "A term takes the name or position of a column, or of two different ones; "
                f"got {self.columns!r:.80}."
            )
        if len(self.columns) > 2:
            raise InputError(
                f"A term has one column, or two for a surface; got {listed(self.columns)}. "
                "Use smooth for a surface over more."
            )
        if self.bandwidth is not None and self.span is not None:
            raise InputError(ONE_SIZE)
        if self.linear and not (self.period is self.bandwidth is self.span is None):
            raise InputError("A linear term has no period, bandwidth or span. Leave them out.")
        if self.period is not None and len(self.columns) > 1:
            raise InputError("period wraps a single column, and this term has two.")


def as_term(given: Any) -> Term:
    if isinstance(given, Term):
        return given
    return Term(tuple(given) if isinstance(given, tuple | list) else (given,))


def plan_terms(option: str, given: Any, layout: Layout) -> tuple[TermPlan, ...]:
    """The given terms, then one for each column that they do not mention."""
    given = [] if given is None else given if isinstance(given, list | tuple) else [given]
    plans = [plan_term(as_term(one), layout) for one in given]
    used = {column for plan in plans for column in plan.columns}
    rest = (column for column in range(len(layout.names)) if column not in used)
    plans += [_plan(Term((column,)), (column,), layout) for column in rest]
    _check_together(plans)
    return tuple(plans)


def plan_term(term: Term, layout: Layout) -> TermPlan:
    return _plan(term, tuple(_position(column, layout) for column in term.columns), layout)


def _position(column: Any, layout: Layout) -> int:
    if str(column) in layout.names:
        return layout.names.index(str(column))
    if isinstance(column, str):
        raise InputError(f"A term names {column!r}, but x has only {listed(layout.names)}.")
    return whole_number("A term's column", column, high=len(layout.names) - 1)


def _plan(term: Term, columns: tuple[int, ...], layout: Layout) -> TermPlan:
    own = columns_of(layout, columns)
    name = ", ".join(own.names)
    bandwidth, span = (None if is_auto(size) else size for size in (term.bandwidth, term.span))
    for coding in own.codings:
        if isinstance(coding, Category):
            if len(columns) > 1 or not (term.period is bandwidth is span is None):
                raise InputError(
                    f"{coding.name!r} holds labels, so it has no period or size, and is no axis of "
                    "a surface. Give it as a term of its own, or use by= for a fit for each label."
                )
            return TermPlan(name, columns, len(coding.levels), linear=bool(term.linear))
    period, sizes = 0.0, []
    if term.period is not None:
        period = number("period", size_in_x("period", term.period, own))
        name += f" (period {term.period:{'g' if isinstance(term.period, float) else ''}})"
    if bandwidth is not None:
        found = size_in_x("bandwidth", bandwidth, own)
        found = found if isinstance(found, tuple) else [found] * len(columns)
        sizes = [number("bandwidth", size) for size in found]
    span = 0.0 if span is None else number("span", span, high=1)
    return TermPlan(name, columns, 0, period, tuple(sizes), span, bool(term.linear))


def columns_of(layout: Layout, columns: Sequence[int]) -> Layout:
    return Layout(tuple(layout.codings[column] for column in columns), layout.named)


def _check_together(plans: Sequence[TermPlan]) -> None:
    if len(plans) > MOST_TERMS:
        raise InputError(
            f"An additive model takes at most {MOST_TERMS} terms, and this one has "
            f"{len(plans):,}. Leave out some columns, or use least_squares."
        )
    surfaces = [plan.name for plan in plans if len(plan.columns) > 1 and not plan.linear]
    if len(surfaces) > MOST_SURFACES:
        raise InputError(
            f"An additive model takes at most {MOST_SURFACES} surfaces, and this one has "
            f"{len(surfaces)}. Give some of their columns a curve each."
        )
    if (levels := sum(plan.levels for plan in plans)) > MOST_LEVELS:
        most = max(plans, key=lambda plan: plan.levels)
        raise InputError(
            f"An additive model takes at most {MOST_LEVELS:,} levels in all, and this one has "
            f"{levels:,}, of which {most.name!r} has {most.levels:,}. Merge its rare levels, or "
            "leave it out."
        )
    seen = set()
    for plan in plans:
        if (key := (frozenset(plan.columns), plan.period)) in seen:
            raise InputError(f"The term {plan.name!r} is given twice. Leave one out.")
        seen.add(key)
