"""One-sided windows, against the textbook fit to the rows so far."""

import numpy as np
import oracle
import pytest

from nearfit.engine.interface import LOST, ask
from nearfit.engine.sizes import just_before, past_window
from nearfit.smoothing.smoother import Smoother


def smoothed(x, y, queries, degree, kernel, **size):
    smoother = Smoother(x[:, None], None, past_window(kernel, **size), ask(1, degree), None)
    return smoother.smooth([y[smoother.order]], at=smoother.place(queries[:, None]))


@pytest.mark.parametrize("shape", oracle.SHAPES)
@pytest.mark.parametrize("kernel", oracle.KERNELS)
def test_a_past_window_fits_the_rows_so_far(shape, kernel, rng):
    x = oracle.draw_x(shape, 3000, rng)
    y = np.sin(x - x.min()) + rng.normal(size=x.size)
    queries = np.concatenate([x[:20], np.quantile(x, [0.3, 0.6, 0.9]) + 1e-3])
    sizes = {"span": 0.1}, {"span": 0.7}, {"bandwidth": 0.4}, {"bandwidth": 6.0}
    for size, degree in zip(sizes, (0, 2, 1, 1), strict=True):
        everywhere = np.concatenate([queries, x])  # so that runs of queries share their sums
        found = smoothed(x, y, everywhere, degree, kernel, **size).estimate[0, 0]
        options = {"degree": degree, "kernel": kernel, **size}
        expected = np.array(
            [oracle.predict(x[x <= q], y[x <= q], [q], **options)[0] for q in queries]
        )
        is_sound = np.isfinite(expected)
        assert is_sound.mean() >= 0.7
        assert np.isfinite(found).all()
        np.testing.assert_allclose(found[:23][is_sound], expected[is_sound], atol=1e-8)


@pytest.mark.parametrize(
    ("kernel", "size"),
    [
        ("gaussian", {"bandwidth": 1e-3}),
        ("tricube", {"span": 0.1}),
        ("uniform", {"bandwidth": 0.01}),
    ],
)
def test_an_empty_window_takes_the_latest_rows_and_never_the_next(kernel, size):
    x, y = np.array([0.0, 1.0, 1.0, 5.0]), np.array([1.0, 2.0, 4.0, 100.0])
    fits = smoothed(x, y, np.array([-1.0, 0.0, 0.9, 4.9, 5.0]), 0, kernel, **size)
    np.testing.assert_allclose(fits.estimate[0, 0], [np.nan, 1, 1, 3, 100])
    assert fits.degree[0] == LOST
    forecasts = smoothed(x, y, just_before(x), 0, kernel, **size).estimate[0, 0]
    np.testing.assert_allclose(forecasts, [np.nan, 1, 1, 3])
