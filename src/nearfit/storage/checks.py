"""What each loaded record must satisfy. Compiled code checks no bounds, so this is done for it."""

import math
from typing import Any

import numpy as np

from nearfit.inputs.columns import CATEGORY, DATE, DURATION, NUMBER, TEXT
from nearfit.inputs.dates import GRAINS

_DTYPE_KINDS = {NUMBER: "fiub", DATE: "M", DURATION: "m", TEXT: "i", CATEGORY: "i"}
_MOST_PASSES = 2**31


def require(condition: Any, subject: str) -> None:
    if not condition:
        raise ValueError(f"inconsistent {subject}")


def within(values: Any, stop: int) -> bool:
    return bool(((values >= 0) & (values < stop)).all())


def sample(record: Any) -> None:
    x, y, weights = record
    require(x.ndim == 2 and x.size and y.shape == (len(x),), "shapes of x and y")
    require(np.isfinite(x).all() and np.isfinite(y).all(), "values of x and y")
    if weights is not None:
        require(weights.shape == y.shape and within(weights, np.inf) and weights.any(), "weights")  # type: ignore[arg-type]


def selection(record: Any) -> None:
    columns = [*record.candidates.values(), record.training_error, record.validation_error]
    lengths = set(map(len, columns))
    require(len(lengths) == 1 and 0 <= record.chosen < min(lengths), "selection")


def column(record: Any) -> None:
    values = record.values
    require(values.ndim == 1 and values.dtype.kind in _DTYPE_KINDS[record.kind], "column")
    require(record.absent is None or record.absent.shape == values.shape, "column")
    require(not record.is_label or within(values[~record.gaps()], len(record.levels)), "labels")


def table(record: Any) -> None:
    require(len(set(map(len, record.columns))) == 1 and record.index is None, "table")
    shape = (len(record), len(record.columns))
    require(record.matrix is None or record.matrix.shape == shape, "table")


def time(record: Any) -> None:
    require(record.kind in (DATE, DURATION) and record.grain in GRAINS, "dates")
    require(record.unit in GRAINS.values() and abs(record.origin) < 2**92, "dates")


def weightless(record: Any) -> None:
    require(record.positions.shape == record.y.shape == (len(record.x),), "rows of weight 0")
    require(len(record.y) and record.x.gaps("x") is None, "rows of weight 0")


def rows(record: Any) -> None:
    require(record.labels is None, "rows")
    require(record.used is None or record.used.shape == (record.total,), "rows")
    if record.weightless is not None:
        require(record.used is not None, "rows")
        require(within(record.weightless.positions, record.total), "rows of weight 0")


def partition(record: Any) -> None:
    order, bounds = record.order, record.bounds
    require(order.ndim == bounds.ndim == 1 and (np.diff(bounds) >= 0).all(), "groups")
    require(bounds[0] == 0 and bounds[-1] == len(order), "groups")


def basis(record: Any) -> None:
    from nearfit.linear.terms import checked_degree

    require(record.nodes.ndim == 2 and record.nodes.shape == record.scales.shape, "basis")
    checked_degree(record.degree, record.columns, record.intercept)


def linear(record: Any) -> None:
    size, root = record.basis.size, record.root
    require(record.rows is None and len(record.columns) == record.basis.columns, "columns")
    require(record.coefficients.shape == record.correction.shape == (size,), "coefficients")
    require(root.ndim == 2 and len(root) == size, "covariance")
    require(0 <= record.rank <= min(size, record.count) and record.count, "rank")
    width, gain, probes = root.shape[1], record.gain, record.probes
    require(gain is None or gain.shape == (record.rank, width), "covariance")
    require(probes is None or (probes.ndim == 3 and probes.shape[:2] == (2, size)), "rank")
    middles = record.robust_middles
    require(middles is None or middles.shape == (4, width, width), "robust covariance")


def window(record: Any) -> None:
    require(all(0 <= size < math.inf for size in (record.size, record.period)), "window")
    require(record.size or record.neighbours, "window")
    require(all(size > 0 for size in record.scale), "window")
    require(all(0 < size < math.inf for size in (record.stretch, *record.factors)), "window")
    knots = np.array(record.knots)
    require(len(knots) == len(record.factors) and np.isfinite(knots).all(), "window")
    require((np.diff(knots) >= 0).all(), "window")


def local(record: Any) -> None:
    from nearfit.engine.kernels import PUBLIC_KERNELS

    require(record.window.kernel in PUBLIC_KERNELS, "kernel")
    _local_sizes(record)


def automatic(record: Any) -> None:
    require(record.selection is not None and "degree" in record.selection.candidates, "selection")
    local(record)


def loess(record: Any) -> None:
    from nearfit.methods.loess.fit import settle_loess

    settle_loess(record.sample, record)


def lowess(record: Any) -> None:
    require(record.window.kernel == "lowess" and record.window.neighbours, "window")
    require(record.sample.x.shape[1] == record.degree == 1 and not record.window.period, "lowess")
    require(0 <= record.delta < math.inf, "delta")
    _local_sizes(record)


def axes(record: Any) -> None:
    from nearfit.engine.space.axes import axes_for, can_place
    from nearfit.engine.space.grid import MOST_COLUMNS

    parts = np.array(record)
    require(parts.ndim == 2 and 1 <= parts.shape[1] <= MOST_COLUMNS, "axes")
    bandwidth, step, low, high = record
    require(np.isfinite(parts).all() and (bandwidth > 0).all() and (low <= high).all(), "axes")
    require(np.array_equal(step, axes_for(bandwidth, low, high).step) and can_place(record), "axes")


def grid(record: Any) -> None:
    from nearfit.compiler.lanes import WIDTH

    keys, values, columns = record.keys, record.values, len(record.axes.step)
    require(keys.ndim == 2 and keys.shape[1] == columns and within(abs(keys), 2.0**53), "blocks")  # type: ignore[arg-type]
    require((keys == keys.round()).all() and len(np.unique(keys, axis=0)) == len(keys), "blocks")
    require(values.shape == (2, len(keys), *(WIDTH,) * columns), "sums")
    require(np.isfinite(values).all() and values[0].sum() > 0, "sums")


def stream(record: Any) -> None:
    require(0 <= record.degree <= 3 and record.count > 0, "degree or number of rows")
    require(math.isfinite(record.centre), "sums")


def _local_sizes(record: Any) -> None:
    from nearfit.engine.terms import check_term_count

    (count, columns), weights = record.sample.x.shape, record.sample.weights
    require(weights is None or weights.all(), "weights")
    require(0 <= record.degree <= 3 and 0 <= record.refits <= _MOST_PASSES, "degree or passes")
    require(0 <= record.window.neighbours <= count, "number of neighbours")
    require(len(record.window.scale) == (columns if columns > 1 else 0), "scales of the columns")
    require(columns == 1 or not (record.window.period or record.window.knots), "window")
    check_term_count(columns, record.degree)
