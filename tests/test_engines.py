"""NumPy and compiled code give the same results, and a process turns between them when it pays."""

import tracemalloc
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nearfit as nf
from nearfit.compiler import switch
from nearfit.compiler.cache import Entries
from nearfit.compiler.switch import SWITCH
from nearfit.engine.dense import MOST_ROWS

SHAPES = {
    "even": lambda rng, size: rng.uniform(0, 10, size),
    "skewed": lambda rng, size: rng.lognormal(size=size),
    "tied": lambda rng, size: rng.integers(0, 12, size).astype(float),
    "clustered": lambda rng, size: rng.choice([0, 1, 4, 10], size) + 0.1 * rng.normal(size=size),
}


def draw(shape, rows, columns, seed):
    rng = np.random.default_rng(seed)
    x = SHAPES[shape](rng, (rows, columns))
    return x, np.sin(x).sum(axis=1) + 0.3 * rng.normal(size=rows)


def curve(fit, x):
    return fit.fitted, fit.predict(0.5 * (x[1:] + x[:-1]))


def with_band(fit, x):
    band = fit.interval()
    return *curve(fit, x), band.lower, band.upper, fit.leverage, fit.derivative(x)


def descent(x, y, **options):
    return [nf.gradient_descent(x, y, max_epochs=5, **options).fitted]


# For each: the columns of x, and the results to compare.
JOBS = {
    "lowess": (1, lambda x, y: curve(nf.lowess(x, y, span=0.2), x)),
    "lowess with delta": (1, lambda x, y: curve(nf.lowess(x, y, delta=0.1), x)),
    "bandwidth": (1, lambda x, y: with_band(nf.smooth(x, y, bandwidth=0.5, degree=2), x)),
    "robust span": (1, lambda x, y: with_band(nf.smooth(x, y, span=0.4, robust=True), x)),
    "uniform": (1, lambda x, y: curve(nf.smooth(x, y, span=0.3, kernel="uniform"), x)),
    "period": (1, lambda x, y: curve(nf.smooth(x, y, bandwidth=0.5, period=7), x)),
    "past": (1, lambda x, y: curve(nf.smooth(x, y, bandwidth=1.0, side="past"), x)),
    "chosen span": (1, lambda x, y: curve(nf.smooth(x, y, span="auto"), x)),
    "default curve": (1, lambda x, y: with_band(nf.smooth(x, y), x)),
    "surface": (2, lambda x, y: with_band(nf.smooth(x, y, span=0.5), x)),
    "Gaussian surface": (3, lambda x, y: curve(nf.smooth(x, y, bandwidth=1.0), x)),
    "default surface": (2, lambda x, y: curve(nf.smooth(x, y), x)),
    "loess": (1, lambda x, y: with_band(nf.loess(x, y, family="symmetric"), x)),
    "loess surface": (2, lambda x, y: with_band(nf.loess(x, y), x)),
    "varying": (3, lambda x, y: [nf.varying(x[:, 0], y, over=x[:, 1:], span=0.6).fitted]),
    "stream": (1, lambda x, y: [nf.SmoothStream(bandwidth=1.0).update(x, y).fit().predict(x)]),
    "stochastic": (3, lambda x, y: descent(x, y, method="stochastic")),
    "minibatch": (9, lambda x, y: descent(x, y, method="minibatch", learning_rate=0.01)),
}


def on_engine(is_compiled, job):
    SWITCH.is_on, SWITCH.is_barred = is_compiled, not is_compiled
    with warnings.catch_warnings(record=True, action="always") as caught:
        return job(), [str(warning.message) for warning in caught]


@pytest.mark.parametrize("name", JOBS)
@settings(max_examples=6)
@given(shape=st.sampled_from(list(SHAPES)), rows=st.integers(30, 280), seed=st.integers(0, 999))
def test_the_engines_agree(name, shape, rows, seed):
    columns, job = JOBS[name]
    x, y = draw(shape, rows, columns, seed)
    (plain, said), (compiled, also_said) = (
        on_engine(on, lambda: job(x, y)) for on in (False, True)
    )
    assert said == also_said
    for ours, theirs in zip(plain, compiled, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-9 * np.nanmax(abs(theirs)))


@pytest.fixture
def new_process(monkeypatch):
    """The switch as a user's process has it, but at a hundredth of the prices."""
    monkeypatch.delenv("NEARFIT_ENGINE")
    monkeypatch.setattr(switch, "_LOADING_SECONDS", 0.005)
    monkeypatch.setattr(switch, "_COMPILING_SECONDS", 0.04)
    SWITCH.__init__()


def cache_is(is_warm, monkeypatch):
    monkeypatch.setattr(Entries, "exist", property(lambda _: is_warm))


def test_a_loop_of_small_fits_switches_and_sooner_with_a_warm_cache(new_process, monkeypatch):
    x, y = draw("even", 100, 1, 0)

    def fits_before_switching(is_warm):
        SWITCH.__init__()
        cache_is(is_warm, monkeypatch)
        return next(count for count in range(999) if nf.smooth(x, y, span=0.5) and SWITCH.is_on)

    assert 1 < fits_before_switching(True) < fits_before_switching(False) / 4


def test_a_large_job_switches_at_once(new_process):
    nf.smooth(*draw("tied", MOST_ROWS, 1, 0), bandwidth=1.0)
    assert not SWITCH.is_on
    nf.smooth(*draw("tied", MOST_ROWS + 1, 1, 0), bandwidth=1.0)
    assert SWITCH.is_on


@pytest.mark.parametrize("columns", [1, 2])
def test_a_fit_keeps_its_engine_until_its_own_work_repays_another(
    columns, new_process, monkeypatch
):
    cache_is(False, monkeypatch)
    x, y = draw("even", 300, columns, 0)
    fit, grid = nf.smooth(x, y, bandwidth=1.0), draw("even", 30_000, columns, 1)[0]
    before, spent = fit.predict(grid[:9]), SWITCH.spent
    SWITCH.turn_on()
    np.testing.assert_array_equal(fit.predict(grid[:9]), before)
    assert SWITCH.spent > spent
    spent = SWITCH.spent
    np.testing.assert_allclose(fit.predict(grid)[:9], before, rtol=1e-10)
    assert SWITCH.spent == spent


def test_a_misspelt_engine_is_refused(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(nf.InputError, match="NEARFIT_ENGINE"):
        patch.setenv("NEARFIT_ENGINE", "nunpy")
        switch.Switch()


def test_many_terms_take_little_memory_in_numpy():
    x, y = draw("even", 2000, 14, 0)
    tracemalloc.start()
    plain, _ = on_engine(False, lambda: nf.smooth(x, y, bandwidth=9.0, degree=2).predict(x[:9]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    compiled, _ = on_engine(True, lambda: nf.smooth(x, y, bandwidth=9.0, degree=2).predict(x[:9]))
    assert peak < 100e6
    np.testing.assert_allclose(plain, compiled, atol=1e-9)
