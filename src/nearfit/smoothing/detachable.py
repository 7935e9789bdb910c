"""A model that predicts without its rows, and so may be saved without them."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Generic, Protocol, Self, TypeVar

from nearfit.errors import InputError
from nearfit.lazy import lazy
from nearfit.model import Floats, Sample
from nearfit.wording import SAVED_WITHOUT_ROWS


class _HoldsSample(Protocol):
    @property
    def sample(self) -> Sample: ...


T = TypeVar("T", bound=_HoldsSample)


class Detachable(ABC, Generic[T]):
    """For a dataclass with these two fields."""

    training: T | None
    known_fitted: Floats | None

    @abstractmethod
    def predict(self, x: Floats) -> Floats: ...

    @property
    def has_rows(self) -> bool:
        return self.training is not None

    def without_rows(self) -> Self:
        return replace(self, training=None, known_fitted=None)  # type: ignore[type-var]

    @property
    def sample(self) -> Sample:
        return self._training.sample

    @lazy
    def fitted(self) -> Floats:
        return self.predict(self.sample.x) if self.known_fitted is None else self.known_fitted

    @property
    def _training(self) -> T:
        if self.training is None:
            raise InputError(SAVED_WITHOUT_ROWS)
        return self.training
