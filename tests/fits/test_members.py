"""What all fits promise: nothing changes them, and they travel and describe themselves."""

import doctest
import importlib
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearfit as nf

METHODS = {
    "smooth": nf.smooth,
    "lowess": nf.lowess,
    "loess": nf.loess,
    "least_squares": nf.least_squares,
    "polynomial": nf.polynomial,
    "gradient_descent": nf.gradient_descent,
    "groups": partial(nf.lowess, by=np.arange(200) // 100),
    "responses": lambda x, y, **options: nf.least_squares(x, np.column_stack([y, -y]), **options),
}
every_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


@pytest.fixture
def xy(rng):
    x = rng.uniform(0, 6, 200)
    return x, np.sin(x) + rng.normal(0, 0.2, 200)


def results(fit):
    return [fit.fitted, fit.residuals, fit.leverage, fit.x, fit.y, fit.predict(), *fit.interval()]


@every_method
@pytest.mark.parametrize("weighted", [False, True])
def test_later_changes_to_the_input_do_not_reach_the_fit(method, weighted, xy):
    arrays = [*xy, np.linspace(1, 2, 200)]
    copies = [array.copy() for array in arrays]
    fit, expected = (method(x, y, weights=w if weighted else None) for x, y, w in (arrays, copies))
    assert_array_equal(arrays, copies)
    for array in arrays:
        array[:] = 1.0
    assert_array_equal(results(fit)[:3], results(expected)[:3])
    assert_array_equal(fit.interval(), expected.interval())


@every_method
def test_results_cannot_be_used_to_change_the_fit(method, xy):
    fit = method(*xy)
    before = [result.copy() for result in results(fit)]
    selection = fit.selection if isinstance(fit.selection, nf.Selection) else None
    extras = [getattr(fit, "coef", None), selection and selection.validation_error]
    for result in results(fit) + [extra for extra in extras if extra is not None]:
        if result.flags.writeable:
            result[...] = -1.0
    for result, expected in zip(results(fit), before, strict=True):
        assert_array_equal(result, expected)
    assert selection is None or (fit.selection.validation_error > 0).all()
    for name in ("fitted", "n_dropped", "anything"):
        with pytest.raises(AttributeError):
            setattr(fit, name, 0)


@every_method
def test_a_pickle_holds_no_cached_work(method, xy):
    fit = method(*xy)
    size = len(pickle.dumps(fit))
    expected = results(fit)
    assert len(pickle.dumps(fit)) <= size + 100
    for result, wanted in zip(results(pickle.loads(pickle.dumps(fit))), expected, strict=True):
        assert_allclose(result, wanted, atol=1e-9)


@every_method
def test_threads_can_share_a_fit(method, xy):
    fit, expected = method(*xy), method(*xy).interval()
    with ThreadPoolExecutor(4) as pool:
        for band in pool.map(lambda _: fit.interval(), range(8)):
            assert_array_equal(band, expected)


@every_method
def test_bad_options_of_a_band_are_refused(method, xy):
    fit = method(*xy)
    with pytest.raises(nf.InputError, match="level"):
        fit.interval(level=95)
    with pytest.raises(nf.InputError, match="kind"):
        fit.interval(kind="credible")


def test_a_notebook_shows_the_summary_with_names_as_text(xy):
    fit = nf.least_squares("<b>x", "y", data={"<b>x": xy[0], "y": xy[1]})
    assert "&lt;b&gt;x" in fit._repr_html_()
    assert "<b>" not in fit._repr_html_()
    assert repr(fit) == "<LinearFit of y on <b>x>"


def test_a_fallback_warns_once_from_the_callers_line():
    with pytest.warns(nf.FitWarning) as caught:
        nf.smooth([0, 1, 2, 50], [1, 2, 3, 4], bandwidth=1.5, kernel="tricube")
    assert [warning.filename for warning in caught] == [__file__]


def test_anova_takes_only_comparable_fits(xy):
    x, y = xy
    line, curve = nf.least_squares(x, y), nf.polynomial(x, y, degree=2)
    assert nf.anova(line, curve).f == pytest.approx(curve.tvalues[2] ** 2)
    assert 0 <= nf.anova(nf.loess(x, y, span=2), nf.loess(x, y, span=0.5)).p < 0.01
    with pytest.raises(nf.InputError, match="LoessFit and LocalFit"):
        nf.anova(nf.loess(x, y), nf.lowess(x, y))
    with pytest.raises(nf.InputError, match="different rows"):
        nf.anova(line, nf.polynomial([None, *x[1:]], y, degree=2))


@pytest.mark.parametrize(
    "module", ["api.local", "api.linear", "api.compare", "api.saved", "estimators"]
)
def test_examples_in_docstrings(module):
    outcome = doctest.testmod(importlib.import_module(f"nearfit.{module}"))
    assert outcome.attempted
    assert not outcome.failed


def test_every_public_name_loads():
    assert all(getattr(nf, name).__doc__ for name in nf.__all__)
    assert not hasattr(nf, "no_such_name")


@pytest.mark.parametrize("by", [None, [0, 1] * 10])
@pytest.mark.parametrize("method", [nf.least_squares, nf.lowess])
def test_weights_are_laid_out_like_the_input(method, by, rng):
    x, y, weights = rng.uniform(1, 2, (3, 20))
    y[3], weights[5] = np.nan, 0
    for given, expected in ((weights, weights), (None, 1.0)):
        found = method(x, y, weights=given, by=by).weights
        np.testing.assert_array_equal(found, np.where(np.isnan(y), np.nan, expected))


@pytest.mark.parametrize(
    "method", [nf.least_squares, nf.polynomial, nf.gradient_descent, nf.smooth, nf.lowess, nf.loess]
)
def test_a_summary_prints_on_any_console(method, rng):
    x, noise = rng.normal(size=(2, 50))
    assert method(x, x + noise).summary().isascii()
