"""Gradient descent continued over one more chunk of rows."""

from typing import Any

from nearfit.api.registry import METHODS
from nearfit.fits.linear import DescentFit, LinearFit
from nearfit.inputs.dataset import read_observations
from nearfit.linear.descent import DescentState, partial_descent
from nearfit.linear.stream import LinearSummary
from nearfit.model import Sample


def descend_further(
    fit: LinearFit | None,
    state: DescentState | None,
    x: Any,
    y: Any,
    weights: Any,
    given_options: dict[str, Any],
) -> tuple[LinearFit, DescentState]:
    """The fit and state after one epoch over these rows. The fit keeps no rows."""
    method = METHODS["gradient_descent"]()
    options = method.record(**given_options)
    if state is None and isinstance(fit, DescentFit):  # descent goes on from a whole fit
        model, seen = fit._model, fit._model.training_rows
        summary = LinearSummary(intercept=model.intercept)
        summary = summary.update(Sample(seen.checked_x(), seen.y, seen.weights))
        state = DescentState(summary, model, len(fit.history))
    policy = method.policy_for(options)._replace(checks_x=False)
    given = read_observations(x, y, weights, None, None, policy)
    sample, layout, rows = given.dataset(given.y[:, 0])
    if fit is not None and fit._any_layout != layout:  # dates must keep their first origin
        layout = fit._any_layout
        used = given.x if rows.used is None else given.x.take(rows.used)
        sample = Sample(layout.encode(used), sample.y, sample.weights)
    state = partial_descent(state, sample, method.settle(options, layout))
    return LinearFit(state.model, layout, None, given.y_names[0], rows.n_dropped), state
