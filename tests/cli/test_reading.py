"""Files as people save them give the clean file's values, or a message that names the cause."""

import datetime as dt
import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from nearfit import InputError, least_squares
from nearfit.cli.tables.opening import open_table
from nearfit.cli.tables.parquet import amend_footer
from nearfit.cli.tables.rows import Rows
from nearfit.cli.tables.spellings import Kind
from nearfit.cli.tables.table import Reading

CLEAN = "x,y\n1,2.5\n2,3.5\n3,5.25\n4,6\n"


def read(name="t.csv", columns="xy", **options):
    with open_table(name, Reading(**options), columns) as table:
        rows = Rows(table)
        return [rows.values(table.find(column), Kind.AXIS) for column in columns]


@pytest.fixture
def column(write):
    """Reads cells as the second column of a file."""

    def column(cells, separator=",", **options):
        lines = (f'{row}{separator}"{cell}"\n' for row, cell in enumerate(cells))
        write(f"x{separator}y\n" + "".join(lines))
        return read(**options)[1]

    return column


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", "   ").replace("\n", " \n "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("x,y", '" X ","Y"'),
        CLEAN.replace("\n2", "\n\n  \n,\n2") + ",\n\n",
        CLEAN.replace("y\n", "y\n(s),(m)\n"),
        "# " + CLEAN,
        "# " + CLEAN.replace(",", " "),
        "# a note, one of many\n" * 300 + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Results, by x\n\n" + CLEAN,
        "y,\nSource,Lab\nExported,2024-01-01\n,\n" + CLEAN,
        '# a "note\n# another; with, marks\n' + CLEAN,
        '"TOA5","site"\n' + CLEAN.replace("y\n", 'y\n"s","Deg C"\n"","Avg"\n'),
        "# note\n" + CLEAN.replace("y\n", "y\n10d,8s\n").replace(",", "\t"),
        'x,  g,  y\n1,  "a,b",  2.5\n2,  "c",  "3.5"\n3,  "c",  5.25\n4,  "c",  6\n',
        "x,y,g\n1,2.5," + "a" * 140_000 + '\n2,3.5,"c\nd"\n3,5.25\n4,6,,\n',
        CLEAN + "Total,17.25\n\nSource: the lab 2024\n",
    ],
    ids=lambda content: content[:30],
)
def test_layouts(write, content):
    write(content)
    assert_array_equal(read(), [[1, 2, 3, 4], [2.5, 3.5, 5.25, 6]])


def test_a_total_is_left_out_even_if_its_label_is_in_an_unused_column(run, write):
    write("firm,x,y\nA,1,2\nB,2,4\nTotal,3,6\n")
    result = run("fit t.csv --x x --y y -o -")
    assert len(result.table) == 2 and "row 4: left out" in result.err
    assert len(run("fit t.csv --x x --y y -o - --keep-all-rows").table) == 3


def test_a_last_row_with_a_date_alone_is_data(write):
    write('x,y\n"Jan 5, 2024",1\n"Jan 6, 2024",\n')
    assert len(read()[0]) == 2


@pytest.mark.parametrize(
    ("cells", "separator", "values"),
    [
        (["1e3", "+.5", " 2. "], ",", [1000, 0.5, 2]),
        (["1.234", "5.678"], ",", [1.234, 5.678]),
        (["1,234.5", "12", "1,234"], ",", [1234.5, 12, 1234]),
        (["12,34,567.5", "1'000"], ",", [1234567.5, 1000]),
        (["1.234,5", "1.234", "1\u00a0000,25"], ";", [1234.5, 1234, 1000.25]),
        (["0.125", "1.234"], ";", [0.125, 1.234]),
        (["1,5", "2"], ",", [1.5, 2]),
        (["−1.5", "(2.5)", "3.5-", "４"], ",", [-1.5, -2.5, -3.5, 4]),
        (["$1,200.50", "-$3", "($4)"], ",", [1200.5, -3, -4]),
        (["$250,000", "$999"], ",", [250_000, 999]),
        (["12,5 €", "3 €"], ";", [12.5, 3]),
        (["5%", "7.5 %"], ",", [5, 7.5]),
        (["TRUE", "false"], ",", [1, 0]),
        (["1", "", "NA", "n/a", "NaN", "#DIV/0!", "-", "***"], ",", [1] + [np.nan] * 7),
        (["7"] * 151 + ["1,5"], ";", [7] * 151 + [1.5]),
        ([str(2**60 + 1), str(2**60 + 2)], ",", [2**60 + 1, 2**60 + 2]),
    ],
)
def test_numbers(column, cells, separator, values):
    assert_array_equal(np.array(column(cells, separator).tolist()), values)


