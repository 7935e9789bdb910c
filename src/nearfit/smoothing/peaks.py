"""Cleveland's policy, mended where it would reject a whole window.

In a narrow window, a sharp peak leaves residuals far above the noise, and a spike drags its
neighbours' residuals up with its own. The bisquare rejects them all, so the peak is cut off and
the spike stays. The sign of either is a run of rejected rows.
"""

import numpy as np

from nearfit.engine.interface import ask
from nearfit.lazy import lazy
from nearfit.model import Floats
from nearfit.smoothing.reweighting import Working
from nearfit.smoothing.robust import REJECTED_RUN, Robust

_VOTERS = 5  # sites in the running median that removes spikes
_BIASES_TO_ZERO_WEIGHT = 12.0  # spares features as wide as the window, and no run half as wide


class PeakKeeping(Robust):
    def working(self, fitted: Floats) -> Working | None:
        working, line = super().working(fitted), self._smoother.engine.line
        if working is None or line is None or len(line.sites) < 2 * _VOTERS:
            return working
        site = line.site_of_row
        by_site = self.robustness if site is None else np.bincount(site, self.robustness)
        rejected = np.flatnonzero(by_site == 0)
        if not (rejected[REJECTED_RUN - 1 :] - rejected[: 1 - REJECTED_RUN] < REJECTED_RUN).any():
            return working
        self.robustness = np.maximum(self.robustness, self._vouched)
        return Working(self._y, self._smoother.prior * self.robustness)

    @lazy
    def _vouched(self) -> Floats:
        """Weights for residuals from a fit without spikes, judged by that fit's own bias."""
        from scipy.ndimage import median_filter

        smoother, y, line = self._smoother, self._y, self._smoother.engine.line
        assert line is not None
        site = np.arange(len(y)) if line.site_of_row is None else line.site_of_row
        means = np.bincount(site, smoother.prior * y) / np.bincount(site, smoother.prior)
        level = median_filter(means, _VOTERS, mode="wrap" if smoother.window.period else "mirror")
        fitted = smoother.smooth([level[site]]).estimate[0, 0]
        bias = smoother.smooth([level[site] - fitted]).estimate[0, 0]  # as in Tukey's twicing
        [[usual]] = smoother.smooth([abs(bias)], request=ask(1, 0)).estimate
        limit, sizes = _BIASES_TO_ZERO_WEIGHT * usual, abs(y - fitted)
        return (1 - np.divide(sizes, limit, out=np.ones(len(y)), where=sizes < limit) ** 2) ** 2
