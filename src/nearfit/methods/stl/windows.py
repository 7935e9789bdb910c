"""Tricube fits of degree 0 or 1 in given windows: written out if they are few, else by the engine.

A fit is NaN where its window has no weight.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nearfit.model import Floats, Ints
from nearfit.smoothing.cleveland import tricube

Smooth = Callable[[Floats], Floats]  # of one or more series, along the last axis

_MOST_WRITTEN_OUT = 250_000  # weights; more would repay loading the compiled engine


class Windows(NamedTuple):
    sites: Floats  # sorted
    queries: Floats  # sorted
    radii: Floats
    first: Ints  # the first site of each
    width: int  # the most sites in any
    least_sd: Floats  # take the weighted mean where x has at most this sd


def local_fits(
    windows: Windows, degree: int, n_jobs: int | None
) -> Callable[[Floats | None], Smooth]:
    """From the weights of the sites, a way to smooth values there."""
    if len(windows.queries) * windows.width <= _MOST_WRITTEN_OUT:
        return _written_out(windows, degree)
    return _by_engine(windows, degree, n_jobs)


def _written_out(windows: Windows, degree: int) -> Callable[[Floats | None], Smooth]:
    sites, queries, radii, first, width, least_sd = windows
    members = np.minimum(first, len(sites) - width) + np.arange(width)[:, None]
    offsets = sites.take(members) - queries
    kernel = tricube(abs(offsets) / radii)

    def weighted(weights: Floats | None) -> Smooth:
        shares = kernel if weights is None else kernel * weights.take(members)
        total = shares.sum(axis=0)
        shares = shares / np.where(total > 0, total, np.nan)
        if degree:
            mean = np.einsum("ki,ki->i", shares, offsets)
            centred = offsets - mean
            tilt = shares * centred
            variance = np.einsum("ki,ki->i", tilt, centred)
            shares -= tilt * (mean / np.where(variance > least_sd**2, variance, np.inf))
        return lambda y: np.einsum("ki,...ki->...i", shares, y.take(members, axis=-1))

    return weighted


def _by_engine(
    windows: Windows, degree: int, n_jobs: int | None
) -> Callable[[Floats | None], Smooth]:
    from nearfit.engine.interface import Window, ask, stack_channels
    from nearfit.engine.line.engine import LineEngine

    sites, queries, radii, _, _, least_sd = windows
    engine = LineEngine(sites, Window("lowess"), n_jobs)
    parts = {sd: least_sd == sd for sd in {float(least_sd.min()), float(least_sd.max())}}
    places = {sd: engine.place_sorted(queries[own], radii[own]) for sd, own in parts.items()}

    def weighted(weights: Floats | None) -> Smooth:
        def smooth(y: Floats) -> Floats:
            series = y.reshape(-1, len(sites))
            request = ask(1, degree)._replace(responses=len(series))
            prior = np.ones(len(sites)) if weights is None else weights
            sums = engine.load(stack_channels(prior, series), request)
            values = np.empty((len(series), len(queries)))
            for sd, own in parts.items():
                fits = engine.fit(places[sd], sums, request._replace(least_sd=sd))
                for row, estimate in zip(values, fits.estimate[0], strict=True):
                    row[own] = estimate
            return values.reshape(*y.shape[:-1], -1)

        return smooth

    return weighted
