"""The one way from a public function's arguments to a fit."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from nearfit.distributed import is_lazy
from nearfit.errors import HeldWarnings
from nearfit.fits.base import warn_once
from nearfit.fits.single import SingleFit
from nearfit.inputs.dataset import clean_dataset, read_observations
from nearfit.inputs.layout import Layout, Policy

Options = dict[str, Any]


class Method(NamedTuple):
    """How to reach one piece of the mathematics."""

    name: str  # of the public function
    kind: type[SingleFit]
    policy: Policy
    settle: Callable[[Options, Layout], Options]  # words the options in the sample's own terms
    fit: Callable[..., Any]
    fit_many: Callable[..., Sequence[Any]] | None = None
    not_finite: tuple[type[Exception], ...] = ()  # what it raises, if its policy is to check x


def fit_data(
    method: Method, options: Options, x: Any, y: Any, weights: Any, by: Any, data: Any
) -> Any:
    """One fit, or one for each group or response, with at most one warning."""
    plain = by is None and data is None
    dataset, y_name = clean_dataset(x, y, weights, method.policy) if plain else None, "y"
    if dataset is None:
        if any(map(is_lazy, (x, y, weights, by, data))):
            from nearfit.api.cluster import fit_collections

            return fit_collections(method, options, x, y, weights, by, data)
        given = read_observations(x, y, weights, by, data, method.policy)
        if given.by is not None or len(given.y_names) > 1:
            from nearfit.api.many import fit_many

            return fit_many(method, options, given)
        dataset, y_name = given.dataset(given.y[:, 0], method.policy), given.y_names[0]
    sample, layout, rows = dataset
    try:
        with HeldWarnings() as held:
            model = method.fit(sample, **method.settle(options, layout))
    except method.not_finite:
        model = None
    if model is None:
        wary = method._replace(policy=method.policy._replace(checks_x=False), not_finite=())
        return fit_data(wary, options, x, y, weights, by, data)
    if held:
        warn_once(held)
    return method.kind(model, layout, rows, y_name, rows.n_dropped)
