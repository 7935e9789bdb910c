"""Additive fits: a panel for each term, with its band and the partial residuals."""

from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from nearfit.errors import InputError
from nearfit.inputs.codings import Category
from nearfit.inputs.layout import Layout
from nearfit.inputs.terms import columns_of
from nearfit.model import Floats, TermPlan
from nearfit.plot import canvas, grids, subjects
from nearfit.plot.subjects import Member, Style
from nearfit.plot.surfaces import draw_surface

MOST_PANELS = 30
_STEPS = 200
_MOST_ROWS = 2_000


def draw_terms(fit: Any, target: Any, style: Style) -> Axes:
    members = subjects.members_of(fit, canvas.MOST_COLOURS)
    first, total = members[0].fit, subjects.count_members(fit)
    plans = [effect.plan for effect in first._model.effects]
    if total > 1 and any(len(plan.columns) > 1 for plan in plans):
        raise InputError("Surfaces cannot share a panel, so draw one fit at a time: fit[key].plot.")
    shown = [term for term, plan in enumerate(plans) if not style.derivative or _is_curve(plan)]
    if not shown:
        raise InputError("Only a curve has a derivative, and this fit has none.")
    strongest = sorted(shown, key=lambda term: -np.ptp(first._model.effects[term].values))
    axes = canvas.panels(target, min(len(shown), MOST_PANELS))
    heights = []
    for ax, term in zip(axes, sorted(strongest[:MOST_PANELS]), strict=True):
        if len(plans[term].columns) > 1:
            draw_surface(ax, _alone(first, term), style)
        else:
            _draw_term(ax, members, term, style)
            heights.append(ax)
    if style.derivative:
        canvas.name_heights(heights, style.change_in("effect", "unit or day"))
    else:
        canvas.share_heights(heights)
        canvas.name_heights(heights, first._effect_scale)
    canvas.list_labelled_lines(axes[-1], subjects.members_name(fit))
    counts = (len(axes), len(shown), "strongest terms"), (len(members), total, fit._MEMBERS_ARE)
    told = [f"{some} of {every:,} {noun}" for some, every, noun in counts if some < every]
    canvas.name_axes(axes[0], title="; ".join(told))
    return axes[0]


def _is_curve(plan: TermPlan) -> bool:
    return len(plan.columns) == 1 and not plan.levels


def _alone(fit: Any, term: int) -> Any:
    """A term, as a fit of its own columns."""
    layout, extent = columns_of(fit._layout, fit._model.effects[term].plan.columns), fit._extent
    columns = {name: extent[name] for name in layout.names}
    return SimpleNamespace(
        x_names=layout.names,
        x_columns=columns,
        y_name=fit._effect_scale,
        has_rows=fit.has_rows,
        time_zone=fit.time_zone,
        predict=lambda at: fit.effect(term, at).fit,
        _any_layout=layout,
        _extent=columns,
        _IS_LINEAR=not fit.has_rows,  # which is drawn everywhere, as no rows show where it is known
    )


def _draw_term(ax: Axes, members: list[Member], term: int, style: Style) -> None:
    views = [_alone(member.fit, term) for member in members]
    extents = [next(iter(subjects.extent_of(view, style).values())) for view in views]
    first = members[0].fit
    plan, layout = first._model.effects[term].plan, views[0]._any_layout
    along = _Along(plan, layout, grids.evenly_spaced(np.concatenate(extents), 2)[:1])
    whole = along.grid(np.concatenate(extents))
    place = canvas.scale_for(ax.xaxis, plan.name, whole, first.time_zone)
    if whole.dtype.kind == "M":
        canvas.fit_dates_to_a_panel(ax.xaxis)
        if plan.period and np.ptp(whole) <= np.timedelta64(366, "D"):
            canvas.leave_out_years(ax.xaxis)
    elif not plan.levels:
        ax.locator_params("x", nbins=5)
    options = {
        "derivative": style.derivative,
        "per": style.per if whole.dtype.kind in "mM" else None,
    }
    ax.axhline(0, color="0.8", linewidth=0.6, zorder=0)
    if len(members) == 1 and style.points and first.has_rows and not style.derivative:
        _draw_rows(ax, first, term, lambda x: place(along.fold(x)))
    for count, ((label, fit), extent) in enumerate(zip(members, extents, strict=True)):
        grid = along.grid(extent)
        at = {layout.names[0]: grid}
        band = fit.effect(term, at, style.level or 0.95, style.interval, **options)
        x = place(grid) + bool(plan.levels) * 0.6 * (count + 0.5 - len(members) / 2) / len(members)
        look = (
            {"color": style.color} | ({"ms": 7, "mec": "white"} if plan.levels else {}) | style.line
        )
        shown = band if style.has_band else None
        line = canvas.draw_estimate(ax, x, band.fit, shown, bool(plan.levels), **look)
        canvas.label_line(line, style.label_for(label))


class _Along(NamedTuple):
    """The way along a term's column. A periodic one is folded onto its first period."""

    plan: TermPlan
    layout: Layout
    start: Any  # an array of the least value

    def grid(self, values: Any) -> Any:
        if self.plan.period:
            return np.unique(self._at_phases(np.linspace(0, self.plan.period, _STEPS)[:, None]))
        grid, coding = grids.fine_grid(values, _STEPS), self.layout.codings[0]
        if not isinstance(coding, Category):
            return grid
        places = {level: place for place, level in enumerate(coding.levels)}
        return grid[np.argsort([places.get(level, len(places)) for level in grid], kind="stable")]

    def fold(self, values: Any) -> Any:
        if not self.plan.period:
            return values
        return self._at_phases((self._coded(values) - self._coded(self.start)) % self.plan.period)

    def _at_phases(self, phases: Floats) -> Any:
        return self.layout.decode(self._coded(self.start) + phases)[self.layout.names[0]]

    def _coded(self, values: Any) -> Floats:
        return self.layout.encode(self.layout.read({self.layout.names[0]: values}))


def _draw_rows(ax: Axes, fit: Any, term: int, place: Any) -> None:
    """Partial residuals; or, since those of a count or a 0/1 hide the curve, a rug."""
    model, rng = fit._model, np.random.default_rng(0)
    effect, some = model.effects[term], rng.permutation(model.count)[:_MOST_ROWS]
    points = model.sample.x[some][:, effect.plan.columns]
    (values,) = columns_of(fit._layout, effect.plan.columns).decode(points).values()
    x = place(values) + bool(effect.plan.levels) * rng.uniform(-0.2, 0.2, len(some))
    if fit.family == "gaussian":
        canvas.draw_points(ax, x, effect.at(points) + model.sample.y[some] - model.fitted[some])
    else:
        ax.vlines(x, 0, 0.03, transform=ax.get_xaxis_transform(), color=canvas.GREY, lw=0.3)
