"""Split dates, preambles, footers, workbooks, packed files and frames."""

import datetime
import gzip
import lzma
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from openpyxl import Workbook
from pyarrow import parquet

from helpers import tides
from kernelgap import Holdout, KernelgapError, from_frame
from kernelgap.data import sheet

TIMES = pd.date_range("2031-01-30", periods=8, freq="390min")
LOGGER = '"TOA5","a","1","b"\n"TS_1","Wind","Rain"\n"TS","m/s","Millimetres"\n"","Avg","Tot"\n'
YEARS = "".join(f"{1990 + n}  {n * n}  {n % 3}\n" for n in range(6))


def inputs(data):
    return data.columns.inputs(data.rows).iloc[:, 0].tolist()


def timed(header, spelling):
    return header + "\n" + "".join(f"{each.strftime(spelling)}{n}\n" for n, each in enumerate(TIMES))


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        (timed("Date;Time;T", "%d/%m/%Y;%H.%M.%S;"), {"time": ["Date", "Time"], "date_format": "%d/%m/%Y %H.%M.%S"}),
        (timed("date,time,T", "%d/%m/%Y,%H:%M,"), {"time": ["date", "time"], "x": "time", "y": "T"}),
        (timed("#YY MM DD hh mm T\n#yr mo dy hr mn degC", "%Y %m %d %H %M "), {"time": ["YY", "MM", "DD", "hh", "mm"]}),
        (timed("Year,DOY,HM,T", "%Y,%-j,%-H%M,"), {"time": [0, 1, 2], "date_format": "%Y %j %H%M"}),
        (timed("", "%Y-%m-%d %H:%M "), {"time": [0, 1]}),
    ],
)
def test_columns_join_into_one_time(read, content, keys):
    data = read(content, **keys)
    assert (data.columns.x, inputs(data), data.rows.y.tolist()) == (("time",), list(TIMES), list(range(8)))


def test_a_year_and_a_month_in_a_frame_with_a_hole_and_a_date_and_a_time_in_a_workbook(read, tmp_path):
    frame = pd.DataFrame({"year": [2020, 2020, None, 2021], "month": [11, 12, 1, 1], "y": 1.0})
    data = from_frame(frame, time=["year", "month"], holdout=Holdout("none"))
    assert (inputs(data), data.dropped) == (list(pd.date_range("2020-11", periods=3, freq="MS")), 1)
    book = Workbook()
    for row in (["day", "at", "y"], *([each.date(), each.time(), 1] for each in TIMES)):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert inputs(read(None, "a.xlsx", time=["day", "at"])) == list(TIMES)


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        ("year,quarter,y\n2020,1,5\n2020,2,6\n", {"time": ["year", "quarter"]}, "such as '2020 1'.*date_format"),
        ("year,month,y\n2020,1,5\n2020,2,6\n", {}, "dataset.time joins"),
        ("a,b,y\n2020,1,5\n", {"x": ["a", "b"], "date_format": "%Y %m"}, "date_format has no effect.*dataset.time"),
        ("x,y\n1,2\n", {"sheet": "two"}, "dataset.sheet has no effect on text"),
        ("x,y\n1,2\n", {"x": "x", "y": "y", "y_err": "y"}, "both the target and dataset.y_err"),
        ("#YY DD TEMP\n#yr dy degC\n1 2 3\n4 5 6\n", {"x": "DD", "y": "WRONG"}, "no column 'WRONG'.*YY, DD, TEMP"),
        ("Year A B\n" + YEARS + "\nValues are in hundredths of a unit.\n\n", {"x": 0, "y": 1}, "skip_footer=1$"),
        ("x,y\n1,2\n2,3\n3,4\n4,5\nTotal,14\nSource: none\n", {}, "'Total' .* dataset.skip_footer=2$"),
        (
            '"";X;FLAG\nDigits;3;\nUnit;XYZ;\nAs of;noon;\n2031-01-04;1,5;\n2031-01-05;2,5;\n',
            {"x": 0, "y": 1},
            "skip_rows=4",
        ),
        (
            "A field\n3\nEast m\nNorth m\nGrade in grams per tonne\n" + YEARS.replace("  ", " "),
            {},
            "dataset.skip_rows=5",
        ),
        ("id,x,y\na,1,2\nb,2,3\nTotal,3,5\n", {"x": "x", "y": "y"}, "called 'Total'.*skip_footer=1"),
        ("x,y\n1,\N{FULLWIDTH DIGIT ONE}\n2,3\n", {}, "is not a number"),
        ("x,y,site\n1,2,Paris\n2,3,Paris, Texas\n3,4,Paris\n", {"task": "site"}, "Row 3 has more cells"),
        ("d,y\n" + "".join(f"202001{n:02},1\n" for n in (*range(1, 30), 41)), {}, "Row 31.*is not a date"),
    ],
)
def test_the_message_names_the_key(read, content, keys, message):
    with pytest.raises(KernelgapError, match=message):
        read(content, **keys)


