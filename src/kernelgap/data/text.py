"""Delimited text as a sheet."""

import io
import re

import pandas as pd

from kernelgap.data.cells import MISSING, RowError
from kernelgap.data.layout import (
    ALIGNED,
    COMMENT_MARK,
    SAMPLE_LINES,
    SPACES,
    VALUE,
    Shape,
    find_header,
    find_separator,
    misfit,
    names_in_comments,
    split,
)
from kernelgap.data.numbers import settled_decimal
from kernelgap.data.sheet import Sheet, Spelling, named, note_on_comments, note_on_preamble
from kernelgap.errors import DataError

MARKED = re.compile(rf"^[ \t]*{COMMENT_MARK}.*$", re.MULTILINE)
REMARK = "\x1e"  # stands in for a comment while the rows are parsed, so that they keep their numbers
MAX_FLAG_WORDS = 50


def _parse(body: str, separator: str, width: int, first: int) -> pd.DataFrame:
    """The rows from number `first` on, as text."""
    if separator == ALIGNED:
        body, separator = re.sub(r"[ \t]{2,}", "\t", re.sub(r"(?m)^[ \t]+", "", body)), "\t"
    options = {"dtype": "str", "keep_default_na": False, "skip_blank_lines": False, "skipinitialspace": True}
    try:
        # One column to spare, or pandas would silently make an index of a row that is too long.
        frame = pd.read_csv(io.BytesIO(body.encode()), sep=separator, names=range(width + 1), **options)
    except pd.errors.ParserError as error:
        reason = str(error).rpartition("error: ")[2].strip()
        if (longer := re.search(r"saw (\d+)", reason)) and int(longer[1]) < width + MAX_FLAG_WORDS:
            return _parse(body, separator, int(longer[1]), first)
        reason = re.sub(r"(?<=line )\d+|(?<=row )\d+", lambda line: str(int(line[0]) + first - 1), reason)
        raise DataError(f"The rows do not form a table: {reason}") from None
    return frame.set_axis(frame.index + first).fillna("")


def _check_rows(frame: pd.DataFrame, names: list[str], shape: Shape, separator: str, multiline: bool) -> None:
    """Refuse a row whose cells may have slipped into the wrong columns, or swallowed other rows."""
    width = max((place + 1 for place, name in enumerate(names) if name), default=0)
    if separator in (SPACES, ALIGNED) and (short := (frame[0] != "") & (frame[(width or shape.width) - 1] == "")).any():
        problem = "has too few cells, and between spaces it is not clear which one is missing. Write NA in its place"
        raise RowError(f"Row {short.idxmax()} {problem}", short.idxmax())
    longer = frame[(frame.iloc[:, width:] != "").any(axis=1)] if width else frame.head(0)
    for number, *cells in longer.itertuples():
        last, extra = cells[width - 1].strip(), cells[width].strip()
        if not (VALUE.fullmatch(last) or last.lower() in MISSING) or VALUE.fullmatch(extra):  # else it is a flag
            problem = "has more cells than the header has names. A cell that holds the separator needs quotes"
            raise RowError(f"Row {number} {problem}", number)
    for column in frame if multiline else ():
        for number, cell in frame[column][frame[column].str.contains("\n")].items():
            rows = (split(line, separator) for line in cell.split("\n")[1:])
            if shape.valued and any(shape.fits(row) for row in rows):
                raise DataError(f"Row {number} opens a quote that it does not close, which swallows the next rows")


def _layout(text: str, wanted: set[str]) -> tuple[str, list[str], int, Shape, tuple[str, ...]]:
    """The separator, the names, the number of the first row of data, the rows' shape, and notes on what is above."""
    head = dict(enumerate(text[: 200 * SAMPLE_LINES].split("\n")[:SAMPLE_LINES], 1))
    marked = {number: line for number, line in head.items() if MARKED.match(line)}
    lines = {n: line for n, line in head.items() if n not in marked and not re.fullmatch(r"\s*(sep=.)?\s*", line)}
    # Every row may start with a label such as #1.
    separator = find_separator([*(lines if len(lines) > 3 else head).values()] or [""], wanted)
    if not (rows := {number: row for number, line in lines.items() if any(row := split(line, separator))}):
        raise DataError("The file has no rows, other than comments" if marked else "The file has no rows")
    header, first = find_header(rows, wanted)
    data = [row for number, row in rows.items() if number >= first]
    shape = Shape.of(data or [split(line, separator) for number, line in marked.items() if number >= first])
    if header is not None:
        names = rows[header]
        if separator in (SPACES, ALIGNED) and len(names) > max(map(len, data), default=len(names)):
            raise misfit(header, len(names), shape.width)
    else:
        while first - 1 in marked and not shape.is_remark(split(marked[first - 1], separator)):
            first -= 1
        above = {number: line for number, line in marked.items() if number < first}
        names = names_in_comments(above, separator, shape.width, wanted)
    return separator, names, first, shape, note_on_preamble(rows, header, first)


def read_text(text: str, wanted: set[str], spelling: Spelling) -> Sheet:
    last_row = (text := text.rstrip()).count("\n") + 1
    text = text.rsplit("\n", spelling.skip_footer)[0].rstrip() if spelling.skip_footer < last_row else ""
    text = "\n" * min(spelling.skip_rows, last_row) + _below(text, spelling.skip_rows)  # rows keep their numbers
    separator, names, first, shape, notes = _layout(text, wanted)
    body = _below(text, first - 1)
    if "#" in body or "%" in body:
        body = MARKED.sub(lambda line: REMARK if shape.is_remark(split(line[0], separator)) else line[0], body)
    first_width = len(split(body[:10_000].partition("\n")[0], separator))
    frame = _parse(body, separator, max(len(names), shape.width, first_width), first)
    multiline = len(frame) <= body.count("\n")
    remarks = frame[0] == REMARK
    frame = frame[~remarks]
    if shape.width > 1:  # in a single column, a blank line is an empty cell
        frame = frame.drop(_blank_lines(frame, body, first, multiline))
    sample = frame.head(SAMPLE_LINES).stack()
    # A comma inside a cell of a comma-separated file is quoted, and may be either mark.
    usual = None if separator == ";" or sample.str.fullmatch(r"[-+]?\d+,\d{3}").any() else "."
    notes += note_on_comments(remarks.sum())
    sheet = Sheet(named(frame, names), "text", settled_decimal(sample) or usual, notes, last_row)
    try:
        _check_rows(frame.loc[sheet.frame.index], names, shape, separator, multiline)
    except RowError as error:
        raise DataError(sheet.with_advice(error)) from None
    return sheet


def _below(text: str, lines: int) -> str:
    return "".join(text.split("\n", lines)[lines:])


def _blank_lines(frame: pd.DataFrame, body: str, first: int, multiline: bool) -> pd.Index:
    """Unlike a line of separators, a blank line is no row."""
    empty = frame.index[(frame == "").all(axis=1)]
    if multiline or not len(empty):
        return empty
    lines = body.split("\n")
    return empty[[not lines[number - first].strip() for number in empty]]
