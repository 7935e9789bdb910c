"""Which family or quantiles the options ask for, and the combinations that have no meaning."""

from numbers import Real
from typing import Any

import numpy as np

from nearfit.errors import InputError
from nearfit.model import Sample
from nearfit.smoothing.families import GAUSSIAN, POISSON, Family, family_named
from nearfit.smoothing.family_choice import choose_family

MOST_LEVELS = 99


def family_for(sample: Sample, options: Any) -> Family:
    has_exposure = options.exposure is not None
    if options.family is None and not has_exposure:
        may_choose = options.is_size_open and not options.robust and options.side != "past"
        return choose_family(sample.x, sample.y) if may_choose else GAUSSIAN
    family = POISSON if options.family is None else family_named(options.family)
    if has_exposure and family is not POISSON:
        raise InputError(
            f'exposure belongs to family="poisson", not "{family.name}". '
            "Give the trials of a share, or the precision of a row, as weights."
        )
    if options.robust and family is not GAUSSIAN:
        raise InputError(
            f"robust cannot be used with a {family.name} y, as it would take rare events for "
            "outliers. Leave it out."
        )
    if options.side == "past" and family is not GAUSSIAN:
        raise InputError(
            f'side="past" cannot be used with a {family.name} y. Leave out family and exposure: '
            "with degree=0 the curve is a running mean, which stays in y's range."
        )
    return family


def levels_for(options: Any) -> list[float]:
    """The quantiles' levels, in the order given."""
    levels = np.atleast_1d(np.array(options.quantile, object)).tolist()
    if not (levels and all(isinstance(level, Real) and 0 < float(level) < 1 for level in levels)):
        raise InputError(
            "quantile must lie between 0 and 1, such as 0.9, or be a list of such levels; "
            f"got {options.quantile!r}."
        )
    if not len(set(levels)) == len(levels) <= MOST_LEVELS:
        raise InputError(f"quantile takes up to {MOST_LEVELS} levels, each of them once.")
    obstacles = {
        "family, as it assumes no distribution": options.family not in (None, "gaussian"),
        "exposure; divide y by it instead": options.exposure is not None,
        "robust, as it resists outliers already": options.robust,
        'side="past", as its loss is scaled by all the rows': options.side == "past",
    }
    for obstacle in filter(obstacles.__getitem__, obstacles):
        raise InputError(f"quantile cannot be used with {obstacle}. Leave out one of them.")
    return [float(level) for level in levels]
