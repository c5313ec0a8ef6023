"""Giving a table's columns their roles."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kernelgap.data.layout import normal
from kernelgap.data.table import TIME, Column, Table, listed
from kernelgap.errors import DataError, KernelgapError

type Several = Column | Sequence[Column] | None

DATE_PART = re.compile("time|mo|mm|mon|month|hour|hh|doy", re.IGNORECASE)


@dataclass(frozen=True)
class Roles:
    """Each column by name or number. The inputs and the target may be left for `settled` to choose."""

    x: tuple[Column, ...] = ()
    y: Column | None = None
    y_err: Column | None = None
    task: Column | None = None
    split: Column | None = None
    time: tuple[Column, ...] = ()  # joined into the input `time`
    covariates: tuple[Column, ...] = ()
    categories: tuple[Column, ...] = ()  # the inputs and covariates whose numbers are labels

    @staticmethod
    def of(x: Several, time: Several, covariates: Several, categories: Several, **others: Column | None) -> Roles:
        inputs = listed(x)
        if listed(time) and TIME not in inputs:
            inputs.insert(0, TIME)
        several = {"time": listed(time), "covariates": listed(covariates), "categories": listed(categories)}
        return Roles(tuple(inputs), **others, **{role: tuple(names) for role, names in several.items()})  # type: ignore[arg-type]

    @property
    def in_file(self) -> list[Column]:
        """The columns that were named, and that the file itself must have."""
        inputs = [column for column in self.x if not (self.time and column == TIME) and not _is_pattern(column)]
        others = (*self.time, *self.covariates, self.y, self.y_err, self.task, self.split)
        return [column for column in (*inputs, *others) if column is not None]

    def settled(self, table: Table) -> tuple[tuple[Column, ...], Column]:
        """The inputs and the target. Two columns without another role need no naming."""
        if (expanded := self._expanded(table)) != self.x:
            return replace(self, x=expanded).settled(table)
        taken = [*table.time, *(table.place(column) for column in (*self.x, *self.in_file))]
        spare: list[Column] = [
            name if len(table.matches(name)) == 1 else index
            for index, name in enumerate(table.names)
            if index not in taken
        ]
        unnamed = (not self.x) + (self.y is None)
        if unnamed and len(spare) != unnamed:
            split_date = not self.x and any(DATE_PART.fullmatch(name) for name in table.names[1:])
            raise DataError(
                "Say which columns to use, with dataset.x and dataset.y"
                + (" (dataset.time joins the columns of one date)" if split_date else "")
                + f". Choose from: {', '.join(table.names)}"
            )
        if unnamed == 2:
            spare = _input_first(table, spare[0], spare[1], self.task)
        inputs, y = self.x or (spare[0],), spare[-1] if self.y is None else self.y
        replace(self, x=inputs, y=y)._refuse_two_roles(table)
        for category in self.categories:
            if table.place(category) not in map(table.place, (*inputs, *self.covariates)):
                raise KernelgapError(
                    f"dataset.categories names {table.name(category)!r}, which is no input or covariate"
                )
        return inputs, y

    def _expanded(self, table: Table) -> tuple[Column, ...]:
        """The inputs, with "x*" as every column that starts with x and has no other role."""
        inputs: list[Column] = []
        for column in self.x:
            if not _is_pattern(column) or table.matches(column):
                inputs.append(column)
                continue
            if self.y is None:
                raise DataError(f"dataset.x={column} needs dataset.y. Choose from: {', '.join(table.names)}")
            taken, start = {*table.time, *map(table.place, (*self.in_file, *inputs))}, normal(column)[:-1]
            found = [
                place for place, name in enumerate(table.names) if place not in taken and normal(name).startswith(start)
            ]
            if not found:
                raise DataError(f"No column is left for dataset.x={column}. There are: {', '.join(table.names)}")
            inputs += [table.names[place] if len(table.matches(table.names[place])) == 1 else place for place in found]
        return tuple(inputs)

    def _refuse_two_roles(self, table: Table) -> None:
        roles: list[tuple[str, Column | None]] = [("an input", column) for column in self.x]
        roles += [("a covariate", covariate) for covariate in self.covariates]
        roles += [("the target", self.y), ("dataset.y_err", self.y_err), ("dataset.split", self.split)]
        seen: dict[int, str] = {}
        for role, column in roles:
            if column is not None:
                if (place := table.place(column)) in seen:
                    raise KernelgapError(f"Column {table.name(column)!r} is both {seen[place]} and {role}")
                seen[place] = role


def _is_pattern(column: Column) -> bool:
    return isinstance(column, str) and column.endswith("*")


def _input_first(table: Table, first: Column, second: Column, task: Column | None) -> list[Column]:
    """The input is the first of two columns, unless the second holds the dates."""
    if table.holds_dates(first, alone=False):
        return [first, second]
    if table.holds_dates(second, alone=False):
        return [second, first]
    if table.spelling.date_format is None and not table.holds_labels(first):
        leading, trailing = (pd.Series(table.numbers(column)).dropna() for column in (first, second))
        in_order = len(trailing) > 5 and (trailing.diff().dropna() > 0).all()
        series = leading.groupby(
            np.zeros(len(leading)) if task is None else table.cells(task).to_numpy()[leading.index]
        )
        if in_order and not (series.is_monotonic_increasing | series.is_monotonic_decreasing).all():
            raise DataError(
                f"The rows are in order of {table.name(second)!r}, the second column, so either could be the input. "
                "Name it with dataset.x"
            )
    return [first, second]
