"""Predictions from a stored model, for a table of new rows."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from kernelgap.data import Columns, Spelling
from kernelgap.data.cells import refuse
from kernelgap.data.files import Sheet
from kernelgap.data.table import Column, Table
from kernelgap.data.writing import beside
from kernelgap.errors import DataError, KernelgapError
from kernelgap.observations import Observations
from kernelgap.posterior import Posterior
from kernelgap.stored import StoredModel

ROWS_AT_ONCE = 100_000
MAX_DRAWN_NUMBERS = 5 * 10**7


def read_query(model: StoredModel, path: str, **spelling: Any) -> Table:
    """The file may be written as the training file was, or plainly. Its codes for missing values hold either way."""

    def read(how: Spelling) -> Table:
        _rows(model, table := Table.read(path, model.columns.x, how))
        return table

    keys = model.config["dataset"]
    trained = Spelling(**{each.name: keys[each.name] for each in fields(Spelling) if each.name in keys} | spelling)
    # Rows are skipped only if the file cannot be read whole, or they might be rows to predict at.
    for skipped in dict.fromkeys([0, trained.skip_rows]):
        with suppress(DataError):
            return read(replace(trained, skip_rows=skipped))
    return read(Spelling(missing=trained.missing, **spelling))


def _inputs(model: StoredModel, table: Table) -> list[Column]:
    """A file with no header and one column for each input needs no names."""
    names = model.columns.x
    return (
        list(range(len(names)))
        if table.names == [str(n) for n in range(len(names))] and not all(map(table.matches, names))
        else list(names)
    )


def _rows(model: StoredModel, table: Table) -> Observations:
    """With NaN for a missing input."""
    columns = model.columns
    if table.sheet.frame.empty:
        raise DataError("The table has no rows of data")
    x = np.column_stack(list(map(table.inputs, _inputs(model, table), columns.dates)))
    if table.has_zones(_inputs(model, table), columns.dates) != columns.zoned:
        raise DataError(
            f"The training times had {'a' if columns.zoned else 'no'} time zone, so these must be written likewise"
        )
    complete, task, y_err = ~np.isnan(x).any(1), np.zeros(len(x), int), np.zeros(len(x))
    if columns.task:
        labels = table.labels(columns.task, complete)
        task = pd.Index(columns.tasks).get_indexer(labels)
        refuse(
            labels,
            (task < 0) & complete,
            columns.task,
            f"is no task that the model was trained on. It knows: {', '.join(columns.tasks[:20])}",
        )
    if columns.y_err and table.matches(columns.y_err):
        y_err = np.nan_to_num(table.errors(columns.y_err, complete & ~np.isnan(table.numbers(columns.y_err))))
    return Observations.of(x, None, y_err, task)


def predictions(
    model: StoredModel, table: Table, samples: int = 0, seed: int = 0, fill: bool = False
) -> Iterator[pd.DataFrame]:
    """Blocks of rows: the inputs, then mean, std, std_latent, lower, upper, and any joint draws.

    With `fill`, the whole record instead, with each missing target filled by its mean and flagged.
    A row with a missing input gets no prediction.
    """
    rows, posterior, record = _rows(model, table), model.posterior, table.sheet.frame
    wanted = np.isfinite(rows.x.sum(1))
    if fill:
        wanted &= np.isnan(observed := table.numbers(model.columns.y))
    if wanted.any():
        posterior.process.kernel.check_inputs(posterior.process.tensor(rows.x[wanted]))
    if samples * len(rows) > MAX_DRAWN_NUMBERS:
        raise KernelgapError(
            f"{samples:,} draws of {len(rows):,} rows are past the limit of {MAX_DRAWN_NUMBERS:,} numbers"
        )
    draws = np.full((len(rows), samples), np.nan)
    if samples and wanted.any():
        draws[wanted] = posterior.draw(rows.x[wanted], samples, seed, rows.task[wanted], rows.y_err[wanted])
    for start in range(0, len(rows), ROWS_AT_ONCE):
        block = slice(start, start + ROWS_AT_ONCE)
        at = np.flatnonzero(wanted[block])
        asked = rows[block][at]
        results = posterior.predict(asked.x, asked.task, asked.y_err).set_axis(at) if len(at) else pd.DataFrame()
        results = results.reindex(range(len(rows[block])), columns=["mean", "std", "std_latent", "lower", "upper"])
        results = pd.concat([results, pd.DataFrame(draws[block]).add_prefix("sample_")], axis=1)
        if fill:
            inputs = record.iloc[block].copy()
            inputs.isetitem(table.place(model.columns.y), np.where(wanted[block], results["mean"], observed[block]))
            yield beside(
                inputs, results.drop(columns="mean").assign(filled=wanted[block])[["filled", *results.columns[1:]]]
            )
        else:
            yield beside(model.columns.inputs(rows[block]), results)


def predict_frame(posterior: Posterior, columns: Columns, frame: pd.DataFrame) -> pd.DataFrame:
    """For a DataFrame with the training table's input columns, and its task column if it had one."""
    return pd.concat(predictions(StoredModel(posterior, columns, {}), Table(Sheet(frame))), ignore_index=True)
