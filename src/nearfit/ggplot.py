"""nearfit as the method of plotnine's ``geom_smooth``."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nearfit.api.fitting import fit_data
from nearfit.api.registry import METHODS
from nearfit.errors import InputError
from nearfit.options import one_of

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
    options = dict(params.get("method_args") or {})
    name = one_of("method", options.pop("method", "smooth"), METHODS)
    accepted = METHODS[name]().option_names
    for option in options.keys() - accepted:
        raise InputError(f"method_args has {option!r}, which {name} does not take.")
    span = params.get("span", _PLOTNINE_SPAN)
    if "span" in accepted and (span != _PLOTNINE_SPAN or name != "smooth"):
        options.setdefault("span", span)
    weights = data["weight"].to_numpy() if "weight" in data else None
    fit = fit_data(name, data["x"].to_numpy(), data["y"].to_numpy(), weights, **options)
    x = np.asarray(xseq, float)
    if len(x) == 2 and params.get("fullrange"):  # for integers, plotnine gives only the two ends
        x = np.linspace(x[0], x[1], params["n"])
    if not params["se"]:
        return type(data)({"x": x, "y": fit.predict(x)})
    band = fit.interval(x, params["level"])
    return type(data)(
        {"x": x, "y": band.fit, "se": band.se, "ymin": band.lower, "ymax": band.upper}
    )
