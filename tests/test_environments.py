"""Threads, forks, interrupts, terminals and read-only installs."""

import _thread
import io
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pytest

import nearfit as nf
from nearfit import progress
from nearfit.compiler.threads import cpu_quota, run_chunks, thread_count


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


def test_ctrl_c_abandons_the_remaining_chunks(request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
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


def test_an_error_in_another_thread_reaches_the_caller():
    def work(*_):
        if threading.current_thread().name == "nearfit":
            raise MemoryError
        time.sleep(0.01)

    with pytest.raises(MemoryError):
        run_chunks(work, 1000, 1, n_jobs=2)


def test_a_thread_can_fit_after_the_main_script_has_ended():
    code = """
import threading, numpy as np, nearfit as nf
def late():
    threading.main_thread().join()
    x = np.linspace(0, 1, 50_000)
    print(round(nf.lowess(x, 2 * x, n_jobs=2).fitted[-1], 6))
threading.Thread(target=late).start()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.strip() == "2.0", done.stderr


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "150000 100000"}, 2),
        ({"cpu.max": "max 100000"}, None),
        ({"pod/cpu.max": "300000 100000", "pod/job/cpu.max": "800000 100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_a_containers_quota_is_read(files, cores, tmp_path):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": "0::/pod/job"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert cpu_quota(str(tmp_path)) == cores


def test_default_threads_keep_within_a_quota(monkeypatch):
    monkeypatch.setattr("nearfit.compiler.threads.cpu_quota", lambda: 1)
    assert [thread_count(None), thread_count(-1), thread_count(3)] == [1, 1, 3]


def test_joblibs_workers_share_the_cores(monkeypatch):
    joblib = pytest.importorskip("joblib")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    [threads] = joblib.Parallel(n_jobs=2)([joblib.delayed(thread_count)(None)])
    assert threads <= max(thread_count(None) // 2, 1)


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


PROBE = """
from nearfit.compiler.jit import compiled
from nearfit.factor import FACTOR

@compiled
def scaled(number):
    return FACTOR * number
"""
COMPILED, REUSED = (6, 1), (6, 0)


@pytest.fixture
def package(tmp_path):
    """A copy of nearfit with one more function, which is quick to compile."""
    ignore = shutil.ignore_patterns("__pycache__")
    copy = shutil.copytree(Path(nf.__file__).parent, tmp_path / "nearfit", ignore=ignore)
    (copy / "probe.py").write_text(PROBE)
    (copy / "factor.py").write_text("FACTOR = 2")
    return copy


def run_copy(package, before="", **environment):
    """The function's result, and how often compiling was announced."""
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    inherited |= {"PYTHONPATH": str(package.parent), "XDG_CACHE_HOME": str(package.parent / "home")}
    code = f"{before}\nfrom nearfit.probe import scaled\nprint(scaled(3))"
    done = subprocess.run(
        [sys.executable, "-B", "-c", code],
        env=inherited | environment,
        capture_output=True,
        text=True,
        check=True,
    )
    return int(done.stdout), done.stderr.count("is compiling")


def entries(package):
    return list(package.parent.rglob("*.code*"))


def test_cached_code_is_replaced_when_its_source_or_the_release_changes(package):
    assert run_copy(package) == COMPILED
    [first] = entries(package)
    first.with_name("0.0.1-gone.function-0-0.code").touch()
    first.with_name("left.py311.1.nbc").touch()
    (package / "factor.py").write_text("FACTOR = 5")
    assert run_copy(package) == (15, 1)
    [second] = entries(package)
    assert second != first and not list(package.rglob("*.nbc"))


def test_each_processor_keeps_its_own_code(package):
    assert run_copy(package) == run_copy(package, NUMBA_CPU_NAME="generic") == COMPILED
    assert run_copy(package) == REUSED
    assert len(entries(package)) == 2


def test_a_damaged_entry_is_a_miss_and_is_mended(package):
    run_copy(package)
    [entry] = entries(package)
    for damaged in b"", entry.read_bytes()[:-100] + bytes(100):
        entry.write_bytes(damaged)
        assert run_copy(package) == COMPILED
    assert run_copy(package) == REUSED


@pytest.mark.skipif(os.name != "posix", reason="limits on file size need POSIX")
def test_a_cache_that_takes_no_writes_is_a_miss_until_it_is_warm(package):
    no_room = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
    assert run_copy(package, no_room) == COMPILED
    assert not entries(package)
    run_copy(package)
    entries(package)[0].parent.chmod(0o555)
    assert run_copy(package, no_room) == REUSED
    entries(package)[0].parent.chmod(0o755)


def test_a_read_only_install_caches_in_the_home_folder_or_not_at_all(package):
    blocked = package / "__pycache__"
    blocked.touch()  # a file in a folder's place blocks even a user whom permissions do not
    assert run_copy(package, XDG_CACHE_HOME=str(blocked)) == COMPILED
    assert not entries(package)
    assert [run_copy(package), run_copy(package)] == [COMPILED, REUSED]


def test_other_generated_functions_still_compile():
    smooth_large()
    space = {}
    exec("def f(x): return x + 1", space)  # as sympy does, which leaves it without a module
    assert numba.njit(space["f"])(1) == 2
