"""A periodic fit is drawn on one cycle."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import nearfit as nf


@pytest.mark.parametrize("size", [{}, {"bandwidth": 0.03}])
def test_many_cycles_are_folded_unless_a_range_is_asked_for(size, rng):
    t, period = rng.uniform(-50, 900, 200), 0.5668
    fit = nf.smooth(
        t, np.sin(2 * np.pi * t / period) + rng.normal(0, 0.05, 200), period=period, **size
    )
    ax = fit.plot(Figure())
    x, y = ax.lines[0].get_data()
    assert (x.min(), x.max()) == (0, period)
    assert_allclose(y, np.sin(2 * np.pi * x / period), atol=0.15)
    assert_allclose(ax.collections[0].get_offsets()[:, 0], t % period)
    assert ax.get_xlabel() == "x, folded onto one cycle of 0.5668"
    assert fit.plot(Figure(), x=[0, 3]).lines[0].get_xdata().max() == 3


def test_dates_in_groups_share_their_cycle(rng):
    days, y = np.datetime64("2001-01-01") + np.arange(2000), rng.normal(size=2000)
    y[5] = np.nan
    fit = nf.smooth(days, y, period="1y", bandwidth="30d", by=np.arange(2000) // 1000)
    first, second = (line.get_xdata() for line in fit.plot(Figure()).lines)
    assert (first.min(), first.max()) == (second.min(), second.max())
    assert np.ptp(first) == pytest.approx(365.25)


def test_a_single_cycle_keeps_its_place():
    angle = np.linspace(-3, 3, 50)
    ax = nf.smooth(angle, np.sin(angle), period=2 * np.pi, bandwidth=0.3).plot(Figure())
    assert ax.lines[0].get_xdata().min() == -3
