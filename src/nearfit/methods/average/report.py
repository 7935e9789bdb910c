"""What an average has to tell: its figures, and the table of its candidates."""

import math

import numpy as np

from nearfit.methods.average.blend import Blend
from nearfit.methods.average.ladder import Ladder
from nearfit.methods.average.model import Choice
from nearfit.methods.average.sites import Sites
from nearfit.model import Floats, Selection

_LEAST_BAND_DF = 3.0
_ALIKE = 0.6  # standard errors, within which the summary calls a curve a global polynomial


def describe(found: Blend, ladder: Ladder, sites: Sites, noise: str, distinct: int) -> Choice:
    rows, correlation = float(sites.rows.sum()), found.noise.correlation
    squares, freedom = (float(part.sum()) for part in found.left_over(sites))
    departures = sites.y - sites.y @ sites.weight / sites.weight.sum()
    total = float(departures**2 @ sites.weight + sites.scatter.sum())
    sizes = np.minimum(found.bandwidths(), ladder.length) * ladder.sizes_per_bandwidth
    spare = rows - min(ladder.degrees[0] + 1, distinct)  # beyond the simplest candidate's terms
    # Half: the noise is measured mostly nearby, and its memory is itself in doubt.
    band_df = found.freedom * math.sqrt((1 - correlation) / (1 + correlation)) / 2
    return Choice(
        kernel=ladder.kernel,
        degree=max(ladder.degrees),
        bandwidth=float(np.exp(np.log(sizes) @ sites.rows / rows)),
        narrowest=float(sizes.min()),
        widest=float(sizes.max()),
        global_degree=_nearest_global_degree(found, ladder),
        noise=noise,
        correlation=correlation if len(sites.x) == distinct else math.nan,
        rows=round(rows),
        distinct=distinct,
        edf=float(found.leverage.sum()),
        sigma=math.sqrt(squares / freedom) if spare > 0 else math.nan,
        explained=max(1 - squares / total, 0.0) if total else math.nan,
        residual_df=max(freedom, 1.0),
        band_df=max(band_df, min(spare, _LEAST_BAND_DF)),
    )


def _nearest_global_degree(found: Blend, ladder: Ladder) -> int | None:
    variance = found.mean(found.candidates.variance) * found.variance
    variance /= (1 - found.noise.correlation) ** 2
    distances = np.mean((found.candidates.values[0] - found.values) ** 2 / variance, axis=1)
    for degree, distance in zip(ladder.degrees, distances, strict=True):
        if distance < _ALIKE**2:
            return 0 if ladder.period else degree
    return None


def list_candidates(
    found: Blend, ladder: Ladder, sites: Sites, criterion: str, unit: float
) -> Selection:
    """Each candidate's scores and mean share. ``chosen`` is the best single window."""
    candidates, degrees = found.candidates, np.array(ladder.degrees)
    rungs, by_rows = len(candidates.values), sites.rows / sites.rows.sum()
    training = (sites.y - candidates.values) ** 2 @ sites.weight
    validation = 2 * found.cost @ (sites.weight / found.weight)
    sizes = np.minimum(np.exp(np.log(candidates.bandwidth) @ by_rows), 4 * ladder.length)

    def listed(by_rung: Floats) -> Floats:
        return by_rung[::-1].T.ravel()

    table = {
        "kind": np.full(rungs * len(degrees), "bandwidth"),
        "degree": degrees.repeat(rungs),
        "edf": listed(candidates.edf),
        "bandwidth": np.tile(sizes[::-1] * ladder.sizes_per_bandwidth, len(degrees)),
        "share": listed(found.shares @ by_rows),
    }
    chosen, scatter = int(listed(validation).argmin()), sites.scatter.sum()
    with np.errstate(over="ignore", invalid="ignore"):
        training, validation = (
            (listed(squares) + scatter) * (unit * unit / sites.weight.sum())
            for squares in (training, validation)
        )
    at_bound = chosen % rungs in (0, rungs - 1)
    return Selection(table, training, validation, criterion, chosen, at_bound)