@settings(max_examples=5, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=20))
def test_every_float_is_read_exactly(column, values):
    assert_array_equal(column(map(repr, values)), values)


@pytest.mark.parametrize(
    "pattern",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m/%d/%y"),
        *("%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%Y-%m-%dT%H:%M:%S", "%d/%m/%Y %H:%M"),
        *("%m/%d/%Y %I:%M:%S %p", "%Y-%m-%d %I:%M %p", "%Y-%m-%d %H:%M:%S UTC"),
    ],
)
def test_dates(column, pattern):
    hours = dt.timedelta(hours=22.5 * ("%M" in pattern))
    dates = [dt.datetime(2024, 1, 2) + hours] * 151 + [dt.datetime(1999, 3, 31) + hours]
    assert column([date.strftime(pattern) for date in dates]).tolist() == dates


@pytest.mark.parametrize(
    ("spelled", "options"),
    [
        ("2024-01-31 10:00:00.{}", {}),
        ("2024-01-31T10:00:00.{}Z", {}),
        ("2024-01-31T11:00:00.{}+01:00", {}),
        ("31/01/2024 10:00:00.{}", {}),
        ("10:00:00.{} 31 01 2024", {"date_format": "%H:%M:%S.%f %d %m %Y"}),
    ],
)
def test_fractions_of_a_second(column, spelled, options):
    for digits in (["25", "500"], ["5"] * 150 + ["0000001", "123456789", "7"]):
        expected = np.array([f"2024-01-31T10:00:00.{d}" for d in digits], "M8[ns]")
        assert_array_equal(column(map(spelled.format, digits), **options), expected)


def test_a_format_reads_no_year_24_and_no_ambiguous_zone(column):
    with pytest.raises(InputError, match=r"row 2.*%y is two"):
        column(["31.01.24", "01.02.24"], date_format="%d.%m.%Y")
    zoned = {"date_format": "%Y-%m-%d %H:%M %Z"}
    with pytest.raises(InputError, match=r"row 3.*Europe/London"):
        column(["2024-03-30 12:00 GMT", "2024-03-31 12:00 BST"], **zoned)
    read = column(["2024-03-31 11:00 UTC", "2024-03-31 12:00 Europe/London"], **zoned)
    assert_array_equal(read, np.datetime64("2024-03-31T11:00"))


def test_the_calendar_ignores_the_locale(write):
    write("x,y\n2024-02-28T00:00Z,1\n2024-02-29T00:00Z,2\n2024-03-01T00:00Z,3\n")
    command = [sys.executable, "-m", "nearfit", "fit", "t.csv", "--y", "y", "--json"]
    out = subprocess.check_output(command, env=os.environ | {"LC_ALL": "th_TH.UTF-8"})
    assert json.loads(out)["coef"] == pytest.approx([1, 1])


@pytest.mark.parametrize(
    ("parts", "date"),
    [
        ("2024", "2024-01-01"),
        ("2024,2", "2024-02-01"),
        ("2024.0,Feb,29.0", "2024-02-29"),
        ("2024,02,29,7", "2024-02-29T07:00"),
        ("2024,2,29,7,5,1.5", "2024-02-29T07:05:01.5"),
    ],
)
def test_a_date_in_several_columns(write, parts, date):
    names = "abcdef"[: parts.count(",") + 1]
    write(f"y,{','.join(names)}\n1,{parts}\n2,NA{parts[4:].removeprefix('.0')}\n")
    (joined,) = read(columns=["date"], join_date=names)
    assert_array_equal(joined, np.array([date, "NaT"], "M8[us]"))


