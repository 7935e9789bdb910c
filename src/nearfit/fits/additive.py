"""Fits made by additive."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from nearfit.errors import InputError
from nearfit.fits.base import aligned, tabulated
from nearfit.fits.intervals import Interval
from nearfit.fits.single import SingleFit
from nearfit.inputs import dates
from nearfit.inputs.codings import Time
from nearfit.inputs.layout import Layout
from nearfit.inputs.rows import labelled, with_gaps
from nearfit.inputs.tables import Table, as_frame, read_table
from nearfit.inputs.terms import as_term, columns_of, plan_term
from nearfit.model import INDEPENDENT, Floats
from nearfit.options import confidence_level, one_of, whole_number
from nearfit.wording import listed

if TYPE_CHECKING:
    from nearfit.methods.additive.model import AdditiveModel, Effect

_LINKS = {"gaussian": "", "binomial": "log odds", "poisson": "log"}
_FLAT, _STRAIGHT = 0.005, 1.05  # degrees of freedom, up to which a chosen term is called so


class AdditiveFit(SingleFit["AdditiveModel"]):
    """A sum of effects, from ``additive``. Effects are on the link's scale, and all else on y's."""

    _model: "AdditiveModel"
    _SAVED_AS = "additive"
    _SAVES_ROWS = _HAS_TERMS = True
    _REPORTED: ClassVar[tuple[str, ...]] = (
        "family",
        "intercept",
        "edf",
        "sigma",
        "dispersion",
        "_by_term",
    )

    @property
    def terms(self) -> tuple[str, ...]:
        """The name of each term, such as "rooms", "lon, lat" or "date (period 1y)"."""
        return tuple(effect.plan.name for effect in self._model.effects)

    @property
    def family(self) -> str:
        """y's distribution: "gaussian", "binomial" or "poisson"."""
        return self._model.family

    @property
    def intercept(self) -> float:
        """What the centred effects are added to."""
        return self._model.intercept

    @property
    def edf(self) -> float:
        """The effective degrees of freedom: those of the terms, and 1 for the intercept."""
        return self._model.edf

    @property
    def sigma(self) -> float:
        """The residual standard deviation on y's scale, for a row of weight 1."""
        return self._model.sigma

    @property
    def dispersion(self) -> float:
        """A row's variance over that which its family gives its mean: sigma² for a Gaussian y."""
        return self._model.root_dispersion * self._model.root_dispersion

    def interval(
        self, x: Any = None, level: float = 0.95, kind: str = "confidence", **per_row: Any
    ) -> Interval:
        """A band at each row of x: "confidence" for the mean, or "prediction" for a new y."""
        level, x = confidence_level(level), self._joined(x, per_row)
        band = self._answer(x, Interval._fields, lambda at: self._model.interval(at, level, kind))
        return self._interval(band, x)

    def effect(
        self,
        term: Any,
        at: Any = None,
        level: float = 0.95,
        kind: str = "confidence",
        *,
        derivative: int = 0,
        per: Any = None,
    ) -> Interval:
        """One term, centred over the training rows, with a band that allows for the other terms.

        Parameters
        ----------
        term
            Its name or place in ``terms``, or the term as it was given.
        at
            Values of its column or columns, or a dataframe that holds them. By default the
            training rows.
        kind
            "confidence" for each point, or "simultaneous" for the whole curve or all the levels.
        derivative, per
            For a curve, the order of its derivative, and for dates the unit of time (a day).
        """
        place, level = self._place_of(term), confidence_level(level)
        plan = self._model.effects[place].plan
        order = whole_number("derivative", derivative, high=3)
        one_of("kind", kind, ("confidence", "simultaneous"))
        own = columns_of(self._layout, plan.columns)
        if order and (plan.levels or len(plan.columns) > 1):
            raise InputError(f"Only a curve has a derivative, and {plan.name!r} is not one.")
        factor = _steps_per(own, per) ** order

        def band(points: Floats) -> Sequence[Floats]:
            return [part * factor for part in self._model.effect(place, points, level, kind, order)]

        if at is not None:
            if isinstance(at, Table) or (isinstance(at, np.ndarray) and at.ndim == 2):
                at = _own_columns(read_table("at", at), plan.columns, self._layout)
            alone = type(self)(self._model, own, None, self.y_name, 0)
            return self._interval(alone._answer(at, Interval._fields, band), at)
        points, complete = self._training_points()
        parts = zip(band(points[:, plan.columns]), Interval._fields, strict=True)
        index = self._kept_rows.labels
        laid_out = (labelled(with_gaps(part, complete), index, name) for part, name in parts)
        return self._interval(laid_out, None)

    def table(self) -> Any:
        """A row for each term: its shape, its degrees of freedom, and the evidence that it matters.

        ``f`` is Wald's statistic for the term beside the others, and ``p`` its approximate
        p-value. The result is a dataframe of the library that the
        data came from, or for arrays a mapping of columns.
        """
        rows = self._by_term
        columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        return as_frame(columns, self._layout.library)

    def summary(self) -> str:
        """The family, how well the model fits, and a line for each term, as text."""
        model, link = self._model, _LINKS[self.family]
        lines = {
            "Rows": self._rows_in_words(),
            "Family": self.family + f", with effects on the {link} scale" * bool(link),
            "Intercept": f"{self.intercept:.6g}",
            "Equivalent df": f"{self.edf:.4g}",
        }
        if self.family == "gaussian":
            lines["Residual sd"] = f"{self.sigma:.5g}"
        elif self.family == "poisson":
            lines["Dispersion"] = f"{self.dispersion:.4g}"
        if not np.isnan(model.explained):
            lines["Explained"] = (
                f"{model.explained:.1%} of the {'deviance' if link else 'variance'}"
            )
        if model.noisy is not None and (noisy := model.effects[model.noisy]).noise != INDEPENDENT:
            lines["Noise"] = f"{noisy.noise} along {noisy.plan.name}"
        cells = [("Term", "Shape", "df", "F", "p")] + [
            (row["term"], row["shape"], f"{row['edf']:.2f}", f"{row['f']:.4g}", f"{row['p']:.2g}")
            for row in self._by_term
        ]
        return "\n".join(
            [f"Additive fit of {self.y_name}", aligned(lines), "", tabulated(cells, 2)]
        )

    @property
    def _by_term(self) -> list[dict[str, Any]]:
        return [
            {"term": one.plan.name, "shape": _shape(one), "edf": one.edf, "f": one.f, "p": one.p}
            for one in self._model.effects
        ]

    @property
    def _effect_scale(self) -> str:
        return f"effect on {_LINKS[self.family]} {self.y_name}".replace("  ", " ")

    def _place_of(self, term: Any) -> int:
        if isinstance(term, str) and term in self.terms:
            return self.terms.index(term)
        if isinstance(term, int | np.integer):
            return whole_number("term", term, high=len(self.terms) - 1)
        if not isinstance(term, str) or term in self.x_names:
            wanted = plan_term(as_term(term), self._layout)
            plans = enumerate(effect.plan for effect in self._model.effects)
            alike = {plan.period: place for place, plan in plans if plan.columns == wanted.columns}
            if wanted.period in alike or (len(alike) == 1 and not wanted.period):
                return alike.get(wanted.period, next(iter(alike.values())))
        raise InputError(f"This fit has no term {term!r}, only {listed(self.terms)}.")


def _own_columns(table: Table, columns: Sequence[int], layout: Layout) -> Table:
    """Those of a term, if the table has all of x's."""
    is_whole = len(table.columns) in (len(layout.codings), len(layout.all_codings))
    if not is_whole or len(table.columns) == len(columns):
        return table
    return Table(tuple(table.columns[column] for column in columns), table.named, table.index)


def _shape(effect: "Effect") -> str:
    plan = effect.plan
    if not effect.values.any() or (plan.is_chosen and effect.edf < _FLAT):
        return "flat"
    if plan.levels:
        return f"{plan.levels:,} levels"
    if plan.period:
        return "periodic"
    if plan.linear or (plan.is_chosen and effect.edf < _STRAIGHT * len(plan.columns)):
        return "straight"
    return "surface" if len(plan.columns) > 1 else "curve"


def _steps_per(layout: Layout, per: Any) -> float:
    """The model's units in one of the user's."""
    coding = layout.codings[0]
    if isinstance(coding, Time):
        return float((dates.DAY if per is None else dates.nanoseconds("per", per)) / coding.unit)
    if per is not None:
        raise InputError(f"per is a unit of time, but {coding.name} holds no dates or durations.")
    return 1.0
