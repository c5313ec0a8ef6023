"""A user's table as a dataset."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kernelgap.data.cells import refuse
from kernelgap.data.dataset import SPLITS, TRAIN, UNUSED, Columns, Dataset, digest
from kernelgap.data.dates import has_day_first
from kernelgap.data.files import read_sheet
from kernelgap.data.holdout import Holdout
from kernelgap.data.roles import Roles
from kernelgap.data.sheet import Sheet, Spelling, counted
from kernelgap.data.table import Column, Table, listed
from kernelgap.errors import DataError, KernelgapError, SettingError
from kernelgap.observations import Array, Observations

TOTALS = ("total", "totals", "grand total", "sum")


def _labelled_split(table: Table, column: Column, complete: Array) -> Array:
    labels = table.labels(column, complete)[complete]
    split = pd.Index(SPLITS).get_indexer(labels.str.lower())
    refuse(labels, split < 0, table.name(column), f"is no split. Choose from: {', '.join(SPLITS)}")
    if not (split == TRAIN).any():
        raise DataError(f"Column {table.name(column)!r} has no row marked train")
    return split


def _refuse_total(table: Table) -> None:
    """A last row of totals whose input is a number would pass for data."""
    labels = table.sheet.frame.iloc[:, 0]
    last, footer = str(labels.iloc[-1]), table.sheet.last_row - labels.index[-1] + 1 if table.sheet.last_row else 0
    if footer and last.lower() in TOTALS and (labels == last).sum() == 1:
        raise DataError(f"Row {labels.index[-1]} is called {last!r}. Rename it, or give dataset.skip_footer={footer}")


def _axis_to_cut(table: Table, inputs: Sequence[Column], holdout_by: Column | None) -> int:
    places = list(map(table.place, inputs))
    if holdout_by is not None and table.place(holdout_by) not in places:
        raise SettingError(f"holdout_by must be one of the inputs. Choose from: {', '.join(map(table.name, inputs))}")
    return 0 if holdout_by is None else places.index(table.place(holdout_by))


def _values(
    table: Table, inputs: Sequence[Column], dates: Sequence[bool], y: Column, y_err: Column | None
) -> tuple[Observations, list[str]]:
    """Every row, with NaN for what is missing, and notes on the codes that were found."""
    read = [
        (table.inputs(column, True), []) if date else table.without_codes(column, table.inputs(column, False), False)
        for column, date in zip(inputs, dates, strict=True)
    ]
    read.append(table.without_codes(y, table.numbers(y), measured=True))
    values = np.column_stack([each for each, _ in read])
    errors, notes = (0.0, []) if y_err is None else table.errors(y_err, ~np.isnan(values).any(1))
    return Observations.of(values[:, :-1], values[:, -1], errors), [note for _, some in read for note in some] + notes


def _columns(
    table: Table, roles: Roles, inputs: Sequence[Column], dates: tuple[bool, ...], y: Column, tasks: Sequence[str]
) -> Columns:
    date_format = None if table.spelling.date_format == "none" else table.spelling.date_format
    orders = {has_day_first(table.cells(each), date_format) for each, date in zip(inputs, dates, strict=True) if date}
    return Columns(
        x=tuple(map(table.name, inputs)),
        y=table.name(y),
        dates=dates,
        y_err=None if roles.y_err is None else table.name(roles.y_err),
        task=None if roles.task is None else table.name(roles.task),
        tasks=tuple(tasks),
        zoned=table.has_zones(inputs, dates),
        time=tuple(map(table.name, roles.time)),
        date_format=date_format,
        day_first=next(iter(orders - {None}), None),
        missing=tuple(listed(table.spelling.missing)),
    )


def _dataset(table: Table, roles: Roles, holdout: Holdout, seed: int) -> Dataset:
    if not isinstance(holdout, Holdout):
        raise KernelgapError(f"holdout must be a Holdout, such as Holdout({holdout!r})")
    labelled = roles.task is not None and table.place(roles.task) == 0
    table = table.without_blank_rows().without_comments(labelled)
    if table.sheet.frame.empty:
        raise DataError("The table has no rows of data")
    table = table.with_time(roles.time)
    inputs, y = roles.settled(table)
    dates = tuple(table.holds_dates(each, alone=len(inputs) == 1) for each in inputs)
    table.refuse_idle_keys(any(dates))

    rows, notes = _values(table, inputs, dates, y, roles.y_err)
    complete = ~np.isnan(np.column_stack([rows.x, rows.y, rows.y_err])).any(1)
    if not complete.any():
        raise DataError(
            f"No row has both {table.name(y)!r} and its inputs" + (", and its error" if roles.y_err else "")
        )
    if incomplete := int((~complete).sum()):
        wanted = "input or target" if roles.y_err is None else "input, target or standard deviation"
        notes.append(f"{counted(incomplete, 'row', f'with a missing {wanted}')} left out")
    if complete[-1]:
        _refuse_total(table)
    rows, tasks = rows[complete], [""]
    if roles.task is not None:
        task, tasks = pd.factorize(table.labels(roles.task, complete)[complete], sort=True)
        rows = Observations.of(rows.x, rows.y, rows.y_err, task)

    if roles.split is None:
        along = _axis_to_cut(table, inputs, holdout.holdout_by)
        split = holdout.cut(rows, rows.x[:, along], dates[along], seed)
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
        _columns(table, roles, inputs, dates, y, tasks),
        source=digest(*vars(rows).values(), np.empty(0) if roles.split is None else split),
        dropped=incomplete + table.commented_out,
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
    time: Column | Sequence[Column] | None = None,
    spelling: Spelling = Spelling(),
) -> Dataset:
    """A DataFrame as a dataset. By default a block in the middle is held out."""
    roles = Roles.of(x, time, y=y, y_err=y_err, task=task, split=split)
    return _dataset(Table(Sheet.of(pd.DataFrame(frame)), spelling), roles, holdout, seed)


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
    time: Column | list[Column] | None = None,
) -> Dataset:
    """A text, Excel or Parquet file as a dataset."""
    roles = Roles.of(x, time, y=y, y_err=y_err, task=task, split=split)
    sheet = read_sheet(path, roles.in_file, spelling)
    try:
        return _dataset(Table(sheet, spelling), roles, holdout, seed)
    except DataError as error:
        raise DataError(f"{path}: {sheet.with_advice(error)}") from None