def test_a_joined_date_serves_every_command(run, write):
    write("year,month,day,y\n2024,2,28,1\n2024,2,29,2\n2024,3,2,4\n")
    for words in ("--x year month day --join-date", "--join-date year,month,day"):
        table = run(f"fit t.csv --y y {words} -o - --save m").table
        assert table.date.tolist() == ["2024-02-28", "2024-02-29", "2024-03-02"]
    write("year,month,day\n2024,3,10\n")
    assert run("predict m t.csv --join-date year month day").table.fitted[0] == pytest.approx(12)
    write("year,month,day\n2024,3,10\n2024,3,11\n2023,2,29\n")
    assert "row 4, column 'date'" in run("predict m t.csv --join-date year month day").refusal


def test_short_and_long_years_together(column):
    assert np.ptp(column(["1/31/2024", "1/31/24"])) == np.timedelta64(0, "s")


def test_months_zones_and_times_of_day(column):
    assert column(["2024-02", "2024-03"])[1] == column(["Feb 2024", "March 2024"])[1]
    zoned = column(["2024-03-31T01:30+01:00", "2024-03-31 03:30:00 +0200", "2024-03-31T02:30Z"])
    assert_array_equal(np.diff(zoned), np.timedelta64(1, "h"))
    assert_array_equal(column(["9:30", "25:00:30"]), np.array([34_200, 90_030], "m8[s]"))


@pytest.mark.parametrize(
    ("cells", "separator", "option", "value"),
    [
        (["01/02/2024", "01/03/2024"], ",", {"date_order": "mdy"}, np.datetime64("2024-01-02")),
        (["03/02/24", "31/01/24"], ",", {"date_order": "dmy"}, np.datetime64("2024-02-03")),
        (["1,234", "5"], ",", {"decimal": "."}, 1234),
        (["1.234", "5"], ";", {"decimal": ","}, 1234),
    ],
)
def test_what_is_ambiguous_asks_for_an_option(column, cells, separator, option, value):
    ((name, setting),) = option.items()
    with pytest.raises(
        InputError, match=f"row 2, column 'y'.*--{name.replace('_', '-')} {setting}"
    ):
        column(cells, separator)
    assert column(cells, separator, **option)[0] == value


def test_another_column_settles_the_decimal_mark(write):
    write("x;y\n0,5;1.234\n1,25;999\n")
    assert_array_equal(read()[1], [1234, 999])


@pytest.mark.parametrize(
    "cells",
    [
        ["1.5", "2.5", "about 3"],
        ["1.5", "2.5", "inf"],
        ["1.5", "2.5", "1e999"],
        ["1.5", "2.5", "3,5"],
        ["1.5", "2.5", "1_0"],
        ["5 kg", "6 kg", "700 g"],
        ["5%", "6%", "0.07"],
        ["2024-01-01", "2024-01-02", "2024-02-30"],
        ["2024-01-01", "2024-01-02", "2024-01-03T00:00+02:00"],
        ["1/31/99", "1/30/99", "1/29/58"],
    ],
)
def test_a_bad_cell_is_named(column, cells):
    with pytest.raises(InputError, match=r"t\.csv, row 4, column 'y'") as raised:
        column(cells)
    assert repr(cells[-1]) in str(raised.value)


def test_row_numbers_count_titles_and_blank_rows(write):
    write('Title\n\nx,y,note\n1,2,"two\nlines"\n\n,,\n2,3\n3,oops\n')
    with pytest.raises(InputError, match="row 8, column 'y'"):
        read()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows"),
        ("x,y\n1,2\n2,3,5\n3,4\n", "row 3: 3 cells"),
        ('x,y,n\n1,2,a\n2,3,"b\n3,4,c\n', "row 3: a quoted cell"),
        ("x,y,y\n1,2,3\n", "2 columns named 'y'"),
        ("1,2\n3,4\n", "--header-row 0"),
    ],
)
def test_broken_tables(write, content, words):
    write(content)
    with pytest.raises(InputError, match=words):
        read()


