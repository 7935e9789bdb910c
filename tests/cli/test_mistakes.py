"""A mistake gets one plain message and status 2, and harms no file."""

import os
from pathlib import Path

import pytest

SMOOTH = "smooth data.csv --x x --y y --span 0.5"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "give a command"),
        ("smoth data.csv", "smooth"),
        ("smooth data.csv --y y", "--x is required"),
        ("smooth --x x --y y", "FILE"),
        ("smooth absent.csv --x x --y y", "absent.csv: No such file"),
        ("smooth . --x x --y y", "directory"),
        ("smooth data.csv --x dtae --y y", "Did you mean 'date'?"),
        ("smooth data.csv --x qqq --y y", "Its columns are 'x', 'z'"),
        ("smooth data.csv --x site --y y", "row 2, column 'site'"),
        ("smooth data.csv --x x --y date", "row 2, column 'date'"),
        ("smooth data.csv --x y --y y", "both --x and --y"),
        ("fit data.csv --x x --y y --categorical y", "both --categorical and --y"),
        ("fit data.csv --x x --y y --by y", "both --by and --y"),
        ("smooth data.csv --x date --y y --bandwidth 3", "duration"),
        ("smooth data.csv --x x --y y --bandwidth -1", "above 0"),
        ("smooth data.csv --x x --y y --span wide", "not a number"),
        (f"{SMOOTH} --bandwidth 1", "not both"),
        (f"{SMOOTH} --bandwith 1", "Did you mean --bandwidth?"),
        (f"{SMOOTH} --method lowess --kernel uniform", "--kernel does not apply"),
        (f"{SMOOTH} --level 95", "0.95"),
        (f"{SMOOTH} --interval prediction", "needs --level"),
        (f"{SMOOTH} --grid 1", "2 steps"),
        (f"{SMOOTH} --grid 99999999999", "fewer steps"),
        (f"{SMOOTH} --grid 5 --at data.csv", "not allowed"),
        (f"{SMOOTH} --grid 5 --json", "-o"),
        (f"{SMOOTH} --plot p.docx", ".png"),
        (f"{SMOOTH} --plot p.png --plot-kind history", "gradient descent"),
        (f"{SMOOTH} -o nowhere/out.csv", "does not exist"),
        (f"{SMOOTH} -o out.xls", ".xlsx"),
        (f"{SMOOTH} --grid 5 -o out.json", ".csv"),
        (f"{SMOOTH} -o .", "name of a file"),
        (f"{SMOOTH} -o same --save same", "already named"),
        (f"{SMOOTH} --encoding klingon", "encoding"),
        (f"{SMOOTH} --date-format %Q", "--date-format"),
        ("fit data.csv --y y --solver batch --degree 2", "--degree does not apply"),
        ("fit data.csv --y y --x x --solver batch --learning-rate 50", "learning_rate"),
        ("predict data.csv data.csv", "data.csv"),
    ],
)
def test_message(run, data, line, words):
    assert words in run(line).refusal
    assert os.listdir() == ["data.csv"]


def test_the_librarys_errors_name_the_files_row(run, write):
    write("Title\nx,y,w,g\n1,2,1,a\n2,3,-1,b\n3,5,1,a\n4,5,1,b\n")
    assert "row 4 of t.csv" in run("fit t.csv --y y --x x --weights w").refusal
    run("fit t.csv --y y --x x g --save m")
    write("x,g\n1,a\n1,new\n")
    assert "'new' in row 3 of t.csv" in run("predict m t.csv").refusal


def test_a_late_failure_leaves_every_file_as_it_was(run, data, write):
    write("x\n1\n2\noops\n", "at.csv")
    for name in ("out.csv", "p.png", "m"):
        write("old", name)
    before = sorted(os.listdir())
    assert "oops" in run(f"{SMOOTH} --at at.csv -o out.csv --plot p.png --save m").refusal
    assert [Path(name).read_text() for name in ("out.csv", "p.png", "m")] == ["old"] * 3
    assert sorted(os.listdir()) == before


@pytest.mark.parametrize("option", ["-o ./data.csv", "--save data.csv", "-o link.csv"])
def test_the_input_is_never_overwritten(run, data, option):
    Path("link.csv").symlink_to("data.csv")
    before = Path("data.csv").read_bytes()
    assert "is an input" in run(f"{SMOOTH} {option}").refusal
    assert Path("data.csv").read_bytes() == before
