"""Fits of rows that arrive a chunk at a time, and are never all in memory."""

from threading import Lock
from typing import Any, Generic, Self, TypeVar

from nearfit.api.tallies import LinearTally, SmoothTally, Tally
from nearfit.errors import InputError
from nearfit.fits.linear import LinearFit
from nearfit.fits.local import LocalFit

F = TypeVar("F")


class Stream(Generic[F]):
    """A summary that grows by ``update`` and ``merge``. It pickles, and threads may share it."""

    def __init__(self, tally: Tally) -> None:
        self._tally, self._lock = tally, Lock()

    @property
    def n_used(self) -> int:
        """The rows summed so far."""
        return self._tally.n_used

    @property
    def n_dropped(self) -> int:
        """The rows left out so far for a missing value."""
        return self._tally.n_dropped

    def update(self, x: Any, y: Any, weights: Any = None, *, data: Any = None) -> Self:
        """Add a chunk of rows, given as to any fitting function, and return this stream.

        A chunk may be empty or all missing. If it is refused, the stream is as it was.
        """
        return self._add(self._tally.of_chunk(x, y, weights, data))

    def merge(self, other: Self) -> Self:
        """Add the rows of a stream with the same settings, which is unchanged; return this one."""
        if not isinstance(other, Stream) or type(other._tally) is not type(self._tally):
            raise InputError(
                f"A {type(self).__name__} merges only with another; got {type(other).__name__}."
            )
        return self._add(other._tally)

    def fit(self) -> F:
        """The fit of all rows so far. It keeps none of them, and later updates do not change it."""
        return self._tally.fit()

    def _add(self, part: Tally) -> Self:
        with self._lock:
            self._tally = self._tally.merge(part)
        return self

    def __getstate__(self) -> Tally:
        return self._tally

    def __setstate__(self, tally: Tally) -> None:
        Stream.__init__(self, tally)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.n_used:,} rows>"


class LeastSquaresStream(Stream[LinearFit]):
    """Least squares, ridge or a polynomial, over any number of chunks in any order.

    It keeps a triangular factor with a row and a column for each coefficient, so it is as stable as
    QR. The fit has standard errors, tests and intervals, but nothing that needs the rows again:
    no residuals, leverage or robust covariances.

    Parameters
    ----------
    degree
        Fit a polynomial of this total degree, as :func:`polynomial` does.
    ridge, intercept, n_jobs
        As in :func:`least_squares`, but ``ridge`` must be a number.

    Examples
    --------
    >>> import nearfit as nf
    >>> stream = nf.LeastSquaresStream()
    >>> for x in ([0, 1], [2, 3, 4]):
    ...     stream = stream.update(x, [1 + 2 * value for value in x])
    >>> stream.fit().coef.round(6)
    array([1., 2.])
    """

    def __init__(
        self,
        *,
        degree: int | None = None,
        ridge: float = 0.0,
        intercept: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(LinearTally.start(degree, ridge, intercept, n_jobs))


class SmoothStream(Stream[LocalFit]):
    """Locally weighted regression with a fixed Gaussian bandwidth, over any number of chunks.

    It takes one to three columns, whose range need not be known, beside any 0/1, one-hot or
    constant ones. Its size follows the room that x takes up, in bandwidths, and not the number of
    rows. The fit has ``predict``, ``derivative`` and ``coefficients``, but no ``sigma`` and no
    bands. Far from all data it lowers the degree, and warns.

    Parameters
    ----------
    bandwidth
        A number, a duration such as "30d" for dates, or one for each column.
    degree, n_jobs
        As in :func:`smooth`.

    Examples
    --------
    >>> import numpy as np, nearfit as nf
    >>> left, right = np.linspace(0, 3, 300), np.linspace(3, 6, 300)
    >>> a = nf.SmoothStream(bandwidth=0.05).update(left, np.sin(left))
    >>> b = nf.SmoothStream(bandwidth=0.05).update(right, np.sin(right))
    >>> a.merge(b).fit().predict([1.57, 4.71]).round(2)
    array([ 1., -1.])
    """

    def __init__(self, bandwidth: Any, *, degree: int = 1, n_jobs: int | None = None) -> None:
        super().__init__(SmoothTally.start(bandwidth, degree, n_jobs))
