"""Additive fits: a panel for each term, with its band and the partial residuals."""

from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from nearfit.errors import InputError
from nearfit.inputs.terms import columns_of
from nearfit.model import TermPlan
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
    limits = [limit for ax in heights for limit in ax.get_ylim()]
    for ax in heights:
        if not style.derivative:  # one scale shows which terms matter most
            ax.set_ylim(min(limits), max(limits))
        if ax is heights[0] or ax.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            canvas.name_axes(ax, y=_height_name(first, style))
    canvas.list_labelled_lines(axes[-1], subjects.members_name(fit))
    counts = (len(axes), len(shown), "strongest terms"), (len(members), total, fit._MEMBERS_ARE)
    told = [f"{some} of {every:,} {noun}" for some, every, noun in counts if some < every]
    canvas.name_axes(axes[0], title="; ".join(told))
    return axes[0]


def _is_curve(plan: TermPlan) -> bool:
    return len(plan.columns) == 1 and not plan.levels


def _height_name(fit: Any, style: Style) -> str:
    if not style.derivative:
        return str(fit._effect_scale)
    power = ("", "²", "³")[min(style.derivative, 3) - 1]
    return f"change in effect per {style.per or 'unit or day'}{power}"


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
    fold = partial(
        _folded, layout, plan.period, grids.evenly_spaced(np.concatenate(extents), 2)[:1]
    )
    whole = _grid(layout, plan, np.concatenate(extents), fold)
    place = canvas.scale_for(ax.xaxis, plan.name, whole, first.time_zone)
    if whole.dtype.kind == "M":
        canvas.fit_dates_to_a_panel(ax.xaxis)
        if plan.period and np.ptp(whole) <= np.timedelta64(366, "D"):
            canvas.leave_out_years(ax.xaxis)
    options = {
        "derivative": style.derivative,
        "per": style.per if whole.dtype.kind in "mM" else None,
    }
    ax.axhline(0, color="0.8", linewidth=0.6, zorder=0)
    if len(members) == 1 and style.points and first.has_rows and not style.derivative:
        _draw_rows(ax, first, term, lambda x: place(fold(x)))
    for count, ((label, fit), extent) in enumerate(zip(members, extents, strict=True)):
        grid = whole if plan.period else _grid(layout, plan, extent, fold)
        at = {layout.names[0]: grid}
        band = fit.effect(term, at, style.level or 0.95, style.interval, **options)
        x = place(grid) + bool(plan.levels) * 0.6 * (count + 0.5 - len(members) / 2) / len(members)
        look: Any = {"marker": "o", "ms": 4, "linestyle": ""} if plan.levels else {"linewidth": 1.8}
        (line,) = ax.plot(x, band.fit, color=style.color, zorder=3, **look | style.line)
        canvas.label_line(line, ", ".join(filter(None, [style.label, label])) or None)
        if style.band and style.level is not None and plan.levels:
            ax.vlines(x, band.lower, band.upper, color=line.get_color(), linewidth=2)
        elif style.band and style.level is not None:
            canvas.draw_band(ax, x, band.lower, band.upper, line.get_color())


def _grid(layout: Any, plan: TermPlan, values: Any, fold: Any) -> Any:
    if not plan.period:
        return (
            grids.evenly_spaced(values, _STEPS) if plan.levels else grids.fine_grid(values, _STEPS)
        )
    return np.unique(fold(None))


def _folded(layout: Any, period: float, start: Any, values: Any) -> Any:
    """Values moved by whole periods into the first; or for None, even steps across that."""
    if not period:
        return values
    origin = layout.encode(layout.read({layout.names[0]: start}))
    if values is None:
        phases = np.linspace(0, period, _STEPS)[:, None]
    else:
        phases = (layout.encode(layout.read({layout.names[0]: values})) - origin) % period
    return layout.decode(origin + phases)[layout.names[0]]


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