def test_options_for_what_cannot_be_seen(write, column):
    write("1;2,5\n3;4,5\n")
    assert_array_equal(read(columns="12", header_row=0), [[1, 3], [2.5, 4.5]])
    assert column(["310124"], date_format="%d%m%y")[0] == np.datetime64("2024-01-31")
    write("x,y,café\n1,2,é\n", encoding="cp1252")
    with pytest.raises(InputError, match="--encoding"):
        read()
    assert_array_equal(read(encoding="cp1252"), [[1], [2]])


@pytest.mark.parametrize("options", [{}, {"header_row": 0}])
def test_comments_above_columns_with_no_header(write, options):
    write("# Monthly values, 1 of 2\n#\n\n# year  mean\n2000  300.5\n2001\t301.5\n")
    assert_array_equal(read(columns="12", **options), [[2000, 2001], [300.5, 301.5]])


def test_skipped_lines_and_comments(write):
    write('x,y\n"old\n' + CLEAN.replace("\n3", "\n# 9,9\n3").replace("6", "#N/A"))
    assert_array_equal(read(skip=2, comment="#"), [[1, 2, 3, 4], [2.5, 3.5, 5.25, np.nan]])
    write("HDR\n" * 300 + "x,y\n1,2\nHDR\n2,3\n3,oops\n")
    with pytest.raises(InputError, match="row 305"):
        read(comment="HDR")


def test_named_markers_of_missing_values(column):
    values = column(["1.5", "M", "-99.00", " -99", "-98"], missing=["M", "-99"])
    assert_array_equal(values, [1.5, np.nan, np.nan, np.nan, -98])


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.xlsx"])
@pytest.mark.parametrize(
    ("code", "low", "high"),
    [(-99.99, 315, 420), (-9999, 0, 80_000), (-99.9, -35, 35), (999.9, 0, 40), (99, 1, 5)],
)
def test_a_sentinel_is_asked_about(run, name, code, low, high):
    y = np.insert(np.linspace(low, high, 20), [3, 9], code)
    frame = pd.DataFrame({"x": range(22), "y": y})
    frame.to_csv("t.csv", index=False)
    frame.astype("f4").to_parquet("t.parquet")
    frame.to_excel("t.xlsx", index=False)
    refusal = run(f"fit {name} --y y").refusal
    assert f"'y': {code} looks like" in refusal and f"--missing={code} " in refusal
    for option, rows in ((f"--missing={code}", 20), ("--keep-all-values", 22)):
        assert json.loads(run(f"fit {name} --y y --json {option}").out)["rows"] == rows


@pytest.mark.parametrize(
    "y",
    [
        range(100),
        range(-999, 1000, 111),
        [9.99, 19.99, 4.99, 29.99, 99.99],
        [62, 71, 55, 68, 99],
        [97.5, 98.1, 96.2, 99.9],
        [-99, -72, -65, -80, -61],
        [1, 10, 99],
        [-25_000, -9999, 120, 300, 4000],
    ],
)
def test_ordinary_nines_are_data(run, y):
    pd.DataFrame({"x": range(len(y)), "y": y}).to_csv("t.csv", index=False)
    assert json.loads(run("fit t.csv --y y --json").out)["rows"] == len(y)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.sampled_from(["", "Title", 'a "b', '"a","b"', '"a\nb"', "# x"]), max_size=3),
    st.lists(st.sampled_from(["", ",a", ',"a,b"', ',"a\nb"', ', "a"', ',5"', ",\n"]), min_size=1),
    st.lists(st.sampled_from(["\n", "\r\n", "\r"]), min_size=1, max_size=2),
)
def test_no_row_is_lost_or_gained(write, titles, notes, ends):
    lines = [*titles, "x,y,note", *(f"{i},{2 * i}{note}" for i, note in enumerate(notes))]
    write("".join((f"{t}\n").replace("\n", ends[i % len(ends)]) for i, t in enumerate(lines)))
    assert_array_equal(read(), [range(len(notes)), range(0, 2 * len(notes), 2)])


