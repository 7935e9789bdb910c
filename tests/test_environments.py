"""Threads, forks, interrupts, terminals and read-only installs."""

import _thread
import io
import multiprocessing
import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import nearfit as nf
from nearfit import progress
from nearfit.compiler.threads import run_chunks


def smooth_large(seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=20_000)
    return nf.lowess(x, x + rng.normal(size=x.size), span=0.2)


def band_of_large():
    return smooth_large().interval([0.5]).upper[0]


def test_threads_can_fit_and_share_a_fit_at_once():
    shared, expected = smooth_large(), band_of_large()
    jobs = [band_of_large, lambda: shared.interval([0.5]).upper[0]] * 4
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda job: job(), jobs)) == [expected] * 8


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this platform has no fork")
@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_fits_work_after_a_fork():
    expected = band_of_large()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(band_of_large).get(timeout=120) == expected


def test_ctrl_c_abandons_the_remaining_chunks():
    done = []

    def work(start, _stop):
        done.append(start)
        if start == 3:
            _thread.interrupt_main()
        time.sleep(0.01)

    with pytest.raises(KeyboardInterrupt):
        run_chunks(work, 1000, 1, n_jobs=2)
    assert len(done) < 500
    assert not any(thread.name.startswith("nearfit") for thread in threading.enumerate())


@pytest.mark.parametrize(
    ("terminal", "seconds", "shown"), [(True, 1, True), (False, 1, False), (True, 0.1, False)]
)
def test_a_bar_shows_for_slow_work_on_a_terminal(terminal, seconds, shown, monkeypatch):
    screen, clock = io.StringIO(), [0.0]
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "monotonic", lambda: clock[0])
    run_chunks(lambda *_: clock.append(clock.pop() + seconds), 10, 1, n_jobs=1)
    assert ("Fitting" in screen.getvalue()) == shown


MEDIAN = """
import numpy as np
from nearfit.smoothing.reweighting import reweight
weights = np.empty(3)
reweight(np.array([1.0, 2, 3]), np.zeros(3), np.ones(3), False, np.empty(0), weights)
print(round(weights[1], 4))
"""


def run_copy(folder, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    done = subprocess.run(
        [sys.executable, "-B", "-c", MEDIAN],
        env=inherited | {"PYTHONPATH": str(folder)} | environment,
        capture_output=True,
        text=True,
        check=True,
    )
    return float(done.stdout), done.stderr.count("is compiling")


@pytest.fixture
def package_copy(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(nf.__file__).parent, tmp_path / "nearfit", ignore=ignore)


def test_cached_code_is_reused_until_a_module_it_imports_changes(package_copy):
    assert run_copy(package_copy.parent) == (0.9452, 1)
    assert run_copy(package_copy.parent) == (0.9452, 0)
    helper = package_copy / "local" / "rank.py"
    helper.write_text(helper.read_text().replace("return upper", "return 0.5 * upper"))
    assert run_copy(package_copy.parent) == (0.7901, 1)


def test_it_runs_with_no_folder_to_cache_in(package_copy):
    # A file in a folder's place blocks even a user whom permissions do not.
    blocked = package_copy / "local" / "__pycache__"
    blocked.touch()
    nowhere = {"HOME": str(blocked), "XDG_CACHE_HOME": str(blocked)}
    assert run_copy(package_copy.parent, **nowhere) == (0.9452, 1)
    assert not list(package_copy.parent.rglob("*.nbi"))
