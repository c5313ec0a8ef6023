"""What the rivals for evenly spaced series share."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from kernelgap.data import Training
from kernelgap.data.cycles import cycles_of
from kernelgap.data.steps import Step
from kernelgap.errors import DataError, SettingError
from kernelgap.methods.rivals.base import Predictor, Rival
from kernelgap.models.distributions import Distribution, Interleaved
from kernelgap.observations import Array, Observations
from kernelgap.runtime.estimate import Estimate

MAX_STEPS = 2 * 10**6
MIN_ROWS = 6


@dataclass(frozen=True)
class Record:
    """One series with a place for every step, from its first value to its last."""

    y: Array  # (S,) NaN where there is none; rows that share a step are averaged
    z: Array  # (S, C)
    periods: list[float]  # in steps


@dataclass(frozen=True)
class Forecast:
    """`at` maps step numbers, which may lie beyond either end, and covariates (M, C) to their distribution."""

    at: Callable[[Array, Array], Distribution]
    hyperparameters: dict[str, float]


def step_of(training: Training) -> Step | None:
    series = [training.rows.x[at, 0] for at in training.rows.rows_by_task().values()]
    return Step.usual(series, training.columns.dates[0])


def check_period(period: float | list[float] | None) -> None:
    if period is not None and not (np.size(period) and all(0 < one < np.inf for one in np.atleast_1d(period))):
        raise SettingError(f"period must be a positive number, a list of them, or null, not {period}")


def periods_of(training: Training, step: Step | None, given: float | list[float] | None, repeats: float) -> list[float]:
    if given is None:
        return cycles_of(training, step, repeats)
    periods = [float(period) for period in np.atleast_1d(given)]
    if step and min(periods) < 1.99 * step.size:
        unit = " Dates count in days, so a year is 365.25." if training.columns.dates[0] else ""
        raise DataError(f"method.period={given} is less than two steps of {step.size:.4g}.{unit}".rstrip("."))
    return periods


@dataclass(frozen=True)
class SeriesRival(Rival):
    """Each task is a series on a grid of even steps, or of calendar months, with a model of its own."""

    period: float | list[float] | None = None

    continuous = False
    takes_covariates = False

    def __post_init__(self) -> None:
        check_period(self.period)

    @abstractmethod
    def train_on(self, record: Record) -> Forecast: ...

    def seconds(self, rows: int) -> float:
        """Roughly, to train on one series."""
        return 2e-3 + 1e-6 * rows

    def estimate(self, training: Training) -> Estimate:
        return Estimate(
            sum(map(self.seconds, np.bincount(training.rows.task).tolist())), ("fewer tasks", "method=trees")
        )

    def _step(self, training: Training) -> Step:
        name, columns = type(self).__name__, training.columns
        if not columns.is_series:
            raise DataError(f"{name} needs a series with one input, and this data has {', '.join(columns.x)}")
        if columns.covariates and (not self.takes_covariates or columns.categories):
            kind = "covariates that are labels" if self.takes_covariates else "covariates"
            raise DataError(f"{name} cannot use {kind}. method=trees can")
        if (shortest := np.bincount(training.rows.task).min()) < MIN_ROWS:
            raise DataError(f"{name} needs at least {MIN_ROWS} rows in each series, and one has {shortest}")
        if (step := step_of(training)) is None:
            raise DataError(f"{name} needs evenly spaced rows, and these keep to no step. method=trees does not")
        return step

    def check(self, training: Training) -> None:
        step = self._step(training)
        periods_of(training, step, self.period or [np.inf], 2)
        span = np.ptp(training.rows.x) + step.size
        if self.period is not None and 2 * np.max(self.period) > 1.01 * span:
            raise DataError(
                f"{type(self).__name__} needs 2 times method.period={self.period}, "
                f"and the training rows span {span:.4g}"
            )

    def settled(self, training: Training) -> Rival:
        return replace(self, period=periods_of(training, self._step(training), self.period, 2) or None)

    def train(self, training: Training, seed: int) -> Predictor:
        step = self._step(training)
        periods = [] if self.period is None else [float(period / step.size) for period in np.atleast_1d(self.period)]
        return _ByTask(self, training, step, periods)


class _ByTask:
    def __init__(self, rival: SeriesRival, training: Training, step: Step, periods: list[float]) -> None:
        self.step, self.origins, self.forecasts = step, dict[int, float](), dict[int, Forecast]()
        for task, at in training.rows.rows_by_task().items():
            rows = training.rows[at]
            self.origins[task] = step.evened(rows.x[:1, 0])[0]
            number = self._numbers(rows, task)
            with np.errstate(invalid="ignore"):
                y = np.bincount(number, rows.y) / np.bincount(number)
            z = np.full((len(y), rows.z.shape[1]), np.nan)
            z[number] = rows.z
            self.forecasts[task] = rival.train_on(Record(y, z, periods))
        found = [forecast.hyperparameters for forecast in self.forecasts.values()]
        medians = {name: float(np.median([values[name] for values in found if name in values])) for name in found[0]}
        self.hyperparameters = {
            name: value * step.size if name.startswith("period") else value for name, value in medians.items()
        }

    def _numbers(self, rows: Observations, task: int) -> Array:
        number = np.round((self.step.evened(rows.x[:, 0]) - self.origins[task]) / self.step.size)
        if np.abs(number).max() > MAX_STEPS:
            raise DataError(f"A row lies more than {MAX_STEPS:,} steps from the first, which is past the limit")
        return number.astype(np.int64)

    def __call__(self, rows: Observations) -> Distribution:
        by_task = rows.rows_by_task().items()
        return Interleaved(
            [(at, self.forecasts[task].at(self._numbers(rows[at], task), rows.z[at])) for task, at in by_task]
        )
