"""The one loop of iteratively reweighted fits. A policy says what each pass is to smooth."""

from collections.abc import Callable
from typing import Generic, NamedTuple, Protocol, TypeVar

from nearfit.model import Floats
from nearfit.progress import Progress

# What a pass gives: usually the values at the rows.
F = TypeVar("F")
F_contra = TypeVar("F_contra", contravariant=True)


class Working(NamedTuple):
    y: Floats
    weights: Floats  # with the prior ones in them


class Policy(Protocol[F_contra]):
    most_refits: int

    def working(self, fitted: F_contra, /) -> Working | None:
        """What to smooth next, given the latest fit; None once it has settled."""


class Outcome(NamedTuple, Generic[F]):
    fitted: F
    refits: int
    is_settled: bool  # False if the refits ran out first


def reweight(
    start: Callable[[], F], refit: Callable[[Working], F], policy: Policy[F]
) -> Outcome[F]:
    with Progress(1 + policy.most_refits) as progress:
        fitted = start()
        for done in range(policy.most_refits):
            progress.advance()
            working = policy.working(fitted)
            if working is None:
                return Outcome(fitted, done, True)
            fitted = refit(working)
    return Outcome(fitted, policy.most_refits, False)
