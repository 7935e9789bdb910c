"""nearfit as a stat of ``seaborn.objects``, which is imported only when one is made."""

from typing import Any

from nearfit.charts.curves import split_method
from nearfit.options import confidence_level, one_of, whole_number


def seaborn_smoother(
    *, level: float | None = 0.95, interval: str = "confidence", gridsize: int = 200, **options: Any
) -> Any:
    """A ``seaborn.objects`` stat: the curve for ``so.Line()``, and its band for ``so.Band()``.

    It fits :func:`smooth` to each group and facet, along the layer's ``orient`` axis and on the
    plot's own scales. It honours the layer's ``weight`` variable.

    Parameters
    ----------
    level, interval
        The band's level, or None for no band, and its kind: "confidence", "prediction" or
        "simultaneous".
    gridsize
        The number of points on each curve.
    options
        Those of the fit, such as ``span`` or ``bandwidth="30d"``. ``method`` may name another:
        "lowess", "loess", "least_squares" or "polynomial".
    """
    from nearfit.charts.stat import Smoother

    return Smoother(
        *split_method("seaborn_smoother", options),
        None if level is None else confidence_level(level),
        one_of("interval", interval, ("confidence", "prediction", "simultaneous")),
        whole_number("gridsize", gridsize, low=2),
    )
