"""The engine for x with flags, or with columns that repeat others.

It gives the values of the engine for several columns, from engines on the free columns alone: one
for each cell of the flags. Derivatives, and windows that it cannot settle, go to that engine.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from nearfit.engine.columns import Columns, cells_of
from nearfit.engine.interface import (
    UNSOLVED,
    Engine,
    LocalFits,
    Request,
    Window,
    answers,
    ask,
    empty_fits,
    put_fits,
)
from nearfit.engine.kernels import KERNELS
from nearfit.engine.line.engine import LineEngine
from nearfit.engine.space.engine import SpaceEngine
from nearfit.engine.space.mixing import APART, LEAK, MOST_CELLS, mixture
from nearfit.engine.terms import term_count
from nearfit.lazy import lazy
from nearfit.model import Floats, Ints

_MOMENTS_AT_A_TIME = 1 << 21


class Memo(dict[Any, Any]):
    """Queries or channels, with what each engine has made of them so far."""

    def __init__(self, given: Any) -> None:
        self.given = given

    def made(self, key: Any, make: Callable[[], Any]) -> Any:
        return self[key] if key in self else self.setdefault(key, make())


class CellEngine:
    line = None

    def __init__(self, x: Floats, window: Window, columns: Columns, n_jobs: int | None) -> None:
        self.window, self._x, self._columns, self._n_jobs = window, x, columns, n_jobs
        self.order = np.arange(len(x))
        self._scale = np.array(window.scale or (1.0,) * x.shape[1])
        self._ends = np.array([(x[:, flag].min(), x[:, flag].max()) for flag in columns.flags])
        self._cells = self._split(x, self.order)
        corners = x[[rows[0] for rows in self._cells.values()]][:, columns.flags]
        self._corners = dict(zip(self._cells, corners / self._scale[columns.flags], strict=True))
        is_fixed = window.kernel == "gaussian" and window.size and not window.neighbours
        self._can_mix = bool(is_fixed) and len(self._cells) <= MOST_CELLS and len(columns.free) <= 5
        self._parts: Memo = Memo(None)

    def quick_share(self, request: Request) -> float:
        if len(self._cells) > 1 and not self._can_mix:
            return self._whole.quick_share(request)
        largest = max(self._cells, key=lambda cell: len(self._cells[cell]))
        return self._part(largest)[0].quick_share(self._for_free_columns(request))

    def place(self, queries: Floats | None) -> Memo:
        return Memo(queries)

    def radii(self, places: Memo) -> Floats:
        return self._whole.radii(self._whole_places(places))

    def load(self, channels: Floats, request: Request) -> Memo:
        sums = Memo(channels)
        sums["request"] = request
        return sums

    def fit(self, places: Memo, sums: Memo, request: Request) -> LocalFits:
        if request.asked["term"].any():
            return self._whole.fit(self._whole_places(places), self._whole_sums(sums), request)
        queries = self._x if places.given is None else places.given
        fits, degree = empty_fits(request, len(sums.given), len(queries)), _degree(request)
        fits.degree.fill(UNSOLVED)
        groups = (
            self._cells
            if places.given is None
            else places.made("cells", lambda: self._known(queries))
        )
        for cell, chosen in groups.items():
            if self._can_mix and self._gap(cell) < APART * self.window.size:
                self._fit_across(cell, chosen, places, sums, request, fits)
            elif len(self._cells[cell]) >= self.window.neighbours:
                self._fit_within(cell, chosen, places, sums, request, fits)
        if (fits.degree == UNSOLVED).any():
            known = np.concatenate([*groups.values(), np.empty(0, np.int64)])
            self._fit_whole(known, queries, sums, self._without_dependent_terms(request), fits)
            self._fit_whole(np.arange(len(queries)), queries, sums, request, fits)
        if self._columns.copies and degree:  # their own terms are undetermined
            np.minimum(fits.degree, 0, out=fits.degree)
        return fits

    def _fit_within(
        self, cell: Any, chosen: Ints, places: Memo, sums: Memo, request: Request, fits: LocalFits
    ) -> None:
        """Keep the fits of windows that no other cell reaches into."""
        (engine, rows), gap, inner = (
            self._part(cell),
            self._gap(cell),
            self._for_free_columns(request),
        )
        at = None if places.given is None else self._inner(places.given[chosen])
        windows = places.made(cell, lambda: engine.place(at))
        is_gaussian, is_kept = self.window.kernel == "gaussian", np.asarray(True)
        if gap < np.inf:
            sizes = (
                engine.radii(windows) / self._frame[1]
                if self.window.neighbours
                else self.window.size
            )
            is_kept = np.asarray(
                sizes * (APART if is_gaussian else KERNELS[self.window.kernel].reach) < gap
            )
            if not is_kept.any():
                return
        found = engine.fit(windows, self._sums(cell, sums, inner), inner)
        if gap < np.inf:
            is_kept = is_kept & (found.degree == _degree(request))
            if is_gaussian:
                with np.errstate(over="ignore", divide="ignore"):
                    faint = np.exp(-0.5 * np.square(np.divide(gap, sizes))) * sums.given[0].sum()
                is_kept &= faint * found.influence.max(axis=0) < LEAK
            found.degree[~is_kept] = UNSOLVED
        put_fits(fits, rows if at is None else chosen, found)

    def _fit_across(
        self, cell: Any, chosen: Ints, places: Memo, sums: Memo, request: Request, fits: LocalFits
    ) -> None:
        inner, columns = self._for_free_columns(request), len(self._columns.free)
        raw, degree = inner._replace(asked=answers([])), _degree(request)
        offsets = (np.array([*self._corners.values()]) - self._corners[cell]) / self.window.size
        mixed = self._parts.made(
            ("mixture", cell, degree), lambda: mixture(offsets, columns, degree)
        )
        if places.given is None:
            chosen = self._part(cell)[1]
        points = self._inner(
            (self._x if places.given is None else places.given).take(chosen, axis=0)
        )
        each = len(self._cells) * term_count(columns, 2 * degree) + len(mixed.monomial)
        step = _MOMENTS_AT_A_TIME // (each * (len(sums.given) + 1)) + 4096
        for start in range(0, len(chosen), step):
            some, moments = points[start : start + step], []
            for other in self._cells:
                engine = self._part(other)[0]
                moments.append(
                    engine.fit(engine.place(some), self._sums(other, sums, inner), raw).estimate
                )
            put_fits(fits, chosen[start : start + step], mixed.fit(np.array(moments), request))

    def _fit_whole(
        self, among: Ints, queries: Floats, sums: Memo, request: Request, fits: LocalFits
    ) -> None:
        if len(left := among[fits.degree[among] == UNSOLVED]):
            found = self._whole.fit(
                self._whole.place(queries[left]), self._whole_sums(sums), request
            )
            put_fits(fits, left, found)

    def _split(self, x: Floats, rows: Ints) -> dict[tuple[int, ...], Ints]:
        codes = np.empty((len(self._ends), len(rows)), np.int64)
        for code, flag, (_, high) in zip(codes, self._columns.flags, self._ends, strict=True):
            code[:] = x[rows, flag] == high
        return {cell: rows[some] for cell, some in cells_of(codes, [2] * len(codes))}

    def _known(self, queries: Floats) -> dict[tuple[int, ...], Ints]:
        """The queries in each cell, less those that lie off the space of the rows."""
        is_known = np.ones(len(queries), bool)
        for flag, (low, high) in zip(self._columns.flags, self._ends, strict=True):
            is_known &= (queries[:, flag] == low) | (queries[:, flag] == high)
        for copy in self._columns.copies:
            is_known &= copy.holds(queries)
        groups = self._split(queries, np.flatnonzero(is_known))
        return {cell: chosen for cell, chosen in groups.items() if cell in self._cells}

    def _gap(self, cell: Any) -> float:
        """The distance to the nearest other cell."""
        others = [corner for other, corner in self._corners.items() if other != cell]
        return (
            float(np.hypot.reduce(abs(others - self._corners[cell]), axis=1).min())
            if others
            else np.inf
        )

    @lazy
    def _frame(self) -> tuple[Floats | None, float]:
        """A map under which distances in the free columns count the copies too, and its unit."""
        free, scale = self._columns.free, self._scale
        rows = [
            copy.slopes[free] / scale[copy.column] * scale[free] for copy in self._columns.copies
        ]
        turn = np.linalg.qr(np.vstack([np.eye(len(free)), *rows])).R.T
        if len(free) == 1:
            return None, float(scale[free[0]] / abs(turn[0, 0]))
        return turn if np.any(rows) else None, 1.0

    def _inner(self, x: Floats) -> Floats:
        free, turn = self._columns.free, self._frame[0]
        if turn is None:
            return x.take(free, axis=1) / self._binary_scale
        return np.einsum("nc,cd->nd", (x[:, free] - self._x[0, free]) / self._scale[free], turn)

    @lazy
    def _binary_scale(self) -> Floats:
        """Keeps moments in several columns finite, and rounds nothing."""
        scale = self._scale[self._columns.free]
        return np.ldexp(1.0, np.frexp(scale)[1]) if len(scale) > 1 else np.ones(1)

    def _part(self, cell: Any) -> tuple[Engine, Ints]:
        """A cell's engine, and its rows in that engine's order."""

        def make() -> tuple[Engine, Ints]:
            engine: Engine
            rows, (turn, unit) = self._cells[cell], self._frame
            x, window = self._inner(self._x.take(rows, axis=0)), self.window._replace(scale=())
            if x.shape[1] == 1:
                engine = LineEngine(x[:, 0], window._replace(size=window.size * unit), self._n_jobs)
            else:
                scale = self._scale[self._columns.free] / self._binary_scale
                window = window._replace(scale=tuple(scale.tolist())) if turn is None else window
                engine = SpaceEngine(x, window, self._n_jobs)
            return engine, rows[engine.order]

        return self._parts.made(cell, make)

    def _sums(self, cell: Any, sums: Memo, request: Request) -> Any:
        engine, rows = self._part(cell)
        key = cell, _degree(request)
        return sums.made(key, lambda: engine.load(sums.given.take(rows, axis=1), request))

    @lazy
    def _whole(self) -> SpaceEngine:
        return SpaceEngine(self._x, self.window, self._n_jobs)

    def _whole_places(self, places: Memo) -> Any:
        return places.made("whole", lambda: self._whole.place(places.given))

    def _whole_sums(self, sums: Memo) -> Any:
        return sums.made("whole", lambda: self._whole.load(sums.given, sums["request"]))

    def _for_free_columns(self, request: Request) -> Request:
        return _with_powers(request, ask(len(self._columns.free), _degree(request)).powers)

    def _without_dependent_terms(self, request: Request) -> Request:
        """Those of copies, of the square of a flag, and of the last column of a one-hot set."""
        flags, powers = self._columns.flags, request.powers
        spare = [copy.column for copy in self._columns.copies]
        spare += [flags[place] for place in _dependent(tuple(self._cells))]
        is_kept = ~powers[:, spare].any(axis=1) & (powers[:, flags] <= 1).all(axis=1)
        return _with_powers(request, powers[is_kept])


def _dependent(cells: tuple[tuple[int, ...], ...]) -> list[int]:
    table = np.column_stack([np.ones(len(cells)), cells])
    ranks = [np.linalg.matrix_rank(table[:, :stop]) for stop in range(1, table.shape[1] + 1)]
    return np.flatnonzero(np.diff(ranks) == 0).tolist()


def _degree(request: Request) -> int:
    return int(request.powers[-1].sum())


def _with_powers(request: Request, powers: Ints) -> Request:
    """The same values, each from all the new terms up to its degree."""
    tops = request.powers.sum(axis=1)[request.asked["leading"] - 1]
    leading = powers.sum(axis=1).searchsorted(tops, "right").tolist()
    return request._replace(powers=powers, asked=answers((0, count) for count in leading))