def test_gzip(write):
    Path("t.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert_array_equal(read("t.csv.gz")[0], [1, 2, 3, 4])
    Path("t.csv.gz").write_bytes(gzip.compress(CLEAN.encode(), 0).replace(b"5.25", b"7.25"))
    with pytest.raises(InputError, match="damaged"):
        read("t.csv.gz")


def test_parquet_keeps_its_types_under_any_name(data):
    folder = Path("x=1 it's [a]")
    folder.mkdir()
    data["date"] = data.date.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    data.to_parquet(folder / "*.parquet")
    data[:3].to_parquet(folder / "other.parquet")
    x, date = read(str(folder / "*.parquet"), ["x", "date"])
    assert_array_equal(x, data.x)
    assert_array_equal(date, data.date.dt.tz_convert(None))


def test_parquet_names_and_pandas_index(run):
    frame = pd.DataFrame({"s": [{"t": 0}] * 4, "T": [5, 1, 7, 2], "t": [1, 2, 3, 5]}, [3, 1, 9, 8])
    frame.assign(y=2 * frame.t).to_parquet("t.parquet")
    assert_array_equal(read("t.parquet", "tT"), [frame.t, frame["T"]])
    frame.assign(y=2 * frame.t).drop(columns="s").to_parquet("t.parquet")
    figures = json.loads(run("fit t.parquet --y y --json -o o.parquet").out)
    assert figures["names"] == ["intercept", "T", "t"]
    assert list(pd.read_parquet("o.parquet"))[:3] == ["T", "t", "y"]


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_parquet_durations_whatever_pandas_noted(unit):
    hours = pd.to_timedelta([1, 30], "h").as_unit("ns")
    table = pa.Table.from_pandas(pd.DataFrame({"s": [[1], [2]], "x": hours, "y": hours}))
    table = table.set_column(1, "x", table["x"].cast(pa.duration(unit)))
    pq.write_table(table.set_column(2, "y", pa.array([1, 2])), "t.parquet")
    x, y = read("t.parquet")
    assert_array_equal(x, hours)
    assert y.tolist() == [1, 2]


def test_parquet_durations_as_fastparquet_stores_them(run):
    hours = np.array([1, 30, -2], "m8[h]").astype("m8[us]")
    note = {"columns": [{"name": "x", "field_name": "x", "numpy_type": "timedelta64[ns]"}]}
    table = pa.table({"x": hours.astype("i8"), "y": [1, 2, 4]})
    with pq.ParquetWriter("t.parquet", table.schema, store_schema=False) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"pandas": json.dumps(note)})
    amend_footer(Path("t.parquet"), {b"\x18\x01x\0": b"\x18\x01x%\x10\0"})
    assert pq.read_schema("t.parquet").field("x").type == pa.time64("us")
    assert_array_equal(read("t.parquet")[0], hours)
    assert run("fit t.parquet --x x --y y -o -").table.x[1] == "30:00:00"


@pytest.mark.parametrize("kind", [pa.time32("ms"), pa.time64("us"), pa.time64("ns")])
def test_parquet_times_of_day(kind):
    pq.write_table(pa.table({"x": pa.array([dt.time(9, 30), None], kind)}), "t.parquet")
    assert_array_equal(read("t.parquet", "x")[0], np.array([570, "NaT"], "m8[m]"))


def test_parquet_dates_in_nanoseconds_keep_their_zone(run):
    dates = pd.date_range("2024", periods=5, tz="Europe/Paris").as_unit("ns")
    frame = pd.DataFrame({"x": dates, "y": np.arange(5.0)})
    frame.to_parquet("t.parquet")
    least_squares("x", "y", data=frame).save("m")
    assert run("predict m t.parquet").table.fitted.tolist() == pytest.approx(frame.y)


def test_nan_is_no_group(run):
    g = [0.0, -0.0, 0.0, np.nan, np.nan, np.nan]
    pq.write_table(pa.table({"x": range(6), "y": [0, 1, 2] * 2, "g": g}), "t.parquet")
    fitted = run("fit t.parquet --x x --y y --by g -o -").table.fitted
    assert fitted.tolist() == pytest.approx([0, 1, 2] + [np.nan] * 3, nan_ok=True)


def save_sheet(*rows, number_format=None):
    book = openpyxl.Workbook()
    for row in (["x", "y"], *rows):
        book.active.append(row)
    for cell in book.active["A"][1:] if number_format else ():
        cell.number_format = number_format
    book.save("t.xlsx")


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_numbers_in_a_sheet_are_never_respelled(options):
    save_sheet([1.125, "0,5"], ["2,5", 1.5], [3.375, "1.000,5"], ["1.125", 2])
    expected = [[1.125, 2.5, 3.375, 1125], [0.5, 1.5, 1000.5, 2]]
    assert_array_equal(read("t.xlsx", **options), expected)


