"""The coefficients of a linear fit with their confidence intervals. It needs no training rows."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from nearfit.errors import InputError
from nearfit.plot import canvas, subjects
from nearfit.plot.subjects import Drawable, Style

MOST_TERMS = 20
_ABOVE: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "fontsize": "x-small"}


def draw_coefficients(fit: Drawable, target: Any, style: Style) -> Axes:
    members = subjects.members_of(fit, canvas.MOST_COLOURS)
    if not members[0].fit._IS_LINEAR:
        raise InputError("Only a linear fit has coefficients to draw.")
    terms = list(dict.fromkeys(name for _, member in members for name in member.names))
    if len(terms) > 2 and terms[0] not in fit._any_layout.terms:
        del terms[0]  # the intercept, which is seldom on the scale of the rest
    shown = np.array(terms[:MOST_TERMS], object)
    (ax,) = canvas.panels(target, 1)
    place = canvas.scale_for(ax.yaxis, "", shown)
    for number, (label, member) in enumerate(members):
        rows = place(np.array(member.names, object)) + 0.6 * ((number + 0.5) / len(members) - 0.5)
        coef = np.where(np.isnan(rows), np.nan, member.coef)
        (dots,) = ax.plot(coef, rows, "o", color=style.color)
        canvas.label_line(dots, label or style.label)
        if style.band and style.level is not None:
            reach = member._model.t_quantile(style.level) * member.stderr
            ax.hlines(rows, coef - reach, coef + reach, color=dots.get_color())
    if len(members) == 1:  # columns differ in scale, so a small coefficient is hard to read off
        for row, value in zip(rows[~np.isnan(rows)], coef[~np.isnan(rows)], strict=True):
            ax.annotate(f"{value:.4g}", (value, row), (0, 5), **_ABOVE)
    ax.axvline(0, color="0.2", linewidth=0.8, linestyle="--")
    ax.set_ylim(len(shown) - 0.5, -0.5)
    cuts = (len(shown), len(terms), "terms"), (len(members), subjects.count_members(fit), "fits")
    title = ", ".join(f"{some} of {total:,} {noun}" for some, total, noun in cuts if some < total)
    canvas.name_axes(ax, f"coefficient, for {subjects.response_name(fit)}", title=title)
    canvas.list_labelled_lines(ax, subjects.members_name(fit))
    return ax
