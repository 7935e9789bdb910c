"""Known probabilities, rates and quantiles on [0, 1], and samples of them, for simulations."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import stats


class Outcome(NamedTuple):
    family: str  # as R's mgcv names it
    on_link: Callable

    def draw(self, n, count, seed=0):
        """Matrices of x, the true mean and y, with a column for each replicate."""
        rng = np.random.default_rng([seed, n])
        x = rng.uniform(size=(n, count))
        if self.family == "binomial":
            mean = 1 / (1 + np.exp(-self.on_link(x)))
            return x, mean, 1.0 * (rng.random(x.shape) < mean)
        mean = np.exp(self.on_link(x))
        frailty = rng.gamma(4, 1 / 4, x.shape) if self.family == "nb" else 1.0
        return x, mean, 1.0 * rng.poisson(mean * frailty)


class Spread(NamedTuple):
    centre: Callable
    scale: Callable
    noise: object

    def draw(self, n, count, seed=0):
        rng = np.random.default_rng([seed, n])
        x = rng.uniform(size=(n, count))
        return x, self.centre(x) + self.scale(x) * self.noise.rvs(x.shape, random_state=rng)

    def quantile(self, x, level):
        return self.centre(x) + self.scale(x) * self.noise.ppf(level)


def bump(x, at, width):
    return np.exp(-(((x - at) / width) ** 2))


OUTCOMES = {
    "rare events, rising late": Outcome("binomial", lambda x: -4.2 + 3 * x**3),
    "rare events, a hump": Outcome("binomial", lambda x: -3.8 + 2 * bump(x, 0.35, 0.2)),
    "steep odds": Outcome("binomial", lambda x: 4 * np.tanh(7 * (x - 0.6))),
    "steep odds, both ways": Outcome("binomial", lambda x: 3.5 * np.cos(8 * x + 1)),
    "low counts, a wave": Outcome("poisson", lambda x: -0.7 + 0.9 * np.cos(10 * x)),
    "low counts, fading": Outcome("poisson", lambda x: 1 - 3.5 * np.sqrt(x + 0.02)),
    "peaked counts": Outcome("poisson", lambda x: np.log(1 + 40 * bump(x, 0.7, 0.06))),
    "two epidemics": Outcome(
        "poisson", lambda x: np.log(0.3 + 15 * bump(x, 0.25, 0.1) + 60 * bump(x, 0.65, 0.07))
    ),
    "overdispersed, seasonal": Outcome("nb", lambda x: 2 + x + 0.6 * np.sin(13 * x)),
    "overdispersed, saturating": Outcome("nb", lambda x: np.log(1 + 30 * x / (x + 0.2))),
}
SPREADS = {
    "growth": Spread(lambda x: 6 * np.sqrt(x + 0.03), lambda x: 0.2 + 0.6 * x, stats.gamma(4)),
    "seasons": Spread(
        lambda x: 2 * np.cos(11 * x), lambda x: 1 + 0.6 * np.sin(5 * x), stats.lognorm(0.5)
    ),
    "decay": Spread(lambda x: 5 * np.exp(-5 * x), lambda x: np.exp(-1.5 * x), stats.gumbel_r()),
    "ridge": Spread(
        lambda x: 3 * bump(x, 0.6, 0.12), lambda x: 0.3 + 0.5 * bump(x, 0.5, 0.3), stats.chi2(3)
    ),
}
