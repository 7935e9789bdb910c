"""smooth with side="past": later rows change nothing."""

import pickle

import numpy as np
import oracle
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import nearfit as nf
from nearfit.cli import main
from nearfit.estimators import LocalRegressor

T = np.arange(600.0)
WAVE = np.sin(T / 60)


def answers(fit, x):
    bands = [
        fit.interval(x),
        fit.interval(x, kind="prediction"),
        fit.interval(x, method="textbook"),
    ]
    return np.array([fit.predict(x), *(band.upper for band in bands)])


@pytest.mark.filterwarnings("ignore::nearfit.FitWarning")
@given(
    shape=st.sampled_from(oracle.SHAPES),
    kernel=st.sampled_from(list(oracle.KERNELS)),
    size=st.sampled_from([{"bandwidth": 0.3}, {"bandwidth": 3.0}, {"span": 0.15}, {"span": 1.0}]),
    degree=st.integers(0, 2),
    robust=st.booleans(),
    n=st.sampled_from([40, 900]),
    seed=st.integers(0, 999),
)
def test_later_rows_change_nothing(shape, kernel, size, degree, robust, n, seed):
    rng = np.random.default_rng(seed)
    x, weights = oracle.draw_x(shape, n, rng), rng.uniform(0.5, 2, n)
    y = np.sin(x) + 0.2 * rng.standard_t(2, n)
    early = x <= rng.choice(x)
    y[~early] = 1e9 * rng.normal(1, size=n)[~early]
    weights[~early] *= 10
    options = {"side": "past", "kernel": kernel, "degree": degree, "robust": robust, **size}
    then = nf.smooth(x[early], y[early], weights=weights[early], **options)
    now = nf.smooth(x, y, weights=weights, **options)
    assert_allclose(now.fitted[early], then.fitted, rtol=1e-8, atol=1e-8)
    assert_allclose(answers(now, x[early]), answers(then, x[early]), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("size", [{"bandwidth": 20.0}, {"span": 0.3}])
def test_each_value_is_the_plain_fit_to_the_rows_so_far(size, rng):
    y, weights = WAVE + rng.normal(0, 0.2, (2, 600)), rng.uniform(1, 3, 600)
    fit = nf.smooth(T, y.T, side="past", kernel="tricube", weights=weights, **size)
    for t in 30, 200, 599:
        options = {"kernel": "tricube", "degree": 1, "weights": weights[: t + 1], **size}
        [expected] = oracle.coefficients(T[: t + 1], y[1, : t + 1], [t], **options)
        assert_allclose([fit.fitted[t, 1], fit[1].derivative(t)], expected)
    assert np.isnan([fit[0].predict(-1.0), *fit[0].interval(-1.0)]).all()


def test_the_chosen_size_has_the_least_error_one_step_ahead(rng):
    t, y = T[:150], WAVE[:150] + rng.normal(0, 0.1, 150)
    fit = nf.smooth(t, y, side="past")
    chosen = fit.selection
    assert chosen.chosen == chosen.validation_error.argmin() and not chosen.at_bound
    options = {"kernel": "gaussian", "bandwidth": fit.bandwidth, "degree": fit.degree}
    forecasts = [oracle.predict(t[:k], y[:k], [k], **options)[0] for k in range(10, 150)]
    assert chosen.validation_error.min() == pytest.approx(np.mean((y[10:] - forecasts) ** 2))
    assert_allclose(fit.fitted, nf.smooth(t, y, side="past", **options).fitted)
    assert "one-step-ahead" in fit.summary()


def test_the_choice_suits_the_series(rng):
    noise = rng.normal(size=600)
    assert nf.smooth(T, noise.cumsum(), side="past").bandwidth < 2
    assert nf.smooth(T, noise, side="past", span="auto").span > 0.3
    assert nf.smooth(T, T + noise, side="past").degree == 1


@pytest.mark.filterwarnings("ignore::nearfit.FitWarning")
@pytest.mark.parametrize("options", [{}, {"robust": True}, {"span": "auto"}])
@pytest.mark.parametrize("x", [[1], [1, 1, 1], [1, 2], [0, 1, 2, 3], T])
def test_few_rows_and_a_constant(x, options):
    fit = nf.smooth(x, np.full(len(x), 7.0), side="past", **options)
    assert_allclose(fit.fitted, 7)
    assert "past" in fit.summary() and len(fit.interval().lower) == len(x)


@pytest.mark.parametrize("size", [{"bandwidth": 15.0}, {}])
def test_a_robust_fit_ignores_spikes_and_follows_a_change_of_level(size, rng):
    truth = WAVE + 5 * (T >= 400)
    y = truth + rng.normal(0, 0.1, 600)
    y[40::17] += 50
    errors = abs(nf.smooth(T, y, side="past", robust=True, **size).fitted - truth)
    assert errors[20:400].max() < 0.4 and errors[480:].max() < 0.4


@pytest.mark.parametrize(("memory", "noise"), [(0.0, "independent"), (0.6, "autocorrelated")])
def test_bands_cover(memory, noise, rng):
    e = rng.normal(0, 0.2, (600, 30))
    for t in range(1, 600):
        e[t] += memory * e[t - 1]
    fit = nf.smooth(T, WAVE[:, None] + e, side="past", bandwidth=20.0)
    band = fit.interval(T[100:])
    assert 0.9 < np.mean((band.lower < WAVE[100:, None]) & (WAVE[100:, None] < band.upper)) < 0.995
    assert fit[0].noise == noise


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (np.c_[T, T], {}, "2 columns"),
        (T, {"period": 7}, "period"),
        (T, {"criterion": "gcv"}, "one-step-ahead"),
        (T, {"span": 2}, "at most 1"),
        (T, {"side": "left"}, "side must be one of"),
    ],
)
def test_refusals(x, options, message):
    with pytest.raises(nf.InputError, match=message):
        nf.smooth(x, WAVE, **{"side": "past"} | options)


def test_windows_that_are_mostly_short_of_rows_warn():
    with pytest.warns(nf.FitWarning, match="larger bandwidth"):
        nf.smooth(T, WAVE, side="past", bandwidth=0.5, kernel="tricube")


@pytest.mark.parametrize("options", [{}, {"span": 0.2, "robust": True, "noise": "independent"}])
def test_saving_and_drawing(options, rng, tmp_path):
    fit = nf.smooth(T, WAVE + rng.normal(0, 0.2, 600), side="past", **options)
    fit.save(tmp_path / "fit")
    for copy in nf.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit)):
        assert_allclose(answers(copy, T + 0.5), answers(fit, T + 0.5))
        assert copy.summary() == fit.summary()
    assert fit.plot(Figure(), kind="fit" if options else "selection").lines


def test_groups_the_estimator_and_the_command(rng, tmp_path):
    frame = pd.DataFrame({"t": T, "y": WAVE + rng.normal(0, 0.2, 600), "g": T // 5})
    options = {"side": "past", "bandwidth": 9}
    expected = nf.smooth(T, frame.y, **options).fitted
    assert_allclose(
        LocalRegressor(**options).fit(T[:, None], frame.y).predict(T[:, None]), expected
    )
    assert_allclose(nf.smooth("t", "y", by="g", data=frame, **options).fitted[:5], expected[:5])
    frame.to_csv(tmp_path / "in.csv")
    command = ["smooth", str(tmp_path / "in.csv"), "--x=t", "--y=y", "--side=past", "--bandwidth=9"]
    assert main([*command, "-o", str(tmp_path / "out.csv")]) == 0
    assert_allclose(pd.read_csv(tmp_path / "out.csv").fitted, expected)
    assert main([*command, "--stream"]) == 2
