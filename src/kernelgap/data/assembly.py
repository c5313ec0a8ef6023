"""A user's table as a dataset."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Literal, get_args

import numpy as np
import pandas as pd

from kernelgap.data.cells import refuse
from kernelgap.data.columns import Columns
from kernelgap.data.copies import copies_among
from kernelgap.data.cutting import cut
from kernelgap.data.dataset import SPLITS, TRAIN, UNUSED, Dataset, digest
from kernelgap.data.dates import has_day_first
from kernelgap.data.files import read_sheet
from kernelgap.data.geography import places_of
from kernelgap.data.holdout import Holdout
from kernelgap.data.roles import Roles, Several
from kernelgap.data.sheet import Sheet, Spelling, counted
from kernelgap.data.table import Column, Table, listed
from kernelgap.errors import DataError, KernelgapError, SettingError
from kernelgap.observations import Array, Observations

Copies = Literal["drop", "keep"]

TOTALS = ("total", "totals", "grand total", "sum", "average", "mean")


def _labelled_split(table: Table, column: Column, complete: Array) -> Array:
    labels = table.labels(column, complete)[complete]
    split = pd.Index(SPLITS).get_indexer(labels.str.lower())
    refuse(labels, split < 0, table.name(column), f"is no split. Choose from: {', '.join(SPLITS)}")
    if not (split == TRAIN).any():
        raise DataError(f"Column {table.name(column)!r} has no row marked train")
    return split


def _refuse_total(table: Table, complete: Array) -> None:
    """A last row of totals whose input is a number would pass for data."""
    labels, last_row = table.sheet.frame.iloc[:, 0], table.sheet.last_row
    row, label = labels.index[complete][-1], str(labels[complete].iloc[-1])
    if last_row and label.lower().rstrip(":") in TOTALS and (labels == label).sum() == 1:
        raise DataError(f"Row {row} is called {label!r}. Rename it, or give dataset.skip_footer={last_row - row + 1}")


def _read(table: Table, roles: Roles, inputs: Sequence[Column], y: Column) -> tuple[Observations, Columns, list[str]]:
    """Every row, with NaN for what is missing and all in one task; the columns; and notes on the codes in them."""
    named_labels = set(map(table.place, roles.categories))
    dates = tuple(
        table.place(column) not in named_labels and table.holds_dates(column, len(inputs) == 1) for column in inputs
    )
    table.refuse_idle_keys(any(dates))
    values, categories, codes = [], {}, {}
    for column, date in zip_longest((*inputs, *roles.covariates), dates, fillvalue=False):
        if date:
            read = table.inputs(column, True)
        elif table.place(column) in named_labels or table.holds_labels(column):
            read, categories[table.name(column)] = table.categories(column)
        else:
            read, codes[column] = table.without_codes(column, table.inputs(column, False))
        values.append(read)
    x, z = np.hsplit(np.column_stack(values), [len(inputs)])
    targets, codes[y] = table.without_codes(y, table.numbers(y), target=True)
    y_err = np.zeros(len(x))
    if roles.y_err is not None:
        y_err, codes[roles.y_err] = table.errors(roles.y_err, ~np.isnan(x.max(1) + targets))
    date_format = None if table.spelling.date_format == "none" else table.spelling.date_format
    orders = {
        has_day_first(table.cells(column), date_format) for column, date in zip(inputs, dates, strict=True) if date
    }
    columns = Columns(
        x=tuple(map(table.name, inputs)),
        y=table.name(y),
        dates=dates,
        y_err=None if roles.y_err is None else table.name(roles.y_err),
        task=None if roles.task is None else table.name(roles.task),
        covariates=tuple(map(table.name, roles.covariates)),
        categories=categories,
        zoned=table.has_zones(inputs, dates),
        time=tuple(table.names[place] for place in table.time),
        date_format=date_format,
        day_first=next(iter(orders - {None}), None),
        missing=tuple(listed(table.spelling.missing)),
        codes={table.name(column): tuple(found) for column, found in codes.items() if found},
    )
    notes = [note for column, found in codes.items() for note in table.notes_on_codes(column, found)]
    return Observations.of(x, targets, y_err, 0, z), columns, notes


def _dataset(table: Table, roles: Roles, holdout: Holdout, seed: int, copies: Copies, geographic: bool) -> Dataset:
    if copies not in get_args(Copies):
        raise SettingError(f"copies must be drop or keep, not {copies}")
    if not isinstance(holdout, Holdout):
        raise KernelgapError(f"holdout must be a Holdout, such as Holdout({holdout!r})")
    labelled = any(table.place(column) == 0 for column in (roles.task, *roles.categories) if column is not None)
    table = table.without_blank_rows().without_comments(labelled)
    if table.sheet.frame.empty:
        raise DataError("The table has no rows of data")
    table = table.with_time(roles.time)
    inputs, y = roles.settled(table)
    rows, columns, notes = _read(table, roles, inputs, y)
    complete = ~np.isnan(np.column_stack([rows.x, rows.y, rows.y_err])).any(1)
    if not complete.any():
        raise DataError(
            f"No row has both {table.name(y)!r} and its inputs" + (", and its error" if roles.y_err else "")
        )
    if incomplete := int((~complete).sum()):
        wanted = "input or target" if roles.y_err is None else "input, target or standard deviation"
        notes.append(f"{counted(incomplete, 'row', f'with a missing {wanted}')} left out")
    _refuse_total(table, complete)
    rows = rows[complete]
    if geographic:
        columns = replace(columns, geographic=places_of(columns, rows.x))
    if roles.task is not None:
        task, tasks = pd.factorize(table.labels(roles.task, complete)[complete], sort=True)
        rows, columns = replace(rows, task=task.astype(np.int64)), replace(columns, tasks=tuple(tasks))
    copied, kept = np.zeros(len(rows), bool), np.flatnonzero(complete)
    if (
        copies == "drop"
        and (copied := copies_among(rows, lambda at: table.sheet.frame.iloc[kept[at]].astype(str))).any()
    ):
        notes.append(
            f"{counted(int(copied.sum()), 'row', 'that repeated another')} left out (dataset.copies=keep keeps them)"
        )
        rows, complete = rows[~copied], np.isin(np.arange(len(complete)), kept[~copied])

    if roles.split is None:
        split, on_cut = cut(holdout.for_columns(columns), table, complete, inputs, rows, columns, seed)
        notes += on_cut
    elif holdout.fold is None:
        split = _labelled_split(table, roles.split, complete)
    else:
        raise SettingError("fold cannot cut a table whose dataset.split column already does")
    used = split != UNUSED
    if (unused := int((~used).sum())) and holdout.fold is None:
        notes.append(f"{unused:,} rows after dataset.holdout_to were neither fitted nor scored")
    return Dataset(
        rows[used],
        split[used],
        columns,
        source=digest(*vars(rows).values(), np.empty(0) if roles.split is None else split),
        dropped=incomplete + int(copied.sum()) + table.commented_out,
        unused=unused,
        notes=(*table.sheet.notes, *notes),
    )


def from_frame(
    frame: pd.DataFrame,
    x: Column | Sequence[Column] | None = None,
    y: Column | None = None,
    y_err: Column | None = None,
    task: Column | None = None,
    split: Column | None = None,
    holdout: Holdout = Holdout(),
    seed: int = 0,
    *,
    time: Several = None,
    covariates: Several = None,
    categories: Several = None,
    spelling: Spelling = Spelling(),
    copies: Copies = "drop",
    geographic: bool = False,
) -> Dataset:
    """A DataFrame as a dataset. Columns are given by name or number, and two columns need no naming.

    Args:
        frame: An index of dates, or one with a name, counts as a column.
        x: The input, or several.
        y: The target.
        y_err: Known standard deviations.
        task: Each row's series.
        split: "train", "id" or "ood" for each row, in place of a holdout.
        holdout: By default a block in the middle.
        seed: It draws the ID rows.
        time: Columns to join into one input, `time`.
        covariates: Columns that are known where y is not. They may have missing values.
        categories: Inputs or covariates whose numbers are labels. One that is all text is a category already.
        spelling: How text in it is written.
        copies: Rows that repeat another in every column count once, unless there are true replicates, or it is "keep".
        geographic: Whether two inputs are a longitude and a latitude, in degrees. Distances are then in km.

    >>> kg.from_frame(table.assign(light=1.0), x="day", y="level", covariates=["light"]).train.z.shape
    (48, 1)
    """
    roles = Roles.of(x, time, covariates, categories, y=y, y_err=y_err, task=task, split=split)
    return _dataset(Table(Sheet.of(pd.DataFrame(frame)), spelling), roles, holdout, seed, copies, geographic)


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
    *,
    time: Column | list[Column] | None = None,
    covariates: Column | list[Column] | None = None,
    categories: Column | list[Column] | None = None,
    copies: Copies = "drop",
    geographic: bool = False,
) -> Dataset:
    """A text, Excel or Parquet file at `path` as a dataset. The other arguments are those of `from_frame`.

    >>> table.to_csv("tides.csv", index=False)
    >>> len(csv("tides.csv", holdout=Holdout("none")).train)
    60
    """
    roles = Roles.of(x, time, covariates, categories, y=y, y_err=y_err, task=task, split=split)
    sheet = read_sheet(path, roles.in_file, spelling)
    try:
        return _dataset(Table(sheet, spelling), roles, holdout, seed, copies, geographic)
    except DataError as error:
        raise DataError(f"{path}: {sheet.with_advice(error)}") from None
