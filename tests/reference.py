"""Published results from R and NIST, read from a folder beside the checkout where there is one."""

import json
from pathlib import Path

import numpy as np
import pytest

FOLDER = Path(__file__).parents[2] / "shared" / "reference"
needs_reference = pytest.mark.skipif(
    not FOLDER.is_dir(), reason="the reference data (../shared/reference) is absent"
)


def r_cases(name):
    """The cases of one R file as pytest parameters, or one skipped parameter."""
    if not FOLDER.is_dir():
        return [pytest.param(None, marks=needs_reference)]
    cases = json.loads((FOLDER / "r" / f"{name}.json").read_text())
    return [pytest.param(case, id=str(case["id"])) for case in cases]


def read_table(path):
    return np.genfromtxt(FOLDER / path, delimiter=",", names=True, deletechars='"')


def r_data(case):
    """The x of shape (n, d), y and weights (or None) of a case."""
    table = read_table(f"r/data/{case['data']}")
    weights = table[case["weights"]].copy() if case["weights"] else None
    return np.column_stack([table[name] for name in case["x"]]), table[case["y"]].copy(), weights
