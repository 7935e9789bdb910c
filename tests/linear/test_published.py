"""NIST's certified values and R's lm."""

import json
from contextlib import nullcontext

import numpy as np
import pytest
from linear.oracle import assert_close
from reference import FOLDER, needs_reference, r_cases, r_data

import nearfit as nf

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
NIST += [f"Wampler{k}" for k in range(1, 6)]
SAME_NAME = ["rank", "df_residual", "r2", "adj_r2", "f", "sigma", "loglik", "aic", "bic"]
SAME_NAME += ["fitted", "cooks_distance"]


@needs_reference
@pytest.mark.parametrize("name", NIST)
def test_nist_to_13_digits(name, route):
    certified = json.loads((FOLDER / "nist" / "certified.json").read_text())[name]
    table = np.loadtxt(FOLDER / "nist" / f"{name}.csv", delimiter=",", skiprows=1)
    options = {"degree": certified["degree"] or 1, "intercept": certified["intercept"]}
    fit = nf.polynomial(table[:, 1:], table[:, 0], **options)
    np.testing.assert_allclose(fit.coef, np.array(certified["coef"], float), rtol=1e-13)
    errors = np.array(certified["se"], float)
    np.testing.assert_allclose(fit.stderr, errors, rtol=1e-10, atol=0 if errors.all() else 1e-13)
    assert fit.r2 == pytest.approx(float(certified["r2"]), rel=1e-11)
    repeated = np.tile(table, (30, 1))
    again = nf.polynomial(repeated[:, 1:], repeated[:, 0], **options)
    np.testing.assert_allclose(again.coef, fit.coef, rtol=1e-13)


@pytest.mark.parametrize("case", r_cases("lm"))
def test_r(case):
    (x, y, weights), args, expect = r_data(case), case["args"], case["expect"]
    dependent = None in expect["coef"]
    with pytest.warns(nf.FitWarning, match="dependent") if dependent else nullcontext():
        fit = nf.polynomial(
            x, y, degree=args["degree"], intercept=args["intercept"], weights=weights
        )
    new_x = np.array(expect["new_x"], float)
    ours = {name: getattr(fit, name) for name in SAME_NAME}
    ours |= {"f_p": fit.f_pvalue, "hat": fit.leverage}
    if not dependent:
        ours |= {"coef": fit.coef, "se": fit.stderr, "t": fit.tvalues, "p": fit.pvalues}
        ours["predicted"] = fit.predict(new_x)
    for name, values in ours.items():
        assert_close(values, np.array(expect[name], float))
    tolerance = 1e-6 if args["degree"] > 1 else 1e-10
    for k in range(4):
        errors = np.sqrt(np.diag(fit.covariance(f"HC{k}")))
        known = np.isfinite(fit.stderr)
        assert np.array_equal(np.isfinite(errors), known)
        if known.any():
            assert_close(errors[known], np.array(expect[f"se_hc{k}"], float)[known], tolerance)
    for kind in () if dependent else ("confidence", "prediction"):
        band = fit.interval(new_x, args["level"], kind)
        assert_close(band.se, expect["se_fit"], tolerance)
        assert_close(band.lower, expect[f"{kind}_lower"], tolerance)
        assert_close(band.upper, expect[f"{kind}_upper"], tolerance)
