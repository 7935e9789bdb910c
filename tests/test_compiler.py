"""The vectors, and each use of Numba's internals that they and the decorators rest on."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

import nearfit
from nearfit.compiler import intrinsics, jit, lanes  # noqa: F401  (it teaches Numba the lanes)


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


def test_a_square_is_transposed_and_its_lanes_counted(rng):
    @numba.njit
    def turn(square, out):
        load = lanes.load
        top = load(square, (0, 0)), load(square, (1, 0)), load(square, (2, 0)), load(square, (3, 0))
        end = load(square, (4, 0)), load(square, (5, 0)), load(square, (6, 0)), load(square, (7, 0))
        for row, column in enumerate(lanes.transposed(top + end)):
            lanes.store(out, (row, 0), column)
        return lanes.true_lanes(top[0] > 0.0)

    square, out = rng.normal(size=(8, 8)), np.empty((8, 8))
    assert turn(square, out) == np.count_nonzero(square[0] > 0)
    np.testing.assert_array_equal(out, square.T)


def test_one_file_reaches_into_numba():
    private = re.compile(r"numba\.core|cgutils|\b_nrt\b|\.nrt\b|make_array|\._cache\b")
    files = Path(nearfit.__file__).parent.rglob("*.py")
    assert [file.name for file in files if private.search(file.read_text("utf-8"))] == [
        "internals.py"
    ]


def test_constant_arguments_share_one_version_of_a_helper():
    double = jit.helper(lambda number: 2 * number)
    assert numba.njit(lambda: double(1) + double(20))() == 42
    assert len(double.dispatcher.signatures) == 1


def test_only_helpers_that_say_so_can_allocate():
    allowed, barred = jit.allocating(lambda: np.ones(3)), jit.helper(lambda: np.ones(3))
    assert numba.njit(lambda: allowed().sum())() == 3
    with pytest.raises(Exception, match=r"NRT|returning of array"):
        numba.njit(lambda: barred().sum())()


def test_scratch_is_an_aligned_array():
    array = numba.njit(lambda: lanes.scratch((2, 3, 5)))()
    assert (array.shape, array.strides, array.ctypes.data % 64) == ((2, 3, 5), (120, 40, 8), 0)


def test_registers_start_at_zero_each_time():
    @numba.njit
    def add_up(values):
        found = 0.0
        for _ in range(2):
            sums = lanes.registers(2)
            lanes.store(sums, (1, 0), lanes.load(sums, (1, 0)) + lanes.load(values, 0))
            found += sums[0, 7] + sums[1, 7]
        return found

    assert add_up(np.arange(8.0)) == 14


def test_prefetching_past_the_end_changes_nothing():
    @numba.njit
    def has_negative(values):
        lanes.prefetch(values, len(values))
        return lanes.any_lane(lanes.load(values, 0) < 0.0)

    assert has_negative(6.5 - np.arange(8)) and not has_negative(np.arange(8.0))


def test_bounds_checks_cover_the_last_lane():
    code = """
import numba, numpy as np
from nearfit.compiler import intrinsics, lanes
total = numba.njit(lambda values, start: lanes.total(lanes.load(values, start)))
print(total(np.ones(9), 1))
total(np.ones(9), 2)
"""
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    done = subprocess.run([sys.executable, "-c", code], env=checked, capture_output=True, text=True)
    assert done.stdout.strip() == "8.0" and "IndexError" in done.stderr
