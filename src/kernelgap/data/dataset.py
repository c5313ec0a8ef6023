"""Rows with their splits, and what their columns are called."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from kernelgap.errors import DataError
from kernelgap.kernels import Kernel
from kernelgap.observations import Array, Observations

SPLITS = ("train", "id", "ood")
TRAIN, ID, OOD, UNUSED = range(4)
DAY = 86_400 * 10**6  # microseconds


def digest(*arrays: Array) -> str:
    return hashlib.sha256(b"".join(np.ascontiguousarray(each).tobytes() for each in arrays)).hexdigest()[:16]


def as_dates(days: Array) -> pd.DatetimeIndex:
    """Days since 1970 as UTC dates. A float holds today's date to a third of a microsecond."""
    return pd.DatetimeIndex(np.round(days * DAY).astype("datetime64[us]"))


@dataclass(frozen=True)
class Columns:
    x: tuple[str, ...] = ("x",)
    y: str = "y"
    dates: tuple[bool, ...] = (False,)  # which inputs are dates, counted in days
    y_err: str | None = None
    task: str | None = None
    tasks: tuple[str, ...] = ("",)  # the label of each task
    # How the training table was written, so that a table to predict at is read in the same way.
    zoned: bool = False  # whether the dates had time zones, and so are now in UTC
    time: tuple[str, ...] = ()  # the columns that were joined into the input `time`
    date_format: str | None = None
    day_first: bool | None = None  # in dates such as 03/04/2020; None if the table did not show it
    missing: tuple[float | str, ...] = ()  # the user's codes for no value

    def inputs(self, rows: Observations) -> pd.DataFrame:
        """The task and inputs of some rows, as the user knows them."""
        table = {self.task: np.array(self.tasks)[rows.task]} if self.task else {}
        return pd.DataFrame(
            table
            | {
                name: as_dates(x).tz_localize("UTC" if self.zoned else None) if date else x
                for name, date, x in zip(self.x, self.dates, rows.x.T, strict=True)
            }
        )


@dataclass(frozen=True)
class Truth:
    """The zero-mean GP that drew a synthetic dataset."""

    kernel: Kernel
    noise_std: float


@dataclass(frozen=True, eq=False)
class Dataset:
    rows: Observations
    split: Array  # (N,) TRAIN, ID or OOD
    columns: Columns = field(default_factory=Columns)
    truth: Truth | None = None
    source: str = ""  # a hash of the table before it was split; empty for data that the seed draws
    dropped: int = 0  # rows of the table that were left out: for a missing value, or commented out
    unused: int = 0  # rows after a held-out end, which are neither trained on nor scored
    notes: tuple[str, ...] = ()  # what was left out, and why

    def __post_init__(self) -> None:
        if not len(self.train):
            raise DataError("There are no training rows")
        if not all(np.isfinite(each).all() for each in vars(self.rows).values()):
            raise DataError("The dataset holds a NaN or an infinity")
        if len(untrained := np.setdiff1d(self.rows.task, self.train.task)):
            raise DataError(f"Task {self.columns.tasks[untrained[0]]!r} has no training rows")

    @cached_property
    def train(self) -> Observations:
        return self.rows[self.split == TRAIN]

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
