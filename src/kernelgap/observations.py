"""Rows of data, and the summaries of them that bounds, priors and starting values follow."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Array = NDArray[Any]

CYCLES = {"day": 1.0, "week": 7.0, "year": 365.2425}
"""The calendar's, in days."""


@dataclass(frozen=True)
class Observations:
    x: Array  # (N, D)
    y: Array  # (N,)
    y_err: Array  # (N,) known standard deviations, zero where there are none
    task: Array  # (N,) each row's series, counted from 0
    z: Array  # (N, C) covariates, NaN where one is missing. In x and z, a category is the number of its label

    @staticmethod
    def of(
        x: ArrayLike,
        y: ArrayLike | None = None,
        y_err: ArrayLike = 0.0,
        task: ArrayLike = 0,
        z: ArrayLike | None = None,
    ) -> Observations:
        inputs = np.asarray(x, dtype=float).copy()
        rows = len(inputs)
        return Observations(
            inputs[:, None] if inputs.ndim == 1 else inputs,
            np.full(rows, np.nan if y is None else y, dtype=float),
            np.full(rows, y_err, dtype=float),
            np.full(rows, task, dtype=np.int64),
            np.empty((rows, 0)) if z is None else np.asarray(z, dtype=float),
        )

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Array | slice) -> Observations:
        return Observations(self.x[rows], self.y[rows], self.y_err[rows], self.task[rows], self.z[rows])

    @staticmethod
    def joined(parts: Sequence[Observations]) -> Observations:
        return Observations(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __add__(self, other: Observations) -> Observations:
        return Observations.joined([self, other])

    @property
    def complete(self) -> Array:
        """Which rows have every input."""
        return ~np.isnan(self.x.max(1))

    def without_y(self) -> Observations:
        return replace(self, y=np.full(len(self), np.nan))

    def rows_by_task(self) -> dict[int, Array]:
        """Each task's rows in order of x, so that no result depends on the order of a file."""
        next_task, next_x = np.diff(self.task), np.diff(self.x[:, 0])
        in_order = ((next_task > 0) | ((next_task == 0) & (next_x > 0))).all()  # as most records are
        order = np.arange(len(self)) if in_order else np.lexsort((self.y, *self.x.T[::-1], self.task))
        tasks, starts = np.unique(self.task[order], return_index=True)
        return dict(zip(tasks.tolist(), np.split(order, starts[1:]), strict=False))


@dataclass(frozen=True)
class Input:
    """A column that a kernel may act on."""

    name: str
    date: bool = False
    labels: tuple[str, ...] = ()  # of a category
    spherical: bool = False  # one of the three coordinates of a place on the Earth


@dataclass(frozen=True)
class Scales:
    """What a kernel may know of the data: the training rows, and the range it will be asked about."""

    train: Observations  # with each task's level removed, and its scale where tasks are standardised
    lower: Array  # (D,) the least input of any split
    upper: Array  # (D,)
    y_std: float
    inputs: tuple[Input, ...]  # (D,)
    is_stand_in: bool = False

    @staticmethod
    def of(train: Observations, reach: Array | None = None, inputs: tuple[Input, ...] = ()) -> Scales:
        x = train.x if reach is None else np.concatenate([train.x, reach])
        inputs = inputs or tuple(Input(str(dim)) for dim in range(x.shape[1]))
        return Scales(train, x.min(0), x.max(0), float(train.y.std()) or 1.0, inputs)

    def only(self, dims: list[int]) -> Scales:
        train, inputs = replace(self.train, x=self.train.x[:, dims]), tuple(self.inputs[dim] for dim in dims)
        return replace(self, train=train, lower=self.lower[dims], upper=self.upper[dims], inputs=inputs)

    @staticmethod
    @cache
    def unit(dims: int) -> Scales:
        """Stands in for data until there is some."""
        x = np.linspace(-2.5, 2.5, 16)
        return replace(
            Scales.of(Observations.of(np.tile(x[:, None], dims), np.resize([1.0, -1.0], 16))), is_stand_in=True
        )

    def with_y_std(self, y_std: float) -> Scales:
        vars(scales := copy(self)).update(y_std=y_std)  # what has been worked out of the rows still holds
        return scales

    @property
    def dims(self) -> int:
        return self.train.x.shape[1]

    @cached_property
    def centre(self) -> Array:
        return self.train.x.mean(0)

    @cached_property
    def span(self) -> Array:
        span = np.ptp(self.train.x, axis=0)
        return np.where(span > 0, span, 1.0)

    @cached_property
    def series(self) -> list[Observations]:
        return [self.train[rows] for rows in self.train.rows_by_task().values()]

    @cached_property
    def spacing(self) -> Array:
        """The median step between distinct values of each input, in the longest series."""
        steps = (np.diff(np.unique(column)) for column in max(self.series, key=len).x.T)
        return np.array([np.median(s) if len(s) else span for s, span in zip(steps, self.span, strict=True)])

    def covered(self, horizon: float | None) -> tuple[Array, Array]:
        """The range of every split, with `horizon` (by default one training span) beyond each end."""
        margin = self.span if horizon is None else horizon
        return self.lower - margin, self.upper + margin


def lattice(x: Array, most: int) -> tuple[float, Array] | None:
    """The step and each input's index, if the inputs lie on an even grid of fewer than `most` nodes."""
    offsets = x - x.min()
    gaps = np.diff(np.unique(offsets))
    if not len(gaps):
        return None
    span, step = offsets.max(), gaps.min()
    rounding = 8 * np.finfo(float).eps * np.abs(x).max()
    while span < most * step:  # Euclid's algorithm: months of 28 to 31 days lie on a grid of days
        remainders = np.abs(gaps - step * np.round(gaps / step))
        if remainders.max() < 1e-4 * step:
            index = np.round(offsets / step)
            step = span / index.max()
            return (step, index.astype(np.int64)) if np.abs(offsets - index * step).max() <= rounding else None
        step = remainders[remainders >= 1e-4 * step].min()
    return None
