"""The one loop of iteratively reweighted fits. A policy says what each pass is to smooth."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from nearfit.model import Floats
from nearfit.progress import Progress


class Working(NamedTuple):
    y: Floats
    weights: Floats  # with the prior ones in them


class Policy(Protocol):
    most_refits: int

    def working(self, fitted: Floats) -> Working | None:
        """What to smooth next, given the latest values at the rows; None once they have settled."""


class Outcome(NamedTuple):
    fitted: Floats
    refits: int
    is_settled: bool  # False if the refits ran out first


def reweight(
    start: Callable[[], Floats], refit: Callable[[Working], Floats], policy: Policy
) -> Outcome:
    with Progress(1 + policy.most_refits) as progress:
        fitted = start()
        for done in range(policy.most_refits):
            progress.advance()
            working = policy.working(fitted)
            if working is None:
                return Outcome(fitted, done, True)
            fitted = refit(working)
    return Outcome(fitted, policy.most_refits, False)
