"""One sheet of an Excel workbook."""

import re
import warnings
import zipfile
from typing import IO, Any

import pandas as pd

from kernelgap.data.layout import COMMENT_MARK, SAMPLE_LINES, Shape, find_header, normal
from kernelgap.data.sheet import Sheet, Spelling, check_size, named, note_on_comments, note_on_preamble
from kernelgap.errors import DataError, choices


def _has_merged_cells(file: IO[bytes]) -> bool:
    with zipfile.ZipFile(file) as archive:
        return any(b"mergeCell " in archive.read(name) for name in archive.namelist() if "worksheets/" in name)


def _values(file: IO[bytes], sheet: str | int) -> tuple[list[list[Any]], tuple[str, ...]]:
    """The rows, and the names of the other sheets. A cell merged down a column gives each of its rows its value."""
    import openpyxl

    merged = _has_merged_cells(file)  # the quick, read-only mode does not report them
    with warnings.catch_warnings(action="ignore"):  # of styles and extensions, which hold no data
        book = openpyxl.load_workbook(file, read_only=not merged, data_only=True)
        pages = {page.title: page for page in book.worksheets}
        if str(sheet) not in (*pages, *map(str, range(len(pages)))):
            raise DataError(f"There is no sheet {sheet!r}. {choices(str(sheet), pages)}")
        page = pages[str(sheet)] if str(sheet) in pages else book.worksheets[int(sheet)]
        if merged:
            check_size(page.max_row, page.max_row * page.max_column)
        else:
            page.reset_dimensions()  # some programs record them wrongly
        rows = [list(row) for row in page.iter_rows(min_row=1, min_col=1, values_only=True)]
    width = max(map(len, rows), default=0)
    check_size(len(rows), len(rows) * width)
    rows = [row + [None] * (width - len(row)) for row in rows]
    for area in page.merged_cells.ranges if merged else ():
        for row in rows[area.min_row : area.max_row]:
            row[area.min_col - 1] = rows[area.min_row - 1][area.min_col - 1]
    return rows, tuple(name for name in pages if name != page.title)


def read_workbook(file: IO[bytes], wanted: set[str], spelling: Spelling) -> Sheet:
    def text(value: Any) -> str:
        if isinstance(value, float):  # dataset.decimal is for numbers typed as text, and must not misread real ones
            return repr(value).removesuffix(".0").replace(".", "," if spelling.decimal == "comma" else ".")
        return "" if value is None else str(value).strip()

    values, other_sheets = _values(file, spelling.sheet)
    frame = pd.DataFrame([list(map(text, row)) for row in values], dtype="str")
    frame = frame.set_axis(frame.index + 1).loc[:, (frame != "").any()]
    last_row = max(frame.index[(frame != "").any(axis=1)], default=0)
    frame = frame.loc[spelling.skip_rows + 1 : last_row - spelling.skip_footer]
    rows = {number: cells for number, *cells in frame.head(SAMPLE_LINES).itertuples() if any(cells)}
    if not rows:
        raise DataError("The sheet has no rows. dataset.sheet chooses another")
    unmarked = {number: row for number, row in rows.items() if not re.match(COMMENT_MARK, row[0])}
    header, first = find_header(unmarked or rows, wanted)
    if header is None or not wanted <= set(map(normal, rows[header])):  # its first name may be "% ethanol"
        header, first = find_header(rows, wanted)
    shape = Shape.of(row for number, row in rows.items() if number >= first)
    frame = frame.loc[first : max(frame.index[(frame != "").any(axis=1)])]
    remarks = [n for n, *cells in frame.itertuples() if re.match(COMMENT_MARK, cells[0]) and shape.is_remark(cells)]
    names = [] if header is None else rows[header]
    notes = note_on_preamble(rows, header, first) + note_on_comments(len(remarks))
    return Sheet(named(frame.drop(remarks), names), "Excel", notes=notes, last_row=last_row, other_sheets=other_sheets)
