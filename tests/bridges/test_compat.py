"""compat.lowess and compat.loess, beside the originals."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.nonparametric import smoothers_lowess

import nearfit as nf
from nearfit import compat


@pytest.fixture
def rows(rng):
    x = rng.uniform(0, 10, 200)
    return x, np.sin(x) + 0.3 * rng.standard_t(3, 200)


@pytest.fixture
def skmisc():
    return pytest.importorskip("skmisc.loess", reason="scikit-misc is in the bench extra")


@given(
    seed=st.integers(0, 1000),
    spread=st.sampled_from([np.positive, np.exp, lambda x: x.round(1)]),
    frac=st.floats(0.1, 1),
    it=st.integers(0, 3),
    extra=st.sampled_from(
        [{}, {"delta": 0.2}, {"return_sorted": False}, {"xvals": np.array([9.0, 2.0, 5.5])}]
    ),
)
def test_lowess_matches_statsmodels(seed, spread, frac, it, extra):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, 300)
    y = np.sin(x) + 0.3 * rng.standard_t(3, 300)
    x = spread(x)
    x[3], y[::17] = np.nan, np.nan
    theirs = smoothers_lowess.lowess(y, x, frac, it, **extra)
    assert_allclose(compat.lowess(y, x, frac, it, **extra), theirs, atol=1e-5)


def test_lowess_is_sound_where_statsmodels_is_not(rows):
    x, y = rows
    levels = (x // 4).astype(int)
    means = np.bincount(levels, y) / np.bincount(levels)
    assert_allclose(compat.lowess(y, levels, 0.1, it=0, return_sorted=False), means[levels])
    assert_allclose(compat.lowess(y, x * 1e-9)[:, 1], compat.lowess(y, x)[:, 1])


def test_lowess_with_missing_rows():
    x, y = [3, 1, 2, 4, 5], [6, 2, np.nan, 8, 10]
    assert_allclose(compat.lowess(y, x, 1, missing="none")[:, 1], [2, np.nan, 6, 8, 10])
    assert_allclose(compat.lowess(y, x, 1, xvals=[np.nan, 2]), [np.nan, 4])
    assert compat.lowess([], []).shape == (0, 2)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: compat.lowess([1, np.nan], [1, 2], missing="raise"), "NaN"),
        (lambda: compat.lowess([1, 2], [1, 2], frac=1.5), "frac"),
        (lambda: compat.lowess([1, 2], [1, 2], it=-1), "^it "),
        (lambda: compat.lowess([1, 2], [1, 2, 3]), "must be equal"),
        (lambda: compat.lowess([[1, 2]], [1, 2]), "endog"),
        (lambda: compat.lowess([1, 2], [1, 2], delta=1, xvals=[1]), "delta"),
        (lambda: compat.loess([1, 2], [1, 2, 3]), "shape"),
        (lambda: compat.loess([], []).fit(), "empty"),
        (lambda: compat.loess([1, 2], [1, 2], parametric=[0, 1]).fit(), "one flag"),
        (lambda: compat.loess(range(20), range(20)).predict([1]).stderr, "stderror=True"),
    ],
)
def test_bad_input_is_a_value_error(call, words):
    with pytest.raises(ValueError, match=words):
        call()


@pytest.mark.parametrize(
    "options",
    [{}, {"span": 0.3, "degree": 1}, {"family": "symmetric"}, {"surface": "direct"}],
    ids=str,
)
def test_loess_matches_scikit_misc(skmisc, rows, options):
    def results(loess):
        model = loess(*rows, statistics="exact", **options)
        model.fit()
        found = model.predict([2.0, 7.5], stderror=True)
        names = "fitted_values fitted_residuals enp one_delta two_delta trace_hat residual_scale"
        outputs = [getattr(model.outputs, name) for name in [*names.split(), "diagonal", "robust"]]
        limits = found.confidence(0.1).lower, found.confidence(0.95).upper
        return np.hstack([*outputs, found.values, found.stderr, found.df, *limits])

    assert_allclose(results(compat.loess), results(skmisc.loess), atol=1e-7)


def test_loess_anova_matches_scikit_misc(skmisc, rows):
    def results(library):
        models = [library.loess(*rows, span=span, statistics="exact") for span in (0.6, 0.4)]
        for model in models:
            model.fit()
        test = library.loess_anova(*models)
        return test.F_value, test.Pr_F, test.dfn, test.dfd

    assert_allclose(results(compat), results(skmisc), rtol=1e-4)


@pytest.mark.parametrize("order", "CF")
def test_several_columns_are_not_scrambled(rng, order):
    x = np.array(rng.uniform(size=(100, 2)), order=order)
    model = compat.loess(x, x @ [1, 10])
    assert_allclose(model.outputs.fitted_values, x @ [1, 10])
    assert_allclose(model.predict([[0.2, 0.5], [0.6, 0.3]]).values, [5.2, 3.6])


def test_options_count_from_the_next_fit_and_survive_pickling(rng):
    x, y, weights = rng.uniform(size=(100, 2)), rng.normal(size=100), rng.uniform(1, 2, 100)
    model = compat.loess(x, y, weights, family="symmetric", parametric=[False, True])
    model.fit()
    model.model.span, model.control.iterations = 0.5, 2
    model.fit()
    same = nf.loess(
        x, y, weights=weights, family="symmetric", parametric=[1], span=0.5, iterations=3
    )
    assert_allclose(pickle.loads(pickle.dumps(model)).outputs.fitted_values, same.fitted)
    assert "0.5" in model.input_summary()
    assert model.output_summary() == same.summary()