def test_numbers_in_a_sheet_prove_nothing_about_its_text():
    save_sheet([1.5, 1], ["1,234", 2])
    with pytest.raises(InputError, match="--decimal"):
        read("t.xlsx")


def test_a_formula_without_a_value_is_named_if_it_is_used(run):
    save_sheet([1, 1, "=1"], [], [2, None, 0.5], [3, "=A5^2"], [4, 16], ["Total", "=SUM(B2:B6)"])
    assert "row 5, column 'y': the workbook holds a formula" in run("fit t.xlsx --y y").refusal
    save_sheet([1, 1, "=1"], [2, 4, 0.5], [3, 9])
    assert [row[2] for row in run("fit t.xlsx --y y -o -").rows[1:]] == ["", "0.5", ""]


def test_midnight_and_a_late_remark_in_a_sheet():
    rows = [[i / 256, i] + ["remark"] * (i == 250) for i in range(257)]
    save_sheet(*rows, number_format="h:mm")
    assert_array_equal(read("t.xlsx")[0], np.arange(257) * np.timedelta64(337_500, "ms"))


def test_a_workbook_with_a_cover_sheet_and_a_title(run):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in (["Title"], [], ["x", "y"], [dt.date(2024, 1, 2), 1.234], [dt.date(2024, 1, 3), 7]):
        sheet.append(row)
    book.save("t.xlsx")
    x, y = read("t.xlsx")
    assert (x.astype("M8[D]").astype(str).tolist(), y.tolist()) == (
        ["2024-01-02", "2024-01-03"],
        [1.234, 7],
    )
    sheet.append([dt.date(2024, 1, 4), "oops"])
    book.save("t.xlsx")
    assert "row 6, column 'y'" in run("fit t.xlsx --y y --sheet data").refusal


@pytest.mark.parametrize(
    "start", [b"PK\x03\x04", b"PAR1", b"\x1f\x8b", b"\xd0\xcf\x11\xe0", b"\xff"]
)
def test_damaged_files(run, start):
    Path("t").write_bytes(start + bytes(range(200)))
    assert run("fit t --y y").refusal.startswith("nearfit: error: t ")


class TestChunks:
    @pytest.fixture(autouse=True)
    def small_chunks(self, monkeypatch):
        monkeypatch.setattr("nearfit.cli.tables.rows.CHUNK_BYTES", 600)

    def chunks(self, name):
        with open_table(name, Reading(), "xy") as table:
            return [rows.values("y", Kind.NUMBER) for rows in Rows(table).chunks()]

    def test_they_equal_the_whole(self, write):
        lines = "".join(f'{i};{i},5;"two\nlines"\n' for i in range(300))
        write(f"Title\nx;y;note\n{lines}Total;1;\n")
        pd.DataFrame({"x": 0, "y": np.arange(300) + 0.5}).to_parquet("t.parquet", row_group_size=70)
        for name in ("t.csv", "t.parquet"):
            parts = self.chunks(name)
            assert len(parts) > 3
            assert_array_equal(np.concatenate(parts), np.arange(300) + 0.5)

    def test_a_late_cell_settles_the_spelling(self, write):
        write("x\n" + "01/01/2024\n" * 200 + "01/02/2024\n01/13/2024\n")
        with open_table("t.csv", Reading()) as table:
            *_, last = (rows.values("x", Kind.AXIS) for rows in Rows(table).chunks())
        assert last[-2] == np.datetime64("2024-01-02")

    def test_an_early_cell_settles_the_spelling_and_later_rows_are_named(self, write):
        write("x;y\n" + "1;2,5\n" * 200 + "1;1.234\n" * 200)
        assert self.chunks("t.csv")[-1][-1] == 1234
        write("x;y\n" + "1;2,5\n" * 400 + "1;oops\n")
        with pytest.raises(InputError, match="row 402"):
            self.chunks("t.csv")
