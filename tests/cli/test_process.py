"""The command as a process of its own: its imports, pipes and signals."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from subprocess import PIPE

import pytest

NEARFIT = [sys.executable, "-m", "nearfit"]
FIT = ["--x", "x", "--y", "y", "-q", "-o", "-"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")


def imported_by(*words):
    command = [sys.executable, "-X", "importtime", *NEARFIT[1:], *words]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}


def test_help_imports_nothing_heavy():
    modules = imported_by("smooth", "--help")
    assert "nearfit" in modules
    assert not modules & {"numpy", "scipy", "numba", "duckdb", "matplotlib"}


def test_a_fit_needs_no_dataframe_library(data):
    modules = imported_by("fit", "data.csv", "--y", "y", "--x", "date", "site", "--grid", "3")
    assert "duckdb" in modules
    assert not modules & {"pandas", "polars", "pyarrow", "matplotlib"}


def test_standard_input(run, data):
    piped = subprocess.run(
        [*NEARFIT, "fit", "-", *FIT], input=Path("data.csv").read_bytes(), stdout=PIPE
    )
    assert piped.stdout.decode() == run("fit data.csv", *FIT).out != ""


@posix
def test_a_closed_pipe_is_quiet_and_files_are_still_written(write):
    write("x,y\n" + "1,2\n2,3\n" * 20_000)
    command = [*NEARFIT, "fit", "t.csv", *FIT, "--save", "m"]
    with subprocess.Popen(command, stdout=PIPE, stderr=PIPE) as process:
        assert process.stdout.readline() == b"x,y,fitted\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
    assert Path("m").exists()


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_being_stopped_is_quiet_and_leaves_nothing(name):
    stop = signal.Signals[name]
    environment = os.environ | {"TMPDIR": os.getcwd()}
    with subprocess.Popen(
        [*NEARFIT, "fit", "-", *FIT],
        stdin=PIPE,
        stderr=PIPE,
        env=environment,
        preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL),  # shells may ignore it
    ) as process:
        while process.poll() is None and not list(Path().glob("*/piped")):
            time.sleep(0.02)
        process.send_signal(stop)
        assert (process.stderr.read(), process.wait()) == (b"", 128 + stop)
    assert not os.listdir()


def test_a_plot_ignores_the_backend_of_a_notebook(data):
    environment = os.environ | {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
    subprocess.run(
        [*NEARFIT, "fit", "data.csv", *FIT[:5], "--plot", "a.png"], env=environment, check=True
    )
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")
