"""A fit's figures as JSON for programs, or as text for people."""

import json
import math
from typing import Any

import numpy as np

from nearfit.fits.combined import CombinedFit
from nearfit.fits.grouped import GroupedFit
from nearfit.fits.local import StreamedLocalFit
from nearfit.fits.responses import MultiResponseFit

MOST_ROWS_SUMMARISED = 100_000
_SETTINGS = ("span", "bandwidth", "degree", "kernel")


def as_json(fit: Any, covariance: str | None = None) -> str:
    return json.dumps(_plain(_figures(fit, covariance)), indent=2, allow_nan=False)


def as_text(fit: Any, in_full: bool, covariance: str | None = None) -> str:
    """The summary; ``in_full``, that of every group or response."""
    if not isinstance(fit, CombinedFit):
        return str(fit.summary(covariance) if covariance else fit.summary())
    if not in_full:
        return fit._table()  # with no advice that is meant for Python
    by = ", ".join(fit.by_names) if isinstance(fit, GroupedFit) else ""
    return "\n\n".join(
        f"{by}: {key}\n" * bool(by) + as_text(member, in_full, covariance)
        for key, member in fit._members.items()
    )


def is_costly(fit: Any) -> bool:
    """Whether a summary would take a noticeable time: a local fit's costs more than the fit."""
    return fit.has_rows and fit.y.size > MOST_ROWS_SUMMARISED


def in_brief(fit: Any) -> str:
    """What is known of a local fit without further work."""
    facts = [f"{len(fit.y) - fit.n_dropped:,} rows"]
    if fit.n_dropped:
        facts.append(f"{fit.n_dropped:,} more left out for missing values")
    if members := fit._members:
        facts.append(f"{len(members):,} fits")
    else:
        settings = _plain({name: getattr(fit, name) for name in _SETTINGS})
        facts += [
            f"{name} {value:{'.5g' if isinstance(value, float) else ''}}"
            for name, value in settings.items()
            if value is not None
        ]
    return f"Local fit on {', '.join(fit.x_names)}: {', '.join(facts)}.\nAdd --summary for more."


def _figures(fit: Any, covariance: str | None) -> dict[str, Any]:
    """Named like the members of a fit in Python."""
    if isinstance(fit, MultiResponseFit):
        members = [_figures(member, covariance) for member in fit.responses.values()]
        return {"responses": members} | _failures(fit)
    figures = {"y": fit.y_name, "x": fit.x_names}
    if isinstance(fit, GroupedFit):
        groups = [{"key": key} | _figures(member, covariance) for key, member in fit.groups.items()]
        return figures | {"by": fit.by_names, "groups": groups} | _failures(fit)
    figures["rows"] = len(fit.y) - fit.n_dropped if fit.has_rows else fit.n_used
    unknown = ("edf", "sigma", "dispersion") if isinstance(fit, StreamedLocalFit) else ()
    names = (*fit._REPORTED, "n_dropped")
    figures |= {name.lstrip("_"): None if name in unknown else getattr(fit, name) for name in names}
    if covariance:
        figures |= zip(("stderr", "tvalues", "pvalues"), fit._model.tests(covariance), strict=True)
        figures["covariance"] = covariance
    return figures


def _failures(fit: CombinedFit) -> dict[str, Any]:
    return {"failures": [{"key": key, "reason": why} for key, why in fit.failures.items()]}


def _plain(value: Any) -> Any:
    """JSON has no NaN and no durations: they become null, and text that --bandwidth takes."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in value]
    if isinstance(value, np.timedelta64):
        return np.format_float_positional(value / np.timedelta64(1, "D"), trim="-") + "d"
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value
