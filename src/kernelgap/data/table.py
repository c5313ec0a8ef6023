"""Reading a sheet's cells as numbers, dates and labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kernelgap.data.cells import as_text, present, refuse, refuse_merged
from kernelgap.data.codes import find_codes
from kernelgap.data.dates import has_zones, looks_like_dates, read_dates
from kernelgap.data.layout import COMMENT_MARK, MARKS, SAMPLE_LINES, VALUE, count_values, normal
from kernelgap.data.numbers import among, read_numbers
from kernelgap.data.sheet import Sheet, Spelling, counted
from kernelgap.errors import DataError, choices
from kernelgap.observations import Array

type Column = str | int

TIME = "time"
CALENDAR = ("%Y", "%m", "%d", "%H", "%M", "%S")
KEYS_OF = {
    "text": ("encoding", "skip_rows", "skip_footer"),
    "Excel": ("sheet", "skip_rows", "skip_footer"),
    "Parquet": (),
    "DataFrame": (),
}
DIGITS = {"Y": 4, "j": 3, "w": 1, "u": 1}  # of a format's codes, where they are not 2
EXACT_INTEGERS = 2**53


def listed(value: Any) -> list[Any]:
    """A key that takes one thing, several, or null."""
    return [] if value is None else [value] if isinstance(value, str | int | float) else list(value)


@dataclass(frozen=True)
class Table:
    """Cells, with the rules for reading them."""

    sheet: Sheet
    spelling: Spelling = Spelling()
    time: tuple[int, ...] = ()  # the columns that were joined into the last one
    commented_out: int = 0

    @property
    def names(self) -> list[str]:
        return [str(name).strip() for name in self.sheet.frame.columns]

    def matches(self, column: Column) -> list[int]:
        if self.time and column == TIME:
            return [len(self.names) - 1]
        exact = [index for index, name in enumerate(self.names) if name == str(column)]
        return exact or [index for index, name in enumerate(self.names) if normal(name) == normal(column)]

    def place(self, column: Column) -> int:
        """By name, whatever its case and spacing, or else by number from 0. The last is -1."""
        found, frame = self.matches(column), self.sheet.frame
        if differing := [place for place in found[1:] if not frame.iloc[:, place].equals(frame.iloc[:, found[0]])]:
            raise DataError(
                f"Columns {found[0]} and {differing[0]} are both called {column!r}. Choose one by its number"
            )
        if not found and column == -1:
            return len(self.names) - 1 - bool(self.time)
        if not found and not (isinstance(column, int) and 0 <= column < len(self.names)):
            raise DataError(f"There is no column {column!r}. {choices(str(column), self.names)}")
        return found[0] if found else int(column)

    def name(self, column: Column) -> str:
        return self.names[self.place(column)]

    def cells(self, column: Column) -> pd.Series:
        return self.sheet.frame.iloc[:, self.place(column)]

    def _with_frame(self, frame: pd.DataFrame, *notes: str) -> Table:
        return replace(self, sheet=replace(self.sheet, frame=frame, notes=self.sheet.notes + notes))

    def refuse_idle_keys(self, has_dates: bool) -> None:
        """A key that cannot take effect is a mistake, of the key or of the file."""
        for key in ("encoding", "sheet", "skip_rows", "skip_footer"):
            if key not in KEYS_OF[self.sheet.kind] and getattr(self.spelling, key) != getattr(Spelling, key):
                raise DataError(f"dataset.{key} has no effect on {self.sheet.kind} data. Leave it out")
        if self.spelling.date_format not in (None, "none") and not has_dates:
            raise DataError(
                "dataset.date_format has no effect, since no input holds dates. "
                "Join the columns of one date with dataset.time, as in 'dataset.time=[year,month]'"
            )

    def without_blank_rows(self) -> Table:
        return self._with_frame(self.sheet.frame[~self.sheet.blank])

    def without_comments(self, labelled: bool) -> Table:
        """Leave out the rows that a # or % switches off. If the first column is `labelled`, "#3" is a label."""
        frame = self.sheet.frame
        if self.sheet.kind not in ("text", "Excel") or frame.empty:
            return self
        first = frame.iloc[:, 0]
        marked = first[first.str.startswith(("#", "%"))]
        marked = marked[marked.astype(object).str.match(COMMENT_MARK + ".").astype(bool)]
        others, unmarked = first.drop(marked.index), marked.str.lstrip(MARKS)
        sample = present(others.head(SAMPLE_LINES)).dropna().tolist()
        repeated = unmarked.isin(others[others.isin(unmarked)])  # `isin` is slow in the length of its argument
        is_row = unmarked.map(VALUE.fullmatch).notna() | repeated
        if labelled or 2 * count_values(sample) <= len(sample):
            is_row = is_row[marked.str.startswith("# ") & repeated]
        notes = [
            f"{counted(count, noun)} skipped (the first is row {is_row.index[is_row == kind][0]})"
            for kind, noun in ((True, "commented-out row"), (False, "comment"))
            if (count := (is_row == kind).sum())
        ]
        return replace(self._with_frame(frame.drop(is_row.index), *notes), commented_out=int(is_row.sum()))

    def with_time(self, parts: Sequence[Column]) -> Table:
        """With a last column, `time`, of these joined by spaces."""
        if not parts:
            return self
        texts = [present(as_text(self.cells(part)), self._missing) for part in parts]
        numeric = [text.dropna().str.fullmatch(r"\d+").mean() > 0.5 for text in texts]
        formats = (self.spelling.date_format or "").split()
        for place, text in enumerate(texts):
            if numeric[place] and len(formats) == len(parts):  # under %H%M, 30 is 00:30
                texts[place] = text.str.zfill(sum(DIGITS.get(code, 2) for code in re.findall("%(.)", formats[place])))
            elif place + 1 < len(texts) and text.dropna().str.endswith(" 00:00:00").all():  # a spreadsheet's dates
                texts[place] = text.str.removesuffix(" 00:00:00")
        joined = texts[0].str.cat(texts[1:], sep=" ") if texts[1:] else texts[0]
        table = self._with_frame(pd.concat([self.sheet.frame, joined.rename(TIME)], axis=1))
        if self.spelling.date_format is None and len(parts) > 1 and all(numeric):
            date_format = _calendar_format([self.name(part) for part in parts], joined)
            table = replace(table, spelling=replace(self.spelling, date_format=date_format))
        return replace(table, time=tuple(map(self.place, parts)))

    @property
    def _missing(self) -> list[float | str]:
        return listed(self.spelling.missing)

    def numbers(self, column: Column) -> Array:
        given = {"point": ".", "comma": ",", None: None}[self.spelling.decimal]
        return read_numbers(self.cells(column), self.name(column), given or self.sheet.decimal, self._missing)

    def without_codes(
        self,
        column: Column,
        values: Array,
        known: Sequence[float] = (),
        trained: Array | None = None,
        target: bool = False,
    ) -> tuple[Array, dict[float, int]]:
        """The column's values with NaN for a number such as -9999, and how often each such number stands in it.

        The `known` codes are those of the training table, whose values show what is far outside in a short table.
        """
        kept = listed(self.spelling.not_missing)
        suspects = np.where(among(values, [*kept, *known]), np.nan, values)
        found = find_codes(suspects if trained is None else np.r_[suspects, trained], self.name(column), target)
        counts = {code: int(among(values, [code]).sum()) for code in (*known, *found) if code not in kept}
        return np.where(among(values, counts), np.nan, values), {code: n for code, n in counts.items() if n}

    def notes_on_codes(self, column: Column, codes: dict[float, int]) -> list[str]:
        return [
            f"{code:.15g} in column {self.name(column)!r} was taken for no value "
            f"({count:,} of the rows, which dataset.not_missing={code:.15g} would keep)"
            for code, count in codes.items()
        ]

    def holds_labels(self, column: Column) -> bool:
        """Whether it is all text, and no dates."""
        cells = self.cells(column)
        if isinstance(cells.dtype, pd.CategoricalDtype) or not pd.api.types.is_string_dtype(cells.dtype):
            return isinstance(cells.dtype, pd.CategoricalDtype)
        text = present(cells.drop_duplicates().head(SAMPLE_LINES), self._missing).dropna()
        measured = text.str.fullmatch(r"[-+<>$€£]? ?[\d.,]+ ?[^\w\s].*|[<>$€£] ?[\d.,]+|[\d.,]+ \w+")  # 5%, $3, 12 mm
        return len(text) > 0 and not count_values(text.tolist()) and not measured.all()

    def categories(self, column: Column, known: Sequence[str] = ()) -> tuple[Array, tuple[str, ...]]:
        """Each row's label as its number, or NaN, and the labels: the `known` ones, then the rest in order."""
        text = as_text(self.cells(column)).str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
        text = text.mask(text.isin(["", "NA", "NaN", "nan", "N/A", "#N/A", "null", *map(str, self._missing)]))
        labels = (*known, *sorted(set(text.dropna().unique()) - set(known)))
        numbers = pd.Index(labels, dtype="str").get_indexer(text)
        return np.where(numbers < 0, np.nan, numbers), labels

    def holds_dates(self, column: Column, alone: bool) -> bool:
        """A date format applies to a lone input, however that looks, unless it is "none"."""
        if self.time and self.place(column) == self.place(TIME):
            return True
        if self.spelling.date_format == "none":
            return False
        text = present(self.cells(column).head(20), self._missing).dropna()
        named = self.spelling.date_format is not None and (
            alone or not text.str.fullmatch(r"[-+]?[\d.,]*(?:[eE][-+]?\d+)?").all()
        )
        return named or looks_like_dates(self.cells(column))

    def has_zones(self, inputs: Sequence[Column], dates: Sequence[bool]) -> bool:
        return any(has_zones(self.cells(column)) for column, date in zip(inputs, dates, strict=True) if date)

    def inputs(self, column: Column, dates: bool, day_first: bool | None = None, strict: bool = True) -> Array:
        cells, name = self.cells(column), self.name(column)
        if dates:
            return read_dates(cells, name, self.spelling.date_format, self._missing, day_first, strict)
        values = self.numbers(column)
        if (np.abs(values) > EXACT_INTEGERS).any():
            refuse_merged(cells, cells, values, name)
        return values

    def labels(self, column: Column, needed: Array) -> pd.Series:
        text = as_text(self.cells(column)).fillna("")
        refuse(text, (text == "").to_numpy() & needed, self.name(column), "is empty, and every row needs a label here")
        return text

    def errors(self, column: Column, needed: Array, known: Sequence[float] = ()) -> tuple[Array, dict[float, int]]:
        """Standard deviations, with NaN for a missing one, and their codes."""
        values, codes = self.without_codes(column, self.numbers(column), known)
        problem = "is no standard deviation, which must be zero or more. dataset.missing lists codes for no value"
        refuse(self.cells(column), (values < 0) & needed, self.name(column), problem)
        return values, codes


def _calendar_format(names: list[str], joined: pd.Series) -> str:
    """Columns of numbers need no format if they are called year, month, day and so on, in that order."""
    in_order = len(names) <= len(CALENDAR) and all(
        normal(name).startswith(code[1].lower()) for name, code in zip(names, CALENDAR, strict=False)
    )
    if not in_order or joined.dropna().str.match(r"\d{4} ").mean() < 0.5:
        example = f" such as {joined.dropna().iloc[0]!r}" if joined.count() else ""
        raise DataError(f"dataset.time gives text{example}. Name its parts, as in \"dataset.date_format='%Y %j %H'\"")
    return " ".join(CALENDAR[: len(names)])
