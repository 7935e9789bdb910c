"""One entry for each method, read by the functions, the estimators, the command and Dask alike.

An entry is made on first use, each apart from the others: Numba alone takes a third of a second.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache, partial
from typing import Any, Generic, TypeVar

import numpy as np

from nearfit.errors import InputError
from nearfit.fits.additive import AdditiveFit
from nearfit.fits.linear import DescentFit, LinearFit, PolynomialFit
from nearfit.fits.local import LocalFit, LoessFit
from nearfit.fits.seasonal import SeasonalFit
from nearfit.fits.single import SingleFit
from nearfit.fits.varying import VaryingFit
from nearfit.inputs.layout import Layout, Policy
from nearfit.inputs.sizes import axis_of, column_positions, lengths_along_x, size_in_x
from nearfit.inputs.terms import plan_terms
from nearfit.lazy import lazy
from nearfit.model import Sample
from nearfit.options import (
    AXIS,
    COLUMNS,
    KINDS,
    LENGTH,
    LENGTHS,
    LEVELS,
    PER_ROW,
    TERM_NAMES,
    TERMS,
)

Options = TypeVar("Options")

_IN_SAMPLE_TERMS: dict[str, Callable[[str, Any, Layout], Any]] = {
    LENGTH: size_in_x,
    LENGTHS: lengths_along_x,
    AXIS: lambda _option, _value, layout: axis_of(layout),
    COLUMNS: column_positions,
    TERM_NAMES: lambda _option, _value, layout: layout.terms,
    KINDS: lambda _option, _value, layout: tuple(coding.kind for coding in layout.codings),
    LEVELS: lambda _option, _value, layout: layout.level_counts,
    TERMS: plan_terms,
    PER_ROW: lambda option, _value, layout: layout.place_of(option),
}
_NOT_OPTIONS = (TERM_NAMES, AXIS, KINDS, LEVELS)
_FIXED_GAUSSIAN = "Use smooth with a numeric bandwidth and the Gaussian kernel."


@dataclass(frozen=True, eq=False)
class Method(Generic[Options]):
    """How to reach one piece of the mathematics."""

    record: type[Options]  # a frozen dataclass of the options, with their defaults
    fit_class: type[SingleFit[Any]]
    fit: Callable[[Sample, Options], Any]
    fit_many: Callable[[Sequence[Sample], Options], Sequence[Any]] | None = None
    policy: Policy = Policy()
    streams: tuple[str, ...] = ()  # the options that a summary honours; any other is refused
    streaming_advice: str = "Leave it out."
    finish: Callable[[Any, Options], Any] = lambda fit, _: fit  # the user's view of the whole fit

    @lazy
    def option_names(self) -> tuple[str, ...]:
        """What a user may pass, beside the data."""
        return tuple(name for name, role in self._roles.items() if role not in _NOT_OPTIONS)

    def options_naming_columns(self) -> list[str]:
        return [name for name, role in self._roles.items() if role == COLUMNS]

    @lazy
    def per_row(self) -> dict[str, float | None]:
        """The options that hold a value for each row, with what a query without one assumes."""
        return {name: notes["assumed"] for name, notes in self._notes.items() if "assumed" in notes}

    def carried(self, options: Any) -> list[tuple[str, Any, float | None]]:
        """The name, values and assumed value of each such option that was given."""
        found = [(name, getattr(options, name), assumed) for name, assumed in self.per_row.items()]
        return [option for option in found if option[1] is not None]

    def policy_for(self, options: Any) -> Policy:
        is_through_zero = self.policy.linear and not options.intercept
        return self.policy._replace(intercept=False) if is_through_zero else self.policy

    def settle(self, options: Any, layout: Layout) -> Options:
        """The options with whatever refers to x put in the coded sample's own terms."""
        changes = {}
        for name, convert in self._converters:
            given = getattr(options, name)
            along = self._notes[name].get("along")
            columns = layout if along is None else layout.carried_as(along).layout
            if (settled := convert(name, given, columns)) is not given:
                changes[name] = settled
        return self.record(**vars(options) | changes) if changes else options

    @lazy
    def _notes(self) -> dict[str, Mapping[str, Any]]:
        return {field.name: field.metadata for field in fields(self.record)}  # type: ignore[arg-type]

    @lazy
    def _roles(self) -> dict[str, str | None]:
        return {name: notes.get("role") for name, notes in self._notes.items()}

    @lazy
    def _converters(self) -> list[tuple[str, Callable[[str, Any, Layout], Any]]]:
        return [(name, _IN_SAMPLE_TERMS[role]) for name, role in self._roles.items() if role]


