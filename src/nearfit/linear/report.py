"""The printed summary of a linear model."""

from nearfit.linear.model import LinearModel
from nearfit.linear.trail import DescentModel

_MOST_LINES = 60


def describe(model: LinearModel, covariance: str = "classical") -> str:
    table = _table(model, covariance)
    if covariance != "classical":
        table.append(f"Errors, t and p are {covariance}, and allow unequal noise; F does not.")
    return "\n".join([_title(model), "", *table, "", *_statistics(model), *_notes(model)])


def _title(model: LinearModel) -> str:
    kind = "Least squares" if model.degree == 1 else f"Polynomial of degree {model.degree}"
    if isinstance(model, DescentModel):
        kind += f" by {model.method} gradient descent"
    if model.ridge:
        kind += f", ridge {model.ridge:.4g},"
    return f"{kind} on {model.count:,} row{'s' * (model.count > 1)}"


def _table(model: LinearModel, covariance: str) -> list[str]:
    se, t, p = model.tests(covariance)
    columns = [("Estimate", model.coef, ".6g"), ("Std. error", se, ".4g")]
    if not model.ridge:
        columns += [("t", t, ".4g"), ("p", p, ".3g")]
    names = model.names[:_MOST_LINES]
    width = max(map(len, names))
    lines = [" " * width + "".join(f"{title:>14}" for title, _, _ in columns)]
    for row, name in enumerate(names):
        cells = (f"{values[row]:>14{style}}" for _, values, style in columns)
        lines.append(name.ljust(width) + "".join(cells))
    if len(model.coef) > len(names):
        lines.append(f"... and {len(model.coef) - len(names):,} more, in coef")
    return lines


def _statistics(model: LinearModel) -> list[str]:
    freedom = f"{model.df_residual:,.1f}" if model.ridge else f"{model.df_residual:,}"
    lines = [
        f"Residual standard error {model.sigma:.5g} on {freedom} degrees of freedom",
        f"R-squared {model.r2:.4f}, adjusted {model.adj_r2:.4f}"
        + " (uncentred)" * (not model.is_centred),
    ]
    if model.f >= 0:
        tested = model.rank - model.is_centred
        lines.append(f"F {model.f:.5g} on {tested} and {freedom}, p {model.f_pvalue:.3g}")
    return [*lines, f"Log-likelihood {model.loglik:.6g}, AIC {model.aic:.6g}, BIC {model.bic:.6g}"]


def _notes(model: LinearModel) -> list[str]:
    notes = []
    if (selection := model.selection) is not None:
        chosen = " and ".join(selection.candidates)
        bound = ", at an end of the range searched" * selection.at_bound
        notes.append(f"Chose {chosen} by leave-one-out error{bound}.")
    if isinstance(model, DescentModel):
        outcome = "Converged" if model.converged else "Stopped without converging"
        epochs = f"{len(model.history):,} epoch{'s' * (len(model.history) > 1)}"
        notes.append(f"{outcome} after {epochs}, at a learning rate of {model.learning_rate:.3g}.")
    if model.ridge:
        notes += [
            f"Ridge leaves {model.edf:.2f} effective parameters, and biases the estimates.",
            "Standard errors and intervals ignore that bias; t, p and F are not valid.",
        ]
    elif model.rank < len(model.coef):
        notes.append(
            f"Rank {model.rank:,} of {len(model.coef):,}: nan marks what is not estimable."
        )
    return ["", *notes] if notes else []
