import numpy as np
import oracle
import pytest

import nearfit as nf


def squared_error(fit, truth):
    return np.mean((fit.fitted - truth) ** 2)


@pytest.mark.parametrize("kind", ["bandwidth", "span"])
@pytest.mark.parametrize("criterion", ["loo", "gcv", "aicc"])
def test_scores_equal_their_definitions(kind, criterion, rng):
    x, weights = np.linspace(0, 10, 60) + rng.uniform(0, 0.1, 60), rng.uniform(0.5, 2, 60)
    y = np.sin(x) + rng.normal(size=60) / np.sqrt(weights) / 2
    fit = nf.smooth(x, y, weights=weights, degree=1, criterion=criterion, **{kind: "auto"})
    size = {kind: getattr(fit, kind), "kernel": fit.kernel, "degree": 1}
    error, edf = np.average(fit.residuals**2, weights=weights), fit.edf
    left_out = [
        y[row] - oracle.predict(x, y, [x[row]], weights=weights * (np.arange(60) != row), **size)[0]
        for row in range(60)
    ]
    expected = {
        "loo": np.average(np.square(left_out), weights=weights),
        "gcv": error / (1 - edf / 60) ** 2,
        "aicc": error * np.exp(2 * (1.4 * edf + 1) / (60 - edf - 2)),
    }
    selection = fit.selection
    assert selection.training_error[selection.chosen] == pytest.approx(error)
    assert selection.validation_error[selection.chosen] == pytest.approx(expected[criterion])
    assert selection.chosen == selection.validation_error.argmin()
    np.testing.assert_allclose(nf.smooth(x, y, weights=weights, **size).fitted, fit.fitted)


@pytest.mark.parametrize("n", [300, 30_000])
def test_the_default_beats_the_best_single_bandwidth_on_an_uneven_curve(n, rng):
    ours, fixed = 0.0, 0.0
    for _ in range(3):
        x = rng.uniform(size=n)
        truth = x + 2 * np.exp(-(((x - 0.35) / 0.03) ** 2))
        y = truth + 0.3 * rng.normal(size=n)
        fit = nf.smooth(x, y)
        ours += squared_error(fit, truth)
        ladder = np.geomspace(0.005, 0.05, 8)
        fixed += min(squared_error(nf.smooth(x, y, bandwidth=h, degree=2), truth) for h in ladder)
    assert ours < 0.8 * fixed
    assert "Narrowest" in fit.summary()


def test_signal_finer_than_the_first_bins_is_found(rng):
    x = rng.uniform(size=40_000)
    truth = np.sin(2 * np.pi * 1500 * x)
    assert squared_error(nf.smooth(x, truth + 0.3 * rng.normal(size=x.size)), truth) < 0.04


def test_a_line_is_recognised_and_the_bound_reported(rng):
    x = rng.uniform(size=200)
    fit = nf.smooth(x, 2 * x + 0.1 * (-1.0) ** x.argsort().argsort(), bandwidth="auto")
    assert fit.edf == pytest.approx(2, abs=0.01)
    assert fit.selection.at_bound
    assert "at a bound of the search" in fit.summary()


@pytest.mark.parametrize("options", [{}, {"bandwidth": "auto"}, {"span": "auto"}])
def test_curves_are_straight_past_the_ends_and_tame_in_gaps(options, rng):
    x = np.concatenate([rng.uniform(0, 3, 150), rng.uniform(9, 12, 150)])
    fit = nf.smooth(x, np.sin(3 * x) + 0.2 * rng.normal(size=300), **options)
    for end, side in (x.min(), -1), (x.max(), 1):
        steps = side * np.array([1e-9, 1, 10, 1e4])
        tangent = fit.predict([end]) + fit.derivative([end]) * steps
        np.testing.assert_allclose(fit.predict(end + steps), tangent, atol=1e-7)
        np.testing.assert_allclose(fit.derivative(end + steps), fit.derivative([end])[0])
    band = fit.interval(np.linspace(3, 9, 61))
    assert abs(band.fit).max() < 1.3
    widths = band.upper - band.lower
    assert 2 * widths[0] < widths[30] < 6


def test_clusters_do_not_make_the_curve_swing(rng):
    for _ in range(5):
        x = rng.choice([0, 1, 2, 4, 10.0], 300) + 0.005 * rng.normal(size=300)
        fit = nf.smooth(x, np.sin(2 * x) + 0.3 * rng.normal(size=300))
        assert abs(fit.predict(np.linspace(0, 10, 400))).max() < 1.6


def test_a_periodic_choice_wraps(rng):
    hours = rng.uniform(0, 20, 400) + 24 * rng.integers(-2, 3, 400)
    truth = np.sin(hours * np.pi / 4)
    fit = nf.smooth(hours, truth + 0.2 * rng.normal(size=400), period=24)
    assert squared_error(fit, truth) < 0.005
    grid = np.linspace(-1, 24, 300)
    np.testing.assert_allclose(fit.predict(grid + 48), fit.predict(grid), atol=1e-9)
    assert abs(np.diff(fit.predict(grid))).max() < 0.2


