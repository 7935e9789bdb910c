"""Output in each format, in which users' text stays text."""

import csv
import datetime as dt
import os

import numpy as np
import openpyxl
import pandas as pd
import pytest

from nearfit.cli.tables.opening import open_table
from nearfit.cli.tables.rows import Rows
from nearfit.cli.tables.table import Reading
from nearfit.cli.tables.writing import is_typed, write_table

READERS = {
    "o.csv": pd.read_csv,
    "o.csv.gz": pd.read_csv,
    "o.TSV": lambda name: pd.read_csv(name, sep="\t"),
    "o.parquet": pd.read_parquet,
    "o.xlsx": pd.read_excel,
}
AWKWARD = ["=1+1", "it's", 'a "b", c', "x'); DROP TABLE cells; --", "$\\frac$", "two\nlines", "{0}"]


@pytest.mark.parametrize("name", READERS)
def test_formats(run, data, name):
    data.loc[3, "y"] = np.nan
    data.to_csv("data.csv", index=False)
    expected = run("fit data.csv --x date --y y -o -").table
    run(f"fit data.csv --x date --y y -o {name}")
    written = READERS[name](name)
    assert isinstance(written.date[0], dt.date) == is_typed(name)
    pd.testing.assert_frame_equal(written.assign(date=written.date.astype(str)), expected)


@pytest.mark.parametrize("name", READERS)
def test_chunks_make_one_file(write, monkeypatch, name):
    monkeypatch.setattr("nearfit.cli.tables.rows.CHUNK_BYTES", 100)
    write("x\n" + "".join(f"{i}\n" for i in range(200)))
    with open_table("t.csv", Reading()) as table, open(name, "wb") as file:
        pages = (
            rows.page({"n": np.ones(len(rows))}, is_typed(name)) for rows in Rows(table).chunks()
        )
        write_table(pages, name, file)
    assert READERS[name](name).to_dict("list") == {"x": list(range(200)), "n": [1] * 200}


def test_columns_that_were_read_are_tidied_and_the_rest_untouched(run, write):
    write("code;day;y\n007;31.01.2024;1.000,5\n1,50;01.02.2024;2\n;02.02.2024;n/a\n")
    rows = run("fit t.csv --x day --y y -o -").rows[1:]
    assert [row[:3] for row in rows] == [
        ["007", "2024-01-31", "1000.5"],
        ["1,50", "2024-02-01", "2"],
        ["", "2024-02-02", ""],
    ]


@pytest.mark.parametrize("extra", [[], ["--grid", "2"]])
def test_awkward_names_and_labels_stay_text(run, extra):
    x, y, by = AWKWARD[3], AWKWARD[2], "=$_a^$"
    with open("it's [1].csv", "w", newline="") as file:
        rows = ([label, i, i * i] for label in AWKWARD for i in range(3))
        csv.writer(file).writerows([[by, x, y], *rows])
    words = ["it's [1].csv", "--x", x, "--y", y, f"--by={by}", *extra]
    header, *rows = run("fit -o -", *words).rows
    assert header[:2] == [by, x] and {row[0] for row in rows} == set(AWKWARD)
    assert run("fit -o o.xlsx --plot p.svg", *words).status == 0
    cells = openpyxl.load_workbook("o.xlsx").active["A"]
    assert {(c.value, c.data_type) for c in cells} == {(text, "s") for text in [by, *AWKWARD]}


def test_a_label_cannot_steer_the_terminal(run, write):
    write("g,x,y\n" + "".join(f"\x1b[2Ja,{i},{i * i}\n" for i in range(4)))
    out = run("fit t.csv --y y --by g").out
    assert "\x1b" not in out and "\\x1b[2Ja" in out


def test_a_renamed_input_takes_no_other_columns_name(run, write):
    write("x,y,fitted_input,fitted\n1,1,7,8\n2,2,7,8\n3,4,7,8\n")
    header = run("fit t.csv --x x --y y -o -").rows[0]
    assert header[2:] == ["fitted_input", "fitted_input_input", "fitted"]


def test_a_sheet_changes_no_cell(run):
    ids = [1234567890123456789, 123456789012345, 2**53 + 1]
    frame = pd.DataFrame({"x": [1, 2, 3], "y": [1, 3, 4], "id": ids, "s": "a\uffff\x07"})
    frame.assign(born=dt.date(1850, 1, 2)).to_parquet("t.parquet")
    assert run("fit t.parquet --x x --y y -o o.xlsx").status == 0
    _, *rows = openpyxl.load_workbook("o.xlsx").active.values
    assert [row[2] for row in rows] == [str(ids[0]), ids[1], str(ids[2])]
    assert rows[0][3:5] == ("a\\uffff\\x07", "1850-01-02")
    frame.assign(s="z" * 40_000).to_parquet("t.parquet")
    assert "32,767 characters" in run("fit t.parquet --x x --y y -o o.xlsx").refusal


def test_long_integers_that_were_read_keep_their_digits(run, write):
    write("x,y\n" + "".join(f"{2**60 + i},{i * i}\n" for i in range(3)))
    run("fit t.csv --y y -o o.parquet")
    assert pd.read_parquet("o.parquet").x.tolist() == [2**60, 2**60 + 1, 2**60 + 2]


def test_a_drive_that_numbers_no_files(run, write, monkeypatch):
    write("x,y\n1,2\n2,3\n3,5\n")
    write("", "o.csv")
    stat = os.stat

    def unnumbered(*words, **options):
        mode, _, *rest = stat(*words, **options)
        return os.stat_result((mode, 0, *rest))

    monkeypatch.setattr(os, "stat", unnumbered)
    assert run("fit t.csv --y y -q -o o.csv").status == 0
    assert len(pd.read_csv("o.csv")) == 3
    assert "is an input" in run("fit t.csv --y y -o ./t.csv").refusal
