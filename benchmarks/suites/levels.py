"""Labels, flags and needless columns, against the time of the fit without them."""

import numpy as np
import pandas as pd

import nearfit as nf
from benchmarks.harness import HEADER, bound, timed

ROWS = 100_000


def tables(columns, rows):
    """x alone, and with each kind of extra column. Every level has a shape of its own."""
    rng = np.random.default_rng(0)
    x, level = rng.random((columns, rows)), rng.integers(0, 4, rows)
    y = np.sin(6 * x[0] + level) + x[-1] ** 2 + 0.3 * rng.normal(size=rows)
    alone = {f"x{column}": values for column, values in enumerate(x)}
    extras = {
        "a 0/1 column": {"flag": level % 2 * 1.0},
        "4 one-hot columns": {f"is{one}": (level == one) * 1.0 for one in range(4)},
        "a constant": {"constant": np.ones(rows)},
        "a collinear column": {"copy": 1.8 * x[0] + 32},
        "a label of 4 levels": {"label": pd.Categorical(level)},
    }
    return pd.DataFrame(alone), {name: pd.DataFrame(alone | e) for name, e in extras.items()}, y


def streamed(x, y, **size):
    return nf.SmoothStream(**size).update(x, y).fit().predict(x)


def in_memory(x, y, **size):
    return nf.smooth(x, y, **size).fitted


def against_alone(fit, columns, rows, **size):
    alone, others, y = tables(columns, rows)
    before = timed(lambda: fit(alone, y, **size), 0.3).seconds
    words = ", ".join(f"{name} {value}" for name, value in size.items()) or "size chosen"
    for name, x in others.items():
        if fit is in_memory or "label" not in x:  # a stream takes no labels
            after = timed(lambda x=x: fit(x, y, **size), 0.3).seconds
            where = "In memory" if fit is in_memory else "Streamed"
            job = f"{where}, {columns}-D, n = {rows:,}, {words}, {name}"
            bound(job, after / before, 3, seconds=after)


def run():
    print(HEADER)
    for columns in 1, 2:
        against_alone(in_memory, columns, ROWS // 5)
        against_alone(in_memory, columns, ROWS // 5, span=0.1)
        for fit, rows in (in_memory, ROWS), (streamed, ROWS // columns**3):
            against_alone(fit, columns, rows, bandwidth=0.05)
            against_alone(fit, columns, rows, bandwidth=0.25)