def test_a_robust_choice_is_not_misled_by_outliers(rng):
    x = rng.uniform(0, 10, 500)
    y = np.sin(2 * x) + 0.1 * rng.normal(size=500)
    y[:50] += 100 * rng.normal(size=50)
    assert squared_error(nf.smooth(x, y, robust=True), np.sin(2 * x)) < 0.002


def test_ties_and_weights_count_as_they_should(rng):
    x = rng.integers(0, 12, 20_000).astype(float)
    weights = rng.choice([1.0, 100.0], x.size)
    truth = rng.normal(size=12)[x.astype(int)]
    fit = nf.smooth(x, truth + rng.normal(size=x.size) / np.sqrt(weights), weights=weights)
    assert abs(fit.fitted - truth).max() < 0.02


@pytest.mark.parametrize("n", [500, 6000])
def test_an_irrelevant_column_is_smoothed_away(n, rng):
    x = rng.uniform(0, 1, (n, 3)) * [1, 1000, 1]
    truth = np.sin(14 * x[:, 0]) + np.cos(7 * x[:, 2])
    y = truth + 0.3 * rng.normal(size=n)
    fit = nf.smooth(x, y)
    relative = fit.bandwidth / x.std(axis=0)
    assert relative[1] > 2 > relative[2] > relative[0]
    sizes = np.geomspace(0.03, 0.15, 6)
    told = [nf.smooth(x, y, bandwidth=[h, 1e6, 2 * h], degree=2) for h in sizes]
    assert squared_error(fit, truth) < 1.25 * min(squared_error(one, truth) for one in told)


def test_a_surface_is_linear_outside_its_box_and_tame_in_a_hole(rng):
    x = rng.uniform(-1, 1, (1500, 2))
    x = x[np.hypot(*x.T) > 0.7]
    fit = nf.smooth(x, np.sin(6 * x[:, 0]) * np.cos(6 * x[:, 1]) + 0.1 * rng.normal(size=len(x)))
    assert abs(fit.predict(rng.uniform(-0.5, 0.5, (200, 2)))).max() < 2
    outward = fit.predict(np.column_stack([[2, 3, 4, 5], np.zeros(4)]))
    np.testing.assert_allclose(np.diff(outward, 2), 0, atol=1e-9)
    np.testing.assert_allclose(fit.predict(x[:50]), fit.fitted[:50], atol=1e-9)


@pytest.mark.parametrize("n", [400, 4000])
def test_a_span_is_chosen_for_several_columns(n, rng):
    x = rng.normal(size=(n, 2))
    truth = np.sin(2 * x[:, 0]) + x[:, 1] ** 2
    fit = nf.smooth(x, truth + 0.3 * rng.normal(size=n), span="auto")
    assert fit.bandwidth is None
    assert 0 < fit.span < 1
    assert squared_error(fit, truth) < 20 / n


@pytest.mark.parametrize("n", [6, 8, 11])
def test_a_few_clean_rows_can_still_bend_the_curve(n, rng):
    x = np.linspace(-1, 1, n)
    assert squared_error(nf.smooth(x, x**2 + 0.005 * rng.normal(size=n)), x**2) < 1e-4


@pytest.mark.parametrize("options", [{}, {"span": "auto"}])
@pytest.mark.parametrize("columns", [1, 2])
def test_resampled_rows_are_not_interpolated(options, columns, rng):
    x = rng.uniform(size=(200, columns))
    y, rows = np.sin(6 * x[:, 0]) + 0.3 * rng.normal(size=200), rng.integers(0, 200, 600)
    fit = nf.smooth(x[rows], y[rows], **options)
    assert squared_error(fit, np.sin(6 * x[rows, 0])) < 0.02


def test_a_narrow_peak_among_many_rows_is_kept(rng):
    x = rng.uniform(size=100_000)
    y = 3 * np.exp(-(((x - 0.5) / 4e-4) ** 2)) + 0.3 * rng.normal(size=x.size)
    assert nf.smooth(x, y).predict(0.5) == pytest.approx(3, abs=0.4)


def test_a_lone_rare_event_makes_no_spike(rng):
    for _ in range(25):
        x = rng.uniform(size=500)
        y = 1.0 * (rng.random(500) < 0.3 * (x > 0.7))
        y[x.argsort()[[60, 180]]] = 1.0
        assert abs(nf.smooth(x, y).fitted[x < 0.5]).max() < 0.25


def test_detail_too_faint_for_the_subsample_keeps_its_column(rng):
    x = rng.uniform(size=(30_000, 2))
    truth = np.sin(9 * x[:, 0]) + 0.15 * np.sin(60 * x[:, 1])
    assert squared_error(nf.smooth(x, truth + 0.3 * rng.normal(size=len(x))), truth) < 0.003
