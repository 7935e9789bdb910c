"""Picks the picture that suits a fit's columns."""

from typing import Any

from matplotlib.axes import Axes

from nearfit.errors import InputError
from nearfit.inputs.codings import Category
from nearfit.methods.stl.model import SeasonalModel
from nearfit.plot.canvas import MOST_COLOURS
from nearfit.plot.coefficients import draw_coefficients
from nearfit.plot.curves import MOST_CURVES, draw_curves
from nearfit.plot.diagnostics import draw_observed
from nearfit.plot.effects import draw_effects
from nearfit.plot.fans import draw_fans
from nearfit.plot.seasons import draw_decomposition
from nearfit.plot.subjects import Drawable, Style, count_members, flag_of, is_fan
from nearfit.plot.surfaces import MOST_SURFACES, draw_surfaces
from nearfit.plot.terms import draw_terms


def draw_fit(fit: Drawable, target: Any, style: Style) -> Any:
    if isinstance(fit._first_fit._model, SeasonalModel):
        return draw_decomposition(fit, target, style)
    if fit._first_fit._HAS_TERMS:
        return draw_terms(fit, target, style)
    count, codings = count_members(fit), fit._any_layout.codings
    if style.derivative and (len(fit._any_layout.axes) > 1 or fit._first_fit._IS_LINEAR):
        raise InputError("Only a local fit on one column can plot its derivative.")
    if not fit.has_rows and style.x is None and fit._first_fit._IS_LINEAR:
        return draw_coefficients(fit, target, style)
    levels = [len(coding.levels) for coding in codings if isinstance(coding, Category)]
    axes = len(codings) - len(levels)
    if axes == 1 and not levels and is_fan(fit) and not style.derivative:
        return draw_fans(fit, target, style)
    most = MOST_COLOURS if fit._IS_LINEAR else MOST_CURVES  # a linear fit's levels differ by shifts
    if axes == 1 and (not levels or (len(levels) == count == 1 and levels[0] <= most)):
        return draw_curves(fit, target, style)
    if flag_of(fit, style):
        return draw_curves(fit, target, style)
    if style.derivative:
        raise InputError(f"A derivative is drawn for one label of at most {MOST_CURVES} levels.")
    if axes == 2 and not levels and count <= MOST_SURFACES:
        return draw_surfaces(fit, target, style)
    lacks_room = isinstance(target, Axes) and len(codings) > 1
    if fit.has_rows and (count > 1 or lacks_room):
        return draw_observed(fit, target, style)
    return draw_effects(fit, target, style)
