"""A table to predict at, read as the training table was."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from kernelgap.data import Columns, Spelling
from kernelgap.data.cells import refuse
from kernelgap.data.files import read_sheet
from kernelgap.data.sheet import Sheet
from kernelgap.data.table import TIME, Column, Table
from kernelgap.errors import DataError
from kernelgap.observations import Array, Observations


@dataclass(frozen=True)
class Query:
    table: Table
    inputs: tuple[Column, ...]  # where the table has the model's inputs
    rows: Observations  # one for each of the table's, with NaN for a missing input or `y_err`
    notes: tuple[str, ...]

    @property
    def complete(self) -> Array:
        return np.isfinite(self.rows.x.max(1))

    @staticmethod
    def of(sheet: Sheet, columns: Columns, spelling: Spelling) -> "Query":
        """`spelling.date_format` overrules the way in which the training dates were written."""
        overruled = spelling.date_format is not None
        spelling = replace(
            spelling, date_format=spelling.date_format or columns.date_format, missing=[*columns.missing]
        )
        table, inputs = _with_inputs(Table(sheet, spelling), columns)
        if table.sheet.frame.empty:
            raise DataError("The table has no rows of data")
        notes, x = list(table.sheet.notes), []
        for column, dates in zip(inputs, columns.dates, strict=True):
            values = table.inputs(column, dates, None if overruled else columns.day_first, strict=overruled)
            values, found = (values, []) if dates else table.without_codes(column, values, measured=False)
            x.append(values)
            notes += found
        complete = np.isfinite(np.max(x, axis=0))
        if complete.any() and table.has_zones(inputs, columns.dates) != columns.zoned:
            had = "a" if columns.zoned else "no"
            raise DataError(f"The training times had {had} time zone, so these must be written likewise")
        y_err = np.full(len(complete), np.nan if columns.y_err else 0.0)
        if columns.y_err and table.matches(columns.y_err):
            y_err, found = table.errors(columns.y_err, complete)
            notes += found
        rows = Observations.of(np.column_stack(x), None, y_err, _tasks(table, columns, complete))
        return Query(table, inputs, rows, tuple(notes))


def _with_inputs(table: Table, columns: Columns) -> tuple[Table, tuple[Column, ...]]:
    """The table may have the parts of `time` or the whole. With no header, one column for each input needs no names."""
    for names in (_in_file(columns), list(columns.x)):
        numbered = table.names == [str(number) for number in range(len(names))] and not all(map(table.matches, names))
        if numbered or all(map(table.matches, names)):
            break
    else:
        names = _in_file(columns)
    places: dict[str, Column] = {name: number if numbered else name for number, name in enumerate(names)}
    table = table.without_comments(labelled=0 not in map(table.place, places.values()))
    if columns.time and names == _in_file(columns):
        table = table.with_time([places[name] for name in columns.time])
        places[TIME] = TIME
    return table, tuple(places[name] for name in columns.x)


def _in_file(columns: Columns) -> list[str]:
    return [part for name in columns.x for part in (columns.time if columns.time and name == TIME else [name])]


def _tasks(table: Table, columns: Columns, complete: Array) -> Array | int:
    if not columns.task:
        return 0
    labels = table.labels(columns.task, complete)
    # A whole number may have gained or lost a ".0" between the two tables.
    known = {label.removesuffix(".0"): number for number, label in enumerate(columns.tasks)}
    exact = pd.Index(columns.tasks).get_indexer(labels)
    task = np.where(exact >= 0, exact, labels.str.removesuffix(".0").map(known).fillna(-1)).astype(int)
    problem = f"is no task that the model was trained on. It knows: {', '.join(columns.tasks[:20])}"
    refuse(labels, (task < 0) & complete, columns.task, problem)
    return task


def read_query(path: str, columns: Columns, dataset: dict[str, Any], given: dict[str, Any], same_file: bool) -> Query:
    """The file may be written as the `dataset`'s keys say that the training file was, or plainly.

    Rows are skipped only in the training file itself, or in one that cannot be read whole: they may be rows to
    predict at. `given` holds the keys that the user has named for this file.
    """
    keys = {each.name: dataset[each.name] for each in fields(Spelling) if each.name in dataset}
    trained = replace(Spelling(**keys), date_format=None)
    trained = replace(trained, **given)
    whole, plain = replace(trained, skip_rows=0, skip_footer=0), Spelling(not_missing=trained.not_missing, **given)
    failures: dict[bool, DataError] = {}
    for spelling in [trained] if same_file else _distinct(whole, replace(trained, skip_footer=0), trained, plain):
        sheet = None
        try:
            sheet = read_sheet(path, _in_file(columns), spelling)
            return Query.of(sheet, columns, spelling)
        except DataError as error:
            failures.setdefault(sheet is not None, error)
    raise failures[max(failures)]  # a fault in a cell says more than a failure to open


def _distinct(*spellings: Spelling) -> list[Spelling]:
    return [each for place, each in enumerate(spellings) if each not in spellings[:place]]
