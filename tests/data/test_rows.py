"""No row is lost without a count, and no code for a missing value is fitted."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from kernelgap import Holdout, KernelgapError, from_frame
from kernelgap.data import Spelling

WAVE = (40 * np.sin(np.arange(60) / 4)).round(2)


@pytest.fixture(params=[",", ";", "\t", "xlsx"])
def saved(request, read, tmp_path):
    """The same rows as text or as a workbook."""

    def saved(rows, **keys):
        if request.param != "xlsx":
            return read("".join(request.param.join(map(str, row)) + "\n" for row in rows), **keys)
        book = Workbook()
        for row in rows:
            book.active.append(row)
        book.save(tmp_path / "a.xlsx")
        return read(None, "a.xlsx", **keys)

    return saved


def of(y, x=None, **spelling):
    frame = pd.DataFrame({"x": np.arange(len(y)) if x is None else x, "y": y})
    return from_frame(frame, "x", "y", holdout=Holdout("none"), spelling=Spelling(**spelling))


@pytest.mark.parametrize("labels", [("A", "#2"), ("#1", "#2"), ("1", "#2"), ("% ethanol", "water"), ("# 4", "#REF!")])
def test_a_label_may_start_like_a_comment(saved, labels):
    rows = [[label, t, 5 * place + t] for place, label in enumerate(labels) for t in range(5)]
    data = saved([["well", "t", "y"], *rows], task="well")
    assert (len(data.rows), set(data.columns.tasks), data.notes) == (10, set(labels), ())


@pytest.mark.parametrize("name", ["% ethanol", "#", "# of eggs"])
def test_a_name_may_start_like_a_comment(saved, name):
    assert saved([[name, "y"], [1, 5], [2, 7], [3, 6]], x=name, y="y").rows.y.tolist() == [5, 7, 6]


@pytest.mark.parametrize("row", [1, 3, 5])
def test_a_spreadsheets_error_is_text_in_a_number_column(saved, row):
    rows = [["x", "y"], *([n, n * n] for n in range(5))]
    rows[row][0] = "#REF!"
    with pytest.raises(KernelgapError, match=f"Row {row + 1}, column 'x': '#REF!' is not a number"):
        saved(rows)


def test_comments_and_rows_that_are_commented_out_are_counted(saved):
    data = saved([["x", "y"], [1, 5], ["#2", 99], ["# sensor moved"], [3, 6], ["% 4", 8], [5, 1]])
    assert (data.rows.x[:, 0].tolist(), data.dropped) == ([1, 3, 5], 2)
    assert "1 comment line was skipped" in data.notes[0]
    assert "2 commented-out rows were skipped (the first is row 3)" in data.notes[1]


def test_first_rows_without_values_are_neither_units_nor_a_title(read):
    assert read("x,y\nNA,NA\n1,2\n2,3\n").dropped == 1
    assert read("#1,0,5\n#1,1,6\nA,0,1\nA,1,2\n", x=1, y=2, task=0).rows.y.tolist() == [5, 6, 1, 2]


def test_a_stray_quote_swallows_no_rows(read):
    with pytest.raises(KernelgapError, match="Row 3 opens a quote"):
        read('x,y,note\n1,2,\n2,3,"odd\n3,4,\n4,5,6" pipe\n5,6,\n', x="x", y="y")
    assert len(read('x,y,note\n1,2,\n2,3,"two\nlines"\n3,4,\n', x="x", y="y").rows) == 3


@pytest.mark.parametrize("rows", [[7], [3, 20, 21, 50]])
@pytest.mark.parametrize(
    "code", [-9999, -999, -99.99, 9999.9, -200, 99999, -999.25, -8888, -6999, -32768, 65535, 1e20, -1e30, 9.96921e36]
)
def test_a_code_far_outside_its_column_is_named_and_never_fitted(code, rows):
    y = WAVE.copy()
    y[rows] = code
    data = of(y)
    assert (data.dropped, np.abs(data.rows.y).max() <= 40) == (len(rows), True)
    assert f"dataset.not_missing={code:.15g}" in data.notes[0]
    assert of(y, not_missing=code).dropped == 0


def test_codes_in_single_precision_in_an_input_and_several_at_once():
    y, x = WAVE.astype(np.float32), np.arange(60.0)
    y[:3], x[5] = (-99.99, -9999, 9999.9), -999
    assert of(y, x).dropped == 4
    assert of(np.r_[np.linspace(2, 1500, 50), [-200] * 5]).dropped == 5


def test_an_odd_value_that_repeats_far_out_needs_a_key():
    y = np.r_[WAVE, [-1234.5] * 4]
    with pytest.raises(KernelgapError, match=r"dataset.missing=-1234.5 .* dataset.not_missing=-1234.5"):
        of(y)
    assert (of(y, missing=-1234.5).dropped, of(y, not_missing=[-1234.5]).dropped) == (4, 0)


@pytest.mark.parametrize(
    "y",
    [
        np.r_[np.linspace(1003, 1030, 50), 999.9],  # pressures
        np.r_[np.linspace(5, 45, 50), 1048],  # an outlier
        np.r_[np.linspace(4900, 5100, 50), [0] * 9],  # days on which a shop is shut
        np.arange(-300, 1000, 1.0),
        np.r_[[0] * 20, [100] * 20],
        [1, 99],
    ],
)
def test_data_is_no_code(y):
    assert of(y).dropped == 0


@given(st.integers(0, 10**6), st.sampled_from([1, 10, 300, 10**4]), st.integers(0, 2))
def test_ordinary_numbers_are_never_taken_for_codes(seed, scale, decimals):
    rng = np.random.default_rng(seed)
    assert of((scale * (rng.normal() + rng.standard_normal(200))).round(decimals)).dropped == 0


@pytest.mark.parametrize(("cell", "keys"), [("-1", {"missing": -1}), ("", {}), ("-9999", {})])
def test_a_row_without_its_error_is_dropped_and_counted(read, cell, keys):
    rows = "".join(f"{n},{n % 7},{cell if n < 5 else 1 + n / 10}\n" for n in range(30))
    data = read("year,count,sd\n" + rows, x="year", y="count", y_err="sd", **keys)
    assert (len(data.rows), data.dropped) == (25, 5)


def test_codes_in_an_input_or_beside_few_values_and_data_that_only_looks_like_one():
    assert of(WAVE, np.r_[np.linspace(7, 334, 54), [-99] * 6]).dropped == 6
    assert of(np.r_[np.arange(54) % 4, [-200] * 6]).dropped == of(np.r_[np.zeros(54), [-9999] * 6]).dropped == 6
    assert of(np.array([1, 2, 3, 5, 8, 9, 12, 25, 30, 50, 80, 90]) * 1e18).dropped == 0
    assert of(WAVE[:13], 2.0 ** np.arange(4, 17)).dropped == of(np.r_[np.linspace(0, 40, 50), 99]).dropped == 0


def test_a_marked_label_is_a_row_whatever_else_is_odd_about_it(read):
    rows = "s,t,y,note\nA,0,1,\nA,1,2,ok\nab,NA,NA,\n#3,0,5\n#3,1,6,E\n"
    assert (len(read(rows, x="t", y="y", task="s").rows), read(rows, x="t", y="y", task="s").dropped) == (4, 1)
    with pytest.raises(KernelgapError, match="'bad' is not a number"):
        read(rows + "% ethanol,5,bad,\n", x="t", y="y", task="s")
    assert read("s,t,y\nab,NA,NA\ncd,NA,NA\nA,0,1\nA,1,2\n", x="t", y="y").dropped == 2
