"""nearfit as the method of plotnine's ``geom_smooth``."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nearfit.api.fitting import fit_data
from nearfit.api.registry import METHODS
from nearfit.charts.curves import curve, split_method

_PLOTNINE_SPAN = 0.75  # what geom_smooth passes on when the user gives none


def plotnine_smoother(
    data: Any, xseq: Any, params: Mapping[str, Any] | None = None, **named: Any
) -> Any:
    """Pass this as ``geom_smooth(method=nearfit.plotnine_smoother)``.

    It fits :func:`smooth`, with the smoothness chosen from each group's data, and honours
    ``se``, ``level``, ``span`` and the ``weight`` aesthetic. ``method_args`` holds other options of
    the fit, and may name another ``method``: "lowess", "loess", "least_squares" or "polynomial".
    For ``smooth``, a span of exactly 0.75 must go there too: it is plotnine's own default.
    """
    params = params or named  # plotnine before 0.15 passes them by name
    name, options = split_method("method_args", _own_arguments(params))
    accepted = METHODS[name]().option_names
    span = params.get("span", _PLOTNINE_SPAN)
    if "span" in accepted and (span != _PLOTNINE_SPAN or name != "smooth"):
        options.setdefault("span", span)
    weights = data["weight"].to_numpy() if "weight" in data else None
    fit = fit_data(name, data["x"].to_numpy(), data["y"].to_numpy(), weights, **options)
    x = np.asarray(xseq, float)
    if len(x) == 2 and params.get("fullrange"):  # for integers, plotnine gives only the two ends
        x = np.linspace(x[0], x[1], params["n"])
    return type(data)({"x": x} | curve(fit, x, params["level"] if params["se"] else None))


def _own_arguments(params: Mapping[str, Any]) -> Mapping[str, Any]:
    """plotnine's loess writes its span into the default ``method_args`` of all later layers."""
    from plotnine import stat_smooth

    found = params.get("method_args") or {}
    is_given = "method_args" in getattr(params.get("geom"), "_kwargs", ())
    return found if is_given or found != stat_smooth.DEFAULT_PARAMS["method_args"] else {}
