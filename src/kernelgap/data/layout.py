"""Finding the table in the first lines of a file: its separator, its header, and where its data starts."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from kernelgap.data.cells import MISSING
from kernelgap.data.dates import DATE
from kernelgap.data.numbers import NUMBER
from kernelgap.errors import DataError

type Rows = dict[int, list[str]]
"""The cells of each row that is not blank, by its number in the file."""

SAMPLE_LINES = 1000
SPACES, ALIGNED = r"\s+", r"\s{2,}"
SEPARATORS = ("\t", ";", ",", "|", ALIGNED, SPACES)
ONE_COLUMN = "\x1f"  # a separator that no line holds
VALUE = re.compile(f"{NUMBER}|{DATE.pattern}", re.IGNORECASE)
CLOCK = re.compile(r"\d:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)? ?(?:Z|UTC|GMT)?(?:[-+]\d\d?:?\d*)?$", re.IGNORECASE)
UNIT = re.compile(
    r"[(\[].*[)\]]|.*[/%°^].*|[a-z]{1,3}|deg.*|days?|years?|ppm.?|met(er|re)s|y{2,4}.*"
    r"|[-=+: ]*|\d+[sdn]",  # a rule of dashes, and the column widths of a USGS file, stand where units do
    re.IGNORECASE,
)
MARKS = "#% \t"
COMMENT_MARK = r"(?!#(?:N/A|REF!|DIV/0!|VALUE!|NAME\?|NUM!|NULL!|SPILL!|CALC!))[#%]"
"""What starts a comment. A spreadsheet's error values do not."""


def normal(name: object) -> str:
    """A column's name without regard to letter case, spacing, or a comment's mark before it."""
    return " ".join((str(name).lstrip(MARKS) or str(name)).split()).casefold()


def split(line: str, separator: str) -> list[str]:
    if separator == ALIGNED:
        return re.split(separator, line.strip())
    line, delimiter = (re.sub(SPACES, " ", line.strip()), " ") if separator == SPACES else (line, separator)
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def count_values(row: list[str]) -> int:
    """How many cells are numbers or dates."""
    return sum(bool(VALUE.fullmatch(cell)) for cell in row)


def _is_word(cell: str) -> bool:
    return not VALUE.fullmatch(cell) and cell.lower() not in MISSING


def _commonest(counts: Iterable[int]) -> int:
    return max(Counter(counts).items(), key=lambda tally: tally[1], default=(0, 0))[0]


@dataclass(frozen=True)
class Shape:
    """What the rows of a table look like."""

    width: int
    valued: frozenset[int]  # the columns that hold numbers or dates

    @staticmethod
    def of(rows: Iterable[list[str]]) -> Shape:
        data = [row for row in rows if count_values(row)]
        votes: Counter[int] = Counter()
        for row in data:
            votes.update({place: bool(VALUE.fullmatch(cell)) - _is_word(cell) for place, cell in enumerate(row)})
        return Shape(_commonest(map(len, data)), frozenset(+votes))

    def fits(self, row: list[str], start: int = 0) -> bool:
        """Whether it could be a row of data, going by its cells from `start` on."""
        words = [place for place, cell in enumerate(row) if place >= start and _is_word(cell)]
        return len(row) >= self.width and not self.valued.intersection(words)

    def is_remark(self, row: list[str]) -> bool:
        """For a row that starts like a comment. With the table's own shape, "#3" or "% ethanol" may be a label."""
        has_value = count_values([row[0].lstrip(MARKS), *row[1:]]) > 0
        later = self.valued - {0}
        if any(place < len(row) and VALUE.fullmatch(row[place]) for place in later) and 0 not in self.valued:
            # Among labels, only a sentence that happens to hold a number is a remark.
            return sum(map(_is_word, row[self.width :])) > 1 or (row[0] in ("#", "%") and len(row) > self.width)
        return not (has_value and not any(row[self.width :]) and self.fits(row, start=1))


def _is_one_date(line: str) -> bool:
    return bool(DATE.fullmatch(line) and (":" not in line or CLOCK.search(line)))


def find_separator(lines: list[str], wanted: set[str]) -> str:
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
    best = best if merit(best)[0] >= 0.3 else ","
    if best == ALIGNED:  # single spaces are inside cells only if a header or some row of data shows it
        rows = [split(line, ALIGNED) for line in lines]
        width = Shape.of(rows).width
        if not any(len(row) == width and (" " in "".join(row) or not count_values(row)) for row in rows):
            best = SPACES
    # "1 Mar 2020" and "2020-03-01 05:00" are one cell, unless the line above has a name for each piece.
    dates = [place for place, line in enumerate(lines) if _is_one_date(line.strip())]
    if 2 * len(dates) >= sum(count_values(split(line, best)) > 0 for line in lines) and dates:
        above, pieces = lines[max(dates[0] - 1, 0)], len(split(lines[dates[0]], best))
        if not dates[0] or normal(above) in wanted or len(split(above, best)) != pieces:
            return ONE_COLUMN
    return best


