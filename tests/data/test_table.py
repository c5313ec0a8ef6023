"""Files as people save them give the clean file's result, or a message that names the cause."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelgap import Holdout, KernelgapError, from_frame
from kernelgap.data import csv
from kernelgap.data.writing import as_csv

DATES = pd.DatetimeIndex(["2020-01-03", "2020-01-14", "2020-02-05", "2020-03-25", "2020-11-01"])
DAYS, LEVELS = [18264, 18275, 18297, 18346, 18567], [1.5, -2.25, 1234.5, 0.125, 7.0]


def text(separator=",", header=("date", "level"), date="%Y-%m-%d", number=str, end="\n"):
    rows = [[each.strftime(date), number(level)] for each, level in zip(DATES, LEVELS, strict=True)]
    return "".join(separator.join(row) + end for row in [header] * bool(header) + rows)


def comma(number):
    return str(number).replace(".", ",")


def assert_clean(data, dropped=0):
    assert (data.rows.x[:, 0].tolist(), data.rows.y.tolist(), data.columns.dates, data.dropped) == (
        DAYS,
        LEVELS,
        (True,),
        dropped,
    )


SAVED = {
    "semicolons": text(";"),
    "tabs": text("\t"),
    "pipes": text("|"),
    "spaces": text(" "),
    "aligned": "".join("   " + line for line in text("     ").splitlines(True)),
    "aligned_with_times": text("   ", date="%Y-%m-%d %H:%M"),
    "space_after_comma": text(", "),
    "decimal_commas": text(";", number=comma),
    "decimal_commas_between_spaces": text(" ", number=comma),
    "quoted_decimal_commas": text(number=lambda each: f'"{comma(each)}"'),
    "thousands": text("\t", number=lambda each: f"{each:,}"),
    "german_thousands": text(";", number=lambda each: f"{each:,}".translate(str.maketrans(",.", ".,"))),
    "exponents": text(number=lambda each: f"{each:.6E}"),
    "byte_order_mark": "\ufeff" + text(),
    "windows": text(end="\r\n"),
    "old_mac": text(end="\r"),
    "comments": '# Tide gauge, "north\n% 3 sensors, 2020\n' + text().replace("\n2020-02", "\n# repaired, 1\n2020-02"),
    "header_in_a_comment": "# A gauge\n#\n# " + text(" "),
    "title": "Tides at the north pier\n\n" + text(),
    "title_with_commas": "Tides, north pier\nStation:,4711\n" + text(),
    "padded_title": "Tides 2020;\n;\n" + text(";"),
    "separator_hint": "sep=;\n" + text(";"),
    "units_row": text().replace("level\n", "level\nUTC,m\n"),
    "blank_rows": "\n" + text(end="\n\n") + ",\n \n",
    "trailing_separator": text(end=",\n"),
    "stray_spaces_and_case": text(header=(" DATE ", "Level  ")),
    "column_order": "".join(",".join(reversed(line.split(","))) + "\n" for line in text().splitlines()),
    **{
        spelling: text(";", date=spelling)
        for spelling in (
            *(
                "%d/%m/%Y",
                "%m/%d/%Y",
                "%d.%m.%Y",
                "%Y/%m/%d",
                "%Y%m%d",
                "%d %b %Y",
                "%B %d, %Y",
                "%d-%b-%Y",
                "%-m/%-d/%Y %I:%M %p",
            ),
            *("%Y%m%d%H", "%Y%m%d%H%M", "%Y-%m-%d 02:00 UTC+02:00", "%Y-%m-%d 02:00 GMT+2"),
            *(
                "%d/%m/%Y %H:%M:%S",
                "%Y-%m-%dT%H:%M:%SZ",
                "%Y-%m-%d 02:00:00+02:00",
                "%Y-%m-%d %H:%M:%S UTC",
                "%a, %d %b %Y %H:%M:%S GMT",
            ),
        )
    },
}


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_saved_form_reads_as_the_clean_file(read, content, named):
    data = read(content, **{"x": "date", "y": "level"} if named else {})
    assert_clean(data)
    assert data.columns.y.lower() == "level"


@pytest.mark.parametrize("before", ["", "Tides at the pier\n", "# a comment\n"])
def test_without_a_header_columns_are_numbered(read, before):
    assert_clean(read(before + text(header=None)))
    assert_clean(read(before + text(header=None), x=0, y=1))


def test_other_containers(read, tmp_path):
    frame = pd.DataFrame({"date": DATES, "level": LEVELS})
    frame.to_excel(tmp_path / "a.xlsx", index=False, startrow=2)
    frame.set_index("date").to_parquet(tmp_path / "a.parquet")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("inner.csv", text())
    for name in ("a.xlsx", "a.parquet", "a.zip"):
        assert_clean(read(None, name))
    assert_clean(read(gzip.compress(text().encode()), "a [1].csv.gz"))
    assert_clean(from_frame(frame.set_index("date")))


def test_keys_settle_what_only_the_user_knows(read):
    assert_clean(read(text(header=("date", "niveau é")).encode("cp1252"), encoding="cp1252"))
    assert_clean(read(text(date="%d/%m/%y"), date_format="%d/%m/%y"))
    assert_clean(
        read(text() + "2021-01-01,-99.990\n2021-01-02,M\n,3\n2021-01-03,\n2021-01-04,NaN\n", missing=[-99.99, "M"]),
        dropped=5,
    )
    assert read("x;y\n1;1.234\n2;2.500\n", decimal="comma").rows.y.tolist() == [1234, 2500]
    assert read("x,y\n20200101,1\n20200102,2\n", date_format="none").rows.x[0] == 20200101


@pytest.mark.parametrize(
    "months",
    [
        ["2020-12", "2021-01"],
        ["202012", "202101"],
        ["Dec 2020", "Jan 2021"],
        ["12/2020", "01/2021"],
        ["12.2020", "01.2021"],
    ],
)
def test_months(read, months):
    assert read("month,y\n" + "".join(f"{each},1\n" for each in months)).rows.x[:, 0].tolist() == [18597, 18628]


def test_decimal_years_and_a_first_row_without_a_value_are_data(read):
    data = read("1958.2027 NaN\n1958.2877 317.45\n1958.3699 317.51\n")
    assert (data.rows.x[0, 0], data.columns.dates, data.dropped) == (1958.2877, (False,), 1)


def test_numbers_with_four_decimals_are_no_months(read):
    data = read("x,y\n1.2027,1.2021\n2.3969,11.2019\n3.5012,2.2020\n")
    assert (data.columns.x, data.columns.dates, data.rows.y[1]) == (("x",), (False,), 11.2019)


def test_a_preamble_that_is_a_table_itself(read):
    content = "latitude,longitude\n51.5,0.12\n\n" + text()
    assert_clean(read(content, x="date", y="level"))
    assert_clean(read(content, skip_rows=2))


def test_a_missing_code_in_single_precision(read, tmp_path):
    pd.DataFrame({"x": [1, 2, 3], "y": np.float32([1, -99.99, 5])}).to_parquet(tmp_path / "a.parquet")
    assert read(None, "a.parquet", missing=-99.99).dropped == 1


def test_labels_that_look_like_comments_or_missing_values_are_labels(read):
    data = read("site,x,y\n#1,0,1\nNA,0,2\n# a remark\n#1,1,3\nNA,1,4\n", x="x", y="y", task="site")
    assert (data.columns.tasks, data.rows.y.tolist()) == (("#1", "NA"), [1, 2, 3, 4])


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        ("d,y\n03/04/2020,1\n05/04/2020,2\n", {}, "Row 2, column 'd'.*day or the month.*dataset.date_format"),
        ("d,y\n13/04/2020,1\n04/13/2020,2\n14/04/2020,3\n", {}, "Row 3, column 'd'"),
        ("d,y\n03/04/20,1\n13/04/20,2\n", {}, "two-digit year.*date_format"),
        ("d,y\n2020-01-01,1\n2020-13-01,2\n2020-01-03,2\n", {}, "Row 3, column 'd'.*not a date"),
        ("d,y\n2020-01-01 01:00+01:00,1\n2020-01-02 01:00,2\n", {}, "Row 3.*no time zone"),
        ("x;y\n1;1,234\n2;2,500\n", {}, "Row 2, column 'y'.*dataset.decimal"),
        ("x;y\n1;1,5\n2;2,5\n3;3.5\n", {}, "Row 4, column 'y'.*another decimal mark"),
        ("# c\nx,y\n\n1,2\n2,broken\n", {}, "Row 5, column 'y': 'broken' is not a number"),
        ("x,y\n1,broken\n2,3\n3,4\n", {}, "Row 2, column 'y': 'broken'"),
        ("1,broken\n2,3\n3,4\n", {}, "Row 1, column '1': 'broken'"),
        ("x,y\n1,2\n2,-inf\n", {}, "Row 3, column 'y'.*infinite"),
        ("x,y\n1,2\n2,1e999\n", {}, "Row 3, column 'y'.*infinite"),
        ("x,y\n1,2\n2,3,5\n3,4\n", {}, "Row 3 has more cells"),
        ("x y z\n1 2 3\n2 4\n3 4 5\n", {"x": "x", "y": "y"}, "Row 3 has too few cells"),
        (
            "x    y    z\n1    2    3\n2         4\n3    4    5\n4    5    6\n",
            {"x": "x", "y": "y"},
            "Row 3 has too few cells",
        ),
        ("time level\n2020-01-01 00:00 1.5\n2020-01-01 01:00 2.5\n", {}, "2 names over 3 columns"),
        ("x,y\n2020-W01,1\n", {"date_format": "%Y-W%W"}, "cannot be used"),
        ("", {}, "no rows"),
        ("x,y\n", {}, "no rows"),
        ("x,y\n1,\n2,\n", {}, "No row has both"),
        ("x,y,z\n1,2,3\n", {}, "dataset.x and dataset.y. Choose from: x, y, z"),
        ("y,year\n" + "".join(f"{n % 3},{2000 + n}\n" for n in range(9)), {}, "either could be the input"),
        ("x,level\n1,2\n", {"y": "levle"}, "Did you mean level"),
        ("x,y,y\n1,2,3\n", {"x": "x", "y": "y"}, "both called"),
        ("x,y,s\n1,2,train\n2,3,test\n", {"split": "s"}, "Row 3, column 's'.*train, id, ood"),
        ("x,y,s\n1,2,ood\n", {"split": "s"}, "no row marked train"),
        ("x,y,e\n1,2,-1\n", {"y_err": "e"}, "Row 2, column 'e'"),
        ("x,y,t,s\n1,2,a,train\n2,3,b,ood\n", {"task": "t", "split": "s"}, "Task 'b' has no training rows"),
        ("x,é\n1,2\n".encode("cp1252"), {}, "dataset.encoding"),
        ("x,y\n1,2\n".encode("utf-16"), {}, "dataset.encoding"),
        (None, {}, "There is no file"),
    ],
)
def test_a_faulty_or_ambiguous_file_names_the_cause(read, content, keys, message):
    with pytest.raises(KernelgapError, match=message):
        read(content, **keys)


@given(st.lists(st.floats(-1e300, 1e300), min_size=2, max_size=5), st.sampled_from(",;\t "))
def test_every_float_is_read_to_the_last_bit(tmp_path_factory, values, separator):
    file = tmp_path_factory.mktemp("floats") / "table.csv"
    pd.DataFrame({"x": np.arange(len(values)) + 0.5, "y": values}).to_csv(file, sep=separator, index=False)
    assert csv(str(file), holdout=Holdout("none")).rows.y.tolist() == values


def test_written_text_is_no_formula():
    table = pd.DataFrame({"=name": ["=1+1", "@a", "-2.5", "+b", "plain"], "y": -1.0})
    assert as_csv(table).split() == ["'=name,y", "'=1+1,-1.0", "'@a,-1.0", "-2.5,-1.0", "'+b,-1.0", "plain,-1.0"]
