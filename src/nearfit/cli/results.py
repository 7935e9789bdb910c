"""The columns that the commands add to their rows, and the rows of a grid."""

from argparse import Namespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearfit.cli.columns import group_names
from nearfit.errors import InputError
from nearfit.fits.responses import MultiResponseFit
from nearfit.fits.seasonal import SeasonalFit
from nearfit.inputs.codings import Time
from nearfit.inputs.queries import read_groups
from nearfit.plot.grids import evenly_spaced

MOST_GRID_ROWS = 10_000_000

Arrays = dict[str, NDArray[Any]]


def results_at(fit: Any, query: Any, arguments: Namespace) -> Arrays:
    """Results at the query's rows, or for None at the training rows."""
    if isinstance(fit, MultiResponseFit):
        return _of_each_response(fit, query, arguments)
    if fit._first_fit._VARIES and query is not None and not query.keys() >= set(fit.x_names):
        return _coefficients(fit, query)  # a grid of places
    results = {"fitted": fit.fitted if query is None else fit.predict(query)}
    if isinstance(fit._first_fit, SeasonalFit):
        results |= _parts(fit, query)
    if arguments.level is not None:
        band = _band(fit, query, arguments)
        results |= {"lower": band.lower, "upper": band.upper}
    if fit._first_fit._HAS_TERMS:
        results |= _effects(fit, query, arguments)
    elif arguments.derivative is not None:
        results |= _derivatives(fit, query, arguments)
    return results | (_coefficients(fit, query) if fit._first_fit._VARIES else {})


def _effects(fit: Any, query: Arrays | None, arguments: Namespace) -> Arrays:
    """Each term of an additive fit, and if they are asked for, the derivatives of its curves."""

    def of_term(term: int, parts: list[str], **options: Any) -> Any:
        def question(member: Any, rows: Any) -> list[Any]:
            band = member.effect(term, rows, arguments.level or 0.95, **options)
            return [getattr(band, part) for part in parts]

        if group_names(fit):
            return fit._answer(query, None, parts, question)
        return question(fit, query)

    found, first = {}, fit._first_fit
    for term, plan in enumerate(effect.plan for effect in first._model.effects):
        name = "_".join(first.x_names[column] for column in plan.columns)
        name += plan.name.removeprefix(name).replace(" (period ", "_")[:-1] if plan.period else ""
        (found[f"effect_{name}"],) = of_term(term, ["fit"])
        if arguments.derivative is not None and len(plan.columns) == 1 and not plan.levels:
            parts = ["fit", "lower", "upper"][: 1 if arguments.level is None else 3]
            is_time = isinstance(first._layout.codings[plan.columns[0]], Time)
            options = {
                "derivative": arguments.derivative,
                "per": arguments.per if is_time else None,
            }
            names = (f"derivative_{name}{end}" for end in ("", "_lower", "_upper"))
            found |= zip(names, of_term(term, parts, **options), strict=False)
    return found


def _coefficients(fit: Any, query: Arrays | None) -> Arrays:
    """Varying coefficients and their errors. A group that lacks a term leaves its cells empty."""
    parts: list[tuple[Any, Any]] = [(fit, np.s_[:])]
    total = len(fit.y if query is None else next(iter(query.values())))
    if group_names(fit):
        rows = fit._partition if query is None else read_groups(fit._grouping, query, None, total)
        parts = [(fit[key], rows[group]) for key, group in fit._places.items()]
    columns: Arrays = {}
    for member, rows in parts:
        if query is None:
            found = member.coef, member.stderr
        else:
            found = member.coefficient_interval({n: query[n][rows] for n in member.over_names})[:2]
        for prefix, values in zip(("coef", "se"), found, strict=True):
            for name, column in zip(member.names, np.asarray(values).T, strict=True):
                columns.setdefault(f"{prefix}_{name}", np.full(total, np.nan))[rows] = column
    return columns


def _of_each_response(fit: Any, query: Any, arguments: Namespace) -> Arrays:
    """A response that has no fit keeps its columns, empty."""
    found = {key: results_at(member, query, arguments) for key, member in fit.responses.items()}
    first = next(iter(found.values()))
    empty = {name: np.full(len(values), np.nan) for name, values in first.items()}
    return {
        f"{name}_{key}": values
        for key in fit._keys
        for name, values in found.get(key, empty).items()
    }


