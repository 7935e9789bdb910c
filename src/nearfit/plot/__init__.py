"""Pictures of fits. matplotlib is imported only when something is drawn."""

from dataclasses import fields
from importlib import import_module
from typing import Any

from nearfit.errors import HeldWarnings, InputError
from nearfit.options import confidence_level, one_of, whole_number
from nearfit.plot.subjects import Drawable, Style

KINDS = {
    "fit": "overview",
    "diagnostics": "diagnostics",
    "residuals": "diagnostics",
    "qq": "diagnostics",
    "scale": "diagnostics",
    "leverage": "diagnostics",
    "selection": "training",
    "history": "training",
    "path": "descent",
    "coefficients": "coefficients",
}


def draw(fit: Drawable, ax: Any = None, *, kind: str = "fit", **options: Any) -> Any:
    """Draw a fit, and return the axes: the first, if the picture has several panels.

    Parameters
    ----------
    ax
        Axes to draw on, an empty figure to fill, or None for a new pyplot figure.
    kind
        "fit"; "residuals", "qq", "scale" or "leverage", or "diagnostics" for those four;
        "selection" for the errors of an automatic choice; "history" for the cost of a descent,
        and "path" for its steps on the cost's contours; "coefficients" for those of a linear fit.
    level, interval, method
        The band's level (0.95), kind ("confidence") and, for a local fit, method.
    derivative, per
        For a local fit on one column, the order of the derivative to draw, and its unit of time.
    band, points
        Whether to draw the band, and the training rows.
    x
        Points whose range the picture covers, in place of the training x. A periodic fit is
        otherwise folded onto one cycle.
    terms
        For a path, the names of the one or two coefficients to draw.
    color, label, linestyle, linewidth, alpha
        The look of the curve, and its name in the legend.
    """
    module = KINDS[one_of("kind", kind, KINDS)]
    if fit._first_fit._VARIES and kind in ("fit", "coefficients"):
        module = kind = "varying"
    known = [field.name for field in fields(Style)]
    for name in options.keys() - known:
        raise InputError(f"plot has no option {name!r}. It takes kind, {', '.join(known)}.")
    style = Style(**options)
    whole_number("derivative", style.derivative)
    if style.level is not None:
        confidence_level(style.level)
    with HeldWarnings():  # a fallback at a point that only the picture asked for is no news
        return getattr(import_module(f"nearfit.plot.{module}"), f"draw_{kind}")(fit, ax, style)
