"""Each candidate's share of the curve at each site: high where it predicts the rows nearby."""

import numpy as np

from nearfit.methods.average.ladder import Candidates
from nearfit.methods.average.pooling import Pool
from nearfit.model import Floats

_PER_EDF = 3.0  # Mallows' 2 is unbiased, but too often rewards a wiggle that fits by chance
_TAIL = 12.0  # squared errors beyond it count ever less, so that no one row decides the window
_FOR_THE_GLOBAL_FIT = 2.0  # log prior odds of the simplest candidate over any other
_WIDEST_REACH, _NARROWING, _LEAST_REACH = 0.73, 3.0, 5.0  # a share of the sites; a factor; sites
_PER_NARROWING = 1.0  # log prior odds against each shorter reach
_HOPELESS = 6.0  # the fall in log evidence after which shorter reaches are not tried


def prediction_cost(
    squares: Floats, candidates: Candidates, rows: Floats, criterion: str
) -> Floats:
    """Minus the log likelihood of new rows, from squared residuals in units of the noise."""
    leverage = candidates.leverage / rows
    if criterion == "aicc":
        squares, charge = squares / (1 - leverage), leverage * (_PER_EDF * rows - 1)
    else:
        if criterion == "gcv":
            leverage = candidates.edf[..., None] / rows.sum()
        squares, charge = squares / (1 - leverage) ** 2, 2 * leverage * (rows - 1)
    return (_TAIL * np.log1p(squares / _TAIL) + charge) / 2


def share_out(cost: Floats, wraps: bool, correlation: float = 0.0) -> Floats:
    """Shares that sum to 1 at each site.

    Costs are pooled over long and short reaches. A reach counts by how well its shares, found
    without each site, go on to predict that site.
    """
    shape, count = cost.shape, cost.shape[-1]
    cost = cost.reshape(-1, count)
    cost = cost - cost.min(axis=0)
    pool = Pool(cost, wraps)
    shares: list[Floats] = []
    evidence: list[float] = []
    undo = np.exp(np.minimum(cost, 600.0))
    reach = _WIDEST_REACH * count
    # Whitened costs hardly see a candidate's level, so shares must change slower than the noise.
    least = _LEAST_REACH * (1 + correlation) / (1 - correlation)
    while not evidence or (reach >= least and evidence[-1] > max(evidence) - _HOPELESS):
        pooled = pool.near(reach)
        pooled[0] -= _FOR_THE_GLOBAL_FIT
        odds = np.exp(np.subtract(pooled.min(axis=0), pooled, out=pooled), out=pooled)
        odds /= odds.sum(axis=0)
        unseen = np.einsum("ij,ij->j", odds, undo)
        evidence.append(-float(np.log(unseen).sum()) - _PER_NARROWING * len(shares))
        shares.append(odds)
        reach /= _NARROWING
    trust = np.exp(np.array(evidence) - max(evidence))
    return np.einsum("r,rij->ij", trust / trust.sum(), shares).reshape(shape)
