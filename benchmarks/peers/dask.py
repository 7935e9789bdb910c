"""Dask's own least squares, by a tall-and-skinny QR."""

import dask.array as da


def least_squares(x, y):
    """The coefficients of x's columns, with no intercept."""
    return da.linalg.lstsq(x, y)[0].compute()
