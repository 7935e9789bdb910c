"""A fit of one model: the part that local and linear fits share."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from nearfit.distributed import is_lazy
from nearfit.errors import HeldWarnings, InputError
from nearfit.fits.base import Fit, given_per_row, read_only, warn_once, weights_of
from nearfit.fits.protocols import Model, SelfContained
from nearfit.inputs.columns import Mask
from nearfit.inputs.dataset import clean_points
from nearfit.inputs.layout import Layout
from nearfit.inputs.rows import RowUse, labelled, with_gaps
from nearfit.model import Floats, Glance, Selection
from nearfit.storage.layouts import write_layout, write_rows
from nearfit.storage.models import write_model
from nearfit.wording import NEEDS_ITS_ROWS, figures_in_words

Question = Callable[[Floats], Sequence[Floats]]
M = TypeVar("M", bound=Model)


@dataclass(frozen=True, eq=False, repr=False)
class SingleFit(Fit, Generic[M]):
    """One model, with the layout of its columns and the place of its rows in the input."""

    _model: M
    _layout: Layout
    _rows: RowUse | None
    y_name: str
    n_dropped: int

    _SAVED_AS: ClassVar[str]
    _REPORTED: ClassVar[tuple[str, ...]]  # the members that the command gives as JSON
    _SAVES_ROWS: ClassVar[bool] = False
    _HAS_BANDS: ClassVar[bool] = True
    _HAS_TERMS: ClassVar[bool] = False  # each with an effect
    _PER_ROW: ClassVar[tuple[str, ...]] = ()  # further members that many fits lay out by row

    @property
    @abstractmethod
    def edf(self) -> float:
        """The effective degrees of freedom: the trace of the smoother matrix."""

    @property
    @abstractmethod
    def sigma(self) -> float:
        """The residual standard deviation, for a row of weight 1."""

    @property
    def selection(self) -> Selection | None:
        """The candidates of an automatic choice with their errors; None if there was none."""
        chosen = self._model.selection
        if chosen is None:
            return None
        return replace(
            chosen,
            candidates={name: read_only(values) for name, values in chosen.candidates.items()},
            training_error=read_only(chosen.training_error),
            validation_error=read_only(chosen.validation_error),
        )

    @property
    def x_columns(self) -> dict[str, NDArray[Any]]:
        used = self._kept_rows.used
        return {name: with_gaps(values, used) for name, values in self._decoded().items()}

    def predict(self, x: Any = None, **per_row: Any) -> Any:
        """The fit's value at each row of x, or by default at the training rows.

        x is whatever the fit was made from: an array, a list, dates, or a dataframe, whose
        columns are matched by name. A row with a missing value gives NaN. A Dask collection
        gives another, with nothing computed yet. An option that the fit took for each row, such
        as ``over``, is given again by keyword or found in x by name.
        """
        x = self._joined(x, per_row)
        if x is None:
            return self._labelled(self._per_row("fitted").copy(), self._kept_rows.labels, "fitted")
        if is_lazy(x):
            from nearfit.distributed.queries import lazily

            return lazily(self.predict, x)
        return self._answer(x, ["fitted"], lambda points: [self._model.predict(points)])[0]

    def _joined(self, x: Any, per_row: Mapping[str, Any]) -> Any:
        """A query that carries the options given for its rows."""
        given = given_per_row(x, per_row)
        return self._layout.read(x, given) if given else x

    def _answer(
        self, x: Any, names: Sequence[str], question: Question, columns: Any = None
    ) -> list[Any]:
        """Put a question to the model at the complete rows of x, and lay out the answers like x."""
        points, complete, index, single = self._read(x)
        with HeldWarnings() as held:
            answers = self._ask(question, points)
        if held:
            warn_once(held)
        if single:
            return [with_gaps(answer, complete)[0] for answer in answers]
        return [
            labelled(_own(with_gaps(answer, complete)), index, name, columns)
            for name, answer in zip(names, answers, strict=True)
        ]

    def _ask(self, question: Question, points: Floats) -> Sequence[Floats]:
        if len(points):
            return question(points)
        with HeldWarnings():  # a stand-in point checks the options and gives the answers' shapes
            return [answer[:0] for answer in question(np.zeros((1, points.shape[1])))]

    def _read(self, x: Any) -> tuple[Floats, Mask | None, Any, bool]:
        """The complete rows, which those are, x's row labels, and whether x is a single value."""
        if x is None:
            return *self._training_points(), self._kept_rows.labels, False
        if (points := clean_points(x, self._layout, self._IS_LINEAR)) is not None:
            return points, None, None, False
        table = self._layout.read(x)
        gaps, points = table.gaps("x"), self._layout.encode(table, borrow=self._IS_LINEAR)
        if gaps is None:
            return points, None, table.index, table.ndim == 0
        return points[~gaps], ~gaps, table.index, table.ndim == 0

    def _training_points(self) -> tuple[Floats, Mask | None]:
        rows = self._kept_rows
        if rows.weightless is None or rows.used is None:
            return self._of_sample(self._model, "x"), rows.used
        positions, extra = self._weightless_points()
        points, complete = with_gaps(self._of_sample(self._model, "x"), rows.used), rows.used.copy()
        points[positions], complete[positions] = extra, True
        return points[complete], complete

    def _weightless_points(self) -> tuple[NDArray[np.int64], Floats]:
        """The rows of weight zero, less any with a label that no other row has."""
        weightless = self._kept_rows.weightless
        assert weightless is not None
        known = self._layout.knows(weightless.x)
        return weightless.positions[known], self._layout.encode(weightless.x.take(known))

    def _collect(self, member: str) -> Floats:
        rows = self._kept_rows
        values = with_gaps(self._of_sample(self._model, member), rows.used)
        if rows.weightless is None or member == "cooks_distance":
            return values
        if member == "leverage":
            values[rows.weightless.positions] = np.nan if self._IS_LINEAR else 0.0
        elif member == "weights":
            values[rows.weightless.positions] = 0.0
        elif member == "y":
            values[rows.weightless.positions] = rows.weightless.y
        else:
            positions, points = self._weightless_points()
            with HeldWarnings():  # reading a fit's values again and again must stay quiet
                y = self._per_row("y")[positions]
                values[positions] = self._at_weightless(member, points, y)
        return values

    def _at_weightless(self, member: str, points: Floats, y: Floats) -> Floats:
        fitted = self._ask(lambda x: [self._model.predict(x)], points)[0]
        return fitted if member == "fitted" else y - fitted

    def _columns_of(self, member: str) -> Sequence[str] | None:
        """The names of a result's columns, should it have several."""
        return None if member == "coefficients" else [axis.name for axis in self._layout.axes]

    @staticmethod
    def _of_sample(model: Any, member: str) -> Floats:
        """A member such as "x", "y" or "residuals", for the rows that the model saw."""
        if member == "weights":
            return weights_of(model.sample)
        if member == "residuals":
            return model.sample.y - model.fitted
        return getattr(model.sample if member in ("x", "y") else model, member)

    @property
    def n_used(self) -> int:
        """The number of rows that shaped the fit."""
        return self._model.count

    @property
    def _first_fit(self) -> Self:
        return self

    def _decoded(self) -> dict[str, NDArray[Any]]:
        if (rows := self._rows) is not None and rows.x is not None:
            plain = self._layout.uncrossed
            return plain.decode(
                plain.encode(rows.x if rows.used is None else rows.x.take(rows.used))
            )
        return self._layout.decode(self._of_sample(self._model, "x"))

    def _figures(self) -> dict[str, str]:
        """This fit's line in a summary of many."""
        known = self._glance or self
        edf, sigma = figures_in_words(known.edf, known.sigma, known is not self, 4)
        return {"rows": f"{self.n_used:,}", "edf": edf, "sigma": sigma}

    @property
    def _glance(self) -> Glance | None:
        """Estimates for showing the fit, if the exact figures are slow."""
        return getattr(self._model, "glance", None)

    def _rows_in_words(self) -> str:
        words = [f"{self.n_used:,}"]
        if self.n_dropped:
            words.append(f"{self.n_dropped:,} more left out for missing values")
        if self._rows is not None and self._rows.weightless is not None:
            words.append(f"{len(self._rows.weightless.y):,} more of weight 0")
        return ", ".join(words)

    @classmethod
    def _saved_model(cls, model: M) -> M:
        """The model as it goes into a file, or comes back from a cluster."""
        return model

    @classmethod
    def _rowless_model(cls, model: M) -> M:
        if isinstance(model, SelfContained):
            return model.without_rows()
        if cls._SAVES_ROWS:
            raise InputError(NEEDS_ITS_ROWS)
        return model

    def _without_rows(self) -> Self:
        return replace(self, _model=self._rowless_model(self._model), _rows=None)

    @property
    def _extent(self) -> dict[str, NDArray[Any]] | None:
        if not self.has_rows and isinstance(self._model, SelfContained):
            return self._layout.decode(self._model.extent())
        return super()._extent

    def _saved(self) -> dict[str, Any]:
        return {
            "fit": self._SAVED_AS,
            "model": write_model(self._saved_model(self._model)),
            "layout": write_layout(self._layout),
            "rows": write_rows(self._rows if self._SAVES_ROWS else None),
            "y_name": self.y_name,
            "n_dropped": self.n_dropped,
        }

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.y_name} on {', '.join(self.x_names)}>"


def _own(values: Floats) -> Floats:
    return values if values.flags.writeable else values.copy()
