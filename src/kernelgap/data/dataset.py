"""Rows with their splits, and what their columns are called."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from kernelgap.data.columns import Columns
from kernelgap.data.training import Training, Truth, extremes
from kernelgap.errors import DataError
from kernelgap.observations import Array, Observations

SPLITS = ("train", "id", "ood")
TRAIN, ID, OOD, UNUSED = range(4)


def digest(*arrays: Array) -> str:
    return hashlib.sha256(b"".join(np.ascontiguousarray(array).tobytes() for array in arrays)).hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class Dataset:
    """What `from_frame` and the other datasets give.

    >>> len(data.train), len(data.id), len(data.ood)
    (48, 0, 12)
    """

    rows: Observations
    split: Array  # (N,) TRAIN, ID or OOD
    columns: Columns = field(default_factory=Columns)
    truth: Truth | None = None
    source: str = ""  # a hash of the table before it was split; empty for data that the seed draws
    dropped: int = 0  # rows of the table that were left out: for a missing value, or commented out
    unused: int = 0  # rows after a held-out end, which are neither trained on nor scored
    notes: tuple[str, ...] = ()  # what was left out, and why

    def __post_init__(self) -> None:
        if self.columns == Columns():  # arrays without names
            dims, tasks = self.rows.x.shape[1], self.rows.task.max(initial=0) + 1
            x = ("x",) if dims == 1 else tuple(f"x{dim}" for dim in range(dims))
            labels = {"task": "task", "tasks": tuple(map(str, range(tasks)))} if tasks > 1 else {}
            object.__setattr__(self, "columns", Columns(x, dates=(False,) * dims, **labels))  # type: ignore[arg-type]
        if not len(self.train):
            raise DataError("There are no training rows")
        if not all(np.isfinite(values).all() for values in (self.rows.x, self.rows.y, self.rows.y_err)):
            raise DataError("The dataset holds a NaN or an infinity")
        if len(untrained := np.setdiff1d(self.rows.task, self.train.task)):
            raise DataError(f"Task {self.columns.tasks[untrained[0]]!r} has no training rows")

    @cached_property
    def train(self) -> Observations:
        return self.rows[self.split == TRAIN]

    @cached_property
    def training(self) -> Training:
        return Training(self.train, self.columns, extremes(self.rows), self.truth)

    @cached_property
    def id(self) -> Observations:
        return self.rows[self.split == ID]

    @cached_property
    def ood(self) -> Observations:
        return self.rows[self.split == OOD]

    @property
    def hash(self) -> str:
        return digest(*vars(self.rows).values(), self.split.astype(np.int8))

    @property
    def test_hash(self) -> str:
        """Runs that share it are scored on the same rows, so they are no independent evidence."""
        test = next(rows for rows in (self.ood, self.id, self.train) if len(rows))
        return digest(test.x, test.y, test.task)
