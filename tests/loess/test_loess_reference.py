"""Loess against results recorded from R."""

import warnings

import numpy as np
import pytest
from reference import r_cases, r_data

import nearfit as nf


def fit_case(case, args):
    x, y, weights = r_data(case)
    options = {name: value for name, value in args.items() if name != "statistics"}
    for name in "parametric", "drop_square":
        options[name] = np.flatnonzero(options[name]).tolist()
    return nf.loess(x, y, weights=weights, **options)


def assert_matches(ours, theirs, tolerance, name):
    """Wherever R has an answer; and ours is finite everywhere."""
    ours, theirs = np.atleast_1d(ours), np.atleast_1d(np.array(theirs, dtype=float))
    known = ~np.isnan(theirs)
    assert np.isfinite(ours).all(), name
    if known.any():
        assert abs(ours - theirs)[known].max() <= tolerance * abs(theirs[known]).max(), name


@pytest.mark.parametrize("case", r_cases("loess"))
def test_fit_statistics_and_errors(case):
    expect, tolerance = case["expect"], 1e-8 if case["r_warning"] else 1e-10
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = fit_case(case, case["args"])
        new_x = np.array(expect["new_x"])
        band = fit.interval(new_x)
    assert len(caught) == bool(case["r_warning"])
    found = {
        "fitted": fit.fitted,
        "predicted": fit.predict(new_x),
        "trace_hat": fit.edf,
        "enp": fit.enp,
        "one_delta": fit.one_delta,
        "two_delta": fit.two_delta,
        "s": fit.sigma,
        "se": band.se,
        "df": fit.one_delta**2 / fit.two_delta,
    }
    for name, values in found.items():
        assert_matches(values, expect[name], tolerance, name)


@pytest.mark.parametrize("case", r_cases("loess_anova"))
def test_anova(case):
    fits = [fit_case(case, args) for args in case["args"]["models"]]
    for test in nf.anova(*fits), nf.anova(*reversed(fits)):
        for name, value in test._asdict().items():
            assert value == pytest.approx(case["expect"][name], rel=1e-10)