METHODS: dict[str, Callable[[], Method[Any]]] = {}  # by the name of the public function


def _entry(make: Callable[[], Method[Any]]) -> None:
    METHODS[make.__name__] = cache(make)


@_entry
def smooth() -> Method[Any]:
    from nearfit.methods.bulk import smooth_many
    from nearfit.methods.smooth import SmoothOptions, fit_smooth

    return Method(
        SmoothOptions,
        LocalFit,
        fit_smooth,
        smooth_many,
        Policy(numbers_labels=True),
        streams=("bandwidth", "kernel", "degree", "criterion", "n_jobs"),
        streaming_advice=f"Leave it out. {_FIXED_GAUSSIAN}",
        finish=_by_level,
    )


def _by_level(fit: Any, options: Any) -> Any:
    if options.quantile is None or not np.ndim(options.quantile):
        return fit
    from nearfit.fits.quantiles import QuantilesFit

    if fit._MEMBERS_ARE == "responses":
        raise InputError("A list of quantiles needs one y. Give one level, or fit each y apart.")
    return QuantilesFit.of(fit, [float(level) for level in options.quantile])


@_entry
def lowess() -> Method[Any]:
    from nearfit.methods.bulk import lowess_many
    from nearfit.methods.lowess import LowessOptions, fit_lowess

    advice = f"The span of lowess counts neighbours among all rows at once. {_FIXED_GAUSSIAN}"
    return Method(LowessOptions, LocalFit, fit_lowess, lowess_many, streaming_advice=advice)


@_entry
def loess() -> Method[Any]:
    from nearfit.methods.loess.fit import LoessOptions, fit_loess, loess_many

    advice = f"The span of loess counts neighbours among all rows at once. {_FIXED_GAUSSIAN}"
    policy = Policy(keeps_zero_weights=True)
    return Method(LoessOptions, LoessFit, fit_loess, loess_many, policy, streaming_advice=advice)


@_entry
def stl() -> Method[Any]:
    from nearfit.methods.stl.fit import StlOptions, fit_stl, stl_many

    advice = "stl needs the whole series at once."
    return Method(StlOptions, SeasonalFit, fit_stl, stl_many, streaming_advice=advice)


@_entry
def varying() -> Method[Any]:
    from nearfit.methods.varying.design import MOST_TERMS
    from nearfit.methods.varying.fit import VaryingOptions, fit_varying

    advice = "Varying coefficients need the rows in memory."
    policy = Policy(linear=True, most_terms=MOST_TERMS)
    return Method(VaryingOptions, VaryingFit, fit_varying, None, policy, (), advice)


@_entry
def additive() -> Method[Any]:
    from nearfit.methods.additive.fit import AdditiveOptions, fit_additive

    policy = Policy(numbers_labels=True, only_labels=True)
    advice = "An additive model needs the rows in memory."
    return Method(AdditiveOptions, AdditiveFit, fit_additive, None, policy, (), advice)


@_entry
def least_squares() -> Method[Any]:
    from nearfit.linear.least_squares import LinearOptions, fit_least_squares
    from nearfit.linear.responses import fit_many

    return Method(
        LinearOptions,
        LinearFit,
        fit_least_squares,
        partial(fit_many, fit_least_squares),
        Policy(linear=True, checks_x=True, interactions=True),
        streams=("ridge", "intercept", "n_jobs"),
    )


@_entry
def polynomial() -> Method[Any]:
    from nearfit.linear.polynomial import PolynomialOptions, fit_polynomial
    from nearfit.linear.responses import fit_many

    return Method(
        PolynomialOptions,
        PolynomialFit,
        fit_polynomial,
        partial(fit_many, fit_polynomial),
        Policy(linear=True),
        streams=("degree", "ridge", "intercept", "n_jobs"),
    )


@_entry
def gradient_descent() -> Method[Any]:
    from nearfit.linear.descent import DescentOptions, fit_descent

    advice = "Gradient descent passes over the rows many times. Use least_squares: it needs one."
    policy = Policy(linear=True, checks_x=True, interactions=True)
    return Method(DescentOptions, DescentFit, fit_descent, None, policy, streaming_advice=advice)
