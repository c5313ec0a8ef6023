"""A table to predict at, read as the training table was."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from kernelgap.data.cells import refuse
from kernelgap.data.columns import Columns
from kernelgap.data.files import read_sheet
from kernelgap.data.geography import check_degrees
from kernelgap.data.layout import normal
from kernelgap.data.sheet import Sheet, Spelling
from kernelgap.data.table import TIME, Column, Table, listed
from kernelgap.data.training import Training
from kernelgap.errors import DataError
from kernelgap.observations import Array, Observations


@dataclass(frozen=True)
class Query:
    table: Table
    columns: Columns  # the training table's, with any new labels after the known ones
    inputs: tuple[Column, ...]  # where the table has the model's inputs
    rows: Observations  # one for each of the table's, with NaN for what is missing
    notes: tuple[str, ...]

    @staticmethod
    def of(sheet: Sheet, training: Training, spelling: Spelling) -> Query:
        """`spelling.date_format` overrules the way in which the training dates were written."""
        columns, overruled = training.columns, spelling.date_format is not None
        missing = [*columns.missing, *listed(spelling.missing)]
        spelling = replace(spelling, date_format=spelling.date_format or columns.date_format, missing=missing)
        table, inputs = _with_inputs(Table(sheet, spelling), columns)
        if table.sheet.frame.empty:
            raise DataError("The table has no rows of data")
        notes, values, categories = list(table.sheet.notes), [], {}
        trained = np.hstack([training.rows.x, training.rows.z]).T
        for column, described, seen in zip((*inputs, *columns.covariates), columns.described, trained, strict=True):
            if described.labels:
                read, categories[described.name] = table.categories(column, described.labels)
            elif described.date:
                read = table.inputs(column, True, None if overruled else columns.day_first, strict=overruled)
            else:
                read, codes = table.without_codes(
                    column, table.inputs(column, False), columns.codes.get(described.name, ()), seen
                )
                notes += table.notes_on_codes(column, codes)
            values.append(read)
        x, z = np.hsplit(np.column_stack(values), [len(inputs)])
        check_degrees(columns, columns.geographic, x)
        complete = Observations.of(x).complete
        if complete.any() and table.has_zones(inputs, columns.dates) != columns.zoned:
            had = "a" if columns.zoned else "no"
            raise DataError(f"The training times had {had} time zone, so these must be written likewise")
        y_err = np.full(len(x), np.nan if columns.y_err else 0.0)
        if columns.y_err and table.matches(columns.y_err):
            y_err, codes = table.errors(columns.y_err, complete, columns.codes.get(columns.y_err, ()))
            notes += table.notes_on_codes(columns.y_err, codes)
        rows = Observations.of(x, None, y_err, _tasks(table, columns, complete), z)
        return Query(table, replace(columns, categories=categories), inputs, rows, tuple(notes))


def _with_inputs(table: Table, columns: Columns) -> tuple[Table, tuple[Column, ...]]:
    """The table may have the parts of `time` or the whole. With no header, one column for each input needs no names."""
    names = _in_file(columns)
    has_whole = TIME in table.names and TIME not in map(normal, columns.time)
    if has_whole or (
        not all(map(table.matches, names)) and (table.matches(TIME) or table.names == _numbered(columns.x))
    ):
        names = list(columns.x)
    numbered = table.names == _numbered(names) and not all(map(table.matches, names))
    places: dict[str, Column] = {name: number if numbered else name for number, name in enumerate(names)}
    measured = [table.place(place) for name, place in places.items() if name not in columns.categories]
    table = table.without_comments(labelled=0 not in measured)
    if columns.time and names == _in_file(columns):
        table = table.with_time([places[name] for name in columns.time])
        places[TIME] = TIME
    return table, tuple(places[name] for name in columns.x)


def _numbered(names: list[str] | tuple[str, ...]) -> list[str]:
    return [str(number) for number in range(len(names))]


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


def read_query(path: str, training: Training, dataset: dict[str, Any], given: dict[str, Any], same_file: bool) -> Query:
    """The file may be written as the `dataset`'s keys say that the training file was, or plainly.

    Only the training file itself has its rows skipped unasked: in another they may be rows to predict at.
    `given` holds the keys that the user has named for this file.
    """
    trained = Spelling(**{field.name: dataset[field.name] for field in fields(Spelling) if field.name in dataset})
    trained = replace(trained, date_format=None)
    attempts = [trained] if same_file else [replace(trained, skip_rows=0, skip_footer=0)]
    attempts.append(Spelling(not_missing=trained.not_missing))
    unreadable, faulty = [], []
    for spelling in (replace(attempt, **given) for attempt in attempts):
        try:
            sheet = read_sheet(path, _in_file(training.columns), spelling)
        except DataError as error:
            unreadable.append(str(error))
            continue
        try:
            return Query.of(sheet, training, spelling)
        except DataError as error:
            faulty.append(sheet.with_advice(error))
    raise DataError((faulty or unreadable)[0])  # a fault in a cell says more than a failure to open
