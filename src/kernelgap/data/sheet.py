"""Named columns of cells, whatever kind of file they came from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import pandas as pd

from kernelgap.data.cells import RowError
from kernelgap.data.dates import looks_like_dates
from kernelgap.data.layout import SAMPLE_LINES, Rows, Shape
from kernelgap.errors import DataError, SettingError

MAX_ROWS = 2 * 10**7
MAX_CELLS = 2 * 10**8
MAX_MARGIN = 200  # rows of a preamble or a footer


@dataclass(frozen=True)
class Spelling:
    """What only the user can know of how a file is written.

    Each field is the key of `dataset=csv` that has its name.

    >>> kg.from_frame(table.assign(level=-1.0 * (table["day"] < 5)), spelling=Spelling(missing=-1)).dropped
    5
    """

    encoding: str = "utf-8-sig"
    sheet: str | int = 0
    skip_rows: int = 0
    decimal: Literal["point", "comma"] | None = None
    date_format: str | None = None
    missing: float | str | list[float | str] | None = None
    not_missing: float | list[float] | None = None
    skip_footer: int = 0

    def __post_init__(self) -> None:
        for key in ("skip_rows", "skip_footer"):
            if getattr(self, key) < 0:
                raise SettingError(f"{key} must be zero or more, not {getattr(self, key)}")


@dataclass(frozen=True)
class Sheet:
    frame: pd.DataFrame  # its index holds the rows' numbers in the file
    kind: Literal["text", "Excel", "Parquet", "DataFrame"] = "DataFrame"
    decimal: str | None = "."  # what the file as a whole says of its decimal mark
    notes: tuple[str, ...] = ()  # the lines that were passed over
    last_row: int = 0  # the number of the file's last row that is not blank
    other_sheets: tuple[str, ...] = ()

    @staticmethod
    def of(frame: pd.DataFrame) -> Sheet:
        """An index with a name, or of dates, is a column. A period stands for its start."""
        index = frame.index
        dated = index.nlevels == 1 and not pd.api.types.is_numeric_dtype(index) and looks_like_dates(pd.Series(index))
        frame = frame.reset_index(drop=not any(index.names) and not dated, allow_duplicates=True)
        for place, kind in enumerate(frame.dtypes):
            if isinstance(kind, pd.PeriodDtype):
                frame.isetitem(place, frame.iloc[:, place].dt.start_time)
        return Sheet(frame)

    @property
    def blank(self) -> pd.Series:
        """The rows of a text file or workbook in which nothing is written."""
        if self.kind in ("text", "Excel"):
            return (self.frame == "").all(axis=1)
        return pd.Series(False, self.frame.index)

    def with_advice(self, error: DataError) -> str:
        """The message, with the key that leaves out its row, if that row seems to stand above or below the table."""
        frame = self.frame[~self.blank]
        if frame.empty or self.kind not in ("text", "Excel"):
            return str(error)
        row = error.row if isinstance(error, RowError) else frame.index[0]
        middle = max(len(frame) // 2 - SAMPLE_LINES // 2, 0)
        shape = Shape.of(frame.iloc[middle : middle + SAMPLE_LINES].to_numpy().tolist())

        shape = replace(shape, valued=frozenset(sorted(shape.valued)[:1]))  # one bad cell further on makes no footer

        def data_among(rows: pd.DataFrame) -> list[int]:
            return [number for number, *cells in rows.itertuples() if shape.fits(cells)]

        opening, closing = data_among(frame.head(MAX_MARGIN)), data_among(frame.tail(MAX_MARGIN))
        if opening and row < opening[0]:
            return f"{error}. If the data starts at row {opening[0]}, give dataset.skip_rows={opening[0] - 1}"
        if closing and row > closing[-1]:
            footer = self.last_row - frame.index[frame.index > closing[-1]][0] + 1
            return f"{error}. If the data ends at row {closing[-1]}, give dataset.skip_footer={footer}"
        if self.other_sheets and not isinstance(error, RowError):
            return f"{error}. dataset.sheet chooses another sheet: {', '.join(self.other_sheets[:20])}"
        return str(error)


def check_size(rows: int, cells: int = 0) -> None:
    if rows > MAX_ROWS or cells > MAX_CELLS:
        raise DataError(f"It is past the limit of {MAX_ROWS:,} rows and {MAX_CELLS:,} cells")


def counted(count: int, noun: str, detail: str = "") -> str:
    """As in "1 row was" and "2 rows with a hole were"."""
    subject = f"1 {noun} {detail}" if count == 1 else f"{count:,} {noun}s {detail}"
    return f"{subject.strip()} {'was' if count == 1 else 'were'}"


def note_on_preamble(rows: Rows, header: int | None, first: int) -> tuple[str, ...]:
    """Rows above the table are worth a note if they are wide enough to have been part of it."""
    width = max(Shape.of(row for number, row in rows.items() if number >= first).width, 2)
    above = [number for number, row in rows.items() if number < (header or first) and sum(map(bool, row)) >= width]
    return (f"{counted(len(above), 'row')} skipped above the table (the last is row {above[-1]})",) if above else ()


def note_on_comments(count: int) -> tuple[str, ...]:
    return (f"{counted(count, 'comment line')} skipped among the rows",) if count else ()


def named(frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Name the columns, without nameless ones that are empty, or the header where it is repeated."""
    frame = frame.apply(lambda column: column.fillna("").str.strip())
    names = [*names, *[""] * (frame.shape[1] - len(names))]
    if any(names):
        leading = next(place for place, name in enumerate(names) if name)
        suspects = frame[frame.iloc[:, leading] == names[leading]]
        frame = frame.drop(suspects.index[(suspects == names).all(axis=1)])
    kept = [place for place, name in enumerate(names) if name or (frame.iloc[:, place] != "").any()]
    return frame.iloc[:, kept].set_axis([names[place] or str(number) for number, place in enumerate(kept)], axis=1)