@pytest.mark.parametrize(
    ("content", "keys", "names"),
    [
        ("%  Win Spr Sum\n%  3 9 17\n%\n% Year, Mean depth, Unc.\n\n" + YEARS, {}, ("Year", "Mean depth")),
        ("%  Win Spr Sum\n%  3 9 17\n% Measured at noon each year\n" + YEARS, {}, ("0", "1")),
        ("A station\nyyyy  tmax  rain\n" + YEARS[:-1] + "  Not checked\n", {}, ("yyyy", "tmax")),
        ("Year A B\n" + YEARS.replace("1993", "\nYear A B\n1993") + "\nIn mm.\n", {"skip_footer": 1}, ("Year", "A")),
        ("Year A B\n" + YEARS + "\nIn mm.\n\n", {"skip_footer": 2}, ("Year", "A")),
        (LOGGER + YEARS.replace("  ", ","), {}, ("TS_1", "Wind")),
    ],
)
def test_names_and_every_row(read, content, keys, names):
    data = read(content, x=0, y=1, **keys)
    assert ((*data.columns.x, data.columns.y), data.rows.y.tolist()) == (names, [0, 1, 4, 9, 16, 25])


def test_a_workbooks_merged_cells_sheet_names_and_numbers(read, tmp_path):
    book = Workbook()
    page = book.create_sheet("2020")
    for row in (["Tides"], ["date", "y"], [datetime.date(2020, 1, 1), 1.234], [None, 2.5], [TIMES[0].date(), "3,5"]):
        page.append(row)
    page.merge_cells("A1:B1")
    page.merge_cells("A3:A4")
    book.save(tmp_path / "a.xlsx")
    for name in (2020, "2020", 1):
        data = read(None, "a.xlsx", sheet=name, decimal="comma")
        assert (data.rows.x[:2, 0].tolist(), data.rows.y.tolist()) == ([18262, 18262], [1.234, 2.5, 3.5])
    with pytest.raises(KernelgapError, match=r"no sheet 2021.*Sheet, 2020"):
        read(None, "a.xlsx", sheet=2021)


def test_a_zipped_folder_and_a_folder_of_parquet_parts(read, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.mkdir("export")
        for name in ("__MACOSX/export/._t.csv", "export/README.txt"):
            archive.writestr(name, "1,2\n")
        archive.writestr("export/t.csv", tides().to_csv(index=False))
    tides().assign(part=np.arange(60) // 25).to_parquet(tmp_path / "parts", partition_cols=["part"])
    (tmp_path / "parts" / "_SUCCESS").touch()
    for name in ("a.zip", "parts"):
        assert read(None, name, x="date", y="level").rows.y.tolist() == tides()["level"].tolist()
    with zipfile.ZipFile(tmp_path / "a.zip", "a") as archive:
        archive.writestr("export/u.csv", "1,2\n")
    with pytest.raises(KernelgapError, match=r"2 files.*export/t\.csv, export/u\.csv"):
        read(None, "a.zip")


@pytest.mark.parametrize("name", ["a.csv.gz", "a.csv.xz", "a.csv.bz2", "a.zip", "a.xlsx", "a.parquet"])
@pytest.mark.parametrize("damage", ["cut", "scrambled", "text"])
def test_a_damaged_file_is_one_line(read, tmp_path, name, damage):
    write = {"xlsx": "to_excel", "parquet": "to_parquet"}.get(name.rpartition(".")[2], "to_csv")
    getattr(tides(2000), write)(tmp_path / name, index=False)
    whole = (tmp_path / name).read_bytes()
    third = len(whole) // 3
    content = {"cut": whole[:third], "scrambled": whole[:third] + b"\xff" * third + whole[2 * third :], "text": b"x,y"}
    with pytest.raises(KernelgapError, match=rf"\A[^\n]*{name}[^\n]*\Z"):
        read(content[damage], name)


def test_too_many_rows_are_refused_before_they_are_kept(read, tmp_path, monkeypatch):
    monkeypatch.setattr(sheet, "MAX_ROWS", 1000)
    monkeypatch.setattr(parquet.ParquetDataset, "read_pandas", None)
    monkeypatch.setattr(pd, "read_csv", None)
    parquet.write_table(pa.table({"x": [0] * 1001, "y": [0] * 1001}), tmp_path / "a.parquet")
    for content, name in (
        (None, "a.parquet"),
        (gzip.compress(b"1,1\n" * 1001), "a.gz"),
        (lzma.compress(b"1\r" * 1001), "a.xz"),
    ):
        with pytest.raises(KernelgapError, match="past the limit of 1,000 rows"):
            read(content, name)


MONTHS = pd.date_range("1799-11", periods=4, freq="MS")


@pytest.mark.parametrize(
    "index", [MONTHS.to_period(), pd.Index(MONTHS.date), MONTHS.strftime("%Y-%m-%d"), MONTHS.strftime("%Y%m%d")]
)
def test_an_unnamed_index_of_dates_is_the_input(index):
    assert inputs(from_frame(pd.Series(1.0, index), holdout=Holdout("none"))) == list(MONTHS)


@pytest.mark.parametrize("kind", ["Int64", "float64"])
def test_whole_numbers_as_labels_have_no_decimals(kind):
    frame = pd.DataFrame({"x": [1, 2, 3], "y": [1, 2, None], "site": pd.array([1, 20, None], kind)})
    assert from_frame(frame, task="site", holdout=Holdout("none")).columns.tasks == ("1", "20")


@pytest.mark.parametrize("kind", ["datetime64[ns]", "int64", "str"])
def test_times_too_close_to_tell_apart_are_refused(kind):
    with pytest.raises(KernelgapError, match=r"column 't'.*too close"):
        from_frame(pd.DataFrame({"t": pd.date_range("2024", periods=9, freq="100ns").astype(kind), "y": 1.0}))
