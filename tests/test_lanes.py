import numba
import numpy as np

from nearfit.compiler import lanes


@numba.njit
def exponentials(x, out):
    for i in range(0, x.size, lanes.WIDTH):
        lanes.store(out, i, lanes.exp(lanes.load(x, i)))


@numba.njit
def clipped_sum(table, row):
    values = lanes.load(table, (row, 1))
    values *= 2
    return lanes.total(lanes.minimum(lanes.sqrt(lanes.absolute(1.0 - values)) / 3, 1.0))


def test_exp_matches_numpy_to_rounding(rng):
    x = np.concatenate([rng.uniform(-699, 700, 8000), rng.normal(size=8000)])
    out = np.empty_like(x)
    exponentials(x, out)
    np.testing.assert_allclose(out, np.exp(x), rtol=6e-16)


def test_exp_underflows_to_zero():
    out = np.ones(8)
    exponentials(np.array([-701, -1e3, -1e9, -1e18, -1e100, -1e300, -np.inf, -745]), out)
    assert not out.any()


def test_arithmetic_mixes_lanes_and_numbers(rng):
    table = 5 * rng.normal(size=(3, 10))
    expected = np.minimum(np.sqrt(abs(1 - 2 * table[2, 1:9])) / 3, 1).sum()
    np.testing.assert_allclose(clipped_sum(table, 2), expected, rtol=1e-14)
