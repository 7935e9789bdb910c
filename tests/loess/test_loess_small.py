"""The one-call shortcut against the full solution, which the other tests tie to R."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nearfit as nf
from nearfit.compiler.switch import SWITCH
from nearfit.methods.loess.small import fit_small_loess
from nearfit.model import Sample

SHAPES = {
    "even": lambda rng, n: rng.uniform(size=n),
    "skewed": lambda rng, n: rng.lognormal(sigma=2, size=n),
    "tied": lambda rng, n: rng.normal(size=n).round(1),
    "piled": lambda rng, n: np.where(rng.random(n) < 0.5, 0.25, rng.uniform(size=n)),
    "far from 0": lambda rng, n: 1e12 + rng.uniform(size=n),
    "tiny": lambda rng, n: 1e-200 * rng.uniform(size=n),
}


@pytest.fixture(autouse=True)
def compiled_engine(fresh_switch):
    SWITCH.turn_on()


@settings(max_examples=150)
@given(
    st.sampled_from(list(SHAPES)),
    st.integers(1, 400),
    st.sampled_from([0.05, 0.3, 0.75, 1.0, 3.0]),
    st.sampled_from([1, 2]),
    st.sampled_from([0.001, 0.2, 5.0]),
    st.sampled_from([None, 0.0, 0.1]),
)
def test_fitted_values_lie_on_the_surface(shape, rows, span, degree, cell, least_weight):
    rng = np.random.default_rng(rows)
    x, y = SHAPES[shape](rng, rows), 100 + rng.normal(size=rows)
    weights = (
        None if least_weight is None else np.r_[1, rng.normal(size=rows - 1).clip(least_weight)]
    )
    with warnings.catch_warnings(action="ignore", category=nf.FitWarning):
        fit = nf.loess(x, y, span=span, degree=degree, cell=cell, weights=weights)
        np.testing.assert_allclose(fit.fitted, fit.predict(x), atol=1e-8, rtol=0)


@pytest.mark.parametrize(
    ("shape", "is_taken"), [("even", True), ("tied", True), ("piled", False), ("far from 0", False)]
)
def test_only_ordinary_data_take_the_shortcut(shape, is_taken, rng):
    sample = Sample(SHAPES[shape](rng, 200)[:, None], rng.normal(size=200), None)
    assert (fit_small_loess(sample, 0.3, 2, 0.2) is not None) == is_taken
