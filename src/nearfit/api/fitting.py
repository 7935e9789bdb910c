"""The one way from a public function's arguments to a fit."""

from typing import Any

from nearfit.api.many import fit_many
from nearfit.api.registry import METHODS, Method
from nearfit.distributed import is_lazy
from nearfit.errors import DivergenceError, HeldWarnings, InputError, NotFiniteError
from nearfit.fits.base import warn_once
from nearfit.inputs.dataset import clean_dataset, named_cube, over_its_index, read_observations
from nearfit.inputs.layout import Policy


def fit_data(
    name: str,
    /,
    x: Any,
    y: Any,
    weights: Any = None,
    by: Any = None,
    data: Any = None,
    **given: Any,
) -> Any:
    """One fit by the named method, or one for each group or response, with at most one warning."""
    method = METHODS[name]()
    if y is None:
        x, y = over_its_index(x, data)
    options = method.record(**given)
    policy = method.policy_for(options)
    try:
        return method.finish(_fit(method, options, policy, x, y, weights, by, data), options)
    except NotFiniteError:
        pass  # x was taken on trust, and is now searched for its gaps
    fit = _fit(method, options, policy._replace(checks_x=False), x, y, weights, by, data)
    return method.finish(fit, options)


def _fit(
    method: Method[Any],
    options: Any,
    policy: Policy,
    x: Any,
    y: Any,
    weights: Any,
    by: Any,
    data: Any,
) -> Any:
    if isinstance(x, str) and (cube := named_cube(y, data)) is not None:
        from nearfit.api.cubes import fit_cube

        return fit_cube(method, options, x, cube, weights, by, data)
    carried = method.carried(options)
    plain = by is None and data is None and not carried
    dataset, y_name = clean_dataset(x, y, weights, policy) if plain else None, "y"
    if dataset is None:
        if any(map(is_lazy, (x, y, weights, by, data))):
            if carried:
                raise InputError(
                    f"{carried[0][0]} needs the rows in memory: call .compute() first."
                )
            from nearfit.api.cluster import fit_collections  # which imports Dask

            return fit_collections(method, options, x, y, weights, by, data)
        given = read_observations(x, y, weights, by, data, policy, carried)
        if given.by is not None or len(given.y_names) > 1:
            return fit_many(method, options, given)
        dataset, y_name = given.dataset(given.y[:, 0]), given.y_names[0]
    sample, layout, rows = dataset
    with HeldWarnings() as held:
        try:
            model = method.fit(sample, method.settle(options, layout))
        except DivergenceError as error:
            error.fit = method.fit_class(error._model, layout, rows, y_name, rows.n_dropped)
            raise
    if warning := model.take_warning():
        held.append(warning)
    if held:
        warn_once(held)
    return method.fit_class(model, layout, rows, y_name, rows.n_dropped)
