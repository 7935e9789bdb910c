"""A streamed file gives what the same file gives in memory."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nearfit as nf
from nearfit import progress
from nearfit.cli import memory
from nearfit.cli.tables import parquet, rows
from nearfit.cli.tables.opening import open_table
from nearfit.cli.tables.table import Reading


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch, data):
    monkeypatch.setattr(rows, "CHUNK_BYTES", 2000)
    monkeypatch.setattr(parquet, "_LARGEST_COPIED", 0)
    data = data.sort_values("x", ascending=False, ignore_index=True)
    data["code"] = np.where(data.x > 1, (data.x // 3).astype(int).astype(str), "A")
    data.loc[[0, 50], "y"] = data.loc[7, "x"] = data.loc[9, "w"] = np.nan
    data.loc[0, "site"], data.loc[11, "w"] = "unused", 0
    data.to_csv("data.csv", index=False)
    data.to_parquet("data.parquet")


@pytest.mark.parametrize(
    "line",
    [
        "smooth data.csv --x x --y y --bandwidth 0.5 --weights w --derivative",
        "smooth data.csv --x date --y y --bandwidth 40d --grid 9 --degree 2",
        "smooth data.parquet --x date z --y y --bandwidth 200d 2",
        "smooth data.csv --x x --y y --bandwidth 0.5 --at data.csv",
        "fit data.csv --x date site z --y y --weights w --level 0.9",
        "fit data.csv --x z --categorical code --y y -o -",
        "fit data.csv --x date site --y y --grid 3",
        "fit data.parquet --x date --y y --degree 3 --ridge 2 -o -",
    ],
)
def test_rows_are_the_same(run, line):
    streamed, whole = run(line, "--stream").table, run(line).table
    pd.testing.assert_frame_equal(streamed, whole, atol=1e-9, rtol=0)


def test_figures_models_and_pictures(run):
    line = "fit data.csv --y y --categorical code --json"
    streamed, whole = (json.loads(run(line, how).out) for how in ("--stream", "--no-stream"))
    assert (streamed["names"], streamed["rows"]) == (whole["names"], whole["rows"])
    assert_allclose(streamed["coef"], whole["coef"], rtol=1e-8)
    line = "smooth data.csv --x date --y y --bandwidth 50d"
    figures = json.loads(run(line, "--stream", "--json", "--save=m", "--plot=p.png").out)
    assert (figures["rows"], figures["sigma"], figures["bandwidth"]) == (118, None, "50d")
    assert Path("p.png").stat().st_size > 5000
    assert not nf.load("m").has_rows
    assert_allclose(run("predict m data.csv").table.fitted[1:50], run(line).table.fitted[1:50])
    assert run("fit data.csv --x x site --y y --stream --plot q.png").status == 0


@pytest.mark.parametrize(
    ("line", "is_streamed"),
    [
        ("smooth data.csv --x x --y y --bandwidth 1", True),
        ("fit data.csv --x x --y y --degree 2", True),
        ("smooth data.csv --x x --y y --bandwidth 1 --no-stream", False),
        ("smooth data.csv --x x --y y --bandwidth 1 --level 0.9", False),
        ("smooth data.csv --x x --y y --bandwidth 1 --plot p.png", False),
        ("smooth data.csv --x x --y y", False),
        ("smooth data.csv --x x z w date --y y --bandwidth 9 9 9 9y", False),
        ("smooth data.csv --x x --y y --bandwidth 1e-15", False),
        ("fit data.csv --x x --y y z", False),
        ("fit data.csv --x date --y y --no-intercept", False),
    ],
)
def test_large_files_stream_where_the_job_allows(run, monkeypatch, line, is_streamed):
    monkeypatch.setattr(memory, "_ROW_BYTES", 2**60)
    result = run(line)
    assert (result.status, "was streamed" in result.err) == (0, is_streamed)


def test_a_bar_shows_progress(run, monkeypatch):
    monkeypatch.setattr(progress, "_someone_is_watching", lambda: True)
    monkeypatch.setattr(progress, "SLOW_SECONDS", 0)
    monkeypatch.setattr(progress, "_SECONDS_BEFORE_JUDGING", 0)
    shown = run("smooth data.csv --x x --y y --bandwidth 1 --stream -o out.csv").err
    assert "Reading" in shown and "Writing" in shown


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("--span 0.3 --stream", "numeric bandwidth"),
        ("--method lowess --stream", "numeric bandwidth"),
        ("--bandwidth 1 --level 0.9 --stream", "--level"),
        ("--bandwidth 1 --by site --stream", "--by"),
        ("--bandwidth 1 --scheduler unused --no-stream", "--no-stream"),
    ],
)
def test_refusals(run, words, reason):
    assert reason in run(f"smooth data.csv --x x --y y {words}").refusal


def test_late_surprises_are_named(run, write):
    rows = "".join(f"{i},{i % 7},1,\n" for i in range(900))
    write(f"x,y,w,late\n{rows}5,5,-1,3\n")
    assert "row 902" in run("fit t.csv --x x --y y --weights w --stream").refusal
    write(f"x,y,w,late\n{rows}5,5,1,3\n6,5,1,4\n")
    assert "late" in run("fit t.csv --y y --stream --ridge 1").out


def test_no_chunk_ends_inside_a_cell_of_several_lines(run, write):
    address = '"a\n' + "long street\n" * 8 + 'b"'
    write("x,y,address\n" + "".join(f"{i},{i % 7},{address}\n" for i in range(200)))
    line = "fit t.csv --x x --y y -o -"
    pd.testing.assert_frame_equal(run(line, "--stream").table, run(line).table)


def test_a_first_label_that_looks_missing_is_not_lost(run, write):
    write("dose,y\n" + "None,1\nNone,2\n" * 500 + "high,5\nlow,3\n" * 500)
    line = "fit t.csv --x dose --y y --json"
    assert json.loads(run(line, "--stream").out)["rows"] == 2000


def test_a_nameless_column_that_fills_late_shifts_nothing(run, write):
    write("x,y,\n" + "".join(f"{i},{i % 7},{'note' * (i > 800)}\n" for i in range(900)))
    line = "fit t.csv --x x --y y -o -"
    pd.testing.assert_frame_equal(run(line, "--stream").table, run(line).table)


def test_a_file_that_fits_in_memory_is_not_streamed(run, monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda table: 100_000)
    result = run("fit data.csv --x x --y y")
    assert result.status == 0 and "streamed" not in result.err


def test_the_limit_is_read_in_bytes():
    with open_table("data.csv", Reading()) as opened:
        opened.database.execute("SET memory_limit = '1.5GiB'")
        assert memory.memory_limit(opened) == 1.5 * 2**30


@pytest.mark.parametrize("weight", [1e-6, 1e6])
def test_a_degree_is_lowered_only_far_from_the_data(run, write, rng, weight):
    a, b = rng.random(400), rng.integers(0, 2, 400)
    pd.DataFrame({"a": a, "b": b, "w": weight, "y": 3 * a + b}).to_csv("t.csv", index=False)
    write("a,b\n0,0\n1,1\n", "ends.csv")
    line = "smooth t.csv --y y --weights w --bandwidth 0.1"
    assert "--no-stream" in run(f"{line} --x b --at ends.csv --stream").refusal
    beside_a_flag = run(f"{line} --x a b --at ends.csv --stream").table.fitted
    np.testing.assert_allclose(beside_a_flag, [0, 4], atol=1e-9)
    write("a\n0.5\n50\n", "far.csv")
    result = run(f"{line} --x a --at far.csv --stream")
    assert len(result.table) == 2 and "too far from the data" in result.err


def test_a_sentinel_is_judged_by_the_whole_file(run, write):
    write("x,y\n" + "".join(f"{i},{-9999 if i > 900 else i % 7}\n" for i in range(2000)))
    assert "row 903, column 'y': -9999" in run("fit t.csv --y y --stream").refusal
    write("x,y\n" + "".join(f"{i},{99 if i == 5 else i // 20}\n" for i in range(2000)))
    assert run("fit t.csv --y y --stream").status == 0
