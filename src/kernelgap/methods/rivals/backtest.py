"""Intervals for a method that has none, from its errors on rows that are held out of its own training rows."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression

from kernelgap.data import Training
from kernelgap.data.distance import distances, outside
from kernelgap.errors import DataError
from kernelgap.models.distributions import Mixture, Stretched
from kernelgap.observations import Array, Observations

HELD_SHARE = 1 / 6
ORIGINS = (0.55, 0.7, 0.8, 0.9)
ROWS_IN_A_BIN = 15
MIN_ERRORS = 4
COMPONENTS, BANDWIDTH, DF = 64, 0.5, 4.0


def folds_of(training: Training, rng: np.random.Generator) -> Iterator[Array]:
    """Which rows each fold holds out: for a series gaps of many lengths and ends, else random rows and slabs."""
    rows = training.rows
    by_task = pd.DataFrame(rows.x).groupby(rows.task)
    place = ((by_task.rank(method="min") - 0.5) / by_task.transform("size").to_numpy()[:, None]).to_numpy()
    if training.columns.is_series:
        most = max(1.0, HELD_SHARE * np.bincount(rows.task).max())
        for number, gaps in enumerate([*np.geomspace(most, 1, 4), 1]):
            yield (place[:, 0] * gaps + 0.25 + 0.31 * number) % 1 < HELD_SHARE
        yield from (place[:, 0] > origin for origin in ORIGINS)
    else:
        yield from np.equal.outer(range(3), rng.permutation(len(rows)) % 5)
        for dim in rng.permutation(place.shape[1])[:4]:
            yield np.abs(place[:, dim] - 0.5) < 1 / 6
        yield place[:, rng.integers(place.shape[1])] > 0.8


@dataclass(frozen=True)
class Growth:
    """The root mean square error by distance. It never falls, and past the distances tested it grows as a root."""

    distance: Array
    size: Array

    @staticmethod
    def of(distance: Array, errors: Array) -> Growth:
        order = np.argsort(distance, kind="stable")
        edges = np.unique(np.linspace(0, 1, int(np.clip(len(order) // ROWS_IN_A_BIN, 1, 12)) + 1) ** 2 * len(order))
        bins = [
            members for members in np.split(order, edges[(edges >= ROWS_IN_A_BIN)][:-1].astype(int)) if len(members)
        ]
        squares = isotonic_regression(
            [np.mean(errors[members] ** 2) for members in bins], weights=list(map(len, bins))
        ).x
        return Growth(
            np.r_[[distance[members].mean() for members in bins], distance.max()], np.sqrt(np.r_[squares, squares[-1]])
        )

    def __call__(self, distance: Array) -> Array:
        farther = np.sqrt(np.maximum(distance / self.distance[-1], 1)) if self.distance[-1] else 1.0
        return np.interp(distance, self.distance, self.size) * farther


@dataclass(frozen=True)
class Errors:
    training: Training
    unit: Array  # (T,) each task's errors count in its own standard deviation
    inside: Growth
    beyond: Growth
    shape: Mixture
    memory: tuple[float, float]  # along a series, errors have the correlation share * exp(-distance / length)

    @staticmethod
    def of(predict: Callable[[Training, Observations], Array], training: Training, rng: np.random.Generator) -> Errors:
        rows, folds = training.rows, []
        unit = pd.Series(rows.y).groupby(rows.task).std().fillna(0).to_numpy()
        unit = np.where(unit > 0, unit, rows.y.std() or 1.0)
        for held in folds_of(training, rng):
            held = held & np.isin(rows.task, rows.task[~held])  # every task keeps a row
            if held.any():
                with suppress(DataError):  # the fold left too little to train on
                    train, test = rows[~held], rows[held]
                    error = (test.y - predict(replace(training, rows=train), test)) / unit[test.task]
                    beyond = outside(train, test, training.columns)
                    fold = {"x": test.x[:, 0], "task": test.task, "error": error, "beyond": beyond}
                    folds.append(pd.DataFrame(fold).assign(distance=distances(train, test, training.columns)))
        if sum(map(len, folds)) < MIN_ERRORS:
            raise DataError(f"{len(rows)} training rows are too few for the backtests that give this method intervals")
        table = pd.concat(folds, keys=range(len(folds)), names=["fold", None]).reset_index("fold")
        table["error"] += 1e-9 * rng.standard_normal(len(table))  # a method that is never wrong still has a density
        growths = []
        for side in (False, True):
            own = table[table["beyond"] == side] if (table["beyond"] == side).sum() >= MIN_ERRORS else table
            growths.append(Growth.of(own["distance"].to_numpy(), own["error"].to_numpy()))
        inside, beyond_ends = growths
        table["error"] /= _size(inside, beyond_ends, table["distance"].to_numpy(), table["beyond"].to_numpy())
        memory = _memory(table) if training.columns.is_series else (0.0, 1.0)
        return Errors(training, unit, inside, beyond_ends, _shape(table["error"].to_numpy(), len(rows)), memory)

    def around(self, means: Array, rows: Observations) -> Stretched:
        train, columns = self.training.rows, self.training.columns
        size = _size(self.inside, self.beyond, distances(train, rows, columns), outside(train, rows, columns))
        return Stretched(means, self.unit[rows.task] * size, self.shape)

    def normals(self, rows: Observations, count: int, rng: np.random.Generator) -> Array:
        """Standard normals (M, count) with the errors' correlation."""
        (share, length), slow = self.memory, rng.standard_normal((len(rows), count))
        for at in rows.rows_by_task().values() if share else ():
            for before, row, carry in zip(at, at[1:], np.exp(-np.diff(rows.x[at, 0]) / length), strict=False):
                slow[row] = carry * slow[before] + np.sqrt(1 - carry**2) * slow[row]
        return np.sqrt(share) * slow + np.sqrt(1 - share) * rng.standard_normal(slow.shape)


def _size(inside: Growth, beyond_ends: Growth, distance: Array, beyond: Array) -> Array:
    return np.where(beyond, np.maximum(inside(distance), beyond_ends(distance)), inside(distance))


def _shape(errors: Array, rows: int) -> Mixture:
    """A smoothed histogram with heavy tails, of variance one and a little more for its being an estimate."""
    centres = np.quantile(errors, (np.arange(COMPONENTS) + 0.5) / COMPONENTS)[:, None]
    centres = (centres - centres.mean()) / (centres.std() or 1.0) * np.sqrt(1 - BANDWIDTH**2)
    inflation, ones = 1 + 8 / rows, np.ones_like(centres)
    return Mixture(np.sqrt(inflation) * centres, inflation * BANDWIDTH**2 * ones, np.nan * ones, DF * ones)


def _memory(table: pd.DataFrame) -> tuple[float, float]:
    """The share and length that best give the errors' correlation at lags of 1, 2, 4, ... rows within a fold."""
    series = table.sort_values("x").reset_index(drop=True).groupby(["fold", "task"])
    lags = [2**power for power in range(12)]
    apart = pd.concat([series["x"].diff(lag) for lag in lags]).dropna().to_numpy()
    products = pd.concat([series["error"].shift(lag) * series["error"].shift(0) for lag in lags]).dropna().to_numpy()
    if not len(apart) or not apart.max():
        return 0.0, 1.0
    fits = []
    for length in np.geomspace(apart[apart > 0].min(), apart.max(), 24):
        decay = np.exp(-apart / length)
        share = float(np.clip(decay @ products / (decay @ decay) / np.mean(table["error"] ** 2), 0, 0.99))
        fits.append((np.sum((products - share * decay) ** 2), share, float(length)))
    return min(fits)[1:]
