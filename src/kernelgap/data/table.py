"""A user's table as a dataset."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from kernelgap.data.cells import present, refuse
from kernelgap.data.dataset import SPLITS, UNUSED, Columns, Dataset, digest
from kernelgap.data.dates import has_zones, looks_like_dates, read_dates
from kernelgap.data.files import Sheet, read_sheet, with_index
from kernelgap.data.holdout import Holdout
from kernelgap.data.layout import normal
from kernelgap.data.numbers import read_numbers
from kernelgap.errors import DataError, KernelgapError, SettingError, choices
from kernelgap.observations import Array, Observations

Column: TypeAlias = str | int


@dataclass(frozen=True)
class Spelling:
    """What only the user can know of how a file is written."""

    encoding: str = "utf-8-sig"
    sheet: str | int = 0
    skip_rows: int = 0
    decimal: Literal["point", "comma"] | None = None
    date_format: str | None = None
    missing: float | str | list[float | str] | None = None


@dataclass(frozen=True)
class Table:
    """Cells, with the rules for reading them."""

    sheet: Sheet
    spelling: Spelling = Spelling()

    @staticmethod
    def read(path: str, wanted: Sequence[Column | None], spelling: Spelling) -> "Table":
        return Table(
            read_sheet(
                path,
                [each for each in wanted if each is not None],
                spelling.encoding,
                spelling.sheet,
                spelling.skip_rows,
            ),
            spelling,
        )

    @property
    def names(self) -> list[str]:
        return [str(name).strip() for name in self.sheet.frame.columns]

    def matches(self, column: Column) -> list[int]:
        exact = [index for index, name in enumerate(self.names) if name == str(column)]
        return exact or [index for index, name in enumerate(self.names) if normal(name) == normal(column)]

    def place(self, column: Column) -> int:
        """By name, whatever its case and spacing, or else by number from 0."""
        if len(found := self.matches(column)) > 1:
            raise DataError(f"Columns {found[0]} and {found[1]} are both called {column!r}. Choose one by its number")
        if not found and not (isinstance(column, int) and 0 <= column < len(self.names)):
            raise DataError(f"There is no column {column!r}. {choices(str(column), self.names)}")
        return found[0] if found else int(column)

    def name(self, column: Column) -> str:
        return self.names[self.place(column)]

    def cells(self, column: Column) -> pd.Series:
        return self.sheet.frame.iloc[:, self.place(column)]

    @property
    def _missing(self) -> list[float | str]:
        codes = self.spelling.missing
        return codes if isinstance(codes, list) else [] if codes is None else [codes]

    def numbers(self, column: Column) -> Array:
        given = {"point": ".", "comma": ",", None: None}[self.spelling.decimal]
        return read_numbers(self.cells(column), self.name(column), given or self.sheet.decimal, self._missing)

    def holds_dates(self, column: Column, alone: bool) -> bool:
        """A date format applies to a lone input, however that looks, unless it is "none"."""
        if self.spelling.date_format == "none":
            return False
        text = present(self.cells(column).head(20), self._missing).dropna()
        named = self.spelling.date_format is not None and (
            alone or not text.str.fullmatch(r"[-+]?[\d.,]*(?:[eE][-+]?\d+)?").all()
        )
        return named or looks_like_dates(self.cells(column))

    def has_zones(self, inputs: Sequence[Column], dates: Sequence[bool]) -> bool:
        return any(has_zones(self.cells(each)) for each, date in zip(inputs, dates, strict=True) if date)

    def inputs(self, column: Column, dates: bool) -> Array:
        if dates:
            return read_dates(self.cells(column), self.name(column), self.spelling.date_format, self._missing)
        return self.numbers(column)

    def labels(self, column: Column, needed: Array) -> pd.Series:
        text = self.cells(column).astype("str").str.replace("\N{NO-BREAK SPACE}", " ").str.strip().fillna("")
        refuse(text, (text == "").to_numpy() & needed, self.name(column), "is empty, and every row needs a label here")
        return text

    def errors(self, column: Column, needed: Array) -> Array:
        values = self.numbers(column)
        refuse(
            self.cells(column),
            ~(values >= 0) & needed,
            self.name(column),
            "is no standard deviation, which must be zero or more",
        )
        return values


def _input_first(table: Table, first: Column, second: Column) -> list[Column]:
    """The input is the first of two columns, unless the second holds the dates."""
    if table.holds_dates(first, alone=False):
        return [first, second]
    if table.holds_dates(second, alone=False):
        return [second, first]
    if table.spelling.date_format is None:
        ordered = [pd.Series(table.numbers(each)).dropna() for each in (first, second)]
        if (
            len(ordered[1]) > 5
            and (ordered[1].diff().dropna() > 0).all()
            and not (ordered[0].is_monotonic_increasing or ordered[0].is_monotonic_decreasing)
        ):
            raise DataError(
                f"The rows are in order of {table.name(second)!r}, the second column, so either could be the input. "
                "Name it with dataset.x"
            )
    return [first, second]


def _choose(
    table: Table, x: Column | Sequence[Column] | None, y: Column | None, others: Sequence[Column | None]
) -> tuple[list[Column], Column]:
    """Two columns without another role need no naming."""
    inputs: list[Column] = [] if x is None else [x] if isinstance(x, str | int) else list(x)
    taken = [table.place(each) for each in (*inputs, y, *others) if each is not None]
    spare: list[Column] = [
        name if len(table.matches(name)) == 1 else index for index, name in enumerate(table.names) if index not in taken
    ]
    if len(spare) != (not inputs) + (y is None) and (not inputs or y is None):
        raise DataError(
            f"Say which columns to use, with dataset.x and dataset.y. Choose from: {', '.join(table.names)}"
        )
    if not inputs and y is None:
        spare = _input_first(table, *spare)
    inputs, y = inputs or spare[:1], spare[-1] if y is None else y
    if table.place(y) in map(table.place, inputs):
        raise KernelgapError(f"Column {table.name(y)!r} is both an input and the target")
    return inputs, y


def _labelled_split(table: Table, column: Column, complete: Array) -> Array:
    labels = table.labels(column, complete)[complete]
    split = pd.Index(SPLITS).get_indexer(labels.str.lower())
    refuse(labels, split < 0, table.name(column), f"is no split. Choose from: {', '.join(SPLITS)}")
    if not (split == 0).any():
        raise DataError(f"Column {table.name(column)!r} has no row marked train")
    return split


def _dataset(
    table: Table,
    x: Column | Sequence[Column] | None,
    y: Column | None,
    y_err: Column | None,
    task: Column | None,
    split: Column | None,
    holdout: Holdout,
    seed: int,
) -> Dataset:
    if not isinstance(holdout, Holdout):
        raise KernelgapError(f"holdout must be a Holdout, such as Holdout({holdout!r})")
    if table.sheet.frame.empty:
        raise DataError("The table has no rows of data")
    inputs, y = _choose(table, x, y, (y_err, task, split))
    dates = tuple(table.holds_dates(each, alone=len(inputs) == 1) for each in inputs)
    values = np.column_stack([*map(table.inputs, inputs, dates), table.numbers(y)])
    complete = ~np.isnan(values).any(1)
    if not complete.any():
        raise DataError(f"No row has both {table.name(y)!r} and its inputs")
    codes, labels = (0, [""]) if task is None else pd.factorize(table.labels(task, complete)[complete], sort=True)
    rows = Observations.of(
        values[complete, :-1],
        values[complete, -1],
        0.0 if y_err is None else table.errors(y_err, complete)[complete],
        codes,
    )
    if split is not None:
        if holdout.fold is not None:
            raise SettingError("fold cannot cut a table whose dataset.split column already does")
        cut = _labelled_split(table, split, complete)
    else:
        by = inputs[0] if holdout.holdout_by is None else holdout.holdout_by
        places = list(map(table.place, inputs))
        if table.place(by) not in places:
            raise SettingError(
                f"holdout_by must be one of the inputs. Choose from: {', '.join(map(table.name, inputs))}"
            )
        along = places.index(table.place(by))
        cut = holdout.cut(rows, rows.x[:, along], dates[along], seed)
    optional = (None if each is None else table.name(each) for each in (y_err, task))
    columns = Columns(
        tuple(map(table.name, inputs)),
        table.name(y),
        dates,
        next(optional),
        next(optional),
        tuple(labels),
        table.has_zones(inputs, dates),
    )
    source = digest(*vars(rows).values(), cut if split is not None else np.empty(0))
    return Dataset(rows[cut != UNUSED], cut[cut != UNUSED], columns, source=source, dropped=int((~complete).sum()))


def from_frame(
    frame: pd.DataFrame,
    x: Column | Sequence[Column] | None = None,
    y: Column | None = None,
    y_err: Column | None = None,
    task: Column | None = None,
    split: Column | None = None,
    holdout: Holdout = Holdout(),
    seed: int = 0,
) -> Dataset:
    """A DataFrame as a dataset. By default a block in the middle is held out."""
    return _dataset(Table(Sheet(with_index(pd.DataFrame(frame)))), x, y, y_err, task, split, holdout, seed)


def csv(
    path: str,
    x: Column | list[Column] | None = None,
    y: Column | None = None,
    y_err: Column | None = None,
    task: Column | None = None,
    split: Column | None = None,
    holdout: Holdout = Holdout(),
    spelling: Spelling = Spelling(),
    seed: int = 0,
) -> Dataset:
    """A text, Excel or Parquet file as a dataset."""
    table = Table.read(path, [*(x if isinstance(x, list) else [x]), y, y_err, task, split], spelling)
    try:
        return _dataset(table, x, y, y_err, task, split, holdout, seed)
    except DataError as error:
        raise DataError(f"{path}: {error}") from None
