"""The curve and its derivatives, read from the local polynomials of any model that has them."""

import math
from abc import ABC, abstractmethod

from nearfit.engine.interface import ask
from nearfit.engine.terms import pure_power, term_count
from nearfit.errors import InputError
from nearfit.model import Floats
from nearfit.options import whole_number


class LocalPolynomials(ABC):
    degree: int

    @abstractmethod
    def _polynomials(self, x: Floats, terms: tuple[int, ...]) -> Floats:
        """The chosen coefficients at x, a row each, in rising order. The first is the value."""

    def predict(self, x: Floats) -> Floats:
        return self._polynomials(x, (0,))[0]

    def coefficients(self, x: Floats) -> Floats:
        return self._polynomials(x, tuple(range(term_count(x.shape[1], self.degree)))).T.copy()

    def derivative(self, x: Floats, order: int = 1) -> Floats:
        if order == 0:
            return self.predict(x)
        partials = self._polynomials(x, (0, *self._terms_of(x, order)))[1:] * math.factorial(order)
        return partials[0] if x.shape[1] == 1 else partials.T.copy()

    def _terms_of(self, x: Floats, order: int) -> list[int]:
        """The term that gives each column's derivative."""
        if whole_number("order", order, high=3) > self.degree:
            raise InputError(
                f"A derivative of order {order} needs local polynomials of degree {order} or "
                f"more, and this fit has degree {self.degree}. Refit with degree={order}."
            )
        powers = ask(x.shape[1], self.degree).powers
        return [pure_power(powers, column, order) for column in range(x.shape[1])]
