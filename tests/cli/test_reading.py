"""Files as people save them give the clean file's values, or a message that names the cause."""

import datetime as dt
import gzip
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from nearfit import InputError
from nearfit.cli.tables import text
from nearfit.cli.tables.source import Reading
from nearfit.cli.tables.spellings import Kind
from nearfit.cli.tables.table import open_table

CLEAN = "x,y\n1,2.5\n2,3.5\n3,5.25\n4,6\n"


def read(name="t.csv", columns="xy", **options):
    with open_table(name, Reading(**options), columns) as table:
        rows = table.read()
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
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Results, by x\n\n" + CLEAN,
        "y,\nSource,Lab\nExported,2024-01-01\n,\n" + CLEAN,
        '# a "note\n# another; with, marks\n' + CLEAN,
        CLEAN + "Total,17.25\n\nSource: the lab 2024\n",
    ],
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
        (["1", "", "NA", "n/a", "NaN", "#DIV/0!", "-", "null"], ",", [1] + [np.nan] * 7),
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


def test_nanoseconds(column):
    times = [f"2024-01-01 00:00:00.00000000{digit}" for digit in (1, 5)]
    assert np.ptp(column(times)) == np.timedelta64(4, "ns")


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


def test_gzip(write):
    Path("t.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert_array_equal(read("t.csv.gz")[0], [1, 2, 3, 4])


def test_parquet_keeps_its_types_under_any_name(data):
    folder = Path("x=1 it's [a]")
    folder.mkdir()
    data["date"] = data.date.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    data.to_parquet(folder / "*.parquet")
    data[:3].to_parquet(folder / "other.parquet")
    x, date = read(str(folder / "*.parquet"), ["x", "date"])
    assert_array_equal(x, data.x)
    assert_array_equal(date, data.date.dt.tz_convert(None))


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
    def small_blocks(self, monkeypatch):
        monkeypatch.setattr(text, "_BLOCK", 200)

    def chunks(self, name):
        with open_table(name, Reading(), "xy") as table:
            return [(rows.values("y", Kind.NUMBER), rows.share) for rows in table.chunks(600)]

    def test_they_equal_the_whole(self, write):
        lines = "".join(f'{i};{i},5;"two\nlines"\n' for i in range(300))
        write(f"Title\nx;y;note\n{lines}Total;1;\n")
        pd.DataFrame({"x": 0, "y": np.arange(300) + 0.5}).to_parquet("t.parquet", row_group_size=70)
        for name in ("t.csv", "t.parquet"):
            parts, shares = zip(*self.chunks(name), strict=True)
            assert len(parts) > 3 and sum(shares) == pytest.approx(1)
            assert_array_equal(np.concatenate(parts), np.arange(300) + 0.5)

    def test_a_chunk_that_fits_two_spellings_settles_neither(self, write):
        write("x\n" + "01/01/2024\n" * 200 + "01/02/2024\n01/13/2024\n")
        with open_table("t.csv", Reading()) as table:
            *_, last = (rows.values("x", Kind.AXIS) for rows in table.chunks(600))
        assert last[-2] == np.datetime64("2024-01-02")

    def test_the_first_settles_the_spelling_and_later_rows_are_still_named(self, write):
        write("x;y\n" + "1;2,5\n" * 200 + "1;1.234\n" * 200)
        assert self.chunks("t.csv")[-1][0][-1] == 1234
        write("x;y\n" + "1;2,5\n" * 400 + "1;oops\n")
        with pytest.raises(InputError, match="row 402"):
            self.chunks("t.csv")
