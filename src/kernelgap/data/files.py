"""Finding the table in a file: its separator, its header, and the rows that are data."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import fsspec
import pandas as pd

from kernelgap.data.cells import MISSING, VALUE, settled_decimal
from kernelgap.errors import DataError

MAX_CHARACTERS = 10**9
SAMPLE_LINES = 1000
SPACES = r"\s+"
SEPARATORS = ("\t", ";", ",", "|", r"\s{2,}", SPACES)
SPREADSHEETS = (".xlsx", ".xlsm")
COMMENT = r"(?!#N/A)[#%]"


@dataclass(frozen=True)
class Sheet:
    frame: pd.DataFrame  # its index holds the rows' numbers in the file
    decimal: str | None = "."  # what the file as a whole says of its decimal mark


def normal(name: object) -> str:
    """A column's name without regard to letter case or spacing."""
    return " ".join(str(name).split()).casefold()


def with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """An index of dates, or one with a name, is a column."""
    return frame.reset_index(drop=not any(frame.index.names) and not isinstance(frame.index, pd.DatetimeIndex))


def _cells(line: str, separator: str) -> list[str]:
    if separator == r"\s{2,}":
        return re.split(separator, line.strip())
    line, delimiter = (re.sub(SPACES, " ", line.strip()), " ") if separator == SPACES else (line, separator)
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def _values(row: list[str]) -> int:
    return sum(bool(VALUE.fullmatch(cell)) for cell in row)


def _separator(lines: list[str]) -> str:
    """The one that gives the most lines the same number of cells, with the largest share of them values."""

    def merit(separator: str) -> tuple[float, float]:
        rows = [row for row in (_cells(line, separator) for line in lines[-200:]) if _values(row)]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if not widths:
            return 0, 0
        # A tab or a semicolon is hardly ever inside a cell; a comma or a space often is.
        if separator in "\t;":
            return 2 * widths.total() / min(len(lines), 200), 1
        share = sum(map(_values, rows)) / sum(len([cell for cell in row if cell]) for row in rows)
        clean = not any(re.search(r"[,;|]$|^[,;|]", cell) for row in rows for cell in row)
        return round(widths.total() / min(len(lines), 200), 1) * clean, share

    best = max(SEPARATORS, key=merit)
    return best if merit(best)[0] >= 0.3 else ","


def _find_header(rows: dict[int, list[str]], comments: dict[int, list[str]], wanted: set[str]) -> tuple[list[str], int]:
    """The names (none if there is no header), and the number of the first row of data."""
    filled = {number: sum(map(bool, row)) for number, row in rows.items()}
    valued = [number for number, row in rows.items() if _values(row)]
    usual, values = (
        Counter(counts).most_common(1)[0][0] if valued else 0
        for counts in ([filled[n] for n in valued], [_values(rows[n]) for n in valued])
    )
    width = max(usual, min(2, *map(len, rows.values())))
    full = [
        number
        for number in rows
        if filled[number] >= width or (filled[number] >= width - 1 > 1 and not rows[number][0])
    ]

    def is_names(number: int) -> bool:
        row = [cell for cell in rows[number] if cell]
        words = [cell for cell in row if not VALUE.fullmatch(cell) and cell.lower() not in MISSING]
        return (
            not _values(row)
            or (bool(wanted) and wanted <= set(map(normal, row)))
            or (len(words) > usual - values and not VALUE.fullmatch(row[0]) and _values(row) < values)
        )

    start = next((number for number in full if not is_names(number)), None)
    above = [number for number in full if start is None or number < start]
    if named := [number for number in full if wanted and wanted <= set(map(normal, rows[number]))]:
        above = named[:1]
    if above:
        # Of the rows of words just above the data, the first holds the names; one below it holds units.
        header = next(
            number
            for number in above
            if all(each in above for each in range(number, above[-1]))
            and (
                number == above[-1]
                or (not any(_values(rows[n]) for n in (number, above[-1])) and _are_units(rows[above[-1]]))
            )
        )
        units = header + 1 in rows and not _values(rows[header + 1]) and _are_units(rows[header + 1])
        return rows[header], header + 1 + units
    first = next(
        (
            number
            for number in valued
            if len(rows[number]) >= width and VALUE.fullmatch(next(filter(None, rows[number])))
        ),
        start or 1,
    )
    first = min(first, start or first)
    if (before := rows.get(first - 1)) and 1 < len(before) == len(rows.get(first, ())) - 1 and not _values(before):
        raise DataError(
            f"Row {first - 1} has {len(before)} names over {len(before) + 1} columns. "
            f"Give dataset.skip_rows={first - 1}, and number the columns"
        )
    commented = [
        row
        for number, row in comments.items()
        if number < first and len(row) == len(rows.get(first, ())) and not _values(row)
    ]
    return next((row for row in reversed(commented) if wanted <= set(map(normal, row))), []), first


