"""What a dataset's columns are called, what they hold, and how they were written."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from kernelgap.observations import Array, Input, Observations

DAY = 86_400 * 10**6  # microseconds


def as_dates(days: Array) -> pd.DatetimeIndex:
    """Days since 1970 as UTC dates. A float holds today's date to a third of a microsecond."""
    return pd.DatetimeIndex(np.round(days * DAY).astype("datetime64[us]"))


@dataclass(frozen=True)
class Columns:
    """A dataset's `columns`.

    >>> data.columns.x, data.columns.y
    (('day',), 'level')
    """

    x: tuple[str, ...] = ("x",)
    y: str = "y"
    dates: tuple[bool, ...] = (False,)  # which inputs are dates, counted in days
    y_err: str | None = None
    task: str | None = None
    tasks: tuple[str, ...] = ("",)  # the label of each task
    covariates: tuple[str, ...] = ()
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the labels of such inputs and covariates
    geographic: tuple[int, ...] = ()  # which inputs are the longitude and the latitude, in degrees
    # How the training table was written, so that a table to predict at is read in the same way.
    zoned: bool = False  # whether the dates had time zones, and so are now in UTC
    time: tuple[str, ...] = ()  # the columns that were joined into the input `time`
    date_format: str | None = None
    day_first: bool | None = None  # in dates such as 03/04/2020; None if the table did not show it
    missing: tuple[float | str, ...] = ()  # the user's codes for no value
    codes: dict[str, tuple[float, ...]] = field(default_factory=dict)  # those that were found, by column

    @property
    def described(self) -> tuple[Input, ...]:
        """The inputs, then the covariates."""
        dates = (*self.dates, *(False for _ in self.covariates))
        names = (*self.x, *self.covariates)
        return tuple(Input(name, date, self.categories.get(name, ())) for name, date in zip(names, dates, strict=True))

    @property
    def is_series(self) -> bool:
        return len(self.x) == 1 and self.x[0] not in self.categories

    @property
    def is_map(self) -> bool:
        return len(self.x) == 2 and not any(self.dates) and not self.categories.keys() & set(self.x)

    def inputs(self, rows: Observations) -> pd.DataFrame:
        """The task, inputs and covariates of some rows, as the user knows them."""
        table = {self.task: np.array(self.tasks)[rows.task]} if self.task else {}
        for column, values in zip(self.described, (*rows.x.T, *rows.z.T), strict=True):
            if column.labels:
                table[column.name] = pd.Series(column.labels).reindex(values).to_numpy()
            else:
                table[column.name] = (
                    as_dates(values).tz_localize("UTC" if self.zoned else None) if column.date else values
                )
        return pd.DataFrame(table)
