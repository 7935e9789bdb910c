import pickle
from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from linear.oracle import assert_close, exact_fit, plane

import nearfit as nf
from nearfit.linear.stream import LinearSummary
from nearfit.model import Sample


def summarise(x, y, chunks, weights=None, **options):
    samples = [
        Sample(x[rows], y[rows], None if weights is None else weights[rows]) for rows in chunks
    ]
    return reduce(LinearSummary.update, samples, LinearSummary(**options))


def fitted(summary):
    return summary.fit(names=[f"x{j}" for j in range(summary.factor.basis.columns)])


@given(
    seed=st.integers(0, 99),
    cuts=st.lists(st.integers(0, 90), max_size=8),
    form=st.sampled_from([(3, 1), (1, 6), (2, 3), (1, 0)]),
    units=st.sampled_from([(0, 1), (1e9, 1), (0, 1e150), (0, 1e-12)]),
    by_x=st.booleans(),
)
def test_any_chunking_equals_the_fit_in_memory(seed, cuts, form, units, by_x):
    rng, (width, degree), (offset, scale) = np.random.default_rng(seed), form, units
    (x, y), weights = plane(rng, 90, width), rng.uniform(0.1, 3, 90)
    x, y = x * scale + offset, y * scale + offset
    chunks = np.split(np.argsort(x[:, 0]) if by_x else np.arange(90), sorted(cuts))
    halves = [summarise(x, y, chunks[start::2], weights, degree=degree) for start in (0, 1)]
    model = fitted(halves[1].merge(pickle.loads(pickle.dumps(halves[0]))))
    whole = nf.polynomial(x, y, degree=degree, weights=weights)
    for member in "tvalues", "sigma", "loglik":
        assert_close(getattr(model, member), getattr(whole, member), 1e-9)
    assert model.r2 == pytest.approx(whole.r2, abs=1e-12)
    assert_close(model.interval(x, 0.95, "confidence").se, whole.interval(x).se, 1e-9)
    assert_close(model.predict(x), whole.fitted, 1e-9)


@pytest.mark.parametrize(
    "options",
    [
        {"ridge": 4.0},
        {"intercept": False},
        {"degree": 3, "ridge": 4.0},
        {"degree": 3, "intercept": False},
    ],
)
@pytest.mark.parametrize("chunks", [1, 7, 60])
def test_options(rng, options, chunks):
    x, y = plane(rng, 60, 2)
    model = fitted(summarise(x + 2, y, np.array_split(np.arange(60), chunks), **options))
    assert_close(model.coef, exact_fit(x + 2, y, **options)[0])


@pytest.mark.parametrize(("collinearity", "noise"), [(1e-7, 1.0), (1.0, 1e-6)])
def test_as_stable_as_qr(rng, route, collinearity, noise):
    x = rng.normal(size=(900, 1)) + collinearity * rng.normal(size=(900, 3))
    y = x.sum(axis=1) + noise * rng.normal(size=900)
    model, whole = fitted(summarise(x, y, np.split(np.arange(900), 3))), nf.least_squares(x, y)
    assert_close(model.coef, whole.coef, 1e-6)  # the normal equations would give 1e-2
    assert model.sigma == pytest.approx(whole.sigma, rel=1e-9, abs=0)


def test_dependence_is_found_across_chunks(rng):
    x, y = rng.choice([0.1, 0.7, 2.3], (200, 1)), rng.normal(size=200)
    chunks = np.array_split(np.argsort(x[:, 0]), 23)
    for columns, degree in (x, 5), (np.hstack([x, 3 * x, np.full_like(x, 0.3)]), 1):
        with pytest.warns(nf.FitWarning):
            model, whole = (
                fitted(summarise(columns, y, chunks, degree=degree)),
                nf.polynomial(columns, y, degree=degree),
            )
        assert model.rank == whole.rank
        assert_close(model.coef, whole.coef, 1e-9)


def test_size_does_not_grow_and_rows_are_not_kept(rng):
    x, y = plane(rng, 5000)
    few, many = (summarise(x, y, np.split(np.arange(n), 10)) for n in (500, 5000))
    assert len(pickle.dumps(many)) <= len(pickle.dumps(few)) + 8 < 2000
    with pytest.raises(nf.InputError, match="training rows"):
        fitted(many).covariance("HC0")


def test_refusals_leave_the_summary_as_it_was(rng):
    x, y = plane(rng)
    summary = summarise(x, y, [slice(None)])
    before = pickle.dumps(summary)
    with pytest.raises(nf.InputError, match="2 columns"):
        summary.update(Sample(x[:, :2].copy(), y, None))
    with pytest.raises(nf.InputError, match="ridge is the same"):
        summary.merge(LinearSummary(ridge=1.0))
    assert pickle.dumps(summary) == before
    with pytest.raises(nf.InputError, match="no rows"):
        LinearSummary().fit(names="a")
    with pytest.raises(nf.InputError, match="every row in memory"):
        LinearSummary(degree="auto")
