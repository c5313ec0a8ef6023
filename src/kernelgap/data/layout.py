"""Finding the table in the first lines of a file: its separator, its header, and where its data starts."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from typing import TypeAlias

from kernelgap.data.cells import MISSING
from kernelgap.data.dates import DATE
from kernelgap.data.numbers import NUMBER
from kernelgap.errors import DataError

Rows: TypeAlias = dict[int, list[str]]
"""The cells of each row that is not blank, by its number in the file."""

SPACES, ALIGNED = r"\s+", r"\s{2,}"
SEPARATORS = ("\t", ";", ",", "|", ALIGNED, SPACES)
VALUE = re.compile(f"{NUMBER}|{DATE.pattern}", re.IGNORECASE)
UNIT = re.compile(
    r"[(\[].*[)\]]|.*[/%°^].*|[a-z]{1,3}|deg.*|days?|years?|ppm.?|met(er|re)s|y{2,4}.*"
    r"|[-=+: ]*|\d+[sdn]",  # a rule of dashes, and the column widths of a USGS file, stand where units do
    re.IGNORECASE,
)


def normal(name: object) -> str:
    """A column's name without regard to letter case or spacing."""
    return " ".join(str(name).split()).casefold()


def split(line: str, separator: str) -> list[str]:
    if separator == ALIGNED:
        return re.split(separator, line.strip())
    line, delimiter = (re.sub(SPACES, " ", line.strip()), " ") if separator == SPACES else (line, separator)
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def count_values(row: list[str]) -> int:
    """How many cells are numbers or dates."""
    return sum(bool(VALUE.fullmatch(cell)) for cell in row)


def find_separator(lines: list[str]) -> str:
    """The one that splits the most lines, with the largest share of the cells being values."""
    sample = lines[-200:]

    def merit(separator: str) -> tuple[float, float]:
        rows = [row for row in (split(line, separator) for line in sample) if count_values(row)]
        if not (reach := sum(len(row) > 1 for row in rows) / len(sample)):
            return 0, 0
        if separator in "\t;":  # these are hardly ever inside a cell; a comma or a space often is
            return 2 * reach, 1
        cells = [cell for row in rows for cell in row if cell]
        clean = not any(re.search(r"[,;|]$|^[,;|]", cell) for cell in cells)
        return round(reach, 1) * clean, count_values(cells) / len(cells)

    best = max(SEPARATORS, key=merit)
    return best if merit(best)[0] >= 0.3 else ","


def _commonest(counts: Iterable[int]) -> int:
    return max(Counter(counts).items(), key=lambda each: each[1], default=(0, 0))[0]


def _are_units(row: list[str] | None) -> bool:
    return row is not None and not count_values(row) and all(map(UNIT.fullmatch, row))


def find_header(rows: Rows, comments: Rows, wanted: set[str]) -> tuple[list[str], int]:
    """The names (none if there is no header), and the number of the first row of data."""
    filled = {number: [cell for cell in row if cell] for number, row in rows.items()}
    data = [row for row in filled.values() if count_values(row)]
    usual_cells, usual_values = _commonest(map(len, data)), _commonest(map(count_values, data))
    width = max(usual_cells, min(2, *map(len, rows.values())))

    def is_full(number: int) -> bool:
        """As wide as the table, unlike a title. An index column may have no name."""
        return len(filled[number]) >= width or (len(filled[number]) == width - 1 > 1 and not rows[number][0])

    def is_data(row: list[str]) -> bool:
        """A header may hold a number, such as a year; but it has more words than a row of data."""
        words = sum(not VALUE.fullmatch(cell) and cell.lower() not in MISSING for cell in row)
        wordy = words > usual_cells - usual_values and count_values(row) < usual_values and not VALUE.fullmatch(row[0])
        return count_values(row) > 0 and not wordy

    full = list(filter(is_full, rows))
    start = next((number for number in full if is_data(filled[number])), None)
    above = [number for number in full if start is None or number < start]
    header = next((number for number in full if wanted and wanted <= set(map(normal, rows[number]))), None)
    if header is None and above:
        header = above[-1]
        if _are_units(rows[header]) and header - 1 in above and not count_values(rows[header - 1]):
            header -= 1
    if header is not None:
        return rows[header], header + 1 + _are_units(rows.get(header + 1))
    # A first row may lack a value, and so not be full.
    opening = [number for number in rows if len(rows[number]) >= width and VALUE.fullmatch(filled[number][0])]
    first = min(opening[:1] + ([] if start is None else [start]), default=1)
    return _names_in_comment(rows, comments, first, wanted), first


def _names_in_comment(rows: Rows, comments: Rows, first: int, wanted: set[str]) -> list[str]:
    width, before = len(rows.get(first, ())), rows.get(first - 1, [])
    if 1 < len(before) == width - 1 and not count_values(before):
        raise DataError(
            f"Row {first - 1} has {len(before)} names over {width} columns. "
            f"Give dataset.skip_rows={first - 1}, and number the columns"
        )
    fitting = [
        row for number, row in comments.items() if number < first and len(row) == width and not count_values(row)
    ]
    return next((row for row in reversed(fitting) if wanted <= set(map(normal, row))), [])
