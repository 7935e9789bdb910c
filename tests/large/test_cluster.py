"""A real cluster of two worker processes on loopback."""

import json
import os
import signal
import time
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster
from large.test_streams import FRAME
from numpy.testing import assert_allclose

import nearfit as nf
from nearfit.cli import main
from nearfit.cli.tables import rows


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "processes": True, "host": "127.0.0.1"}
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(**settings, **quiet) as cluster, Client(cluster) as client:
        yield client


def test_dataframes_groups_and_lazy_predictions(client):
    lazy = dd.from_pandas(FRAME, npartitions=5)
    for function, x, options in (
        (nf.least_squares, ["day", "site", "size"], {}),
        (nf.polynomial, "far", {"degree": 4}),
        (nf.smooth, "day", {"bandwidth": "30d"}),
        (nf.lowess, "instant", {"by": ["site", "size"]}),
    ):
        fit, whole = (function(x, "y", data=data, **options) for data in (lazy, FRAME))
        assert_allclose(fit.predict(lazy).compute(), whole.predict(FRAME), atol=1e-9, rtol=0)


def test_the_command_takes_a_scheduler(client, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(rows, "CHUNK_BYTES", 4000)
    FRAME.to_csv(tmp_path / "t.csv", index=False)
    words = ["fit", str(tmp_path / "t.csv"), "--x", "day,site,b", "--y", "y", "--json"]
    before = sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    assert main([*words, "--scheduler", client.scheduler.address]) == 0
    after = sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    assert after - before > 10
    whole = nf.least_squares(["day", "site", "b"], "y", data=FRAME)
    assert_allclose(json.loads(capsys.readouterr().out)["coef"], whole.coef, rtol=1e-9)


@pytest.mark.parametrize(
    ("function", "options"), [(nf.least_squares, {}), (nf.smooth, {"bandwidth": 0.3})]
)
def test_a_worker_killed_midway_changes_nothing(client, tmp_path, rng, function, options):
    client.wait_for_workers(2)
    workers, folder = set(client.run(os.getpid).values()), str(tmp_path)

    def fatal_once(block):
        """The worker that reads the twelfth block dies, with the summaries that it holds."""
        Path(folder, f"read {time.monotonic_ns()}").touch()
        if len(os.listdir(folder)) >= 12 and os.getpid() in workers:
            try:
                Path(folder, "killed").touch(exist_ok=False)
            except FileExistsError:
                return block
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        return block

    x = rng.uniform(0, 10, 30_000)
    y = np.sin(x) + rng.normal(size=len(x))
    lazy = da.from_array(x, 1000).map_blocks(fatal_once, meta=x[:0])
    fit = function(lazy, da.from_array(y, 1000), **options)
    assert len(workers - set(client.run(os.getpid).values())) == 1
    assert fit.n_used == len(x)
    assert_allclose(fit.predict(x[:99]), function(x, y, **options).predict(x[:99]), atol=1e-9)
