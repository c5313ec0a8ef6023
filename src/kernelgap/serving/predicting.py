"""A row out for each row in."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kernelgap.data import Columns, Spelling, Training
from kernelgap.data.distance import has_new_label
from kernelgap.data.grid import grid_over
from kernelgap.data.query import Query
from kernelgap.data.sheet import MAX_ROWS, Sheet
from kernelgap.data.steps import Step
from kernelgap.data.writing import beside
from kernelgap.errors import KernelgapError
from kernelgap.kernels.sphere import unwrapped
from kernelgap.methods import Fitted
from kernelgap.observations import Array, Observations
from kernelgap.serving.vouching import Vouching

ROWS_AT_ONCE = 250_000
MAX_DRAWN_NUMBERS = 5 * 10**7
ASSUMED = "assumed_y_err"


@dataclass(frozen=True)
class Request:
    """What is asked for beside the mean and its interval.

    >>> Request(quantiles=(0.1, 0.9)).samples
    0
    """

    quantiles: tuple[float, ...] = ()
    samples: int = 0  # joint draws
    seed: int = 0
    vouching: Vouching | None = None  # adds the columns `distance` and `backtest`


@dataclass(frozen=True)
class Answer:
    """A table that is computed block by block, as it is read.

    >>> len(pd.concat(ahead(kg.fit(data, RBF()), 3).blocks))
    3
    """

    blocks: Iterator[pd.DataFrame]
    rows: int
    notes: tuple[str, ...]


def results(
    fitted: Fitted, rows: Observations, wanted: Array, request: Request, seen: Training | None = None
) -> Iterator[tuple[slice, pd.DataFrame]]:
    """For each block of rows: the results, empty where they are not wanted, any assumed error, and joint draws.

    Distances are from the rows that were `seen`, by default the training rows.
    """
    if request.samples * len(rows) > MAX_DRAWN_NUMBERS:
        raise KernelgapError(
            f"{request.samples:,} draws of {len(rows):,} rows are past the limit of {MAX_DRAWN_NUMBERS:,} numbers"
        )
    assumed, rows = wanted & np.isnan(rows.y_err), fitted.with_y_err(rows)
    draws = np.full((len(rows), request.samples), np.nan)
    if request.samples and wanted.any():
        draws[wanted] = fitted.sample(rows[wanted], request.samples, np.random.default_rng(request.seed))
    asked = replace(rows, x=np.where(wanted[:, None], rows.x, np.nan))
    for start in range(0, len(rows), ROWS_AT_ONCE):
        block = slice(start, start + ROWS_AT_ONCE)
        table = fitted.results(asked[block], request.quantiles)
        if assumed.any():
            table[ASSUMED] = np.where(assumed[block], rows.y_err[block], np.nan)
        vouched = request.vouching.columns(seen or fitted.training, asked[block]) if request.vouching else None
        yield block, pd.concat([table, pd.DataFrame(draws[block]).add_prefix("sample_"), vouched], axis=1)


def notes_on(fitted: Fitted, rows: Observations, wanted: Array, seen: Training | None = None) -> tuple[str, ...]:
    """On these rows, and then the fit's own, which whoever predicts may never have seen."""
    columns, known = fitted.columns, (seen or fitted.training).rows
    counts = {
        f"have no {columns.y_err!r}, so the training rows' typical error stands in. The column {ASSUMED} has it": (
            wanted & np.isnan(rows.y_err)
        ),
        "lack a covariate": wanted & np.isnan(rows.z).any(1),
        "have a label that the fit never saw": wanted & has_new_label(known, rows, columns),
        "have a missing input, and so no prediction": ~rows.complete,
    }
    on_rows = [f"{which.sum():,} of the rows {what}" for what, which in counts.items() if which.any()]
    return (*on_rows, *(f"in the fit, {note}" for note in fitted.notes))


def predicted(fitted: Fitted, query: Query, request: Request = Request()) -> Answer:
    """The task, inputs and covariates of each row of a query, then its results.

    >>> query = Query.of(Sheet.of(table), data.training, Spelling())
    >>> predicted(kg.fit(data, RBF()), query).rows
    60
    """
    rows = query.rows
    tables = results(fitted, rows, rows.complete, request)
    blocks = (beside(query.columns.inputs(rows[block]), table) for block, table in tables)
    return Answer(blocks, len(rows), query.notes + notes_on(fitted, rows, rows.complete))


def ahead(fitted: Fitted, count: int, request: Request = Request(), every: str | None = None) -> Answer:
    """`count` steps past the last row of each task's data. `every` gives the step, where the rows keep to none.

    >>> next(ahead(kg.fit(data, RBF()), 2).blocks)["day"].tolist()
    [60.0, 61.0]
    """
    columns, train, reach = fitted.columns, fitted.training.rows, fitted.training.reach
    if not columns.is_series:
        raise KernelgapError(f"--ahead needs a model with one input, and this one has {', '.join(columns.x)}")
    if not 0 < count * len(columns.tasks) <= MAX_ROWS:
        raise KernelgapError(f"--ahead must be at least 1, and give at most {MAX_ROWS:,} rows")
    series = [train.x[at, 0] for at in train.rows_by_task().values()]
    if (step := Step.parse(every, columns.dates[0]) if every else Step.usual(series, columns.dates[0])) is None:
        raise KernelgapError("The rows keep to no step. Give one with --every")
    task = np.repeat(np.arange(len(columns.tasks)), count)
    last = pd.Series(reach.x[:, 0]).groupby(reach.task).max().to_numpy()
    x = step.after(last[task], np.arange(len(task)) % count + 1, np.concatenate(series))
    rows = Observations.of(x, None, np.nan if columns.y_err else 0.0, task, np.full((len(x), train.z.shape[1]), np.nan))
    return _at(fitted, rows, request)


def gridded(fitted: Fitted, count: int, request: Request = Request()) -> Answer:
    """A map as a table: `count` even values of each input, across the data.

    >>> gridded(kg.fit(data, RBF()), 50).rows
    50
    """
    columns, rows = fitted.columns, grid_over(fitted.training, count, len(fitted.columns.tasks))
    for dim in columns.geographic[:1]:  # as the table wrote them
        rows.x[:, dim] = unwrapped(rows.x[:, dim], 180.0 if fitted.training.reach.x[:, dim].max() > 180 else 0.0)
    return _at(fitted, rows, request)


def _at(fitted: Fitted, rows: Observations, request: Request) -> Answer:
    tables = results(fitted, rows, rows.complete, request)
    blocks = (beside(fitted.columns.inputs(rows[block]), table) for block, table in tables)
    return Answer(blocks, len(rows), notes_on(fitted, rows, rows.complete))


def predict_frame(fitted: Fitted, columns: Columns, frame: pd.DataFrame) -> pd.DataFrame:
    """`Fitted.predict`, with the inputs beside the results.

    Args:
        fitted: Any fitted model.
        columns: Those of its data.
        frame: With the training table's inputs and covariates, and its task column if it had one.

    >>> list(predict_frame(kg.fit(data, RBF()), data.columns, table))
    ['day', 'mean', 'std', 'std_latent', 'lower', 'upper']
    """
    query = Query.of(Sheet.of(frame), replace(fitted.training, columns=columns), Spelling())
    for note in query.notes:
        warnings.warn(note, stacklevel=2)
    return pd.concat(predicted(fitted, query).blocks, ignore_index=True)
