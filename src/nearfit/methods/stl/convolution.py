"""Moving sums along the last axis, kept only where the whole kernel lies on the values."""

import numpy as np

from nearfit.model import Floats

_MOST_SHIFTED = 32  # taps that are quicker added one at a time, if they are far apart
_MOST_DIRECT = 128  # beyond so many taps, Fourier transforms are quicker
_BLOCK_PER_TAP = 4  # longer transforms waste less on their overlap, but leave the cache


def convolve(values: Floats, taps: Floats, spacing: int = 1) -> Floats:
    """With symmetric taps that lie ``spacing`` apart."""
    reach = (len(taps) - 1) * spacing
    count = values.shape[-1] - reach
    if spacing > 1:
        if len(taps) <= _MOST_SHIFTED:
            shape, step = (*values.shape[:-1], len(taps), count), values.strides[-1]
            strides = (*values.strides[:-1], spacing * step, step)
            shifted = np.lib.stride_tricks.as_strided(values, shape, strides, writeable=False)
            return np.einsum("k,...ki->...i", taps, shifted)
        taps = np.pad(taps[:, None], ((0, 0), (0, spacing - 1))).ravel()[: reach + 1]
    flat = values.ravel()  # sums that straddle two series are then cut off
    if len(taps) <= _MOST_DIRECT:
        sums = np.correlate(flat, taps, "full")[reach:]
    else:
        sums = _by_transforms(flat, taps)
    return sums.reshape(values.shape)[..., :count]


def moving_average(values: Floats, length: int) -> Floats:
    totals = values.cumsum(axis=-1)
    sums = totals[..., length - 1 :].copy()
    sums[..., 1:] -= totals[..., :-length]
    sums /= length
    return sums


def _by_transforms(values: Floats, taps: Floats) -> Floats:
    """Overlap-save: the sum that starts at each value, with zeros beyond the last."""
    size = 1 << (_BLOCK_PER_TAP * len(taps)).bit_length()
    kept = size - len(taps) + 1
    padded = np.pad(values, (0, size))
    blocks = np.lib.stride_tricks.sliding_window_view(padded, size)[: len(values) : kept]
    spectra = np.fft.rfft(blocks)
    spectra *= np.fft.rfft(taps, size)
    return np.fft.irfft(spectra)[:, -kept:].ravel()[: len(values)]
