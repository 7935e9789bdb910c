"""The families of y. Each is a few small functions, on its canonical link.

``eta`` is a value on the link's scale and ``mu`` one on y's own. Prior weights count trials.
"""

from abc import ABC, abstractmethod

import numpy as np

from nearfit.errors import InputError
from nearfit.model import Floats
from nearfit.options import one_of
from nearfit.smoothing.reweighting import Working

LONGEST_STEP = 2.0  # on the link's scale: a full Newton step can overshoot for good
_LEAST_VARIANCE = 1e-100
_LARGEST_LOG = 300.0  # its exponential can still be squared


class Family(ABC):
    name: str
    has_dispersion = True  # whether the noise's size is estimated, and not set by the mean

    @abstractmethod
    def link(self, mu: Floats) -> Floats: ...
    @abstractmethod
    def mean(self, eta: Floats) -> Floats:
        """The inverse of the link."""

    @abstractmethod
    def variance(self, mu: Floats) -> Floats:
        """For a weight and dispersion of 1. It is also the slope of ``mean``."""

    @abstractmethod
    def variance_slope(self, mu: Floats) -> Floats: ...
    @abstractmethod
    def deviance(self, y: Floats, mu: Floats) -> Floats:
        """Each row's, for a weight of 1."""

    @abstractmethod
    def start(self, y: Floats, prior: Floats) -> Floats:
        """A finite eta near each y."""

    @abstractmethod
    def check(self, y: Floats) -> None:
        """Refuse values that the family cannot produce."""

    def working(
        self, y: Floats, eta: Floats, prior: Floats, leverage: Floats | float = 0.0
    ) -> Working:
        """One step of local scoring: what to smooth next, with what weights.

        Given the last pass's ``leverage``, Firth's (1993) adjustment keeps the fit finite under
        separation and in runs of zeros.
        """
        mu = self.mean(eta)
        weights = prior * np.maximum(self.variance(mu), _LEAST_VARIANCE)
        score = prior * (y - mu) + leverage * self.variance_slope(mu) / 2
        return Working(eta + score / weights, weights)


class Gaussian(Family):
    name = "gaussian"

    def link(self, mu: Floats) -> Floats:
        return mu

    def mean(self, eta: Floats) -> Floats:
        return eta

    def variance(self, mu: Floats) -> Floats:
        return np.ones_like(mu)

    def variance_slope(self, mu: Floats) -> Floats:
        return np.zeros_like(mu)

    def deviance(self, y: Floats, mu: Floats) -> Floats:
        return (y - mu) ** 2

    def start(self, y: Floats, prior: Floats) -> Floats:
        return y

    def check(self, y: Floats) -> None:
        """Any finite y will do."""


class Binomial(Family):
    name, has_dispersion = "binomial", False

    def link(self, mu: Floats) -> Floats:
        return np.log(mu) - np.log1p(-mu)

    def mean(self, eta: Floats) -> Floats:
        return 1 / (1 + np.exp(np.minimum(-eta, _LARGEST_LOG)))

    def variance(self, mu: Floats) -> Floats:
        return mu * np.maximum(1 - mu, np.finfo(float).epsneg)

    def variance_slope(self, mu: Floats) -> Floats:
        return 1 - 2 * mu

    def deviance(self, y: Floats, mu: Floats) -> Floats:
        return 2 * (_y_log_ratio(y, mu) + _y_log_ratio(1 - y, 1 - mu))

    def start(self, y: Floats, prior: Floats) -> Floats:
        return np.log((prior * y + 0.5) / (prior * (1 - y) + 0.5))

    def check(self, y: Floats) -> None:
        if y.min() < 0 or y.max() > 1:
            raise InputError(
                f"A binomial y lies from 0 to 1, and this one holds {y[(y < 0) | (y > 1)][0]:g}. "
                "For successes out of trials, give their share as y and the trials as weights."
            )


class Poisson(Family):
    name = "poisson"

    def link(self, mu: Floats) -> Floats:
        return np.log(mu)

    def mean(self, eta: Floats) -> Floats:
        return np.exp(np.minimum(eta, _LARGEST_LOG))

    def variance(self, mu: Floats) -> Floats:
        return mu

    def variance_slope(self, mu: Floats) -> Floats:
        return np.ones_like(mu)

    def deviance(self, y: Floats, mu: Floats) -> Floats:
        return 2 * (_y_log_ratio(y, mu) - (y - mu))

    def start(self, y: Floats, prior: Floats) -> Floats:
        return np.log(y + 0.5 / prior)

    def check(self, y: Floats) -> None:
        if y.min() < 0:
            raise InputError(
                f"A count cannot be negative, and y holds {y[y < 0][0]:g}. "
                'Mend or drop such rows, or use family="gaussian".'
            )


GAUSSIAN, BINOMIAL, POISSON = Gaussian(), Binomial(), Poisson()
FAMILIES = {family.name: family for family in (GAUSSIAN, BINOMIAL, POISSON)}


def family_named(name: object) -> Family:
    return FAMILIES[one_of("family", name, FAMILIES)]


def _y_log_ratio(y: Floats, mu: Floats) -> Floats:
    tiny = np.finfo(float).tiny
    return y * (np.log(np.maximum(y, tiny)) - np.log(np.maximum(mu, tiny)))


def is_whole(y: Floats) -> bool:
    return bool((np.rint(y) == y).all())
