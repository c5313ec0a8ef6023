"""Rows as a table of numbers, for a regressor."""

from functools import cached_property

import numpy as np
import pandas as pd

from kernelgap.data import Training
from kernelgap.data.geography import continuous_inputs
from kernelgap.methods.rivals.series import step_of
from kernelgap.observations import Array, Observations

MOST_LABELS = 200


class Features:
    """The inputs, the covariates, the task, and the phase of each cycle, with y in its task's standard deviations."""

    def __init__(self, training: Training, periods: list[float], centred: bool = True) -> None:
        self.training, self.periods = training, periods
        self.step = step_of(training) if periods else None
        by_task = pd.Series(training.rows.y).groupby(training.rows.task)
        self.level = by_task.mean().to_numpy() * centred
        self.unit = by_task.std().replace(0, np.nan).fillna(1).to_numpy()
        self.labelled = np.array([*(bool(column.labels) for column in training.columns.described), True])
        self.targets = (training.rows.y - self.level[training.rows.task]) / self.unit[training.rows.task]
        table = self.plain(training.rows)
        # Labels count in order of how common they are, and the rare ones as one.
        self.labels = [pd.Series(column).value_counts().index[:MOST_LABELS] for column in table[:, self.labelled].T]
        self.centre, spread = pd.DataFrame(table).agg(["mean", "std"]).to_numpy()
        self.spread = np.where(spread > 0, spread, 1.0)

    def plain(self, rows: Observations) -> Array:
        return np.column_stack(
            [continuous_inputs(rows.x, self.training.rows.x, self.training.columns), rows.z, rows.task]
        )

    def phases(self, rows: Observations) -> Array:
        t = self.step.evened(rows.x[:, 0]) if self.step else rows.x[:, 0]
        return ((t[:, None] / self.periods + 1e-7) % 1).round(6)  # rounding must not part one phase in two

    def codes(self, rows: Observations) -> Array:
        """Of the labels, with NaN for one that is missing, rare or new."""
        columns = self.plain(rows)[:, self.labelled].T
        codes = np.column_stack([known.get_indexer(column) for known, column in zip(self.labels, columns, strict=True)])
        return np.where(codes < 0, np.nan, codes)

    def numbers(self, rows: Observations) -> Array:
        return ((self.plain(rows) - self.centre) / self.spread)[:, ~self.labelled]

    def for_any_regressor(self, rows: Observations) -> Array:
        """Standardised and complete, with a sine and a cosine for each cycle and a column for each label."""
        angles = 2 * np.pi * self.phases(rows)
        codes = zip(self.codes(rows).T, self.labels, strict=True)
        labels = [np.equal.outer(column, range(len(known))) for column, known in codes if len(known) > 1]
        return np.hstack([np.nan_to_num(self.numbers(rows)), np.sin(angles), np.cos(angles), *labels])

    def in_units(self, standardised: Array, rows: Observations) -> Array:
        return self.level[rows.task] + self.unit[rows.task] * np.ravel(standardised)

    @cached_property
    def _line(self) -> Array:
        if not self.training.columns.is_series:
            return np.zeros(2)
        time = self.numbers(self.training.rows)[:, 0]
        explains_most = time.std() * self.targets.std() and np.corrcoef(time, self.targets)[0, 1] ** 2 > 0.5
        return np.polyfit(time, self.targets, 1) if explains_most else np.zeros(2)

    def trend(self, rows: Observations) -> Array | float:
        """A line through a series' `targets`, where it explains most of them. Trees cannot carry one on."""
        return np.polyval(self._line, self.numbers(rows)[:, 0]) if self._line.any() else 0.0

    def for_trees(self, rows: Observations) -> Array:
        """The labels come first."""
        return np.hstack([self.codes(rows), self.numbers(rows), self.phases(rows)])
