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
