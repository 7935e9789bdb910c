"""Gradient descent continued over one more chunk of rows."""

from typing import Any

from nearfit.api.fitting import Options
from nearfit.fits.linear import LinearFit
from nearfit.inputs.dataset import read_observations
from nearfit.inputs.layout import Policy
from nearfit.model import Sample


def descend_further(
    fit: LinearFit | None, state: Any, x: Any, y: Any, weights: Any, options: Options
) -> tuple[LinearFit, Any]:
    """The fit and state after one epoch over these rows. The fit keeps no rows."""
    from nearfit.linear.descent import DescentState, partial_descent
    from nearfit.linear.stream import LinearSummary

    if state is None and fit is not None:  # a whole fit came before, and descent goes on from it
        model, seen = fit._model, fit._model.rows
        summary = LinearSummary(intercept=model.intercept)
        summary = summary.update(Sample(seen.checked_x(), seen.y, seen.weights))
        state = DescentState(summary, model, len(model.history))
    policy = Policy(linear=True, intercept=bool(options["intercept"]))
    given = read_observations(x, y, weights, None, None, policy)
    sample, layout, rows = given.dataset(given.y[:, 0], policy)
    if fit is not None and fit._any_layout != layout:  # dates must keep their first origin
        layout = fit._any_layout
        used = given.x if rows.used is None else given.x.take(rows.used)
        sample = Sample(layout.encode(used), sample.y, sample.weights)
    state = partial_descent(state, sample, names=layout.terms, **options)
    return LinearFit(state.model, layout, None, given.y_names[0], rows.n_dropped), state
