"""A row out for each row in."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kernelgap.data import Columns, Spelling
from kernelgap.data.sheet import Sheet
from kernelgap.data.writing import beside
from kernelgap.errors import KernelgapError
from kernelgap.observations import Array, Observations
from kernelgap.posterior import Posterior
from kernelgap.serving.query import Query

ROWS_AT_ONCE = 100_000
MAX_DRAWN_NUMBERS = 5 * 10**7
RESULTS = ["mean", "std", "std_latent", "lower", "upper"]
ASSUMED = "assumed_y_err"


@dataclass(frozen=True)
class Answer:
    blocks: Iterator[pd.DataFrame]  # of bounded size, each computed when it is asked for
    rows: int
    notes: tuple[str, ...]


def results(
    posterior: Posterior, rows: Observations, wanted: Array, samples: int, seed: int
) -> Iterator[tuple[slice, pd.DataFrame]]:
    """For each block of rows: the results, empty where they are not wanted, any assumed error, and joint draws."""
    if wanted.any():
        posterior.process.kernel.check_inputs(posterior.process.tensor(rows.x[wanted]))
    if samples * len(rows) > MAX_DRAWN_NUMBERS:
        raise KernelgapError(
            f"{samples:,} draws of {len(rows):,} rows are past the limit of {MAX_DRAWN_NUMBERS:,} numbers"
        )
    assumed, rows = wanted & np.isnan(rows.y_err), posterior.with_y_err(rows)
    draws = np.full((len(rows), samples), np.nan)
    if samples and wanted.any():
        draws[wanted] = posterior.draw(rows.x[wanted], samples, seed, rows.task[wanted], rows.y_err[wanted])
    for start in range(0, len(rows), ROWS_AT_ONCE):
        block = slice(start, start + ROWS_AT_ONCE)
        at = np.flatnonzero(wanted[block])
        asked = rows[block][at]
        table = posterior.predict(asked.x, asked.task, asked.y_err).set_axis(at) if len(at) else pd.DataFrame()
        table = table.reindex(range(len(rows[block])), columns=RESULTS)
        if assumed.any():
            table[ASSUMED] = np.where(assumed[block], rows.y_err[block], np.nan)
        yield block, pd.concat([table, pd.DataFrame(draws[block]).add_prefix("sample_")], axis=1)


def notes_on(columns: Columns, rows: Observations, wanted: Array) -> tuple[str, ...]:
    notes = []
    if assumed := int((wanted & np.isnan(rows.y_err)).sum()):
        notes.append(
            f"{assumed:,} of the rows have no {columns.y_err!r}, so the training rows' typical error stands in. "
            f"The column {ASSUMED} has it"
        )
    if incomplete := int(np.isnan(rows.x).any(1).sum()):
        notes.append(f"{incomplete:,} of the rows have a missing input, and so no prediction")
    return tuple(notes)


def predicted(posterior: Posterior, columns: Columns, query: Query, samples: int = 0, seed: int = 0) -> Answer:
    """The task and inputs, then mean, std, std_latent, lower, upper, and any joint draws."""
    blocks = (
        beside(columns.inputs(query.rows[block]), table)
        for block, table in results(posterior, query.rows, query.complete, samples, seed)
    )
    return Answer(blocks, len(query.rows), query.notes + notes_on(columns, query.rows, query.complete))


def predict_frame(posterior: Posterior, columns: Columns, frame: pd.DataFrame) -> pd.DataFrame:
    """For a DataFrame with the training table's input columns, and its task column if it had one."""
    query = Query.of(Sheet.of(frame), columns, Spelling())
    for note in query.notes:
        warnings.warn(note, stacklevel=2)
    return pd.concat(predicted(posterior, columns, query).blocks, ignore_index=True)
