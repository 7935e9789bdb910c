"""Fits along one dimension of an xarray array: its cells are responses that share one x."""

from typing import Any

from nearfit.api.many import fit_responses
from nearfit.api.registry import Method
from nearfit.fits.combined import Failure
from nearfit.fits.cubes import CubeFit
from nearfit.inputs.cubes import per_step, read_cube
from nearfit.inputs.dataset import read_observations


def fit_cube(
    method: Method[Any], options: Any, x: str, array: Any, weights: Any, by: Any, data: Any
) -> CubeFit:
    cube, steps, cells = read_cube(x, array)

    def read(argument: str, value: Any) -> Any:
        return per_step(argument, value, array, cube.along, data)

    carried = [
        (name, read(name, values), assumed) for name, values, assumed in method.carried(options)
    ]
    policy = method.policy_for(options)._replace(checks_x=False)
    given = read_observations(
        steps, cells, read("weights", weights), read("by", by), None, policy, carried
    )
    fit = fit_responses(method, options, given._replace(labels=None), "cell")
    n_dropped = sum(one.n_dropped for one in fit._fits if not isinstance(one, Failure))
    return CubeFit(fit._fits, fit.y_names, True, fit._rows, n_dropped, cube)