def _parts(fit: Any, query: Any) -> Arrays:
    """At the query's rows; or for None at the training rows, with their remainder."""
    trend, seasonal = (fit.trend, fit.seasonal) if query is None else fit.components(query)
    parts = {"trend": trend}
    if seasonal.ndim == 1:
        parts["seasonal"] = seasonal
    else:
        parts |= zip(fit._first_fit._season_names, seasonal.T, strict=True)
    return parts | {"remainder": fit.residuals} if query is None else parts


def _band(fit: Any, query: dict[str, Any] | None, arguments: Namespace, **options: Any) -> Any:
    if arguments.band is not None:
        _require_local(fit, "--band")
        options["method"] = arguments.band
    return fit.interval(query, arguments.level, arguments.interval or "confidence", **options)


def _derivatives(fit: Any, query: dict[str, Any] | None, arguments: Namespace) -> Arrays:
    _require_local(fit, "--derivative")
    slopes = fit.derivative(query, arguments.derivative, per=arguments.per)
    if slopes.ndim > 1:
        pairs = zip(fit._any_layout.axes, slopes.T, strict=True)
        return {f"derivative_{axis.name}": slope for axis, slope in pairs}
    if arguments.level is None or arguments.interval == "prediction":
        return {"derivative": slopes}
    band = _band(fit, query, arguments, derivative=arguments.derivative, per=arguments.per)
    return {"derivative": slopes, "derivative_lower": band.lower, "derivative_upper": band.upper}


def _require_local(fit: Any, option: str) -> None:
    is_linear = fit._first_fit._IS_LINEAR or fit._first_fit._VARIES
    is_additive = fit._first_fit._HAS_TERMS
    if is_linear or is_additive or isinstance(fit._first_fit, SeasonalFit):
        kind = "linear" if is_linear else "additive" if is_additive else "a decomposition"
        raise InputError(f"{option} applies to fits from 'nearfit smooth', and this one is {kind}.")


def peaks(fit: Any, level: float) -> tuple[Arrays, Arrays]:
    """The columns that say which peak it is and where, and those of its height."""

    def tabulate(one: Any) -> Arrays:
        return one.peaks(level).table()

    columns = fit._stacked_tables(tabulate) if fit._members else tabulate(fit)
    heights = {name: columns.pop(name) for name in ("height", "height_lower", "height_upper")}
    return {n: v.astype(object) if v.dtype.kind == "U" else v for n, v in columns.items()}, heights


def grid(fit: Any, steps: int, extent: Arrays | None = None) -> Arrays:
    """Even steps over the range of each x, and for each group over its own range."""
    if steps < 2:
        raise InputError(f"--grid needs 2 steps or more; got {steps}.")
    names = group_names(fit)
    members = _fits_by_group(fit)
    _check_size(steps * len(members))
    parts, varies = [], fit._first_fit._VARIES
    along = fit._first_fit.over_names if varies else fit.x_names
    for key, fits in members.items():
        covered = [member.over_columns if varies else extent or member.x_columns for member in fits]
        columns = (np.concatenate([some[name] for some in covered]) for name in along)
        axes = [evenly_spaced(values, steps) for values in columns]
        _check_size(len(members) * np.prod([len(axis) for axis in axes], dtype=float))
        points = [axis.ravel() for axis in np.meshgrid(*axes, indexing="ij")]
        labels = [np.full(len(points[0]), k, object) for k in ([key] if len(names) == 1 else key)]
        parts.append(labels + points)
    joined = map(np.concatenate, zip(*parts, strict=True))
    return dict(zip((*names, *along), joined, strict=True))


def _fits_by_group(fit: Any) -> dict[Any, list[Any]]:
    """Each response has rows of its own, and may lack a whole group."""
    found: dict[Any, list[Any]] = {}
    for response in fit.responses.values() if isinstance(fit, MultiResponseFit) else [fit]:
        for key, member in response.groups.items() if group_names(fit) else [((), response)]:
            found.setdefault(key, []).append(member)
    return found


def _check_size(rows: float) -> None:
    if rows > MOST_GRID_ROWS:
        raise InputError(f"--grid would make over {MOST_GRID_ROWS:,} rows. Use fewer steps.")
