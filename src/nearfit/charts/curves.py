"""What the layers share: a method named among the options, and the columns of a curve."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nearfit.api.registry import METHODS
from nearfit.errors import InputError
from nearfit.model import Floats
from nearfit.options import one_of


def split_method(holder: str, given: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """The method that the options name, by default smooth, and the rest of them."""
    options = dict(given)
    name = one_of("method", options.pop("method", "smooth"), METHODS)
    for option in options.keys() - METHODS[name]().option_names:
        raise InputError(f"{holder} has {option!r}, which {name} does not take.")
    return name, options


def curve(
    fit: Any, x: Any, level: float | None, kind: str = "confidence", axis: str = "y"
) -> dict[str, Floats]:
    """The curve at x, and unless ``level`` is None its band, as both libraries name them."""
    if level is None:
        columns = {axis: fit.predict(x)}
    else:
        band = fit.interval(x, level, kind)
        columns = {
            axis: band.fit,
            "se": band.se,
            f"{axis}min": band.lower,
            f"{axis}max": band.upper,
        }
    if np.ndim(columns[axis]) > 1:
        raise InputError("A layer draws one curve for each group. Add a layer for each quantile.")
    return columns
