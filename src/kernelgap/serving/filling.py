"""A record with its holes filled."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kernelgap.data import Columns
from kernelgap.data.query import Query
from kernelgap.data.sheet import MAX_ROWS
from kernelgap.data.steps import Step
from kernelgap.data.writing import beside
from kernelgap.errors import KernelgapError
from kernelgap.methods import Fitted
from kernelgap.observations import Array, Observations
from kernelgap.serving.predicting import Answer, Request, notes_on, results


def _series(rows: Observations) -> dict[int, Array]:
    placed = rows[~np.isnan(rows.x[:, 0])]
    return {task: placed.x[at, 0] for task, at in placed.rows_by_task().items()}


def _count_absent(rows: Observations, step: Step) -> int:
    return int(sum(step.holes(x)[1].sum() for x in _series(rows).values()))


def _note_on_absent(rows: Observations, columns: Columns) -> tuple[str, ...]:
    series = list(_series(rows).values())
    step = Step.usual(series, columns.dates[0]) if series and columns.is_series else None
    if step is None or not (count := _count_absent(rows, step)):
        return ()
    every = step.text(columns.dates[0])
    return (f"the record has a row every {every}, but lacks {count:,} of them. --every {every} adds and fills them",)


def _completed(query: Query, rows: Observations, columns: Columns, step: Step) -> tuple[Observations, pd.DataFrame]:
    """The rows and the record with those that it lacks, by task and input. The input is written anew, in one way."""
    if (count := _count_absent(rows, step)) > MAX_ROWS:
        raise KernelgapError(f"--every would add {count:,} rows, which is past the limit of {MAX_ROWS:,}")
    unknown, table = np.nan if columns.y_err else 0.0, query.table
    for task, x in _series(rows).items():
        absent = step.absent(x)
        rows += Observations.of(absent, None, unknown, task, np.full((len(absent), rows.z.shape[1]), np.nan))
    record = table.sheet.frame.reset_index(drop=True).convert_dtypes().reindex(range(len(rows)))
    added, written = np.arange(len(rows)) >= len(query.rows), query.columns.inputs(rows)
    x = written[columns.x[0]]
    record.isetitem(table.place(query.inputs[0]), x if columns.dates[0] else x.round(12).convert_dtypes())
    if columns.task:
        labels = record.iloc[:, table.place(columns.task)].astype(object)
        record.isetitem(table.place(columns.task), labels.mask(added, written[columns.task]))
    order = np.lexsort((rows.x[:, 0], rows.task))
    return rows[order], record.iloc[order]


def filled(fitted: Fitted, query: Query, request: Request = Request(), every: str | None = None) -> Answer:
    """The whole record, with each missing target filled and flagged. `every` adds the rows that it lacks.

    Every value in the record informs the fill, whether or not the model was fitted to it.

    >>> query = Query.of(Sheet.of(table.drop(30)), data.training, Spelling())
    >>> int(pd.concat(filled(kg.fit(data, RBF()), query, every="1").blocks)["filled"].sum())
    1
    """
    columns, table = fitted.columns, query.table
    target, known_codes = table.place(columns.y), columns.codes.get(columns.y, ())
    y, codes = table.without_codes(target, table.numbers(target), known_codes, fitted.training.rows.y, target=True)
    rows, record = replace(query.rows, y=y), table.sheet.frame
    notes = (*query.notes, *table.notes_on_codes(target, codes))
    if every is None:
        notes += _note_on_absent(rows, columns)
    elif columns.is_series:
        rows, record = _completed(query, rows, columns, Step.parse(every, columns.dates[0]))
        notes += (f"{len(rows) - len(query.rows):,} absent rows were added",)
    else:
        raise KernelgapError(f"--every needs a model with one input, and this one has {', '.join(columns.x)}")
    placed, missing = rows.complete, np.isnan(rows.y)
    wanted, seen = placed & missing, fitted.training
    if wanted.any() and (known := placed & ~missing).any():
        fitted, seen = fitted.condition(given := fitted.with_y_err(rows[known])), seen.given(given)
    # Added rows have no parts of a joined time, so then the whole is written too.
    shown = slice(-1) if table.time and every is None else slice(None)

    def block_of(block: slice, predictions: pd.DataFrame) -> pd.DataFrame:
        cells = record.iloc[block].copy()
        cells.isetitem(target, np.where(wanted[block], predictions.pop("mean"), rows.y[block]))
        predictions.insert(0, "filled", wanted[block])
        return beside(cells.iloc[:, shown], predictions)

    blocks = (block_of(*pair) for pair in results(fitted, rows, wanted, request, seen))
    return Answer(blocks, len(rows), notes + notes_on(fitted, rows, wanted, seen))
