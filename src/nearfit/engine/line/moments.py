"""Takes the moments in compiled code, by whichever sums suit each chunk of queries."""

from typing import NamedTuple

import numpy as np

from nearfit.compiler.threads import run_chunks
from nearfit.engine.interface import UNSOLVED, LocalFits, Request, put_fits, take_fits
from nearfit.engine.kernels import Kernel
from nearfit.engine.line.edges import Slides, plan_slides
from nearfit.engine.line.slides import fit_slides
from nearfit.engine.line.sums import fit_runs
from nearfit.engine.line.tree import Tree
from nearfit.engine.line.windows import plan_runs
from nearfit.model import Floats, Ints

_MOST_UNTHREADED = 4096  # queries that would not repay a second thread
_LEAST_CHUNK, _MOST_CHUNK = 640, 32768  # queries: enough to share sums, few enough to heed Ctrl-C
_SLIDING_SPEED = 4  # times that of other sums, so its least chunk is that much longer
_FEWEST_TO_SLIDE = 64  # sites in a window; fewer are summed sooner one by one

# By a chunk's first query, its sweep, and whether the tree has blocks.
Plans = dict[tuple[int, float, bool], Slides | Ints]


class Moments(NamedTuple):
    tree: Tree
    kernel: Kernel
    period: float
    request: Request
    sweep: float  # as from ``widest_sweep``

    def fit(
        self, queries: Floats, sizes: Floats, plans: Plans, fits: LocalFits, n_jobs: int | None
    ) -> bool:
        """Return whether any query is left UNSOLVED. Plans are kept for the next pass."""
        count, least = len(queries), _LEAST_CHUNK * (_SLIDING_SPEED if self.sweep else 1)
        chunk = min(max(count // 16 + 1, least), _MOST_CHUNK)
        chunk = max(count, 1) if count <= max(_MOST_UNTHREADED, 3 * least) else chunk

        def work(start: int, stop: int) -> int:
            key = start, self.sweep, len(self.tree.weights) > 0
            if key not in plans:
                plans[key] = self._plan(queries[start:stop], sizes[start:stop], self.sweep)
            unsolved = self._follow(plans[key], queries, sizes, start, fits)
            if unsolved and isinstance(plans[key], Slides):
                # Stand-ins keep a digit or two more, and are far quicker than the QR fallback.
                failed = start + np.flatnonzero(fits.degree[start:stop] == UNSOLVED)
                some, again = (queries[failed], sizes[failed]), take_fits(fits, failed)
                unsolved = self._follow(self._plan(*some, 0.0), *some, 0, again)
                put_fits(fits, failed, again)
            return unsolved

        return any(run_chunks(work, count, chunk, n_jobs))

    def _plan(self, queries: Floats, sizes: Floats, sweep: float) -> Slides | Ints:
        """Runs are copied, which frees the room for a run per query."""
        windows = self.tree.sites, queries, sizes, self.kernel, self.period
        if sweep and _usual_count(self.tree.sites, queries, sizes) >= _FEWEST_TO_SLIDE:
            runs, edges, farthest = plan_slides(*windows, sweep)
            return Slides(runs.copy(), edges, farthest)
        return plan_runs(*windows, len(self.tree.weights) > 0).copy()

    def _follow(
        self, plan: Slides | Ints, queries: Floats, sizes: Floats, start: int, fits: LocalFits
    ) -> int:
        tree, kernel, period, request, _ = self
        if isinstance(plan, Slides):
            return fit_slides(tree, queries, sizes, plan, start, kernel, request, fits)
        return fit_runs(tree, queries, sizes, plan, start, kernel, period, request, fits, True)


def _usual_count(sites: Floats, queries: Floats, sizes: Floats) -> float:
    """The mean number of sites in a few of the windows."""
    few = slice(len(queries) // 16, None, len(queries) // 8 + 1)
    x, size = queries[few], sizes[few]
    counts = (sites.searchsorted(x + size) - sites.searchsorted(x - size)).tolist()
    return sum(counts) / max(len(counts), 1)
