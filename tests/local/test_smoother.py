"""The smoother and the reweighting loop, as a new method would use them."""

import numpy as np
import oracle
import pytest

import nearfit as nf
from nearfit.compiler.switch import SWITCH
from nearfit.engine.interface import ask
from nearfit.engine.sizes import fixed_window
from nearfit.methods import bulk
from nearfit.smoothing import small
from nearfit.smoothing.reweighting import Working
from nearfit.smoothing.smoother import Smoother
from nearfit.smoothing.solution import Pass, Solution


def gaussian_smoother(x, bandwidth):
    columns = x.shape[1]
    return Smoother(x, None, fixed_window("gaussian", [bandwidth] * columns), ask(columns, 1), 1)


@pytest.mark.parametrize("columns", [1, 2])
def test_one_smoother_takes_any_responses_and_weights(columns, rng):
    smoother = gaussian_smoother(rng.uniform(0, 5, (50, columns)), 1.0)
    x, options = smoother.points, {"kernel": "gaussian", "bandwidth": 1.0, "degree": 1}
    for count in 1, 3:
        y, (weights, noise) = rng.normal(size=(count, 50)), rng.uniform(0.1, 1, (2, 50))
        matrix = np.array([oracle.operator(x, x0, weights=weights, **options)[0] for x0 in x])
        fits = smoother.smooth(y, weights, noises=[noise])
        np.testing.assert_allclose(fits.estimate[0], y @ matrix.T, atol=1e-10)
        np.testing.assert_allclose(fits.influence[0] * weights, matrix.diagonal())
        np.testing.assert_allclose(fits.se[0, 0], np.sqrt(matrix**2 @ noise))


class LogisticScoring:
    def __init__(self, events, most_refits):
        self.events, self.most_refits, self.before = events, most_refits, np.inf

    def working(self, logits):
        if abs(logits - self.before).max() < 1e-10:
            return None
        self.before, chance = logits, 1 / (1 + np.exp(-logits))
        variance = chance * (1 - chance)
        return Working(logits + (self.events - chance) / variance, variance)


def test_a_policy_with_a_working_y_runs_until_it_settles(rng):
    smoother = gaussian_smoother(rng.normal(size=(200, 1)), 1e8)
    x = smoother.points[:, 0]
    events = 1.0 * (rng.logistic(size=200) < x)
    start = Pass(smoother, np.zeros(200), 0.0, smoother.prior)
    solution = Solution(start, LogisticScoring(events, 50))
    errors = events - 1 / (1 + np.exp(-solution.fitted))
    assert solution.is_settled and solution.refits < 10
    assert [errors.sum(), errors @ x] == pytest.approx([0, 0], abs=1e-8)  # the likelihood's peak
    assert not Solution(start, LogisticScoring(events, 2)).is_settled


@pytest.mark.parametrize(("method", "options"), [(nf.lowess, {}), (nf.smooth, {"robust": True})])
def test_the_compiled_shortcut_equals_the_loop(method, options, rng, monkeypatch):
    SWITCH.turn_on()
    x, y, weights = rng.uniform(0, 5, 150), rng.standard_t(2, 150), rng.uniform(1, 3, 150)
    quick = method(x, y, span=0.4, weights=weights, **options)
    assert "solution" not in vars(quick._model)
    monkeypatch.setattr(small, "MOST_ROWS", 0)
    general = method(x, y, span=0.4, weights=weights, **options)
    np.testing.assert_allclose(quick.fitted, general.fitted, atol=1e-11)


def test_a_batch_names_its_troubled_group_without_a_refit(rng, monkeypatch):
    settled, settle = [], bulk.settle_smooth
    counting = lambda *given: settled.append(1) or settle(*given)  # noqa: E731
    monkeypatch.setattr(bulk, "settle_smooth", counting)
    monkeypatch.setattr("nearfit.methods.smooth.settle_smooth", counting)
    x = np.concatenate([rng.uniform(size=30), np.ones(30)])
    with pytest.warns(nf.FitWarning, match="flat.*30 of 30 windows"):
        nf.smooth(x, rng.normal(size=60), span=0.5, by=np.repeat(["fine", "flat"], 30))
    assert len(settled) == 2
