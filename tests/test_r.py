"""R's own results on the data of r/write.R. These tests need neither R nor any outside file."""

import json
from pathlib import Path

import numpy as np
import pytest

import nearfit as nf

FOLDER = Path(__file__).parent / "r"
ROWS = np.genfromtxt(FOLDER / "data.csv", delimiter=",", names=True)
CASES = json.loads((FOLDER / "results.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["method"])
def test_matches_r(case):
    x, options = np.column_stack([ROWS[name] for name in np.ravel(case["x"])]), {**case["options"]}
    weights = ROWS["w"] if options.pop("weights", None) == "w" else None
    fit = getattr(nf, case["method"])(x, ROWS["y"], weights=weights, **options)
    for name, expected in case["expected"].items():
        found = getattr(fit.interval(x) if name in ("se", "upper") else fit, name)
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-10, err_msg=name)


@pytest.mark.parametrize("case", json.loads((FOLDER / "tables.json").read_text()))
def test_tables_and_interactions_match_lm(case):
    data = {name: ROWS[name] for name in "abwy"}
    data["f"] = np.array(list("abc"))[ROWS["tied"].astype(int) % 3]
    terms = [tuple(term.split(":")) for term in case["terms"]]
    table = nf.least_squares(terms, "y", weights="w", data=data).table(0.9)
    for name, expected in case["expected"].items():
        np.testing.assert_allclose(table[name], expected, rtol=1e-9, err_msg=name)