def _are_units(row: list[str]) -> bool:
    """Cells such as "(mm)", "m/s", "degC" or "-", as agencies put under a header; not a rule of dashes either."""
    return all(
        re.fullmatch(
            r"[(\[].*[)\]]|[-=+: ]*|.*[/%°^].*|[a-zA-Z]{1,3}|\d+[sdn]|deg.*|UTC|days?|years?|ppm.?|met(er|re)s|y{2,4}.*",
            cell,
            re.IGNORECASE,
        )
        for cell in row
    )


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


def _read_text(text: str, wanted: set[str]) -> Sheet:
    head = {
        number: line
        for number, line in enumerate(text[: 200 * SAMPLE_LINES].split("\n")[:SAMPLE_LINES], 1)
        if line.strip()
    }
    comments = {number: line for number, line in head.items() if re.match(rf"\s*{COMMENT}", line)}
    lines = {
        number: line for number, line in head.items() if number not in comments and not re.fullmatch(r"sep=.\s*", line)
    }
    if not lines:
        raise DataError("The file has no rows")
    separator = _separator(list(lines.values()))
    rows = {number: row for number, line in lines.items() if any(row := _cells(line, separator))}
    if not rows:
        raise DataError("The file has no rows")
    names, first = _find_header(
        rows, {number: _cells(line.lstrip("#% \t"), separator) for number, line in comments.items()}, wanted
    )
    width = max([len(names), *(len(row) for number, row in rows.items() if number >= first)])
    body = "".join(text.split("\n", first - 1)[first - 1 :])
    # Where the first column holds labels, "#3" is one of them.
    labelled = not any(_values(row[:1]) for number, row in rows.items() if number >= first)
    not_a_label = r"(?![^ #%].*[,;|\t ].*\d)" if labelled else ""
    if "#" in body or "%" in body:
        body = re.sub(rf"(?m)^[ \t]*{COMMENT}{not_a_label}.*$", "", body)
    spaced = separator.startswith(r"\s")
    if separator == r"\s{2,}":
        body, separator = re.sub(r"[ \t]{2,}", "\t", re.sub(r"(?m)^[ \t]+", "", body)), "\t"
    try:
        # One column to spare, or pandas would silently make an index of a row that is too long.
        frame = pd.read_csv(
            io.BytesIO(body.encode()),
            sep=separator,
            header=None,
            names=range(width + 1),
            dtype="str",
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        reason = re.sub(
            r"(?<=line )\d+", lambda match: str(int(match[0]) + first - 1), str(error).rpartition("error: ")[2].strip()
        )
        raise DataError(f"The rows do not form a table: {reason}") from None
    frame.index += first
    if spaced and (short := (frame[0] != "") & (frame[(len(names) or width) - 1] == "")).any():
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
    names, first = _find_header(rows, {}, wanted)
    return Sheet(_tidy(frame.loc[first:], names))


def read_sheet(
    path: str | Path,
    wanted: Iterable[str | int] = (),
    encoding: str = "utf-8-sig",
    sheet: str | int = 0,
    skip_rows: int = 0,
) -> Sheet:
    """The cells of a text, Excel or Parquet file. Names in `wanted` help to tell the header from a title."""
    file, names = (
        Path(path).expanduser(),
        {normal(name) for name in wanted if isinstance(name, str) and not name.isdigit()},
    )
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
