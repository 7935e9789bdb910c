import inspect
from dataclasses import dataclass, replace

import pytest

import nearfit as nf
from nearfit import estimators
from nearfit.api.registry import METHODS
from nearfit.api.tallies import NeedsRows, tally_for
from nearfit.cli.arguments import parse

DATA_ARGUMENTS = {"x", "y", "weights", "by", "data"}


def defaults_of(function):
    parameters = inspect.signature(function).parameters
    return {name: parameters[name].default for name in parameters.keys() - DATA_ARGUMENTS}


def defaults_in_registry(name):
    method = METHODS[name]()
    return {option: getattr(method.record(), option) for option in method.option_names}


@pytest.mark.parametrize("name", METHODS)
def test_a_function_has_the_options_of_its_record(name):
    assert defaults_of(getattr(nf, name)) == defaults_in_registry(name)
    assert set(METHODS[name]().streams) <= set(METHODS[name]().option_names)


@pytest.mark.parametrize("name", estimators.__all__)
def test_an_estimator_has_the_options_of_its_record(name):
    estimator = getattr(estimators, name)
    not_for_classes = ("family", "quantile", "robust", "side") if "Classifier" in name else ()
    given_otherwise = {*METHODS[estimator._method]().per_row, *not_for_classes}
    options = defaults_in_registry(estimator._method)
    assert defaults_of(estimator) == {key: options[key] for key in options.keys() - given_otherwise}


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("smooth", ["smooth", "lowess", "loess"]),
        ("varying", ["varying"]),
        ("fit", ["least_squares", "polynomial", "gradient_descent"]),
        ("stl", ["stl"]),
        ("additive", ["additive"]),
    ],
)
def test_a_command_has_a_flag_for_each_option(command, names):
    needed = {"stl": ["--period", "12"], "varying": ["--over", "c"]}
    flags = parse([command, "file", "--x", "a", "--y", "b", *needed.get(command, ())]).flags
    options = {option for name in names for option in METHODS[name]().option_names}
    assert set(flags) == options - {"method", "terms"}  # which are --solver, and several flags


def test_an_option_that_streams_do_not_know_is_refused_and_never_ignored():
    @dataclass(frozen=True)
    class Extended(METHODS["smooth"]().record):
        novelty: int = 0

    method = replace(METHODS["smooth"](), record=Extended)
    assert tally_for(method, Extended(bandwidth=1.0)).n_used == 0
    with pytest.raises(NeedsRows, match="novelty needs all rows"):
        tally_for(method, Extended(bandwidth=1.0, novelty=1))
