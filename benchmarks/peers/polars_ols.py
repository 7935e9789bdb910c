"""The polars-ols plugin."""

import numpy as np
import polars as pl
import polars_ols  # noqa: F401 (registers the least_squares namespace)


def table(x, y):
    return pl.DataFrame(x).with_columns(y=y)


def least_squares(frame):
    """Coefficients, intercept first, from a frame made by ``table`` outside the timing."""
    fit = pl.col("y").least_squares.ols(
        *frame.columns[:-1], add_intercept=True, mode="coefficients"
    )
    return np.roll(list(frame.select(fit).item().values()), 1)
