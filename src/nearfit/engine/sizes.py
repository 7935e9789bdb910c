"""Windows from a bandwidth or a span."""

from collections.abc import Sequence

import numpy as np

from nearfit.engine.interface import Window
from nearfit.engine.kernels import sizes_per_radius
from nearfit.model import Floats

SPAN_ROUNDING = 1e-5  # rows added before rounding down, so that 0.29 of 100 is 29, as in R


def _edge(kernel: str) -> float:
    """Widens a uniform window, so that rounding drops no row on its edge."""
    return 1 + 2**-30 if kernel == "uniform" else 1.0


def fixed_window(kernel: str, bandwidths: Sequence[float], period: float = 0.0) -> Window:
    stretch = _edge(kernel)
    if len(bandwidths) == 1:
        return Window(kernel, size=bandwidths[0] * stretch, stretch=stretch, period=period)
    return Window(kernel, size=stretch, stretch=stretch, scale=tuple(bandwidths))


def bandwidth_of(window: Window) -> float | Floats:
    """The bandwidths that a window was made from."""
    size = window.size / window.stretch if window.kernel == "uniform" else window.size
    return size * np.array(window.scale) if window.scale else size


def span_window(kernel: str, span: float, x: Floats, period: float = 0.0) -> Window:
    return Window(
        kernel,
        neighbours=max(int(span * len(x) + SPAN_ROUNDING), 1),
        stretch=_edge(kernel) / sizes_per_radius(kernel),
        scale=tuple(column_sds(x).tolist()) if x.shape[1] > 1 else (),
        period=period,
    )


def past_window(kernel: str, bandwidth: float = 0.0, span: float = 0.0) -> Window:
    """A span is a share of the rows so far, so that later rows change no window."""
    edge = _edge(kernel)
    stretch = edge / sizes_per_radius(kernel)
    return Window(kernel, bandwidth * edge, stretch=stretch, past=True, share=span)


def just_before(x: Floats) -> Floats:
    """Queries whose past windows leave out the rows at x, and so forecast them one step ahead."""
    return np.nextafter(x, -np.inf)


def column_ranges(x: Floats) -> tuple[Floats, Floats]:
    """Each column's least and greatest value. NumPy's own axis=0 is slow on narrow arrays."""
    return np.array([column.min() for column in x.T]), np.array([column.max() for column in x.T])


def column_sds(x: Floats) -> Floats:
    """Standard deviations that neither overflow nor feel an offset; 1 for a constant column."""
    offsets = np.subtract(x.T, x[0, :, None], order="C")
    extents = abs(offsets).max(axis=1)
    is_constant = extents == 0
    extents[is_constant] = 1.0
    return np.where(is_constant, 1.0, extents * (offsets / extents[:, None]).std(axis=1))
