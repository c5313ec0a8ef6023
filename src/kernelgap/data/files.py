"""A text, Excel or Parquet file as named columns of cells."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import fsspec
import pandas as pd

from kernelgap.data.layout import ALIGNED, SPACES, count_values, find_header, find_separator, normal, split
from kernelgap.data.numbers import settled_decimal
from kernelgap.errors import DataError

MAX_CHARACTERS = 10**9
SAMPLE_LINES = 1000
SPREADSHEETS = (".xlsx", ".xlsm")
COMMENT = r"(?!#N/A)[#%]"


@dataclass(frozen=True)
class Sheet:
    frame: pd.DataFrame  # its index holds the rows' numbers in the file
    decimal: str | None = "."  # what the file as a whole says of its decimal mark


def with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """An index of dates, or one with a name, is a column."""
    return frame.reset_index(drop=not any(frame.index.names) and not isinstance(frame.index, pd.DatetimeIndex))


def _tidy(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Name the columns, and drop the rows and nameless columns that are empty."""
    empty = frame.apply(lambda column: column.isna() | (column.str.strip() == ""))
    frame, empty = frame[~empty.all(axis=1)], empty[~empty.all(axis=1)]
    names = names + [""] * (frame.shape[1] - len(names))
    kept = [index for index in range(frame.shape[1]) if names[index] or not empty.iloc[:, index].all()]
    if any(names) and len(frame):
        last = max(index for index, name in enumerate(names) if name)
        if (extra := ~empty.iloc[:, last + 1 :].all(axis=1)).any():
            raise DataError(
                f"Row {extra.idxmax()} has more cells than the header has names. "
                "A cell that holds the separator needs quotes"
            )
    return frame.iloc[:, kept].set_axis([names[index] or str(place) for place, index in enumerate(kept)], axis=1)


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
        reason = re.sub(r"(?<=line )\d+", lambda line: str(int(line[0]) + first - 1), reason)
        raise DataError(f"The rows do not form a table: {reason}") from None
    return frame.set_axis(frame.index + first)


def _read_text(text: str, wanted: set[str]) -> Sheet:
    head = dict(enumerate(text[: 200 * SAMPLE_LINES].split("\n")[:SAMPLE_LINES], 1))
    comments = {number: line.lstrip("#% \t") for number, line in head.items() if re.match(rf"\s*{COMMENT}", line)}
    lines = {number: line for number, line in head.items() if not re.fullmatch(rf"\s*(sep=.|{COMMENT}.*)?\s*", line)}
    separator = find_separator(list(lines.values())) if lines else ","
    if not (rows := {number: row for number, line in lines.items() if any(row := split(line, separator))}):
        raise DataError("The file has no rows")
    names, first = find_header(rows, {number: split(line, separator) for number, line in comments.items()}, wanted)
    data = [row for number, row in rows.items() if number >= first]
    body = "".join(text.split("\n", first - 1)[first - 1 :])
    if "#" in body or "%" in body:
        # Where the first column holds labels, "#3" is one of them.
        not_a_label = "" if any(count_values(row[:1]) for row in data) else r"(?![^ #%].*[,;|\t ].*\d)"
        body = re.sub(rf"(?m)^[ \t]*{COMMENT}{not_a_label}.*$", "", body)
    frame = _parse(body, separator, width := max(map(len, [names, *data])), first)
    if separator in (SPACES, ALIGNED) and (short := (frame[0] != "") & (frame[(len(names) or width) - 1] == "")).any():
        raise DataError(
            f"Row {short.idxmax()} has too few cells, and between spaces it is not clear which one is "
            "missing. Write NA in its place"
        )
    sample = frame.head(SAMPLE_LINES).stack()
    # A comma inside a cell of a comma-separated file is quoted, and may be either mark.
    usual = None if separator == ";" or sample.str.fullmatch(r"[-+]?\d+,\d{3}").any() else "."
    return Sheet(_tidy(frame, names), settled_decimal(sample) or usual)


def _read_spreadsheet(path: Path, wanted: set[str], sheet: str | int, skip_rows: int) -> Sheet:
    frame = pd.read_excel(path, sheet_name=sheet, header=None, dtype="str", keep_default_na=False).fillna("")
    frame = frame.set_axis(frame.index + 1).loc[skip_rows + 1 :]
    frame = frame[~frame.iloc[:, :1].stack().str.match(COMMENT).to_numpy()] if frame.size else frame
    rows = {
        number: row
        for number, *cells in frame.head(SAMPLE_LINES).itertuples()
        if any(row := [cell.strip() for cell in cells])
    }
    if not rows:
        raise DataError("The sheet has no rows. dataset.sheet chooses another")
    names, first = find_header(rows, {}, wanted)
    return Sheet(_tidy(frame.loc[first:], names))


def read_sheet(
    path: str | Path,
    wanted: Iterable[str | int] = (),
    encoding: str = "utf-8-sig",
    sheet: str | int = 0,
    skip_rows: int = 0,
) -> Sheet:
    """The cells of a text, Excel or Parquet file. Names in `wanted` help to tell the header from a title."""
    file = Path(path).expanduser()
    names = {normal(name) for name in wanted if isinstance(name, str) and not name.isdigit()}
    if not file.is_file():
        raise DataError(f"There is no file {file}")
    if file.stat().st_size > MAX_CHARACTERS:
        raise DataError(f"{file} is past the limit of {MAX_CHARACTERS / 1e9:g} GB")
    try:
        if file.suffix.lower() in (".parquet", ".pq"):
            frame = with_index(pd.read_parquet(file))
            return Sheet(frame.set_axis(frame.index + 1))
        if file.suffix.lower() in SPREADSHEETS:
            return _read_spreadsheet(file, names, sheet, skip_rows)
        with fsspec.filesystem("file").open(str(file), "rt", compression="infer", encoding=encoding) as stream:
            text = stream.read(MAX_CHARACTERS + 1)
        if len(text) > MAX_CHARACTERS:
            raise DataError(f"Unpacked, it is past the limit of {MAX_CHARACTERS / 1e9:g} GB")
        if "\0" in text[:1000]:
            raise UnicodeError
        skipped = re.sub(r"(?m)^.*$", "", text, count=skip_rows) if skip_rows > 0 else text  # rows keep their numbers
        return _read_text(skipped, names)
    except UnicodeError:
        raise DataError(
            f"{file} is not {encoding.removesuffix('-sig')} text. "
            "Give dataset.encoding (often cp1252 or utf-16), or save it as CSV, .xlsx or Parquet"
        ) from None
    except (OSError, EOFError, LookupError, ValueError, csv.Error, zipfile.BadZipFile) as error:
        raise DataError(f"{file}: {error}") from None