def _are_units(row: list[str] | None) -> bool:
    """Two cells in three look like units. A row with NA or a spreadsheet's error is a row of data."""
    if row is None or count_values(row) or all(cell == "" for cell in row):
        return False
    if any(cell.lower() in MISSING - {"", "-", "--", "none"} or cell.endswith("!") for cell in row):
        return False
    return 3 * sum(bool(UNIT.fullmatch(cell)) for cell in row) >= 2 * len(row)


def _naming_most(candidates: Rows, wanted: set[str]) -> int | None:
    """The first of the rows that hold the most of the wanted names, so that one misspelt name loses no header."""
    named = {number: len(wanted & set(map(normal, row))) for number, row in candidates.items()}
    return max(named, key=named.__getitem__) if any(named.values()) else None


def find_header(rows: Rows, wanted: set[str]) -> tuple[int | None, int]:
    """The number of the header's row, if there is one, and that of the first row of data."""
    filled = {number: [cell for cell in row if cell] for number, row in rows.items()}
    data = [row for row in filled.values() if count_values(row)]
    usual_cells, usual_values = _commonest(map(len, data)), _commonest(map(count_values, data))
    width = max(usual_cells, min(2, *map(len, rows.values())))

    def is_full(number: int) -> bool:
        """As wide as the table, unlike a title. An index column may have no name."""
        return len(filled[number]) >= width or (len(filled[number]) == width - 1 > 1 and not rows[number][0])

    def is_data(number: int) -> bool:
        """A header may hold a number, such as a year; but it has more words than a row of data, and none above it."""
        row, above = filled[number], rows.get(number - 1, [])
        wordy = sum(map(_is_word, row)) > usual_cells - usual_values and count_values(row) < usual_values
        under_names = number - 1 in full and not count_values(above) and not row[0].endswith(":")
        return count_values(row) > 0 and (not wordy or under_names or bool(VALUE.fullmatch(row[0])))

    full = dict.fromkeys(filter(is_full, rows))
    start = next(filter(is_data, full), None)
    above = [number for number in full if start is None or number < start]
    # Below the first data, only a row with every wanted name is a header: what is above it was a preamble.
    named = [number for number in full if number in above or wanted <= set(map(normal, rows[number]))]
    header = _naming_most({number: rows[number] for number in named}, wanted)
    if header is None and (names := [number for number in above if any(map(_is_word, rows[number]))]):
        header = names[-1]
        while _are_units(rows[header]) and header - 1 in names and len(rows[header - 1]) == len(rows[header]):
            if count_values(rows[header - 1]):
                break
            header -= 1
    if header is not None:
        first = header + 1
        while _are_units(rows.get(first)):
            first += 1
        return header, first
    # A first row may lack a value, and so not be full.
    opening = [
        number
        for number, row in rows.items()
        if len(row) >= width and (VALUE.fullmatch(filled[number][0]) or not any(map(_is_word, row)))
    ]
    first = min(opening[:1] + ([] if start is None else [start]), default=1)
    if 1 < len(before := rows.get(first - 1, [])) == len(rows.get(first, ())) - 1 and not count_values(before):
        raise misfit(first - 1, len(before), len(before) + 1)
    return None, first


def misfit(number: int, names: int, columns: int) -> DataError:
    return DataError(
        f"Row {number} has {names} names over {columns} columns. Give dataset.skip_rows={number} and number the "
        "columns from 0" + (", joining a date and its time with 'dataset.time=[0,1]'" if names < columns else "")
    )


def names_in_comments(comments: dict[int, str], separator: str, width: int, wanted: set[str]) -> list[str]:
    """Of the comments above a table, the one with the wanted names, or else the last, with its units."""
    readings: Rows = {}
    for number, line in comments.items():
        # Names between commas may stand over cells between spaces. A column may be called "#".
        for row in (split(line.lstrip(MARKS), ","), split(line.lstrip(MARKS), separator), split(line, separator)):
            if len(row) == width and row[0] and not count_values(row):
                readings.setdefault(number, row)
    if (named := _naming_most(dict(reversed(readings.items())), wanted)) is not None:
        return readings[named]
    last = max((number for number, line in comments.items() if re.search(r"\w", line)), default=0)
    return readings.get(last - 1 if _are_units(readings.get(last)) and last - 1 in readings else last, [])
